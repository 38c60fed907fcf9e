"""Remembers forgotten users, without their ids, so that older events do not bring them back."""

import hashlib
from typing import Self

import msgspec


class TopicEnds(msgspec.Struct):
    id: str | None
    offsets: list[int]
    """Where each partition ended, open transactions included."""


class Tombstone(msgspec.Struct, omit_defaults=True):
    """These users' records are passed over up to these offsets."""

    digests: list[str]
    ends: dict[str, TopicEnds]
    salt: str = ""
    """Of the model that it was carried over from. Empty if it is this model's own."""

    @classmethod
    def decode(cls, stored: bytes) -> Self:
        return msgspec.json.decode(stored, type=cls)

    def covers(self, other: Self) -> bool:
        """Whether it reaches as far as the other in every partition, and so is no older."""
        own = self._offsets()
        return all(own.get(partition, 0) >= end for partition, end in other._offsets().items())

    def _offsets(self) -> dict[tuple[str, str | None, int], int]:
        return {
            (topic, ends.id, number): end
            for topic, ends in self.ends.items()
            for number, end in enumerate(ends.offsets)
        }


def digest(salt: str, user: str) -> str:
    return hashlib.blake2b(user.encode(), key=salt.encode(), digest_size=16).hexdigest()
