"""Outages, overload and stopping, under requests."""

import itertools
import json
import time
from collections import Counter
from contextlib import ExitStack, closing

import pytest

from livefactors import Recommender
from livefactors.http.pool import MAX_IN_FLIGHT
from livefactors.http.server import MAX_HEAD_BYTES
from tests.support.commands import Cli
from tests.support.learning import LiveModel, events, meanwhile
from tests.support.proxy import FaultProxy
from tests.support.served import Served
from tests.support.servers import KafkaServer, RedisServer
from tests.support.streams import Watched
from tests.support.waiting import wait_until

JSON = {"Content-Type": "application/json"}


def test_reads_outlast_kafka_and_all_recovers_after_kafka_and_redis(tmp_path):
    with (
        KafkaServer(tmp_path / "kafka") as kafka,
        RedisServer(tmp_path / "redis") as redis,
        Cli(tmp_path, kafka=kafka.address, redis=redis.url, metrics_port=0) as cli,
    ):
        served, reads, writes, users = Served(cli), [], {}, itertools.count()

        def read(_):
            reads.append(served.get("/v1/recommend", user="0").status)
            time.sleep(0.02)

        def write(_):
            event = {"user": (user := next(users)), "item": f"i{user % 20}", "type": "view"}
            writes[user] = served.post("/v1/events", event).status
            time.sleep(0.02)

        def await_more(statuses, status):
            before = list(statuses).count(status)
            wait_until(lambda: list(statuses).count(status) >= before + 5, 90)

        write(0)
        Watched(cli).wait_until_ready()
        served.wait_until_ready()
        with meanwhile(read), meanwhile(write):
            await_more(writes.values(), 200)
            kafka.kill()
            await_more(writes.values(), 503)
            assert served.ready()
            kafka.start()
            await_more(writes.values(), 200)
            assert set(reads) == {200}

            redis.stop()
            await_more(reads, 503)
            await_more(writes.values(), 200)
            wait_until(lambda: not served.ready())
            redis.start()
            await_more(reads, 200)
            served.wait_until_ready()
        assert {*reads, *writes.values()} == {200, 503}

        wait_until(lambda: served.get("/v1/status").ok["lag"] == 0, 120, 0.5)
        with Recommender(redis.url) as model:
            learned = Counter(
                (status, sum(seen.times for seen in model.history(user)))
                for user, status in writes.items()
            )
        assert learned.keys() <= {(200, 1), (503, 0), (503, 1)}


def test_a_redis_that_hangs_holds_up_no_probe_and_not_even_a_first_event(
    cli, redis_url, example_model
):
    with FaultProxy(int(redis_url.rpartition(":")[2].partition("/")[0])) as proxy:
        options = "--redis", f"redis://{proxy.address}?socket_timeout=600", "--model", example_model
        served = Served(cli, *options).wait_until_ready()
        wait_until(lambda: served.metric("http_ready"))
        proxy.hold()
        with ExitStack() as stack:
            waiting = [stack.enter_context(closing(served.connect())) for _ in range(20)]
            for connection in waiting:
                connection.request("GET", "/v1/recommend")
            assert served.get("/healthz").status == 200
            assert {connection.getresponse().status for connection in waiting} == {503}
        wait_until(lambda: not served.ready())
        assert served.post("/v1/events", {"user": "ada", "item": "tent", "type": "view"}).ok
        proxy.heal()
        assert served.wait_until_ready().get("/v1/recommend").items


def test_an_alias_switch_fails_no_read_and_each_answer_names_its_arm(cli, redis_url, model):
    old, new, users = f"{model}-old", f"{model}-new", [f"u{number}" for number in range(30)]
    for seed, name in enumerate([old, new]):
        LiveModel(redis_url, name).learn(events(1000, seed=seed))
    cli("alias", model, old)
    served, answers = Served(cli).wait_until_ready(), []

    def read(number):
        answers.append(served.get("/v1/recommend", user=users[number % len(users)]).ok["model"])
        time.sleep(0.005)

    with meanwhile(read), meanwhile(read):
        cli("alias", model, new)
        wait_until(lambda: answers[-1] == new)
        cli("alias", model, f"{old}=50", f"{new}=50")
        wait_until(lambda: answers[-1] == old)
    assert served.metric("lists_served_total", model=new) == answers.count(new)
    with Recommender(redis_url, model) as python:
        for user in users:
            reply = served.get("/v1/recommend", user=user)
            assert reply.ok["model"] == python.arm(user).model
            assert reply.items == [item for item, _ in python.recommend(user)]
    assert served.get("/console/overview").ok["arms"] == {old: 0.5, new: 0.5}
    assert served.get("/v1/status").ok["events"] == 1000
    assert served.post("/v1/events", {"user": "ada", "item": "i1", "type": "view"}).ok


def begin(served, path, body):
    """A request that stays in flight until its last byte is sent."""
    connection = served.connect()
    connection.request("POST", path, body[:-1], JSON | {"Content-Length": len(body)})
    return connection


def test_too_many_writes_are_refused_and_hold_up_no_read(served):
    with ExitStack() as stack:
        for _ in range(MAX_IN_FLIGHT + 5):
            stack.enter_context(closing(begin(served, "/v1/events", b"[]")))
        wait_until(lambda: served.post("/v1/events", []).status == 503)
        assert served.post("/v1/events", []).headers["retry-after"]
        assert served.get("/v1/recommend").items
    wait_until(lambda: served.post("/v1/events", []).status == 200)


def test_headers_that_never_end_are_refused(served):
    with closing(served.connect()) as connection:
        connection.send(b"GET /healthz HTTP/1.1\r\nX: ".ljust(MAX_HEAD_BYTES + 1, b"a"))
        assert connection.sock.recv(100).startswith(b"HTTP/1.1 400")


@pytest.mark.parametrize("processes", [1, 2])
def test_it_needs_no_kafka_counts_in_every_process_and_drains(cli, example_model, processes):
    options = "--model", example_model, "--processes", processes, "--kafka", "no address"
    served = Served(cli, *options).wait_until_ready()
    assert served.log().count("Ready to serve") == processes
    with closing(begin(served, "/v1/recommend", b'{"n": 3}')) as connection:
        for _ in range(40):
            assert served.get("/v1/recommend").items
        assert served.metric("lists_served_total") == 40
        served.process.terminate()
        time.sleep(1)  # in which a server that does not drain would have gone
        connection.send(b"}")
        assert len(json.load(connection.getresponse())["items"]) == 3
    assert served.process.wait(30) == 0
    assert "Traceback" not in served.log()
