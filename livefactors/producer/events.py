"""The producer that applications use."""

import atexit
import logging
import time
from collections.abc import Iterator, Sequence
from typing import Any, Self

import msgspec
import pyarrow as pa

from livefactors.events.batch import Batch
from livefactors.events.ids import Id
from livefactors.events.meanings import RATING_TYPES
from livefactors.kafka.settings import Compression, KafkaSettings
from livefactors.producer.buffer import BUFFERED_EVENTS, DeliveryError, SendBuffer
from livefactors.producer.connection import open_sender
from livefactors.producer.encoding import (
    InvalidEventError,
    Time,
    check_batch,
    checked_id,
    checked_rating,
    checked_time,
    encode,
    event_records,
    item_record,
)
from livefactors.producer.settings import SendSettings

log = logging.getLogger(__name__)

_DEFAULTS = SendSettings()


class EventProducer:
    """Sends events and items to a topic, in order and once each. Threads may share one.

    Calls return at once, and block only while too many events wait for Kafka. A missing topic is
    created. If delivery fails, the next call and all later ones raise `DeliveryError`.

    Args:
        kafka: Brokers as "host:port,host:port", or `KafkaSettings` for TLS or a login.
        topic: The topic to send to.
        partitions: How many partitions the topic gets, if it has to be created.
        delivery_timeout: Give up when Kafka has acknowledged nothing for so many seconds.
        compression: "none", "gzip", "snappy", "lz4" or "zstd".
        max_request_bytes: The largest request that the broker takes.

    Attributes:
        created_topic: Whether this producer had to create the topic.

    Raises:
        UnavailableError: Kafka cannot be reached.

    Example:
        >>> with EventProducer(KAFKA, TOPIC) as events:
        ...     events.rate("ada", "alien", 4.5)
        ...     events.click("ada", "arrival")
        >>> events.delivered
        2
    """

    def __init__(
        self,
        kafka: str | KafkaSettings = "localhost:9092",
        topic: str = "events",
        *,
        partitions: int = _DEFAULTS.partitions,
        delivery_timeout: float = _DEFAULTS.delivery_timeout,
        compression: Compression = _DEFAULTS.compression,
        max_request_bytes: int = _DEFAULTS.max_request_bytes,
    ) -> None:
        settings = KafkaSettings(kafka=kafka) if isinstance(kafka, str) else kafka
        sending = SendSettings(partitions, delivery_timeout, compression, max_request_bytes)
        SendSettings.read(msgspec.structs.asdict(sending))  # checks the bounds
        sender, self.created_topic = open_sender(settings, topic, sending)
        if self.created_topic:
            log.info("Created the topic %r.", topic)
        self._buffer = SendBuffer(sender)
        atexit.register(self.close)

    @property
    def delivered(self) -> int:
        """How many events and items Kafka has acknowledged."""
        return self._buffer.delivered

    def rate(
        self,
        user: Id | None,
        item: Id,
        rating: float,
        *,
        timestamp: Time | None = None,
        visitor: Id | None = None,
        recommendation: str | None = None,
    ) -> None:
        """Queue a rating (explicit feedback). It replaces the user's earlier one of this item.

        Args:
            user: Text, a whole number or a UUID. 42 and "42" are one id.
            item: An id of the same kinds.
            rating: A number on any scale.
            timestamp: When it happened, as a `datetime` or in epoch seconds. The default is now.
            visitor: As for `click`.
            recommendation: As for `click`.

        Raises:
            InvalidEventError: A `ValueError`. Nothing was queued, and the producer still works.

        Example:
            >>> with EventProducer(KAFKA, TOPIC) as events:
            ...     events.rate("ada", 42, 4.5, timestamp=1767225600)
        """
        rest = {"rating": checked_rating(rating), "timestamp": _seconds(timestamp)}
        self._buffer.add(event_records(user, visitor, [item], recommendation, rest))

    def click(
        self,
        user: Id | None,
        item: Id | Sequence[Id],
        *,
        type: str = "click",
        timestamp: Time | None = None,
        visitor: Id | None = None,
        recommendation: str | None = None,
    ) -> None:
        """Queue an event that has no rating (implicit feedback), such as a view or a purchase.

        Args:
            user: Text, a whole number or a UUID. 42 and "42" are one id.
            item: An id of the same kinds, or a list of them, such as an order's lines. Each
                becomes an event, and all get the same time.
            type: A usual type such as "purchase", or one that the worker's `--types` maps.
            timestamp: When it happened, as a `datetime` or in epoch seconds. The default is now.
            visitor: An anonymous id, such as a cookie's. With `user=None` the visitor is learned.
                Beside a user it is a login: what the visitor did becomes the user's.
            recommendation: The `id` of the HTTP answer whose list led to this event.

        Raises:
            InvalidEventError: A `ValueError`. Nothing was queued, and the producer still works.

        Example:
            >>> with EventProducer(KAFKA, TOPIC) as events:
            ...     events.click("ada", ["tent", "stove"], type="purchase")
            >>> events.delivered
            2
        """
        if (type := checked_id("type", type)).casefold() in RATING_TYPES:
            raise InvalidEventError(f"An event of type {type!r} needs a rating. Use rate().")
        items: list[Any] = list(item) if isinstance(item, list | tuple) else [item]
        if not items:
            raise InvalidEventError("The list of items is empty. Give at least one.")
        rest: dict[str, str | float] = {"type": type, "timestamp": _seconds(timestamp)}
        self._buffer.add(event_records(user, visitor, items, recommendation, rest))

    def item(self, item: Id, /, **fields: Any) -> None:
        """Queue an item record. It sets these fields in the catalogue, and keeps the others.

        Args:
            item: The id that events use.
            **fields: Text, numbers, Booleans or lists of text. `None` removes a field. `title`,
                `url` and `image` are for display, `available=False` keeps the item out of every
                list, and `published` is a date. Every other text is a tag to learn from.

        Raises:
            InvalidEventError: A `ValueError`. Nothing was queued, and the producer still works.

        Example:
            >>> with EventProducer(KAFKA, TOPIC) as events:
            ...     events.item("alien", title="Alien", genres=["Horror"], price=9.5)
        """
        self._buffer.add([item_record(item, fields)])

    def send(self, batch: Batch, types: pa.Array | None = None) -> None:
        """Queue many events at once, which is far faster than a call for each.

        Args:
            batch: The events as columns, as `Batch.of(users, items, ratings, times)` makes them.
            types: An Arrow array with each event's type, or an empty text for none.

        Raises:
            InvalidEventError: A `ValueError`. None of the events was queued.

        Example:
            >>> with EventProducer(KAFKA, TOPIC) as events:
            ...     events.send(Batch.of(["ada", "bob"], ["up", "heat"], [5, 2], 1767225600))
            ...     events.flush()
            ...     events.delivered
            2
        """
        check_batch(batch, types)
        self._buffer.add_columns(len(batch), _parts(batch, types))

    def flush(self) -> None:
        """Return when Kafka has acknowledged every event so far, or raise `DeliveryError`."""
        self._buffer.flush()

    def close(self) -> None:
        """Flush, and disconnect. Leaving a `with` block does this, and so does a normal exit."""
        atexit.unregister(self.close)
        self._buffer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _trace: object) -> None:
        try:
            self.close()
        except DeliveryError:
            if not isinstance(error, DeliveryError):
                raise


def _parts(batch: Batch, types: pa.Array | None) -> Iterator[tuple[pa.BinaryArray, pa.BinaryArray]]:
    for start in range(0, len(batch), BUFFERED_EVENTS):
        rows = slice(start, start + BUFFERED_EVENTS)
        values = encode(part := batch[rows], None if types is None else types[rows])
        yield part.keys().cast(pa.binary()), values


def _seconds(timestamp: Time | None) -> float:
    return round(time.time(), 3) if timestamp is None else checked_time(timestamp)
