"""How well ratings and scores agree with decisions, and judges with each other. The figures are ps-eval's."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ps_tools.evaluation import MODEL_SCORES, Evaluation, evaluate_records
from ps_tools.models.card import Card
from ps_tools.ranking.core.posterior import percentiles
from ps_tools.records.fields import Record
from ps_tools.records.labels import is_flagged
from ps_tools.report import charts, experiments
from ps_tools.report.charts import Chart, share
from ps_tools.report.leaderboard import Leaderboard
from ps_tools.report.material import Material
from ps_tools.report.typeset import printable
from ps_tools.stats import Floats, curves

_MOST_PAIRS, _LEAST_SHARED = 6, 5
_CURVE_RESAMPLES = 500
_FIGURES = ("auc", "auc_given_rating", "balanced_accuracy", "rating_rho", "ece")


class Measured(NamedTuple):
    name: str
    figures: Record
    curves: dict[str, Floats]
    deciles: list[Record]
    is_rating: bool


@dataclass(frozen=True)
class Validity:
    """Of one board, or of the models' scores."""

    name: str
    measured: list[Measured]
    charts: list[Chart]
    agreements: list[str]
    """Those that have no chart."""

    def rows(self) -> Iterator[Record]:
        for each in self.measured:
            figures = each.figures
            row = {"board": self.name, "system": each.name, "n": figures["n"], "accepts": figures["accepts"]}
            values = [(name, figures[name], figures[f"{name}_ci"]) for name in _FIGURES]
            values += [(f"lost_at_{at['cut']}", at["accepts_lost"], at["accepts_lost_ci"]) for at in figures["by_cut"]]
            for name, value, ends in values:
                row |= zip((name, f"{name}_low", f"{name}_high"), (value, *(ends or (None, None))), strict=True)
            yield row | {"warning": "; ".join(figures.get("warnings", ())) or None}


def build_validity(
    material: Material, boards: Sequence[Leaderboard], cards: Sequence[Card], seed: int
) -> list[Validity]:
    groups: list[tuple[str, dict[str, list[Record]], dict[str, dict[str, float]]]] = []
    for board in boards:
        judges = {
            f"Judge {printable(judge)}": {paper: entry["theta"] for paper, entry in own.items()}
            for judge, own in board.judges.items()
        }
        fused = {"The fused rating": {each["id"]: each["theta"] for each in board.ratings}} if len(judges) > 1 else {}
        systems = {
            name: [material.truth_of(paper) | {"theta": theta} for paper, theta in own.items()]
            for name, own in (fused | judges).items()
        }
        groups.append((board.name, systems, judges))
    by_model: dict[str, dict[str, Record]] = defaultdict(dict)
    for score in (*material.scores, *material.verdicts):
        if not is_flagged(score, "in_training"):
            by_model[printable(score["model"])][score["id"]] = score | material.truth_of(score["id"])
    if len(groups) != 1:
        groups.append(("Scores", {}, {}))
    groups[-1][1].update({name: list(own.values()) for name, own in by_model.items()})
    sections: list[Validity] = []
    for name, systems, judges in groups:
        measured = list(filter(None, (_measure(system, own, seed) for system, own in systems.items())))
        pairs = list(_between_judges(judges, seed))
        suffix = f"-{len(sections) + 1}" if sections else ""
        compared = _between_models([each for each in measured if not each.is_rating], systems, cards, seed)
        unnamed = (*_against_decisions(measured), *compared, *pairs[:_MOST_PAIRS])
        drawn = [replace(chart, name=chart.name + suffix) for chart in unnamed]
        if drawn:
            sections.append(Validity(name, measured, drawn, [chart.caption for chart in pairs[_MOST_PAIRS:]]))
    return sections


def _measure(name: str, records: list[Record], seed: int) -> Measured | None:
    score = next(
        (key for key in ("theta", *MODEL_SCORES) if all(each.get(key) is not None for each in records)),
        None,
    )
    decided = sorted((record for record in records if "decision" in record), key=lambda record: record["id"])
    if not score or len({record["decision"] for record in decided}) < 2:
        return None
    scores, accepted = (
        np.array([record[score] for record in decided]),
        np.array([record["decision"] == "accept" for record in decided]),
    )
    # A rating makes no call of its own, so as many papers as were accepted are taken from its top.
    settings = (
        Evaluation(score, threshold=float(np.sort(scores)[-accepted.sum()]), seed=seed)
        if score == "theta"
        else Evaluation(seed=seed)
    )
    (figures,) = evaluate_records(decided, settings)
    drawn = curves.curves(scores, accepted, resamples=_CURVE_RESAMPLES, seed=seed)
    return Measured(name, figures, drawn, curves.by_quantile(scores, accepted), score == "theta")


