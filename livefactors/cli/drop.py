import sys
import time

import click

from livefactors.cli.managing import managed, report
from livefactors.cli.options import json_option, settings
from livefactors.cli.output import say
from livefactors.errors import LivefactorsError
from livefactors.store.aliases import POLL_SECONDS, aliases_of
from livefactors.store.dropping import drop, stored_meta
from livefactors.store.durability import durably
from livefactors.store.settings import StoreSettings


@click.command("drop")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@json_option
@settings(where=StoreSettings)
def command(yes: bool, as_json: bool, where: StoreSettings) -> None:
    """Remove a model from Redis. Its topics stay as they are."""
    with managed(where) as store:
        stored = stored_meta(store)
        aliases = aliases_of(store, where.redis)
        if alias := next((name for name, current in aliases.items() if current), None):
            raise LivefactorsError(
                f"The alias {alias!r} stands for model {store.name!r}. Point it at another, or "
                f"run `livefactors alias {alias} --remove`."
            )
        if not yes:
            _ask(f"model {store.name!r} from {store.primary.address.where}")
        if aliases:  # so that readers have heard of the switch
            time.sleep(4 * POLL_SECONDS)
        with durably(store, say):
            drop(store, stored)
    report(as_json, f"Dropped model {store.name!r}.", model=store.name)


def _ask(what: str) -> None:
    if not (sys.stdin and sys.stdin.isatty()):
        raise LivefactorsError(f"This would remove {what} for good. Add --yes to do so.")
    if not click.confirm(f"Remove {what} for good?", err=True):
        raise LivefactorsError("Nothing was dropped.")
