"""Chooses the one worker that learns, through a Kafka consumer group.

The group only saves workers from getting in each other's way. Safety rests on the store's token.
"""

import logging
import os
import socket
import threading
import time
from contextlib import closing
from typing import Any, NamedTuple

import msgspec
from kafka import (
    ConsumerRebalanceListener,
    KafkaConsumer,
    OffsetAndMetadata,
    TopicPartition,
    errors,
)
from kafka.coordinator.assignors.abstract import AbstractPartitionAssignor
from kafka.protocol.consumer.metadata import (
    ConsumerProtocolAssignment,
    ConsumerProtocolSubscription,
)

from livefactors.errors import LivefactorsError, UnavailableError
from livefactors.events.partition import Partition
from livefactors.kafka.connection import connect, explain
from livefactors.kafka.settings import KafkaSettings
from livefactors.kafka.topics import Topics

log = logging.getLogger(__name__)

_LEARN = b"learn"
_STABLE = "<stable>"


class Candidate(msgspec.Struct):
    model_id: str
    """Models of one name in two Redis servers share a group, and each needs a learner."""
    since: float
    """When it joined. The oldest member leads."""


class Member(NamedTuple):
    name: str
    learning: bool


def members(topics: Topics, group_id: str) -> list[Member]:
    found = []
    for member in topics.members(group_id):
        assignment = member["member_assignment"] or {}
        found.append(Member(member["client_id"], assignment.get("user_data") == _LEARN.decode()))
    return sorted(found, key=lambda member: (not member.learning, member.name))


class Group:
    """Membership, kept up on a thread of its own. It reads no records."""

    def __init__(
        self, settings: KafkaSettings, model: str, model_id: str, topics: list[str], timeout: float
    ) -> None:
        self.is_leader: bool | None = None
        """Whether this worker is the one to learn. None until the group has said."""
        self.failure: LivefactorsError | None = None
        self.changed = threading.Event()
        self._settings, self._topics, self._timeout = settings, topics, timeout
        self._candidate = Candidate(model_id, time.time())
        self._options = {
            "group_id": settings.group_id(model),
            "client_id": f"{socket.gethostname()}-{os.getpid()}",
            "partition_assignment_strategy": [_Oldest(self._candidate, self)],
            "session_timeout_ms": int(timeout * 1000),
            "heartbeat_interval_ms": int(min(timeout / 4, 1) * 1000),
            "max_poll_interval_ms": int(timeout * 3000),
            "enable_auto_commit": False,
            "metrics_enabled": False,
        }
        self._offsets: dict[Partition, int] = {}
        self._leaving, self._rejoining = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._stay, name="group", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._leaving.set()
        self._thread.join(2)

    def step_back(self) -> None:
        """Join again as the youngest member, so that any other is preferred.

        That also starts from the bootstrap addresses, which the client never goes back to.
        """
        self._candidate.since = time.time()
        self._rejoining.set()

    def publish(self, offsets: dict[Partition, int]) -> None:
        """Show progress to Kafka's lag tools. Nothing reads these offsets back."""
        self._offsets = offsets

    def decide(self, is_leader: bool | None) -> None:
        self.is_leader = is_leader
        self.changed.set()

    def _stay(self) -> None:
        while not self._leaving.is_set():
            self._rejoining.clear()
            try:
                with closing(connect(KafkaConsumer, self._settings, **self._options)) as consumer:
                    self._take_part(consumer)
            except errors.InvalidSessionTimeoutError:
                self.failure = LivefactorsError(
                    "--takeover-seconds is outside the broker's group.min.session.timeout.ms "
                    "and group.max.session.timeout.ms."
                )
            except errors.InconsistentGroupProtocolError, errors.InvalidGroupIdError:
                self.failure = LivefactorsError(
                    f"Kafka refuses the group {self._options['group_id']!r}: another application "
                    "may be using it. Name one of its own with --kafka-group."
                )
            except errors.AuthorizationError as error:
                self.failure = explain(error, self._settings)
            except (errors.KafkaError, UnavailableError) as error:
                log.debug("The group is out of reach: %s", error)
            except LivefactorsError as error:
                self.failure = error
            except Exception:  # the thread must outlive it, or the last decision would stand
                log.exception("The group's client has failed, and starts again.")
            self.decide(None)
            self._leaving.wait(0.5)

    def _take_part(self, consumer: KafkaConsumer) -> None:
        consumer.subscribe(self._topics, listener=_Listener(consumer, self))
        published: dict[Partition, int] = {}
        last_stable = time.monotonic()
        while not self._rejoining.is_set():
            # A join that ends between two polls is lost, so an unsettled member polls for long.
            if consumer.group_metadata().state != _STABLE or self.is_leader is None:
                consumer.poll(500)
            else:
                consumer.poll(50)
            leaving = self._leaving.is_set()
            if consumer.group_metadata().state == _STABLE:
                last_stable = time.monotonic()
                leaving = self._leaving.wait(0.25)
                if self.is_leader and published != (offsets := self._offsets):
                    _commit(consumer, published := offsets)
            # The client can lose a rejoin for good, and says nothing.
            if leaving or time.monotonic() - last_stable > 2 * self._timeout + 5:
                return


def _commit(consumer: KafkaConsumer, offsets: dict[Partition, int]) -> None:
    consumer.commit_async(
        {TopicPartition(*partition): OffsetAndMetadata(at) for partition, at in offsets.items()}
    )


class _Oldest(AbstractPartitionAssignor):  # type: ignore[misc]
    """Gives every partition to the oldest member."""

    name = "livefactors-oldest"

    def __init__(self, candidate: Candidate, group: Group) -> None:
        self._candidate, self._group = candidate, group

    def metadata(self, topics: set[str]) -> ConsumerProtocolSubscription:
        return ConsumerProtocolSubscription(0, sorted(topics), msgspec.json.encode(self._candidate))

    def assign(self, cluster: Any, members: list[Any]) -> dict[str, ConsumerProtocolAssignment]:
        def candidate(member: Any) -> Candidate:
            return msgspec.json.decode(member.metadata.user_data, type=Candidate)

        assignments, served = {}, set()
        for member in sorted(members, key=lambda member: candidate(member).since):
            assignment = ConsumerProtocolAssignment(0, [], b"")
            if (model_id := candidate(member).model_id) not in served:
                served.add(model_id)
                partitions = [
                    (topic, sorted(cluster.partitions_for_topic(topic) or ()))
                    for topic in member.metadata.topics
                ]
                assignment = ConsumerProtocolAssignment(0, partitions, _LEARN)
            assignments[member.member_id] = assignment
        return assignments

    def on_assignment(self, assignment: ConsumerProtocolAssignment, generation: int) -> None:
        self._group.decide(assignment.user_data == _LEARN)


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, consumer: KafkaConsumer, group: Group) -> None:
        self._consumer, self._group = consumer, group

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        for partition in assigned:
            self._consumer.pause(partition)
            self._consumer.seek(partition, 0)

    def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        """The learner carries on while others join and leave."""

    def on_partitions_lost(self, lost: set[TopicPartition]) -> None:
        self._group.decide(None)
