"""Sending for a server: each caller hears when Kafka has its records, and outages pass."""

import threading
from concurrent.futures import Future
from contextlib import closing
from typing import NamedTuple

import pyarrow as pa

from livefactors.errors import LivefactorsError, UnavailableError
from livefactors.kafka.send import Sender
from livefactors.kafka.settings import KafkaSettings
from livefactors.producer.connection import open_sender
from livefactors.producer.settings import SendSettings

_MOST_BYTES_WAITING = 32 << 20
_RETRY_SECONDS = 0.5


class _Request(NamedTuple):
    keys: list[bytes]
    values: list[bytes]
    done: Future[None]


class Outbox:
    """Connects in a thread of its own, and again after any failure. A missing topic is created.

    Requests that arrive while others are on their way go together in the next round trip.
    """

    def __init__(self, kafka: KafkaSettings, topic: str, timeout: float = 5.0) -> None:
        self._kafka, self._topic = kafka, topic
        self._settings = SendSettings(delivery_timeout=timeout)
        self.failure: str | None = None
        """Why nothing can be sent just now."""
        self._waiting: list[_Request] = []
        self._waiting_bytes = 0
        self._closed = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="livefactors-outbox", daemon=True)
        self._thread.start()

    def send(self, keys: list[bytes], values: list[bytes]) -> Future[None]:
        """Never blocks. The records must have been checked.

        The future ends when Kafka has them all, or with `UnavailableError`. Then any of them may
        have arrived, if they were already on their way.
        """
        request = _Request(keys, values, Future())
        request.done.set_running_or_notify_cancel()  # what is queued cannot be taken back
        with self._changed:
            if self._closed or self.failure:
                _fail([request], self.failure or "The connection to Kafka is closed.")
            elif self._waiting_bytes > _MOST_BYTES_WAITING:
                _fail([request], "Too many records are waiting for Kafka. Try again shortly.")
            elif not keys:
                request.done.set_result(None)
            else:
                self._waiting.append(request)
                self._waiting_bytes += sum(map(len, values))
                self._changed.notify()
        return request.done

    def close(self) -> None:
        """Send what is waiting, and disconnect."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        if not self.failure:  # or it may be long in trying to connect
            self._thread.join()

    def _run(self) -> None:
        while True:
            taken: list[_Request] = []
            try:
                sender, _ = open_sender(self._kafka, self._topic, self._settings)
                with closing(sender):
                    self.failure = None
                    while taken := self._take():
                        self._deliver(sender, taken)
                    return
            except Exception as error:  # whatever it is, callers must hear of it
                known = isinstance(error, LivefactorsError)
                cause = str(error) if known else f"Sending to Kafka stopped ({error!r})."
            with self._changed:
                self.failure = cause
                _fail(taken + self._take(), cause)
                if self._changed.wait_for(lambda: self._closed, _RETRY_SECONDS):
                    return

    def _take(self) -> list[_Request]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed or self.failure)
            taken, self._waiting, self._waiting_bytes = self._waiting, [], 0
        return taken

    @staticmethod
    def _deliver(sender: Sender, requests: list[_Request]) -> None:
        keys = [key for request in requests for key in request.keys]
        values = [value for request in requests for value in request.values]
        sender.send(pa.array(keys, pa.binary()), pa.array(values, pa.binary()))
        sender.wait()
        if sender.failure:
            raise UnavailableError(sender.failure)
        for request in requests:
            request.done.set_result(None)


def _fail(requests: list[_Request], cause: str) -> None:
    for request in requests:
        request.done.set_exception(UnavailableError(cause))
