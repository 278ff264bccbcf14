"""The controls and figures of docs/reproducing.md, and its recipe at a small size."""

import csv
import json
import random
import re
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import simulated
from running import ROOT, environment, run, save
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_score, roc_auc_score

import ps_tools as ps
from ps_tools.evaluation.ceiling import ceiling
from ps_tools.training.probe import logistic


def decided(size=600, seed=0):
    rng = random.Random(seed)
    return [
        {"id": f"p{n}", "year": rng.choice([2023, 2025, 2026]), "venue": rng.choice(["ICLR", "ICLR", "CVPR"])}
        | {"decision": "accept" if rng.random() < 0.3 else "reject"}
        for n in range(size)
    ]


def held(records, *splits, balanced=False):
    return {
        (each["id"], each["split"])
        for each in records
        if each["split"] in splits and not (balanced and each["surplus"])
    }


@pytest.mark.parametrize("seed", range(3))
def test_shares_are_nested_and_leave_the_held_out_papers_alone(seed):
    papers = decided(seed=seed)
    larger = whole = list(ps.split(papers, seed=seed))
    for share in (0.75, 0.5, 0.1):
        thinned = list(ps.split(papers, train_share=share, seed=seed))
        assert thinned == list(ps.split(whole, train_share=share, seed=seed))
        assert len(held(thinned, "train")) == pytest.approx(share * len(held(whole, "train")), abs=3)
        for balanced in (False, True):
            assert held(thinned, "train", balanced=balanced) < held(larger, "train", balanced=balanced)
            assert held(thinned, "test", "validation", balanced=balanced) == held(
                whole, "test", "validation", balanced=balanced
            )
        larger = thinned
    assert "leaves none of the" in run("ps-split", "--train-share", "0.5%", given=papers, status=2).stderr


def test_years_are_chosen_after_the_dealing_and_venues_are_sampled_alike():
    papers = decided()
    whole = list(ps.split(papers))
    chosen = run("ps-split", "--train-years", "2020 – 2023; 2025", "--test-years", 2026, given=papers).records
    assert chosen == [each for each in whole if (each["split"] == "test") == (each["year"] == 2026)]
    for years, cause in (("2019", "The papers' own: 2023"), ("25", "in full"), ("2025-2023", "in full")):
        with pytest.raises(ps.PsError, match=cause):
            list(ps.split(papers, train_years=years))
    sampled = Counter(each["venue"] for each in ps.split(papers, sample=0.3, balance_by="venue"))
    assert sampled == pytest.approx(
        {name: 0.3 * size for name, size in Counter(each["venue"] for each in papers).items()}, abs=1
    )


def test_the_probe_is_scikit_learns_logistic_regression():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(300, 8))
    accepted = features[:, 0] - features[:, 1] + rng.normal(size=300) > 1
    theirs = LogisticRegression(class_weight="balanced", tol=1e-10).fit(features, accepted)
    weights, bias = logistic(features, accepted)
    assert [*weights, bias] == pytest.approx([*theirs.coef_[0], *theirs.intercept_], abs=1e-4)


def test_the_natural_rate_moves_the_calls_and_not_the_calibrated_chance(tmp_path):
    papers = [
        each for place, each in enumerate(simulated.corpus(150)) if each["decision"] == "reject" or place % 4 == 0
    ]
    for name in ("balanced", "natural"):
        ps.train(papers, tmp_path / name, view="abstract", natural=name == "natural", jobs=1)
    new = simulated.corpus(60, seed=1)
    balanced, natural = (
        list(ps.score(new, tmp_path / name, base_rate=0.2, jobs=1)) for name in ("balanced", "natural")
    )
    accepts = sum(each["decision"] == "accept" for each in papers)
    for ours, theirs in zip(natural, balanced, strict=True):
        assert ours["log_odds"] - theirs["log_odds"] == pytest.approx(
            np.log(accepts / (len(papers) - accepts)), abs=1e-5
        )
        assert ours["p_calibrated"] == pytest.approx(theirs["p_calibrated"], abs=1e-5)
    assert ps.fit_calibration(natural)["method"] == "platt"


def test_the_ceiling_is_the_papers_and_a_simulations():
    assert [round(100 * value, 1) for value in ceiling(0.26, 0.23).values()][:2] == [83.3, 80.2]
    rng = np.random.default_rng(0)
    chances = rng.beta(0.8, 1.2, 10**6)
    first, second = rng.random((2, 10**6)) < chances
    found = ceiling(first.mean(), (first != second).mean())
    assert found["natural_accuracy"] == pytest.approx(((chances > 0.5) == first).mean(), abs=0.003)
    assert found["balanced_accuracy"] == pytest.approx(roc_auc_score(first, chances > 0.4), abs=0.003)
    with pytest.raises(ps.PsError, match="two coins"):
        ceiling(0.1, 0.23)


