import math

import numpy as np
import pytest
from click.testing import CliRunner

from livefactors.cli.main import livefactors
from livefactors.events.batch import Batch
from livefactors.offline.evaluation.holdout import evaluate_holdout, split
from livefactors.offline.evaluation.streaming import evaluate_stream
from livefactors.offline.settings import TrainingSettings
from livefactors.serving import Recommender
from livefactors_producer.synthetic import generate
from tests.support.learning import LiveModel
from tests.support.models import InMemory, measures, rmse
from tests.support.synthetic import stars


def test_the_ranking_measures_are_those_of_the_recommenders_lists(redis_url, model):
    stream = next(generate(1500, users=100, items=200))
    stream.times[:] -= stream.times % 20  # so that there are baskets
    baskets = {}
    events = zip(stream.users.to_pylist(), stream.times, stream.items.to_pylist(), strict=True)
    for at, (user, time, item) in enumerate(events):
        baskets.setdefault((user, time), (at, set()))[1].add(item)
    live, reader = LiveModel(redis_url, model), Recommender(redis_url, model)
    gains, repeat_hits, learned = [], [], 0
    for (user, _), (at, items) in baskets.items():
        if at > 150:
            live.learn(stream[learned : (learned := at)])
            reader.refresh()
            served = [entry.item for entry in reader.recommend(user)]
            for item in items - {seen.item for seen in reader.history(user)}:
                gains.append(1 / math.log2(2 + served.index(item)) if item in served else 0)
            served = [entry.item for entry in reader.recommend(user, include_seen=True)]
            repeat_hits += [item in served for item in items]

    reported = measures(stream)
    assert len(gains) > 1.1 * reported["probes"] > 500
    assert reported["hit_rate_at_10"] == np.count_nonzero(gains) / len(gains) > 0.1
    assert reported["ndcg_at_10"] == pytest.approx(np.mean(gains))
    assert reported["repeats_hit_rate_at_10"] == pytest.approx(np.mean(repeat_hits))


def test_a_basket_is_ranked_before_any_of_it_is_learned():
    """Each order is a kit of five, chosen at random: only its first line gives the others away."""
    kits = np.random.default_rng(0).integers(100, size=2000)
    orders = np.repeat(np.arange(2000), 5)
    users, items = list(map(str, orders)), [f"{kit}-{part}" for kit in kits for part in range(5)]
    assert measures(Batch.of(users, items, times=1e9 + orders))["hit_rate_at_10"] < 0.05
    assert measures(Batch.of(users, items))["hit_rate_at_10"] > 0.7  # with no times, no baskets


def test_standard_errors_are_those_of_repeated_samples():
    runs = [measures(stars(4000, users=400, seed=seed), probes=500) for seed in range(12)]
    for name in ("hit_rate_at_10", "baseline_hit_rate_at_10"):
        reported = np.mean([run[f"{name}_se"] for run in runs])
        assert 0.5 < reported / np.std([run[name] for run in runs], ddof=1) < 2


