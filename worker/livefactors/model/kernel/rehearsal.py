"""A further epoch over the ratings that the users' histories hold."""

import math

from livefactors.model.kernel import biases, factors, scale
from livefactors.model.kernel.chance import below, scramble
from livefactors.model.kernel.machine import Array
from livefactors.model.kernel.rating_pass import lasting_estimate
from livefactors.model.kernel.tables import Model
from livefactors.model.kernel.vectors import with_vectors

_STRIDE = 1_000_003  # a prime longer than any history, so its multiples visit each entry once


def rehearse(model: Model, order: Array, epoch: int, slowing: float) -> float:
    """Step on every rating of the users in `order`. Returns the mean squared error."""
    rules, globals_, state = model.rules[0], model.globals[0], model.state[0]
    users, items = with_vectors(model.users), with_vectors(model.items)
    unit = scale.spread(state) if rules.adaptive else 1.0
    rate = rules.rate * slowing
    squares, count = 0.0, 0
    for number in order:
        user, shelf = users[number], model.shelves[number]
        history = model.entries[shelf.start : shelf.start + shelf.length]
        user.mood = 0
        if rules.implicit:
            factors.settle_implicit(user, items, model.changed, history, unit)
        start = below(scramble(rules.seed + epoch, number), len(history))
        for n in range(len(history)):
            entry = history[(start + n * _STRIDE) % len(history)]
            if math.isnan(entry.rating):
                continue
            item = items[entry.item]
            error = entry.rating - lasting_estimate(globals_, user, item)
            if rules.biased:
                biases.step_at_rate(user, item, error, rate, rate * rules.regularisation)
            factors.step_factors(rules, user, item, error, unit, rate)
            model.changed[entry.item] = True
            squares, count = squares + error**2, count + 1
        if rules.implicit:
            factors.settle_implicit(user, items, model.changed, history, unit)
    return squares / max(count, 1)
