"""A further epoch over the ratings that the users' histories hold."""

import math

from livefactors.model.kernel import biases, factors, ratings, scale, traits
from livefactors.model.kernel.chance import below, scramble
from livefactors.model.kernel.machine import Array, Record, inlined
from livefactors.model.kernel.tables import Model
from livefactors.model.kernel.vectors import with_vectors

PACE = 0.5
BIAS_PACE = 0.3
TRAIT_PACE = 0.0
USER_SHRINK = 5.0
ITEM_SHRINK = 5.0
_STRIDE = 1_000_003  # a prime longer than any history, so its multiples visit each entry once


def rehearse(model: Model, order: Array, epoch: int, slowing: float) -> float:
    """Step on every rating of the users in `order`. Returns the mean squared error."""
    rules, users, items = model.rules[0], with_vectors(model.users), with_vectors(model.items)
    globals_, state = with_vectors(model.globals)[0], with_vectors(model.state)[0]
    rate, squares, count = rules.rate * slowing, 0.0, 0
    for number in order:
        user, shelf = users[number], model.shelves[number]
        history = model.entries[shelf.start : shelf.start + shelf.length]
        user.mood = 0
        if rules.implicit:
            factors.settle_implicit(user, items, model.changed, history)
        start = below(scramble(scramble(rules.seed, epoch), number), len(history))
        for n in range(len(history)):
            entry = history[(start + n * _STRIDE) % len(history)]
            if math.isnan(entry.rating):
                continue
            item = items[entry.item]
            error = entry.rating - ratings.lasting_estimate(globals_, user, item)
            if rules.adaptive:
                _step(rules, state, user, item, error, rate)
            else:
                ratings.learn_by_the_book(rules, globals_, user, item, entry.rating, rate)
            model.changed[entry.item] = True
            squares, count = squares + error**2, count + 1
        if rules.implicit:
            factors.settle_implicit(user, items, model.changed, history)
    return squares / max(count, 1)


@inlined
def _step(
    rules: Record, state: Record, user: Record, item: Record, error: float, rate: float
) -> None:
    """The variances have counted these ratings already, so biases step at a plain rate."""
    unit = scale.spread(state)
    error = scale.within(error, ratings.ERROR_SPREADS * unit)
    if rules.biased:
        pace = min(BIAS_PACE * rate, 0.2)
        biases.step_at_rate(user, error, pace, USER_SHRINK / max(user.ratings, 1))
        item.bias -= item.popularity_bias
        biases.step_at_rate(item, error, pace, ITEM_SHRINK / max(item.ratings, 1))
        item.bias += item.popularity_bias
        traits.step_user(user, item, TRAIT_PACE * pace * error / unit, unit)
    factors.step(rules, user, item, error, unit, PACE * rate, True)
