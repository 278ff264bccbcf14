"""ps-label."""

from typing import Any

import click

import ps_tools as ps
from ps_tools.cli import options
from ps_tools.cli.contract import Run, command
from ps_tools.cli.tables import papers as tables


@command(
    "ps-label",
    examples=[
        "ps-fetch paperlist --venue neurips -o neurips.jsonl",
        "ps-label sources.jsonl --list neurips.jsonl --list icml.jsonl -o labelled.jsonl",
    ],
    papers=True,
)
@click.option(
    "--list",
    "lists",
    type=options.RECORDS,
    multiple=True,
    help="Papers from ps-fetch paperlist. Repeatable. Required.",
)
@options.jobs
@options.timeout
def main(run: Run, **given: Any) -> None:
    """Give arXiv papers decisions from the lists of accepted papers, and print the funnel.

    A title in a main-conference list is an accept. A venue's template with no such match is an implied reject.
    Workshop and short papers are left out; so, once ps-anonymize has counted their pages, are those outside 6 to 30.
    """
    options.require(given, "lists")
    run.write(ps.label.stream(run.input, **given), tables.LABELLED)


if __name__ == "__main__":
    main(prog_name=main.name)
