"""The statistics of a memorization probe."""

from collections.abc import Callable, Sequence

import numpy as np

from ps_tools.stats import Bools, Floats

PERMUTATIONS = 10_000
_MAX_BATCH_ELEMENTS = 2_000_000


def rouge_l(candidate: Sequence[str], reference: Sequence[str]) -> float:
    """Return ROUGE-L: the F-measure of the longest common subsequence of words."""
    places: dict[str, int] = {}
    for index, word in enumerate(reference):
        places[word] = places.get(word, 0) | 1 << index
    # Bit-parallel LCS: each zero bit is an increment along one row of the dynamic-programming table.
    row = ones = (1 << len(reference)) - 1
    for word in candidate:
        matched = row & places.get(word, 0)
        row = ((row + matched) | (row - matched)) & ones
    common = len(reference) - row.bit_count()
    return 2 * common / (len(candidate) + len(reference)) if common else 0.0


def permutation_p(statistic: Callable[[Bools], Floats], values: Bools, strata: Bools, seed: int) -> float:
    """Return the one-sided p-value of `statistic` when `values` are shuffled within each of two strata.

    `statistic` takes a matrix with one shuffle in each row.
    """
    random, observed = np.random.default_rng(seed), statistic(values[None])[0]
    rows, as_high = max(1, _MAX_BATCH_ELEMENTS // len(values)), 0
    for done in range(0, PERMUTATIONS, rows):
        shuffled = np.tile(values, (min(rows, PERMUTATIONS - done), 1))
        for members in (strata, ~strata):
            shuffled[:, members] = random.permuted(shuffled[:, members], axis=1)
        as_high += int(np.sum(statistic(shuffled) >= observed - 1e-12))
    return (as_high + 1) / (PERMUTATIONS + 1)


def claims_p(claimed: Bools, claimed_accept: Bools, accepted: Bools, seed: int) -> float:
    """Return the p-value for more claimed outcomes being right than by chance, whatever the judge's bias."""

    def right(decisions: Bools) -> Floats:
        return np.asarray(((decisions == claimed_accept) & claimed).sum(axis=1), dtype=float)

    return permutation_p(right, accepted, np.ones(len(accepted), bool), seed)


def recognition_p(recognized: Bools, right: Bools, accepted: Bools, seed: int) -> float:
    """Return the p-value for recognized papers being called right more often than the others.

    Papers are shuffled within each decision, since a judge that knows more accepts and also favours accepts would
    otherwise seem to gain.
    """
    return permutation_p(
        lambda shuffled: np.asarray((shuffled & right).sum(axis=1), dtype=float), recognized, accepted, seed
    )
