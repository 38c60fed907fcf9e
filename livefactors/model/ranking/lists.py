"""The one place that makes a list, for `evaluate` and `Recommender` alike."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from livefactors.jit import entry_point, logging_if_compiling
from livefactors.model import score
from livefactors.model.ranking import queries
from livefactors.model.ranking.network import new_ranker
from livefactors.model.ranking.similar import similar
from livefactors.model.ranking.tables import (
    TAG_SLOTS,
    Query,
    RankingModel,
    Workspace,
    new_tag_index,
)
from livefactors.model.rows import (
    HISTORY_ENTRY,
    PURCHASED,
    REPEATS,
    USAGE,
    RowArray,
    RowFormat,
    layout_of,
)
from livefactors.model.transfer import Profile

Order = Literal["interest", "rating", "trending", "newest"]
Mask = NDArray[np.bool_]
Entry = Callable[[RankingModel, Workspace, Query], int]

NO_MASK: Mask = np.zeros(0, bool)
_NO_ITEMS = np.zeros(0, np.int32)
_USUAL_NAMED, _USUAL_LENGTH = 6000, 256
_COMPILING = "Compiling the code that makes lists. That takes half a minute, and is kept on disk."
_SCANS = queries.by_rating, queries.by_newest
_spare = threading.local()


@dataclass(slots=True)
class Request:
    """-1 stands for an item that the model has not met."""

    n: int = 10
    by: Order = "interest"
    include_seen: bool = False
    bought: bool | None = None
    recent: Sequence[int] = ()
    exclude: Sequence[int] = ()
    candidates: Sequence[int] | None = None
    """Each only once."""
    allowed: Mask = field(default_factory=lambda: NO_MASK)
    explore: float = 0.0


class Listed(NamedTuple):
    numbers: list[int]
    scores: list[float]


class ListMaker:
    """Holds views of a model's arrays, so it is good only until they grow."""

    def __init__(
        self, model: RankingModel, hidden: Mask = NO_MASK, scanned: RowArray | None = None
    ) -> None:
        """`scanned` is a copy of the items as `RowFormat.scanned`, which is quicker to go over."""
        self.model, self._hidden, self._for_scans = model, hidden, model
        if scanned is not None:
            self._for_scans = model._replace(items=scanned, blank=np.zeros(1, scanned.dtype))
        self.ranking = "interest" in model.items.dtype.names
        self._factors = model.items.dtype["factors"].shape[0]
        self._layout = layout_of(model.items.dtype)

    def recommend(self, profile: Profile, request: Request) -> Listed:
        listed, _ = self.run(self._entry(request.by), profile, request)
        if request.by == "rating" or (request.by == "interest" and not self.ranking):
            listed = self._with_ratings(profile.user, listed)
        if request.explore and not request.bought:
            listed = self._with_new_items(profile, request, listed)
        return listed

    def similar(self, number: int, request: Request) -> Listed:
        history = np.array([(number, np.nan)], HISTORY_ENTRY)
        # Rating factors say next to nothing of what an item is like.
        vector = self.model.items[number]["interest"] if self.ranking else np.zeros(1)
        vector = vector / (np.linalg.norm(vector) + 1e-6)
        return self._run(similar, request, history, np.zeros(1, USAGE), vector, 0.0)[0]

    def run(self, entry: Entry, profile: Profile, request: Request) -> tuple[Listed, Workspace]:
        """The workspace is this thread's, and holds the list's working until its next."""
        user, history, usages = profile
        recent = [number for number in request.recent if number >= 0]
        if entry is queries.by_rating:
            vector = score.rating_vector(user)
        elif request.by == "interest" and self.ranking:
            vector = user["interest"]
            if recent:
                latest = list(dict.fromkeys(reversed(recent)))
                vector = score.steered(vector, self.model.items["interest"][latest])
        else:
            vector = 0.0
        idle = 0.0
        if recent:
            history, usages = _with_recent(history, usages, recent)
        elif len(history) and "last_time" in (user.dtype.names or ()):
            idle = max(self.model.globals[0]["clock"] - user["last_time"], 0.0)
        return self._run(entry, request, history, usages, vector, idle)

    @classmethod
    def warm_up(cls, rows: RowFormat) -> None:
        """Load or compile the code behind every kind of list."""
        arrays = np.zeros(1, rows.globals), np.zeros(1, rows.item), new_ranker(0), new_tag_index()
        maker = cls(RankingModel.of(*arrays), scanned=np.zeros(1, rows.scanned))
        entries: list[Entry] = [similar, queries.by_rating, queries.by_newest, queries.by_promise]
        for entry in entries + [queries.by_ranker, queries.by_first_stage] * maker.ranking:
            if not maker._code(entry)[0].overloads:
                history, usages = np.zeros(1, HISTORY_ENTRY), np.zeros(1, USAGE)
                maker._run(entry, Request(0), history, usages, 0.0, 0.0, quietly=True)

    def _entry(self, by: Order) -> Entry:
        if by == "newest":
            return queries.by_newest
        if by == "rating" or not self.ranking:
            return queries.by_rating
        has_ranker = self.model.sampler[0]["pool_size"] > 0
        return queries.by_ranker if by == "interest" and has_ranker else queries.by_first_stage

    def _run(
        self,
        entry: Entry,
        request: Request,
        history: NDArray[np.void],
        usages: NDArray[np.uint16],
        vector: object,
        idle: float,
        *,
        quietly: bool = False,
    ) -> tuple[Listed, Workspace]:
        barred = np.array(request.exclude, np.int32) if len(request.exclude) else _NO_ITEMS
        given = _NO_ITEMS if request.candidates is None else np.array(request.candidates, np.int32)
        has_given = request.candidates is not None
        if request.bought:  # so that no other item need be looked at
            purchases = history["item"][usages & PURCHASED > 0]
            given = np.intersect1d(given, purchases) if has_given else purchases
            given, has_given = given[given < len(self.model.items)], True
        length = min(request.n, len(self.model.items) + 1)
        work = self._workspace(len(history) + len(barred), length)
        bought = 0 if request.bought is None else 1 if request.bought else -1
        seen = request.include_seen or bought > 0
        work.request[0] = vector, idle, length, seen, bought, has_given
        query = Query(history, usages, self._hidden, request.allowed, barred, given)
        code, model = self._code(entry)
        is_quiet = code.overloads or quietly
        with nullcontext() if is_quiet else logging_if_compiling(logging.WARNING, _COMPILING):
            count = code(model, work, query)
        return Listed(work.numbers[:count].tolist(), work.scores[:count].tolist()), work

    def _code(self, entry: Entry) -> tuple[Any, RankingModel]:
        """The compiled entry point, and the model to give it."""
        if entry in _SCANS and self._for_scans is not self.model:
            return entry_point(entry, self._layout + " scanned"), self._for_scans
        return entry_point(entry, self._layout), self.model

    def _workspace(self, named: int, length: int) -> Workspace:
        items = len(self.model.items)
        if named > _USUAL_NAMED or length > _USUAL_LENGTH:
            return Workspace.sized(self._factors, items, named, length)
        spares: dict[int, Workspace] = _spare.__dict__  # type: ignore[assignment]
        work = spares.get(self._factors)
        if work is None or len(work.places) < TAG_SLOTS + items:
            sizes = 2 * items, _USUAL_NAMED, _USUAL_LENGTH
            work = spares[self._factors] = Workspace.sized(self._factors, *sizes)
        return work

    def _with_ratings(self, user: np.void, listed: Listed) -> Listed:
        """Items are ordered before their ratings are clipped, or the top would be one large tie."""
        shared = self.model.globals[0]
        ratings = np.array(listed.scores) + score.user_offset(shared, user)
        return Listed(listed.numbers, ratings.clip(shared["lowest"], shared["highest"]).tolist())

    def _with_new_items(self, profile: Profile, request: Request, listed: Listed) -> Listed:
        """New items take evenly spaced places, and those places' scores."""
        count = len(listed.numbers)
        promising, _ = self.run(queries.by_promise, profile, request)
        new = promising.numbers[: int(request.explore * count + 0.5)]
        numbers = [number for number in listed.numbers if number not in new][: count - len(new)]
        for n, number in enumerate(new, 1):
            numbers.insert(n * count // len(new) - 1 - count // len(new) // 2, number)
        return Listed(numbers, listed.scores)


def _with_recent(
    history: NDArray[np.void], usages: NDArray[np.uint16], recent: list[int]
) -> tuple[NDArray[np.void], NDArray[np.uint16]]:
    """The history as it will be once those items have been picked, in that order."""
    picks, latest = Counter(recent), list(dict.fromkeys(reversed(recent)))[::-1]
    added = np.array([(number, np.nan) for number in latest], HISTORY_ENTRY)
    again = np.isin(history["item"], latest) if len(history) else NO_MASK
    before = dict(zip(history["item"][again].tolist(), usages[again].tolist(), strict=True))
    counted = [
        before.get(number, 0) & ~REPEATS
        | min((before.get(number, 0) & REPEATS) + picks[number] - (number not in before), REPEATS)
        for number in latest
    ]
    return np.concatenate([history[~again], added]), np.append(
        usages[~again], np.array(counted, USAGE)
    )
