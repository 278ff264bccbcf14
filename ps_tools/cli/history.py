"""The command ps-history."""

from typing import Any

import ps_tools as ps
from ps_tools.cli.contract import Run, command
from ps_tools.cli.tables.papers import DRAFTS


@command(
    "ps-history",
    ps.history,
    examples=[
        "ps-history paper/ | ps-explain | ps-report --out-dir site",
        "ps-history paper/ --last 3 | ps-review --reviewer NAME | ps-explain | ps-report --out-dir site",
    ],
    operands="PROJECT",
)
def main(run: Run, **options: Any) -> None:
    """List the drafts of a LaTeX project: its git commits, oldest first, and the uncommitted draft.

    PROJECT is a folder or its main .tex file. Nothing in it is changed. Each record's `source` is that draft, for
    any command that takes papers.
    """
    run.write(ps.history.stream(run.operands[0], **options), DRAFTS)
