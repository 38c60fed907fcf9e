"""Decoded records that wait their turn, so that many partitions are learned in time order."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from livefactors.events.batch import Batch
from livefactors.events.decoder import Decoded
from livefactors.events.partition import Partition
from livefactors.events.records import Records


@dataclass(frozen=True, slots=True)
class Span:
    """Consecutive records of one partition."""

    batch: Batch
    verdicts: NDArray[np.uint8]
    offsets: NDArray[np.int64]
    sent: NDArray[np.float64]
    """The records' own times."""
    turns: NDArray[np.float64]
    """The times by which partitions are merged. They never decrease."""

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, rows: slice) -> "Span":
        columns = self.verdicts, self.offsets, self.sent, self.turns
        return Span(self.batch[rows], *(column[rows] for column in columns))  # type: ignore[arg-type]


class Lane:
    """One partition's queue."""

    def __init__(self, partition: Partition, offset: int, end: int) -> None:
        self.partition = partition
        self.fetch_offset, self.end = offset, end
        self.waiting: Span | None = None

    def __len__(self) -> int:
        return len(self.waiting) if self.waiting else 0

    @property
    def behind(self) -> bool:
        return self.fetch_offset < self.end

    @property
    def next_offset(self) -> int:
        """The first offset that has not left the queue."""
        return int(self.waiting.offsets[0]) if self.waiting else self.fetch_offset

    def add(self, records: Records, decoded: Decoded) -> None:
        batch, verdicts = decoded.batch, decoded.verdicts
        offsets, sent = records.index["offset"].copy(), records.index["time"].copy()
        # No event happens after it is sent. One without a time takes its turn as it was sent.
        turns = np.where(batch.times > 0, np.minimum(batch.times, sent), sent)
        if earlier := self.waiting:
            batch = Batch.concat([earlier.batch, batch])
            verdicts = np.concatenate([earlier.verdicts, verdicts])
            offsets = np.concatenate([earlier.offsets, offsets])
            sent = np.concatenate([earlier.sent, sent])
            turns = np.concatenate([earlier.turns, turns])
        # A record is due no later than any behind it, so one wrong clock holds nothing up.
        turns = np.ascontiguousarray(np.minimum.accumulate(turns[::-1])[::-1])
        self.waiting = Span(batch, verdicts, offsets, sent, turns)

    def pop(self, horizon: float, most: int) -> Span | None:
        if not (span := self.waiting):
            return None
        count = min(int(span.turns.searchsorted(horizon, "right")), most)
        if count == len(span):
            self.waiting = None
            return span
        self.waiting = span[count:]
        return span[:count]


class Due(NamedTuple):
    lane: Lane
    span: Span | None


def take_due(lanes: Iterable[Lane], most: int) -> list[Due]:
    """Up to about `most` records that nothing unread can come before.

    A partition that is caught up is never waited for.
    """
    lanes = list(lanes)
    share = max(most // max(sum(1 for lane in lanes if lane), 1), 1)
    horizon = math.inf
    for lane in lanes:
        if lane.waiting and (lane.behind or len(lane) > share):
            horizon = min(horizon, lane.waiting.turns[min(share, len(lane)) - 1])
        elif lane.behind:
            horizon = -math.inf
    return [Due(lane, lane.pop(horizon, share)) for lane in lanes]


def merge(spans: list[Span]) -> Batch:
    """The spans' events in time order, with each partition's own order kept."""
    batch = Batch.concat([span.batch for span in spans])
    if not spans or (len(spans) == 1 and not spans[0].verdicts.any()):
        return batch
    order = np.concatenate([span.turns for span in spans]).argsort(kind="stable")
    is_event = np.concatenate([span.verdicts for span in spans]) == 0
    return batch[order if is_event.all() else order[is_event[order]]]
