"""Frees the keys of expired users or visitors. They count as absent already, so it never hurries.

A pass scans Redis in short steps. Whoever it finds is dropped by the learner, and so is deleted by
an ordinary commit, under the fencing token. A pass misses rows that are not stored yet, so one
more follows when the stream is `at_rest`: all is stored, and no event is on its way.
"""

from livefactors.model.learner import Learner
from livefactors.model.settings import seconds
from livefactors.store.expired import KEYS_A_SCAN, scan_expired
from livefactors.store.store import Store

_PASSES = 16  # how often a pass starts, in the time for which rows are kept
# A person has about two keys, so a pass is over before the model has grown by a quarter.
_KEYS_FOR_A_NEWCOMER = 8
_MOST_DROPPED = 30_000  # in one step, which bounds its commit


class Sweep:
    def __init__(self, store: Store, learner: Learner, *, visitors: bool) -> None:
        self._store, self._learner, self._visitors = store, learner, visitors
        keep = learner.settings.keep_visitors if visitors else learner.settings.keep_users
        self._gap = seconds(keep) / _PASSES
        self._cursor = self._allowance = 0
        self._counted = self._stored
        # The cutoffs at which the latest pass began, and the latest that began at rest.
        self._begun = self._begun_at_rest = 0.0

    def is_due(self, *, at_rest: bool = False) -> bool:
        since = self._begun_at_rest if at_rest else self._begun and self._begun + self._gap
        return bool(self._cursor or (self._cutoff > since and self._stored))

    def keep_pace(self) -> None:
        """Look at keys only as fast as the model grows, so that a backlog is hardly slowed."""
        if self.is_due():
            self.step(_KEYS_FOR_A_NEWCOMER * max(self._stored - self._counted, 0))
        self._counted = self._stored

    def step(self, keys: int, *, at_rest: bool = False) -> None:
        """Look at about this many more of Redis's keys. Small numbers add up."""
        scans, self._allowance = divmod(self._allowance + keys, KEYS_A_SCAN)
        dropped = 0
        while scans and dropped < _MOST_DROPPED and self.is_due(at_rest=at_rest):
            if not self._cursor:
                self._begun = self._cutoff
                self._begun_at_rest = self._cutoff if at_rest else self._begun_at_rest
            self._cursor, ids = scan_expired(
                self._store,
                self._learner.format,
                self._cursor,
                self._cutoff,
                visitors=self._visitors,
            )
            self._learner.users.drop_stored(ids, visitors=self._visitors)
            scans, dropped = scans - 1, dropped + len(ids)

    @property
    def _cutoff(self) -> float:
        return float(
            self._learner.globals["visitor_cutoff" if self._visitors else "user_cutoff"][0]
        )

    @property
    def _stored(self) -> int:
        return int(self._learner.globals["visitors" if self._visitors else "users"][0])
