"""One answer in every output, none for a doubted text, and only real changes between drafts."""

import csv
import json
import math
import re
from dataclasses import replace
from statistics import NormalDist

import pytest
import simulated
from browsing import browser, column, page  # noqa: F401
from judge_server import completion
from running import run, save

import ps_tools as ps
from ps_tools.cli.tables.drawing import show_table
from ps_tools.cli.tables.explanations import EXPLANATIONS
from ps_tools.cli.tables.probabilities import probability_table
from ps_tools.cli.tables.revisions import REVISIONS
from ps_tools.models.answers import EDIT_NOISE
from ps_tools.models.card import plain_card
from ps_tools.models.scorer import ExpectedRating, Score, Scorer
from ps_tools.models.years import Year
from ps_tools.papers.drafts.comparing import changes_between
from ps_tools.papers.drafts.outline import text_outline

WITHHELD = ("p_calibrated", "p_low", "p_high", "confidence", "expected_rating", "rating_low", "rating_high")
DOUBT = "the score means little: it is gibberish"
REASON = {"topic": "Length", "text": "has 90 words; accepted papers have about 4,700", "contribution": -0.9}


class Counting(Scorer):
    """Each "solid" adds 1 to the log-odds, each "neat" less than the noise, and each year after 2020 takes 0.5."""

    card = replace(plain_card("counting", "counting", "text", None), trained_on={"papers": "ICLR 2018-2024"})

    def score(self, paper):
        year = Year(paper.year, paper.year_source) if paper.year else paper.inferred_year or Year(2020, "assumed")
        text = paper.text or paper.abstract
        log_odds = text.count("solid") + 0.9 * EDIT_NOISE * text.count("neat") - 0.5 * (year.year - 2020)
        doubts = ["it is gibberish"] if "blah" in text else []
        return Score("counting", log_odds, doubts, year=year, spread=0.2, rating=ExpectedRating(5 + log_odds, 4.0, 7.5))

    def explain(self, paper):
        return {"reasons": [REASON]}


def paper(name, words, cites=None, **fields):
    text = f"# On {name}\n\n## Abstract\n\nWe study kernels.\n\n## 1 Introduction\n\nThe work is {words}.\n"
    return {"id": name, "text": text, "found": {"latest_cited_year": cites}} | fields


def drafts(*wordings, **fields):
    return [
        paper(f"v{number}", *wording, draft_of="project", draft_number=number, **fields)
        for number, wording in enumerate(wordings, 1)
    ]


def drawn(records, table, path):
    with path.open("w", encoding="utf-8") as file:
        show_table(records, table, file)
    return " ".join(path.read_text("utf-8").split())


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def words_of(path):
    return " ".join(re.sub(r"<[^>]*>", " ", path.read_text("utf-8")).split())


