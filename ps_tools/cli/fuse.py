"""ps-fuse."""

from typing import Any

import click

import ps_tools as ps
from ps_tools.cli import options
from ps_tools.cli.contract import Run, command
from ps_tools.cli.tables.strengths import rating_table


def _weights(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, float]:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("give JUDGE=W, as in builtin-abstract=0.25.")
    parts = [pair.rpartition("=") for pair in pairs]
    if len({judge.strip() for judge, _, _ in parts}) < len(parts):
        raise click.BadParameter("a judge is given two weights. Give one.")
    return {judge.strip(): options.Number(0).convert(weight, option, context) for judge, _, weight in parts}


@command(
    "ps-fuse",
    examples=[
        "ps-pl-fit judge-a.jsonl judge-b.jsonl | ps-fuse -o fused.jsonl",
        "ps-fuse ratings.jsonl scored.jsonl --weight builtin-abstract=0.25 --mass-submission papers.jsonl",
    ],
    papers=False,
)
@click.option(
    "--weight",
    multiple=True,
    callback=_weights,
    metavar="JUDGE=W",
    help="By default 1, or 0.1 for a linear model's score. Repeatable.",
)
@click.option("--by-precision", is_flag=True, help="Also weigh each rating by 1/σ², as a cascade needs.")
@click.option(
    "--mass-submission",
    type=options.RECORDS,
    multiple=True,
    metavar="PAPERS",
    help="Add a percentile penalty for authors with many submissions among these papers. Repeatable.",
)
@options.option(
    "--free-submissions",
    default=5,
    metavar="N",
    help="Submissions that carry no penalty.",
)
@options.option("--strength", default=10.0, metavar="POINTS", help="The largest penalty.")
def main(run: Run, **given: Any) -> None:
    """Combine judges' ratings on one scale.

    Standardizes each judge and takes the mean, with an uncertainty that includes their disagreement. Takes the output
    of ps-pl-fit, of ps-score as one more judge, and of ps-fuse itself. A weak judge drags a strong one down, so give
    it less --weight.
    """
    run.write(ps.fuse.stream(run.input, **given), rating_table(shows_problems=False))


if __name__ == "__main__":
    main(prog_name=main.name)
