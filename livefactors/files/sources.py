"""From the paths that a person gave to plain files that DuckDB can read."""

import codecs
import contextlib
import csv
import io
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO
from urllib.parse import unquote

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from livefactors.errors import LivefactorsError
from livefactors.files.reading import quoted

MAX_ROW_BYTES = 2_000_000
_BLOCK = 1 << 18
_NOTES_ROWS = 20
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
_ZIP, _OLD_WORKBOOK = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}  # of Excel's and of OpenDocument's


@dataclass(frozen=True)
class Source:
    name: str
    path: Path
    constants: dict[str, str] = field(default_factory=dict)
    """Columns that a partitioned export keeps in its folder names, as in `type=view/`."""
    part: bool = False
    """Whether it is one of several files in a folder or an archive."""
    sheet: bool = False
    """Whether this is a workbook's sheet, written out as CSV in UTF-8."""
    minor: bool = False
    """Whether it is a short sheet beside a longer one, and so may be a page of notes."""

    def starts_with(self, magic: bytes) -> bool:
        with self.path.open("rb") as file:
            return file.read(len(magic)) == magic

    def write_text(self, target: Path, encoding: str) -> str:
        """Write the content unpacked, as UTF-8 with one kind of line end, and return its start."""
        packing = next(
            (how for magic, how in _COMPRESSIONS.items() if self.starts_with(magic)), None
        )
        try:
            usual = self.sheet or codecs.lookup(encoding).name == "utf-8"
            with (
                self.path.open("rb") as packed,
                io.TextIOWrapper(
                    pa.input_stream(packed, packing), "utf-8-sig" if usual else encoding
                ) as text,
                target.open("w", encoding="utf-8", newline="\n") as output,
            ):
                return self._copy(text, output)
        except LookupError:
            raise LivefactorsError(f"--encoding: {encoding!r} is not a text encoding.") from None
        except UnicodeError:
            raise LivefactorsError(
                f"{self.name} is not {encoding} text. Save it as UTF-8, "
                "or name its encoding, as in --encoding cp1252 or --encoding utf-16."
            ) from None
        except OSError as error:
            raise LivefactorsError(
                f"Cannot read {self.name} into {target.parent}: {error}."
            ) from None

    def _copy(self, text: IO[str], output: IO[str]) -> str:
        block = head = text.read(_BLOCK)
        has_rows = not json_layout(head)  # JSON may be one line, and DuckDB bounds each object.
        while block:
            output.write(block)
            rest = text.readline(MAX_ROW_BYTES)
            if has_rows and len(rest) == MAX_ROW_BYTES:
                raise LivefactorsError(
                    f"{self.name} has a line of over {MAX_ROW_BYTES:,} bytes, which begins or "
                    f"goes on with {quoted(rest)}. Give each row a line of its own."
                )
            output.write(rest)
            block = text.read(_BLOCK)
        return head


def json_layout(head: str) -> str | None:
    """DuckDB's name for how a text holds JSON objects, if it does."""
    if re.match(r"\s*\[\s*[{\]]", head):
        return "array"
    if re.match(r'\s*\{[ \t]*\n\s*"', head):
        return "unstructured"
    # A stray first line is one bad row.
    return "nd" if re.match(r'(\s*(//|#|```).*\n)?\s*\{\s*["\'}]', head) else None


def find_sources(paths: Sequence[str | Path], scratch: Path) -> list[Source]:
    """Each file, with folders and zip archives replaced by their files, and workbooks by sheets."""
    files: dict[Path, Source] = {}
    for number, path in enumerate(paths):
        for source in _expand(path, scratch / f"stream-{number}"):
            if files.setdefault(source.path.resolve(), source) is not source:
                raise LivefactorsError(f"{source.name} is given twice. Its rows would count twice.")
    members = (member for file in files.values() for member in _members(file, scratch))
    return [sheet for member in members for sheet in _sheets(member, scratch)]


def _expand(given: str | Path, copy: Path) -> Iterator[Source]:
    path = Path(given)
    if str(given) == "-":
        yield _saved("standard input", sys.stdin.buffer, copy)
    elif path.is_dir():
        yield from _parts(Source(str(path), path))
    elif path.is_file():
        yield Source(str(given), path)
    elif path.exists():
        with path.open("rb") as pipe:
            yield _saved(str(given), pipe, copy)
    else:
        raise LivefactorsError(f"There is no file or folder {given}. Check the path.")


def _saved(name: str, pipe: IO[bytes], copy: Path) -> Source:
    """A pipe can be read only once."""
    with copy.open("wb") as output:
        shutil.copyfileobj(pipe, output)
    return Source(name, copy)


def _parts(folder: Source) -> Iterator[Source]:
    """Names that begin with . or _ are the markers and checksums of the exporting tool."""
    root = folder.path
    parts = sorted(path.relative_to(root) for path in root.rglob("*") if path.is_file())
    parts = [part for part in parts if not any(name[0] in "._" for name in part.parts)]
    if not parts:
        raise LivefactorsError(f"The folder {folder.name} holds no files.")
    for part in parts:
        pairs = (name.split("=", 1) for name in part.parent.parts if "=" in name)
        constants = {
            key: unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "") for key, value in pairs
        }
        name = str(Path(folder.name, part))
        yield Source(name, root / part, folder.constants | constants, part=len(parts) > 1)


def _members(source: Source, scratch: Path) -> list[Source]:
    with _unpacking(source, "a zip archive"):
        if source.starts_with(_ZIP):
            with zipfile.ZipFile(source.path) as archive:
                if _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
                    archive.extractall(folder := tempfile.mkdtemp(dir=scratch))
                    return list(_parts(replace(source, path=Path(folder))))
    return [source]


def _sheets(source: Source, scratch: Path) -> Iterator[Source]:
    if not (source.starts_with(_ZIP) or source.starts_with(_OLD_WORKBOOK)):
        yield source
        return
    with _unpacking(source, "a workbook"), source.path.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
        sheets = [
            workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
            for sheet in workbook.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        ]
        for sheet in sheets:
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            path = Path(tempfile.mkdtemp(dir=scratch), "sheet")
            with path.open("w", encoding="utf-8", newline="") as output:
                csv.writer(output).writerows(map(_as_shown, row) for row in rows)
            minor = sheet.height < min(_NOTES_ROWS, max(other.height for other in sheets))
            name = f"{source.name}, sheet {quoted(sheet.name)}"
            yield Source(name, path, source.constants, sheet=True, minor=minor)


def _as_shown(cell: object) -> object:
    """A spreadsheet keeps 15 digits. A longer number gets an exponent, which no id may have."""
    if isinstance(cell, float):
        return f"{cell:.15g}"
    return cell.value if isinstance(cell, CellError) else cell


@contextlib.contextmanager
def _unpacking(source: Source, form: str) -> Iterator[None]:
    try:
        yield
    # RuntimeError is zipfile's word for a password, or for a compression that it lacks.
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise LivefactorsError(
            f"Cannot read {source.name} as {form}: {error}. Unpack it, or save it as CSV."
        ) from None
    except OSError as error:
        raise LivefactorsError(f"Cannot read {source.name}: {error}.") from None
