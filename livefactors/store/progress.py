"""How far a model has read, and what became of the records that it did not learn."""

from typing import Self

import msgspec

from livefactors.events.partition import Partition
from livefactors.events.statuses import PASSED_OVER, REJECTED, RecordStatus

PAUSE_AFTER_REJECTS = 1000


def same_topic(one: str | None, other: str | None) -> bool:
    """Whether two topic ids may be of one topic. Release 0.1.0 stored a missing id as text."""
    return one == other or not {None, "None"}.isdisjoint([one, other])


class RejectStreak(msgspec.Struct, omit_defaults=True):
    """Rejected records that a new mapping would read again, with next to nothing between them."""

    start: int
    reasons: dict[str, int] = {}
    stragglers: list[int] = []
    """The offsets of the few good records among them, as from a producer that was not updated."""
    before_straggler: int = 0
    """What `malformed` was at the last of those."""

    @property
    def length(self) -> int:
        return sum(self.reasons.values())

    @property
    def malformed(self) -> int:
        """Records with no value are left out, since they are no sign of a changed format."""
        return self.length - self.reasons.get(RecordStatus.EMPTY.label, 0)

    @property
    def in_a_row(self) -> int:
        return self.malformed - self.before_straggler

    @property
    def alarming(self) -> bool:
        return self.in_a_row >= PAUSE_AFTER_REJECTS


class Position(msgspec.Struct, omit_defaults=True):
    offset: int
    """The next record to read."""
    history_until: int = 0
    """Records before this offset were there at the first start, and may be in `fit`'s history."""
    streak: RejectStreak | None = msgspec.field(default=None, name="run")
    epoch: int = -1
    """The leader epoch of the record before `offset`, if that is known."""
    counted: list[int] = []
    """Offsets to leave out while a streak is read again: its stragglers."""

    def seek(self, offset: int) -> None:
        self.offset, self.streak, self.epoch = offset, None, -1


class TopicProgress(msgspec.Struct):
    id: str | None
    """None until the topic exists, or Kafka gives it one."""
    mapping: str
    """A fingerprint of the settings that its records were read with."""
    history_end: float | None = None
    partitions: list[Position] = []
    paused: bool = False
    """Whether a partition ends in an alarming streak. The topic is still read."""
    types: dict[str, str] = {}
    """The --types entries that its records were read with."""
    holds_clicks: bool = False
    unrated: float | None = None
    mapped: bool = False
    """Whether its records' fields have other names than the usual ones, or it holds only items."""


class Progress(msgspec.Struct):
    topics: dict[str, TopicProgress] = {}
    reading: list[str] = []
    """The topics that the latest learner was given."""
    statuses: dict[str, int] = msgspec.field(default_factory=dict, name="verdicts")
    """Records that were rejected or passed over, by reason. These only grow."""
    retried: dict[str, int] = {}
    """Rejections that were taken back, to read their records with a new mapping."""
    unread: list[str] = []
    """The topics that an earlier learner read and the latest was not given."""

    @classmethod
    def decode(cls, stored: bytes) -> Self:
        return msgspec.json.decode(stored, type=cls)

    def encode(self) -> bytes:
        return msgspec.json.encode(self, order="deterministic")

    def positions(self) -> dict[Partition, Position]:
        """Of the topics that are being read, or should be."""
        return {
            Partition(name, number): position
            for name in self.reading + self.unread
            for number, position in enumerate(self.topics[name].partitions)
        }

    def offsets(self) -> dict[Partition, int]:
        """Where the records begin that wait to be learned, a paused topic's streaks among them."""
        return {
            partition: at.streak.start
            if at.streak and at.streak.alarming and self.topics[partition.topic].paused
            else at.offset
            for partition, at in self.positions().items()
        }

    def rejected(self) -> dict[str, int]:
        labels = [status.label for status in REJECTED]
        net = {label: self.statuses.get(label, 0) - self.retried.get(label, 0) for label in labels}
        return {label: count for label, count in net.items() if count}

    def passed_over(self) -> dict[str, int]:
        return {status.label: self.statuses.get(status.label, 0) for status in PASSED_OVER}
