"""Sending files of events and of items."""

import time
from collections.abc import Callable

import pyarrow as pa

from livefactors.events.meanings import Kind, Meanings
from livefactors.files.catalogue import ItemFiles
from livefactors.files.events import EventFiles
from livefactors.producer.buffer import BUFFERED_EVENTS
from livefactors.producer.events import EventProducer

_USUAL = Meanings({})


def send_files(
    producer: EventProducer,
    files: EventFiles,
    rate: float | None,
    on_progress: Callable[[int], object],
) -> None:
    """Return when Kafka has acknowledged every event. `rate` is in events a second."""
    size = BUFFERED_EVENTS if rate is None else int(min(max(rate / 100, 1), BUFFERED_EVENTS))
    before, start, sent = producer.delivered, time.monotonic(), 0
    for batch, types in files.typed_batches(size):
        if rate is not None:
            time.sleep(max(start + sent / rate - time.monotonic(), 0))
        names = [_sent_as(name, files) for name in types.dictionary.to_pylist()]
        producer.send(batch, pa.DictionaryArray.from_arrays(types.indices, names))
        sent += len(batch)
        on_progress(producer.delivered - before)
    producer.flush()
    on_progress(files.events)


def send_items(
    producer: EventProducer, files: ItemFiles, on_progress: Callable[[int], object]
) -> None:
    """Return when Kafka has acknowledged every item, so that no event can overtake one."""
    for batch in files.batches():
        producer.send(batch)
        on_progress(producer.delivered)
    producer.flush()


def weighted_types(files: EventFiles) -> dict[str, str]:
    """The `--types` that the worker needs too, since records carry no weight."""
    return {
        name: f"{'purchase:' if bought and not _USUAL.of(name).bought else ''}{weight:g}"
        for name, (_, weight, bought) in files.types.items()
        if weight > 0 and weight != 1
    }


def is_usual(name: str) -> bool:
    """Whether a worker with no `--types` takes this type for interest."""
    return _USUAL.of(name).kind is Kind.RATING_OR_CLICK


def _sent_as(name: str, files: EventFiles) -> str:
    """A type that every worker reads as the file's was read, unless a weight would be lost."""
    meaning = files.types.get(name, _USUAL.of(name))
    if meaning.weight < 0:
        return "dislike"
    if meaning.weight != 1 or (is_usual(name) and meaning.bought == _USUAL.of(name).bought):
        return name
    return "purchase" if meaning.bought else ""
