"""The one decoder: records in, a batch of events and a status for each record out."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from livefactors.events import limits
from livefactors.events.batch import BOUGHT, LOGIN, OWN_TIME, VISITOR, Batch
from livefactors.events.columns import as_numbers, as_texts, bad_ids, optional_ids
from livefactors.events.formats.reader import MAX_RECORDS
from livefactors.events.item_decoder import ItemDecoder, as_batch
from livefactors.events.mapping import TopicMapping
from livefactors.events.meanings import Kind, Meaning, Meanings
from livefactors.events.parser import Parser
from livefactors.events.reasons import describe, describe_payload
from livefactors.events.records import Records
from livefactors.events.statuses import RecordStatus
from livefactors.events.times import epoch_seconds, read_time
from livefactors.events.unfolding import bounded, rows_to_keep

_SLICE_BYTES = 1 << 20  # of values, which may take a hundred times that once they are objects


class Decoded(NamedTuple):
    batch: Batch
    """A row for each event, and one for each other record. Only a row to learn means anything."""
    statuses: NDArray[np.uint8]
    errors: dict[int, str]
    """For each rejected row, what is wrong and which setting would mend it."""
    records: NDArray[np.intp] | None = None
    """The position of each row's record. None if each record has one row."""

    @classmethod
    def concat(cls, parts: Sequence[Decoded]) -> Decoded:
        if len(parts) == 1:
            return parts[0]
        errors: dict[int, str] = {}
        rows, count, positions = 0, 0, []
        for part in parts:
            errors |= {rows + row: error for row, error in part.errors.items()}
            own = np.arange(len(part.batch)) if part.records is None else part.records
            positions.append(count + own)
            rows, count = rows + len(part.batch), count + part.record_count
        statuses = np.concatenate([np.empty(0, np.uint8)] + [part.statuses for part in parts])
        records = np.concatenate(positions) if rows > count else None
        return cls(Batch.concat([part.batch for part in parts]), statuses, errors, records)

    @property
    def record_count(self) -> int:
        return len(self.batch) if self.records is None else int(self.records.max(initial=-1)) + 1

    def keys(self) -> list[bytes]:
        """The Kafka key that each record should have."""
        keys = self.batch.keys()
        if self.records is not None:
            keys = keys.filter(np.diff(self.records, prepend=-1) > 0)
        return list(keys.cast(pa.binary()).to_pylist())

    def between(self, start: int, stop: int) -> Decoded:
        """The rows of the records from position `start` up to `stop`."""
        records = self.records
        if records is not None:
            records = records - start
            start, stop = map(int, records.searchsorted([0, stop - start]))
            records = records[start:stop]
        within = {row - start: text for row, text in self.errors.items() if start <= row < stop}
        return Decoded(self.batch[start:stop], self.statuses[start:stop], within, records)


