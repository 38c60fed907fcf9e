"""Reads one model from Redis."""

from collections.abc import Iterator, Sequence
from itertools import batched, compress
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from livefactors.errors import LivefactorsError, UnavailableError
from livefactors.model.rows import HISTORY_ENTRY, USAGE, RowArray, RowFormat
from livefactors.model.transfer import FieldRows, ModelRows, UserRows
from livefactors.store.forgotten import Tombstone
from livefactors.store.keys import Keys
from livefactors.store.layout import Layout, as_rows, padded_usages
from livefactors.store.meta import Meta
from livefactors.store.migration import upgrade
from livefactors.store.primary import RedisPrimary
from livefactors.store.progress import Progress
from livefactors.store.rejected import Rejection
from livefactors.store.server import model_names
from livefactors.store.settings import StoreSettings

_KEYS_A_READ = 4000


class NoSuchModelError(LivefactorsError):
    pass


class IsAliasError(LivefactorsError):
    pass


class ConflictError(UnavailableError):
    """What a write was computed from no longer holds. Nothing was written."""

    def __init__(self, message: str = "") -> None:
        super().__init__(
            message
            or "The model in Redis has changed: a command such as forget-user, another worker, "
            "or a restart or restore of Redis."
        )


class ModelHeader(NamedTuple):
    """A model's small keys, as of one commit."""

    meta: Meta
    token: bytes
    progress: Progress
    globals: RowArray
    state: RowArray


