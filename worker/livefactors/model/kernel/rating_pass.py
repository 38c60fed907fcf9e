"""The first pass over a batch: counts, histories and the rating model."""

import math

from livefactors.model.kernel import biases, factors, ratings, scale, traits
from livefactors.model.kernel.chance import fraction, scramble
from livefactors.model.kernel.history import LONGEST, make_room, remember
from livefactors.model.kernel.machine import Record, inlined, prefetch
from livefactors.model.kernel.tables import Events, Model
from livefactors.model.kernel.vectors import with_vectors

AHEAD = 6
SETTLE_STEPS = 32
CLICK_STEP = 0.25
EVENTS_HEARD = 3000
REPEATS_HEARD = 100


def learn_ratings(model: Model, events: Events, first: int, free: int) -> tuple[int, int]:
    """Learn from event `first` on, until the events or the room for histories run out.

    `free` is where the unused entries start. Returns the next values of both.
    """
    rules, users, items = model.rules[0], with_vectors(model.users), with_vectors(model.items)
    globals_, state = with_vectors(model.globals)[0], with_vectors(model.state)[0]
    if not globals_.items:
        biases.begin(state)
    for n in range(first, len(events.users)):
        if free + LONGEST > len(model.entries):
            return n, free
        _look_ahead(model, events, n)
        number, rating, time = events.items[n], events.ratings[n], events.times[n]
        user, item, shelf = users[events.users[n]], items[number], model.shelves[events.users[n]]
        is_rating = not math.isnan(rating)
        if is_rating:
            events.predictions[n] = ratings.predict(globals_, user, item)
            rating = ratings.judge(globals_, state, user, item, rating, events.predictions[n])
            events.interests[n] *= scale.interest_shown(globals_, rating)
        else:
            globals_.clicks += 1
        bits = scramble(rules.seed, globals_.ratings + globals_.clicks)
        _count(rules, globals_, user, item, time, bits)
        scale.advance_clock(globals_, state, user, time)
        model.changed[number] = True

        free = make_room(model.entries, shelf, free)
        age, earlier = remember(model.entries, shelf, number, rating)
        history = model.entries[shelf.start : shelf.start + shelf.length]
        if rules.implicit and age >= user.implicit_count:
            factors.enter_implicit_sum(user, items, history)
        novel = age == LONGEST
        heard = _is_heard(user, novel or (is_rating and math.isnan(earlier)), bits)
        events.novel[n], events.heard[n] = novel, heard
        item.audience += novel and heard

        if is_rating and rules.adaptive:
            counts = heard and math.isnan(earlier)
            biases.prepare(state, user, item, time)
            if rules.biased and not math.isnan(earlier):
                biases.replace_rating(item, rating - earlier)
            ratings.learn_adaptively(rules, globals_, state, user, item, rating, counts)
            user.ratings += 1
            item.ratings += counts
            if counts:
                unit = scale.spread(state)
                ratings.replay(rules, globals_, user, items, model.changed, history, unit)
        elif is_rating:
            ratings.learn_by_the_book(rules, globals_, user, item, rating, rules.rate)
            user.ratings += 1
            item.ratings += 1
        if rules.traits and globals_.ratings:
            traits.describe(state, item, scale.spread(state))
        if rules.implicit:
            user.pending_steps += 1 if is_rating else CLICK_STEP
            if user.pending_steps >= SETTLE_STEPS or not rules.adaptive:
                factors.settle_implicit(user, items, model.changed, history)
    return len(events.users), free


@inlined
def _look_ahead(model: Model, events: Events, n: int) -> None:
    if n + 2 * AHEAD < len(events.users):
        prefetch(model.shelves, events.users[n + 2 * AHEAD])
        shelf = model.shelves[events.users[n + AHEAD]]
        prefetch(model.entries, shelf.start + shelf.length)
        prefetch(model.users, events.users[n + AHEAD])
        prefetch(model.items, events.items[n + AHEAD])


@inlined
def _count(
    rules: Record, globals_: Record, user: Record, item: Record, time: float, bits: int
) -> None:
    if not user.events:
        globals_.users += 1
        user.arrival, user.time = globals_.ratings + globals_.clicks, time
        factors.begin_user(rules, user, scramble(bits, 0))
    if not item.events:
        globals_.items += 1
        factors.begin_item(rules, item, scramble(bits, 1))
    user.events += 1
    item.events += 1


@inlined
def _is_heard(user: Record, is_news: bool, bits: int) -> bool:
    """Past some number of events, a user's next is ever less likely to affect anyone else."""
    return bool(fraction(bits) * user.events < (EVENTS_HEARD if is_news else REPEATS_HEARD))
