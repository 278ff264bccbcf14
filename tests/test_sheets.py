"""Sheets are read as they were saved, and come back as they came. openpyxl and csv are the independent readers."""

import csv
import datetime
import random
import shutil
from functools import cache

import openpyxl
import pytest
import simulated
from running import EXAMPLE, ROOT, run

from ps_tools.errors import PsError
from ps_tools.models.calibration import calibrate_records
from ps_tools.models.scoring import load_scorer, score_records
from ps_tools.records.fields import KNOWN_FIELDS, has_failed, without
from ps_tools.records.reading import Reader
from ps_tools.records.sheets.cells import cell_text
from ps_tools.records.writing import save_records

CASES, RELEASED = ROOT / "tests" / "cases", ROOT / "tests" / "released"
ABSTRACT = "We show that tides can be learned."
SUBMISSIONS = ROOT / "examples" / "submissions.csv"
RESULTS = ["model", "log_odds", "p_accept", "prediction"]


def read(path, **options):
    return list(Reader(**options).read([path]))


builtin = cache(load_scorer)


def scored(path, **options):
    scorer = builtin()
    records = score_records(Reader(retries=True, **options).read([path]), scorer)
    return list(calibrate_records(records, [card.calibration for card in scorer.cards]))


def write_csv(path, rows, separator=",", encoding="utf-8"):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    return path


def csv_rows(path, separator=","):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file, delimiter=separator))


def write_book(path, **worksheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in worksheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet.iter_rows() for cell in row if isinstance(cell.value, str)):
            cell.data_type = "s"
    book.save(path)
    return path


def book_rows(path):
    cells = list(openpyxl.load_workbook(path).active.iter_rows())
    assert not any(cell.data_type == "f" or cell.hyperlink for row in cells for cell in row)
    return [["" if cell.value is None else cell.value for cell in row] for row in cells]


@pytest.mark.parametrize(
    ("name", "ids", "first_title"),
    [
        ("cmt-headers.csv", "1", "Tide nets"),
        ("cp1252.csv", "1", "Café – nets"),
        ("utf16.csv", "1", "Café"),
        ("utf16.jsonl", "1", "a"),
        ("tabbed.txt", "0 1 2 3 4", "Tide 0"),
        ("keywords-as-header.csv", "1 2 3 4", "Tide nets"),
        ("abstract-as-header.csv", "1 2 3 4", "Tide nets"),
        ("preamble.csv", "1", None),
        ("error-column.csv", "1", "a"),
        ("pdf-link.csv", "1", "a"),
        ("numeric-ids.jsonl", "2401.10010 2401.1001", "t"),
    ],
)
def test_every_row_is_scored(name, ids, first_title):
    records = scored(CASES / name)
    assert [record["id"] for record in records] == ids.split()
    assert records[0].get("title") == first_title
    assert all(record["model"] == "builtin-abstract" for record in records)


@pytest.mark.parametrize("name", ["open-quote.csv", "open-quote.tsv"])
def test_an_open_quote_costs_its_own_line_alone(name):
    first, failed, *rest = read(CASES / name)
    assert failed["id"].endswith(":3") and "quote" in failed["error"]["message"]
    abstracts = {record["id"]: record["abstract"] for record in (first, *rest)}
    assert list(abstracts) == ["1", "3", "4", "5"] and abstracts["3"] == "We show birds."


def test_stray_quotes_never_swallow_a_row_or_move_an_abstract(tmp_path):
    rng = random.Random(0)
    for _ in range(200):
        separator = rng.choice(",;\t")
        titles = [rng.choice(["Nets", "Nets", '"Open', 'Disks of 5"', '"Why" matters', 'A "b" c']) for _ in range(6)]
        lines = [f"{n}{separator}{title}{separator}Abstract {n}." for n, title in enumerate(titles)]
        (tmp_path / "a.csv").write_text("\n".join([separator.join(["id", "title", "abstract"]), *lines]))
        records = read(tmp_path / "a.csv")
        assert [has_failed(record) for record in records] == [title == '"Open' for title in titles]
        for n, record in enumerate(records):
            assert has_failed(record) or (record["title"], record["abstract"]) == (titles[n], f"Abstract {n}.")


def test_a_file_of_open_quotes_is_refused_quickly(tmp_path):
    (tmp_path / "a.csv").write_text("id,title\n" + 'a","b\n' * 20_000)
    with pytest.raises(PsError, match=r"a\.csv:2: a quote"):
        read(tmp_path / "a.csv")


