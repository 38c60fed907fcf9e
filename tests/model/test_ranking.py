"""The parts of ranking that show only over a whole stream, and the tag index."""

import zlib
from collections import Counter

import numpy as np
import pytest

from livefactors.events.batch import Batch
from livefactors.jit import entry_point
from livefactors.model.ranking.lists import Request
from livefactors.model.ranking.network import new_ranker
from livefactors.model.ranking.tables import TAG_MEMBERS, new_tag_index
from livefactors.model.ranking.tags import index_tags, retag_many
from livefactors.model.rows import ITEM_TAGS
from tests.support.models import InMemory, first_stage, read
from tests.support.synthetic import shop


@pytest.mark.parametrize("tags", [3, 12, 200])
def test_the_tag_index_follows_any_edits_as_a_dict_of_sets_does(tags):
    rng, model = np.random.default_rng(tags), InMemory()

    def drawn(count):
        rows = np.zeros(count, model.format.item)
        for row in rows["tags"]:
            own = 1 + rng.permutation(tags)[: rng.integers(min(tags, ITEM_TAGS) + 1)]
            row[: len(own)] = own
        return rows

    items, index = drawn(0), new_tag_index()
    for _ in range(25):
        first, items = len(items), np.concatenate([items, drawn(5)])
        entry_point(index_tags, model.format.layout)(index, items, first)
        numbers = rng.integers(len(items), size=30, dtype=np.int32)
        entry_point(retag_many, model.format.layout)(index, items, numbers, drawn(len(numbers)))
        members = {tag: set() for tag in range(1, tags + 1)}
        for number, own in enumerate(items["tags"].tolist()):
            for tag in filter(None, own):
                members[tag].add(number)
        for tag, holders in members.items():
            newest = sorted(holders, reverse=True)[:TAG_MEMBERS]
            padding = [0] * (TAG_MEMBERS - len(newest))
            assert index[tag].tolist() == [len(holders), *newest, *padding]


def test_the_live_hit_rates_are_those_of_the_lists_that_a_reader_gets():
    stream, model, counted = shop(2600), InMemory(), Counter()
    model.learn(stream[:2000])
    before = model.globals[0].copy()
    for n in range(2000, len(stream)):
        (user,), (item,) = stream.users[n : n + 1].to_pylist(), stream.items[n : n + 1].to_pylist()
        # This ends the last basket, whose step the lists must have had.
        model._ranker["sampler"]["wait"] = 100
        model.learn(Batch.of(["passer-by"], ["a0"]))
        events, probes = model.number(stream[n : n + 1]), model.globals["list_probes"][0]
        lists = [model.recommend(user, by=by) for by in ("interest", "trending")]
        model._ranker["sampler"]["wait"] = 0
        model.learn_numbered(events)
        if model.globals["list_probes"][0] > probes:
            counted.update(
                list_probes=1, list_hits=item in lists[0], trending_hits=item in lists[1]
            )
    assert counted == {name: model.globals[name][0] - before[name] for name in counted}
    assert counted["list_hits"] > 1.5 * counted["trending_hits"] > 10


def test_learning_one_partition_after_another_lowers_the_live_hit_rate(data):
    stream = read(data / "streams/deskdrop.csv")
    partitions = [zlib.crc32(user.encode()) % 8 for user in stream.users.to_pylist()]
    merged = InMemory(stream).summary()
    in_turn = InMemory(stream[np.argsort(partitions, kind="stable")]).summary()
    for name in ("hit_rate", "recent_hit_rate"):
        assert in_turn[name] < 0.8 * merged[name]


def as_migrated(model):
    """Forget all that private version 1 did not store."""
    for field in ("neighbours", "before", "after", "pairs", "first_clock", "repeaters"):
        model.items[field] = 0
    model.users.usages[:] = model.users.rows["last_time"] = model.users.rows["examples"] = 0
    model._ranker[:], model._in_pool[:] = new_ranker(0), False
    return model


def hits_beside_the_first_stage(model, stream):
    both = first = 0
    for n in range(0, len(stream), 5):
        events = model.number(part := stream[n : n + 5])
        user, item = part.users[0].as_py(), part.items[0].as_py()
        scores, seen = first_stage(model, user), set(model.history(user)["item"].tolist())
        unseen = [name for number, name in enumerate(scores) if number not in seen]
        first += item in sorted(unseen, key=scores.get, reverse=True)[:10]
        both += item in model.recommend(user)
        model.learn_numbered(events)
    return both, first


def test_a_migrated_model_is_no_worse_than_its_first_stage_and_then_better():
    stream = shop(30_000, users=3000, aisle=300)
    model = as_migrated(InMemory(stream[:15_000]))
    for start, stop in ((15_000, 15_500), (15_500, 17_000)):
        both, first = hits_beside_the_first_stage(model, stream[start:stop])
        assert both >= first > 10
    model.learn(stream[17_000:27_000])
    both, first = hits_beside_the_first_stage(model, stream[27_000:])
    assert both > 1.25 * first


@pytest.mark.parametrize("ranking", [True, False])
def test_films_similar_to_well_known_ones_have_enough_raters(data, ranking):
    model = InMemory(read(data / "streams/ml-latest-small.csv"), ranking=ranking)
    raters, maker = model.items["events"], model.list_maker()
    known = np.argsort(-raters, kind="stable")[:500].tolist()
    lists = [maker.similar(film, Request(exclude=[film])).numbers for film in known]
    assert np.mean([raters[similar].min() < 3 for similar in lists]) < 0.02
    assert len(set().union(*lists)) > 500  # so the lists are not just the best-sellers
