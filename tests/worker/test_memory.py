"""What a worker holds, loads and commits is bounded, and is kept where it is still good."""

import random
import signal

import numpy as np
import pytest

from livefactors.events.batch import Batch
from livefactors.model.rows import HISTORY_LIMIT
from livefactors.store.forgetting import forget
from livefactors.store.store import ConflictError
from livefactors_worker.budget import ChunkTooLargeError, CommitBudget
from livefactors_worker.cache import CachedModel
from livefactors_worker.metrics import Metrics
from tests.support.learning import LiveModel, events
from tests.support.redis_servers import client
from tests.support.servers import NO_PERSISTENCE, RedisServer
from tests.support.streams import Model, Sender, Watched
from tests.support.waiting import wait_until


@pytest.fixture
def redis(tmp_path):
    with RedisServer(tmp_path / "redis", config=NO_PERSISTENCE) as server:
        yield server


def test_records_that_expand_a_thousandfold_take_little_memory(cli, kafka, topic, stored):
    one_batch = dict.fromkeys(["batch.size", "message.max.bytes"], 400_000_000)
    config = {"compression.type": "zstd", "linger.ms": 60_000} | one_batch
    sender = Sender(kafka, topic, 40, **config)
    worker = Watched(cli, "--takeover-seconds", 60).wait_until_ready()
    before = worker.memory()
    worker.process.send_signal(signal.SIGSTOP)
    record = b'{"user": "a", "item": "b", "rating": 1, "unread": "%b"}' % (b"x" * 200_000)
    for partition, count in enumerate([1500] + [40] * 39):  # 600 MB, half of it in one batch
        sender.raw(*[record] * count, partition=partition)
    worker.process.send_signal(signal.SIGCONT)
    sizes = []
    wait_until(lambda: sizes.append(worker.memory()) or stored.events() == 3060, 120)
    assert max(sizes) - before < 100e6


def test_a_backlog_of_users_with_full_histories_goes_in_bounded_commits(cli, redis, sender, model):
    at, stored = ("--redis", redis.url), Model(redis.url, model)
    sender.send(Batch.of(["u"] * HISTORY_LIMIT, [f"i{n}" for n in range(HISTORY_LIMIT)], times=1e9))
    cli("worker", "--until-caught-up", *at)
    users, keys, copying = (
        [f"u{n}" for n in range(6000)],
        stored.store.keys,
        client(redis).pipeline(),
    )
    for user in users:  # 240 MB
        copying.copy(keys.user + "u", keys.user + user).copy(
            keys.history + "u", keys.history + user
        )
    copying.execute()
    sender.send(Batch.of(users, ["i0"] * len(users), times=2e9))

    worker = Watched(cli, *at, "--cache-mb", 1)
    stored.wait_for(HISTORY_LIMIT + 6000, timeout=120)
    wait_until(lambda: worker.metric("batch_records_sum") == [6000])
    assert worker.metric("batch_records_count")[0] >= 4
    assert worker.metric("batch_records_bucket", le="4096.0") == worker.metric(
        "batch_records_count"
    )
    assert set(stored.rows(users[::100])[1].rows["events"]) == {HISTORY_LIMIT + 1}


def test_a_commit_that_redis_has_no_room_for_is_made_smaller(cli, redis, sender, model):
    at, stored, admin = ("--redis", redis.url), Model(redis.url, model), client(redis)
    everyone = [f"u{n}" for n in range(15_000)], ["a", "b"] * 7500
    sender.send(Batch.of(*everyone, 3, 1e9))
    cli("worker", "--until-caught-up", *at)
    admin.config_set("maxmemory", admin.info("memory")["used_memory"] + 2_500_000)
    sender.send(Batch.of(*everyone, 4, 1e9 + 1))
    assert "out of memory" in cli("worker", "--until-caught-up", *at, timeout=60).stderr
    stored.assert_rows(sender.sent)


def test_forgetting_users_reloads_no_items_and_leaks_nothing(cli, redis, sender, model):
    stored, admin, count = Model(redis.url, model), client(redis), 40_000
    sender.send(Batch.of(["u0", "u1"] * (count // 2), [f"i{n}" for n in range(count)], 3, 1e9))
    worker = Watched(cli, "--redis", redis.url)
    stored.wait_for(count, timeout=120)
    before, reads = worker.memory(), admin.info("stats")["keyspace_hits"]
    for seed in range(8):
        forget(stored.store, stored.store.head().meta.id, ["nobody"], {})
        sender.send(events(5, items=50_000, seed=seed))  # some are new, and are learned twice
        stored.wait_for(len(sender.sent))
    assert worker.memory() - before < 30e6
    assert admin.info("stats")["keyspace_hits"] - reads < count
    stored.assert_rows(sender.sent)


def cached(store):
    model = CachedModel(store, 0, Metrics(store.name, None, None))
    model.load(store.head())
    return model


def test_a_stale_leader_takes_no_user_from_a_later_model(redis_url, model):
    live = LiveModel(redis_url, model).learn(events(100))
    stale = cached(live.store)
    live.learn(events(500, items=5000, seed=1))
    with pytest.raises(ConflictError):
        stale.prepare(events(100, seed=2))


@pytest.mark.parametrize("seed", range(5))
def test_leaders_that_take_over_from_each_other_store_what_one_would(redis_url, model, seed):
    rng, stored = random.Random(seed), Model(redis_url, model)
    store = LiveModel(redis_url, model).store
    leaders, batches = [cached(store), cached(store)], []
    for step in range(30):
        leader = rng.choice(leaders)
        leader.load(store.head())
        leader.prepare(batch := events(rng.randrange(1, 60), items=20 * step + 1, seed=step))
        leader.learn()
        if rng.random() < 0.7:
            changes = leader.take_changes(lambda: None)
            if rng.random() < 0.7:
                leader.commit(changes, b"{}", [])
                batches.append(batch)
    stored.assert_rows(Batch.concat(batches))


@pytest.mark.parametrize("cache_bytes", [0, 10**9])
def test_changes_may_be_taken_before_the_last_are_stored(redis_url, model, cache_bytes):
    store, waiting, batches = LiveModel(redis_url, model).store, [], []
    leader = CachedModel(store, cache_bytes, Metrics(model, None, None))

    def commit_waiting():
        while waiting:
            changes, batch = waiting.pop(0)
            leader.commit(changes, b"{}", [])
            batches.append(batch)

    for step in range(24):
        if step % 6 == 0:  # a session ends, and loses all that waits
            waiting.clear()
            leader.load(store.head())
        leader.prepare(batch := events(30, items=100 + 20 * step, seed=step))
        leader.learn()
        waiting.append((leader.take_changes(commit_waiting), batch))
        if step % 6 == 2:
            commit_waiting()
    Model(redis_url, model).assert_rows(Batch.concat(batches))


@pytest.mark.parametrize("seed", range(20))
def test_any_backlog_is_cut_into_commits_within_the_bound(seed):
    rng, budget = np.random.default_rng(seed), CommitBudget()
    costs = np.repeat(rng.choice([0, 50, 1000, 40_000], 30), rng.integers(1, 30_000, 30))
    committed = learned = size = refusals = 0
    while learned < len(costs):
        chunk = costs[learned : learned + budget.chunk_rows]
        try:
            budget.charge(len(chunk), size, size := size + int(chunk.sum()))
        except ChunkTooLargeError:
            learned, size, refusals = committed, 0, refusals + 1
            assert refusals < 100
            continue
        learned += len(chunk)
        assert size <= budget.bytes
        if budget.is_due(size):
            committed, size = learned, 0
            budget.accepted()
