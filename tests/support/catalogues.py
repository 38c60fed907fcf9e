"""Item records for tests."""

import numpy as np

from livefactors.events.batch import Batch
from livefactors.events.items import encode_fields
from livefactors.store.retired import _UNAVAILABLE
from livefactors_producer.synthetic import generate_catalogue


def records(*described, times=0.0):
    """A batch from (id, fields) pairs."""
    ids, fields = [item for item, _ in described], [encode_fields(one) for _, one in described]
    return Batch.of_items(ids, fields, times)


def unavailable_items(store):
    """Those that Redis notes as unavailable, whether or not they are also retired by hand."""
    with store.primary.client() as client:
        notes = client.hgetall(store.keys.unavailable)
    return {item.decode() for item, reasons in notes.items() if int(reasons) & _UNAVAILABLE}


def generated_catalogue(items=600):
    """What `livefactors generate --catalogue` writes."""
    rows = [row for chunk in generate_catalogue(items) for row in chunk.to_pylist()]
    return records(*[(row.pop("item"), row | {"genres": row["genres"].split("|")}) for row in rows])


def with_records(stream, count, items, seed=0):
    """The stream with records of items i0, i1… strewn in, which set, change and remove fields."""
    random = np.random.default_rng(seed)
    choices = {
        "genres": [None, ["a"], ["b", "c"], ["c", "d", "a"]],
        "brand": [None, "acme", "apex"],
        "price": [None, 5, 9.5],
        "available": [None, True, False],
        "published": [None, 9e8],
    }

    def fields():
        names = [name for name in choices if random.random() < 0.5]
        return {name: choices[name][random.integers(len(choices[name]))] for name in names}

    places = random.integers(len(stream), size=count)
    described = [(f"i{number}", fields()) for number in random.integers(items, size=count)]
    added = records(*described, times=stream.times[places] * (places % 2))
    order = np.argsort(np.concatenate([places, np.arange(len(stream))]), kind="stable")
    return Batch.concat([added, stream])[order]
