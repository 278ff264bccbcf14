import json
import math
import random
import shutil
from pathlib import Path

import pytest
import simulated
from running import EXAMPLE, FULL_EXAMPLE, run

import ps_tools as ps
from ps_tools.errors import PsError
from ps_tools.models.card import BUILTIN_FOLDER, plain_card
from ps_tools.models.scorer import Score, Scorer
from ps_tools.models.scoring import load_scorer, score_records
from ps_tools.papers.render import render_record
from ps_tools.papers.rules.dates import year_findings

FOODS = "flour milk sugar butter cream honey salt yeast rice oats nuts figs eggs lemon cocoa mint plums".split()  # noqa: SIM905
RECIPE = " ".join(
    f"Stir the {one} {other} mixture in a bowl of {one}s {other}s {one}y." for one in FOODS for other in FOODS
)


@pytest.fixture(scope="module")
def example():
    return render_record({"id": "example", "pdf": str(EXAMPLE)})


def score(*records, model="builtin"):
    return list(score_records(records, load_scorer(model)))


def test_the_pipe_equals_scoring_the_pdf_and_follows_the_formula():
    (piped,) = run("ps-score", "--calibrate", given=run("ps-render", FULL_EXAMPLE).stdout).records
    assert run("ps-score", FULL_EXAMPLE, "--calibrate").records == [piped]
    temperature = json.loads((BUILTIN_FOLDER / "text" / "card.json").read_text())["calibration"]["temperature"]
    odds = math.exp(piped["log_odds"] / temperature) * 0.31 / 0.69
    assert piped["p_calibrated"] == pytest.approx(odds / (1 + odds))
    assert (piped["model"], piped["base_rate"], piped["prediction"]) == ("builtin-text", 0.31, "reject")
    assert piped["confidence"] == pytest.approx(1 - piped["p_calibrated"])
    assert "warnings" not in piped


def test_no_identity_reaches_a_model(tmp_path):
    class Spy(Scorer):
        card = plain_card("spy", "spy", "text", None)

        def score(self, paper):
            shown.append(repr(paper))
            return Score("spy", 0.0)

    shown = []
    simulated.write_paper(tmp_path / "a.pdf")
    camera_ready = {"title": "Camera Ready", "abstract": "Camera Ready.", "authors": simulated.AUTHORS}
    records = [
        camera_ready | {"pdf": str(tmp_path / "a.pdf")},
        camera_ready | {"text": simulated.markdown_paper(random.Random(0)), "anonymized": ["title"]},
        {"title": simulated.TITLE, "abstract": "It works. Write to quillon@example.org for the code."},
    ]
    assert all(record["model"] == "spy" for record in score_records(records, Spy()))
    assert all(simulated.TITLE in paper for paper in shown)
    assert not any(secret in paper for paper in shown for secret in [*simulated.SECRETS, "Camera Ready"])


def test_the_abstract_model_answers_when_there_is_no_body(example):
    summary = {"title": example["title"], "abstract": example["abstract"]}
    fields, text, nothing = score(summary, {"text": "# {title}\n\n## Abstract\n\n{abstract}".format_map(summary)}, {})
    assert (fields["model"], fields["log_odds"]) == ("builtin-abstract", text["log_odds"])
    assert nothing["error"]["code"] == "no_content"
    assert score(summary, model="builtin-text")[0]["error"]["code"] == "no_text"


def test_markup_does_not_move_the_score(example):
    table = "<table><tr><td>Method</td><td>Error</td></tr><tr><td>Ours</td><td>1.5</td></tr></table>"
    marked = example["text"].replace(" the loss ", r" the **loss** $\mathcal{L}_{\text{all}}$ ")
    plain, with_markup = score(example, example | {"text": f"{marked}\n\n{table}\n\n$$\n\\sum_i x_i\n$$\n"})
    assert with_markup["log_odds"] == pytest.approx(plain["log_odds"], abs=0.01)


def test_a_paper_is_judged_against_its_own_year(example):
    offsets = json.loads((BUILTIN_FOLDER / "text" / "card.json").read_text())["drift"]["offsets"]
    cites = " It extends the kernels of Doe et al. (2015), Roe et al. (2018) and Poe (2019) to whole orchards."
    old, new, cited, undated = score(
        example | {"year": 2020},
        example | {"year": "2028"},
        {"text": simulated.markdown_paper(random.Random(0), cites)},
        {"text": simulated.markdown_paper(random.Random(0))},
    )
    assert new["log_odds"] - old["log_odds"] == pytest.approx(offsets["2026"] - offsets["2020"])
    assert [(each["year_used"], each["year_source"]) for each in (new, cited, undated)] == [
        (2028, "record"),
        (2020, "citations"),
        (2026, "assumed"),
    ]
    dated = run("ps-render", FULL_EXAMPLE).records[0] | {"found": {"latest_cited_year": 2019}}
    assert "for 2020 (by its citations)" in run("ps-calibrate", "--format", "table", given=score(dated)).stdout


