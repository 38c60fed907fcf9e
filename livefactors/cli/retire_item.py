from typing import Any, BinaryIO

import click

from livefactors.cli.managing import given_ids, ids_options, in_every_arm, some_of
from livefactors.cli.options import json_option, settings
from livefactors.cli.output import say
from livefactors.store.durability import durably
from livefactors.store.retired import set_retired
from livefactors.store.settings import StoreSettings
from livefactors.store.store import Store


@click.command("retire-item")
@ids_options
@json_option
@settings(where=StoreSettings)
def command(
    ids: tuple[str, ...], file: BinaryIO | None, as_json: bool, where: StoreSettings
) -> None:
    """Stop recommending these items. They are still learned and predicted."""
    items = given_ids(ids, file)

    def retire(store: Store) -> tuple[str, dict[str, Any]]:
        with durably(store, say):
            changed = set_retired(store, items, retired=True)
        rows = store.read(store.keys.item, items)
        unknown = [item for item, row in zip(items, rows, strict=True) if row is None]
        sentence = f"Retired {changed:,} of {len(items):,}."
        sentence += f" Retired already: {len(items) - changed:,}." if changed < len(items) else ""
        sentence += f" Not yet met by the model: {some_of(unknown)}." if unknown else ""
        return sentence, {"items": len(items), "retired": changed, "unknown": len(unknown)}

    in_every_arm(where, as_json, retire)
