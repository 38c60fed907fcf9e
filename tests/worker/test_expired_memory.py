"""What expires gives its memory back: in Redis, in the learner and in readers."""

import sys

import numpy as np
import psutil
import pytest

from livefactors import Recommender
from livefactors.events.batch import Batch
from livefactors.store.expired import scan_expired
from livefactors.store.memory import memory_by_part
from livefactors_worker.sweep import Sweep
from tests.support.learning import LiveModel
from tests.support.servers import NO_PERSISTENCE, RedisServer
from tests.support.visits import DAY, START, crowd, with_people

VISITORS, STORIES = 500, 70  # in a week


def week(number):
    """One-visit visitors, who read that week's stories."""
    times = START + 7 * DAY * (number + np.arange(VISITORS) / VISITORS)
    stories = [f"story-{number}-{n * STORIES // VISITORS}" for n in range(VISITORS)]
    names = [f"cookie-{number}-{n}" for n in range(VISITORS)]
    records = Batch.of_items(new := sorted(set(stories)), ['{"desk":"sport"}'] * len(new), times[0])
    visits = with_people(Batch.of(names, stories, times=times), [None] * VISITORS, names)
    return Batch.concat([records, visits])


def test_three_years_of_visitors_and_news_leave_memory_level(tmp_path):
    with RedisServer(tmp_path / "redis", config=NO_PERSISTENCE) as server:
        live = LiveModel(server.url, "news", keep_items="14d").restart(10**9)
        sweep, years = Sweep(live.store, live.learner, visitors=True), []
        for year in range(3):
            held = []
            for number in range(52 * year, 52 * (year + 1)):
                live.learner.learn(week(number))
                sweep.keep_pace()
                held.append(live.commit().learner.users.nbytes)
            memory = memory_by_part(live.store)
            years.append((sum(memory.values()) - memory["change_logs"], max(held)))
    (first, first_held), _, (last, last_held) = years
    assert last - 2 * 52 * STORIES * 150 < 1.1 * first  # an id takes under 150 bytes
    assert last_held < 1.1 * first_held


def test_a_backlog_scans_redis_for_newcomers_and_not_for_events(redis_url, model, monkeypatch):
    scans = []
    monkeypatch.setattr(
        "livefactors_worker.sweep.scan_expired",
        lambda *args, **named: scans.append(found := scan_expired(*args, **named)) or found,
    )
    live = LiveModel(redis_url, model, keep_users="1d")
    live.learn(Batch.concat([crowd(0), crowd(1), crowd(2)]))
    sweep = Sweep(live.store, live.learner, visitors=False)
    for hour in range(20):
        live.learner.learn(crowd(2 + hour / 24))
        sweep.keep_pace()
    assert sweep.is_due()
    assert not scans

    newcomers = [f"new-{n}" for n in range(300)]
    live.learner.learn(Batch.of(newcomers, ["tent"] * 300, times=START + 3 * DAY))
    sweep.keep_pace()
    assert len(scans) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems take pages back lazily")
def test_expired_items_give_their_pages_back(redis_url, model):
    def resident():
        return psutil.Process().memory_info().rss

    ids = list(map(str, range(30_000)))
    live = LiveModel(redis_url, model, keep_items="1d")
    live.learn(Batch.concat([Batch.of(["ada"] * len(ids), ids, times=START), crowd(0)]))
    with Recommender(redis_url, model) as reader:
        reader.refresh()
        before, size = resident(), len(ids) * live.learner.format.item.itemsize
        for step in range(7):
            live.learn(crowd(5 + step / 1000))
            reader.refresh()
        assert live.learner.globals["expired_items"] == len(ids)
        assert before - resident() > 1.3 * size  # more than either could give alone
