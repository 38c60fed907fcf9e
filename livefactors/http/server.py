"""Listens, and runs the application on uvicorn in one process or several."""

import functools
import os
import signal
import socket
from collections.abc import Callable
from tempfile import TemporaryDirectory

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.supervisors import Multiprocess

from livefactors.errors import LivefactorsError
from livefactors.http.access import check_settings
from livefactors.http.app import ServerConfig, create_app
from livefactors.http.metrics import SHARED_FOLDER
from livefactors.store.store import Store

MAX_HEAD_BYTES = 1 << 20
DRAIN_SECONDS = 20
IDLE_SECONDS = 75  # longer than load balancers keep a connection, so that they close it first
_BACKLOG = 2048
_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)-7s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    # Kafka's client logs each retry. What matters of that is logged by the routes that write.
    "loggers": {"livefactors": {"level": "INFO"}, "kafka": {"level": "CRITICAL"}},
}


class _BoundedProtocol(HttpToolsProtocol):
    """uvicorn's fast parser would gather headers without end, from a client with no key."""

    _head_bytes: int | None = None  # None outside a request's head

    def data_received(self, data: bytes | memoryview) -> None:
        super().data_received(data)
        if self._head_bytes is not None and not self.transport.is_closing():
            self._head_bytes += len(data)
            if self._head_bytes > MAX_HEAD_BYTES:
                self.send_400_response(f"Headers can have at most {MAX_HEAD_BYTES:,} bytes.")

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()


def serve(config: ServerConfig, announce: Callable[[str], None]) -> None:
    """Give `announce` the URL. After SIGTERM or Ctrl-C, answer what is in flight and return."""
    settings = config.settings
    check_settings(settings)
    Store(config.store)  # refuses a bad URL or name
    options = uvicorn.Config(
        functools.partial(create_app, config),
        factory=True,
        interface="asgi3",
        workers=settings.processes,
        http=_BoundedProtocol,
        ws="none",
        lifespan="on",
        log_config=_LOGGING,
        access_log=False,  # URLs hold users' ids
        proxy_headers=False,
        server_header=False,
        backlog=_BACKLOG,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
        timeout_worker_healthcheck=60,  # a process that compiles is slow to answer
    )
    with _listen(settings.host, settings.port) as listener:
        server = uvicorn.Server(options)
        # uvicorn raises the signal again once it has drained, which would look like a crash.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        host, port = listener.getsockname()[:2]
        announce(f"http://{f'[{host}]' if ':' in host else host}:{port}")
        if settings.processes == 1:
            return server.run([listener])
        with TemporaryDirectory(prefix="livefactors-serve-") as folder:
            os.environ[SHARED_FOLDER] = folder  # which the new processes inherit
            return Multiprocess(options, sockets=[listener]).run()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise LivefactorsError(
            f"Cannot listen on {host}:{port}: {str(error.strerror).partition(' (')[0]}. "
            "Check --host, or choose another --port; 0 picks a free one."
        ) from None
