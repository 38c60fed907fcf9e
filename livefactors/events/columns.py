"""Parsed values as columns of ids and numbers, with no Python work for each where all are alike."""

import functools
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from livefactors.events.ids import fits, id_text


def as_texts(values: list[Any]) -> pa.StringArray:
    """Null marks a value that is absent, or is no id."""
    if _all_absent(values):
        return pa.nulls(len(values), pa.string())
    try:
        return pa.array(values, pa.string())
    except pa.ArrowInvalid, pa.ArrowTypeError:
        with suppress(pa.ArrowException, OverflowError):
            if (numbers := pa.array(values)).type == pa.int64():
                return numbers.cast(pa.string())
        return pa.array(list(map(id_text, values)), pa.string())


def optional_ids(values: list[Any]) -> pa.StringArray | None:
    """Null also marks an id that is empty or too long. None if all are absent."""
    if _all_absent(values):
        return None
    ids = as_texts(values)
    return pc.if_else(bad, None, ids) if (bad := bad_ids(ids)).any() else ids


def bad_ids(ids: pa.StringArray) -> NDArray[np.bool_]:
    bounds = np.frombuffer(ids.buffers()[1], np.int32, len(ids) + 1)
    return np.asarray(~fits(np.diff(bounds)))


def as_numbers(values: list[Any], parse: Callable[[str], float]) -> NDArray[np.float64]:
    """NaN marks an absent value, and infinity one that cannot be read."""
    if _all_absent(values):
        return np.full(len(values), np.nan)
    try:
        numbers = pa.array(values, pa.float64())
    except pa.ArrowInvalid, pa.ArrowTypeError:
        read = [
            None if value in (None, "") else parse(value) if type(value) is str else float(value)
            for value in values
        ]
        numbers = pa.array(read, pa.float64())
    return np.asarray(numbers.to_numpy(zero_copy_only=False))


@functools.lru_cache(4)
def absent(size: int) -> list[Any]:
    """The column of a field that no record has. It is shared, and so known without a look."""
    return [None] * size


def _all_absent(values: list[Any]) -> bool:
    nothing = absent(len(values))
    return values is nothing or values == nothing  # which stops at the first value
