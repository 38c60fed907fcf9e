"""The best k of many scored items, in a min-heap. The lower number wins a tie.

A score and a number are packed into one integer that sorts as they do.
"""

from numpy import float32, int32, int64, uint64

from livefactors.jit import Array, inlined

EMPTY = -(2**63)


@inlined
def clear(heap: Array) -> None:
    for at in range(len(heap)):
        heap[at] = EMPTY


@inlined
def pack(score: float, number: int) -> int:
    bits = int64(float32(score + 0.0).view(int32))  # adding 0 turns -0.0 into 0.0
    return (bits ^ (bits >> 31 & 0x7FFFFFFF)) << 32 | (0x7FFFFFFE - number)  # type: ignore[return-value]


@inlined
def number_of(packed: int) -> int:
    return 0x7FFFFFFE - (packed & 0xFFFFFFFF)


@inlined
def score_of(packed: int) -> float:
    bits = packed >> 32
    return int32(bits ^ (bits >> 31 & 0x7FFFFFFF)).view(float32)  # type: ignore[return-value]


@inlined
def is_filled(packed: int) -> bool:
    return packed != EMPTY


@inlined
def replace_worst(heap: Array, packed: int) -> None:
    # Unsigned and with few branches, since most of a scan's time would go in mispredicting them.
    at, child, size = uint64(0), uint64(1), uint64(len(heap))
    while child < size:
        right = min(child + uint64(1), size - uint64(1))
        child = uint64(child + uint64(heap[right] < heap[child]))
        if heap[child] >= packed:
            break
        heap[at], at, child = heap[child], child, uint64(child + child + uint64(1))
    heap[at] = packed


@inlined
def offer(heap: Array, score: float, number: int) -> None:
    packed = pack(score, number)
    if packed > heap[0]:
        replace_worst(heap, packed)


@inlined
def offer_all(heap: Array, packed: Array) -> None:
    """As `offer` does for each, but without those that later ones would push out again.

    `packed` is overwritten.
    """
    bar, kept = _bar(packed, len(heap), heap[0]), uint64(0)
    for one in packed:
        packed[kept] = one
        kept += uint64(one > bar)
    for one in packed[:kept]:
        if one > heap[0]:
            replace_worst(heap, one)


@inlined
def _bar(packed: Array, count: int, least: int) -> int:
    """What the best `count` and few others exceed, by bisection. Each pass is SIMD code."""
    lowest, highest = 2**63 - 1, EMPTY
    for at in range(uint64(len(packed))):
        lowest, highest = min(lowest, packed[at]), max(highest, packed[at])
    bar = trial = least
    while True:
        above = 0
        for at in range(uint64(len(packed))):
            above += packed[at] > trial
        bar, highest = (trial, highest) if above >= count else (bar, trial)
        trial = (max(bar, lowest) >> 1) + (highest >> 1)
        if count <= above <= count + count // 8 or not bar < trial < highest:
            return bar


@inlined
def sort(heap: Array) -> int:
    """Put the best first, and return how many places are filled."""
    for end in range(len(heap) - 1, 0, -1):
        worst = heap[0]
        replace_worst(heap[:end], heap[end])
        heap[end] = worst
    filled = 0
    while filled < len(heap) and is_filled(heap[filled]):
        filled += 1
    return filled
