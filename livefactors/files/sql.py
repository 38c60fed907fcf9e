"""DuckDB, kept off the network and out of the current folder."""

import glob
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pyarrow as pa

Database = duckdb.DuckDBPyConnection


def open_database(scratch: Path) -> Database:
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": str(scratch / "spill"),
            "memory_limit": "512MB",
            # Each thread of a sort needs its share of that memory.
            "threads": 2,
        }
    )
    database.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    return database


def chunks(rows: duckdb.DuckDBPyRelation, size: int) -> Iterator[pa.RecordBatch]:
    """The rows in order. The next chunk is read while the caller works on this one."""
    reader = iter(rows.to_arrow_reader(size))
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, reader, None)
        while (chunk := coming.result()) is not None:
            coming = thread.submit(next, reader, None)
            yield chunk


def literal(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def is_one_of(cell: str, words: Iterable[str]) -> str:
    return f"({cell} IN ({', '.join(map(literal, words))}))"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def file_literal(path: Path) -> str:
    """DuckDB takes every path for a pattern."""
    return literal(glob.escape(str(path.absolute())))
