"""Dealing groups of items into parts of given shares."""

import numpy as np

from ps_tools.stats import Floats, Ints


def deal(groups: Ints, strata: Ints, shares: Floats) -> Ints:
    """Each item's part. Items come shuffled; a group goes whole to the part that its first item's stratum most lacks."""
    sizes, parts = np.bincount(groups), np.full(len(groups), -1)
    counts = np.bincount(strata)
    quotas = _whole_quotas(counts, shares / shares.sum())
    owed = np.zeros(quotas.shape)
    for group, stratum in zip(groups.tolist(), strata.tolist(), strict=True):
        if parts[group] < 0:
            owed[stratum] += sizes[group] * quotas[stratum] / counts[stratum]
            parts[group] = np.argmax(np.where(quotas[stratum] > 0, owed[stratum], -np.inf))
            owed[stratum, parts[group]] -= sizes[group]
    return parts[groups]


def _whole_quotas(counts: Ints, shares: Floats) -> Floats:
    """Each stratum's shares, rounded up or down in turn, so that many small strata still fill a small part."""
    quotas, behind = np.floor(counts[:, None] * shares + 1e-9), np.zeros(len(shares))
    for quota, count in zip(quotas, counts, strict=True):
        fractions = count * shares - quota
        behind += fractions
        raised = np.argsort(np.where(fractions > 1e-9, -behind, np.inf), kind="stable")[: round(fractions.sum())]
        quota[raised] += 1
        behind[raised] -= 1
    return np.asarray(quotas)
