import os
import time

import pytest
from support.commands import posix_only

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.clock import CURRENT_TIME
from ctxledger.tools.core.caller import Caller


def current_time(**arguments):
    return CURRENT_TIME(arguments, Caller())


@pytest.mark.parametrize(
    ("at", "zone", "expected"),
    [
        ("2025-07-01T12:00Z", "America/New_York", "2025-07-01T08:00:00-04:00 Tuesday, America/New_York (EDT), daylight saving on"),
        ("2025-01-01 9:00 Asia/Tokyo", "shanghai", "2025-01-01T08:00:00+08:00 Wednesday, Asia/Shanghai (CST), daylight saving off"),
        ("2025-01-01T12:00Z", "Australia/Sydney", "(AEDT), daylight saving on"),
        ("2025-01-01T12:00Z", "Europe/Dublin", "(GMT), daylight saving off"),
        ("2025-07-01T12:00Z", "Europe/Dublin", "(IST), daylight saving on"),
        ("2025-11-02 01:30 America/New_York", "UTC+5:30", "11:00:00+05:30"),
        ("2025-01-01T12:00Z", "-03:30", "08:30:00-03:30"),
        ("9:00 Asia/Tokyo", "UTC", "T00:00:00+00:00"),
    ],
)  # fmt: skip
def test_a_time_is_converted(at, zone, expected):
    assert expected in current_time(at=at, timezone=zone)


def test_a_time_that_happens_twice_is_said_to():
    assert "happens twice in America/New_York; this is the first" in current_time(
        at="2025-11-02 01:30 America/New_York"
    )


def test_a_time_with_no_zone_says_which_was_assumed():
    assert ". Read as " in current_time(at="2025-01-01 12:00", timezone="UTC")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"timezone": "Europe/Berlim"}, "Did you mean Europe/Berlin"),
        ({"timezone": "CEST"}, "Use an IANA name"),
        ({"timezone": "../../etc/passwd"}, "Unknown time zone"),
        ({"at": "2025-03-09 02:30 America/New_York"}, "the clocks skip it"),
        ({"at": "teatime"}, "Cannot read the time"),
        ({"at": "9999-12-31T23:00Z", "timezone": "Asia/Tokyo"}, "out of range"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    with pytest.raises(LedgerError, match=message):
        current_time(**arguments)


@posix_only
def test_a_server_answers_in_its_local_zone(launch):
    assert "+05:45" in launch("serve", env=os.environ | {"TZ": "Asia/Kathmandu"}).text("current_time")


@posix_only
def test_a_change_of_the_local_zone_is_followed():
    replies = []
    with pytest.MonkeyPatch.context() as patch:
        for zone in ("Asia/Tokyo", "Asia/Kathmandu"):
            patch.setenv("TZ", zone)
            time.tzset()
            replies.append(current_time())
    time.tzset()
    assert "Asia/Tokyo" in replies[0]
    assert "Asia/Kathmandu" in replies[1]
