"""The first pass over a batch: counts, histories and the rating model.

r̂ = μ + b_u + mood_u + b_i + q_i · (p_u + |N(u)|^-½ Σ y_j)
"""

import math

from livefactors.model.kernel import biases, factors, scale
from livefactors.model.kernel.chance import below, scramble
from livefactors.model.kernel.history import LONGEST, make_room, remember
from livefactors.model.kernel.machine import Array, Record, inlined, prefetch
from livefactors.model.kernel.measures import measure_rating
from livefactors.model.kernel.tables import Events, Model
from livefactors.model.kernel.vectors import noise, total, with_vectors

AHEAD = 6
FIRST_FACTORS = 0.05
ERROR_SPREADS = 5.0
REPLAYS = 4
SETTLE_STEPS = 16
CLICK_STEP = 0.25
DISLIKE = -0.5
LIKED_FROM = 0.4


def learn_ratings(model: Model, events: Events, first: int, free: int) -> tuple[int, int]:
    """Learn from event `first` on, until the events or the room for histories run out.

    `free` is where the unused entries start. Returns the next values of both.
    """
    rules, globals_, state = model.rules[0], model.globals[0], model.state[0]
    users, items = with_vectors(model.users), with_vectors(model.items)
    count = len(events.users)
    for n in range(first, count):
        if free + LONGEST > len(model.entries):
            return n, free
        _look_ahead(model, events, n)
        number, rating, time = events.items[n], events.ratings[n], events.times[n]
        user, item, shelf = users[events.users[n]], items[number], model.shelves[events.users[n]]
        is_rating = not math.isnan(rating)
        if is_rating:
            events.predictions[n] = _predict(globals_, user, item)
            rating = _judge(globals_, state, user, item, rating, events.predictions[n])
            events.interests[n] *= _interest(globals_, state, rating)
        else:
            globals_.clicks += 1
        _count(rules, globals_, user, item, number, time)
        model.changed[number] = True
        scale.advance_clock(globals_, state, user, time)

        free = make_room(model.entries, shelf, free)
        age, earlier = remember(model.entries, shelf, number, rating)
        history = model.entries[shelf.start : shelf.start + shelf.length]
        if rules.implicit and age >= user.implicit_count:
            factors.enter_implicit_sum(user, items, history)

        unit = scale.spread(state) if rules.adaptive else 1.0
        if is_rating:
            _learn(rules, globals_, user, item, rating, earlier, time, unit)
            if rules.adaptive:
                _replay(rules, globals_, user, items, model.changed, history, unit)
        if rules.implicit:
            user.pending_steps += 1 if is_rating else CLICK_STEP
            if user.pending_steps >= SETTLE_STEPS or not rules.adaptive:
                factors.settle_implicit(user, items, model.changed, history, unit)
    return count, free


@inlined
def _look_ahead(model: Model, events: Events, n: int) -> None:
    if n + 2 * AHEAD < len(events.users):
        prefetch(model.shelves, events.users[n + 2 * AHEAD])
        shelf = model.shelves[events.users[n + AHEAD]]
        prefetch(model.entries, shelf.start + shelf.length)
        prefetch(model.users, events.users[n + AHEAD])
        prefetch(model.items, events.items[n + AHEAD])


@inlined
def lasting_estimate(globals_: Record, user: Record, item: Record) -> float:
    """The estimate of a rating, less the user's mood."""
    return globals_.mean + user.bias + item.bias + total(item.factors * factors.taste(user))  # type: ignore[no-any-return]


@inlined
def _predict(globals_: Record, user: Record, item: Record) -> float:
    """What a reader would answer just now."""
    mood = user.mood * biases.mood_left(user, globals_.clock)
    return _clip(globals_, lasting_estimate(globals_, user, item) + mood)


@inlined
def _clip(globals_: Record, rating: float) -> float:
    return min(max(rating, globals_.lowest), globals_.highest)  # type: ignore[no-any-return]


@inlined
def _within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@inlined
def _judge(
    globals_: Record, state: Record, user: Record, item: Record, rating: float, prediction: float
) -> float:
    """Measure the prediction and learn the scale. Returns the rating to learn from."""
    baseline = globals_.mean + user.baseline + item.baseline
    error, baseline_error = rating - prediction, rating - _clip(globals_, baseline)
    if scale.is_outlier(globals_, state, rating):
        globals_.outliers += 1
        cap = scale.OUTLIER_SPREADS * scale.spread(state)
        error, baseline_error = _within(error, cap), _within(baseline_error, cap)
        scale.doubt_the_scale(state, user)
        rating = _clip(globals_, rating)
    else:
        scale.learn_scale(globals_, state, user, rating)
    measure_rating(globals_, error, baseline_error)
    biases.step_baseline(user, item, rating - globals_.mean - user.baseline - item.baseline)
    return rating


@inlined
def _interest(globals_: Record, state: Record, rating: float) -> float:
    """1 for most ratings, falling below 0 at the bottom of the scale."""
    room = globals_.mean - globals_.lowest
    is_a_count = globals_.lowest > 0 and 4 * room < globals_.highest - globals_.lowest
    if room <= 0 or is_a_count:
        return 1.0
    return min(DISLIKE + (1 - DISLIKE) * (rating - globals_.lowest) / (LIKED_FROM * room), 1.0)  # type: ignore[no-any-return]


@inlined
def _count(
    rules: Record, globals_: Record, user: Record, item: Record, number: int, time: float
) -> None:
    if not user.events:
        globals_.users += 1
        user.arrival, user.time = globals_.ratings + globals_.clicks, time
        user.bias_variance, user.mood_variance = biases.USER_PRIOR, biases.MOOD_PRIOR
    if not item.events:
        globals_.items += 1
        item.bias_variance = biases.ITEM_PRIOR
        item.factors = FIRST_FACTORS * noise(item.factors, scramble(rules.seed, number))
    user.events += 1
    item.events += 1


@inlined
def _learn(
    rules: Record,
    globals_: Record,
    user: Record,
    item: Record,
    rating: float,
    earlier: float,
    time: float,
    unit: float,
) -> None:
    if rules.adaptive:
        biases.fade_mood(user, time)
    error = rating - lasting_estimate(globals_, user, item) - user.mood
    if rules.adaptive:
        error = _within(error, ERROR_SPREADS * unit)
        if rules.biased:
            error = biases.step_by_uncertainty(
                user, item, error, 1.0 if math.isnan(earlier) else 0.0
            )
    elif rules.biased:
        biases.step_at_rate(user, item, error, rules.rate, rules.rate * rules.regularisation)
    factors.step_factors(rules, user, item, error, unit, rules.rate)
    user.ratings += 1
    item.ratings += 1


@inlined
def _replay(
    rules: Record,
    globals_: Record,
    user: Record,
    items: Array,
    changed: Array,
    history: Array,
    unit: float,
) -> None:
    """One pass leaves factors near noise, so step again on some of the user's earlier ratings."""
    for replay in range(REPLAYS):
        entry = history[below(scramble(globals_.ratings, rules.seed + replay), len(history))]
        if not math.isnan(entry.rating):
            item = items[entry.item]
            error = _within(
                entry.rating - lasting_estimate(globals_, user, item), ERROR_SPREADS * unit
            )
            factors.step_factors(rules, user, item, error, unit, rules.rate)
            changed[entry.item] = True