@pytest.fixture
def scored(monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    papers = [paper("odd", "solid solid solid blah"), paper("plain", "plain"), paper("good", "solid")]
    return list(ps.explain(papers, Counting()))


def test_the_range_is_the_middle_nine_tenths_of_the_refits(scored):
    refits = NormalDist(1, 0.2)
    odds = [math.exp(refits.inv_cdf(share)) * 31 / 69 for share in (0.05, 0.95)]
    assert [scored[2]["p_low"], scored[2]["p_high"]] == pytest.approx([each / (1 + each) for each in odds], abs=1e-4)
    (again,) = ps.calibrate([scored[2] | {"log_odds_sd": None}], [Counting.card.calibration.to_record()])
    assert "p_low" not in again


def test_the_terminal_and_the_page_give_one_answer(scored, tmp_path):
    ps.write_report(scored[2:], tmp_path / "site")
    on_page = words_of(tmp_path / "site" / "index.html")
    explained = drawn(scored[2:], EXPLANATIONS, tmp_path / "table")
    for shown in (on_page, explained, drawn(scored[2:], probability_table([Counting.card], True), tmp_path / "table")):
        assert all(
            words in shown for words in ("55%", "(47% to 63%)", "6.0 (4.0 to 7.5)", "at ICLR, taken as a paper of 2020")
        )
        assert "of 100" not in shown and "og-odds" not in shown
    for shown in (on_page, explained):
        assert shown.index(REASON["text"]) < shown.index("a much lower chance") < shown.index("Introduction")


def test_a_table_of_several_years_says_once_what_a_chance_is(tmp_path):
    papers = ps.score([paper(str(year), "plain", year=year) for year in (2024, 2019, 2021)], Counting(), calibrate=True)
    shown = drawn(papers, probability_table([Counting.card], True), tmp_path / "table")
    assert shown.count("The chance is") == 1 and "a paper of its own year (2019 to 2024)" in shown


def test_an_explanation_of_an_earlier_release_still_shows(scored, tmp_path):
    kept = {name: value for name, value in scored[2]["explanation"].items() if name not in ("reasons", "venue")}
    old = kept | {"similar_scores": {"papers": "ICLR", "n": 141, "accepts": 9, "sample_rate": 0.4}, "words": []}
    ps.write_report([scored[2] | {"explanation": old}], tmp_path)
    assert "What each section adds" in words_of(tmp_path / "index.html")


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_sheet_keeps_the_answer_and_renews_it_in_place(tmp_path, suffix):
    (tmp_path / "in.csv").write_text("id,title,abstract,rating_low\n1,A,It is solid.,mine\n2,B,It is blah.,mine\n")
    first = ps.score(tmp_path / "in.csv", Counting(), calibrate=True)
    first.save(sheet := tmp_path / f"scored.{suffix}")
    good, odd = again = ps.calibrate(sheet, [Counting.card.calibration.to_record()])
    assert [good[name] for name in WITHHELD] == pytest.approx([first[0][name] for name in WITHHELD])
    assert odd["warnings"] == [DOUBT] and not any(map(odd.get, WITHHELD))
    again.save(tmp_path / "before.csv")
    (tmp_path / "edited.csv").write_text((tmp_path / "before.csv").read_text("utf-8").replace("solid", "blah"), "utf-8")
    ps.score(tmp_path / "edited.csv", Counting(), calibrate=True).save(tmp_path / "after.csv")
    before, after = (rows_of(tmp_path / name)[0] for name in ("before.csv", "after.csv"))
    assert list(before) == list(after) and after["rating_low"] == "mine"
    assert all(before[name] and not after[name] for name in ("p_low", "p_high", "expected_rating", "ps_rating_low"))


def test_a_doubted_text_keeps_its_score_and_gets_no_chance(scored, tmp_path):
    odd = scored[0]
    assert [odd[name] for name in WITHHELD] == [None] * 7 and DOUBT in odd["warnings"] and odd["log_odds"] == 3
    for table in (EXPLANATIONS, probability_table([], True), probability_table([], False)):
        shown = drawn([odd], table, tmp_path / "table")
        assert "gibberish" in shown and "%" not in shown and "goes with" not in shown
    assert ps.explain([odd], Counting(), summary=True)[:] == []


@pytest.mark.parametrize("field", ["p_calibrated", "p_accept"])
def test_a_doubted_paper_sorts_last_and_its_doubt_travels(scored, tmp_path, field):
    calibration = save(tmp_path / "c.json", [Counting.card.calibration.to_record()])
    arguments = ("ps-calibrate", "--calibration", calibration, "--sort", f"-{field}", "--fields", f"id,{field}")
    chosen = run(*arguments, given=scored).records
    assert [(each["id"], each.get("warnings")) for each in chosen] == [
        ("good", None),
        ("plain", None),
        ("odd", [DOUBT]),
    ]
    assert len(run(*arguments, given=scored[:1]).records) == 1


def test_fitting_and_fusing_leave_doubted_papers_out_and_count_them():
    sound = simulated.scored(60)
    doubted = [
        {"id": f"d{n}", "model": "m", "log_odds": 9, "decision": "reject", "warnings": [DOUBT]} for n in range(5)
    ]
    for command in (["ps-calibrate", "--fit"], ["ps-fuse"]):
        mixed = run(*command, given=sound + doubted)
        assert mixed.records == run(*command, given=sound).records and "5 whose score means little" in mixed.stderr


def test_a_search_lists_a_doubted_paper_last_without_a_blend(scored, tmp_path):
    hits = [{"query": "q", "id": name, "score": 3 - at} for at, name in enumerate(("odd", "plain", "good"))]
    arguments = ("ps-rerank", "--papers", save(tmp_path / "scored.jsonl", scored))
    *ranked, last = run(*arguments, "--write-run", tmp_path / "a.run", given=hits).records
    assert ranked == run(*arguments, given=hits[1:]).records
    assert (last["id"], last["rank"], last["blend"], last["warnings"]) == ("odd", None, None, [DOUBT])
    assert "odd" not in (tmp_path / "a.run").read_text()
    assert "0.95" not in run(*arguments, "--format", "table", given=hits).stdout


@pytest.mark.parametrize("protocol", ["paper", "author"])
def test_a_reviewer_is_told_no_chance_of_a_doubted_paper(scored, server, protocol):
    review = simulated.review() if protocol == "paper" else simulated.review_for_authors("We study kernels")
    server.always = lambda _: (200, completion(json.dumps(review)))
    chat = ps.Chat("r", base_url=server.url, price=(1, 1))
    stored = scored[0] | {"p_calibrated": 0.9}
    odd, good = ps.review([stored, scored[2]], chat, protocol=protocol, base_rate=0.5)
    assert odd["review_notes"]["prior"] is None and odd["p_calibrated"] is None and DOUBT in odd["warnings"]
    assert good["p_low"] == pytest.approx(1 / (1 + math.exp(-1 + 1.645 * 0.2)))


def test_the_site_gives_a_doubted_paper_no_figure_even_if_its_record_has_one(scored, tmp_path, page):  # noqa: F811
    stored = scored[0] | {"p_calibrated": 0.9, "expected_rating": 8.0, "authors": ["Ann Little"]}
    ps.write_report([stored, *scored[1:]], tmp_path)
    *_, row = rows_of(tmp_path / "scores.csv")
    assert [row[name] for name in ("id", "rank", "chance", "p_low", "expected_rating")] == ["odd", "", "", "", ""]
    assert "gibberish" in row["standing"] and "0.9" not in (tmp_path / "scores.data.js").read_text()
    assert "%" not in words_of(tmp_path / "paper-1.html")
    page.visit(tmp_path)
    assert column(page, "rank") == ["1", "2", "–"] and "47% to 63%" in page.inner_text("tbody")


def test_drafts_are_scored_and_explained_for_the_year_of_the_newest():
    project = drafts(("solid", 2018), ("solid", 2022))
    old, new, alone = ps.explain([*project, paper("alone", "solid", 2018)], Counting())
    assert [(each["year_used"], each["year_source"]) for each in (old, new, alone)] == [
        (2023, "draft"),
        (2023, "citations"),
        (2019, "citations"),
    ]
    assert old["p_calibrated"] == new["p_calibrated"] and not any(name.startswith("ps:") for name in old)
    assert [part["contribution"] for part in old["explanation"]["parts"]] == [0, 1]
    assert {each["year_used"] for each in ps.score(project[::-1], Counting())} == {2023}


def test_a_draft_whose_own_year_is_overruled_says_so():
    drafts = [paper(str(year), "plain", year=year, draft_of="project") for year in (2022, 2025)]
    years = [(draft["year_used"], draft["year_source"]) for draft in ps.score(drafts, Counting())]
    assert years == [(2025, "draft"), (2025, "record")]


@pytest.mark.parametrize("rest", ["", "\n\n## 1 Introduction\n\nWe begin."])
def test_an_edit_before_the_first_section_is_a_change(rest):
    old, new = (f"# Kernels\n\n###### Abstract\n\nKernels are {word}.{rest}" for word in ("crucial", "vital"))
    (change,) = changes_between(text_outline(old), text_outline(new))
    assert change["name"] == "Opening" and ("added", "vital.") in change["passages"][0]


def test_a_doubted_text_of_too_many_parts_is_explained_by_its_doubt():
    abstract = " ".join(f"Le chat numéro {number} est dans la maison de sa mère." for number in range(70))
    (explained,) = ps.explain([{"title": "Les chats", "abstract": abstract}])
    assert explained["p_calibrated"] is None and "English" in " ".join(explained["warnings"])
    assert explained["explanation"]["parts"] == []


def test_a_failure_travels_with_the_score_that_it_explains():
    shown = run("ps-score", "--fields", "id,log_odds", given=[{"id": "a", "title": "No abstract"}], status=1)
    assert json.loads(shown.stdout)["error"]["code"] == "no_content"


def test_a_history_shows_only_real_changes_within_one_year(tmp_path):
    together = ps.score(drafts(["plain"], ["neat"], ["solid"], ["blah"]), Counting(), calibrate=True)
    apart = ps.score(
        drafts(["a"], ["b"], ["c"], ["d"], ["solid"], ["solid"], year=2024)[4:], Counting(), calibrate=True
    )
    for records, expected in (
        (together, [f"+{55 - round(100 * together[1]['p_calibrated'])} points", "no change"]),
        ([*together[:3], *apart], ["no change", "not compared: another year"]),
    ):
        ps.write_report(records, tmp_path)
        history = (tmp_path / "index.html").read_text("utf-8").partition("The newest draft")[0]
        assert re.findall(r"<b>(.*?)</b>", history)[:2] == expected


def test_a_revision_within_the_noise_is_no_change_and_a_doubted_text_gets_no_chance(server, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    next_words = {"plain": "neat", "neat": "blah", "blah": "solid blah"}

    def edit(request):
        section = re.search(r"<section>\n(.*)\n</section>", request["messages"][-1]["content"], re.DOTALL)[1]
        text = re.sub("|".join(next_words), lambda found: next_words[found[0]], section)
        reply = {"class": "nuance", "reason": "Better.", "text": text}
        return 200, completion(json.dumps(reply))

    server.always = edit
    chat = ps.Chat("e", base_url=server.url, price=(1, 1))
    papers = [paper("odd", "blah"), paper("plain", "plain", 2019)]
    odd, plain = ps.revise(papers, chat, model=Counting(), section="1 Introduction", rounds=2)
    assert odd["revision"]["before"] is odd["revision"]["after"] is odd["revision"]["edits"][0]["change"] is None
    assert "%" not in drawn([odd], REVISIONS, tmp_path / "odd").partition("Result")[0]
    assert "gibberish" in plain["revision"]["edits"][1]["rejected"] and plain["revision"]["year_used"] == 2020
    shown = drawn([plain], REVISIONS, tmp_path / "table")
    assert "(nuance, no change)" in shown and "shows no change from 31%" in shown


def test_the_list_of_models_keeps_each_tests_figures_apart():
    lines = [line for line in run("ps-score", "--list-models", "--format", "table").stdout.splitlines() if "%" in line]
    assert lines and all(sum(name in line for name in ("builtin-", "iclr-", "arxiv-")) == 1 for line in lines)
