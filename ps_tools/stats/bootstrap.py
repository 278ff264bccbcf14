"""Bootstrap intervals and tests, resampling papers."""

from collections.abc import Callable, Mapping

import numpy as np

from ps_tools.stats import Floats

_MAX_BATCH_ELEMENTS = 200_000

Statistics = Callable[[Floats], Mapping[str, Floats]]


def resample(statistics: Statistics, size: int, resamples: int, seed: int) -> dict[str, Floats]:
    """Return each statistic's values over bootstrap resamples, which `statistics` receives as rows of counts."""
    random = np.random.default_rng(seed)
    rows = max(1, _MAX_BATCH_ELEMENTS // size)
    batches: dict[str, list[Floats]] = {}
    for done in range(0, resamples, rows):
        batch = min(rows, resamples - done)
        drawn = random.integers(size, size=(batch, size)) + size * np.arange(batch)[:, None]
        counts = np.bincount(drawn.ravel(), minlength=batch * size).reshape(batch, size).astype(float)
        for name, values in statistics(counts).items():
            batches.setdefault(name, []).append(values)
    return {name: np.concatenate(values) for name, values in batches.items()}


def interval(values: Floats) -> list[float] | None:
    """Return the 95% percentile interval, over the resamples in which the statistic is defined."""
    defined = values[~np.isnan(values)]
    return np.quantile(defined, [0.025, 0.975]).tolist() if len(defined) else None


def one_sided_p(differences: Floats) -> float:
    """Return the share of resamples with no gain. The sample counts as one of them, so it is never zero."""
    defined = differences[~np.isnan(differences)]
    return float((np.sum(defined <= 1e-12) + 1) / (len(defined) + 1))


def holm(p_values: Floats) -> Floats:
    """Adjust p-values by Holm's method, which bounds the chance of any false finding among them."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)))
    return adjusted
