"""Compare a score with one reviewer, by how well each agrees with a paper's other reviewers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ps_tools.stats import Floats, Ints, metrics
from ps_tools.stats.bootstrap import interval, resample

MIN_PAPERS = 10
"""A smaller group is left out. Within one paper a high rating means a low mean of the rest, which biases small groups."""
_MEAN_DECIMALS = 9
"""Equal means must tie, whatever the order in which their ratings were added."""


class Agreement(NamedTuple):
    """Spearman's correlations with the mean of a paper's other reviewers. One that is undefined is None."""

    papers: int
    others_rho: float | None = None
    """The score's correlation."""
    others_rho_ci: list[float] | None = None
    reviewer_rho: float | None = None
    """The correlation of the reviewer who is left out."""
    reviewer_rho_ci: list[float] | None = None
    over_reviewer: float | None = None
    """The first minus the second."""
    over_reviewer_ci: list[float] | None = None


class _Reviews:
    """The reviews of one group of papers, each beside its paper's score and the mean of its paper's other reviews."""

    def __init__(self, members: Ints, scores: Floats, ratings: Sequence[Sequence[float]]) -> None:
        sizes = np.array([len(ratings[paper]) for paper in members])
        self.paper_of = np.repeat(members, sizes)
        left_out = np.array([rating for paper in members for rating in ratings[paper]], dtype=float)
        totals = np.add.reduceat(left_out, np.cumsum(sizes) - sizes)
        others = (np.repeat(totals, sizes) - left_out) / np.repeat(sizes - 1, sizes)
        self._others = metrics.Ranks(others.round(_MEAN_DECIMALS))
        self._predictors = metrics.Ranks(scores[self.paper_of]), metrics.Ranks(left_out)

    def correlations(self, counts: Floats) -> Floats:
        """Return the score's and the reviewer's correlation, as two rows, from rows of counts of the reviews."""
        others = self._others.centred(counts)
        return np.array([metrics.spearman(ranks.centred(counts), others, counts) for ranks in self._predictors])


def reviewer_agreement(
    scores: Floats, ratings: Sequence[Sequence[float]], groups: Ints | None = None, *, resamples: int = 0, seed: int = 0
) -> Agreement:
    """Leave out each review in turn, and correlate the mean of its paper's others with the score and with that review.

    `ratings` has each paper's ratings, and a paper with fewer than two is left out. Correlations are taken within
    each of the `groups`, and averaged by their numbers of reviews. The 95% intervals resample whole papers.
    """
    groups = np.zeros(len(scores), dtype=np.int64) if groups is None else groups
    usable = np.array([len(paper) > 1 for paper in ratings], dtype=bool)
    names, sizes = np.unique(groups[usable], return_counts=True)
    kept = np.flatnonzero(usable & np.isin(groups, names[sizes >= MIN_PAPERS]))
    if not len(kept):
        return Agreement(0)
    scores, groups, ratings = scores[kept], groups[kept], [ratings[paper] for paper in kept.tolist()]
    reviews = [_Reviews(np.flatnonzero(groups == group), scores, ratings) for group in np.unique(groups)]

    def statistics(counts: Floats) -> dict[str, Floats]:
        sums, weights = np.zeros((2, 2, len(counts)))
        for group in reviews:
            drawn = np.take(counts, group.paper_of, axis=1)
            rhos = group.correlations(drawn)
            sums += np.nan_to_num(rhos) * drawn.sum(axis=1)
            weights += ~np.isnan(rhos) * drawn.sum(axis=1)
        score, reviewer = metrics.ratio(sums, weights)
        return {"others_rho": score, "reviewer_rho": reviewer, "over_reviewer": score - reviewer}

    values, spread = statistics(np.ones((1, len(kept)))), resample(statistics, len(kept), resamples, seed)

    def estimate(name: str) -> tuple[float | None, list[float] | None]:
        if np.isnan(value := float(values[name][0])):
            return None, None
        return value, interval(spread[name]) if spread else None

    return Agreement(len(kept), *estimate("others_rho"), *estimate("reviewer_rho"), *estimate("over_reviewer"))
