"""How scores, ratings and decisions go with later citations, after the PaperScorer paper's Appendix J."""

from typing import Any

import numpy as np

from ps_tools.evaluation.figures import Sample
from ps_tools.stats import Floats, exact, metrics

_FEWEST = 4


def with_citations(sample: Sample, citations: Floats) -> dict[str, Any]:
    """Counts are ranked within each venue and year, since older papers have had longer. Nothing if too few have one."""
    places = metrics.percentiles_within(citations, sample.editions)
    if (known := ~np.isnan(places)).sum() < _FEWEST:
        return {}
    figures: dict[str, Any] = {"n": int(known.sum())}
    for name, values in (("score_rho", sample.scores), ("rating_rho", sample.rating_percentiles)):
        rows = known & ~np.isnan(values)
        figures |= {name: None, f"{name}_ci": None}
        if rows.sum() >= _FEWEST and np.ptp(values[rows]) and np.ptp(places[rows]):
            once = np.ones((1, rows.sum()))
            ours, theirs = (metrics.Ranks(own[rows]).centred(once) for own in (values, places))
            rho = float(metrics.spearman(ours, theirs, once)[0])
            figures |= {name: rho, f"{name}_ci": exact.spearman_interval(rho, int(rows.sum()))}
    accepted = sample.accepted[known]
    figures |= {"auc": None, "auc_ci": None}
    if 0 < (accepts := int(accepted.sum())) < len(accepted):
        auc = metrics.plain_auc(places[known], accepted)
        figures |= {"auc": auc, "auc_ci": exact.auc_interval(auc, accepts, len(accepted) - accepts)}
    return {"citations": figures}
