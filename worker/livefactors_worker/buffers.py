"""Decoded records that wait, so that many partitions are learned in time order."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from livefactors.events.batch import Batch
from livefactors.events.decoder import Decoded
from livefactors.events.partition import Partition
from livefactors.events.records import Records


@dataclass(frozen=True, slots=True)
class Span:
    """Consecutive records of one partition. A record with several events has a row for each."""

    batch: Batch
    statuses: NDArray[np.uint8]
    offsets: NDArray[np.int64]
    sent: NDArray[np.float64]
    """The records' own times."""
    merge_times: NDArray[np.float64]
    """The times by which partitions are merged. They never decrease."""

    def __len__(self) -> int:
        return len(self.offsets)

    def record_starts(self) -> NDArray[np.bool_]:
        """Which rows are the first of their record."""
        return np.concatenate([[True], self.offsets[1:] != self.offsets[:-1]])

    def __getitem__(self, rows: slice) -> Span:
        columns = self.statuses, self.offsets, self.sent, self.merge_times
        return Span(self.batch[rows], *(column[rows] for column in columns))  # type: ignore[arg-type]


class PartitionBuffer:
    """One partition's queue."""

    def __init__(self, partition: Partition, offset: int, end: int) -> None:
        self.partition = partition
        self.fetch_offset, self.end = offset, end
        self.waiting: Span | None = None
        self.nbytes = 0
        """About how much memory the waiting rows take."""
        self._epoch_ends: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self.waiting) if self.waiting else 0

    @property
    def behind(self) -> bool:
        return self.fetch_offset < self.end

    @property
    def next_offset(self) -> int:
        """The first offset that has not left the queue."""
        return int(self.waiting.offsets[0]) if self.waiting else self.fetch_offset

    def epoch_before(self, offset: int) -> int:
        """The leader epoch of the fetched record before this offset."""
        return next((epoch for epoch, end in self._epoch_ends.items() if offset <= end), -1)

    def advance(self, next_offset: int, epoch: int, end: int) -> None:
        if next_offset > self.fetch_offset:
            self._epoch_ends[epoch] = next_offset
        self.fetch_offset, self.end = next_offset, end

    def add(self, records: Records, decoded: Decoded, nbytes: int = 0) -> None:
        batch, statuses = decoded.batch, decoded.statuses
        index = records.index if decoded.records is None else records.index[decoded.records]
        offsets, sent = index["offset"].copy(), index["time"].copy()
        self.nbytes += nbytes
        # No event happens after it is sent. One without a time is merged by when it was sent.
        merge_times = np.where(batch.times > 0, np.minimum(batch.times, sent), sent)
        if earlier := self.waiting:
            batch = Batch.concat([earlier.batch, batch])
            statuses = np.concatenate([earlier.statuses, statuses])
            offsets = np.concatenate([earlier.offsets, offsets])
            sent = np.concatenate([earlier.sent, sent])
            merge_times = np.concatenate([earlier.merge_times, merge_times])
        # A record is due no later than any behind it, so one wrong clock holds nothing up.
        merge_times = np.ascontiguousarray(np.minimum.accumulate(merge_times[::-1])[::-1])
        self.waiting = Span(batch, statuses, offsets, sent, merge_times)

    def pop(self, horizon: float, most: int) -> Span | None:
        if not (span := self.waiting):
            return None
        count = min(int(span.merge_times.searchsorted(horizon, "right")), most)
        if count:  # never in the middle of a record
            count = int(span.offsets.searchsorted(span.offsets[count - 1], "right"))
        self.nbytes -= self.nbytes * count // len(span)
        if count == len(span):
            self.waiting = None
            return span
        self.waiting = span[count:]
        return span[:count]


def take_due(buffers: Collection[PartitionBuffer], most: int) -> list[Span | None]:
    """From each buffer, its part of about `most` rows that nothing unread can come before.

    A partition that is caught up is never waited for.
    """
    share = max(most // max(sum(1 for buffer in buffers if buffer), 1), 1)
    horizon = math.inf
    for buffer in buffers:
        if buffer.waiting and (buffer.behind or len(buffer) > share):
            horizon = min(horizon, buffer.waiting.merge_times[min(share, len(buffer)) - 1])
        elif buffer.behind:
            horizon = -math.inf
    return [buffer.pop(horizon, share) for buffer in buffers]


def merge(spans: list[Span]) -> Batch:
    """The spans' events in time order, with each partition's own order kept."""
    batch = Batch.concat([span.batch for span in spans])
    if not spans or (len(spans) == 1 and not spans[0].statuses.any()):
        return batch
    order = np.concatenate([span.merge_times for span in spans]).argsort(kind="stable")
    is_event = np.concatenate([span.statuses for span in spans]) == 0
    return batch[order if is_event.all() else order[is_event[order]]]
