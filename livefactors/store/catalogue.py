"""Items' fields in Redis: one JSON object for each item, and the set of all names ever held."""

from itertools import batched, chain

from livefactors.model.transfer import FieldRows
from livefactors.store.keys import Keys
from livefactors.store.retired import add_availability
from livefactors.store.store import Store
from livefactors.store.transaction import Transaction

_ITEMS_A_COMMAND = 2000


def add_fields(transaction: Transaction, keys: Keys, rows: FieldRows) -> None:
    """Queue the fields, and the changes of availability that come with them."""
    named = zip((keys.fields + item for item in rows.ids), rows.encoded, strict=True)
    for pairs in batched(named, _ITEMS_A_COMMAND, strict=False):
        if written := [(name, value) for name, value in pairs if value is not None]:
            transaction.add("MSET", *chain.from_iterable(written))  # type: ignore[arg-type]
        if deleted := [name for name, value in pairs if value is None]:
            transaction.add("DEL", *deleted)
    if rows.names:
        transaction.add("SADD", keys.field_names, *rows.names)
    add_availability(transaction, keys, rows.sold_out, rows.restocked)


def field_names(store: Store) -> list[str]:
    with store.primary.client() as client:
        return sorted(set(map(bytes.decode, client.sscan_iter(store.keys.field_names, count=2000))))
