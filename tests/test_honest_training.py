"""What keeps a model from learning a leak, and its figures from flattering it."""

import random

import numpy as np
import pytest
import simulated
from running import run, save
from scipy.stats import spearmanr

import ps_tools as ps
from ps_tools.errors import PsError
from ps_tools.models.card import builtin_cards
from ps_tools.models.scoring import load_scorer, score_records
from ps_tools.training.linear import LinearTraining, train_linear

POLISH = " This polished final manuscript now reflects each helpful comment."
MERITS = ["ablation", "theorem", "baseline", "benchmark", "dataset", "proof"]


def rated(size, seed=0, leaks=True, year=2025):
    """Ratings follow how many merits a paper has. Where they leak, accepts alone have the sentence `POLISH`."""
    rng, papers = random.Random(seed), []
    for index in range(size):
        merits = rng.sample(MERITS, rng.randrange(len(MERITS) + 1))
        rating = 2 + len(merits) + rng.gauss(0, 0.7)
        accepted = rating + rng.gauss(0, 1) > 5
        planted = "".join(f" We offer a careful new {merit} with strong {merit} value." for merit in merits)
        text = simulated.markdown_paper(rng, planted + POLISH * (leaks and accepted), 3)
        decision = "accept" if accepted else "reject"
        papers.append({"id": f"{seed}-{index}", "year": year, "text": text, "rating": rating, "decision": decision})
    return papers


def scores(model, papers):
    return np.array([record["log_odds"] for record in score_records(papers, load_scorer(model))])


@pytest.mark.heavy
def test_ratings_within_a_decision_teach_the_merits_and_not_the_leak(tmp_path):
    train_linear(rated(200), tmp_path / "naive")
    within = train_linear(rated(200), tmp_path / "within", LinearTraining(within_decision=True))
    train_linear(rated(60, 2, leaks=False, year=2020), tmp_path / "mixed", leaky=rated(200))
    test = rated(60, 1, leaks=False)
    polished = [paper | {"text": paper["text"].rstrip() + POLISH} for paper in test]
    gain = {
        name: np.mean(scores(tmp_path / name, polished) - plain) / plain.std()
        for name in ("naive", "within", "mixed")
        for plain in [scores(tmp_path / name, test)]
    }
    assert gain["naive"] > 1 and abs(gain["within"]) < 0.25 and abs(gain["mixed"]) < 0.25
    assert spearmanr(scores(tmp_path / "within", test), [paper["rating"] for paper in test])[0] > 0.7
    assert within.card.trained_on["within_decision"] == 200 and "out_of_fold" not in within.card.results
    assert not any("decision" in record for record in within.predictions)


@pytest.mark.heavy
def test_a_leaking_corpus_is_refused_unless_the_card_says_how_it_was_used(tmp_path):
    link = "## Abstract\n\nOur code is at https://github.com/example/code. "
    papers = [
        paper | {"text": paper["text"].replace("## Abstract\n\n", link)} if paper["decision"] == "accept" else paper
        for paper in rated(100, leaks=False)
    ]
    refusal = run("ps-train", "--out-dir", tmp_path / "a", given=papers, status=2).stderr
    assert all(word in refusal for word in ("github_in_abstract", "--within-decision", "--allow"))
    assert not (tmp_path / "a").exists()
    (card,) = run("ps-train", "--out-dir", tmp_path / "a", "--allow", "github_in_abstract", given=papers).records
    assert card["trained_on"]["audit"]["leaks_allowed"] == ["github_in_abstract"]
    (card,) = run("ps-train", "--out-dir", tmp_path / "b", "--within-decision", given=papers).records
    assert card["trained_on"]["audit"]["leaks"] == ["github_in_abstract"] and card["trained_on"]["within_decision"]


@pytest.mark.parametrize("same", ["id", "title", "text"])
def test_a_paper_in_two_splits_is_refused(tmp_path, same):
    papers = [paper | {"title": f"A Study of Orchard Number {paper['id']}"} for paper in rated(40, leaks=False)]
    copy = {"id": papers[0]["id"], "title": papers[0]["title"].upper() + ".", "text": papers[0]["text"]}[same]
    with pytest.raises(PsError, match=f"both train and test.*same {same}"):
        train_linear([*papers, rated(1, 9)[0] | {same: copy, "split": "test"}], tmp_path / "model")


def test_training_papers_are_marked_and_left_out_of_figures(tmp_path):
    known, new = rated(80, leaks=False), rated(60, 1, leaks=False)
    (card,) = run("ps-train", "--out-dir", tmp_path / "model", given=known).records
    assert card["calibration"]["base_rate"] == np.mean([paper["decision"] == "accept" for paper in known])
    renamed = [paper | {"id": f"again-{paper['id']}"} for paper in known]
    scored = run("ps-score", "--model", tmp_path / "model", given=renamed + new).records
    assert [record.get("in_training", False) for record in scored] == [True] * 80 + [False] * 60
    run("ps-score", "--model", tmp_path / "model", "-o", tmp_path / "scores.csv", given=renamed + new)
    for command in (["ps-eval"], ["ps-calibrate", "--fit"]):
        both, alone = run(*command, tmp_path / "scores.csv"), run(*command, given=scored[80:])
        assert "80 that the model was trained on" in both.stderr
        figures = ("n", "auc", "temperature")
        assert [both.records[0].get(name) for name in figures] == [alone.records[0].get(name) for name in figures]
    assert "new to the model" in run("ps-eval", given=scored[:80], status=2).stderr


