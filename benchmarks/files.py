"""Sending and scoring a file, as whole commands."""

import statistics
from collections.abc import Callable

from benchmarks import peers
from benchmarks.rig import DENSE, PARTITIONS, WIDE, Rig, Usage, Workload, fresh_name, row, table


def files(rig: Rig) -> None:
    table("Files", "Command", "Events a second", "Peer", "Ratio", "Memory")
    for workload in (DENSE, WIDE):
        _produce(rig, workload)
        _evaluate(rig, workload)


def _produce(rig: Rig, workload: Workload) -> None:
    path = rig.file(workload)
    cells = _side_by_side(
        rig,
        workload,
        lambda: rig.run("produce", path, "--partitions", PARTITIONS, topic=fresh_name()),
        "confluent-send",
        lambda: peers.confluent_send(rig.kafka, fresh_name(), path, {"compression.type": "lz4"}),
    )
    row(f"`produce`, {workload.name}", *cells)


def _evaluate(rig: Rig, workload: Workload) -> None:
    path = rig.file(workload)
    cells = _side_by_side(
        rig,
        workload,
        lambda: rig.run("evaluate", path, "--no-ranking"),
        "river",
        lambda: peers.river(path),
    )
    row(f"`evaluate --no-ranking`, {workload.name}", *cells)


def _side_by_side(
    rig: Rig, workload: Workload, ours: Callable[[], Usage], name: str, peer: Callable[[], float]
) -> tuple[str, ...]:
    usages, rivals = zip(*[(ours(), peer()) for _ in range(rig.runs)], strict=True)
    rate = workload.events / statistics.median(usage.seconds for usage in usages)
    rival, memory = statistics.median(rivals), max(usage.peak_mb for usage in usages)
    return f"{rate:,.0f}", f"{name} {rival:,.0f}", f"{rate / rival:.2f}", f"{memory:.0f} MB"
