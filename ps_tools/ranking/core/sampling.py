"""Summarize the sampler's draws as a posterior, and check whether they can be trusted."""

import numpy as np

from ps_tools.progress import step
from ps_tools.ranking.core.plackett_luce import Orderings
from ps_tools.ranking.core.posterior import Posterior, percentiles
from ps_tools.ranking.core.sampler import Draw, Sampler
from ps_tools.ranking.core.uncertainty import groups_of
from ps_tools.stats import Floats

WARM_UP, DRAWS = 100, 400
_MAX_DRAWS = 2000
_MAX_STORED_RANKS = 50_000_000
_WATCHED_PAPERS = 300
_MIN_ACCEPTANCE, _MAX_DIVERGENT_SHARE = 0.5, 0.01
_MIN_EFFECTIVE_DRAWS, _MIN_EFFECTIVE_SPREAD_DRAWS = 50, 15
_RANK_STEPS = 2**16 - 1


def effective_sizes(draws: Floats) -> Floats:
    """Return each column's effective sample size, by Geyer's initial positive sequence."""
    count = len(draws)
    spectrum = np.fft.rfft(draws - draws.mean(axis=0), 2 * count, axis=0)
    covariances = np.fft.irfft(np.abs(spectrum) ** 2, axis=0)[: count - count % 2]
    pairs = (covariances[::2] + covariances[1::2]) / np.maximum(covariances[0], 1e-300)
    time = 2 * (pairs * np.cumprod(pairs > 0, axis=0)).sum(axis=0) - 1
    return np.where(np.ptp(draws, axis=0) > 0, count / np.maximum(time, 1), 1)


class _Tally:
    """Running sums of the draws. To save memory, it stores only each draw's ranks and a few papers' strengths."""

    def __init__(self, size: int, parameters: int, is_fixed: bool) -> None:
        self._size, self._is_fixed = size, is_fixed
        self._sums = np.zeros((3, parameters))
        self._places = np.round(_RANK_STEPS * (np.arange(size) + 0.5) / size).astype(np.uint16)
        self._ranks: list[np.ndarray] = []
        self._watched: list[Floats] = []
        self._moves: list[tuple[float, float, bool]] = []

    def __len__(self) -> int:
        return len(self._moves)

    def add(self, draw: Draw) -> None:
        self._sums[0] += draw.parameters
        self._sums[1] += np.square(draw.parameters, dtype=float)
        self._sums[2] += draw.pull
        ranks = np.empty_like(self._places)
        ranks[np.argsort(draw.parameters[: self._size])] = self._places
        self._ranks.append(ranks)
        self._watched.append(draw.parameters[: self._size : max(1, self._size // _WATCHED_PAPERS)] / draw.spread)
        self._moves.append((draw.spread, draw.acceptance, draw.diverged))

    def checks(self) -> tuple[str, list[str]]:
        """Return a line of diagnostics, and a phrase for each check that failed."""
        spreads, acceptances, diverged = np.array(self._moves).T
        effective = float(np.median(effective_sizes(np.array(self._watched))))
        doubts = []
        if acceptances.mean() < _MIN_ACCEPTANCE:
            doubts.append(f"only {acceptances.mean():.0%} of its moves were accepted")
        if diverged.mean() > _MAX_DIVERGENT_SHARE:
            doubts.append(f"{diverged.sum():.0f} of its {len(self):,} moves diverged")
        if effective < _MIN_EFFECTIVE_DRAWS:
            doubts.append(f"its draws are worth {effective:.0f} independent ones")
        elif not self._is_fixed and effective_sizes(np.log(spreads)[:, None])[0] < _MIN_EFFECTIVE_SPREAD_DRAWS:
            doubts.append("the spread has not settled")
        summary = f"{len(self):,} draws, worth {effective:,.0f} independent ones"
        return f"{summary}; {acceptances.mean():.0%} accepted, {diverged.sum():.0f} diverged", doubts

    def _percentile_intervals(self, theta: Floats) -> Floats:
        # The k-th of n draws has k / (n + 1) of the posterior below it.
        outside = round(0.025 * (len(self) + 1)) - 1
        ends = [
            np.sort(np.column_stack([ranks[start : start + 8192] for ranks in self._ranks]))[:, [outside, -1 - outside]]
            for start in range(0, self._size, 8192)
        ]
        low, high = (np.vstack(ends) * (100 / _RANK_STEPS)).round(2).T
        percentile = percentiles(theta, theta)
        return np.column_stack([np.minimum(low, percentile), np.maximum(high, percentile)])

    def posterior(self, orderings: Orderings) -> Posterior:
        mean, square, pull = self._sums / len(self)
        theta, effects = np.split(mean - pull, [self._size])
        theta -= theta.mean()
        log_spreads = np.log([move[0] for move in self._moves])
        return Posterior(
            theta,
            np.sqrt(np.maximum(square - mean**2, 0))[: self._size],
            groups_of(orderings),
            effects - effects.mean() if len(effects) else effects,
            round(float(np.exp(log_spreads).mean()), 3),
            self._percentile_intervals(theta),
            round(float(log_spreads.std()), 4),
            *self.checks(),
        )


def sample_posterior(orderings: Orderings, prior_sd: float | None = None, seed: int = 42) -> Posterior:
    """Sample the posterior, and draw more, up to a limit, while a check fails. A `prior_sd` fixes the spread."""
    sampler, tally = Sampler(orderings, prior_sd, seed), _Tally(orderings.size, orderings.parameters, bool(prior_sd))
    sampler.warm_up(WARM_UP)
    while True:
        total = len(tally) + DRAWS
        for draw in sampler.draws(DRAWS):
            tally.add(draw)
            step("Sampling", len(tally), total)
        if not tally.checks()[1] or total >= min(_MAX_DRAWS, _MAX_STORED_RANKS / orderings.size):
            return tally.posterior(orderings)


def rough_standing(orderings: Orderings, seed: int) -> tuple[Floats, Floats]:
    """Estimate the mean and σ of each standardized strength from a few draws: enough to choose the next batches."""
    sampler = Sampler(orderings, None, seed)
    sampler.warm_up(30)
    draws = np.array([(draw.parameters, draw.pull) for draw in sampler.draws(60)])[:, :, : orderings.size]
    theta, pull = np.swapaxes(draws / draws[:, :1].std(axis=2, keepdims=True), 0, 1)
    return (theta - pull).mean(axis=0), theta.std(axis=0)
