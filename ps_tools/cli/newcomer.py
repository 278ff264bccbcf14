"""ps-newcomer."""

from pathlib import Path
from typing import Any

import click

import ps_tools as ps
from ps_tools.cli import options
from ps_tools.cli.chat_options import ESTIMATE_TABLE, chat_of, chat_options
from ps_tools.cli.contract import Run, command
from ps_tools.cli.tables.strengths import rating_table


@command(
    "ps-newcomer",
    examples=[
        "ps-newcomer draft.pdf --ratings fused.jsonl --papers incumbents.jsonl",
        "ps-newcomer --ratings fused.jsonl --orderings newcomer-orderings.jsonl",
    ],
    papers=True,
    input_option="orderings",
)
@click.option("--ratings", type=options.RECORDS, metavar="FROZEN", help="From ps-pl-fit or ps-fuse. Required.")
@click.option(
    "--papers",
    type=options.RECORDS,
    multiple=True,
    metavar="INCUMBENTS",
    help="The incumbents' titles and abstracts. Repeatable.",
)
@click.option(
    "--orderings",
    type=options.RECORDS,
    help="Rate from these, offline. With no other input, every newcomer in them is rated.",
)
@click.option("--judge", multiple=True, metavar="NAME", help="By default, the frozen file's judges. Repeatable.")
@options.option("--rounds", default=6, metavar="N", help="The most batches a newcomer and judge.")
@options.option("--target-sigma", metavar="X", help="Stop once σ on a judge's own scale is this small.")
@options.option(
    "--stop-below",
    default=50.0,
    metavar="P",
    help="Stop once the whole interval lies under this percentile. With 0, never.",
)
@options.rating_method
@click.option(
    "--save-orderings",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write the judges' orderings, which --orderings reads back.",
)
@chat_options
def main(run: Run, judge: tuple[str, ...] = (), **given: Any) -> None:
    """Rate new papers against frozen ratings, which do not move.

    Each newcomer meets five incumbents a batch, before the judges, the server and the prompt that made the ratings. Its result
    does not depend on the other newcomers, and a paper that is already in the log costs nothing.
    """
    options.require(given, "ratings")
    chat = chat_of(run, given)
    table = ESTIMATE_TABLE if chat.dry_run and "papers" in given else rating_table(shows_problems=True)
    run.write(ps.rate_newcomers.stream(run.input, judge=[chat, *judge], seed=run.seed, **given), table)


if __name__ == "__main__":
    main(prog_name=main.name)
