"""Damaged record batches whose checksums are right, with numba's bounds checks on."""

import random
import struct
from collections import Counter

import numpy as np
from crc32c import crc32c
from kafka import codec
from kafka.errors import CorruptRecordError
from kafka.record.default_records import DefaultRecordBatchBuilder

from livefactors.errors import LivefactorsError
from livefactors.kafka.unpack import unpack
from tests.support.damage import damaged, run_with_bounds_checks

HEADER, CHECKED_FROM = 61, 21
CODECS = [bytes, codec.gzip_encode, codec.snappy_encode, codec.lz4_encode, codec.zstd_encode]


def batch(base, rng, harmed):
    """Its bytes, and the records that were put into it. `harmed` names the part to damage."""
    sizes = [0, 1, 63, 64, 200] * 40 + [300_000]
    records = [
        (base + n, rng.randbytes(rng.randrange(4)), b"v" * rng.choice(sizes))
        for n in range(rng.randint(1, 6))
    ]
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, batch_size=1 << 30)
    for offset, key, value in records:
        builder.append(offset - base, 1_000 * offset, key, value, [("h", b"1")] * (offset % 2))
    built, number = builder.build(), rng.randrange(len(CODECS))

    def part(name, data):
        return damaged(data, rng) if name == harmed else bytes(data)

    body = part("compressed", CODECS[number](part("records", built[HEADER:])))
    fields = part("header", struct.pack(">h", number) + built[CHECKED_FROM + 2 : HEADER])
    start = struct.pack(">qiibI", base, 9 + len(fields + body), 0, 2, crc32c(fields + body))
    return part("start", start) + fields + body, records


def read(fetched, size):
    found = []
    for records, next_offset, *_ in unpack(fetched, 0, [], size):
        index = records.index
        bounds = [index[name] for name in ("key_start", "key_end", "value_start", "value_end")]
        assert (np.diff([0, *np.column_stack(bounds).ravel(), len(records.data)]) >= 0).all()
        found += [(int(n), records.key(k), records.value(k)) for k, n in enumerate(index["offset"])]
        offsets = [-1, *(record[0] for record in found), next_offset]
        assert offsets == sorted(set(offsets)), "a record would be learned twice"
    return found


def fuzz(rounds):
    outcomes = Counter()
    for seed in range(rounds):
        rng = random.Random(seed)
        harmed = rng.choice([None, "start", "header", "records", "records", "compressed"])
        (first, before), (middle, own), (last, after) = (
            batch(base, rng, part) for base, part in [(0, None), (10, harmed), (20, None)]
        )
        try:
            found = read(first + middle + last, rng.choice([1, 1 << 20]))
        except CorruptRecordError, LivefactorsError:
            assert harmed, seed
            outcomes["refused"] += 1
        except Exception as error:
            raise AssertionError(f"seed {seed}") from error
        else:
            assert found[: len(before)] == before, seed
            assert harmed or found == before + own + after, seed
            outcomes["read"] += 1
    assert min(outcomes["refused"], outcomes["read"]) > rounds / 10


def test_a_damaged_batch_is_refused_or_read_within_its_bounds():
    run_with_bounds_checks("tests.kafka.test_unpack_fuzz", "fuzz(3_000)")
