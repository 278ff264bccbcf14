"""Intervals and tests that stay honest in small samples, where a bootstrap collapses to a point."""

import math
from collections.abc import Sequence

import numpy as np

from ps_tools.stats import Bools, Floats, metrics

_Z = 1.959964
_MAX_BATCH_ELEMENTS = 200_000
_GRID = np.linspace(0, 1, 10_001)


def wilson_interval(successes: float, trials: int) -> list[float] | None:
    """Return Wilson's 95% interval for a proportion, or None if there are no trials."""
    if not trials:
        return None
    centre = (successes + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * math.sqrt(successes * (trials - successes) / trials + _Z**2 / 4) / (trials + _Z**2)
    return [0.0 if successes == 0 else centre - half, 1.0 if successes == trials else centre + half]


def auc_interval(auc: float, accepts: int, rejects: int) -> list[float]:
    """Return a 95% interval for an AUC, by method 5 of Newcombe (2006): Wilson's, with Hanley-McNeil variance."""
    others = (accepts + rejects) / 2 - 1
    variance = _GRID * (1 - _GRID) * (1 + others * ((1 - _GRID) / (2 - _GRID) + _GRID / (1 + _GRID)))
    inside = _GRID[(_GRID - auc) ** 2 <= _Z**2 * variance / (accepts * rejects)]
    return [float(inside.min(initial=auc)), float(inside.max(initial=auc))]


def spearman_interval(rho: float, size: int) -> list[float]:
    """Return a 95% interval for Spearman's correlation, by Fisher's transformation with Bonett-Wright variance.

    A perfect order is treated as one swap short of perfect.
    """
    if size <= 3:
        return [-1.0, 1.0]
    most = 1 - 12 / (size**3 - size)
    centre = math.atanh(max(-most, min(most, rho)))
    half = _Z * math.sqrt((1 + rho**2 / 2) / (size - 3))
    return [min(rho, math.tanh(centre - half)), max(rho, math.tanh(centre + half))]


def sum_interval(
    weights: Sequence[float], values: Sequence[float], intervals: Sequence[Sequence[float]], correlation: float = 0.0
) -> list[float]:
    """Return an interval for the weighted sum of two estimates from their intervals, after Zou and Donner (2008)."""
    total = weights[0] * values[0] + weights[1] * values[1]
    reaches = [
        sorted(weight * (end - value) for end in ends)
        for weight, value, ends in zip(weights, values, intervals, strict=True)
    ]
    together = correlation * math.copysign(1, weights[0] * weights[1])
    below, above = (math.sqrt(max(0, a**2 + b**2 + 2 * together * a * b)) for a, b in zip(*reaches, strict=True))
    return [total - below, total + above]


def mcnemar_p(gains: int, losses: int) -> float:
    """Return the one-sided p-value of McNemar's exact test, from the papers on which two systems differ."""
    from scipy.special import bdtr

    return float(bdtr(losses, gains + losses, 0.5)) if gains else 1.0


def paired_interval(ours: Bools, theirs: Bools) -> list[float]:
    """Return a 95% interval for the difference of two paired proportions, by method 10 of Newcombe (1998)."""
    size = len(ours)
    counts = [int(ours.sum()), int(theirs.sum())]
    agreement = int((ours & theirs).sum()) * size - counts[0] * counts[1]
    if agreement > 0:
        agreement = max(0, agreement - size // 2)
    spread = math.sqrt(math.prod(count * (size - count) for count in counts))
    intervals = [wilson_interval(count, size) or [0, 1] for count in counts]
    return sum_interval([1, -1], [count / size for count in counts], intervals, agreement / spread if spread else 0)


def auc_permutation_p(ours: Floats, theirs: Floats, accepted: Bools, resamples: int, seed: int) -> float:
    """Return the one-sided p-value of our gain in AUC, by swapping each paper's two ranks at random.

    With few papers, every combination of swaps is tried.
    """
    size = len(accepted)
    once = np.ones((1, size))
    # As ranks, since the two systems' scales need not agree.
    pooled = metrics.Ranks(np.concatenate([metrics.Ranks(scores).centred(once)[0] for scores in (ours, theirs)]))
    outcomes = np.tile(accepted, 2)

    def gains(swapped: Bools) -> Floats:
        first = np.hstack([~swapped, swapped]).astype(float)
        one, other = (metrics.auc(pooled.centred(counts), outcomes, counts) for counts in (first, 1 - first))
        return one - other

    observed = gains(np.zeros((1, size), bool))[0] - 1e-12
    if size < resamples.bit_length():
        return float(np.mean(gains((np.arange(2**size)[:, None] >> np.arange(size)) & 1 == 1) >= observed))
    random = np.random.default_rng(seed)
    rows = max(1, _MAX_BATCH_ELEMENTS // size)
    batches = (random.random((min(rows, resamples - done), size)) < 0.5 for done in range(0, resamples, rows))
    return (1 + sum(int((gains(swapped) >= observed).sum()) for swapped in batches)) / (1 + resamples)
