"""Put several judges on one scale. Matrices have a row for each paper and a column for each judge, with nan for unseen."""

import numpy as np

from ps_tools.errors import PsError
from ps_tools.stats import Floats

# A judge that missed only a few papers, as after a failed batch, is standardized by itself.
NEARLY_ALL = 0.98
_MIN_SHARED_PAPERS = 3
# A paper's own disagreement rests on few judges, so the pooled one counts as this many more.
_POOLED_WEIGHT = 4


def common_scale(theta: Floats, sigma: Floats, names: list[str], by_precision: bool = False) -> tuple[Floats, Floats]:
    """Standardize each judge's θ and σ, and return z and its σ.

    A judge that saw only some papers is matched to the others on the papers that they share.
    """
    seen = ~np.isnan(theta)
    z, z_sigma = np.full_like(theta, np.nan), np.full_like(theta, np.nan)
    waiting = sorted(range(len(names)), key=lambda judge: (-seen[:, judge].sum(), names[judge]))
    widest = seen[:, waiting[0]]
    while waiting:
        placed = (~np.isnan(z)).any(axis=1)
        judge = max(waiting, key=lambda other: (seen[:, other] & placed).sum())
        waiting.remove(judge)
        rated = seen[:, judge]
        stands_alone = (rated & widest).sum() >= NEARLY_ALL * widest.sum()
        shared = rated if stands_alone else rated & placed
        if not stands_alone and shared.sum() < _MIN_SHARED_PAPERS:
            raise PsError(
                f"the judge {names[judge]} shares {shared.sum()} papers with the others, and at least {_MIN_SHARED_PAPERS} "
                "are needed to put it on their scale. Check that the ids match."
            )
        mean, variance, judge_variance = 0.0, 1.0, theta[shared, judge].var()
        if judge_variance < 1e-18:
            raise PsError(f"the judge {names[judge]} rates these papers all alike, so it has no scale. Leave it out.")
        if not stands_alone:
            others = np.nanmean(z[shared], axis=1)
            mean, variance = others.mean(), others.var()
            if by_precision:
                # A band was chosen for its estimates, so its papers truly differ by more than those estimates do.
                variance += np.nanmean(z_sigma[shared] ** 2)
                judge_variance += np.mean(sigma[shared, judge] ** 2)
        slope = np.sqrt(variance / judge_variance)
        z[:, judge] = mean + slope * (theta[:, judge] - theta[shared, judge].mean())
        z_sigma[:, judge] = slope * sigma[:, judge]
    return z, z_sigma


def _disagreement(z: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return each paper's sum of squares between judges of positive weight, and its degrees of freedom."""
    counts = ~np.isnan(z) & (weights > 0)
    values = np.where(counts, z, 0)
    means = values.sum(axis=1, keepdims=True) / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return (counts * (values - means) ** 2).sum(axis=1), np.maximum(counts.sum(axis=1) - 1.0, 0)


def pooled_variance(z: Floats, weights: Floats) -> float:
    """Return the variance between judges, pooled over all papers."""
    squares, freedom = _disagreement(z, weights)
    return float(squares.sum() / max(freedom.sum(), 1))


def combine(z: Floats, z_sigma: Floats, weights: Floats, pooled: float) -> tuple[Floats, Floats]:
    """Return each paper's weighted mean z, and a σ that includes each judge's uncertainty and the variance between judges."""
    shares = np.where(np.isnan(z), 0, weights)
    shares = shares / shares.sum(axis=1, keepdims=True)
    squares, freedom = _disagreement(z, weights)
    between = (_POOLED_WEIGHT * pooled + squares) / (_POOLED_WEIGHT + freedom)
    variance = (shares**2 * (np.nan_to_num(z_sigma) ** 2 + between[:, None])).sum(axis=1)
    return (shares * np.nan_to_num(z)).sum(axis=1), np.sqrt(variance)
