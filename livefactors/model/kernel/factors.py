"""The rating factors of SVD++: p for a user, q and y for an item.

q is in the ratings' units and p and y have none, so one rate suits every scale.
A user's row stores z = Σ y over their latest items. Steps for those y gather in the row, and are
applied together when z is next summed, which keeps the work per event flat.

SVD++ is from Koren, "Factorization Meets the Neighborhood", KDD 2008, doi:10.1145/1401890.1401944.
"""

import math

from numpy import float32, uint32

from livefactors.jit import Array, Row, inlined
from livefactors.model.kernel.traits import without_traits
from livefactors.model.kernel.vectors import Vector, filled, maximum, minimum, noise, total
from livefactors.model.rows import IMPLICIT_PART

WINDOW = 64
"""N(u) is this many of a user's latest items."""
INITIAL_USER_STD = 0.03  # the standard deviation of a new user's p
INITIAL_IMPLICIT_STD = 0.05  # the same for a new item's y
USER_RATE_SCALE = 1.5  # p's rate, as a multiple of the learning rate
ITEM_RATE_SCALE = 0.6  # the same for q
IMPLICIT_RATE_SCALE = 0.02  # the same for y
USER_RATE_DECAY = 0.005  # p's rate is divided by √(1 + this × the user's ratings)
ITEM_RATE_DECAY = 0.02  # the same for q and the item's ratings
BOUND = 1e3  # no factor passes this, so that a diverging run stays finite


@inlined
def begin_user(params: Row, user: Row, bits: int) -> None:
    user.factors = without_traits(params, INITIAL_USER_STD * noise(user.factors, bits))


@inlined
def begin_item(params: Row, item: Row, bits: int) -> None:
    if params.implicit:
        item.implicit = without_traits(params, INITIAL_IMPLICIT_STD * noise(item.implicit, bits))


@inlined
def implicit_weight(user: Row) -> float:
    """|N(u)|^-½"""
    return float32(1) / math.sqrt(float32(max(user.implicit_count, 1)))  # type: ignore[return-value]


@inlined
def rating_vector(user: Row) -> Vector:
    """p + |N(u)|^-½ z"""
    return user.factors + implicit_weight(user) * user.implicit_sum


@inlined
def step(
    params: Row, user: Row, item: Row, error: float, unit: float, rate: float, weight: float
) -> None:
    """p += α(e q − λp) and q += α(e (p + w z) − λq), and α(e w q − λy) is deferred for each y.

    The steps for q and y are multiplied by `weight`.
    """
    q = without_traits(params, item.factors) * (1 / unit)
    user_vector = without_traits(params, rating_vector(user))
    user_rate, item_rate, implicit_rate = rate, weight * rate, weight * rate
    error /= unit
    if params.adaptive:
        user_rate *= USER_RATE_SCALE / math.sqrt(float32(1 + USER_RATE_DECAY * user.ratings))
        item_rate *= ITEM_RATE_SCALE / math.sqrt(float32(1 + ITEM_RATE_DECAY * item.ratings))
        implicit_rate *= IMPLICIT_RATE_SCALE
        # However high the rate, a step never passes the rating that it aims at.
        error /= 1 + total(user_rate * q * q + item_rate * user_vector * user_vector)
    p = without_traits(params, user.factors)
    user.factors = _bounded(
        user.factors + user_rate * error * q - _decay(params, user_rate) * p, 1.0
    )
    if weight:
        change = item_rate * error * user_vector - _decay(params, item_rate) * q
        item.factors = _bounded(item.factors + unit * change, unit)
    if weight and params.implicit:
        user.pending_gradient += implicit_rate * error * implicit_weight(user) * q
        user.pending_decay += _decay(params, implicit_rate)


@inlined
def _decay(params: Row, rate: float) -> float:
    return min(rate * params.regularisation, 1.0)


@inlined
def _bounded(vector: Vector, unit: float) -> Vector:
    return minimum(maximum(vector, -BOUND * unit), BOUND * unit)


@inlined
def enter_implicit_sum(user: Row, items: Array, history: Array) -> None:
    """The history's last item enters N(u), and pushes the oldest out of a full window."""
    user.implicit_sum += items[history[-1].item].implicit
    if user.implicit_count < WINDOW:
        user.implicit_count += 1
    else:
        user.implicit_sum -= items[history[-WINDOW - 1].item].implicit


@inlined
def settle_implicit(user: Row, items: Array, changed: Array, history: Array) -> None:
    """Give every y in N(u) the deferred steps, and sum z afresh."""
    gradient, kept = user.pending_gradient, max(1 - user.pending_decay, 0.0)
    has_steps = user.pending_decay > 0 or total(gradient * gradient) > 0
    fresh = filled(gradient, 0.0)
    for entry in history[len(history) - user.implicit_count :]:
        item = items[uint32(entry.item)]
        if has_steps:
            item.implicit = _bounded(item.implicit * kept + gradient, 1.0)
            changed[entry.item] |= IMPLICIT_PART
        fresh += item.implicit
    user.implicit_sum = fresh
    user.pending_gradient = filled(gradient, 0.0)
    user.pending_decay = user.pending_steps = 0
