"""Fit strengths by their posterior mode, with σ from the Laplace approximation, as the ranking protocol specifies."""

from collections.abc import Sequence

import numpy as np

from ps_tools.ranking.core.plackett_luce import Orderings, find_mode
from ps_tools.ranking.core.posterior import Posterior, percentile_intervals
from ps_tools.ranking.core.uncertainty import groups_of, sigmas
from ps_tools.stats import Floats


def fit_posterior(orderings: Orderings, prior_sd: float, seed: int = 42) -> Posterior:
    mode, groups = find_mode(orderings, prior_sd), groups_of(orderings)
    theta, effects = np.split(mode.parameters, [orderings.size])
    sigma = sigmas(mode, orderings.size, groups, seed)
    return Posterior(theta, sigma, groups, effects, prior_sd, percentile_intervals(theta, sigma, theta))


def rate_newcomer(
    rankings: Sequence[Sequence[int]], theta: Floats, sigma: Floats, prior_sd: float
) -> tuple[float, float]:
    """Return θ and σ of the item numbered -1 in `rankings`, with the others frozen at `theta`.

    The conditional variance alone is too narrow, so the opponents' own is added, weighted by their pull.
    """
    from scipy.optimize import brentq

    met, local = np.unique(np.concatenate(rankings), return_inverse=True)
    orderings = Orderings(
        len(met), [part.tolist() for part in np.split(local, np.cumsum(list(map(len, rankings)))[:-1])]
    )
    strengths = theta[met]
    better, worse = orderings.pairs
    has_newcomer = (better == 0) | (worse == 0)

    def slope(strength: float) -> float:
        strengths[0] = strength
        return float(orderings.derivatives(strengths)[1][0] + strength / prior_sd**2)

    # The slope rises with θ and the likelihood's part of it is bounded, so these enclose the root.
    reach = prior_sd**2 * float(has_newcomer.sum() + 1)
    strengths[0] = brentq(slope, -reach, reach, xtol=1e-11, maxiter=500)
    weights = orderings.derivatives(strengths)[2]
    curvature = weights[has_newcomer].sum() + prior_sd**-2
    opponents = met[(better + worse)[has_newcomer]]
    return float(strengths[0]), float(np.sqrt((1 + weights[has_newcomer] @ sigma[opponents] ** 2) / curvature))
