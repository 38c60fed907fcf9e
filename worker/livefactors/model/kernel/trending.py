"""What is popular now: counts that fade over several horizons, mixed as best predicts the stream.

An item's counts are faded only when it is next picked. Each horizon also keeps a reservoir, a
sample of the picks that it remembers, from which negatives are drawn.
"""

from livefactors.model.kernel.chance import below, fraction, scramble
from livefactors.model.kernel.machine import Record, inlined
from livefactors.model.kernel.vectors import exp, filled, lane, total, with_lane
from livefactors.model.rows import HORIZONS, RESERVOIR

MIX_STEP = 0.001
LEAST_SHARE = 1e-5
_LEVELS = len(HORIZONS)


@inlined
def begin(globals_: Record, state: Record) -> None:
    for level in range(_LEVELS):
        globals_.trend_horizons = with_lane(globals_.trend_horizons, level, HORIZONS[level])
    state.uniform = 1 / (_LEVELS + 1)
    state.mix = filled(state.mix, state.uniform)
    globals_.trend_floor = 1


@inlined
def count_pick(globals_: Record, state: Record, item: Record, weight: float) -> None:
    """Count a pick, after one step of EM towards the horizons that saw it coming."""
    age = globals_.trend_clock - item.trend_clock
    counts = item.trend_counts * exp(-age / globals_.trend_horizons)
    shares = globals_.trend_weights * counts
    if total(counts) > 0:  # no horizon could have foreseen a new item
        step = MIX_STEP / (total(shares) + globals_.trend_floor)
        state.mix = (1 - MIX_STEP) * state.mix + step * shares + MIX_STEP * LEAST_SHARE
        state.uniform = (
            (1 - MIX_STEP) * state.uniform + step * globals_.trend_floor + MIX_STEP * LEAST_SHARE
        )
    kept = exp(-1 / globals_.trend_horizons)
    globals_.trend_clock += 1
    item.trend_counts, item.trend_clock = counts * kept + weight, globals_.trend_clock
    state.totals = state.totals * kept + weight
    globals_.trend_weights = state.mix / (state.totals + 1e-3)
    globals_.trend_floor = state.uniform / state.known_items


@inlined
def sample_pick(globals_: Record, state: Record, number: int, bits: int) -> None:
    """Offer a pick to each reservoir, so that its entries last as long as its horizon."""
    slot, luck = below(bits, RESERVOIR), fraction(bits)
    for level in range(_LEVELS):
        remembered = min(globals_.trend_clock, HORIZONS[level])
        if luck * remembered >= RESERVOIR:
            break
        size = _size(globals_, level)
        filling = globals_.trend_clock == size
        state.reservoirs[level, size - 1 if filling else slot * size // RESERVOIR] = number


@inlined
def draw(globals_: Record, state: Record, bits: int) -> int:
    """An item, about as likely as it is to be picked next."""
    luck = fraction(bits)
    for level in range(_LEVELS):
        luck -= lane(state.mix, level)
        if luck < 0:
            return state.reservoirs[level, below(bits, _size(globals_, level))]  # type: ignore[no-any-return]
    return below(bits, state.known_items)


@inlined
def _size(globals_: Record, level: int) -> int:
    return min(globals_.trend_clock, int(HORIZONS[level]), RESERVOIR)  # type: ignore[no-any-return]
