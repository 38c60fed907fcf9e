"""What a worker measures. `collector.py` names it for Prometheus."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from livefactors.events.attribution import Origin, OriginLabels
from livefactors.events.partition import Partition
from livefactors.model.rows import RowArray
from livefactors.store.progress import Progress
from livefactors.store.server import Memory
from livefactors_worker.health import Health
from livefactors_worker.monitor import TopicMonitor

STAGES = ("fetch", "decode", "merge", "load", "learn", "collect", "commit")


class Histogram:
    """Takes a whole array at once, which prometheus-client's own cannot."""

    def __init__(self, bounds: Sequence[float]) -> None:
        self.bounds = np.array(bounds, np.float64)
        self.totals = np.zeros(len(bounds) + 1, np.int64), 0.0

    def observe(self, values: NDArray[np.number]) -> None:
        counts, total = self.totals
        counts = counts + np.bincount(self.bounds.searchsorted(values), minlength=len(counts))
        self.totals = counts, total + float(values.sum())


class LastCommit(NamedTuple):
    """The model as of one commit."""

    globals: RowArray
    progress: Progress
    time: float


class Lag(NamedTuple):
    records: float
    seconds: float


class Metrics:
    def __init__(self, model: str, monitor: TopicMonitor, health: Health) -> None:
        self.model, self.health, self._monitor = model, health, monitor
        self.learning = False
        self.stored: LastCommit | None = None
        self.redis_memory: Memory | None = None
        self.stage_seconds = dict.fromkeys(STAGES, 0.0)
        self.latency = Histogram(
            [0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600, 3600]
        )
        self.batch_size = Histogram([4**power for power in range(11)])
        self.recommended: dict[Origin, int] = {}
        """Events that this process has committed, by the list that they name."""
        self._labels = OriginLabels()
        self._current_at: dict[Partition, float] = {}
        """All that was sent to a partition before this time is stored."""

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.stage_seconds[stage] += time.perf_counter() - began

    def resumed(self, shared: RowArray, progress: Progress) -> None:
        # A session that never gets to commit an event must not look like progress.
        self.stored = LastCommit(shared, progress, self.stored.time if self.stored else time.time())

    def freed(self, shared: RowArray) -> None:
        """A commit of no record has changed the counts."""
        if self.stored:
            self.stored = self.stored._replace(globals=shared)

    def committed(
        self, shared: RowArray, progress: Progress, sent: list[dict[Partition, NDArray[np.float64]]]
    ) -> None:
        self.stored = LastCommit(shared, progress, now := time.time())
        times = np.concatenate([[], *(column for chunk in sent for column in chunk.values())])
        self.latency.observe(np.maximum(now - times, 0))
        self.batch_size.observe(np.array([len(times)]))
        for chunk in sent:
            for partition, column in chunk.items():
                self._current_at[partition] = float(column[-1])

    def count_recommended(self, origins: Mapping[Origin, int]) -> None:
        counts = dict(self.recommended)  # a scrape may be reading the old one
        for origin, count in origins.items():
            label = self._labels.of(origin)
            counts[label] = counts.get(label, 0) + count
        self.recommended = counts

    def lags(self, progress: Progress) -> dict[Partition, Lag]:
        """NaN where Kafka has not lately said where the partition ends."""
        ends, offsets, now = self._monitor.fresh_ends(), progress.offsets(), time.time()
        lags = dict.fromkeys(offsets, Lag(math.nan, math.nan))
        for partition, end in ends.items():
            if not (records := max(end - offsets.get(partition, 0), 0)):
                self._current_at[partition] = now - self._monitor.silence()
            seconds = max(now - self._current_at.setdefault(partition, now), 0) if records else 0
            lags[partition] = Lag(records, seconds)
        return lags
