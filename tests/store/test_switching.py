import json

import pytest

from livefactors import EventProducer, Recommender
from livefactors.cli.main import livefactors
from livefactors.errors import LivefactorsError
from livefactors.events.batch import VISITOR, Batch
from livefactors.store import durability, switching
from livefactors.store.forgetting import forget
from livefactors.store.forgotten import TopicEnds
from livefactors.store.progress import Position, Progress, TopicProgress
from livefactors.store.retired import retired_items
from tests.support.learning import LiveModel, contents, events


@pytest.fixture
def run(redis_url, model, capsys, monkeypatch):
    """Runs a command in this process, with the alias as its --model, and gives its JSON."""
    monkeypatch.setenv("LIVEFACTORS_REDIS", redis_url)
    monkeypatch.setenv("LIVEFACTORS_MODEL", model)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr(durability, "_wait", lambda _: None)  # a second for each arm's disk sync

    def command(*arguments):
        livefactors([*map(str, arguments), "--json"], standalone_mode=False)
        return json.loads(capsys.readouterr().out)

    return command


@pytest.fixture
def models(redis_url, model):
    return [LiveModel(redis_url, f"{model}-{n}").learn(events(400)) for n in range(3)]


def users(model):
    return set(Recommender(model.url, model.name).users())


def forget_in(model, *ids, end=None):
    """`end` is where the topic ended at the time."""
    ends = {} if end is None else {"t": TopicEnds("id", [end])}
    forget(model.store, model.store.head().meta.id, ids, ends)
    return model.restart()


def test_retirements_and_the_forgotten_reach_each_successor(run, model, models):
    first, second, third = models
    run("alias", model, first.name)
    run("retire-item", "i1")
    forget_in(first, "u1", "u2", "only-in-third").learn(Batch.of(["u2"], ["i1"]))  # u2 is back
    (visit := Batch.of(["only-in-third"], ["i1"], times=1e9)).flags[:] = VISITOR
    assert "visitor:only-in-third" in contents(third.learn(visit).store)

    report = run("alias", model, second.name)
    assert (report["retired"], report["forgotten"]) == (1, 1)
    assert users(second) == users(first) == {f"u{n}" for n in range(40)} - {"u1"}
    assert second.store.head().globals["users"] == 39

    second.restart().learn(Batch.of(["u1"], ["i1"]))  # back too, unknown to the first
    assert run("alias", model, f"{first.name}=1", f"{second.name}=1")["forgotten"] == 0
    assert "u1" in users(second)
    run("alias", model, second.name)
    run("alias", model, third.name)
    assert "only-in-third" not in repr(contents(third.store))
    assert {"u1", "u2"} <= users(third)
    assert retired_items(third.store) == retired_items(second.store) == {"i1"}


def test_someone_who_came_back_goes_only_if_they_were_forgotten_again(run, model, models):
    first, second, _ = models
    for arm in first, second:
        forget_in(arm, "u1", "u2", end=10)
    second.learn(Batch.of(["u1", "u2"], ["i1", "i1"]))
    run("alias", model, first.name)
    forget_in(first, "u1", end=12)
    assert run("alias", model, second.name)["forgotten"] == 1
    assert users(second) & {"u1", "u2"} == {"u2"}


def test_a_successor_that_is_behind_never_learns_the_forgotten(cli, kafka, topic, model, redis_url):
    def send(*names):
        with EventProducer(kafka, topic) as producer:
            for name in names:
                producer.click(name, "up")

    old, new = (LiveModel(redis_url, f"{model}-{n}").learn(events(9)) for n in (1, 2))
    send("ada", "bob", "cy")
    cli("alias", model, old.name)
    cli("forget-user", "ada", "cy")
    cli("alias", model, new.name)
    send("cy")
    cli("worker", "--model", new.name, "--until-caught-up")
    assert users(new) & {"ada", "bob", "cy"} == {"bob", "cy"}
    assert new.store.head().progress.statuses == {"forgotten": 2}
    assert "is an alias" in cli("worker", check=False).stderr


def test_commands_reach_every_arm(run, model, models, kafka, tmp_path):
    a, b, _ = models
    shares = {b.name: 0.75, a.name: 0.25}
    assert run("alias", model, f"{a.name}=1", f"{b.name}=3")["arms"] == shares
    assert run("alias")[model] == run("alias", model)[model] == shares
    report = run("retire-item", "i1", "i2")
    assert (report["retired"], list(report["arms"])) == (2, [b.name, a.name])
    run("restore-item", "i2")
    assert run("forget-user", "u1", "--kafka", kafka)["removed"] == 1
    for arm in a, b:
        assert retired_items(arm.store) == {"i1"} and "u1" not in users(arm)
    status = run("status", "--kafka", kafka)
    assert {name: arm["share"] for name, arm in status["arms"].items()} == shares
    assert run("predict", "u2", "i1")["known_user"]
    with pytest.raises(LivefactorsError, match="Name one of them"):
        run("export", tmp_path / "copy")

    run("alias", model, a.name)
    assert run("export", tmp_path / "copy")["model"] == a.name
    (tmp_path / "events.csv").write_text("user,item\na,b\n")
    for refused in ("import", tmp_path / "copy"), ("fit", tmp_path / "events.csv"), ("drop", "-y"):
        with pytest.raises(LivefactorsError, match="is an alias"):
            run(*refused)
    run("alias", model, "--remove")
    assert model not in run("alias")
    assert run("import", tmp_path / "copy")["model"] == model


def test_an_empty_or_far_behind_model_needs_force(run, model, models, redis_url, monkeypatch):
    monkeypatch.setattr(switching, "CATCH_UP_SECONDS", 0)
    for arm, offset in zip(models, (5000, 3999, 4000), strict=True):
        progress = Progress(topics={"t": TopicProgress("id", "", None, [Position(offset)])})
        progress.reading = ["t"]
        with arm.store.primary.client() as client:
            client.set(arm.store.keys.progress, progress.encode())
    ahead, behind, close = (arm.name for arm in models)
    empty = LiveModel(redis_url, f"{model}-empty").name
    run("alias", model, ahead)
    for name, words in (empty, "learned nothing"), (behind, "1,001 records behind"):
        with pytest.raises(LivefactorsError, match=words):
            run("alias", model, name)
    assert run("alias", model) == {model: {ahead: 1}}
    run("alias", model, close)
    assert run("alias", model, empty, "--force")["arms"] == {empty: 1}


def test_what_cannot_be_an_alias_is_refused(run, model, models):
    a, b, _ = (arm.name for arm in models)
    run("alias", model, a)
    for arguments, words in [
        ((a, b), "is a model"),
        ((f"{model}-x", model), "is an alias"),
        ((model, "missing", "--force"), "no model 'missing'"),
        ((model, a, b), "each with a share"),
        ((model, f"{a}=nan", f"{b}=1"), "each with a share"),
        ((model, f"{a}=-1", f"{b}=2"), "each with a share"),
        ((model, f"{a}=1", f"{a}=2"), "only once"),
        ((f"{model}-x", "--remove"), "no alias"),
    ]:
        with pytest.raises(LivefactorsError, match=words):
            run("alias", *arguments)
    assert run("alias", model) == {model: {a: 1}}
