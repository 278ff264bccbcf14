"""ps-split."""

import re
from typing import Any

import click

import ps_tools as ps
from ps_tools.cli import options
from ps_tools.cli.contract import Run, command
from ps_tools.cli.tables import papers as tables


def _ratios(context: click.Context, option: click.Parameter, typed: str) -> list[float]:
    ratios = [
        options.Number(0).convert(part.rstrip("%"), option, context)
        for part in re.split(r"\s*[,/:;]\s*|\s+", typed.strip())
    ]
    if len(ratios) != 3 or not sum(ratios):
        raise click.BadParameter(f"{typed!r} is not TRAIN,VALIDATION,TEST, as in 85,5,10.")
    return ratios


def _counts(context: click.Context, option: click.Parameter, typed: str | None) -> list[int]:
    counts = (typed or "0,0,0").split(",")
    if len(counts) != 3 or not all(count.strip().isdecimal() for count in counts):
        raise click.BadParameter(f"{typed!r} is not TRAIN,VALIDATION,TEST, as in 10,10,1.")
    return [int(count) for count in counts]


@command(
    "ps-split",
    examples=[
        "ps-split corpus.jsonl.gz -o split.jsonl.gz",
        "ps-split corpus.jsonl.gz --only validation --natural | ps-score | ps-calibrate --fit",
        "ps-split papers.jsonl --sample 0.1",
    ],
    papers=True,
)
@click.option("--ratios", default="85,5,10", callback=_ratios, metavar="A,B,C", help="Of train, validation and test.")
@click.option(
    "--balance-by",
    default="year",
    metavar="FIELD,...",
    help="Stratify and balance within these, such as venue; none is over all.",
)
@options.option(
    "--only",
    help="Write only this split, balanced.",
)
@click.option("--natural", is_flag=True, help="With --only, keep the surplus, and so the natural acceptance rate.")
@options.option("--sample", help="First take this share of each year, or of each --balance-by. Alone, it only samples.")
@options.option(
    "--train-share", help="Keep this share of the training split alone. A smaller share lies within a larger."
)
@click.option("--train-years", metavar="YEARS", help="Train and validate on these alone, as in 2020-2023,2025.")
@click.option("--test-years", metavar="YEARS", help="Test on these alone.")
@click.option(
    "--rating-agreeing",
    is_flag=True,
    help="Train only on accepts in their year's top 40% by rating, and rejects in its bottom 40%.",
)
@click.option(
    "--min-per-class",
    callback=_counts,
    metavar="A,B,C",
    help="Stop unless train, validation and test have this many accepts, and as many rejects.",
)
@options.labels
def main(run: Run, **given: Any) -> None:
    """Split papers into train, validation and test, and mark what balancing leaves out.

    Each paper gets a `split` and a `surplus`. Without its surplus a split is 50/50 in every year; with it, it has
    the natural rate. The result does not depend on the input's order, and versions of one paper stay together.
    """
    run.write(ps.split.stream(run.input, seed=run.seed, **given), tables.SPLIT)


if __name__ == "__main__":
    main(prog_name=main.name)