@pytest.mark.parametrize(
    "header",
    [
        "Paper ID|Paper Title|Abstract|Author Names|Status|Track Name",
        "#|Title|Abstract|Authors|Decision|Track #",
        "ID|Title|Abstract|Authors|Decision|Status",
        "number|title|abstract|authors|decision|forum_name",
        "Submission Number|Submission Title*|ABSTRACT:|Author(s)|Final Decision|Number",
    ],
)
def test_the_headers_of_exports_are_known_and_named_once(tmp_path, header, notes):
    rows = [
        ["Title", "Our venue"],
        [],
        header.split("|"),
        *[[n, "Tides", ABSTRACT, "A One", "Accept", "x"] for n in (7, 8)],
    ]
    for path in (write_csv(tmp_path / "a.csv", rows, ";"), write_book(tmp_path / "a.xlsx", Papers=rows)):
        notes.clear()
        record = read(path, remembers=True)[0]
        fields = [record[name] for name in ("id", "title", "abstract", "authors", "decision")]
        assert fields == ["7", "Tides", ABSTRACT, ["A One"], "Accept"]
        assert len(notes) == 1 and "row 3" in notes[0] and header.split("|")[0] in notes[0]


def test_a_sheet_without_titles_says_so(tmp_path, notes):
    notes.clear()
    read(write_csv(tmp_path / "a.csv", [["id", "Name of work", "abstract"], [1, "Tides", ABSTRACT]]), remembers=True)
    assert "no title column" in notes[0]


def test_a_text_paper_with_a_tabbed_table_is_still_a_paper(tmp_path):
    (tmp_path / "a.txt").write_text(f"Tide nets\n\n{ABSTRACT * 5}\n\nModel\tText\tRating\nOurs\t1\t2\n")
    assert "text" in read(tmp_path / "a.txt")[0]


def test_each_track_of_a_workbook_is_read_and_other_worksheets_are_named(tmp_path, notes):
    header = ["#", "Title", "Abstract"]
    path = write_book(
        tmp_path / "a.xlsx",
        Authors=[["Submission #", "First name"], [17, "Quillon"]],
        Main=[header, [17.0, "Tides", ABSTRACT]],
        Demos=[["Demos"], header, [18, "Songs", ABSTRACT]],
    )
    notes.clear()
    assert [record["id"] for record in read(path, remembers=True)] == ["17", "18"]
    assert "not read" in notes[-1] and "'Authors'" in notes[-1]


def test_ids_that_a_workbook_has_made_one_fail(tmp_path):
    rows = [["id", "title"], [2401.10010, "One"], [2401.1001, "Other"], [2401.10011, "Third"]]
    first, second, third = read(write_book(tmp_path / "a.xlsx", Papers=rows))
    assert "rows 2 and 3" in first["error"]["message"] and has_failed(second) and first["id"] != second["id"]
    assert third["id"] == "2401.10011"


def test_a_stray_cell_far_away_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "id", "x"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(PsError, match="XFD1048576"):
        read(tmp_path / "a.xlsx")


@pytest.mark.parametrize("suffix", ["xls", "ods"])
def test_other_workbooks_that_libreoffice_saved(suffix):
    fields = [without(record, ["sheet_row"]) for record in read(CASES / f"export.{suffix}")]
    assert fields == [{"id": "17", "title": "Café nets", "abstract": ABSTRACT, "rating": 5.5, "Sent": "2026-01-31"}]