def test_the_baselines_are_what_a_team_has_already():
    """Everyone buys their own staple daily. A fad lasts three weeks, and outsells all else."""
    days, users = np.divmod(np.arange(60 * 50), 50)
    items = np.where((users + days) % 2, np.char.add("own", users.astype(str)), days // 21)
    reported = measures(Batch.of(users.astype(str), items, times=1e9 + 86400 * days + users))
    assert reported["own_frequent_repeats_hit_rate_at_10"] > 0.95
    assert 0.45 < reported["best_sellers_repeats_hit_rate_at_10"] < 0.65
    assert reported["returning_probes"] == reported["probes"] == 100
    assert reported["best_sellers_returning_hit_rate_at_10"] > 0.8


def test_errors_are_those_of_predictions_made_before_learning_however_batched():
    stream = stars(5000, rated=0.5)
    predictions = InMemory().learn(stream)
    predictions[np.isfinite(predictions).argmax()] = np.nan  # the first rating is not scored
    pieces = [stream[start : start + 777] for start in range(0, 5000, 777)]
    reported = evaluate_stream(InMemory(), lambda: pieces, 5000, 2000).measures
    same = measures(stream)
    for name in ("rmse", "baseline_mae", "probes", "hit_rate_at_10", "ndcg_at_10_se"):
        assert reported[name] == same[name]
    assert reported["rmse"] == pytest.approx(rmse(predictions, stream.ratings))
    assert reported["mae"] == pytest.approx(np.nanmean(abs(predictions - stream.ratings)))


def test_probes_are_spread_over_the_stream():
    report = evaluate_stream(InMemory(), lambda: [stars(20_000)], 20_000, 200)
    assert 190 <= report.measures["repeats_probes"] <= 210
    first, *_, last = report.curves["Hit rate at 10"]
    assert 2000 < first.at < 3500 and last.at > 18_500


@pytest.mark.parametrize("seed", [None, 3])
def test_a_split_shares_out_every_event_once(seed):
    stream = stars(1000)
    parts = split(lambda: [stream[:333], stream[333:]], 1000, 0.2, seed)
    known, held = (Batch.concat(list(part())).times for part in parts)
    assert len(held) == 200
    assert sorted([*known, *held]) == stream.times.tolist()
    assert (known.max() < held.min()) == (seed is None)


def test_held_out_events_are_never_learned_and_epochs_count_each_event_once():
    stream, model = stars(), InMemory()
    strangers = Batch.of(["new", "u1"], ["i1", "new"], [3, 1e9])
    parts = lambda: [stream[:16_000]], lambda: [stream[16_000:], strangers]
    report = evaluate_holdout(model, *parts, TrainingSettings(epochs=20), 500, curves=True)
    assert (report.measures["events"], report.measures["scored_ratings"]) == (16_000, 4002)
    assert (report.measures["outliers"], model.user("new")["events"]) == (1, 0)
    first, *_, last = report.curves["RMSE"]
    assert last == (20, report.measures["rmse"], report.measures["baseline_rmse"])
    assert last.model < 0.97 * first.model


def test_training_until_converged_stops_by_itself():
    parts = split(lambda: [stars()], 20_000, 0.2, 0)
    training = TrainingSettings(until_converged=True)
    assert 10 < evaluate_holdout(InMemory(), *parts, training, 0, False).measures["epochs"] < 200


@pytest.fixture(scope="module")
def generated():
    return CliRunner().invoke(livefactors, ["generate", "--events", "5000"]).stdout


@pytest.fixture
def evaluate(offline_cli, generated):
    (offline_cli.folder / "events.csv").write_text(generated)
    return lambda *arguments, **more: offline_cli("evaluate", "events.csv", *arguments, **more)


@pytest.mark.parametrize("part", [(), ("--holdout", 0.2, "--epochs", 3), ("--test", "events.csv")])
def test_the_command_prints_a_table_and_draws_curves(evaluate, tmp_path, part):
    printed = evaluate(*part, "--plot", "curves.svg").stdout
    assert "RMSE" in printed and "biases alone" in printed and "nan" not in printed
    assert "biases alone" in (tmp_path / "curves.svg").read_text()


def test_what_cannot_be_measured_is_null(offline_cli):
    scored = offline_cli.json("evaluate", "-", input="user,item\nada,alien\n")
    assert (scored["clicks"], scored["rmse"], scored["hit_rate_at_10"]) == (1, None, None)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("--epochs 5", "--holdout 0.2"),
        ("--holdout 0.2 --test events.csv", "not both"),
        ("--holdout 0.00001", "no events"),
        ("--holdout 20", "--holdout"),
        ("--split random", "--holdout 0.2"),
        ("--plot curves.docx", ".png"),
        ("--plot nowhere/curves.png", "no folder"),
    ],
)
def test_choices_that_cannot_work_are_refused(evaluate, arguments, advice):
    result = evaluate(*arguments.split(), check=False)
    assert result.returncode == 1 and advice in result.stderr.splitlines()[-1]
