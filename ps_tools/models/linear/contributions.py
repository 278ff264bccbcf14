"""Split a linear model's log-odds into the exact contributions of its words and features."""

import math

import numpy as np

from ps_tools.models.linear.weights import Features, Weights
from ps_tools.records.fields import Record
from ps_tools.stats import Floats

_WORDS_LISTED = 10


def contributions(weights: Weights, features: Features, drift: float, papers: int) -> Record:
    """Split a paper's log-odds into `baseline`, `drift`, `features`, `words` and `other_words`, which add up to it.

    `papers` is the number of papers that the weights were trained on.
    """
    columns, from_terms = weights.term_contributions(features)
    from_probe = weights.probe_contributions(features)
    order = np.argsort(-from_terms, kind="stable").tolist()
    listed = [at for at in order[:_WORDS_LISTED] if from_terms[at] > 0] + [
        at for at in order[-_WORDS_LISTED:] if from_terms[at] < 0
    ]
    return {
        "baseline": weights.bias,
        "drift": drift,
        "features": [
            {"name": weights.probe_names[at], "contribution": float(from_probe[at])}
            | _standing(float(features.probe[weights.probe_names[at]]), weights.probe_quantiles[:, at])
            for at in np.argsort(-np.abs(from_probe), kind="stable").tolist()
        ],
        "words": [
            {"name": weights.terms[columns[at]], "contribution": float(from_terms[at])}
            # The inverse of the smoothed IDF.
            | {"share_of_papers": max(0.0, ((1 + papers) / math.exp(weights.idf[columns[at]] - 1) - 1) / papers)}
            for at in listed
        ],
        "other_words": float(from_terms.sum() - from_terms[listed].sum()),
    }


def _standing(value: float, quantiles: Floats) -> Record:
    """Return a feature's percentile among the training papers, as a number and in words."""
    if math.isnan(value):
        return {"percentile": 50.0, "standing": "not known, so taken as typical"}
    below, above = (float(np.mean(beyond)) for beyond in (quantiles < value - 1e-5, quantiles > value + 1e-5))
    if set(quantiles.tolist()) <= {0, 1}:
        words = f"{'yes' if value else 'no'}, as in {1 - below - above:.0%} of the training papers"
    elif max(below, above) < 1 - below - above:
        words = f"the same as in {1 - below - above:.0%} of the training papers"
    else:
        words = f"{'higher' if below >= above else 'lower'} than in {min(max(below, above), 0.99):.0%} of the training papers"
    return {"percentile": 50 * (1 + below - above), "standing": words}
