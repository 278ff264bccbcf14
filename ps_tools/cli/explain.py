"""The command ps-explain."""

from typing import Any

import ps_tools as ps
from ps_tools.cli.contract import Run, command
from ps_tools.cli.tables.explanations import EXPLANATIONS, FAMILIES


@command(
    "ps-explain",
    ps.explain,
    examples=["ps-explain paper.pdf", "ps-explain draft-1.pdf draft-2.pdf | ps-report --out-dir site"],
    papers=True,
)
def main(run: Run, **options: Any) -> None:
    """Score each paper, and show what the score is associated with.

    Gives a linear model's few strongest reasons, and what each section or page adds to the rest. The record also has
    the exact contributions in log-odds, and a transformers model's attention. These are associations, and not advice.
    """
    run.write(ps.explain.stream(run.input, **options), FAMILIES if options.get("summary") else EXPLANATIONS)
