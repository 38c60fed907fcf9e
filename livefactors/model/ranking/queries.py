"""Readers' compiled entry points. Each leaves a list in its workspace, and returns its length.

All take the same arguments, so that one piece of Python serves them.
"""

import math

from livefactors.jit import Array, Row, inlined
from livefactors.model.kernel.intrinsics import prefetch
from livefactors.model.kernel.rng import fraction, hash64
from livefactors.model.kernel.vectors import total, with_vectors
from livefactors.model.ranking import candidates, context, features, heap, network
from livefactors.model.ranking.candidates import one_by_one, scan_first_stage, scanner, skimmer
from livefactors.model.ranking.tables import MOST_CANDIDATES, Query, RankingModel, Workspace

NEW_ITEM_USERS = 5  # an item is new until this many users have had it
NEWEST_ITEMS = 256  # this many of the latest arrivals are explored, besides those found by tags
_UNDATED = -1e10
FRESH_SECONDS = 30 * 86400.0  # at this age a new item is explored half as readily


@inlined
def append(work: Workspace, best: Array) -> int:
    """Add a heap's items to the list. Their scores are lowered, if need be, to keep it falling.

    Returns the list's length.
    """
    state, found = work.context[0], best[: heap.sort(best)]
    shift = 0.0
    if state.listed and len(found):
        shift = min(work.scores[state.listed - 1] - heap.score_of(found[0]), 0.0)
    for packed in found:
        work.numbers[state.listed] = heap.number_of(packed)
        score = heap.score_of(packed) + shift
        work.scores[state.listed] = min(score, work.scores[state.listed - 1]) if shift else score
        state.listed += 1
    return state.listed  # type: ignore[no-any-return]


@inlined
def room(work: Workspace) -> int:
    """How many more items the list may hold."""
    return work.request[0].length - work.context[0].listed  # type: ignore[no-any-return]


@inlined
def _ranker_score(model: RankingModel, work: Workspace, item: Row, number: int) -> float:
    work.candidates[MOST_CANDIDATES].number = number
    features.describe(model, work, work.candidates[MOST_CANDIDATES:])
    return network.score(model.layers, work.candidates, MOST_CANDIDATES, True)


@inlined
def _rating_score(model: RankingModel, work: Workspace, item: Row, number: int) -> float:
    return item.bias + total(with_vectors(work.request)[0].vector * item.factors)  # type: ignore[no-any-return]


@inlined
def _newness(model: RankingModel, work: Workspace, item: Row, number: int) -> float:
    if not item.published:  # it came with no time, so only its number tells its age
        return _UNDATED * (2 - number / (len(model.items) + 1))
    return item.published - model.globals[0].clock  # type: ignore[no-any-return]


@inlined
def _promise(model: RankingModel, work: Workspace, item: Row, number: int) -> float:
    """How well a new item suits the user. Chance plays a part, so that all get their turn."""
    if item.distinct_users >= NEW_ITEM_USERS:
        return -math.inf
    _, recent, whole = context.tag_overlap(work, item)
    age = max(model.globals[0].clock - item.published, 0.0)
    luck = 1 + fraction(hash64(work.context[0].last_item, number)) / 2
    return (recent + whole + 1e-6) * luck * (0.1 + 1 / (1 + age / FRESH_SECONDS))


_scan_ranker = scanner(one_by_one(_ranker_score, prefetch))
_scan_rating = skimmer(_rating_score)
_scan_newness = skimmer(_newness)
_scan_promise = scanner(one_by_one(_promise, prefetch))


def by_ranker(model: RankingModel, work: Workspace, query: Query) -> int:
    """Both stages. Past the candidates, the list goes on in the first stage's order."""
    state = work.context[0]
    context.begin(work, query, len(model.items))
    context.gather(work, query, model.items, model.tag_index)
    features.describe_user(model, work, query)
    if work.request[0].has_given:
        best = work.heap[: room(work)]
        _scan_ranker(model, work, query, best, query.given, False)
        return append(work, best)
    candidates.choose(model, work, query, True)
    best = work.heap[: min(work.request[0].length, state.candidates)]
    heap.clear(best)
    features.describe(model, work, work.candidates[: state.candidates])
    for at in range(state.candidates):
        score = network.score(model.layers, work.candidates, at, True)
        heap.offer(best, score, work.candidates[at].number)
    append(work, best)
    best = work.heap[: room(work)]
    scan_first_stage(model, work, query, best, query.given, True)
    return append(work, best)


def by_first_stage(model: RankingModel, work: Workspace, query: Query) -> int:
    """With a vector of zeros this is what is trending."""
    pool = model.sampler[0].pool[: model.sampler[0].pool_size]
    context.begin(work, query, len(model.items))
    with_vectors(work.context)[0].scan_vector = with_vectors(work.request)[0].vector
    best = work.heap[: room(work)]
    # The pool surely holds the very top, so a scan of it will do where that has plenty to spare.
    if not work.request[0].has_given and 0 < 4 * len(best) <= len(pool) // 4:
        spare = work.heap[: 4 * len(best)]
        scan_first_stage(model, work, query, spare, pool, False)
        if heap.is_filled(spare[0]):
            return min(append(work, spare), len(best))
    scan_first_stage(model, work, query, best, query.given, not work.request[0].has_given)
    return append(work, best)


def by_rating(model: RankingModel, work: Workspace, query: Query) -> int:
    """Scores leave out what is the same for all items, and are not clipped."""
    context.begin(work, query, len(model.items))
    best = work.heap[: room(work)]
    _scan_rating(model, work, query, best, query.given, not work.request[0].has_given)
    return append(work, best)


def by_newest(model: RankingModel, work: Workspace, query: Query) -> int:
    context.begin(work, query, len(model.items))
    everything = not work.request[0].has_given
    best = work.heap[: room(work)]
    _scan_newness(model, work, query, best, query.given, everything)
    return append(work, best)


def by_promise(model: RankingModel, work: Workspace, query: Query) -> int:
    """Items that few have tried, by how well their tags suit the user. It may be short."""
    count = len(model.items)
    context.begin(work, query, len(model.items))
    context.gather(work, query, model.items, model.tag_index)
    candidates.find_tagged(model, work)
    for number in range(max(count - NEWEST_ITEMS, 0), count):
        context.entry(work, number).visited = True
    numbers = (
        query.given if work.request[0].has_given else work.visited[: candidates.list_visited(work)]
    )
    best = work.heap[: room(work)]
    _scan_promise(model, work, query, best, numbers, False)
    return append(work, best)


def score_candidates(layers: Array, rows: Array) -> None:
    """For explanations, which score a candidate again with some of its features taken away."""
    for at in range(len(rows)):
        network.score(layers, rows, at, True)
