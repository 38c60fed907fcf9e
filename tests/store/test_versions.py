"""Models that an earlier version stored open whole, and those of a later one can be served."""

import json

import pytest
import redis

from livefactors import Recommender
from livefactors.errors import LivefactorsError
from livefactors.store.settings import StoreSettings
from livefactors.store.store import Store
from tests.support import release
from tests.support.learning import LiveModel, contents, events

each_kind = pytest.mark.parametrize("kind", release.KINDS)
COUNTS = ("events", "ratings", "clicks", "users", "items", "rejected", "rmse", "baseline_rmse")


def assert_answers_as_the_release(url, model, kind):
    """Returns the predictions, which on one machine must be the same to the bit."""
    given, reader = release.answers(kind), Recommender(url, model)
    predictions = reader.predict_many([(user, item) for user, item, _ in given["ratings"]])
    # numpy's float32 rounding depends on the processor, in the release too.
    assert predictions == pytest.approx([rating for *_, rating in given["ratings"]], abs=1e-7)
    for user, best in given["lists"].items():
        items, scores = zip(*reader.recommend(user), strict=True)
        assert list(items) == [item for item, _ in best]
        assert scores == pytest.approx([score for _, score in best], abs=1e-4)
    assert not reader.estimate("anime-fan-1", "scifi-1").known_user
    assert not reader.estimate("scifi-fan-1", "scifi-1").fallback
    return predictions


@each_kind
def test_the_releases_model_is_served_and_described_as_it_is(cli, redis_url, model, kind):
    release.restore(redis_url, model, kind)
    before = contents(store := Store(StoreSettings(redis_url, model)))
    predictions = assert_answers_as_the_release(redis_url, model, kind)
    status, then = cli.json("status", check=False), release.answers(kind)["status"]
    assert {key: status[key] for key in COUNTS} == {key: then[key] for key in COUNTS}
    cli("export", "copy")
    assert contents(store) == before
    cli("import", "copy", "--model", f"{model}-copy")
    assert assert_answers_as_the_release(redis_url, f"{model}-copy", kind) == predictions


@each_kind
def test_the_releases_export_gives_the_rows_that_its_redis_held(cli, redis_url, model, kind):
    cli("import", release.FIXTURES / kind / "export")
    release.restore(redis_url, original := f"{model}-original", kind)
    predictions = assert_answers_as_the_release(redis_url, original, kind)
    assert assert_answers_as_the_release(redis_url, model, kind) == predictions
    imported = contents(Store(StoreSettings(redis_url, model)))
    for name, (_, values) in release.stored_keys(kind).items():
        if name.startswith(("user:", "item:", "history:")):
            assert imported[name].rstrip(b"\0") == values[0].rstrip(b"\0"), name
        elif name in ("items", "forgotten", "retired"):
            assert sorted(imported[name]) == sorted(values)


@each_kind
def test_a_worker_migrates_the_releases_model_and_carries_on(cli, redis_url, model, kind):
    release.restore(redis_url, model, kind)
    predictions = assert_answers_as_the_release(redis_url, model, kind)
    cli("produce", "-", input="user,item,type\nnobody,nothing,view\n")
    cli("worker", "--until-caught-up", "--types", "view=ignore")
    meta = json.loads(redis.Redis.from_url(redis_url).get(f"{{{model}}}:meta"))
    assert (meta["format"], meta["private_version"]) == (1, 2)
    assert meta["fields"] == json.loads(release.stored_keys(kind)["meta"][1][0])["fields"]
    assert "salt" not in meta  # which is what makes a released worker refuse it
    assert assert_answers_as_the_release(redis_url, model, kind) == predictions

    cli("produce", "-", input=release.later_events())
    cli("worker", "--until-caught-up")
    status, undisturbed = cli.json("status"), cli.json("evaluate", release.EVENTS, f"--{kind}")
    assert status["events"] == 4000
    assert status["rmse"] == pytest.approx(undisturbed["rmse"], rel=0.02)


def test_a_reader_serves_a_later_version_that_a_learner_refuses(redis_url, model):
    live = LiveModel(redis_url, model).learn(events(2000))
    reader, client = Recommender(redis_url, model), redis.Redis.from_url(redis_url)
    before = reader.predict("u1", "i2"), reader.recommend("u1"), reader.similar("i2")

    meta = json.loads(client.get(live.store.keys.meta))
    meta["settings"] |= {"momentum": 0.9, "algorithm": "newer"}
    meta |= {"private_version": 3, "motto": "hello"}
    for row, pattern in {"globals": "globals", "user": "user:*", "item": "item:*"}.items():
        # A field of five bytes goes in before the private fields that readers use.
        at = min(field["offset"] for field in meta["private_fields"][row].values())
        for field in meta["private_fields"][row].values():
            field["offset"] += 5
        for key in client.keys(live.store.keys.prefix + pattern):
            stored = client.get(key)
            client.set(key, stored[:at] + b"\xff" * 5 + stored[at:] + b"\xff" * 3)
    client.set(live.store.keys.meta, json.dumps(meta))

    later = Recommender(redis_url, model)
    assert (later.predict("u1", "i2"), later.recommend("u1"), later.similar("i2")) == before
    assert not later.estimate("u1", "i2").fallback
    with pytest.raises(LivefactorsError, match=r"private version 3.*Upgrade"):
        live.store.head()
