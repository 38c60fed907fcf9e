"""What the commands that manage a model share."""

import csv
import io
import signal
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO

import click

from livefactors.cli.options import Command
from livefactors.cli.output import print_json, say
from livefactors.errors import LivefactorsError
from livefactors.model.score import sizes
from livefactors.store.aliases import every_arm
from livefactors.store.settings import StoreSettings
from livefactors.store.store import Store


@contextmanager
def managed(settings: StoreSettings) -> Iterator[Store]:
    """The store. SIGTERM acts as Ctrl-C does, so that the command clears up after itself."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Store(settings) as store:
        yield store


def in_every_arm(
    settings: StoreSettings, as_json: bool, act: Callable[[Store], tuple[str, dict[str, Any]]]
) -> None:
    """Act on the model, or on each of an alias's. `act` gives a sentence and counts to report."""
    counts = {}
    for arm in every_arm(settings):
        with managed(arm) as store:
            store.head()  # raises if there is no such model
            sentence, counts[store.name] = act(store)
        say(sentence if arm.model == settings.model else f"{arm.model}: {sentence}")
    if as_json:
        print_json(by_arm(settings, counts))


def by_arm(settings: StoreSettings, reports: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    """A model's report. An alias's has the same keys, with its largest arm's values."""
    first = next(iter(reports.values()))
    return (
        first if settings.model in reports else first | {"alias": settings.model, "arms": reports}
    )


def ids_options(command: Command) -> Command:
    """Adds `ids` and `file`, for `given_ids`."""
    line = "A file with one id a line, or - for standard input."
    with_file = click.option("--file", type=click.File("rb"), help=line)(command)
    return click.argument("ids", metavar="[ID]...", nargs=-1)(with_file)


def given_ids(ids: tuple[str, ...], file: BinaryIO | None) -> list[str]:
    try:
        text = file.read().decode("utf-8-sig") if file else ""
        "".join(ids).encode()
    except UnicodeError:
        raise LivefactorsError("The ids are not UTF-8 text. Save the file as UTF-8.") from None
    if not (found := [name for name in dict.fromkeys([*ids, *_column(text)]) if name]):
        raise LivefactorsError("Give at least one id, or a file of them with --file.")
    return found


def _column(text: str) -> list[str]:
    """One column of CSV. Reading several as one id would match nothing, and look like success."""
    try:
        rows = [row for row in csv.reader(io.StringIO(text, newline=""), strict=True) if row]
    except csv.Error as error:
        raise LivefactorsError(f"--file has a quote out of place ({error}).") from None
    names = [row[0].strip() for row in rows]
    parted = any(names and all(mark in name for name in names) for mark in ";\t")
    if parted or any(len(row) > 1 for row in rows):
        raise LivefactorsError(
            "--file seems to have several columns. Keep only the ids, one a line. "
            "An id that holds a comma, a semicolon or a tab can be given as an argument."
        )
    return names


def some_of(ids: list[str]) -> str:
    """How many there are, with a few to show a wrong spelling by."""
    shown = ", ".join(f"{name!r:.40}" for name in ids[:3])
    return f"{len(ids):,} ({shown}{', …' if len(ids) > 3 else ''})"


def report(as_json: bool, sentence: str, **counts: object) -> None:
    say(sentence)
    if as_json:
        print_json(counts)


def report_model(as_json: bool, verb: str, store: Store) -> None:
    model_row = store.head().globals[0]
    counts = {name: int(model_row[name]) for name in ("ratings", "clicks")} | sizes(model_row)
    events = counts["ratings"] + counts["clicks"]
    people = "{users:,} users" + ", {visitors:,} visitors" * bool(counts["visitors"])
    held = f"{events:,} events, {people.format_map(counts)}, {counts['items']:,} items"
    sentence = f"{verb} model {store.name!r}: {held}."
    report(as_json, sentence, model=store.name, events=events, **counts)
