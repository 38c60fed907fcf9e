"""Arrays that grow at their end without being copied."""

from typing import Any

from numpy.typing import NDArray


def grow(array: NDArray[Any], length: int) -> None:
    """Lengthen an array with zeros, in place, to at least `length`. No view of it may be alive.

    The allocator remaps a large array's pages, so memory never holds the old and the new at once.
    """
    if length > len(array):
        array.resize(length + length // 32, refcheck=False)
