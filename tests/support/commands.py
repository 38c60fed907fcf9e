"""The `livefactors` command, run as users run it."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from livefactors.local import tether
from livefactors.settings import variable


class Cli:
    """Runs commands in one folder. `settings`, such as `redis=URL`, are passed as variables."""

    def __init__(self, folder, **settings):
        self.folder = folder
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("LIVEFACTORS_")}
        self.env |= {variable(name): str(value) for name, value in settings.items()}
        self._started = []

    def __call__(self, *arguments, check=True, input="", env=None, timeout=180):
        """Run to the end, and return a `CompletedProcess` of text. `check` demands exit code 0."""
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        process = self._spawn(arguments, env, text=True, **pipes)
        stdout, stderr = process.communicate(input, timeout)
        assert not check or process.returncode == 0, stderr
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def start(self, *arguments, env=None):
        """Run in the background. The `Popen` has `.output()`: all that it has written so far."""
        with tempfile.NamedTemporaryFile(dir=self.folder, suffix=".log", delete=False) as log:
            process = self._spawn(arguments, env, stdout=log, stderr=log)
        process.output = lambda: Path(log.name).read_text(errors="replace")
        return process

    def _spawn(self, arguments, env, **options):
        command = [sys.executable, "-m", "livefactors.cli", *map(str, arguments)]
        process = tether.spawn(command, cwd=self.folder, env=self.env | (env or {}), **options)
        self._started.append(process)
        return process

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.wait()
