"""A catalogue's columns as JSON values. One kind of value holds for a whole column."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from livefactors.events.items import IN_STOCK, NO, SOLD_OUT, YES
from livefactors.files.cells import EMPTY, NO_VALUE
from livefactors.files.delimited import DelimitedTable
from livefactors.files.sql import is_one_of, literal
from livefactors.files.tables import Table

KINDS = ("text", "list", "boolean", "number", "comma-number")
"""The last has a decimal comma."""
_NUMBERS_SHARE = 0.8  # In a column with this share of numbers, other cells are bad rows.

_CURRENCY = "[$€£¥₹]|USD|EUR|GBP|CAD|AUD|CHF|JPY|INR"
# Digits that begin with 0, or are too many for a float, are a code and no number.
_CODE = r"0\d+|\d{16,}"
# M stands for the decimal mark, and G for the one that groups thousands.
_NUMBER = r"[-+]?((\d+|[1-9]\d?\d?([G'\s\x{a0}\x{202f}]\d{3})+)([M]\d*)?|[M]\d+)(E[-+]\d{1,3})?"


class Field(NamedTuple):
    name: str
    column: int
    kind: str


def text_sql(table: Table, column: int, nothing: Sequence[str] = ()) -> str:
    """A cell less its padding, or null if it is empty or one of `nothing`."""
    words = ["", *(nothing or ([] if table.typed else EMPTY))]
    cell = f"trim({table.first(column)})"
    return f"(CASE WHEN NOT {is_one_of(cell, words)} THEN {cell} END)"


def value_sql(table: Table, field: Field) -> tuple[str, str]:
    """SQL for a field's JSON, and for the text of a cell that is not of the field's kind."""
    cell = text_sql(table, field.column)
    if field.kind == "text":
        return f"to_json({cell})", "NULL::VARCHAR"
    if field.kind == "list":
        listed = field.column in table.lists
        parts = table.cells[field.column] if listed else f"string_split({cell}, '|')"
        parts = f"[trim(part) FOR part IN {parts} IF trim(part) != '']"
        return f"nullif(to_json({parts})::VARCHAR, '[]')", "NULL::VARCHAR"
    cell = text_sql(table, field.column, NO_VALUE)
    if field.kind == "boolean":
        yes, no = _matches(cell, IN_STOCK), _matches(cell, SOLD_OUT)
        value = f"CASE WHEN {yes} THEN 'true' WHEN {no} THEN 'false' END"
    else:
        digits = f"nullif(nullif({_number(cell, field.kind)}::VARCHAR, 'inf'), '-inf')"
        value = f"regexp_replace({digits}, '\\.0$', '')"
    return value, f"CASE WHEN ({value}) IS NULL THEN {cell} END"


def find_kinds(table: Table, columns: list[int]) -> dict[int, str | None]:
    """The kind of each column, from all its cells. None if 1,234 could be read in two ways."""
    counts = {at: _tally(table, at) for at in columns if at not in table.lists}
    numeric = [count for count in counts.values() if _is_numeric(count)]
    points_ahead = sum(count["number"] - count["comma-number"] for count in numeric)
    return {at: _kind(counts[at], points_ahead) if at in counts else "list" for at in columns}


def _tally(table: Table, column: int) -> Counter[str]:
    """How many of a column's cells pass each test."""
    tests = {
        "filled": "cell NOT NULL",
        "list": "contains(cell, '|')",
        "boolean": _matches("cell", f"{YES}|{NO}"),
        "code": _matches("cell", _CODE),
        "number": "point NOT NULL",
        "comma-number": "comma NOT NULL",
        "twofold": "point != comma",
    }
    if table.typed:  # Its numbers have a point, and text that looks like one is meant as text.
        tests |= {"comma-number": "false", "twofold": "false"}
        if "price" not in table.names[column].lower():
            tests["code"] += " OR was_text AND cell NOT NULL"
    elif isinstance(table, DelimitedTable) and table.separator == ",":
        tests["comma-number"] += " AND contains(cell, ',') >= contains(cell, '.')"  # 1.234 is plain
    # The header comes again where files were joined.
    cell = text_sql(table, column, [*NO_VALUE, table.names[column]])
    (totals,) = table.database.execute(
        f"""WITH cells AS (
            SELECT {cell} AS cell, {table.was_text[column]} AS was_text, count(*) AS n
            FROM {table.relation} GROUP BY 1, 2
        ), numbers AS (
            SELECT *, {_number("cell", "number")} AS point,
                {_number("cell", "comma-number")} AS comma
            FROM cells
        )
        SELECT {", ".join(f"coalesce(sum(n) FILTER ({sql}), 0)" for sql in tests.values())}
        FROM numbers"""
    ).fetchall()
    return Counter(dict(zip(tests, totals, strict=True)))


def _is_numeric(count: Counter[str]) -> bool:
    numbers = max(count["number"], count["comma-number"])
    return not (count["list"] or count["code"]) and numbers >= _NUMBERS_SHARE * count["filled"] > 0


def _kind(count: Counter[str], points_ahead: int) -> str | None:
    """The file's other columns settle the decimal mark of one that cannot tell."""
    if count["list"]:
        return "list"
    if count["boolean"] == count["filled"] > 0:
        return "boolean"
    if not _is_numeric(count):
        return "text"
    ahead = count["number"] - count["comma-number"]
    if not ahead and count["twofold"] and not (ahead := points_ahead):
        return None
    return "comma-number" if ahead < 0 else "number"


def _number(cell: str, kind: str) -> str:
    mark, group = ".," if kind == "number" else ",."
    number = _NUMBER.replace("M", mark).replace("G", group)
    pattern = rf"(?:(?:{_CURRENCY})[ \x{{a0}}]?)?{number}(?:[ \x{{a0}}]?(?:{_CURRENCY}))?"
    digits = f"regexp_replace({cell}, {literal(f'{_CURRENCY}|[^0-9E+{mark}-]')}, '', 'gi')"
    return (
        f"(CASE WHEN regexp_full_match({cell}, '-?[0-9]+([{mark}][0-9]+)?')"  # the quick way
        f" THEN replace({cell}, ',', '.') WHEN {_matches(cell, pattern)}"
        f" THEN replace({digits}, ',', '.') END)::DOUBLE"
    )


def _matches(cell: str, pattern: str) -> str:
    return f"regexp_full_match({cell}, {literal(pattern)}, 'i')"
