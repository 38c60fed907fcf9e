"""A column of times as epoch seconds."""

import contextlib
import math
import re
import shlex
from collections.abc import Callable, Sequence

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from livefactors.errors import LivefactorsError
from livefactors.events.limits import EARLIEST_TIME, LATEST_TIME
from livefactors.events.times import epoch_seconds, read_date
from livefactors.files.cells import as_number, by_distinct
from livefactors.files.reading import quoted
from livefactors.files.sql import literal
from livefactors.files.tables import Table

NO_TIME = "{} is not a time from 1900 to 2100 (--date-format says how times are written)"

# Each unit as (ticks in a second, the epoch's own count). Spreadsheets count days from 1899.
_UNITS = {
    "seconds": (1, 0),
    "milliseconds": (1e3, 0),
    "microseconds": (1e6, 0),
    "nanoseconds": (1e9, 0),
    "excel": (1 / 86_400, 25_569),
}
_DATES = [
    *(mark.join(order) for mark in "/.-" for order in (
        ("%d", "%m", "%Y"), ("%m", "%d", "%Y"), ("%Y", "%m", "%d"),
        ("%d", "%m", "%y"), ("%m", "%d", "%y"),
    )),
    "%y-%m-%d", "%y/%m/%d",
    "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y",
    "%B %d %Y", "%a, %d %b %Y",
]  # fmt: skip
_CLOCKS = ["%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M:%S %p", "%I:%M %p"]
_ZONED = ["%H:%M:%S %z", "%H:%M:%S%z", "%H:%M:%S GMT", "%H:%M:%S UTC"]
_COMPACT = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}

RECENT = 6e8, 2.2e9  # 1989 to 2039: a number in this range may well be an epoch time
_STRAY_BELOW = 3e7  # Among dates or such times, a smaller number is no time.

_NUMBER = "TRY_CAST(replace(cell, ',', '.') AS DOUBLE)"
# A quick way through the commonest spellings. `read_date` gives the same, and reads the rest.
_DAY_AND_MINUTE = r"\d{4}[-/]\d\d?[-/]\d\d?([ T]\d\d?:\d\d"
_ISO = rf"""epoch_us(CASE
    WHEN regexp_full_match(cell, '{_DAY_AND_MINUTE}(:\d\d(\.\d+)?(Z| UTC)?)?)?')
        THEN TRY_CAST(cell AS TIMESTAMP)
    WHEN regexp_full_match(cell, '{_DAY_AND_MINUTE}:\d\d(\.\d+)?[-+][01]\d(:?[0-5]\d)?)')
        THEN TRY_CAST(cell AS TIMESTAMPTZ)::TIMESTAMP
    END) / 1e6"""


