"""One rating: predicted, scored and learned.

r̂ = μ + b_u + mood_u + b_i + q_i · (p_u + |N(u)|^-½ Σ y_j)
"""

from numpy import float64

from livefactors.jit import Array, Row, inlined
from livefactors.model.kernel import biases, factors, scale, traits
from livefactors.model.kernel.measures import measure_rating, measure_uncapped
from livefactors.model.kernel.rng import below, hash64
from livefactors.model.kernel.vectors import total
from livefactors.model.rows import FACTORS_PART

ERROR_STDS = 4.0  # an error is clipped to this many standard deviations before a step
REPLAYS = 2  # how many of the user's earlier ratings are replayed after each new one
REPLAY_RATE_SCALE = 2.0  # their rate, as a multiple of the learning rate
REPLAY_FROM = 12  # the number of ratings that a user needs before any is replayed


@inlined
def lasting_estimate(globals_: Row, user: Row, item: Row) -> float:
    """The estimate of a rating, less the user's mood."""
    match = total(item.factors * factors.rating_vector(user))
    return float64(globals_.mean) + user.bias + item.bias + match  # type: ignore[no-any-return]


@inlined
def predict(globals_: Row, user: Row, item: Row) -> float:
    """What a reader would answer just now."""
    mood = user.mood * biases.mood_left(user, globals_.clock)
    return scale.clip(globals_, lasting_estimate(globals_, user, item) + mood)


@inlined
def record_error(
    globals_: Row, state: Row, user: Row, item: Row, rating: float, prediction: float
) -> None:
    """Learn the scale, and measure the prediction beside the baseline's."""
    baseline = scale.clip(globals_, globals_.mean + user.baseline + item.baseline)
    if scale.learn_range(globals_, state, user, rating):
        biases.begin(state)
    scale.learn_moments(globals_, state, user, rating)
    if globals_.ratings > 1:  # nothing could predict the first
        capped = scale.capped(globals_, rating)
        globals_.outliers += capped != rating
        measure_uncapped(globals_, rating - prediction, rating - baseline)
        # A prediction is an outlier too, if it rested on a stray that the range has just dropped.
        prediction, baseline = scale.capped(globals_, prediction), scale.capped(globals_, baseline)
        measure_rating(globals_, capped - prediction, capped - baseline)
    biases.step_baseline(globals_, user, item, scale.clip(globals_, rating))


@inlined
def learn_adaptively(
    params: Row, globals_: Row, state: Row, user: Row, item: Row, rating: float, weight: float
) -> None:
    """The default step. `weight` is the rating's say in the item's row and in what all share."""
    unit = scale.rating_std(state)
    error = rating - lasting_estimate(globals_, user, item) - user.mood
    clipped = scale.within(error, ERROR_STDS * unit)
    if params.biased:
        share = biases.noise_share(user, item)
        surprise = share * clipped / unit
        traits.step_user(user, item, surprise, unit)
        if weight:
            biases.tune_priors(state, user, item, weight * surprise, unit)
            traits.step_shared(state, user, item, weight * surprise, unit)
            biases.step_item(state, item, error, share, weight)
        biases.step_user(user, clipped, share)
    factors.step(params, user, item, clipped, unit, params.rate, weight)


@inlined
def sgd_step(params: Row, globals_: Row, user: Row, item: Row, rating: float, rate: float) -> None:
    """Plain SGD. The limit on the error only keeps a diverging run finite."""
    limit = factors.BOUND * (1 + globals_.highest - globals_.lowest)
    error = scale.within(rating - lasting_estimate(globals_, user, item), limit)
    if params.biased:
        biases.step_at_rate(user, error, rate, params.regularisation)
        biases.step_at_rate(item, error, rate, params.regularisation)
    factors.step(params, user, item, error, 1.0, rate, 1.0)


@inlined
def replay(
    params: Row,
    globals_: Row,
    user: Row,
    items: Array,
    changed: Array,
    history: Array,
    unit: float,
) -> None:
    """One pass leaves factors near noise, so step again on some of the user's earlier ratings."""
    if user.ratings < REPLAY_FROM:
        return
    history = history[min(user.stale_entries, len(history) - 1) :]
    for n in range(REPLAYS):
        entry = history[below(hash64(hash64(params.seed, n), globals_.ratings), len(history))]
        # A click's NaN fails the first test, and an expired item the second.
        if globals_.lowest <= entry.rating <= globals_.highest and items[entry.item].events:
            item = items[entry.item]
            error = entry.rating - lasting_estimate(globals_, user, item)
            error = scale.within(error, ERROR_STDS * unit)
            factors.step(params, user, item, error, unit, REPLAY_RATE_SCALE * params.rate, 1.0)
            changed[entry.item] |= FACTORS_PART
