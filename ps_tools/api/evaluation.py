"""The function of ps-eval."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated

from ps_tools.errors import ArgumentError, arg
from ps_tools.options.declaring import Option, as_names, operand, refuse
from ps_tools.options.shared import Input, Labels, Seed
from ps_tools.options.values import INNER_SHARE, Pairs, Paths, Range, count
from ps_tools.records.fields import Record
from ps_tools.records.inputs import as_inputs, file_names, read_input, read_labelled
from ps_tools.records.labels import Skipped
from ps_tools.records.results import gives_records

_COMPARING = "Comparing systems"
_ASSUMPTIONS = "Assumptions"


@gives_records
def evaluate(
    scored: Annotated[Input, operand("Scored papers with decisions.")],
    *,
    score: Annotated[
        str | None,
        Option(
            "The field to rank by, higher meaning accept. By default a review's rating, or else the model's score.",
            metavar="FIELD",
        ),
    ] = None,
    probability: Annotated[
        str | None,
        Option(
            "The field for ECE and Brier. By default, `p_calibrated` or `p_accept`.",
            metavar="FIELD",
            group=_ASSUMPTIONS,
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        Option("Call a score accept from this value up, for accuracy.", Range(-math.inf), group=_ASSUMPTIONS),
    ] = None,
    labels: Labels = None,
    by: Annotated[
        str | Sequence[str], Option("Give one result for each value of this field.", metavar="FIELD", repeatable=True)
    ] = (),
    against: Annotated[
        Input | Mapping[str, Input] | None,
        Option(
            "Test whether the input beats these scores of the same papers, and count the flipped calls.",
            Paths.RECORDS,
            repeatable=True,
            group=_COMPARING,
        ),
    ] = None,
    against_map: Annotated[
        Mapping[str, str] | None,
        Option(
            "Read a field of those scores from a column of another name.",
            Pairs("FIELD=COLUMN"),
            repeatable=True,
            group=_COMPARING,
        ),
    ] = None,
    base_rate: Annotated[
        float | None,
        Option(
            "The acceptance rate for `natural_accuracy`. By default the records' own `base_rate`, or 0.31.",
            INNER_SHARE,
            group=_ASSUMPTIONS,
        ),
    ] = None,
    disagreement: Annotated[
        float | None,
        Option(
            "How often two committees disagree, which limits accuracy. By default 0.23, measured at a base rate of 0.26.",
            INNER_SHARE,
            group=_ASSUMPTIONS,
        ),
    ] = None,
    resamples: Annotated[
        int | None,
        Option(
            "The bootstrap's resamples. By default 2,000, or 10,000 in a comparison.",
            count(0, 1_000_000),
            group=_ASSUMPTIONS,
        ),
    ] = None,
    seed: Seed = 42,
) -> Iterable[Record]:
    """Measure accuracy, AUC, calibration and agreement with ratings, and give one record with 95% intervals for each group.

    `against` may also be a dict from each system's name to its scores.
    """
    from ps_tools.evaluation import DEFAULT_SCORES, Evaluation, evaluate_records

    if not isinstance(against, Mapping):
        systems = [] if against is None else as_inputs(against)
        against = {
            ", ".join(file_names(system)) or f"system {number}": system for number, system in enumerate(systems, 1)
        }
    if resamples is None:
        resamples = 10_000 if against else 2000
    elif against and not resamples:
        raise ArgumentError(f"{arg('against')} needs {arg('resamples')} above 0.")
    groups = as_names(by)
    expected = [name for name in (score, probability, *groups, *DEFAULT_SCORES, "citations") if name]
    if not against:
        refuse(arg("against"), against_map=against_map or None)
    columns = (
        {"columns": against_map, "lenient_columns": len(against) > 1} if against_map else {"lenient_columns": True}
    )
    rivals = {name: read_input(system, strict=True, expected=expected, **columns) for name, system in against.items()}
    records = read_labelled(scored, labels, expected, groups, papers=False)
    skipped = Skipped()
    evaluation = Evaluation(score, probability, threshold, groups, base_rate, resamples, seed, disagreement)
    results = evaluate_records(records, evaluation, rivals, skipped)
    skipped.report()
    return results
