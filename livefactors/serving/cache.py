"""Keeps the replica of the items fresh: requests do small refreshes, and a thread does the rest."""

import logging
import math
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from livefactors.errors import LivefactorsError, UnavailableError
from livefactors.serving.replica import ItemReplica
from livefactors.store import follow, retired
from livefactors.store.forking import renew_now_and_after_fork
from livefactors.store.layout import Layout
from livefactors.store.reader import Profiles, Reader
from livefactors.store.store import ConflictError, Store

ROWS_A_REQUEST = 10_000
"""A request that would have to read more item rows leaves them to the thread."""
REFRESH_SHARE = 0.2
"""The share of the time that requests' refreshes may take, and again that the thread's may."""
BURST_SECONDS = 0.25
"""What either may take at once after a quiet spell, whatever the share."""
POLL_SECONDS = 1.0
"""How often the thread looks for changes that no request has fetched."""
_SECONDS_TO_AWAIT_POLL = 0.1

log = logging.getLogger("livefactors")


class Cache:
    def __init__(self, store: Store, reader: Reader) -> None:
        self._store, self._reader = store, reader
        self._replica: ItemReplica | None = None
        self._request_budget, self._thread_budget = _Budget(), _Budget()
        self.behind = False
        """Whether the replica waits for a large refresh."""
        self._failure = ""
        renew_now_and_after_fork(self)

    def renew(self) -> None:
        self._refreshing, self._retiring = threading.Lock(), threading.Lock()
        self._polling = False
        self._wake: threading.Event | None = None  # of the thread, while there is one

    def close(self) -> None:
        wake, self._wake = self._wake, None
        if wake:
            wake.set()

    def replica(self, seen: Profiles, *, latest: bool = False) -> ItemReplica:
        """The replica to use with these users. Only its item rows may be older than they are."""
        replica = self._current(seen, latest)
        if self._wake is None:
            self._wake = wake = threading.Event()
            arguments = weakref.ref(self), wake
            threading.Thread(None, _poll, "livefactors-refresh", arguments, daemon=True).start()
            if self.behind:
                wake.set()
        return replica

    @property
    def last_used(self) -> ItemReplica | None:
        return self._replica

    def _current(self, seen: Profiles, latest: bool) -> ItemReplica:
        replica = self._held(seen.layout)
        if replica and replica.token != seen.token and not latest:
            self._refresh_a_little(seen.layout)
            replica = self._held(seen.layout)
        if latest or not replica:
            with self._refreshing:
                replica = self._held(seen.layout)
                if not replica or (latest and replica.token != seen.token):
                    replica = self._refresh(seen.layout)
        if replica.retired_version != seen.retired_version:
            with self._retiring:
                if replica.retired_version != seen.retired_version:
                    self._follow_retired(replica)
        return replica

    def _held(self, layout: Layout) -> ItemReplica | None:
        held = self._replica
        return held if held and held.layout.id == layout.id else None

    def _refresh_a_little(self, layout: Layout) -> None:
        if self.behind or not self._request_budget.allows():
            return
        # Another request's refresh is not waited for. The thread's is, or a lone caller's list
        # would be out of date now and then.
        if self._refreshing.acquire(timeout=_SECONDS_TO_AWAIT_POLL * self._polling):
            try:
                with self._request_budget.spending(time.monotonic):
                    self._refresh(layout, ROWS_A_REQUEST)
            except follow.TooManyRowsError, UnavailableError:
                self.behind = True
                if wake := self._wake:
                    wake.set()
            finally:
                self._refreshing.release()

    def _refresh(self, layout: Layout, max_rows: float = math.inf) -> ItemReplica:
        store, replica, changes = self._store, self._held(layout), None
        # A migration can give readers more fields, which only a new load brings.
        if replica and (replica.layout.item, replica.layout.globals) == (
            layout.item,
            layout.globals,
        ):
            options = {"max_rows": max_rows, "stage": replica.stage}
            changes = follow.items_since(store, layout, replica.token, replica.ids, **options)
            if not changes and follow.was_undone(store, replica.token):
                self._replica = None  # its item numbers may now mean other items
        if not replica or not changes:
            replica = ItemReplica(layout)
            options = {"max_rows": max_rows, "stage": replica.stage}
            if not (changes := follow.all_items(store, layout.id, layout, **options)):
                raise ConflictError(
                    f"The items of model {store.name!r} were replaced while they were read, "
                    "or some have been deleted. Try again."
                )
            replica.retire(*_all_hidden(store, replica))
        replica.patch(changes, lambda ids: store.read(store.keys.fields, ids))
        self._replica, self.behind = replica, False
        return replica

    def _follow_retired(self, replica: ItemReplica) -> None:
        changes = retired.hidden_since(self._store, replica.retired_version)
        replica.retire(*(changes or _all_hidden(self._store, replica)))

    def _poll_once(self) -> None:
        try:
            if self._store.token() is None:  # there is no model, which requests will report
                return
            seen = self._reader.profiles([])
            self._polling = True
            self._current(seen, latest=False)
            self._polling = False
            if self.behind and self._thread_budget.allows():
                # Only its CPU time counts: its waiting holds up no request.
                with self._refreshing, self._thread_budget.spending(time.thread_time):
                    self._refresh(seen.layout)
            self._failure = ""
        except Exception as error:  # the thread must outlive anything, or lists would freeze
            if str(error) != self._failure:
                unexpected = not isinstance(error, LivefactorsError)
                log.warning("Cannot refresh the items: %s", error, exc_info=unexpected)
            self._polling, self._failure = False, str(error)


def _poll(reference: weakref.ref[Cache], wake: threading.Event) -> None:
    """The thread. It ends when its cache is closed, or is no longer in use."""
    while True:
        wake.wait(POLL_SECONDS)
        wake.clear()
        if (cache := reference()) is None or cache._wake is not wake:
            return
        cache._poll_once()
        del cache


def _all_hidden(store: Store, replica: ItemReplica) -> tuple[bytes | None, dict[str, bool]]:
    version, items = retired.hidden_items(store)
    return version, {item: item in items for item in items ^ replica.retired}


class _Budget:
    def __init__(self) -> None:
        self._spent_until = -math.inf

    def allows(self) -> bool:
        return time.monotonic() >= self._spent_until

    @contextmanager
    def spending(self, clock: Callable[[], float]) -> Iterator[None]:
        start, before = time.monotonic(), clock()
        try:
            yield
        finally:
            saved_since = max(self._spent_until, start - BURST_SECONDS / REFRESH_SHARE)
            self._spent_until = saved_since + (clock() - before) / REFRESH_SHARE
