"""Metrics of scores against decisions.

Each takes `counts`, one row for each resample, saying how often each paper was drawn. A row of ones gives
the sample's own value. Where a metric is undefined, as AUC is with one class, it is nan.
"""

import numpy as np

from ps_tools.stats import Bools, Floats, Ints

ECE_BINS = 10


def ratio(above: Floats, below: Floats) -> Floats:
    return np.asarray(np.divide(above, below, out=np.full(np.shape(above), np.nan), where=below > 0))


def mean(values: Floats | Bools, counts: Floats, among: Bools | None = None) -> Floats:
    chosen = np.ones(len(values)) if among is None else among.astype(float)
    return ratio(counts @ (values * chosen), counts @ chosen)


class Ranks:
    """The order of some values, worked out once for all resamples. Ties share their mean rank."""

    def __init__(self, values: Floats) -> None:
        self._order = np.argsort(values, kind="stable")
        _, self._tie_of, sizes = np.unique(values, return_inverse=True, return_counts=True)
        self._starts = np.cumsum(sizes) - sizes

    def centred(self, counts: Floats) -> Floats:
        """Each paper's rank within each resample, less the mean rank."""
        tied = np.take(counts, self._order, axis=1)
        if len(self._starts) < counts.shape[1]:
            tied = np.add.reduceat(tied, self._starts, axis=1)
        ranks = np.cumsum(tied, axis=1)
        ranks -= (tied + ranks[:, -1:]) / 2
        return np.take(ranks, self._tie_of, axis=1)


def auc(ranks: Floats, accepted: Bools, counts: Floats) -> Floats:
    """The chance that an accept outscores a reject, a tie counting half. `ranks` are centred."""
    yes = accepted.astype(float)
    return 0.5 + ratio((counts * ranks) @ yes, (counts @ yes) * (counts @ (1 - yes)))


def spearman(ranks: Floats, other_ranks: Floats, counts: Floats) -> Floats:
    """The correlation of two sets of centred ranks."""
    spread = np.einsum("ij,ij,ij->i", counts, ranks, ranks) * np.einsum("ij,ij,ij->i", counts, other_ranks, other_ranks)
    return ratio(np.einsum("ij,ij,ij->i", counts, ranks, other_ranks), np.sqrt(spread))


def plain_auc(scores: Floats, accepted: Bools) -> float:
    once = np.ones((1, len(scores)))
    return float(auc(Ranks(scores).centred(once), accepted, once)[0])


def bin_of(probabilities: Floats, bins: int) -> Ints:
    """Equal-width bins on 0 to 1, each closed below."""
    return np.minimum((probabilities * bins + 1e-9).astype(np.int64), bins - 1)


def calibration_error(probabilities: Floats, came_true: Bools, counts: Floats) -> Floats:
    """The size-weighted gap between stated probability and outcome, over equal-width bins."""
    gaps = np.zeros((len(probabilities), ECE_BINS))
    gaps[np.arange(len(probabilities)), bin_of(probabilities, ECE_BINS)] = came_true - probabilities
    return ratio(np.abs(counts @ gaps).sum(axis=1), counts.sum(axis=1))


def percentiles_within(values: Floats, groups: Ints) -> Floats:
    """Each value's mid-rank among its own group, from 0 to 1. nan stays nan."""
    result = np.full(len(values), np.nan)
    for group in np.unique(groups):
        members = np.flatnonzero((groups == group) & ~np.isnan(values))
        if len(members):
            result[members] = 0.5 + Ranks(values[members]).centred(np.ones((1, len(members))))[0] / len(members)
    return result


def auc_given_rating(
    scores: Floats, accepted: Bools, ratings: Floats, groups: Ints, within: float = 0.25
) -> tuple[float, float, int]:
    """AUC over accept-reject pairs of one group with near ratings: its value, standard error and pair count.

    Pairs share papers, so the error comes from each paper's influence and not from the number of pairs.
    """
    wins, pairs = np.zeros(len(scores)), np.zeros(len(scores))
    for group in np.unique(groups):
        rated = np.flatnonzero((groups == group) & ~np.isnan(ratings))
        rated = rated[np.argsort(ratings[rated], kind="stable")]
        for side in (True, False):
            own, others = rated[accepted[rated] == side], rated[accepted[rated] != side]
            values, starts = np.unique(ratings[own], return_index=True)
            firsts = np.searchsorted(ratings[others], values - within - 1e-9)
            lasts = np.searchsorted(ratings[others], values + within + 1e-9)
            for members, first, last in zip(np.split(own, starts[1:]), firsts, lasts, strict=False):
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
