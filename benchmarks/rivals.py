"""The peers in quality. Each is scored at several settings, of which its best counts."""

import itertools
import tempfile
from collections.abc import Iterator

import numpy as np
import vowpalwabbit
from implicit.als import AlternatingLeastSquares
from river import optim, reco
from scipy import sparse

from livefactors.events.batch import Batch
from livefactors.offline.evaluation.probes import LIST_LENGTH
from livefactors.offline.evaluation.streaming import probe_positions

ALS_FITS, ALS_CONFIDENCE, ALS_RIDGE = 20, 3.0, 10.0


def _triples(ratings: Batch) -> list[tuple[str, str, float]]:
    columns = ratings.users.to_pylist(), ratings.items.to_pylist(), ratings.ratings.tolist()
    return list(zip(*columns, strict=True))


def river(ratings: Batch) -> Iterator[float]:
    models = []
    for bias_rate in (0.025, 0.05):
        models.append(reco.Baseline(optim.SGD(bias_rate)))
        for rate, size in itertools.product((0.01, 0.05), (0.03, 0.1)):
            start = optim.initializers.Normal(0, size, seed=73)
            steps = optim.SGD(bias_rate), optim.SGD(rate)
            models.append(reco.BiasedMF(10, *steps, latent_initializer=start))
    triples, truth = _triples(ratings), ratings.ratings
    for model in models:
        guesses = np.empty(len(triples))
        for n, (user, item, rating) in enumerate(triples):
            guesses[n] = model.predict_one(user, item)
            model.learn_one(user, item, rating)
        yield np.mean((guesses.clip(truth.min(), truth.max()) - truth) ** 2) ** 0.5


def vowpal_wabbit(ratings: Batch) -> Iterator[float]:
    settings = [f"-b 22 -l {2.0**power}" for power in range(-2, 2)]
    settings += [f"-b 18 -q ui --rank 10 --l2 0.001 --power_t 0 -l {n / 40}" for n in (1, 2)]
    with tempfile.NamedTemporaryFile("w") as file:
        for user, item, rating in _triples(ratings):
            print(rating, "|u", user, "|i", item, file=file)
        file.flush()
        for options in settings:
            with vowpalwabbit.Workspace(f"--quiet -d {file.name} {options}") as learner:
                yield (learner.get_sum_loss() / len(ratings)) ** 0.5


class Picks:
    """A stream with its ids numbered in order of arrival, probed where `evaluate` probes it."""

    def __init__(self, events: Batch) -> None:
        self.users = events.users.dictionary_encode().indices.to_numpy()
        self.items = events.items.dictionary_encode().indices.to_numpy()
        self.catalogue = int(self.items.max()) + 1
        self._hits: list[bool] = []

    def walk(self) -> Iterator[tuple[int, int, list[int], bool]]:
        """Each event's position and item, its user's earlier items, and whether to `judge` it."""
        histories = [[] for _ in range(self.users.max() + 1)]
        probed, self._hits, self._known = probe_positions(len(self.items), 10_000), [], 0
        for n, (user, item) in enumerate(zip(self.users, self.items.tolist(), strict=True)):
            novel = item not in histories[user]
            yield n, item, histories[user], novel and n in probed
            histories[user] += [item] * novel
            self._known = max(self._known, item + 1)

    def judge(self, scores: np.ndarray, item: int, history: list[int]) -> None:
        """A tie counts against the item."""
        ahead = scores[: self._known] >= scores[item]
        self._hits.append(item < self._known and ahead.sum() - ahead[history].sum() <= LIST_LENGTH)

    def hit_rate(self) -> float:
        return float(np.mean(self._hits))


def trending(picks: Picks) -> Iterator[float]:
    for half_life in (50, 300, 2000, 10_000):
        log_counts = np.full(picks.catalogue, -np.inf)
        for n, item, history, probed in picks.walk():
            if probed:
                picks.judge(log_counts, item, history)
            log_counts[item] = np.logaddexp2(log_counts[item], n / half_life)
        yield picks.hit_rate()


def co_visitation(picks: Picks) -> Iterator[float]:
    """What came after each of the user's latest items. Trending breaks ties."""
    for window in (3, 10, 20):
        fades = (window / (window + 2)) ** np.arange(window)
        after, counts = np.zeros((picks.catalogue,) * 2, np.float32), np.zeros(picks.catalogue)
        for n, item, history, probed in picks.walk():
            latest, growth = history[::-1][:window], 2 ** (n / 1000)
            if probed:
                scores = fades[: len(latest)] @ after[latest] + counts / growth / 1000
                picks.judge(scores, item, history)
            after[latest, item] += fades[: len(latest)]
            counts[item] += growth
        yield picks.hit_rate()


def als(picks: Picks) -> Iterator[float]:
    """Fitted afresh along the stream. The user is solved for at each probe."""
    shape = picks.users.max() + 1, picks.catalogue
    for n, item, history, probed in picks.walk():
        if n and n % (len(picks.items) // ALS_FITS) == 0:
            met = sparse.csr_matrix((np.ones(n), (picks.users[:n], picks.items[:n])), shape).sign()
            model = AlternatingLeastSquares(32, ALS_RIDGE, ALS_CONFIDENCE, random_state=0)
            model.fit(met, show_progress=False)
            vectors, tie_breaks = model.item_factors, met.getnnz(axis=0) * 1e-9
            shared = vectors.T @ vectors + ALS_RIDGE * np.eye(32)
        if probed:
            theirs = vectors[history]
            weighed = shared + (ALS_CONFIDENCE - 1) * theirs.T @ theirs
            taste = np.linalg.solve(weighed, ALS_CONFIDENCE * theirs.sum(axis=0))
            picks.judge(vectors @ taste + tie_breaks, item, history)
    yield picks.hit_rate()
