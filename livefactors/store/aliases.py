"""An alias is a name that stands for one model, or for several arms that share the users."""

import hashlib
import math
from collections.abc import Iterator

import msgspec

from livefactors.errors import LivefactorsError
from livefactors.store.settings import StoreSettings
from livefactors.store.store import ConflictError, Store

POLL_SECONDS = 0.25
"""How often readers look at an alias."""

# An alias and a model of one name would share a slot, so one script can keep them apart.
_REPLACE = """#!lua flags=allow-oom
if redis.call('EXISTS', KEYS[2]) == 1 or (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then
    return false
end
if ARGV[2] == '' then return redis.call('DEL', KEYS[1]) end
return redis.call('SET', KEYS[1], ARGV[2])
"""
_NOTE = "#!lua flags=allow-oom\nreturn redis.call('SADD', KEYS[1], ARGV[1])"


class Alias(msgspec.Struct, frozen=True):
    shares: dict[str, float]
    """Each arm's share of the users, the largest first. They add up to 1."""

    @classmethod
    def of(cls, weights: dict[str, float]) -> Alias:
        total = sum(weights.values())
        ranked = sorted(weights.items(), key=lambda pair: -pair[1])
        return cls({name: weight / total for name, weight in ranked})

    def arm(self, person: str | None) -> str:
        """By weighted rendezvous hashing, so a change of shares moves no more people than it must.

        >>> Alias.of({"v1": 1, "v2": 9}).arm(None)
        'v2'
        """
        if person is None or len(self.shares) == 1:
            return next(iter(self.shares))
        return max(self.shares, key=lambda name: self.shares[name] / _draw(name, person))

    def __str__(self) -> str:
        if len(self.shares) == 1:
            return next(iter(self.shares))
        return " ".join(f"{name}={100 * share:.4g}" for name, share in self.shares.items())


def _draw(arm: str, person: str) -> float:
    """An exponentially distributed number that depends on these two alone."""
    hashed = hashlib.blake2b(f"{arm}:{person}".encode(), digest_size=6).digest()
    return -math.log((int.from_bytes(hashed) + 0.5) / 2**48)


def read_alias(store: Store) -> Alias | None:
    (stored,) = store.primary.mget(store.keys.alias)
    return msgspec.json.decode(stored, type=Alias) if stored else None


def replace_alias(store: Store, old: Alias | None, new: Alias | None) -> None:
    values = (msgspec.json.encode(alias) if alias else b"" for alias in (old, new))
    with store.primary.client() as client:
        if client.eval(_REPLACE, 2, store.keys.alias, store.keys.meta, *values) is None:
            raise ConflictError(f"Another command has just changed {store.name!r}. Try again.")


def note_alias(arm: Store, alias: str) -> None:
    with arm.primary.client() as client:
        client.eval(_NOTE, 1, arm.keys.aliases, alias)


def aliases_of(model: Store, redis: str) -> dict[str, bool]:
    """Each alias that has ever had this model as an arm, and whether it still has."""
    with model.primary.client() as client:
        names = sorted(map(bytes.decode, client.smembers(model.keys.aliases)))
    return {name: model.name in arms(StoreSettings(redis, name)) for name in names}


def arms(settings: StoreSettings) -> dict[str, float]:
    """An alias's shares. Any other name stands for itself."""
    with Store(settings) as store:
        alias = read_alias(store)
    return alias.shares if alias else {settings.model: 1.0}


def every_arm(settings: StoreSettings) -> Iterator[StoreSettings]:
    """Each model that the name stands for, with any that a switch brings in meanwhile."""
    done: set[str] = set()
    while waiting := [name for name in arms(settings) if name not in done]:
        done.update(waiting)
        yield from (StoreSettings(settings.redis, name) for name in waiting)


def only_arm(settings: StoreSettings) -> StoreSettings:
    name, *others = arms(settings)
    if others:
        raise LivefactorsError(
            f"{settings.model!r} is an alias of {', '.join([name, *others])}. "
            "Name one of them in --model."
        )
    return StoreSettings(settings.redis, name)
