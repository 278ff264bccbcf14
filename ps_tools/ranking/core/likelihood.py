"""Compute the Plackett-Luce gradient fast enough for a sampler: in single precision, with reused buffers."""

import numpy as np
from scipy.sparse import csr_array

from ps_tools.ranking.core.plackett_luce import Orderings
from ps_tools.stats import Floats

# The largest utility whose worth, and sums of such worths, each type can hold.
_MAX_UTILITY = {np.float32: 78.0, np.float64: 690.0}
_MIN_WIDTH_FOR_ROWS = 64


class Likelihood:
    """The negative log-likelihood of orderings, with its derivatives. A paper's worth is exp(utility)."""

    def __init__(self, orderings: Orderings) -> None:
        self.size, self.parameters = orderings.size, orderings.parameters
        self._shapes = [items.shape for items in orderings.items]
        self._items = np.concatenate([items.ravel() for items in orderings.items])
        self._positions = (
            np.concatenate([positions.ravel() for positions in orderings.positions]) if orderings.effects else None
        )
        owners = self._items if self._positions is None else np.concatenate([self._items, self._positions])
        places = np.arange(len(owners), dtype=np.int32) % np.int32(len(self._items))
        self._collect = csr_array((np.ones(len(owners), np.float32), (owners.astype(np.int32), places)))
        self._buffers: dict[type, np.ndarray] = {}

    def _blocks(self, flat: np.ndarray) -> list[np.ndarray]:
        """Split a flat array into a view for each length of ordering, with places as rows and orderings as columns."""
        blocks, start = [], 0
        for length, count in self._shapes:
            blocks.append(flat[start : start + length * count].reshape(length, count))
            start += length * count
        return blocks

    def _utilities(self, theta: np.ndarray) -> Floats:
        return np.asarray(theta[self._items] + (0 if self._positions is None else theta[self._positions]), float)

    def _worths(self, theta: np.ndarray) -> np.ndarray | None:
        """Return three rows: each place's worth, its sum with all below it, and scratch space.

        Return None if the worths would overflow.
        """
        reach = np.abs(theta[: self.size]).max() + np.abs(theta[self.size :]).max(initial=0)
        kind = next((kind for kind, most in _MAX_UTILITY.items() if reach < most), None)
        if kind is None:
            return None
        if kind not in self._buffers:
            self._buffers[kind] = np.empty((3, len(self._items)), kind)
        worth, remaining, _ = self._buffers[kind]
        exponentials = np.exp(theta, dtype=kind)
        exponentials.take(self._items, out=worth, mode="clip")
        if self._positions is not None:
            worth *= exponentials.take(self._positions, out=remaining, mode="clip")
        for block, summed in zip(self._blocks(worth), self._blocks(remaining), strict=True):
            _accumulate(block[::-1], summed[::-1])
        return self._buffers[kind]

    def gradient(self, theta: np.ndarray) -> np.ndarray:
        """Return the gradient of the negative log-likelihood."""
        if (buffers := self._worths(theta)) is None:
            return np.asarray(self._collect @ (self._in_logs(theta)[1] - 1))
        worth, remaining, chosen = buffers
        np.reciprocal(remaining, out=remaining)
        for block, summed in zip(self._blocks(remaining), self._blocks(chosen), strict=True):
            _accumulate(block, summed)
        chosen *= worth
        chosen -= 1
        return np.asarray(self._collect @ chosen)

    def loss(self, theta: np.ndarray) -> float:
        if (buffers := self._worths(theta)) is None:
            return float(self._in_logs(theta)[0].sum())
        worth, remaining, ratio = buffers
        with np.errstate(over="ignore"):
            np.divide(remaining, worth, out=ratio)
        return float(np.log(ratio, out=ratio).sum(dtype=float))

    def information(self, theta: np.ndarray) -> Floats:
        """Return the diagonal of the Hessian."""
        _, once, twice = self._in_logs(theta) if (buffers := self._worths(theta)) is None else self._chances(buffers)
        return np.asarray(self._collect @ np.maximum(once - twice, 0), float)

    def _chances(self, buffers: np.ndarray) -> tuple[None, np.ndarray, np.ndarray]:
        """Compute the two sums of `_in_logs` from worths, which is faster. The loss is left out."""
        worth, remaining, _ = buffers
        once, twice = np.ones_like(worth), np.ones_like(worth)
        for summed, first, second in zip(*map(self._blocks, (remaining, once, twice)), strict=True):
            for place, shrink in enumerate(summed[1:] / summed[:-1], 1):
                first[place] += shrink * first[place - 1]
                second[place] += shrink**2 * second[place - 1]
        chosen = worth / remaining
        return None, chosen * once, chosen**2 * twice

    def _in_logs(self, theta: np.ndarray) -> tuple[Floats, Floats, Floats]:
        """Return each place's loss, the sum of its chances of being chosen so far, and the sum of their squares.

        This works in log space, so it cannot overflow.
        """
        parts = []
        for utility in self._blocks(self._utilities(theta)):
            remaining = np.logaddexp.accumulate(utility[::-1])[::-1]
            sums = (np.exp(power * utility + np.logaddexp.accumulate(-power * remaining)) for power in (1, 2))
            parts.append(np.reshape([remaining - utility, *sums], (3, -1)))
        loss, once, twice = np.hstack(parts)
        return loss, once, twice


def _accumulate(rows: np.ndarray, out: np.ndarray) -> None:
    """Write the cumulative sums of `rows` to `out`."""
    # numpy's accumulate walks down each column, which is many times slower for wide rows.
    if rows.shape[1] < _MIN_WIDTH_FOR_ROWS:
        np.add.accumulate(rows, out=out)
        return
    out[0] = rows[0]
    for place in range(1, len(rows)):
        np.add(out[place - 1], rows[place], out=out[place])
