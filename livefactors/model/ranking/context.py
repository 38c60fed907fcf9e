"""What a user's history says of other items: their neighbours, and the tags that they hold.

Only items with evidence are visited, so that a list costs the same in a catalogue of any size.
"""

import math

from numpy import float32, uint64

from livefactors.jit import Array, Row, inlined
from livefactors.model.kernel.intrinsics import clear
from livefactors.model.kernel.neighbours import UNIT, weights
from livefactors.model.kernel.vectors import total
from livefactors.model.ranking import heap
from livefactors.model.ranking.tables import CONTEXT_ITEMS, TAG_SLOTS, Query, Workspace
from livefactors.model.rows import DISLIKED, NEIGHBOURS, PURCHASED, REPEATS

LATEST_ITEMS = 16  # the context has each of this many latest items, and an even sample of the rest
REACH = 200  # how far back in the history that sample goes
RECENT_FADE = 0.75  # an item's weight among the recent ones, beside that of the next more recent
ALL_FADE = 0.99  # the same in the whole context
PRIOR_PAIRS = 5.0  # shares are shrunk as if an item had this many more pairs, with nothing
PRIOR_ITEMS = 5.0  # a tag weighs 1 / (its items + this)
HOP_ITEMS = 16  # how many of the best neighbours have their own neighbours gathered


@inlined
def known(work: Workspace, key: int) -> Row:
    """The evidence for an item's number or a `tag_key`. It is blank if there is none."""
    return work.evidence[work.places[uint64(TAG_SLOTS + key)]]


@inlined
def entry(work: Workspace, key: int) -> Row:
    """The same, to be written to. It is done with no branch, which would be hard to predict."""
    context, place = work.context[0], work.places[uint64(TAG_SLOTS + key)]
    context.entries += place == 0
    place = work.places[uint64(TAG_SLOTS + key)] = place if place else context.entries
    work.evidence[uint64(place)].key = key
    return work.evidence[uint64(place)]


@inlined
def tag_key(tag: int) -> int:
    """A key that no item has. It is its own inverse."""
    return -1 - tag


@inlined
def begin(work: Workspace, query: Query, items: int) -> None:
    """Forget the last list, and note which items are the user's own or are barred."""
    context = work.context[0]
    for place in range(1, context.entries + 1):
        work.places[TAG_SLOTS + work.evidence[place].key] = 0
        clear(work.evidence, place)
    context.entries = context.candidates = context.listed = context.repeats = 0
    context.has_tags = False
    context.history_length = len(query.history)
    context.last_item = query.history[-1].item if len(query.history) else -1
    for at in range(len(query.history)):
        if 0 <= query.history[at].item < items:  # a reader's history may be newer than its items
            own = entry(work, query.history[at].item)
            own.position, own.usage = len(query.history) - at, query.usages[at]
        context.repeats += query.usages[at] & REPEATS
    context.own_entries = context.entries
    for number in query.barred:
        entry(work, number).barred = True


@inlined
def is_eligible(work: Workspace, query: Query, number: int) -> bool:
    """With `&` and `|`, since branches on what a user has had would be hard to predict."""
    request, found = work.request[0], known(work, number)
    is_bought = found.usage & PURCHASED != 0
    is_wanted = (request.bought == 0) | (is_bought == (request.bought > 0))
    is_wanted &= request.include_seen | (found.position == 0)
    return is_wanted & (not found.barred) & _passes_masks(query, number)  # type: ignore[no-any-return]


@inlined
def _passes_masks(query: Query, number: int) -> bool:
    at = uint64(number)  # -1 is then past every mask's end
    is_hidden = at < uint64(len(query.hidden)) and query.hidden[at]
    return (not is_hidden) & (at >= uint64(len(query.allowed)) or query.allowed[at])  # type: ignore[return-value]


