import shutil
import signal

import pytest

from livefactors.local.redis import APPEND_ONLY
from livefactors.store.durability import durably
from tests.support.learning import events
from tests.support.proxy import FaultProxy
from tests.support.redis_servers import client, replicated
from tests.support.servers import RedisServer
from tests.support.streams import Model, Watched
from tests.support.waiting import wait_until


@pytest.fixture
def start(cli, sender, model):
    """Starts a worker on a private Redis, and waits until it has learned a first 1,000 events."""

    def on(url):
        worker, stored = Watched(cli, "--redis", url), Model(url, model)
        sender.send(events(1000))
        stored.wait_for(1000, timeout=120)
        return worker.wait_until_ready(), stored

    return on


def finish(worker, sender, stored):
    sender.send(events(1000, seed=9))
    stored.wait_for(len(sender.sent))
    stored.assert_rows(sender.sent)
    wait_until(worker.learning)


def test_a_commit_whose_reply_is_lost_is_applied_once(tmp_path, sender, start):
    with RedisServer(tmp_path / "redis") as redis, FaultProxy(redis.port) as proxy:
        worker, stored = start(f"redis://{proxy.address}")
        for seed in range(1, 4):
            dropped = proxy.drop_reply_after(b"EXEC")
            sender.send(events(300, seed=seed))
            assert dropped.wait(30)
            stored.wait_for(len(sender.sent))
        finish(worker, sender, stored)


@pytest.mark.parametrize("config", [{"save": "3600 1"}, APPEND_ONLY], ids=["snapshots", "file"])
def test_redis_killed_and_restarted_shows_in_readiness_and_lag(tmp_path, sender, start, config):
    with RedisServer(tmp_path / "redis", config=config) as redis:
        worker, stored = start(redis.url)
        wait_until(lambda: any((tmp_path / "redis").rglob("[!t]*.rdb")))  # but not temp-*.rdb
        redis.kill()
        sender.send(events(700, seed=1))
        wait_until(lambda: "Cannot reach Redis" in worker.get("/readyz")[1])
        wait_until(lambda: worker.metric("consumer_lag") == [700])
        wait_until(lambda: worker.metric("consumer_lag_seconds")[0] > 1)
        assert not worker.ready() and worker.get("/healthz")[0] == 200
        redis.start()
        finish(worker, sender, stored)
        assert sum("Compiling" not in line for line in worker.log().splitlines()) <= 6, worker.log()


def test_a_new_model_outlives_a_redis_that_is_killed_while_its_worker_compiles(
    cli, tmp_path, model
):
    with RedisServer(tmp_path / "redis", config={"save": "3600 1"}) as redis:
        cold = {"NUMBA_CACHE_DIR": str(tmp_path / "numba")}
        worker = cli.start("worker", "--redis", redis.url, env=cold)
        wait_until(lambda: "Compiling the learner" in worker.output(), timeout=120)
        worker.kill()
        wait_until((tmp_path / "redis" / "dump.rdb").exists)
        redis.kill()
        redis.start()
        assert Model(redis.url, model).store.head().meta.ready


@pytest.mark.parametrize("busy", [True, False], ids=["busy", "quiet"])
def test_an_older_snapshot_is_replayed_from(tmp_path, sender, start, busy):
    with RedisServer(tmp_path / "redis") as redis:
        worker, stored = start(redis.url)
        with durably(stored.store, pytest.fail):  # which takes a snapshot
            pass
        snapshot = next((tmp_path / "redis").rglob("*.rdb"))
        shutil.copy(snapshot, tmp_path / "older")
        sender.send(events(1000, seed=1, items=90))
        stored.wait_for(2000)

        redis.stop()
        shutil.copy(tmp_path / "older", snapshot)
        if busy:
            sender.send(events(1000, seed=2))
        redis.start()
        stored.wait_for(len(sender.sent))
        stored.assert_rows(sender.sent)
        wait_until(worker.learning)


def test_a_restore_that_breaks_no_connection_is_noticed_on_a_quiet_topic(tmp_path, sender, start):
    with RedisServer(tmp_path / "redis") as redis:
        _, stored = start(redis.url)
        admin = client(redis)
        older = {key: admin.dump(key) for key in admin.scan_iter()}
        sender.send(events(1000, seed=1, items=90))
        stored.wait_for(2000)

        restore = admin.pipeline().flushall()
        for key, value in older.items():
            restore.restore(key, 0, value)
        restore.execute()
        stored.wait_for(2000)
        stored.assert_rows(sender.sent)


def test_a_sentinel_fail_over_to_a_stale_replica_is_replayed(tmp_path, sender, start):
    with replicated(tmp_path / "redis") as servers:
        worker, stored = start(servers.url)
        wait_until(lambda: Model(servers.replica.url, stored.store.name).events() == 1000)
        client(servers.replica).config_set("masterauth", "wrong")  # so that it cannot come back
        client(servers.primary).client_kill_filter(_type="replica")
        sender.send(events(1000, seed=1))
        stored.wait_for(2000)
        assert Model(servers.replica.url, stored.store.name).events() == 1000

        servers.primary.kill()
        finish(worker, sender, stored)


@pytest.mark.parametrize(
    ("fault", "cure", "message"),
    [
        ("CONFIG SET maxmemory {room}", "CONFIG SET maxmemory 0", "out of memory"),
        ("REPLICAOF 127.0.0.1 {port}", "REPLICAOF NO ONE", "read-only"),
    ],
    ids=["out of memory", "read-only"],
)
def test_refused_writes_leave_no_partial_commit_and_are_resumed(
    tmp_path, sender, start, fault, cure, message
):
    with RedisServer(tmp_path / "redis") as redis, FaultProxy(redis.port) as nobody:
        worker, stored = start(redis.url)
        admin = client(redis)
        nobody.cut()
        room = admin.info("memory")["used_memory"] + 1_000_000
        admin.execute_command(*fault.format(room=room, port=nobody.port).split())
        sender.send(events(8000, users=8000, seed=1))
        wait_until(lambda: message in worker.get("/readyz")[1])

        worker.process.send_signal(signal.SIGSTOP)
        assert stored.events() < 9000
        stored.assert_rows(sender.sent[: stored.events()])
        worker.process.send_signal(signal.SIGCONT)
        admin.execute_command(*cure.split())
        finish(worker, sender, stored)


def test_a_policy_that_would_evict_the_model_stops_the_worker(tmp_path, sender, start):
    with RedisServer(tmp_path / "redis") as redis:
        admin = client(redis)
        admin.config_set("maxmemory-policy", "volatile-lru")
        admin.execute_command("ACL SETUSER managed on >secret ~* +@all -config")
        worker, _ = start(redis.url.replace("//", "//managed:secret@"))
        admin.config_set("maxmemory-policy", "allkeys-lru")
        assert "noeviction" in worker.failure()


@pytest.mark.parametrize("replaced", [False, True], ids=["dropped", "replaced"])
def test_a_model_taken_from_under_a_worker_stops_it(cli, redis_url, start, replaced):
    worker, stored = start(redis_url)
    worker.process.send_signal(signal.SIGSTOP)
    cli("drop", "--yes")
    if replaced:
        cli("worker", "--until-caught-up", "--seed", 1)
    worker.process.send_signal(signal.SIGCONT)
    assert "dropped or replaced" in worker.failure()
    assert stored.events() == (1000 if replaced else None)
