"""Tells a spreadsheet's row of totals from a user or an item that is called Total."""

import math
from collections.abc import Mapping

from livefactors.files.cells import as_number, is_number
from livefactors.files.sql import literal
from livefactors.files.tables import Table

TOTALS_LABEL = r"(?i)^\s*((grand |sub-?)?totals?|sum):?\s*$"


def holds_totals(table: Table, columns: Mapping[str, int], row: Mapping[str, str]) -> bool:
    """Whether a row's rating is the sum of the others, or an id is a number that no other row has.

    `columns` and `row` are keyed by role.
    """

    def aggregate(sql: str) -> float:
        ((value,),) = table.database.execute(f"SELECT {sql} FROM {table.relation}").fetchall()
        return float(value or 0)

    numbers = {role: table.cells[at] for role, at in columns.items() if is_number(row[role])}
    if "rating" in numbers:
        total = aggregate(f"sum(TRY_CAST(replace({numbers['rating']}, ',', '.') AS DOUBLE))")
        if math.isclose(total, 2 * as_number(row["rating"])):
            return True
    return any(
        aggregate(f"count(*) FILTER (trim({numbers[role]}) = {literal(row[role])})") == 1
        for role in numbers.keys() & {"user", "visitor", "item"}
    )
