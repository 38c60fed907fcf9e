import gzip
import io
import json
import os
import random
import tempfile
import threading
import zipfile
from datetime import UTC, datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard

from livefactors.files.events import read_events
from livefactors.files.sql import open_database

EVENTS = [
    ("007", "Amélie", 4.5, 1700000000),
    ("7", "up", None, 1700000060.25),
    ("7", "42", 0, 1.8e9),
]
HEADER = "user,item,rating,timestamp\n"
ROWS = "007,Amélie,4.5,1700000000\n7,up,,1700000060.25\n7,42,0,1800000000\n"
CSV = HEADER + ROWS
OBJECTS = [
    {"user": "007", "item": "Amélie", "rating": 4.5, "timestamp": "2023-11-14T22:13:20Z"},
    {"user": 7, "item": "up", "type": "click", "timestamp": 1700000060250},
    {"item": 42.0, "user": "7", "rating": "0", "timestamp": 1800000000, "extra": [1]},
]
LINES = "".join(json.dumps(one) + "\n" for one in OBJECTS)


def parquet(**columns):
    output = io.BytesIO()
    pq.write_table(pa.table(columns), output)
    return output.getvalue()


def zipped(files):
    with zipfile.ZipFile(output := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return output.getvalue()


def workbook(*sheets):
    book = openpyxl.Workbook()  # Its first sheet stays empty.
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(output := io.BytesIO())
    return output.getvalue()


NAMES = HEADER.strip().split(",")
CELLS = [
    ["007", "Amélie", 4.5, datetime(2023, 11, 14, 22, 13, 20)],
    [7, "up", None, 1700000060.25],
    [7, 42, 0, 1.8e9],
]
FORMS = {
    "commas": CSV,
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", "|"),
    "double colons": CSV.replace(",", "::"),
    "spaces": CSV.replace(",", " "),
    "decimal commas": CSV.replace(",", ";").replace(".", ","),
    "padded": CSV.replace(",", " , "),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CSV.splitlines()),
    "windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old mac": CSV.replace("\n", "\r"),
    "mixed line ends": CSV.replace("\n", "\r\n", 2),
    "no last line end": CSV.rstrip(),
    "empty rows": "\n" + CSV.replace("\n", "\n\n  \n,,,\n,\n"),
    "title": "User ratings\nExported,today,,\n\n" + CSV,
    "sep line": "sep=,\n" + CSV,
    "trailing separators": CSV.replace("\n", ",\n"),
    "trailing separator in the header": CSV.replace("\n", ",\n", 1),
    "other names": "User ID,movieId,STARS,created_at\n" + ROWS,
    "joined parts": CSV.replace("7,up", HEADER + "7,up"),
    "database nulls": CSV.replace(",,", ",\\N,"),
    "out of order": HEADER + "".join(reversed(ROWS.splitlines(keepends=True))),
    "gzip": gzip.compress(CSV.encode()),
    "gzip in two members": gzip.compress(HEADER.encode()) + gzip.compress(ROWS.encode()),
    "zstd": zstandard.compress(CSV.encode()),
    "zip": zipped({"export/events.csv": CSV, "__MACOSX/._events.csv": b"\xff"}),
    "workbook": workbook([["Ratings"], [], NAMES, *CELLS]),
    "two sheets": workbook([NAMES, CELLS[0]], [NAMES, *CELLS[1:]]),
    "a sheet of notes": workbook([["Exported by", "ada"]], [NAMES, *CELLS]),
    "zipped workbook": zipped({"events.xlsx": workbook([NAMES, *CELLS])}),
    "indented objects": "\n".join(json.dumps(one, indent=2) for one in OBJECTS),
    "one object around all": json.dumps({"events": OBJECTS}, indent=2),
    "json lines": LINES,
    "packed json lines": gzip.compress(LINES.encode()),
    "json array": json.dumps(OBJECTS, indent=2),
    "parquet": parquet(
        user=pa.array([b"007", b"7", b"7"]),
        item=pa.array(["Amélie", "up", "42"]).dictionary_encode(),
        rating=pa.array([4.5, None, 0], pa.float32()),
        timestamp=[datetime.fromtimestamp(event[3], UTC) for event in EVENTS],
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_way_of_saving_gives_the_same_events(read, form):
    result = read(FORMS[form])
    assert result.events == EVENTS
    assert not result.reading.bad_count and not result.reading.questions


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_read_once_it_is_named(read, refusal, encoding):
    assert "--encoding" in refusal(CSV.encode(encoding))
    assert read(CSV.encode(encoding), encoding=encoding).events == EVENTS


def test_an_unusual_separator_is_read_once_it_is_named(read, refusal):
    assert "--separator" in refusal(CSV.replace(",", "~"))
    assert read(CSV.replace(",", "~"), separator="~").events == EVENTS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows"),
        ("\n \n", "no rows"),
        (HEADER, "no rows"),
        ("[]", "no JSON fields"),
        (b"PK\x03\x04sheet", "save it as CSV"),
        (gzip.compress(CSV.encode() * 50)[:-20], "Cannot read"),
        (FORMS["parquet"][:-20], "Cannot read"),
        (json.dumps(OBJECTS)[:-20], "Cannot read"),
        (zipped({"a.csv": CSV})[:-30], "as a zip archive"),
        (b"\xd0\xcf\x11\xe0sheet", "as a workbook"),
        ("Not a table\n", "--columns"),
        (ROWS + CSV, "row 1 looks like data"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_what_is_no_file_of_events_is_refused_by_name(refusal, content, cause):
    message = refusal(content)
    assert cause in message and "events-0" in message


def test_a_folder_of_parts_is_one_stream_with_the_columns_in_its_folder_names(read, tmp_path):
    folder = tmp_path / "export [*] 'final'"
    parts = {
        "type=view/part-0.csv": b"user,item,time\nada,up,30\n",
        "type=view/part-1.csv": b"",
        "type=view/.part-0.csv.crc": b"\xff",
        "type=skip/part-0.parquet": parquet(user=["bob"], item=["up"], time=[20]),
        "type=buy/part-0.parquet": parquet(user=[2**63 - 1], item=[5.0], time=[10]),
        "_SUCCESS": b"done",
    }
    for name, content in parts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    result = read(folder, types={"skip": "ignore", "buy": "3"})
    assert result.events == [(str(2**63 - 1), "5", None, 10), ("ada", "up", None, 30)]
    assert result.weights == [3, 1]


def test_wrong_paths_are_refused(refusal, tmp_path):
    assert "no file or folder" in refusal(tmp_path / "nowhere.csv")
    assert "holds no files" in refusal(tmp_path)
    (tmp_path / "a.csv").write_text(CSV)
    assert "twice" in refusal(tmp_path, tmp_path / "a.csv")


def test_a_named_pipe_is_read(read, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[FORMS["parquet"]], daemon=True).start()
    assert read(pipe).events == EVENTS


def test_nested_fields_can_be_named(read):
    nested = {"actor": [{"id": "ada"}], "item": ["up"], "about": [{"stars": 3}]}
    columns = {"user": "actor.id", "rating": "about.stars"}
    for content in (parquet(**nested), json.dumps({key: one for key, (one,) in nested.items()})):
        assert read(content, columns=columns).events == [("ada", "up", 3, 0)]
        (question,) = read(content, columns={"user": "actor.id"}).reading.questions.values()
        assert "rating=about.stars" in question.flags


def test_files_are_merged_by_time_and_ties_keep_their_order(read):
    rng = random.Random(0)
    rows = [(f"u{number}", "i", None, rng.randrange(1, 500)) for number in range(150_000)]
    halves = rows[:80_000], rows[80_000:]
    texts = [HEADER + "".join(f"{row[0]},i,,{row[3]}\n" for row in half) for half in halves]
    assert read(*texts).events == sorted(rows, key=lambda row: row[3])


def test_batches_can_be_read_again_and_nothing_is_left_on_disk(tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.chdir(scratch)
    (tmp_path / "a.csv").write_text(FORMS["out of order"])
    with read_events([tmp_path / "a.csv"]) as files:
        for size, lengths in ((2, [2, 1]), (5, [3])):
            assert [len(batch) for batch in files.batches(size)] == lengths
        assert not list(scratch.iterdir())


def test_duckdb_fetches_no_extension_and_spills_to_the_given_folder(tmp_path):
    with open_database(tmp_path) as database:
        settings = dict(database.sql("SELECT name, value FROM duckdb_settings()").fetchall())
    assert settings["autoinstall_known_extensions"] == "false"
    assert settings["temp_directory"].startswith(str(tmp_path))


def test_a_workbooks_errors_and_rounded_ids_are_bad_rows(read):
    rows = [["user", "item", "rating"], ["ada", 1, "#DIV/0!"], [8845298781299428018, 2, 3]]
    result = read(workbook([*rows, ["bob", 10**15 - 1, 4]]), encoding="utf-16", separator=";")
    assert result.events == [("bob", "9" * 15, 4, 0)]
    first, second = result.reading.bad_rows
    assert first.place.endswith("sheet 'Sheet1', line 2") and "lost digits" in second.reason


@pytest.mark.parametrize("start", ["", CSV])
def test_an_endless_line_is_refused_without_being_read_to_its_end(refusal, start):
    # The bytes at the end are not UTF-8, and would be refused as such.
    assert "line of over 2,000,000" in refusal((start + "a,b," * 1_000_000).encode() + b"\xff")


def test_a_json_array_may_be_one_long_line(read):
    assert len(read(json.dumps([{"user": "u" * 1000, "item": 1}] * 3000)).events) == 3000


def test_a_float_too_large_to_be_exact_is_no_id(read):
    result = read(parquet(user=["a", "b"], item=pa.array([7, 2.0**24 + 1], pa.float32())))
    assert result.column("item") == ["7"] and result.reading.bad_count == 1


def test_too_many_columns_are_refused(refusal):
    assert "over 5,000 columns" in refusal("user,item" + ",x" * 100_000 + "\n")


def test_quotes_can_be_plain_text(read, refusal):
    text = 'user\titem\nada\t"Heroes\nbob\t"Weird" Al\n'
    assert "--no-quotes" in refusal(text)
    assert read(text, quotes=False).column("item") == ['"Heroes', '"Weird" Al']
