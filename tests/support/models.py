"""A learner in memory, read as a reader of Redis would read it."""

import numpy as np
import pyarrow as pa

from livefactors.events.batch import Batch
from livefactors.files.events import read_events
from livefactors.model import score
from livefactors.model.learner import Learner
from livefactors.model.ranking.lists import Request
from livefactors.model.settings import ModelSettings
from livefactors.offline.evaluation.streaming import evaluate_stream


class InMemory(Learner):
    def __init__(self, *batches, **settings):
        super().__init__(ModelSettings(**settings))
        for batch in batches:
            self.learn(batch)

    def user(self, name):
        return self.users.rows[self._known(self.users.ids, name)].copy()

    def item(self, name):
        return self.items[self._known(self.item_ids, name)].copy()

    def profile(self, name):
        return self.users.profile(self._known(self.users.ids, name))

    def history(self, name):
        return self.profile(name).history.copy()

    def predict(self, user, item):
        return float(score.predict(self.globals[0], self.user(user), self.item(item)))

    def recommend(self, name, **asked):
        listed = self.list_maker().recommend(self.profile(name), Request(**asked))
        return self.item_ids.texts(np.array(listed.numbers, int))

    def state(self):
        return self._state[0].copy()

    def summary(self):
        return score.summary(self.globals)

    def assert_finite(self):
        rows = self.take_changes()
        for table in (rows.globals, rows.state, rows.items, rows.users.rows):
            for field in table.dtype.names:
                assert np.isfinite(table[field]).all(), field
        assert not np.isinf(rows.users.histories["rating"]).any()

    @staticmethod
    def _known(ids, name):
        count = len(ids)
        (number,) = ids.number(pa.array([name]))
        assert number < count, f"{name} is unknown"
        return number


def read(path):
    with read_events([path]) as files:
        return Batch.concat(list(files.batches()))


def measures(batch, probes=2000, **settings):
    """What `evaluate` reports."""
    return evaluate_stream(InMemory(**settings), lambda: [batch], len(batch), probes).measures


def rmse(predictions, ratings):
    return float(np.sqrt(np.nanmean((predictions - ratings) ** 2)))


def first_stage(learner, user):
    """Each item's score by the public fields alone, in numpy."""
    items, users = learner.items, learner.users
    scores = score.trending(learner.globals[0], items["trend_counts"], items["trend_clock"])
    if user in (names := users.ids.texts(np.arange(len(users)))):
        scores += items["interest"] @ users.rows[names.index(user)]["interest"]
    return dict(zip(learner.item_ids.texts(np.arange(len(items))), scores.tolist(), strict=True))
