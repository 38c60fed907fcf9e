import mmap
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class MappedArray:
    """Zeroed rows in a memory map. It grows by remapping, and unwritten rows take no memory."""

    def __init__(self, row: DTypeLike) -> None:
        self._row = np.dtype(row)
        self._memory = _new_map(mmap.PAGESIZE)

    @property
    def capacity(self) -> int:
        return len(self._memory) // self._row.itemsize

    def rows(self, count: int = -1) -> NDArray[Any]:
        return np.frombuffer(self._memory, self._row, self.capacity if count < 0 else count)

    def reserve(self, count: int) -> None:
        """Make room for `count` rows and half as many again. Drop what `rows` gave beforehand."""
        size = (count + count // 2) * self._row.itemsize
        try:
            self._memory.resize(size)
        except BufferError, SystemError, AttributeError:
            # An array still points into it, or this is not Linux.
            old, self._memory = self._memory, _new_map(size)
            self._memory[: len(old)] = old


def _new_map(size: int) -> mmap.mmap:
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)  # a forked child gets a copy of its own
    with suppress(AttributeError, OSError):
        memory.madvise(mmap.MADV_HUGEPAGE)
    return memory
