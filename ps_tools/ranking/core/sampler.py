"""Hamiltonian Monte Carlo over the strengths, the position effects and the spread.

The strengths are s·z, with z standard normal. A state is z, then the effects, then log s.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ps_tools.ranking.core.likelihood import Likelihood
from ps_tools.ranking.core.plackett_luce import Orderings
from ps_tools.ranking.core.prior import LOG_SD, MEDIAN_SD

POSITION_SD = 0.5
ACCEPTANCE = 0.8
_TRAJECTORY_LENGTHS = (1.0, 4.0)
_MAX_STEPS = 24
_DIVERGENT_ENERGY_ERROR = 1000.0
# The three-stage integrator of Blanes, Casas and Sanz-Serna (2014). In many dimensions it needs half of leapfrog's gradients.
_OUTER_KICK, _OUTER_DRIFT = 0.11888010966548, 0.29619504261126
_KICKS = (0.5 - _OUTER_KICK, 0.5 - _OUTER_KICK, 2 * _OUTER_KICK)
_DRIFTS = (_OUTER_DRIFT, 1 - 2 * _OUTER_DRIFT, _OUTER_DRIFT)


class Draw(NamedTuple):
    """One draw from the posterior, with the diagnostics of its move."""

    parameters: np.ndarray
    """The strengths, centred, and then the position effects."""
    spread: float
    pull: np.ndarray
    """A Newton step for each parameter alone. Its mean is zero, so it cancels noise in the draws' mean."""
    acceptance: float
    diverged: bool


@dataclass(frozen=True)
class _Point:
    state: np.ndarray
    theta: np.ndarray
    slopes: np.ndarray
    """The gradient of the negative log-likelihood with respect to θ."""
    gradient: np.ndarray
    """The gradient of the negative log-posterior with respect to the state."""


