"""Each user's history: a set of items, most recent last, in one shared array of entries.

A user's slice says where their entries start, how many there are, and how many fit. Each entry has
a usage, at the same place in a second array.
"""

import math

from numpy import int32, int64, uint64

from livefactors.jit import Array, Row, inlined
from livefactors.model.kernel.intrinsics import move
from livefactors.model.kernel.tables import Model
from livefactors.model.rows import DISLIKED, HISTORY_LIMIT, REPEATS, REPLACED

LONGEST = HISTORY_LIMIT + 256
"""Old entries are dropped in bulk, when a history reaches this length."""
ROOM = 4 * LONGEST
"""The most unused entries that one event can take: at a login, a history may double many times."""
_BLOCK = 64


@inlined
def make_room(model: Model, part: Row, free: int) -> int:
    """Make room for one more entry. Takes and returns the start of the array's unused part."""
    if part.length == LONGEST:
        _move(model, part.start, part.start + LONGEST - HISTORY_LIMIT, HISTORY_LIMIT)
        part.length, part.stored = HISTORY_LIMIT, REPLACED
    elif part.length == part.capacity:
        _move(model, free, part.start, part.length)
        part.start, part.capacity = free, min(max(2 * part.length, 4), LONGEST)
        free += part.capacity
    return free


@inlined
def remember(model: Model, part: Row, item: int, rating: float) -> tuple[int, float]:
    """Put an item last. A rating replaces an earlier one, and a click keeps it.

    Returns how many entries were more recent (`LONGEST` for a new item), and the earlier rating.
    """
    end = part.start + part.length
    age, earlier, usage = LONGEST, math.nan, 0
    position = _find(model.entries, part.start, end, item)
    if position >= 0:
        age, earlier = end - 1 - position, model.entries[position].rating
        usage = model.usages[position] + (model.usages[position] & REPEATS < REPEATS)
        _move(model, position, position + 1, age)
        part.length, part.stored = part.length - 1, min(part.stored, position - part.start)
    entry = model.entries[part.start + part.length]
    entry.item, entry.rating = item, earlier if math.isnan(rating) else rating
    model.usages[part.start + part.length] = usage
    part.length += 1
    return age, earlier


@inlined
def mark_latest(model: Model, part: Row, marks: int, keeps_dislike: bool) -> tuple[Array, Array]:
    """Add to the marks of the latest entry. Returns the user's entries and their usages."""
    entries, usages = of(model, part)
    usages[-1] = (usages[-1] if keeps_dislike else usages[-1] & ~DISLIKED) | marks
    return entries, usages


@inlined
def of(model: Model, part: Row) -> tuple[Array, Array]:
    end = part.start + part.length
    return model.entries[part.start : end], model.usages[part.start : end]


@inlined
def is_first_repeat(usage: int) -> bool:
    return usage & REPEATS == 1


@inlined
def _move(model: Model, target: int, source: int, count: int) -> None:
    move(model.entries, target, source, count)
    move(model.usages, target, source, count)


@inlined
def _find(entries: Array, start: int, end: int, item: int) -> int:
    """The item's position, or -1. A block is searched with no branch, and so with SIMD.

    The last block may reach past `end`, into other entries or the array's spare room.
    """
    words = entries.view(int64)  # an entry's item is its low half
    for first in range(start + (end - start - 1) // _BLOCK * _BLOCK, start - 1, -_BLOCK):
        found, count = int32(0), int32(end - first)
        for at in range(_BLOCK):
            is_match = (int32(words[uint64(first + at)]) == int32(item)) & (int32(at) < count)
            found = max(found, int32(at + 1) if is_match else int32(0))
        if found:
            return first + found - 1  # type: ignore[return-value]
    return -1
