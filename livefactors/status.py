"""A model's state, read from Redis and Kafka, with or without a running worker."""

import time
from collections.abc import Sequence
from typing import Any

import msgspec

from livefactors.errors import LivefactorsError
from livefactors.events.partition import Partition
from livefactors.kafka.group import members
from livefactors.kafka.settings import KafkaSettings
from livefactors.kafka.topics import Topics, TopicSnapshot
from livefactors.model.score import sizes, summary
from livefactors.store.changes import last_commit_time
from livefactors.store.memory import memory_by_part
from livefactors.store.progress import PAUSE_AFTER_REJECTS, Progress, same_topic
from livefactors.store.server import check_memory
from livefactors.store.store import Store

_PATIENCE_SECONDS = 3


def read_status(store: Store, kafka: KafkaSettings, topics: Sequence[str]) -> dict[str, Any]:
    """`topics` counts only for a model that no worker has started on."""
    head = store.head()
    totals, progress, rejected = head.globals[0], head.progress, head.progress.rejected()
    counts = {name: int(totals[name]) for name in ("ratings", "clicks", "outliers")} | sizes(totals)
    with store.primary.client() as client:
        last_commit = last_commit_time(client, store.keys)
    status: dict[str, Any] = {
        "model": store.name,
        "settings": msgspec.structs.asdict(head.meta.settings),
        "events": counts["ratings"] + counts["clicks"],
        **counts,
        "rejected": sum(rejected.values()),
        "rejected_by_reason": rejected,
        "passed_over": progress.passed_over(),
        **summary(totals),
        "memory": memory_by_part(store),
        "expiry_clock": float(totals["expiry_clock"]) or None,
        "last_commit": last_commit,
        "lag": None,
        "partitions": [],
        "workers": [],
        "problems": _rejecting(store, progress) + _full(store),
    }
    try:
        with Topics(kafka) as cluster:
            now = _snapshot(cluster, progress, progress.reading or topics)
            offsets = cluster.starts(now.ends) | progress.offsets()
            status["partitions"] = [
                {"topic": p.topic, "partition": p.number, "offset": at, "lag": max(end - at, 0)}
                for p, end in sorted(now.ends.items())
                for at in [offsets[p]]
            ]
            status["lag"] = sum(partition["lag"] for partition in status["partitions"])
            workers = members(cluster, kafka.group_id(store.name))
            status["workers"] = [
                {"name": member.name, "role": "learning" if member.learning else "standby"}
                for member in workers
            ]
            status["problems"] += _waiting(store, offsets, progress, now, bool(workers))
    except LivefactorsError as error:
        status["problems"].append(str(error))
    return status


def stalls(
    earlier: dict[Partition, int], progress: Progress, snapshot: TopicSnapshot
) -> dict[Partition, str]:
    """The partitions whose records wait and are not being learned, each with the cause if known.

    `earlier` are the offsets of a moment ago. A partition that waits while others are learned
    is only later in time order, unless something is known to hold it back.
    """
    offsets, found = earlier | progress.offsets(), {}
    for partition, end in snapshot.ends.items():
        offset, name = offsets.get(partition, 0), partition.topic
        if offset >= end or offset != earlier.get(partition, 0):
            continue
        if name in progress.unread:
            found[partition] = unread_topic(name)
        elif name in progress.topics and progress.topics[name].paused:
            found[partition] = paused_topic(name)
        elif offset >= snapshot.stable_ends[partition]:
            found[partition] = open_transaction(partition, offset)
        elif offsets == earlier:
            found[partition] = ""
    return found


def unread_topic(name: str) -> str:
    return (
        f"The model has learned from topic {name!r}, but the learning worker lacks it in --topic, "
        f"so its records wait. Add it, or give --stop-reading {name} if that is meant."
    )


def paused_topic(name: str) -> str:
    return (
        f"Topic {name!r} is paused after {PAUSE_AFTER_REJECTS:,} bad records in a row, until a "
        "good one follows (see `livefactors rejected`). Start the worker with other --fields, "
        "--types, --click-topic or --schema-registry to read them again, or with --skip-rejects "
        "to pass over them."
    )


def open_transaction(partition: Partition, offset: int) -> str:
    return (
        f"A producer's open transaction holds {partition} back at offset {offset:,}. Nothing "
        "after it can be learned until it commits, aborts or times out."
    )


def _snapshot(cluster: Topics, progress: Progress, names: Sequence[str]) -> TopicSnapshot:
    now = cluster.snapshot(names, optional=progress.unread)
    for name in names:
        if name not in now.topics:
            raise LivefactorsError(cluster.missing(name))
        if name in progress.topics and not same_topic(
            progress.topics[name].id, now.topics[name].id
        ):
            raise LivefactorsError(f"Topic {name!r} is not the one that this model has read.")
    if len(now.ends) < sum(len(topic.leaders) for topic in now.topics.values()):
        raise LivefactorsError("Some partitions have no leader. Check the brokers.")
    return now


def _waiting(
    store: Store,
    offsets: dict[Partition, int],
    progress: Progress,
    now: TopicSnapshot,
    has_workers: bool,
) -> list[str]:
    """Why records wait. Any workers get a moment to learn some first."""
    deadline = time.monotonic() + (_PATIENCE_SECONDS if has_workers else 0)
    while (stalled := stalls(offsets, progress, now)) and time.monotonic() < deadline:
        time.sleep(0.05)
        progress = store.head().progress
    unexplained = (
        f"Records wait, and none was learned in {_PATIENCE_SECONDS} s. See the learning "
        "worker's log or its /readyz."
        if has_workers
        else "Records wait, and no worker is running. Start one with `livefactors worker`."
    )
    return list(dict.fromkeys(cause or unexplained for cause in stalled.values()))


def _full(store: Store) -> list[str]:
    try:
        memory = check_memory(store.primary)
    except LivefactorsError as error:
        return [str(error)]
    if not memory or not memory.limit or memory.used < 0.99 * memory.limit:
        return []
    return [
        f"Redis is out of memory: it uses {memory.used:,} bytes of {memory.limit:,}, and refuses "
        "commits. Raise its maxmemory, or free some with `forget-user` or `drop`."
    ]


def _rejecting(store: Store, progress: Progress) -> list[str]:
    """A line for each topic whose latest records were all rejected, with a sample."""
    problems = []
    for name in progress.reading:
        topic = progress.topics[name]
        counts = {
            Partition(name, number): position.streak.in_a_row
            for number, position in enumerate(topic.partitions)
            if position.streak and position.streak.in_a_row
        }
        if count := sum(counts.values()):
            state = "is paused: its" if topic.paused else "ends in bad records: its"
            samples = (bad for bad in store.rejections() if (bad.topic, bad.partition) in counts)
            sample = next((f" {bad}" for bad in samples), "")
            problems.append(f"Topic {name!r} {state} last {count:,} were rejected.{sample}")
    return problems
