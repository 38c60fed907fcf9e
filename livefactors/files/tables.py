"""A file as columns of text, whatever its format."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from livefactors.errors import LivefactorsError
from livefactors.files.cells import EMPTY, RowErrors
from livefactors.files.reading import SHOWN_BAD_ROWS, BadRow, Reading
from livefactors.files.sources import Source
from livefactors.files.spool import CHUNK_ROWS
from livefactors.files.sql import Database, chunks, file_literal, identifier, is_one_of, literal

SAMPLE_ROWS = 1000
MAX_COLUMNS = 5000
NOT_AN_OBJECT = "this is not a JSON object on one line"
_TEXT_KINDS = ("varchar", "uuid", "blob", "enum")

Keys = tuple[str, ...]


class Table(ABC):
    form: str
    """The format, in words."""
    relation: str
    """SQL for the rows, in the file's order."""
    named = True
    """Whether the file names its columns."""
    typed = True
    """Whether the format tells text from numbers and from nothing, so that text is exact."""
    flawed = "false"
    """SQL for whether a row is `NOT_AN_OBJECT`."""

    def __init__(self, source: Source, database: Database) -> None:
        self.source = source
        self.database = database
        self.names: list[str] = []
        self.cells: list[str] = []
        """SQL for the text of each column."""
        self.was_text: list[str] = []
        """SQL for whether each cell was text, and not a number or an object turned into text."""
        self.lists: dict[int, str] = {}
        """The columns that are or lie in a list, with its name. Their SQL gives lists."""

    def add_column(self, name: str, cell: str, was_text: str = "true") -> None:
        self.names.append(name)
        self.cells.append(cell)
        self.was_text.append(was_text)

    def add_list(self, name: str, outer: Keys, elements: str, cell: str, was_text: str) -> None:
        """`cell` and `was_text` are SQL about `element`, which is one of `elements`."""
        self.lists[len(self.names)] = ".".join(outer)
        each = (f"list_transform({elements}, lambda element: {sql})" for sql in (cell, was_text))
        self.add_column(name, *each)

    def add_constants(self) -> None:
        for name, value in self.source.constants.items():
            if name not in self.names:
                self.add_column(name, literal(value))

    def first(self, column: int) -> str:
        """SQL for a column's text, or of a list the first."""
        return self.cells[column] + "[1]" * (column in self.lists)

    def sample(self) -> list[list[str]]:
        """The first values of each column, or later ones if it begins empty."""
        cells = [f"trim({self.first(at)})" for at in range(len(self.cells))]
        query = f"SELECT {', '.join(cells)} FROM {self.relation} LIMIT {SAMPLE_ROWS}"
        rows = self.database.execute(query).fetchall()
        sample = [
            [row[at] for row in rows if row[at] and row[at] not in EMPTY]
            for at in range(len(cells))
        ]
        empty = [at for at, values in enumerate(sample) if not values]
        if empty and len(rows) == SAMPLE_ROWS:
            some = [
                f"min({cells[at]}, 100) FILTER (NOT {is_one_of(cells[at], ['', *EMPTY])})"
                for at in empty
            ]
            (late,) = self.database.execute(
                f"SELECT {', '.join(some)} FROM {self.relation}"
            ).fetchall()
            for at, values in zip(empty, late, strict=True):
                sample[at] = values or []
        return sample

    def checked(
        self,
        wanted: dict[str, str],
        check: Callable[[pa.RecordBatch], tuple[pa.RecordBatch, RowErrors]],
        reading: Reading,
    ) -> Iterator[pa.RecordBatch]:
        """The one full pass. `check` turns each chunk of the wanted SQL into rows and errors."""
        select = ", ".join(f"{sql} AS {identifier(name)}" for name, sql in wanted.items())
        first_bad: dict[int, str] = {}
        start = bad = 0
        for chunk in chunks(self.database.sql(f"SELECT {select} FROM {self.scan()}"), CHUNK_ROWS):
            rows, errors = check(chunk)
            if len(first_bad) < SHOWN_BAD_ROWS:
                first_bad |= {start + row: reason for row, reason in errors.reasons.items()}
            start += len(chunk)
            bad += int(errors.bad.sum())
            yield rows.filter(~errors.dropped) if errors.dropped.any() else rows

        if bad := bad + self.malformed():
            reading.bad_count += bad
            places = itertools.islice(
                self.locate(first_bad), SHOWN_BAD_ROWS - len(reading.bad_rows)
            )
            reading.bad_rows += [BadRow(f"{self.source.name}, {at}", why) for at, why in places]

    def scan(self) -> str:
        """SQL for the rows of the full pass."""
        return self.relation

    def malformed(self) -> int:
        """How many rows the full pass could not split into columns."""
        return 0

    @abstractmethod
    def locate(self, bad: dict[int, str]) -> Iterator[tuple[str, str]]:
        """The place and the reason of these rows of the pass and of malformed ones, in order."""


