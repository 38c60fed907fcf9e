"""Ids, ratings and types from cells of text, with a reason for each cell that is none."""

import math
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from livefactors.events.batch import BOUGHT
from livefactors.events.ids import fits, is_exact
from livefactors.events.limits import MAX_ID_BYTES, MAX_RATING
from livefactors.events.meanings import Kind, Meaning, Meanings
from livefactors.files.reading import SHOWN_BAD_ROWS, Reading, quoted

Mask = NDArray[np.bool_]

EMPTY = {"NA", "NULL", "null", "\\N"}
_CELL_ERRORS = ["#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"]
NO_VALUE = [*EMPTY, *_CELL_ERRORS, "N/A", "n/a", "NaN", "nan", "None", "undefined", "(not set)"]
_NUMBER = re.compile(r"\s*[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?\s*")
_WHOLE = r"^(0|-?[1-9]\d*)\.(?:0|00|0000+)$"  # 1.000 may be a thousand
_NEGATIVE = r"^\s*([-−–(]\s*[0.,]*[1-9]|[0.,]*[1-9][\d.,' ]*-\s*$)"
# A spreadsheet keeps 15 digits, and shows long numbers with an exponent.
_ROUNDED = r"^-?(\d([.,]\d+)?[eE]\+\d+|\d\.\d+[eE]\d+|[1-9]\d{15,}\.0+)$"


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def as_number(cell: str) -> float:
    """With a decimal point or comma. NaN marks a cell that is no number."""
    return float(cell.replace(",", ".")) if is_number(cell) else math.nan


def mask(found: pa.BooleanArray) -> Mask:
    """Null counts as false."""
    return np.array(found.fill_null(False).to_numpy(zero_copy_only=False))


def present(cells: pa.StringArray) -> pa.StringArray:
    """Cells less their padding, and null where they hold nothing."""
    cells = pc.utf8_trim_whitespace(cells)
    if (pc.min(pc.binary_length(cells)).as_py() or 0) > max(map(len, EMPTY)):
        return cells
    return pc.if_else(pc.is_in(cells, pa.array(["", *EMPTY])), None, cells)


class RowErrors:
    """The bad rows of one chunk. A row's first error is the one that is reported."""

    def __init__(self, skipped: Mask, records: NDArray[np.int64] | None = None) -> None:
        """`records` gives each row's place in the chunk as read, if lists were spread out."""
        self._records = records
        self.bad = np.zeros(len(skipped), bool)
        self.dropped = skipped.copy()
        self.reasons: dict[int, str] = {}

    def add(self, rows: Mask, reason: str, cells: pa.StringArray | None = None) -> None:
        """The reason may quote the cell, as `{}`."""
        rows = rows & ~self.dropped
        for row in np.flatnonzero(rows)[:SHOWN_BAD_ROWS].tolist():
            cell = "" if cells is None else cells[row].as_py() or ""
            record = row if self._records is None else int(self._records[row])
            self.reasons.setdefault(record, reason.replace("{}", quoted(cell)))
        self.bad |= rows
        self.dropped |= rows


class IdReader:
    """Ids of one role, over all files."""

    def __init__(self, role: str) -> None:
        self.role = role
        self._whole = 0  # ids such as a spreadsheet's 42.0, which stand for 42
        self._points_matter = False  # unless another id is like 42.1

    def read(self, cells: pa.StringArray, text: Mask | None, errors: RowErrors) -> pa.StringArray:
        """`text` marks the cells that a typed format held as text. CSV cannot tell."""
        if text is not None and not text.all():
            floats = ~text & mask(pc.match_substring_regex(cells, r"^-?\d+\.0+$"))
            if floats.any():
                numbers = pc.if_else(floats, cells, "0").cast(pa.float64()).to_numpy()
                whole = pa.array(np.where(is_exact(numbers), numbers, 0).astype(np.int64))
                cells = pc.if_else(floats & is_exact(numbers), whole.cast(pa.string()), cells)
            unfit = ~text & mask(pc.invert(pc.match_substring_regex(cells, r"^-?\d+$")))
            errors.add(unfit, f"the {self.role} {{}} is neither text nor an exact integer", cells)
        lengths = pc.binary_length(cells).fill_null(0).to_numpy()
        errors.add(lengths == 0, f"the {self.role} is missing")
        errors.add(~fits(lengths), f"the {self.role} is over {MAX_ID_BYTES:,} bytes long")
        if text is None and lengths.min() <= max(map(len, NO_VALUE)):
            errors.add(mask(pc.is_in(cells, pa.array(NO_VALUE))), f"{{}} is no {self.role}", cells)
        data = bytes(cells.buffers()[2] or b"")
        if b"." in data or b"+" in data:
            self._read_points(cells, text is None, errors)
        return cells

    def _read_points(self, cells: pa.StringArray, loose: bool, errors: RowErrors) -> None:
        if loose:
            rounded = mask(pc.match_substring_regex(cells, _ROUNDED))
            reason = f"the {self.role} {{}} was saved as a number, and may have lost digits"
            errors.add(rounded, reason, cells)
        decimals = cells.filter(
            mask(pc.match_substring_regex(cells, r"^-?\d+\.\d+$")) & ~errors.dropped
        )
        whole = int(mask(pc.match_substring_regex(decimals, _WHOLE)).sum()) if loose else 0
        self._whole += whole
        self._points_matter |= whole < len(decimals)

    def normalize(self, ids: pa.StringArray) -> pa.StringArray:
        """42.0 as 42. Call it only once all files have been read."""
        if self._points_matter or not self._whole:
            return ids
        return pc.replace_substring_regex(ids, _WHOLE, r"\1")

    def report(self, reading: Reading) -> None:
        if not self._points_matter:
            reading.note(f"the {self.role} is written like 42.0, and read as 42", self._whole)


