"""Whole record batches through kafka-python's producer.

Its public `send` costs many Python calls a record. Here the records of a batch are framed as
columns and put into the producer's private queue. Its own thread still numbers, compresses,
checksums and retries each batch, so a retry is never stored twice.
"""

import functools
import itertools
import threading
import time
from collections.abc import Iterator
from typing import Any, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from kafka import KafkaProducer, TopicPartition, errors
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.memory_records import MemoryRecordsBuilder
from kafka.record.util import encode_varint
from numpy.typing import NDArray

from livefactors.kafka.connection import connect, explain, kafka_errors
from livefactors.kafka.settings import Compression, KafkaSettings

_BATCH_BYTES = 500_000
_FRAMING_BYTES = 26  # more than any record needs
_MOST_RECORDS = _BATCH_BYTES // _FRAMING_BYTES + 1  # in a batch
_NEVER_MS = 2**40
_CODEC_REFUSALS = errors.UnsupportedCompressionTypeError, errors.UnsupportedForMessageFormatError
_REQUEST_OVERHEAD = 0.1  # the share kept for headers, and for data that compression grows


class Sender:
    """Sends to one topic, in order. The first failure is final: nothing overtakes a lost batch."""

    def __init__(
        self,
        settings: KafkaSettings,
        topic: str,
        timeout: float,
        compression: Compression,
        max_request_bytes: int,
    ) -> None:
        """`timeout` is how long Kafka may acknowledge nothing."""
        self._settings, self._topic, self._timeout = settings, topic, timeout
        self._codec = get_args(Compression).index(compression)
        self._room = int(max_request_bytes * (1 - _REQUEST_OVERHEAD))
        self.sent = self.delivered = 0
        self.failure: str | None = None
        self._progress = threading.Condition()
        self._last_progress = 0.0
        self._producer = connect(
            KafkaProducer,
            settings,
            enable_idempotence=True,
            compression_type=compression if self._codec else None,
            batch_size=min(_BATCH_BYTES, self._room),
            max_request_size=self._room,
            max_block_ms=5_000,
            retry_backoff_ms=25,
            request_timeout_ms=15_000,
            # The client's own clock stands still while it waits for a producer id.
            delivery_timeout_ms=_NEVER_MS,
            metrics_enabled=False,
        )
        try:
            with kafka_errors(settings):
                self._producer.partitions_for(topic)
        except BaseException:
            self.close()
            raise

    def send(self, keys: pa.BinaryArray, values: pa.BinaryArray) -> None:
        """Queue at least one record. One thread at a time."""
        try:
            partitions = len(self._producer.partitions_for(self._topic))
        except errors.KafkaError as error:
            self.fail(self._cause(error))
            return
        overhang = int((np.diff(_bounds(keys)) + np.diff(_bounds(values))).max()) + _FRAMING_BYTES
        framed = frame(keys, values, partitions, min(max(self._room - overhang, 1), _BATCH_BYTES))
        batches = list(itertools.starmap(self._batch, framed))
        with self._progress:
            if self.failure:
                return
            if self.delivered == self.sent:
                self._last_progress = time.monotonic()
            self.sent += len(keys)
        queue = self._producer._accumulator
        for batch in batches:
            with queue._tp_lock(batch.topic_partition):
                queue._incomplete.add(batch)
                queue._batches[batch.topic_partition].append(batch)
        self._producer._sender.wakeup()

    def wait(self, outstanding: int = 0) -> None:
        """Until only so many of the records sent so far are unacknowledged, or until a failure."""
        with self._progress:
            goal = self.sent - outstanding
            while self.delivered < goal and not self.failure:
                left = self._last_progress + self._timeout - time.monotonic()
                if left <= 0:
                    where = f"Kafka at {self._settings.kafka}"
                    self.fail(
                        f"{where} acknowledged nothing for {self._timeout:g} s. "
                        "If it is running, it may need a lower --max-request-bytes."
                    )
                self._progress.wait(max(left, 0))

    def fail(self, cause: str) -> None:
        with self._progress:
            self.failure = self.failure or cause
            self._producer._sender.force_close()
            self._progress.notify_all()

    def close(self) -> None:
        """Drops what is still queued."""
        self._producer._sender.force_close()
        self._producer._sender.join(5)
        self._producer._accumulator.abort_incomplete_batches()
        self._producer.close(timeout=0)

    def _batch(self, partition: int, count: int, body: memoryview) -> ProducerBatch:
        records = MemoryRecordsBuilder(magic=2, compression_type=self._codec, batch_size=0)
        builder = records._builder
        builder._buffer += body
        # Retention goes by a record's own time, so an old event's record must not be old.
        builder._first_timestamp = builder._max_timestamp = int(time.time() * 1000)
        builder._num_records = records._next_offset = count
        builder._last_offset = count - 1
        batch = ProducerBatch(TopicPartition(self._topic, partition), records)
        batch.produce_future.add_callback(self._on_delivery, count)
        batch._record_futures = [self] * count
        return batch

    def rebind(self, future: Any, _index: int) -> None:
        """The client calls this for each record when it splits a batch that was too large."""
        future.add_callback(self._on_delivery, 1)

    def _on_delivery(self, count: int, result: tuple[int, int, Any]) -> None:
        if error_of := result[2]:
            self.fail(self._cause(error_of(0)))
            return
        with self._progress:
            self.delivered += count
            self._last_progress = time.monotonic()
            self._progress.notify_all()

    def _cause(self, error: Exception) -> str:
        if isinstance(error, _CODEC_REFUSALS):
            return f"Kafka refused events for {self._topic!r}. Try --compression gzip or none."
        if isinstance(error, errors.BrokerResponseError) and not isinstance(
            error, errors.AuthorizationError
        ):
            return f"Kafka refused events for {self._topic!r} ({type(error).__name__})."
        return str(explain(error, self._settings))


