"""How orderings and ratings look in a terminal."""

from ps_tools.cli.tables.drawing import Table, cell, paper_name
from ps_tools.records.fields import Record


def _rating_rows(rating: Record) -> list[list[str]]:
    if rating.get("theta") is None:
        return [[paper_name(rating), "", "not rated", ""]]
    judges = ", ".join(rating["judges"]) if "judges" in rating else cell(rating.get("judge"))
    delta = f" {rating['percentile_delta']:+.1f}" if rating.get("percentile_delta") else ""
    sigma = "" if rating["sigma"] is None else f" ± {rating['sigma']:.2f}"
    interval = " ({:.0f}-{:.0f})".format(*rating["percentile_ci"]) if rating["percentile_ci"] else ""
    return [
        [paper_name(rating), f"{rating['theta']:+.2f}{sigma}", f"{rating['percentile']:.0f}{delta}{interval}", judges]
    ]


def rating_table(*, shows_problems: bool) -> Table:
    caveat = "σ and the 95% intervals measure how consistent the judging was, not whether it was right."
    return Table(["Paper", "θ ± σ", "Percentile", "Judge"], _rating_rows, lambda _: [caveat], shows_problems)


def _ordering_rows(ordering: Record) -> list[list[str]]:
    return [[ordering["batch"], " > ".join(cell(ordering["titles"][name] or name, 24) for name in ordering["ranking"])]]


ORDERINGS = Table(["Batch", "Best first"], _ordering_rows)
