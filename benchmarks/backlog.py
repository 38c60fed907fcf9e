"""How fast one worker learns a backlog, and how long readers wait meanwhile."""

import functools
import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from benchmarks import peers
from benchmarks.rig import DENSE, PARTITIONS, WIDE, Rig, Workload, fresh_name, row, table
from livefactors.local.redis import APPEND_ONLY
from livefactors.store.layout import as_rows
from livefactors.store.settings import StoreSettings
from livefactors.store.store import Store
from livefactors_worker.metrics import STAGES

LONG = Workload("long", 2_000_000, 1_000, 50_000)
CONFLUENT = {
    "confluent-kafka, uncompressed": {},
    "confluent-kafka, batches of 10": {"batch.num.messages": 10},
}


class Run(NamedTuple):
    rate: float
    longest_wait: float
    peak_mb: float
    stages: dict[str, float]


def learn(rig: Rig, redis: str, topic: str, events: int, *options: str, model: str = "") -> Run:
    """Timed by a reader of Redis, from the commit that precedes the first fetch to the last."""
    with (
        Store(StoreSettings(redis, model := model or fresh_name())) as store,
        rig.worker(*options, redis=redis, topic=topic, model=model) as worker,
    ):
        while not ((head := store.find()) and topic in head.progress.reading):
            worker.check()
            time.sleep(0.002)
        began, longest_wait, peak = time.perf_counter(), 0.0, 0
        seen = head.globals
        goal = seen["ratings"][0] + seen["clicks"][0] + events
        with store.primary.client() as client:
            while seen["ratings"][0] + seen["clicks"][0] < goal:
                time.sleep(0.005)
                asked = time.perf_counter()
                stored = client.get(store.keys.globals)
                longest_wait = max(longest_wait, time.perf_counter() - asked)
                if stored != seen.tobytes():
                    seen = as_rows([stored], seen.dtype)
                    peak = max(peak, worker.process.memory_info().rss)
                    worker.check()
        seconds = time.perf_counter() - began
        return Run(events / seconds, longest_wait, peak / 1e6, worker.stage_seconds())


def produced(rig: Rig) -> None:
    _cases(rig, {"produce": rig.topic})


def confluent(rig: Rig) -> None:
    def send(config: dict[str, object], workload: Workload) -> str:
        peers.confluent_send(
            rig.kafka, topic := fresh_name(), rig.file(workload), config, typed=True
        )
        return topic

    _cases(rig, {k: functools.cache(functools.partial(send, v)) for k, v in CONFLUENT.items()})


def _cases(rig: Rig, senders: dict[str, Callable[[Workload], str]]) -> None:
    cases = [
        ("dense", DENSE, (), None),
        ("dense, `--no-ranking`", DENSE, ("--no-ranking",), None),
        ("wide", WIDE, (), None),
        ("wide, with an append-only file", WIDE, (), APPEND_ONLY),
    ]
    for sender, topic_of in senders.items():
        columns = "Events a second", "vw-kafka", "Ratio", "Longest wait", "Worker's memory"
        table(f"A backlog sent by {sender}", "Workload", *columns)
        stages = {}
        for name, workload, options, config in cases:
            topic, runs, rivals = topic_of(workload), [], []
            for _ in range(rig.runs):  # in turn, so that both meet the same noise
                with rig.redis(config) as redis:
                    runs.append(learn(rig, redis, topic, workload.events, *options))
                rivals.append(peers.vw_kafka(rig.kafka, topic, workload))
            middle, rival = sorted(runs)[len(runs) // 2], statistics.median(rivals)
            wait, memory = max(run.longest_wait for run in runs), max(run.peak_mb for run in runs)
            rates = f"{middle.rate:,.0f}", f"{rival:,.0f}", f"{middle.rate / rival:.2f}"
            row(name, *rates, f"{wait * 1e3:.0f} ms", f"{memory:.0f} MB")
            stages[name] = [f"{middle.stages[s] / workload.events * 1e6:.2f}" for s in STAGES]
        table("Microseconds an event, by stage", "Workload", *STAGES)
        for name, cells in stages.items():
            row(name, *cells)


def deployed(rig: Rig) -> None:
    """What a worker meets after its first day."""
    columns = "Events a second", "Of a new model's rate", "Longest wait", "Worker's memory"
    table("Backlogs of a model that is in use", "Workload", *columns)
    for name, workload, measure in [
        ("wide, every user stored and none cached", WIDE, _returning),
        ("1,000 users with histories of thousands, stored", LONG, _returning),
        ("wide, with a catalogue, a third visitors, and expiry", WIDE, _shop),
    ]:
        firsts, runs = zip(*(measure(rig, workload) for _ in range(rig.runs)), strict=True)
        first, middle = (sorted(some)[len(some) // 2] for some in (firsts, runs))
        wait, memory = max(run.longest_wait for run in runs), max(run.peak_mb for run in runs)
        rates = f"{middle.rate:,.0f}", f"{middle.rate / first.rate:.2f}"
        row(name, *rates, f"{wait * 1e3:.0f} ms", f"{memory:.0f} MB")


def _returning(rig: Rig, workload: Workload) -> tuple[Run, Run]:
    """A second worker learns the same events again, from another topic."""
    again = rig.topic(replace(workload, name=f"{workload.name}-again"))
    with rig.redis() as redis:
        first = learn(rig, redis, rig.topic(workload), workload.events, model="m")
        stop = "--stop-reading", workload.name
        return first, learn(rig, redis, again, workload.events, *stop, model="m")


def _shop(rig: Rig, workload: Workload) -> tuple[Run, Run]:
    with rig.redis() as redis:
        plain = learn(rig, redis, rig.topic(workload), workload.events)
    keep = "--keep-users", "2d", "--keep-visitors", "1d", "--keep-items", "30d"
    with rig.redis() as redis:
        return plain, learn(rig, redis, _shop_topic(rig, workload), workload.events, *keep)


@functools.cache
def _shop_topic(rig: Rig, workload: Workload) -> str:
    events = pyarrow.csv.read_csv(rig.file(workload))
    is_visitor = pc.match_substring_regex(events["user"], "[369]$")
    nobody, users = pa.scalar(None, pa.string()), events["user"]
    events = events.set_column(0, "user", pc.if_else(is_visitor, nobody, users))
    events = events.append_column("visitor", pc.if_else(is_visitor, users, nobody))
    pyarrow.csv.write_csv(events, path := rig.folder / "shop.csv")
    options = "--items", rig.catalogue(workload), "--partitions", PARTITIONS, "--yes"
    rig.run("produce", path, *options, topic="shop")
    return "shop"


def scaling(rig: Rig) -> None:
    table("Ten times the job", "Events", "Users", "Items", "Events a second", "Worker's memory")
    for sizes in [
        (1_000_000, 100_000, 20_000),
        (10_000_000, 100_000, 20_000),
        (10_000_000, 1_000_000, 20_000),
        (1_000_000, 100_000, 200_000),
    ]:
        workload = Workload(fresh_name(), *sizes)
        with rig.redis() as redis:
            run = learn(rig, redis, rig.topic(workload), workload.events)
        row(*(f"{size:,}" for size in sizes), f"{run.rate:,.0f}", f"{run.peak_mb:.0f} MB")
