from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor


class Stage:
    """Runs jobs in order, on a thread. After one fails none runs, and its error is raised."""

    def __init__(self, name: str, depth: int = 1) -> None:
        self._thread = ThreadPoolExecutor(1, name)
        self._jobs: deque[Future[None]] = deque([self._thread.submit(lambda: None)] * depth, depth)
        self._failure: BaseException | None = None

    def run[*Args](
        self, job: Callable[[*Args], None], *args: *Args, background: bool = True
    ) -> None:
        """Queue a job once fewer than `depth` are unfinished, or do it here once none is."""
        if background:
            self._jobs[0].result()
            self.check()
            self._jobs.append(self._thread.submit(self._run, lambda: job(*args)))
        else:
            self.wait()
            job(*args)

    def wait(self) -> None:
        self._jobs[-1].result()
        self.check()

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _run(self, job: Callable[[], None]) -> None:
        try:
            if not self._failure:
                job()
        except BaseException as error:
            self._failure = error
