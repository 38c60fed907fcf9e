"""The routes that write: records are checked as the worker reads them, and then sent to Kafka."""

import logging
import threading
import time
from contextlib import suppress

import msgspec

from livefactors.errors import LivefactorsError, UnavailableError
from livefactors.events.decoder import Decoded, Decoder
from livefactors.events.mapping import ROLES, TopicMapping
from livefactors.events.records import Records
from livefactors.events.statuses import RecordStatus
from livefactors.http import schema
from livefactors.http.errors import RequestError
from livefactors.http.models import Models
from livefactors.kafka.settings import KafkaSettings
from livefactors.producer.outbox import Outbox
from livefactors.store.progress import Progress

_USUAL = TopicMapping({role: (role,) for role in ROLES}, {}, False)
_ITEM_TYPE = msgspec.Raw(b'"item"')
# How old the workers' settings may be before Redis is asked again: by a write, and with no write.
_WRITE_AGE_SECONDS, _IDLE_AGE_SECONDS = 0.25, 5

log = logging.getLogger(__name__)


class Writes:
    def __init__(self, models: Models, kafka: KafkaSettings, topic: str) -> None:
        self._workers, self._kafka, self._topic = _Workers(models, topic), kafka, topic
        self._outbox: Outbox | None = None  # a server that only reads never looks for Kafka
        self._opening = threading.Lock()
        self._failure = ""

    def events(self, body: bytes) -> schema.Accepted:
        """Send one event or a list of them. The answer comes once Kafka has them all."""
        return self._send(_split(body))

    def items(self, body: bytes) -> schema.Accepted:
        """Set the fields of one item or of a list of them, by way of Kafka."""
        return self._send(list(map(_item_record, _split(body))))

    def prepare(self) -> None:
        """Keep the workers' settings at hand, so that even a first write can do without Redis."""
        with suppress(LivefactorsError):
            self._workers.refresh(_IDLE_AGE_SECONDS)

    def close(self) -> None:
        if self._outbox:
            self._outbox.close()

    def _send(self, values: list[bytes]) -> schema.Accepted:
        if not values:
            return schema.Accepted(0)
        records = Records.of(values, time.time())
        decoded, *_ = (_checked(decoder, records) for decoder in self._workers.decoders())
        with self._opening:
            self._outbox = self._outbox or Outbox(self._kafka, self._topic)
        try:
            self._outbox.send(decoded.keys(), values).result()
        except UnavailableError as error:
            if str(error) != self._failure:
                log.warning("Cannot send events: %s", error)
            self._failure = str(error)
            raise
        self._failure = ""
        return schema.Accepted(len(values))


def _split(body: bytes) -> list[bytes]:
    """Each record's own JSON, without the white space."""
    is_list = body.lstrip().startswith(b"[")
    found = msgspec.json.decode(body if is_list else b"[%b]" % body, type=list[msgspec.Raw])
    if not is_list and len(found) != 1:
        raise RequestError(400, "The body must be one record, or a list of them.")
    if len(found) > schema.MAX_RECORDS:
        raise RequestError(413, f"Send at most {schema.MAX_RECORDS:,} records in one request.")
    return [msgspec.json.format(bytes(record), indent=-1) for record in found]


def _item_record(value: bytes) -> bytes:
    """The record with the type that makes it an item's in a topic of events."""
    if not value.startswith(b"{"):
        return value  # which the decoder refuses
    fields = msgspec.json.decode(value, type=dict[str, msgspec.Raw])
    for name in ("type", "user", "visitor"):
        if name in fields and (name, fields[name]) != ("type", _ITEM_TYPE):
            fields[name.upper()] = fields.pop(name)  # so it is a field, such as `item_type`
    return msgspec.json.encode(fields | {"type": _ITEM_TYPE})


def _checked(decoder: Decoder, records: Records) -> Decoded:
    decoded = decoder.decode(records)
    if decoded.errors:
        row = min(decoded.errors)
        place = row if decoded.records is None else int(decoded.records[row])
        cause, reason = decoded.errors[row], RecordStatus(decoded.statuses[row]).label
        message = f"Nothing was sent. The worker would reject the record at index {place}: {cause}."
        raise RequestError(400, message, index=place, reason=reason)
    return decoded


class _Workers:
    """How the workers of the served model, or of each of an alias's arms, read the topic."""

    def __init__(self, models: Models, topic: str) -> None:
        self._models, self._topic = models, topic
        self._known: dict[str, Progress] = {}
        self._asked_at: float | None = None

    def refresh(self, max_age: float) -> None:
        """While Redis is away, what it last said stands. Raises if it has never answered."""
        if self._asked_at is None or (
            not self._models.problem and time.monotonic() > self._asked_at + max_age
        ):
            try:
                self._known, self._asked_at = self._models.progress(), time.monotonic()
            except UnavailableError:
                if self._asked_at is None:
                    raise

    def decoders(self) -> list[Decoder]:
        self.refresh(_WRITE_AGE_SECONDS)
        started = {name: progress for name, progress in self._known.items() if progress.reading}
        mappings = [self._mapping(*arm) for arm in started.items()] or [_USUAL]
        return list(map(Decoder, mappings))

    def _mapping(self, model: str, progress: Progress) -> TopicMapping:
        if self._topic not in progress.reading:
            raise RequestError(
                409,
                f"Model {model!r} does not read topic {self._topic!r}. Start `serve` with one of "
                f"its topics as --topic: {', '.join(progress.reading)}.",
            )
        if (topic := progress.topics[self._topic]).mapped:
            raise RequestError(
                409,
                f"Model {model!r} reads topic {self._topic!r} with its own field names (--fields). "
                "Give the worker one more --topic with the usual ones, and give `serve` that one.",
            )
        return TopicMapping(_USUAL.paths, topic.types, topic.holds_clicks, topic.unrated)
