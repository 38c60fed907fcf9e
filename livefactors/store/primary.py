"""Finds the Redis that holds a model: alone, behind Sentinel, or in a cluster."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import hiredis
from redis import ConnectionPool, Redis, exceptions

from livefactors.errors import LivefactorsError, UnavailableError
from livefactors.store.address import explain, parse_address
from livefactors.store.forking import renew_now_and_after_fork

OLDEST_REDIS = (7, 2)
_SENTINEL_SECONDS = 0.5  # a Sentinel that takes longer is passed over for the next

Options = dict[str, Any]


class _UnknownServiceError(exceptions.RedisError):
    pass


class RedisPrimary:
    """A client of the primary that holds `key`, found again after any failure.

    No write is ever sent twice: the pools made here do not retry.
    """

    def __init__(self, url: str, key: str) -> None:
        self.address = parse_address(url)
        self.cluster_primaries: set[tuple[str, int]] = set()
        """As of the last time that the primary was found. Empty unless it is in a cluster."""
        self._key = key
        self._seeds = self.address.seeds  # whom to ask, starting with the last that answered
        renew_now_and_after_fork(self)

    def renew(self) -> None:
        self._client: Redis | None = None
        self._idle: list[Any] = []  # the connections of `mget`
        self._finding = threading.Lock()

    def close(self) -> None:
        client, self._client = self._client, None
        self._idle = []  # a connection closes with its last reference
        if client is not None:
            client.connection_pool.disconnect(inuse_connections=False)

    @contextmanager
    def client(self) -> Iterator[Any]:
        """Lend the client, and raise its errors as ours."""
        try:
            yield self._client or self._find()
        except exceptions.RedisError as error:
            self.close()
            raise explain(error, self.address) from None

    def mget(self, *keys: str) -> list[Any]:
        """The values as of one commit. A second try finds a Redis that has restarted or moved."""
        try:
            return self._mget(keys)
        except UnavailableError:
            return self._mget(keys)

    def _mget(self, keys: Sequence[str]) -> list[Any]:
        # Every request comes this way. redis-py's pool and command layer would double its cost.
        idle = self._idle
        try:
            try:
                connection = idle.pop()
            except IndexError:
                pool = (self._client or self._find()).connection_pool
                connection = pool.connection_class(**pool.connection_kwargs)
            connection.send_packed_command([hiredis.pack_command(("MGET", *keys))])  # type: ignore[arg-type]
            try:
                values: list[Any] = connection.read_response()
            except exceptions.TryAgainError, exceptions.AskError:
                values = self._get_from_moving_slot(keys)
        except exceptions.RedisError as error:
            self.close()
            raise explain(error, self.address) from None
        idle.append(connection)
        return values

    def _get_from_moving_slot(self, keys: Sequence[str]) -> list[Any]:
        """Each key is on one of two nodes. No commit can be made meanwhile, so they still agree."""
        source = (self._client or self._find()).pipeline(transaction=False)
        for key in keys:
            source.get(key)
        values: list[Any] = source.execute(raise_on_error=False)
        errors = {n: value for n, value in enumerate(values) if isinstance(value, Exception)}
        for error in errors.values():
            if type(error) is not exceptions.AskError:  # such as MOVED, once the move is over
                raise error
        if errors:
            redirect = values[min(errors)]
            with self.node(redirect.host, redirect.port) as node:
                target = node.pipeline(transaction=False)
                for n in errors:
                    target.execute_command("ASKING").get(keys[n])
                for n, value in zip(errors, target.execute()[1::2], strict=True):
                    values[n] = value
        return values

    def check_primary(self) -> None:
        """Notice a fail-over that the old primary has not heard of."""
        if self.address.service is None:
            return
        with self.client() as client:
            try:
                named = self._ask_in_turn(self._ask_sentinel)
            except exceptions.RedisError:  # the primary may well be fine without them
                return
            if _place(named) != _place(client.connection_pool.connection_kwargs):
                raise exceptions.ReadOnlyError

    def node(self, host: str, port: int) -> Redis:
        """A client of another node, with the same login."""
        return _client(self._options(host, port))

    def _options(self, host: str, port: int) -> Options:
        seed = self._seeds[0]
        return seed | {"host": host or seed["host"], "port": port}

    def _find(self) -> Redis:
        with self._finding:
            try:
                self._client = client = self._client or self._ask_in_turn(self._connect)
            except _UnknownServiceError:
                raise LivefactorsError(
                    f"The Sentinels know no service {self.address.service!r}. Check --redis."
                ) from None
            return client

    def _ask_in_turn[Answer](self, ask: Callable[[Options], Answer]) -> Answer:
        failures = []
        for seed in self._seeds:
            try:
                answer = ask(seed)
            except exceptions.RedisError as error:
                failures.append(error)
            else:
                self._seeds = sorted(self._seeds, key=lambda other: other != seed)
                return answer
        # A service is unknown only if every Sentinel says so.
        raise min(failures, key=lambda error: isinstance(error, _UnknownServiceError))

    def _connect(self, seed: Options) -> Redis:
        client = _client(self._ask_sentinel(seed) if self.address.service else seed)
        try:
            client.exists(self._key)
        except exceptions.MovedError as moved:
            client = self.node(moved.host or seed["host"], moved.port)
        except exceptions.AskError:  # the slot is moving, and is this node's until it has moved
            pass
        about = _hello(client)
        version = about.get("version", "")
        if version and tuple(map(int, version.split(".")[:2])) < OLDEST_REDIS:
            raise LivefactorsError(
                f"{self.address.where} is version {version}, and livefactors needs "
                f"{'.'.join(map(str, OLDEST_REDIS))} or later. Upgrade it."
            )
        if self.address.service and about.get("role", "master") != "master":
            raise exceptions.ReadOnlyError  # this Sentinel has not heard of a fail-over
        if about.get("mode") == "cluster":
            self._learn_nodes(client)
        elif seed not in self.address.seeds:
            raise exceptions.ConnectionError("a node's address now belongs to another Redis")
        return client

    def _ask_sentinel(self, seed: Options) -> Options:
        timeouts = ("socket_timeout", "socket_connect_timeout")
        brief = {name: min(seed[name], _SENTINEL_SECONDS) for name in timeouts}
        with _client(seed | self.address.sentinel_login | brief | {"db": 0}) as sentinel:
            primary = sentinel.execute_command(
                "SENTINEL", "GET-MASTER-ADDR-BY-NAME", self.address.service
            )
        if not primary:
            raise _UnknownServiceError
        return seed | {"host": primary[0].decode(), "port": int(primary[1])}

    def _learn_nodes(self, client: Any) -> None:
        """So that the cluster is still found when every node in the URL has died."""
        with suppress(exceptions.ResponseError):  # an ACL may forbid it
            shards = [
                [self._options(host.decode(), port) for host, port, *_ in nodes]
                for _, _, *nodes in client.execute_command("CLUSTER", "SLOTS")
            ]
            self.cluster_primaries = {_place(nodes[0]) for nodes in shards}
            known = [*self.address.seeds, *(node for nodes in shards for node in nodes)]
            self._seeds = list({_place(seed): seed for seed in known}.values())


def _hello(client: Any) -> dict[str, str]:
    """The server's version, mode and role. Unlike INFO, no ACL can forbid HELLO."""
    with suppress(exceptions.ResponseError):
        reply = client.execute_command("HELLO")
        pairs = (
            reply.items() if isinstance(reply, dict) else zip(reply[::2], reply[1::2], strict=True)
        )
        return {name.decode(): value.decode() for name, value in pairs if isinstance(value, bytes)}
    with suppress(exceptions.ResponseError):  # before Redis 6 there was no HELLO
        return {"version": client.info("server").get("redis_version", "")}
    return {}


def _place(options: Options) -> tuple[str, int]:
    return options.get("host", ""), options.get("port", 6379)


def _client(options: Options) -> Redis:
    return Redis.from_pool(ConnectionPool(**options))
