"""The features-only baseline of the PaperScorer paper's section 4.2: logistic regression on counts, with no words."""

from typing import Any

import numpy as np
from scipy.optimize import minimize

from ps_tools.models.linear.prose import READING
from ps_tools.models.linear.weights import Weights, standardized
from ps_tools.stats import Bools, Floats, Ints
from ps_tools.stats.scaling import sigmoid
from ps_tools.training.ridge.fit import Fit, moments, quantiles
from ps_tools.training.ridge.term_counts import Corpus

PENALTY = 1.0
_HISTOGRAM_BINS = 12


def logistic(features: Floats, accepted: Bools) -> tuple[Floats, float]:
    """Fit a logistic regression, and return its weights and bias.

    Both classes count equally, so the log-odds are those of a 50/50 prior.
    """
    sample_weights = np.where(accepted, 0.5 / accepted.mean(), 0.5 / (~accepted).mean())

    def loss_and_gradient(values: Floats) -> tuple[float, Floats]:
        weights, logits = values[1:], features @ values[1:] + values[0]
        errors = sample_weights * (sigmoid(logits) - accepted)
        loss = sample_weights @ (np.logaddexp(0, logits) - accepted * logits) + PENALTY * weights @ weights / 2
        return float(loss), np.append(errors.sum(), features.T @ errors + PENALTY * weights)

    start = np.zeros(features.shape[1] + 1)
    solution = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-13}).x
    return solution[1:], float(solution[0])


def fit_probe(corpus: Corpus, folds: Ints) -> Fit:
    """Fit the features-only model, and predict each fold from the others."""

    def fitted(rows: Bools) -> tuple[Floats, float, Floats]:
        features = standardized(corpus.probe, *moments(corpus.probe[rows]))
        weights, bias = logistic(features[rows], corpus.accepted[rows])
        return weights, bias, features @ weights + bias

    training = folds >= 0
    probe_weights, bias, log_odds = fitted(training)
    for number in range(folds.max() + 1):
        log_odds[folds == number] = fitted(training & (folds != number))[2][folds == number]
    # The words stay, with no weight, to tell a paper from another field.
    zeros, probe = np.zeros(len(corpus.terms)), corpus.probe[training]
    weights = Weights(
        corpus.terms,
        zeros,
        zeros,
        corpus.probe_names,
        *moments(probe),
        probe_weights,
        bias,
        quantiles(probe),
        READING,
    )
    return Fit(weights, {}, {"penalty": PENALTY}, log_odds, zeros)


def feature_histograms(corpus: Corpus, weights: Weights) -> list[dict[str, Any]]:
    """Return each feature's weight and its histograms among accepts and rejects, highest weight first."""
    features = []
    for column in np.argsort(-weights.probe_weights, kind="stable"):
        values = corpus.probe[:, column]
        if not (present := ~np.isnan(values)).any():
            continue
        ends = np.quantile(values[present], [0.01, 0.99])
        edges = np.histogram_bin_edges(ends, _HISTOGRAM_BINS)
        feature = {"feature": corpus.probe_names[column], "weight": round(float(weights.probe_weights[column]), 4)}
        feature["edges"] = edges.round(5).tolist()
        for name, side in (("accepts", corpus.accepted), ("rejects", ~corpus.accepted)):
            feature[name] = np.histogram(np.clip(values[present & side], edges[0], edges[-1]), edges)[0].tolist()
        features.append(feature)
    return features
