"""Waits until a change would survive a crash or a fail-over of Redis.

No replay of Kafka would make these changes again, so their commands may not return sooner.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from redis import exceptions

from livefactors.errors import UnavailableError
from livefactors.store.store import Store

Warn = Callable[[str], None]

REPLICA_SECONDS = 30
DISK_SECONDS = 1800
# WAIT covers all that came before a connection's own last write. This one leaves no key.
_WRITE = "#!lua flags=allow-oom\nredis.call('SET', KEYS[1], '') redis.call('DEL', KEYS[1])"


@contextmanager
def pinned(store: Store) -> Iterator[Any]:
    """A client of one connection, which fails if Redis has restarted or failed over since."""
    with store.primary.client() as client, client.client() as one:
        one.exists(store.keys.meta)
        yield one


@contextmanager
def durably(store: Store, warn: Warn) -> Iterator[None]:
    """Make the block's writes last, or tell `warn` why this Redis cannot promise that."""
    with pinned(store) as client:
        yield
        try:
            client.eval(_WRITE, 1, store.keys.barrier)
        except exceptions.ConnectionError, exceptions.ReadOnlyError:
            raise UnavailableError(
                "Redis restarted or failed over, and may have lost the change. "
                "Run the command again."
            ) from None
        doubt = _wait(client)
    store.primary.check_primary()
    if doubt:
        warn(f"The change is made, but {doubt}.")


def ask_for_snapshot(store: Store) -> None:
    """Without waiting, where snapshots are all that Redis keeps and it takes the request."""
    with store.primary.client() as client, suppress(exceptions.ResponseError):
        if not client.info("persistence")["aof_enabled"] and _takes_snapshots(client):
            client.bgsave()


def _wait(client: Any) -> str | None:
    try:
        _until(lambda: _replicated(client), REPLICA_SECONDS, "a replica has not received it")
        if client.info("persistence")["aof_enabled"]:
            _until(lambda: client.waitaof(1, 0, 1000)[0], DISK_SECONDS, "it is not on disk")
            return None
        copies = "; only its replicas hold a copy" if _replicas(client) else ""
        if not _takes_snapshots(client):
            return f"this Redis persists nothing, and loses every model if it restarts{copies}"
        if not _snapshot(client):
            return (
                f"this Redis refuses BGSAVE, so a crash before its next snapshot undoes it{copies}"
            )
    except exceptions.ResponseError as error:
        if not _refused(error):
            raise
        return "this Redis refuses INFO, WAIT or WAITAOF, so it may not yet be safe from a crash"
    return None


def _replicas(client: Any) -> int:
    """Those that a fail-over could promote."""
    info = client.info("replication")
    replicas = [info.get(f"slave{n}", {}) for n in range(info["connected_slaves"])]
    return sum(replica.get("state") == "online" for replica in replicas)


def _replicated(client: Any) -> bool:
    replicas = _replicas(client)
    return not replicas or client.wait(replicas, 1000) >= replicas


def _takes_snapshots(client: Any) -> bool:
    with suppress(exceptions.ResponseError):  # managed Redis hides CONFIG
        return bool(client.config_get("save").get("save", "hidden"))
    return True


def _snapshot(client: Any) -> bool:
    """A snapshot that is already running is from before the change, so this starts its own."""

    def start() -> bool:
        try:
            return bool(client.bgsave(schedule=False))
        except exceptions.ResponseError as error:
            if "in progress" in str(error) or "child process" in str(error):
                return False
            raise

    def finished() -> bool:
        return not client.info("persistence")["rdb_bgsave_in_progress"]

    try:
        _until(start, DISK_SECONDS, "an earlier snapshot is still running")
    except exceptions.ResponseError as error:
        if _refused(error):
            return False
        raise _unsafe("Redis cannot start a snapshot") from None
    _until(finished, DISK_SECONDS, "its snapshot is still running")
    if client.info("persistence")["rdb_last_bgsave_status"] != "ok":
        raise _unsafe("its snapshot failed")
    return True


def _refused(error: exceptions.ResponseError) -> bool:
    return isinstance(error, exceptions.NoPermissionError) or "unknown command" in str(error)


def _until(done: Callable[[], object], seconds: float, otherwise: str) -> None:
    deadline = time.monotonic() + seconds
    while not done():
        if time.monotonic() > deadline:
            raise _unsafe(otherwise)
        time.sleep(0.02)


def _unsafe(reason: str) -> UnavailableError:
    return UnavailableError(
        f"The change is made, but a crash or fail-over could undo it: {reason}. See Redis's log."
    )
