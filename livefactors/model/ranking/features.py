"""Describes a candidate to the ranker. `tables.py` says what each feature is.

The factors here only bring each feature's usual values near 1, where the ranker learns best.
"""

import math

from numpy import float32

from livefactors.jit import Array, Row, inlined
from livefactors.model.kernel.intrinsics import prefetch
from livefactors.model.kernel.neighbours import weights
from livefactors.model.kernel.trending import chance, faded_counts
from livefactors.model.kernel.vectors import (
    Vector,
    filled,
    lane,
    log,
    looked_up,
    maximum,
    minimum,
    total,
    with_lane,
    with_vectors,
)
from livefactors.model.ranking.candidates import item_at
from livefactors.model.ranking.context import (
    RECENT_FADE,
    is_in_context,
    known,
    positions,
    tag_overlap,
    unit_share,
)
from livefactors.model.ranking.tables import TAG_SLOTS, VISIT_GAP, Query, RankingModel, Workspace
from livefactors.model.rows import DISLIKED, HORIZONS, REPEATS

SCALE = 0.5  # of the logs, and of the two parts of the first stage's score
REPEATS_SCALE = 3.0  # so that the ranker can soon leave its first guess at their weight
USUAL_LOG_CHANCE = -6.0  # the `trend` feature is measured from here
RECENT_ITEMS = 8  # how many of the user's latest items their mean traits are taken over
RETURNING_INTEREST = 0.25  # the weight of a returning user's interest in choosing candidates
AHEAD = 6  # how many candidates ahead rows are prefetched
_LONGEST_HORIZON = len(HORIZONS) - 1
_USERS, _AGE, _BIAS, _CHANCE = range(4)


@inlined
def describe_user(model: RankingModel, work: Workspace, query: Query) -> None:
    globals_, context = with_vectors(model.globals)[0], with_vectors(work.context)[0]
    context.last = context.second = mean = filled(context.mean, 0.0)
    context.last_traits = traits = filled(context.last_traits, 0.0)
    depth, weight, summed = 0, 1.0, 1e-6
    for at in positions(query):
        if is_in_context(query, model.items, at):
            item = item_at(model, query.history[at].item)
            direction = direction_of(item.interest)
            mean += direction
            if depth < RECENT_ITEMS:
                its_traits = _traits(globals_, item, chance(globals_, item), traits)
                if depth == 0:
                    context.last, context.last_traits = direction, its_traits
                elif depth == 1:
                    context.second = direction
                traits += weight * its_traits
                summed, weight = summed + weight, weight * RECENT_FADE
            depth += 1
    context.mean, context.mean_traits = direction_of(mean), traits * (1 / summed)
    context.has_items = depth > 0
    # Someone who comes back follows their whole history more than its last few items.
    request = with_vectors(work.request)[0]
    is_returning = request.idle > VISIT_GAP
    context.scan_vector = (
        RETURNING_INTEREST * request.vector + context.mean if is_returning else request.vector
    )


@inlined
def describe(model: RankingModel, work: Workspace, candidates: Array) -> None:
    """Fill in the features of candidates from their numbers.

    It takes a few short passes, in which the processor can overlap one candidate with the next.
    """
    globals_, rows = with_vectors(model.globals)[0], with_vectors(candidates)
    for at in range(len(rows)):
        prefetch(model.items, rows[min(at + AHEAD, len(rows) - 1)].number)
        item = item_at(model, rows[at].number)
        # Before anything is written, so that the compiler works out the item's fading only once.
        its_chance = chance(globals_, item)
        _count_item(globals_, item, rows[at])
        rows[at].chance = its_chance
    for row in rows:
        row.traits = _traits(globals_, item_at(model, row.number), row.chance, row.traits)
    for row in rows:
        _count_evidence(model, work, row)
    for row in rows:
        _count_own_neighbours(model, work, row)
    for row in rows:
        row.counts = SCALE * log(maximum(row.counts, 0.0) + 1.0)
    for row in rows:
        _add_plain_features(model, work, row)


@inlined
def _count_evidence(model: RankingModel, work: Workspace, row: Row) -> None:
    context, item, found = work.context[0], item_at(model, row.number), known(work, row.number)
    _count_neighbours(context, found, row)
    _count_repeats(context, found, row)
    last, recent, whole = tag_overlap(work, item)
    row.tags_last, row.tags_recent, row.tags_all = 100 * last, 100 * recent, 100 * whole
    row.idle, row.history_length = work.request[0].idle / 600, context.history_length


