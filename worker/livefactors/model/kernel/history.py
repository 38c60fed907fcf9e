"""Each user's history: a set of items, most recent last, in one shared array of entries.

A user's `shelf` says where their entries start, how many there are, and how many fit.
"""

import math

from livefactors.model.kernel.machine import Array, Record, inlined, move
from livefactors.model.rows import HISTORY_LIMIT

LONGEST = HISTORY_LIMIT + 256
"""Old entries are dropped in bulk, when a history reaches this length."""


@inlined
def make_room(entries: Array, shelf: Record, free: int) -> int:
    """Make room for one more entry. Takes and returns the start of the array's unused part."""
    if shelf.length == LONGEST:
        move(entries, shelf.start, shelf.start + LONGEST - HISTORY_LIMIT, HISTORY_LIMIT)
        shelf.length = HISTORY_LIMIT
    elif shelf.length == shelf.capacity:
        move(entries, free, shelf.start, shelf.length)
        shelf.start, shelf.capacity = free, min(max(2 * shelf.length, 4), LONGEST)
        free += shelf.capacity
    return free


@inlined
def remember(entries: Array, shelf: Record, item: int, rating: float) -> tuple[int, float]:
    """Put an item last. A rating replaces an earlier one, and a click keeps it.

    Returns how many entries were more recent (`LONGEST` for a new item), and the earlier rating.
    """
    end = shelf.start + shelf.length
    age, earlier = LONGEST, math.nan
    for position in range(end - 1, shelf.start - 1, -1):
        if entries[position].item == item:
            age, earlier = end - 1 - position, entries[position].rating
            move(entries, position, position + 1, age)
            shelf.length -= 1
            break
    entry = entries[shelf.start + shelf.length]
    entry.item, entry.rating = item, earlier if math.isnan(rating) else rating
    shelf.length += 1
    return age, earlier
