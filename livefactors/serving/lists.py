"""Answers requests for lists: from ids to item numbers, and back. It loads numba."""

from collections.abc import Callable, Sequence

from livefactors.errors import LivefactorsError, UnavailableError
from livefactors.model import fields
from livefactors.model.ranking import reasons
from livefactors.model.ranking.lists import NO_MASK, Listed, ListMaker, Request
from livefactors.model.transfer import Profile
from livefactors.serving import columns
from livefactors.serving.arguments import Asked
from livefactors.serving.cache import Cache
from livefactors.serving.replica import UNKNOWN, ItemReplica
from livefactors.serving.results import Reason, Scored
from livefactors.store.catalogue import field_names
from livefactors.store.reader import Profiles, Reader
from livefactors.store.store import Store

_REASONS = {
    "together": "Often picked with {}",
    "taste": "Picked by people who pick {}",
    "repeat": "Has had it {}",
    "tag": "Shares {} with their items",
    "trending": "Popular now",
    "rating": "Well rated",
}


class ListServer:
    """Reads users, keeps the items fresh, and makes lists from both."""

    def __init__(self, store: Store, reader: Reader) -> None:
        self._store, self._reader, self._cache = store, reader, Cache(store, reader)

    def close(self) -> None:
        self._cache.close()

    def refresh(self) -> None:
        _, replica = self._read([], latest=True)
        ListMaker.warm_up(replica.format)
        columns.warm_up()

    def recommend(self, users: list[str], asked: Asked) -> list[list[Scored]]:
        return self._answer(users, asked, lambda call, who: list(map(call.recommend, who)))

    def similar(self, item: str, asked: Asked) -> list[Scored]:
        return self._answer([], asked, lambda call, _: [call.similar(item)])[0]

    def explain(self, user: str, item: str, asked: Asked) -> list[Reason]:
        profiles, replica = self._read([user])
        with replica.lock.reading():
            return _Call(replica, asked).explain(profiles.users[0], item)

    def items(self, ids: list[str], *, fresh: bool) -> list[fields.Fields | None]:
        replica = (not fresh and self._cache.last_used) or self._read([])[1]
        with replica.lock.reading():
            numbers = map(replica.live_number, ids)
            return [None if n == UNKNOWN else replica.catalogue.fields(n) for n in numbers]

    def _answer(
        self,
        users: list[str],
        asked: Asked,
        make: Callable[[_Call, list[Profile]], list[list[Scored]]],
    ) -> list[list[Scored]]:
        for latest in (False, True):
            profiles, replica = self._read(users, latest=latest)
            if asked.where:
                replica.catalogue.check_names(asked.where, lambda: field_names(self._store))
            with replica.lock.reading():
                found = make(_Call(replica, asked), profiles.users)
            # A list may be short only if the model has no more items, and not the replica.
            waiting = self._cache.behind and asked.candidates is None
            if not (waiting and any(len(best) < asked.n for best in found)):
                break
        return found

    def _read(self, users: list[str], *, latest: bool = False) -> tuple[Profiles, ItemReplica]:
        profiles = self._reader.profiles(users)
        try:
            return profiles, self._cache.replica(profiles, latest=latest)
        except UnavailableError:  # the model or its Redis was replaced between two reads
            profiles = self._reader.profiles(users)
            return profiles, self._cache.replica(profiles, latest=latest)


class _Call:
    """One request against one replica, whose lock must be held throughout."""

    def __init__(self, replica: ItemReplica, asked: Asked) -> None:
        self._replica, self._n = replica, asked.n
        self._unknown: list[str] = []
        self._request = Request(
            asked.n,
            asked.by,
            asked.include_seen,
            asked.bought,
            replica.numbers(asked.recent),
            [number for number in replica.numbers(asked.exclude) if number != UNKNOWN],
            None if asked.candidates is None else self._candidates(asked, asked.candidates),
            replica.catalogue.allowed(asked.where, len(replica.ids)) if asked.where else NO_MASK,
            asked.explore,
        )

    def recommend(self, profile: Profile) -> list[Scored]:
        by, layout = self._request.by, self._replica.layout
        if by == "trending" and not layout.ranking:
            raise LivefactorsError(
                "This model was made with --no-ranking, so nothing trends in it."
            )
        by_rating = by == "rating" or (by == "interest" and not layout.ranking)
        if by_rating and self._replica.ids and not self._replica.globals["ratings"]:
            raise LivefactorsError(
                "This model has learned no ratings, so it cannot rank by them. "
                + ("Leave `by` out." if layout.ranking else "Make one without --no-ranking.")
            )
        return self._named(self._replica.maker.recommend(profile, self._request))

    def similar(self, item: str) -> list[Scored]:
        if (number := self._replica.live_number(item)) == UNKNOWN:
            return []
        return self._named(self._replica.maker.similar(number, self._request))

    def explain(self, profile: Profile, item: str) -> list[Reason]:
        if not self._replica.layout.ranking:
            raise LivefactorsError(
                "This model was made with --no-ranking, so its lists go by predicted rating alone."
            )
        if (number := self._replica.live_number(item)) == UNKNOWN:
            return []
        found = reasons.causes(self._replica.maker, profile, number, self._request)
        return [self._in_words(cause, number) for cause in found]

    def _candidates(self, asked: Asked, candidates: Sequence[str]) -> list[int]:
        """All that the model has not met score alike, so one number stands for them."""
        ids = list(dict.fromkeys(candidates))
        numbers, retired = self._replica.numbers(ids), self._replica.retired
        barred = {*asked.exclude, *(() if asked.include_seen else asked.recent)}
        may_lack_fields = all(condition.negated for condition in asked.where)
        self._unknown = [
            item
            for item, number in zip(ids, numbers, strict=True)
            if number == UNKNOWN and may_lack_fields and item not in barred and item not in retired
        ]
        return [number for number in numbers if number != UNKNOWN] + [UNKNOWN] * bool(self._unknown)

    def _named(self, listed: Listed) -> list[Scored]:
        ids = self._replica.ids
        return [
            Scored(item, score)
            for number, score in zip(*listed, strict=True)
            for item in (self._unknown if number == UNKNOWN else (ids[number],))
        ][: self._n]

    def _in_words(self, cause: reasons.Cause, number: int) -> Reason:
        kind, strength, subject = cause
        catalogue = self._replica.catalogue
        if kind in ("together", "taste"):
            item = self._replica.ids[subject]
            title = catalogue.fields(subject).get("title", item)
            return Reason(kind, strength, _REASONS[kind].format(title), item)
        if kind == "tag":  # its fields may be a commit ahead of its tags
            tag = fields.tags(catalogue.fields(number)).get(subject)
            named = '{} "{}"'.format(*tag) if tag else "a tag"
            return Reason(kind, strength, _REASONS[kind].format(named))
        times = "before" if subject == 1 else f"{subject} times"
        return Reason(kind, strength, _REASONS[kind].format(times))
