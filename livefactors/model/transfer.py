"""The bundles of rows that pass between the learner, the store and readers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from livefactors.model.rows import RowArray


class Profile(NamedTuple):
    """One user, as a list needs them."""

    user: np.void
    history: RowArray
    usages: NDArray[np.uint16]


@dataclass(frozen=True, slots=True)
class UserRows:
    ids: list[str]
    rows: RowArray
    """A row of zeros is one to be deleted."""
    history_ends: NDArray[np.int64]
    """Where each user's part of `histories` ends."""
    histories: RowArray
    """All the histories end to end, each with its most recent item last. NaN marks a click."""
    usages: NDArray[np.uint16]
    """One for each entry of `histories`."""
    kept_entries: NDArray[np.int64]
    """How many entries are stored already, and come before each user's part; or `REPLACED`."""
    are_visitors: bool = False

    def __getitem__(self, users: slice) -> UserRows:
        bounds = np.concatenate([[0], self.history_ends])
        first, entries = bounds[users.start], slice(bounds[users.start], bounds[users.stop])
        return UserRows(
            self.ids[users],
            self.rows[users],
            self.history_ends[users] - first,
            self.histories[entries],
            self.usages[entries],
            self.kept_entries[users],
            self.are_visitors,
        )

    @staticmethod
    def concat(parts: list[UserRows]) -> UserRows:
        if len(parts) == 1:
            return parts[0]
        lengths = [np.diff(part.history_ends, prepend=0) for part in parts]
        return UserRows(
            list(chain.from_iterable(part.ids for part in parts)),
            np.frombuffer(
                bytearray().join(part.rows.tobytes() for part in parts), parts[0].rows.dtype
            ),
            np.concatenate(lengths).cumsum(),
            np.concatenate([part.histories for part in parts]),
            np.concatenate([part.usages for part in parts]),
            np.concatenate([part.kept_entries for part in parts]),
            parts[0].are_visitors,
        )


class FieldRows(NamedTuple):
    """Some items' catalogue fields."""

    ids: Sequence[str] = ()
    encoded: Sequence[bytes | None] = ()
    """A JSON object for each, or None if it has lost its fields."""
    names: Sequence[str] = ()
    """Names of fields that the store may not know of yet."""
    sold_out: Sequence[str] = ()
    """The ids of the items that have become unavailable,"""
    restocked: Sequence[str] = ()
    """and of those that no longer are."""


@dataclass(frozen=True, slots=True)
class ModelRows:
    """What passes between the learner and the store, both ways."""

    globals: RowArray
    state: RowArray
    ranker: bytes | None
    """None if there is none, or if it is as it was."""
    item_numbers: NDArray[np.int32]
    """Ascending. Items are numbered from 0 in order of arrival."""
    item_ids: list[str]
    items: RowArray
    item_changes: NDArray[np.uint8]
    """Which parts of each row are not stored yet."""
    users: UserRows
    visitors: UserRows
    fields: FieldRows = FieldRows()  # noqa: RUF009 (it is immutable)
    """From the learner, those that have changed. From the store, all that these items have."""
