"""The cached items, while the model and its Redis change underneath."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from livefactors.errors import UnavailableError
from livefactors.serving import Recommender, cache
from livefactors.store import follow
from livefactors.store.commit import Commit
from livefactors.store.dropping import drop, stored_meta
from livefactors.store.retired import set_retired
from livefactors.store.store import NoSuchModelError
from tests.support import redis_servers
from tests.support.learning import LiveModel, events, meanwhile
from tests.support.servers import RedisServer
from tests.support.waiting import wait_until


def everything(reader):
    return reader.recommend("u1", 10_000), reader.recommend("u2", by="rating"), reader.similar("i1")


def assert_fresh(reader, live):
    assert everything(reader) == everything(Recommender(live.url, live.name))


def test_a_patched_replica_equals_one_that_is_loaded_anew(redis_url, model):
    live, random = LiveModel(redis_url, model), np.random.default_rng(0)
    reader = Recommender(redis_url, model)
    for round_ in range(12):
        for step in range(random.integers(1, 4)):
            live.learn(
                events(random.choice([1, 30, 900]), items=200 * round_ + 5, seed=round_ + step)
            )
        assert_fresh(reader, live)


def test_a_reader_that_the_log_has_left_behind_reloads(redis_url, model):
    live = LiveModel(redis_url, model).learn(events(300))
    everything(reader := Recommender(redis_url, model))
    live.learn(events(300, items=90, seed=1)).learn(events(1, seed=2))
    with live.store.primary.client() as client:
        client.xtrim(live.store.keys.changes, 1, approximate=False)
    assert_fresh(reader, live)


@pytest.mark.parametrize("between_log_reads", [1500, 10**6])
def test_a_worker_that_outruns_the_reader_is_still_caught(
    redis_url, model, monkeypatch, between_log_reads
):
    monkeypatch.setattr(follow, "_ROWS_A_READ", 1000)
    monkeypatch.setattr(follow, "_ROWS_BETWEEN_LOG_READS", between_log_reads)
    live = LiveModel(redis_url, model).learn(events(3000, items=3000))
    read, states = live.store.primary.mget, {}

    def read_then_commit(*arguments):
        values = read(*arguments)
        live.learn(events(1500, items=4000, seed=len(states) + 1))
        states[live.token] = live.learner.items.tobytes()
        return values

    monkeypatch.setattr(live.store.primary, "mget", read_then_commit)
    changes = follow.all_items(live.store, live.store.head().meta.id, live.learner.format)
    items = np.zeros(len(changes.new_ids), live.learner.format.item)
    for numbers, rows in changes.patches:
        items[numbers] = rows
    assert len(states) > 1
    assert items.tobytes() == states[changes.token]


def test_threads_never_see_items_of_two_commits(redis_url, model, monkeypatch):
    monkeypatch.setattr(cache, "REFRESH_SHARE", 1.0)
    live = LiveModel(redis_url, model).learn(events(20_000, items=5000))
    rows, reader = live.store.learner_rows(live.store.head()), Recommender(redis_url, model)
    rows.globals["mean"], rows.globals["highest"] = 0, 1e9

    def give_every_item_one_rating(round_):
        rows.items["bias"] = 10 + round_
        commit = Commit(live.store)
        commit.put_rows(rows, len(rows.items))
        live.token = commit.apply(live.token)

    def watch(_):
        met = set()
        while len(met) < 4:
            ratings = {score for _, score in reader.recommend(n=5000, by="rating")}
            assert len(ratings) == 1
            met |= ratings

    give_every_item_one_rating(0)
    with meanwhile(give_every_item_one_rating), ThreadPoolExecutor(3) as pool:
        list(pool.map(watch, range(3)))


def test_slow_refreshes_get_their_share_of_time_and_retiring_never_waits(
    redis_url, model, monkeypatch
):
    live = LiveModel(redis_url, model).learn(events(300))
    everything(reader := Recommender(redis_url, model))
    reader.close()
    monkeypatch.setattr(cache, "POLL_SECONDS", 3600)
    clock, items_since = SimpleNamespace(now=0.0, refreshing=0.0), follow.items_since

    def slowly(*arguments, **options):
        if arguments[0].name == model:  # other tests' readers may still be polling
            clock.now, clock.refreshing = clock.now + 1, clock.refreshing + 1
        return items_since(*arguments, **options)

    monkeypatch.setattr(cache, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(follow, "items_since", slowly)
    for round_ in range(100):
        live.learn(events(1, items=1000, seed=round_))
        best = reader.recommend("u1")[0].item
        set_retired(live.store, [best], retired=True)
        assert best not in dict(reader.recommend("u1"))
        set_retired(live.store, [best], retired=False)
        clock.now += 0.5
    assert clock.refreshing / clock.now == pytest.approx(cache.REFRESH_SHARE, abs=0.02)
    reader.refresh()
    assert_fresh(reader, live)


def test_a_model_dropped_and_made_again_in_another_shape(redis_url, model):
    live = LiveModel(redis_url, model).learn(events(300))
    everything(reader := Recommender(redis_url, model))
    drop(live.store, stored_meta(live.store))
    with pytest.raises(NoSuchModelError):
        reader.predict("u1", "i1")
    live = LiveModel(redis_url, model, ranking=False).learn(events(300, items=20, seed=1))
    assert_fresh(reader, live)
    assert reader.predict("u1", "i1") == Recommender(redis_url, model).predict("u1", "i1")


def test_redis_killed_and_back_with_an_older_snapshot(tmp_path):
    with RedisServer(tmp_path) as server:
        live = LiveModel(server.url, "m").learn(events(300))
        earlier = everything(reader := Recommender(server.url, "m"))
        redis_servers.client(server).save()
        live.learn(events(300, items=90, seed=1))
        assert everything(reader) != earlier
        server.kill()
        with pytest.raises(UnavailableError):
            reader.predict("u1", "i1")
        server.start()
        assert everything(reader) == earlier


def test_a_fail_over_needs_no_new_recommender(tmp_path):
    with redis_servers.replicated(tmp_path) as servers:
        live = LiveModel(servers.url, "m").learn(events(300))
        earlier = everything(reader := Recommender(servers.url, "m"))
        replica = redis_servers.client(servers.replica)
        wait_until(lambda: replica.get(live.store.keys.token) == live.token)
        servers.primary.kill()
        sentinel = redis_servers.client(servers.sentinel)
        wait_until(
            lambda: (
                sentinel.sentinel_get_master_addr_by_name("primary", return_responses=True)[1]
                == servers.replica.port
            )
        )
        assert everything(reader) == earlier


def test_a_reader_needs_only_read_rights(tmp_path):
    users = {"user app": "on >secret ~{m}:* +@read +eval_ro +@connection"}
    with RedisServer(tmp_path, config=users) as server:
        live = LiveModel(server.url, "m").learn(events(300))
        everything(reader := Recommender(f"redis://app:secret@{server.address}", "m"))
        set_retired(live.learn(events(30, seed=1)).store, ["i2"], retired=True)
        assert_fresh(reader, live)
