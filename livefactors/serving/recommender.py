"""What apps call."""

import math
from collections.abc import Iterable, Iterator
from itertools import batched
from typing import TYPE_CHECKING, Any, Literal, Self

from livefactors.events.ids import Id
from livefactors.model import score
from livefactors.model.rows import DISLIKED, PURCHASED, REPEATS
from livefactors.serving.arguments import Asked, checked_id, checked_ids, checked_pair
from livefactors.serving.filters import Where
from livefactors.serving.following import AliasFollower
from livefactors.serving.results import Estimate, Reason, Scored, Seen
from livefactors.store.forking import no_forks
from livefactors.store.keys import VisitorId
from livefactors.store.reader import Reader
from livefactors.store.settings import StoreSettings
from livefactors.store.store import IsAliasError, Store

if TYPE_CHECKING:
    from livefactors.serving.lists import ListServer

Order = Literal["interest", "rating", "trending", "newest"]
_PAIRS_A_READ = 2000
_USERS_A_READ = 64
_NOBODY = ""  # no event has an empty id


class Recommender:
    """Reads one model from Redis. Make one for each process, and share it between threads.

    It needs neither Kafka nor a running worker, and writes nothing. An id is text; an integer or a
    UUID is taken as its text.

    Args:
        redis: A redis://, rediss:// or redis+sentinel:// URL.
        model: The model's name, or an alias. Then each call goes to its user's arm, and follows a
            switch as soon as the new model is warm.

    Raises:
        LivefactorsError: From any call, if there is no such model or an argument is wrong.
        UnavailableError: Its subclass, while Redis is away. A later call may work.

    >>> with Recommender(REDIS, MODEL) as model:
    ...     len(model.recommend("scifi-fan-1"))
    10
    """

    def __init__(self, redis: str = "redis://localhost:6379", model: str = "default") -> None:
        self._store = Store(StoreSettings(redis, model))
        self._list_server: ListServer | None = None
        self._alias: AliasFollower | None = None
        try:
            self._reader = Reader(self._store)
        except IsAliasError:
            self._alias = AliasFollower(self._store, lambda arm: Recommender(redis, arm))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the refreshing thread and close the connections, as leaving a `with` block does."""
        if self._list_server:
            self._list_server.close()
        if self._alias:
            self._alias.close()
        self._store.primary.close()

    @property
    def model(self) -> str:
        """The name that this was opened with."""
        return self._store.name

    def arm(self, user: Id | None = None, visitor: Id | None = None) -> Recommender:
        """The reader of the model that serves this person: itself, unless it reads an alias.

        With neither a user nor a visitor, it is the arm with the largest share.

        >>> Recommender(REDIS, MODEL).arm("scifi-fan-1").model == MODEL
        True
        """
        if self._alias is None:
            return self
        person = visitor if user is None else user
        return self._alias.arm(None if person is None else checked_id(person))

    def arms(self) -> dict[str, float]:
        """Each model that is being served, with its share of the users. They add up to 1.

        >>> Recommender(REDIS, MODEL).arms() == {MODEL: 1}
        True
        """
        return dict(self._alias.routes.alias.shares) if self._alias else {self.model: 1.0}

    def predict(self, user: Id, item: Id) -> float:
        """The rating that a user would give an item, within the scale that the model has met.

        An unknown user or item gets a fallback from the mean and biases: `estimate` tells when.

        >>> model = Recommender(REDIS, MODEL)
        >>> 1 <= model.predict("scifi-fan-1", "scifi-3") <= 5
        True
        """
        shared, users, items = self.arm(user)._reader.pairs([checked_id(user)], [checked_id(item)])
        return float(score.predict(shared, users[0], items[0]))

    def estimate(self, user: Id, item: Id) -> Estimate:
        """The rating that `predict` gives, with whether the model knows the user and the item.

        >>> estimate = Recommender(REDIS, MODEL).estimate("a stranger", "scifi-3")
        >>> estimate.known_user, estimate.known_item, estimate.fallback
        (False, True, True)
        """
        shared, users, items = self.arm(user)._reader.pairs([checked_id(user)], [checked_id(item)])
        counts = users["events"][0], items["events"][0], shared["ratings"]
        return Estimate(float(score.predict(shared, users[0], items[0])), *map(bool, counts))

    def predict_many(self, pairs: Iterable[tuple[Id, Id]]) -> list[float]:
        """The rating that `predict` gives for each (user, item) pair, in order, in few reads.

        >>> model = Recommender(REDIS, MODEL)
        >>> len(model.predict_many([("scifi-fan-1", "scifi-3"), ("scifi-fan-2", "scifi-3")]))
        2
        """
        checked, ratings = list(map(checked_pair, pairs)), []
        if self._alias:
            return self._alias.in_arms(
                [user for user, _ in checked],
                lambda arm, rows: arm.predict_many(checked[row] for row in rows),
            )
        for some in batched(checked, _PAIRS_A_READ, strict=False):
            users, items = zip(*some, strict=True)
            ratings += score.predict(*self._reader.pairs(users, items)).tolist()
        return ratings

    def recommend(
        self,
        user: Id | None = None,
        n: int = 10,
        *,
        visitor: Id | None = None,
        where: Where | None = None,
        recent: Iterable[Id] = (),
        exclude: Iterable[Id] = (),
        candidates: Iterable[Id] | None = None,
        by: Order = "interest",
        include_seen: bool = False,
        bought: bool | None = None,
        explore: float = 0.0,
    ) -> list[Scored]:
        """The items that a user is most likely to pick next.

        Args:
            user: Whom the list is for. With no user, visitor or `recent`, it is a newcomer's.
            n: The most items to return.
            visitor: Someone who has not logged in. Beside a `user`, it counts only if the model
                has not met that user.
            where: What items' fields must be. A value means "is, or holds", and a list "any of".
                The operators are `any`, `not`, `lt`, `lte`, `gt` and `gte`, as in
                `{"genres": ["Comedy", "Drama"], "price": {"lt": 50}}`. An item that lacks the
                field passes only `not`. A field that the model has never held is an error.
            recent: Items just picked, latest last. They count as if the model had already
                learned them for this user: clicks of a moment ago, or a cart.
            exclude: Items to leave out.
            candidates: Choose only among these. One that the model has not met is scored too.
            by: "rating" ranks by predicted rating, which is then the score. "trending" and
                "newest" are the same for everyone, but for what they have seen.
            include_seen: Rank the user's own items too, by how likely they are to return to them.
            bought: True lists only what the user has bought, and False none of that.
            explore: The share of the list, from 0 to 1, that goes to items which few have tried.

        Returns:
            (item, score) pairs, best first: fewer than `n` only if no eligible item is left.

        >>> model = Recommender(REDIS, MODEL)
        >>> best = model.recommend(recent=["scifi-3"], candidates=["scifi-3", "scifi-4"])
        >>> [item for item, score in best]
        ['scifi-4']
        """
        asked = Asked.checked(
            n, exclude, candidates, by, include_seen, bought, recent, explore, where
        )
        return self.arm(user, visitor)._lists.recommend([self._person(user, visitor)], asked)[0]

    def recommend_many(
        self,
        users: Iterable[Id],
        n: int = 10,
        *,
        where: Where | None = None,
        exclude: Iterable[Id] = (),
        candidates: Iterable[Id] | None = None,
        by: Order = "interest",
        include_seen: bool = False,
        bought: bool | None = None,
        explore: float = 0.0,
    ) -> list[list[Scored]]:
        """The list that `recommend` gives for each of `users`, in order, in few reads.

        >>> model = Recommender(REDIS, MODEL)
        >>> [len(best) for best in model.recommend_many(["scifi-fan-1", "scifi-fan-2"], n=3)]
        [3, 3]
        """
        ids = checked_ids(users)
        asked = Asked.checked(n, exclude, candidates, by, include_seen, bought, (), explore, where)
        if self._alias:
            return self._alias.in_arms(
                ids, lambda arm, rows: arm._lists_for([ids[n] for n in rows], asked)
            )
        return self._lists_for(ids, asked)

    def similar(
        self,
        item: Id,
        n: int = 10,
        *,
        where: Where | None = None,
        exclude: Iterable[Id] = (),
        candidates: Iterable[Id] | None = None,
    ) -> list[Scored]:
        """The items most like one item.

        Args:
            item: The item to compare with. It is never in the list.
            n: The most items to return.
            where: What the listed items' fields must be, as in `recommend`.
            exclude: Items to leave out.
            candidates: Choose only among these.

        Returns:
            (item, score) pairs, best first. The list is empty if the model has not met `item`.

        >>> model = Recommender(REDIS, MODEL)
        >>> len(model.similar("scifi-3", n=5)), model.similar("unheard of")
        (5, [])
        """
        asked = Asked.checked(n, [item, *checked_ids(exclude)], candidates, where=where)
        return self._lists.similar(checked_id(item), asked)

    def explain(
        self, user: Id | None, item: Id, *, visitor: Id | None = None, recent: Iterable[Id] = ()
    ) -> list[Reason]:
        """What raises an item in the list that `recommend` gives for the same arguments.

        Returns:
            Reasons, strongest first. There may be none, if nothing speaks for the item.

        >>> model = Recommender(REDIS, MODEL)
        >>> best = model.recommend(recent=["scifi-3"])[0].item
        >>> "scifi-3" in [reason.item for reason in model.explain(None, best, recent=["scifi-3"])]
        True
        """
        name = self._person(user, visitor)
        return self.arm(user, visitor)._lists.explain(
            name, checked_id(item), Asked.checked(recent=recent)
        )

    def item(self, item: Id) -> dict[str, Any] | None:
        """An item's catalogue fields: empty if it has none, and None if the model has not met it.

        >>> model = Recommender(REDIS, MODEL)
        >>> model.item("scifi-3")["title"], model.item("unheard of")
        ('Scifi story 3', None)
        """
        return self._lists.items([checked_id(item)], fresh=True)[0]

    def items(self, items: Iterable[Id]) -> list[dict[str, Any] | None]:
        """What `item` gives for each, from the copy that made the last list, with no Redis read.

        >>> model = Recommender(REDIS, MODEL)
        >>> best = model.recommend(n=2, where={"genres": "horror"})
        >>> ["horror" in fields["genres"] for fields in model.items(item for item, _ in best)]
        [True, True]
        """
        return self._lists.items(checked_ids(items), fresh=False)

    def history(self, user: Id | None = None, *, visitor: Id | None = None) -> list[Seen]:
        """What a user or visitor has rated or clicked, latest first: at least the last 5,000 items.

        >>> model = Recommender(REDIS, MODEL)
        >>> model.history("scifi-fan-1")[0].times >= 1, model.history("a stranger")
        (True, [])
        """
        if self._alias:
            return self.arm(user, visitor).history(user, visitor=visitor)
        _, history, usages = self._reader.profiles([self._person(user, visitor)]).users[0]
        ids = self._store.ids_of(history["item"].tolist())
        return [
            Seen(
                item,
                None if math.isnan(rating) else float(f"{rating:.7g}"),  # as it was before float32
                1 + (usage & REPEATS),
                bool(usage & PURCHASED),
                bool(usage & DISLIKED),
            )
            for item, rating, usage in zip(
                ids, history["rating"].tolist(), usages.tolist(), strict=True
            )
        ][::-1]

    def users(self) -> Iterator[str]:
        """Every user's id, once each and in no order. One who arrives meanwhile may be missed.

        Visitors are not listed.

        >>> "scifi-fan-1" in Recommender(REDIS, MODEL).users()
        True
        """
        given: set[str] = set()
        if self._alias:
            yield from self._alias.users()
            return
        for ids in self._reader.user_ids():
            yield from (fresh := set(ids) - given)
            given |= fresh

    def refresh(self) -> None:
        """Bring this process's copy of the items up to the latest commit, and wait until it is.

        Call it at start-up, so that no request pays for the first load, or for compiling.

        >>> Recommender(REDIS, MODEL).refresh()
        """
        for arm in self._alias.follow().arms.values() if self._alias else [self]:
            arm._lists.refresh()

    def _lists_for(self, ids: list[str], asked: Asked) -> list[list[Scored]]:
        groups = (ids[at : at + _USERS_A_READ] for at in range(0, len(ids), _USERS_A_READ))
        return [best for group in groups for best in self._lists.recommend(group, asked)]

    def _is_there(self) -> bool:
        return self._store.primary.mget(self._store.keys.globals)[0] is not None

    def _person(self, user: Id | None, visitor: Id | None) -> str:
        name = _NOBODY if user is None else checked_id(user)
        if visitor is None:
            return name
        anonymous = VisitorId(checked_id(visitor))
        return name if name and self.estimate(name, "").known_user else anonymous

    @property
    def _lists(self) -> ListServer:
        """Made at first use, so that a process that only predicts never loads numba."""
        if self._alias:
            return self.arm()._lists
        if self._list_server is None:
            with no_forks:
                from livefactors.serving.lists import ListServer

                self._list_server = self._list_server or ListServer(self._store, self._reader)
        return self._list_server
