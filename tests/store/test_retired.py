"""Items retired by hand, items that are unavailable, and readers that follow both."""

import random

import pytest

from livefactors.errors import UnavailableError
from livefactors.serving import Recommender
from livefactors.store import retired
from livefactors.store.retired import add_availability, set_retired
from livefactors.store.transaction import Transaction
from tests.support.catalogues import unavailable_items
from tests.support.learning import LiveModel, events
from tests.support.redis_servers import client
from tests.support.servers import RedisServer


def stock(live, unavailable=(), available=()):
    transaction = Transaction(live.store)
    add_availability(transaction, live.store.keys, unavailable, available)
    live.token = transaction.apply(live.token)


def listed(reader):
    return set(dict(reader.recommend(n=100)))


def test_neither_kind_undoes_the_other(redis_url, model):
    live, chance = LiveModel(redis_url, model).learn(events(300, items=8)), random.Random(0)
    everything = listed(reader := Recommender(redis_url, model))
    ids = [*sorted(everything), 'un"met\\\n映画']
    by_hand, unavailable = set(), set()
    for _ in range(150):
        version, hidden = retired.hidden_items(live.store)
        some, hide = chance.sample(ids, chance.randint(0, 3)), chance.random() < 0.4
        if chance.random() < 0.5:
            changed = sum((item in by_hand) != hide for item in some)
            assert set_retired(live.store, some, retired=hide) == changed
            by_hand = by_hand.union(some) if hide else by_hand.difference(some)
        else:
            stock(live, *((some, []) if hide else ([], some)))
            unavailable = unavailable.union(some) if hide else unavailable.difference(some)
        assert retired.retired_items(live.store) == by_hand
        assert unavailable_items(live.store) == unavailable
        new_version, new_hidden = retired.hidden_items(live.store)
        assert new_hidden == by_hand | unavailable
        assert (new_version != version) == (new_hidden != hidden)
        if chance.random() < 0.3:
            assert listed(reader) == everything - new_hidden
            assert set(dict(reader.recommend(candidates=ids))) == set(ids) - new_hidden


def test_what_a_release_retires_is_by_hand_and_is_followed_without_a_log(redis_url, model):
    live = LiveModel(redis_url, model).learn(events(300, items=8))
    everything = listed(reader := Recommender(redis_url, model))
    set_retired(live.store, ["i0"], retired=True)
    with live.store.primary.client() as redis:
        redis.sadd(live.store.keys.retired, "i1")
        redis.set(live.store.keys.retired_version, retired.new_version())
    stock(live, ["i1", "i2"])
    stock(live, available=["i1"])
    assert retired.retired_items(live.store) == {"i0", "i1"}
    assert listed(reader) == everything - {"i0", "i1", "i2"}


def test_a_readers_cost_follows_the_change(tmp_path):
    with RedisServer(tmp_path) as server:
        live = LiveModel(server.url, "m").learn(events(300, items=8))
        set_retired(live.store, [f"old{n}" for n in range(20_000)], retired=True)
        with Recommender(server.url, "m") as reader:
            everything = listed(reader)
            client(server).config_resetstat()
            set_retired(live.store, ["i1"], retired=True)
            stock(live, ["i2"])
            assert listed(reader) == everything - {"i1", "i2"}
        assert client(server).info("stats")["total_net_output_bytes"] < 50_000


def test_availability_moves_with_its_commit_or_not_at_all(tmp_path):
    with RedisServer(tmp_path) as server:
        live = LiveModel(server.url, "m").learn(events(30))
        many = [f"i{n}" for n in range(9000)]
        client(server).config_set("maxmemory", 1)
        with pytest.raises(UnavailableError, match="memory"):
            stock(live, many)
        assert live.store.token() == live.token
        assert retired.hidden_items(live.store) == (None, set())
        client(server).config_set("maxmemory", 0)
        stock(live, many)
        assert unavailable_items(live.store) == set(many)
