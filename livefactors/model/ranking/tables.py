"""The arrays that ranking reads, and the scratch space that it works in."""

from typing import Any, NamedTuple

import numpy as np

from livefactors.model.rows import ITEM_TAGS, NEIGHBOURS, RowArray

Array = Any  # as in `jit`, which the store must not import

POOL = 1024
"""How many of the most trending items the first stage scans."""
UNITS = 16
"""The ranker's width: two linear units, and then hidden ReLU units."""
CONTEXT_ITEMS = 48
"""The most items of a history whose neighbours and tags are gathered."""
MOST_CANDIDATES = 256
SCORES_A_VECTOR = 16
VISIT_GAP = 1800.0
"""A user who has been idle for more seconds than this is coming back."""
TAG_SLOTS = 1 << 18
"""Tags are hashed to numbers from 1 up to this, exclusive."""
TAG_MEMBERS = 31
"""How many of a tag's newest items can become candidates through it."""

COUNT_FEATURES = (
    # The item. These and all the others in this tuple enter as log(1 + x) / 2.
    "count_50",  # its trending count over the last 50 picks of the stream,
    "count_550",  # the last 550
    "count_6000",  # and the last 6,050
    "users",  # how many users have picked it
    "age",  # hundreds of picks since its first event
    "quiet",  # hundreds of picks since its own last one
    "repeat_rate",  # how often its users come back to it
    # Neighbours.
    "after_last",  # how often it came after the user's last item,
    "before_last",  # and before it
    "share_last",  # its share of that item's neighbours
    "after_recent",  # the same three for the user's recent items
    "before_recent",
    "share_recent",
    "share_all",  # its share of the neighbours of their whole context
    "lift_recent",  # the last two, over its chance of being picked by just anyone
    "lift_all",
    "second_hop",  # its share among the neighbours of the best neighbours
    "own_neighbours",  # the share of its own neighbours that the user has had
    "own_neighbours_recent",  # the same, with the latest counting most
    # Repeats. They are 0 unless the user has had the item.
    "repeats",  # how often they came back to it
    "position",  # its place in their history, from the latest
    "frequency",  # its share of their events
    "own_repeat_rate",  # `repeat_rate`
    "user_repeat_rate",  # how often they come back to any item
    # Tags, each weighted by its rarity.
    "tags_last",  # those that it shares with their last item,
    "tags_recent",  # their recent items
    "tags_all",  # and their whole context
    # The user.
    "idle",  # tens of minutes since their last event, by the stream's clock
    "history_length",
)
PLAIN_FEATURES = (
    "match",  # the dot product of the first stage, or 0 for the user's own item
    "trend",  # the rest of the first stage's score
    "own_match",  # the same two for their own items alone, which they mean less for
    "own_trend",
    "rating_bias",  # how well it is rated
    "like_last",  # the cosine of its vector to that of their last item,
    "like_second",  # the one before
    "like_all",  # and their context's mean
    "vector_length",  # which grows with the evidence for the vector
    "is_own",  # whether they have had it,
    "is_last",  # had it last,
    "is_disliked",  # and whether they disliked it
    "users_gap_last",  # how far its log of `users` is from that of their last item,
    "users_gap",  # and from their recent items' mean
    "users_lead",  # the same with its sign
    "age_gap_last",  # the same two for its log of `age`
    "age_gap",
    "rating_gap",  # how far its `rating_bias` is from their recent items' mean
    "chance_gap",  # the same for its log chance of being picked
    "is_returning",  # whether the user's last event was in an earlier visit
    "constant",
)
FEATURE_NAMES = COUNT_FEATURES + PLAIN_FEATURES
FEATURES = len(FEATURE_NAMES)

CANDIDATE = np.dtype(
    {name: ("f4", 4 * n) for n, name in enumerate(FEATURE_NAMES)}  # type: ignore[call-overload]
    | {
        "counts": (("f4", 32), 0),  # the count features as one vector, with a few lanes to spare
        "values": (("f4", FEATURES), 0),  # every feature
        "units": (("f4", UNITS), 4 * FEATURES),  # the ranker's activations
        # Until there are activations, their place holds two steps on the way to the features.
        "traits": (("f4", 4), 4 * FEATURES),
        "chance": ("f4", 4 * (FEATURES + 4)),
        "score": ("f4", 4 * (FEATURES + UNITS)),
        "number": ("i4", 4 * (FEATURES + UNITS + 1)),
        "is_picked": ("f4", 4 * (FEATURES + UNITS + 2)),  # in training
    }
)
EVIDENCE = np.dtype(
    [
        ("key", "i4"),  # an item's number, or -1 - tag
        ("position", "i4"),  # in the user's history, from 1 for the latest; 0 if it is not theirs
        ("usage", "u2"),  # of that history entry
        ("barred", "?"),  # the request excludes it
        ("visited", "?"),  # it is one of the newest items of the user's tags
        ("candidate", "i4"),  # its place among the candidates, from 1
        *[(f"{side}_{span}", "f4") for side in ("after", "before") for span in ("last", "recent")],
        *[(f"share_{span}", "f4") for span in ("last", "recent", "all")],
        ("second_hop", "f4"),
    ]
)
"""What a history says of one item or tag. The numbers are those of the features so named."""

