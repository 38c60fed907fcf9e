"""Checked events on disk, to be read in time order as often as needed."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from livefactors.files.sql import Database

CHUNK_ROWS = 1 << 16
SCHEMA = pa.schema({
    "user": pa.string(), "item": pa.string(),
    "rating": pa.float64(), "time": pa.float64(), "type": pa.int16(),
})  # fmt: skip


class Spool:
    def __init__(self, path: Path, chunks: Iterable[pa.RecordBatch]) -> None:
        self._path = path
        self.events = self.ratings = 0
        self.rating_range = self.time_range = (math.inf, -math.inf)
        self.in_order = True
        _write(path, (self._count(chunk) for chunk in chunks if len(chunk)))

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        with self._path.open("rb") as file:
            yield from pa.ipc.open_stream(file)

    def sort(self, database: Database) -> None:
        """Rows with the same time keep their order."""
        schema = SCHEMA.append(pa.field("position", pa.int64()))
        rows = database.from_arrow(pa.RecordBatchReader.from_batches(schema, self._numbered()))
        ordered = rows.order("time, position").project("* EXCLUDE position")
        target = self._path.with_suffix(".sorted")
        _write(target, ordered.to_arrow_reader(CHUNK_ROWS))
        target.replace(self._path)

    def _numbered(self) -> Iterator[pa.RecordBatch]:
        start = 0
        for chunk in self:
            yield chunk.append_column("position", pa.array(np.arange(start, start + len(chunk))))
            start += len(chunk)

    def _count(self, chunk: pa.RecordBatch) -> pa.RecordBatch:
        ratings, times = chunk["rating"].to_numpy(), chunk["time"].to_numpy()
        ratings = ratings[~np.isnan(ratings)]
        self.events += len(chunk)
        self.ratings += len(ratings)
        self.in_order &= bool(times[0] >= self.time_range[1] and (times[1:] >= times[:-1]).all())
        low, high = self.rating_range
        self.rating_range = float(ratings.min(initial=low)), float(ratings.max(initial=high))
        first, last = self.time_range
        self.time_range = float(times.min(initial=first)), float(times.max(initial=last))
        return chunk


def _write(path: Path, chunks: Iterable[pa.RecordBatch]) -> None:
    with path.open("wb") as file, pa.ipc.new_stream(file, SCHEMA) as writer:
        for chunk in chunks:
            writer.write_batch(chunk)
