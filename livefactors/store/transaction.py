"""The one way to write: all of a commit or none of it, and only if the token still holds."""

import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import hiredis
import msgspec
import numpy as np
from redis import exceptions

from livefactors.errors import UnavailableError
from livefactors.store import changes
from livefactors.store.store import ConflictError, Store

HOLD_SECONDS = 15

# A full Redis refuses every command in a MULTI, but runs a script with this flag.
_HOLD = "#!lua flags=allow-oom\nreturn redis.call('SET', KEYS[1], ARGV[1], 'NX', 'EX', ARGV[2])"
# Lua's garbage counts against maxmemory, and a large script's can outweigh what it has freed.
_RELEASE = """
if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end
collectgarbage()
"""
_APPLY = """#!lua flags=allow-oom
if redis.call('GET', KEYS[1]) ~= ARGV[1] or redis.call('GET', KEYS[2]) ~= ARGV[2] then
    return false
end
local at = 3
while at <= #ARGV do
    local last = at + ARGV[at]
    redis.call(unpack(ARGV, at + 1, last))
    at = last + 1
end
return 1
"""

_SMALLEST_SEND = 1 << 18

Command = tuple[str | bytes | float, ...]
Packer = Callable[[], Iterable[tuple[int, bytes | memoryview]]]
"""Gives commands in Redis's wire format, in pieces, each with its count."""


class Transaction:
    """Collects writes, and then applies them in one MULTI under WATCH."""

    def __init__(self, store: Store) -> None:
        self._store, self._keys = store, store.keys
        self._packers: list[Packer] = []
        self._added: list[Command] = []
        self._items = np.empty(0, np.int32)
        self._users: list[str] = []

    def add(self, *command: str | bytes | float) -> None:
        """Redis does not roll back, so only for commands that cannot fail once queued."""
        self._packers.append(lambda: [(1, _pack(*command))])
        self._added.append(command)

    def apply_though_full(self, token: bytes, hold: bytes) -> None:
        """As `apply`, even when Redis is out of memory. It is for commits that free some.

        The commands must come from `add`, and have at most a few thousand arguments each.
        """
        assert len(self._added) == len(self._packers)
        commands = self._added + self._closing(changes.next_token(token), exporting=True)
        flat = [word for command in commands for word in (len(command), *command)]
        with self._store.primary.client() as client:
            if not client.eval(_APPLY, 2, self._keys.token, self._keys.hold, token, hold, *flat):
                raise ConflictError

    def apply(self, token: bytes | None) -> bytes:
        """Write everything if `token` is still the model's, and return the new token.

        After any error but `ConflictError`, the commit may or may not have been applied.
        """
        with self._store.primary.client() as client:
            connection = client.connection_pool.get_connection()
            try:
                deadline = time.monotonic() + HOLD_SECONDS + 1
                while (new_token := self._try(connection, token)) is None:
                    if time.monotonic() > deadline:
                        raise UnavailableError(
                            "Another command is holding the model's commits off."
                        )
                    time.sleep(0.005)
                return new_token
            except BaseException:
                connection.disconnect()  # it may be watching, or owe replies
                raise
            finally:
                client.connection_pool.release(connection)

    def _closing(self, token: bytes, *, exporting: bool) -> list[Command]:
        keys = self._keys
        closing = [("SET", keys.token, token), changes.log_entry(keys, token, self._items)]
        if exporting and self._users:
            closing.append(("RPUSHX", keys.touched, msgspec.json.encode(self._users)))
        return closing

    def _try(self, connection: Any, token: bytes | None) -> bytes | None:
        keys = self._keys
        watch = _pack("WATCH", keys.token, keys.hold) + _pack("MGET", keys.token, keys.hold)
        connection.send_packed_command([watch + _pack("EXISTS", keys.touched)])
        _, (stored_token, holder), exporting = (connection.read_response() for _ in range(3))
        if stored_token != token:
            raise ConflictError
        if holder:
            connection.send_command("UNWATCH")
            connection.read_response()
            return None

        new_token = changes.next_token(token)
        closing = self._closing(new_token, exporting=exporting)
        unsent, commands = bytearray(_pack("MULTI")), 1 + len(closing)
        for count, piece in chain.from_iterable(packer() for packer in self._packers):
            unsent += piece
            commands += count
            if len(unsent) >= _SMALLEST_SEND:
                connection.send_packed_command([unsent])
                unsent = bytearray()
        unsent += b"".join(_pack(*command) for command in [*closing, ("EXEC",)])
        connection.send_packed_command([unsent])
        # A command that is refused while it is queued, as when memory is full, aborts them all.
        for _ in range(commands):
            connection.read_response()
        if (replies := connection.read_response()) is None:
            return None
        for reply in replies:
            if isinstance(reply, exceptions.RedisError):
                raise reply
        return new_token


@contextmanager
def holding(store: Store) -> Iterator[bytes]:
    """Hold other writers' commits off, for at most `HOLD_SECONDS`. Yields the hold's name."""
    hold, key = secrets.token_hex(8).encode(), store.keys.hold
    with store.primary.client() as client:
        while not client.eval(_HOLD, 1, key, hold, HOLD_SECONDS):
            time.sleep(0.005)
    try:
        yield hold
    finally:
        with store.primary.client() as client:
            client.eval(_RELEASE, 1, key, hold)


def _pack(*command: str | bytes | float) -> bytes:
    return hiredis.pack_command(command)  # type: ignore[arg-type, no-any-return]
