"""One event's part in what is trending, and in what its user picks beyond that."""

import math

from livefactors.jit import Row, inlined
from livefactors.model.kernel import interests, negatives, trending
from livefactors.model.kernel.measures import measure_ranking
from livefactors.model.kernel.rng import hash64
from livefactors.model.kernel.tables import Model
from livefactors.model.kernel.vectors import Vector, maximum, minimum, total, with_vectors
from livefactors.model.rows import INTEREST_PART, NEGATIVES

LONGEST_TUNING_RUN = 150  # how many picks in a row by one user may tune trending's mix and power


@inlined
def learn(model: Model, user: Row, number: int, weight: float, is_pick: bool) -> None:
    """Only a pick changes any item. Every event changes its user."""
    params, items = model.params[0], with_vectors(model.items)
    globals_, state = with_vectors(model.globals)[0], with_vectors(model.state)[0]
    item, strength = items[number], math.sqrt(abs(weight))
    bits = hash64(hash64(params.seed, globals_.trend_clock), number)
    is_new_item = item.events == 1
    if is_new_item:
        item.first_clock = globals_.trend_clock
        interests.begin_item(user, item, bits)
    if is_pick:
        item.last_picker = user.arrival
        tunes = _extend_run(state, user) <= LONGEST_TUNING_RUN
        if user.recent_weights[0]:
            negatives.refresh(globals_, state, user, items, model.changed, bits)
            margins = interests.negative_margins(state, user, item, items)
            _measure(globals_, margins)
            if tunes:
                trending.learn_power(globals_, margins)
            gradient = interests.learn_pick(params, state, user, item, items, margins, strength)
            interests.learn_context(params, user, items, model.changed, gradient)
        trending.fade(globals_, item)
        if tunes and not is_new_item:
            trending.learn_mix(globals_, state, item)
        trending.count_pick(globals_, state, item, weight, tunes)
        negatives.note_pick(globals_, state, number)
    user.recent_dislikes *= interests.DISLIKES_KEPT
    if weight < 0:
        interests.learn_dislike(user, item, min(strength, 1.0))
    interests.update_recent(user, number, strength if weight > 0 else 0.0)
    interests.publish(user, items)


@inlined
def note_negatives_changed(model: Model) -> None:
    """Every step moves all the negatives, so they are flagged once for a batch."""
    for slot in range(NEGATIVES):
        model.changed[model.state[0].negatives[slot]] |= INTEREST_PART


@inlined
def _extend_run(state: Row, user: Row) -> int:
    state.run_length = state.run_length + 1 if state.run_user == user.arrival else 1
    state.run_user = user.arrival
    return state.run_length  # type: ignore[no-any-return]


@inlined
def _measure(globals_: Row, margins: Vector) -> None:
    """The share of the negatives that the pick outscored, before it was learned. A tie is half."""
    sides = minimum(maximum(margins * 1e30, -1.0), 1.0)
    measure_ranking(globals_, 0.5 - total(sides) / (2 * NEGATIVES))
