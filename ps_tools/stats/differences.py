"""Whether a signal differs between accepts and rejects by enough to be a shortcut."""

from dataclasses import dataclass

import numpy as np

from ps_tools.stats import Bools, Floats
from ps_tools.stats.metrics import plain_auc

SIGNIFICANCE = 0.01
MIN_SHARE_GAP = 0.05
HARMLESS_AUC = (0.40, 0.60)


@dataclass(frozen=True)
class Difference:
    """A signal's mean among accepts and among rejects, with the size and significance of the gap."""

    accept: float
    reject: float
    auc: float
    p: float
    is_large: bool


def difference(values: Floats, accepted: Bools, is_share: bool) -> Difference:
    """Compare a signal between accepts and rejects.

    A signal that is present or absent gets Fisher's exact test, and a quantity gets the Mann-Whitney test.
    """
    from scipy import stats

    yes, no = values[accepted], values[~accepted]
    auc = plain_auc(values, accepted)
    if is_share:
        p = float(
            stats.fisher_exact(np.array([[side.sum(), len(side) - side.sum()] for side in (yes, no)], int)).pvalue
        )
        is_large = abs(yes.mean() - no.mean()) >= MIN_SHARE_GAP - 1e-12
    else:
        p = float(stats.mannwhitneyu(yes, no).pvalue) if np.ptp(values) else 1.0
        is_large = not HARMLESS_AUC[0] <= auc <= HARMLESS_AUC[1]
    return Difference(float(yes.mean()), float(no.mean()), auc, float(p), bool(is_large))