LAYER = np.dtype(
    [
        ("served", "<f4", (UNITS,)),  # a moving average of `weights`, which lists are made with
        ("weights", "<f4", (UNITS,)),
        ("adagrad_sums", "<f4", (UNITS,)),
    ]
)
"""A feature's weight in each unit. One more row holds the units' weights in the score."""
SAMPLER = np.dtype(
    [
        ("examples", "<i8"),  # how many baskets the ranker has been shown
        ("wait", "<i8"),  # how many events are to pass before the next
        ("open_candidates", "<i8"),  # how many the open basket has, or 0 if there is none
        ("open_user", "<i8"),  # its user's `arrival`
        ("open_weight", "<f8"),
        ("pool_size", "<i8"),
        ("pool_hand", "<i8"),  # the place in the pool that was last considered for eviction
        ("pool", "<i4", (POOL,)),  # the numbers of about the most trending items
    ]
)
RANKER = np.dtype(
    [
        ("shape", "<i4", (2,)),  # FEATURES and UNITS, by which a reader knows the rest
        ("layers", LAYER, (FEATURES + 1,)),
        ("sampler", SAMPLER),
        ("candidates", "u1", ((MOST_CANDIDATES + 1) * CANDIDATE.itemsize,)),  # of the open basket
    ]
)
"""The `ranker` key. It ends after the last candidate that is in use."""
RANKER_HEAD = RANKER.itemsize - RANKER["candidates"].itemsize
"""The bytes before the candidates, which are all that a reader needs."""


class RankingModel(NamedTuple):
    globals: Array
    items: Array
    blank: Array
    """One item's row of zeros, which stands for any item that the model has not met."""
    layers: Array
    sampler: Array
    tag_index: Array
    """For each tag: how many items have it, and then the highest of their numbers."""

    @classmethod
    def of(
        cls, globals_: RowArray, items: RowArray, ranker: RowArray, tag_index: Array
    ) -> RankingModel:
        blank = np.zeros(1, items.dtype)
        return cls(globals_, items, blank, ranker["layers"][0], ranker["sampler"], tag_index)


class Query(NamedTuple):
    """Whom a list is for, and which items it may hold. An empty mask rules nothing out."""

    history: Array
    usages: Array
    hidden: Array
    allowed: Array
    barred: Array
    """Item numbers."""
    given: Array
    """The only item numbers to choose among, if the request `has_given`. -1 is an unknown item."""


class Workspace(NamedTuple):
    """Scratch space for one list at a time."""

    request: Array
    context: Array
    places: Array
    """Each tag's and then each item's place in `evidence`. Place 0 stays blank."""
    evidence: Array
    visited: Array
    candidates: Array
    block: Array
    """Items on their way into `heap`: first their numbers, and then packed with their scores."""
    block_scores: Array
    score_vectors: Array
    """The same memory, some scores to a row."""
    heap: Array
    gradients: Array
    numbers: Array
    """The list that was made, best first."""
    scores: Array

    @classmethod
    def sized(cls, factors: int, items: int, named: int, length: int) -> Workspace:
        """For lists of up to `length` items, whose history and request name `named` items."""
        entries = named + 2 * CONTEXT_ITEMS * (NEIGHBOURS + ITEM_TAGS) + 2 * POOL
        length += MOST_CANDIDATES
        return cls(
            np.zeros(1, _request(factors)),
            np.zeros(1, _context(factors)),
            np.zeros(TAG_SLOTS + items, np.int32),
            np.zeros(entries, EVIDENCE),
            np.zeros(entries, np.int32),
            np.zeros(MOST_CANDIDATES + 1, CANDIDATE),
            np.zeros(entries, np.int64),
            scores := np.zeros(POOL, np.float32),
            scores.view([("scores", "f4", (SCORES_A_VECTOR,))]),
            np.zeros(length, np.int64),
            np.zeros(FEATURES + 1, LAYER),
            np.zeros(length, np.int32),
            np.zeros(length, np.float32),
        )


def encode_ranker(ranker: RowArray) -> bytes:
    size = RANKER_HEAD + ranker["sampler"]["open_candidates"][0] * CANDIDATE.itemsize
    return ranker.view(np.uint8)[:size].tobytes()


def decode_ranker(stored: bytes, into: RowArray) -> bool:
    """False, with nothing changed, if it is a ranker of another shape."""
    if fits := stored.startswith(into["shape"].tobytes()) and len(stored) <= RANKER.itemsize:
        into.view(np.uint8).data[: len(stored)] = stored
    return fits


def new_tag_index() -> Array:
    return np.zeros((TAG_SLOTS, 1 + TAG_MEMBERS), np.int32)  # untouched pages take no memory


def _request(factors: int) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("vector", "f4", (factors,)),  # the user's interest, or their rating vector
            ("idle", "f8"),  # seconds since their last event
            ("length", "i8"),  # the most items to list
            ("include_seen", "?"),
            ("bought", "i1"),  # 1 for only what they bought, -1 for all but that, else 0
            ("has_given", "?"),
        ]
    )


def _context(factors: int) -> np.dtype[np.void]:
    vector = "f4", (factors,)
    return np.dtype(
        [
            # Set by `context.begin` and `gather`.
            ("last_item", "i8"),  # the number of the user's last item, or -1
            ("entries", "i8"),  # how much of `evidence` is in use
            ("own_entries", "i8"),  # how much of that, at its start, is the history, in order
            ("candidates", "i8"),  # how much of `candidates` is in use
            ("listed", "i8"),  # and of `numbers` and `scores`
            ("has_tags", "?"),
            ("history_length", "f4"),
            ("repeats", "f4"),  # the sum over the history
            ("recent_weight", "f4"),  # 1 over the total weight of the recent items,
            ("all_weight", "f4"),  # and of the whole context
            # Set by `features.describe_user`.
            ("last", *vector),  # the direction of their last item,
            ("second", *vector),  # of the one before
            ("mean", *vector),  # and of their context's mean
            ("last_traits", "f4", (4,)),  # the last item's log users, log age, bias and log chance
            ("mean_traits", "f4", (4,)),  # the same, averaged over their recent items
            ("scan_vector", *vector),  # what the first stage matches items with
            ("has_items", "f4"),
        ]
    )