class TimeReader:
    """Reads what a topic may hold, and also what only a whole column can settle: one 31/01 tells
    day from month in every 01/02."""

    def __init__(self, table: Table, cell: str, sample: list[str], given: str | None) -> None:
        """`cell` is SQL for the column, and `given` the `date_format` setting."""
        self._database, self._file = table.database, table.source.name
        column = f"SELECT {cell} FROM {table.relation}"
        small = [as_number(one) < RECENT[0] for one in sample]
        self._least = 0 if 2 * sum(small) >= len(small) else _STRAY_BELOW
        day = r"regexp_replace(trim(cell), ',? \d\d?:\d\d.*', '')"
        self._days = f"(SELECT {day} AS cell, count(*) AS n FROM ({column}) t(cell) GROUP BY 1)"
        self.format = given or self._format_of_digits(sample)
        """How times are spelled, once that is known to be neither of the usual ways."""
        self._strict = self.format is not None  # If so, a bare number is no epoch time.
        if given and given not in _UNITS:
            try:
                self._evaluate(pa.array([""]), _parsed(given))
            except duckdb.Error:
                given = ""
            if "%" not in given:
                raise LivefactorsError(
                    f"--date-format takes a pattern such as %d/%m/%Y, or {', '.join(_UNITS)}."
                )

    def read(self, cells: pa.StringArray) -> NDArray[np.float64]:
        """NaN marks a cell that is empty, or no time between 1900 and 2100."""
        if self.format in _UNITS:
            seconds = self._counted(cells, *_UNITS[self.format])
        elif self.format:
            seconds = self._evaluate(cells, _parsed(self.format))
        else:
            seconds = self._epochs(cells)
        present = cells.is_valid().to_numpy(zero_copy_only=False)

        def read_the_rest(how: Callable[[pa.StringArray], NDArray[np.float64]]) -> None:
            if (unread := np.isnan(seconds) & present).any():
                seconds[unread] = how(cells.filter(unread))

        read_the_rest(lambda rest: self._evaluate(rest, _within_range(_ISO)))
        if not self.format:
            read_the_rest(self._spelled)
        elif not self._strict:
            read_the_rest(self._epochs)
        read_the_rest(lambda rest: epoch_seconds(by_distinct(rest, read_date, np.float64)))
        return seconds

    def _epochs(self, cells: pa.StringArray) -> NDArray[np.float64]:
        seconds = epoch_seconds(self._numbers(cells))
        return np.where(np.abs(seconds) >= self._least, seconds, np.nan)

    def _counted(self, cells: pa.StringArray, ticks: float, zero: int) -> NDArray[np.float64]:
        seconds = (self._numbers(cells) - zero) / ticks
        seconds = seconds.round(3) if ticks < 1 else seconds  # A fraction of a day is not exact.
        return np.where((seconds >= EARLIEST_TIME) & (seconds <= LATEST_TIME), seconds, np.nan)

    def _spelled(self, cells: pa.StringArray) -> NDArray[np.float64]:
        self.format = self._spelling(cells)
        return (
            self._evaluate(cells, _parsed(self.format))
            if self.format
            else np.full(len(cells), np.nan)
        )

    def _numbers(self, cells: pa.StringArray) -> NDArray[np.float64]:
        # Arrow is quick, but slow to fail, and gives up on a whole column for one odd cell.
        with contextlib.suppress(pa.ArrowInvalid):
            cells[:16].cast(pa.float64())
            return np.array(cells.cast(pa.float64()).to_numpy(zero_copy_only=False))
        return self._evaluate(cells, _NUMBER)

    def _evaluate(self, cells: pa.StringArray, expression: str) -> NDArray[np.float64]:
        with self._database.cursor() as cursor:
            rows = cursor.from_arrow(pa.table({"cell": cells})).project(f"({expression})::DOUBLE")
            return np.array(rows.to_arrow_table().column(0).to_numpy())

    def _format_of_digits(self, sample: Sequence[str]) -> str | None:
        """Dates such as 20240131, or a spreadsheet's 45322, would pass for seconds in 1970."""
        if not sample:
            return None
        compact = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d(\d\d){0,3})?")
        if _share(sample, compact) > 0.9:
            return _COMPACT.get(len(sample[0]))
        if _share(sample, re.compile(r"(3[3-9]|4\d)\d{3}([.,]\d+)?")) > 0.9:
            raise LivefactorsError(
                f"{self._file}: times such as {quoted(sample[0])} may be a spreadsheet's count "
                "of days. Add --date-format excel, or --date-format seconds."
            )
        return None

    def _spelling(self, cells: pa.StringArray) -> str | None:
        """The spelling that reads most of the column, unless another one reads it otherwise."""
        some = cells.filter(pc.invert(pc.match_substring_regex(cells, r"^\d{4}-"))).unique()[:100]
        if not len(some):
            return None
        dates = [date for date in _DATES if not np.isnan(self._evaluate(some, _parsed(date))).all()]
        if len(dates) < 2:
            return dates[0] if dates else None
        measures = ", ".join(
            f"coalesce(sum(n) FILTER (t{at} NOT NULL), 0), sum(hash(cell, t{at}))"
            for at in range(len(dates))
        )
        times = ", ".join(f"{_parsed(date)} AS t{at}" for at, date in enumerate(dates))
        with self._database.cursor() as cursor:
            (found,) = cursor.execute(
                f"SELECT {measures} FROM (SELECT cell, n, {times} FROM {self._days})"
            ).fetchall()
        counts, digests = found[::2], found[1::2]
        best = {digests[at]: date for at, date in enumerate(dates) if counts[at] == max(counts)}
        unclear = [cell for cell in some.to_pylist() if math.isinf(read_date(cell))]
        if len(best) > 1 and unclear:
            flags = " or ".join(f"--date-format {shlex.quote(date)}" for date in best.values())
            raise LivefactorsError(
                f"{self._file}: day and month cannot be told apart in dates such as "
                f"{quoted(unclear[0])}. Add {flags}."
            )
        return next(iter(best.values()))


def _parsed(date: str) -> str:
    """SQL for a time in this spelling. A pattern for a date alone also takes a time of day."""
    patterns = [date]
    if not re.search("%-?[HI]", date):
        patterns += [f"{date}{gap}{clock}" for gap in (" ", ", ") for clock in _CLOCKS + _ZONED]
    attempts = []
    for zoned in (False, True):
        if group := [literal(pattern) for pattern in patterns if ("%z" in pattern) == zoned]:
            attempts.append(f"epoch_us(try_strptime(cell, [{', '.join(group)}]))")
    # Any pattern would read the word "epoch".
    seconds = (
        f"CASE WHEN regexp_matches(cell, '[0-9]') THEN coalesce({', '.join(attempts)}) / 1e6 END"
    )
    return _within_range(seconds)


def _within_range(seconds: str) -> str:
    return f"list_filter([{seconds}], lambda s: s BETWEEN {EARLIEST_TIME} AND {LATEST_TIME})[1]"


def _share(cells: Sequence[str], pattern: re.Pattern[str]) -> float:
    return sum(pattern.fullmatch(cell) is not None for cell in cells) / len(cells)
