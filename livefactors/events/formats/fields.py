"""Takes the mapped fields out of parsed objects, a column at a time, and unfolds their lists."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from livefactors.events.mapping import OPTIONAL_ROLES, Path

Column = list[Any]

WHOLE_RECORD: dict[str, Path] = {"item": ()}
"""With these paths, a reader gives each record as a dict, in the item's column."""

_ID = str | int | float | None
_VALUE_TYPES = {
    "user": _ID,
    "item": _ID | list[_ID],
    "rating": float | str | None,
    "type": str | int | None,
    "timestamp": float | str | None,
    "visitor": Any,
    "recommendation": Any,
}
# Spelled out, because Python reads a literal attribute twice as fast as one named at run time.
_GETTERS: dict[str, Callable[[Column], Column]] = {
    "user": lambda objects: [one.user for one in objects],
    "item": lambda objects: [one.item for one in objects],
    "rating": lambda objects: [one.rating for one in objects],
    "type": lambda objects: [one.type for one in objects],
    "timestamp": lambda objects: [one.timestamp for one in objects],
    "visitor": lambda objects: [one.visitor for one in objects],
    "recommendation": lambda objects: [one.recommendation for one in objects],
}


class Field(NamedTuple):
    """One step of the mapped paths."""

    get: Callable[[Column], Column]
    """From the objects that hold the field to its values, with None where it is absent."""
    may_be_list: bool
    content: str | list[Field]
    """The role that its values play, or the mapped fields inside them."""


class Table(NamedTuple):
    columns: dict[str, Column]
    parents: NDArray[np.intp] | None = None
    """The object that each row came from. None if each gave one row."""
    ambiguous: Sequence[int] = ()
    """Objects in which mapped fields lie in separate lists, so that nothing pairs them up."""


def branches(paths: Mapping[str, Path]) -> dict[str, dict[str, Path]]:
    """The paths by their first step, each without that step."""
    found: dict[str, dict[str, Path]] = defaultdict(dict)
    for role, path in paths.items():
        found[path[0]][role] = path[1:]
    return found


def whole_record(convert: Callable[[Any], dict[str, Any]] | None = None) -> list[Field]:
    def get(objects: Column) -> Column:
        return [None if one is None else convert(one) for one in objects] if convert else objects

    return [Field(get, False, "item")]


def struct_for(
    paths: Mapping[str, Path], *, plain: bool = False, top: bool = True
) -> tuple[Any, list[Field]]:
    """A type that holds just the mapped fields, so that msgspec skips all others.

    A `plain` one refuses lists and the optional roles, so that nothing need look for them.
    """
    if paths == WHOLE_RECORD:
        return dict, whole_record()
    attributes, fields = [], []
    for name, branch in branches(paths).items():
        (role, rest), *_ = branch.items()  # an object is named after the first role inside it
        get = _GETTERS[role] if top else _optional(role)
        kind: Any = _VALUE_TYPES[role]
        if rest:
            struct, inner = struct_for(branch, plain=plain, top=False)
            kind = struct | None if plain else struct | list[struct | None] | None  # type: ignore[valid-type]
            fields.append(Field(get, not plain, inner))
        elif plain and role in OPTIONAL_ROLES:
            kind = None
        else:
            kind = _ID if plain and role == "item" else kind
            fields.append(Field(get, role == "item" and not plain, role))
        attributes.append((role, kind, msgspec.field(default=None, name=name)))
    return msgspec.defstruct("Event", attributes, gc=False), fields


def _optional(attribute: str) -> Callable[[Column], Column]:
    return lambda objects: [getattr(one, attribute, None) for one in objects]


def tabulate(objects: Column, fields: list[Field]) -> Table:
    """A row for each object, or for each element of its list, beside which other fields repeat."""
    tables = [_unfold(field.get(objects), field) for field in fields]
    if all(table.parents is None for table in tables):
        return Table({role: column for table in tables for role, column in table.columns.items()})

    ones = np.ones(len(objects), np.intp)
    counts = np.array([ones if t.parents is None else np.bincount(t.parents) for t in tables])
    sizes = counts.max(axis=0)
    parents = np.arange(len(objects)).repeat(sizes)
    nth = np.arange(len(parents)) - (sizes.cumsum() - sizes)[parents]
    columns = {}
    for table, count in zip(tables, counts, strict=True):
        rows = (count.cumsum() - count)[parents] + np.minimum(nth, count[parents] - 1)
        for role, column in table.columns.items():
            columns[role] = column if len(column) == len(rows) else take(column, rows)
    ambiguous = np.flatnonzero((counts > 1).sum(axis=0) > 1).tolist()
    return Table(columns, parents, [*ambiguous, *chain(*(table.ambiguous for table in tables))])


def take(column: Column, rows: NDArray[np.intp]) -> Column:
    return list(map(column.__getitem__, rows.tolist()))


def _unfold(values: Column, field: Field) -> Table:
    if not (field.may_be_list and list in set(map(type, values))):
        if isinstance(field.content, str):
            return Table({field.content: values})
        return tabulate(values, field.content)
    # An empty list is an absent field.
    runs = [(value or [None]) if type(value) is list else [value] for value in values]
    parents = np.arange(len(runs)).repeat(list(map(len, runs)))
    inner = _unfold(list(chain.from_iterable(runs)), field._replace(may_be_list=False))
    return Table(
        inner.columns,
        parents if inner.parents is None else parents[inner.parents],
        parents[list(inner.ambiguous)].tolist(),
    )
