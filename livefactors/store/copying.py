"""Copies a model as of one commit, while a worker goes on learning.

It copies every user, then again those that commits have touched since, and holds commits off only
for the last of them.
"""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import msgspec
import numpy as np
from redis import exceptions

from livefactors.errors import LivefactorsError
from livefactors.model.fields import digest
from livefactors.model.rows import RowArray, RowFormat
from livefactors.model.transfer import UserRows
from livefactors.store import follow
from livefactors.store.catalogue import field_names
from livefactors.store.durability import pinned
from livefactors.store.loading import ModelExtras
from livefactors.store.meta import Meta
from livefactors.store.retired import retired_items
from livefactors.store.store import ConflictError, Store
from livefactors.store.transaction import holding

TakeUsers = Callable[[list[str], UserRows], None]
"""Gets the ids that were read, and those of them that are stored. Later calls replace earlier."""

_USERS_A_READ = 4000
_CATCH_UPS = 4
_LEASE_SECONDS = 60
# The list starts with its owner's name, and expires if its owner dies.
_START = """#!lua flags=allow-oom
if redis.call('EXISTS', KEYS[1]) == 1 then return false end
redis.call('RPUSH', KEYS[1], ARGV[1])
return redis.call('EXPIRE', KEYS[1], ARGV[2])
"""
_DRAIN = """#!lua flags=allow-oom
if redis.call('LINDEX', KEYS[1], 0) ~= ARGV[1] then return false end
local entries = redis.call('LRANGE', KEYS[1], 1, -1)
redis.call('LTRIM', KEYS[1], 0, 0)
redis.call('EXPIRE', KEYS[1], ARGV[2])
return entries
"""
_STOP = "if redis.call('LINDEX', KEYS[1], 0) == ARGV[1] then redis.call('DEL', KEYS[1]) end"


class Copy(NamedTuple):
    meta: Meta
    item_ids: list[str]
    items: RowArray
    fields: list[bytes | None]
    extras: ModelExtras


def copy_model(store: Store, meta: Meta, take_users: TakeUsers) -> Copy:
    rows = RowFormat(meta.settings)
    with _watching(store) as touched:

        def copy(ids: list[str], *, visitors: bool) -> None:
            for at in range(0, len(ids), _USERS_A_READ):
                some = ids[at : at + _USERS_A_READ]
                users = store.users(some, rows, visitors)
                touched.renew()
                take_users(some, users)

        def copy_touched() -> int:
            """Commits do not say whether an id that they touch is a user's or a visitor's."""
            ids = touched.take()
            copy(ids, visitors=False)
            copy(ids, visitors=True)
            return len(ids)

        for visitors in (False, True):
            for ids in store.user_ids(visitors=visitors):
                copy(ids, visitors=visitors)
                touched.renew()
        items, fields = _all_items(store, meta), _Fields(store, touched.renew)
        fields.follow(items)
        for _ in range(_CATCH_UPS):
            if copy_touched() < _USERS_A_READ:
                break

        while True:
            with holding(store):
                head = store.head()
                copy_touched()
                late = follow.items_since(store, rows, items.token, items.new_ids)
                items = _joined(items, late) if late else _all_items(store, meta)
                fields.follow(items)
                extras = ModelExtras(
                    head.globals.tobytes(),
                    head.state.tobytes(),
                    head.progress,
                    sorted(retired_items(store)),
                    store.tombstones(),
                    store.rejections(),
                    items.ranker or b"",
                    field_names(store),
                )
                touched.renew()
                if store.token() == head.token:  # or the hold ran out before this was done
                    break

    table = np.zeros(len(items.new_ids), rows.item)
    for numbers, patch in items.patches:
        table[numbers] = patch
    encoded = [fields.encoded.get(item) for item in items.new_ids]
    if not np.array_equal(table["fields_digest"], np.fromiter(map(digest, encoded), np.uint64)):
        raise _lost(store)
    return Copy(head.meta, items.new_ids, table, encoded, extras)


class _Fields:
    """Items' catalogue fields, each read again only if its row says that it has changed."""

    def __init__(self, store: Store, keep_alive: Callable[[], None]) -> None:
        self._store, self._keep_alive = store, keep_alive
        self.encoded: dict[str, bytes | None] = {}
        self._digests = np.zeros(0, np.uint64)

    def follow(self, items: follow.ItemChanges) -> None:
        wanted = np.zeros(len(items.new_ids), np.uint64)
        for numbers, patch in items.patches:
            wanted[numbers] = patch["fields_digest"]
        self._digests.resize(len(wanted), refcheck=False)
        stale = np.flatnonzero(wanted != self._digests)
        for at in range(0, len(stale), _USERS_A_READ):
            ids = [items.new_ids[number] for number in stale[at : at + _USERS_A_READ].tolist()]
            found = self._store.read(self._store.keys.fields, ids)
            self.encoded.update(zip(ids, found, strict=True))
            self._digests[stale[at : at + _USERS_A_READ]] = list(map(digest, found))
            self._keep_alive()


class _Touched:
    """The users that commits have written or deleted."""

    def __init__(self, store: Store, client: Any) -> None:
        self._store, self._client = store, client
        self._owner = secrets.token_hex(8)
        self._users: set[str] = set()

    def run(self, script: str) -> Any:
        return self._client.eval(script, 1, self._store.keys.touched, self._owner, _LEASE_SECONDS)

    def renew(self) -> None:
        """Extend the list's lease, and move what it holds into memory."""
        if (entries := self.run(_DRAIN)) is None:
            raise _lost(self._store)
        for entry in entries:
            self._users.update(msgspec.json.decode(entry))

    def take(self) -> list[str]:
        self.renew()
        users, self._users = self._users, set()
        return list(users)


@contextmanager
def _watching(store: Store) -> Iterator[_Touched]:
    with pinned(store) as client:
        touched = _Touched(store, client)
        with holding(store):  # so that no commit is half-way, unaware of the list
            if not touched.run(_START):
                raise LivefactorsError(
                    f"Another export of model {store.name!r} is running. Wait until it ends, "
                    f"or for {_LEASE_SECONDS} seconds if it was killed."
                )
        try:
            yield touched
        finally:
            with suppress(exceptions.RedisError):
                touched.run(_STOP)


def _all_items(store: Store, meta: Meta) -> follow.ItemChanges:
    if (items := follow.all_items(store, meta.id, RowFormat(meta.settings))) is None:
        raise _lost(store)
    return items


def _joined(early: follow.ItemChanges, late: follow.ItemChanges) -> follow.ItemChanges:
    return late._replace(new_ids=early.new_ids + late.new_ids, patches=early.patches + late.patches)


def _lost(store: Store) -> ConflictError:
    return ConflictError(
        f"Model {store.name!r} was dropped or lost keys during the export. Run it again."
    )
