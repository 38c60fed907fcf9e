"""The second pass over a batch: what each user picks next, beyond what is trending.

score(u, j) = log trending_j + v_j · (a_u + Σ_k c · 0.75^k · x of the k-th latest pick)
"""

import math

from livefactors.model.kernel import trending
from livefactors.model.kernel.chance import scramble
from livefactors.model.kernel.machine import Array, Record, inlined, prefetch
from livefactors.model.kernel.measures import measure_ranking
from livefactors.model.kernel.tables import Events, Model
from livefactors.model.kernel.vectors import Vector, filled, noise, total, with_vectors
from livefactors.model.rows import CONTEXT, NEGATIVES
from livefactors.model.score import CONTEXT_FADE

AHEAD = 6
FIRST_INTEREST = 0.1
TASTE_RATE = 0.3
SHRINK = 0.02
FIRST_ENERGY = 0.1
_LATEST_WEIGHT = math.sqrt(1 - CONTEXT_FADE**2)


def learn_interests(model: Model, events: Events) -> None:
    rules = model.rules[0]
    globals_, state = with_vectors(model.globals)[0], with_vectors(model.state)[0]
    users, items = with_vectors(model.users), with_vectors(model.items)
    if not state.known_items:
        trending.begin(globals_, state)
    for n in range(len(events.users)):
        if n + AHEAD < len(events.users):
            prefetch(users, events.users[n + AHEAD])
            prefetch(items, events.items[n + AHEAD])
        number, strength = events.items[n], events.interests[n]
        user, item = users[events.users[n]], items[number]
        bits = scramble(rules.seed, globals_.trend_clock)
        if number == state.known_items:
            state.known_items += 1
            item.interest = item.context = FIRST_INTEREST * noise(item.interest, bits)
        trending.count_pick(globals_, state, item, max(strength, 0.0))
        trending.sample_pick(globals_, state, number, bits)
        for k in range(NEGATIVES):
            state.negatives[k] = trending.draw(globals_, state, scramble(bits, k))
        if user.picks:
            _learn(rules, globals_, state, user, items, model.changed, number, strength)
        if strength > 0:
            user.recent[user.picks % CONTEXT] = number
            user.picks += 1
        interest, weight = user.taste, _LATEST_WEIGHT
        for k in range(min(user.picks, CONTEXT)):
            interest += weight * items[user.recent[(user.picks - 1 - k) % CONTEXT]].context
            weight *= CONTEXT_FADE
        user.interest = interest


@inlined
def _learn(rules, globals_, state, user, items, changed, number, strength):
    h, item, rate = user.interest, items[number], rules.ranking_rate
    own = total(h * item.interest)
    odds = state.odds
    wins, z = 0.0, 1.0
    for k in range(NEGATIVES):
        margin = total(h * items[state.negatives[k]].interest) - own
        wins += margin < 0
        odds[k] = math.exp(min(margin, 30.0))
        z += odds[k]
    measure_ranking(globals_, wins / NEGATIVES)
    pull = strength * (1 - 1 / z)
    gradient = pull * item.interest
    item.interest, item.interest_energy = _adagrad(
        item.interest, item.interest_energy, pull * h, rate
    )
    for k in range(NEGATIVES):
        other, push = items[state.negatives[k]], -strength * odds[k] / z
        gradient += push * other.interest
        other.interest, other.interest_energy = _adagrad(
            other.interest, other.interest_energy, push * h, rate
        )
        changed[state.negatives[k]] = True
    user.taste, user.taste_energy = _adagrad(
        user.taste, user.taste_energy, gradient, rate * TASTE_RATE
    )
    weight = _LATEST_WEIGHT
    for k in range(min(user.picks, CONTEXT)):
        earlier = user.recent[(user.picks - 1 - k) % CONTEXT]
        other = items[earlier]
        other.context, other.context_energy = _adagrad(
            other.context, other.context_energy, weight * gradient, rate
        )
        changed[earlier] = True
        weight *= CONTEXT_FADE


@inlined
def _adagrad(vector: Vector, energy: float, gradient: Vector, rate: float) -> tuple[Vector, float]:
    gradient -= SHRINK * vector
    energy += total(gradient * gradient) / 32
    return vector + rate / math.sqrt(energy + FIRST_ENERGY) * gradient, energy
