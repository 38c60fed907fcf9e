"""Each item's neighbours: the items that the same users picked just before or after it.

An item has a fixed number of slots. A new pair takes the weakest if it outweighs it, and otherwise
wears it down, so frequent pairs stay and chance ones displace each other.
"""

from typing import Any

from numpy import int32, int64, uint32

from livefactors.jit import Array, Row, inlined
from livefactors.model.kernel.intrinsics import select
from livefactors.model.kernel.vectors import Vector, as_vector
from livefactors.model.rows import DISLIKED, NEIGHBOURS, NEIGHBOURS_PART, REPEATS

PAIRED_ITEMS = 4  # a pick is paired with this many of the user's items before it
PAIR_FADE = 0.8  # a pair's weight beside that of the next nearer one
UNIT = 32  # the stored weight of two items picked one after the other
HALVING_PAIRS = 200  # an item's weights halve after this many pairs, which also keeps them in range


@inlined
def learn(items: Array, changed: Array, history: Array, usages: Array) -> None:
    """Pair the last item of a history with those before it, both ways."""
    number, weight = int64(uint32(history[-1].item)), float(UNIT)
    for at in range(len(history) - 2, max(len(history) - 2 - PAIRED_ITEMS, -1), -1):
        # Each repeat halves it, or by clicking an item again one account could tie anything to it.
        paired = int(weight) >> min(usages[at] & REPEATS, 16)
        if paired and not usages[at] & DISLIKED:
            earlier = int64(uint32(history[at].item))
            _pair(items[number], earlier, paired, 0)
            _pair(items[earlier], number, 0, paired)
            changed[earlier] |= NEIGHBOURS_PART
        weight *= PAIR_FADE


@inlined
def weights(item: Row) -> Vector:
    """Each slot's, both ways together."""
    return as_vector(item.before) + as_vector(item.after)


@inlined
def _pair(item: Row, other: Any, before: int, after: int) -> None:
    # One pass with no branch, and so with SIMD. It finds the other's slot, or else the weakest.
    least = int32(2**31 - 1)
    for at in range(NEIGHBOURS):
        rank = int32(item.before[at] + item.after[at] + 1)
        rank = int32(0) if item.neighbours[at] == int32(other + 1) else rank
        least = min(least, int32(rank * NEIGHBOURS + at))
    held: Any = int64(uint32(least) // uint32(NEIGHBOURS)) - 1
    slot = uint32(least) % uint32(NEIGHBOURS)
    # Its three outcomes are hard to predict, so each is worked out, and one is chosen.
    had_before, had_after, kept = item.before[slot], item.after[slot], held - before - after
    worn_before = int32(uint32(had_before * kept) // uint32(max(held, 1)))
    is_known, is_worn = held < 0, kept > 0
    item.neighbours[slot] = select(is_worn, item.neighbours[slot], other + 1)
    item.before[slot] = select(is_worn, worn_before, before + is_known * had_before)
    item.after[slot] = select(is_worn, kept - worn_before, after + is_known * had_after)
    item.pairs += 1
    if item.pairs >= HALVING_PAIRS:
        item.pairs = 0
        for at in range(NEIGHBOURS):
            item.before[at] -= item.before[at] >> 1
            item.after[at] -= item.after[at] >> 1