def _against_decisions(measured: list[Measured]) -> Iterator[Chart]:
    if not measured:
        return
    main = measured[0]
    lost = {
        each.name: [share(at["accepts_lost"], at["accepts_lost_ci"]) for at in each.figures["by_cut"]]
        for each in measured
    }
    yield Chart(
        "skipping",
        "What do I lose if I skip the bottom?",
        f"{main.name}: skipping the bottom 30% loses {lost[main.name][curves.CUTS.index(30)]} "
        f"of the {main.figures['accepts']:,} accepted papers.",
        partial(charts.lost, {each.name: each.curves["lost"] for each in measured}),
        ["Skipped", *lost],
        [[f"{cut}%", *shares] for cut, *shares in zip(curves.CUTS, *lost.values(), strict=True)],
    )
    yield Chart(
        "roc",
        "Do accepted papers come out above rejected ones?",
        f"{main.name}: the area under the ROC curve, {main.figures['auc']:.2f}, "
        "is the chance that an accept is put above a reject.",
        partial(charts.roc, {each.name: each.curves["roc"] for each in measured}),
        ["Rejects above", "Accepts above"],
        [[f"{at}%", share(main.curves["roc"][0, at], main.curves["roc"][1:, at])] for at in (10, 25, 50, 75)],
    )
    yield Chart(
        "deciles",
        "How often is each tenth accepted?",
        f"{main.name}: the share of accepts in each tenth of the papers.",
        partial(charts.deciles, main.deciles),
        ["Tenth", "Papers", "Accepted"],
        [
            [str(each["part"]), f"{each['n']:,}", share(each["accepts"] / each["n"], each["share_ci"])]
            for each in main.deciles
        ],
    )
    if own := next((each for each in measured if each.figures["by_confidence"]), None):
        bins = own.figures["by_confidence"]
        yield Chart(
            "reliability",
            "Is it right as often as it says?",
            f"{own.name}: accuracy against confidence. "
            "They differ if these papers' acceptance rate is not the base rate that was assumed.",
            partial(charts.reliability, bins),
            ["Confidence", "Papers", "Right", "Coverage"],
            [
                [
                    f"{each['from']:.0%} to {each['to']:.0%}",
                    f"{each['n']:,}",
                    share(each["accuracy"], each["accuracy_ci"]),
                    share(each["coverage"]),
                ]
                for each in bins
            ],
        )
    if own := next((each for each in measured if each.figures["by_rating_percentile"]), None):
        bins = own.figures["by_rating_percentile"]
        call = " Its top papers count as accepts, as many as there really were." if own.is_rating else ""
        yield Chart(
            "by-rating",
            "Is it right where reviewers were sure?",
            f"{own.name}: accuracy by the paper's place among reviewers' ratings in its year.{call}",
            partial(charts.by_rating, bins),
            ["Percentile", "Papers", "Right"],
            [
                [f"{each['from']} to {each['to']}", f"{each['n']:,}", share(each["accuracy"], each["accuracy_ci"])]
                for each in bins
            ],
        )


def _between_models(
    measured: list[Measured], systems: dict[str, list[Record]], cards: Sequence[Card], seed: int
) -> Iterator[Chart]:
    decided = {each.name: [record for record in systems[each.name] if "decision" in record] for each in measured}
    yield from experiments.by_coverage({each.name: each.figures for each in measured})
    for field in ("year", "venue"):
        yield from experiments.by_group(decided, field, seed)
    yield from experiments.by_training_size(decided, cards, seed)


def _between_judges(thetas: dict[str, dict[str, float]], seed: int) -> Iterator[Chart]:
    for number, names in enumerate(combinations(thetas, 2), 1):
        shared = sorted(thetas[names[0]].keys() & thetas[names[1]].keys())
        if len(shared) < _LEAST_SHARED:
            continue
        first, second = (np.array([thetas[name][paper] for paper in shared]) for name in names)
        rho, ends = curves.agreement(first, second, resamples=_CURVE_RESAMPLES, seed=seed)
        if ends and not math.isnan(rho):
            yield Chart(
                f"agreement-{number}",
                "Do the judges agree?",
                f"{names[0]} and {names[1]}: Spearman's ρ is {rho:.2f} ({ends[0]:.2f} to {ends[1]:.2f}) on {len(shared):,} papers.",
                partial(charts.agreement, names, percentiles(first, first) / 100, percentiles(second, second) / 100),
            )
