"""What a time is, in a topic and in a file: any spelling that can be read in only one way."""

import functools
import math
import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from livefactors.events.limits import EARLIEST_TIME, LATEST_TIME, read_number

_FINER_FROM = 1e11  # 1973 in milliseconds; as seconds it would be the year 5138
_LONGEST = 100
_COMPACT = re.compile(r"((?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d)(\d{4}|\d{6})?")
_SPELLED = re.compile(
    r"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?
    (?P<day>[^:]{5,20}?)
    (?:
        (?:[T:_]|,?\s+(?:at\s)?)
        (?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]?\d)(?::(?P<second>(?:[0-5]?\d|60)(?:\.\d+)?))?
        \s?(?P<half>[AP]M\b)?
        \s?(?P<zone>[a-z][a-z/_]*)?
        \s?(?P<offset>[-+]\d\d?(?::?\d\d)?)?
        (?:\s\([^)]*\)|\sUTC)?
        (?P<year>\s\d{4})?
    )?""",
    re.IGNORECASE | re.VERBOSE,
)
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, None)
}
# Hours from UTC of the commonest abbreviations.
_ZONES = {
    "Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2,
    "EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8,
}  # fmt: skip


def epoch_seconds(stamps: NDArray[np.float64]) -> NDArray[np.float64]:
    """Epoch seconds, milli-, micro- or nanoseconds as seconds. NaN marks any outside 1900–2100."""
    for _ in range(3):
        if (finer := stamps >= _FINER_FROM).any():
            stamps = np.where(finer, stamps / 1000, stamps)
    return np.where((stamps >= EARLIEST_TIME) & (stamps <= LATEST_TIME), stamps, np.nan)


def read_time(text: str) -> float:
    """A date or a number, for `epoch_seconds`. Infinity marks text that is neither."""
    if text.replace(".", "", 1).isdecimal() and not _COMPACT.fullmatch(text):
        return float(text)
    return read_number(text) if math.isinf(seconds := read_date(text)) else seconds


def read_date(text: str) -> float:
    """Epoch seconds of a date, in UTC unless it names a zone. Infinity marks other text.

    >>> read_date("1970-01-02 01:00:00 UTC"), read_date("Jan 2, 1970 1:00 AM")
    (90000.0, 90000.0)
    >>> read_date("01/02/1970")  # January or February?
    inf
    """
    try:
        moment = _moment(text.strip())
        seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except ValueError, KeyError, OverflowError, OSError:
        return math.inf
    return seconds if EARLIEST_TIME <= seconds <= LATEST_TIME else math.inf


def _moment(text: str) -> datetime:
    if text.replace(".", "", 1).isdecimal():
        compact = _COMPACT.fullmatch(text)
        return datetime.fromisoformat(f"{compact[1]}T{compact[2] or '00'}" if compact else "")
    try:
        return datetime.fromisoformat(text.removesuffix(" UTC"))
    except ValueError:
        if len(text) > _LONGEST or not (parts := _SPELLED.fullmatch(text)):
            raise
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].upper() == "PM")
    clock = timedelta(0, 3600 * hour + 60 * int(parts["minute"] or 0) + float(parts["second"] or 0))
    moment = _day(parts["day"] + (parts["year"] or "")) + clock
    return moment.replace(tzinfo=_zone(parts["offset"] or parts["zone"] or "UTC"))


@functools.lru_cache(4096)
def _day(text: str) -> datetime:
    """The year comes first, or the month has its English name."""
    first, second, third = re.findall(r"\d+|[a-z]{3,}", text.lower())
    if first in _MONTHS:
        month, day, year = first, second, third
    elif second in _MONTHS and len(first) < 4:
        day, month, year = first, second, third
    elif len(first) == 4:
        year, month, day = first, second, third
    else:
        raise ValueError(text)
    century = 0 if len(year) != 2 else 2000 if int(year) < 69 else 1900
    return datetime(century + int(year), _MONTHS.get(month) or int(month), int(day))


@functools.lru_cache(256)
def _zone(name: str) -> tzinfo:
    if offset := re.fullmatch(r"([-+])(\d\d??):?(\d\d)?", name):
        sign, hours, minutes = offset.groups("0")
        return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))
    if name.upper() in _ZONES:
        return timezone(timedelta(hours=_ZONES[name.upper()]))
    return ZoneInfo(name)
