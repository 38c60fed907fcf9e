"""What the learner makes of item records, and what lists gain from tags."""

from collections import Counter

import numpy as np
import pytest

from livefactors.events.batch import Batch
from livefactors.events.limits import MAX_FIELDS
from livefactors.files.catalogue import read_items
from livefactors.model import fields
from livefactors.model.rows import ITEM_TAGS, WHOLE_ROW
from livefactors.offline.evaluation.streaming import evaluate_stream
from livefactors.serving import Recommender
from livefactors_producer.synthetic import GENRES, generate
from tests.support.catalogues import generated_catalogue, records, with_records
from tests.support.learning import LiveModel, events, learned
from tests.support.models import InMemory, read


def stored_fields(learner):
    taken = learner.take_changes().fields
    return {item: one and fields.decode(one) for item, one in zip(*taken[:2], strict=True)}


def test_a_record_sets_keeps_and_removes_fields_and_is_no_event():
    learner = InMemory(
        records(("a", {"title": "A", "price": 5, "brand": "acme"}), times=1e9),
        records(("a", {"price": 6, "brand": None}), ("b", {}), times=1e9),
    )
    totals = learner.globals[["ratings", "clicks", "users", "items", "clock"]][0].item()
    assert (totals, len(learner.users)) == ((0, 0, 0, 2, 0), 0)
    assert not learner.item("a")["tags"].any()
    rows_bytes, fields_bytes = 2 * learner.format.item.itemsize, len('{"title":"A","price":6}{}')
    assert learner.pending_bytes == rows_bytes + fields_bytes
    assert stored_fields(learner) == {"a": {"title": "A", "price": 6}, "b": {}}

    learner.learn(records(("a", {"price": 6})))
    assert (stored_fields(learner), learner.pending_bytes) == ({}, 0)


def test_records_cannot_grow_an_item_past_the_limits(caplog):
    first, second = ({f"{name}{n}": n for n in range(MAX_FIELDS - 1)} for name in "ab")
    learner = InMemory(records(("a", first | {"available": False}), ("a", second)))
    assert stored_fields(learner) == {"a": second | {"available": False}}
    assert "item 'a' would pass the limits" in caplog.text


def test_every_field_has_a_tag_before_any_has_two():
    given = {"words": [f"w{n}" for n in range(40)], "brand": "acme", "about": "long " * 30}
    kept = list(fields.tags(given).values())
    assert kept == list(fields.tags(dict(reversed(given.items()))).values())
    assert sorted(kept) == sorted([("brand", "acme")] + [("words", f"w{n}") for n in range(15)])
    assert len(kept) == ITEM_TAGS


@pytest.mark.parametrize("commits", [False, True])
def test_an_item_whose_row_is_cleared_starts_from_no_fields(redis_url, model, commits):
    live = LiveModel(redis_url, model).learn(records(("a", {"old": 1, "available": False})))
    live.learner.items[0], live.learner._changed_items[0] = (
        np.zeros((), live.learner.format.item),
        WHOLE_ROW,
    )
    if commits:
        assert "fields:a" not in learned(live.commit().store)
    live.learn(records(("a", {"new": 1}), ("a", {"newer": 2})))
    with Recommender(redis_url, model) as reader:
        assert (reader.item("a"), len(reader.recommend())) == ({"new": 1, "newer": 2}, 1)


def test_a_rewind_undoes_records(redis_url, model):
    first, lost, last = (
        with_records(events(200, seed=seed), 100, items=items, seed=seed)
        for seed, items in enumerate([70, 90, 90])
    )
    calm = LiveModel(redis_url, f"{model}-calm").learn(first).learn(last)
    live = LiveModel(redis_url, model).learn(first).restart()
    learner, known = live.learner, len(live.learner.items)
    learner.learn(lost[:150])
    unconfirmed = learner.take_changes().item_numbers
    learner.learn(lost[150:])
    stale = np.union1d(unconfirmed, learner.changed_items)
    stale = stale[stale < known]
    ids = learner.item_ids.texts(stale)
    learner.rewind(live.store.learner_rows(live.store.head(), known, stale, ids), known)
    assert learner.pending_bytes == 0
    assert learned(live.learn(last).store) == learned(calm.store)


def test_a_new_item_with_only_its_tags_finds_its_kind_and_its_fans(redis_url, model):
    live = LiveModel(redis_url, model).learn(generated_catalogue())
    for batch in generate(60_000):
        live.learn(batch)
    live.learn(records(*[(f"new {genre}", {"genres": [genre]}) for genre in GENRES]))
    with Recommender(redis_url, model) as reader:
        similar = reader.items(item for item, _ in reader.similar("new scifi"))
        assert ["scifi" in one["genres"] for one in similar] == [True] * 10

        users, reached = sorted(reader.users()), Counter()
        for user, best in zip(users, reader.recommend_many(users, explore=0.2), strict=True):
            reached[user.startswith("scifi-"), "new scifi" in dict(best)] += 1
        fans, others = (
            reached[is_fan, True] / (reached[is_fan, True] + reached[is_fan, False])
            for is_fan in (True, False)
        )
        assert fans > max(3 * others, 0.5), (fans, others)


def test_reasons_name_titles_and_the_shared_tag(redis_url, example_model):
    with Recommender(redis_url, example_model) as reader:
        best = [item for item, _ in reader.recommend(recent=["scifi-3"], n=40)]
        texts = {
            why.text for item in best for why in reader.explain(None, item, recent=["scifi-3"])
        }
    assert {"Often picked with Scifi story 3", 'Shares genres "scifi" with their items'} <= texts


@pytest.mark.parametrize(
    ("stream", "catalogue", "least", "least_gain"),
    [
        ("beauty", "catalogues/beauty.csv", 0.137, 1.05),
        # Genres add little here, and must do no harm. The standard error is 4%.
        ("ml-latest-small", "as-published/ml-latest-small.movies.csv", 0.105, 0.98),
    ],
)
def test_hit_rates_with_tags_on_public_streams(data, stream, catalogue, least, least_gain):
    picks = read(data / "streams" / f"{stream}.csv")
    with read_items([data / catalogue]) as files:
        items = Batch.concat(list(files.batches()))
    plain, tagged = (
        evaluate_stream(learner, lambda: [picks], len(picks), 10_000).measures["hit_rate_at_10"]
        for learner in (InMemory(), InMemory(items))
    )
    assert tagged >= max(least, least_gain * plain), (plain, tagged)
