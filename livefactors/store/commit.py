"""What a commit holds: rows, offsets and the model's small keys."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import compress, pairwise
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from livefactors.model.rows import (
    EXPIRED,
    REPLACED,
    RETURNED,
    WHOLE_ROW,
    RowArray,
    are_expired,
    are_zero,
    item_spans,
)
from livefactors.model.transfer import ModelRows, UserRows
from livefactors.store.catalogue import add_fields
from livefactors.store.meta import Meta
from livefactors.store.packing import WHOLE, Numbers, Writes, pack
from livefactors.store.rejected import KEPT, Rejection
from livefactors.store.retired import add_expiry
from livefactors.store.store import ModelHeader, Store
from livefactors.store.transaction import Transaction

# A partial write saves bytes, but is a command of its own, which a backlog cannot afford.
_MOST_PARTIAL_ROWS = 4000
_LONGEST_GAP = 256  # of unchanged bytes within one partial write


class Commit(Transaction):
    """The rows that it is given must not change until it has been applied."""

    def __init__(self, store: Store, stored: Mapping[str, bytes] | None = None) -> None:
        """`stored` is the `values` of the commit before, whose token this will be applied to."""
        super().__init__(store)
        self.values = dict(stored or {})

    def put_header(self, header: ModelHeader) -> None:
        """The small keys as they were read. That stores their migration, if they needed one."""
        self.put_meta(header.meta)
        self.put_progress(header.progress.encode())
        keys = self._keys
        self.add("MSET", keys.globals, header.globals.tobytes(), keys.state, header.state.tobytes())

    def put_meta(self, meta: Meta) -> None:
        self.add("SET", self._keys.meta, meta.encode())

    def put_progress(self, encoded: bytes) -> None:
        self.add("SET", self._keys.progress, encoded)

    def put_rows(self, rows: ModelRows, stored_items: int) -> None:
        """Items numbered `stored_items` and above are new."""
        keys = self._keys
        self.add("SET", keys.globals, rows.globals.tobytes())
        self._put_difference(keys.state, rows.state.tobytes())
        if rows.ranker is not None:
            self._put_difference(keys.ranker, rows.ranker)
        writes = _row_parts(rows) if len(rows.items) <= _MOST_PARTIAL_ROWS else _rows(rows.items)
        self._write_items(rows.item_ids, rows.items, writes)
        if new_ids := rows.item_ids[np.searchsorted(rows.item_numbers, stored_items) :]:
            self.add("RPUSH", keys.items, *new_ids)
        self._items = rows.item_numbers
        add_fields(self, keys, rows.fields)
        moved = [np.flatnonzero(rows.item_changes & flag).tolist() for flag in (EXPIRED, RETURNED)]
        add_expiry(self, keys, *([rows.item_ids[n] for n in places] for places in moved))
        self.put_users(rows.users)
        self.put_users(rows.visitors)

    def append_items(self, ids: list[str], rows: RowArray) -> None:
        """For a model that is being loaded. Nothing reads it yet, so they are not logged."""
        self._write_items(ids, rows, _rows(rows))
        self.add("RPUSH", self._keys.items, *ids)

    def put_users(self, users: UserRows) -> None:
        if not users.ids:
            return
        row, history, usage = self._keys.person(visitors=users.are_visitors)
        ids, owners = _texts(users.ids), np.arange(len(users.ids))
        is_gone = users.rows["events"] == 0
        self._delete([row, history], [users.ids[n] for n in np.flatnonzero(is_gone)])
        self._write(row, ids, users.rows, _without(_rows(users.rows), is_gone))
        ends, kept = users.history_ends, users.kept_entries
        starts = ends - np.diff(ends, prepend=0)
        writes = _runs(owners, starts, ends, kept, users.histories.itemsize)
        self._write(history, ids, users.histories, _without(writes, is_gone))

        # Trailing zeros are never stored, so most users have no `usage` key at all.
        self._delete([usage], [users.ids[n] for n in np.flatnonzero(kept == REPLACED)])
        used = np.concatenate([[0], np.flatnonzero(users.usages != 0) + 1])
        ends = used[used.searchsorted(ends, "right") - 1]
        some = ends > starts
        writes = _runs(owners[some], starts[some], ends[some], kept[some], users.usages.itemsize)
        self._write(usage, ids, users.usages, writes)
        self._users += users.ids

    def delete_users(self, ids: Sequence[str], *, visitors: bool = False) -> None:
        self._delete(self._keys.person(visitors=visitors), ids)
        self._users += ids

    def keep_rejections(self, rejections: Sequence[Rejection]) -> None:
        if rejections:
            self.add("LPUSH", self._keys.rejected, *map(msgspec.json.encode, rejections[-KEPT:]))
            self.add("LTRIM", self._keys.rejected, 0, KEPT - 1)

    def _write_items(self, ids: list[str], rows: RowArray, writes: Writes) -> None:
        """An expired item's row of zeros has no key."""
        if (is_gone := are_expired(rows)).any():
            is_gone &= are_zero(rows)
            self._delete([self._keys.item], list(compress(ids, is_gone)))
        self._write(self._keys.item, _texts(ids), rows, _without(writes, is_gone))

    def _delete(self, prefixes: Sequence[str], ids: Sequence[str]) -> None:
        for prefix in prefixes if ids else ():
            self.add("DEL", *[prefix + name for name in ids])

    def _write(self, prefix: str, ids: pa.Array, values: NDArray[Any], writes: Writes) -> None:
        if len(writes.owners):
            self._packers.append(partial(pack, prefix, ids, values, writes))

    def _put_difference(self, key: str, value: bytes) -> None:
        """For a large value of which a small commit changes little."""
        held, self.values[key] = self.values.get(key, b""), value
        if len(held) != len(value):
            self.add("SET", key, value)
            return
        changed = np.flatnonzero(np.frombuffer(held, np.uint8) != np.frombuffer(value, np.uint8))
        bounds = [0, *((changed[1:] - changed[:-1] > _LONGEST_GAP).nonzero()[0] + 1), len(changed)]
        for first, stop in pairwise(bounds if len(changed) else ()):
            start = int(changed[first])
            self.add("SETRANGE", key, start, value[start : changed[stop - 1] + 1])


