"""The rows in which a model is held, in memory and in Redis alike.

Each row starts with its public fields, which readers use. The learner's own fields follow.
A row of zeros is a user or an item that the model has not met. A pick is a click, or a
rating that is no dislike. The symbols are those of docs/model.md.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from livefactors.model.settings import ModelSettings

RowArray = NDArray[np.void]
Field = tuple[Any, ...]

HISTORY_LIMIT = 5000
"""A history holds at least this many of a user's latest items."""
HORIZONS = (50 * 11.0 ** np.arange(8)).astype(np.float32)
"""The numbers of events over which trending counts fade by a factor of e."""
CONTEXT = 8
"""How many of a user's latest picks shape their interest."""
NEGATIVES = 32
"""How many other items each pick is ranked against."""
RECENT_PICKS = 2048
"""How many of the stream's latest picks the negatives are drawn from."""
RANGE_BLOCKS = 64
"""How many of the latest blocks of ratings the range rests on."""
NEIGHBOURS = 32
"""How many neighbours an item keeps."""
ITEM_TAGS = 16
"""How many of an item's tags are learned from."""
CLOCK_VOTERS = 8
"""How many different users it takes to move the expiry clock."""

HISTORY_ENTRY = np.dtype([("item", "<i4"), ("rating", "<f4")])
USAGE = np.uint16
"""What a user has done with an item of their history: a count of repeats, and two marks."""
REPEATS, PURCHASED, DISLIKED = 0x3FFF, 0x4000, 0x8000
REPLACED = -1
"""In place of a count of stored entries: the history no longer extends the stored one."""
WHOLE_ROW, INTEREST_PART, NEIGHBOURS_PART, FACTORS_PART, IMPLICIT_PART = 1, 2, 4, 8, 16
"""Flags for what has changed in an item's row. The first covers the others."""
EXPIRED, RETURNED = 32, 64
"""Two more: since it was last stored the item has expired, or has come back from that."""
HAS_MORE, IS_UNAVAILABLE = np.uint64(1), np.uint64(2)
"""Bits of `fields_digest`: the item has a field other than `available: false`, and it has that."""

_F4, _F8, _I4, _I8, _U2 = "<f4", "<f8", "<i4", "<i8", "<u2"


