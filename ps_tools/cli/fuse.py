"""The command ps-fuse."""

from typing import Any

import ps_tools as ps
from ps_tools.cli.contract import Run, command
from ps_tools.cli.tables.strengths import rating_table


@command(
    "ps-fuse",
    ps.fuse,
    examples=[
        "ps-pl-fit judge-a.jsonl judge-b.jsonl | ps-fuse -o fused.jsonl",
        "ps-fuse ratings.jsonl --papers submissions.xlsx --score 'Mean score' -o ranked.xlsx",
        "ps-fuse ratings.jsonl scored.jsonl --weight builtin-abstract=0.25 --mass-submission papers.jsonl",
    ],
    input_option="score",
)
def main(run: Run, **options: Any) -> None:
    """Combine judges' ratings on one scale.

    Standardizes each judge and takes the mean, with an uncertainty that includes their disagreement. Takes the output
    of ps-pl-fit, of ps-score as one more judge, and of ps-fuse itself. A weak judge drags a strong one down, so give
    it less --weight.
    """
    run.write(ps.fuse.stream(run.input, **options), rating_table(shows_problems=False))
