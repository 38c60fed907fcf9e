"""The items that no list may hold: those retired by hand, unavailable ones and expired ones.

The public set `retired` holds them all. For each that is there for more than being retired by
hand, the hash `unavailable` has the sum of its reasons, so that no reason undoes another. The set
has a version and a change log of its own, and leaves the token alone.
"""

import secrets
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any

import msgspec

from livefactors.store.changes import log_length
from livefactors.store.keys import Keys
from livefactors.store.store import ConflictError, Store
from livefactors.store.transaction import Transaction

_HAND, _UNAVAILABLE, _EXPIRED = 1, 2, 4
_IDS_A_COMMAND = 2000
_ENTRIES_A_READ = 20
# A version is its log entry's id and a random part. Each entry names the version that it follows.
_CHANGE = """
local reason, hide, changed, moved = tonumber(ARGV[1]), ARGV[2] == 'hide', 0, {}
for n = 5, #ARGV do
    local id = ARGV[n]
    local note = redis.call('HGET', KEYS[3], id)
    local before = tonumber(note or redis.call('SISMEMBER', KEYS[2], id))
    local reasons = hide and bit.bor(before, reason) or bit.band(before, bit.bnot(reason))
    if reasons ~= before then changed = changed + 1 end
    if reasons > 1 then redis.call('HSET', KEYS[3], id, reasons)
    elseif note then redis.call('HDEL', KEYS[3], id) end
    if (reasons > 0) == hide
        and redis.call(hide and 'SADD' or 'SREM', KEYS[2], id) == 1 then moved[#moved + 1] = id end
end
if #moved > 0 then
    local entry = redis.call('XADD', KEYS[5], 'MAXLEN', ARGV[4], '*', ARGV[2], cjson.encode(moved),
        'follows', redis.call('GET', KEYS[4]) or '', 'random', ARGV[3])
    redis.call('SET', KEYS[4], entry .. ':' .. ARGV[3])
end
return changed
"""
# The check keeps a write that races with `drop` from leaving keys behind.
_BY_HAND = f"""#!lua
local meta = redis.call('GET', KEYS[1])
if not meta or not cjson.decode(meta).ready then return false end{_CHANGE}"""
# If memory is full, Redis refuses the whole transaction. It must not refuse this part alone.
_IN_A_COMMIT = f"#!lua flags=allow-oom{_CHANGE}"
_SCAN_BY_HAND = """
local page, ids = redis.call('SSCAN', KEYS[1], ARGV[1], 'COUNT', ARGV[2]), {}
for _, id in ipairs(page[2]) do
    if (redis.call('HGET', KEYS[2], id) or 1) % 2 == 1 then ids[#ids + 1] = id end
end
return {page[1], ids}
"""


def set_retired(store: Store, items: Sequence[str], *, retired: bool) -> int:
    """Retire or restore the items by hand, and return how many were not so already."""
    changed = 0
    with store.primary.client() as client:
        for arguments in _arguments(store.keys, _HAND, items, hide=retired):
            if (reply := client.eval(_BY_HAND, *arguments)) is None:
                raise ConflictError(f"Model {store.name!r} has just been dropped.")
            changed += reply
    return changed


def add_availability(
    transaction: Transaction,
    keys: Keys,
    unavailable_ids: Sequence[str],
    available_ids: Sequence[str],
) -> None:
    """Queue these items' availability. An id that is in both lists ends up available."""
    _add_reason(transaction, keys, _UNAVAILABLE, unavailable_ids, available_ids)


def add_expiry(
    transaction: Transaction, keys: Keys, expired_ids: Sequence[str], returned_ids: Sequence[str]
) -> None:
    _add_reason(transaction, keys, _EXPIRED, expired_ids, returned_ids)


def _add_reason(
    transaction: Transaction, keys: Keys, reason: int, gained: Sequence[str], lost: Sequence[str]
) -> None:
    for items, hide in (gained, True), (lost, False):
        for arguments in _arguments(keys, reason, items, hide=hide):
            transaction.add("EVAL", _IN_A_COMMIT, *arguments)


def _arguments(keys: Keys, reason: int, items: Sequence[str], *, hide: bool) -> Iterator[list[Any]]:
    names = keys.meta, keys.retired, keys.unavailable, keys.retired_version, keys.retired_changes
    for some in batched(items, _IDS_A_COMMAND, strict=False):
        length = log_length(sum(map(len, some)) + 3 * len(some))
        yield [len(names), *names, reason, "hide" if hide else "show", new_version(), length, *some]


def new_version() -> str:
    return secrets.token_hex(8)


def retired_items(store: Store) -> set[str]:
    """Those that are retired by hand, whatever other reasons they have."""
    keys, cursor, items = store.keys, None, set[str]()
    script = _SCAN_BY_HAND, 2, keys.retired, keys.unavailable
    with store.primary.client() as client:
        while cursor != b"0":
            cursor, some = client.eval_ro(*script, cursor or 0, _IDS_A_COMMAND)
            items.update(map(bytes.decode, some))
    return items


def hidden_items(store: Store) -> tuple[bytes | None, set[str]]:
    """All of them, and a version. Whatever changed during the read is logged after that version."""
    with store.primary.client() as client:
        version = client.get(store.keys.retired_version)
        return version, set(map(bytes.decode, client.sscan_iter(store.keys.retired, count=10_000)))


def hidden_since(
    store: Store, version: bytes | None
) -> tuple[bytes | None, dict[str, bool]] | None:
    """The latest version, and whether each item that has changed is now hidden.

    None if the log cannot say.
    """
    changes: dict[str, bool] = {}
    entries: list[Any] = []
    with store.primary.client() as client:
        latest = client.get(store.keys.retired_version)
        while version != latest:
            if not entries:
                entry_id, logged, _ = (version or b"").partition(b":")
                start = b"(" + entry_id if logged else "-"
                entries = client.xrange(store.keys.retired_changes, start, count=_ENTRIES_A_READ)
            if not entries or entries[0][1][b"follows"] != (version or b""):
                return None
            entry_id, entry = entries.pop(0)
            items = msgspec.json.decode(entry.get(b"hide") or entry[b"show"])
            changes |= dict.fromkeys(items, b"hide" in entry)
            version = entry_id + b":" + entry[b"random"]
    return version, changes
