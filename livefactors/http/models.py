"""The models that one process reads, and whether the served one is ready."""

import functools
import gc
import logging
import threading
import time
from collections.abc import Callable

from livefactors.errors import LivefactorsError
from livefactors.http.errors import RequestError
from livefactors.http.settings import ServeSettings
from livefactors.serving import Recommender
from livefactors.store.progress import Progress
from livefactors.store.server import model_names
from livefactors.store.settings import StoreSettings
from livefactors.store.store import NoSuchModelError, Store

MAX_OTHER_MODELS = 3
"""How many are held beside the served one. Each costs the memory of its items."""
CHECK_SECONDS = 0.25
_RETRY_SECONDS = 1.0  # longer, since the error for a missing model searches Redis for others
_SILENT_SECONDS = 4  # since the last check ended, after which Redis is taken to hang

log = logging.getLogger(__name__)


class Models:
    """The served model, and the few others that requests have named."""

    def __init__(self, where: StoreSettings, settings: ServeSettings) -> None:
        self.name, self._redis, self._settings = where.model, where.redis, settings
        self._served: Recommender | None = None
        self._problem = "The model is being loaded."
        self._checked_at = time.monotonic()
        self._others: dict[str, Recommender] = {}
        self._stores = functools.lru_cache(16)(lambda name: Store(StoreSettings(where.redis, name)))
        self._opening = threading.Lock()
        self._closed = threading.Event()

    @property
    def served(self) -> Recommender:
        """What `--model` names, which may be an alias. Raises until Redis has once held it."""
        if self._served is None:
            with self._opening:
                self._served = self._served or Recommender(self._redis, self.name)
        return self._served

    @property
    def problem(self) -> str:
        """Why it cannot be served just now. Empty once it is warm, while Redis answers."""
        silent = time.monotonic() > self._checked_at + _SILENT_SECONDS
        return self._problem or ("Redis does not answer." if silent else "")

    def watch(self, on_check: Callable[[], None]) -> None:
        """Warm the model in a thread, which goes on checking it until `close`."""
        threading.Thread(None, self._watch, "livefactors-watch", [on_check], daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def get(self, name: str | None) -> Recommender:
        if name is None or name == self.name:
            return self.served
        if self._settings.has_keys and name not in self.names():
            raise RequestError(403, "To read another model, name it in `serve --compare`.")
        with self._opening:
            model = self._others.pop(name, None) or Recommender(self._redis, name)
            self._others[name] = model
            if len(self._others) > MAX_OTHER_MODELS:
                self._others.pop(next(iter(self._others))).close()
        return model

    def names(self) -> list[str]:
        """Those that `get` takes, the served one first."""
        others = list(self._settings.compare)
        if not self._settings.has_keys:
            others += model_names(self.store(self.name).primary)
        return list(dict.fromkeys([self.name, *self.served.arms(), *others]))

    def store(self, name: str) -> Store:
        return self._stores(name)

    def progress(self) -> dict[str, Progress]:
        """Of the served model, or of each of an alias's arms. Empty before there is one."""
        try:
            return {name: self.store(name).head().progress for name in self.served.arms()}
        except NoSuchModelError:
            return {}

    def _watch(self, on_check: Callable[[], None]) -> None:
        while not self._closed.is_set():
            try:
                self._check()
                problem = ""
            except Exception as error:  # the thread must outlive anything
                problem = str(error) or repr(error)
                if problem != self._problem:
                    unexpected = not isinstance(error, LivefactorsError)
                    log.warning("Not ready: %s", problem, exc_info=unexpected)
            self._problem, self._checked_at = problem, time.monotonic()
            on_check()
            self._closed.wait(_RETRY_SECONDS if problem else CHECK_SECONDS)

    def _check(self) -> None:
        """Raises if the model cannot be served. After any problem, it is warmed again."""
        self.served.estimate("", "")
        if self._problem:
            self.served.refresh()
            if not gc.get_freeze_count():
                gc.freeze()  # or each full collection would walk numba, and every id, again
            log.info("Ready to serve %r.", self.name)
