"""How the ranker learns: rank for a sampled basket before any of it is learned, and then step.

The list is made before the basket counts for anything, so its hit rate is prequential. Its
candidates are kept, and stored, until the basket's last line has come.
"""

import math
from typing import NamedTuple

from livefactors.events.batch import OWN_TIME
from livefactors.jit import Array, Row, inlined
from livefactors.model.kernel import history, influence, scale
from livefactors.model.kernel.measures import measure_list
from livefactors.model.kernel.rng import fraction, hash64
from livefactors.model.kernel.tables import Events, Model
from livefactors.model.kernel.trending import chance
from livefactors.model.kernel.vectors import filled, with_vectors
from livefactors.model.ranking import candidates, context, features, network
from livefactors.model.ranking.tables import Query, RankingModel, Workspace

LIST_LENGTH = 10  # of the live hit rate
FIRST_GAP = 4  # at first there are this many events to an example
THINNING_EXAMPLES = 5500  # the gap has doubled after this many examples, and then grows ever faster
LONGEST_GAP = 512  # up to this, so that the live hit rate never stops
HALF_WEIGHT_EXAMPLES = 300  # after this many of one user's, their next counts for half


class Trainer(NamedTuple):
    """What a learner holds for the ranker's sake."""

    layers: Array
    sampler: Array
    in_pool: Array
    """A flag for each item."""
    tag_index: Array
    work: Workspace
    no_numbers: Array


@inlined
def model_of(model: Model, trainer: Trainer) -> RankingModel:
    """The model as a reader would see it now. Rows past the items so far are for later events."""
    items = model.items[: model.globals[0].items]
    blank = model.items[:0]  # no candidate is unknown
    return RankingModel(
        model.globals, items, blank, trainer.layers, trainer.sampler, trainer.tag_index
    )


@inlined
def observe(model: Model, trainer: Trainer, events: Events, n: int, user: Row, part: Row) -> None:
    """Call it just before event `n` is learned. `part` is its user's history slice."""
    sampler, number, time = trainer.sampler[0], events.items[n], events.times[n]
    has_time = events.flags[n] & OWN_TIME != 0
    is_later_line = has_time and user.events > 0 and user.last_time == time
    if sampler.open_candidates and not (is_later_line and user.arrival == sampler.open_user):
        _close(trainer)
    sampler.wait -= 1
    is_due = sampler.wait <= 0 and sampler.pool_size > 0 and not is_later_line
    if not (is_due or sampler.open_candidates) or not _is_liked(model, events, n):
        return
    if is_due and _has_turn(model, user):
        _open(model, trainer, user, part, number)
    for row in trainer.work.candidates[: sampler.open_candidates]:
        if row.number == number:
            row.is_picked = 1
    if sampler.open_candidates and not has_time:
        _close(trainer)


@inlined
def _is_liked(model: Model, events: Events, n: int) -> bool:
    globals_, state = with_vectors(model.globals)[0], with_vectors(model.state)[0]
    weight, rating = events.weights[n], events.ratings[n]
    if not math.isnan(rating):
        weight *= scale.interest_shown(globals_, state, rating)
    return bool(weight > 0)


@inlined
def _has_turn(model: Model, user: Row) -> bool:
    """A user who floods the stream gets no more than a fair share of the examples.

    One who is most of a young model gets fewer still, since the ranker's first steps last.
    """
    globals_, luck = model.globals[0], fraction(hash64(user.arrival, user.events))
    if not user.events:
        return True
    others = globals_.ratings + globals_.clicks - user.events
    return bool(luck < influence.fair_share(globals_, user) * min(others / user.events, 1.0))


@inlined
def _open(learner: Model, trainer: Trainer, user: Row, part: Row, number: int) -> None:
    """`number` is the basket's first item, and may be new to the model."""
    model, work, sampler = model_of(learner, trainer), trainer.work, trainer.sampler[0]
    (entries, usages), no_mask = history.of(learner, part), trainer.in_pool[:0]
    none = trainer.no_numbers
    query = Query(entries, usages, learner.expired, no_mask, none, none)
    request, globals_ = with_vectors(work.request)[0], model.globals[0]
    request.vector, request.include_seen = user.interest, True
    request.idle = max(globals_.clock - user.last_time, 0.0) if user.events else 0.0
    context.begin(work, query, len(model.items))
    context.gather(work, query, model.items, model.tag_index)
    features.describe_user(model, work, query)
    candidates.choose(model, work, query, False)
    features.describe(model, work, work.candidates[: work.context[0].candidates])
    for row in with_vectors(work.candidates)[: work.context[0].candidates]:
        row.units, row.score, row.is_picked = filled(row.units, 0.0), 0, 0

    picked = context.known(work, number if number < len(model.items) else -1)
    if not picked.position:
        is_hit = picked.candidate > 0 and _is_listed(model.layers, work, picked.candidate - 1)
        measure_list(globals_, is_hit, _is_trending(model, work, number))
    sampler.open_candidates = work.context[0].candidates
    sampler.open_user = user.arrival if user.events else globals_.ratings + globals_.clicks + 1
    sampler.open_weight = 1 / (1 + user.examples / HALF_WEIGHT_EXAMPLES)
    user.examples += 1
    sampler.examples += 1
    doublings = (sampler.examples / THINNING_EXAMPLES) ** 2
    sampler.wait = min(FIRST_GAP * 2 ** min(doublings, 30), LONGEST_GAP)


@inlined
def _close(trainer: Trainer) -> None:
    sampler = trainer.sampler[0]
    network.step(trainer.layers, trainer.work, sampler.open_candidates, sampler.open_weight)
    sampler.open_candidates = 0


@inlined
def _is_listed(layers: Array, work: Workspace, target: int) -> bool:
    """Whether a reader's list of items that are new to the user would hold the target."""
    its_score, better = network.score(layers, work.candidates, target, True), 0
    for at in range(work.context[0].candidates):
        if not work.candidates[at].is_own:
            better += network.score(layers, work.candidates, at, True) > its_score
            if better == LIST_LENGTH:
                return False
    return True


@inlined
def _is_trending(model: RankingModel, work: Workspace, number: int) -> bool:
    if number >= len(model.items) or not model.items[number].trend_clock:
        return False
    globals_, items = with_vectors(model.globals)[0], with_vectors(model.items)
    its_chance, better = chance(globals_, items[number]), 0
    for other in model.sampler[0].pool[: model.sampler[0].pool_size]:
        if chance(globals_, items[other]) > its_chance and not context.known(work, other).position:
            better += 1
            if better == LIST_LENGTH:
                return False
    return True
