import json

import pytest

from livefactors.files.events import read_events
from livefactors.producer.encoding import InvalidEventError, checked_id
from tests.support.records import decode

IDS = [
    (42, "42"), (42.0, "42"), ("42.0", "42.0"), ("007", "007"), (-0.0, "0"), (2**70, str(2**70)),
    (2.0**53 - 1, str(2**53 - 1)), (2.0**53, None), (1.5, None), (True, None), ("", None),
    ("é" * 512, "é" * 512), ("é" * 513, None),
]  # fmt: skip


@pytest.mark.parametrize(("value", "text"), IDS, ids=lambda value: repr(value)[:20])
def test_topics_files_and_the_producer_agree(tmp_path, value, text):
    records = [{"user": user, "item": "up", "rating": 1} for user in (value, "ada")]
    users = [text, "ada"] if text else ["ada"]

    decoded = decode(records)
    assert decoded.batch[decoded.statuses == 0].users.to_pylist() == users

    (tmp_path / "events").write_text("\n".join(map(json.dumps, records)))
    with read_events([tmp_path / "events"]) as files:
        assert next(files.batches()).users.to_pylist() == users

    try:
        assert checked_id("user", value) == text
    except InvalidEventError:
        assert text is None
