import os
import uuid
from pathlib import Path

import pytest

from livefactors.local.kafka import KafkaServer
from livefactors.local.redis import RedisServer
from tests.support.commands import Cli


@pytest.fixture(scope="session", autouse=True)
def _no_settings_from_outside():
    """Variables exported for someone's own servers must not steer a test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("LIVEFACTORS_") and name != "LIVEFACTORS_DATA":
                patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """The address of a broker that all tests share. One that harms it starts its own."""
    with KafkaServer(tmp_path_factory.mktemp("kafka")) as server:
        yield server.address


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    """The URL of a Redis that all tests share. One that harms it starts its own."""
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server.url


@pytest.fixture
def topic():
    return f"topic-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def model():
    return f"model-{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which are not ours to ship."""
    if not os.environ.get("LIVEFACTORS_DATA"):
        pytest.skip("LIVEFACTORS_DATA is not set")
    return Path(os.environ["LIVEFACTORS_DATA"]).resolve()


@pytest.fixture
def cli(tmp_path, kafka, redis_url, topic, model):
    """`livefactors`, pointed at the shared servers and at this test's topic and model."""
    with Cli(
        tmp_path, kafka=kafka, redis=redis_url, topic=topic, model=model, metrics_port=0
    ) as commands:
        yield commands


@pytest.fixture
def offline_cli(tmp_path):
    """`livefactors` with no servers started and no settings."""
    with Cli(tmp_path) as commands:
        yield commands
