import math
from typing import Annotated, Literal

from livefactors.errors import LivefactorsError
from livefactors.settings import Settings, about


class WorkerSettings(Settings, frozen=True):
    metrics_host: Annotated[str, about("The address that serves metrics.")] = "127.0.0.1"
    metrics_port: Annotated[int, about("Its port. 0 picks a free one.", ge=0, le=65535)] = 9464
    cache_mb: Annotated[float, about("Memory for users' rows, in megabytes.", ge=0, le=1e7)] = 512
    takeover_seconds: Annotated[
        float, about("How long a silent learner keeps its turn.", ge=1, le=600)
    ] = 6
    skip_rejects: Annotated[
        bool, about("Read on through any number of bad records in a row, and never pause.")
    ] = False
    skip_gaps: Annotated[
        bool, about("Where records were lost from a topic, go on from the first that is left.")
    ] = False
    log_format: Annotated[Literal["text", "json"], about("How to write the log.")] = "text"


class StartSettings(Settings, frozen=True):
    start_from: Annotated[
        str | None,
        about("Pass over what a new topic already holds up to this time; or earliest, or latest."),
    ] = None

    def start_time(self) -> float | None:
        """Epoch seconds. `earliest` passes over nothing, and `latest` all that is there."""
        import numpy as np

        from livefactors.events import limits

        if (text := self.start_from) is None:
            return None
        words = {"earliest": limits.EARLIEST_TIME - 1, "latest": limits.LATEST_TIME}
        if text.lower() in words:
            return words[text.lower()]
        if math.isnan(seconds := limits.epoch_seconds(np.array([limits.read_time(text)]))[0]):
            raise LivefactorsError(
                "--start-from: give epoch seconds, an ISO 8601 time, earliest or latest."
            )
        return float(seconds)
