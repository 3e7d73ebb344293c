"""The time by which stored things age. It follows the system's clock, but neither backwards nor through a leap."""

import sqlite3
import time
from typing import NamedTuple

from ctxledger.policies.units import DAY

LONGEST_PAUSE = 21 * DAY  # long enough for a holiday, and shorter than a clock that is set to the wrong month
CLOCK_TABLE = "CREATE TABLE clock(only INTEGER PRIMARY KEY, now REAL, wall REAL, uptime REAL)"


class Clock(NamedTuple):
    now: float  # seconds; only differences mean anything
    wall: float  # what the system's clock said then
    uptime: float  # and its monotonic clock, which cannot be set, but restarts with the machine

    def advanced(self, wall: float, uptime: float) -> "Clock":
        step = wall - self.wall
        if abs(step) > LONGEST_PAUSE:
            # A wrong clock looks like a long absence, so only time for which the machine surely ran is counted.
            has_restarted = uptime < self.uptime
            step = uptime if has_restarted else uptime - self.uptime
        elif step < 0:
            return self  # wait for the system's clock to catch up, so that no time is counted twice
        return Clock(self.now + step, wall, uptime)


def read_clock(db: sqlite3.Connection) -> Clock:
    wall, uptime = time.time(), time.monotonic()
    last = db.execute("SELECT now, wall, uptime FROM clock").fetchone()
    return Clock(*last).advanced(wall, uptime) if last else Clock(wall, wall, uptime)


def tick(db: sqlite3.Connection) -> float:
    """Read a database's clock and save the reading."""
    clock = read_clock(db)
    db.execute("INSERT OR REPLACE INTO clock VALUES(1,?,?,?)", clock)
    return clock.now
