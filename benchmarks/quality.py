"""Prints the tables of docs/quality.md: the defaults beside tuned peers."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import surprise
from threadpoolctl import threadpool_limits

from benchmarks import public, rivals
from benchmarks.rig import row, table
from tests.support import synthetic
from tests.support.models import measures, read


def streams() -> None:
    named = {path.stem: read(path) for path in sorted(public.folder("streams").glob("*.csv"))}
    named |= {"trust, made up": synthetic.trust(), "visits, made up": synthetic.visits()}
    ours = {name: measures(events, probes=10_000) for name, events in named.items()}

    table("RMSE", "Stream", "livefactors", "River", "Vowpal Wabbit")
    for name, events in named.items():
        if ratings := events[~np.isnan(events.ratings)]:
            best = [np.nanmin(list(peer(ratings))) for peer in (rivals.river, rivals.vowpal_wabbit)]
            row(name, *(f"{error:.4f}" for error in [ours[name]["rmse"], *best]))

    table("Hit rate at 10", "Stream", "livefactors", "Trending", "ALS", "Co-visitation")
    for name, events in named.items():
        peers = rivals.trending, rivals.als, rivals.co_visitation
        best = [max(peer(rivals.Picks(events))) for peer in peers]
        row(name, *(f"{rate:.3f}" for rate in [ours[name]["hit_rate_at_10"], *best]))


def folds() -> None:
    """Ours is timed as a whole command. Surprise is timed from reading the files to its RMSE."""
    pairs = [
        tuple(str(public.folder("ml-100k-folds") / f"u{n}.{end}") for end in ("base", "test"))
        for n in range(1, 6)
    ]
    _evaluate(*pairs[0])  # so that no fold pays for compiling
    table("MovieLens 100K's five folds", "Learner", "RMSE", "Seconds a fold")
    for name, score in {"livefactors, 50 epochs": _evaluate, "Surprise's SVD++": _surprise}.items():
        began = time.perf_counter()
        error = np.mean([score(*pair) for pair in pairs])
        row(name, f"{error:.4f}", f"{(time.perf_counter() - began) / len(pairs):.1f}")


def _evaluate(base: str, test: str) -> float:
    command = [Path(sys.executable).with_name("livefactors"), "evaluate", base, "--test", test]
    run = subprocess.run([*command, "--epochs", "50", "--json"], capture_output=True, check=True)
    return json.loads(run.stdout)["rmse"]


def _surprise(base: str, test: str) -> float:
    data = surprise.Dataset.load_from_folds([(base, test)], surprise.Reader("ml-100k"))
    ((known, held),) = surprise.model_selection.PredefinedKFold().split(data)
    predictions = surprise.SVDpp(random_state=0).fit(known).test(held)
    return surprise.accuracy.rmse(predictions, verbose=False)


if __name__ == "__main__":
    with threadpool_limits(1, "blas"):  # as implicit asks
        streams()
    folds()
