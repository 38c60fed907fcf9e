"""The demo from its first server to its results."""

import time
from contextlib import closing
from typing import NamedTuple

from rich.console import Console, Group
from rich.live import Live

from livefactors.files.catalogue import ItemFiles
from livefactors.files.events import EventFiles
from livefactors.local.demo import view
from livefactors.local.demo.rig import MODEL, TOPIC, Rig
from livefactors.local.demo.watch import Portrait, Sample, Watch, ask_prometheus, typical_user
from livefactors.producer.events import EventProducer
from livefactors.producer.files import send_files, send_items, weighted_types
from livefactors.store.settings import StoreSettings

WATCHABLE_SECONDS = 8
SLOWEST_RATE = 2000
FRAME_SECONDS = 0.1
_LIVE_LIST_LENGTH = 5  # So that the live view fits in 24 rows.


class Results(NamedTuple):
    measured: dict[str, float]
    portrait: Portrait


def run(
    rig: Rig,
    files: EventFiles,
    items: ItemFiles | None,
    rate: float | None,
    console: Console,
    *,
    serve: bool,
) -> Results:
    with console.status("Starting Kafka, Redis and Prometheus"):
        rig.stack.start()
    with EventProducer(rig.stack.kafka.address, TOPIC) as producer:
        user = typical_user(files)
        with console.status("Compiling the model, which is slow only the first time"):
            rig.wait_for_compilers()
        if serve:
            rig.launch_http()
        with console.status("Starting the worker"):
            rig.start_worker(weighted_types(files))
        if serve:
            with console.status("Starting the HTTP server"):
                rig.http.wait_until_ready()

        rate = rate or max(files.events / WATCHABLE_SECONDS, SLOWEST_RATE)
        console.print(
            f"Events → Kafka → worker → Redis, held to {rate:,.0f} a second so that you can watch."
        )
        store = StoreSettings(rig.stack.redis.url, MODEL)
        with closing(Watch(store, items.items if items else 0)) as watch:
            if items:
                with console.status("Sending the catalogue"):
                    send_items(producer, items, lambda _: rig.check())
                    while watch.sample(0).read < 0:
                        rig.check()
                        time.sleep(FRAME_SECONDS)
            with closing(_Screen(rig, watch, user, files.events, console)) as screen:
                send_files(producer, files, rate, screen.update)
                while screen.latest.read < files.events:
                    screen.pause()
                measured = ask_prometheus(rig.stack.prometheus, screen.latest.events, screen.pause)
            return Results(measured, watch.portrait(user))


class _Screen:
    """A live view on a terminal, and elsewhere a line for each tenth of the stream."""

    def __init__(self, rig: Rig, watch: Watch, user: str, total: int, console: Console) -> None:
        self._rig, self._watch, self._user, self._total = rig, watch, user, total
        self._console = console
        self._samples = [watch.sample(0)]
        self._next_frame = 0.0
        self._live = Live(console=console, auto_refresh=False, transient=True)
        if console.is_interactive:
            self._live.start()

    @property
    def latest(self) -> Sample:
        return self._samples[-1]

    def update(self, sent: int) -> None:
        if time.monotonic() < self._next_frame:
            return
        self._next_frame = time.monotonic() + FRAME_SECONDS
        self._rig.check()
        before = self.latest
        self._samples.append(self._watch.sample(sent))
        if self._live.is_started:
            lists = view.lists(self._watch.portrait(self._user), _LIVE_LIST_LENGTH)
            learning = view.learning(self._samples, self._total, self._console.width)
            self._live.update(Group(learning, lists), refresh=True)
        elif 10 * self.latest.read // self._total > 10 * before.read // self._total:
            self._console.print(view.progress_line(self.latest, self._total))

    def pause(self) -> None:
        time.sleep(FRAME_SECONDS)
        self.update(self._total)

    def close(self) -> None:
        if self._live.is_started:
            self._live.stop()
            self._console.print(view.learning(self._samples, self._total, self._console.width))
