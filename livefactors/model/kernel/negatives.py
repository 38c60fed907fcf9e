"""The pool of items that each pick is ranked against.

They are drawn as trending would draw them, so the factors learn only what trending misses.
Nearly all come from the stream's latest picks, whose rows are due to be written anyway, and
different users share them, so few rows are touched.
"""

from livefactors.jit import Array, Row, inlined
from livefactors.model.kernel.rng import below, fraction, hash64
from livefactors.model.kernel.vectors import lane, with_lane
from livefactors.model.rows import HORIZONS, INTEREST_PART, NEGATIVES, RECENT_PICKS

PICKS_PER_DRAW = 4  # one negative is replaced after this many picks
MOST_DRAWS = 16  # the most that are replaced for one pick
_SHORT, _MEDIUM = int(2 * HORIZONS[0]), int(2 * HORIZONS[1])
"""How many picks back the two shortest horizons draw from."""


@inlined
def note_pick(globals_: Row, state: Row, number: int) -> None:
    state.picks[globals_.trend_clock % RECENT_PICKS] = number


@inlined
def refresh(globals_: Row, state: Row, user: Row, items: Array, changed: Array, bits: int) -> None:
    """Replace the oldest negatives: slowly, unless this user has met them already."""
    already_met = NEGATIVES - ((state.draws - user.draws_met) & 0xFFFFFFFF)
    due = globals_.trend_clock % PICKS_PER_DRAW == 0
    for n in range(min(max(already_met, due), MOST_DRAWS)):
        slot = state.draws % NEGATIVES
        leaving = state.negatives[slot]
        items[leaving].adagrad_sum = max(
            items[leaving].adagrad_sum, lane(state.negative_adagrad_sums, slot)
        )
        changed[leaving] |= INTEREST_PART
        number = state.negatives[slot] = _draw(globals_, state, hash64(bits, n))
        state.negative_adagrad_sums = with_lane(
            state.negative_adagrad_sums, slot, items[number].adagrad_sum
        )
        state.draws += 1
    user.draws_met = state.draws


@inlined
def _draw(globals_: Row, state: Row, bits: int) -> int:
    draw = fraction(bits) - state.uniform_share
    if draw < 0:
        return below(bits, globals_.items)
    short, medium = lane(state.horizon_shares, 0), lane(state.horizon_shares, 1)
    reach = _SHORT if draw < short else _MEDIUM if draw < short + medium else RECENT_PICKS
    back = below(bits, min(reach, globals_.trend_clock))
    return state.picks[(globals_.trend_clock - back) % RECENT_PICKS]  # type: ignore[no-any-return]
