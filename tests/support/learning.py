"""Learns straight into Redis, for tests that need commits but no Kafka."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

from livefactors.events.batch import Batch
from livefactors.model.learner import Learner
from livefactors.model.settings import ModelSettings
from livefactors.store.commit import Commit
from livefactors.store.meta import Meta
from livefactors.store.progress import Progress
from livefactors.store.settings import StoreSettings
from livefactors.store.store import Store


class LiveModel:
    """A new model, to which each `learn` adds one commit."""

    def __init__(self, url, name, **settings):
        self.url, self.name = url, name
        self.store = Store(StoreSettings(url, name))
        self.learner = Learner(ModelSettings(**settings))
        self._items = 0
        commit = Commit(self.store)
        commit.add("SET", self.store.keys.meta, Meta.new(self.learner.settings).encode())
        commit.add("SET", self.store.keys.progress, Progress().encode())
        commit.put_rows(self.learner.take_changes(), 0)
        self.token = commit.apply(None)

    def learn(self, batch):
        self.learner.learn(batch)
        return self.commit()

    def restart(self, cache_bytes=np.inf):
        """Go on from what Redis holds, as a new worker would."""
        head, rows = self.store.head(), self.learner.format
        stored = self.store.learner_rows(head)

        def fetch(ids, visitors):
            return self.store.users(ids, rows, visitors)

        self.learner = Learner(head.meta.settings, stored, fetch, cache_bytes)
        self.token, self._items = head.token, len(stored.items)
        return self

    def commit(self):
        commit = Commit(self.store)
        commit.put_rows(self.learner.take_changes(), self._items)
        self.token = commit.apply(self.token)
        self._items = len(self.learner.items)
        return self


def events(count, users=40, items=60, seed=0, start=1e9):
    """Ratings and clicks by users u0, u1… of items i0, i1…, a second apart."""
    random = np.random.default_rng(seed)
    who, what = random.integers(users, size=count), random.integers(items, size=count)
    stars = np.where(who % 2 == what % 2, 4.0, 2.0) + random.integers(-1, 2, count)
    ratings = np.where(random.random(count) < 0.3, np.nan, stars)
    ids = [f"u{n}" for n in who], [f"i{n}" for n in what]
    return Batch.of(*ids, ratings, start + np.arange(count))


def contents(store):
    """Every key of a model, by its name within the model."""
    readers = {
        b"string": lambda key: client.get(key),
        b"list": lambda key: client.lrange(key, 0, -1),
        b"set": lambda key: client.smembers(key),
        b"hash": lambda key: client.hgetall(key),
        b"stream": lambda key: client.xrange(key),
    }
    with store.primary.client() as client:
        keys = set(client.scan_iter(store.keys.prefix + "*", 10_000))
        cut = len(store.keys.prefix)
        return {key.decode()[cut:]: readers[client.type(key)](key) for key in keys}


def learned(store):
    """The keys that two copies of one model share."""
    own = ("meta", "token", "changes", "retired-version", "retired-changes")
    return {name: value for name, value in contents(store).items() if name not in own}


@contextmanager
def meanwhile(step):
    """Run `step(0)`, `step(1)`… in a thread until the block ends, and raise what it raised."""
    stop = threading.Event()

    def run():
        for number in itertools.count():
            step(number)
            if stop.is_set():
                return

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run)
        try:
            yield
        finally:
            stop.set()
            running.result()
