"""A linear model's score as a few associations, in an author's words."""

import math
from collections import defaultdict

from ps_tools.models.linear.style import GRANTED_WORKS
from ps_tools.models.linear.weights import ABSTRACT_SCORE, Features, Weights
from ps_tools.records.fields import Record

_MOST_REASONS = 4
_SMALLEST_LOG_ODDS = 0.05
_WORDING, _STYLE = "Topic and wording", "Style"
_TOPIC_OF = {
    "length": "Length",
    "works cited": "Related work",
    "sentence length": "Sentences",
    "theorems and proofs": "Theory",
    ABSTRACT_SCORE: _WORDING,
}


def reasons(weights: Weights, features: Features) -> list[Record]:
    """Group what each feature adds, against the average training paper, and return the largest groups first."""
    assert weights.accept_medians is not None
    totals: dict[str, float] = defaultdict(float)
    totals[_WORDING] = float(weights.term_contributions(features)[1].sum()) - weights.typical_terms
    texts = {}
    for name, added, accepts in zip(
        weights.probe_names, weights.probe_contributions(features), weights.accept_medians, strict=True
    ):
        topic = _TOPIC_OF.get(name, _STYLE)
        totals[topic] += float(added)
        if text := _comparison(name, features.probe[name], float(accepts)):
            texts[topic] = text
    for topic, subject in (
        (_WORDING, "its subject and choice of words are"),
        (_STYLE, "its use of asides, examples, lists and the like is"),
    ):
        texts[topic] = f"{subject} more like {'accepted' if totals[topic] > 0 else 'rejected'} papers'"
    largest = sorted(totals, key=lambda topic: -abs(totals[topic]))[:_MOST_REASONS]
    return [
        {"topic": topic, "text": texts[topic], "contribution": totals[topic]}
        for topic in largest
        if abs(totals[topic]) >= _SMALLEST_LOG_ODDS
    ]


def _comparison(name: str, value: float, accepts: float) -> str | None:
    """Say how a paper compares with the median accepted paper on a feature that has a topic of its own."""
    if name == "length":
        return f"has {math.expm1(value):,.0f} words of prose; accepted papers have about {round(math.expm1(accepts), -2):,.0f}"
    if name == "works cited":
        ours, theirs = (max(0, round(math.expm1(count) - GRANTED_WORKS)) for count in (value, accepts))
        return f"cites {ours} works in its main text; accepted papers cite about {theirs}"
    if name == "sentence length":
        kind = "longer" if value > accepts else "shorter"
        return f"has {kind} sentences than most accepted papers: {value:.0f} words, against about {accepts:.0f}"
    if name == "theorems and proofs":
        amount = "no" if not value else "more" if value > accepts else "few"
        return f"has {amount} theorems, lemmas or definitions" + (
            " than most accepted papers" if amount == "more" else ""
        )
    return None
