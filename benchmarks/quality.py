"""Prints the tables of docs/quality.md: the defaults beside tuned peers."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import numpy as np

from benchmarks import protocols, public
from benchmarks.rig import row, table
from livefactors.events.batch import Batch
from tests.support import synthetic
from tests.support.models import measures, read
from tests.support.servers import KafkaServer, RedisServer

PROBES = 10_000


def ratings(alone: bool) -> None:
    peers = {} if alone else _rivals().RATING
    table("RMSE", "Stream", "livefactors", "Standard error", *peers)
    for name, events in _streams():
        if rated := events[~np.isnan(events.ratings)]:
            best = [np.nanmin(list(peer(rated))) for peer in peers.values()]
            ours = measures(events, 0)
            row(name, *(f"{error:.4f}" for error in [ours["rmse"], ours["rmse_se"], *best]))


def lists(alone: bool) -> None:
    peers = {} if alone else _rivals().RANKING
    table("Hit rate at 10", "Stream", "livefactors", "Standard error", *peers)
    for name, events in _streams():
        best = [max(peer(_rivals().Picks(events, PROBES))) for peer in peers.values()]
        _hit_rates(name, measures(events, PROBES), best)
    stream, catalogue = (public.folder(kind) / "beauty.csv" for kind in ("streams", "catalogues"))
    _hit_rates("beauty, with its catalogue", _evaluate(stream, "--items", catalogue), [])


def _hit_rates(name: str, ours: dict[str, float], peers: list[float]) -> None:
    rates = ours["hit_rate_at_10"], ours["hit_rate_at_10_se"], *peers
    row(name, *(f"{rate:.3f}" for rate in rates))


def diginetica(alone: bool) -> None:
    with _deployment() as model:
        found = protocols.diginetica(model, public.folder("sessions/diginetica"))
    table("Diginetica", "Learner", "Recall at 20", "MRR at 20")
    row("livefactors", f"{found['recall']:.3f}", f"{found['mrr']:.3f}")
    if not alone:
        row("ADER, as published", 0.502, 0.173)


def retail(alone: bool) -> None:
    """Its baselines cost nothing, so they are always shown."""
    with _deployment() as model:
        found = protocols.retail_month(model, public.folder("streams") / "retail.csv")
    table("The last month of retail", "Precision at 10", "livefactors", "Baseline", "Ratio")
    for name, ours, theirs in (
        ("New items, beside 14-day best-sellers", found["new"], found["best_sellers"]),
        ("With repeats, beside their own most bought", found["repeats"], found["most_bought"]),
    ):
        row(name, f"{ours:.3f}", f"{theirs:.3f}", f"{ours / theirs:.2f}")


def folds(alone: bool) -> None:
    """Ours is timed as a whole command. Surprise is timed from reading the files to its RMSE."""
    pairs = [
        tuple(str(public.folder("ml-100k-folds") / f"u{n}.{end}") for end in ("base", "test"))
        for n in range(1, 6)
    ]
    _fifty_epochs(*pairs[0])  # so that no fold pays for compiling
    table("MovieLens 100K's five folds", "Learner", "RMSE", "Seconds a fold")
    peers = {} if alone else {"Surprise's SVD++": _rivals().surprise_svdpp}
    for name, score in ({"livefactors, 50 epochs": _fifty_epochs} | peers).items():
        began = time.perf_counter()
        error = np.mean([score(*pair) for pair in pairs])
        row(name, f"{error:.4f}", f"{(time.perf_counter() - began) / len(pairs):.1f}")


def _fifty_epochs(base: str, test: str) -> float:
    return _evaluate(base, "--test", test, "--epochs", "50")["rmse"]


def _evaluate(*arguments: str | Path) -> dict[str, float]:
    command = [sys.executable, "-m", "livefactors.cli", "evaluate", *arguments, "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def _streams() -> Iterator[tuple[str, Batch]]:
    for path in sorted(public.folder("streams").glob("*.csv")):
        yield path.stem, read(path)
    yield "trust, made up", synthetic.trust()
    yield "visits, made up", synthetic.visits()


def _rivals():
    """Imported late, so that `--alone` needs none of the peers installed."""
    from benchmarks import rivals

    return rivals


@contextmanager
def _deployment() -> Iterator[protocols.Deployment]:
    with (
        tempfile.TemporaryDirectory() as folder,
        KafkaServer(Path(folder, "kafka")) as kafka,
        RedisServer(Path(folder, "redis")) as redis,
        protocols.deployed(kafka.address, redis.url, "quality") as model,
    ):
        yield model


PARTS = {part.__name__: part for part in (ratings, lists, diginetica, retail, folds)}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--alone", is_flag=True, help="Leave out the peers, which take most of the time.")
def main(parts: tuple[str, ...], alone: bool) -> None:
    for part in parts or PARTS:
        PARTS[part](alone)


if __name__ == "__main__":
    main()
