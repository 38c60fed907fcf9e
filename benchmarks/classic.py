"""The classic study: three algorithms on a random 80/20 split of MovieLens 100K.

Prints its table, and draws docs/classic.png.
"""

import functools
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from benchmarks import public
from benchmarks.rig import row, table
from livefactors.events.batch import Batch
from livefactors.model import score
from livefactors.model.learner import Learner
from livefactors.model.settings import ModelSettings
from livefactors.offline.evaluation.holdout import split
from livefactors.offline.settings import TrainingSettings
from livefactors.offline.train import further_epochs
from tests.support.models import read

PLOT = Path(__file__).parents[1] / "docs" / "classic.png"
TEXTBOOK = {"steps": "textbook", "learning_rate": 0.02, "regularisation": 0.02}
TEXTBOOK_DECAY = 0.9
MODELS = {
    "Plain LFM": {"algorithm": "lfm", **TEXTBOOK},
    "Biased LFM": {"algorithm": "biased-lfm", **TEXTBOOK},
    "SVD++": {"algorithm": "svdpp", **TEXTBOOK},
    "SVD++, default steps": {},
}
SWEEPS = {
    "factors": (10, 20, 50, 100, 200),
    "learning_rate": (0.005, 0.01, 0.02, 0.04),
    "regularisation": (0.005, 0.01, 0.02, 0.05, 0.1, 0.15),
}
FACTORS, EPOCHS, MOST_EPOCHS, FEW_RATINGS = 50, 50, 130, 25


class Errors(NamedTuple):
    """RMSE after each epoch."""

    everyone: list[float]
    light_users: list[float]


@functools.cache
def parts() -> tuple[Batch, Batch]:
    ratings = read(public.folder("streams") / "ml-100k.csv")
    known, held = split(lambda: [ratings], len(ratings), 0.2, seed=0)
    return Batch.concat(list(known())), Batch.concat(list(held()))


def errors(model: str, known: Batch, epochs: int = EPOCHS, **changes: float) -> Errors:
    settings = {"factors": FACTORS, "ranking": False} | MODELS[model] | changes
    learner = Learner(ModelSettings(**settings))
    learner.learn(known)
    held, found = learner.number(parts()[1]), Errors([], [])
    is_light = learner.users.rows["ratings"][held.users] < FEW_RATINGS

    def measure() -> None:
        pairs = learner.users.rows.take(held.users), learner.items.take(held.items)
        squares = (score.predict(learner.globals[0], *pairs) - held.ratings) ** 2
        found.everyone.append(squares.mean() ** 0.5)
        found.light_users.append(squares[is_light].mean() ** 0.5)

    measure()
    decay = {"rate_decay": TEXTBOOK_DECAY} if "steps" in settings else {}
    for _ in further_epochs(learner, TrainingSettings(epochs=epochs, **decay)):
        measure()
    return found


def classic() -> None:
    known = parts()[0]
    long = {model: errors(model, known, MOST_EPOCHS) for model in MODELS}
    curves = {"epochs": {m: dict(enumerate(found.everyone, 1)) for m, found in long.items()}}
    for name, values in SWEEPS.items():
        curves[name] = {
            model: {value: errors(model, known, **{name: value}).everyone[-1] for value in values}
            for model in MODELS
        }
    _draw(curves)

    table("The classic study", "RMSE", *MODELS)
    for epochs in (1, EPOCHS, MOST_EPOCHS):
        _row(f"After epoch {epochs}", [curve[epochs] for curve in curves["epochs"].values()])
    for name, by_model in curves.items():
        best = [min(curve.items(), key=lambda point: point[1]) for curve in by_model.values()]
        row(f"Best {name.replace('_', ' ')}", *(f"{error:.4f} ({at})" for at, error in best))
    light = [found.light_users[EPOCHS - 1] for found in long.values()]
    _row(f"Users with under {FEW_RATINGS} ratings", light)

    kept = np.random.default_rng(0).random(len(known)) < 0.2
    with_clicks = replace(known, ratings=np.where(kept, known.ratings, np.nan))
    for name, events in {
        "A fifth of the ratings": known[kept],
        "… and the rest as clicks": with_clicks,
    }.items():
        _row(name, [errors(model, events).everyone[-1] for model in MODELS])


def _row(name: str, values: list[float]) -> None:
    row(name, *(f"{value:.4f}" for value in values))


def _draw(curves: dict[str, dict[str, dict[float, float]]]) -> None:
    figure = Figure((9, 6), layout="constrained")
    panels = figure.subplots(2, 2, sharey=True).flat
    for panel, (name, by_model) in zip(panels, curves.items(), strict=True):
        for model, curve in by_model.items():
            panel.plot(curve.keys(), curve.values(), marker="." * (name in SWEEPS), label=model)
        panel.set(xlabel=name.replace("_", " "), xscale="log", ylim=(0.88, 1.06))
        ticks = SWEEPS.get(name, (1, 3, 10, 30, MOST_EPOCHS))
        panel.set_xticks(ticks, map(str, ticks))
        panel.minorticks_off()
        panel.grid(alpha=0.3)
    figure.supylabel("RMSE on the held-out fifth")
    figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.savefig(PLOT, dpi=100)


if __name__ == "__main__":
    classic()
