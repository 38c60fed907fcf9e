"""CSV and its relatives."""

import csv
import itertools
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import duckdb

from livefactors.errors import LivefactorsError
from livefactors.files.cells import is_number
from livefactors.files.reading import count, quoted
from livefactors.files.settings import FileSettings
from livefactors.files.sources import MAX_ROW_BYTES, Source
from livefactors.files.sql import Database, file_literal, literal
from livefactors.files.tables import MAX_COLUMNS, SAMPLE_ROWS, Table

_TITLE_ROWS = 30
_MARKER = "\x1e\x1e\x1e"
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "|", "::": "::", " ": "spaces"}

Rows = list[list[str]]
HeaderTest = Callable[[Sequence[str]], bool]


class DelimitedTable(Table):
    typed = False

    def __init__(
        self,
        source: Source,
        database: Database,
        text: Path,
        settings: FileSettings,
        is_header: HeaderTest,
    ) -> None:
        super().__init__(source, database)
        self._text = text
        self._is_header, self._quotes = is_header, settings.quotes or source.sheet
        self.separator, self._escape = ",", '"'
        if not source.sheet:
            sniffed, self._escape = self._sniff()
            given = (settings.separator or "").replace("\\t", "\t")
            self.separator = self._best_separator(given, sniffed)

        head = self._head(self.separator)
        header = self._header(head)
        self.named = header is not None
        self._skip = 0 if header is None else header + 1
        if header is None:
            names = [str(number + 1) for number in range(_usual_width(head)[0])]
        else:
            names = [name.strip() for name in head[header]]
            while not names[-1] and len(names) > _usual_width(head)[0]:
                names.pop()
        self._width = len(names)
        # Of another width than the table, so that DuckDB reports it.
        self._marker_row = self.separator.join([_MARKER] * (1 if self._width > 1 else 2))
        for at, name in enumerate(names):
            self.add_column(name, f"c{at}")
        if header is not None:
            self._check_titles(head[:header])
            self._check_width(head[header + 1 :])
        self.relation = self._read("ignore_errors = true")
        self.form = f"separated by {_SEPARATORS.get(self.separator, quoted(self.separator))}"
        self.form = "a workbook" if source.sheet else self.form
        if header != 0:
            self.form += ", no header" if header is None else f", header in row {header + 1}"

    def _sniff(self) -> tuple[str, str]:
        """The separator, and what stands before a quote inside quotes."""
        with self._text.open("rb") as file:
            if max(map(file.readline().count, b",;\t|")) >= MAX_COLUMNS:
                raise LivefactorsError(f"{self.source.name} has over {MAX_COLUMNS:,} columns.")
        try:
            ((separator, escape),) = self.database.execute(
                f"SELECT Delimiter, Escape FROM sniff_csv({file_literal(self._text)},"
                " all_varchar = true, sample_size = 2048)"
            ).fetchall()
        except duckdb.InvalidInputException:  # The scan will say which lines are at fault.
            return ",", '"'
        return separator, "\\" if escape == "\\" else '"'

    def _best_separator(self, given: str, sniffed: str) -> str:
        """A given one holds for every file that it splits, so that others may differ."""
        if given and _usual_width(self._head(given))[0] > 1:
            return given
        # DuckDB never tries :: or a space, and one stray quote makes it give up.
        choices = dict.fromkeys([sniffed, *_SEPARATORS])
        return max(choices, key=lambda choice: self._fit(self._head(choice)))

    def _read(self, on_error: str) -> str:
        columns = ", ".join(f"c{column}: 'VARCHAR'" for column in range(self._width))
        quote, escape = ('"', self._escape) if self._quotes else ("", "")
        return (
            f"read_csv({file_literal(self._text)}, auto_detect = false, columns = {{{columns}}},"
            f" delim = {literal(self.separator)}, quote = '{quote}', escape = '{escape}',"
            f" new_line = '\\n', header = false, skip = {self._skip}, hive_partitioning = false,"
            f" max_line_size = {MAX_ROW_BYTES}, {on_error},"
            # In parallel, DuckDB can pass over rows near malformed ones and report none of them.
            " parallel = false)"
        )

    def _records(self, separator: str, lines: int | None = None) -> Iterator[tuple[int, list[str]]]:
        """Each row with the line that it starts on, which DuckDB does not tell."""
        csv.field_size_limit(MAX_ROW_BYTES)
        with self._text.open(encoding="utf-8", newline="\n") as file:
            single = separator if len(separator) == 1 else "\x1f"
            reader = csv.reader(
                (line.replace(separator, single) for line in itertools.islice(file, lines)),
                delimiter=single,
                escapechar="\\" if self._quotes and self._escape == "\\" else None,
                quoting=csv.QUOTE_MINIMAL if self._quotes else csv.QUOTE_NONE,
                skipinitialspace=separator != " ",
            )
            line = 1
            try:
                for cells in reader:
                    yield line, cells
                    line = reader.line_num + 1
            except csv.Error:
                raise self._runaway(line) from None

    def _head(self, separator: str) -> Rows:
        with self._text.open("rb") as file:
            lines = file.read(MAX_ROW_BYTES).count(b"\n") + 1
        return [cells for _, cells in self._records(separator, min(lines, SAMPLE_ROWS))]

    def _fit(self, head: Rows) -> tuple[bool, bool, float]:
        """How much like a table the first rows look."""
        width, share = _usual_width(head)
        known = any(map(self._is_header, head[:_TITLE_ROWS]))
        return width > 1, known, round(share, 1)

    def _header(self, head: Rows) -> int | None:
        """The row with column names: known ones, or else words above a column of numbers."""
        width, _ = _usual_width(head)
        if known := [at for at, row in enumerate(head[:_TITLE_ROWS]) if self._is_header(row)]:
            # A title may hold a usual name too, but fills few of its cells.
            return next((at for at in known if 2 * sum(map(bool, head[at])) > width), known[0])
        full = [at for at, row in enumerate(head) if len(row) == width and any(row)]
        if len(full) > 1 and not any(map(is_number, head[full[0]])):
            for name, *cells in zip(*(head[at] for at in full), strict=True):
                if name and any(cells) and all(is_number(cell) for cell in cells if cell):
                    return full[0]
        return None

    def _check_titles(self, rows: Rows) -> None:
        """What stands above the header is passed over, so it must not be data."""
        for number, row in enumerate(rows, 1):
            filled = [cell for cell in row if cell.strip()]
            full = len(row) == len(self.names) and len(filled) >= max(len(row) - 1, 2)
            if full and any(map(is_number, filled)):
                raise LivefactorsError(
                    f"{self.source.name}: row {number} looks like data, but the header is in "
                    f"row {len(rows) + 1}. Move the header to the top, or remove the rows above it."
                )

    def _check_width(self, rows: Rows) -> None:
        """Spares a long scan in which every row would be malformed."""
        width = len(self.names)
        rows = [row for row in rows if "".join(row).strip()]
        if len(rows) >= 20 and all(len(row) < width or any(row[width:]) for row in rows):
            raise LivefactorsError(
                f"{self.source.name}: the header has {count(width, 'column')}, but its rows have "
                f"{_usual_width(rows)[0]}. Give each column one name."
            )

    def scan(self) -> str:
        # DuckDB says nothing of a quote that is still open at the end. So a marker row is added,
        # which such a quote swallows, and `malformed` looks for it among the rejects.
        with self._text.open("a") as file:
            file.write(f"\n{self._marker_row}\n")
        self.database.execute(
            "DROP TABLE IF EXISTS reject_errors; DROP TABLE IF EXISTS reject_scans"
        )
        return self._read("store_rejects = true")

    def _rejects(self) -> str:
        """SQL for the rejected rows, less those that hold nothing."""
        blank = literal(self.separator + " \t\n\x1a" + _MARKER)
        return f"(FROM reject_errors WHERE trim(csv_line, {blank}) != '')"

    def malformed(self) -> int:
        ((rows, runaway),) = self.database.execute(
            "SELECT count(DISTINCT line), min(line) FILTER (error_type = 'LINE SIZE OVER MAXIMUM'"
            " OR error_type = 'UNQUOTED VALUE' AND contains(trim(csv_line, chr(10)), chr(10)))"
            f" FROM {self._rejects()}"
        ).fetchall()
        ended = self.database.execute(
            "FROM reject_errors WHERE trim(csv_line, chr(10)) = ?", [self._marker_row]
        ).fetchall()
        if runaway or not ended:
            # It may have swallowed any number of good rows, so it cannot be skipped as one.
            ((line, _),) = deque(itertools.islice(self._records(self.separator), runaway), maxlen=1)
            raise self._runaway(line)
        return int(rows)

    def _runaway(self, line: int) -> LivefactorsError:
        return LivefactorsError(
            f"{self.source.name}, line {line}: a quote is not closed, or the row is over "
            f"{MAX_ROW_BYTES:,} bytes. Mend that line, or add --no-quotes if quotes are plain text."
        )

    def locate(self, bad: dict[int, str]) -> Iterator[tuple[str, str]]:
        dropped = self.database.execute(
            f"SELECT line, any_value(error_type), line IN (SELECT line FROM {self._rejects()})"
            " FROM reject_errors GROUP BY line ORDER BY line LIMIT 1000000"
        ).fetchall()
        errors = {record: kind if counts else None for record, kind, counts in dropped}
        left = len(bad) + sum(kind is not None for kind in errors.values())
        row = 0
        for record, (line, cells) in enumerate(self._records(self.separator), 1):
            reason = None
            if errors.get(record) == "UNQUOTED VALUE":
                reason = "text follows a closing quote (--no-quotes reads quotes as plain text)"
            elif errors.get(record):
                reason = f"it has {count(len(cells), 'column')}, not {self._width}"
            elif cells and record > self._skip and record not in errors:
                reason = bad.get(row)
                row += 1
            if reason:
                yield f"line {line}", reason
                if not (left := left - 1):
                    return


def _usual_width(rows: Rows) -> tuple[int, float]:
    """The commonest number of cells in a row, and the share of rows that have it."""
    widths = Counter(len(row) for row in rows if "".join(row).strip())
    width = max(widths, key=lambda width: (widths[width], width), default=1)
    return width, widths[width] / max(widths.total(), 1)
