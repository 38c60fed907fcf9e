"""The console: its files, and the two routes that only it uses."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.resources import files
from itertools import islice, takewhile
from typing import Any

from starlette.responses import Response

from livefactors.errors import LivefactorsError
from livefactors.http import schema
from livefactors.http.models import Models
from livefactors.model.score import summary
from livefactors.serving import Recommender

MAX_SAMPLES = 240
MAX_MATCHES = 8
SEARCH_SECONDS = 1.0
"""For users, and again for items."""
_ITEMS_A_STEP = 2000
_MEDIA_TYPES = {
    "html": "text/html",
    "css": "text/css",
    "js": "text/javascript",
    "svg": "image/svg+xml",
}
_PAGE_HEADERS = {
    # Nothing is fetched from outside, and no script runs but these files.
    "content-security-policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
}


def pages() -> dict[str, Callable[[], Response]]:
    """What gives each file, by its path."""

    def giving(content: bytes, media_type: str) -> Callable[[], Response]:
        def console() -> Response:
            return Response(content, headers=_PAGE_HEADERS, media_type=media_type)

        return console

    return {
        "/" if file.name == "index.html" else f"/console/{file.name}": giving(
            file.read_bytes(), media_type
        )
        for file in files(__name__).iterdir()
        if (media_type := _MEDIA_TYPES.get(file.name.rpartition(".")[2]))
    }


class Console:
    def __init__(self, models: Models) -> None:
        self._models = models
        self._curves: dict[str, _Curve] = {}

    def sample(self) -> None:
        """Extend the served models' curves, so that they reach back to this process's start."""
        with suppress(LivefactorsError):
            known, arms = self._curves, self._models.served.arms()
            self._curves = {name: known.get(name) or _Curve() for name in arms}
            for name, curve in self._curves.items():
                curve.extend(self._measures(name))

    def overview(self, query: schema.Query) -> dict[str, Any]:
        """What Redis alone can tell, which is quick."""
        arms = self._models.get(query.model).arms()
        curves = {name: self._curves.get(name, _Curve()).samples for name in arms}
        return {
            "problem": self._models.problem,
            "arms": arms,
            "curves": {name: [*curve, self._measures(name)] for name, curve in curves.items()},
        }

    def search(self, query: schema.SearchQuery) -> dict[str, Any]:
        """Users and items whose id or title holds the text. In a large model it may miss some."""
        model, text = self._models.get(query.model).arm(), query.text.casefold()
        users = (user for user in _briefly(model.users()) if text in user.casefold())
        found = sorted(islice(users, MAX_MATCHES))
        if not text:  # what the console starts with
            return {"users": found, "models": self._models.names()}
        items = (
            (item, title)
            for item, title in _briefly(self._titles(model))
            if text in item.casefold() or text in str(title or "").casefold()
        )
        titles = dict(islice(items, MAX_MATCHES))
        # A whole id is always found, and comes first.
        exact = model.estimate(query.text, query.text)
        if (fields := model.item(query.text)) or exact.known_item:
            titles = {query.text: (fields or {}).get("title")} | titles
        return {
            "users": list(dict.fromkeys([query.text] * exact.known_user + found)),
            "items": [{"item": item, "title": title} for item, title in titles.items()],
        }

    def _measures(self, model: str) -> dict[str, float]:
        totals = self._models.store(model).head().globals[0]
        counts = {name: int(totals[name]) for name in ("users", "items")}
        events = int(totals["ratings"] + totals["clicks"])
        return {"time": time.time(), "events": events, **counts, **summary(totals)}

    def _titles(self, model: Recommender) -> Iterator[tuple[str, Any]]:
        store = self._models.store(model.model)
        for first in range(0, int(store.head().globals["items"][0]), _ITEMS_A_STEP):
            ids = store.item_ids(first, first + _ITEMS_A_STEP)
            for item, fields in zip(ids, model.items(ids), strict=True):
                yield item, (fields or {}).get("title")


class _Curve:
    """Samples from moments at which the model had moved. The longer it runs, the sparser."""

    def __init__(self) -> None:
        self.samples: list[dict[str, float]] = []
        self._seconds_apart = 0.2

    def extend(self, sample: dict[str, float]) -> None:
        last = self.samples[-1] if self.samples else {"events": -1, "time": -math.inf}
        if sample["events"] < last["events"]:  # the model was restored, or made again
            self.samples = []
        if (
            sample["events"] != last["events"]
            and sample["time"] >= last["time"] + self._seconds_apart
        ):
            self.samples = [*self.samples, sample]
        if len(self.samples) >= MAX_SAMPLES:
            self.samples, self._seconds_apart = self.samples[::2], 2 * self._seconds_apart


def _briefly[Entry](entries: Iterator[Entry]) -> Iterator[Entry]:
    deadline = time.monotonic() + SEARCH_SECONDS
    yield from takewhile(lambda _: time.monotonic() < deadline, entries)
