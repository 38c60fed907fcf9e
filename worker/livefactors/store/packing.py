"""Packs arrays of rows into Redis's wire format, with no Python work for each row."""

import functools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from livefactors.model.rows import Records

_PAIRS_A_COMMAND = 2000


def mset(
    prefix: str, ids: list[str], records: Records, ends: NDArray[np.int64] | None = None
) -> Iterator[tuple[bytes, memoryview]]:
    """MSET commands, each in two parts, that store one record for each id, or a run of them."""
    if not ids:
        return
    bounds = np.arange(len(ids) + 1) if ends is None else np.concatenate([[0], ends])
    buffers = [None, pa.py_buffer(bounds * records.itemsize), pa.py_buffer(records.view(np.uint8))]
    values = pa.Array.from_buffers(pa.large_binary(), len(ids), buffers)
    names = pa.array(ids, pa.large_binary())
    pairs = pc.binary_join_element_wise(
        _constant("$"),
        _decimal(pc.binary_length(names).to_numpy() + len(prefix)),
        _constant(f"\r\n{prefix}"),
        names,
        _constant("\r\n$"),
        _decimal(np.diff(bounds) * records.itemsize),
        _constant("\r\n"),
        values,
        _constant("\r\n"),
        _constant(""),
    )
    _, offsets, data = pairs.buffers()
    starts, wire = np.frombuffer(offsets, np.int64), memoryview(data).cast("B")
    for first in range(0, len(ids), _PAIRS_A_COMMAND):
        stop = min(first + _PAIRS_A_COMMAND, len(ids))
        yield (
            b"*%d\r\n$4\r\nMSET\r\n" % (1 + 2 * (stop - first)),
            wire[starts[first] : starts[stop]],
        )


@functools.cache
def _constant(text: str) -> pa.Scalar:
    return pa.scalar(text.encode(), pa.large_binary())


def _decimal(numbers: NDArray[np.int64]) -> pa.Array:
    return pa.array(numbers).cast(pa.large_string()).view(pa.large_binary())
