"""Item records, which are read whole, since any of their fields may matter."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from livefactors.events import limits
from livefactors.events.batch import Batch
from livefactors.events.formats.fields import WHOLE_RECORD
from livefactors.events.ids import fits, id_text
from livefactors.events.items import FieldError, encode_fields
from livefactors.events.mapping import Path, TopicMapping
from livefactors.events.meanings import ITEM_TYPE
from livefactors.events.parser import Parser
from livefactors.events.reasons import describe_id, types_advice
from livefactors.events.records import Records
from livefactors.events.statuses import RecordStatus
from livefactors.events.times import epoch_seconds, read_time

_UNAVAILABLE = b'{"available":false}'
_FRAMED, _JSON_OBJECT, _JSON_TEXT = b"\0", b"{", b'"'


class ItemRecord(NamedTuple):
    item: str = ""
    fields: bytes = b"{}"
    stamp: float = math.nan
    status: RecordStatus = RecordStatus.EVENT
    error: str | None = None


class ItemDecoder:
    def __init__(self, mapping: TopicMapping) -> None:
        self._mapping = mapping
        self._parser = Parser(WHOLE_RECORD, mapping.registry)
        self._id_paths = list(dict.fromkeys([mapping.paths["item"], ("item",)]))

    def decode(self, records: Records) -> list[ItemRecord | None]:
        """None stands for a record of an event topic that does not say that it is an item."""
        parsed = self._parser.parse(records)
        found: list[ItemRecord | None] = []
        for row, status in enumerate(parsed.statuses.tolist()):
            if not status:
                found.append(self._read(parsed.values["item"][row], records, row))
            elif status == RecordStatus.EMPTY and (item := self._id_in_key(records, row)):
                found.append(ItemRecord(item, _UNAVAILABLE))
            else:
                found.append(ItemRecord(status=RecordStatus(status), error=parsed.errors.get(row)))
        return found

    def _read(self, record: dict[str, Any], records: Records, row: int) -> ItemRecord | None:
        mapping, paths = self._mapping, self._mapping.paths
        if str(_get(record, paths.get("type"))).casefold() == ITEM_TYPE:
            _remove(record, paths["type"])
        elif not mapping.holds_items:
            return None
        for role in () if mapping.holds_items else ("user", "visitor"):
            if _id(_get(record, paths.get(role))):
                error = (
                    f"an item record has no {mapping.name(role)!r}; if this is an event, "
                    + types_advice(ITEM_TYPE)
                )
                return ItemRecord(status=RecordStatus.UNKNOWN_TYPE, error=error)

        path = next((path for path in self._id_paths if _get(record, path) is not None), None)
        given = _remove(record, path)
        in_key = path is None and mapping.holds_items
        if not (item := self._id_in_key(records, row) if in_key else _id(given)):
            error = describe_id("item", mapping.name("item"), given)
            return ItemRecord(status=RecordStatus.BAD_ITEM, error=error)

        stamp = _stamp(_remove(record, paths.get("timestamp")))
        if mapping.item_fields:
            record = _renamed(record, mapping.item_fields)
        try:
            return ItemRecord(item, encode_fields(record), stamp)
        except FieldError as wrong:
            error = f"{wrong}; in an item topic, --fields TOPIC:NAME= leaves a field out"
            return ItemRecord(item, status=RecordStatus.BAD_FIELD, error=error)

    def _id_in_key(self, records: Records, row: int) -> str | None:
        """A key is the id as text, or in any format the id or a record that holds it."""
        key = records.key(row)
        if key.startswith(_JSON_TEXT):
            key = b'{"item":%b}' % key
        if not key.startswith((_FRAMED, _JSON_OBJECT)):
            return _id(key.decode(errors="surrogateescape"))
        (found,) = self._parser.parse(Records.of([key])).values["item"]
        named = [_get(found, path) for path in self._id_paths]
        only = list(found.values()) if found and len(found) == 1 else []
        return next(filter(None, map(_id, named + only)), None)


def as_batch(found: list[ItemRecord], sent: NDArray[np.float64]) -> Batch:
    """A record with no readable time has the time at which it was `sent`."""
    items, fields, stamps, _, _ = zip(*found, strict=True)
    times = epoch_seconds(np.array(stamps))
    times = np.where(np.isnan(times), sent.clip(0, limits.LATEST_TIME), times)
    return Batch.of_items(items, fields, times)


def _id(value: object) -> str | None:
    text = id_text(value)
    return text if text and fits(len(text.encode())) else None


def _stamp(value: object) -> float:
    return read_time(str(value)) if isinstance(value, str | int | float) else math.nan


def _renamed(record: dict[str, Any], sources: dict[str, Path]) -> dict[str, Any]:
    """Each named field comes from its source, and one with no source is left out."""
    moved = {
        name: _get(record, path)
        for name, path in sources.items()
        if path and isinstance(parent := _get(record, path[:-1]), dict) and path[-1] in parent
    }
    for name, path in sources.items():
        _remove(record, path or tuple(name.split(".")))
        record.pop(name, None)
    return record | moved


def _get(value: Any, path: Path | None) -> Any:
    for step in path or ():
        value = value.get(step) if isinstance(value, dict) else None
    return None if path is None else value


def _remove(record: dict[str, Any], path: Path | None) -> Any:
    if path and isinstance(parent := _get(record, path[:-1]), dict):
        return parent.pop(path[-1], None)
    return None
