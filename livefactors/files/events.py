"""Files of events. Every row is checked before the first event is handed out."""

import contextlib
import dataclasses
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from livefactors.errors import LivefactorsError
from livefactors.events.batch import LOGIN, OWN_TIME, VISITOR, Batch
from livefactors.events.settings import TypeSettings
from livefactors.files.cells import mask
from livefactors.files.columns import check_roles
from livefactors.files.formats import Tables, explained
from livefactors.files.names import EVENT_NAMES, roles_named
from livefactors.files.reading import count, quoted
from livefactors.files.scan import Scanner
from livefactors.files.settings import FileSettings
from livefactors.files.spool import CHUNK_ROWS, EventSpool
from livefactors.files.unrated import unrated_question

_RATINGS_SAMPLED = 200_000


def read_events(
    paths: Sequence[str | Path],
    settings: FileSettings | None = None,
    types: TypeSettings | None = None,
) -> EventFiles:
    """Read files, folders of part files, or `-` for standard input, as one stream.

    Bad rows are left out. They and any doubts are in `.reading`, for the caller to act on.
    """
    return EventFiles(paths, settings or FileSettings(), types or TypeSettings())


class EventFiles(contextlib.ExitStack):
    """Holds the events in a temporary file until it is closed."""

    def __init__(
        self, paths: Sequence[str | Path], settings: FileSettings, types: TypeSettings
    ) -> None:
        super().__init__()
        settings = msgspec.structs.replace(settings, columns=check_roles(settings.columns))
        self._scanner = Scanner(settings, types)
        self.reading = self._scanner.reading

        def is_header(row: Sequence[str]) -> bool:
            """One usual name could be a title, or chance."""
            return len(roles_named(row, EVENT_NAMES, settings.columns)) > 1

        tables = Tables(paths, settings, is_header, self.reading)
        with tables, contextlib.ExitStack() as on_failure:
            spool = self._spool = EventSpool(tables.read(self._scanner.scan))
            on_failure.callback(spool.close)
            self._refuse_unknown_types()
            if not spool.rows and not self.reading.bad_count:
                why = next(iter(self.reading.notes), None)
                why = f"every row is {why}" if why else "there are no rows"
                raise LivefactorsError(f"No events in {tables}: {why}.")
            if not spool.in_order:
                with explained("the events into time order"):
                    spool.sort(tables.database)
            self.push(on_failure.pop_all())

        self.events, self.ratings = spool.rows, spool.ratings
        self.clicks = spool.rows - spool.ratings
        self.rating_range, self.time_range = spool.rating_range, spool.time_range
        self.reordered = not spool.in_order
        self.types = self._scanner.types.met()
        """Each known type that was met, in lower case, and what it means."""
        for ids in self._scanner.ids.values():
            ids.report(self.reading)
        if self.ratings and types.unrated is None:
            self._ask_about_unrated()

    def batches(self, size: int = CHUNK_ROWS) -> Iterator[Batch]:
        """All events in time order, at most `size` at a time. Each call starts again."""
        return (batch for batch, _ in self.typed_batches(size))

    def typed_batches(self, size: int = CHUNK_ROWS) -> Iterator[tuple[Batch, pa.DictionaryArray]]:
        """The same, with each event's key in `types`, or an empty text."""
        users, visitors, items = self._scanner.ids.values()
        types = self._scanner.types
        names = pa.array(types.names)
        for whole in self._spool:
            for start in range(0, len(whole), size):
                chunk = whole.slice(start, size)
                codes, times = chunk["type"].to_numpy(), chunk["time"].to_numpy()
                batch = Batch(
                    users.normalize(chunk["user"]),
                    items.normalize(chunk["item"]),
                    # Copies, since numba compiles anew for arrays that are read-only.
                    chunk["rating"].to_numpy().copy(),
                    times.copy(),
                    types.weights(codes),
                    types.flags(codes) | np.uint8(OWN_TIME) * (times != 0),
                )
                if chunk["visitor"].null_count < len(chunk):
                    batch = _with_visitors(batch, visitors.normalize(chunk["visitor"]))
                yield batch, pa.DictionaryArray.from_arrays(chunk["type"], names)

    def _ask_about_unrated(self) -> None:
        stride = self.ratings // _RATINGS_SAMPLED + 1
        ratings = [chunk["rating"].to_numpy()[::stride].copy() for chunk in self._spool]
        if question := unrated_question(np.concatenate(ratings)):
            self.reading.ask(question)

    def _refuse_unknown_types(self) -> None:
        if unknown := self._scanner.types.unknown.most_common(8):
            found = ", ".join(f"{quoted(name)} ({count(rows, 'row')})" for name, rows in unknown)
            example = shlex.quote(",".join(f"{name[:60]}=MEANING" for name, _ in unknown))
            instead = "If that column holds no event types, add --columns type=."
            if others := self._scanner.other_types:
                instead = f"If the types are in column {others}, add --columns type=NAME instead."
            raise LivefactorsError(
                f"Unknown event types: {found}. Add --types {example}, where each meaning is "
                f"click, purchase, dislike, rating or ignore. {instead}"
            )


def _with_visitors(batch: Batch, visitors: pa.StringArray) -> Batch:
    anonymous = mask(batch.users.is_null())
    logins = mask(visitors.is_valid()) & ~anonymous
    return dataclasses.replace(
        batch,
        users=pc.coalesce(batch.users, visitors),
        flags=batch.flags | np.uint8(VISITOR) * anonymous | np.uint8(LOGIN) * logins,
        details=pc.if_else(logins, visitors, None) if logins.any() else None,
    )
