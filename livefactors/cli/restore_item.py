from typing import Any, BinaryIO

import click

from livefactors.cli.managing import given_ids, ids_options, in_every_arm
from livefactors.cli.options import json_option, settings
from livefactors.cli.output import say
from livefactors.store.durability import durably
from livefactors.store.retired import set_retired
from livefactors.store.settings import StoreSettings
from livefactors.store.store import Store


@click.command("restore-item")
@ids_options
@json_option
@settings(where=StoreSettings)
def command(
    ids: tuple[str, ...], file: BinaryIO | None, as_json: bool, where: StoreSettings
) -> None:
    """Recommend these retired items again."""
    items = given_ids(ids, file)

    def restore(store: Store) -> tuple[str, dict[str, Any]]:
        with durably(store, say):
            changed = set_retired(store, items, retired=False)
        sentence = f"Restored {changed:,} of {len(items):,}."
        sentence += f" Not retired: {len(items) - changed:,}." if changed < len(items) else ""
        return sentence, {"items": len(items), "restored": changed}

    in_every_arm(where, as_json, restore)