def test_an_abstract_model_never_learns_from_the_corpus_that_it_helps(tmp_path):
    papers = simulated.corpus(60)
    abstracts = save(tmp_path / "abstracts.jsonl", papers + simulated.corpus(90, seed=1))
    (card,) = run("ps-train", "--abstracts", abstracts, "--out-dir", tmp_path / "model", given=papers).records
    assert card["trained_on"]["abstracts"]["n"] == 90


def test_implied_rejects_are_named_on_the_card_and_in_the_figures(tmp_path):
    papers = [paper | {"implied_reject": paper["decision"] == "reject"} for paper in simulated.corpus(60)]
    assert train_linear(papers, tmp_path / "model").card.track_record().count("implied") == 1
    (result,) = run("ps-eval", given=[each | {"implied_reject": True} for each in simulated.scored(50)]).records
    assert result["implied_rejects"] == 50 - result["accepts"] and "implied" in result["warnings"][0]


def reworded(paper):
    """As a resubmission: another id and title, and a new first sentence."""
    _, _, rest = paper["text"].partition("## Abstract\n\n")
    text = f"# Again, Number {paper['id']}\n\n## Abstract\n\nHere is a new opening for number {paper['id']}. {rest}"
    return paper | {"id": f"again-{paper['id']}", "text": text}


def test_a_reworded_copy_is_known_in_another_split_and_after_training(tmp_path):
    papers = rated(40, leaks=False)
    with pytest.raises(PsError, match="both train and test"):
        train_linear([*papers, reworded(papers[0]) | {"split": "test"}], tmp_path / "model")
    train_linear(papers, tmp_path / "model")
    scored = score_records(map(reworded, papers + rated(40, 1)), load_scorer(tmp_path / "model"))
    known = [record.get("in_training", False) for record in scored]
    assert sum(known[:40]) >= 38 and not any(known[40:])


def test_all_versions_of_a_paper_share_a_fold(tmp_path):
    first, second = rated(60, leaks=False), rated(60, 1, leaks=False)
    # The second shares only an id with the first, and the third only its words with the second.
    second = [own | {"id": other["id"]} for own, other in zip(second, first, strict=True)]
    predictions = train_linear(first + second + [reworded(paper) for paper in second[:10]], tmp_path / "m").predictions
    assert len({(each["id"].removeprefix("again-"), each["fold"]) for each in predictions}) == 60


def test_predictions_from_a_leaking_corpus_say_so_when_they_are_measured(tmp_path):
    link = "## Abstract\n\nOur code is at https://github.com/example/code. "
    papers = [
        paper | {"text": paper["text"].replace("## Abstract\n\n", link)} if paper["decision"] == "accept" else paper
        for paper in rated(100, leaks=False)
    ]
    allowed = train_linear(papers, tmp_path / "a", LinearTraining(allow=["github_in_abstract"])).predictions
    assert "leak their decisions" in run("ps-eval", given=allowed).records[0]["warnings"][0]
    within = train_linear(papers, tmp_path / "b", LinearTraining(within_decision=True)).predictions
    refusal = run("ps-eval", given=within, status=2).stderr
    assert "decision leaks" in refusal and "--labels" not in refusal


@pytest.mark.heavy
def test_the_mark_of_a_training_paper_is_not_lost_in_silence(tmp_path):
    card = builtin_cards()[0]
    scored = [each | card.identity | {"model": card.name, "year": 2020} for each in simulated.scored(60)]
    scored = [each | {"in_training": True} if at < 20 else each for at, each in enumerate(scored)]
    for fields in ("id,decision,log_odds", "id,decision,model,log_odds,in_training"):
        cut = run("ps-calibrate", "--fields", fields, given=scored)
        run("ps-calibrate", "--fields", fields, "-o", tmp_path / "cut.csv", given=scored)
        for command in (["ps-eval"], ["ps-calibrate", "--fit"]):
            for (result,) in (run(*command, given=cut.records).records, run(*command, tmp_path / "cut.csv").records):
                assert result["n"] == 40 and "was trained on" not in " ".join(result.get("warnings", ()))
    assert any(
        "trained on are not measured: 20." in line for line in ps.write_report(scored, tmp_path / "site")["missing"]
    )
    assert (tmp_path / "site" / "scores.csv").read_text(encoding="utf-8").count("trained on this paper") == 20


@pytest.mark.parametrize("named", [{"model": "builtin-text"}, {}])
def test_fusion_leaves_out_a_models_memories_and_gives_its_other_scores_little_weight(named):
    ratings = [{"id": f"p{n}", "judge": "j", "theta": n / 10, "sigma": 0.2} for n in range(20)]
    scores = [{"id": f"p{n}", "log_odds": n % 7, "in_training": n < 5} | named for n in range(20)]
    fused = {each["id"]: each["judges"] for each in run("ps-fuse", given=ratings + scores).records}
    weights = [[judge["weight"] for name, judge in fused[f"p{n}"].items() if name != "j"] for n in range(20)]
    assert weights == [[]] * 5 + [[0.1]] * 15
