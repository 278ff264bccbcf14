import csv
import json
import random

import pytest

from ps_tools.errors import PsError
from ps_tools.records import json_files
from ps_tools.records.atomic import atomic_file
from ps_tools.records.fields import parse_decision, parse_number, without
from ps_tools.records.inputs import with_labels
from ps_tools.records.reading import Reader
from ps_tools.records.sorting import sort_records
from ps_tools.records.text import decode
from ps_tools.records.writing import save_records

CLEAN = [{"id": "7", "title": "A, B", "rating": 5.5, "year": 2024, "authors": ["A One", "B Two"]}]


def read(tmp_path, name, content, **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [without(record, ["sheet_row"]) for record in Reader(**options).read([tmp_path / name])]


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
        ("a.csv", "Reference,Name\n1,x\n", "`map=`"),
        ("a.csv", "id,title,Title\n1,x,y\n", "two columns"),
        ("a.csv", "id,title\n1,x,y\n", r"a.csv:2: 3 cells"),
        ("a.csv", 'id,title\n1,"x\n2,y\n', "a.csv:2: a quote"),
        ("a.csv", "id,title\n1,ー\n".encode("shift_jis"), "UTF-8"),
        ("a.csv", b"PK\x03\x04", "is a workbook"),
        ("a.jsonl", '{"id": 1}\n[1]\n', "a.jsonl:2: a record must be"),
        ("a.jsonl", '{"a":' + "[" * 150 + "]" * 150 + "}", "nested"),
        ("a.jsonl", "[" * 100_000, "nested"),
        ("a.json", '[{"id": 1},\n{"id": }]', "a.json:2"),
        ("a.json", '[{"id": 1},', "cut short"),
        ("a.xlsx", "<?xml?>", "save it as .xlsx"),
        ("a.docx", "", "cannot read .docx"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_bad_files_name_their_cause(tmp_path, name, content, cause):
    with pytest.raises(PsError, match=cause):
        read(tmp_path, name, content, strict=True)


def test_a_mapped_column_must_exist(tmp_path):
    with pytest.raises(PsError, match="Paper ID"):
        read(tmp_path, "a.csv", "number,title\n1,x\n", columns={"id": "Paper ID"})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_every_kind_of_text_is_read_as_windows_saves_it(tmp_path, encoding):
    title = "Café – “nets”"
    files = {
        "a.csv": f"id,title\r\n1,{title}\r\n",
        "a.txt": f"id\ttitle\r\n1\t{title}\r\n",
        "a.json": f'[{{"id": 1, "title": "{title}"}}]',
        "a.jsonl": f'{{"id": 1, "title": "{title}"}}\r\n',
    }
    for name, content in files.items():
        assert read(tmp_path, name, content.encode(encoding)) == [{"id": "1", "title": title}]
    assert read(tmp_path, "a.md", f"# {title}\r\n".encode(encoding))[0]["text"] == f"# {title}\n"


def test_valid_utf8_is_never_taken_for_windows_text():
    rng = random.Random(0)
    for _ in range(300):
        text = "".join(
            rng.choices(["a", " ", "é", "×", "≥", "α", "’", "—", "Â", "charset=cp1252 ", "中"], k=rng.randint(1, 40))
        )
        assert decode(text.encode(), "a") == text


def test_numeric_ids_stay_as_typed(tmp_path):
    content = '{"id": 2401.10010, "rating": 5.50, "ranking": [2401.10010, 2401.1001, 17.0, 3]}\n{"id": 17.0}'
    expected = [{"id": "2401.10010", "rating": 5.5, "ranking": ["2401.10010", "2401.1001", "17", 3]}, {"id": "17"}]
    assert read(tmp_path, "a.jsonl", content) == read(tmp_path, "a.json", content) == expected
    assert read(tmp_path, "a.jsonl", '{"n": 1.10}', columns={"id": "n"}) == [{"id": "1.10"}]


def test_a_huge_json_is_refused_unless_it_has_a_record_a_line(tmp_path, monkeypatch):
    monkeypatch.setattr(json_files, "MAX_JSON_BYTES", 100)
    records = [{"id": str(number), "pages": [[]]} for number in range(20)]
    with pytest.raises(PsError, match=r"Save it as \.jsonl"):
        read(tmp_path, "a.json", json.dumps(records))
    save_records(records, tmp_path / "b.json.gz")
    assert list(Reader().read([tmp_path / "b.json.gz"])) == records


def test_labels_join_across_lost_zeros_unless_that_is_ambiguous():
    def joined(ids, labelled):
        labels = [{"id": name, "rating": rating} for rating, name in enumerate(labelled)]
        return [record.get("rating") for record in with_labels([{"id": name} for name in ids], labels)]

    assert joined(["007", "010", "100", "2401.10010"], ["7", "10", "100", "2401.1001"]) == [0, 1, 2, None]
    assert joined(["7", "07"], ["07", "7"]) == [1, 0]
    for ids, labelled in [(["007", "7"], ["7"]), (["7"], ["07", "007"])]:
        with pytest.raises(PsError, match="zeros"):
            joined(ids, labelled)


def test_a_repeated_label_adds_to_the_first_and_may_not_contradict_it():
    labels = [
        {"id": "a", "decision": "accept"},
        {"id": "a", "decision": "Oral", "rating": 8},
        {"id": "a", "year": 2024},
    ]
    assert list(with_labels([{"id": "a"}], labels)) == [{"id": "a", "decision": "accept", "rating": 8, "year": 2024}]
    for other in ({"rating": 3}, {"decision": "reject"}):
        with pytest.raises(PsError, match="two different"):
            list(with_labels([{"id": "a"}], [*labels, {"id": "a"} | other]))


def test_sorting_equals_pythons_own():
    rng = random.Random(0)
    records = [{"n": n, "a": rng.choice("xyZ"), "b": str(rng.randint(-12, 12))} for n in range(200)]
    last = [{"n": 200, "a": "zz"}, {"a": "a", "b": 99, "error": {"code": "x"}}]
    expected = sorted(records, key=lambda record: (record["a"].lower(), -int(record["b"])))
    assert list(sort_records(last[::-1] + records, ["a", "-b"])) == expected + last
    assert list(sort_records(last + records, ["-b"]))[-2:] == last
    with pytest.raises(PsError, match="cannot sort by `c`"):
        list(sort_records(records, ["c"]))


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
    read_back = [without(record, ["sheet_row"]) for record in Reader().read([tmp_path / f"out{suffix}"])]
    assert read_back == records
    if suffix == ".csv":
        with (tmp_path / "out.csv").open(newline="", encoding="utf-8-sig") as file:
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
    + [(value, None) for value in ("Withdrawn", "Desk Reject", "Accept (Workshop)", "", None, 2, "10", "acceptable?")]
    + [(value, True) for value in ("Accept (Oral - top 0.5%)", "ICLR 2024 poster", "Accept with minor revisions")]
    + [(value, None) for value in ("Poster nominee", "Accepted elsewhere", "Oral - dropped", "Poster (abgelehnt)")]
    + [(value, False) for value in ("Reject (not novel)", "Rejected (poster)", "Reject - not accepted")]
    + [(value, None) for value in ("Poster (Rejected)", "Talk - declined", "Accepted: No", "Accepted = 0", "Oral?")]
    + [
        (value, None)
        for value in ("Spotlight (not accepted)", "accept: false", "Rejected: No", "Reject, then accepted")
    ],
)
def test_decisions(typed, meaning):
    assert parse_decision(typed) is meaning


def test_numbers():
    assert parse_number("1" * 2_000_000 + "x") is None
    typed = ["5,5", " 1e2 ", "−3", "nan", "1,234.5", True, 10**400]
    assert list(map(parse_number, typed)) == [5.5, 100, -3, None, None, None, None]
