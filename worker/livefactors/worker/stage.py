from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import ParamSpec

Arguments = ParamSpec("Arguments")


class Stage:
    """Runs one job at a time in the background. Once a job fails, every call raises its error."""

    def __init__(self, name: str) -> None:
        self._thread = ThreadPoolExecutor(1, name)
        self._job: Future[None] = self._thread.submit(lambda: None)

    def start(
        self, job: Callable[Arguments, None], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> None:
        """Wait for the last job, and begin this one."""
        self.wait()
        self._job = self._thread.submit(job, *args, **kwargs)

    def wait(self) -> None:
        self._job.result()

    def check(self) -> None:
        if (job := self._job).done():
            job.result()

    def close(self) -> None:
        self._thread.shutdown()
