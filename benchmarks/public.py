"""The public data sets, which are not ours to ship. docs/quality.md describes their folder."""

import os
from pathlib import Path

import click


def folder(name: str) -> Path:
    if not os.environ.get("LIVEFACTORS_DATA"):
        raise click.ClickException("Set LIVEFACTORS_DATA, as docs/quality.md describes.")
    return Path(os.environ["LIVEFACTORS_DATA"], name)
