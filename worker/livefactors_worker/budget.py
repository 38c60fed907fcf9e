"""The bound on a commit's bytes, and the size of chunk that keeps within it."""

_MOST_BYTES, _FEWEST_BYTES = 64 << 20, 256 << 10
_FIRST_ROWS, _MOST_ROWS = 16_384, 65_536
_GROWTH = 1.05


class ChunkTooLargeError(Exception):
    """What has been learned since the last commit must be learned again in smaller chunks."""


class CommitBudget:
    """Bounds what one commit loads and writes. It adapts to what Redis and its link will take.

    A commit is due at half of the bound, and a chunk should add a quarter. What a chunk costs
    depends on its users' histories, so it is measured, and later chunks are sized by that.
    """

    def __init__(self) -> None:
        self.bytes = _MOST_BYTES
        self.chunk_rows = self._fitting = _FIRST_ROWS

    def is_due(self, size: int) -> bool:
        return size >= self.bytes // 2

    def charge(self, rows: int, before: int, after: int) -> None:
        """Note that a chunk took the commit from one size to another, or refuse that."""
        fitting = max(rows * self.bytes // 4 // max(after - before, 1), 1)
        halved = min(self.chunk_rows, rows) // 2
        if fitting < rows:
            self.chunk_rows = min(self.chunk_rows, fitting)
        if fitting < rows or not before:  # later chunks look cheap, as their users are in already
            self._fitting = fitting
        if after > self.bytes and halved:
            self.chunk_rows = min(self.chunk_rows, halved)
            raise ChunkTooLargeError

    def accepted(self) -> None:
        self.bytes = min(int(self.bytes * _GROWTH), _MOST_BYTES)
        self.chunk_rows = max(self.chunk_rows, min(self._fitting, 2 * self.chunk_rows, _MOST_ROWS))

    def refused(self, size: int) -> None:
        """The next commit will be about half as large."""
        self.bytes = max(min(self.bytes // 2, size), _FEWEST_BYTES)
