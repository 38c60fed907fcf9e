"""Events and items as JSON records. What the worker would reject is refused here."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from livefactors.errors import LivefactorsError, printable
from livefactors.events.batch import ITEM_RECORD, LOGIN, VISITOR, Batch
from livefactors.events.ids import ID_RULE, Id, fits, id_text
from livefactors.events.items import FieldError, encode_fields
from livefactors.events.limits import MAX_ID_BYTES, MAX_RATING
from livefactors.events.times import epoch_seconds

Time = float | datetime
Record = tuple[bytes, bytes]
"""A key and a value."""


class InvalidEventError(LivefactorsError, ValueError):
    """Nothing was sent, and the producer is still usable."""


def event_records(
    user: Id | None,
    visitor: Id | None,
    items: list[Id],
    recommendation: str | None,
    rest: Mapping[str, str | float],
) -> list[Record]:
    """A record for each item. `rest` has been checked."""
    who = {} if user is None and visitor is not None else {"user": checked_id("user", user)}
    if visitor is not None:
        who["visitor"] = checked_id("visitor", visitor)
    if recommendation is not None:
        rest = {**rest, "recommendation": checked_id("recommendation", recommendation)}
    key = (who.get("user") or who["visitor"]).encode()
    return [
        (key, msgspec.json.encode({**who, "item": checked_id("item", item), **rest}))
        for item in items
    ]


def item_record(item: Id, fields: Mapping[str, Any]) -> Record:
    """
    >>> item_record(7, {"Title": "Alien", "price": None})
    (b'7', b'{"type":"item","item":"7","title":"Alien","price":null}')
    """
    item = checked_id("item", item)
    try:
        encoded = encode_fields(fields)
    except FieldError as error:
        raise InvalidEventError(f"Item {printable(repr(item), 60)}: {error}.") from None
    head = msgspec.json.encode({"type": "item", "item": item})
    return item.encode(), head if encoded == b"{}" else b"%b,%b" % (head[:-1], encoded[1:])


def encode(batch: Batch, types: pa.Array | None = None) -> pa.BinaryArray:
    """A record for each row, made a column at a time."""
    are_items = batch.flags & ITEM_RECORD > 0
    if not are_items.any():
        return _events(batch, types).cast(pa.binary())
    fields = pc.utf8_slice_codeunits(batch.details, 1)
    head = '{"type":"item","item":"', _escaped(batch.items), '","timestamp":', _digits(batch.times)
    text = pc.binary_join_element_wise(
        *head, pc.if_else(pc.equal(fields, "}"), "", ","), fields, ""
    )
    if not are_items.all():
        text = pc.if_else(are_items, text, _events(batch, types))
    return text.cast(pa.binary())


def _events(batch: Batch, types: pa.Array | None) -> pa.StringArray:
    """An event whose type is empty goes as a bare rating, or as a click."""
    ratings = pa.array(batch.ratings, from_pandas=True).dictionary_encode(null_encoding="encode")
    types = pa.repeat("", len(batch)) if types is None else types
    types = types.dictionary_encode()
    names = types.dictionary.to_pylist()
    # Few pairs of a rating and a type occur, so each is written once.
    pairs = pa.array(ratings.indices.to_numpy() * np.int64(len(names)) + types.indices.to_numpy())
    pairs = pairs.dictionary_encode()
    values = ratings.dictionary.to_pylist()
    middles = [
        _middle(values[pair // len(names)], names[pair % len(names)])
        for pair in pairs.dictionary.to_pylist()
    ]
    are_visitors, logins = batch.flags & VISITOR > 0, batch.flags & LOGIN > 0
    optional = {
        "visitor": pc.if_else(logins, batch.details, None) if logins.any() else None,
        "recommendation": batch.recommendations,
    }
    return pc.binary_join_element_wise(
        pc.if_else(are_visitors, '{"visitor":"', '{"user":"')
        if are_visitors.any()
        else '{"user":"',
        _escaped(batch.users),
        '","item":"',
        _escaped(batch.items),
        pa.array(middles, pa.string()).take(pairs.indices),
        _digits(batch.times),
        *(_pairs(name, ids) for name, ids in optional.items() if ids is not None),
        "}",
        "",
    )


def _pairs(name: str, ids: pa.StringArray) -> pa.StringArray:
    """The JSON text of one more field, or none where it is null."""
    pairs = pc.binary_join_element_wise(f',"{name}":"', _escaped(ids.fill_null("")), '"', "")
    return pc.if_else(ids.is_valid(), pairs, "")


def _middle(rating: float | None, name: str) -> str:
    """The JSON text between an event's item and its timestamp."""
    name = name or ("click" if rating is None else "")
    rated = "" if rating is None else f',"rating":{rating!r}'
    typed = f',"type":{msgspec.json.encode(name).decode()}' if name else ""
    return f'"{rated}{typed},"timestamp":'


