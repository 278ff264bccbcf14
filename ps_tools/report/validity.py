"""Measure how well ratings and scores agree with decisions, and judges with each other, using ps-eval's figures."""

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
from ps_tools.papers.typeset import printable
from ps_tools.ranking.core.posterior import percentiles
from ps_tools.records.fields import Record
from ps_tools.records.labels import Skipped, is_doubted, is_flagged
from ps_tools.report import charts, experiments
from ps_tools.report.charts import Chart, share
from ps_tools.report.leaderboard import Leaderboard
from ps_tools.report.material import Material
from ps_tools.stats import Floats, curves

_MAX_CHARTED_PAIRS, _MIN_SHARED_PAPERS = 6, 5
_CURVE_RESAMPLES = 500
_FIGURES = ("auc", "auc_given_rating", "balanced_accuracy", "rating_rho", "ece")


class Measured(NamedTuple):
    """One judge's or model's figures and curves against decisions."""

    name: str
    figures: Record
    curves: dict[str, Floats]
    deciles: list[Record]
    is_rating: bool
    skipped: Skipped


@dataclass(frozen=True)
class Validity:
    """A section of the validity page, for one board or for the models' scores."""

    name: str
    measured: list[Measured]
    charts: list[Chart]
    agreements: list[str]
    """A sentence for each pair of judges that has no chart."""

    def rows(self) -> Iterator[Record]:
        """Yield each system's row for validity.csv."""
        for system in self.measured:
            figures = system.figures
            row = {"board": self.name, "system": system.name, "n": figures["n"], "accepts": figures["accepts"]}
            values = [(name, figures[name], figures[f"{name}_ci"]) for name in _FIGURES]
            values += [(f"lost_at_{at['cut']}", at["accepts_lost"], at["accepts_lost_ci"]) for at in figures["by_cut"]]
            for name, value, ends in values:
                row |= zip((name, f"{name}_low", f"{name}_high"), (value, *(ends or (None, None))), strict=True)
            yield row | {"warning": "; ".join(figures.get("warnings", ())) or None}


def build_validity(
    material: Material, boards: Sequence[Leaderboard], cards: Sequence[Card], seed: int
) -> list[Validity]:
    """Build a section for each board. The models' scores join a lone board, and otherwise get a separate section."""
    groups: list[tuple[str, dict[str, list[Record]], dict[str, dict[str, float]]]] = []
    for board in (board for board in boards if not board.is_a_cut):
        judges = {
            f"Judge {printable(judge)}": {paper: entry["theta"] for paper, entry in entries.items()}
            for judge, entries in board.judges.items()
        }
        fused = (
            {"The fused rating": {rating["id"]: rating["theta"] for rating in board.ratings}} if len(judges) > 1 else {}
        )
        systems = {
            name: [material.truth_of(paper) | {"theta": theta} for paper, theta in thetas.items()]
            for name, thetas in (fused | judges).items()
        }
        groups.append((board.name, systems, judges))
    by_model: dict[str, dict[str, Record]] = defaultdict(dict)
    for score in (*material.scores, *material.verdicts):
        if not is_flagged(score, "in_training") and not is_doubted(score):
            by_model[printable(score["model"])][score["id"]] = score | material.truth_of(score["id"])
    if len(groups) != 1:
        groups.append(("Scores", {}, {}))
    groups[-1][1].update({name: list(records.values()) for name, records in by_model.items()})
    sections: list[Validity] = []
    for name, systems, judges in groups:
        measured = list(filter(None, (_measure(system, records, seed) for system, records in systems.items())))
        pairs = list(_between_judges(judges, seed))
        suffix = f"-{len(sections) + 1}" if sections else ""
        compared = _between_models([result for result in measured if not result.is_rating], systems, cards, seed)
        unnamed = (*_against_decisions(measured), *compared, *pairs[:_MAX_CHARTED_PAIRS])
        drawn = [replace(chart, name=chart.name + suffix) for chart in unnamed]
        if drawn:
            sections.append(Validity(name, measured, drawn, [chart.caption for chart in pairs[_MAX_CHARTED_PAIRS:]]))
    return sections


def _decided(records: list[Record]) -> list[Record]:
    return [record for record in records if record.get("decision") in ("accept", "reject")]