class Store:
    def __init__(self, settings: StoreSettings) -> None:
        self.name = settings.model
        self.keys = Keys(settings.model)
        self.primary = RedisPrimary(settings.redis, self.keys.meta)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.primary.close()

    def find(self) -> ModelHeader | None:
        """The model, ready or not, if there is one."""
        keys = self.keys
        with self.primary.client() as client:
            stored, token, progress, shared, state = client.mget(
                keys.meta, keys.token, keys.progress, keys.globals, keys.state
            )
        if stored is None:
            return None
        if Layout.decode(stored).ready and None in (token, progress, shared, state):
            raise self.damaged()
        meta, shared, state = upgrade(stored, shared, state)
        rows = RowFormat(meta.settings)
        return ModelHeader(
            meta,
            token,
            Progress.decode(progress or b"{}"),
            as_rows([shared], rows.globals),
            as_rows([state], rows.state),
        )

    def head(self) -> ModelHeader:
        """The model, which must be there and whole."""
        if (head := self.find()) is None or not head.meta.ready:
            raise self.absent(unfinished=head is not None)
        return head

    def refuse_alias(self) -> None:
        if self.primary.mget(self.keys.alias)[0]:
            raise IsAliasError(
                f"{self.name!r} is an alias, and this needs a model's own name. "
                f"`livefactors alias {self.name}` shows its models, and --remove frees the name."
            )

    def absent(self, *, unfinished: bool) -> NoSuchModelError:
        if not unfinished:
            self.refuse_alias()
            names = ", ".join(model_names(self.primary)) or "none yet"
            return NoSuchModelError(
                f"There is no model {self.name!r} in {self.primary.address.where} "
                f"(there are: {names}). Check --model, or make it with `livefactors worker`."
            )
        return NoSuchModelError(
            f"Model {self.name!r} is not complete: `fit`, `import` or `drop` is still running, "
            "or was interrupted. Wait for it, or run `livefactors drop` and start again."
        )

    def described(self, *keys: str, known: Layout | None = None) -> tuple[Layout, list[Any]]:
        """Some keys as of one commit, with the layout to read them by. The first must exist."""
        stored, *values = self.primary.mget(self.keys.meta, *keys)
        layout = known if known and known.stored == stored else stored and Layout.decode(stored)
        if not layout or not layout.ready:
            raise self.absent(unfinished=bool(layout))
        if values[0] is None:
            raise self.damaged()
        return layout, values

    def token(self) -> bytes | None:
        with self.primary.client() as client:
            token: bytes | None = client.get(self.keys.token)
        return token

    def item_ids(self, first: int, stop: int) -> list[str]:
        with self.primary.client() as client:
            return [
                item.decode()
                for at in range(first, stop, _KEYS_A_READ)
                for item in client.lrange(self.keys.items, at, min(at + _KEYS_A_READ, stop) - 1)
            ]

    def read(self, prefix: str, ids: Sequence[str]) -> list[Any]:
        """Each id's value or None, a few thousand at a time so that other readers get a turn."""
        values = []
        for some in batched(ids, _KEYS_A_READ, strict=False):
            values += self.primary.mget(*[prefix + name for name in some])
        return values

    def users(self, ids: list[str], rows: RowFormat, visitors: bool = False) -> UserRows:
        """Those of the users, or of the visitors, that are stored."""
        prefixes = self.keys.person(visitors=visitors)
        values = self.read("", [prefix + name for name in ids for prefix in prefixes])
        found = values[::3]
        histories = [history or b"" for history in compress(values[1::3], found)]
        sizes, rest = np.divmod(np.fromiter(map(len, histories), np.int64), HISTORY_ENTRY.itemsize)
        if rest.any():
            raise self.damaged()
        usages = map(padded_usages, compress(values[2::3], found), sizes.tolist(), strict=True)
        return UserRows(
            list(compress(ids, found)),
            as_rows(list(filter(None, found)), rows.user),
            np.cumsum(sizes),
            np.frombuffer(bytearray().join(histories), HISTORY_ENTRY),
            np.frombuffer(bytearray().join(usages), USAGE),
            np.zeros(len(sizes), np.int64),
            visitors,
        )

    def user_ids(self, *, visitors: bool = False) -> Iterator[list[str]]:
        """Every stored user, or visitor, some thousands at a time. SCAN may give one twice."""
        prefix, cursor = self.keys.person(visitors=visitors)[0], None
        while cursor != 0:
            with self.primary.client() as client:
                cursor, found = client.scan(cursor or 0, prefix + "*", 2 * _KEYS_A_READ)
            yield [key[len(prefix) :].decode() for key in found]

    def ids_of(self, numbers: list[int]) -> list[str]:
        """The ids of a few items."""
        with self.primary.client() as client, client.pipeline(transaction=False) as pipeline:
            for number in numbers:
                pipeline.lindex(self.keys.items, number)
            ids = pipeline.execute()
        if None in ids:
            raise ConflictError
        return [item.decode() for item in ids]

    def items_changed_since(self, token: bytes) -> NDArray[np.int32] | None:
        """Their numbers, with repeats. None if the change log does not hold that commit."""
        with self.primary.client() as client:
            log = client.xrange(self.keys.changes, token)
        if not log or log[0][0] != token:
            return None
        return np.frombuffer(b"".join(entry[b"items"] for _, entry in log[1:]), "<i4")

    def learner_rows(
        self, head: ModelHeader, known: int = 0, stale: ArrayLike = (), ids: Sequence[str] = ()
    ) -> ModelRows:
        """All that a learner holds before it meets a user, as of the header's commit.

        Of the first `known` items, only those numbered `stale`, whose ids are `ids`, are read.
        """
        rows, count = RowFormat(head.meta.settings), int(head.globals["items"][0])
        numbers = np.concatenate([np.array(stale, np.int32), np.arange(known, count, dtype="i4")])
        names = [*ids, *self.item_ids(known, count)]
        items, (ranker,) = self.read(self.keys.item, names), self.read(self.keys.ranker, [""])
        table, users = as_rows(items, rows.item), self.users([], rows)
        described = [names[at] for at in np.flatnonzero(table["fields_digest"]).tolist()]
        fields = FieldRows(described, self.read(self.keys.fields, described))
        if self.token() != head.token:
            raise ConflictError
        lacks_rows = items.count(None) > head.globals["expired_items"][0]  # which have no key
        if len(names) < len(numbers) or lacks_rows or None in fields.encoded:
            raise self.damaged()
        changes = np.zeros(len(table), np.uint8)
        return ModelRows(
            head.globals, head.state, ranker, numbers, names, table, changes, users, users, fields
        )

    def rejections(self, limit: int | None = None) -> list[Rejection]:
        """The newest first."""
        with self.primary.client() as client:
            stored = client.lrange(self.keys.rejected, 0, (limit or 0) - 1)
        return list(map(Rejection.decode, stored))

    def tombstones(self) -> list[Tombstone]:
        with self.primary.client() as client:
            return list(map(Tombstone.decode, client.lrange(self.keys.forgotten, 0, -1)))

    def damaged(self) -> LivefactorsError:
        return LivefactorsError(
            f"Model {self.name!r} has lost keys: they were evicted or deleted. "
            "Restore a backup, or run `livefactors drop` and learn it again."
        )
