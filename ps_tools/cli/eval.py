"""ps-eval."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from ps_tools.cli import options
from ps_tools.cli.contract import Run, command
from ps_tools.cli.terminal import Table, cell
from ps_tools.records.fields import Record
from ps_tools.records.labels import Skipped

_LABELS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "auc": "AUC",
    "recall_accept": "recall of accepts",
    "recall_reject": "recall of rejects",
    "accept_share": "share called accept",
    "natural_accuracy": "accuracy at a base rate of {base_rate:.0%}",
    "rating_rho": "correlation with ratings",
    "ece": "ECE of the probability",
    "ece_confidence": "ECE of confidence",
    "brier": "Brier score",
    "auc_given_rating": "AUC given the rating",
}


def _range(interval: list[float] | None, sign: str = "") -> str:
    return f"{interval[0]:{sign}.3f} to {interval[1]:{sign}.3f}" if interval else ""


def _rows(result: Record, by: Sequence[str]) -> Iterator[list[str]]:
    group = "".join(f"{name} {cell(result[name])}: " for name in by)
    yield [f"{group}{result['n']:,} papers, {result['accepts']:,} accepted", "", "", f"score: {result['score_field']}"]
    for name, label in _LABELS.items():
        if result[name] is not None:
            yield ["  " + label.format_map(result), f"{result[name]:.3f}", _range(result[f"{name}_ci"]), ""]
    for row in [] if by else result["by_confidence"]:
        label = f"  accuracy at confidence {row['from']:.0%}-{row['to']:.0%}"
        yield [label, f"{row['accuracy']:.3f}", _range(row["accuracy_ci"]), f"coverage {row['coverage']:.0%}"]
    for row in [] if by else result["by_rating_percentile"]:
        label = f"  accuracy at rating pctl. {row['from']}-{row['to']}"
        yield [label, f"{row['accuracy']:.3f}", _range(row["accuracy_ci"]), f"n = {row['n']:,}"]
    for rival in result.get("against", ()):
        for name in ("accuracy", "auc"):
            if name in rival:
                delta, interval = f"{rival[f'{name}_delta']:+.3f}", _range(rival[f"{name}_delta_ci"], "+")
                yield [
                    f"  {_LABELS[name]} over {rival['file']}",
                    delta,
                    interval,
                    f"Holm p {rival[f'{name}_p_holm']:.2g}",
                ]


@command(
    "ps-eval",
    examples=["ps-score test.jsonl --calibrate | ps-eval --by year", "ps-eval ours.jsonl --against theirs.jsonl"],
    papers=False,
)
@click.option("--score", metavar="FIELD", help="The field to rank by, higher meaning accept. By default, log_odds.")
@click.option(
    "--probability", metavar="FIELD", help="The field for ECE and Brier. By default, p_calibrated or p_accept."
)
@click.option("--threshold", type=options.Number(), help="Call a score accept from this value up, for accuracy.")
@options.labels
@click.option("--by", multiple=True, metavar="FIELD", help="One result for each value of this field. Repeatable.")
@click.option(
    "--against",
    type=options.EXISTING_FILE,
    multiple=True,
    help="Test whether the input beats these scores of the same papers. Repeatable.",
)
@click.option(
    "--base-rate",
    type=options.Share(),
    help="The acceptance rate for natural_accuracy. By default the records' own `base_rate`, or 0.31.",
)
@click.option(
    "--resamples",
    type=click.IntRange(0, 1_000_000),
    metavar="N",
    help="Bootstrap resamples. By default 2,000, or 10,000 with --against.",
)
def main(
    run: Run,
    score: str | None,
    probability: str | None,
    threshold: float | None,
    labels: Path | None,
    by: tuple[str, ...],
    against: tuple[Path, ...],
    base_rate: float | None,
    resamples: int | None,
) -> None:
    """Measure scores against decisions, with 95% intervals.

    Reports accuracy, AUC, recalls, calibration and agreement with reviewers' ratings, and warns when a score
    knows more than the reviewers did. Failed and undecided papers are left out and counted.
    """
    from ps_tools.evaluation import DEFAULT_SCORES, Settings, evaluate_records

    if resamples is None:
        resamples = 10_000 if against else 2000
    elif against and not resamples:
        raise click.UsageError("--against needs --resamples above 0.")
    groups = [name.strip() for names in by for name in names.split(",")]
    expected = [name for name in (score, probability, *groups, *DEFAULT_SCORES) if name]
    settings = Settings(score, probability, threshold, groups, base_rate, resamples, run.seed)
    rivals = {str(path): run.side_records(path, expected) for path in against}
    skipped = Skipped()
    results = evaluate_records(run.labelled_records(labels, expected, groups), settings, rivals, skipped)
    run.note_skipped(skipped)
    run.write(results, Table(["Measure", "Value", "95% interval", ""], lambda result: list(_rows(result, groups))))


if __name__ == "__main__":
    main(prog_name=main.name)
