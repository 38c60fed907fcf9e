"""The processes behind the demo. None of them knows of the user's own servers."""

import os
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from livefactors.errors import LivefactorsError
from livefactors.local import tether
from livefactors.local.downloads import Downloads
from livefactors.local.server import Server, ServerError
from livefactors.local.stack import Ports, Stack
from livefactors.settings import variable

TOPIC = "events"
MODEL = "default"

_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_LIVEFACTORS = [sys.executable, "-m", "livefactors.cli"]
_NO_GC = "import gc; gc.disable()"  # which takes a tenth off a compile
_COMPILE_LEARNER = """
from livefactors.model.settings import ModelSettings
from livefactors_worker.start import warm_up
warm_up(ModelSettings())
"""
_COMPILE_LISTS = """
from livefactors.model.ranking.lists import ListMaker
from livefactors.model.rows import RowFormat
from livefactors.model.settings import ModelSettings
ListMaker.warm_up(RowFormat(ModelSettings()))
"""


def _own_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith(variable(""))}


class WorkerProcess(Server):
    name = "The worker"
    ready_line = "Learning from"
    variables: Mapping[str, str] = {}

    def prepare(self) -> list[str | Path]:
        return [*_LIVEFACTORS, "worker"]

    def environment(self) -> dict[str, str]:
        return {**_own_environment(), **self.variables}


class ServeProcess(WorkerProcess):
    name = "The HTTP server"
    ready_line = "Ready to serve"

    def prepare(self) -> list[str | Path]:
        return [*_LIVEFACTORS, "serve", f"--port={self.port}"]


class Rig:
    def __init__(self, folder: Path, downloads: Downloads) -> None:
        self._folder, ports = folder, Ports.spare()
        self.stack = Stack(folder, ports, downloads)
        self._worker = WorkerProcess(folder / "worker", ports.metrics)
        self.http = ServeProcess(folder / "serve")
        # A first compile takes longer than all the servers' starts, so it begins at once. Should
        # it fail, whatever needs that code fails in the same way and says why.
        with (folder / "compile.log").open("wb") as log:
            self._compilers = [
                tether.spawn([sys.executable, "-c", script], cwd=folder, stdout=log, stderr=log)
                for script in (_NO_GC + _COMPILE_LEARNER, _NO_GC + _COMPILE_LISTS)
            ]

    def generate(self, name: str, *options: str) -> Path:
        path = self._folder / name
        command = [*_LIVEFACTORS, "generate", *options]
        with path.open("wb") as file:
            tether.spawn(command, cwd=self._folder, stdout=file).wait()
        return path

    def wait_for_compilers(self) -> None:
        for compiler in self._compilers:
            compiler.wait()

    def start_worker(self, weights: Mapping[str, str]) -> None:
        types = ",".join(f"{name}={weight}" for name, weight in weights.items())
        self._worker.variables = self.stack.variables() | {variable("types"): types}
        self._worker.launch()
        self._worker.wait_until_ready()

    def launch_http(self) -> None:
        """Before any event is sent, so that the console's curves show the whole stream."""
        self.http.variables = self.variables()
        self.http.launch()

    def variables(self) -> dict[str, str]:
        """What points other commands at the demo's model."""
        variables = self.stack.variables() | {variable("topic"): TOPIC, variable("model"): MODEL}
        del variables[variable("metrics_port")]  # The demo's own worker holds it.
        return variables

    def check(self) -> None:
        """Raise if any process has ended."""
        for server in (*self.stack.servers, self._worker, self.http):
            server.check()

    def close(self) -> None:
        for compiler in self._compilers:
            compiler.kill()
        self.wait_for_compilers()
        for server in (self.http, self._worker, *self.stack.servers):
            server.kill()


@contextmanager
def throwaway_rig(downloads: Downloads) -> Iterator[Rig]:
    """It takes over the signals that end a process, so that each of them clears up."""
    for number in _ENDING_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    with TemporaryDirectory(prefix="livefactors-demo-") as folder:
        rig = Rig(Path(folder), downloads)
        try:
            yield rig
        except ServerError as error:  # Its log is about to go.
            raise LivefactorsError(error.cause) from None
        finally:
            for number in _ENDING_SIGNALS:
                signal.signal(number, signal.SIG_IGN)
            rig.close()
