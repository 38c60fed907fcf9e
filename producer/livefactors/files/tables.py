"""A file as columns of text, whatever its format."""

import itertools
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from livefactors.errors import LivefactorsError
from livefactors.files.sources import Source
from livefactors.files.sql import Database, file_literal, identifier, literal

SAMPLE_ROWS = 1000


class Table(ABC):
    form: str
    """The format, in words."""
    relation: str
    """SQL for the rows, in the file's order."""
    names: list[str]
    cells: list[str]
    """SQL for the text of each column."""
    named = True
    """Whether the file names its columns."""
    typed = True
    """Whether the format tells text from numbers and from nothing, so that text is exact."""
    flaw = "NULL"
    """SQL for why a row is unusable as a whole."""

    def __init__(self, source: Source, database: Database) -> None:
        self.source = source
        self.database = database

    def sample(self) -> list[list[str]]:
        """The first values of each column that are not blank."""
        query = f"SELECT {', '.join(self.cells)} FROM {self.relation} LIMIT {SAMPLE_ROWS}"
        rows = self.database.execute(query).fetchall()
        columns = zip(*rows, strict=True) if rows else [()] * len(self.cells)
        return [[cell.strip() for cell in cells if cell and cell.strip()] for cells in columns]

    def scan(self) -> str:
        """SQL for the one pass that reads the events."""
        return self.relation

    def holds_text(self, column: int) -> str:
        """SQL for whether a cell was text, and not a number or a list turned into text."""
        return "true"

    def malformed(self) -> int:
        """How many rows the scan could not split into columns."""
        return 0

    @abstractmethod
    def locate(self, bad: dict[int, str]) -> Iterator[tuple[str, str]]:
        """The place and the reason of these rows of the scan and of malformed ones, in order."""


class ParquetTable(Table):
    form = "Parquet"

    def __init__(self, source: Source, database: Database) -> None:
        super().__init__(source, database)
        self.relation = f"read_parquet({file_literal(source.path)}, hive_partitioning = false)"
        rows = database.sql(f"FROM {self.relation}")
        fields = list(self._fields(list(zip(rows.columns, rows.types, strict=True))))
        self.names = [".".join(path) for path, _ in fields]
        self.cells = [f"t.{'.'.join(map(identifier, path))}::VARCHAR" for path, _ in fields]
        self.relation += " t"
        self._text = {at for at, (_, kind) in enumerate(fields) if kind in ("varchar", "uuid")}

    def _fields(self, columns: list[Any], *parents: str) -> Iterator[tuple[tuple[str, ...], str]]:
        for name, kind in columns:
            if kind.id == "struct":
                yield from self._fields(kind.children, *parents, name)
            else:
                yield (*parents, name), kind.id

    def holds_text(self, column: int) -> str:
        return str(column in self._text)

    def locate(self, bad: dict[int, str]) -> Iterator[tuple[str, str]]:
        return ((f"row {row + 1}", reason) for row, reason in sorted(bad.items()))


class JsonTable(Table):
    flaw = (
        "CASE WHEN json IS NULL OR json_type(json) != 'OBJECT' THEN 'this is not a JSON object' END"
    )

    def __init__(self, source: Source, database: Database, text: Path, array: bool) -> None:
        super().__init__(source, database)
        self._text, self._array = text, array
        self.form = "a JSON array" if array else "JSON Lines"
        how = "format = 'array'" if array else "format = 'nd', ignore_errors = true"
        self.relation = f"read_json_objects({file_literal(text)}, {how}, hive_partitioning = false)"
        paths = self._paths()
        self.names = [".".join(path) for path in paths]
        self._pointers = [
            literal("".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path))
            for path in paths
        ]
        self.cells = [f"(json ->> {pointer})" for pointer in self._pointers]

    def _paths(self) -> list[tuple[str, ...]]:
        """Nested fields of the first rows, and top-level ones of all: a rating may come late."""
        first = f"SELECT json_structure(json) FROM {self.relation} WHERE json NOT NULL LIMIT 10000"
        shapes = dict.fromkeys(shape for (shape,) in self.database.execute(first).fetchall())
        paths = dict.fromkeys(
            path for shape in shapes for path in _leaves(msgspec.json.decode(shape))
        )
        keys = self.database.execute(
            f"SELECT DISTINCT unnest(json_keys(json)) FROM {self.relation} ORDER BY 1 LIMIT 1001"
        ).fetchall()
        if max(len(keys), len(paths)) > 1000 or not keys:
            raise LivefactorsError(
                f"{self.source.name} has {'over 1,000' if keys else 'no'} JSON fields. "
                "Write each event as one JSON object, on a line of its own."
            )
        seen = {path[0] for path in paths}
        return [*paths, *(key for key in keys if key[0] not in seen)]

    def holds_text(self, column: int) -> str:
        pointers = self._pointers[column : column + 1]
        return f"json_type(json, {pointers[0]}) = 'VARCHAR'" if pointers else "true"

    def locate(self, bad: dict[int, str]) -> Iterator[tuple[str, str]]:
        if self._array:
            yield from ((f"object {row + 1}", reason) for row, reason in sorted(bad.items()))
            return
        with self._text.open("rb") as file:
            lines = (number for number, line in enumerate(file, 1) if line.strip())
            for row, line in enumerate(itertools.islice(lines, max(bad) + 1)):
                if row in bad:
                    yield f"line {line}", bad[row]


def _leaves(shape: Any, *parents: str) -> Iterator[tuple[str, ...]]:
    if isinstance(shape, dict):
        for key, inner in shape.items():
            yield from _leaves(inner, *parents, key)
    elif parents:
        yield parents


def json_opening(head: str) -> str | None:
    """`{` for JSON Lines and `[` for an array of objects, even below a stray first line."""
    if re.match(r"\s*\[\s*[{\]]", head):
        return "["
    return "{" if re.match(r'(\s*(//|#|```).*\n)?\s*\{\s*["\'}]', head) else None
