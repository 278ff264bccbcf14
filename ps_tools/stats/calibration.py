"""Fitting temperature and Platt scaling by negative log-likelihood, and tuning a threshold."""

import numpy as np

from ps_tools.errors import PsError
from ps_tools.stats import Bools, Floats

# Scores that separate the classes, or say nothing, have no finite best temperature.
TEMPERATURE_RANGE = (0.01, 1000.0)


def sigmoid(x: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -x)))


def _prior(accepted: Bools) -> float:
    return float(np.log(accepted.sum() / (~accepted).sum()))


def fit_temperature(log_odds: Floats, accepted: Bools) -> float:
    """The τ of σ(log_odds/τ + logit π), with π the sample's own accept rate."""
    prior = _prior(accepted)
    low, high = np.log(TEMPERATURE_RANGE)
    # The loss is convex in 1/τ, so its slope changes sign once.
    for _ in range(60):
        middle = (low + high) / 2
        too_sharp = (sigmoid(log_odds / np.exp(middle) + prior) - accepted) @ log_odds > 0
        low, high = (middle, high) if too_sharp else (low, middle)
    return float(np.exp((low + high) / 2))


def fit_platt(scores: Floats, accepted: Bools) -> tuple[float, float]:
    """The slope and intercept of σ(slope·score + intercept + logit π), with π the sample's own accept rate."""
    middle, spread = float(scores.mean()), float(scores.std()) or 1.0
    design = np.column_stack([(scores - middle) / spread, np.ones(len(scores))])
    target = accepted.astype(float)
    yes, no = scores[accepted], scores[~accepted]
    if yes.min() >= no.max() or no.min() >= yes.max():
        # Separated classes would send the slope to infinity. Platt's soft targets keep it finite.
        target = np.where(accepted, (len(yes) + 1) / (len(yes) + 2), 1 / (len(no) + 2))

    def loss(weights: Floats) -> float:
        logits = design @ weights
        return float(np.sum(np.logaddexp(0, logits) - target * logits))

    weights = np.array([0.0, _prior(accepted)])
    for _ in range(200):
        p = sigmoid(design @ weights)
        gradient = design.T @ (p - target)
        step = np.linalg.solve((design.T * (p * (1 - p))) @ design + 1e-9 * np.eye(2), gradient)
        if gradient @ step < 1e-13 * len(scores):
            slope = weights[0] / spread
            return float(slope), float(weights[1] - slope * middle - _prior(accepted))
        while loss(weights - step) > loss(weights) and np.abs(step).max() > 1e-14:
            step /= 2
        weights = weights - step
    raise PsError("Platt scaling did not converge. Check the scores for extreme values.")


def balanced_accuracy(called_accept: Bools, accepted: Bools) -> float:
    return float(called_accept[accepted].mean() + 1 - called_accept[~accepted].mean()) / 2


def best_threshold(scores: Floats, accepted: Bools) -> float:
    """The cut with the highest balanced accuracy, midway between two scores. Of equal cuts, the middle one.

    Plain accuracy would, at a natural rate, reward calling nearly everything reject.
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
