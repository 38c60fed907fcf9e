"""Real servers, workloads and a running worker, for the benchmarks to share."""

import functools
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

from livefactors.local import tether
from livefactors.local.ports import free_port
from tests.support.servers import RedisServer

PARTITIONS = 8
_numbers = itertools.count()


@dataclass(frozen=True)
class Workload:
    name: str
    events: int
    users: int
    items: int


DENSE = Workload("dense", 2_000_000, 10_000, 5_000)
WIDE = Workload("wide", 2_000_000, 500_000, 100_000)
MILLION = Workload("million", 2_000_000, 500_000, 1_000_000)


@dataclass(frozen=True)
class Rig:
    folder: Path
    kafka: str
    runs: int

    def command(self, *arguments: object) -> list[str]:
        return [str(Path(sys.executable).with_name("livefactors")), *map(str, arguments)]

    def environment(self, **settings: object) -> dict[str, str]:
        outside = {k: v for k, v in os.environ.items() if not k.startswith("LIVEFACTORS_")}
        settings = {"kafka": self.kafka, "metrics_port": 0} | settings
        return outside | {f"LIVEFACTORS_{k.upper()}": str(v) for k, v in settings.items()}

    def run(self, *arguments: object, **settings: object) -> Usage:
        """Run one command to its end."""
        with (self.folder / "log").open("w+") as log:
            began = time.perf_counter()
            process = tether.spawn(
                self.command(*arguments), env=self.environment(**settings), stdout=log, stderr=log
            )
            # Sampled, since the peak that the kernel reports starts from this process's own.
            watched, peak = psutil.Process(process.pid), 0
            while process.poll() is None:
                peak = max(peak, watched.memory_info().rss)
                time.sleep(0.005)
            seconds = time.perf_counter() - began
            if process.returncode:
                log.seek(0)
                raise RuntimeError(log.read())
        return Usage(seconds, peak / 1e6)

    @functools.cache  # noqa: B019
    def file(self, workload: Workload) -> Path:
        path = self.folder / f"{workload.name}.csv"
        sizes = "--events", workload.events, "--users", workload.users, "--items", workload.items
        with path.open("w") as file:
            subprocess.run(self.command("generate", *sizes), stdout=file, check=True)
        return path

    @functools.cache  # noqa: B019
    def catalogue(self, workload: Workload) -> Path:
        with (path := self.folder / f"{workload.name}-items.csv").open("w") as file:
            command = self.command("generate", "--catalogue", "--items", workload.items)
            subprocess.run(command, stdout=file, check=True)
        return path

    @functools.cache  # noqa: B019
    def topic(self, workload: Workload) -> str:
        self.run("produce", self.file(workload), "--partitions", PARTITIONS, topic=workload.name)
        return workload.name

    @contextmanager
    def redis(self, config: dict[str, str] | None = None) -> Iterator[str]:
        """An empty Redis, set up as `up` does unless `config` says otherwise."""
        with (
            tempfile.TemporaryDirectory(dir=self.folder) as folder,
            RedisServer(Path(folder), config=config) as server,
        ):
            yield server.url

    @contextmanager
    def worker(self, *arguments: object, **settings: object) -> Iterator[Worker]:
        port = free_port()
        process = tether.spawn(
            self.command("worker", *arguments),
            env=self.environment(metrics_port=port, **settings),
            stderr=subprocess.DEVNULL,
        )
        try:
            yield Worker(psutil.Process(process.pid), port)
        finally:
            process.terminate()
            process.wait()

    def median(self, measure: Callable[[], float]) -> float:
        return statistics.median(measure() for _ in range(self.runs))


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_mb: float


@dataclass(frozen=True)
class Worker:
    process: psutil.Process
    port: int

    def stage_seconds(self) -> dict[str, float]:
        with urllib.request.urlopen(f"http://127.0.0.1:{self.port}/metrics") as reply:
            families = text_string_to_metric_families(reply.read().decode())
        stages = next(one for one in families if one.name == "livefactors_stage_seconds")
        return {sample.labels["stage"]: sample.value for sample in stages.samples}

    def check(self) -> None:
        if self.process.status() == psutil.STATUS_ZOMBIE:
            raise RuntimeError("The worker stopped.")


def fresh_name() -> str:
    return f"bench-{next(_numbers)}"


def call_seconds(call: Callable[[], object], seconds: float = 1.0) -> float:
    """The mean time of a call, so that a rare slow one counts."""
    began, calls = time.perf_counter(), 0
    while (spent := time.perf_counter() - began) < seconds:
        call()
        calls += 1
    return spent / calls


def table(title: str, *headings: str) -> None:
    print(f"\n## {title}\n")
    row(*headings)
    row(*["---"] * len(headings))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
