"""Events and items in, with a worker that reads them."""

from livefactors import Recommender
from livefactors.http import schema
from tests.support.served import Served
from tests.support.streams import Model, Watched
from tests.support.waiting import wait_until

VIEW = {"user": "ada", "item": "tent", "type": "view"}


def test_what_is_accepted_is_learned_and_nothing_of_a_refused_request(cli, redis_url, model):
    served = Served(cli)
    assert "no model" in served.get("/v1/recommend").refusal(503)
    assert not served.ready()
    assert served.post("/v1/events", VIEW).ok == {"accepted": 1}  # it makes the topic
    worker = Watched(cli, "--types", "skim=0.5").wait_until_ready()
    served.wait_until_ready()

    for bad, reason in [
        ({"type": "glance"}, "unknown_type"),
        ({"type": None}, "no_rating"),
        ({"user": ""}, "bad_user"),
        ({"item": ["stove", ""]}, "bad_item"),
        ({"timestamp": "soon"}, "bad_timestamp"),
        ({"note": "x" * 300_000}, "too_large"),
    ]:
        reply = served.post("/v1/events", [VIEW | {"item": ["a", "b"]}, VIEW | bad, VIEW])
        assert "Nothing was sent" in reply.refusal(400)
        assert (reply.json["index"], reply.json["reason"]) == (1, reason)
    assert served.post("/v1/events", [VIEW, 7]).json["index"] == 1
    for bad, reason in ({"item": "b", "available": "?"}, "bad_field"), ({"title": "?"}, "bad_item"):
        reply = served.post("/v1/items", [{"item": "a"}, bad])
        assert (reply.json["index"], reply.json["reason"]) == (1, reason)
    assert served.post("/v1/events", [VIEW] * (schema.MAX_RECORDS + 1)).refusal(413)
    assert served.post("/v1/events", []).ok == {"accepted": 0}

    stove = {"item": "stove", "type": "gas", "user": "any", "price": 9.5, "timestamp": 1e9}
    assert served.post("/v1/items", stove).ok
    order = {"user": "bob", "item": ["tent", "stove"], "type": "purchase"}
    pretty = (
        b'[\n{"user": 7, "item": "tent",\n "rating": 4},\n{"user": 7, "item": 1, "type": "skim"}]'
    )
    assert served.post("/v1/events", pretty).ok == {"accepted": 2}
    assert served.post("/v1/events", order).ok == {"accepted": 1}
    Model(redis_url, model).wait_for(5)
    with Recommender(redis_url, model) as python:
        assert [seen.bought for seen in python.history("bob")] == [True, True]
    wait_until(lambda: served.get("/v1/items/stove").json.get("price") == 9.5)
    assert served.get("/v1/items/stove").ok.keys() == {"item_type", "item_user", "price"}
    assert served.get("/v1/items/a").refusal(404)

    shown = served.get("/v1/recommend", user="ada", placement="home")
    click = VIEW | {"item": shown.items[0], "recommendation": shown.ok["id"]}
    assert served.post("/v1/events", click).ok
    wait_until(lambda: shown.items[0] not in served.get("/v1/recommend", user="ada").items)
    counted = {"list_model": model, "placement": "home"}
    wait_until(lambda: worker.metric("recommended_events_total", **counted) == [1])
    assert served.metric("lists_served_total", model=model, placement="home") == 1
    assert (cli.json("status")["events"], cli.json("status")["rejected"]) == (6, 0)


def test_it_follows_how_the_worker_reads_the_topic(cli, topic):
    served, untyped = Served(cli), {"user": "ada", "item": "tent"}
    assert served.post("/v1/events", VIEW).ok
    cli("worker", "--until-caught-up", "--click-topic", topic)
    served.wait_until_ready()
    assert served.post("/v1/events", untyped).ok
    cli("worker", "--until-caught-up", "--fields", "item=sku", check=False)
    assert "--fields" in served.post("/v1/events", VIEW).refusal(409)
    assert topic in Served(cli, "--topic", "unread").post("/v1/events", VIEW).refusal(409)
