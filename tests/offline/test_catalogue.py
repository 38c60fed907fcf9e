"""The catalogue in exports, in `fit` and `evaluate`, and in the commands that list items."""

import pytest

from livefactors.offline.export import export_model
from livefactors.offline.import_ import import_model
from livefactors.serving import Recommender
from livefactors.store.retired import retired_items, set_retired
from livefactors.store.settings import StoreSettings
from livefactors.store.store import Store
from tests.support.catalogues import records, unavailable_items, with_records
from tests.support.learning import LiveModel, events, learned


@pytest.fixture
def target(redis_url, model):
    with Store(StoreSettings(redis_url, model + "-copy")) as store:
        yield store


def test_an_export_keeps_fields_and_why_each_item_is_hidden(redis_url, model, target, tmp_path):
    live = LiveModel(redis_url, model).learn(with_records(events(500), 300, items=80))
    live.learn(records(("both", {"available": False, "gone": 1}), ("both", {"gone": None})))
    set_retired(live.store, ["both", "by hand"], retired=True)
    export_model(live.store, tmp_path)
    import_model(target, tmp_path, print)
    assert learned(target) == learned(live.store)
    assert retired_items(target) == {"both", "by hand"}
    assert "both" in unavailable_items(target) != {"both"}


def test_an_export_has_fields_that_change_while_it_runs(
    redis_url, model, target, tmp_path, monkeypatch
):
    live = LiveModel(redis_url, model).learn(records(("a", {"price": 1})))
    read, changes = live.store.read, [records(("a", {"price": 2}), ("b", {"price": 3}))]

    def read_then_change(prefix, ids):
        found = read(prefix, ids)
        if prefix == live.store.keys.fields and changes:
            live.learn(changes.pop())
        return found

    monkeypatch.setattr(live.store, "read", read_then_change)
    export_model(live.store, tmp_path)
    import_model(target, tmp_path, print)
    assert Recommender(redis_url, target.name).items(["a", "b"]) == [{"price": 2}, {"price": 3}]


def test_commands_take_a_catalogue_filter_by_it_and_show_titles(cli):
    (cli.folder / "items.csv").write_text(
        "item,title,genres,price,available\n"
        "a,Alien,Horror|Sci-Fi,9.50,yes\nb,Brazil,Sci-Fi,20,yes\n"
        "c,Clue,Comedy,5,yes\nd,Dune,Sci-Fi,5,no\n"
    )
    (cli.folder / "events.csv").write_text("user,item,timestamp\nada,a,1e9\nbo,b,1e9\nbo,e,1e9\n")
    files = "events.csv", "--items", "items.csv", "--yes"
    assert [cli.json("evaluate", *files)[key] for key in ("events", "items")] == [3, 5]
    cli("fit", *files)

    def titles(*arguments):
        return {entry.get("title") for entry in cli.json(*arguments)}

    assert titles("recommend") == {"Alien", "Brazil", "Clue", None}
    either = "--where", "genres=Sci-Fi", "--where", "genres=Comedy"
    assert titles("recommend", *either, "--where", "price<=9.5") == {"Alien", "Clue"}
    shown = cli("similar", "c", *either, "--where", "genres!=Horror").stdout.split()
    assert (shown[0], shown[2:]) == ("b", ["Brazil"])
    assert "is not a field, one of" in cli("recommend", "--where", "price", check=False).stderr
