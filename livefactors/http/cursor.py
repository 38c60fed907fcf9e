"""A cursor holds a checksum of each item shown so far, so that paging needs no stored state."""

import base64
import struct
from collections.abc import Iterable
from zlib import crc32

from livefactors.http.errors import RequestError
from livefactors.serving import Scored

MAX_SHOWN = 5_000


class Cursor:
    """It stays good while the model moves, and on any server or model.

    >>> text = Cursor(None).after([Scored("a", 2), Scored("b", 1)])
    >>> Cursor(text).unshown([Scored("c", 3), Scored("a", 2)])
    [Scored(item='c', score=3)]
    """

    def __init__(self, text: str | None) -> None:
        try:
            self._packed = base64.b64decode(text + "==", b"-_") if text else b""
            self.shown = struct.unpack(f"<{len(self._packed) // 4}I", self._packed)
        except ValueError, struct.error:
            raise RequestError(400, "The cursor is not one that an answer gave.") from None
        if len(self.shown) >= MAX_SHOWN:
            raise RequestError(400, f"Paging ends after {MAX_SHOWN:,} items. Narrow the list.")

    def unshown(self, best: list[Scored]) -> list[Scored]:
        if not (shown := set(self.shown)):
            return best
        return [entry for entry in best if crc32(entry.item.encode()) not in shown]

    def after(self, page: Iterable[Scored]) -> str:
        sums = [crc32(item.encode()) for item, _ in page]
        packed = self._packed + struct.pack(f"<{len(sums)}I", *sums)
        return base64.urlsafe_b64encode(packed).rstrip(b"=").decode()
