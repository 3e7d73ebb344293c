"""The `current_time` tool."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from ctxledger.policies.errors import LedgerError, nearest
from ctxledger.policies.model import about
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.tool import Arguments, Tool
from ctxledger.tools.text.wording import clip

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


class TimeArguments(Arguments, frozen=True):
    timezone: Annotated[str, about("IANA name; default local")] = ""
    at: Annotated[str, about("Convert this instead of now, e.g. 2025-03-01 09:00 Asia/Tokyo")] = ""


def current_time(arguments: TimeArguments, _caller: Caller) -> str:
    zone = _zone(arguments.timezone)
    try:
        moment, note = _moment(arguments.at) if arguments.at else (datetime.now(UTC), "")
        moment = moment.astimezone(zone)
        # Ireland's data calls winter the shifted season, so compare offsets and do not trust dst() alone.
        standard = min(datetime(moment.year, month, 1, tzinfo=zone).utcoffset() or timedelta() for month in (1, 7))
    except OverflowError:
        raise LedgerError(f"{arguments.at} is out of range.") from None
    saving = (moment.dst() or timedelta()) > timedelta() or (
        any((moment.replace(month=month, day=1).dst() or timedelta()) < timedelta() for month in (1, 7))
        and moment.utcoffset() != standard
    )
    return (
        f"{moment.isoformat(timespec='seconds')} {_WEEKDAYS[moment.weekday()]}, {zone} ({moment.tzname()}), "
        f"daylight saving {'on' if saving else 'off'}{note}"
    )


def _zone(name: str) -> tzinfo:
    name = name.strip()
    if name.lower() in ("", "local"):
        from tzlocal import get_localzone

        try:
            return get_localzone()
        except (LookupError, ValueError):  # TZ holds a POSIX rule, not a name
            return datetime.now().astimezone().tzinfo or UTC
    if offset := re.fullmatch(r"(?:UTC|GMT)?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", name, re.I):
        return timezone(int(offset[1] + "1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        zones, wanted = sorted(available_timezones()), name.lower().replace(" ", "_")
        if found := [zone for zone in zones if wanted in (zone.lower(), zone.lower().split("/")[-1])]:
            return ZoneInfo(found[0])
        hint = (len(name) > 5 and nearest(name, zones)) or "Use an IANA name such as Asia/Shanghai."
        raise LedgerError(f"Unknown time zone {clip(name, 60)!r}. {hint}") from None


def _moment(text: str) -> tuple[datetime, str]:
    named = re.fullmatch(r"(.*\d)[ \[]([A-Za-z][\w/+:-]+)\]?", text.strip()[:200])
    written, zone = (named[1], _zone(named[2])) if named else (text.strip(), _zone(""))
    if re.match(r"\d\d?:\d\d", written):
        written = f"{datetime.now(zone).date()} {written}"
    written = re.sub(r"(?<=[ T])(?=\d:)", "0", written)
    try:
        moment = datetime.fromisoformat(written)
    except ValueError:
        raise LedgerError(
            f"Cannot read the time {clip(text, 60)!r}. Write it as 2025-03-01 09:00 Asia/Tokyo."
        ) from None
    if moment.tzinfo:
        return moment, ""
    note = "" if named else f". Read as {zone} time"
    moment = moment.replace(tzinfo=zone)
    if moment.astimezone(UTC).astimezone(zone).replace(tzinfo=None) != moment.replace(tzinfo=None):
        raise LedgerError(f"{written} does not exist in {zone}: the clocks skip it.")
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        note += f". {written} happens twice in {zone}; this is the first"
    return moment, note


CURRENT_TIME = Tool(
    "current_time", "Current date and time, or convert a time between zones.", TimeArguments, current_time
)
