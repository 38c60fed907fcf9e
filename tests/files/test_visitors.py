import pytest

from livefactors.events.batch import LOGIN, VISITOR, Batch
from livefactors.files.events import read_events
from livefactors.files.settings import FileSettings


@pytest.fixture
def people(saved):
    """Each event's (user, visitor)."""

    def run(text, bad_rows=0, **columns):
        with read_events(saved(text), FileSettings(columns=columns)) as files:
            batch = Batch.concat(list(files.batches(2)))
        assert files.reading.bad_count == bad_rows
        return [
            (None, who)
            if flags & VISITOR
            else (who, batch.details[row].as_py() if flags & LOGIN else None)
            for row, (who, flags) in enumerate(
                zip(batch.users.to_pylist(), batch.flags, strict=True)
            )
        ]

    return run


def test_visitors_and_logins_are_put_in_time_order(people):
    text = "user,visitor,item,timestamp\nada,7.0,x,3\n,7,y,1\nNA,8,y,2\nbob,#N/A,y,4\n,,y,5\n"
    assert people(text, bad_rows=1) == [(None, "7"), (None, "8"), ("ada", "7"), ("bob", None)]


def test_json_has_visitors_too(people):
    text = '{"visitor":7,"item":"x"}\n{"user":"NA","visitor":7,"item":"x"}\n'
    text += '{"user":"bob","visitor":1.5,"item":"x"}\n'
    assert people(text) == [(None, "7"), ("NA", "7"), ("bob", None)]


@pytest.mark.parametrize("name", ["visitor", "visitorid", "session_id"])
def test_a_lone_column_of_visitors_is_the_user_unless_it_is_given_as_the_visitor(people, name):
    text = f"{name},item\nc,x\n"
    assert people(text) == [("c", None)]
    assert people(text, visitor=name) == [(None, "c")]


def test_sessions_are_visitors_only_where_users_are_missing(people):
    text = "session_id;user_id;item_id\n1;ada;x\n"
    assert people(text) == [("ada", None)]
    assert people(text + "2;NA;x\n") == [("ada", "1"), (None, "2")]
    assert people(text + "2;NA;x\n", bad_rows=1, visitor="") == [("ada", None)]


def test_a_customer_is_the_user_beside_a_visitor(people):
    assert people("visitor_id,customer_id,item\nc,ada,x\n") == [("ada", "c")]
