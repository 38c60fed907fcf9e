"""What a model is: its format, identity, settings and layout."""

import secrets
import uuid
from collections.abc import Iterable, Mapping
from typing import Any, Self

import msgspec
import numpy as np

from livefactors.errors import LivefactorsError
from livefactors.model.rows import RowFormat
from livefactors.model.settings import FIXED, ModelSettings
from livefactors.settings import flag

FORMAT = 1
"""The version of the public layout, which is all that readers depend on."""
PRIVATE_VERSION = 2
"""The version of the rest, which only a learner has to know in full."""
READER_FIELDS = {
    "globals": ("ratings", "items", "expired_items", "user_cutoff", "visitor_cutoff"),
    "user": ("events", "last_time", "last_used"),
    "item": (
        *("events", "distinct_users", "published", "first_clock", "repeaters"),
        *("tags", "neighbours", "before", "after", "fields_digest", "last_used"),
    ),
}
"""The private fields that `Recommender` uses."""


class Field(msgspec.Struct):
    type: str
    count: int
    offset: int

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype((self.type, (self.count,) if self.count > 1 else ()))


class FitHistory(msgspec.Struct):
    """The events that `fit` trained on."""

    end: float | None
    """The time of the last, if they had times."""
    chosen: bool = False
    """Whether `end` came from --start-from, and so holds even if it is in the future."""


class Meta(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    private_version: int = PRIVATE_VERSION
    id: str
    ready: bool
    """False while `fit` or `import` is still writing."""
    settings: ModelSettings
    user_shards: int = 1
    fields: dict[str, dict[str, Field]]
    private_fields: dict[str, dict[str, Field]]
    # Release 0.1.0 requires a member named `salt`, and so refuses a model that it would damage.
    salt: str = msgspec.field(name="digest_salt")
    """Keys the digests of forgotten users."""
    history: FitHistory | None = None

    @classmethod
    def new(cls, settings: ModelSettings, *, ready: bool = True) -> Self:
        rows = RowFormat(settings)
        return cls(
            id=str(uuid.uuid4()),
            ready=ready,
            settings=settings,
            fields=_describe(rows, rows.public),
            private_fields=_describe(rows, READER_FIELDS),
            salt=secrets.token_hex(16),
        )

    @classmethod
    def decode(cls, stored: bytes) -> Self:
        _check("private version", decode(stored, _Versions).private_version, PRIVATE_VERSION)
        return decode(stored, cls)

    def encode(self) -> bytes:
        return msgspec.json.encode(self)

    def settings_with(self, given: Mapping[str, Any]) -> ModelSettings:
        """The stored settings, overlaid with those that may change."""
        for name in sorted(FIXED & given.keys()):
            if given[name] != (stored := getattr(self.settings, name)):
                raise LivefactorsError(
                    f"This model was made with {flag(name)} {stored}, which cannot change to "
                    f"{given[name]}. Leave the setting out, or make a new model with --model."
                )
        return msgspec.structs.replace(self.settings, **given)


class _Versions(msgspec.Struct):
    format: int
    private_version: int = PRIVATE_VERSION


def decode[Members](stored: bytes, members: type[Members]) -> Members:
    """Those members of a meta key, which must be in a known format."""
    try:
        _check("format", msgspec.json.decode(stored, type=_Versions).format, FORMAT)
        return msgspec.json.decode(stored, type=members)
    except msgspec.DecodeError as error:
        raise LivefactorsError(
            f"This is not a livefactors model ({error}). Choose another --model."
        ) from None


def _check(what: str, found: int, known: int) -> None:
    if found != known:
        raise LivefactorsError(
            f"This model is stored in {what} {found}, and this livefactors knows only "
            f"{what} {known}. Upgrade livefactors. Nothing was changed."
        )


def _describe(rows: RowFormat, wanted: Mapping[str, Iterable[str]]) -> dict[str, dict[str, Field]]:
    return {
        row: {
            name: Field(kind.base.name, int(np.prod(kind.shape)), offset)
            for name, (kind, offset) in getattr(rows, row).fields.items()
            if name in names
        }
        for row, names in wanted.items()
        if names
    }
