"""Items that are like one item: picked with it, picked by the same kind of people, or tagged alike.

What few people have shown counts for little, so an item that one person has rated is like nothing.
"""

import math

from livefactors.jit import Row, inlined
from livefactors.model.kernel.intrinsics import prefetch
from livefactors.model.kernel.vectors import interest_or_factors, total, with_vectors
from livefactors.model.ranking import candidates, context, heap
from livefactors.model.ranking.candidates import item_at, one_by_one, scanner
from livefactors.model.ranking.features import direction_of
from livefactors.model.ranking.queries import append, room
from livefactors.model.ranking.tables import TAG_SLOTS, Query, RankingModel, Workspace
from livefactors.model.rows import NEIGHBOURS

HALF_TRUST_USERS = 5.0  # with this many users, what they show of an item counts for half
SECOND_HOP_WEIGHT = 1.0  # of shared neighbours, beside being a neighbour
VECTOR_WEIGHT = 0.12  # of the cosine between interest vectors
TAG_WEIGHT = 0.05  # of the cosine between tags, where both items have many users
COLD_TAG_WEIGHT = 0.3  # and where the one that is asked about has none


def similar(model: RankingModel, work: Workspace, query: Query) -> int:
    """The item is the query's history."""
    has_given = work.request[0].has_given
    context.begin(work, query, len(model.items))
    context.gather(work, query, model.items, model.tag_index)
    candidates.find_tagged(model, work)
    for found in work.evidence[1 : work.context[0].entries + 1]:
        found.visited |= found.key >= 0
    for number in model.sampler[0].pool[: model.sampler[0].pool_size]:
        context.entry(work, number).visited = True
    best = work.heap[: room(work)]
    numbers = query.given if has_given else work.visited[: candidates.list_visited(work)]
    for everything in (False, True):
        _scan(model, work, query, best, numbers, everything)
        if has_given or not len(best) or heap.is_filled(best[0]):
            break
    return append(work, best)


@inlined
def _likeness(model: RankingModel, work: Workspace, item: Row, number: int) -> float:
    found, subject_number = context.known(work, number), work.context[0].last_item
    subject, vector = item_at(model, subject_number), with_vectors(work.request)[0].vector
    # Both items' shares of the other, so that a best-seller is not like everything.
    returned = 0.0
    for slot in range(NEIGHBOURS):
        returned += (item.neighbours[slot] == subject_number + 1) * (
            item.before[slot] + item.after[slot]
        )
    returned *= context.unit_share(item)
    paired = (found.share_last + returned) / 4 + math.sqrt(found.share_last * returned) / 2
    behaviour = paired + SECOND_HOP_WEIGHT * found.second_hop
    behaviour += VECTOR_WEIGHT * total(vector * direction_of(interest_or_factors(item)))
    trust, own_trust = _trust(item), _trust(subject)
    tag_weight = own_trust * TAG_WEIGHT * trust + (1 - own_trust) * COLD_TAG_WEIGHT
    tags = context.tag_overlap(work, item)[0]
    if tags > 0:
        tags /= math.sqrt(_tag_weight(model, item) * _tag_weight(model, subject))
    return trust * behaviour + tag_weight * tags  # type: ignore[no-any-return]


@inlined
def _trust(item: Row) -> float:
    return item.distinct_users**2 / (item.distinct_users**2 + HALF_TRUST_USERS**2)  # type: ignore[no-any-return]


@inlined
def _tag_weight(model: RankingModel, item: Row) -> float:
    weight = 0.0
    for tag in item.tags:
        weight += 1 / (model.tag_index[tag % TAG_SLOTS, 0] + context.PRIOR_ITEMS) if tag else 0.0
    return weight


_scan = scanner(one_by_one(_likeness, prefetch))