@inlined
def is_in_context(query: Query, items: Array, at: int) -> bool:
    """Whether an entry of the history is one of the at most `CONTEXT_ITEMS` that are used."""
    older = min(len(query.history), REACH) - LATEST_ITEMS
    stride = max(-(-older // (CONTEXT_ITEMS - LATEST_ITEMS)), 1)
    if len(query.history) - at > LATEST_ITEMS and at % stride:
        return False
    return 0 <= query.history[at].item < len(items) and not query.usages[at] & DISLIKED


@inlined
def positions(query: Query) -> range:
    """The places in the history that the context is drawn from, the latest first."""
    return range(len(query.history) - 1, max(len(query.history) - REACH, 0) - 1, -1)


@inlined
def gather(work: Workspace, query: Query, items: Array, tag_index: Array) -> None:
    context, recent, whole = work.context[0], 1.0, 1.0
    recent_total = whole_total = 1e-6
    for at in positions(query):
        if is_in_context(query, items, at):
            item, is_last = items[query.history[at].item], recent == 1
            times = math.sqrt(1 + (query.usages[at] & REPEATS))
            _add_neighbours(work, item, len(items), is_last, recent, whole * times)
            _add_tags(work, item, tag_index, is_last, recent, whole)
            recent_total, whole_total = recent_total + recent, whole_total + whole
            recent, whole = recent * RECENT_FADE, whole * ALL_FADE
    context.recent_weight, context.all_weight = 1 / recent_total, 1 / whole_total
    _add_second_hop(work, items)


@inlined
def unit_share(item: Row) -> float:
    """The share of an item's neighbours that a stored weight of 1 stands for."""
    return 1 / (total(weights(item)) + UNIT * PRIOR_PAIRS)


@inlined
def affinity(context: Row, found: Row) -> float:
    """One number for how strongly the context points to an item or a tag."""
    return found.share_recent * context.recent_weight + found.share_all * context.all_weight  # type: ignore[no-any-return]


@inlined
def tag_overlap(work: Workspace, item: Row) -> tuple[float, float, float]:
    """The weight of the tags that an item shares with the last item, the recent ones and all."""
    context, last, recent, whole = work.context[0], 0.0, 0.0, 0.0
    for tag in item.tags:
        if not tag:
            break
        found = known(work, tag_key(tag % TAG_SLOTS))
        last, recent = last + found.share_last, recent + found.share_recent
        whole += found.share_all
    return last, recent * context.recent_weight, whole * context.all_weight


@inlined
def _add_neighbours(
    work: Workspace, item: Row, count: int, is_last: bool, recent: float, whole: float
) -> None:
    scale, unit = float32(UNIT * unit_share(item)), float32(1 / UNIT)
    recent, whole = float32(recent), float32(whole)  # type: ignore[assignment]
    for slot in range(NEIGHBOURS):
        if 0 < item.neighbours[slot] <= count:
            found = entry(work, item.neighbours[slot] - 1)
            after, before = item.after[slot] * unit, item.before[slot] * unit
            share = (after + before) * scale
            if is_last:
                found.after_last, found.before_last, found.share_last = after, before, share
            found.after_recent += recent * after
            found.before_recent += recent * before
            found.share_recent += recent * share
            found.share_all += whole * share


@inlined
def _add_tags(
    work: Workspace, item: Row, tag_index: Array, is_last: bool, recent: float, whole: float
) -> None:
    for tag in item.tags:
        if not tag:
            break
        found = entry(work, tag_key(tag % TAG_SLOTS))
        work.context[0].has_tags = True
        rarity = 1 / (tag_index[tag % TAG_SLOTS, 0] + PRIOR_ITEMS)
        found.share_last += rarity * is_last
        found.share_recent += rarity * recent
        found.share_all += rarity * whole


@inlined
def _add_second_hop(work: Workspace, items: Array) -> None:
    context, best, size = work.context[0], work.heap[:HOP_ITEMS], uint64(0)
    for found in work.evidence[context.own_entries + 1 : context.entries + 1]:
        work.block[size] = heap.pack(affinity(context, found), found.key)
        size += uint64((found.key >= 0) & (found.share_all > 0))
    heap.clear(best)
    heap.offer_all(best, work.block[:size])
    for packed in best:
        if heap.is_filled(packed):
            item = items[heap.number_of(packed)]
            scale = heap.score_of(packed) * unit_share(item)
            for slot in range(NEIGHBOURS):
                if 0 < item.neighbours[slot] <= len(items):
                    weight = item.after[slot] + item.before[slot]
                    entry(work, item.neighbours[slot] - 1).second_hop += scale * weight
