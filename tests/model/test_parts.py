"""The model's small tools, against plain Python and numpy."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from livefactors.jit import entry_point
from livefactors.model.ids import Ids
from livefactors.model.kernel.vectors import exp, maximum, noise, total, with_vectors
from livefactors.model.ranking import heap
from tests.support.models import InMemory
from tests.support.synthetic import stars

quick = settings(deadline=None, derandomize=True)


@quick
@given(st.lists(st.lists(st.text("a\0é", max_size=18), max_size=60), max_size=5))
def test_ids_are_numbered_as_a_dict_would_number_them(batches):
    ids, known = Ids(), {}
    for texts in [*batches, list(map(str, range(2000))), *batches]:
        numbers = ids.number(pa.array(["sliced off", *texts], pa.string())[1:])
        assert numbers.tolist() == [known.setdefault(text, len(known)) for text in texts]
    assert ids.texts(np.arange(len(ids))) == list(known)


def best_of(scores, best):
    heap.clear(best)
    for number in range(len(scores)):
        heap.offer(best, scores[number], number)
    count = heap.sort(best)
    for at in range(count):
        best[at] = heap.number_of(best[at])
    return count


@quick
@given(st.lists(st.sampled_from([-9, -0.5, -0.0, 0, 2.5, 7]), max_size=300), st.integers(1, 12))
def test_the_heap_gives_the_start_of_a_stable_sort(scores, n):
    order = sorted(range(len(scores)), key=lambda place: -scores[place])
    count = entry_point(best_of)(np.array(scores, np.float32), best := np.empty(n, np.int64))
    assert best[:count].tolist() == order[:n]


def best_of_blocks(scores, best, block):
    heap.clear(best)
    for first in range(0, len(scores), len(block)):
        size = min(len(block), len(scores) - first)
        for at in range(size):
            block[at] = heap.pack(scores[first + at], first + at)
        heap.offer_all(best, block[:size])
    return heap.sort(best)


@pytest.mark.parametrize("seed", range(40))
def test_blocks_offered_whole_leave_the_same_best(seed):
    rng = np.random.default_rng(seed)
    size, n, block = rng.integers(1, [3000, 100, 1500])
    scores = (rng.standard_normal(size) * 10.0 ** rng.integers(-1, 4)).round().astype(np.float32)
    best = np.empty(n, np.int64)
    count = entry_point(best_of_blocks)(scores, best, np.empty(block, np.int64))
    numbers = list(map(heap.number_of.py_func, best[:count].tolist()))
    assert numbers == np.argsort(-scores, kind="stable")[:n].tolist()


def compute(rows):
    for seed, row in enumerate(with_vectors(rows)):
        row.sum = total(2 * row.a - row.b / 3)
        row.a = exp(maximum(row.a, row.b))
        row.b = noise(row.b, seed)


@pytest.mark.parametrize("size", [5, 200])
def test_vectors_compute_as_numpy_does(size):
    rows = np.zeros(500, [("sum", "f4"), ("a", "f4", size), ("b", "f4", size)])
    a, b = rows["a"], rows["b"] = np.random.default_rng(0).uniform(-30, 30, (2, 500, size))
    entry_point(compute, str(size))(rows)
    np.testing.assert_allclose(rows["sum"], (2 * a - b / 3).sum(axis=1), atol=1e-3)
    np.testing.assert_allclose(rows["a"], np.exp(np.maximum(a, b)), rtol=1e-5)
    assert (rows["b"].mean(), rows["b"].std()) == pytest.approx((0, 1), abs=0.05)


def test_leaving_ranking_out_shrinks_the_rows_and_changes_no_rating():
    stream, whole, lean = stars(rated=0.5), InMemory(), InMemory(ranking=False)
    np.testing.assert_array_equal(whole.learn(stream), lean.learn(stream))
    assert lean.format.user.itemsize < 0.65 * whole.format.user.itemsize
    # An item keeps its neighbours and tags, for `similar`.
    assert lean.format.item.itemsize < 0.8 * whole.format.item.itemsize


def test_the_horizons_overlaps_follow_the_items_counts():
    model = InMemory(stars(8000, rated=0))
    shared, items = model.globals[0], model.items
    ages = (shared["trend_clock"] - items["trend_clock"])[:, None]
    counts = items["trend_counts"] * np.exp(-ages / shared["trend_horizons"])
    overlaps = model.take_changes().state["overlaps"][0]
    np.testing.assert_allclose(overlaps, counts.T @ counts, rtol=0.03)
