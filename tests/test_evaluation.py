import random
from statistics import fmean

import numpy as np
import pytest
from running import run, save
from scipy import stats
from simulated import scored
from sklearn import metrics as sklearn

import ps_tools as ps
from ps_tools.errors import PsError
from ps_tools.evaluation import Evaluation, evaluate_records
from ps_tools.records.warning_codes import WarningCode
from ps_tools.stats import metrics
from ps_tools.stats.bootstrap import holm
from ps_tools.stats.exact import wilson_interval
from ps_tools.stats.reviewers import reviewer_agreement


def measure(records, against=None, **settings):
    return evaluate_records(records, Evaluation(**{"resamples": 300} | settings), against)


def column(records, name):
    return np.array([record[name] for record in records])


def plain_ece(p, came_true):
    bins = [[i for i in range(len(p)) if min(int(p[i] * 10), 9) == b] for b in range(10)]
    return sum(len(rows) / len(p) * abs(p[rows].mean() - came_true[rows].mean()) for rows in bins if rows)


def test_metrics_equal_independent_ones():
    records = [record | {"log_odds": round(record["log_odds"]), "year": 2020} for record in scored()]
    (result,) = measure(records, base_rate=0.25)
    y, called = column(records, "decision") == "accept", column(records, "prediction") == "accept"
    x, p = column(records, "log_odds"), column(records, "p_accept")
    recalls = sklearn.recall_score(y, called, average=None)
    expected = {
        "auc": sklearn.roc_auc_score(y, x),
        "accuracy": sklearn.accuracy_score(y, called),
        "balanced_accuracy": sklearn.balanced_accuracy_score(y, called),
        "recall_reject": recalls[0],
        "recall_accept": recalls[1],
        "natural_accuracy": recalls @ [0.75, 0.25],
        "accept_share": called.mean(),
        "rating_rho": stats.spearmanr(x, column(records, "rating")).statistic,
        "brier": sklearn.brier_score_loss(y, p),
        "ece": plain_ece(p, y),
        "ece_confidence": plain_ece(np.maximum(p, 1 - p), called == y),
    }
    assert {name: result[name] for name in expected} == pytest.approx(expected)
    assert result["auc_ci"][0] < result["auc"] < result["auc_ci"][1]
    sure = next(row for row in result["by_confidence"] if row["from"] == 0.7)
    covered = np.maximum(p, 1 - p) >= 0.7
    assert (sure["coverage"], sure["covered_accuracy"]) == pytest.approx(
        (covered.mean(), (called == y)[covered].mean())
    )
    assert sum(row["n"] for row in result["by_rating_percentile"]) == len(records)


def test_counts_equal_really_repeating_the_papers():
    rng = np.random.default_rng(0)
    for _ in range(30):
        x, z, y = rng.integers(8, size=40).astype(float), rng.normal(size=40), rng.random(40) < 0.5
        counts = rng.integers(4, size=(1, 40))
        rows, weights = np.repeat(np.arange(40), counts[0]), counts.astype(float)
        x_ranks, z_ranks = metrics.Ranks(x).centred(weights), metrics.Ranks(z).centred(weights)
        assert metrics.auc(x_ranks, y, weights)[0] == pytest.approx(sklearn.roc_auc_score(y[rows], x[rows]))
        assert metrics.spearman(x_ranks, z_ranks, weights)[0] == pytest.approx(stats.spearmanr(x[rows], z[rows])[0])


def test_intervals_cover_the_true_auc():
    truth = stats.norm.cdf(1 / np.sqrt(2))
    intervals = [measure(scored(150, seed))[0]["auc_ci"] for seed in range(100)]
    assert 88 <= sum(low <= truth <= high for low, high in intervals) <= 99


def test_auc_given_rating_equals_counting_pairs():
    records = [record | {"log_odds": round(record["log_odds"])} for record in scored(200)]
    records = [record | {"rating": round(random.Random(i).uniform(4, 6) * 8) / 8} for i, record in enumerate(records)]
    wins = [
        (a["log_odds"] > b["log_odds"]) + (a["log_odds"] == b["log_odds"]) / 2
        for a in records
        for b in records
        if (a["decision"], b["decision"]) == ("accept", "reject")
        and a["year"] == b["year"]
        and abs(a["rating"] - b["rating"]) <= 0.25
    ]
    (result,) = measure(records)
    assert (result["auc_given_rating"], result["auc_given_rating_pairs"]) == (pytest.approx(np.mean(wins)), len(wins))


def test_a_score_that_knows_the_outcome_is_flagged_and_one_that_knows_the_rating_is_not():
    rng = random.Random(0)
    records = [record | {"honest": record["rating"] + rng.gauss(0, 1)} for record in scored(1000)]
    assert "leak" in measure(records)[0]["warnings"][0]
    (honest,) = measure(records, score="honest")
    assert "warnings" not in honest and honest["auc"] > 0.7
    assert honest["accuracy"] is None and honest["ece"] is None


