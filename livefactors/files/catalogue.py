"""Catalogues: a row for each item, and a column for each of its fields."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from livefactors.errors import LivefactorsError
from livefactors.events.batch import Batch
from livefactors.events.items import DISPLAY_FIELDS, FieldError, check_names, field_name
from livefactors.events.limits import MAX_FIELDS_BYTES
from livefactors.files.cells import IdReader, RowErrors, mask
from livefactors.files.fields import KINDS, Field, find_kinds, text_sql, value_sql
from livefactors.files.finder import ColumnFinder, Columns
from livefactors.files.formats import Tables
from livefactors.files.names import CATALOGUE_NAMES, key, roles_named
from livefactors.files.reading import Reading, quoted
from livefactors.files.settings import FileSettings
from livefactors.files.spool import CHUNK_ROWS, Spool
from livefactors.files.sql import literal
from livefactors.files.tables import NOT_AN_OBJECT, Table
from livefactors.files.times import NO_TIME, TimeReader
from livefactors.files.totals import TOTALS_LABEL

_SCHEMA = pa.schema({"item": pa.string(), "fields": pa.string()})
_FIXED_KINDS = dict.fromkeys(DISPLAY_FIELDS, "text") | {"available": "boolean"}
_YES_OR_NO = {"true", "false", "yes", "no", "0", "1"}
_DESCRIBED = r',"title":|":\[?"[^-\d]'  # fields with a title or a word, which totals lack


def read_items(paths: Sequence[str | Path], settings: FileSettings | None = None) -> ItemFiles:
    """Read a catalogue from any files that `read_events` can open.

    Bad rows are left out. They are in `.reading`, for the caller to act on.
    """
    return ItemFiles(paths, settings or FileSettings())


class ItemFiles(contextlib.ExitStack):
    """Holds the items in a temporary file until it is closed.

    Iterating gives chunks of ids and fields, in the files' order. An item's fields are one JSON
    object, such as `{"title":"Alien","genres":["Horror"]}`.
    """

    def __init__(self, paths: Sequence[str | Path], settings: FileSettings) -> None:
        super().__init__()
        self.reading = Reading()
        self._ids = IdReader("item")
        given = {role: _split_kind(name)[0] for role, name in settings.item_columns.items()}

        def is_header(row: Sequence[str]) -> bool:
            """A lone word such as "book" could be a value, but none such as "book_id"."""
            strong = {"item": CATALOGUE_NAMES["item"][:2]}
            named = roles_named(row, CATALOGUE_NAMES, given)
            return len(named) > 1 or "item" in roles_named(row, strong, given)

        with Tables(paths, settings, is_header, self.reading) as tables:
            chunks = tables.read(
                lambda table: _TableScan(table, settings, self._ids, self.reading).items()
            )
            self._spool = Spool(chunks, _SCHEMA)
        self.callback(self._spool.close)
        self.items = self._spool.rows
        if not self.items and not self.reading.bad_count:
            self.close()
            raise LivefactorsError(f"No items in {tables}: there are no rows.")
        self._ids.report(self.reading)

    def __iter__(self) -> Iterator[tuple[pa.StringArray, pa.StringArray]]:
        return ((self._ids.normalize(chunk["item"]), chunk["fields"]) for chunk in self._spool)

    def batches(self, size: int = CHUNK_ROWS) -> Iterator[Batch]:
        """The items as item records with no time, at most `size` at a time."""
        for ids, fields in self:
            for start in range(0, len(ids), size):
                yield Batch.of_items(ids.slice(start, size), fields.slice(start, size))


class _TableScan:
    def __init__(
        self, table: Table, settings: FileSettings, ids: IdReader, reading: Reading
    ) -> None:
        self.table, self.ids, self.reading = table, ids, reading
        self.finder = ColumnFinder(table, CATALOGUE_NAMES, "--item-columns")
        given = {
            "item" if role == "item" else field_name(role): _split_kind(name)
            for role, name in settings.item_columns.items()
        }
        self.columns = self._columns({role: name for role, (name, _) in given.items()}, settings)
        kinds = {role: kind for role, (_, kind) in given.items() if kind} | _FIXED_KINDS
        self.fields = self._fields(kinds)
        self.times = None
        if (at := self.columns.get("published")) is not None:
            sample = self.finder.sample[at]
            years = sample and all(re.fullmatch(r"\d{4}", cell) for cell in sample)
            self.times = TimeReader(
                table, table.first(at), sample, "%Y" if years else settings.date_format
            )

    def _columns(self, given: dict[str, str], settings: FileSettings) -> Columns:
        """The column of the item and of each field."""
        table, finder = self.table, self.finder
        columns = {role: finder.given(role, name) for role, name in given.items() if name}
        # The events' own column of items may have the same name here.
        if table.named and (name := settings.columns.get("item", "")) in filter(None, table.names):
            columns.setdefault("item", table.names.index(name))
        names = [self._own_name(at) for at in range(len(table.names))]
        taken = columns | {name: at for at, name in enumerate(names) if given.get(name) == ""}
        taken |= {name: at for at, name in enumerate(names) if name == "is_published"}
        for role in CATALOGUE_NAMES:
            if role not in given and role not in columns:
                columns |= finder.by_name(role, taken | columns)
        if "item" not in columns:
            raise finder.refusal("has no item column that is known by its name", ["item"])
        if columns["item"] in table.lists:
            raise LivefactorsError(
                f"{finder.file} lists several items in one record. Give each an object of its own."
            )
        for at, name in enumerate(names):
            if table.named and name and at not in columns.values() and name not in given:
                if name in columns:
                    raise LivefactorsError(
                        f"{finder.file} has two columns for the field {quoted(name)}. "
                        f"Give one another name, as in --item-columns other={at + 1}."
                    )
                columns[name] = at
        return dict(sorted(columns.items(), key=lambda pair: pair[1]))

    def _own_name(self, column: int) -> str:
        """A column's name as a field, or an empty text if it is none."""
        name, values = field_name(self.table.names[column]), set(self.finder.sample[column])
        if name == "unnamed_0" or (name == "item_type" and values == {"item"}):
            return ""
        # Shops' exports say whether an item is published, and not when.
        if name == "published" and set(map(key, values)) <= _YES_OR_NO:
            return "is_published"
        return name

    def _fields(self, kinds: dict[str, str]) -> list[Field]:
        columns = {
            name: at for name, at in self.columns.items() if name not in ("item", "published")
        }
        try:
            check_names({name: at for name, at in self.columns.items() if name != "item"})
        except FieldError as error:
            way = "--item-columns NAME= leaves a column out"
            raise LivefactorsError(f"{self.finder.file}: {error}. {way}.") from None
        found = find_kinds(self.table, [at for name, at in columns.items() if name not in kinds])
        fields = []
        for name, at in columns.items():
            if not (kind := kinds.get(name) or found[at]):
                flag = self.finder.flag({name: at})
                raise LivefactorsError(
                    f"{self.finder.file}: column {self.finder.candidates([at])} may have a decimal "
                    f"point or a decimal comma. Add {flag}:number, or {flag}:comma-number."
                )
            fields.append(Field(name, at, kind))
        return sorted(fields)

    def items(self) -> Iterator[pa.RecordBatch]:
        table, item = self.table, self.columns["item"]
        wanted = {"item": table.cells[item], "text": table.was_text[item], "flawed": table.flawed}
        pairs = ["''"]
        for number, field in enumerate(self.fields):
            value, wanted[f"unfit {number}"] = value_sql(table, field)
            pairs.append(f"{literal(f',{msgspec.json.encode(field.name).decode()}:')} || {value}")
        wanted["pairs"] = f"concat({', '.join(pairs)})"  # which passes over nulls
        if self.times:
            wanted["published"] = text_sql(table, self.columns["published"])
        yield from table.checked(wanted, self._check, self.reading)

        kinds = {field.name: f" as {field.kind}" for field in self.fields}
        parts = (
            f"{name} = {quoted(table.names[at])}{kinds.get(name, '')}"
            for name, at in self.columns.items()
        )
        self.reading.add_layout(table.source.name, f"{table.form}; {', '.join(parts)}")

    def _check(self, chunk: pa.RecordBatch) -> tuple[pa.RecordBatch, RowErrors]:
        ids, pairs, typed = chunk["item"], chunk["pairs"], self.table.typed
        filler = np.zeros(len(chunk), bool)
        if not typed:  # Rows of bare separators, and the header again where files were joined.
            ids = pc.utf8_trim(pc.utf8_trim_whitespace(ids), "\ufeff")
            filler = ~mask(pc.not_equal(ids, "")) & mask(pc.equal(pairs, ""))
            filler |= mask(pc.equal(ids, self.table.names[self.columns["item"]])) & self.table.named
        errors = RowErrors(filler)
        errors.add(mask(chunk["flawed"]), NOT_AN_OBJECT)
        if not typed and self.fields:
            totals = mask(pc.match_substring_regex(ids, TOTALS_LABEL))
            totals[totals] = ~mask(pc.match_substring_regex(pairs.filter(totals), _DESCRIBED))
            errors.add(totals, "this is a row of totals, and no item")
        ids = self.ids.read(ids, mask(chunk["text"]) if typed else None, errors)
        for number, field in enumerate(self.fields):
            unfit = chunk[f"unfit {number}"]
            wanted = "neither true nor false" if field.kind == "boolean" else "not a number"
            if field.name not in _FIXED_KINDS:
                wanted += f" ({self.finder.flag({field.name: field.column})}:text reads it as text)"
            errors.add(mask(unfit.is_valid()), f"the {field.name} {{}} is {wanted}", unfit)
        if self.times:
            cells = chunk["published"]
            times = self.times.read(cells)
            errors.add(np.isnan(times) & mask(cells.is_valid()), NO_TIME, cells)
            digits = pa.array(times, from_pandas=True).cast(pa.string())
            pair = pc.binary_join_element_wise(',"published":', digits, "").fill_null("")
            pairs = pc.binary_join_element_wise(pairs, pair, "")
        fields = pc.binary_join_element_wise("{", pc.utf8_ltrim(pairs, ","), "}", "")
        large = pc.binary_length(fields).to_numpy() > MAX_FIELDS_BYTES
        errors.add(large, f"its fields are over {MAX_FIELDS_BYTES:,} bytes")
        return pa.record_batch([ids, fields], schema=_SCHEMA), errors


def _split_kind(column: str) -> tuple[str, str]:
    """`size:text` is the column `size`, read as text."""
    name, colon, kind = column.rpartition(":")
    return (name, kind) if colon and kind in KINDS else (column, "")
