"""What the demo shows, read from Redis and Prometheus as any application would read it."""

import math
import time
from collections import Counter
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from livefactors.errors import LivefactorsError
from livefactors.files.events import EventFiles
from livefactors.local.prometheus import PrometheusServer
from livefactors.model.score import summary
from livefactors.serving import Recommender, Scored, Seen
from livefactors.store.settings import StoreSettings
from livefactors.store.store import Store

LIST_LENGTH = 8
SCRAPE_SECONDS = 60

QUERIES = {
    "events": "sum(livefactors_events_total)",
    "lag": "sum(livefactors_consumer_lag)",
    "rmse": "sqrt(livefactors_squared_error_total / livefactors_predictions_total)",
    "recent_rmse": "livefactors_prediction_rmse",
    "recent_baseline_rmse": "livefactors_baseline_rmse",
    "recent_hit_rate": "livefactors_hit_rate",
    "recent_trending_hit_rate": "livefactors_trending_hit_rate",
    "recent_ranking_auc": "livefactors_ranking_auc",
}


class Sample(NamedTuple):
    sent: int
    read: int
    """Records past the catalogue whose outcome is stored in Redis. Below 0 until that is."""
    events: int
    users: int
    items: int
    measures: dict[str, float]


class Portrait(NamedTuple):
    user: str
    history: list[Seen]
    """The latest first."""
    recommended: list[Scored]
    similar_to: str | None
    similar: list[Scored]
    titles: dict[str, str]
    """Of those of these items that have one."""


class Watch:
    def __init__(self, settings: StoreSettings, item_records: int) -> None:
        self._store, self._item_records = Store(settings), item_records
        self._recommender = Recommender(settings.redis, settings.model)

    def close(self) -> None:
        self._recommender.close()
        self._store.primary.close()

    def sample(self, sent: int) -> Sample:
        head = self._store.head()
        totals, read = head.globals[0], sum(head.progress.offsets().values()) - self._item_records
        events = int(totals["ratings"] + totals["clicks"])
        sizes = int(totals["users"]), int(totals["items"])
        return Sample(max(sent, read), read, events, *sizes, summary(totals))

    def portrait(self, user: str) -> Portrait:
        self._recommender.refresh()
        history = self._recommender.history(user)[:LIST_LENGTH]
        recommended = self._recommender.recommend(user, LIST_LENGTH)
        latest = history[0].item if history else None
        similar = self._recommender.similar(latest, LIST_LENGTH) if latest else []
        shown = [entry[0] for entry in history] + [entry[0] for entry in recommended + similar]
        described = zip(shown, self._recommender.items(shown), strict=True)
        titles = {item: one["title"] for item, one in described if one and "title" in one}
        return Portrait(user, history, recommended, latest, similar, titles)


def typical_user(files: EventFiles) -> str:
    """The first to arrive of those who have a history, but have not yet seen all that they like."""
    counts: Counter[str] = Counter()
    for batch in islice(files.batches(50_000), 10):
        counts.update(batch.users.to_pylist())
    modest = (user for user, events in counts.items() if 20 <= events <= 30)
    return next(modest, None) or counts.most_common(1)[0][0]


def ask_prometheus(
    prometheus: PrometheusServer, events: int, pause: Callable[[], None]
) -> dict[str, float]:
    """The answers to `QUERIES`, once Prometheus has scraped the commit of the last event."""

    def answer(name: str) -> float:
        return next(iter(prometheus.query(QUERIES[name])), math.nan)

    deadline = time.monotonic() + SCRAPE_SECONDS
    while answer("events") != events or math.isnan(answer("lag")):
        if time.monotonic() > deadline:
            raise LivefactorsError(
                f"Prometheus has not scraped the worker in {SCRAPE_SECONDS} s. "
                "Check that no firewall blocks connections on loopback."
            )
        pause()
    return {name: answer(name) for name in QUERIES}