def _escaped(ids: pa.StringArray) -> pa.StringArray:
    # The copy holds only this slice's bytes.
    data = np.frombuffer(pa.concat_arrays([ids]).buffers()[2], np.uint8)
    if not ((data < ord(" ")) | (data == ord('"')) | (data == ord("\\"))).any():
        return ids
    return pa.array([msgspec.json.encode(one)[1:-1] for one in ids.to_pylist()], pa.string())


def _digits(times: NDArray[np.float64]) -> pa.StringArray:
    """The shortest text that reads back as the same number."""
    whole = times.astype(np.int64)
    return pa.array(whole if (whole == times).all() else times).cast(pa.string())


def check_batch(batch: Batch, types: pa.Array | None) -> None:
    if {len(batch.users), len(batch.items), len(batch.times)} != {len(batch)} or (
        types is not None and (len(types) != len(batch) or types.null_count)
    ):
        raise InvalidEventError("Each column must have a value for each event.")
    texts = {"user": (batch.keys(), 1), "item": (batch.items, 1)}
    if types is not None:
        texts["type"] = types.dictionary_encode().dictionary, 0
    for role, (column, shortest) in texts.items():
        sizes = pc.binary_length(column).fill_null(-1).to_numpy()
        if ((sizes < shortest) | (sizes > MAX_ID_BYTES)).any():
            raise InvalidEventError(f"Each {role} must be 1 to {MAX_ID_BYTES:,} bytes of text.")
    if (np.abs(batch.ratings) > MAX_RATING).any():
        raise InvalidEventError(f"Each rating must be within ±{MAX_RATING:g}, or NaN for a click.")
    if np.isnan(epoch_seconds(batch.times)).any():
        raise InvalidEventError("Each time must be epoch seconds from 1900 to 2100.")
    if types is None and ((batch.weights != 1) & (batch.flags & ITEM_RECORD == 0)).any():
        raise InvalidEventError(
            "Records carry no weight. Send each event's type, and weigh it in the worker's --types."
        )


def checked_id(role: str, value: Id | None) -> str:
    if (text := id_text(value)) and fits(len(text.encode())):
        return text
    raise _invalid(role, value, ID_RULE)


def checked_rating(value: float) -> float:
    if abs(rating := _number(value)) <= MAX_RATING:
        return rating
    raise _invalid("rating", value, f"a number within ±{MAX_RATING:g}")


def checked_time(value: Time) -> float:
    """A datetime without a zone is in UTC, as in files and topics."""
    if isinstance(value, datetime):
        seconds = (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
        stamp = seconds if value.year <= 2100 else math.nan
    else:
        stamp = _number(value)
    if math.isnan(seconds := float(epoch_seconds(np.array(stamp)))):
        raise _invalid("timestamp", value, "a datetime or epoch seconds, from 1900 to 2100")
    return seconds


def _number(value: float) -> float:
    try:
        return math.nan if isinstance(value, str | bytes | bool) else float(value)
    except TypeError, ValueError, OverflowError:
        return math.nan


def _invalid(role: str, value: object, wanted: str) -> InvalidEventError:
    return InvalidEventError(f"The {role} is {printable(repr(value), 60)}. Give {wanted}.")
