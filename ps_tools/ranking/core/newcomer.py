"""Compute one newcomer's posterior on a grid, against a field whose ratings are frozen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri

from ps_tools.stats import Floats

NEWCOMER = -1
_GRID_POINTS, _GRID_SPREADS, _OPPONENT_DRAWS = 101, 5.0, 64
_NEGLIGIBLE_LOG_DENSITY = 12.0


class Encounter(NamedTuple):
    """One ordering of the newcomer among incumbents."""

    ranking: Sequence[int]
    positions: Sequence[int] | None = None
    """The position at which each ranked paper was shown, if that is known."""


class Standing(NamedTuple):
    """A newcomer's strength, its σ, and the 95% interval of its percentile."""

    theta: float
    sigma: float
    percentile_ci: list[float]


@dataclass(frozen=True)
class Field:
    """The incumbents' frozen strengths, with the spread and position effects of their fit."""

    theta: Floats
    sigma: Floats
    spread: float
    scale_sigma: float = 0.0
    position_effects: Sequence[float] = ()

    @cached_property
    def _relative_sigma(self) -> Floats:
        """Return each σ without the uncertainty of the spread, which moves all strengths together."""
        return np.asarray(np.sqrt(np.maximum(self.sigma**2 - (self.scale_sigma * self.theta) ** 2, self.sigma**2 / 25)))

    def _log_likelihood(self, encounter: Encounter, grid: Floats) -> Floats:
        """Return an ordering's log-likelihood at each grid point, averaged over draws of the opponents' strengths."""
        ranking = np.array(encounter.ranking)
        # Stratified, and the same for every batch, so that a result depends on the orderings alone.
        levels = np.tile(ndtri((np.arange(_OPPONENT_DRAWS) + 0.5) / _OPPONENT_DRAWS), (len(ranking), 1))
        noise = np.random.default_rng(0).permuted(levels, axis=1)
        drawn = self.theta[ranking, None] + self._relative_sigma[ranking, None] * noise
        utility = np.where((ranking == NEWCOMER)[:, None, None], grid[:, None], drawn[:, None, :])
        if encounter.positions and max(encounter.positions) < len(self.position_effects):
            utility += np.take(self.position_effects, encounter.positions)[:, None, None]
        return np.asarray(logsumexp((utility - np.logaddexp.accumulate(utility[::-1])[::-1]).sum(axis=0), axis=1))

    def _log_posterior(self, encounters: Sequence[Encounter], grid: Floats) -> Floats:
        total = sum(
            (self._log_likelihood(encounter, grid) for encounter in encounters), -((grid / self.spread) ** 2) / 2
        )
        return np.asarray(total - total.max())

    def standing(self, encounters: Sequence[Encounter]) -> Standing:
        """Return a newcomer's posterior mean, σ and percentile interval, given its orderings."""
        grid = np.linspace(-_GRID_SPREADS, _GRID_SPREADS, _GRID_POINTS) * self.spread
        # A second grid over the first one's mass resolves a posterior that is narrow beside the spread.
        kept = np.flatnonzero(self._log_posterior(encounters, grid) > -_NEGLIGIBLE_LOG_DENSITY)
        grid = np.linspace(grid[max(kept[0] - 1, 0)], grid[min(kept[-1] + 1, _GRID_POINTS - 1)], _GRID_POINTS)
        weights = np.exp(self._log_posterior(encounters, grid))
        weights /= weights.sum()
        mean = float(weights @ grid)
        variance = weights @ (grid - mean) ** 2 + (self.scale_sigma * mean) ** 2
        ends = np.interp([0.025, 0.975], np.cumsum(weights) - weights / 2, grid)
        below = ndtr((ends[:, None] - self.theta) / np.maximum(self._relative_sigma, 1e-9))
        # The number of incumbents below a given strength is itself in doubt.
        margin = np.sqrt((below * (1 - below)).sum(axis=1)) * [-0.5, 0.5]
        interval = np.clip(100 * (below.sum(axis=1) + margin) / len(self.theta), 0, 100)
        return Standing(mean, float(np.sqrt(variance)), interval.tolist())
