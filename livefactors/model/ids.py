"""Ids numbered in order of arrival, by a hash table over their bytes."""

import secrets
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy import int64, uint64
from numpy.typing import NDArray

from livefactors.jit import Array, Row, entry_point, inlined, read_only
from livefactors.model.growing import grow
from livefactors.model.kernel.intrinsics import prefetch, word_at
from livefactors.model.kernel.rng import hash64

Kinds = NDArray[np.bool_]
_AHEAD = 16
_SLOT = np.dtype([("digest", "i8"), ("size", "i4"), ("successor", "i4")])
"""`successor` is the id's number plus one, so that a slot of zeros is empty."""
_WORD = 8


class _Texts(NamedTuple):
    """Strings as Arrow lays them out."""

    offsets: Array
    data: Array


class Ids:
    def __init__(self) -> None:
        self._count = 0
        self._texts = _Texts(np.zeros(1, np.int64), np.zeros(0, np.uint8))
        self._slots = np.zeros(1024, _SLOT)
        # Unknown to senders, so that they cannot choose ids that collide. No result depends on it.
        self._salt = secrets.randbits(62)

    def __len__(self) -> int:
        return self._count

    @property
    def nbytes(self) -> int:
        return int(self._slots.nbytes + 8 * self._count + self._texts.offsets[self._count])

    def number(self, ids: pa.StringArray, kinds: Kinds | None = None) -> NDArray[np.int32]:
        """Each id's number. New ids take the next ones. One text of two kinds is two ids."""
        numbers = np.empty(len(ids), np.int32)
        if not len(ids):
            return numbers
        _, offsets, data = ids.buffers()
        given = _Texts(
            read_only(offsets, np.int32)[ids.offset : ids.offset + len(ids) + 1],
            read_only(data, np.uint8),
        )
        most = self._count + len(ids)
        grow(self._texts.offsets, most + 1)
        used = int(self._texts.offsets[self._count])
        grow(self._texts.data, used + int(given.offsets[-1] - given.offsets[0]))
        digests, done = np.empty(len(ids), np.int64), 0
        entry_point(_digest)(given, self._salt, digests)
        if kinds is not None:
            digests ^= kinds
        while True:
            done, self._count = entry_point(_number)(
                self._slots, self._texts, self._count, given, digests, numbers, done
            )
            if done == len(ids):
                return numbers
            self._reslot(2 * len(self._slots), self._slots[self._slots["successor"] > 0])

    def texts(self, numbers: NDArray[np.integer]) -> list[str]:
        texts: list[str] = self._take(numbers).to_numpy(zero_copy_only=False).tolist()
        return texts

    def only(self, numbers: NDArray[np.integer], kinds: Kinds | None = None) -> Ids:
        """These ids alone, which are of those kinds, numbered afresh."""
        kept = Ids()
        for start in range(0, len(numbers), 1 << 16):
            some = slice(start, start + (1 << 16))
            texts = self._take(numbers[some]).cast(pa.string())
            kept.number(texts, None if kinds is None else kinds[some])
        return kept

    def _take(self, numbers: NDArray[np.integer]) -> pa.LargeStringArray:
        buffers = [None, *map(pa.py_buffer, self._texts)]
        return pa.Array.from_buffers(pa.large_string(), self._count, buffers).take(numbers)

    def _reslot(self, size: int, filled: Array) -> None:
        self._slots = np.zeros(size, _SLOT)
        entry_point(_refill)(self._slots, filled)


def _digest(ids: _Texts, salt: int, digests: Array) -> None:
    for n in range(len(digests)):
        start, end = ids.offsets[n], ids.offsets[n + 1]
        digest = hash64(hash64(salt, end - start), _last_word(ids.data, start, end))
        for at in range(start, end - _WORD, _WORD):
            digest = hash64(digest, word_at(ids.data, at))
        digests[n] = digest


@inlined
def _last_word(data: Array, start: int, end: int) -> int:
    """A text's last eight bytes, or all of a shorter one."""
    if end >= _WORD and end > start:
        others = 8 * max(_WORD - (end - start), 0)  # bits of what comes before it
        return int64(uint64(word_at(data, end - _WORD)) >> uint64(others))  # type: ignore[return-value]
    word = 0
    for at in range(end - 1, start - 1, -1):
        word = word << 8 | data[at]
    return word


def _number(
    slots: Array, known: _Texts, count: int, ids: _Texts, digests: Array, numbers: Array, first: int
) -> tuple[int, int]:
    """Number ids from `first` on, until the table is half full. Returns new `first` and `count`."""
    mask = len(slots) - 1
    for n in range(first, len(numbers)):
        if 2 * count > mask:
            return n, count
        if n + _AHEAD < len(numbers):
            prefetch(slots, digests[n + _AHEAD] & mask)
        digest, start, size = digests[n], ids.offsets[n], ids.offsets[n + 1] - ids.offsets[n]
        at = digest & mask
        while slots[at].successor and not _holds(slots[at], known, digest, ids.data, start, size):
            at = (at + 1) & mask
        slot = slots[at]
        if not slot.successor:
            end = known.offsets[count]
            for k in range(size):
                known.data[end + k] = ids.data[start + k]
            count += 1
            known.offsets[count] = end + size
            slot.digest, slot.size, slot.successor = digest, size, count
        numbers[n] = slot.successor - 1
    return len(numbers), count


@inlined
def _holds(slot: Row, known: _Texts, digest: int, data: Array, start: int, size: int) -> bool:
    if slot.digest != digest or slot.size != size:
        return False
    held = known.offsets[slot.successor - 1]
    differences = _last_word(known.data, held, held + size) ^ _last_word(data, start, start + size)
    for at in range(0, size - _WORD, _WORD):
        differences |= word_at(known.data, held + at) ^ word_at(data, start + at)
    return not differences


def _refill(slots: Array, filled: Array) -> None:
    mask = len(slots) - 1
    for slot in filled:
        at = slot.digest & mask
        while slots[at].successor:
            at = (at + 1) & mask
        slots[at] = slot
