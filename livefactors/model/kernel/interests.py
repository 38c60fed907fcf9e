"""The interest factors: v for an item, and for a user a long-term vector a and their latest picks.

    interest_u = a_u + Σ_k 0.7^k v of the k-th latest pick, brought to a length of under 3
    score(u, j) = log trending_j + v_j · interest_u

A pick is a positive event of implicit feedback: a click, or a rating that is no dislike. Each is
one step of a sampled softmax over it and the negatives, at rates set by row-wise Adagrad. The loss
is the one that TensorFlow documents as `tf.nn.sampled_softmax_loss`, with accidental hits removed.
Adagrad is from Duchi, Hazan and Singer, JMLR 12, 2011.
"""

import math
from typing import Any

from numpy import float32, uint32

from livefactors.jit import Array, Row, inlined
from livefactors.model.kernel.vectors import (
    Vector,
    exp,
    filled,
    lanes_of,
    minimum,
    noise,
    sqrt,
    total,
    with_lane,
)
from livefactors.model.rows import CONTEXT, INTEREST_PART, NEGATIVES
from livefactors.model.score import CONTEXT_FADE, INTEREST_LENGTH

INITIAL_LENGTH = 0.4  # the length of the random part of a new item's vector
INITIAL_LIKENESS = 0.6  # the most that its first user's interest adds to that
ADAGRAD_EPSILON = 1.5  # added to each Adagrad sum, so that first steps are moderate
MAX_ADAGRAD_SUM = 1e4  # the sums stop here, so that old vectors can still move
CONTEXT_RATE_SCALE = 1.2  # the rate for a user's latest picks, as a multiple of the ranking rate
STEPPED_PICKS = 4  # only this many of them take a step: each is a row to write
LONG_TERM_RATE_SCALE = 0.25  # the same for their long-term vector
DISLIKE_RATE_SCALE = 0.07  # how far one dislike moves the long-term vector
DISLIKES_KEPT = 0.75  # the share of `recent_dislikes` that each event keeps
DISLIKE_LEANING = 1.5  # how much further a dislike moves a user who leaned towards the item
WEIGHT_DECAY = 0.01  # weight decay, for each unit of step
_NEVER: Any = float32(-math.inf)
WEIGHT_UNIT = 16  # a recent pick's weight is stored in one byte


@inlined
def begin_item(user: Row, item: Row, bits: int) -> None:
    """A new item starts near whatever its first user was looking at."""
    direction = noise(item.interest, bits)
    direction *= INITIAL_LENGTH / math.sqrt(total(direction * direction))
    likeness = INITIAL_LIKENESS / INTEREST_LENGTH / math.sqrt(user.events)
    item.interest = direction + likeness * user.interest


@inlined
def negative_margins(state: Row, user: Row, item: Row, items: Array) -> Vector:
    """By how much each negative outscores the item. The user's own picks are masked out."""
    interest, scores = user.interest, state.negative_adagrad_sums
    for slot in range(NEGATIVES):
        other = items[uint32(state.negatives[slot])]
        score = total(interest * other.interest)
        is_own = other.last_picker == uint32(user.arrival)
        scores = with_lane(scores, slot, _NEVER if is_own else score)
    return scores - total(interest * item.interest)


@inlined
def learn_pick(
    params: Row,
    state: Row,
    user: Row,
    item: Row,
    items: Array,
    margins: Vector,
    strength: float,
) -> Vector:
    """Draw the item towards the user and push the negatives away. Returns the user's gradient."""
    interest = user.interest
    odds = exp(minimum(margins, 30.0))
    pushes = odds * (strength / (1 + total(odds)))
    pull, squared_norm = total(pushes), total(interest * interest)
    adagrad_sums = (
        minimum(state.negative_adagrad_sums, MAX_ADAGRAD_SUM) + pushes * pushes * squared_norm
    )
    steps = params.ranking_rate * pushes / sqrt(adagrad_sums + ADAGRAD_EPSILON)
    state.negative_adagrad_sums = adagrad_sums
    gradient, rest = pull * item.interest, filled(interest, 0.0)
    push_of, step_of = lanes_of(pushes), lanes_of(steps)
    for slot in range(NEGATIVES):
        other = items[uint32(state.negatives[slot])]
        gradient, rest = rest, gradient - push_of[slot] * other.interest  # two sums take turns
        other.interest -= step_of[slot] * interest
    item.interest, item.adagrad_sum = _adagrad(
        item.interest, item.adagrad_sum, interest, squared_norm, pull, params.ranking_rate
    )
    return gradient + rest


