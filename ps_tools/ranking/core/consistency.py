"""Test whether a judge's orderings agree with each other more than random ones would."""

import math
from collections.abc import Sequence

_MIN_REPEATS = 40
# One-sided: a judge that answers at random passes once in a hundred times.
_LEAST_Z = 2.33


def is_like_chance(rankings: Sequence[Sequence[int]], papers: int) -> bool:
    """Return whether a paper's place in one ordering fails to predict its places in the others.

    The statistic sums the products of a paper's standardized places over each two of its orderings. For random orderings
    its mean is 0 and its variance is known. With too few such pairs to tell, return False.
    """
    sums, counts = [0.0] * papers, [0] * papers
    statistic = variance = 0.0
    for ranking in sorted(map(tuple, rankings), key=sorted):
        size = len(ranking)
        earlier = [sums[paper] for paper in ranking]
        mean, scale = sum(earlier) / size, math.sqrt((size**2 - 1) / 12)
        variance += sum((each - mean) ** 2 for each in earlier) * size / (size - 1)
        for place, paper in enumerate(ranking):
            standard_place = (place - (size - 1) / 2) / scale
            statistic += sums[paper] * standard_place
            sums[paper] += standard_place
            counts[paper] += 1
    repeats = sum(count * (count - 1) // 2 for count in counts)
    return repeats >= _MIN_REPEATS and statistic < _LEAST_Z * math.sqrt(variance)
