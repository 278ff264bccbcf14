"""Cells are the groups within which papers are compared. What only tells cells apart is never learned."""

import numpy as np

from ps_tools.stats import Bools, Floats, Ints
from ps_tools.stats.metrics import percentiles_within

_MIN_EDITION_PAPERS = 10
MIN_PAPERS_PER_YEAR = 20


def cells_of(editions: Ints, accepted: Bools, leaky: Bools, origins: list[str]) -> Ints:
    """Return each paper's cell: its edition (venue and year) and, if its decision leaks, its decision and origin.

    Editions that are too small, or have one class only, share a cell, as they would teach nothing alone.
    """
    sizes = np.bincount(editions, ~leaky)
    accepts = np.bincount(editions, ~leaky & accepted)
    stands_alone = (sizes >= _MIN_EDITION_PAPERS) & (accepts > 0) & (accepts < sizes)
    names = []
    for edition, decision, is_leaky, origin in zip(editions, accepted, leaky, origins, strict=True):
        if is_leaky:
            names.append(f"{edition} {decision} {origin}")
        else:
            names.append(str(edition) if stands_alone[edition] else "")
    return np.unique(names, return_inverse=True)[1]


def centred(values: Floats, cells: Ints) -> Floats:
    """Subtract from each value the mean of its cell. `values` has a row for each paper, and any number of columns."""
    if values.ndim > 1:
        return np.column_stack([centred(column, cells) for column in values.T])
    return np.asarray(values - (np.bincount(cells, values) / np.maximum(np.bincount(cells), 1))[cells])


def slope(values: Floats, on: Floats) -> float:
    """Return the least-squares slope of `values` against `on`, for a line through the origin."""
    return float(values @ on / (on @ on)) if on.any() else 0.0


def rank_correlation(scores: Floats, ratings: Floats, cells: Ints) -> float | None:
    """Return Spearman's correlation of scores with ratings, with ranks taken inside each cell."""
    rated = ~np.isnan(ratings)
    one, other = (percentiles_within(values[rated], cells[rated]) - 0.5 for values in (scores, ratings))
    spread = np.linalg.norm(one) * np.linalg.norm(other)
    return float(one @ other / spread) if spread else None


def year_levels(as_rejects: Floats, years: Ints) -> dict[int, float]:
    """Return each year's level: the median of `as_rejects`, the scores that its papers would have as rejects.

    If fewer than two years have enough papers, return one overall level under the year 0.
    """
    by_year = {int(year): as_rejects[years == year] for year in np.unique(years[years > 0])}
    levels = {year: float(np.median(scores)) for year, scores in by_year.items() if len(scores) >= MIN_PAPERS_PER_YEAR}
    return levels if len(levels) > 1 else {0: float(np.median(as_rejects))}


def level_of(years: Ints, levels: dict[int, float]) -> Floats:
    """Interpolate the level of each paper's year.

    Years outside the range take the nearest level, and a paper with no year takes the latest.
    """
    return np.interp(np.where(years > 0, years, max(levels)), list(levels), list(levels.values()))