def read_ratings(cells: pa.StringArray) -> NDArray[np.float64]:
    """NaN marks an empty cell, and infinity one that holds no number that could be a rating."""
    return by_distinct(cells, _rating, np.float64)


def are_negative(cells: pa.StringArray) -> Mask:
    """Whatever their separators or unit, and also as accounts write them: (2) and 2-."""
    return mask(pc.match_substring_regex(cells, _NEGATIVE))


def _rating(cell: str) -> float:
    cell = cell.strip().replace("−", "-")
    if not cell or cell in EMPTY:
        return math.nan
    # 4,5 is four and a half, but 4,500 could be either.
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell):
        return math.inf
    rating = as_number(cell) + 0.0  # never −0
    return rating if abs(rating) <= MAX_RATING else math.inf


class TypeReader:
    """Numbers the types of all files, so that a column of small integers can stand for them."""

    NONE, UNKNOWN = 0, 1

    def __init__(self, meanings: Meanings) -> None:
        self._meanings = meanings
        self.names = ["", ""]
        self.meanings = [Meaning(Kind.RATING_OR_CLICK), Meaning(Kind.UNKNOWN)]
        self.unknown: Counter[str] = Counter()
        """Types that would have to be guessed, and their rows."""

    def read(self, cells: pa.StringArray) -> NDArray[np.int16]:
        return by_distinct(cells, self._code, np.int16)

    def met(self) -> dict[str, Meaning]:
        return {name: one for name, one in zip(self.names, self.meanings, strict=True) if name}

    def kinds(self, codes: NDArray[np.int16]) -> NDArray[np.int8]:
        return np.array([meaning.kind for meaning in self.meanings], np.int8)[codes]

    def weights(self, codes: NDArray[np.int16]) -> NDArray[np.float32]:
        return np.array([meaning.weight for meaning in self.meanings], np.float32)[codes]

    def flags(self, codes: NDArray[np.int16]) -> NDArray[np.uint8]:
        return np.array([BOUGHT * meaning.bought for meaning in self.meanings], np.uint8)[codes]

    def count_unknown(self, cells: pa.StringArray) -> None:
        if len(self.unknown) < 1000:
            found = pc.value_counts(pc.utf8_trim_whitespace(cells)).to_pylist()
            self.unknown.update({entry["values"]: entry["counts"] for entry in found})

    def _code(self, cell: str) -> int:
        name = cell.strip().casefold()
        if not name or cell.strip() in EMPTY:
            return self.NONE
        meaning = self._meanings.of(name)
        if meaning.kind is Kind.UNKNOWN:
            return self.UNKNOWN
        if name not in self.names:
            self.names.append(name)
            self.meanings.append(meaning)
        return self.names.index(name)


def by_distinct(cells: pa.StringArray, read: Callable[[str], float], dtype: type) -> NDArray[Any]:
    """`read` for each cell, which is called only once for each distinct text."""
    coded = cells.dictionary_encode(null_encoding="encode")
    values: NDArray[Any] = np.array(
        [read(cell or "") for cell in coded.dictionary.to_pylist()], dtype
    )
    return np.asarray(values[coded.indices.to_numpy()])
