"""A worker's life: learn while it leads, stand by when not, and try again after any fault."""

import gc
import logging
import threading
import time
from contextlib import ExitStack, closing
from copy import deepcopy

from livefactors.errors import LivefactorsError, UnavailableError
from livefactors.events.decoder import Decoder
from livefactors.jit import logging_if_compiling
from livefactors.kafka.fetch import Fetcher
from livefactors.kafka.group import Group
from livefactors.kafka.topics import TopicSnapshot
from livefactors.status import open_transaction, paused_topic
from livefactors.store.commit import Commit
from livefactors.store.durability import ask_for_snapshot
from livefactors.store.progress import Progress
from livefactors.store.server import check_memory
from livefactors.store.store import ConflictError, ModelHeader, Store
from livefactors_worker.budget import ChunkTooLargeError
from livefactors_worker.cache import CachedModel
from livefactors_worker.config import WorkerConfig
from livefactors_worker.consumer import BatchConsumer
from livefactors_worker.drift import differences, lacking_topics, mappings_for
from livefactors_worker.endpoint import serve
from livefactors_worker.health import Health
from livefactors_worker.metrics import Metrics
from livefactors_worker.monitor import TopicMonitor
from livefactors_worker.offsets import OffsetTracker
from livefactors_worker.resume import resume
from livefactors_worker.session import LeaderSession
from livefactors_worker.start import open_model, warm_up

log = logging.getLogger(__name__)

_FIRST_RETRY, _SLOWEST_RETRY = 0.1, 2.0
_MOST_PATIENCE = 60.0
_COMPILING = "Compiling the learner. That takes half a minute, and is kept on disk."


def run_worker(config: WorkerConfig, stop: threading.Event) -> None:
    """Run until `stop` is set. A server that is down at the start is an error; later it is not."""
    with ExitStack() as stack:
        Worker(config, stop, stack).run()
    log.info("Stopped.")