@pytest.mark.parametrize(
    ("furniture", "references", "found"),
    [
        ("Under review as a conference paper at ICLR 2025", "A. 2019. B. 2023. C. 2024.", (2025, 2024)),
        ("Submitted to NeurIPS 2021", "A. 2019. B. 2023. C. 2024.", (None, 2024)),
        (
            "arXiv:1706.03762v7 [cs.CL] 2 Aug 2023",
            "A, 2014. B, 2016. arXiv:2012.1, pages 2020–2029, 2017.",
            (None, 2017),
        ),
        ("", "One work, 2020.", (None, None)),
    ],
)
def test_a_papers_own_year(furniture, references, found):
    years = year_findings(furniture, "", references)
    assert (years.get("header_year"), years.get("latest_cited_year")) == found


def test_the_years_of_citations_count_by_their_age_alone(example):
    def citing(shift):
        works = zip(["Doe", "Roe", "Poe", "Loe", "Moe", "Noe"], [2005, 2012, 2019, 2022, 2023, 2023], strict=True)
        cited = "; ".join(f"{name} et al., {year + shift}" for name, year in works)
        return {"text": f"{example['text']}\n\nThe kernels of orchards are an old topic ({cited}).", "year": 2026}

    now, later = score(citing(0), citing(3))
    assert now["log_odds"] == pytest.approx(later["log_odds"], abs=0.02)


@pytest.mark.parametrize(
    "padding",
    [
        "See Appendix A for details. " * 15,
        "".join(f"Further results are given in Table {number} of the supplement. " for number in range(15)),
        r"\todo[inline]{We need an ablation and a theorem here, and to cite the {right} paper.} " * 5,
        "[TODO: explain why this holds for all of the baselines] TODO: ask about the proof of the bound.",
        None,
    ],
)
def test_filler_repeats_and_notes_do_not_move_the_score(example, padding):
    padding = padding or max(example["text"].split("\n\n"), key=len)
    plain, padded = score(*({"text": f"{example['text']}\n\n{more}", "year": 2026} for more in ("", padding)))
    assert padded["log_odds"] == pytest.approx(plain["log_odds"], abs=0.01)


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("We propose a method and we show that it works.", "very short"),
        ("Wir untersuchen ein neues Verfahren und zeigen, dass es besser ist. " * 300, "English"),
        ("我们提出了一种新的方法，并且证明它是有效的。" * 300, "English"),
        (RECIPE, "another field"),
    ],
    ids=["short", "German", "Chinese", "recipe"],
)
def test_unfamiliar_text_is_doubted_once(text, doubt):
    (record,) = score(*score({"text": text, "warnings": ["mine"]}))
    assert record["warnings"][0] == "mine"
    assert [doubt in warning for warning in record["warnings"] if "means little" in warning] == [True]


def test_rescoring_clears_the_old_calibration(example):
    assert not {"p_calibrated", "confidence"} & score(example | {"p_calibrated": 0.9, "confidence": 0.9})[0].keys()


def test_the_table_speaks_of_the_base_rate_and_keeps_text_as_text():
    records = [
        {"id": f"draft{log_odds}", "title": title, "model": "builtin-text", "log_odds": log_odds}
        for title, log_odds in [("[bold]High\x1b[2J", 1.0), ("Middling", 0.1), ("Low", -1.0)]
    ]
    shown = run("ps-calibrate", "--format", "table", given=records).stdout
    high, middling, low = shown.splitlines()[2:5]
    assert "draft1.0: [bold]High" in high and "above the 31% base rate" in high
    assert "cannot tell" in middling and "below the 31% base rate" in low
    assert "\x1b" not in shown and "accept" not in high + middling + low
    assert shown.count("of the time") == 1


def test_the_builtin_models_are_small():
    assert sum(path.stat().st_size for path in BUILTIN_FOLDER.rglob("*")) < 15e6


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [("card.json", "{", "damaged"), ("card.json", '{"format_version": 99}', "newer"), ("weights.npz", "PK", "again")],
)
def test_a_broken_model_is_refused(tmp_path, name, content, cause):
    shutil.copytree(BUILTIN_FOLDER / "text", tmp_path / "model")
    (tmp_path / "model" / name).write_text(content)
    with pytest.raises(PsError, match=cause):
        load_scorer(tmp_path / "model")


def test_an_installed_package_has_the_example_paper():
    (ours,), (named,) = (run("ps-render", given).records for given in ("--example", FULL_EXAMPLE))
    assert ours["text"] == named["text"] and "ps_tools" in ours["pdf"]
    assert Path(ours["pdf"]).read_bytes() == FULL_EXAMPLE.read_bytes()


def test_a_long_stream_is_scored_in_workers_exactly_as_it_is_here(monkeypatch):
    monkeypatch.setattr("ps_tools.parallel.mapping._RECORDS_BEFORE_BATCHES", 3)
    monkeypatch.setattr("ps_tools.parallel.mapping._BATCH_RECORDS", 4)
    papers = [{"id": n, "abstract": f"{simulated.ABSTRACT} Quillon Placeholder ran {n} tests." * n} for n in range(14)]
    papers = [paper | {"authors": simulated.AUTHORS} for paper in papers] + simulated.corpus(2)
    for model in ("builtin", "builtin-abstract"):
        assert list(ps.score(papers, model, jobs=2)) == list(ps.score(papers, model, jobs=1))
