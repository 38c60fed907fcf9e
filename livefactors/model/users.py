"""The users and visitors in memory: their ids, rows and histories, and which have changed."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from livefactors.jit import Array, entry_point
from livefactors.model.growing import grow
from livefactors.model.ids import Ids, Kinds
from livefactors.model.kernel.history import ROOM
from livefactors.model.kernel.intrinsics import move
from livefactors.model.kernel.tables import HISTORY_SLICE
from livefactors.model.rows import HISTORY_ENTRY, REPLACED, USAGE, RowArray, RowFormat, have_expired
from livefactors.model.transfer import Profile, UserRows

Numbers = NDArray[np.integer]
ENTRY_BYTES = HISTORY_ENTRY.itemsize + USAGE().itemsize
_KEPT_SHARE = 0.8
_DELETED_SHARE = 0.25
_FEWEST_KEPT_ENTRIES = 64  # a shorter history is cheaper to write whole


class UserTable:
    def __init__(self, row_format: RowFormat, globals_: RowArray) -> None:
        """`globals_` says who has expired, and counts those who are stored."""
        self._globals = globals_
        self.ids = Ids()
        self.rows = np.zeros(0, row_format.user)
        self.history_slices = np.zeros(0, HISTORY_SLICE)
        self.entries = np.zeros(0, row_format.history)
        self.usages = np.zeros(0, USAGE)
        self.free = 0
        """Where the unused entries start."""
        self.changed = np.zeros(0, bool)
        self.is_visitor = np.zeros(0, bool)
        self._last_touch = np.zeros(0, np.int64)
        self._touches = self._deleted = 0
        self._columns = (
            self.rows,
            self.history_slices,
            self.changed,
            self.is_visitor,
            self._last_touch,
        )

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def nbytes(self) -> int:
        each = sum(column.itemsize for column in self._columns)
        return len(self) * each + self.free * ENTRY_BYTES + self.ids.nbytes

    @property
    def has_many_deleted(self) -> bool:
        return self._deleted > _DELETED_SHARE * len(self)

    def number(self, ids: pa.StringArray, visitors: Kinds | None = None) -> NDArray[np.int32]:
        """Each id's place in the table. A new id gets a row of zeros."""
        numbers = self.ids.number(ids, visitors)
        for column in self._columns:
            grow(column, len(self))
        if visitors is not None:
            self.is_visitor[numbers] = visitors
        return numbers

    def touch(self, numbers: Numbers) -> None:
        self._touches += 1
        self.changed[numbers] = True
        self._last_touch[numbers] = self._touches

    def make_room(self, entries: int = ROOM) -> None:
        grow(self.entries, self.free + entries)
        grow(self.usages, len(self.entries))

    def put(self, users: UserRows) -> None:
        numbers = self._number_texts(users.ids, users.are_visitors)
        lengths = np.diff(users.history_ends, prepend=0)
        self.make_room(len(users.histories))
        _plain(self.rows)[numbers] = _plain(users.rows)
        entries = slice(self.free, self.free + len(users.histories))
        _plain(self.entries)[entries], self.usages[entries] = _plain(users.histories), users.usages
        self.history_slices["start"][numbers] = self.free + users.history_ends - lengths
        for field in ("length", "capacity", "stored"):
            self.history_slices[field][numbers] = lengths
        self.free += len(users.histories)

    def drop_expired(self) -> None:
        """Drop all who have expired, for a table that holds everyone."""
        for visitors in (False, True):
            numbers = np.flatnonzero(self.is_visitor[: len(self)] == visitors)
            self._drop(numbers[self._have_expired(numbers, visitors)], visitors)

    def drop_stored(self, ids: list[str], *, visitors: bool) -> None:
        """Drop those whose stored rows have expired, unless this table knows better."""
        held, numbers = len(self), np.unique(self._number_texts(ids, visitors))
        self._drop(numbers[(numbers >= held) | self._have_expired(numbers, visitors)], visitors)

    def pending(self) -> NDArray[np.intp]:
        """Those to be written or deleted. A visitor that only logins have named is neither."""
        numbers = np.flatnonzero(self.changed)
        parts = self.history_slices.take(numbers)
        return numbers.compress((parts["length"] > 0) | (parts["stored"] == REPLACED))

    def unstored(self, numbers: Numbers) -> tuple[Array, NDArray[np.int64]]:
        """The end of each history that has to be written, and how many entries come before it."""
        parts = self.history_slices.take(numbers)
        kept = parts["stored"].astype(np.int64)
        kept[(kept < _FEWEST_KEPT_ENTRIES) & (kept != REPLACED)] = 0
        parts["start"] += (skipped := kept.clip(0))
        parts["length"] -= skipped
        return parts, kept

    def take(self) -> tuple[UserRows, UserRows]:
        """Copies of what has to be written of users, and of visitors. They now count as stored."""
        numbers = self.pending()
        self.changed[:], visitors = False, self.is_visitor[numbers]
        return self._take(numbers[~visitors], False), self._take(numbers[visitors], True)

    def _take(self, numbers: Numbers, visitors: bool) -> UserRows:
        parts, kept = self.unstored(numbers)
        self._deleted += int(np.count_nonzero((kept == REPLACED) & (parts["length"] == 0)))
        ends = np.cumsum(parts["length"], dtype=np.int64)
        count = ends[-1] if len(ends) else 0
        histories, usages = np.empty(count, HISTORY_ENTRY), np.empty(count, USAGE)
        entry_point(_gather)(self.entries.view(np.int64), parts, histories.view(np.int64))
        entry_point(_gather)(self.usages, parts, usages)
        self.history_slices["stored"][numbers] = self.history_slices["length"][numbers]
        rows = self.rows.take(numbers)
        return UserRows(self.ids.texts(numbers), rows, ends, histories, usages, kept, visitors)

    def profile(self, number: int) -> Profile:
        """Views, which must not be kept past the next `learn`."""
        start, length, *_ = self.history_slices[number].item()
        if have_expired(self._globals[0], self.rows[number], visitors=self.is_visitor[number]):
            return Profile(np.zeros(1, self.rows.dtype)[0], self.entries[:0], self.usages[:0])
        entries = slice(start, start + length)
        return Profile(self.rows[number], self.entries[entries], self.usages[entries])

    def evict(self, limit: float) -> bool:
        """Drop the longest unused of the unchanged users, to well under `limit` bytes."""
        count = len(self)
        changed = self.changed[:count]
        if self.nbytes <= limit or changed.all():
            return False
        each = (self.nbytes - self.free * ENTRY_BYTES) / count
        order = np.argsort(-self._last_touch[:count], kind="stable")
        sizes = each + self.history_slices["capacity"][order].astype(int) * ENTRY_BYTES
        keep = changed.copy()
        keep[order[np.cumsum(sizes) <= _KEPT_SHARE * limit]] = True
        self._keep_only(np.flatnonzero(keep))
        return len(self) < count

    def compact(self) -> None:
        """Free the places of deleted users, if they are many. Their deletion must be stored."""
        if self.has_many_deleted:
            is_held = self.changed | (self.history_slices["length"] > 0)
            self._keep_only(np.flatnonzero(is_held))

    def _number_texts(self, ids: list[str], visitors: bool) -> NDArray[np.int32]:
        return self.number(pa.array(ids, pa.string()), np.full(len(ids), visitors))

    def _have_expired(self, numbers: Numbers, visitors: bool) -> NDArray[np.bool_]:
        times = {"last_used": self.rows["last_used"][numbers]}
        is_held = self.history_slices["length"][numbers] > 0
        return np.asarray(is_held & have_expired(self._globals[0], times, visitors=visitors))

    def _drop(self, numbers: Numbers, visitors: bool) -> None:
        """As `expiry.drop` does in the loop."""
        self._globals["visitors" if visitors else "users"] -= len(numbers)
        self.rows[numbers] = self.history_slices[numbers] = 0
        self.history_slices["stored"][numbers], self.changed[numbers] = REPLACED, True

    def _keep_only(self, numbers: Numbers) -> None:
        count, self._deleted = len(self), 0
        for column in map(_plain, self._columns):
            for start in range(0, len(numbers), 4096):  # in pieces, to need little more memory
                piece = numbers[start : start + 4096]
                column[start : start + len(piece)] = column.take(piece)
            column[len(numbers) : count].view(np.uint8)[:] = 0
        self.ids = self.ids.only(numbers, self.is_visitor[: len(numbers)])
        order = np.argsort(self.history_slices["start"][: len(self)])
        self.free = entry_point(_close_gaps)(
            self.usages, self.entries.view(np.int64), self.history_slices, order
        )


def _plain(rows: Array) -> Array:
    """Rows as plain bytes, which numpy copies whole and not field by field."""
    return rows.view((np.void, rows.itemsize))


def _gather(entries: Array, history_slices: Array, histories: Array) -> None:
    end = 0
    for history_slice in history_slices:
        source, target = entries[history_slice.start :], histories[end:]
        for n in range(history_slice.length):
            target[n] = source[n]
        end += history_slice.length


def _close_gaps(usages: Array, entries: Array, history_slices: Array, order: Array) -> int:
    free = 0
    for number in order:
        history_slice = history_slices[number]
        move(entries, free, history_slice.start, history_slice.length)
        move(usages, free, history_slice.start, history_slice.length)
        history_slice.start = free
        free += history_slice.capacity
    return free