def test_a_share_of_disagreements_is_read_at_its_own_rate_and_not_the_scores():
    scored = [each | {"base_rate": 0.5} for each in simulated.scored()]
    for options, expected in (
        ({}, (0.26, 0.23)),
        ({"disagreement": 0.2}, (0.26, 0.2)),
        ({"disagreement": 0.2, "base_rate": 0.4}, (0.4, 0.2)),
    ):
        assert ps.evaluate(scored, resamples=100, **options)[0]["ceiling"] == pytest.approx(ceiling(*expected))


@pytest.mark.heavy
def test_prompted_verdicts_join_the_charts_without_a_calibration(tmp_path):
    scored = [each | {"model": "ours"} for each in simulated.scored()]
    verdicts = [
        {"id": each["id"], "decision": each["decision"], "model": "api:m"}
        | {
            "predicted_rating": 6 if each["log_odds"] > 1 else 4,
            "prediction": "accept" if each["log_odds"] > 1 else "reject",
        }
        for each in scored
    ]
    ps.write_report(scored + verdicts, tmp_path)
    with (tmp_path / "validity.csv").open(encoding="utf-8-sig") as file:
        aucs = {row["system"]: float(row["auc"]) for row in csv.DictReader(file)}
    truth = [each["decision"] == "accept" for each in scored]
    assert aucs["api:m"] == pytest.approx(
        roc_auc_score(truth, [each["predicted_rating"] for each in verdicts]), abs=1e-3
    )
    with pytest.raises(ps.PsError, match="nor decisions"):
        ps.write_report([each | {"decision": None} for each in verdicts], tmp_path)


def test_precision_and_citations():
    rng = random.Random(0)
    scored = [
        each | {"year": 2025, "citations": int(20 * rng.expovariate(1) * 2 ** each["log_odds"])}
        for each in simulated.scored()
    ]
    (figures,) = ps.evaluate(scored, resamples=100)
    truth, called, cited = (
        [each["decision"] == "accept" for each in scored],
        [each["log_odds"] >= 0 for each in scored],
        [each["citations"] for each in scored],
    )
    assert figures["precision_accept"] == pytest.approx(precision_score(truth, called))
    assert figures["precision_reject"] == pytest.approx(precision_score(truth, called, pos_label=False))
    assert figures["citations"]["score_rho"] == pytest.approx(
        spearmanr([each["log_odds"] for each in scored], cited)[0]
    )
    assert figures["citations"]["auc"] == pytest.approx(roc_auc_score(truth, cited))
    calibrated = [each | {"p_accept": 1 / (1 + np.exp(-each["log_odds"]))} for each in scored]
    bins = [each["accept_calls"] for each in next(iter(ps.evaluate(calibrated, resamples=0)))["by_confidence"]]
    assert sum(each["n"] * (each["accuracy"] or 0) for each in bins) == pytest.approx(
        figures["precision_accept"] * sum(called)
    )
    assert "correlation with citations" in run("ps-eval", "--format", "table", given=calibrated).stdout


def test_another_systems_sheet_joins_a_comparison(tmp_path):
    scored = simulated.scored(80)
    ratings = {each["id"]: place % 9 + 1.5 for place, each in enumerate(scored)}
    rows = [
        f"{name};{rating:.1f};{'Accept' if rating > 5 else 'Reject'}".replace(".", ",")
        for name, rating in ratings.items()
    ]
    (sheet := tmp_path / "theirs.csv").write_text(
        "\n".join(["Published scores", "", "Paper ID;Rating;Decision", *rows])
    )
    assert "--against-map" in run("ps-eval", "--against", sheet, given=scored, status=2).stderr
    columns = ["--against-map", "predicted_rating=Rating", "--against-map", "prediction=Decision"]
    (theirs,) = run("ps-eval", "--against", sheet, *columns, "--resamples", 200, given=scored).records[0]["against"]
    truth = np.array([each["decision"] == "accept" for each in scored])
    assert theirs["auc"] == pytest.approx(roc_auc_score(truth, list(ratings.values())))
    assert theirs["accuracy"] == pytest.approx((truth == (np.array(list(ratings.values())) > 5)).mean())


@pytest.mark.heavy
def test_litsearchs_files_and_its_hard_queries(tmp_path):
    pyarrow = pytest.importorskip("pyarrow", reason="needs the parquet extra")
    from pyarrow import parquet

    corpus = [
        {"corpusid": 100 + n, "title": f"Study {n}", "abstract": "graph " * (12 - n) + "filler " * n, "citations": [7]}
        for n in range(10)
    ]
    corpus += [{"corpusid": n, "title": "Speech", "abstract": "audio", "citations": []} for n in range(30)]
    queries = [
        {"query": "graph", "corpusids": [100], "quality": 2},
        {"query": "on graph", "corpusids": [108], "quality": 1},
    ]
    for name, rows in (("corpus", corpus), ("query", queries)):
        parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / f"{name}.parquet")
    save(
        tmp_path / "scores.jsonl",
        [{"id": each["corpusid"], "p_accept": float(each["corpusid"] == 108)} for each in corpus],
    )
    search = [
        "ps-rerank",
        "corpus.parquet",
        "--papers",
        "scores.jsonl",
        "--queries",
        "query.parquet",
        "--qrels",
        "query.parquet",
    ]
    for flags, expected in (([], (2, 0.5, 1)), (["--hard"], (1, 0, 1))):
        (found,) = run(*search, "--k", 5, "--weight", 0.9, *flags, cwd=tmp_path).records
        assert (found["queries"], found["recall_before"], found["recall_after"]) == expected
    (tmp_path / "cut.parquet").write_bytes((tmp_path / "corpus.parquet").read_bytes()[:-20])
    assert "not a whole Parquet file" in run("ps-score", tmp_path / "cut.parquet", status=2).stderr


