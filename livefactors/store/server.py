"""Questions about a Redis as a whole. Where it forbids a command, they go without an answer."""

import re
import time
from contextlib import suppress
from typing import Any, NamedTuple

from redis import exceptions

from livefactors.errors import LivefactorsError
from livefactors.store.keys import MODEL_NAME
from livefactors.store.primary import RedisPrimary

_SECONDS_TO_LIST_MODELS = 3
_NAMED_KEY = re.compile(rb"{(%b)}:\w+" % MODEL_NAME.encode())


class Memory(NamedTuple):
    used: int
    limit: int
    """0 where there is none."""


def check_memory(primary: RedisPrimary) -> Memory | None:
    """Refuse a Redis that would evict. Nothing that is learned has a TTL, so volatile-* is safe."""
    # Managed Redis hides CONFIG, but seldom INFO.
    with primary.client() as client, suppress(exceptions.ResponseError):
        info = client.info("memory")
        if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
            raise LivefactorsError(
                f"{primary.address.where} has maxmemory-policy {policy}, and would evict "
                "parts of the model. Set it to noeviction or to a volatile-* policy."
            )
        return Memory(info.get("used_memory", 0), info.get("maxmemory", 0))
    return None


def model_names(primary: RedisPrimary, kind: str = "meta") -> list[str]:
    """The names of the models here, or with "alias" of aliases, that a short search finds."""
    deadline, names = time.monotonic() + _SECONDS_TO_LIST_MODELS, set()
    with primary.client() as client, suppress(exceptions.ResponseError):
        nodes: list[Any] = [primary.node(*place) for place in primary.cluster_primaries]
        for node in nodes or [client]:
            cursor = None
            while cursor != 0 and time.monotonic() < deadline:
                cursor, found = node.scan(cursor or 0, "{*}:" + kind, 10_000)
                names |= {
                    match[1].decode() for key in found if (match := _NAMED_KEY.fullmatch(key))
                }
    return sorted(names)
