"""The rating factors of SVD++: p for a user, q and y for an item.

p and y are in the ratings' units and q has none, so one rate suits every scale.
A user's row stores z = Σ y over their latest items. Steps for those y gather in the row, and are
applied together when z is next summed, which keeps the work per event flat.
"""

import math

from numpy import float32

from livefactors.model.kernel.machine import Array, Record, inlined
from livefactors.model.kernel.vectors import Vector, filled, maximum, minimum, total

WINDOW = 64
"""N(u) is this many of a user's latest items."""
BOUND = 1e3
IMPLICIT_RATE = 0.05
SLOWING = 0.005


@inlined
def implicit_weight(user: Record) -> float:
    """|N(u)|^-½"""
    return float32(1) / math.sqrt(float32(max(user.implicit_count, 1)))  # type: ignore[return-value]


@inlined
def taste(user: Record) -> Vector:
    """p + |N(u)|^-½ z"""
    return user.factors + implicit_weight(user) * user.implicit_sum


@inlined
def bounded(vector: Vector, bound: float) -> Vector:
    return minimum(maximum(vector, -bound), bound)


@inlined
def step_factors(
    rules: Record, user: Record, item: Record, error: float, unit: float, rate: float
) -> None:
    """p += α(e q − λp),  q += α(e (p + w z) − λq),  and y's share, α(e w q − λy), is put by."""
    p, q, whole = user.factors, item.factors, taste(user)
    user_rate = item_rate = implicit_rate = rate
    if rules.adaptive:
        user_rate /= math.sqrt(1 + SLOWING * user.ratings)
        item_rate /= math.sqrt(1 + SLOWING * item.ratings)
        implicit_rate *= IMPLICIT_RATE
        # However high the rate, a step never passes the rating that it aims at.
        error /= 1 + rate * total(q * q + whole * whole * (1 / unit**2))
    user.factors = bounded(p * _kept(rules, user_rate) + user_rate * error * q, BOUND * unit)
    item.factors = bounded(q * _kept(rules, item_rate) + item_rate * error / unit**2 * whole, BOUND)
    if rules.implicit:
        user.pending_gradient += implicit_rate * error * implicit_weight(user) * q
        user.pending_decay += implicit_rate * rules.regularisation


@inlined
def _kept(rules: Record, rate: float) -> float:
    return max(1 - rate * rules.regularisation, 0.0)  # type: ignore[no-any-return]


@inlined
def enter_implicit_sum(user: Record, items: Array, history: Array) -> None:
    """The history's last item enters N(u), and pushes the oldest out of a full window."""
    user.implicit_sum += items[history[-1].item].implicit
    if user.implicit_count < WINDOW:
        user.implicit_count += 1
    else:
        user.implicit_sum -= items[history[-WINDOW - 1].item].implicit


@inlined
def settle_implicit(
    user: Record, items: Array, changed: Array, history: Array, unit: float
) -> None:
    """Give every y in N(u) the steps that were put by, and sum z afresh."""
    gradient, kept = user.pending_gradient, max(1 - user.pending_decay, 0.0)
    has_steps = total(gradient * gradient) > 0
    fresh = filled(gradient, 0.0)
    for position in range(len(history) - user.implicit_count, len(history)):
        number = history[position].item
        item = items[number]
        if has_steps:
            item.implicit = bounded(item.implicit * kept + gradient, BOUND * unit)
            changed[number] = True
        fresh += item.implicit
    user.implicit_sum = fresh
    user.pending_gradient = filled(gradient, 0.0)
    user.pending_decay = user.pending_steps = 0
