"""Watches the topics from the side: their partitions, and where each one ends."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Sequence

from livefactors.errors import LivefactorsError, UnavailableError
from livefactors.events.partition import Partition
from livefactors.kafka.settings import KafkaSettings
from livefactors.kafka.topics import NO_LEADER, Topics, TopicSnapshot

log = logging.getLogger(__name__)

_INTERVAL = 1.0
_STALE_AFTER = 3.0


class TopicMonitor:
    """Looks once a second, on its own thread, so that lag is true whatever the worker is doing."""

    def __init__(self, settings: KafkaSettings, names: Sequence[str]) -> None:
        self.others: Collection[str] = ()
        """More topics to watch, as far as they exist and are allowed."""
        self.on_look: Callable[[TopicSnapshot], None] = lambda _: None
        self.trouble: str | None = None
        """What keeps some of the topics from being read."""
        self._settings, self._names = settings, names
        self._cluster: Topics | None = None
        self._looking, self._closed = threading.Lock(), threading.Event()
        self._failure: LivefactorsError | None = None
        self._answered = 0.0
        self.first = self.latest = self.look()
        threading.Thread(target=self._watch, name="monitor", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def check(self, *, tolerate_outage: bool = False) -> None:
        """Raise the last look's error, if it had one."""
        failure = self._failure
        if failure and not (tolerate_outage and isinstance(failure, UnavailableError)):
            raise type(failure)(str(failure))

    @property
    def fresh(self) -> bool:
        return self._failure is None and self.silence() < _STALE_AFTER

    def fresh_ends(self) -> dict[Partition, int]:
        """Nothing, unless Kafka has answered in the last few seconds."""
        return self.latest.ends if self.fresh else {}

    def silence(self) -> float:
        return time.monotonic() - self._answered

    def look(self) -> TopicSnapshot:
        with self._looking:
            try:
                self._cluster = cluster = self._cluster or Topics(self._settings)
                snapshot = cluster.snapshot(self._names, optional=self.others)
                self.trouble = self._trouble(cluster, snapshot)
            except LivefactorsError as error:
                self._failure = error
                if self._cluster is not None:  # the client never bootstraps a second time
                    self._cluster.close()
                self._cluster = None
                raise
            self.latest, self._answered, self._failure = snapshot, time.monotonic(), None
            self.on_look(snapshot)
            return snapshot

    def starts(self, snapshot: TopicSnapshot) -> dict[Partition, int]:
        with self._looking:
            if self._cluster is None:
                raise UnavailableError(str(self._failure))
            return self._cluster.starts(snapshot.ends)

    def _trouble(self, cluster: Topics, snapshot: TopicSnapshot) -> str | None:
        for name in self._names:
            if name not in snapshot.topics:
                return cluster.missing(name)
            if NO_LEADER in snapshot.topics[name].leaders:
                return f"Some partitions of {name!r} have no leader. Check the brokers."
        return None

    def _watch(self) -> None:
        while not self._closed.wait(_INTERVAL):
            try:
                self.look()
            except LivefactorsError:
                continue  # kept for `check`
            except Exception:  # the thread must outlive it, or lag would stay unknown
                log.exception("Looking at the topics has failed.")
        if self._cluster is not None:
            self._cluster.close()
