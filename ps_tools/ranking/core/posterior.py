"""The result of a fit by either method, and the percentiles of strengths in a field."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ps_tools.stats import Floats, Ints

Z_95 = 1.96


@dataclass(frozen=True)
class Posterior:
    """Fitted strengths with their uncertainty. `groups` numbers each paper's connected component."""

    theta: Floats
    sigma: Floats
    groups: Ints
    position_effects: Floats
    spread: float
    percentile_intervals: Floats
    scale_sigma: float = 0.0
    """The standard deviation of the log of the spread."""
    checks: str = ""
    """The sampler's diagnostics, for the debug log."""
    doubts: Sequence[str] = ()
    """The sampler's checks that failed, in words."""


def percentiles(values: Floats, field: Floats) -> Floats:
    """Return the share of `field` under each value, from 0 to 100. A tie, to within rounding, counts half."""
    ordered = np.sort(field)
    return 50 * (np.searchsorted(ordered, values - 1e-7) + np.searchsorted(ordered, values + 1e-7)) / len(ordered)


def percentile_intervals(theta: Floats, sigma: Floats, field: Floats) -> Floats:
    """Return the percentiles in `field` of the ends of each strength's normal 95% interval."""
    return np.column_stack([percentiles(theta + side * Z_95 * sigma, field) for side in (-1, 1)])
