"""The first stage: the items that are worth the ranker's time. Every source is listed here."""

import math
from collections.abc import Callable

from numpy import float32, int64, uint64

from livefactors.jit import Array, Row, inlined
from livefactors.model.kernel import intrinsics
from livefactors.model.kernel.trending import chance
from livefactors.model.kernel.vectors import log, total, with_vectors
from livefactors.model.ranking import heap
from livefactors.model.ranking.context import (
    affinity,
    entry,
    is_eligible,
    known,
    tag_key,
    tag_overlap,
)
from livefactors.model.ranking.tables import (
    POOL,
    SCORES_A_VECTOR,
    TAG_MEMBERS,
    Query,
    RankingModel,
    Workspace,
)
from livefactors.model.rows import REPEATS

FROM_NEIGHBOURS = 64  # how many candidates each source gives, at most
FROM_FIRST_STAGE = 64
FROM_TAGS = 24
FROM_OWN = 24  # this many of the user's latest items, and as many again of their most repeated
BEST_TAGS = 6  # how many of the user's tags are searched for items
AHEAD = 16  # how many rows ahead a scan prefetches

ItemScorer = Callable[[RankingModel, Workspace, Row, int], float]
"""Takes an item's row and its number."""
Scorer = Callable[[RankingModel, Workspace, Array, Array], None]
"""Takes items' numbers, and an array to put their scores in."""
Scan = Callable[[RankingModel, Workspace, Query, Array, Array, bool], None]
"""`scan(model, work, query, best, numbers, everything)` fills the heap `best` from `numbers`, or
from every item, with eligible items that are not candidates yet."""


@inlined
def choose(model: RankingModel, work: Workspace, query: Query, may_scan_all: bool) -> None:
    """Own items never take the place of others, so one example trains lists with and without."""
    _add_neighbours(work, query)
    _add_first_stage(model, work, query, may_scan_all)
    if work.context[0].has_tags:
        _add_tagged(model, work, query)
    if work.request[0].include_seen:
        _add_own(model, work, query)


@inlined
def add(work: Workspace, number: int) -> None:
    context, found = work.context[0], entry(work, number)
    if not found.candidate:
        work.candidates[context.candidates].number = number
        context.candidates += 1
        found.candidate = context.candidates


@inlined
def item_at(model: RankingModel, number: int) -> Row:
    return with_vectors(model.items)[number] if number >= 0 else with_vectors(model.blank)[0]


def one_by_one(score: ItemScorer, prefetch: Callable[[Array, int], None]) -> Scorer:
    """`prefetch` loads what `score` reads of a row."""

    @inlined
    def score_all(model: RankingModel, work: Workspace, numbers: Array, scores: Array) -> None:
        for number in numbers[:AHEAD]:
            prefetch(model.items, number)
        for at in range(len(numbers)):
            prefetch(model.items, numbers[uint64(min(at + AHEAD, len(numbers) - 1))])
            scores[at] = score(model, work, item_at(model, numbers[at]), numbers[at])

    return score_all


@inlined
def _chance(model: RankingModel, work: Workspace, item: Row, number: int) -> float:
    return chance(with_vectors(model.globals)[0], item)


_chances = one_by_one(_chance, intrinsics.prefetch_first_stage)


