"""From Kafka to chunks that are ready to learn: fetch, decode, merge, account."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from livefactors.events.attribution import Origin, count_origins
from livefactors.events.batch import Batch
from livefactors.events.decoder import Decoded, Decoder
from livefactors.events.partition import Partition
from livefactors.events.records import Records
from livefactors.events.statuses import RecordStatus
from livefactors.kafka.fetch import Fetched, Fetcher
from livefactors.store.rejected import KEPT, SAMPLE_BYTES, Rejection, sample
from livefactors_worker.buffers import PartitionBuffer, Span, merge, take_due
from livefactors_worker.logs import log_rejections
from livefactors_worker.metrics import Metrics
from livefactors_worker.offsets import OffsetTracker

# What may wait in all buffers together.
_ROWS_WAITING, _BYTES_WAITING = 1 << 17, 48 << 20
_REJECTION_BYTES = 3 * SAMPLE_BYTES
# Small pieces are decoded together, up to these sizes, since a call's fixed cost is most of theirs.
_RECORDS_TOGETHER, _BYTES_TOGETHER = 4096, 1 << 20


class Chunk(NamedTuple):
    batch: Batch
    progress: bytes
    """As it stands once this chunk is learned."""
    rejections: list[Rejection]
    sent: dict[Partition, NDArray[np.float64]]
    """When each of its records was sent."""
    origins: Counter[Origin]
    """How many of its events name a list from each."""


class BatchConsumer:
    def __init__(
        self,
        fetcher: Fetcher,
        decoders: Mapping[str, Decoder],
        tracker: OffsetTracker,
        ends: Mapping[Partition, int],
        metrics: Metrics,
    ) -> None:
        self._fetcher, self._decoders = fetcher, decoders
        self._tracker, self._metrics = tracker, metrics
        self._buffers = {
            partition: PartitionBuffer(partition, tracker.position(partition).offset, end)
            for partition, end in ends.items()
            if partition.topic in decoders
        }
        self._rejections: dict[Partition, deque[Rejection]] = defaultdict(deque)
        self._undecoded: dict[Partition, list[Fetched]] = {}
        """Pieces that wait their turn, because lists before them unfolded into so many events."""
        self._flowing = False

    @property
    def behind(self) -> bool:
        return any(buffer or buffer.behind for buffer in self._buffers.values())

    def fetch(self) -> Iterator[Fetched]:
        """Ask for more of each partition that has room, the emptiest first."""
        buffers = sorted(self._buffers.values(), key=len)
        wanted = {b.partition: b.fetch_offset for b in buffers if self._wants_more(b.partition)}
        # A long wait on quiet partitions would hold up the ones that were left out.
        self._fetcher.request(wanted, wait=len(wanted) == len(buffers))
        with self._metrics.timing("fetch"):
            due = [self._undecoded.pop(p) for p in list(self._undecoded) if self._has_room(p)]
            timeout = 0 if due or (self._flowing and self.behind) else 0.1
            return chain(*due, self._fetcher.receive(timeout, self._wants_more))

    def decode(self, fetched: Iterable[Fetched]) -> None:
        pieces: list[Fetched] = []
        count = size = 0
        with self._metrics.timing("decode"):
            for piece in fetched:
                if pieces and pieces[-1].partition.topic != piece.partition.topic:
                    self._decode(pieces)
                    pieces, count, size = [], 0, 0
                pieces.append(piece)
                count, size = count + len(piece.records), size + len(piece.records.data)
                if count > _RECORDS_TOGETHER or size > _BYTES_TOGETHER:
                    self._decode(pieces)
                    pieces, count, size = [], 0, 0
            self._decode(pieces)

    def take(self, most_rows: int) -> Chunk | None:
        """The next records in time order, if the offsets can move at all."""
        spans: dict[Partition, Span] = {}
        buffers, tracker, self._flowing = self._buffers.values(), self._tracker, False
        due = take_due(buffers, most_rows)
        for buffer, span in zip(buffers, due, strict=True):
            position = tracker.position(buffer.partition)
            if span:
                tracker.count(buffer.partition, span)
                spans[buffer.partition] = span
            if span or (not buffer and position.offset < buffer.next_offset):  # past markers too
                position.offset, self._flowing = buffer.next_offset, True
                position.epoch = buffer.epoch_before(position.offset)
        if not self._flowing:
            return None
        with self._metrics.timing("merge"):
            batch = merge(list(spans.values()))
        rejected = [found for partition in spans for found in self._settled_rejections(partition)]
        log_rejections(rejected)
        sent = {partition: span.sent[span.record_starts()] for partition, span in spans.items()}
        origins = count_origins(batch.recommendations)
        return Chunk(batch, tracker.progress.encode(), rejected[-KEPT:], sent, origins)

    def _wants_more(self, partition: Partition) -> bool:
        return partition not in self._undecoded and self._has_room(partition)

    def _has_room(self, partition: Partition) -> bool:
        buffer, shares = self._buffers[partition], len(self._buffers)
        return len(buffer) <= _ROWS_WAITING // shares and buffer.nbytes <= _BYTES_WAITING // shares

    def _decode(self, pieces: list[Fetched]) -> None:
        """Of one topic. What would unfold into too much is left for later."""
        ready = []
        for piece in pieces:
            if piece.partition in self._undecoded:
                self._undecoded[piece.partition].append(piece)
            else:
                records = self._tracker.uncounted(piece.partition, piece.records)
                ready.append(piece._replace(records=records))
        start = stop = 0
        if parts := [piece.records for piece in ready if piece.records]:
            room = _BYTES_WAITING * len({p.partition for p in ready}) // len(self._buffers)
            decoder = self._decoders[ready[0].partition.topic]
            together = decoder.decode(Records.concat(parts), max(room, 2 * _BYTES_TOGETHER))
            stop, row_bytes = together.record_count, together.batch.nbytes // len(together.batch)
        for piece in ready:
            partition, count = piece.partition, min(len(piece.records), stop - start)
            if partition in self._undecoded:
                self._undecoded[partition].append(piece)
                continue
            buffer, next_offset = self._buffers[partition], piece.next_offset
            if count:
                records, decoded = (
                    piece.records[:count],
                    together.between(start, start := start + count),
                )
                size = row_bytes * len(decoded.batch) + _REJECTION_BYTES * len(decoded.errors)
                buffer.add(records, decoded, size)
                self._rejections[partition] += rejections(partition, records, decoded)
            if rest := piece.records[count:]:
                self._undecoded[partition] = [piece._replace(records=rest)]
                next_offset = int(rest.index["offset"][0]) if count else buffer.fetch_offset
            buffer.advance(next_offset, piece.epoch, piece.end)

    def _settled_rejections(self, partition: Partition) -> list[Rejection]:
        waiting, offset = self._rejections[partition], self._tracker.position(partition).offset
        settled = []
        while waiting and waiting[0].offset < offset:
            settled.append(waiting.popleft())
        return list(filter(self._tracker.may_keep, settled))


def rejections(partition: Partition, records: Records, decoded: Decoded) -> list[Rejection]:
    return [
        Rejection(
            *partition,
            offset=int(records.index["offset"][at]),
            time=float(records.index["time"][at]),
            reason=RecordStatus(decoded.statuses[row]).label,
            detail=error_text,
            user=sample(user.encode()) if (user := decoded.batch.users[row].as_py()) else None,
            key=sample(records.key(at)),
            value=sample(records.value(at)),
        )
        for row, error_text in decoded.errors.items()
        for at in [row if decoded.records is None else decoded.records[row]]
    ]
