import math
from typing import NamedTuple

import pytest

from livefactors.errors import LivefactorsError
from livefactors.events.batch import Batch
from livefactors.events.settings import TypeSettings
from livefactors.files.events import read_events
from livefactors.files.reading import Reading
from livefactors.files.settings import FileSettings


class Result(NamedTuple):
    events: list
    """(user, item, rating or None, time)."""
    weights: list
    flags: list
    reading: Reading

    def column(self, name):
        return [event[["user", "item", "rating", "time"].index(name)] for event in self.events]

    @property
    def question(self):
        (question,) = self.reading.questions.values()
        return question


@pytest.fixture
def saved(tmp_path):
    """Paths for files with these texts or bytes. A path stays as it is."""

    def run(*contents):
        paths = []
        for number, content in enumerate(contents):
            if isinstance(content, str | bytes):
                path = tmp_path / f"events-{number}"
                path.write_bytes(content.encode() if isinstance(content, str) else content)
                content = path
            paths.append(content)
        return paths

    return run


@pytest.fixture
def read(saved):
    """Reads contents as files of events. Keywords are settings."""

    def run(*contents, types=None, unrated=None, **settings):
        meanings = TypeSettings(types=types or {}, unrated=unrated)
        with read_events(saved(*contents), FileSettings(**settings), meanings) as files:
            batch = Batch.concat(list(files.batches()))
            assert len(batch) == files.events == files.ratings + files.clicks
        ratings = [None if math.isnan(rating) else rating for rating in batch.ratings.tolist()]
        columns = batch.users.to_pylist(), batch.items.to_pylist(), ratings, batch.times.tolist()
        events = list(zip(*columns, strict=True))
        return Result(events, batch.weights.tolist(), batch.flags.tolist(), files.reading)

    return run


@pytest.fixture
def refusal(read):
    """The one line with which a file is refused."""

    def run(*contents, **settings):
        with pytest.raises(LivefactorsError) as caught:
            read(*contents, **settings)
        assert "\n" not in str(caught.value)
        return str(caught.value)

    return run
