"""The one learner behind the worker, `evaluate` and `fit`."""

import math
from collections.abc import Callable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from livefactors.events.batch import ITEM_RECORD, LOGIN, VISITOR, Batch
from livefactors.jit import entry_point
from livefactors.model.catalogue import Catalogue
from livefactors.model.checks import check_model, check_ranker, check_users
from livefactors.model.expired_items import ExpiredItems, emptied
from livefactors.model.growing import grow
from livefactors.model.ids import Ids, Kinds
from livefactors.model.kernel.epochs import train_epoch
from livefactors.model.kernel.history import LONGEST
from livefactors.model.kernel.tables import Events, Model, hyperparameters
from livefactors.model.loop import learn
from livefactors.model.pages import release
from livefactors.model.ranking.lists import ListMaker
from livefactors.model.ranking.network import new_ranker
from livefactors.model.ranking.tables import (
    CANDIDATE,
    TAG_SLOTS,
    RankingModel,
    Workspace,
    decode_ranker,
    encode_ranker,
    new_tag_index,
)
from livefactors.model.ranking.tags import index_tags, retag_many
from livefactors.model.ranking.training import Trainer
from livefactors.model.rows import HAS_MORE, RowArray, RowFormat
from livefactors.model.settings import ModelSettings, seconds
from livefactors.model.transfer import ModelRows, UserRows
from livefactors.model.users import ENTRY_BYTES, UserTable


