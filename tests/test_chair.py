"""A chair's job: an export and a folder of PDFs in, one workbook out, and each of its pieces alone."""

import json
import random
import shutil
from itertools import combinations, pairwise
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
import pytest
import simulated
from python_calamine import CalamineWorkbook
from running import EXAMPLE, FULL_EXAMPLE, make, run, save
from xlsxwriter import Workbook

import ps_tools as ps
from ps_tools.errors import PsError
from ps_tools.papers.same_paper import alike_pairs, are_drafts, phrase_sketch
from ps_tools.ranking.core.consistency import is_like_chance

HEADERS = ["Paper ID", "Paper Title", "Abstract", "Mean score", "rank"]


def write_sheet(path, rows, headers=HEADERS):
    with Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        for number, row in enumerate([headers, *rows]):
            sheet.write_row(number, 0, row)
    return path


def read_sheet(path):
    headers, *rows = CalamineWorkbook.from_path(str(path)).get_sheet_by_index(0).to_python()
    assert len(set(headers)) == len(headers)
    assert not any(str(cell).startswith(("[", "{")) for row in rows for cell in row)
    return [dict(zip(headers, row, strict=True)) for row in rows]


def kinds(record):
    return {finding["kind"]: finding["message"] for finding in record["violations"]}


def words(seed, count=120):
    rng = random.Random(seed)
    return " ".join("".join(rng.choices("bdfgklmnprstaeiou", k=6)) for _ in range(count))


@pytest.fixture
def conference(tmp_path):
    """Seven rows. The first two share a PDF, the third has another paper's, the fourth a broken one, and the rest none."""
    (pdfs := tmp_path / "the pdfs").mkdir()
    for name, paper in (("1.pdf", FULL_EXAMPLE), ("002.PDF", FULL_EXAMPLE), ("3.pdf", EXAMPLE)):
        shutil.copy(paper, pdfs / name)
    (pdfs / "4.pdf").write_text("no PDF")
    titles = [ps.render(FULL_EXAMPLE)[0]["title"], *(f"Study of quality {number}" for number in range(2, 8))]
    rows = [[n, title, f"We study {words(n, 9)}.", n if n < 7 else "n/a", "mine"] for n, title in enumerate(titles, 1)]
    return write_sheet(tmp_path / "subs.xlsx", rows), pdfs


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_the_recipe_gives_every_row_back_and_checks_again_only_what_changed(conference, server, tmp_path):
    export, pdfs = conference
    settings = [f"PAPERS={export}", f"PDFS={pdfs}", "VENUE=iclr2027", f"WORK={tmp_path / 'work'}"]
    shutil.copy(EXAMPLE, pdfs / "99.pdf")
    assert f"no row has 1 of the PDFs in {pdfs}: 99.pdf" in make("chair.mk", *settings).stderr
    rows = read_sheet(workbook := tmp_path / "work" / "submissions.xlsx")
    assert list(rows[0])[:10] == [*HEADERS, "verdict", "violations", "error", "main_pages", "p_calibrated"]
    assert [row["Paper ID"] for row in rows] == list(range(1, 8)) and {row["rank"] for row in rows} == {"mine"}
    assert rows[0]["p_calibrated"] == pytest.approx(ps.score(FULL_EXAMPLE, calibrate=True)[0]["p_calibrated"])
    assert "same text as 2" in rows[0]["violations"] and "another title" not in rows[0]["violations"]
    assert "same text as 1" in rows[1]["violations"] and "another title" in rows[1]["violations"]
    assert rows[0]["verdict"] == "fail" and rows[0]["main_pages"] > 4
    assert (
        all(row["error"].startswith("failed") and not row["verdict"] for row in rows[3:])
        and "5.pdf" in rows[4]["error"]
    )

    columns = ElementTree.fromstring(ZipFile(workbook).read("xl/worksheets/sheet1.xml")).iterfind(".//{*}col[@hidden]")
    folded = {name for span in columns for name in list(rows[0])[int(span.get("min")) - 1 : int(span.get("max"))]}
    assert {"prediction", "p_accept"} <= folded and folded.isdisjoint([*HEADERS, "verdict", "p_calibrated", "p_low"])

    def entries():
        return {path: path.stat().st_mtime_ns for path in (tmp_path / "work" / "cache").rglob("*.json")}

    before = entries()
    assert "ps-" not in make("chair.mk", *settings).stdout
    simulated.write_paper(pdfs / "5.pdf")
    judges = ["SCORES=Mean score", "JUDGES=j", f"JUDGE_FLAGS=--base-url {server.url}"]
    assert not server.requests
    make("chair.mk", *settings, *judges)
    assert before.items() < entries().items() and len(entries()) == len(before) + 1
    ranked = read_sheet(workbook)
    assert [row["Paper ID"] for row in ranked] == list(range(7, 0, -1)) == [8 - row["ps_rank"] for row in ranked]
    assert all(row["rank_low"] <= row["ps_rank"] <= row["rank_high"] for row in ranked)
    assert ranked[2]["verdict"] and ranked[0]["error"] and "Mean score: percentile" in ranked[1]["judges"]
    assert ranked[-1]["violations"] == rows[0]["violations"]


