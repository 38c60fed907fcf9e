"""How commands open files: show the reading, then ask or refuse where there is doubt."""

import contextlib
import math
import sys
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from livefactors.cli.output import print_table, say
from livefactors.errors import LivefactorsError, printable
from livefactors.events.batch import BOUGHT, VISITOR
from livefactors.events.settings import TypeSettings
from livefactors.files.catalogue import ItemFiles, read_items
from livefactors.files.events import EventFiles, read_events
from livefactors.files.reading import Question, Reading, count
from livefactors.files.settings import FileSettings

files_argument = click.argument("paths", metavar="FILE...", nargs=-1, required=True)
catalogue_option = click.option(
    "--items",
    "item_paths",
    metavar="FILE",
    multiple=True,
    help="A catalogue, with a row for each item. It comes before any events.",
)
yes_option = click.option(
    "--yes", is_flag=True, help="Accept the reading as shown, without questions."
)


def ask(question: Question, *, yes: bool) -> None:
    """Return only if a person agrees to go on, or has done so beforehand with `yes`."""
    if yes:
        say(f"{question.doubt} {question.flags}")
        return
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        raise LivefactorsError(f"{question.doubt} {question.flags}")
    if not click.confirm(f"{printable(question.doubt)} Go on as shown?", err=True):
        raise LivefactorsError(f"Stopped. {question.flags}")


@contextlib.contextmanager
def open_events(
    paths: Sequence[str | Path],
    settings: FileSettings,
    types: TypeSettings,
    *,
    confirm_guess: bool = False,
    yes: bool = False,
) -> Iterator[EventFiles]:
    """The checked events. Pass `confirm_guess` if what follows cannot be undone."""
    with read_events(paths, settings, types) as files:
        _show(files)
        doubts = files.reading.questions.values()
        questions = [one for one in doubts if confirm_guess or not one.guess]
        _report_bad_rows(files.reading, files.events, settings, questions)
        for question in questions:
            ask(question, yes=yes)
        yield files


@contextlib.contextmanager
def open_items(paths: Sequence[str | Path], settings: FileSettings) -> Iterator[ItemFiles | None]:
    """The checked catalogue, or None if there are no paths."""
    if not paths:
        yield None
        return
    with read_items(paths, settings) as files:
        _show_layouts(files.reading)
        say(f"{count(files.items, 'item')}.")
        _show_notes(files.reading)
        _report_bad_rows(files.reading, files.items, settings)
        yield files


def _show_layouts(reading: Reading) -> None:
    for layout, names in reading.layouts.items():
        others = f" and {count(len(names) - 1, 'more file')}" if len(names) > 1 else ""
        say(f"{names[0]}{others}: {layout}")


def _show_notes(reading: Reading) -> None:
    for note, number in reading.notes.items():
        say(f"{count(number, 'row')}: {note}.")


def _show(files: EventFiles) -> None:
    _show_layouts(files.reading)
    if not files.events:
        return
    first = next(files.batches(3))
    rows = [["", "user", "item", "rating", "time (UTC)"]]
    for at, (rating, time) in enumerate(zip(first.ratings, first.times, strict=True)):
        user, item = first.users[at].as_py(), first.items[at].as_py()
        user += " (visitor)" if first.flags[at] & VISITOR else ""
        pick = "purchase" if first.flags[at] & BOUGHT else "click"
        kind = "dislike" if first.weights[at] < 0 else pick
        stars = kind if math.isnan(rating) else f"{rating:g}"
        rows.append(["", printable(user, 40), printable(item, 40), stars, _moment(time)])
    print_table(rows, err=True)

    ratings = count(files.ratings, "rating")
    if files.ratings:
        ratings += " from {:g} to {:g}".format(*files.rating_range)
    period = "with no times, in file order"
    if any(files.time_range):
        period = " to ".join(map(_moment, files.time_range))
        period += ", put in time order" if files.reordered else ""
    say(f"{count(files.events, 'event')}: {ratings} and {count(files.clicks, 'click')}, {period}.")
    _show_notes(files.reading)


def _report_bad_rows(
    reading: Reading, good_rows: int, settings: FileSettings, questions: Sequence[Question] = ()
) -> None:
    """Raise, unless there are none or they are to be skipped."""
    for row in reading.bad_rows:
        say(f"{row.place}: {row.reason}")
    bad = count(reading.bad_count, "bad row")
    if reading.bad_count and not (settings.skip_bad_rows and good_rows):
        first = ", the first at {}: {}".format(*reading.bad_rows[0]) if reading.bad_rows else ""
        # A column that is not read, or a wrong guess, is the likeliest cause.
        ways = [f"{question.doubt} {question.flags}" for question in questions]
        if reading.bad_count > good_rows:
            ways.append("Check the choice of columns, shown above.")
        if good_rows:
            ways.append("Mend the file, or add --skip-bad-rows to go on without those rows.")
        raise LivefactorsError(f"{bad}{first}. {' '.join(ways)}")
    if reading.bad_count:
        say(f"Left out {bad}.")


def _moment(seconds: float) -> str:
    moment = datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds)
    return f"{moment:%Y-%m-%d %H:%M:%S}" if seconds else "none"
