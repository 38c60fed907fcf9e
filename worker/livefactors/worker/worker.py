"""A worker's life: learn when chosen, stand by when not, and try again after any fault."""

import gc
import logging
import threading
import time
from contextlib import ExitStack, closing

from livefactors.errors import LivefactorsError, UnavailableError
from livefactors.kafka.group import Group
from livefactors.store.progress import PAUSE_AFTER_REJECTS, Progress
from livefactors.store.store import Head, Store
from livefactors.worker.endpoint import serve
from livefactors.worker.health import Health
from livefactors.worker.metrics import Metrics
from livefactors.worker.plan import Plan
from livefactors.worker.start import open_model, warm_up
from livefactors.worker.survey import Survey
from livefactors.worker.turn import Turn

log = logging.getLogger(__name__)

_FIRST_RETRY, _SLOWEST_RETRY = 0.05, 2.0
_REJOIN_AFTER_SILENCE = 30.0


def run_worker(plan: Plan, stop: threading.Event) -> None:
    """Run until `stop` is set. A server that is down at the start is an error; later it is not."""
    with ExitStack() as stack:
        store = stack.enter_context(Store(plan.store))
        survey = stack.enter_context(closing(Survey(plan.kafka, list(plan.topics))))
        if plan.until_caught_up and (trouble := survey.first.trouble):
            raise LivefactorsError(trouble)
        health = Health(survey)
        metrics = Metrics(store.name, survey, health)
        address = stack.enter_context(serve(plan.settings, metrics, health))
        meta = open_model(store, plan).meta
        log.info("Model %r. Metrics are at http://%s/metrics", store.name, address)

        takeover = plan.settings.takeover_seconds
        group = Group(plan.kafka, store.name, meta.id, list(plan.topics), takeover)
        stack.callback(group.close)
        warm_up(meta.settings)
        gc.freeze()  # a full collection of numba's objects would hold a commit up
        Worker(plan, meta.id, store, survey, group, metrics, stop).run()
    log.info("Stopped.")


class Worker:
    def __init__(
        self,
        plan: Plan,
        model_id: str,
        store: Store,
        survey: Survey,
        group: Group,
        metrics: Metrics,
        stop: threading.Event,
    ) -> None:
        self._plan, self._model_id, self._stop = plan, model_id, stop
        self._store, self._survey, self._group = store, survey, group
        self._metrics, self._health = metrics, metrics.health
        self._goal = survey.first.ends
        self._progress: Progress | None = None
        """Known to be stored, in this turn."""

    def run(self) -> None:
        retry = _FIRST_RETRY
        while not self._done():
            began = time.monotonic()
            try:
                self._learn() if self._group.chosen else self._stand_by()
            except UnavailableError as error:
                self._progress = None
                self._health.report(str(error), ready=False)
                if self._survey.silence() > _REJOIN_AFTER_SILENCE:
                    self._group.rejoin()
                lasted = time.monotonic() - began > 5 * _SLOWEST_RETRY
                retry = _FIRST_RETRY if lasted else min(2 * retry, _SLOWEST_RETRY)
                self._stop.wait(retry)

    def _learn(self) -> None:
        self._metrics.learning, self._progress = True, None
        Turn(
            self._plan, self._store, self._survey, self._metrics, self._go_on, self._committed
        ).run(self._head())

    def _stand_by(self) -> None:
        self._group.changed.clear()
        self._metrics.learning, self._progress = False, self._head().progress
        trouble = self._survey.latest().trouble
        if self._group.chosen is False:
            self._health.report(trouble or "Standing by: another worker learns.", ready=not trouble)
        elif self._health.ready:
            self._health.report("Joining the group again.", ready=False)
        if not self._group.chosen and not self._done():
            self._group.changed.wait(0.5)

    def _head(self) -> Head:
        head = self._store.find()
        if head is None or head.meta.id != self._model_id or not head.meta.ready:
            raise LivefactorsError(
                f"Model {self._store.name!r} was dropped or replaced, or Redis lost it. Start the "
                "worker again to carry on with the new model, or to learn one from the topics."
            )
        self._metrics.redis_memory = self._store.check_memory()
        return head

    def _committed(self, progress: Progress) -> None:
        self._progress = progress
        self._group.publish(progress.offsets())

    def _go_on(self) -> bool:
        if progress := self._progress:
            trouble = self._survey.latest().trouble or self._pause(progress)
            learning = f"Learning from {', '.join(self._plan.topics)}."
            self._health.report(trouble or learning, ready=not trouble)
        return bool(self._group.chosen) and not self._done()

    def _done(self) -> bool:
        self._health.beat()
        if self._group.failure:
            raise self._group.failure
        return self._stop.is_set() or (self._plan.until_caught_up and self._caught_up())

    def _caught_up(self) -> bool:
        if (progress := self._progress) is None or not self._is_ours(progress):
            return False
        if pause := self._pause(progress):
            raise LivefactorsError(pause)
        offsets = progress.offsets()
        return all(offsets.get(partition, -1) >= end for partition, end in self._goal.items())

    def _is_ours(self, progress: Progress) -> bool:
        """Whether a learner has set out from here with this worker's settings."""
        if self._metrics.learning:
            return True
        return self._group.chosen is False and all(
            name in progress.topics and progress.topics[name].mapping == mapping.fingerprint()
            for name, mapping in self._plan.topics.items()
        )

    @staticmethod
    def _pause(progress: Progress) -> str | None:
        for name in progress.reading:
            if progress.topics[name].paused:
                return (
                    f"Topic {name!r} is paused after {PAUSE_AFTER_REJECTS:,} bad records in a row "
                    "(see `livefactors rejected`). Start the worker with --fields, --types or "
                    "--click-topic to read them again, or with --skip-rejects to pass over them."
                )
        return None