def test_own_columns_come_back_first_and_unchanged_through_a_pipe(tmp_path):
    rendered = run("ps-render", CASES / "own-columns.csv").stdout
    assert "example.org" not in run("ps-score", "--fields", "abstract", given=rendered).stdout
    run("ps-score", "--calibrate", "-o", tmp_path / "out.csv", given=rendered)
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    header, row = csv_rows(tmp_path / "out.csv")
    assert [header[:7], row[:7]] == csv_rows(CASES / "own-columns.csv")
    assert header[7:11] == ["ps_model", *RESULTS[1:]]
    assert set(header[11:]) > {"p_calibrated", "base_rate", "ps_confidence", "warnings"}
    (record,) = read(tmp_path / "out.csv")
    assert (record["model"], record["Model"], record["Confidence"]) == ("builtin-abstract", "ResNet", "4")
    before = (tmp_path / "out.csv").read_bytes()
    run("ps-score", tmp_path / "out.csv", "--calibrate", "-o", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == before


def random_sheet(rng, typed):
    """With headers that are our own fields' names, and cells that a spreadsheet would run or reinterpret."""
    names = [*sorted(KNOWN_FIELDS - {"id", "title", "abstract", "text", "pdf"}), "Notes", "Notes", "", "=A1", "2024"]
    own = [rng.choice([name, name.title()]) for name in rng.sample(names, rng.randint(0, 6))]
    pieces = [
        "=",
        "+",
        "-",
        "@",
        "'",
        '"',
        ",",
        ";",
        "\t",
        "\n",
        " ",
        "a",
        "é",
        "3",
        "007",
        ".50",
        "N/A",
        "<r>",
        "</r>",
    ]

    def cell():
        if typed and rng.random() < 0.4:
            return rng.choice([-3, 0, 0.25, 1e-7, True, datetime.datetime(2026, 1, 31), datetime.time(9, 30)])
        return "".join(rng.choices(pieces, k=rng.randint(0, 5)))

    rows = [["Paper ID", "Title", "Abstract", *own]]
    for number in range(rng.randint(1, 5)):
        abstract = rng.choice([ABSTRACT, f" {ABSTRACT}\nSee https://example.org/a. ", ""])
        rows.append([f"00{number}", f"T{cell()}", abstract, *(cell() for _ in own)])
    order = rng.sample(range(len(rows[0])), len(rows[0]))
    return [[row[index] for index in order] for row in rows]


def never_run(cell):
    """Checks that a spreadsheet would not run the cell."""
    if cell.lstrip().startswith(("=", "+", "-", "@")):
        assert set(cell.strip()[1:]) <= set("0123456789.,"), cell
    return cell


@pytest.mark.parametrize("seed", range(4))
def test_any_csv_comes_back_cell_for_cell(tmp_path, seed):
    rng = random.Random(seed)
    for _ in range(40):
        rows, separator = random_sheet(rng, typed=False), rng.choice(",;\t")
        path = write_csv(tmp_path / "in.csv", rows, separator, rng.choice(["utf-8", "utf-16", "cp1252"]))
        out = tmp_path / ("out.tsv" if separator == "\t" else "out.csv")
        out.unlink(missing_ok=True)
        save_records(scored(path), out)
        for given, written in zip(rows, csv_rows(out, separator), strict=True):
            for cell, back in zip(given, map(never_run, written), strict=False):
                would_run = cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@"))
                assert back == cell or (would_run and back == f"'{cell}"), rows
            assert len(written) > len(given)


@pytest.mark.parametrize("seed", range(2))
def test_any_workbook_comes_back_cell_for_cell_through_json(tmp_path, seed):
    rng = random.Random(seed)
    for _ in range(25):
        rows = random_sheet(rng, typed=True)
        for name in ("pipe.jsonl", "out.xlsx"):
            (tmp_path / name).unlink(missing_ok=True)
        save_records(scored(write_book(tmp_path / "in.xlsx", Papers=rows)), tmp_path / "pipe.jsonl")
        save_records(read(tmp_path / "pipe.jsonl"), tmp_path / "out.xlsx")
        filled = [index for index in range(len(rows[0])) if any(row[index] != "" for row in rows)]
        written = book_rows(tmp_path / "out.xlsx")
        assert [[repr(row[index]) for index in filled] for row in written] == [
            [repr(row[index]) for index in filled] for row in rows
        ]


def test_a_csv_gives_a_workbook_its_numbers_and_keeps_the_rest_as_text(tmp_path):
    rows = [["id", "abstract", "a", "b", "c", "d"], ["2401.1001", ABSTRACT, "-3", "007", "5.50", "=1+1"]]
    save_records(scored(write_csv(tmp_path / "a.csv", rows)), tmp_path / "a.xlsx")
    header, row = book_rows(tmp_path / "a.xlsx")
    assert row[:6] == ["2401.1001", ABSTRACT, -3, "007", "5.50", "=1+1"]
    assert header[6:10] == RESULTS and isinstance(row[7], float)


def test_a_cell_too_long_for_excel_is_not_cut(tmp_path):
    records = [{"id": "a", "text": "é😀 1" * 20_000}, {"id": "b", "text": "Short."}]
    save_records(records, tmp_path / "a.xlsx")
    assert max(len(cell) for row in book_rows(tmp_path / "a.xlsx") for cell in row) <= 32_767
    assert [without(record, ["sheet_row"]) for record in read(tmp_path / "a.xlsx")] == records


def test_semicolons_and_decimal_commas_come_back(tmp_path):
    (record,) = scored(write_csv(tmp_path / "a.csv", [["id", "abstract", "Note"], [1, ABSTRACT, "5,5"]], ";"))
    save_records([record], tmp_path / "out.csv")
    assert csv_rows(tmp_path / "out.csv", ";")[1][4] == repr(record["log_odds"]).replace(".", ",")
    assert read(tmp_path / "out.csv")[0]["log_odds"] == record["log_odds"]


def test_a_failed_row_is_a_failure_to_measure_and_is_tried_again_once_mended(tmp_path):
    path = write_csv(tmp_path / "a.csv", [["id", "abstract"], [1, ABSTRACT], [2, ""]])
    save_records(scored(path), path)
    rows = csv_rows(path)
    assert rows[2][-1].startswith("failed (no_content): ") and has_failed(read(path)[1])
    rows[2][1] = ABSTRACT
    save_records(scored(write_csv(path, rows)), path)
    header, first, second = csv_rows(path)
    assert header == rows[0] and second[1:] == first[1:] and second[-1] == ""


def test_a_sheet_of_pdfs_finds_them_from_another_folder_and_follows_a_changed_one(tmp_path):
    shutil.copy(EXAMPLE, tmp_path / "a.pdf")
    out = tmp_path / "results" / "out.csv"
    save_records(scored(write_csv(tmp_path / "in.csv", [["#", "PDF"], [1, "./a.pdf"]])), out)
    row = dict(zip(*csv_rows(out), strict=True))
    assert (row["PDF"], row["ps_pdf"]) == ("./a.pdf", "../a.pdf") and row["ps_title"].startswith("Patient Replay")
    assert "text" not in row and read(out)[0]["title"] == row["ps_title"]
    simulated.write_paper(tmp_path / "a.pdf")
    save_records(scored(out), out)
    assert dict(zip(*csv_rows(out), strict=True))["ps_title"] == simulated.TITLE


def test_a_users_own_fields_in_jsonl_are_set_aside_and_not_lost():
    given = {"id": "a", "abstract": ABSTRACT, "error": 0.12, "model": "ResNet", "confidence": 4, "source": "N/A"}
    (record,) = run("ps-score", "--calibrate", given=[given]).records
    assert [record[f"{name}_original"] for name in ("error", "model", "confidence")] == [0.12, "ResNet", 4]
    assert (record["model"], record["source"]) == ("builtin-abstract", "N/A")


@pytest.mark.parametrize(
    "link", ["https://example.invalid/a.pdf", "/pdf/0a1b.pdf", "example.org/pdf?id=1", "yes", "N/A"]
)
def test_a_link_or_a_word_under_pdf_does_not_fail_an_abstract(tmp_path, link):
    path = write_csv(tmp_path / "a.csv", [["id", "abstract", "pdf"], [1, ABSTRACT, link], [2, ABSTRACT, "gone.pdf"]])
    linked, missing = scored(path)
    assert (linked["model"], linked["pdf"]) == ("builtin-abstract", link)
    assert missing["error"]["code"] == "missing_file"


def test_a_chairs_sorted_list(tmp_path):
    arguments = [SUBMISSIONS, "--calibrate", "--sort", "-p_calibrated", "--top", 2]
    run("ps-score", *arguments, "-o", tmp_path / "top.xlsx")
    best = sorted(scored(SUBMISSIONS), key=lambda record: -(record["p_calibrated"] or 0))[:2]
    assert [row[1] for row in book_rows(tmp_path / "top.xlsx")[1:]] == [record["title"] for record in best]
    by_title = run(
        "ps-score", CASES / "abstract-as-header.csv", "--sort", "paper title", "--fields", "Paper ID"
    ).records
    assert [record["Paper ID"] for record in by_title] == ["2", "3", "4", "1"]


def test_decisions_at_odds_with_themselves_and_lost_zeros_in_a_measurement():
    (result,) = run("ps-eval", CASES / "decisions.csv", "--resamples", 0).records
    assert (result["n"], result["accepts"], result["skipped"]) == (2, 1, 2)
    (result,) = run(
        "ps-eval", CASES / "zeros-scores.csv", "--labels", CASES / "zeros-labels.csv", "--resamples", 0
    ).records
    assert (result["n"], result["accepts"]) == (5, 3)


@pytest.mark.parametrize("name", ["scored.csv", "fused.tsv"])
def test_sheets_of_the_first_release_read_back(name):
    def filled(path):
        return [
            {key: value for key, value in record.items() if value is not None and key != "sheet_row"}
            for record in read(path)
        ]

    assert filled(RELEASED / name) == filled((RELEASED / name).with_suffix(".jsonl"))


def test_a_text_column_of_remarks_is_not_the_paper_and_a_result_is_found_by_its_header(tmp_path):
    rows = [["id", "Abstract", "Text", "confidence"], [1, read(SUBMISSIONS)[0]["abstract"], "see email", "high"]]
    (record,) = run(
        "ps-score", write_csv(tmp_path / "a.csv", rows), "--calibrate", "--fields", "model,ps_confidence"
    ).records
    assert record["model"] == "builtin-abstract" and 0 < record["ps_confidence"] < 1


def test_long_numbers_and_durations_read_as_a_spreadsheet_shows_them():
    assert [cell_text(cell) for cell in (1234567890123456.0, {"seconds": 108065.0})] == ["1234567890123456", "30:01:05"]
