"""The producer loses the broker: all is delivered once, or it says how much was."""

import json
import re
import signal
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

from livefactors.errors import UnavailableError
from livefactors.events.batch import Batch
from livefactors.kafka.settings import KafkaSettings
from livefactors.kafka.topics import Partition, Topics
from livefactors.local.ports import free_port
from livefactors.producer import DeliveryError, EventProducer, buffer
from livefactors.producer.outbox import Outbox
from tests.support.commands import Cli
from tests.support.proxy import FaultProxy
from tests.support.reading_topics import records_in
from tests.support.servers import KafkaServer
from tests.support.waiting import wait_until

ROWS = 4_000


@pytest.fixture(scope="module")
def _broker(tmp_path_factory):
    port = free_port()
    with FaultProxy(port) as proxy:
        config = {"advertised.listeners": f"PLAINTEXT://{proxy.address}"}
        with KafkaServer(tmp_path_factory.mktemp("kafka"), port, config=config) as server:
            yield SimpleNamespace(server=server, proxy=proxy, address=proxy.address)


@pytest.fixture
def broker(_broker):
    yield _broker
    _broker.proxy.heal()


@pytest.fixture
def sending(broker, topic, tmp_path):
    """Starts `produce` slowly, and returns once some of its events have arrived."""
    rows = "".join(f"ada,up,{number}\n" for number in range(ROWS))
    (tmp_path / "events.csv").write_text("user,item,rating\n" + rows)

    def start(*flags):
        with Topics(KafkaSettings(kafka=broker.address)) as topics:
            topics.create(topic, 1)
            process = cli.start("produce", "events.csv", "--rate", 2_000, *flags)
            wait_until(lambda: any(topics.ends([Partition(topic, 0)]).values()), 30)
        return process

    with Cli(tmp_path, kafka=broker.address, topic=topic) as cli:
        yield start


def ratings_in(broker, topic):
    return [json.loads(record.value())["rating"] for record in records_in(broker.address, topic)]


def reported(process):
    assert process.wait(30) == 1 and "Traceback" not in process.output()
    found = re.search(rf"([\d,]+) of {ROWS:,} events were delivered", process.output())
    return int(found[1].replace(",", ""))


def test_a_lost_acknowledgement_is_retried_without_a_duplicate(broker, topic):
    with EventProducer(broker.address, topic) as events:
        for number in range(2):
            dropped = broker.proxy.drop_reply_after(b"marker")
            events.send(Batch.of(["marker"] * 2, ["up"] * 2, [2 * number, 2 * number + 1]))
            events.flush()
            assert dropped.wait(10)
    assert ratings_in(broker, topic) == list(range(4))


def test_a_broker_that_is_killed_and_comes_back_gets_everything_once(broker, topic, sending):
    process = sending()
    broker.server.kill()
    broker.server.start()
    assert process.wait(60) == 0, process.output()
    assert ratings_in(broker, topic) == list(range(ROWS))


def test_a_broker_that_stays_away_ends_produce_with_a_count(broker, topic, sending):
    process = sending("--delivery-timeout", 1)
    broker.proxy.cut()
    delivered = reported(process)
    broker.proxy.heal()
    found = ratings_in(broker, topic)
    assert found == list(range(len(found))) and delivered <= len(found) <= delivered + 20


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_produce_says_how_far_it_came(broker, topic, sending, stop):
    process = sending()
    process.send_signal(stop)
    count = reported(process)
    assert ratings_in(broker, topic) == list(range(count))


def test_a_failure_reaches_every_later_call(broker, topic):
    events = EventProducer(broker.address, topic, delivery_timeout=0.5)
    events.click("ada", "up")
    events.flush()
    broker.proxy.cut()
    events.click("ada", "up")
    for call in (events.flush, lambda: events.click("ada", "up"), events.close):
        with pytest.raises(DeliveryError, match="1 of 2 events were delivered"):
            call()


@pytest.mark.parametrize("limit", [("BUFFERED_EVENTS", 100), ("_BUFFERED_BYTES", 5600)])
def test_callers_wait_while_kafka_does_not_answer(broker, topic, monkeypatch, limit):
    monkeypatch.setattr(buffer, *limit)  # an event here has 56 bytes
    made = []

    def flood():
        with pytest.raises(DeliveryError):
            for number in range(100_000):
                events.click("ada", "u", timestamp=1)
                made.append(number)

    events = EventProducer(broker.address, topic, delivery_timeout=1)
    broker.proxy.hold()
    caller = threading.Thread(target=flood)
    caller.start()
    caller.join(20)
    assert not caller.is_alive() and 100 <= len(made) <= 200
    with pytest.raises(DeliveryError, match=f"0 of {len(made)} events"):
        events.close()


def test_an_outbox_fails_what_kafka_lacks_and_recovers_by_itself(broker, topic):
    with closing(Outbox(KafkaSettings(broker.address), topic, timeout=2)) as outbox:
        for done in [outbox.send([b"k"], [b"%d" % number]) for number in range(50)]:
            done.result(60)
        assert len(records_in(broker.address, topic)) == 50
        broker.proxy.cut()
        assert isinstance(outbox.send([b"k"], [b"lost"]).exception(60), UnavailableError)
        assert isinstance(outbox.send([b"k"], [b"lost"]).exception(0), UnavailableError)
        broker.proxy.heal()
        wait_until(lambda: not outbox.failure, 60)
        last = outbox.send([b"k"], [b"50"])
    assert last.result(0) is None
    values = [record.value() for record in records_in(broker.address, topic)]
    assert values == [b"%d" % number for number in range(51)]
