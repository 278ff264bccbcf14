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

    Gives the change in log-odds when each section or page is left out. A linear model adds each feature's exact
    contribution, and a transformers model its attention. These are associations, and not advice.
    """
    run.write(ps.explain.stream(run.input, **options), FAMILIES if options.get("summary") else EXPLANATIONS)
