"""What a linear model says beside its score, and what cannot move that score."""

import random
import re

import numpy as np
import pytest
from running import FULL_EXAMPLE

import ps_tools as ps
from ps_tools.models.linear.prose import read_prose
from ps_tools.models.linear.style import device_features

WORDS = [
    a + b + c
    for a in ("ka", "lo", "mi", "nu")
    for b in ("bar", "dor", "fen", "gul", "pix")
    for c in ("ate", "ion", "ent")
]


def simulated_abstracts(count, seed):
    """Abstracts whose ratings follow how many of their words come from the first half of the list, with noise."""
    rng = random.Random(seed)
    for index in range(count):
        merit = rng.random()
        words = [rng.choice(WORDS[:30] if rng.random() < merit else WORDS[30:]) for _ in range(24)]
        abstract = " ".join("The {} {} of the {} is {}.".format(*words[at : at + 4]) for at in range(0, 24, 4))
        rating = 3 + 4 * merit + rng.gauss(0, 1)
        yield {"id": f"{seed}-{index}", "abstract": abstract, "rating": rating, "decision": rating > 5.3}


@pytest.mark.heavy
def test_the_ranges_hold_what_they_claim(tmp_path):
    unseen, scores = list(simulated_abstracts(400, seed=99)), []
    for seed in range(6):
        ps.train(simulated_abstracts(300, seed), tmp_path / str(seed), view="abstract")
        scores.append(ps.score(unseen, tmp_path / str(seed), calibrate=True).to_pandas())
    between_samples = np.var([table.log_odds for table in scores], axis=0, ddof=1).mean() ** 0.5
    claimed = np.mean([table.log_odds_sd**2 for table in scores]) ** 0.5
    assert claimed == pytest.approx(between_samples, rel=0.35)
    covered = np.mean([table.rating.between(table.rating_low, table.rating_high) for table in scores])
    assert covered == pytest.approx(0.8, abs=0.04)
    assert all(
        (table.p_low < table.p_calibrated).all() and (table.p_calibrated < table.p_high).all() for table in scores
    )


@pytest.fixture(scope="module")
def example():
    return ps.render(FULL_EXAMPLE)[0]["text"]


def score(text):
    return ps.score({"text": text, "year": 2024}, calibrate=True)[0]


def test_every_extractors_markup_gives_the_same_words():
    sentence = (
        "We bound the loss {} of the sparse model in every round.\n\n{}\n\nThe bound is tight for all of the tasks."
    )
    nougat = sentence.format(
        r"\(L_{reg}(\theta)\)", r"\begin{table} \begin{tabular}{c} the best of all results \end{tabular} \end{table}"
    )
    mineru = sentence.format(r"$L_{reg}(\theta)$", "<table><tr><td>best</td></tr></table>")
    assert read_prose(nougat).terms == read_prose(mineru).terms == read_prose(sentence.format("", "")).terms


def test_pointers_titles_and_marks_of_a_revision_count_for_nothing(example):
    plain = score(example)["log_odds"]
    title, rest = example.split("\n", 1)
    revised = (
        example
        + "\n\nAs the reviewers suggested, we compare our results with the concurrent study of Roe et al. (2027)."
    )
    assert score(revised)["log_odds"] == plain
    assert score(f"{title}?\n{rest}")["log_odds"] == pytest.approx(plain, abs=0.01)
    assert score(example.replace("Figure ", "Fig. "))["log_odds"] == pytest.approx(plain, abs=0.01)
    pointed = re.sub(r"(?<=[a-z]{5})\.\n\n", " (see Appendix B for details).\n\n", example, count=15)
    assert pointed.count("Appendix B for") == 15 and score(pointed)["log_odds"] == pytest.approx(plain, abs=0.05)


def test_a_sentence_has_one_point_for_all_its_devices():
    crowded = (
        "We gain twice: first (i) it holds across tasks; second (ii) it is simple (and cheap), whereas rivals are not."
    )
    prose = read_prose(crowded)
    rates = [np.expm1(value) for name, value in device_features(prose).items() if name != "works cited"]
    assert sum(rate > 0 for rate in rates) > 3 and sum(rates) * len(prose.words) / 1000 == pytest.approx(1)


def test_a_text_unlike_the_training_papers_gets_no_chance(example):
    rng = random.Random(0)

    def shuffled(sentence):
        return " ".join(rng.sample(words := sentence[0].split(), len(words))).capitalize()

    terms = ["chloroplast", "zeolite", "sediment", "enzyme", "isotope", "ligand", "mycelium", "basalt"]
    spoiled = {
        "very short": "\n\n#".join(section[: len(section) // 2] for section in example.split("\n\n#")),
        "not in the order": re.sub(r"(?<=[.\n] )[A-Z][^.\n]{30,}(?=\.)", shuffled, example),
        "another field": re.sub(r"\b[a-z]{8,}\b", lambda _: rng.choice(terms), example),
        "not read as English": "# Titel\n\n" + "Wir untersuchen, wie schnell ein Netz seine Beispiele vergisst. " * 500,
    }
    assert score(example)["p_calibrated"]
    for reason, text in spoiled.items():
        scored = score(text)
        assert scored["p_calibrated"] is None and reason in " ".join(scored["warnings"])


def test_reasons_give_the_papers_own_counts(example):
    (explained,) = ps.explain({"text": example, "year": 2024})
    reasons = {reason["topic"]: reason for reason in explained["explanation"]["reasons"]}
    counts = {feature["name"]: feature["contribution"] for feature in explained["explanation"]["features"]}
    assert len(reasons) <= 4 and f"has {len(read_prose(example).words):,} words" in reasons["Length"]["text"]
    assert reasons["Length"]["contribution"] == counts["length"]
