import shlex
import signal
import socket
import subprocess
import sys

import msgspec
import pytest
import redis

from livefactors.kafka.settings import KafkaSettings
from livefactors.kafka.topics import Topics
from livefactors.local.ports import LOOPBACK
from livefactors.local.redis import APPEND_ONLY
from livefactors.local.stack import Ports, _choose_ports, down
from tests.local.leftovers import processes_under
from tests.support.servers import PrometheusServer, RedisServer
from tests.support.waiting import wait_until


@pytest.fixture
def ports():
    return Ports.spare()


@pytest.fixture
def folder(tmp_path, ports):
    """An awkward name, and saved ports that keep the test off the usual ones."""
    folder = tmp_path / "zoë's servers"
    folder.mkdir()
    (folder / "ports.json").write_bytes(msgspec.json.encode(ports))
    yield folder
    down(folder)


def exported(result):
    lines = [shlex.split(line) for line in result.stdout.splitlines()]
    assert all(word == "export" and pair.startswith("LIVEFACTORS_") for word, pair in lines)
    return dict(pair.split("=", 1) for _, pair in lines)


def test_servers_outlive_up_keep_their_data_and_avoid_a_taken_port(offline_cli, folder, ports):
    with socket.create_server((LOOPBACK, ports.redis)):
        first = exported(offline_cli("up", "--dir", folder, env={"LC_ALL": "C"}))
    assert first["LIVEFACTORS_KAFKA"] == f"{LOOPBACK}:{ports.kafka}"
    assert first["LIVEFACTORS_REDIS"] != f"redis://{LOOPBACK}:{ports.redis}"

    servers = processes_under(folder)
    listening = [
        connection.laddr.ip
        for server in servers
        for connection in server.net_connections()
        if connection.status == "LISTEN"
    ]
    assert len(servers) == 3
    assert set(listening) == {LOOPBACK}

    store = redis.Redis.from_url(first["LIVEFACTORS_REDIS"])
    assert store.config_get("save", "maxmemory-policy") == {
        "save": "60 1",
        "maxmemory-policy": "noeviction",
    }
    store.set("kept", "yes")
    broker = KafkaSettings(kafka=first["LIVEFACTORS_KAFKA"])
    with Topics(broker) as topics:
        assert topics.create("kept", 1)

    assert exported(offline_cli("up", env=first)) == first
    assert processes_under(folder) == servers

    assert "Stopped" in offline_cli("down", env=first).stderr
    assert not processes_under(folder)

    assert exported(offline_cli("up", "--dir", folder)) == first
    assert redis.Redis.from_url(first["LIVEFACTORS_REDIS"]).get("kept") == b"yes"
    with Topics(broker) as topics:
        assert not topics.create("kept", 1)


def test_a_redis_that_release_0_1_0_kept_in_an_append_only_file_keeps_its_keys(tmp_path):
    with RedisServer(tmp_path, config=APPEND_ONLY) as server:
        redis.Redis.from_url(server.url).set("kept", "yes")
        server.stop()
    with RedisServer(tmp_path) as server:
        assert redis.Redis.from_url(server.url).get("kept") == b"yes"


def test_two_stacks_never_share_a_metrics_port(folder, ports, tmp_path):
    with PrometheusServer(tmp_path / "prometheus", metrics_port=ports.metrics) as running:
        ports.prometheus = running.port
        for stack in (tmp_path, folder):  # both would like the same ports, as with the defaults
            (stack / "ports.json").write_bytes(msgspec.json.encode(ports))
        assert _choose_ports(tmp_path).metrics == ports.metrics
        assert _choose_ports(folder).metrics != ports.metrics


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_up_leaves_no_process(offline_cli, folder, number):
    up = offline_cli.start("up", "--dir", folder)
    wait_until(lambda: (folder / "kafka" / "pid").exists(), timeout=240)
    up.send_signal(number)
    assert up.wait(30) != 0
    wait_until(lambda: not processes_under(folder))


def test_a_server_that_cannot_start_is_named_and_the_others_end(offline_cli, folder):
    (folder / "redis").mkdir()
    (folder / "redis" / "appendonlydir").write_text("a file in place of a folder")
    result = offline_cli("up", "--dir", folder, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.splitlines()[-1].startswith("Error: Redis stopped: ")
    wait_until(lambda: not processes_under(folder))


def test_down_spares_a_process_that_has_since_taken_the_id(offline_cli, folder):
    command = [sys.executable, "-c", "import sys; sys.stdin.read()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as bystander:
        (folder / "lock").touch()
        (folder / "redis").mkdir()
        (folder / "redis" / "pid").write_text(str(bystander.pid))
        assert "No servers are running" in offline_cli("down", "--dir", folder).stderr
        assert bystander.poll() is None


def test_down_makes_no_folder(offline_cli, tmp_path):
    assert "No servers are running" in offline_cli("down").stderr
    assert not list(tmp_path.iterdir())