class RowFormat:
    """The little-endian layout of every row, which depends on the fixed settings alone."""

    def __init__(self, settings: ModelSettings) -> None:
        self.public: dict[str, tuple[str, ...]] = {}
        vector = (_F4, (settings.factors,))
        per_horizon = (_F4, HORIZONS.shape)

        def ranking(*fields: Field) -> list[Field]:
            return list(fields) if settings.ranking else []

        self.globals = self._row(
            "globals",
            public=[
                ("clock", _F8),  # the stream's time, in epoch seconds
                ("mean", _F4),  # the mean rating, μ
                ("lowest", _F4),  # predictions are clipped from here
                ("highest", _F4),  # to here
                *ranking(
                    ("trend_floor", _F4),  # any item's chance of being picked, before its counts
                    ("trend_power", _F4),  # the weight of trending beside a user's interest
                    ("trend_clock", _I8),  # the time for trending, counted in picks
                    ("trend_horizons", *per_horizon),  # a copy of HORIZONS, for readers
                    ("trend_weights", *per_horizon),  # the weight of each horizon's count
                ),
            ],
            private=[
                # How many of each the model has met.
                *[(name, _I8) for name in ("ratings", "clicks", "users", "items", "outliers")],
                ("squared_error", _F8),  # the sum over ratings, each predicted before it is learned
                ("absolute_error", _F8),  # the same sum of absolute errors
                ("baseline_squared_error", _F8),  # the same for the biases-only baseline
                ("baseline_absolute_error", _F8),  # and its absolute errors
                ("ranking_probes", _I8),  # picks that were ranked against the negatives
                ("ranking_wins", _F8),  # the sum of the shares of negatives that they beat
                ("recent_ratings", _F8),  # this and the next five: the sums above, fading
                ("recent_squared_error", _F8),
                ("recent_absolute_error", _F8),
                ("recent_baseline_squared_error", _F8),
                ("recent_ranking_probes", _F8),
                ("recent_ranking_wins", _F8),
                ("scored_ratings", _I8),  # all but the first, which nothing could predict
                ("uncapped_squared_error", _F8),  # with outliers as they came
                ("uncapped_baseline_squared_error", _F8),  # the same for the baseline
                ("list_probes", _I8),  # sampled picks, new to their user, that a list was made for
                ("list_hits", _I8),  # how many of those the list's top ten held
                ("trending_hits", _I8),  # and trending's
                ("recent_list_probes", _F8),  # the same three, fading
                ("recent_list_hits", _F8),
                ("recent_trending_hits", _F8),
                ("visitors", _I8),  # how many are stored. `users` does not count them.
                ("expired_items", _I8),  # how many of `items` have expired
                ("expiry_clock", _F8),  # the stream's time, as far as many users bear it out
                ("user_cutoff", _F8),  # users last used before this have expired,
                ("visitor_cutoff", _F8),  # and visitors before this
                ("item_cutoff", _F8),  # that of the last round to expire all idle items
            ],
        )
        self.state = self._row(
            "state",
            public=[],
            private=[
                ("weight", _F8),  # the total weight of the ratings in the mean and variance
                ("mean", _F8),  # the mean rating, at full precision
                ("variance", _F8),  # the ratings' variance
                ("scale_number", _U2),  # how often the scale has changed; it may wrap round
                ("scale_lowest", _F8),  # the range as it was when this scale began
                ("scale_highest", _F8),  # and its other end
                ("largest_kept", _F8),  # the largest term that a row keeps from an earlier scale
                ("extremes", _F8, (2, RANGE_BLOCKS)),  # blocks' lowest ratings negated, and highest
                ("extreme_users", _I8, (2, RANGE_BLOCKS)),  # their users' `arrival`; 0 if empty
                ("block", _I8),  # the open block's place in those rings
                ("block_length", _F8),  # how many ratings it takes
                ("block_ratings", _F8),  # how many ratings it has had, a flood's discounted
                ("newcomer_shares", _F8, (2,)),  # newcomers' share of first clicks and ratings
                ("first_events", _F8, (2,)),  # how many events each share rests on
                ("clock_users", _I8, (3,)),  # the `arrival` of the last three users
                ("clock_times", _F8, (3,)),  # and their latest times
                ("user_prior", _F8),  # a new user's bias variance, in units of the noise
                ("item_prior", _F8),  # a new item's
                ("mood_prior", _F8),  # a faded mood's
                ("item_drift", _F8),  # the variance that an item's bias gains with each rating
                ("usual_popularity", _F8),  # the mean log popularity of rated items
                ("popularity_slope", _F8),  # the bias that each unit of popularity brings
                *ranking(
                    ("draws", _I8),  # negatives drawn so far
                    ("uniform_share", _F8),  # the long tail's mix: the share of any item at all
                    ("horizon_shares", *per_horizon),  # and each horizon's share
                    ("horizon_totals", _F8, HORIZONS.shape),  # all items' counts, summed
                    ("count_worths", *per_horizon),  # 1 / horizon_totals
                    ("top_shares", *per_horizon),  # each horizon's share in the top items' mix
                    ("round_counts", *per_horizon),  # what this round's picks add to `overlaps`
                    ("round_chances", *per_horizon),  # the chances that each horizon gave them
                    ("round_picks", _F8),  # how many they are
                    ("slope_size", _F8),  # the mean squared gradient of the top items' mix
                    ("overlaps", _F8, HORIZONS.shape * 2),  # Σ count_a × count_b over items
                    ("negative_adagrad_sums", _F4, (NEGATIVES,)),  # copies, kept side by side
                    ("negatives", _I4, (NEGATIVES,)),  # the item numbers in the pool
                    ("picks", _I4, (RECENT_PICKS,)),  # a ring of the latest picks' item numbers
                    ("run_user", _I8),  # the `arrival` of the latest pick's user
                    ("run_length", _I8),  # how many picks in a row were theirs
                ),
                ("expiry_start", _F8),  # when the expiry clock began; no row counts as older
                ("last_win", _F8),  # `globals.clock` when that clock last moved
                ("vote_lead", _I8),  # by how many votes those for moving that clock lead
                ("voted_time", _F8),  # the earliest of their times
                ("last_voter", _I8),  # the `arrival` of the latest of them
                ("voter_count", _I8),  # how many places of `voters` are taken
                ("voters", _I8, (CLOCK_VOTERS,)),  # the first few different ones
            ],
        )
        self.user = self._row(
            "user",
            public=[
                ("time", _F8),  # when `mood` was last brought up to date
                ("bias", _F4),  # b_u
                ("mood", _F4),  # a short-term bias, which fades
                ("implicit_count", _I4),  # |N(u)|: how many items are in `implicit_sum`
                ("factors", *vector),  # p_u
                ("implicit_sum", *vector),  # Σ y_j over N(u)
                *ranking(("interest", *vector)),  # what they will pick next
            ],
            private=[
                ("pending_steps", _F4),  # ratings since the deferred steps for y were applied
                ("events", _I8),  # their ratings and clicks
                ("arrival", _I8),  # the place of their first event in the stream: a unique number
                ("ratings", _F4),  # how many ratings they have given
                ("examples", _F4),  # how many of their events the ranker has learned from
                ("bias_variance", _F4),  # the Kalman variance of `bias`
                ("mood_variance", _F4),  # and of `mood`
                ("baseline", _F4),  # their bias in the biases-only baseline
                ("pending_decay", _F4),  # the deferred regularisation of each y in N(u)
                ("pending_gradient", *vector),  # the deferred step for each y in N(u)
                *ranking(
                    ("long_term_vector", *vector),  # the learned part of `interest`
                    ("long_term_adagrad_sum", _F4),  # its sum of squared gradients
                    ("picks", _F4),  # unused: it keeps stored rows' later fields in place
                    ("recent_dislikes", _F4),  # a fading count of their dislikes
                    ("draws_met", "<u4"),  # `state.draws` at their latest pick
                    ("recent", _I4, (CONTEXT,)),  # their latest picks' item numbers, newest first
                    ("recent_weights", "u1", (CONTEXT,)),  # in sixteenths; 0 is an empty slot
                ),
                ("scale_number", _U2),  # `state.scale_number` at their latest rating
                ("stale_entries", _U2),  # how much of their history is from an earlier scale
                ("last_time", _F8),  # the time of their latest event
                ("last_used", "<u4"),  # that time, or the expiry clock's if it was later
            ],
        )
        self.item = self._row(
            "item",
            public=[
                ("bias", _F4),  # b_i
                ("factors", *vector),  # q_i
                *ranking(
                    ("trend_counts", *per_horizon),  # its fading counts of picks
                    ("trend_clock", _I8),  # when those were last faded
                    ("interest", *vector),  # who will pick it
                ),
            ],
            private=[
                *ranking(
                    ("adagrad_sum", _F4),  # the sum of squared gradients of `interest`
                    ("last_picker", "<u4"),  # the low bits of its latest user's `arrival`
                ),
                ("events", _I8),  # its ratings and clicks
                ("distinct_users", _F4),  # how many users have had it, each by their credibility
                ("ratings", _F4),  # the same for the users who have rated it
                ("bias_variance", _F4),  # the Kalman variance of `bias`
                ("surprise", _F4),  # a fading mean of its residuals, which shows drift
                ("popularity_bias", _F4),  # the part of `bias` that popularity alone gives
                ("baseline", _F4),  # its bias in the biases-only baseline
                ("implicit", *vector),  # y_j
                ("excess_newcomers", _F4),  # how many more it has drawn than is usual
                ("scale_number", _U2),  # `state.scale_number` at its latest rating
                ("pairs", _U2),  # how often it has been paired since its weights last halved
                ("neighbours", _I4, (NEIGHBOURS,)),  # their numbers plus 1; 0 is an empty slot
                ("before", _U2, (NEIGHBOURS,)),  # the weight of each as picked before this item,
                ("after", _U2, (NEIGHBOURS,)),  # and after it
                ("published", _F8),  # its time of birth, or 0
                *ranking(
                    ("first_clock", _I8),  # `trend_clock` at its first event
                    ("repeaters", _F4),  # how many users have come back to it
                ),
                ("tags", _I4, (ITEM_TAGS,)),  # hashes of its catalogue's texts; any zeros are last
                ("fields_digest", "<u8"),  # a hash of its catalogue's fields, or 0 if it has none
                ("last_used", "<u4"),  # as for a user, by its latest event or record
            ],
        )
        self.scanned = np.dtype([("published", _F8), ("bias", _F4), ("factors", *vector)])
        """What lists by rating and by age read of every item, which readers keep side by side."""
        self.layout = layout_of(self.item)
        self.history = self._row("history", public=HISTORY_ENTRY.descr, private=[])

    def _row(self, name: str, public: list[Field], private: list[Field]) -> np.dtype[np.void]:
        self.public[name] = tuple(field[0] for field in public)
        row: np.dtype[np.void] = np.dtype(public + private)  # packed: no byte is left undefined
        return row


