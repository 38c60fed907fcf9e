"""Turns a partition's fetched bytes into columns, a whole record batch at a time.

The format is Kafka's record batch, version 2: https://kafka.apache.org/documentation/#recordbatch
"""

import gzip
import struct
from collections.abc import Callable, Iterable, Iterator
from io import BytesIO
from typing import Any, NamedTuple

import lz4.frame
import numpy as np
import zstandard
from crc32c import crc32c
from kafka import codec
from kafka.errors import CorruptRecordError
from numpy.typing import NDArray

from livefactors.errors import LivefactorsError
from livefactors.events.limits import MAX_RECORD_BYTES
from livefactors.events.records import RECORD, Records
from livefactors.jit import compiled, inlined

PIECE_BYTES = 16 << 20

# Less the producer's epoch and the sequence number, which a reader can skip.
_HEADER = struct.Struct(">qiibIhiqqq6xi")
_LENGTH_ENDS, _CHECKED_FROM = 12, 21
_CODEC, _APPEND_TIME, _TRANSACTIONAL, _CONTROL = 0x07, 0x08, 0x10, 0x20
_OPEN: dict[int, Callable[[bytes], Any]] = {
    1: lambda body: gzip.open(BytesIO(body)),  # noqa: SIM115
    2: lambda body: BytesIO(codec.snappy_decode(body)),  # it expands about twentyfold at most
    3: lambda body: lz4.frame.open(BytesIO(body)),
    4: lambda body: zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True),
}
_BLOCK_BYTES = 512 << 10  # most batches fit, and so need not be cut into records first
_SHORTEST_RECORD = 7
_LONGEST_RECORD = 8 * MAX_RECORD_BYTES  # of a longer compressed one, only this much is kept
# Consecutive records of one batch. `cut` marks a single record that has lost its end.
_PART_FIELDS = "offset", "last", "time", "own_times", "count", "size", "cut"
_PART = np.dtype([(name, "i8") for name in _PART_FIELDS])


class Piece(NamedTuple):
    records: Records
    next_offset: int
    """Where to go on from."""
    epoch: int
    """The epoch of the partition's leader that wrote them, or -1."""
    is_last: bool = False


def unpack(
    fetched: bytes, offset: int, aborted: Iterable[tuple[int, int]], size: int = PIECE_BYTES
) -> Iterator[Piece]:
    """The committed records from `offset` on, in one or more pieces of about `size` bytes.

    A piece is decompressed only when it is asked for, so a batch that expands into gigabytes
    takes little memory. `aborted` has each aborted transaction's first offset and producer.
    """
    upcoming = sorted(aborted, reverse=True)
    aborting: set[int] = set()
    parts: list[tuple[int, ...]] = []
    bodies: list[bytes] = []
    start, held, next_offset, epoch = 0, 0, offset, -1
    while start + _HEADER.size <= len(fetched):
        base, length, leader, version, checksum, flags, last, *times, producer, count = (
            _HEADER.unpack_from(fetched, start)
        )
        end = start + _LENGTH_ENDS + length
        if end > len(fetched):  # a fetch may stop in the middle of a batch
            break
        if version != 2:
            raise LivefactorsError(
                f"The record at offset {base} is in a format from before Kafka 0.11. "
                "Copy the topic's records to a new topic."
            )
        earliest = next_offset if start else 0
        if end < start + _HEADER.size or not earliest <= base <= base + last < 1 << 62:
            raise CorruptRecordError(f"bad header at offset {base}")
        if crc32c(fetched[start + _CHECKED_FROM : end]) != checksum:
            raise CorruptRecordError(f"bad checksum at offset {base}")
        if start and leader != epoch:
            yield Piece(_records(parts, bodies, offset), next_offset, epoch)
        body, start = fetched[start + _HEADER.size : end], end
        next_offset, epoch = base + last + 1, leader

        if flags & _TRANSACTIONAL:
            while upcoming and upcoming[-1][0] < next_offset:
                aborting.add(upcoming.pop()[1])
            if flags & _CONTROL:  # commit or abort, it ends its producer's transaction
                aborting.discard(producer)
            if flags & _CONTROL or producer in aborting:
                continue
        own_times = not flags & _APPEND_TIME
        packed = flags & _CODEC and count
        for data, records, cut in _inflate(flags, body, count) if packed else [(body, count, 0)]:
            if not 0 <= records * _SHORTEST_RECORD <= len(data):
                raise CorruptRecordError(f"bad count at offset {base}")
            if held >= size and (full := _records(parts, bodies, offset)):
                offset = int(full.index["offset"][-1]) + 1
                yield Piece(full, offset, epoch)
            held = len(data) + (held if parts else 0)
            parts.append((base, last, times[not own_times], own_times, records, len(data), cut))
            bodies.append(data)
    yield Piece(_records(parts, bodies, offset), next_offset, epoch, is_last=True)