def test_the_manual_has_a_row_for_every_table_and_figure():
    page = (ROOT / "docs" / "reproducing.md").read_text("utf-8")
    figures = [*range(1, 11), *"B.1 B.2 I.1 I.2 K.1 L.1 L.2".split()]  # noqa: SIM905
    tables = [
        1,
        2,
        3,
        4,
        *(
            f"{letter}.{n}"
            for letter, last in zip("BCDEFGHIJKL", "51213131312", strict=True)
            for n in range(1, int(last) + 1)
        ),
    ]
    rows = set(re.findall(r"(?m)^\| ((?:Figure|Table|Section) [\w.]*\d)", page))
    assert rows == {
        *(f"Figure {n}" for n in figures),
        *(f"Table {n}" for n in tables),
        *(f"Section {n}" for n in range(1, 8)),
    }


@pytest.mark.heavy
def test_the_recipe_runs_every_row_that_needs_no_key_and_draws_the_charts(tmp_path, text_model):
    rng = random.Random(0)
    papers = [
        each
        | {"rating": rng.gauss(5 + (each["decision"] == "accept"), 1), "venue": "ICLR" if place % 5 < 3 else "COLM"}
        for place, each in enumerate(simulated.corpus(150, years=(2021, 2022)))
    ]
    command = [
        sys.executable,
        ROOT / "recipes" / "reproduce.py",
        save(tmp_path / "papers.jsonl", papers),
        "--out-dir",
        tmp_path / "work",
    ]
    command += [
        "--base",
        text_model,
        "--max-tokens",
        "2900",
        "--epochs",
        "1",
        "--device",
        "cpu",
        "--ratios",
        "50",
        "15",
        "35",
    ]
    command += ["--shares", "0.5", "--orderings", ROOT / "examples" / "tournament" / "orderings.jsonl"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", env=environment())
    assert done.returncode == 0, done.stderr
    results = {
        (each["row"], each["name"]): each for each in map(json.loads, (tmp_path / "work" / "results.jsonl").open())
    }
    assert results["Table 3", "text"]["auc"] > 0.7 and ("Table F.3", "reversed in the test alone") in results
    drawn = {path.stem for path in (tmp_path / "work" / "site" / "charts").glob("*.png")}
    assert drawn >= {"by-year", "by-venue", "by-training-share", "coverage", "feature-2-1", "training-4-loss"}
    save(tmp_path / "papers.jsonl", papers[1:])
    assert (
        "holds other work" in subprocess.run(command, capture_output=True, encoding="utf-8", env=environment()).stderr
    )


def test_narrowing_split_papers_moves_none_and_a_sample_of_them_is_balanced():
    split = list(ps.split([each | {"rating": n % 9} for n, each in enumerate(decided())], ratios=(60, 10, 30)))
    assert held(ps.split(split, rating_agreeing=True), "test") == held(split, "test")
    sample = Counter(each["decision"] for each in ps.split(split, sample=0.5, only="test"))
    assert sample["accept"] == sample["reject"] > 10
    assert len(ps.split([{"id": n, "venue": "a"} for n in range(10)], sample=0.3, balance_by="venue")) == 3


def test_thousands_are_read_in_counts_and_refused_where_they_may_be_decimals():
    plain = [each | {"score": n % 7, "citations": n * 97} for n, each in enumerate(decided(40))]
    typed = [each | {"citations": f"{each['citations']:,}", "views": f"{each['citations']:,}"} for each in plain]
    assert ps.evaluate(typed)[0]["citations"] == ps.evaluate(plain)[0]["citations"]
    with pytest.raises(ps.PsError, match="thousands or decimals"):
        ps.evaluate(typed, score="views")


def test_a_rivals_blank_call_costs_one_paper_and_unknown_calls_are_named():
    ours = simulated.scored(40)
    theirs = [
        {"id": each["id"], "predicted_rating": 5, "prediction": "reject" if n else None} for n, each in enumerate(ours)
    ]
    (comparison,) = ps.evaluate(ours, against={"theirs": theirs}, resamples=50)[0]["against"]
    assert comparison["n"] == 39 and "accuracy_delta" in comparison
    with pytest.raises(ps.PsError, match="theirs: the call 'Borderline'"):
        ps.evaluate(ours, against={"theirs": [each | {"prediction": "Borderline"} for each in theirs]})
