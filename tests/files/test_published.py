"""Public data sets, exactly as their makers publish them."""

import pytest


@pytest.fixture
def published(data):
    return data / "as-published"


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("ml-100k.u.data", (100_000, 943, 1_682)),
        ("ml-100k.inter", (100_000, 943, 1_682)),
        ("ml-100k.parquet", (100_000, 943, 1_682)),
        ("ml-latest-small.ratings.csv", (100_836, 610, 9_724)),
    ],
)
def test_movielens(read, published, name, counts):
    users, items, ratings, times = zip(*read(published / name).events, strict=True)
    assert (len(ratings), len(set(users)), len(set(items))) == counts
    assert None not in ratings and list(times) == sorted(times) and times[0] > 8e8


def test_a_list_of_titles_is_refused(refusal, published):
    assert "'movieId', 'title', 'genres'" in refusal(published / "ml-latest-small.movies.csv")


@pytest.mark.parametrize(
    ("name", "separator"), [("movietweetings-10k.dat", "::"), ("filmtrust.txt", " ")]
)
def test_files_without_a_header(read, published, name, separator):
    rows = [line.split(separator) for line in (published / name).read_text().splitlines()]
    events = [
        (user, item, float(rating), sum(map(int, time))) for user, item, rating, *time in rows
    ]
    assert read(published / name).events == sorted(events, key=lambda event: event[3])


def test_deskdrop(read, refusal, published):
    path = published / "deskdrop-first-5000.csv"
    assert "'COMMENT CREATED' (117 rows)" in refusal(path)
    events = read(path, types={"comment created": "click"}).events
    rows = [line.split(",") for line in path.read_text().splitlines()[1:]]
    assert sorted(events) == sorted((row[3], row[2], None, int(row[0])) for row in rows)


def test_diginetica(read, published):
    path = published / "diginetica-sample.csv"
    by_user = read(path)
    assert "NA" not in by_user.column("user")
    assert len(by_user.events) + by_user.reading.bad_count == 12_391
    assert read(path, columns={"user": "session_id"}).column("rating") == [None] * 12_391


def test_taobao(read, refusal, published):
    path = published / "taobao-sample.csv"
    assert "--columns" in refusal(path)
    result = read(path, columns={"user": "1", "item": "2", "type": "4", "timestamp": "5"})
    assert set(result.column("rating")) == {None} and not result.reading.questions


def test_amazon(read, published):
    path = published / "amazon-magazines.csv"
    assert [question.guess for question in read(path).reading.questions.values()] == [True]
    result = read(path, columns={"item": "1", "user": "2", "rating": "3", "timestamp": "4"})
    assert all(user.startswith("A") for user in result.column("user"))
