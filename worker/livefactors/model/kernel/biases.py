"""The biases: the user's, the item's, and the user's mood, a bias that soon fades.

Each carries a variance, in units of the ratings' noise, and steps as a Kalman filter does: far
while little is known, and then less.
"""

import math

from livefactors.model.kernel.machine import Record, inlined
from livefactors.model.score import MOOD_SECONDS

USER_PRIOR = 0.32
USER_DRIFT = 1e-3
ITEM_PRIOR = 0.4
ITEM_DRIFT = 1.6e-4
MOOD_PRIOR = 0.19
MOOD_STEP_FADE = 1.0
BASELINE_RATE = 0.05


@inlined
def mood_left(user: Record, time: float) -> float:
    """The share of the user's mood that remains at a given time."""
    if time <= user.time:
        return 1.0
    return math.exp(-min(math.sqrt((time - user.time) / MOOD_SECONDS), 30.0))


@inlined
def fade_mood(user: Record, time: float) -> None:
    left = mood_left(user, time) * MOOD_STEP_FADE
    user.mood *= left
    user.mood_variance = MOOD_PRIOR + left**2 * (user.mood_variance - MOOD_PRIOR)
    user.time = time


@inlined
def step_by_uncertainty(user: Record, item: Record, error: float, novelty: float) -> float:
    """Returns the part of the error that is left. `novelty` is 0 for a repeated opinion."""
    item_variance = item.bias_variance * novelty
    share = 1 / (1 + user.bias_variance + user.mood_variance + item_variance)
    user.bias += user.bias_variance * share * error
    user.mood += user.mood_variance * share * error
    item.bias += item_variance * share * error
    user.bias_variance += USER_DRIFT - user.bias_variance**2 * share
    user.mood_variance -= user.mood_variance**2 * share
    item.bias_variance += novelty * ITEM_DRIFT - item_variance**2 * share
    return float(share * error)


@inlined
def step_at_rate(user: Record, item: Record, error: float, rate: float, decay: float) -> None:
    """b += α(e − λb)"""
    user.bias += rate * error - decay * user.bias
    item.bias += rate * error - decay * item.bias


@inlined
def step_baseline(user: Record, item: Record, error: float) -> None:
    """The yardstick: a model of plain biases alone, which no prediction uses."""
    user.baseline += BASELINE_RATE * error
    item.baseline += BASELINE_RATE * error