def layout_of(item: np.dtype[np.void]) -> str:
    """Tells apart the formats that code is compiled for, by their item rows."""
    return f"{len(item.names or ())} {item.itemsize}"


def item_spans(row: np.dtype[np.void]) -> list[tuple[int, int, int]]:
    """Each part's flag, with the bytes at which it starts and ends."""
    fields: Any = row.fields
    parts = [
        (INTEREST_PART, "interest", "adagrad_sum"),
        (NEIGHBOURS_PART, "pairs", "after"),
        (FACTORS_PART, "factors", "factors"),
        (IMPLICIT_PART, "implicit", "implicit"),
    ]
    return [
        (flag, fields[first][1], fields[last][1] + fields[last][0].itemsize)
        for flag, first, last in parts
        if first in fields
    ]


def are_expired(items: Any) -> Any:
    """Of one row or many, of items that the model has numbered."""
    return (items["last_used"] == 0) & (items["events"] == 0)


def are_zero(rows: RowArray) -> NDArray[np.bool_]:
    return np.asarray(rows.view(np.uint8).reshape(-1, rows.itemsize).max(axis=1) == 0)


def have_expired(globals_: np.void, users: Any, *, visitors: bool) -> Any:
    """Of one row or many. They count as absent, though they may still be stored."""
    return users["last_used"] < globals_["visitor_cutoff" if visitors else "user_cutoff"]
