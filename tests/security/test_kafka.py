import json

import pytest

from livefactors.errors import LivefactorsError, UnavailableError
from livefactors.kafka.settings import KafkaSettings
from livefactors.producer.events import EventProducer
from tests.security.journey import events_file, learn_and_read, refusal
from tests.support.commands import Cli
from tests.support.secured_kafka import PASSWORD, SCRAM, USERNAME, SecuredKafka

LOGIN = {"kafka_username": USERNAME, "kafka_password": PASSWORD}
WRONG_PASSWORD = "wrong-secret-52be"


@pytest.fixture(scope="module")
def broker(tmp_path_factory, certificates):
    with SecuredKafka(tmp_path_factory.mktemp("secured"), certificates) as server:
        yield server


@pytest.fixture
def ways_in(broker, certificates):
    """The right settings for each listener."""
    trust = {"kafka_ca_file": str(certificates.ca)}
    extras = {
        "TLS": trust,
        "MUTUAL": trust | {"kafka_certificate_file": str(certificates.client)},
        "SASL": LOGIN,
        "SASLTLS": trust | LOGIN,
    }
    return {name: {"kafka": broker.address_of(name), **extra} for name, extra in extras.items()}


@pytest.fixture
def others(redis_url, topic, model):
    return {"redis": redis_url, "topic": topic, "model": model, "metrics_port": 0}


def failure(settings, topic):
    with pytest.raises(LivefactorsError) as caught:
        EventProducer(KafkaSettings(**settings), topic).close()
    return caught.value


@pytest.mark.parametrize("listener", ["MUTUAL", "SASLTLS"])
def test_events_are_learned_through_a_secured_listener(listener, ways_in, others, tmp_path):
    with Cli(tmp_path, **ways_in[listener], **others) as cli:
        learn_and_read(cli, PASSWORD)


@pytest.mark.parametrize(
    ("listener", "mechanism"),
    [("TLS", "PLAIN"), ("SASL", "PLAIN"), ("SASLTLS", "PLAIN"), *(("SASL", m) for m in SCRAM)],
)
def test_every_way_in_delivers(listener, mechanism, ways_in, topic):
    settings = KafkaSettings(**ways_in[listener], kafka_mechanism=mechanism)
    with EventProducer(settings, topic) as producer:
        producer.click("ada", "alien")
    assert producer.delivered == 1


@pytest.mark.parametrize("mechanism", ["PLAIN", *SCRAM])
@pytest.mark.parametrize("wrong", ["kafka_username", "kafka_password"])
def test_a_wrong_login_is_named_and_not_worth_retrying(mechanism, wrong, ways_in, topic):
    error = failure(ways_in["SASL"] | {wrong: WRONG_PASSWORD, "kafka_mechanism": mechanism}, topic)
    assert "refused the user name or password" in str(error)
    assert not isinstance(error, UnavailableError)


def test_an_untrusted_broker_is_named(ways_in, strangers, topic):
    for change in (
        {"kafka_ca_file": str(strangers.ca)},
        {"kafka_ca_file": None, "kafka_tls": True},
        {"kafka": ways_in["TLS"]["kafka"].replace("127.0.0.1", "localhost")},
    ):
        assert "certificate that is not trusted" in str(failure(ways_in["TLS"] | change, topic))


def test_a_missing_or_untrusted_client_certificate_is_named(ways_in, strangers, topic):
    for file in (None, str(strangers.client)):
        error = failure(ways_in["MUTUAL"] | {"kafka_certificate_file": file}, topic)
        assert "--kafka-certificate-file" in str(error)


@pytest.mark.parametrize(
    ("listener", "flag"), [("TLS", "--kafka-tls"), ("SASL", "--kafka-username")]
)
def test_a_plain_client_is_told_what_the_listener_may_need(listener, flag, broker, topic):
    assert flag in str(failure({"kafka": broker.address_of(listener)}, topic))


def test_commands_name_a_wrong_password_without_showing_it(ways_in, others, tmp_path):
    with Cli(tmp_path, **ways_in["SASLTLS"] | {"kafka_password": WRONG_PASSWORD}, **others) as cli:
        logged = json.loads(refusal(cli, "worker", "--log-format", "json"))
        for line in (logged["message"], refusal(cli, "produce", events_file(cli))):
            assert "refused the user name or password" in line
            assert WRONG_PASSWORD not in line