def _measure(name: str, records: list[Record], seed: int) -> Measured | None:
    """Measure one system against decisions. Return None unless it has a score, and both accepts and rejects."""
    score = next(
        (key for key in ("theta", *MODEL_SCORES) if all(record.get(key) is not None for record in records)),
        None,
    )
    records = sorted(records, key=lambda record: record["id"])
    decided = _decided(records)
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
    skipped = Skipped()
    (figures,) = evaluate_records(records, settings, skipped=skipped)
    drawn = curves.curves(scores, accepted, resamples=_CURVE_RESAMPLES, seed=seed)
    return Measured(name, figures, drawn, curves.by_quantile(scores, accepted), score == "theta", skipped)


def _lost(figures: Record, at: Record) -> str:
    """Say how many accepts are lost at one cut, and which share that is."""
    return f"{at['accepts_lost'] * figures['accepts']:,.0f} lost: {share(at['accepts_lost'], at['accepts_lost_ci'])}"


def _against_decisions(measured: list[Measured]) -> Iterator[Chart]:
    if not measured:
        return
    main = measured[0]
    lost = {system.name: [_lost(system.figures, at) for at in system.figures["by_cut"]] for system in measured}
    at_30 = main.figures["by_cut"][curves.CUTS.index(30)]
    yield Chart(
        "skipping",
        "What do I lose if I skip the bottom?",
        f"{main.name}: skipping the bottom 30% loses {at_30['accepts_lost'] * main.figures['accepts']:,.0f} of the "
        f"{main.figures['accepts']:,} accepted papers, which is {share(at_30['accepts_lost'], at_30['accepts_lost_ci'])}.",
        partial(charts.lost, {system.name: system.curves["lost"] for system in measured}),
        ["Skipped", *lost],
        [[f"{cut}%", *shares] for cut, *shares in zip(curves.CUTS, *lost.values(), strict=True)],
    )
    yield Chart(
        "roc",
        "Do accepted papers come out above rejected ones?",
        f"{main.name}: the area under the ROC curve, {main.figures['auc']:.2f}, "
        "is the chance that an accept is put above a reject.",
        partial(charts.roc, {system.name: system.curves["roc"] for system in measured}),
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
            [str(tenth["part"]), f"{tenth['n']:,}", share(tenth["accepts"] / tenth["n"], tenth["share_ci"])]
            for tenth in main.deciles
        ],
    )
    if first := next((system for system in measured if system.figures["by_confidence"]), None):
        bins = first.figures["by_confidence"]
        yield Chart(
            "reliability",
            "Is it right as often as it says?",
            f"{first.name}: accuracy against confidence. "
            "They differ if these papers' acceptance rate is not the base rate that was assumed.",
            partial(charts.reliability, bins),
            ["Confidence", "Papers", "Right", "Coverage"],
            [
                [
                    f"{bucket['from']:.0%} to {bucket['to']:.0%}",
                    f"{bucket['n']:,}",
                    share(bucket["accuracy"], bucket["accuracy_ci"]),
                    share(bucket["coverage"]),
                ]
                for bucket in bins
            ],
        )
    if first := next((system for system in measured if system.figures["by_rating_percentile"]), None):
        bins = first.figures["by_rating_percentile"]
        call = " Its top papers count as accepts, as many as there really were." if first.is_rating else ""
        yield Chart(
            "by-rating",
            "Is it right where reviewers were sure?",
            f"{first.name}: accuracy by the paper's place among reviewers' ratings in its year.{call}",
            partial(charts.by_rating, bins),
            ["Percentile", "Papers", "Right"],
            [
                [
                    f"{bucket['from']} to {bucket['to']}",
                    f"{bucket['n']:,}",
                    share(bucket["accuracy"], bucket["accuracy_ci"]),
                ]
                for bucket in bins
            ],
        )


def _between_models(
    measured: list[Measured], systems: dict[str, list[Record]], cards: Sequence[Card], seed: int
) -> Iterator[Chart]:
    decided = {system.name: _decided(systems[system.name]) for system in measured}
    yield from experiments.by_coverage({system.name: system.figures for system in measured})
    for field in ("year", "venue"):
        yield from experiments.by_group(decided, field, seed)
    yield from experiments.by_training_size(decided, cards, seed)


def _between_judges(thetas: dict[str, dict[str, float]], seed: int) -> Iterator[Chart]:
    for number, names in enumerate(combinations(thetas, 2), 1):
        shared = sorted(thetas[names[0]].keys() & thetas[names[1]].keys())
        if len(shared) < _MIN_SHARED_PAPERS:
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
