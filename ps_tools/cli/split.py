"""The command ps-split."""

from typing import Any

import ps_tools as ps
from ps_tools.cli.contract import Run, command
from ps_tools.cli.tables import papers as tables


@command(
    "ps-split",
    ps.split,
    examples=[
        "ps-split corpus.jsonl.gz -o split.jsonl.gz",
        "ps-split corpus.jsonl.gz --only validation --natural | ps-score | ps-calibrate --fit",
        "ps-split papers.jsonl --sample 0.1",
    ],
    papers=True,
)
def main(run: Run, **options: Any) -> None:
    """Split papers into train, validation and test, and mark what balancing leaves out.

    Each paper gets a `split`, and `surplus` says whether balancing leaves it out.
    Without its surplus a split is 50/50 in every year; with it, it has
    the natural rate. The result does not depend on the input's order, and versions of one paper stay together.
    """
    run.write(ps.split.stream(run.input, seed=run.seed, **options), tables.SPLIT)