class Learner:
    """Holds every item and a cache of users, and learns batches of events in order.

    `stored` is the model to carry on from, with all its items. `fetch_users` returns those of the
    given users, or with True visitors, that are stored. With it, `cache_bytes` may bound those
    that stay in memory.

    >>> learner = Learner(ModelSettings())
    >>> learner.learn(Batch.of(["ada", "bo"], ["alien", "alien"], [4, 5]))
    array([0., 4.])
    """

    def __init__(
        self,
        settings: ModelSettings,
        stored: ModelRows | None = None,
        fetch_users: Callable[[list[str], bool], UserRows] | None = None,
        cache_bytes: float = math.inf,
    ) -> None:
        self.settings = settings
        self.format = RowFormat(settings)
        self.globals = np.zeros(1, self.format.globals)
        self.users = users = UserTable(self.format, self.globals)
        self.item_ids = Ids()
        self._catalogue, self._expired = Catalogue(), ExpiredItems()
        self._state = np.zeros(1, self.format.state)
        self._items, self._changed_items = np.zeros(0, self.format.item), np.zeros(0, np.uint8)
        self._ranker, self._in_pool = new_ranker(settings.seed), np.zeros(0, bool)
        self._stored_ranker, self._tag_index = encode_ranker(self._ranker), new_tag_index()
        self._fetch_users, self._cache_bytes = fetch_users, cache_bytes
        self._holds_every_user = True
        self._model = Model(
            hyperparameters(settings),
            self.globals,
            self._state,
            users.rows,
            users.history_slices,
            users.entries,
            users.usages,
            self._items,
            self._changed_items,
            self._tag_index,
            self._expired.flags,
        )
        self._trainer = None
        if settings.ranking:
            layers, sampler = self._ranker["layers"][0], self._ranker["sampler"]
            work, none = Workspace.sized(settings.factors, 0, LONGEST, 0), np.zeros(0, np.int32)
            work = work._replace(candidates=self._ranker["candidates"][0].view(CANDIDATE))
            self._trainer = Trainer(layers, sampler, self._in_pool, self._tag_index, work, none)
        if stored:
            self.rewind(stored, 0)

    def rewind(self, stored: ModelRows, known: int) -> None:
        """Go back to a stored model that shares the first `known` items' ids with this one.

        `stored` has every later item, and each of those whose row may differ.
        """
        check_model(stored)
        self._catalogue.rewind(stored, range(known, len(self.item_ids)))
        if len(self.item_ids) > known:
            dropped = np.arange(known, len(self.item_ids), dtype=np.int32)
            self._put_items(dropped, np.zeros(len(dropped), self.format.item))
            self.item_ids = self.item_ids.only(np.arange(known))
        old = np.searchsorted(stored.item_numbers, known)
        self._put_items(stored.item_numbers[:old], stored.items[:old])
        self._number_items(pa.array(stored.item_ids[old:], pa.string()))
        self.items[known:].view(np.uint8)[:] = stored.items[old:].view(np.uint8)
        if self.items["tags"][known:, 0].any():
            entry_point(index_tags, self.format.layout)(self._tag_index, self.items, known)

        self._expired.rewind(stored.item_numbers, stored.items, len(self.item_ids))
        release(self._items, stored.item_numbers[self._expired.flags[stored.item_numbers]])

        self.globals[:], self._state[:] = stored.globals, stored.state
        self._ranker[:] = new_ranker(self.settings.seed)
        decode_ranker(stored.ranker or b"", into=self._ranker)
        check_ranker(self._ranker, len(self.item_ids))
        self._stored_ranker, sampler = encode_ranker(self._ranker), self._ranker["sampler"][0]
        self._in_pool[:] = self._changed_items[:] = self.users.changed[:] = False
        self._in_pool[sampler["pool"][: sampler["pool_size"]]] = True
        self.users.evict(0)
        self._holds_every_user = not len(self.item_ids)

    def learn(self, batch: Batch) -> NDArray[np.float64]:
        """Learn the batch. Returns what was predicted just before each rating, and else NaN."""
        events = self.number(batch)
        self.learn_numbered(events)
        predictions: NDArray[np.float64] = events.predictions
        return predictions

    def number(self, batch: Batch) -> Events:
        """Give every user and item a row. Batches must be learned in the order of numbering."""
        is_visitor, visitors = batch.flags & VISITOR != 0, np.zeros(0, np.int32)
        if batch.details is None:
            users = self._number_users(batch.users, is_visitor if is_visitor.any() else None)
        else:
            users, is_event = np.zeros(len(batch), np.int32), batch.flags & ITEM_RECORD == 0
            users[is_event] = self._number_users(batch.users.filter(is_event), is_visitor[is_event])
            if (logs_in := batch.flags & LOGIN != 0).any():
                visitors, named = np.zeros(len(batch), np.int32), batch.details.filter(logs_in)
                visitors[logs_in] = self._number_users(named, np.ones(len(named), bool))
        return Events(
            users,
            items := self._number_items(batch.items),
            # Copies, so that the kernel always meets the same kind of array.
            np.array(batch.ratings, np.float64),
            np.array(batch.times, np.float64),
            np.array(batch.weights, np.float32),
            np.array(batch.flags, np.uint8),
            np.full(len(batch), np.nan),
            self._catalogue.merge(batch, items),
            visitors,
        )

    def learn_numbered(self, events: Events, first: int = 0, stop: int | None = None) -> None:
        stop = len(events.users) if stop is None else stop
        while True:
            self.users.make_room()
            first, self.users.free, items_are_due = entry_point(learn, self.format.layout)(
                self._model, self._trainer, events, first, stop, self.users.free
            )
            if items_are_due:
                self._expire_items()
            if first == stop:
                break
            digest = self._items["fields_digest"][events.items[first]]
            if events.flags[first] & ITEM_RECORD and not digest & HAS_MORE:
                self._catalogue.start_afresh(events, first, digest)

    def list_maker(self) -> ListMaker:
        """Makes lists as `Recommender` would. It must not be kept past the next `learn`."""
        items = self._items[: self.globals["items"][0]]
        model = RankingModel.of(self.globals, items, self._ranker, self._tag_index)
        return ListMaker(model, self._expired.flags[: len(items)])

    def train_epoch(self, epoch: int, rate_scale: float) -> float:
        """Go over the ratings in the cached users' histories again, counting none of them.

        The learning rate is multiplied by `rate_scale`. Returns the epoch's mean squared error.
        """
        met = np.flatnonzero(self.users.history_slices["length"])
        order = np.random.default_rng([self.settings.seed, epoch]).permutation(met)
        self.users.touch(order)
        loss: float = entry_point(train_epoch, self.format.layout)(
            self._model, order, epoch, rate_scale
        )
        return loss

    @property
    def items(self) -> RowArray:
        """Every item's row, by number. A view, which must not be kept past the next `learn`."""
        return self._items[: len(self.item_ids)]

    @property
    def changed_items(self) -> NDArray[np.intp]:
        """The numbers of those that have changed since the last take."""
        return np.flatnonzero(self._changed_items != 0)

    @property
    def pending_rows(self) -> int:
        """How many users and items have changed since the last take."""
        return int(np.count_nonzero(self.users.changed) + np.count_nonzero(self._changed_items))

    @property
    def pending_bytes(self) -> int:
        unstored, _ = self.users.unstored(self.users.pending())
        return int(
            len(unstored) * self.format.user.itemsize
            + unstored["length"].sum() * ENTRY_BYTES
            + np.count_nonzero(self._changed_items) * self.format.item.itemsize
            + self._catalogue.pending_bytes
        )

    @property
    def is_crowded(self) -> bool:
        """Whether the next take will evict users, so that all earlier takes must be stored."""
        users = self.users
        is_over = users.nbytes > self._cache_bytes or users.has_many_deleted
        return is_over and math.isfinite(self._cache_bytes)

    def take_changes(self) -> ModelRows:
        """Copies of all that has changed."""
        if self.is_crowded:
            self.users.compact()
            self._holds_every_user &= not self.users.evict(self._cache_bytes)
        items, ranker = self.changed_items, encode_ranker(self._ranker)
        changes, self._changed_items[items] = self._changed_items[items], 0
        has_moved, self._stored_ranker = ranker != self._stored_ranker, ranker
        return ModelRows(
            self.globals.copy(),
            self._state.copy(),
            ranker if has_moved else None,
            items.astype(np.int32),
            self.item_ids.texts(items),
            rows := self._items.take(items),
            changes | self._expired.take_changes(items, rows),
            *self.users.take(),
            self._catalogue.take_changes(items, rows, self.item_ids.texts),
        )

    def _expire_items(self) -> None:
        globals_ = self.globals[0]
        cutoff = globals_["expiry_clock"] - seconds(self.settings.keep_items)
        numbers = self._expired.next_round(globals_, self._items, self._changed_items, cutoff)
        self._put_items(numbers.astype(np.int32), emptied(self._items.take(numbers)))
        release(self._items, numbers)

    def _put_items(self, numbers: NDArray[np.int32], rows: RowArray) -> None:
        if (self._items["tags"][numbers] != rows["tags"]).any():
            entry_point(retag_many, self.format.layout)(self._tag_index, self.items, numbers, rows)
        self._items[numbers] = rows

    def _number_users(self, ids: pa.StringArray, visitors: Kinds | None) -> NDArray[np.int32]:
        held = len(self.users)
        numbers = self.users.number(ids, visitors)
        if self._fetch_users and not self._holds_every_user and len(self.users) > held:
            new = np.arange(held, len(self.users))
            for kind in (False, True):
                if missing := self.users.ids.texts(new[self.users.is_visitor[new] == kind]):
                    found = self._fetch_users(missing, kind)
                    check_users(found, int(self.globals["items"][0]))
                    self.users.put(found)
        self.users.touch(numbers)
        return numbers

    def _number_items(self, ids: pa.StringArray) -> NDArray[np.int32]:
        numbers, capacity = self.item_ids.number(ids), len(self._items)
        for column in (self._items, self._changed_items, self._in_pool):
            grow(column, len(self.item_ids))
        if self._trainer:
            grow(self._trainer.work.places, TAG_SLOTS + len(self.item_ids))
        self._expired.grow(len(self.item_ids))
        if len(self._items) > capacity:  # a small array is copied as it grows, zeros and all
            release(self._items, np.flatnonzero(self._expired.flags))
        return numbers
