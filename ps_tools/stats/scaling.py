"""Fitting temperature and Platt scaling by negative log-likelihood, and tuning a threshold."""

import numpy as np
from scipy.optimize import brentq, minimize

from ps_tools.errors import PsError
from ps_tools.stats import Bools, Floats

# Scores that separate the classes, or say nothing, have no finite best temperature.
TEMPERATURE_RANGE = (0.01, 1000.0)


def sigmoid(x: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -x)))


def _prior_log_odds(accepted: Bools) -> float:
    return float(np.log(accepted.sum() / (~accepted).sum()))


def fit_temperature(log_odds: Floats, accepted: Bools) -> float:
    """Fit the temperature τ of σ(log_odds/τ + logit π), where π is the sample's acceptance rate."""
    prior = _prior_log_odds(accepted)

    def slope(temperature: float) -> float:
        return float((sigmoid(log_odds / temperature + prior) - accepted) @ log_odds)

    # The loss is convex in 1/τ, so its slope changes sign at most once.
    low, high = TEMPERATURE_RANGE
    if slope(low) <= 0:
        return low
    return high if slope(high) > 0 else float(brentq(slope, low, high, xtol=1e-14))


def fit_platt(scores: Floats, accepted: Bools) -> tuple[float, float]:
    """Fit the slope and intercept of σ(slope·score + intercept + logit π), where π is the sample's acceptance rate."""
    middle, spread = float(scores.mean()), float(scores.std()) or 1.0
    design = np.column_stack([(scores - middle) / spread, np.ones(len(scores))])
    target = accepted.astype(float)
    yes, no = scores[accepted], scores[~accepted]
    if yes.min() >= no.max() or no.min() >= yes.max():
        # Separated classes would send the slope to infinity. Platt's soft targets keep it finite.
        target = np.where(accepted, (len(yes) + 1) / (len(yes) + 2), 1 / (len(no) + 2))

    def gradient(weights: Floats) -> Floats:
        return np.asarray(design.T @ (sigmoid(design @ weights) - target) / len(scores))

    def loss(weights: Floats) -> float:
        logits = design @ weights
        return float(np.mean(np.logaddexp(0, logits) - target * logits))

    weights = minimize(loss, [0.0, _prior_log_odds(accepted)], jac=gradient, method="BFGS", options={"gtol": 1e-10}).x
    # The optimizer's `success` is no guide: it is false where rounding ends the search just short of so small a tolerance.
    if not np.abs(gradient(weights)).max() < 1e-6:
        raise PsError("Platt scaling did not converge. Check the scores for extreme values.")
    slope = weights[0] / spread
    return float(slope), float(weights[1] - slope * middle - _prior_log_odds(accepted))


def balanced_accuracy(called_accept: Bools, accepted: Bools) -> float:
    return float(called_accept[accepted].mean() + 1 - called_accept[~accepted].mean()) / 2


def best_threshold(scores: Floats, accepted: Bools) -> float:
    """Return the threshold with the highest balanced accuracy, midway between two scores.

    Among ties, the middle one is taken. Plain accuracy would, at a natural rate, reward calling nearly everything
    reject.
    """
    values, level = np.unique(scores, return_inverse=True)
    if len(values) == 1:
        return float(values[0])
    accepts_below, rejects_below = (
        np.cumsum(np.bincount(level[side], minlength=len(values)))[:-1] / side.sum() for side in (accepted, ~accepted)
    )
    gain = rejects_below - accepts_below
    best = np.flatnonzero(gain >= gain.max() - 1e-12)
    cut = best[len(best) // 2]
    return float((values[cut] + values[cut + 1]) / 2)