class ParquetTable(Table):
    form = "Parquet"

    def __init__(self, source: Source, database: Database) -> None:
        super().__init__(source, database)
        self.relation = f"read_parquet({file_literal(source.path)}, hive_partitioning = false) t"
        rows = database.sql(f"FROM {self.relation}")
        for name, kind in zip(rows.columns, rows.types, strict=True):
            self._add((name,), f"t.{identifier(name)}", kind)

    def _add(self, keys: Keys, sql: str, kind: Any, outer: tuple[Keys, str] | None = None) -> None:
        if kind.id == "struct":
            for name, inner in kind.children:
                self._add((*keys, name), f"{sql}[{literal(name)}]", inner, outer)
        elif kind.id in ("list", "array") and not outer:
            self._add(keys, "element", kind.children[0][1], (keys, sql))
        else:
            # Some writers do not mark their strings as text.
            cell = f"try(decode({sql}))" if kind.id == "blob" else f"{sql}::VARCHAR"
            if kind.id == "float":  # From 2**24 up it is rounded. No id may have an exponent.
                cell = f"if(abs({sql}) < 2 ** 24, {cell}, printf('%.9e', {sql}))"
            if outer:
                self.add_list(".".join(keys), *outer, cell, str(kind.id in _TEXT_KINDS))
            else:
                self.add_column(".".join(keys), cell, str(kind.id in _TEXT_KINDS))

    def locate(self, bad: dict[int, str]) -> Iterator[tuple[str, str]]:
        return ((f"row {row + 1}", reason) for row, reason in sorted(bad.items()))


class JsonTable(Table):
    flawed = "(json IS NULL OR NOT starts_with(json, '{'))"

    def __init__(self, source: Source, database: Database, text: Path, layout: str) -> None:
        super().__init__(source, database)
        self._text, self._by_line = text, layout == "nd"
        self.form = {"nd": "JSON Lines", "array": "a JSON array"}.get(layout, "JSON")
        self.relation = (
            f"read_json_objects({file_literal(text)}, format = {literal(layout)},"
            f" ignore_errors = {self._by_line}, hive_partitioning = false)"
        )
        for keys, depth in self._fields().items():
            if not depth:
                self.add_column(".".join(keys), *_json_cell("json", keys))
                continue
            # One record may have a list where the next has a single value.
            outer = f"(json -> {_pointer(keys[:depth])})"
            elements = f"if(starts_with({outer}, '['), {outer}::JSON[], [{outer}])"
            cell = _json_cell("element", keys[depth:])
            self.add_list(".".join(keys), keys[:depth], elements, *cell)

    def _fields(self) -> dict[Keys, int]:
        """The keys that lead to each field, and how many of them lead to a list around it.

        A rating or a list may come late, so all rows' top-level keys and lists count.
        """
        objects = f"{self.relation} WHERE NOT {self.flawed}"
        first = self.database.execute(f"SELECT json_structure(json) FROM {objects} LIMIT 10000")
        shapes = dict.fromkeys(shape for (shape,) in first.fetchall())
        later = self.database.execute(
            "SELECT DISTINCT unnest(if(contains(json, '['), [json_structure(json)::VARCHAR],"
            f" json_keys(json))), contains(json, '[') FROM {objects} ORDER BY 1 LIMIT 100000"
        ).fetchall()
        shapes |= dict.fromkeys(shape for shape, has_list in later if has_list)
        leaves = [leaf for shape in shapes for leaf in _leaves(msgspec.json.decode(shape))]
        leaves += [((key,), 0, "NULL") for key, has_list in later if not has_list]
        parents = {keys[:depth] for keys, _, _ in leaves for depth in range(len(keys))}
        fields: dict[Keys, int] = {}
        for keys, depth, kind in leaves:
            if kind != "NULL" or keys not in parents:
                fields[keys] = fields.get(keys) or depth
        if not 0 < len(fields) <= MAX_COLUMNS:
            raise LivefactorsError(
                f"{self.source.name} has {f'over {MAX_COLUMNS:,}' if fields else 'no'} JSON fields."
                " Write each row as one JSON object, on a line of its own."
            )
        return fields

    def locate(self, bad: dict[int, str]) -> Iterator[tuple[str, str]]:
        if not self._by_line:
            yield from ((f"object {row + 1}", reason) for row, reason in sorted(bad.items()))
            return
        with self._text.open("rb") as file:
            lines = (number for number, line in enumerate(file, 1) if line.strip())
            for row, line in enumerate(itertools.islice(lines, max(bad) + 1)):
                if row in bad:
                    yield f"line {line}", bad[row]


def _pointer(keys: Keys) -> str:
    return literal("".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys) or "$")


def _json_cell(value: str, keys: Keys) -> tuple[str, str]:
    return f"({value} ->> {_pointer(keys)})", f"(json_type({value}, {_pointer(keys)}) = 'VARCHAR')"


def _leaves(shape: Any, keys: Keys = (), depth: int = 0) -> Iterator[tuple[Keys, int, Any]]:
    """Only the outermost list is entered."""
    if isinstance(shape, dict):
        for key, inner in shape.items():
            yield from _leaves(inner, (*keys, key), depth)
    elif isinstance(shape, list) and not depth:
        yield from _leaves(shape[0], keys, len(keys))
    else:
        yield keys, depth, shape
