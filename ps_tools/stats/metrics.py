"""Metrics of scores against decisions.

Each takes `counts`, one row for each resample, saying how often each paper was drawn. A row of ones gives
the sample's own value. Where a metric is undefined, as AUC is with one class, it is nan.
"""

import numpy as np

from ps_tools.stats import Bools, Floats, Ints

ECE_BINS = 10


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Divide elementwise, with nan where the denominator is not positive."""
    return np.asarray(
        np.divide(numerator, denominator, out=np.full(np.shape(numerator), np.nan), where=denominator > 0)
    )


def mean(values: Floats | Bools, counts: Floats, among: Bools | None = None) -> Floats:
    """Return the mean of `values` in each resample, over all papers or those that `among` selects."""
    chosen = np.ones(len(values)) if among is None else among.astype(float)
    return ratio(counts @ (values * chosen), counts @ chosen)


class Ranks:
    """The order of some values, worked out once for all resamples. Ties share their mean rank."""

    def __init__(self, values: Floats) -> None:
        self._order = np.argsort(values, kind="stable")
        _, self._tie_of, sizes = np.unique(values, return_inverse=True, return_counts=True)
        self._starts = np.cumsum(sizes) - sizes

    def centred(self, counts: Floats) -> Floats:
        """Return each paper's rank within each resample, minus the mean rank."""
        tied = np.take(counts, self._order, axis=1)
        if len(self._starts) < counts.shape[1]:
            tied = np.add.reduceat(tied, self._starts, axis=1)
        ranks = np.cumsum(tied, axis=1)
        ranks -= (tied + ranks[:, -1:]) / 2
        return np.take(ranks, self._tie_of, axis=1)


def auc(ranks: Floats, accepted: Bools, counts: Floats) -> Floats:
    """Return each resample's AUC, the chance that an accept outscores a reject. `ranks` must be centred."""
    yes = accepted.astype(float)
    return 0.5 + ratio((counts * ranks) @ yes, (counts @ yes) * (counts @ (1 - yes)))


def spearman(ranks: Floats, other_ranks: Floats, counts: Floats) -> Floats:
    """Return each resample's Spearman correlation, from two sets of centred ranks."""
    spread = np.einsum("ij,ij,ij->i", counts, ranks, ranks) * np.einsum("ij,ij,ij->i", counts, other_ranks, other_ranks)
    return ratio(np.einsum("ij,ij,ij->i", counts, ranks, other_ranks), np.sqrt(spread))


def plain_auc(scores: Floats, accepted: Bools) -> float:
    """Return the AUC of the sample itself, without resampling."""
    once = np.ones((1, len(scores)))
    return float(auc(Ranks(scores).centred(once), accepted, once)[0])


def bin_of(probabilities: Floats, bins: int) -> Ints:
    """Return each probability's bin, among equal-width bins on 0 to 1 that include their lower edge."""
    return np.minimum((probabilities * bins + 1e-9).astype(np.int64), bins - 1)


def calibration_error(probabilities: Floats, came_true: Bools, counts: Floats) -> Floats:
    """Return each resample's expected calibration error (ECE), over equal-width bins."""
    gaps = np.zeros((len(probabilities), ECE_BINS))
    gaps[np.arange(len(probabilities)), bin_of(probabilities, ECE_BINS)] = came_true - probabilities
    return ratio(np.abs(counts @ gaps).sum(axis=1), counts.sum(axis=1))


def percentiles_within(values: Floats, groups: Ints) -> Floats:
    """Return each value's mid-rank within its group, from 0 to 1. A nan stays nan."""
    result = np.full(len(values), np.nan)
    for group in np.unique(groups):
        members = np.flatnonzero((groups == group) & ~np.isnan(values))
        if len(members):
            result[members] = 0.5 + Ranks(values[members]).centred(np.ones((1, len(members))))[0] / len(members)
    return result


def auc_given_rating(
    scores: Floats, accepted: Bools, ratings: Floats, groups: Ints, within: float = 0.25
) -> tuple[float, float, int]:
    """Return the AUC over accept-reject pairs of one group with near ratings, its standard error and the pair count.

    Pairs share papers, so the error comes from each paper's influence and not from the number of pairs.
    """
    wins, pairs = np.zeros(len(scores)), np.zeros(len(scores))
    for group in np.unique(groups):
        rated = np.flatnonzero((groups == group) & ~np.isnan(ratings))
        rated = rated[np.argsort(ratings[rated], kind="stable")]
        for side in (True, False):
            this_side, others = rated[accepted[rated] == side], rated[accepted[rated] != side]
            values, starts = np.unique(ratings[this_side], return_index=True)
            firsts = np.searchsorted(ratings[others], values - within - 1e-9)
            lasts = np.searchsorted(ratings[others], values + within + 1e-9)
            for members, first, last in zip(np.split(this_side, starts[1:]), firsts, lasts, strict=False):
                rivals = np.sort(scores[others[first:last]])
                below = (
                    np.searchsorted(rivals, scores[members]) + np.searchsorted(rivals, scores[members], "right")
                ) / 2
                wins[members] = below if side else len(rivals) - below
                pairs[members] = len(rivals)
    total = pairs[accepted].sum()
    if not total:
        return np.nan, np.nan, 0
    value = wins[accepted].sum() / total
    return float(value), float(np.sqrt(np.sum((wins - value * pairs) ** 2)) / total), int(total)