def frame(
    keys: pa.BinaryArray, values: pa.BinaryArray, partitions: int, batch_bytes: int = _BATCH_BYTES
) -> Iterator[tuple[int, int, memoryview]]:
    """The partition, the number of records and their bytes, for each batch."""
    key_sizes, value_sizes = np.diff(_bounds(keys)), np.diff(_bounds(values))
    targets = (murmur2(keys) & 0x7FFFFFFF) % partitions
    order = np.argsort(targets.astype(np.min_scalar_type(partitions)), kind="stable")
    targets = targets[order]
    filled = np.cumsum((key_sizes + value_sizes + _FRAMING_BYTES)[order]) // batch_bytes
    changes = np.flatnonzero((targets[1:] != targets[:-1]) | (filled[1:] != filled[:-1])) + 1
    cuts = np.concatenate([[0], changes, [len(keys)]])
    deltas = np.empty(len(keys), np.int32)
    deltas[order] = np.arange(len(keys)) - np.repeat(cuts[:-1], np.diff(cuts))

    largest = int((key_sizes + value_sizes).max()) + _FRAMING_BYTES
    varints, widths = _varints(max(largest, _MOST_RECORDS).bit_length())
    sizes = 3 + widths[deltas] + widths[key_sizes] + key_sizes + widths[value_sizes] + value_sizes
    records = pc.binary_join_element_wise(
        varints.take(sizes),
        b"\0\0",  # no attributes, and the batch's own time
        varints.take(deltas),
        varints.take(key_sizes),
        keys,
        varints.take(value_sizes),
        values,
        b"\0",  # no headers
        b"",
    )
    records = records.take(order) if partitions > 1 else records
    data, bounds = memoryview(records.buffers()[2]), _bounds(records)
    for start, stop in itertools.pairwise(cuts.tolist()):
        yield int(targets[start]), stop - start, data[bounds[start] : bounds[stop]]


def murmur2(keys: pa.BinaryArray) -> NDArray[np.uint32]:
    """The hash with which Java's client chooses a key's partition, for all keys at once."""
    bounds = _bounds(keys)
    data = keys.buffers()[2][bounds[0] : bounds[-1]].to_pybytes() + bytes(4)
    word_at = np.ndarray(len(data) - 3, "<u4", data, strides=(1,))
    starts, sizes = (bounds[:-1] - bounds[0]).astype(np.intp), np.diff(bounds)
    m = np.uint32(0x5BD1E995)
    hashes = sizes.astype(np.uint32) ^ np.uint32(0x9747B28C)
    shortest = sizes.min()
    for done in range(0, sizes.max() - 3, 4):
        rows = slice(None) if done + 4 <= shortest else np.flatnonzero(sizes >= done + 4)
        words = word_at[starts[rows] + done] * m
        hashes[rows] = hashes[rows] * m ^ (words ^ words >> 24) * m
    left = sizes & 3
    tails = word_at[starts + (sizes - left)] & np.array([0, 0xFF, 0xFFFF, 0xFFFFFF], "u4")[left]
    hashes = np.where(left, (hashes ^ tails) * m, hashes)
    hashes = (hashes ^ hashes >> 13) * m
    return np.asarray(hashes ^ hashes >> 15)


def _bounds(array: pa.BinaryArray) -> NDArray[np.int32]:
    return np.frombuffer(array.buffers()[1], np.int32, len(array) + 1, 4 * array.offset)


@functools.cache
def _varints(bits: int) -> tuple[pa.BinaryArray, NDArray[np.int32]]:
    """Each length of up to so many bits as Kafka writes it, and how many bytes that takes."""
    written = [bytearray() for _ in range(1 << bits)]
    for number, output in enumerate(written):
        encode_varint(number, output.append)
    table = pa.array(written, pa.binary())
    return table, np.diff(_bounds(table))
