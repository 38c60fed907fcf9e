"""One turn at learning: from the stored offsets until the first doubt.

A turn holds everything that is cached. Whatever goes wrong, it is thrown away whole, and the
next turn starts from what Redis holds.
"""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass

import msgspec

from livefactors.events.decoder import Decoder
from livefactors.kafka.fetch import Fetcher
from livefactors.store.commit import Commit
from livefactors.store.progress import Progress
from livefactors.store.store import Head, Store
from livefactors.worker.intake import Intake
from livefactors.worker.ledger import Ledger
from livefactors.worker.logs import RejectionLog
from livefactors.worker.metrics import Metrics
from livefactors.worker.pipeline import Pipeline
from livefactors.worker.plan import Plan
from livefactors.worker.resume import Resume
from livefactors.worker.survey import Survey, View

log = logging.getLogger(__name__)

_TEND_EVERY = 1.0


@dataclass
class Turn:
    plan: Plan
    store: Store
    survey: Survey
    metrics: Metrics
    go_on: Callable[[], bool]
    committed: Callable[[Progress], None]
    """Called, from any thread, when all that was read so far is known to be stored."""

    def run(self, head: Head) -> None:
        view = self.survey.look()
        head, ledger = self._claim(head, view)
        decoders = {name: Decoder(mapping) for name, mapping in self.plan.topics.items()}
        cache_bytes = int(self.plan.settings.cache_mb * 1e6)
        with ExitStack() as stack:
            fetcher = stack.enter_context(closing(Fetcher(self.plan.kafka, view.topics)))
            intake = Intake(fetcher, decoders, ledger, view.ends, self.metrics)
            pipeline = Pipeline(self.store, head, cache_bytes, self.metrics, self.committed)
            stack.callback(pipeline.close)
            self.metrics.resumed(head.globals, head.progress)
            if not intake.behind:
                self.committed(head.progress)
            self._learn(intake, pipeline, view)

    def _learn(self, intake: Intake, pipeline: Pipeline, view: View) -> None:
        rejections, tended = RejectionLog(), time.monotonic()
        while self.go_on() and self.survey.latest().topics == view.topics:
            if chunk := intake.take():
                pipeline.learn(chunk)
                rejections.note(chunk.rejections)
            intake.receive(timeout=0 if chunk and chunk.more_to_come else 0.1)
            pipeline.check()
            if time.monotonic() - tended > _TEND_EVERY:
                tended = time.monotonic()
                pipeline.tend()
                self.store.server.check_primary()
                self.metrics.redis_memory = self.store.check_memory()
        pipeline.finish()

    def _claim(self, head: Head, view: View) -> tuple[Head, Ledger]:
        """Store where this turn begins. The new token fences off any earlier learner."""
        plan, store = self.plan, self.store
        resume = Resume(head.progress, view, self.survey.starts(view), plan.settings.skip_gaps)
        resume.topics(plan.topics, head.meta.history, plan.start_time)
        ledger = Ledger(
            head.progress,
            store.tombstones(),
            head.meta.salt,
            skip_rejects=plan.settings.skip_rejects,
        )
        meta = msgspec.structs.replace(head.meta, settings=head.meta.settings_with(plan.model))
        progress = ledger.progress.encode()
        commit = Commit(store)
        commit.add("MSET", store.keys.meta, meta.encode(), store.keys.progress, progress)
        token = commit.apply(head.token)
        return head._replace(meta=meta, token=token, progress=Progress.decode(progress)), ledger
