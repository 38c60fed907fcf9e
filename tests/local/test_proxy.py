"""The fault tests mean something only if the proxy's faults are real."""

import pytest
import redis

from tests.support.proxy import FaultProxy
from tests.support.waiting import wait_until


@pytest.fixture
def proxy(redis_url):
    with FaultProxy(int(redis_url.rpartition(":")[2])) as proxy:
        yield proxy


@pytest.fixture
def direct(redis_url):
    return redis.Redis.from_url(redis_url)


def test_a_dropped_reply_fails_the_client_but_the_write_is_applied(proxy, direct, model):
    client = redis.Redis.from_url(f"redis://{proxy.address}")
    dropped = proxy.drop_reply_after(b"EXEC")
    with pytest.raises(redis.ConnectionError):
        client.pipeline().set(f"{model}:large", bytes(1 << 20)).incr(model).execute()
    assert dropped.wait(10)
    assert direct.get(model) == b"1"
    assert client.incr(model) == 2


def test_a_cut_lasts_until_it_is_healed(proxy):
    client = redis.Redis.from_url(f"redis://{proxy.address}")
    assert client.ping()
    proxy.cut()
    for _ in range(2):
        with pytest.raises(redis.ConnectionError):
            client.ping()
    proxy.heal()
    assert client.ping()


def test_a_held_request_arrives_after_its_client_gave_up(proxy, direct, model):
    client = redis.Redis.from_url(f"redis://{proxy.address}", socket_timeout=0.5)
    assert client.ping()
    proxy.hold()
    with pytest.raises(redis.TimeoutError):
        client.incr(model)
    assert direct.get(model) is None
    proxy.heal()
    assert wait_until(lambda: direct.get(model)) == b"1"
