"""The model in a leader's memory, and the fencing token that ties it to the one in Redis."""

import gc
import threading
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from livefactors.errors import UnavailableError
from livefactors.events.batch import Batch
from livefactors.model.kernel.tables import Events
from livefactors.model.learner import Learner
from livefactors.model.rows import RowArray
from livefactors.model.transfer import UserRows
from livefactors.store.commit import Commit
from livefactors.store.meta import Meta
from livefactors.store.rejected import Rejection
from livefactors.store.store import ConflictError, ModelHeader, Store
from livefactors_worker.budget import CommitBudget
from livefactors_worker.metrics import Metrics
from livefactors_worker.sweep import Sweep

_COMMIT_ROWS = 16_000  # a commit is due at this many, since Redis serves nobody while it commits
_USERS_A_LOAD = 500


class Changes(NamedTuple):
    commit: Commit
    globals: RowArray
    size: int


class CachedModel:
    """It outlives sessions, so that a new one reads only the items that may differ in Redis."""

    def __init__(self, store: Store, cache_bytes: int, metrics: Metrics) -> None:
        self.budget = CommitBudget()
        self._store, self._cache_bytes, self._metrics = store, cache_bytes, metrics
        self._learner: Learner
        self._prepared: Events
        self._meta: Meta | None = None
        """None while there is no learner."""
        self._token, self._stored_items = b"", 0
        self._unconfirmed: deque[NDArray[np.int32]] = deque()
        """The items of each commit that Redis may not have."""
        self._taken_items = 0
        self._taken_values: dict[str, bytes] = {}
        """What Redis will hold once those commits are in."""
        self._committing = threading.Lock()
        self._size = self._loaded = self._chunk_rows = 0
        self._sweeps: list[Sweep] = []

    def load(self, head: ModelHeader) -> None:
        """Make the learner hold what Redis does, and forget all that it has learned since."""
        logged = self._store.items_changed_since(self._token) if head.meta == self._meta else None
        if logged is None:
            self.release()
            rows = self._store.learner_rows(head)
            self._learner = Learner(head.meta.settings, rows, self._load_users, self._cache_bytes)
        else:
            learner, known = self._learner, self._stored_items
            numbers = np.unique(np.concatenate([logged, *self._unconfirmed, learner.changed_items]))
            numbers = numbers[numbers < known]
            ids = learner.item_ids.texts(numbers)
            learner.rewind(self._store.learner_rows(head, known, numbers, ids), known)
        self._meta, self._token, self._unconfirmed = head.meta, head.token, deque()
        self._stored_items, self._size, self._loaded = int(head.globals["items"][0]), 0, 0
        self._taken_items, self._taken_values = self._stored_items, {}
        self._sweeps = [Sweep(self._store, self._learner, visitors=kind) for kind in (False, True)]

    def release(self) -> None:
        if self._meta:
            self._meta, self._sweeps = None, []
            del self._learner
            gc.collect()

    def prepare(self, batch: Batch) -> None:
        """Number the batch's users and items, and load the users that are not cached."""
        self._chunk_rows = len(batch)
        with self._metrics.timing("learn"):
            self._prepared = self._learner.number(batch)

    def learn(self) -> None:
        """Learn the batch that was prepared last."""
        with self._metrics.timing("learn"):
            self._learner.learn_numbered(self._prepared)
        before, self._size = self._size, max(self._learner.pending_bytes, self._loaded)
        self.budget.charge(self._chunk_rows, before, self._size)
        for sweep in self._sweeps:
            sweep.keep_pace()

    def sweep(self, keys: int, *, at_rest: bool) -> bool:
        """Drop the expired among about this many of Redis's keys. Returns whether any was due."""
        due = [sweep for sweep in self._sweeps if sweep.is_due(at_rest=at_rest)]
        for sweep in due:
            sweep.step(keys, at_rest=at_rest)
        return bool(due)

    @property
    def has_changes(self) -> bool:
        return self._learner.pending_rows > 0

    @property
    def commit_is_due(self) -> bool:
        return self.budget.is_due(self._size) or self._learner.pending_rows >= _COMMIT_ROWS

    def take_changes(self, await_commits: Callable[[], None]) -> Changes:
        """They must be committed in the order of taking, or else the model loaded again."""
        if self._learner.is_crowded:
            await_commits()
        with self._metrics.timing("collect"):
            rows, commit = self._learner.take_changes(), Commit(self._store, self._taken_values)
            commit.put_rows(rows, self._taken_items)
        changes = Changes(commit, rows.globals, self._size)
        self._unconfirmed.append(rows.item_numbers)
        self._taken_items, self._taken_values = int(rows.globals["items"][0]), commit.values
        self._size = self._loaded = 0
        return changes

    def commit(self, changes: Changes, progress: bytes | None, rejections: list[Rejection]) -> None:
        """With no `progress`, the offsets stay as they are."""
        with self._metrics.timing("commit"), self._committing:
            commit = changes.commit
            commit.keep_rejections(rejections)
            if progress is not None:
                commit.put_progress(progress)
            try:
                self._token = commit.apply(self._token)
            except UnavailableError as error:
                if not isinstance(error, ConflictError):
                    self.budget.refused(changes.size)
                raise
        self._stored_items = int(changes.globals["items"][0])
        self._unconfirmed.popleft()
        self.budget.accepted()

    def check_token(self) -> None:
        """Raise if anyone else has written, or Redis has gone back in time."""
        if self._store.token() != self._token:
            with self._committing:  # it may be this worker's own commit
                if self._store.token() != self._token:
                    raise ConflictError

    def _load_users(self, ids: list[str], visitors: bool) -> UserRows:
        pages, before, rows = [], self._loaded, self._learner.format
        with self._metrics.timing("load"):
            for at in range(0, len(ids), _USERS_A_LOAD):
                if self._loaded > self.budget.bytes:  # so stop here, and not when all are in memory
                    whole = before + (self._loaded - before) * len(ids) // max(at, 1)
                    self.budget.charge(self._chunk_rows, before, whole)
                pages.append(self._store.users(ids[at : at + _USERS_A_LOAD], rows, visitors))
                self._loaded += pages[-1].rows.nbytes + pages[-1].histories.nbytes
            self.check_token()  # another leader's users may name items that this one lacks
            return UserRows.concat(pages)