@inlined
def _first_stage_scores(
    model: RankingModel, work: Workspace, numbers: Array, scores: Array
) -> None:
    """In three short passes, in which the processor can overlap one item with the next."""
    _chances(model, work, numbers, scores)
    for some in with_vectors(work.score_vectors)[: -(-len(numbers) // SCORES_A_VECTOR)]:
        some.scores = model.globals[0].trend_power * log(some.scores)
    vector = with_vectors(work.context)[0].scan_vector
    for at in range(len(numbers)):
        scores[at] += total(vector * item_at(model, numbers[at]).interest)


def scanner(score: Scorer) -> Scan:
    """Scores only the items that are eligible."""

    @inlined
    def scan(
        model: RankingModel,
        work: Workspace,
        query: Query,
        best: Array,
        numbers: Array,
        everything: bool,
    ) -> None:
        heap.clear(best)
        count = len(model.items) if everything else len(numbers)
        # A pass for each step, and so no branch that would wait for a score.
        for first in range(0, count if len(best) else 0, POOL):
            block, size = work.block, uint64(0)
            for at in range(uint64(first), uint64(min(first + POOL, count))):
                block[size] = int64(at) if everything else numbers[at]
                size += uint64(_is_open(work, query, block[size]))
            block, scores = block[:size], work.block_scores
            score(model, work, block, scores)
            for at in range(size):
                is_listed = scores[at] > -math.inf
                block[at] = heap.pack(scores[at], block[at]) if is_listed else heap.EMPTY
            heap.offer_all(best, block)

    return scan


def skimmer(score: ItemScorer) -> Scan:
    """For a score that costs less than the test of eligibility, which few items then reach."""

    @inlined
    def scan(
        model: RankingModel,
        work: Workspace,
        query: Query,
        best: Array,
        numbers: Array,
        everything: bool,
    ) -> None:
        heap.clear(best)
        count = len(model.items) if everything else len(numbers)
        bar = -math.inf
        for left in range(count if len(best) else 0, 0, -1):  # the newest first
            number = left - 1 if everything else numbers[left - 1]
            found = float32(score(model, work, item_at(model, number), number))
            if found >= bar and _is_open(work, query, number):
                heap.offer(best, found, number)  # type: ignore[arg-type]
                bar = heap.score_of(best[0]) if heap.is_filled(best[0]) else bar

    return scan


scan_first_stage = scanner(_first_stage_scores)


@inlined
def find_tagged(model: RankingModel, work: Workspace) -> None:
    """Mark as `visited` the newest items of the user's strongest tags."""
    context, best = work.context[0], work.heap[:BEST_TAGS]
    heap.clear(best)
    for found in work.evidence[1 : context.entries + 1]:
        if found.key < -1:
            heap.offer(best, affinity(context, found), tag_key(found.key))
    for packed in best:
        if heap.is_filled(packed):
            members = model.tag_index[heap.number_of(packed)]
            for number in members[1 : 1 + min(members[0], TAG_MEMBERS)]:
                entry(work, number).visited = True


@inlined
def list_visited(work: Workspace) -> int:
    """Put the numbers of the items so marked in `work.visited`, and return how many there are."""
    count = 0
    for found in work.evidence[1 : work.context[0].entries + 1]:
        if found.visited:
            work.visited[count] = found.key
            count += 1
    return count


@inlined
def _is_open(work: Workspace, query: Query, number: int) -> bool:
    return is_eligible(work, query, number) & (known(work, number).candidate == 0)  # type: ignore[no-any-return]


@inlined
def _is_fresh(work: Workspace, query: Query, found: Row) -> bool:
    return (found.position == 0) & _is_open(work, query, found.key)  # type: ignore[no-any-return]


@inlined
def _add_all(work: Workspace, best: Array) -> None:
    for packed in best:
        if heap.is_filled(packed):
            add(work, heap.number_of(packed))


@inlined
def _add_neighbours(work: Workspace, query: Query) -> None:
    context, best, size = work.context[0], work.heap[:FROM_NEIGHBOURS], uint64(0)
    for found in work.evidence[1 : context.entries + 1]:
        strength = affinity(context, found) + found.second_hop
        work.block[size] = heap.pack(strength, found.key)
        size += uint64(found.key >= 0 and (strength > 0) & _is_fresh(work, query, found))
    heap.clear(best)
    heap.offer_all(best, work.block[:size])
    _add_all(work, best)


@inlined
def _add_first_stage(
    model: RankingModel, work: Workspace, query: Query, may_scan_all: bool
) -> None:
    """The best of the trending pool, or of all items where a filter leaves too few of that."""
    request, best, sampler = work.request[0], work.heap[:FROM_FIRST_STAGE], model.sampler[0]
    include_seen, request.include_seen = request.include_seen, False
    for everything in (False, True):
        scan_first_stage(model, work, query, best, sampler.pool[: sampler.pool_size], everything)
        if heap.is_filled(best[0]) or not may_scan_all:
            break
    request.include_seen = include_seen
    _add_all(work, best)


@inlined
def _add_tagged(model: RankingModel, work: Workspace, query: Query) -> None:
    find_tagged(model, work)
    best = work.heap[:FROM_TAGS]
    heap.clear(best)
    for found in work.evidence[1 : work.context[0].entries + 1]:
        if found.visited and _is_fresh(work, query, found):
            item = model.items[found.key]
            _, recent, whole = tag_overlap(work, item)
            heap.offer(best, (recent + whole) * (1 + item.distinct_users) ** 0.25, found.key)
    _add_all(work, best)


@inlined
def _add_own(model: RankingModel, work: Workspace, query: Query) -> None:
    best, latest = work.heap[:FROM_OWN], 0
    heap.clear(best)
    for at in range(len(query.history) - 1, -1, -1):
        number = query.history[at].item
        if 0 <= number < len(model.items) and is_eligible(work, query, number):
            if latest < FROM_OWN:
                add(work, number)
                latest += 1
            else:
                heap.offer(best, (query.usages[at] & REPEATS) + at / len(query.history), number)
    _add_all(work, best)
