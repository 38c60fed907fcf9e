import json
from datetime import date
from decimal import Decimal

import numpy as np
import pytest

from livefactors.events.batch import Batch
from livefactors.files.catalogue import read_items
from livefactors.files.events import read_events
from livefactors.producer import EventProducer
from tests.support.reading_topics import records_in
from tests.support.records import decode


def test_items_and_visitors_arrive_in_order_with_their_keys(kafka, topic):
    text = "x" * 190_000
    with EventProducer(kafka, topic) as events:
        events.click(None, "a", visitor="c", recommendation="r", timestamp=1)
        events.item("a", type="tent", price=Decimal("9.5"), published=date(1970, 1, 2), old=None)
        events.rate("ada", "a", 4, visitor=7, timestamp=2)
        events.item(7, text=text, sizes=np.array([8, 9]), available=np.False_, weight=np.nan)
        for bad in (
            lambda: events.click(None, "a"),
            lambda: events.click("ada", "a", visitor=""),
            lambda: events.item("a", price=np.inf),
            lambda: events.item("a", text=text * 2),
            lambda: events.item("a", title="\ud800"),
        ):
            with pytest.raises(ValueError, match=r"^(The|Item) "):
                bad()
    found = records_in(kafka, topic)
    assert [record.key() for record in found] == [b"c", b"a", b"ada", b"7"]
    view, tent, rating, other = (json.loads(record.value()) for record in found)
    assert view == {
        "visitor": "c",
        "item": "a",
        "type": "click",
        "timestamp": 1,
        "recommendation": "r",
    }
    assert rating == {"user": "ada", "visitor": "7", "item": "a", "rating": 4, "timestamp": 2}
    fields = {"item_type": "tent", "price": 9.5, "published": 86_400, "old": None}
    assert tent == {"type": "item", "item": "a"} | fields
    fields = {"text": text, "sizes": ["8", "9"], "available": False, "weight": None}
    assert other == {"type": "item", "item": "7"} | fields


def test_a_worker_reads_from_produce_what_fit_reads_from_the_files(cli, kafka, topic):
    (items := cli.folder / "items.csv").write_text(
        'sku,Name,Type,user,timestamp,genres,price,published\na,"A ""b""",tent,bob,x,é|f,1.5,1999\n'
        "b,,,,,,,\nc,C,,,,g,2,1970\n"
    )
    (events := cli.folder / "events.csv").write_text(
        'user,visitor,item\n,"c""",a\nada,"c""",b\nbob,,a\n'
    )
    report = cli.json("produce", events, "--items", items)
    assert (report["items"], report["events"], report["delivered"]) == (3, 3, 6)
    assert cli.json("produce", "--items", items, "--dry-run")["items"] == 3

    with read_items([items]) as catalogue, read_events([events]) as history:
        expected = Batch.concat([*catalogue.batches(), *history.batches()])
    found = records_in(kafka, topic)
    decoded = decode([record.value() for record in found])
    assert [record.key() for record in found] == [b"a", b"b", b"c", b'c"', b"ada", b"bob"]
    assert not decoded.statuses.any()

    def rows(batch):
        details = batch.details.to_pylist()
        details[:3] = map(json.loads, details[:3])
        return (
            batch.users.to_pylist(),
            batch.items.to_pylist(),
            details,
            [*batch.flags],
            [*batch.times],
        )

    assert rows(decoded.batch) == rows(expected)
