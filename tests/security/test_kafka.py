import json
import random
import ssl
import subprocess
import time

import pytest

from livefactors.errors import LivefactorsError, UnavailableError
from livefactors.events.batch import Batch
from livefactors.kafka.connection import client_options
from livefactors.kafka.settings import KafkaSettings
from livefactors.kafka.topics import Topics
from livefactors.producer.events import EventProducer
from tests.security.journey import events_file, learn_and_read, refusal
from tests.support.commands import Cli
from tests.support.secured_kafka import MAX_REQUEST_BYTES, PASSWORD, SCRAM, USERNAME, SecuredKafka
from tests.support.stand_ins import TokenEndpoint
from tests.support.streams import Model, Watched
from tests.support.waiting import wait_until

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


def test_oauth_goes_on_through_the_expiry_of_its_tokens(ways_in, others, certificates, tmp_path):
    with TokenEndpoint(life=4, login=(USERNAME, PASSWORD), certificates=certificates) as tokens:
        way_in = ways_in["SASLTLS"] | {"kafka_token_url": tokens.url, "kafka_token_scope": "kafka"}
        with (
            EventProducer(KafkaSettings(**way_in), others["topic"]) as events,
            Cli(tmp_path, **way_in, **others, kafka_group="shop.{model}") as cli,
        ):
            worker = Watched(cli).wait_until_ready()
            model = Model(others["redis"], others["model"])
            for count in (1, 2, 3):
                if count > 1:
                    expiry = tokens.expiries[-1]
                    wait_until(lambda expiry=expiry: time.time() > expiry)
                events.click("ada", count)
                model.wait_for(count)
            with Topics(KafkaSettings(**way_in)) as cluster:
                assert len(cluster.members(f"shop.{others['model']}")) == 1
            worker.stop()
    assert " warning " not in worker.log() and PASSWORD not in worker.log()
    assert {form["scope"] for form in tokens.forms} == {"kafka"}


def test_what_stops_an_oauth_login_is_named(ways_in, topic):
    with TokenEndpoint(life=-60, login=(USERNAME, PASSWORD)) as tokens:
        way_in = ways_in["SASL"] | {"kafka_token_url": tokens.url}
        for change, named in [
            ({}, "refused the OAuth token"),
            ({"kafka_password": WRONG_PASSWORD}, "refused the login (invalid_client)"),
            ({"kafka_token_url": None, "kafka_mechanism": "OAUTHBEARER"}, "--kafka-token-url"),
            ({"kafka_token_extensions": ("cluster",)}, "KEY=VALUE"),
        ]:
            error = failure(way_in | change, topic)
            assert named in str(error) and not isinstance(error, UnavailableError)
        tokens.outage = 503
        error = failure(way_in, topic)
        assert "The token endpoint" in str(error) and isinstance(error, UnavailableError)


def test_a_token_is_shared_and_outlasts_an_outage_of_its_endpoint(monkeypatch):
    def token():
        return client_options(settings)["sasl_oauth_token_provider"].token()

    with TokenEndpoint(life=100) as tokens:
        settings, start = KafkaSettings(**LOGIN, kafka_token_url=tokens.url), time.time()
        first = token()
        assert token() == first and len(tokens.requests) == 1
        tokens.outage = 503
        monkeypatch.setattr(time, "time", lambda: start + 75)
        assert token() == first and len(tokens.requests) == 2
        tokens.outage = None
        assert token() != first


def test_a_producer_keeps_to_a_brokers_limit_on_requests(broker, topic):
    rng = random.Random(0)
    ids = [rng.randbytes(rng.choice([8, 8, 500])).hex() for _ in range(3_000)]
    limits = {"compression": "none", "max_request_bytes": MAX_REQUEST_BYTES}
    with EventProducer(broker.address, topic, partitions=20, **limits) as events:
        events.send(Batch.of(ids, ids))
        events.send(Batch.of(["ada"] * len(ids), ids))
    assert events.delivered == 2 * len(ids)

    with (
        pytest.raises(LivefactorsError, match="--max-request-bytes"),
        EventProducer(broker.address, topic, delivery_timeout=1) as events,
    ):
        events.send(Batch.of(ids, ids))


def test_an_authority_from_plain_openssl_is_trusted(tmp_path, monkeypatch):
    """It has no key usage, which Python's default context insists on."""

    def openssl(arguments):
        subprocess.run(["openssl", *arguments.split()], cwd=tmp_path, check=True)

    def strict_context(*arguments, **options):
        context = default_context(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    new = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    openssl(f"{new} -subj /CN=authority -keyout ca.key -out ca.pem")
    openssl(f"{new} -subj /CN=broker -keyout broker.key -out broker.pem -CA ca.pem -CAkey ca.key")
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(tmp_path / "broker.pem", tmp_path / "broker.key")
    default_context = ssl.create_default_context
    monkeypatch.setattr(ssl, "create_default_context", strict_context)

    def shake_hands(client):
        there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
        ends = client.wrap_bio(back, there, False, "broker"), server.wrap_bio(there, back, True)
        for end in ends:
            with pytest.raises(ssl.SSLWantReadError):
                end.do_handshake()
        ends[0].do_handshake()

    authority = str(tmp_path / "ca.pem")
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands(strict_context(cafile=authority))
    shake_hands(client_options(KafkaSettings(kafka_ca_file=authority))["ssl_context"])
