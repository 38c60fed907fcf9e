"""The ranker: a linear term and a layer of ReLU units, trained by a softmax over the candidates.

    score = x · w + is_returning × x · w' + Σ_k out_k max(x · W_k, 0)

The second term lets a home page lean less on a user's last items than a page within a visit does.
Steps follow Adagrad. Lists are made with a moving average of the weights, which is steadier.
"""

import math

import numpy as np

from livefactors.jit import Array, Row, inlined
from livefactors.model.kernel.vectors import (
    filled,
    lane,
    maximum,
    minimum,
    sqrt,
    total,
    with_lane,
    with_vectors,
)
from livefactors.model.ranking.features import SCALE
from livefactors.model.ranking.tables import (
    FEATURE_NAMES,
    FEATURES,
    RANKER,
    UNITS,
    Workspace,
)
from livefactors.model.rows import RowArray

RATE = 0.1  # Adagrad's
ADAGRAD_EPSILON = 0.1  # added to each Adagrad sum, so that first steps are moderate
SUMS_KEPT = 0.9999  # the sums fade, so that the ranker can follow a change after years
AVERAGING = 0.003  # how far the served weights move towards the trained ones at each step
INITIAL_SPREAD = 0.2  # of the hidden units' first weights
NEGLIGIBLE = -8.0  # a candidate whose score is further below the best is left out of the softmax
# At first the order is the first stage's. Only repeats, which that knows nothing of, are guessed.
INITIAL_WEIGHTS = {"match": 1 / SCALE, "trend": 1 / SCALE, "repeats": 2.0, "is_disliked": -4.0}
_OUTPUT = FEATURES
_LINEAR, _RETURNING, _HIDDEN = 0, 1, 2


def new_ranker(seed: int) -> RowArray:
    ranker = np.zeros(1, RANKER)
    ranker["shape"] = FEATURES, UNITS
    weights = ranker["layers"]["weights"][0]
    # Whole numbers from the bit generator, which numpy promises never to change.
    bits = np.random.PCG64(seed).random_raw((FEATURES, UNITS - _HIDDEN)) >> np.uint64(11)
    weights[:FEATURES, _HIDDEN:] = (bits * 2.0**-52 - 1) * math.sqrt(3) * INITIAL_SPREAD
    weights[_OUTPUT, :_HIDDEN] = 1
    for name, weight in INITIAL_WEIGHTS.items():
        weights[FEATURE_NAMES.index(name), _LINEAR] = weight
    ranker["layers"]["served"][0] = weights
    return ranker


@inlined
def score(layers: Array, candidates: Array, at: int, served: bool) -> float:
    """Score one candidate from its features, and keep its activations."""
    values, row, rows = candidates[at].values, with_vectors(candidates)[at], with_vectors(layers)
    # Four sums take turns, so that each multiplication need not wait for the last.
    a = b = c = d = zeros = filled(row.units, 0.0)
    for n in range(FEATURES):
        a, b, c, d = b, c, d, a + values[n] * _weights(rows[n], served)
    sums = (a + b) + (c + d)
    units = with_lane(maximum(sums, zeros), _LINEAR, lane(sums, _LINEAR))
    row.units = with_lane(units, _RETURNING, lane(sums, _RETURNING) * row.is_returning)
    row.score = total(row.units * _weights(rows[_OUTPUT], served))
    return row.score  # type: ignore[no-any-return]


@inlined
def step(layers: Array, work: Workspace, count: int, weight: float) -> None:
    """One step on the cross-entropy of those of the first `count` candidates that were picked.

    A basket counts as the square root of its size.
    """
    rows, gradients = with_vectors(layers), work.gradients
    best, odds, picks = -math.inf, 0.0, 0.0
    for row in work.candidates[:count]:
        picks += row.is_picked
    if not picks:
        return
    for at in range(count):
        best = max(best, score(layers, work.candidates, at, False))
    for row in work.candidates[:count]:
        # What is left out must leave the sum too, or the errors would not add up to 0.
        row.score = math.exp(row.score - best) if row.score - best > NEGLIGIBLE else 0.0
        odds += row.score
    for gradient in with_vectors(gradients):
        gradient.weights = filled(gradient.weights, 0.0)
    for at in range(count):
        error = picks * work.candidates[at].score / odds - work.candidates[at].is_picked
        if error:
            _add_gradient(rows[_OUTPUT], work, at, weight * error / math.sqrt(picks))
    for n in range(FEATURES + 1):
        row, gradient = rows[n], with_vectors(gradients)[n].weights
        # The floor keeps an unused feature's sum out of the slow denormal range.
        row.adagrad_sums = maximum(SUMS_KEPT * row.adagrad_sums + gradient * gradient, 1e-20)
        row.weights -= RATE * gradient / sqrt(row.adagrad_sums + ADAGRAD_EPSILON)
        row.served += AVERAGING * (row.weights - row.served)


@inlined
def _weights(row: Row, served: bool) -> Row:
    return row.served if served else row.weights


@inlined
def _add_gradient(output: Row, work: Workspace, at: int, error: float) -> None:
    gradients, values = with_vectors(work.gradients), work.candidates[at].values
    row = with_vectors(work.candidates)[at]
    # The linear units' own weights in the score stay 1.
    hidden = with_lane(with_lane(row.units, _LINEAR, 0), _RETURNING, 0)
    gradients[_OUTPUT].weights += error * hidden
    is_active = with_lane(minimum(hidden * 1e30, 1.0), _LINEAR, 1.0)
    is_active = with_lane(is_active, _RETURNING, row.is_returning)
    back = error * output.weights * is_active
    for n in range(FEATURES):
        gradients[n].weights += values[n] * back