class Worker:
    def __init__(self, config: WorkerConfig, stop: threading.Event, stack: ExitStack) -> None:
        self._config, self._stop, topics = config, stop, list(config.topics)
        self._store = store = stack.enter_context(Store(config.store))
        self._monitor = monitor = stack.enter_context(closing(TopicMonitor(config.kafka, topics)))
        if config.until_caught_up and monitor.trouble:
            raise LivefactorsError(monitor.trouble)
        self._health = Health(monitor)
        self._metrics = Metrics(store.name, monitor, self._health)
        address = stack.enter_context(serve(config.settings, self._metrics, self._health))
        head = open_model(store, config)
        meta = head.meta
        log.info("Model %r. Metrics are at http://%s/metrics", store.name, address)
        for difference in differences(config, head.progress):
            log.warning("%s", difference)

        group = Group(config.kafka, store.name, meta.id, topics, config.settings.takeover_seconds)
        self._group, self._model_id = stack.enter_context(closing(group)), meta.id
        self._progress: Progress | None = None
        """Known to be stored, in this session."""
        self._model = CachedModel(store, int(config.settings.cache_mb * 1e6), self._metrics)
        self._failing_since: float | None = None
        self._patience = config.settings.takeover_seconds
        with logging_if_compiling(logging.INFO, _COMPILING):
            warm_up(meta.settings)
        gc.freeze()  # a full collection of numba's objects would hold a commit up

    def run(self) -> None:
        while not self._done():
            try:
                self._lead() if self._group.is_leader else self._stand_by()
            except ChunkTooLargeError:
                continue
            except UnavailableError as error:
                self._wait_out(error)
        if self._config.until_caught_up:
            first = self._monitor.first
            for partition, stable_end in first.stable_ends.items():
                if stable_end < first.ends[partition]:
                    log.warning("%s", open_transaction(partition, stable_end))

    def _lead(self) -> None:
        """Store where a session begins, and run it. The new token fences off any earlier leader."""
        config, store, monitor, metrics = self._config, self._store, self._monitor, self._metrics
        metrics.learning, self._progress = True, None
        gc.collect()  # the last session's error and its frames hold one another, and its buffers
        head, now = self._head(), monitor.look()
        with closing(Fetcher(config.kafka, now.topics)) as fetcher:
            head, tracker = self._claim(head, now, fetcher)
            self._model.load(head)
            mappings = mappings_for(config, head.progress)
            decoders = {name: Decoder(mapping) for name, mapping in mappings.items()}
            consumer = BatchConsumer(fetcher, decoders, tracker, now.stable_ends, metrics)
            metrics.resumed(head.globals, head.progress)
            if not consumer.behind:
                self._committed(head.progress)
            session = LeaderSession(consumer, self._model, store, metrics, self._committed)
            session.run(lambda: self._go_on() and monitor.latest.topics == now.topics)
            if config.until_caught_up and self._caught_up():
                session.free_expired(self._is_wanted)

    def _claim(
        self, head: ModelHeader, now: TopicSnapshot, fetcher: Fetcher
    ) -> tuple[ModelHeader, OffsetTracker]:
        config, store = self._config, self._store
        has_new_topics = config.topics.keys() - head.progress.topics.keys()
        resume(head, config, now, self._monitor.starts(now), fetcher)
        skip, salt = config.settings.skip_rejects, head.meta.salt
        tracker = OffsetTracker(head.progress, store.tombstones(), salt, skip_rejects=skip)
        head.meta.settings, commit = head.meta.settings_with(config.model), Commit(store)
        commit.put_header(head)
        token = commit.apply(head.token)
        if has_new_topics:  # replay mends any loss, but only from a stored beginning
            ask_for_snapshot(store)
        return head._replace(token=token, progress=deepcopy(head.progress)), tracker

    def _stand_by(self) -> None:
        self._group.changed.clear()
        if self._group.is_leader is False:
            self._metrics.learning = False
            self._model.release()
        progress = self._head().progress
        self._monitor.check()
        self._metrics.learning, self._progress, self._failing_since = False, progress, None
        trouble = self._monitor.trouble
        if self._group.is_leader is False:
            self._health.report(trouble or "Standing by: another worker learns.", ready=not trouble)
        elif self._health.ready:
            self._health.report("Joining the group again.", ready=False)
        if not self._group.is_leader and not self._done():
            self._group.changed.wait(0.5)

    def _wait_out(self, error: UnavailableError) -> None:
        """Pause before the next try. A worker that keeps failing lets another have one."""
        self._progress, now = None, time.monotonic()
        self._health.report(str(error), ready=False)
        if isinstance(error, ConflictError) or self._failing_since is None:
            self._failing_since = now
        failing = now - self._failing_since
        if failing > self._patience:
            self._group.step_back()
            # If the fault is everyone's, they should not take it in turns to load the model.
            self._patience = max(min(2 * self._patience, _MOST_PATIENCE), self._patience)
            self._failing_since = None
        self._stop.wait(min(max(failing, _FIRST_RETRY), _SLOWEST_RETRY))

    def _head(self) -> ModelHeader:
        head = self._store.find()
        if head is None or head.meta.id != self._model_id or not head.meta.ready:
            raise LivefactorsError(
                f"Model {self._store.name!r} was dropped or replaced, or Redis lost it. Start the "
                "worker again to carry on with the new model, or to learn one from the topics."
            )
        self._metrics.redis_memory = check_memory(self._store.primary)
        self._health.progress = deepcopy(head.progress)
        self._monitor.others = lacking_topics(self._config, head.progress)
        return head

    def _committed(self, progress: Progress) -> None:
        self._progress = self._health.progress = progress
        self._failing_since, self._patience = None, self._config.settings.takeover_seconds
        offsets = progress.offsets().items()
        self._group.publish({p: offset for p, offset in offsets if p.topic in progress.reading})

    def _go_on(self) -> bool:
        self._monitor.check(tolerate_outage=True)  # fetches have a time-out of their own
        if progress := self._progress:
            trouble = self._monitor.trouble or self._pause(progress)
            trouble = trouble or self._health.stall(progress.reading)
            learning = f"Learning from {', '.join(self._config.topics)}."
            self._health.report(trouble or learning, ready=not trouble)
        return bool(self._group.is_leader) and not self._done()

    def _done(self) -> bool:
        self._health.beat()
        if self._group.failure:
            raise self._group.failure
        return self._stop.is_set() or (self._config.until_caught_up and self._caught_up())

    def _is_wanted(self) -> bool:
        self._health.beat()
        return bool(self._group.is_leader) and not self._stop.is_set()

    def _caught_up(self) -> bool:
        if (progress := self._progress) is None or not self._is_ours(progress):
            return False
        positions = progress.positions()
        for partition, end in self._monitor.first.stable_ends.items():
            if partition not in positions or positions[partition].offset < end:
                return False
        if pause := self._pause(progress):
            raise LivefactorsError(pause)
        return True

    def _is_ours(self, progress: Progress) -> bool:
        """Whether the stored offsets were written with this worker's topic settings."""
        if self._metrics.learning:
            return True
        return self._group.is_leader is False and all(
            name in progress.topics and progress.topics[name].mapping == mapping.fingerprint()
            for name, mapping in mappings_for(self._config, progress).items()
        )

    @staticmethod
    def _pause(progress: Progress) -> str | None:
        paused = (name for name in progress.reading if progress.topics[name].paused)
        return next(map(paused_topic, paused), None)
