"""Records made in memory, for the parts that come after a fetch."""

import json

import numpy as np

from livefactors.events.decoder import Decoder
from livefactors.events.mapping import mappings
from livefactors.events.records import RECORD, Records
from livefactors.events.settings import RecordSettings

SENT = 1.8e9


def records(values, first_offset=0):
    values = [value if isinstance(value, bytes) else json.dumps(value).encode() for value in values]
    index, sizes = np.zeros(len(values), RECORD), [len(value) for value in values]
    index["offset"], index["time"] = first_offset + np.arange(len(values)), SENT
    index["value_end"] = np.cumsum(sizes)
    index["value_start"] = index["value_end"] - sizes
    return Records(np.frombuffer(b"".join(values), np.uint8), index)


def decode(values, **settings):
    return Decoder(mappings(RecordSettings(**settings), ["t"])["t"]).decode(records(values))
