import json
from collections import Counter

import numpy as np
import pytest

from livefactors.events.batch import Batch
from livefactors.files.catalogue import read_items
from livefactors.files.events import read_events
from livefactors_producer.synthetic import generate


def stream(*arguments, **options):
    return Batch.concat(list(generate(*arguments, **options)))


def plain(batch):
    return (
        batch.users.to_pylist(),
        batch.items.to_pylist(),
        batch.ratings.tobytes(),
        batch.times.tobytes(),
    )


def test_the_seed_decides_the_stream():
    assert plain(stream(500, seed=1)) == plain(stream(500, seed=1)) != plain(stream(500, seed=2))


@pytest.mark.parametrize("shape", [(0, 5, 5), (1, 1, 1), (70_000, 3, 13), (10, 1_000, 1_000)])
def test_any_shape_is_kept(shape):
    events, users, items = shape
    batch = stream(*shape)
    assert len(batch) == events and (np.diff(batch.times) >= 0).all()
    assert len(batch.users.unique()) <= users and len(batch.items.unique()) <= items


def test_tastes_show_in_the_ids():
    batch = stream()
    users, items, *_ = plain(batch)
    own = np.array([u.split("-")[0] == i.split("-")[0] for u, i in zip(users, items, strict=True)])
    assert 0.65 < own.mean() < 0.8
    assert np.nanmean(batch.ratings[own]) > np.nanmean(batch.ratings[~own]) + 0.8
    assert np.isfinite(batch.ratings).mean() == pytest.approx(0.3, abs=0.01)
    assert (np.nanmin(batch.ratings), np.nanmax(batch.ratings)) == (1, 5)


def test_a_wide_stream_has_its_users_interleaved_and_a_long_tail_of_items():
    users, items, *_ = plain(stream(200_000, 50_000, 10_000))
    assert len(set(users)) > 49_500
    assert np.mean(np.array(users[1:]) == np.array(users[:-1])) < 0.02
    counts = sorted(Counter(items).values(), reverse=True)
    assert len(counts) > 9_500 and sum(counts[:1_000]) > len(items) / 2


def test_the_command_writes_the_same_stream(offline_cli, tmp_path):
    done = offline_cli("generate", "--events", 300, "--users", 20, "--items", 30, "--seed", 4)
    (tmp_path / "events.csv").write_text(done.stdout)
    with read_events([tmp_path / "events.csv"]) as files:
        assert plain(next(files.batches())) == plain(stream(300, 20, 30, 4))


def test_the_catalogue_describes_the_items_of_the_stream(offline_cli, tmp_path):
    done = offline_cli("generate", "--catalogue", "--items", 30, "--seed", 4)
    (tmp_path / "items.csv").write_text(done.stdout)
    with read_items([tmp_path / "items.csv"]) as files:
        ((ids, fields),) = files
    items = dict(zip(ids.to_pylist(), map(json.loads, fields.to_pylist()), strict=True))
    assert items.keys() == set(stream(20_000, 200, 30, 4).items.to_pylist())
    assert items["scifi-2"]["title"] == "Scifi story 2"
    for item, one in items.items():
        assert one["genres"][0] == item.split("-")[0] and one["price"] > 0 and one["year"] >= 1970