def test_ratings_are_compared_within_their_year():
    records = scored()
    rescaled = [record | {"rating": record["rating"] + 100 * (record["year"] % 2)} for record in records]
    assert measure(rescaled)[0]["rating_rho"] == pytest.approx(measure(records)[0]["rating_rho"])


def test_results_depend_on_the_seed_and_not_on_the_order():
    records = scored()
    assert measure(records) == measure(records[::-1]) != measure(records, seed=1)


def test_holm_and_wilson():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert wilson_interval(3, 10) == pytest.approx(
        list(stats.binomtest(3, 10).proportion_ci(method="wilson")), abs=1e-6
    )


def test_against_pairs_by_id_and_corrects_over_all_tests():
    ours, rng = scored(), random.Random(1)
    noise = [{"id": record["id"], "log_odds": rng.gauss(0, 1)} for record in ours[:300]]
    (result,) = measure(ours, {"noise": noise[::-1], "same": ours})
    weaker, same = result["against"]
    y = column(ours[:300], "decision") == "accept"
    gain = sklearn.roc_auc_score(y, column(ours[:300], "log_odds")) - sklearn.roc_auc_score(
        y, column(noise, "log_odds")
    )
    assert (weaker["n"], weaker["auc_delta"]) == (300, pytest.approx(gain))
    assert weaker["auc_p_holm"] == pytest.approx(3 / 301)  # second of four tests, after McNemar's
    assert (same["auc_delta_ci"], same["auc_p_holm"]) == ([0, 0], 1)
    assert "300 of the 400" in result["warnings"][-1]


@pytest.mark.parametrize(
    ("records", "settings", "cause"),
    [
        ([record | {"decision": 1} for record in scored(9)], {}, "one class only"),
        (scored(20) * 2, {}, "twice"),
        (scored(20), {"score": "absent"}, "`score=`"),
        (scored(20), {"by": ["absent"]}, "`by=`"),
        (scored(20), {"probability": "rating"}, "between 0 and 1"),
        ([{"log_odds": 1}], {}, "`labels=`"),
    ],
)
def test_refusals(records, settings, cause):
    with pytest.raises(PsError, match=cause):
        measure(records, **settings)


def test_labels_from_a_spreadsheet_and_groups(tmp_path):
    records = scored(100)
    rows = [f"{r['id']},{'Accept (Oral)' if r['decision'] == 'accept' else 'REJECT'},{r['year']}" for r in records]
    (tmp_path / "labels.csv").write_text("\n".join(["Paper,Decision,Year", *rows, "gone,Withdrawn,2020"]))
    save(
        tmp_path / "scores.jsonl",
        [{"id": r["id"], "theta": r["log_odds"]} for r in [*records, records[0] | {"id": "gone"}]],
    )
    result = run("ps-eval", "scores.jsonl", "--labels", "labels.csv", "--map", "id=Paper", "--by", "year", cwd=tmp_path)
    expected = [(group["year"], group["auc"], 1) for group in measure(records, by=["year"])]
    assert [(group["year"], group["auc"], group["skipped"]) for group in result.records] == expected


def test_a_built_in_model_is_not_quietly_measured_on_its_training_years():
    def warnings(score=None, **fields):
        records = [record | {"year": 2023 + at % 4} | fields for at, record in enumerate(scored(model="builtin-text"))]
        return [text for text in measure(records, score=score)[0].get("warnings", ()) if "trained on" in text]

    assert warnings()[0].startswith("100 of the 400 papers are of ICLR years that builtin-text")
    assert warnings(model="builtin-abstract", venue="Iclr", year="ICLR 2026")[0].startswith("400 of the 400")
    for unseen in ({"year": 2025}, {"venue": "NeurIPS"}, {"model": "mine"}, {"part": "out_of_fold"}):
        assert not warnings(**unseen)
    assert not warnings(score="rating")


def reviewed(size=300, seed=0, noise=1.0):
    """Simulated papers with one to five reviewers. The score sees their merit with `noise`, and a reviewer with 1."""
    rng = random.Random(seed)
    return [
        {"id": f"p{n}", "year": 2020 + n % 2, "decision": merit > 0, "log_odds": rng.gauss(merit, noise)}
        | {"ratings": [round(rng.gauss(5 + merit, 1)) for _ in range(rng.randint(1, 5))]}
        for n in range(size)
        for merit in [rng.gauss(0, 1)]
    ]


def plain_agreement(records):
    rows = [
        (record["log_odds"], rating, fmean(record["ratings"][:at] + record["ratings"][at + 1 :]))
        for record in records
        if len(record["ratings"]) > 1
        for at, rating in enumerate(record["ratings"])
    ]
    return stats.spearmanr(rows).statistic[2, :2], len(rows)


