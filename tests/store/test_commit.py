import threading

import hiredis
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from livefactors.errors import LivefactorsError
from livefactors.store.address import parse_address
from livefactors.store.commit import Commit
from livefactors.store.packing import WHOLE, Writes, pack
from livefactors.store.store import ConflictError
from livefactors.store.transaction import holding
from tests.support.learning import LiveModel, contents, events


def test_a_commit_from_a_stale_token_writes_nothing(redis_url, model):
    live = LiveModel(redis_url, model)
    stale = live.token
    before = contents(live.learn(events(50)).store)
    live.token = stale
    with pytest.raises(ConflictError):
        live.learn(events(50, seed=1))
    assert contents(live.store) == before


def test_of_many_writers_from_one_token_exactly_one_wins(redis_url, model):
    live, winners = LiveModel(redis_url, model), []
    together = threading.Barrier(8)

    def write(number):
        commit = Commit(live.store)
        commit.add("RPUSH", live.store.keys.prefix + "writers", number)
        together.wait()
        try:
            commit.apply(live.token)
        except ConflictError:
            return
        winners.append(b"%d" % number)

    threads = [threading.Thread(target=write, args=[number]) for number in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(winners) == 1 and contents(live.store)["writers"] == winners


def test_a_hold_delays_other_writers_and_fails_none(redis_url, model):
    live = LiveModel(redis_url, model)
    first, writer = live.token, threading.Thread(target=live.learn, args=[events(50)])
    with holding(live.store):
        writer.start()
        writer.join(0.3)
        assert live.store.token() == first
    writer.join()
    assert live.store.token() == live.token != first


@pytest.mark.parametrize("lost", ["item:i1", "items", "state"])
def test_a_model_that_has_lost_a_key_is_not_learned_on(redis_url, model, lost):
    store = LiveModel(redis_url, model).learn(events(500)).store
    with store.primary.client() as client:
        assert client.delete(store.keys.prefix + lost)
    with pytest.raises(LivefactorsError, match="lost keys"):
        store.learner_rows(store.head())


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(st.text(min_size=1), st.lists(st.integers(0, 2**32 - 1)), min_size=1))
def test_rows_are_packed_as_the_client_would_pack_them(runs):
    arrays = [np.array(run, "<u4").view([("number", "<u4")]) for run in runs.values()]
    ends = np.cumsum([len(array) for array in arrays])
    starts, offsets = np.concatenate([[0], ends[:-1]]), np.full(len(runs), WHOLE)
    ids, values = pa.array(list(runs), pa.large_string()), np.concatenate(arrays)
    writes = Writes(np.arange(len(runs)), 4 * starts, 4 * ends, offsets)
    pairs = [(f"{{m}}:k:{name}", array.tobytes()) for name, array in zip(runs, arrays, strict=True)]
    groups = [sum(pairs[at : at + 16], ()) for at in range(0, len(pairs), 16)]
    expected = [hiredis.pack_command(("MSET", *group)) for group in groups]
    assert list(pack("{m}:k:", ids, values, writes)) == [(len(expected), b"".join(expected))]

    ranges = zip(pairs, (7 * starts).tolist(), strict=True)
    expected = [hiredis.pack_command(("SETRANGE", key, at, value)) for (key, value), at in ranges]
    packed = pack("{m}:k:", ids, values, writes._replace(offsets=7 * starts))
    assert list(packed) == [(len(runs), b"".join(expected))]


def test_a_small_commit_sends_only_what_changed_of_the_large_keys(redis_url, model):
    live = LiveModel(redis_url, model).learn(events(5000))
    with live.store.primary.client() as client:
        keys, values, sizes = live.store.keys, None, []
        for seed in range(1, 30):
            live.learner.learn(events(2, seed=seed))
            rows, commit = live.learner.take_changes(), Commit(live.store, values)
            commit.put_rows(rows, len(live.learner.items))
            live.token, values = commit.apply(live.token), commit.values
            sizes.append(sum(len(words[-1]) for words in commit._added if words[1] == keys.state))
            assert client.mget(keys.state, keys.ranker) == [rows.state.tobytes(), rows.ranker]
    assert max(sizes[1:]) < sizes[0] / 4


@pytest.mark.parametrize(
    "url",
    [
        "localhost:6379",
        "http://:hunter2@host",
        "redis://:hunter2@host:port",
        "redis://:hunter2/x@host",
        "redis://user:1234#hunter2@host",
        "redis://:hunter2@host?pasword=1",
        "redis://:hunter2@host/zero",
        "redis+sentinel://:hunter2@host",
    ],
)
def test_a_wrong_url_is_refused_without_repeating_it(url):
    with pytest.raises(LivefactorsError, match="not a Redis URL") as refusal:
        parse_address(url)
    assert "hunter2" not in str(refusal.value)
