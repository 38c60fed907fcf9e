"""What is popular now: counts that fade over several horizons, mixed as best predicts the stream.

They count people: each user's first pick of an item. An item's counts are faded only when it is
next picked.
"""

import math
from typing import Any

from numpy import float32

from livefactors.jit import Row, inlined
from livefactors.model.kernel import top_mix
from livefactors.model.kernel.vectors import Vector, exp, filled, maximum, minimum, total, with_lane
from livefactors.model.rows import HORIZONS

MIX_STEP = 0.002  # the least step of the long tail's mix
POWER_STEP = 0.002  # the step size of 1 / `trend_power`
MOST_POWER = 8.0  # the limit of `trend_power`
LEAST_SHARE = 1e-5  # the share that each horizon is pulled towards at least
TOP_MIX_SHARE = 0.8  # the weight of the top items' mix, beside the long tail's
_LEAST_CHANCE: Any = float32(1e-30)
_LEVELS = len(HORIZONS)
_KEPT = tuple(math.exp(-1 / float(horizon)) for horizon in HORIZONS)


@inlined
def begin(globals_: Row, state: Row) -> None:
    for level in range(_LEVELS):
        globals_.trend_horizons = with_lane(globals_.trend_horizons, level, HORIZONS[level])
    state.uniform_share = 1 / (_LEVELS + 1)
    state.horizon_shares = state.top_shares = filled(state.horizon_shares, state.uniform_share)
    globals_.trend_floor = globals_.trend_power = 1


@inlined
def faded_counts(globals_: Row, item: Row) -> Vector:
    horizons = maximum(globals_.trend_horizons, 1.0)  # they are 0 in a model with no event yet
    return item.trend_counts * exp(min(item.trend_clock - globals_.trend_clock, 0) * (1 / horizons))


@inlined
def chance(globals_: Row, item: Row) -> float:
    """That the stream's next pick is of this item."""
    counted = total(faded_counts(globals_, item) * globals_.trend_weights)
    return max(counted + globals_.trend_floor, _LEAST_CHANCE)  # type: ignore[no-any-return]


@inlined
def fade(globals_: Row, item: Row) -> None:
    item.trend_counts = faded_counts(globals_, item)
    item.trend_clock = globals_.trend_clock


@inlined
def learn_mix(globals_: Row, state: Row, item: Row) -> None:
    """The mix for the long tail: a step of EM, towards the horizons that saw this pick coming."""
    step = max(MIX_STEP, 2 / (globals_.trend_clock + 20))
    chances = state.horizon_shares * state.count_worths * item.trend_counts
    credit = step / (total(chances) + globals_.trend_floor)
    least = step * LEAST_SHARE  # so that no horizon dies out for good
    state.horizon_shares = (1 - step) * state.horizon_shares + credit * chances + least
    state.uniform_share = (1 - step) * state.uniform_share + credit * globals_.trend_floor + least


@inlined
def learn_power(globals_: Row, margins: Vector) -> None:
    """Let trending count for more where the interest factors prove too sure of themselves."""
    confidence = 1 / globals_.trend_power
    margins = minimum(maximum(margins, -40.0), 20.0)
    odds = exp(margins * confidence)
    confidence -= POWER_STEP * total(odds * margins) / (1 + total(odds))
    globals_.trend_power = 1 / min(max(confidence, 1 / MOST_POWER), 1.0)


@inlined
def count_pick(globals_: Row, state: Row, item: Row, weight: float, tunes: bool) -> None:
    counts = item.trend_counts * exp(-1 / globals_.trend_horizons)
    top_mix.note_pick(state, counts, weight, tunes)
    globals_.trend_clock += 1
    item.trend_counts, item.trend_clock = counts + weight, globals_.trend_clock
    totals = counts
    for level in range(_LEVELS):  # in float64, since float32 stops counting at 2^24
        state.horizon_totals[level] = state.horizon_totals[level] * _KEPT[level] + weight
        totals = with_lane(totals, level, state.horizon_totals[level])
    state.count_worths = 1 / (totals + 1e-6)
    if globals_.trend_clock % top_mix.ROUND == 0:
        top_mix.learn_mix(state, globals_.trend_clock)
    shares = TOP_MIX_SHARE * state.top_shares + (1 - TOP_MIX_SHARE) * state.horizon_shares
    globals_.trend_weights = shares * state.count_worths
    globals_.trend_floor = state.uniform_share / globals_.items
