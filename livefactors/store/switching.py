"""Points an alias at other models, once they are fit to serve and know what the old ones knew."""

import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from itertools import chain
from typing import NamedTuple

import msgspec

from livefactors.errors import LivefactorsError
from livefactors.store.aliases import Alias, note_alias, read_alias, replace_alias
from livefactors.store.commit import Commit
from livefactors.store.durability import Warn, durably
from livefactors.store.forgetting import forget
from livefactors.store.forgotten import Tombstone, digest
from livefactors.store.progress import Progress, same_topic
from livefactors.store.retired import retired_items, set_retired
from livefactors.store.settings import StoreSettings
from livefactors.store.store import Store
from livefactors.store.transaction import holding

MOST_BEHIND = 1000
"""Records that a new arm may lack of those that the others had read."""
CATCH_UP_SECONDS = 3
"""How long it gets to read them, since two workers on a busy topic are never level."""


class Carried(NamedTuple):
    retired: int
    forgotten: int


def switch(settings: StoreSettings, alias: Alias, warn: Warn, *, force: bool = False) -> Carried:
    with ExitStack() as stack:
        store = stack.enter_context(Store(settings))
        if store.find():
            raise LivefactorsError(f"{store.name!r} is a model. Give the alias another name.")
        old = read_alias(store)
        before = old.shares if old else {}
        models = {
            name: stack.enter_context(Store(StoreSettings(settings.redis, name)))
            for name in before | alias.shares
        }
        arms = [models[name] for name in alias.shares]
        sources = [model for model in models.values() if model in arms or _exists(model)]
        for arm in arms:
            arm.head()  # refuses a name that is no model's
        for arm in arms:
            if not force and alias.shares[arm.name] > before.get(arm.name, 0):
                _check_fit_to_serve(arm, sources)
        with ExitStack() as lasting:
            for model in (store, *arms):
                lasting.enter_context(durably(model, warn))
            first = _carry_over(sources, arms)
            for arm in arms:
                note_alias(arm, store.name)
            replace_alias(store, old, alias)
            late = _carry_over(sources, arms)  # what reached the old arms meanwhile
    return Carried(first.retired + late.retired, first.forgotten + late.forgotten)


def _exists(model: Store) -> bool:
    head = model.find()
    return head is not None and head.meta.ready


def _check_fit_to_serve(arm: Store, models: list[Store]) -> None:
    totals = arm.head().globals[0]
    if not totals["ratings"] + totals["clicks"]:
        raise LivefactorsError(f"Model {arm.name!r} has learned nothing. Add --force to use it.")
    goals = {other.name: other.head().progress for other in models if other is not arm}
    deadline = time.monotonic() + CATCH_UP_SECONDS
    for name, goal in goals.items():
        while (behind := _records_behind(arm.head().progress, goal)) > MOST_BEHIND:
            if time.monotonic() > deadline:
                raise LivefactorsError(
                    f"Model {arm.name!r} is {behind:,} records behind {name!r}. Run its worker "
                    "until it has caught up, or add --force to use it as it is."
                )
            time.sleep(0.05)


def _records_behind(progress: Progress, goal: Progress) -> int:
    """In the topics that both read. A model that no worker has started on lacks them all."""
    offsets = progress.offsets()
    return sum(
        max(offset - offsets.get(partition, 0), 0)
        for partition, offset in goal.offsets().items()
        for own in [progress.topics.get(partition.topic)]
        if not progress.topics or (own and same_topic(own.id, goal.topics[partition.topic].id))
    )


def _carry_over(sources: list[Store], arms: list[Store]) -> Carried:
    by_hand = {source.name: retired_items(source) for source in sources}
    wanted, retired, forgotten = set[str]().union(*by_hand.values()), set[str](), 0
    for arm in arms:
        set_retired(arm, sorted(lacking := wanted - by_hand[arm.name]), retired=True)
        retired |= lacking
        forgotten += sum(_carry_forgotten(source, arm) for source in sources if source is not arm)
    return Carried(len(retired), forgotten)


def _carry_forgotten(source: Store, arm: Store) -> int:
    """Remove from `arm` those whom `source` forgot, and return how many. No id was kept."""
    head, own = arm.head(), _salted_tombstones(arm)
    known = set(map(msgspec.json.encode, own))
    if not (new := [t for t in _salted_tombstones(source) if msgspec.json.encode(t) not in known]):
        return 0
    new_of, own_of = _by_user(new), _by_user(own)

    def is_due(user: str) -> bool:
        """Not if the arm has forgotten them as lately itself, so that what it holds is newer."""
        return any(not any(done.covers(asked) for done in own_of(user)) for asked in new_of(user))

    def remove() -> int:
        removed = 0
        mentioned = [user for rejection in arm.rejections() for user in rejection.mentions()]
        for ids in chain(arm.user_ids(), arm.user_ids(visitors=True), [mentioned]):
            users = list(filter(is_due, ids))
            for prefix in source.keys.user, source.keys.visitor:  # spare those who have come back
                rows = source.read(prefix, users)
                users = [user for user, row in zip(users, rows, strict=True) if row is None]
            removed += len(set(users)) - len(forget(arm, head.meta.id, users, {}).unknown)
        return removed

    # The tombstones come after the removal, since they mark this as done.
    removed = remove()
    with holding(arm) as hold:
        commit = Commit(arm)
        for tombstone in new:
            commit.add("RPUSH", arm.keys.forgotten, msgspec.json.encode(tombstone))
        commit.apply_though_full(arm.head().token, hold)
    return removed + (remove() if _has_yet_to_read(head.progress, new) else 0)


def _salted_tombstones(model: Store) -> list[Tombstone]:
    salt = model.head().meta.salt
    return [msgspec.structs.replace(one, salt=one.salt or salt) for one in model.tombstones()]


def _by_user(tombstones: list[Tombstone]) -> Callable[[str], list[Tombstone]]:
    """A function that finds those of the tombstones that hold a user's digest."""
    salts, by_digest = {tombstone.salt for tombstone in tombstones}, defaultdict(list)
    for tombstone in tombstones:
        for hashed in tombstone.digests:
            by_digest[hashed].append(tombstone)
    return lambda user: [one for salt in salts for one in by_digest.get(digest(salt, user), ())]


def _has_yet_to_read(progress: Progress, tombstones: list[Tombstone]) -> bool:
    """Whether a worker could have been learning these users while they were being removed."""
    offsets = {tuple(partition): offset for partition, offset in progress.offsets().items()}
    return any(
        offsets.get((topic, number), 0) < end
        for tombstone in tombstones
        for topic, ends in tombstone.ends.items()
        for number, end in enumerate(ends.offsets)
    )
