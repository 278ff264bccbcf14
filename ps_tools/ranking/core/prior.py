"""Estimate the prior's standard deviation, which measures how consistent the judge is."""

import math
from functools import cache

import numpy as np
from scipy.sparse import csr_array

from ps_tools.ranking.core.plackett_luce import Orderings, find_mode
from ps_tools.stats import Floats

# The evidence alone degenerates: towards zero on little data, and without bound for a judge that never wavers.
MEDIAN_SD, LOG_SD, BOUNDS = 2.0, 1.0, (0.5, 10.0)
_EXACT_UP_TO = 1000
_LANCZOS_STEPS = 16


def estimate_prior_sd(orderings: Orderings, seed: int) -> float:
    """Maximize the Laplace evidence times a log-normal hyperprior. The orderings must be randomly scheduled."""
    modes: dict[float, Floats] = {}

    @cache
    def cost(log_sd: float) -> float:
        start = modes[min(modes, key=lambda tried: abs(tried - log_sd))] if modes else None
        mode = find_mode(orderings, math.exp(log_sd), start, tolerance=0.003)
        modes[log_sd] = mode.parameters
        hyperprior = ((log_sd - math.log(MEDIAN_SD)) / LOG_SD) ** 2 / 2
        return mode.objective + orderings.size * log_sd + log_determinant(mode.hessian, seed) / 2 + hyperprior

    # Walk downhill on a coarse grid, then fit parabolas: each point costs a whole fit.
    low, high = map(math.log, BOUNDS)
    grid = np.linspace(low, high, 9).tolist()
    best = 3
    for step in (1, -1):
        while 0 < best + step < len(grid) - 1 and cost(grid[best + step]) < cost(grid[best]):
            best += step
    points = grid[best - 1 : best + 2]
    points.append(_vertex(points, [cost(point) for point in points]))
    nearest = sorted(set(points), key=cost)[:3]
    return round(math.exp(_vertex(nearest, [cost(point) for point in nearest])), 3)


def _vertex(points: list[float], costs: list[float]) -> float:
    """Return the minimum of the parabola through three points, clipped to their range."""
    curvature, slope, _ = np.linalg.lstsq(np.vander(points, 3), np.array(costs) - min(costs))[0]
    lowest = -slope / (2 * curvature) if curvature > 0 else points[int(np.argmin(costs))]
    return float(min(max(lowest, min(points)), max(points)))


def log_determinant(hessian: csr_array, seed: int, exact_up_to: int = _EXACT_UP_TO) -> float:
    """Return a Hessian's log-determinant: exactly if it is small, and otherwise by Lanczos quadrature.

    Every call with one seed uses the same probes.
    """
    size = hessian.shape[0]
    if size <= exact_up_to:
        return float(2 * np.log(np.linalg.cholesky(hessian.toarray()).diagonal()).sum())
    diagonal = hessian.diagonal()
    scale = diagonal[:, None] ** -0.5
    probes = max(1, 40_000 // size)
    vector = np.random.default_rng(seed).choice([-1.0, 1.0], (size, probes)) / math.sqrt(size)
    previous, length = np.zeros_like(vector), np.zeros(probes)
    projected = np.zeros((probes, _LANCZOS_STEPS + 1, _LANCZOS_STEPS + 1))
    for step in range(_LANCZOS_STEPS):
        product = scale * (hessian @ (scale * vector)) - length * previous
        projected[:, step, step] = along = np.einsum("ij,ij->j", product, vector)
        product -= along * vector
        projected[:, step + 1, step] = length = np.linalg.norm(product, axis=0)
        previous, vector = vector, product / np.maximum(length, 1e-300)
    values, vectors = np.linalg.eigh(projected[:, :-1, :-1])
    # The scaled matrix has a trace of `size`, so subtracting the linear term removes noise and nothing else.
    logs = np.log(np.maximum(values, 1e-12)) - (values - 1)
    return float(np.log(diagonal).sum() + size * np.mean(np.sum(vectors[:, 0] ** 2 * logs, axis=1)))
