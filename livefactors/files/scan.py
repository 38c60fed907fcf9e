"""One pass over a table of events: choose its columns, check each row, and yield the good ones."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from livefactors.events.meanings import Kind, Meanings
from livefactors.events.settings import TypeSettings
from livefactors.files.cells import (
    NO_VALUE,
    IdReader,
    Mask,
    RowErrors,
    TypeReader,
    are_negative,
    mask,
    present,
    read_ratings,
)
from livefactors.files.columns import EventColumns
from livefactors.files.lists import spread
from livefactors.files.reading import Question, Reading, quoted
from livefactors.files.settings import FileSettings
from livefactors.files.spool import EVENT_SCHEMA
from livefactors.files.tables import NOT_AN_OBJECT, Table
from livefactors.files.times import NO_TIME, TimeReader
from livefactors.files.totals import TOTALS_LABEL, holds_totals


class Scanner:
    """Holds what all the files of one reading share."""

    def __init__(self, settings: FileSettings, types: TypeSettings) -> None:
        self.settings = settings
        self.reading = Reading()
        self.ids = {role: IdReader(role) for role in ("user", "visitor", "item")}
        self.types = TypeReader(Meanings(types.types))
        self.unrated = types.unrated_marker()
        self.other_types = ""
        """Unread columns that may be the real types, in a file that has unknown ones."""

    def scan(self, table: Table) -> Iterator[pa.RecordBatch]:
        return _TableScan(self, table).events()


class _TableScan:
    def __init__(self, scanner: Scanner, table: Table) -> None:
        self.scanner, self.table = scanner, table
        self.reading, self.types = scanner.reading, scanner.types
        self.chooser = EventColumns(table, self.reading)
        self.columns = self.chooser.choose(scanner.settings.columns)
        self.ids = {role: ids for role, ids in scanner.ids.items() if role in self.columns}
        self.cells = {role: table.cells[at] for role, at in self.columns.items()}
        self.labels = {role: table.names[at] for role, at in self.columns.items()}
        self.used = set(self.columns.values())
        self.times = None
        self.last_time = 0.0
        self.footer: dict[str, str] = {}
        """The last row so far, if it is labelled as totals and yet could be an event."""
        if (time := self.columns.get("timestamp")) is not None:
            if (date := self.chooser.date_beside(self.columns)) is not None:
                self.cells["timestamp"] = f"{table.cells[date]} || ' ' || {table.cells[time]}"
                self.labels["timestamp"] = f"{table.names[date]} and {table.names[time]}"
                self.used.add(date)
            cell = table.first(time) if date is None else self.cells["timestamp"]
            sample = self.chooser.sample[time]
            self.times = TimeReader(table, cell, sample, scanner.settings.date_format)

    def events(self) -> Iterator[pa.RecordBatch]:
        table, wanted = self.table, dict(self.cells)
        if table.typed:
            wanted |= {f"{role}_text": table.was_text[self.columns[role]] for role in self.ids}
            wanted["flawed"] = table.flawed
        elif 0 not in self.used:
            wanted["first"] = table.cells[0]  # where a row of totals has its label
        yield from table.checked(wanted, self._check, self.reading)
        if self.footer and holds_totals(table, self.columns, self.footer):
            self.reading.ask(
                Question(
                    f"{table.source.name} seems to end with a row of totals, which is read as an "
                    "event.",
                    "Remove that row, or add --yes if it is an event.",
                )
            )
        self.reading.add_layout(table.source.name, self._layout())

    def _check(self, chunk: pa.RecordBatch) -> tuple[pa.RecordBatch, RowErrors]:
        chunk, errors = self._rows(chunk)
        size, filled = len(chunk), np.flatnonzero(~errors.dropped)
        cells = {role: chunk[role] for role in self.cells}
        codes = self.types.read(cells["type"]) if "type" in cells else np.zeros(size, np.int16)
        kinds = self.types.kinds(codes)
        self._leave_out(kinds == Kind.IGNORED, "left out by --types", errors)
        if "quantity" in cells:
            self._leave_out_returns(are_negative(cells["quantity"]), errors)

        ids = [*self._people(chunk, errors), self._ids("item", chunk, chunk["item"], errors)]
        ratings = self._ratings(cells, kinds, errors)
        times = self._times(cells.get("timestamp"), errors)
        if (unknown := (kinds == Kind.UNKNOWN) & ~errors.dropped).any():
            self.types.count_unknown(cells["type"].filter(unknown))
            if others := self.chooser.other_types(self.columns):
                self.scanner.other_types = self.chooser.candidates(others)
        if len(filled) and not self.table.typed:
            self._notice_footer(chunk, int(filled[-1]), errors)
        return pa.record_batch([*ids, ratings, times, codes], schema=EVENT_SCHEMA), errors

    def _notice_footer(self, chunk: pa.RecordBatch, last: int, errors: RowErrors) -> None:
        row = {name: chunk[name][last].as_py() or "" for name in chunk.schema.names}
        leftmost_id = min(self.ids, key=self.columns.__getitem__)
        first = next((role for role, at in self.columns.items() if at == 0), "first")
        labelled = any(re.match(TOTALS_LABEL, row.get(name, "")) for name in (first, leftmost_id))
        self.footer = row if labelled and not errors.dropped[last] else {}
        if labelled and last in errors.reasons:
            errors.reasons[last] = f"this seems to be a row of totals, and {errors.reasons[last]}"

    def _ids(
        self, role: str, chunk: pa.RecordBatch, cells: pa.StringArray, errors: RowErrors
    ) -> pa.StringArray:
        text = mask(chunk[f"{role}_text"]) if self.table.typed else None
        return self.ids[role].read(cells, text, errors)

    def _people(
        self, chunk: pa.RecordBatch, errors: RowErrors
    ) -> tuple[pa.StringArray, pa.StringArray]:
        """Each row's user and visitor, or null. A visitor that cannot be read counts as none."""
        nobody = pa.nulls(len(chunk), pa.string())
        if "visitor" not in self.ids:
            return self._ids("user", chunk, chunk["user"], errors), nobody
        if "user" not in self.ids:
            return nobody, self._ids("visitor", chunk, chunk["visitor"], errors)
        unread = RowErrors(errors.dropped)
        visitors = self._ids("visitor", chunk, chunk["visitor"], unread)
        nothing = pa.array([""] if self.table.typed else ["", *NO_VALUE])
        anonymous = mask(pc.is_in(chunk["user"].fill_null(""), nothing)) & ~unread.dropped
        self.reading.note("no user, so the visitor is learned", anonymous.sum())
        users = self._ids("user", chunk, pc.if_else(anonymous, "0", chunk["user"]), errors)
        return pc.if_else(anonymous, None, users), pc.if_else(unread.dropped, None, visitors)

    def _rows(self, chunk: pa.RecordBatch) -> tuple[pa.RecordBatch, RowErrors]:
        """A row for each event, and what is wrong with rows as a whole."""
        if not self.table.typed:
            cells = dict(zip(chunk.schema.names, chunk.columns, strict=True))
            cells |= {role: pc.utf8_trim_whitespace(cells[role]) for role in self.ids}
            return pa.record_batch(cells), RowErrors(self._filler(cells))
        if self.table.lists.keys().isdisjoint(self.columns.values()):
            errors = RowErrors(np.zeros(len(chunk), bool))
        else:
            chunk, records, uneven = spread(chunk)
            errors = RowErrors(np.zeros(len(chunk), bool), records)
            errors.add(uneven, "its lists differ in length, and so cannot be read side by side")
        errors.add(mask(chunk["flawed"]), NOT_AN_OBJECT)
        return chunk, errors

    def _filler(self, cells: dict[str, pa.StringArray]) -> Mask:
        """Rows of bare separators, and the header again where files were joined."""
        who = next(iter(self.ids))
        blank = ~mask(pc.not_equal(cells[who], ""))
        if blank.any():
            for column in cells.values():
                blank &= ~mask(pc.not_equal(pc.utf8_trim_whitespace(column), ""))
        header = mask(pc.equal(cells["item"], self.labels["item"])) & self.table.named
        if header.any():
            header &= mask(pc.equal(pc.utf8_ltrim(cells[who], "\ufeff"), self.labels[who]))
        return blank | header

    def _leave_out(self, rows: Mask, why: str, errors: RowErrors) -> None:
        self.reading.note(why, (rows & ~errors.dropped).sum())
        errors.dropped |= rows

    def _leave_out_returns(self, returns: Mask, errors: RowErrors) -> None:
        if (returns & ~errors.dropped).any() and "quantity" not in self.scanner.settings.columns:
            flag = self.chooser.flag({"quantity": self.columns["quantity"]})
            self.reading.ask(
                Question(
                    f"{self.table.source.name}: rows with a negative quantity seem to be returns, "
                    "and are left out.",
                    f"Add {flag} to agree, or --columns quantity= to read them as any other row.",
                )
            )
        self._leave_out(returns, "left out as a return, since the quantity is negative", errors)

    def _ratings(
        self, cells: dict[str, pa.StringArray], kinds: NDArray[np.int8], errors: RowErrors
    ) -> NDArray[np.float64]:
        column = cells.get("rating")
        ratings = np.full(len(kinds), np.nan) if column is None else read_ratings(column)
        ratings[kinds == Kind.CLICK] = np.nan
        errors.add(np.isinf(ratings), "{} is not a rating: a number within ±1e12", column)
        lacking = np.isnan(ratings) & (kinds == Kind.RATING)
        errors.add(lacking, "a {} event has no rating", cells.get("type"))
        marked = ratings == self.scanner.unrated
        self.reading.note("read as a click, as --unrated says", (marked & ~errors.dropped).sum())
        ratings[marked] = np.nan
        return ratings

    def _times(self, cells: pa.StringArray | None, errors: RowErrors) -> NDArray[np.float64]:
        if self.times is None or cells is None:
            return np.zeros(len(errors.bad))
        cells = present(cells)
        times = self.times.read(cells)
        errors.add(np.isnan(times) & mask(cells.is_valid()), NO_TIME, cells)
        times[errors.dropped] = np.nan
        if (missing := np.isnan(times)).any():
            filled = missing & ~errors.dropped
            self.reading.note("no time, so the row before gives it", filled.sum())
            latest = np.maximum.accumulate(np.where(missing, -1, np.arange(len(times))))
            times = np.where(latest < 0, self.last_time, times[latest])
        self.last_time = times[-1]
        return times

    def _layout(self) -> str:
        name = quoted if self.table.named else "column {}".format
        parts = [f"{role} = {name(label)}" for role, label in self.labels.items()]
        if self.times and self.times.format:
            parts[-1] += f" as {self.times.format}"
        unused = [
            other for at, other in enumerate(self.table.names) if other and at not in self.used
        ]
        rest = f"; not read: {', '.join(map(name, unused[:10]))}" if unused else ""
        return f"{self.table.form}; {', '.join(parts)}{rest}{', …' * (len(unused) > 10)}"
