"""Holds an application's records until a background thread has sent them, in order."""

import os
import threading
import time
from collections.abc import Iterable

import pyarrow as pa

from livefactors.errors import LivefactorsError
from livefactors.kafka.send import Sender
from livefactors.producer.encoding import Record

BUFFERED_EVENTS = 1 << 16
_BUFFERED_BYTES = 32_000_000
_PAUSE_SECONDS = 0.003  # between rounds, each of which costs the application about a millisecond


class DeliveryError(LivefactorsError):
    """Kafka acknowledged only `delivered` of `total` events. `cause` says why."""

    def __init__(self, cause: str, delivered: int, total: int) -> None:
        super().__init__(
            f"{cause} {delivered:,} of {total:,} events were delivered. "
            "Those on their way at the time may have arrived too."
        )
        self.cause, self.delivered, self.total = cause, delivered, total


class SendBuffer:
    """Threads may share one. Calls block while it is full, and raise once delivery has failed."""

    def __init__(self, sender: Sender) -> None:
        self._sender = sender
        self._process = os.getpid()
        self._accepted = 0
        self._closed = False
        self._waiting: list[Record] = []
        self._waiting_bytes = 0
        self._changed = threading.Condition()
        self._send_lock = threading.Lock()  # held from taking events to queueing them, for order
        self._thread = threading.Thread(target=self._run, name="livefactors-producer", daemon=True)
        self._thread.start()

    @property
    def delivered(self) -> int:
        return self._sender.delivered

    def add(self, events: list[Record]) -> None:
        self._check_process()  # A fork may have copied the lock while it was held.
        with self._changed:
            self._check()
            while len(self._waiting) >= BUFFERED_EVENTS or self._waiting_bytes >= _BUFFERED_BYTES:
                self._changed.wait()
                self._check()
            self._waiting += events
            self._waiting_bytes += sum(len(value) for _, value in events)
            self._accepted += len(events)
            if len(self._waiting) == len(events):
                self._changed.notify_all()

    def add_columns(
        self, total: int, parts: Iterable[tuple[pa.BinaryArray, pa.BinaryArray]]
    ) -> None:
        """Send `total` records from the caller's thread, as parts of keys and values."""
        self._check_process()
        with self._send_lock:
            with self._changed:
                self._check()
                self._accepted += total
            self._send_waiting()
            for keys, values in parts:
                self._send(keys, values)
        with self._changed:
            self._changed.notify_all()
        self._raise_failure()

    def flush(self) -> None:
        self._check_process()
        with self._send_lock:
            self._send_waiting()
        self._sender.wait()
        self._raise_failure()

    def close(self) -> None:
        if self._process != os.getpid():
            return
        with self._changed:
            if self._closed:
                return
            self._closed = True
            self._changed.notify_all()
        try:
            self.flush()
        finally:
            self._sender.close()
            self._thread.join()

    def _run(self) -> None:
        """Single events gather while the last ones are on their way, so load makes batches."""
        try:
            while not self._closed and not self._sender.failure:
                with self._changed:
                    self._changed.wait_for(self._has_work)
                with self._send_lock:
                    self._send_waiting()
                self._sender.wait()
                time.sleep(_PAUSE_SECONDS)
        finally:
            with self._changed:
                self._changed.notify_all()

    def _has_work(self) -> bool:
        sender = self._sender
        return (
            bool(self._waiting or self._closed or sender.failure) or sender.sent > sender.delivered
        )

    def _send_waiting(self) -> None:
        with self._changed:
            events, self._waiting, self._waiting_bytes = self._waiting, [], 0
            self._changed.notify_all()
        if not events:
            return
        try:
            self._send(*(pa.array(column, pa.binary()) for column in zip(*events, strict=True)))
        except BaseException as error:  # Their callers have long returned, and must hear of it.
            self._sender.fail(f"Sending stopped ({error!r}).")
            raise

    def _send(self, keys: pa.BinaryArray, values: pa.BinaryArray) -> None:
        self._sender.wait(outstanding=BUFFERED_EVENTS)
        self._sender.send(keys, values)

    def _check(self) -> None:
        self._raise_failure()
        if self._closed:
            raise LivefactorsError("This EventProducer is closed. Make a new one.")

    def _check_process(self) -> None:
        if self._process != os.getpid():
            raise LivefactorsError("This EventProducer was made before a fork. Make one after it.")

    def _raise_failure(self) -> None:
        if self._sender.failure and self.delivered < self._accepted:
            raise DeliveryError(self._sender.failure, self.delivered, self._accepted)
