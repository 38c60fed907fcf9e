"""DuckDB, kept off the network and out of the current folder."""

import glob
from pathlib import Path

import duckdb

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


def literal(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def file_literal(path: Path) -> str:
    """DuckDB takes every path for a pattern."""
    return literal(glob.escape(str(path.absolute())))