class Sampler:
    def __init__(self, orderings: Orderings, prior_sd: float | None, seed: int) -> None:
        """Start a chain from the papers' mean places. A `prior_sd` fixes the spread."""
        self._size, self._is_fixed = orderings.size, prior_sd is not None
        self._likelihood = Likelihood(orderings)
        self._random = np.random.default_rng(seed)
        spread = prior_sd or MEDIAN_SD
        start = np.zeros(orderings.parameters + 1, np.float32)
        order = np.argsort(np.argsort(orderings.mean_heights(), kind="stable"))
        start[: self._size] = ndtri((order + 0.5) / self._size) * min(1, MEDIAN_SD / spread)
        start[-1] = math.log(spread)
        self._point = self._point_at(start)
        self._loss = self._likelihood.loss(self._point.theta)
        self._information = self._likelihood.information(self._point.theta)
        self._scale_information = 0.0
        self._inverse_mass = np.ones_like(start)
        self.step = 0.7

    def _point_at(self, state: np.ndarray, slopes: np.ndarray | None = None) -> _Point:
        size = self._size
        spread = np.exp(state[-1])
        theta = state[:-1].copy()
        theta[:size] *= spread
        slopes = self._likelihood.gradient(theta) if slopes is None else slopes
        gradient = np.empty_like(state)
        gradient[:size] = slopes[:size] * spread + state[:size]
        gradient[size:-1] = slopes[size:] + state[size:-1] / POSITION_SD**2
        gradient[-1] = _dot(slopes[:size], theta[:size]) + (state[-1] - math.log(MEDIAN_SD)) / LOG_SD**2
        return _Point(state, theta, slopes, gradient)

    def _energy(self, state: np.ndarray, loss: float, momentum: np.ndarray) -> float:
        squares = np.square(state, dtype=float)
        prior = squares[: self._size].sum() + squares[self._size : -1].sum() / POSITION_SD**2
        prior += ((float(state[-1]) - math.log(MEDIAN_SD)) / LOG_SD) ** 2
        return float(loss + (prior + (momentum**2 * self._inverse_mass).sum(dtype=float)) / 2)

    def _update_mass(self, share: float) -> None:
        """Set the mass matrix to the diagonal of the Fisher information, averaged over recent states."""
        point, size = self._point, self._size
        self._information += share * (self._likelihood.information(point.theta) - self._information)
        stretched = point.theta.copy()
        stretched[:size] *= 1.02
        along = _dot((self._likelihood.gradient(stretched) - point.slopes)[:size], point.theta[:size]) / 0.02
        self._scale_information += share * (max(along, 0) - self._scale_information)
        self._inverse_mass[:size] = 1 / (1 + math.exp(2 * point.state[-1]) * self._information[:size])
        self._inverse_mass[size:-1] = 1 / (POSITION_SD**-2 + self._information[size:])
        self._inverse_mass[-1] = 1e-30 if self._is_fixed else 1 / (LOG_SD**-2 + self._scale_information)

    def _move(self, leniency: float = 0.0) -> float:
        """Run one trajectory, accept or reject it, and return its energy error. `leniency` is only for the warm-up."""
        random, point = self._random, self._point
        momentum = random.standard_normal(len(point.state), np.float32) / np.sqrt(self._inverse_mass)
        before = self._energy(point.state, self._loss, momentum)
        length = random.uniform(*_TRAJECTORY_LENGTHS)
        steps = min(math.ceil(length / self.step), _MAX_STEPS)
        step = min(length / steps, self.step)
        with np.errstate(all="ignore"):
            momentum -= _OUTER_KICK * step * point.gradient
            for kick, drift in zip(_KICKS * steps, _DRIFTS * steps, strict=True):
                point = self._point_at(point.state + drift * step * self._inverse_mass * momentum)
                momentum -= kick * step * point.gradient
                if not np.isfinite(point.gradient[-1]):
                    return math.inf
            momentum += _OUTER_KICK * step * point.gradient
            loss = self._likelihood.loss(point.theta)
            error = self._energy(point.state, loss, momentum) - before
        if error - leniency < random.exponential():
            self._point, self._loss = point, loss
        return error if math.isfinite(error) else math.inf

    def _redraw_spread(self) -> None:
        """Draw s with the strengths held still, which is the direction that the trajectories move slowest in."""
        point, size = self._point, self._size
        squares = float(np.square(point.theta[:size], dtype=float).sum())
        # The proposal is exact under a flat prior, so only the hyperprior is left to accept or refuse it.
        proposed = math.log(squares / self._random.chisquare(size)) / 2
        before, after = (((value - math.log(MEDIAN_SD)) / LOG_SD) ** 2 / 2 for value in (point.state[-1], proposed))
        if after - before < self._random.exponential():
            state = np.append(point.theta, np.float32(proposed))
            state[:size] /= np.exp(state[-1])
            self._point = self._point_at(state, point.slopes)

    def warm_up(self, iterations: int) -> None:
        """Move towards the posterior, while adapting the mass matrix and the step size."""
        late_steps = []
        for number in range(iterations):
            is_early = number < 0.4 * iterations
            if is_early or number % 2 == 0:
                self._update_mass(1.0 if not number else 0.3 if is_early else 0.1)
            # On the way to the posterior, errors in energy grow with the number of papers and mean no harm.
            leniency = 0.02 * self._size if is_early else 0.0
            error = self._move(leniency)
            rate = 0.5 if number < 0.7 * iterations else 0.2
            self.step = min(
                self.step * math.exp(rate * (_acceptance(error - leniency) - ACCEPTANCE)), _TRAJECTORY_LENGTHS[1] / 2
            )
            if number >= 0.75 * iterations:
                late_steps.append(self.step)
            if not self._is_fixed:
                self._redraw_spread()
        self.step = float(np.mean(late_steps))

    def draws(self, count: int) -> Iterator[Draw]:
        size = self._size
        for _ in range(count):
            error = self._move()
            if not self._is_fixed:
                self._redraw_spread()
            point = self._point
            spread = math.exp(point.state[-1])
            parameters = point.theta.copy()
            parameters[:size] -= parameters[:size].mean()
            precision = np.repeat([spread**-2, POSITION_SD**-2], [size, len(parameters) - size])
            pull = (point.slopes + precision * parameters) / (self._information + precision)
            yield Draw(parameters, spread, pull, _acceptance(error), error > _DIVERGENT_ENERGY_ERROR)


def _acceptance(error: float) -> float:
    return math.exp(-max(error, 0))


def _dot(one: np.ndarray, other: np.ndarray) -> float:
    # Not BLAS, whose sum depends on its number of threads.
    return float((one * other).sum())
