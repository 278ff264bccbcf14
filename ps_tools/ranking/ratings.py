"""Fit ratings to orderings, as ps-pl-fit does. The mathematics is imported only when it runs."""

from collections.abc import Iterator
from typing import Annotated

from ps_tools.options.declaring import Option, operand
from ps_tools.options.shared import Input, RatingMethod, Seed
from ps_tools.options.values import OrAuto, Range
from ps_tools.records.fields import Record
from ps_tools.records.inputs import read_labelled
from ps_tools.records.results import gives_records


@gives_records
def fit_ratings(
    records: Annotated[Input, operand("Orderings. Each needs only `ranking`: ids, best first.")],
    prior_sd: Annotated[
        float | None,
        Option(
            "The spread of true strengths. By default, it is estimated for each judge.",
            OrAuto(Range(0.001, 10_000), auto=None),
        ),
    ] = None,
    *,
    method: RatingMethod = "sample",
    position_effects: Annotated[
        bool | None,
        Option(
            "Fit, remove and report the judge's bias by position shown. By default, sampling does so wherever `shown` is known."
        ),
    ] = None,
    seed: Seed = 42,
) -> Iterator[Record]:
    """Give a rating with its uncertainty for each judge and paper, best first, by a Bayesian Plackett-Luce model."""
    from ps_tools.ranking.fitting import ratings_from

    return ratings_from(read_labelled(records, None, papers=False), prior_sd, method, position_effects, seed)
