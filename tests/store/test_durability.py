"""What a command has reported as done is still done after kill -9."""

import signal

import pytest

from livefactors.errors import UnavailableError
from livefactors.local.redis import APPEND_ONLY
from livefactors.store import durability
from livefactors.store.durability import durably
from livefactors.store.retired import retired_items, set_retired
from tests.support.commands import Cli
from tests.support.learning import LiveModel, contents, events
from tests.support.redis_servers import AclRedis, client, replicated
from tests.support.servers import NO_PERSISTENCE, RedisServer


def retire(live):
    """Returns the warnings."""
    warnings = []
    with durably(live.store, warnings.append):
        set_retired(live.store, ["i1"], retired=True)
    return warnings


def test_each_command_survives_a_crash_of_a_redis_with_only_snapshots(tmp_path, kafka):
    (tmp_path / "history.csv").write_text("user,item,rating\nada,alien,4\nbo,alien,2\n")
    with (
        RedisServer(tmp_path / "redis") as server,
        Cli(tmp_path, redis=server.url, kafka=kafka) as cli,
    ):
        store = LiveModel(server.url, "default").store
        earlier = contents(store)
        for command in (
            "drop --yes",
            "fit history.csv",
            "retire-item alien",
            "restore-item alien",
            "forget-user ada",
            "export backup",
            "drop --yes",
            "import backup",
        ):
            cli(*command.split())
            done = contents(store)
            assert (done == earlier) == command.startswith("export"), command
            server.kill()
            server.start()
            assert (earlier := contents(store)) == done, command


def test_the_append_only_file_is_synced_first(tmp_path):
    with RedisServer(tmp_path, config=APPEND_ONLY) as server:
        live = LiveModel(server.url, "m")
        assert retire(live) == []
        # A killed process leaves its writes in the page cache, so ask Redis about the disk.
        info = client(server).info("everything")
        assert info["cmdstat_waitaof"]["calls"] and not info["aof_pending_bio_fsync"]
        server.kill()
        server.start()
        assert retired_items(live.store) == {"i1"}


def test_a_snapshot_that_began_before_the_change_is_not_enough(tmp_path):
    with RedisServer(tmp_path, config={"rdb-key-save-delay": 20_000}) as server:
        live = LiveModel(server.url, "m").learn(events(2))
        client(server).bgsave()
        assert retire(live) == []
        server.kill()
        server.start()
        assert retired_items(live.store) == {"i1"}


def test_a_failed_snapshot_is_an_error(tmp_path):
    with RedisServer(tmp_path) as server:
        live = LiveModel(server.url, "m")
        (tmp_path / "dump.rdb").mkdir()
        with pytest.raises(UnavailableError, match="snapshot failed"):
            retire(live)
        server.kill()


def test_replicas_are_waited_for(tmp_path, monkeypatch):
    with replicated(tmp_path) as servers:
        live = LiveModel(servers.url, "m")
        assert retire(live) == []
        assert client(servers.replica).smembers(live.store.keys.retired) == {b"i1"}
        monkeypatch.setattr(durability, "REPLICA_SECONDS", 0)
        servers.replica.process.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(UnavailableError, match="a replica has not received it"):
                retire(live)
        finally:
            servers.replica.kill()


def test_a_restart_before_the_wait_is_not_reported_as_done(tmp_path):
    with RedisServer(tmp_path) as server:
        live = LiveModel(server.url, "m")
        with pytest.raises(UnavailableError, match="Run the command again"):  # noqa: SIM117
            with durably(live.store, print):
                set_retired(live.store, ["i1"], retired=True)
                server.kill()
                server.start()


def test_a_redis_that_persists_nothing_is_named(tmp_path):
    with RedisServer(tmp_path, config=NO_PERSISTENCE) as server:
        (warning,) = retire(LiveModel(server.url, "m"))
        assert "persists nothing" in warning


@pytest.mark.parametrize(
    ("rules", "doubt"),
    [("-config", None), ("-@admin", "refuses BGSAVE"), ("-@dangerous", "refuses INFO")],
)
def test_a_managed_redis_does_what_it_may_and_says_what_it_may_not(tmp_path, rules, doubt):
    server = AclRedis(tmp_path, rules=f"~* +@all {rules}")
    with server:
        warnings = retire(LiveModel(server.url, "m"))
        assert [doubt in warning for warning in warnings] == ([True] if doubt else [])
        assert (tmp_path / "dump.rdb").exists() == (doubt is None)