def test_the_checks_text_is_the_one_that_rendering_gives_also_from_the_cache(tmp_path):
    papers = [FULL_EXAMPLE, EXAMPLE]
    plain = list(ps.anonymize(papers, check=True))
    for _ in range(2):
        checked = list(ps.anonymize(papers, check=True, keep_text=True, cache=tmp_path, out_dir=tmp_path / "marked"))
        for record, rendered, without_cache in zip(checked, ps.render(papers), plain, strict=True):
            assert (rendered | {"removed": record["removed"]}).items() <= record.items()
            assert without_cache.items() <= record.items()
    assert ps.anonymize(EXAMPLE, check=True, cache=tmp_path, max_pages=1)[0]["violations"] != plain[1]["violations"]


def test_root_applies_to_any_input_and_a_path_beside_the_file_still_opens(conference, tmp_path):
    _, pdfs = conference
    shutil.copy(EXAMPLE, tmp_path / "beside.pdf")
    sheet = tmp_path / "files.csv"
    sheet.write_text("id,Files\na,3.pdf\nb,beside.pdf\n2,\n1,https://example.org/pdf?id=1\n")
    found = [record["pdf"] for record in ps.read(sheet, map={"pdf": "Files"}, root=pdfs)]
    assert found == list(map(str, [pdfs / "3.pdf", tmp_path / "beside.pdf", pdfs / "002.PDF", pdfs / "1.pdf"]))
    records = ps.read([{"id": "3"}, {"id": "9", "abstract": "We study it."}], root=pdfs)
    assert [record.get("pdf") for record in records] == [str(pdfs / "3.pdf"), None]


def test_a_checked_sheet_is_checked_again_in_place(conference, tmp_path):
    export, pdfs = conference
    desk = tmp_path / "desk.xlsx"
    run("ps-anonymize", "--check", export, "--root", pdfs, "-o", desk, status=3)
    first = read_sheet(desk)
    assert " | error, page 1: " in first[0]["violations"]
    run("ps-anonymize", "--check", desk, "--root", pdfs, "--waive", "duplicate", "-o", desk, status=3)
    second = read_sheet(desk)
    assert second[0].keys() - first[0].keys() == {"waived"} and "same text" in second[0]["waived"]
    assert "same text" not in second[0]["violations"]


def test_near_duplicates_are_flagged_but_not_the_rows_of_one_paper_or_its_drafts():
    text = words(0)
    papers = [
        {"id": "a", "title": "A first title of some length", "abstract": text},
        {"id": "b", "title": "Another one", "abstract": f"{words(1, 20)} {text[140:]}"},
        {"id": "c", "title": "A FIRST title, of some length", "abstract": words(2)},
        *[{"id": "d", "title": "Listed once for each author", "abstract": words(3)}] * 2,
        *({"id": name, "draft_of": "e", "abstract": words(4)} for name in ("e1", "e2")),
    ]
    checked = list(ps.anonymize(papers, check=True))
    assert [kinds(record).get("duplicate") for record in checked[1:]] == [
        "it has much the same abstract as a",
        "it has the same title as a",
        *[None] * 4,
    ]
    assert len(checked[0]["violations"]) == 2 and checked[0]["verdict"] == "look"


@pytest.mark.parametrize("seed", range(3))
def test_the_index_of_phrases_finds_the_pairs_that_comparing_all_does(seed):
    rng = random.Random(seed)
    texts = [" ".join(words(part, 30) for part in rng.sample(range(25), rng.randint(0, 3))) for _ in range(40)]
    sketches = list(map(phrase_sketch, texts))
    expected = {pair for pair in combinations(range(40), 2) if are_drafts(*(sketches[at] for at in pair))}
    assert {(one, other) for one, other, _ in alike_pairs(sketches)} == expected != set()


