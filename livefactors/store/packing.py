"""Packs arrays of rows into Redis's wire format, with no Python work for each row."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from livefactors.jit import compiled, inlined, read_only

WHOLE = -1
"""In place of an offset: the value replaces all that the key holds."""
_PIECE_BYTES = 1 << 19  # each is sent before the next is packed, so that it stays in the cache
_PAIRS_A_COMMAND = 16  # Redis takes longer over each pair of a larger MSET
_FRAMING_BYTES = 96  # the most that a write needs besides its key and its value
_STAR, _DOLLAR, _ZERO, _RETURN, _NEWLINE = b"*$0\r\n"
_MSET = read_only(b"$4\r\nMSET\r\n")
_SETRANGE = read_only(b"*4\r\n$8\r\nSETRANGE\r\n")

Bytes = NDArray[np.uint8]
Numbers = NDArray[np.int64]


class Writes(NamedTuple):
    """Write n puts the bytes from `starts[n]` to `ends[n]` at `offsets[n]` of id `owners[n]`."""

    owners: Numbers
    starts: Numbers
    ends: Numbers
    offsets: Numbers


def pack(
    prefix: str, ids: pa.Array, values: NDArray[Any], writes: Writes
) -> Iterator[tuple[int, memoryview]]:
    """MSET and SETRANGE commands, in pieces, each with its count. `ids` are large strings."""
    _, bounds, text = ids.buffers()
    names = read_only(prefix.encode()), read_only(text), read_only(bounds, np.int64)
    data, first = read_only(values.view(np.uint8)), 0
    while first < len(writes.owners):
        first, commands, wire = _wire(*names, data, writes, first)
        yield commands, wire.data


def compile_packing() -> None:
    writes = Writes(*np.zeros((4, 1), np.int64))
    list(pack("", pa.array([""], pa.large_string()), np.zeros(1), writes))


@compiled
def _wire(
    prefix: Bytes, names: Bytes, bounds: Numbers, values: Bytes, writes: Writes, first: int
) -> tuple[int, int, Bytes]:
    """A piece of the writes from `first` on. Returns the next `first`, and its commands' count."""
    owners, starts, ends, offsets = writes
    stop, size = first, 0
    while stop < len(owners) and size < _PIECE_BYTES:
        size += bounds[owners[stop] + 1] - bounds[owners[stop]] + ends[stop] - starts[stop]
        stop, size = stop + 1, size + len(prefix) + _FRAMING_BYTES
    wire = np.empty(size, np.uint8)
    at = commands = 0
    command_end = first
    for n in range(first, stop):
        if n == command_end:
            commands, command_end = commands + 1, n + 1
            if offsets[n] == WHOLE:
                most = min(n + _PAIRS_A_COMMAND, stop)
                while command_end < most and offsets[command_end] == WHOLE:
                    command_end += 1
                wire[at] = _STAR
                at = _put(wire, _put_number(wire, at + 1, 2 * (command_end - n) + 1), _MSET)
            else:
                at = _put(wire, at, _SETRANGE)
        name, value = names[bounds[owners[n]] : bounds[owners[n] + 1]], values[starts[n] : ends[n]]
        at = _put(wire, _put_size(wire, at, len(prefix) + len(name)), prefix)
        at = _end_line(wire, _put(wire, at, name))
        if offsets[n] != WHOLE:
            at = _put_number(wire, _put_size(wire, at, _digits(offsets[n])), offsets[n])
        at = _end_line(wire, _put(wire, _put_size(wire, at, len(value)), value))
    return stop, commands, wire[:at]


@inlined
def _put(wire: Bytes, at: int, data: Bytes) -> int:
    for n in range(np.uint64(len(data))):  # unsigned, so that it is vectorised
        wire[np.uint64(at) + n] = data[n]
    return at + len(data)


@inlined
def _digits(number: int) -> int:
    digits = 1
    while number >= 10:
        digits, number = digits + 1, number // 10
    return digits


@inlined
def _put_size(wire: Bytes, at: int, size: int) -> int:
    wire[at] = _DOLLAR
    return _put_number(wire, at + 1, size)


@inlined
def _put_number(wire: Bytes, at: int, number: int) -> int:
    end = at + _digits(number)
    for place in range(end - 1, at - 1, -1):
        wire[place], number = _ZERO + number % 10, number // 10
    return _end_line(wire, end)


@inlined
def _end_line(wire: Bytes, at: int) -> int:
    wire[at], wire[at + 1] = _RETURN, _NEWLINE
    return at + 2
