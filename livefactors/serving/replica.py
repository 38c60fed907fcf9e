"""Every item as of one commit, in the learner's own row type."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from livefactors.jit import entry_point
from livefactors.model.pages import release
from livefactors.model.ranking import tags
from livefactors.model.ranking.lists import ListMaker
from livefactors.model.ranking.network import new_ranker
from livefactors.model.ranking.tables import (
    RANKER_HEAD,
    RankingModel,
    decode_ranker,
    encode_ranker,
    new_tag_index,
)
from livefactors.model.rows import RowArray, RowFormat, are_expired
from livefactors.model.settings import ModelSettings
from livefactors.serving.catalogue import CatalogueReplica, FieldUpdate
from livefactors.serving.mapped import MappedArray
from livefactors.serving.sharing import SharedLock
from livefactors.store import follow
from livefactors.store.forking import no_forks, renew_now_and_after_fork
from livefactors.store.layout import Layout

UNKNOWN = -1
"""The number of an item that the replica does not hold."""

ReadFields = Callable[[list[str]], list[bytes | None]]

_IDS_A_STEP = 4000
_NO_RANKER = encode_ranker(new_ranker(0))


class ItemReplica:
    """It is patched in place: hold `lock.reading()` while using it, and keep no array afterwards.

    Attributes:
        items: One contiguous row for each item number. Fields that `layout` lacks are zero.
        hidden: Whether each item is retired, unavailable or expired.
        ids: Each item's id.
        retired: The ids of the hidden items, among them any that the model has not met.
        globals: The model's one row, as of the same commit as `items`.
        catalogue: The items' fields, as of that commit or a later one.
        maker: Makes lists from all that.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.format = RowFormat(ModelSettings(factors=layout.factors, ranking=layout.ranking))
        self.token = b""
        self._globals, self._ranker = np.zeros(1, self.format.globals), new_ranker(0)
        self.globals: np.void = self._globals[0]
        self._tag_index = new_tag_index()
        self.catalogue = CatalogueReplica()
        self.ids: list[str] = []
        self.retired: set[str] = set()
        self.retired_version: bytes | None = None
        self._numbers: dict[str, int] = {}
        self._arriving: list[str] = []  # in `_numbers` already, but not yet in `ids`
        self._rows, self._mask = MappedArray(self.format.item), MappedArray(bool)
        self._scanned = MappedArray(self.format.scanned)
        self._show()
        renew_now_and_after_fork(self)

    def renew(self) -> None:
        self.lock = SharedLock()

    def numbers(self, ids: Iterable[str]) -> list[int]:
        numbers, count = [self._numbers.get(item, UNKNOWN) for item in ids], len(self.ids)
        return [n if n < count else UNKNOWN for n in numbers] if self._arriving else numbers

    def live_number(self, item: str) -> int:
        """As `numbers`, but an item that has expired is unknown too."""
        (number,) = self.numbers([item])
        is_expired = number != UNKNOWN and self.hidden[number] and are_expired(self.items[number])
        return UNKNOWN if is_expired else number

    def stage(self, numbers: follow.Numbers, rows: RowArray) -> follow.Patch:
        """Put new items' rows in place, where no reader looks yet. Return the rest for `patch`."""
        whole, new = _opaque(_by_name(rows, self.format.item)), numbers >= len(self.ids)
        if not new.any():
            return numbers, whole
        arrays, count = (self._rows, self._scanned, self._mask), int(numbers.max()) + 1
        if count > min(array.capacity for array in arrays):
            with no_forks, self.lock.writing():
                del self.items, self.hidden, self.maker
                try:
                    for array in arrays:
                        array.reserve(count)
                finally:
                    self._show()
        if new.all():
            self._put(numbers, whole)
            return numbers[:0].copy(), whole[:0].copy()
        self._put(numbers[new], whole[new])
        return numbers[~new], whole[~new]

    def patch(self, changes: follow.ItemChanges, read_fields: ReadFields) -> None:
        """Move to another commit, whose rows have passed through `stage`."""
        updates = self._field_updates(changes, read_fields)
        self._number(changes.new_ids)
        globals_, first_new = _by_name(changes.globals, self.format.globals), len(self.ids)
        layout = self.format.layout
        with no_forks, self.lock.writing():
            for numbers, rows in changes.patches:
                new = rows.view(self.format.item)
                if (self.items["tags"][numbers] != new["tags"]).any():
                    entry_point(tags.retag_many, layout)(self._tag_index, self.items, numbers, new)
                self._put(numbers, rows)
                self.catalogue.date(numbers, new)
            self.ids += changes.new_ids
            self._arriving = []
            self._show()
            if changes.new_ids:
                self.catalogue.reserve(len(self.ids))
                self.catalogue.date(slice(first_new, len(self.ids)), self.items[first_new:])
            for update in updates:
                self.catalogue.apply(update)
            if self.items["tags"][first_new:, 0].any():
                entry_point(tags.index_tags, layout)(self._tag_index, self.items, first_new)
            self.token, _opaque(self._globals)[:] = changes.token, _opaque(globals_)
            # With no ranker, or a later version's, the first stage serves alone.
            if not decode_ranker((changes.ranker or b"")[:RANKER_HEAD], into=self._ranker):
                decode_ranker(_NO_RANKER, into=self._ranker)

    def retire(self, version: bytes | None, hidden: Mapping[str, bool]) -> None:
        """Hide some items, and show others."""
        with no_forks, self.lock.writing():
            for item, hide in hidden.items():
                (self.retired.add if hide else self.retired.discard)(item)
            numbers = np.array([self._numbers.get(item, UNKNOWN) for item in hidden], np.intp)
            known = numbers != UNKNOWN
            self._mask.rows()[numbers[known]] = np.fromiter(hidden.values(), bool)[known]
            self.retired_version = version

    def _put(self, numbers: follow.Numbers, whole: RowArray) -> None:
        new = whole.view(self.format.item)
        expired = numbers[are_expired(new)]
        for array, part in (self._rows, new), (self._scanned, _by_name(new, self.format.scanned)):
            _opaque(array.rows())[numbers] = _opaque(part)
            release(array.rows(), expired)

    def _field_updates(self, changes: follow.ItemChanges, read: ReadFields) -> list[FieldUpdate]:
        ids, new_ids, known = self.ids, changes.new_ids, len(self.ids)
        stale = [
            self.catalogue.stale(numbers, rows.view(self.format.item))
            for numbers, rows in changes.patches
        ]
        if new_ids:
            digests = self._rows.rows(known + len(new_ids))["fields_digest"][known:]
            stale.append(known + np.flatnonzero(digests).astype(np.int32))
        if not any(map(len, stale)):
            return []

        def read_numbered(numbers: list[int]) -> list[bytes | None]:
            return read([ids[n] if n < known else new_ids[n - known] for n in numbers])

        return list(self.catalogue.updates(np.unique(np.concatenate(stale)), read_numbered))

    def _number(self, new_ids: list[str]) -> None:
        """In short steps, between which readers and `retire` go on."""
        for item in self._arriving:  # left by a patch that a fork cut short
            self._numbers.pop(item, None)
        self._arriving = new_ids
        for at in range(0, len(new_ids), _IDS_A_STEP):
            some, first = new_ids[at : at + _IDS_A_STEP], len(self.ids) + at
            with no_forks:
                self._numbers.update(zip(some, range(first, first + len(some)), strict=True))
                self._mask.rows()[first : first + len(some)] = [i in self.retired for i in some]

    def _show(self) -> None:
        self.items: RowArray = self._rows.rows(len(self.ids))
        self.hidden: NDArray[np.bool_] = self._mask.rows(len(self.ids))
        model = RankingModel.of(self._globals, self.items, self._ranker, self._tag_index)
        self.maker = ListMaker(model, self.hidden, self._scanned.rows(len(self.ids)))


def _by_name(rows: RowArray, row: np.dtype[np.void]) -> RowArray:
    filled = np.zeros(len(rows), row)
    for name in set(row.names or ()).intersection(rows.dtype.names or ()):
        filled[name] = rows[name]
    return filled


def _opaque(rows: RowArray) -> RowArray:
    """numpy copies rows that have fields one field at a time, and these whole."""
    return rows.view(f"V{rows.itemsize}")
