from livefactors.events.records import Records
from tests.support.records import records


def test_joined_records_keep_their_values_and_offsets():
    joined = Records.concat([records([b"a", b"bc"], 7), records([b"def"], 3), records([b"", b"g"])])
    assert [joined.value(row) for row in range(5)] == [b"a", b"bc", b"def", b"", b"g"]
    assert joined.index["offset"].tolist() == [7, 8, 3, 0, 1]
