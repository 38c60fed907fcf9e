"""A worker that keeps up: freshness, reads beside it, its start, and its rest."""

import multiprocessing
import signal
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle

import numpy as np
import psutil
import pyarrow.csv
from redis import Redis

from benchmarks.rig import (
    DENSE,
    MILLION,
    PARTITIONS,
    WIDE,
    Rig,
    Workload,
    call_seconds,
    fresh_name,
    row,
    table,
)
from livefactors.events.batch import Batch
from livefactors.producer import EventProducer
from livefactors.serving import Recommender
from livefactors.store.keys import Keys
from livefactors.store.settings import StoreSettings
from livefactors.store.store import Store
from livefactors_producer.synthetic import generate

RATE = 5000


def _traffic(kafka: str, topic: str, workload: Workload, probes: multiprocessing.Queue) -> None:
    """Single calls at a steady rate. Twenty a second are by a new user, who is then looked for."""
    stream = Batch.concat(list(generate(60 * RATE, workload.users, workload.items, seed=1)))
    events = zip(stream.users.to_pylist(), stream.items.to_pylist(), stream.ratings, strict=True)
    with EventProducer(kafka, topic) as producer:
        began = time.monotonic()
        for number, (user, item, rating) in enumerate(events):
            if number % 5 == 0:
                time.sleep(max(began + number / RATE - time.monotonic(), 0))
            if number % (RATE // 20) == 0:
                probes.put((user := f"probe-{began}-{number}", time.monotonic()))
            producer.click(user, item) if np.isnan(rating) else producer.rate(user, item, rating)


@contextmanager
def traffic(rig: Rig, topic: str, workload: Workload) -> Iterator[multiprocessing.Queue]:
    context = multiprocessing.get_context("spawn")
    probes = context.Queue()
    sender = context.Process(target=_traffic, args=(rig.kafka, topic, workload, probes))
    sender.start()
    try:
        probes.get()
        yield probes
    finally:
        sender.kill()


@contextmanager
def learned(rig: Rig, workload: Workload) -> Iterator[tuple[dict[str, str], Store]]:
    """A model that has learned the workload, and an empty topic for it to go on with."""
    with rig.redis() as redis, Store(StoreSettings(redis)) as store:
        rig.run("worker", "--until-caught-up", redis=redis, topic=rig.topic(workload))
        topic = f"live-{time.monotonic_ns()}"
        EventProducer(rig.kafka, topic, partitions=PARTITIONS).close()
        yield {"redis": redis, "topic": topic}, store


def freshness(rig: Rig) -> None:
    table(
        f"From send to visible, at {RATE:,} events a second", "Model", "p50", "p99", "Sent to Redis"
    )
    for workload in (DENSE, WIDE):
        with (
            learned(rig, workload) as (settings, store),
            rig.worker(**settings),
            traffic(rig, settings["topic"], workload) as probes,
        ):
            client, delays = Redis.from_url(settings["redis"]), []
            while len(delays) < 1100:
                if len(delays) == 100:
                    before = _bytes_and_events(client, store)
                user, sent = probes.get()
                while not client.exists(store.keys.user + user):
                    time.sleep(0.0005)
                delays.append(time.monotonic() - sent)
            # The first five seconds are the worker's start.
            times = (f"{p:.1f} ms" for p in np.percentile(delays[100:], [50, 99]) * 1e3)
            size, events = _bytes_and_events(client, store) - before
            row(workload.name, *times, f"{size / events:,.0f} bytes an event")


def _bytes_and_events(client: Redis, store: Store) -> np.ndarray:
    counts = store.head().globals[0]
    received = client.info("stats")["total_net_input_bytes"]
    return np.array([received, counts["ratings"] + counts["clicks"]])


def reads(rig: Rig) -> None:
    columns = "Time", "Floor", "Times as fast", "While a worker writes"
    table("Reads of a wide model with a catalogue", "Items", "Call", *columns)
    for workload in (WIDE, MILLION):
        with rig.redis() as redis:
            settings = {"redis": redis, "topic": fresh_name()}
            items = "--items", rig.catalogue(workload), "--partitions", PARTITIONS
            seconds = rig.run("produce", *items, **settings).seconds
            seconds += rig.run("worker", "--until-caught-up", **settings).seconds
            row(f"{workload.items:,}", "Sending and learning the catalogue", f"{seconds:.1f} s")
            rig.run("produce", rig.file(workload), **settings)
            rig.run("worker", "--until-caught-up", **settings)
            with Recommender(redis) as model:
                model.refresh()
                calls = _calls(rig, workload, model, redis)
                quiet = [_beside(rig, call, floor) for _, call, floor in calls]
                with rig.worker(**settings), traffic(rig, settings["topic"], workload):
                    time.sleep(workload.items / 100_000 + 3)  # for the worker to load the items
                    busy = [call_seconds(call, 2) for _, call, _ in calls]
        for (name, *_), (ours, bare), meanwhile in zip(calls, quiet, busy, strict=True):
            ours_us, bare_us, busy_us = (f"{t * 1e6:,.0f} µs" for t in (ours, bare, meanwhile))
            row(f"{workload.items:,}", name, ours_us, bare_us, f"{bare / ours:.1f}", busy_us)


def _calls(rig: Rig, workload: Workload, model: Recommender, redis: str) -> list[tuple]:
    """Each call's name, the call, and its floor: a bare MGET, or a numpy product and top ten."""
    events = pyarrow.csv.read_csv(rig.file(workload))[-10_000:]
    users, items = (cycle(events[role].to_pylist()) for role in ("user", "item"))
    client, keys = Redis.from_url(redis), Keys("default")
    matrix = np.random.default_rng(0).standard_normal((workload.items, 32), np.float32)

    def product() -> np.ndarray:
        scores = matrix @ matrix[0]
        best = np.argpartition(scores, -10)[-10:]
        return best[np.argsort(-scores[best])]

    def mget() -> object:
        return client.mget(keys.globals, keys.user + next(users), keys.item + next(items))

    def filtered(where: Callable[[], dict]) -> Callable[[], object]:
        return lambda: model.recommend(next(users), where=where())

    prices = cycle(np.linspace(5, 50, 1000).tolist())
    return [
        ("`predict`", lambda: model.predict(next(users), next(items)), mget),
        ("`recommend`", lambda: model.recommend(next(users)), product),
        ("`where` a genre", filtered(lambda: {"genres": "horror"}), product),
        (
            "`where` a new price each time",
            filtered(lambda: {"price": {"lt": next(prices)}}),
            product,
        ),
        ("`similar`", lambda: model.similar(next(items)), product),
        ('`by="rating"`', lambda: model.recommend(next(users), by="rating"), product),
    ]


def _beside(rig: Rig, call: Callable[[], object], floor: Callable[[], object]) -> tuple[float, ...]:
    call()
    pairs = [(call_seconds(call), call_seconds(floor)) for _ in range(rig.runs)]
    return tuple(map(statistics.median, zip(*pairs, strict=True)))


def overheads(rig: Rig) -> None:
    table("Overheads", "What", "Measured")
    row("`livefactors --help`", f"{rig.median(lambda: rig.run('--help').seconds):.2f} s")
    for workload in (DENSE, WIDE):
        with learned(rig, workload) as (settings, store):
            seconds = rig.median(partial(_first_commit, rig, settings, store))
            row(f"A worker's start to its first commit, {workload.name}", f"{seconds:.2f} s")
            if workload is WIDE:
                for number in (signal.SIGTERM, signal.SIGKILL):
                    seconds = rig.median(partial(_takeover, rig, settings, store, number))
                    row(f"{number.name} to the standby's first commit, wide", f"{seconds:.2f} s")
                with rig.worker(**settings) as worker:
                    time.sleep(5)
                    row("An idle worker", f"{worker.process.cpu_percent(20):.1f}% of a core")
    row("Redis memory for a user with 20 events", f"{_user_bytes(rig):,.0f} bytes")


def _first_commit(rig: Rig, settings: dict[str, str], store: Store) -> float:
    with EventProducer(rig.kafka, settings["topic"]) as producer:
        began = time.perf_counter()
        with rig.worker(**settings):
            _send_and_wait(producer, store)
            return time.perf_counter() - began


def _takeover(rig: Rig, settings: dict[str, str], store: Store, number: signal.Signals) -> float:
    with EventProducer(rig.kafka, settings["topic"]) as producer, rig.worker(**settings) as first:
        _send_and_wait(producer, store)
        with rig.worker(**settings):
            time.sleep(6)  # to join the group
            began = time.perf_counter()
            first.process.send_signal(number)
            while first.process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.005)
            _send_and_wait(producer, store)
            return time.perf_counter() - began


def _send_and_wait(producer: EventProducer, store: Store) -> None:
    producer.click(user := f"first-{time.monotonic()}", "item")
    while store.read(store.keys.user, [user]) == [None]:
        time.sleep(0.005)


def _user_bytes(rig: Rig, users: int = 50_000) -> float:
    with rig.redis() as redis, EventProducer(rig.kafka, "twenty") as producer:
        client, used = Redis.from_url(redis), []
        for first in (0, users):  # the first round fills the change log and Redis's buffers
            ids = [f"user-{first + number}" for number in range(users)]
            for item in range(20):
                producer.send(Batch.of(ids, [f"item-{item}"] * users, 3.0))
            producer.flush()
            rig.run("worker", "--until-caught-up", redis=redis, topic="twenty")
            memory = client.info("memory")
            used.append(memory["used_memory"] - memory["mem_not_counted_for_evict"])
        return (used[1] - used[0]) / users
