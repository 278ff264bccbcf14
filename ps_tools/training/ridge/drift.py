"""Offsets that make newer years' scores comparable with the training papers'."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from ps_tools.errors import PsError, arg
from ps_tools.models.scorer import Scorer
from ps_tools.models.scoring import score_records
from ps_tools.records.fields import Record, has_failed, parse_decision, year_of
from ps_tools.stats import Floats
from ps_tools.training.ridge.cells import MIN_PAPERS_PER_YEAR


def measure_drift(
    scorer: Scorer, newer: Iterable[Record], training_rejects: Floats, jobs: int | None
) -> dict[str, Any]:
    """Find each newer year's offset, at which its rejects are called accept as often as the training rejects.

    Only rejects are used: the accepted papers that can be had for recent years are camera-ready.
    """
    if not scorer.card.trained_on["years"]:
        raise PsError(f"{arg('drift')} needs the training papers' `year`.")
    last_year = scorer.card.trained_on["years"][-1]
    rejects = (
        record
        for record in newer
        if parse_decision(record.get("decision")) is False and (year_of(record) or 0) > last_year
    )
    by_year: dict[int, list[float]] = defaultdict(list)
    for record in score_records(rejects, scorer, jobs=jobs):
        if not has_failed(record):
            by_year[year_of(record) or 0].append(record["log_odds"])
    if (most := max(map(len, by_year.values()), default=0)) < MIN_PAPERS_PER_YEAR:
        raise PsError(
            f"{arg('drift')} needs at least {MIN_PAPERS_PER_YEAR} rejects of one `year` after {last_year}, and has {most}."
        )
    offsets = dict((scorer.card.drift or {}).get("offsets", {}))
    latest = offsets.setdefault(str(last_year), offsets[max(offsets)] if offsets else 0.0)
    called_accept = float(np.mean(training_rejects >= 0))
    for year, scores in sorted(by_year.items()):
        if len(scores) >= MIN_PAPERS_PER_YEAR:
            offsets[str(year)] = latest - float(np.quantile(scores, 1 - called_accept))
    return {"offsets": offsets, "training_rejects_called_accept": called_accept}
