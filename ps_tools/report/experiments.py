"""Charts that compare models: by year, by venue, by how much they may abstain, and by how they were trained."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from ps_tools.evaluation import Evaluation, evaluate_records
from ps_tools.models.card import LOG_FILE, Card
from ps_tools.papers.typeset import printable
from ps_tools.records.fields import Record
from ps_tools.report import charts
from ps_tools.report.charts import Chart, share

_MAX_GROUPS, _MIN_GROUP_PAPERS = 12, 20
_SHOWN_FEATURES = 3
_CURVES = {"loss": "Loss", "reward": "Reward", "right": "Right in training"}


def _accuracy(figures: Record) -> tuple[float, Sequence[float]]:
    return figures["balanced_accuracy"], figures["balanced_accuracy_ci"]


def by_group(systems: Mapping[str, Sequence[Record]], field: str, seed: int) -> Iterator[Chart]:
    """Yield a chart of accuracy by year or venue. It is balanced accuracy, since their acceptance rates differ."""
    figures = {
        name: {
            str(row[field]): row
            for row in evaluate_records(records, Evaluation(by=[field], resamples=500, seed=seed))
            if row[field] is not None and row["n"] >= _MIN_GROUP_PAPERS and row["balanced_accuracy"] is not None
        }
        for name, records in systems.items()
        if any(record.get(field) is not None for record in records)
    }
    sizes = {group: row["n"] for rows in figures.values() for group, row in rows.items()}
    groups = sorted(sorted(sizes, key=lambda group: -sizes[group])[:_MAX_GROUPS])
    if len(groups) < 2:
        return
    points = {
        name: [_accuracy(rows[group]) if group in rows else None for group in groups] for name, rows in figures.items()
    }
    yield Chart(
        f"by-{field}",
        f"Does it hold in every {field}?",
        f"Balanced accuracy in each {field} that has {_MIN_GROUP_PAPERS} papers or more, up to the {_MAX_GROUPS} largest.",
        partial(charts.grouped, groups, points),
        [field.capitalize(), *points],
        [
            [group, *(share(*point) if point else "–" for point in row)]
            for group, *row in zip(groups, *points.values(), strict=True)
        ],
    )


def by_coverage(figures: Mapping[str, Record]) -> Iterator[Chart]:
    """Yield a chart of accuracy when a model may abstain on the papers that it is least sure of."""
    if bins := {name: row["by_confidence"] for name, row in figures.items() if row["by_confidence"]}:
        yield Chart(
            "coverage",
            "Is it better if it may abstain?",
            "Accuracy on the papers that a model is most confident about, as more of them are taken in.",
            partial(charts.coverage, bins),
            ["System", "Confidence", "Coverage", "Right"],
            [
                [
                    name,
                    f"{bucket['from']:.0%} or more",
                    share(bucket["coverage"]),
                    share(bucket["covered_accuracy"], bucket["covered_accuracy_ci"]),
                ]
                for name, buckets in bins.items()
                for bucket in buckets
            ],
        )


def by_training_size(scores: Mapping[str, Sequence[Record]], cards: Sequence[Card], seed: int) -> Iterator[Chart]:
    """Yield a chart of accuracy by the number of training papers.

    Models of one kind and base form a line. All are measured on the papers that all have scored.
    """
    lines: dict[str, list[Card]] = {}
    for card in cards:
        if scores.get(printable(card.name)) and card.trained_on.get("n"):
            kind = Path(card.settings.get("base") or ("probe" if "features" in card.results else card.kind)).name
            others = (card.prompt or {}).get("transforms", "").split()
            if "natural_rate" in card.settings:
                others.append("natural")
            others += [f"to {year}" for year in card.trained_on["years"][-1:]]
            lines.setdefault(printable(", ".join([kind, card.view, *others])), []).append(card)
    lines = {name: line for name, line in lines.items() if len({card.trained_on["n"] for card in line}) > 1}
    scored = {card.name: scores[printable(card.name)] for line in lines.values() for card in line}
    shared = (
        set.intersection(*({record["id"] for record in records} for records in scored.values())) if scored else set()
    )
    kept = {name: [record for record in records if record["id"] in shared] for name, records in scored.items()}
    if not shared or len({record["decision"] for record in next(iter(kept.values()))}) < 2:
        return
    figures = {
        name: evaluate_records(records, Evaluation(resamples=500, seed=seed))[0] for name, records in kept.items()
    }
    points = {
        name: sorted((card.trained_on["n"], *_accuracy(figures[card.name])) for card in line)
        for name, line in lines.items()
    }
    yield Chart(
        "by-training-share",
        "Do more papers help?",
        f"Balanced accuracy on the same {len(shared):,} papers, by how many a model was trained on.",
        partial(charts.by_size, points),
        ["Model", "Trained on", "Share", "Right"],
        [
            [name, f"{size:,}", share(size / line[-1][0]), share(value, ends)]
            for name, line in points.items()
            for size, value, ends in line
        ],
    )


def of_trainings(cards: Mapping[Path, Card]) -> list[Chart]:
    """Return the charts of each model's training, from its card and its folder."""
    return [
        chart for number, (folder, card) in enumerate(cards.items(), 1) for chart in _of_training(card, folder, number)
    ]


def _of_training(card: Card, folder: Path, number: int) -> Iterator[Chart]:
    """Yield charts of a fine-tune's curves, from its log, or of a probe's strongest features, from its card."""
    name = printable(card.name)
    for place, feature in enumerate(card.results.get("features", ())[:_SHOWN_FEATURES], 1):
        yield Chart(
            f"feature-{number}-{place}",
            f"How do accepts differ in {printable(feature['feature'])}?",
            f"{name}: one standard deviation more goes with {feature['weight']:+.2f} in log-odds, other features being "
            "equal. That is an association, and no advice. Skewed counts are on a log scale.",
            partial(charts.distribution, feature),
        )
    path = folder / LOG_FILE
    lines = path.read_bytes().splitlines(keepends=True) if path.is_file() else []
    entries = [json.loads(line) for line in lines if line.endswith(b"}\n")]
    checks = [entry["validation"] | {"step": entry["step"]} for entry in entries if "validation" in entry]
    for field in ("reward", "right") if card.reasons else ("loss",):
        if steps := [(entry["step"], entry[field]) for entry in entries if entry.get(field) is not None]:
            measure = {"loss": "loss", "right": "accuracy"}.get(field)
            caption = f"{name}: each step's {_CURVES[field].lower()}, and its moving average."
            if field == "loss":
                caption += " Training's is over all tokens, and validation's over the two decisions alone."
            yield Chart(
                f"training-{number}-{field}",
                f"{_CURVES[field]}, step by step",
                caption,
                partial(
                    charts.training,
                    _CURVES[field],
                    steps,
                    [(check["step"], check[measure]) for check in checks if measure],
                ),
                ["Step", "Validation loss", "Validation accuracy"],
                [[f"{check['step']:,}", f"{check['loss']:.3f}", share(check["accuracy"])] for check in checks],
            )
