"""Follows an alias. A thread warms each new arm before any request is sent to it."""

import logging
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from livefactors.errors import LivefactorsError
from livefactors.store.aliases import POLL_SECONDS, Alias, read_alias
from livefactors.store.forking import renew_now_and_after_fork
from livefactors.store.store import Store

if TYPE_CHECKING:
    from livefactors.serving.recommender import Recommender

log = logging.getLogger("livefactors")


class Routes(NamedTuple):
    alias: Alias
    arms: dict[str, Recommender]


class AliasFollower:
    def __init__(self, store: Store, open_model: Callable[[str], Recommender]) -> None:
        self._store, self._open = store, open_model
        self._routes = Routes(Alias({}), {})
        renew_now_and_after_fork(self)
        self.follow()
        self._start()

    def renew(self) -> None:
        self._following, self._starting = threading.Lock(), threading.Lock()
        self._switching = False
        self._stop: threading.Event | None = None  # of the thread, while there is one

    def close(self) -> None:
        stop, self._stop = self._stop, None
        if stop:
            stop.set()
        for arm in self._routes.arms.values():
            arm.close()

    @property
    def routes(self) -> Routes:
        if self._stop is None:  # after a fork or a close, nothing has been watching
            with suppress(LivefactorsError):
                self.follow()
            self._start()
        return self._routes

    def arm(self, person: str | None) -> Recommender:
        alias, arms = self.routes
        arm = arms[alias.arm(person)]
        if self._switching and not arm._is_there():  # dropped before its successor is warm
            alias, arms = self.follow()
            return arms[alias.arm(person)]
        return arm

    def in_arms[Answer](
        self, users: Sequence[str], ask: Callable[[Recommender, list[int]], list[Answer]]
    ) -> list[Answer]:
        """An answer for each user, in order. `ask` gets each arm, and its users' positions."""
        positions: dict[Recommender, list[int]] = defaultdict(list)
        for position, user in enumerate(users):
            positions[self.arm(user)].append(position)
        answers: dict[int, Answer] = {}
        for arm, own in positions.items():
            answers.update(zip(own, ask(arm, own), strict=True))
        return [answers[position] for position in range(len(users))]

    def users(self) -> Iterator[str]:
        """Those whom their own arm knows."""
        alias, arms = self.routes
        for name, arm in arms.items():
            yield from (user for user in arm.users() if alias.arm(user) == name)

    def follow(self) -> Routes:
        """Return once requests go where the alias points now."""
        with self._following:
            old = self._routes
            if (alias := read_alias(self._store)) is None:
                self._store.head()  # a model may have taken over the name
                alias = Alias({self._store.name: 1.0})
            if alias == old.alias:
                self._switching = False
                return old
            self._switching = True
            arms = {name: old.arms.get(name) or self._open(name) for name in alias.shares}
            if any(arm._list_server for arm in old.arms.values()):
                for name in arms.keys() - old.arms.keys():
                    arms[name].refresh()
            self._routes, self._switching = Routes(alias, arms), False
            for name in old.arms.keys() - arms.keys():
                old.arms[name].close()  # a request that is still using it can finish
            return self._routes

    def _start(self) -> None:
        with self._starting:
            if self._stop is None:
                self._stop = stop = threading.Event()
                arguments = weakref.ref(self), stop
                threading.Thread(None, _poll, "livefactors-alias", arguments, daemon=True).start()


def _poll(reference: weakref.ref[AliasFollower], stop: threading.Event) -> None:
    """The thread. It ends when its follower is closed, or is no longer in use."""
    failure = ""
    while not stop.wait(POLL_SECONDS) and (follower := reference()):
        try:
            follower.follow()
            failure = ""
        except Exception as error:  # the thread must outlive anything, or no switch would come
            if str(error) != failure:
                unexpected = not isinstance(error, LivefactorsError)
                log.warning("Cannot follow the alias: %s", error, exc_info=unexpected)
            failure = str(error)
        del follower
