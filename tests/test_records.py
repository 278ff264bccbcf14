import csv
import random

import pytest

from ps_tools.errors import PsError
from ps_tools.records.atomic import atomic_file
from ps_tools.records.fields import parse_decision, parse_number
from ps_tools.records.reading import Reader
from ps_tools.records.writing import save_records

CLEAN = [{"id": "7", "title": "A, B", "rating": 5.5, "year": 2024, "authors": ["A One", "B Two"]}]


def read(tmp_path, name, content, **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(Reader(**options).read([tmp_path / name]))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'id,title,rating,year,authors\n7,"A, B",5.5,2024,A One; B Two\n'),
        ("a.CSV", '\ufeffID;Title;Rating;Year;Authors\r\n7;A, B;5,5;2024.0;"A One;B Two"\r\n;;;;\r\n'),
        ("a.csv", 'sep=,\nSubmissions, 2024\n\n id , title ,rating,year,authors,\n\n7, "A, B",5.5,2024,A One;B Two,'),
        ("a.tsv", "id\ttitle\trating\tyear\tauthors\n7\tA, B\t5.5\t2024\tA One; B Two\n"),
        ("a.jsonl", '\ufeff\r\n{"id":7,"title":"A, B","rating":5.5,"year":2024,"authors":["A One","B Two"]}\r\n\n'),
        ("a.json", '{\n"id":7,"title":"A, B","rating":5.5,\n"year":2024,"authors":["A One","B Two"]}'),
    ],
)
def test_files_as_people_save_them(tmp_path, name, content):
    assert read(tmp_path, name, content) == CLEAN


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "Number,Name\n1,x\n", "--map"),
        ("a.csv", "id,title,Title\n1,x,y\n", "two columns"),
        ("a.csv", "id,title\n1,x,y\n", r"a.csv:2: 3 cells"),
        ("a.csv", 'id,title\n1,"x\n2,y\n', "a.csv:2: the quotes"),
        ("a.csv", "id,title\n1,é\n".encode("cp1252"), "UTF-8"),
        ("a.jsonl", '{"id": 1}\n'.encode("utf-16"), "UTF-8"),
        ("a.jsonl", '{"id": 1}\n[1]\n', "a.jsonl:2: a record must be"),
        ("a.jsonl", '{"a":' + "[" * 150 + "]" * 150 + "}", "nested"),
        ("a.jsonl", "[" * 100_000, "nested"),
        ("a.json", '[{"id": 1},\n{"id": }]', "a.json:2"),
        ("a.json", '[{"id": 1},', "cut short"),
        ("a.xlsx", "", "cannot read .xlsx"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_bad_files_name_their_cause(tmp_path, name, content, cause):
    with pytest.raises(PsError, match=cause):
        read(tmp_path, name, content, strict=True)


def test_a_mapped_column_must_exist(tmp_path):
    with pytest.raises(PsError, match="Paper ID"):
        read(tmp_path, "a.csv", "number,title\n1,x\n", columns={"id": "Paper ID"})


def test_nan_is_read_as_missing(tmp_path):
    assert read(tmp_path, "a.jsonl", '{"rating": NaN, "x": 1e999}') == [{"rating": None, "x": None}]


def test_a_folder_gives_its_papers_in_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in" / "sub").mkdir(parents=True)
    for name in ("b.v2.PDF", "a.md", "sub/c.txt", "._a.pdf", "notes.jsonl"):
        (tmp_path / "in" / name).write_text("x")
    assert [record["id"].replace("\\", "/") for record in Reader().read(["in"])] == ["in/a", "in/b.v2", "in/sub/c"]


@pytest.mark.parametrize("suffix", [".jsonl", ".jsonl.gz", ".json", ".csv", ".tsv"])
def test_any_text_survives_a_round_trip_and_is_never_a_formula(tmp_path, suffix):
    rng = random.Random(0)
    texts = ["".join(rng.choices("=+-@'\",;\t\n aé", k=rng.randint(0, 6))).strip() + "x" for _ in range(300)]
    records = [{"id": text, "title": text, "log_odds": -1.5, "error": {"code": text}} for text in texts]
    records[-1] |= {"warnings": ["late; column"], "pdf": str(tmp_path / "a.pdf")}
    save_records(records, tmp_path / f"out{suffix}")
    assert list(Reader().read([tmp_path / f"out{suffix}"])) == records
    if suffix == ".csv":
        with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as file:
            assert not any(row["title"].startswith(("=", "+", "-", "@")) for row in csv.DictReader(file))


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_file(tmp_path / "a") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


@pytest.mark.parametrize(
    ("typed", "meaning"),
    [(value, True) for value in ("accept", "Accept (Poster)", "Accept: notable-top-5%", " ORAL", 1, "1", True, "TRUE")]
    + [(value, False) for value in ("REJECT", "Rejected", "not accepted", 0, 0.0, "false", False)]
    + [(value, None) for value in ("Withdrawn", "Desk Reject", "Accept (Workshop)", "", None, 2, "10", "acceptable?")],
)
def test_decisions(typed, meaning):
    assert parse_decision(typed) is meaning


def test_numbers():
    typed = ["5,5", " 1e2 ", "−3", "nan", "1,234.5", True, 10**400]
    assert list(map(parse_number, typed)) == [5.5, 100, -3, None, None, None, None]
