"""Choose which papers meet in a round. A round depends on the seed and its number, not on how many will follow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ps_tools.errors import PsError, arg
from ps_tools.ranking.core.plackett_luce import Orderings
from ps_tools.ranking.core.uncertainty import groups_of
from ps_tools.stats import Floats, Ints

BATCH_SIZE = 6
RANDOM_ROUNDS_FIRST = {"swiss": 3, "cut": 1}
CUT_SHARE = 0.1
_CUT_NOISE = 0.3

Batches = list[list[int]]


@dataclass(frozen=True)
class Schedule:
    """A way to form batches: at random, among equals (swiss), or around the percentile `cut`."""

    kind: str = "random"
    cut: float = 0.0

    @classmethod
    def parse(cls, typed: str) -> "Schedule":
        kind, _, rest = typed.strip().lower().partition(":")
        if kind in ("random", "swiss") and not rest:
            return cls(kind)
        if kind == "cut" and rest.replace(".", "", 1).isdecimal() and 0 < float(rest) < 100:
            return cls(kind, float(rest))
        raise PsError(f"{arg('schedule')} {typed!r} is not random, swiss, or cut:P with a percentile such as cut:30.")

    @property
    def default_rounds(self) -> int:
        """Return the default number of rounds. A cut has more, since its rounds are small."""
        return 21 if self.kind == "cut" else 4

    def in_round(self, number: int) -> str:
        """Return the name of the schedule that a round follows. Rounds count from 0."""
        if number < RANDOM_ROUNDS_FIRST.get(self.kind, math.inf):
            return "random"
        return f"cut:{self.cut:g}" if self.kind == "cut" else self.kind

    def papers_in_round(self, number: int, size: int) -> int:
        """Return how many seats a round has for a field of `size` papers. A cut's are rounded up to whole batches."""
        if not self.in_round(number).startswith("cut"):
            return size
        return BATCH_SIZE * math.ceil(CUT_SHARE * size / BATCH_SIZE)

    def adaptive_round(self, theta: Floats, sigma: Floats, number: int, seed: int, late: Sequence[int] = ()) -> Batches:
        """Form a swiss or cut round from the current strengths.

        With `late`, a cut's round is for those papers, which joined after it was played.
        """
        random = np.random.default_rng([seed, number])
        # Without the noise, the same six would meet again and again.
        noise = sigma * random.standard_normal(len(theta))
        if self.kind == "swiss":
            return _batches(np.argsort(theta + noise), random)
        nearest = np.argsort(np.abs(theta - np.percentile(theta, self.cut)) / np.maximum(sigma, 1e-9), kind="stable")
        count = self.papers_in_round(number, len(late) or len(theta))
        nearest_late = nearest[np.isin(nearest, late)][: math.ceil(CUT_SHARE * len(late))]
        chosen = np.append(nearest_late, nearest[~np.isin(nearest, nearest_late)])[:count]
        return _batches(chosen[np.argsort((theta + _CUT_NOISE * noise)[chosen])], random)


def _batches(order: Ints, random: np.random.Generator) -> Batches:
    """Split `order` into as few batches as possible, of nearly equal size, and shuffle each."""
    return [random.permutation(part).tolist() for part in np.array_split(order, math.ceil(len(order) / BATCH_SIZE))]


def random_round(size: int, number: int, seed: int) -> Batches:
    """Deal every paper into one random batch. The first two rounds together connect all papers."""
    random = np.random.default_rng([seed, number])
    while True:
        batches = _batches(random.permutation(size), random)
        if number != 1 or not groups_of(Orderings(size, random_round(size, 0, seed) + batches)).any():
            return batches


def joining_round(new: Sequence[int], old: Sequence[int], number: int, seed: int) -> Batches:
    """Deal every new paper into one batch, and fill half the seats or more with old ones, which tie it to the field."""
    random = np.random.default_rng([seed, number, *new])
    seats = BATCH_SIZE * math.ceil(2 * len(new) / BATCH_SIZE)
    order = np.append(random.permutation(new), random.permutation(old))[:seats].astype(int)
    count = math.ceil(len(order) / BATCH_SIZE)
    return [random.permutation(order[start::count]).tolist() for start in range(count)]


def opponents(
    theta: Floats,
    estimate: tuple[float, float] | None,
    met: set[int],
    random: np.random.Generator,
    absent: Sequence[int] = (),
) -> list[int]:
    """Choose incumbents for a newcomer's next batch: across the field at first, and then around its `estimate`."""
    count = min(BATCH_SIZE - 1, len(theta) - len(absent))
    spread = (np.arange(count) + random.random(count)) / count
    targets = np.quantile(theta, spread) if estimate is None else estimate[0] + estimate[1] * (3 * spread - 1.5)
    # Among the ten nearest at random, and one met before only when there are no others.
    penalty = np.zeros(len(theta))
    penalty[list(met)] = 1e6
    penalty[list(absent)] = 1e9
    chosen = []
    for target in targets:
        distance = np.abs(theta - target) + penalty
        nearest = np.argsort(distance, kind="stable")[: max(1, min(10, len(theta) // 20))]
        chosen.append(int(random.choice(nearest[distance[nearest] < distance.min() + 5e5])))
        penalty[chosen[-1]] = 1e9
    return chosen
