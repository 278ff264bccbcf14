"""Fit ratings to orderings, as ps-pl-fit does. The mathematics is imported only when it runs."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import Annotated, Any

from ps_tools.options.declaring import Option, operand
from ps_tools.options.shared import Input, RatingMethod, Seed
from ps_tools.options.values import OrAuto, Range
from ps_tools.records.fields import Record
from ps_tools.records.inputs import read_labelled
from ps_tools.records.results import gives_records


@gives_records
def fit_ratings(
    records: Annotated[
        Input | Iterable[Sequence[str | int]],
        operand("Orderings. Each is a list of ids, best first, or a record with such a list in `ranking`."),
    ],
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

    return ratings_from(
        read_labelled(_as_orderings(records), None, papers=False), prior_sd, method, position_effects, seed
    )


def _as_orderings(source: Any) -> Any:
    """Wrap each list of ids in a record, and leave any other input as it is."""

    def as_record(item: Any) -> Any:
        return {"ranking": list(item)} if isinstance(item, list | tuple) or hasattr(item, "flat") else item

    if isinstance(source, list | tuple):
        return list(map(as_record, source))
    return map(as_record, source) if hasattr(source, "tolist") or isinstance(source, Generator) else source
