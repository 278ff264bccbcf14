"""The command ps-pl-fit."""

from typing import Any

import ps_tools as ps
from ps_tools.cli.contract import Run, command
from ps_tools.cli.tables.strengths import rating_table


@command(
    "ps-pl-fit",
    ps.fit_ratings,
    examples=[
        "ps-pl-fit orderings.jsonl -o ratings.jsonl",
        "ps-pl-fit orderings.jsonl --method laplace --prior-sd 1",
    ],
)
def main(run: Run, **options: Any) -> None:
    """Turn orderings into ratings with uncertainty.

    Fits a Bayesian Plackett-Luce model for each judge, and writes each paper's strength, its standard deviation and
    its percentile, best first. An ordering needs only `ranking`: ids, best first.
    """
    run.write(ps.fit_ratings.stream(run.input, seed=run.seed, **options), rating_table(shows_problems=False))
