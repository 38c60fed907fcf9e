"""The interest factors: v for an item, and for a user a lasting taste a and their latest picks.

    interest_u = a_u + Σ_k 0.7^k v of the k-th latest pick, brought to a length of under 3
    score(u, j) = log trending_j + v_j · interest_u

Each pick is one step of a softmax over it and the negatives, at rates set by row-wise Adagrad.
"""

import math
from typing import Any

from numpy import float32, uint32

from livefactors.model.kernel.machine import Array, Record, inlined
from livefactors.model.kernel.vectors import (
    Vector,
    exp,
    lane,
    minimum,
    noise,
    sqrt,
    total,
    with_lane,
)
from livefactors.model.rows import CONTEXT, NEGATIVES
from livefactors.model.score import CONTEXT_FADE, INTEREST_LENGTH

FIRST_LENGTH = 0.4
FIRST_LIKENESS = 0.6
FIRST_ENERGY = 1.5
MOST_ENERGY = 1e4
CONTEXT_PACE = 1.2
TASTE_PACE = 0.25
DISLIKE_PACE = 0.07
DISCONTENT_KEPT = 0.75
LEAN = 1.5
SHRINK = 0.01
_NEVER: Any = float32(-math.inf)
_WEIGHT_UNIT = 16  # a recent pick's weight is stored in one byte


@inlined
def begin_item(user: Record, item: Record, bits: int) -> None:
    """A new item starts near whatever its first user was looking at."""
    direction = noise(item.interest, bits)
    direction *= FIRST_LENGTH / math.sqrt(total(direction * direction))
    likeness = FIRST_LIKENESS / INTEREST_LENGTH / math.sqrt(user.picks)
    item.interest = direction + likeness * user.interest


@inlined
def margins(state: Record, user: Record, item: Record, items: Array) -> Vector:
    """By how much each negative outscores the item. The user's own picks are left far behind."""
    interest, scores = user.interest, state.negative_energies
    for slot in range(NEGATIVES):
        other = items[state.negatives[slot]]
        score = total(interest * other.interest)
        is_own = other.last_picker == uint32(user.arrival)
        scores = with_lane(scores, slot, _NEVER if is_own else score)
    return scores - total(interest * item.interest)


@inlined
def learn_pick(
    rules: Record,
    state: Record,
    user: Record,
    item: Record,
    items: Array,
    behind: Vector,
    strength: float,
) -> Vector:
    """Draw the item towards the user and push the negatives away. Returns the user's gradient."""
    interest = user.interest
    odds = exp(minimum(behind, 30.0))
    pushes = odds * (strength / (1 + total(odds)))
    pull, size = total(pushes), total(interest * interest)
    energies = minimum(state.negative_energies, MOST_ENERGY) + pushes * pushes * size
    steps = rules.ranking_rate * pushes / sqrt(energies + FIRST_ENERGY)
    state.negative_energies = energies
    gradient = pull * item.interest
    for slot in range(NEGATIVES):
        other = items[state.negatives[slot]]
        gradient -= lane(pushes, slot) * other.interest
        other.interest -= lane(steps, slot) * interest
    item.interest, item.energy = _adagrad(
        item.interest, item.energy, interest, size, pull, rules.ranking_rate
    )
    return gradient


@inlined
def learn_context(
    rules: Record, user: Record, items: Array, changed: Array, gradient: Vector
) -> None:
    size, fade = total(gradient * gradient), 1.0
    user.taste, user.taste_energy = _adagrad(
        user.taste, user.taste_energy, gradient, size, 1.0, TASTE_PACE * rules.ranking_rate
    )
    for k in range(CONTEXT):
        if not user.recent_weights[k]:
            break
        earlier, weight = items[user.recent[k]], fade * user.recent_weights[k] / _WEIGHT_UNIT
        earlier.interest, earlier.energy = _adagrad(
            earlier.interest,
            earlier.energy,
            gradient,
            size,
            weight,
            CONTEXT_PACE * rules.ranking_rate,
        )
        changed[user.recent[k]] = True
        fade *= CONTEXT_FADE


@inlined
def learn_dislike(user: Record, item: Record, strength: float) -> None:
    """Turn the user's taste away from an item. The item's own vector is not affected."""
    away = item.interest * (1 / math.sqrt(total(item.interest * item.interest) + 1e-6))
    user.discontent += strength
    leaning = max(1 + total(user.interest * away) * LEAN, 0.0)
    user.taste -= DISLIKE_PACE * user.discontent**2 * leaning * away


@inlined
def _adagrad(
    vector: Vector, energy: Any, direction: Vector, size: float, weight: float, rate: float
) -> tuple[Vector, float]:
    """A step along `weight * direction`, where `size` is the direction's squared length."""
    energy = min(energy, float32(MOST_ENERGY)) + float32(weight) ** 2 * size
    step = float32(rate * weight) / math.sqrt(energy + float32(FIRST_ENERGY))
    return vector * max(1 - step * float32(SHRINK), 0) + step * direction, energy


@inlined
def update_recent(user: Record, number: int, strength: float) -> None:
    """Put an item first among the user's latest picks, or take a disliked one out."""
    recent, weights = user.recent, user.recent_weights
    found = CONTEXT
    for k in range(CONTEXT - 1, -1, -1):
        found = k if recent[k] == number else found
    if strength > 0:
        for k in range(min(found, CONTEXT - 1), 0, -1):
            recent[k], weights[k] = recent[k - 1], weights[k - 1]
        recent[0], weights[0] = number, min(max(round(strength * _WEIGHT_UNIT), 1), 255)
    elif found < CONTEXT:
        for k in range(found, CONTEXT - 1):
            recent[k], weights[k] = recent[k + 1], weights[k + 1]
        weights[CONTEXT - 1] = 0


@inlined
def publish(user: Record, items: Array) -> None:
    pull, fade = user.taste, 1 / _WEIGHT_UNIT
    for k in range(CONTEXT):
        pull += fade * user.recent_weights[k] * items[user.recent[k]].interest
        fade *= CONTEXT_FADE
    user.interest = pull * (INTEREST_LENGTH / math.sqrt(total(pull * pull) + float32(1)))
