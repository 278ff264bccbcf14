"""The command ps-eval."""

from typing import Annotated, Any

import ps_tools as ps
from ps_tools.cli.contract import Run, command
from ps_tools.cli.tables.evaluations import full_table, summary_table
from ps_tools.options.declaring import Option, as_names


@command(
    "ps-eval",
    ps.evaluate,
    examples=[
        "ps-score test.jsonl --calibrate | ps-eval --by year",
        "ps-eval ours.jsonl --against theirs.jsonl",
        "ps-eval a.jsonl b.jsonl c.jsonl --by model --against a.jsonl --summary",
    ],
)
def main(
    run: Run,
    summary: Annotated[bool, Option("A shorter table, with one row for each group.")] = False,
    **options: Any,
) -> None:
    """Measure scores against decisions, with 95% intervals.

    Reports accuracy, AUC, recalls, calibration and agreement with reviewers' ratings, and warns when a score
    knows more than the reviewers did. Failed and undecided papers are left out and counted.
    """
    table = (summary_table if summary else full_table)(as_names(options.get("by")))
    run.write(ps.evaluate.stream(run.input, seed=run.seed, **options), table)