class Decoder:
    def __init__(self, mapping: TopicMapping) -> None:
        self._mapping = mapping
        self._parser = Parser(mapping.paths, mapping.registry)
        self._items = ItemDecoder(mapping)
        self._meanings = Meanings(mapping.types, item_records=True)
        self._reads_items = self._meanings.of("item").kind is Kind.ITEM
        self._untyped = Meaning(Kind.RATING_OR_CLICK if mapping.holds_clicks else Kind.RATING)

    def decode(self, records: Records, most_bytes: float = math.inf) -> Decoded:
        """The records from the first on: all, or fewer once their rows take `most_bytes`.

        Raises `UnavailableError` while a schema registry that it has to ask is down.
        """
        parts: list[Decoded] = []
        while len(records) and most_bytes > 0:
            some, of_items = _first_slice(records), self._mapping.holds_items
            parts.append(
                part := self._item_records(some) if of_items else self._events(some, most_bytes)
            )
            records = records[part.record_count :]
            if part.records is not None:  # only lists make rows far larger than their records
                most_bytes -= part.batch.nbytes
        return Decoded.concat(parts)

    def _item_records(self, records: Records) -> Decoded:
        found = list(filter(None, self._items.decode(records)))
        errors = {
            row: describe_payload(one.status, one.error)
            for row, one in enumerate(found)
            if one.status
        }
        statuses = np.array([one.status for one in found], np.uint8)
        return Decoded(as_batch(found, records.index["time"]), statuses, errors)

    def _events(self, records: Records, most_bytes: float) -> Decoded:
        """Fewer than all of the records, if their lists unfold into too much."""
        parsed = bounded(self._parser.parse(records), most_bytes)
        records = records[: len(parsed.statuses)]
        values, of_row = parsed.values, slice(None) if parsed.records is None else parsed.records
        items = as_texts(values["item"])
        kinds, weights, flags = self._meanings_of(as_texts(values["type"]))
        users, logins = _people(values["user"], values["visitor"], flags)
        ratings = as_numbers(values["rating"], limits.read_number)
        # numpy compares with an enum's `value` several times as fast as with its member.
        no_rating = np.isnan(ratings) & (kinds == Kind.RATING.value)
        unrated = kinds == Kind.CLICK.value
        if self._mapping.unrated is not None:
            unrated |= ratings == self._mapping.unrated
        if parsed.zero_is_unset.any():
            unrated |= parsed.zero_is_unset[of_row] & (ratings == 0) & (kinds != Kind.RATING)
        ratings = np.where(unrated, np.nan, ratings)
        stamps = as_numbers(values["timestamp"], read_time)
        times, undated = epoch_seconds(stamps), np.isnan(stamps)
        times[undated] = records.index["time"][of_row][undated].clip(0, limits.LATEST_TIME)
        flags |= np.uint8(OWN_TIME) * (~undated & (stamps != 0))  # a file with no times sends 0

        statuses = parsed.statuses[of_row]
        for status, applies in (
            (RecordStatus.IGNORED, kinds == Kind.IGNORED.value),
            (RecordStatus.UNKNOWN_TYPE, is_item := kinds == Kind.ITEM.value),  # read again below
            (RecordStatus.BAD_USER, bad_ids(users)),
            (RecordStatus.BAD_ITEM, bad_ids(items)),
            (RecordStatus.UNKNOWN_TYPE, kinds == Kind.UNKNOWN.value),
            (RecordStatus.NO_RATING, no_rating),
            (RecordStatus.BAD_RATING, np.abs(ratings) > limits.MAX_RATING),
            (RecordStatus.BAD_TIMESTAMP, np.isnan(times)),
        ):
            if applies.any():
                statuses[applies & (statuses == RecordStatus.EVENT)] = status
        lists = optional_ids(values["recommendation"])
        batch = Batch(users, items, ratings, times, weights, flags, logins, lists)
        if not statuses.any():
            return Decoded(
                batch, statuses, {}, parsed.records if len(batch) > len(records) else None
            )

        rows, positions = np.arange(len(batch)), parsed.records
        if positions is not None:
            rows = rows_to_keep(positions, statuses)
            batch, statuses, positions = batch[rows], statuses[rows], positions[rows]
        decoded = Decoded(batch, statuses, {}, positions if len(batch) > len(records) else None)
        # An item's field may have a role's name and hold what no event could.
        maybe_items = is_item[rows] | (statuses == RecordStatus.WRONG_TYPE.value)
        if self._reads_items and maybe_items.any():
            decoded = self._with_items(decoded, records, np.flatnonzero(maybe_items))
        for row in np.flatnonzero(statuses > RecordStatus.IGNORED.value).tolist():
            if row not in decoded.errors:
                status = RecordStatus(statuses[row])
                decoded.errors[row] = describe(self._mapping, parsed, rows[row], status)
        return decoded._replace(errors=dict(sorted(decoded.errors.items())))

    def _with_items(self, decoded: Decoded, records: Records, rows: NDArray[np.intp]) -> Decoded:
        """Those of these rows that are item records, read again as such."""
        records = records[rows if decoded.records is None else decoded.records[rows]]
        read = self._items.decode(records)
        if not (found := list(filter(None, read))):
            return decoded
        are_items = np.array([one is not None for one in read])
        rows, order = rows[are_items], np.arange(len(decoded.batch))
        order[rows] = len(order) + np.arange(len(rows))
        decoded.statuses[rows] = [one.status for one in found]
        errors = {
            row: one.error for row, one in zip(rows.tolist(), found, strict=True) if one.error
        }
        items = as_batch(found, records.index["time"][are_items])
        return decoded._replace(batch=Batch.concat([decoded.batch, items])[order], errors=errors)

    def _meanings_of(
        self, types: pa.StringArray
    ) -> tuple[NDArray[np.int8], NDArray[np.float32], NDArray[np.uint8]]:
        """Each row's kind, weight and flags."""
        coded = types.dictionary_encode(null_encoding="encode")
        names = coded.dictionary.to_pylist()
        meanings = [self._meanings.of(name) if name else self._untyped for name in names]
        kinds, weights, bought = zip(*meanings, strict=True)
        codes = coded.indices.to_numpy().astype(np.intp)
        return (
            np.array(kinds, np.int8).take(codes),
            np.array(weights, np.float32).take(codes),
            np.array([BOUGHT * one for one in bought], np.uint8).take(codes),
        )


def _first_slice(records: Records) -> Records:
    index = records.index[:MAX_RECORDS]
    limit = index["value_start"][0] + _SLICE_BYTES
    if index["value_end"][-1] > limit:
        index = index[: max(int(index["value_end"].searchsorted(limit)), 1)]
    return Records(records.data, index)


def _people(
    given_users: list[object], given_visitors: list[object], flags: NDArray[np.uint8]
) -> tuple[pa.StringArray, pa.StringArray | None]:
    """Each row's user or else its visitor, and its visitor if it has both. Sets their flags."""
    users, visitors = as_texts(given_users), optional_ids(given_visitors)
    if visitors is None:
        return users, None
    named = visitors.is_valid().to_numpy(zero_copy_only=False)
    no_user = bad_ids(users)
    logins, anonymous = named & ~no_user, named & no_user
    if no_user.sum() > given_users.count(None):  # A user that cannot be read is not an absent one.
        anonymous &= np.array([user in (None, "") for user in given_users])
    flags[logins] |= LOGIN
    flags[anonymous] |= VISITOR
    users = pc.if_else(anonymous, visitors, users)
    return users, pc.if_else(logins, visitors, None) if logins.any() else None
