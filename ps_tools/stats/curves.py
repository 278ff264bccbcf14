"""Curves of scores against decisions, each with its 95% intervals."""

from typing import Any

import numpy as np

from ps_tools.stats import Bools, Floats, Ints, metrics
from ps_tools.stats.bootstrap import interval, resample
from ps_tools.stats.exact import wilson_interval

GRID = np.linspace(0, 1, 101)
CUTS = (10, 20, 30, 40, 50, 60, 70, 80, 90)


def _curves(scores: Floats, accepted: Bools, order: Ints, grid: Floats, counts: Floats) -> dict[str, Floats]:
    """Compute both curves for each row of `counts`. Papers with equal scores form one straight segment."""
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(scores) - 1)
    yes, no = (
        np.pad(np.cumsum((counts * side)[:, order], axis=1)[:, ends], ((0, 0), (1, 0)))
        for side in (accepted, ~accepted)
    )
    points = {name: np.full((len(counts), len(grid)), np.nan) for name in ("roc", "lost")}
    for row in np.flatnonzero((yes[:, -1] > 0) & (no[:, -1] > 0)):
        accepts, rejects, both = yes[row] / yes[row, -1], no[row] / no[row, -1], yes[row] + no[row]
        points["roc"][row] = np.interp(grid + 1e-12, 1 - rejects[::-1], 1 - accepts[::-1])
        points["lost"][row] = np.interp(grid, both / both[-1], accepts)
    return points


def curves(scores: Floats, accepted: Bools, *, resamples: int, seed: int, grid: Floats = GRID) -> dict[str, Floats]:
    """Return the curves `roc` and `lost`, each as three rows over `grid`: value, lower bound and upper bound.

    `roc` is the true positive rate by the false positive rate. `lost` is the share of the accepts that lies in each
    bottom share of the papers.
    """
    order = np.argsort(scores, kind="stable")
    values = _curves(scores, accepted, order, grid, np.ones((1, len(scores))))
    spread = resample(lambda counts: _curves(scores, accepted, order, grid, counts), len(scores), resamples, seed)
    accepts, bands = int(accepted.sum()), {}
    for name, (value,) in values.items():
        low, high = np.nanquantile(np.vstack([value, spread.get(name, value)]), [0.025, 0.975], axis=0)
        # Where no accept lies beyond a cut, no resample has one either, and the bootstrap alone would claim certainty.
        least, most = np.array([wilson_interval(round(share * accepts), accepts) for share in value]).T
        bands[name] = np.vstack([value, np.minimum(low, least), np.maximum(high, most)])
    return bands


def by_cut(scores: Floats, accepted: Bools, *, resamples: int, seed: int) -> list[dict[str, Any]]:
    """Return, for each of `CUTS`, the share of the accepts that is lost if that bottom percentage is skipped."""
    if accepted.all() or not accepted.any():
        return []
    lost = curves(scores, accepted, resamples=resamples, seed=seed, grid=np.array(CUTS) / 100)["lost"]
    return [
        {"cut": cut, "accepts_lost": share, "accepts_lost_ci": ends if resamples else None}
        for cut, (share, *ends) in zip(CUTS, lost.T.tolist(), strict=True)
    ]


def by_quantile(scores: Floats, accepted: Bools, parts: int = 10) -> list[dict[str, Any]]:
    """Count the papers and accepts in each quantile bin of the scores, lowest first. Equal scores stay together."""
    bins = metrics.bin_of(metrics.percentiles_within(scores, np.zeros(len(scores), np.int64)), parts)
    members = {part: bins == part for part in np.unique(bins).tolist()}
    return [
        {
            "part": part + 1,
            "up_to": float(scores[rows].max()),
            "n": int(rows.sum()),
            "accepts": int(accepted[rows].sum()),
            "share_ci": wilson_interval(int(accepted[rows].sum()), int(rows.sum())),
        }
        for part, rows in members.items()
    ]


def rank_correlation(first: Floats, second: Floats) -> float:
    """Return Spearman's correlation."""
    once = np.ones((1, len(first)))
    return float(metrics.spearman(metrics.Ranks(first).centred(once), metrics.Ranks(second).centred(once), once)[0])


def agreement(first: Floats, second: Floats, *, resamples: int, seed: int) -> tuple[float, list[float] | None]:
    """Return Spearman's correlation and its bootstrap interval."""
    ranks = metrics.Ranks(first), metrics.Ranks(second)

    def rho(counts: Floats) -> dict[str, Floats]:
        return {"rho": metrics.spearman(ranks[0].centred(counts), ranks[1].centred(counts), counts)}

    return rank_correlation(first, second), interval(resample(rho, len(first), resamples, seed)["rho"])
