"""The Plackett-Luce likelihood, and its most probable strengths under a Gaussian prior."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array, diags_array

from ps_tools.errors import PsError, arg
from ps_tools.stats import Floats, Ints

POSITION_PRIOR_SD = 3.0
_MAX_NEWTON_STEPS = 300
_DENSE_BELOW_PARAMETERS = 300


class Orderings:
    """Orderings of items 0 to `size` - 1, best first, grouped by length and sorted.

    `positions` says where each ranked item was shown. Each position then has an effect, stored after the strengths.
    """

    def __init__(
        self, size: int, rankings: Sequence[Sequence[int]], positions: Sequence[Sequence[int]] | None = None
    ) -> None:
        self.size = size
        self.effects = max(map(max, positions)) + 1 if positions else 0
        by_length: dict[int, list[Sequence[int]]] = defaultdict(list)
        for index, ranking in enumerate(rankings):
            by_length[len(ranking)].append([*ranking, *positions[index]] if positions else ranking)
        self.items: list[Ints] = []
        """An array for each length of ordering, with places as rows and orderings as columns."""
        self.positions: list[Ints] = []
        for length in sorted(by_length):
            rows = np.array(by_length[length], dtype=np.int64).T
            rows = np.ascontiguousarray(rows[:, np.lexsort(rows[::-1])])
            self.items.append(rows[:length])
            self.positions += [rows[length:] + size] if positions else []

    @property
    def parameters(self) -> int:
        return self.size + self.effects

    def appearances(self) -> Ints:
        """Count the orderings that each item is in."""
        return np.bincount(np.concatenate([items.ravel() for items in self.items]), minlength=self.size)

    def mean_heights(self) -> Floats:
        """Return each item's mean place, scaled to lie between -1 (last) and 1 (first)."""
        heights = (np.linspace(1, -1, len(items) + 2)[1:-1].repeat(items.shape[1]) for items in self.items)
        total = sum(
            np.bincount(items.ravel(), height, self.size) for items, height in zip(self.items, heights, strict=True)
        )
        return np.asarray(total / np.maximum(self.appearances(), 1))

    def _utilities(self, theta: Floats, group: int) -> tuple[Floats, Floats]:
        """Return each place's utility, and the log of the summed worth of that place and all below it."""
        utility = theta[self.items[group]] + (theta[self.positions[group]] if self.effects else 0)
        return utility, np.logaddexp.accumulate(utility[::-1])[::-1]

    def loss(self, theta: Floats) -> float:
        """Return the negative log-likelihood."""
        parts = (self._utilities(theta, group) for group in range(len(self.items)))
        return float(sum((log_worth - utility).sum() for utility, log_worth in parts))

    def derivatives(self, theta: Floats) -> tuple[float, Floats, Floats]:
        """Return the loss, its gradient, and each pair's weight. The Hessian is those weights' graph Laplacian."""
        loss, gradient, weights = 0.0, np.zeros(self.parameters), []
        for group, items in enumerate(self.items):
            utility, log_worth = self._utilities(theta, group)
            loss += float((log_worth - utility).sum())
            # Ratios of worth never exceed 1, so no gap between strengths can overflow.
            chosen, shrink = np.exp(utility - log_worth), np.exp(np.diff(log_worth, axis=0))
            once, twice = np.ones_like(utility), np.ones_like(utility)
            for place in range(1, len(items)):
                once[place] += shrink[place - 1] * once[place - 1]
                twice[place] += shrink[place - 1] ** 2 * twice[place - 1]
            slope = (chosen * once - 1).ravel()
            for index in (items, *self.positions[group : group + 1]):
                gradient += np.bincount(index.ravel(), slope, self.parameters)
            for place in range(len(items) - 1):
                weights.append((chosen[place] * twice[place] * np.exp(utility[place + 1 :] - log_worth[place])).ravel())
        return loss, gradient, np.concatenate(weights)

    @staticmethod
    def _pairs_of(groups: list[Ints]) -> tuple[np.ndarray, np.ndarray]:
        ends = [[rows[side].ravel() for side in np.triu_indices(len(rows), 1)] for rows in groups]
        better, worse = (np.concatenate([end[side] for end in ends], dtype=np.int32) for side in (0, 1))
        return better, worse

    @cached_property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the better and the worse item of every pair within an ordering."""
        return self._pairs_of(self.items)

    @cached_property
    def _pattern(self) -> csr_array:
        """Map each pair's weight to its entries in the Hessian. Repeated pairs stay apart, so the map never changes."""
        better, worse = self.pairs
        everyone = np.arange(self.size, dtype=np.int32)
        rows, columns = np.concatenate([better, worse, everyone]), np.concatenate([worse, better, everyone])
        order = np.argsort(rows, kind="stable").astype(np.int32)
        starts = np.concatenate([[0], np.cumsum(np.bincount(rows))]).astype(np.int32)
        return csr_array((order, columns[order], starts), shape=(self.size, self.size))

    def hessian(self, weights: Floats, precision: Floats) -> csr_array:
        """Build the posterior's Hessian from the pairs' weights and the prior's precision."""
        better, worse = self.pairs
        if self.effects:
            columns = np.concatenate([better, worse, *self._pairs_of(self.positions)])
            signs, rows = np.repeat([1.0, -1.0, 1.0, -1.0], len(better)), np.tile(np.arange(len(better)), 4)
            contrasts = coo_array((signs, (rows, columns)), shape=(len(better), self.parameters)).tocsr()
            return csr_array(contrasts.T @ diags_array(weights) @ contrasts + diags_array(precision))
        diagonal = precision + np.bincount(better, weights, self.size) + np.bincount(worse, weights, self.size)
        values = np.concatenate([-weights, -weights, diagonal])[self._pattern.data]
        return csr_array((values, self._pattern.indices, self._pattern.indptr), shape=self._pattern.shape)


