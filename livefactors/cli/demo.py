import shlex
import time
from contextlib import AbstractContextManager, suppress
from urllib.parse import urlencode

import click
from rich.console import Console

from livefactors.cli.options import json_option, settings
from livefactors.cli.output import print_json, say
from livefactors.cli.reading import catalogue_option, open_events, open_items, yes_option
from livefactors.events.settings import TypeSettings
from livefactors.files.catalogue import ItemFiles, read_items
from livefactors.files.events import EventFiles, read_events
from livefactors.files.settings import FileSettings
from livefactors.local.demo import show, view
from livefactors.local.demo.rig import Rig, throwaway_rig
from livefactors.local.downloads import Downloads
from livefactors.local.settings import MirrorSettings
from livefactors.local.stack import exports


@click.command("demo")
@click.argument("paths", metavar="[FILE]...", nargs=-1)
@catalogue_option
@click.option("--keep", is_flag=True, help="Stay up until Ctrl-C, and serve the console.")
@click.option(
    "--rate",
    type=click.FloatRange(1, 1e9),
    metavar="N",
    help="Events a second. By default, slow enough to watch.",
)
@yes_option
@json_option
@settings(file=FileSettings, types=TypeSettings, mirrors=MirrorSettings)
def command(
    paths: tuple[str, ...],
    item_paths: tuple[str, ...],
    keep: bool,
    rate: float | None,
    yes: bool,
    as_json: bool,
    file: FileSettings,
    types: TypeSettings,
    mirrors: MirrorSettings,
) -> None:
    """Watch a model learn from your events, or from made-up ones.

    It runs on its own Kafka, Redis and Prometheus, and removes them and their data at the end.
    """
    console = _console(stderr=True)
    with throwaway_rig(Downloads(mirrors, console.print)) as rig:
        opening: AbstractContextManager[EventFiles]
        catalogue: AbstractContextManager[ItemFiles | None] = open_items(item_paths, file)
        if paths:
            opening = open_events(paths, file, types, yes=yes)
        else:
            say("Made-up clicks and ratings, whose ids show tastes: scifi-fan-12 likes scifi-3.")
            # With this seed the user on show ends in their own genre, which is easiest to follow.
            site = "--events=200000", "--users=4000", "--items=1200", "--seed=5"
            opening = read_events([rig.generate("events.csv", *site)])
            if not item_paths:
                catalogue = read_items([rig.generate("items.csv", "--catalogue", *site)])
        with catalogue as items, opening as files:
            results = show.run(rig, files, items, rate, console, serve=keep)
        if as_json:
            print_json(_document(results))
        else:
            _console().print(view.lists(results.portrait), view.answers(results.measured))
        if keep:
            _stay_up(rig, results.portrait.user)
        else:
            say("To explore the model in your browser, run this again with --keep.")


def _console(*, stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    console.width = min(console.width, view.MAX_WIDTH) if console.is_terminal else view.MAX_WIDTH
    return console


def _document(results: show.Results) -> dict[str, object]:
    measured, portrait = results
    counts = {name: int(measured[name]) for name in ("events", "lag")}
    lists = {
        name: [entry._asdict() for entry in getattr(portrait, name)]
        for name in ("history", "recommended", "similar")
    }
    return {**measured, **counts, **portrait._asdict(), **lists}


def _stay_up(rig: Rig, user: str) -> None:
    with suppress(KeyboardInterrupt):
        say("In another terminal:")
        for line in [*exports(rig.variables()), f"livefactors recommend {shlex.quote(user)}"]:
            say(f"  {line}")
        say(f"Open the console: http://{rig.http.address}/#{urlencode({'user': user})}")
        say("Staying up. Ctrl-C stops the servers and removes their data.")
        while True:
            rig.check()
            time.sleep(0.5)