def test_fusing_gives_the_sheet_back_with_ranks_and_replaces_earlier_ranks(tmp_path):
    truth, orderings = simulated.orderings(24, 6, sd=2)
    rows = [[name, f"Title {name}", "We study it.", round(theta), "mine"] for name, theta in truth.items()]
    export = write_sheet(tmp_path / "subs.xlsx", [["late", "Not rated", "", "", "mine"], *rows])
    ratings = save(tmp_path / "ratings.jsonl", ps.fit_ratings(orderings))
    for papers, output in pairwise([export, tmp_path / "ranked.xlsx", tmp_path / "again.xlsx"]):
        run("ps-fuse", ratings, "--papers", papers, "--score", "mean SCORE", "-o", output)
        ranked = read_sheet(output)
        assert [row["ps_rank"] for row in ranked] == [*range(1, 25), ""] and ranked[-1]["Paper ID"] == "late"
        assert {row["rank"] for row in ranked} == {"mine"} and sum("rank" in name for name in ranked[0]) == 4
    column = [{"id": name, "judge": "mean", "theta": round(theta), "sigma": 0} for name, theta in truth.items()]
    assert [row["theta"] for row in ranked[:-1]] == pytest.approx(
        [each["theta"] for each in ps.fuse([ratings, *column])]
    )


def test_a_column_alone_ranks_with_ties_and_claims_no_interval():
    papers = [{"id": name, "mean": mean} for name, mean in zip("abcd", ("6,5", 8, 6.5, "-"), strict=True)]
    ranked = list(ps.fuse([], papers=papers, score="mean"))
    assert [(each["id"], each.get("rank")) for each in ranked] == [("b", 1), ("a", 2), ("c", 2), ("d", None)]
    assert not any(each.get(name) for each in ranked for name in ("sigma", "percentile_ci", "rank_low"))
    for column, said in (("missing", "no row"), ("id", "no number")):
        with pytest.raises(PsError, match=said):
            ps.fuse([], papers=papers, score=column)
    with pytest.raises(PsError, match="none of the ratings' ids"):
        ps.fuse(simulated.ratings(3), papers=papers)


def test_a_ranks_interval_is_where_the_ends_of_its_strength_would_put_it():
    fused = list(ps.fuse(ps.fit_ratings(simulated.orderings(18, 4, sd=2)[1])))
    for rating in fused:
        others = np.array([other["theta"] for other in fused if other["id"] != rating["id"]])
        ends = [1 + (others > rating["theta"] + side * 1.959964 * rating["sigma"]).sum() for side in (0, 1, -1)]
        assert [rating["rank"], rating["rank_low"], rating["rank_high"]] == ends


@pytest.mark.parametrize(("size", "spread", "least", "most"), [(12, 0, 0.95, 1), (120, 0, 0.95, 1), (60, 1, 0, 0.02)])
def test_random_orderings_are_told_from_a_judges(size, spread, least, most):
    tournaments = (
        simulated.orderings(size, 4, spread, seed, first_place_bias=2 * (not spread))[1] for seed in range(200)
    )
    flagged = [
        is_like_chance([[int(name[1:]) for name in each["ranking"]] for each in played], size) for played in tournaments
    ]
    assert least <= np.mean(flagged) <= most


def test_a_judge_that_answers_at_random_is_named_by_the_fit_the_fusion_and_the_sheet(tmp_path):
    orderings = [each for seed, name in enumerate("ab") for each in simulated.orderings(60, 4, 0, seed, name)[1]]
    fitted = run("ps-pl-fit", given=orderings)
    papers = save(tmp_path / "papers.jsonl", simulated.entrants(60))
    fused = run("ps-fuse", "--papers", papers, given=fitted.stdout)
    assert fitted.stderr.count("no better than chance") == fused.stderr.count("no better than chance") == 2
    assert "without the noise" not in fused.stderr and "no better than chance" in json.dumps(
        fused.records[0]["warnings"]
    )


def test_a_judge_that_answers_at_random_does_not_move_a_sound_judges_ranks_unless_asked_to():
    sound, noise = (ps.fit_ratings(simulated.orderings(60, 4, sd, sd, name)[1]) for sd, name in ((2, "a"), (0, "b")))
    alone = [rating["id"] for rating in ps.fuse(sound)]
    assert [rating["id"] for rating in ps.fuse([sound, noise])] == alone
    weighed = ps.fuse([sound, noise], weight={"b": 1})
    assert [rating["id"] for rating in ps.fuse(weighed)] == [rating["id"] for rating in weighed] != alone


def test_decimal_commas_of_a_csv_become_numbers_in_a_workbook_and_a_total_gets_no_rank(tmp_path):
    (sheet := tmp_path / "subs.csv").write_text("id;title;Mean\n1,5;One;7,9\n2;Two;3\nTotal;;10,9\n")
    run("ps-fuse", "--papers", sheet, "--score", "Mean", "-o", tmp_path / "ranked.xlsx")
    assert [(row["id"], row["Mean"], row["rank"]) for row in read_sheet(tmp_path / "ranked.xlsx")] == [
        ("1,5", 7.9, 1),
        (2, 3, 2),
        ("Total", 10.9, ""),
    ]
