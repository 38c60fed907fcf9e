import shlex
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import click
import msgspec

from livefactors.cli.options import json_option, settings
from livefactors.cli.output import print_json, say
from livefactors.cli.reading import ask, catalogue_option, open_events, open_items, yes_option
from livefactors.errors import LivefactorsError
from livefactors.events.settings import TypeSettings
from livefactors.files.catalogue import ItemFiles
from livefactors.files.events import EventFiles
from livefactors.files.reading import Question, count
from livefactors.files.settings import FileSettings
from livefactors.kafka.settings import KafkaSettings, TopicSettings
from livefactors.kafka.topics import Topics
from livefactors.producer import DeliveryError, EventProducer
from livefactors.producer.files import is_usual, send_files, send_items, weighted_types
from livefactors.producer.settings import SendSettings


@click.command()
@click.argument("paths", metavar="[FILE]...", nargs=-1)
@catalogue_option
@click.option(
    "--rate",
    type=click.FloatRange(0.001, 1e9),
    metavar="N",
    help="Send at most so many events a second.",
)
@click.option("--dry-run", is_flag=True, help="Check the files, show the reading, and stop.")
@yes_option
@json_option
@settings(
    file=FileSettings,
    types=TypeSettings,
    topics=TopicSettings,
    sending=SendSettings,
    kafka=KafkaSettings,
)
def command(
    paths: tuple[str, ...],
    item_paths: tuple[str, ...],
    rate: float | None,
    dry_run: bool,
    yes: bool,
    as_json: bool,
    file: FileSettings,
    types: TypeSettings,
    topics: TopicSettings,
    sending: SendSettings,
    kafka: KafkaSettings,
) -> None:
    """Send files of events, in time order and keyed by user, or a catalogue to Kafka.

    FILE is CSV, JSON, Parquet or a workbook, a folder or zip archive of them, or - for standard
    input. Every row is checked before any is sent.
    """
    if not paths and not item_paths:
        raise click.UsageError("Give a FILE of events, a catalogue with --items FILE, or both.")
    if len(topics.topic) > 1:
        raise LivefactorsError("--topic: events are sent to one topic. Name just that one.")
    (topic,) = topics.topic
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if not dry_run:
        with Topics(kafka) as cluster:  # A wrong address should not wait for a long read.
            cluster.describe([topic])

    yes = yes or dry_run
    with ExitStack() as stack:
        items = stack.enter_context(open_items(item_paths, file))
        events = None
        if paths:
            opening = open_events(paths, file, types, confirm_guess=True, yes=yes)
            events = stack.enter_context(opening)
            _explain_weights(events, yes)
        delivered = 0 if dry_run else _send(items, events, kafka, topic, sending, rate)
    if dry_run:
        say("Nothing was sent.")
    if as_json:
        counts = {name: getattr(events, name, 0) for name in ("events", "ratings", "clicks")}
        counts |= {"items": items.items} if items else {}
        bad_rows = sum(files.reading.bad_count for files in (items, events) if files)
        print_json(counts | {"bad_rows": bad_rows, "delivered": delivered, "topic": topic})


def _send(
    items: ItemFiles | None,
    events: EventFiles | None,
    kafka: KafkaSettings,
    topic: str,
    sending: SendSettings,
    rate: float | None,
) -> int:
    start = time.monotonic()
    totals = {"item": items.items if items else 0, "event": events.events if events else 0}
    producer = EventProducer(kafka, topic, **msgspec.structs.asdict(sending))
    if producer.created_topic:
        say(f"Created the topic {topic!r} with {count(sending.partitions, 'partition')}.")
    try:
        with producer, _progress(sum(totals.values())) as show:
            if items:
                send_items(producer, items, show)
            if events:
                send_files(producer, events, rate, lambda done: show(totals["item"] + done))
    except (KeyboardInterrupt, DeliveryError) as error:
        cause = error.cause if isinstance(error, DeliveryError) else "Interrupted."
        if not events or producer.delivered < totals["item"]:
            raise LivefactorsError(f"{cause} It is safe to run the command again.") from None
        outcome = DeliveryError(cause, producer.delivered - totals["item"], events.events)
        raise LivefactorsError(f"{outcome} Sending the files again would repeat them.") from None
    sent = " and ".join(count(total, noun) for noun, total in totals.items() if total)
    say(f"Sent {sent} to {topic!r} in {time.monotonic() - start:.1f} s.")
    return producer.delivered


def _explain_weights(files: EventFiles, yes: bool) -> None:
    if not (weights := weighted_types(files)):
        return
    flag = shlex.quote(",".join(f"{name}={weight}" for name, weight in weights.items()))
    doubt = f"Records carry types, not weights, so the worker needs --types {flag} too."
    if all(map(is_usual, weights)):
        say(doubt)
    else:
        doubt += " Without it, it rejects those events."
        ask(Question(doubt, "If it has it, add --yes."), yes=yes)


@contextmanager
def _progress(total: int) -> Iterator[Callable[[int], None]]:
    with click.progressbar(
        length=total,
        label="Sending",
        show_pos=True,
        file=sys.stderr,
        hidden=not sys.stderr.isatty(),
    ) as bar:
        yield lambda delivered: bar.update(delivered - bar.pos)
