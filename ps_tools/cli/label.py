"""The command ps-label."""

from typing import Any

import ps_tools as ps
from ps_tools.cli.contract import Run, command
from ps_tools.cli.tables import papers as tables


@command(
    "ps-label",
    ps.label,
    examples=[
        "ps-fetch paperlist --venue neurips -o neurips.jsonl",
        "ps-label sources.jsonl --list neurips.jsonl --list icml.jsonl -o labelled.jsonl",
    ],
    papers=True,
)
def main(run: Run, **options: Any) -> None:
    """Give arXiv papers decisions from the lists of accepted papers, and print the funnel.

    A title in a main-conference list is an accept. A venue's template with no such match is an implied reject.
    Workshop and short papers are left out; so, once ps-anonymize has counted their pages, are those outside 6 to 30.
    """
    run.write(ps.label.stream(run.input, **options), tables.LABELLED)
