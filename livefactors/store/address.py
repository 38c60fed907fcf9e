"""What a Redis URL names, and what that Redis's errors mean to a user."""

from typing import Any, NamedTuple
from urllib.parse import urlsplit

from redis import ConnectionPool, exceptions
from redis.connection import parse_url

from livefactors.errors import LivefactorsError, UnavailableError

_SCHEMES = ("redis", "rediss", "unix", "redis+sentinel", "rediss+sentinel")
_DEFAULTS = {
    "protocol": 2,
    "socket_connect_timeout": 3,
    "socket_timeout": 5,
    "max_connections": 10_000,  # one for each thread that is reading at the moment
}


class Address(NamedTuple):
    """A Redis URL, taken apart."""

    where: str
    """Safe to show."""
    tls: bool
    seeds: list[dict[str, Any]]
    """Connection options for each host that the URL names."""
    service: str | None
    """The primary's name, if the hosts are Sentinels."""
    sentinel_login: dict[str, Any]


def parse_address(url: str) -> Address:
    try:
        parts = urlsplit(url)
        scheme, _, sentinel = parts.scheme.partition("+")
        login, at, hosts = parts.netloc.rpartition("@")
        service, path = None, parts.path
        if sentinel:
            service, _, database = parts.path.lstrip("/").partition("/")
            path = f"/{database}"
        # An unescaped password can spill into the rest of the URL, and from there into messages.
        spilled = "@" in parts.path or parts.fragment or "@" in parts.query.partition("=")[0]
        odd_database = scheme != "unix" and path.strip("/0123456789")  # it would be taken as 0
        if parts.scheme not in _SCHEMES or service == "" or spilled or odd_database:
            raise ValueError
        seeds = [
            _DEFAULTS | parse_url(f"{scheme}://{login}{at}{host}{path}?{parts.query}")  # type: ignore[no-untyped-call]
            for host in hosts.split(",")
        ]
        logins = [
            {key: seed.pop(f"sentinel_{key}", None) for key in ("username", "password")}
            for seed in seeds
        ]
        ConnectionPool(**seeds[0]).make_connection()  # refuses options that it does not know
    except ValueError, TypeError, exceptions.RedisError:
        raise LivefactorsError(
            "--redis is not a Redis URL. Write redis://[user:password@]host:port[/db], rediss:// "
            "for TLS, or redis+sentinel://host:port,host:port/service. Percent-encode a password."
        ) from None
    return Address(f"Redis at {hosts or parts.path}", scheme == "rediss", seeds, service, logins[0])


def explain(error: exceptions.RedisError, address: Address) -> LivefactorsError:
    where, text = address.where, str(error)
    match error:
        case exceptions.AuthenticationError():
            return LivefactorsError(f"{where} refused the user name or password. Check --redis.")
        case exceptions.NoPermissionError():
            denied = text.partition(" has no permissions ")[2] or "to use the model's keys"
            return LivefactorsError(f"{where} gives this user no permission {denied}. See its ACL.")
        case _ if "CERTIFICATE_VERIFY_FAILED" in text:
            return LivefactorsError(
                f"{where} has a certificate that is not trusted. "
                "Check the host name, and add ?ssl_ca_certs=FILE to --redis."
            )
        case _ if "ALERT" in text and ("CERTIFICATE" in text or "UNKNOWN_CA" in text):
            return LivefactorsError(
                f"{where} wants a client certificate that it trusts. "
                "Add ?ssl_certfile=FILE&ssl_keyfile=FILE to --redis."
            )
        case exceptions.OutOfMemoryError():
            return UnavailableError(f"{where} is out of memory. Raise its maxmemory.")
        case exceptions.ReadOnlyError():
            return UnavailableError(f"{where} is read-only, or no longer the primary.")
        case exceptions.MovedError():
            return UnavailableError(f"{where} has handed the model to another node.")
        case exceptions.TryAgainError() | exceptions.AskError():
            return UnavailableError(f"{where} is moving the model's slot. Wait until it has moved.")
        case exceptions.BusyLoadingError():
            return UnavailableError(f"{where} is still loading its data.")
        case exceptions.InvalidResponse():
            return LivefactorsError(f"{where} does not answer as Redis does. Check --redis.")
        case exceptions.ConnectionError() if address.tls and any(
            sign in text for sign in ("EOF", "reset", "closed", "Broken pipe")
        ):  # under TLS 1.3, a hang-up can overtake the alert that explains it
            return UnavailableError(
                f"{where} hung up. If it is running, it may want a client certificate that it "
                "trusts: add ?ssl_certfile=FILE&ssl_keyfile=FILE to --redis."
            )
        case exceptions.ConnectionError() | exceptions.TimeoutError():
            return UnavailableError(
                f"Cannot reach {where} ({text.rpartition('. ')[2].rstrip('.')}). Check --redis "
                "(rediss:// for TLS), or start local servers with `livefactors up`."
            )
        case _ if text.startswith(("WRONGTYPE", "unknown command", "DB index", "SELECT is not")):
            return LivefactorsError(f"{where} refused a command: {text[:40]}. Check --redis.")
        case _:
            return UnavailableError(f"{where} refused a command: {text[:200]}")
