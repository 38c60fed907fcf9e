"""The leader's loop: fetch, decode, learn, commit.

A session runs from the stored offsets until the first doubt. Whatever goes wrong, all that it has
not committed is thrown away, and the next one starts from what Redis holds.
"""

import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field

from livefactors.events.batch import Batch
from livefactors.store.progress import Progress
from livefactors.store.server import check_memory
from livefactors.store.store import Store
from livefactors_worker.cache import CachedModel, Changes
from livefactors_worker.consumer import BatchConsumer, Chunk
from livefactors_worker.metrics import Metrics
from livefactors_worker.stage import Stage

# Under a backlog a commit grows for this long, so that a busy row is written once for many events.
_COMMIT_SECONDS = 0.5
# A chunk is three jobs. With two more than whole chunks, decoding goes on just as the kernel starts
# and gives up the GIL, which the steps between two kernel runs would otherwise keep waiting for.
_JOBS_AHEAD = 3 * 3 + 2
_CHECK_SECONDS = 1.0
_REST_SECONDS = 3.0  # with no commit for this long, the stream is at rest
_SWEPT_AT_A_CHECK = 20_000  # of Redis's keys, while a search for expired users is due
_NO_EVENTS = Batch.of([], [])


@dataclass
class LeaderSession:
    consumer: BatchConsumer
    model: CachedModel
    store: Store
    metrics: Metrics
    on_commit: Callable[[Progress], None]
    """Called from any thread."""
    _learning: Stage = field(default_factory=lambda: Stage("learn", _JOBS_AHEAD))
    _committing: Stage = field(default_factory=lambda: Stage("commit"))
    _uncommitted: list[Chunk] = field(default_factory=list)
    # So that the first chunk is committed at once, however short the session.
    _last_commit: float = -math.inf
    _last_check: float = field(default_factory=time.monotonic)

    def run(self, go_on: Callable[[], bool]) -> None:
        """Under a backlog the steps overlap on three threads. Small ones would vie for the GIL."""
        consumer, learning = self.consumer, self._learning
        with closing(self._committing), closing(learning):
            while go_on():
                fetched = consumer.fetch()
                consumer.decode(fetched)
                if chunk := consumer.take(self.model.budget.chunk_rows):
                    backlog = consumer.behind
                    learning.run(self.model.prepare, chunk.batch, background=backlog)
                    learning.run(self._learn, chunk, background=backlog)
                    learning.run(self._commit, backlog, background=backlog)
                self._check()
            learning.run(self._commit, False, background=False)

    def free_expired(self, go_on: Callable[[], bool]) -> None:
        """After `run`, free all who have expired, for a worker that is about to end."""
        while go_on() and self._sweep(at_rest=True):
            pass

    def _learn(self, chunk: Chunk) -> None:
        self.model.learn()
        self._uncommitted.append(chunk._replace(batch=_NO_EVENTS))

    def _commit(self, backlog: bool) -> None:
        if backlog and not (self._overdue() or self.model.commit_is_due):
            return
        if chunks := self._uncommitted:
            changes = self.model.take_changes(self._committing.wait)
            self._uncommitted, self._last_commit = [], time.monotonic()
            self._committing.run(self._write, changes, chunks, background=backlog)
        elif not backlog:
            self._committing.wait()

    def _write(self, changes: Changes, chunks: list[Chunk]) -> None:
        rejections = [found for chunk in chunks for found in chunk.rejections]
        self.model.commit(changes, chunks[-1].progress, rejections)
        progress = Progress.decode(chunks[-1].progress)
        self.metrics.committed(changes.globals, progress, [chunk.sent for chunk in chunks])
        for chunk in chunks:
            self.metrics.count_recommended(chunk.origins)
        self.on_commit(progress)

    def _check(self) -> None:
        """Raise what the other threads have met, and now and then look at Redis."""
        self._learning.check()
        self._committing.check()
        if time.monotonic() - self._last_check > _CHECK_SECONDS:
            self._last_check = time.monotonic()
            self._learning.run(self._on_idle)
            self.store.primary.check_primary()
            self.metrics.redis_memory = check_memory(self.store.primary)

    def _on_idle(self) -> None:
        """Commit what a stalled fetch left waiting, or notice a Redis that went back in time."""
        if self._uncommitted:
            self._commit(backlog=True)
            return
        self._sweep(at_rest=time.monotonic() - self._last_commit > _REST_SECONDS)
        if self._overdue():
            self._committing.run(self.model.check_token)

    def _sweep(self, *, at_rest: bool) -> bool:
        """Free some who have expired, while no event awaits its commit. Returns if it looked."""
        self._committing.wait()
        if not self.model.sweep(_SWEPT_AT_A_CHECK, at_rest=at_rest):
            return False
        if self.model.has_changes:
            self.model.commit(changes := self.model.take_changes(self._committing.wait), None, [])
            self.metrics.freed(changes.globals)
        return True

    def _overdue(self) -> bool:
        return time.monotonic() - self._last_commit > _COMMIT_SECONDS