@inlined
def learn_context(params: Row, user: Row, items: Array, changed: Array, gradient: Vector) -> None:
    squared_norm, fade = total(gradient * gradient), 1.0
    user.long_term_vector, user.long_term_adagrad_sum = _adagrad(
        user.long_term_vector,
        user.long_term_adagrad_sum,
        gradient,
        squared_norm,
        1.0,
        LONG_TERM_RATE_SCALE * params.ranking_rate,
    )
    for k in range(STEPPED_PICKS):
        if not user.recent_weights[k]:
            break
        earlier, weight = items[uint32(user.recent[k])], fade * user.recent_weights[k] / WEIGHT_UNIT
        earlier.interest, earlier.adagrad_sum = _adagrad(
            earlier.interest,
            earlier.adagrad_sum,
            gradient,
            squared_norm,
            weight,
            CONTEXT_RATE_SCALE * params.ranking_rate,
        )
        changed[uint32(user.recent[k])] |= INTEREST_PART
        fade *= CONTEXT_FADE


@inlined
def learn_dislike(user: Row, item: Row, strength: float) -> None:
    """Turn the user's long-term vector away from an item. The item's own vector is not affected."""
    away = item.interest * (1 / math.sqrt(total(item.interest * item.interest) + 1e-6))
    user.recent_dislikes += strength
    leaning = max(1 + total(user.interest * away) * DISLIKE_LEANING, 0.0)
    user.long_term_vector -= DISLIKE_RATE_SCALE * user.recent_dislikes**2 * leaning * away


@inlined
def _adagrad(
    vector: Vector,
    adagrad_sum: Any,
    direction: Vector,
    squared_norm: float,
    weight: float,
    rate: float,
) -> tuple[Vector, float]:
    """A step along `weight * direction`, where `squared_norm` is the direction's squared length."""
    adagrad_sum = min(adagrad_sum, float32(MAX_ADAGRAD_SUM)) + float32(weight) ** 2 * squared_norm
    step = float32(rate * weight) / math.sqrt(adagrad_sum + float32(ADAGRAD_EPSILON))
    return vector * max(1 - step * float32(WEIGHT_DECAY), 0) + step * direction, adagrad_sum


@inlined
def update_recent(user: Row, number: int, strength: float) -> None:
    """Put an item first among the user's latest picks, or take a disliked one out."""
    recent, weights = user.recent, user.recent_weights
    found = CONTEXT
    for k in range(CONTEXT - 1, -1, -1):
        found = k if recent[k] == number else found
    if strength > 0:
        for k in range(min(found, CONTEXT - 1), 0, -1):
            recent[k], weights[k] = recent[k - 1], weights[k - 1]
        recent[0], weights[0] = number, min(max(round(strength * WEIGHT_UNIT), 1), 255)
    elif found < CONTEXT:
        for k in range(found, CONTEXT - 1):
            recent[k], weights[k] = recent[k + 1], weights[k + 1]
        weights[CONTEXT - 1] = 0


@inlined
def publish(user: Row, items: Array) -> None:
    pull, fade = user.long_term_vector, 1 / WEIGHT_UNIT
    for k in range(CONTEXT):
        pull += fade * user.recent_weights[k] * items[uint32(user.recent[k])].interest
        fade *= CONTEXT_FADE
    user.interest = pull * (INTEREST_LENGTH / math.sqrt(total(pull * pull) + float32(1)))