@dataclass(frozen=True)
class Mode:
    """The most probable parameters, and the curvature there."""

    parameters: Floats
    objective: float
    weights: Floats
    hessian: csr_array
    prior_sd: float


def conjugate_gradients(matrix: csr_array, right: np.ndarray, tolerance: float, diagonal: np.ndarray) -> np.ndarray:
    """Solve for all columns of `right` at once, which reads the matrix once a step."""

    def dot(a: np.ndarray, b: np.ndarray) -> Any:
        return np.einsum("ij,ij->j", a, b)

    scale = (1 / diagonal)[:, None]
    solution, residual = np.zeros_like(right), right.copy()
    direction = residual * scale
    size = dot(residual, direction)
    goal, tiny = tolerance**2 * size, np.finfo(right.dtype).tiny
    for _ in range(max(1000, 2 * len(right))):
        if (size <= goal).all():
            return solution
        product = matrix @ direction
        step = size / np.maximum(dot(direction, product), tiny)
        solution += step * direction
        residual -= step * product
        scaled = residual * scale
        previous, size = size, dot(residual, scaled)
        direction *= size / np.maximum(previous, tiny)
        direction += scaled
    raise PsError(
        f"the ratings did not converge: the orderings are too loosely connected. Give a smaller {arg('prior_sd')}."
    )


def find_mode(orderings: Orderings, prior_sd: float, start: Floats | None = None, tolerance: float = 1e-6) -> Mode:
    """Find the posterior mode by Newton's method with a line search. Raise `PsError` if it does not converge."""
    precision = np.repeat([prior_sd**-2.0, POSITION_PRIOR_SD**-2], [orderings.size, orderings.effects])
    theta = np.zeros(orderings.parameters) if start is None else start

    def evaluate(at: Floats) -> tuple[float, Floats, Floats]:
        loss, gradient, weights = orderings.derivatives(at)
        return loss + float(precision @ at**2) / 2, gradient + precision * at, weights

    objective, gradient, weights = evaluate(theta)
    for _ in range(_MAX_NEWTON_STEPS):
        hessian = orderings.hessian(weights, precision)
        if len(theta) < _DENSE_BELOW_PARAMETERS:
            step = np.linalg.solve(hessian.toarray(), gradient)
        else:
            step = conjugate_gradients(hessian, gradient[:, None], 0.003, hessian.diagonal())[:, 0]
        # The likelihood cannot tell a common shift, so the prior holds the mean at zero.
        step[: orderings.size] -= step[: orderings.size].mean()
        if np.abs(step).max() < tolerance:
            return Mode(theta - step, objective, weights, hessian, prior_sd)
        for _ in range(60):
            trial = evaluate(theta - step)
            if trial[0] <= objective + 1e-11 * abs(objective):
                break
            step /= 2
        theta, (objective, gradient, weights) = theta - step, trial
    raise PsError(f"the ratings did not converge in {_MAX_NEWTON_STEPS} steps. Give a smaller {arg('prior_sd')}.")