def _texts(ids: list[str]) -> pa.Array:
    return pa.array(ids, pa.large_string())


def _rows(rows: RowArray) -> Writes:
    owners, size = np.arange(len(rows)), rows.itemsize
    return Writes(owners, owners * size, (owners + 1) * size, np.full(len(rows), WHOLE))


def _without(writes: Writes, is_gone: NDArray[np.bool_]) -> Writes:
    if not is_gone.any():
        return writes
    return Writes(*(column[~is_gone[writes.owners]] for column in writes))


def _row_parts(rows: ModelRows) -> Writes:
    """Most items that an event touches have only their vector or their neighbours changed."""
    size, spans = rows.items.itemsize, item_spans(rows.items.dtype)
    flags, firsts, lasts = np.array([(WHOLE_ROW, 0, size), *spans]).T
    changed = np.where(rows.item_changes & WHOLE_ROW, WHOLE_ROW, rows.item_changes)
    parts, owners = np.divmod(np.flatnonzero(flags[:, None] & changed), max(len(changed), 1))
    offsets = np.where(parts == 0, WHOLE, firsts[parts])
    return Writes(owners, owners * size + firsts[parts], owners * size + lasts[parts], offsets)


def _runs(owners: Numbers, starts: Numbers, ends: Numbers, kept: Numbers, size: int) -> Writes:
    """Runs of entries, each of which goes after the `kept` entries that its key already holds."""
    return Writes(owners, starts * size, ends * size, np.where(kept > 0, kept * size, WHOLE))
