import math
from contextlib import closing

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition

from livefactors.kafka.settings import KafkaSettings
from livefactors.kafka.topics import Topics
from livefactors.local.ports import free_port
from tests.support.learning import events
from tests.support.proxy import FaultProxy
from tests.support.servers import KafkaServer
from tests.support.streams import Sender, Watched
from tests.support.waiting import wait_until


def administer(kafka, action, *arguments):
    admin = KafkaAdminClient(bootstrap_servers=kafka)
    getattr(admin, action)(*arguments)
    admin.close()


def shows_an_outage(worker):
    return not worker.ready() and all(map(math.isnan, worker.metric("consumer_lag") or [0]))


def test_a_dead_or_silent_broker_shows_as_an_outage_and_is_outlived(cli, tmp_path, topic, stored):
    with FaultProxy(port := free_port()) as proxy:
        config = {"advertised.listeners": f"PLAINTEXT://{proxy.address}"}
        with KafkaServer(tmp_path / "kafka", port, config=config) as broker:
            sender = Sender(proxy.address, topic)
            worker = Watched(cli, "--kafka", proxy.address, "--takeover-seconds", 2)
            faults = [(broker.kill, broker.start), (proxy.hold, proxy.heal)]
            for seed, (fault, cure) in enumerate(faults):
                sender.send(events(2000, seed=seed))
                wait_until(worker.learning, 120)
                fault()
                wait_until(lambda: shows_an_outage(worker))
                cure()
            sender.send(events(2000, seed=9))
            stored.wait_for(6000)
            stored.assert_rows(sender.sent)
            wait_until(lambda: worker.ready() and worker.metric("consumer_lag") == [0])


def test_a_broker_that_dies_while_the_worker_compiles_is_outlived(cli, tmp_path, topic, stored):
    with KafkaServer(tmp_path / "kafka") as broker:
        Sender(broker.address, topic).send(events(100))
        cold = {"NUMBA_CACHE_DIR": str(tmp_path / "numba")}
        worker = Watched(cli, "--kafka", broker.address, env=cold)
        worker.get("/healthz")
        broker.kill()
        wait_until(lambda: "Cannot reach Kafka" in worker.log(), 120)
        broker.start()
        assert worker.process.poll() is None, worker.log()
        stored.wait_for(100)


def test_late_topics_and_added_partitions_are_picked_up(cli, kafka, topic, stored):
    worker = Watched(cli, "--topic", f"{topic},{topic}-later")
    wait_until(lambda: f"no topic '{topic}'" in worker.get("/readyz")[1], 120)

    sender = Sender(kafka, topic)
    sender.send(events(100))
    stored.wait_for(100)
    assert not worker.ready()
    Sender(kafka, f"{topic}-later").send(events(100, seed=1))
    stored.wait_for(200)

    administer(kafka, "create_partitions", {topic: 3})
    wait_until(lambda: len(worker.metric("consumer_lag", topic=topic)) == 3)
    Sender(kafka, topic).raw({"user": "a", "item": "b", "rating": 1}, partition=2)
    stored.wait_for(201)
    wait_until(worker.learning)


def test_a_group_of_another_application_is_named(cli, kafka, sender, topic):
    sender.send(events(10))
    other = KafkaConsumer(topic, bootstrap_servers=kafka, group_id=f"shop-{topic}")
    with closing(other):
        wait_until(lambda: other.poll(500) is not None and other.assignment())
        worker = cli.start("worker", "--kafka-group", f"shop-{topic}")
        assert worker.wait(120) == 1
    assert "another application may be using it" in worker.output()


def test_a_worker_never_creates_a_topic(cli, tmp_path, topic):
    with KafkaServer(tmp_path / "kafka", config={"auto.create.topics.enable": "true"}) as broker:
        worker = Watched(cli, "--kafka", broker.address)
        wait_until(lambda: worker.metric("learning") == [1], 120)
        worker.stop()
        with Topics(KafkaSettings(broker.address)) as topics:
            assert not topics.describe([topic])


def test_expired_offsets_stop_the_worker_until_a_person_decides(cli, kafka, sender, stored, model):
    sender.send(events(100))
    cli("worker", "--until-caught-up")
    sender.send(events(100, seed=1))
    administer(kafka, "delete_records", {TopicPartition(sender.topic, 0): 130})

    refusal = Watched(cli).failure()
    assert "100 to 129" in refusal and "--skip-gaps" in refusal
    assert stored.events() == 100
    assert "100 to 129" in cli("worker", "--until-caught-up", "--skip-gaps").stderr
    assert stored.events() == 170

    cli("worker", "--until-caught-up", "--model", f"{model}-new")
    assert cli.json("status", "--model", f"{model}-new")["events"] == 70


def test_a_re_created_topic_stops_a_running_worker(cli, kafka, sender, stored):
    sender.send(events(100))
    worker = Watched(cli).wait_until_ready()
    stored.wait_for(100)
    administer(kafka, "delete_topics", [sender.topic])
    with Topics(KafkaSettings(kafka)) as topics:
        wait_until(lambda: topics.create(sender.topic, 1))
    Sender(kafka, sender.topic).send(events(300, seed=1))  # past the stored offset

    assert "deleted and made again" in worker.failure()
    assert stored.events() == 100
    cli("worker", "--until-caught-up", "--skip-gaps")
    assert stored.events() == 400


def test_when_one_of_two_brokers_dies_its_partitions_are_followed(cli, tmp_path, topic, stored):
    ports = free_port(), free_port(), free_port()
    first, second, controller = (f"127.0.0.1:{port}" for port in ports)
    quorum = {"controller.quorum.voters": f"1@{controller}"}
    configs = [
        quorum | {"listeners": f"PLAINTEXT://{first},CONTROLLER://{controller}"},
        quorum | {"listeners": f"PLAINTEXT://{second}", "node.id": 2, "process.roles": "broker"},
    ]
    with KafkaServer(tmp_path / "1", ports[0], config=configs[0]):
        worker = Watched(cli, "--kafka", f"{second},{first}", "--topic", f"{topic},{topic}-alone")
        wait_until(lambda: worker.metric("learning") == [1], 120)  # so the group is on broker 1
        with KafkaServer(tmp_path / "2", ports[1], config=configs[1]) as doomed:
            replicas = {topic: {0: [1, 2], 1: [2, 1]}, f"{topic}-alone": {0: [2]}}
            administer(first, "create_topics", {k: {"assignments": v} for k, v in replicas.items()})
            sender = Sender(first, topic)
            sender.send(events(2000))
            stored.wait_for(2000)
            wait_until(worker.learning)

            doomed.kill()
            sender.send(events(2000, seed=1))
            stored.wait_for(4000)
            wait_until(lambda: "no leader" in worker.get("/readyz")[1])
            assert math.isnan(*worker.metric("consumer_lag", topic=f"{topic}-alone"))

            doomed.start()
            wait_until(worker.learning)
            stored.assert_counts(sender.sent)
