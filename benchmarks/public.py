"""The public data sets, which are not ours to ship. docs/quality.md says where to get them."""

import os
from pathlib import Path

import click

from livefactors.events.batch import Batch
from livefactors.files import read_events


def folder(name: str) -> Path:
    if not os.environ.get("LIVEFACTORS_DATA"):
        raise click.ClickException("Set LIVEFACTORS_DATA, as docs/quality.md describes.")
    return Path(os.environ["LIVEFACTORS_DATA"], name)


def read(path: Path) -> Batch:
    with read_events([path]) as files:
        return Batch.concat(list(files.batches()))
