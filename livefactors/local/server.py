"""A server process that lives in a folder, with its data, its log and its process id."""

import contextlib
import os
import subprocess
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

import psutil

from livefactors.errors import LivefactorsError
from livefactors.local import tether
from livefactors.local.downloads import Downloads
from livefactors.local.ports import LOOPBACK, free_port

START_SECONDS = 120
STOP_SECONDS = 30
POLL_SECONDS = 0.02


class ServerError(LivefactorsError):
    def __init__(self, cause: str, log: Path) -> None:
        super().__init__(f"{cause} See {log}.")
        self.cause = cause


class Server(ABC):
    """It can be stopped or killed, and started again on the same port and data."""

    name: ClassVar[str]
    ready_line: ClassVar[str]

    def __init__(
        self, folder: Path, port: int | None = None, downloads: Downloads | None = None
    ) -> None:
        self.folder = folder.resolve()
        self.port = port or free_port()
        self.downloads = downloads or Downloads()
        self.log = self.folder / "log"
        self._child: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def prepare(self) -> list[str | Path]:
        """Write the configuration, and return the command to run in the folder."""

    def environment(self) -> dict[str, str]:
        return dict(os.environ)

    @property
    def address(self) -> str:
        return f"{LOOPBACK}:{self.port}"

    def launch(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self._spawn(self.prepare())

    def wait_until_ready(self) -> None:
        # Its own log says so. An answer on the port could come from someone else's server.
        deadline = time.monotonic() + START_SECONDS
        while self.ready_line not in self.log.read_text(errors="replace"):
            self.check()
            if time.monotonic() > deadline:
                raise ServerError(f"{self.name} was not ready after {START_SECONDS} s.", self.log)
            time.sleep(POLL_SECONDS)

    def check(self) -> None:
        """Raise if the process that was launched here has ended."""
        if self._child and self._child.poll() is not None:
            lines = self.log.read_text(errors="replace").splitlines()
            # Java indents the frames of a stack trace.
            last = next((line for line in reversed(lines) if line[:1].strip()), "no message")
            code = self._child.returncode
            cause = f"killed by signal {-code}" if code < 0 else last[:300].rstrip(".")
            raise ServerError(f"{self.name} stopped: {cause}.", self.log)

    def kill(self) -> None:
        if self._child:
            self._child.kill()
            self._child.wait()

    def _spawn(self, command: list[str | Path]) -> subprocess.Popen[bytes]:
        with self.log.open("wb") as log:
            self._child = tether.spawn(
                command, cwd=self.folder, env=self.environment(), stdout=log, stderr=log
            )
        (self.folder / "pid").write_text(str(self._child.pid))
        return self._child


def running_in(folder: Path) -> psutil.Process | None:
    """The folder's server. Process ids get reused, so it must also be working in the folder."""
    try:
        process = psutil.Process(int((folder / "pid").read_text()))
        return process if folder.samefile(process.cwd() or "/") else None
    except OSError, ValueError, psutil.Error:
        return None


def stop_in(folder: Path) -> bool:
    """Stop the folder's server, whoever started it, and say whether one was running."""
    process = running_in(folder)
    if process is None:
        return False
    deadline = time.monotonic() + STOP_SECONDS
    with contextlib.suppress(psutil.NoSuchProcess):
        process.terminate()
        # Until its last thread has gone, a process still holds its ports and its locks.
        while process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
            if time.monotonic() > deadline:
                process.kill()
            time.sleep(POLL_SECONDS)
    (folder / "pid").unlink(missing_ok=True)
    return True