def test_agreement_with_reviewers_equals_scipys_within_each_year():
    records = reviewed()
    rhos, sizes = zip(*(plain_agreement(records[first::2]) for first in (0, 1)), strict=True)
    other_scale = [r | {"ratings": [x / 10 + 50 for x in r["ratings"]]} if r["year"] % 2 else r for r in records]
    lone = {"id": "lone", "year": 1999, "decision": 1, "log_odds": 0, "ratings": [1, 9]}
    (result,) = measure([*other_scale, lone])
    assert [result["others_rho"], result["reviewer_rho"]] == pytest.approx(np.average(rhos, axis=0, weights=sizes))
    assert result["over_reviewer"] == pytest.approx(result["others_rho"] - result["reviewer_rho"])
    assert result["others_rho_papers"] == sum(len(record["ratings"]) > 1 for record in records)
    assert measure(scored())[0]["others_rho"] is None
    constant = reviewer_agreement(np.zeros(300), [record["ratings"] for record in records], resamples=20)
    assert constant.others_rho is None and constant.reviewer_rho == pytest.approx(plain_agreement(records)[0][1])


def test_the_intervals_of_agreement_resample_papers_and_not_reviews():
    records = [record | {"year": 2020} for record in reviewed(150) if len(record["ratings"]) > 1]
    rng = random.Random(0)
    drawn = [plain_agreement(rng.choices(records, k=len(records)))[0] for _ in range(500)]
    (result,) = measure(records, resamples=2000)
    ends = np.quantile(drawn, [0.025, 0.975], axis=0).T
    assert np.array([result["others_rho_ci"], result["reviewer_rho_ci"]]) == pytest.approx(ends, abs=0.025)


@pytest.mark.parametrize(("noise", "verdict"), [(0.1, "is better"), (1, "is neither"), (4, "is worse")])
def test_the_table_compares_the_score_with_a_reviewer_from_labels(noise, verdict, tmp_path):
    records = reviewed(noise=noise)
    rows = [f'{record["id"]},{record["decision"]},"{record["ratings"]}"' for record in records]
    (tmp_path / "labels.csv").write_text("\n".join(["id,decision,ratings", *rows]))
    given = [{"id": record["id"], "theta": record["log_odds"]} for record in records]
    shown = run("ps-eval", "--labels", tmp_path / "labels.csv", "--format", "table", given=given).stdout
    assert f"at ρ {plain_agreement(records)[0][0]:.2f}" in shown and verdict in shown


def test_ratings_that_are_not_numbers_are_named():
    records = reviewed()
    (result,) = measure([records[0] | {"ratings": "3; 5"}, records[1] | {"ratings": [3, "good"]}, *records[2:]])
    assert "leaves out 2 papers" in result["warnings"][-1]
    assert result["reviewer_rho"] == measure(records[2:])[0]["reviewer_rho"]


def test_one_reviewer_of_iclr_2024_agrees_with_the_others_as_the_docs_say(real_data):
    papers = [
        {"decision": paper["decision"], "ratings": paper["ratings"], "log_odds": len(paper["text"])}
        for paper in ps.read(sorted(real_data.glob("iclr-2024-texts-*.jsonl.gz")))
    ]
    (result,) = measure(papers, resamples=0)
    assert [result["others_rho"], result["reviewer_rho"]] == pytest.approx(plain_agreement(papers)[0])
    assert round(result["reviewer_rho"], 3) == 0.444


@pytest.mark.parametrize("score", [None, "p_calibrated"])
@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_papers_without_a_chance_are_left_out_and_counted(score, suffix, tmp_path):
    records = [record | {"p_calibrated": record["p_accept"] / 2, "base_rate": 0.3} for record in scored(100)]
    doubt = {"p_calibrated": None, "warnings": [WarningCode.DOUBT.sentence("it is short")]}
    doubted = [record | doubt for record in records[:7]]
    ps.read(doubted + records[7:]).save(path := tmp_path / f"scores.{suffix}")
    (result,), (rest,) = (ps.evaluate(given, score=score, resamples=50) for given in (path, records[7:]))
    assert (result["n"], result["skipped"], result["skipped_doubted"]) == (93, 7, 7)
    assert (result["ece"], result["auc"]) == pytest.approx((rest["ece"], rest["auc"]))
    assert ps.evaluate(records, score=score, against=path, resamples=50)[0]["against"][0]["n"] == 93
    assert ps.evaluate(path, score="rating", resamples=0)[0]["n"] == 100
    with pytest.raises(PsError, match="7 whose score means little"):
        measure(doubted)


def test_a_model_without_a_calibration_is_still_measured():
    raw = {"p_calibrated": None, "warnings": [WarningCode.UNCALIBRATED.sentence()]}
    assert measure([record | raw for record in scored(50)])[0]["ece"] == measure(scored(50))[0]["ece"]


def test_the_range_of_the_expected_rating_is_checked_where_there_is_one():
    ranged = [
        record | {"rating": n % 10, "expected_rating": 5, "rating_low": 2, "rating_high": 7}
        for n, record in enumerate(scored(60))
    ]
    (result,) = measure([*ranged[:40], *scored(60)[40:50], *(record | {"rating": None} for record in ranged[50:])])
    assert (result["rating_coverage"], result["rating_coverage_papers"]) == (0.6, 40)
    assert measure(scored(60))[0]["rating_coverage"] is None
