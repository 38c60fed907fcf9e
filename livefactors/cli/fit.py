import time
from itertools import chain

import click

from livefactors.cli.managing import managed, report_model
from livefactors.cli.options import json_option, settings
from livefactors.cli.output import say
from livefactors.cli.reading import (
    catalogue_option,
    files_argument,
    open_events,
    open_items,
    yes_option,
)
from livefactors.events.settings import StartSettings, TypeSettings
from livefactors.files.events import EventFiles
from livefactors.files.settings import FileSettings
from livefactors.jit import load_numba_meanwhile
from livefactors.model.settings import ModelSettings
from livefactors.offline.fit import fit
from livefactors.offline.settings import TrainingSettings
from livefactors.store.loading import check_free
from livefactors.store.meta import FitHistory
from livefactors.store.settings import StoreSettings


@click.command("fit")
@files_argument
@catalogue_option
@yes_option
@json_option
@settings(
    file=FileSettings,
    types=TypeSettings,
    model=ModelSettings,
    training=TrainingSettings,
    start=StartSettings,
    where=StoreSettings,
)
def command(
    paths: tuple[str, ...],
    item_paths: tuple[str, ...],
    yes: bool,
    as_json: bool,
    file: FileSettings,
    types: TypeSettings,
    model: ModelSettings,
    training: TrainingSettings,
    start: StartSettings,
    where: StoreSettings,
) -> None:
    """Train a new model from files into Redis, for a worker to carry on from.

    Of the records in the topic when a worker first starts, it passes over those up to the time at
    which these files end.
    """
    start_time = start.start_time()
    with managed(where) as store:
        check_free(store)  # before a long read
        load_numba_meanwhile()
        with (
            open_items(item_paths, file) as items,
            open_events(paths, file, types, confirm_guess=True, yes=yes) as files,
        ):
            history = _history(files) if start_time is None else FitHistory(start_time, chosen=True)
            batches = chain(items.batches() if items else (), files.batches())
            fit(store, batches, history, model, training, say)
        report_model(as_json, "Fitted", store)


def _history(files: EventFiles) -> FitHistory:
    end = float(files.time_range[1]) if any(files.time_range) else None
    if end is None or end > time.time():
        cause = "have no times" if end is None else "end in the future"
        say(f"These events {cause}, so this model's first worker will need --start-from.")
    return FitHistory(end)
