import pytest

from tests.support.streams import Model, Sender


@pytest.fixture
def sender(kafka, topic):
    """To a topic of one partition."""
    return Sender(kafka, topic)


@pytest.fixture
def stored(redis_url, model):
    return Model(redis_url, model)