def compile_unpacking() -> None:
    _records([], [], 0)
    _count_records(np.frombuffer(b"", np.uint8))


def _inflate(flags: int, body: bytes, count: int) -> Iterator[tuple[bytes, int, bool]]:
    """A compressed batch in blocks of whole records, each with its count and whether it is cut."""
    try:
        stream = _OPEN[flags & _CODEC](body)
        if len(data := stream.read(_BLOCK_BYTES)) < _BLOCK_BYTES:
            yield data, count, False
            return
        while data:
            whole, end, missing = _count_records(np.frombuffer(data, np.uint8))
            if whole:
                yield data[:end], whole, False
            data, count = data[end:], count - whole
            if len(data) >= _LONGEST_RECORD and missing:
                yield data, 1, True
                while missing and (skipped := len(stream.read(min(missing, _BLOCK_BYTES)))):
                    missing -= skipped
                data, count = b"", count - 1
            if len(data) >= _LONGEST_RECORD or not (more := stream.read(_BLOCK_BYTES)):
                break
            data += more
    except Exception as error:  # each codec has errors of its own
        raise CorruptRecordError(f"a batch cannot be decompressed ({error})") from error
    if data or count:
        raise CorruptRecordError("a batch does not hold the records that it declares")


def _records(parts: list[tuple[int, ...]], bodies: list[bytes], offset: int) -> Records:
    """Empties the two lists."""
    data, table = np.frombuffer(b"".join(bodies), np.uint8), np.array(parts, _PART)
    del parts[:], bodies[:]
    index = np.empty(table["count"].sum(), RECORD)
    if not _index_records(data, table, index):
        raise CorruptRecordError("a record does not fit its batch")
    # The first batch may begin before the offset that was asked for.
    return Records(data, index[np.searchsorted(index["offset"], offset) :])


@compiled
def _count_records(data: NDArray[np.uint8]) -> tuple[int, int, int]:
    """How many records are whole, where they end, and how many bytes the next is known to lack."""
    count = end = 0
    while True:
        length, at = _varint(data, end, len(data))
        if at > len(data) or length < 0:
            return count, end, 0
        if at + length > len(data):
            return count, end, at + length - len(data)
        count, end = count + 1, at + length


@compiled
def _index_records(
    data: NDArray[np.uint8], parts: NDArray[np.void], index: NDArray[np.void]
) -> bool:
    """False if the records are malformed."""
    stop, row, last_offset = 0, 0, -1
    for part in parts:
        at, stop = stop, stop + part["size"]
        for _ in range(part["count"]):
            length, at = _varint(data, at, stop)
            end = stop if part["cut"] else at + length
            if length < 0 or end > stop:
                return False
            time_delta, at = _varint(data, at + 1, end)  # after a byte of unused attributes
            offset_delta, at = _varint(data, at, end)
            key_size, key_start = _varint(data, at, end)
            key_end = key_start + max(key_size, 0)
            value_size, value_start = _varint(data, key_end, end)
            value_end = value_start + max(value_size, 0)
            if part["cut"]:  # a key that hides the value stands in for it, and is too large
                value_start = key_start if value_start > end else value_start
                value_end, key_end = min(value_end, end), min(key_end, end)
            if value_end > end or not 0 <= offset_delta <= part["last"]:
                return False
            if part["offset"] + offset_delta <= last_offset:
                return False

            record = index[row]
            record["offset"] = last_offset = part["offset"] + offset_delta
            record["time"] = (part["time"] + time_delta * part["own_times"]) / 1000
            record["key_start"], record["key_end"] = key_start, key_end
            record["value_start"], record["value_end"] = value_start, value_end
            at, row = end, row + 1  # past the record's headers
    return True


@inlined
def _varint(data: NDArray[np.uint8], at: int, end: int) -> tuple[int, int]:
    """A zigzag-coded number, and the position after it. That is past `end` if there is none."""
    value = shift = 0
    while at < end and shift < 56:  # so that no sum of two can overflow
        byte = int(data[at])
        value |= (byte & 0x7F) << shift
        at += 1
        if byte < 0x80:
            return (value >> 1) ^ -(value & 1), at
        shift += 7
    return 0, end + 1
