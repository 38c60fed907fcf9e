import math
from contextlib import ExitStack
from pathlib import Path

import click

from livefactors.cli.options import json_option, settings
from livefactors.cli.output import print_json, print_table
from livefactors.cli.reading import (
    catalogue_option,
    files_argument,
    open_events,
    open_items,
    yes_option,
)
from livefactors.errors import LivefactorsError
from livefactors.events.settings import TypeSettings
from livefactors.files.events import EventFiles
from livefactors.files.settings import FileSettings
from livefactors.jit import load_numba_meanwhile
from livefactors.model.learner import Learner
from livefactors.model.settings import ModelSettings
from livefactors.offline.evaluation.holdout import evaluate_holdout, split
from livefactors.offline.evaluation.report import Part
from livefactors.offline.evaluation.streaming import evaluate_stream
from livefactors.offline.settings import EvaluationSettings, TrainingSettings

# Each row's title and key, and its baselines' names by the prefixes of their keys.
_NEW_ITEMS = {"baseline_": "trending", "best_sellers_": "best-sellers"}
_MEASURES = [
    ("RMSE", "rmse", {"baseline_": "biases alone"}),
    ("MAE", "mae", {"baseline_": "biases alone"}),
    ("Hit rate at 10, new items", "hit_rate_at_10", _NEW_ITEMS),
    ("  on coming back", "returning_hit_rate_at_10", _NEW_ITEMS),
    (
        "Hit rate at 10, with repeats",
        "repeats_hit_rate_at_10",
        {"own_frequent_": "own most frequent", "best_sellers_": "best-sellers"},
    ),
    ("NDCG at 10, new items", "ndcg_at_10", _NEW_ITEMS),
    ("Share of items ever listed", "coverage", _NEW_ITEMS),
]


@click.command("evaluate")
@files_argument
@catalogue_option
@click.option("--test", metavar="FILE", multiple=True, help="Score this file, and never learn it.")
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw the learning curves in this PNG, SVG or PDF file.",
)
@yes_option
@json_option
@settings(
    file=FileSettings,
    types=TypeSettings,
    model=ModelSettings,
    training=TrainingSettings,
    scoring=EvaluationSettings,
)
def command(
    paths: tuple[str, ...],
    item_paths: tuple[str, ...],
    test: tuple[str, ...],
    plot: Path | None,
    yes: bool,
    as_json: bool,
    file: FileSettings,
    types: TypeSettings,
    model: ModelSettings,
    training: TrainingSettings,
    scoring: EvaluationSettings,
) -> None:
    """Score the worker's own learner on files, with no servers.

    Each event is predicted and then learned. With --test or --holdout, the model is trained on one
    part and scored on the other.
    """
    _check_choices(bool(test), training, scoring)
    if plot:
        from livefactors.offline.evaluation.plot import check_path, draw  # slow to import

        check_path(plot)
    load_numba_meanwhile()
    with ExitStack() as stack:
        items = stack.enter_context(open_items(item_paths, file))
        files, *tests = [
            stack.enter_context(open_events(names, file, types, yes=yes))
            for names in (paths, test)
            if names
        ]
        learner = Learner(model)
        for batch in items.batches() if items else ():
            learner.learn(batch)
        probes = scoring.probes if model.ranking else 0
        if parts := _parts(files, tests, scoring, model.seed):
            report = evaluate_holdout(learner, *parts, training, probes, curves=bool(plot))
        else:
            report = evaluate_stream(learner, files.batches, files.events, probes)
    if as_json:
        print_json(report.measures)
    else:
        _print(report.measures)
    if plot:
        draw(report, plot)


def _check_choices(has_test: bool, training: TrainingSettings, scoring: EvaluationSettings) -> None:
    if has_test and scoring.holdout:
        raise LivefactorsError("Give --test or --holdout, not both.")
    if scoring.split == "random" and not scoring.holdout:
        raise LivefactorsError("--split random needs a share to keep out, such as --holdout 0.2.")
    if ((training.epochs or 1) > 1 or training.until_converged) and not (
        has_test or scoring.holdout
    ):
        raise LivefactorsError(
            "A second epoch would be scored on ratings that it has met. "
            "Add --holdout 0.2 or --test FILE."
        )


def _parts(
    files: EventFiles, tests: list[EventFiles], scoring: EvaluationSettings, seed: int
) -> tuple[Part, Part] | None:
    if not scoring.holdout:
        return (files.batches, tests[0].batches) if tests else None
    if not 0 < round(scoring.holdout * files.events) < files.events:
        raise LivefactorsError(f"--holdout {scoring.holdout} leaves one part with no events.")
    shuffling = seed if scoring.split == "random" else None
    return split(files.batches, files.events, scoring.holdout, shuffling)


def _print(measures: dict[str, float]) -> None:
    lines = "Learned {events:,} events: {ratings:,} ratings and {clicks:,} clicks, by {users:,} "
    lines += "users and {visitors:,} visitors" if measures["visitors"] else "users"
    lines += " of {items:,} items"
    lines += ", in {epochs} epochs.\n" if measures.get("epochs", 1) > 1 else ".\n"
    lines += "Scored {scored_ratings:,} ratings, and the lists before {repeats_probes:,} baskets.\n"
    if measures["outliers"]:
        lines += "Outliers count as the nearest end of the scale: {outliers:,} of them. As they "
        lines += "came, RMSE is {uncapped_rmse:.4f}, and {uncapped_baseline_rmse:.4f} for biases.\n"
    click.echo(lines.format(**measures))

    def figure(key: str) -> str:
        error = measures.get(f"{key}_se", math.nan)
        return f"{measures[key]:.4f}" + ("" if math.isnan(error) else f" ± {error:.4f}")

    rows = [
        [title, figure(key), *(f"{figure(whose + key)} {name}" for whose, name in others.items())]
        for title, key, others in _MEASURES
        if not math.isnan(measures[key])
    ]
    if rows:
        header = ["± is one standard error", "livefactors", "baselines"]
        width = max(map(len, rows))
        print_table([row + [""] * (width - len(row)) for row in (header, *rows)])
