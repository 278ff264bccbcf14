"""Compute σ: the Laplace marginal standard deviation of each strength minus the mean strength."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array, triu
from scipy.sparse.csgraph import connected_components

from ps_tools.errors import PsError, arg
from ps_tools.ranking.core.plackett_luce import Mode, Orderings, conjugate_gradients
from ps_tools.stats import Floats, Ints

EXACT_UP_TO = 4000
_TRIAL_DRAWS, _DRAWS_AT_A_TIME, _MAX_DRAWS = 8, 32, 2048
_TARGET_RELATIVE_ERROR = 0.04
_BUNDLE_ITEMS = 300


def groups_of(orderings: Orderings) -> Ints:
    """Return each item's connected component, numbered from 0 by falling size."""
    better, worse = orderings.pairs
    graph = csr_array((np.ones(len(better), bool), (better, worse)), shape=(orderings.size, orderings.size))
    labels = connected_components(graph, directed=False)[1]
    return np.asarray(np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels])


def sigmas(mode: Mode, size: int, groups: Ints, seed: int, exact_up_to: int = EXACT_UP_TO) -> Floats:
    """Return each strength's σ: exact for up to `exact_up_to` connected items, and estimated for more."""
    if size <= exact_up_to:
        variance = _exact_variances(mode.hessian)[:size]
    else:
        # With this much data the position effects are known almost exactly, and are taken as fixed.
        variance = np.empty(size)
        for members in _bundles(groups):
            part = mode.hessian[members][:, members] if len(members) < mode.hessian.shape[0] else mode.hessian
            is_small = len(members) <= exact_up_to or groups[members[0]] != groups[members[-1]]
            variance[members] = _exact_variances(part) if is_small else _estimated_variances(part, mode.prior_sd, seed)
    # The mean has the prior's variance, and is independent of every difference from it.
    return np.sqrt(np.maximum(variance - mode.prior_sd**2 / size, 0))


def _bundles(groups: Ints) -> Iterator[Ints]:
    """Yield the items of each large group alone, and those of small groups a few hundred at a time."""
    order = np.argsort(groups, kind="stable")
    start = 0
    for end in np.cumsum(np.bincount(groups)).tolist():
        if end - start >= _BUNDLE_ITEMS or end == len(groups):
            yield order[start:end]
            start = end


def _exact_variances(hessian: csr_array) -> Floats:
    factor, failed = lapack.dpotrf(hessian.toarray(order="F"), lower=1, overwrite_a=1)
    if failed:
        raise PsError(f"σ cannot be computed with so wide a prior. Give a smaller {arg('prior_sd')}.")
    inverse = lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]
    return np.asarray(np.einsum("ij,ij->j", inverse, inverse))


def _estimated_variances(hessian: csr_array, prior_sd: float, seed: int) -> Floats:
    """Estimate one connected group's variances, as the variance with the neighbours fixed plus what theirs adds.

    A one-hop formula gives the second part when the neighbours are nearly uncorrelated. A few draws from the posterior
    test that. If the test fails, more are drawn until the target error is met.
    """
    single = hessian.astype(np.float32)
    single.sum_duplicates()
    diagonal = single.diagonal()
    conditional = 1 / diagonal.astype(float)
    one_hop = 1 / (2 * diagonal - single.power(2) @ (1 / diagonal)) - conditional
    links = triu(single, 1, format="coo")
    roots, count = np.sqrt(np.maximum(-links.data, 0)), len(links.data)
    ends = (np.concatenate([links.row, links.col]), np.tile(np.arange(count, dtype=np.int32), 2))
    square_root = csr_array((np.concatenate([roots, -roots]), ends), shape=(len(conditional), count))
    random = np.random.default_rng(seed)

    def signs(rows: int, draws: int) -> np.ndarray:
        return (random.integers(0, 2, (rows, draws), dtype=np.int8) * 2 - 1).astype(np.float32)

    def summed_squares(draws: int, tolerance: float) -> Floats:
        noise = square_root @ signs(count, draws) + signs(len(conditional), draws) / np.float32(prior_sd)
        sample = conjugate_gradients(single, noise - noise.mean(axis=0), tolerance, diagonal)
        sample -= sample.mean(axis=0)
        pull = sample - (single @ sample) / diagonal[:, None]
        return np.asarray(np.einsum("ij,ij->i", pull, pull), dtype=float)

    total, drawn = summed_squares(_TRIAL_DRAWS, 0.005), _TRIAL_DRAWS
    excess = (total / drawn - one_hop) / (conditional + one_hop)
    added = one_hop
    if abs(excess.mean()) > 0.015 or excess.max() > 0.6 or (one_hop / conditional).max() > 0.2:
        # The worst of many estimates is about four standard errors out, and σ's error is half its variance's.
        while drawn < 64 or drawn < min(
            _MAX_DRAWS, 2 * (2 * np.max(total / (total + drawn * conditional)) / _TARGET_RELATIVE_ERROR) ** 2
        ):
            total, drawn = total + summed_squares(_DRAWS_AT_A_TIME, 0.001), drawn + _DRAWS_AT_A_TIME
        added = total / drawn
    return np.asarray(conditional + added + prior_sd**2 / len(conditional) * (1 - conditional / prior_sd**2) ** 2)
