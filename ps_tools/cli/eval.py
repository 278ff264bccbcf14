"""ps-eval."""

from pathlib import Path

import click

from ps_tools.cli import options
from ps_tools.cli.contract import Run, command
from ps_tools.cli.figures import full_table, summary_table
from ps_tools.records.labels import Skipped


@command(
    "ps-eval",
    examples=[
        "ps-score test.jsonl --calibrate | ps-eval --by year",
        "ps-eval ours.jsonl --against theirs.jsonl",
        "ps-eval a.jsonl b.jsonl c.jsonl --by model --against a.jsonl --summary",
    ],
    papers=False,
)
@click.option(
    "--score",
    metavar="FIELD",
    help="The field to rank by, higher meaning accept. By default a review's rating, or else the model's score.",
)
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
    help="Test whether the input beats these scores of the same papers, and count the flipped calls. Repeatable.",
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
@click.option("--summary", is_flag=True, help="A shorter table, for comparing groups: the PaperScorer paper's Table 3.")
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
    summary: bool,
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
    run.write(results, (summary_table if summary else full_table)(groups))


if __name__ == "__main__":
    main(prog_name=main.name)