@inlined
def _add_plain_features(model: RankingModel, work: Workspace, row: Row) -> None:
    globals_, context = with_vectors(model.globals)[0], with_vectors(work.context)[0]
    item, found = item_at(model, row.number), known(work, row.number)
    row.match = SCALE * total(with_vectors(work.request)[0].vector * item.interest)
    _compare(globals_, context, item, row)
    row.is_own, row.is_last = found.position > 0, found.position == 1
    row.own_match, row.own_trend = row.match * row.is_own, row.trend * row.is_own
    row.match, row.trend = row.match - row.own_match, row.trend - row.own_trend
    row.repeats *= REPEATS_SCALE
    row.is_disliked = found.usage & DISLIKED != 0
    row.is_returning, row.constant = work.request[0].idle > VISIT_GAP, 1


@inlined
def _count_item(globals_: Row, item: Row, row: Row) -> None:
    counts = faded_counts(globals_, item)
    row.count_50, row.count_550, row.count_6000 = lane(counts, 0), lane(counts, 1), lane(counts, 2)
    row.users = lane(counts, _LONGEST_HORIZON)
    row.age = (globals_.trend_clock - item.first_clock) / 100
    row.quiet = (globals_.trend_clock - item.trend_clock) / 100
    row.repeat_rate = 10 * min(item.repeaters, item.distinct_users) / (item.distinct_users + 3)


@inlined
def _count_neighbours(context: Row, found: Row, row: Row) -> None:
    recent, whole = found.share_recent * context.recent_weight, found.share_all * context.all_weight
    row.after_last, row.before_last = found.after_last, found.before_last
    row.after_recent, row.before_recent = found.after_recent, found.before_recent
    row.share_last, row.share_recent = 100 * found.share_last, 100 * recent
    row.share_all, row.second_hop = 300 * whole, 300 * found.second_hop
    row.lift_recent, row.lift_all = 0.1 * recent / row.chance, 0.1 * whole / row.chance


@inlined
def _count_own_neighbours(model: RankingModel, work: Workspace, row: Row) -> None:
    context, item = work.context[0], item_at(model, row.number)
    # The history's entries come first in `evidence`, so a place there gives the position too.
    places = looked_up(work.places[TAG_SLOTS - 1 : TAG_SLOTS + len(model.items)], item.neighbours)
    ages = context.own_entries + 1 - places
    own = weights(item) * maximum(minimum(minimum(places, ages), 1.0), 0.0)
    scale = 30 * unit_share(item)
    row.own_neighbours = scale * total(own)
    row.own_neighbours_recent = scale * total(own / maximum(ages, 1.0))


@inlined
def _count_repeats(context: Row, found: Row, row: Row) -> None:
    is_own, repeats = found.position > 0, found.usage & REPEATS
    row.repeats, row.position = repeats, found.position
    row.frequency = is_own * 100 * (1 + repeats) / (context.history_length + context.repeats + 1)
    row.own_repeat_rate = is_own * row.repeat_rate
    row.user_repeat_rate = is_own * 10 * context.repeats / (context.history_length + 1)


@inlined
def _compare(globals_: Row, context: Row, item: Row, row: Row) -> None:
    direction, traits = direction_of(item.interest), row.traits
    row.trend = SCALE * globals_.trend_power * (lane(traits, _CHANCE) - USUAL_LOG_CHANCE)
    row.rating_bias = SCALE * lane(traits, _BIAS)
    row.like_last = total(direction * context.last)
    row.like_second = total(direction * context.second)
    row.like_all = total(direction * context.mean)
    row.vector_length = SCALE * total(direction * item.interest)
    from_last = SCALE * context.has_items * (traits - context.last_traits)
    from_mean = SCALE * context.has_items * (traits - context.mean_traits)
    row.users_gap_last, row.age_gap_last = abs(lane(from_last, _USERS)), abs(lane(from_last, _AGE))
    row.users_gap, row.age_gap = abs(lane(from_mean, _USERS)), abs(lane(from_mean, _AGE))
    row.rating_gap, row.chance_gap = abs(lane(from_mean, _BIAS)), abs(lane(from_mean, _CHANCE))
    row.users_lead = lane(from_mean, _USERS)


@inlined
def _traits(globals_: Row, item: Row, its_chance: float, like: Vector) -> Vector:
    logs = with_lane(filled(like, 1.0), _USERS, 1 + lane(item.trend_counts, _LONGEST_HORIZON))
    logs = with_lane(logs, _AGE, 100 + max(globals_.trend_clock - item.first_clock, 0))
    logs = log(with_lane(logs, _CHANCE, its_chance))
    width = globals_.highest - globals_.lowest
    return with_lane(logs, _BIAS, min(max(8 * item.bias / width, -8), 8) if width > 0 else 0)


@inlined
def direction_of(vector: Vector) -> Vector:
    return vector * (float32(1) / math.sqrt(total(vector * vector) + float32(1e-6)))
