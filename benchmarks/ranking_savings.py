"""What the cut schedule and a cascade save, at equal precision of the bottom 30% of 600 simulated papers."""

import math

import numpy as np
from harness import report
from simulated_tournaments import fuse, play

from ps_tools.ranking.core.plackett_luce import Orderings
from ps_tools.ranking.core.sampling import rough_standing, sample_posterior

SIZE, REPEATS = 600, 12
# At spread 1, precision grows so slowly that twelve repeats tell the share only to within 0.05.
REPEATS_AT_SPREAD_1 = 60
COST_RATIO = 10


def precision(theta, truth) -> float:
    count = round(0.3 * len(truth))
    return len(set(np.argsort(theta)[:count]) & set(np.argsort(truth)[:count])) / count


def curve(truths, views, rounds, schedule, random, every=1):
    """The batches bought, and the mean precision that they give."""
    found = []
    for truth, view in zip(truths, views, strict=True):
        history = play(view, rounds, random, schedule)[::every]
        found.append([precision(rough_standing(Orderings(SIZE, each), 0)[0], truth) for each in history])
    return [len(each) for each in history], np.maximum.accumulate(np.mean(found, axis=0))


def batches_for(wanted, batches, precisions) -> float:
    return float(np.interp(wanted, precisions, batches, right=math.inf))


def cascade(truths, cheap_views, spread, random) -> tuple[float, float]:
    """The recipe's: four cheap rounds and three expensive ones on the band. Its cost in expensive batches, and its precision."""
    found = []
    for truth, view in zip(truths, cheap_views, strict=True):
        first = sample_posterior(Orderings(SIZE, play(view, 4, random)[-1]))
        band = np.argsort(first.theta)[120:360]
        second = sample_posterior(Orderings(240, play(spread * truth[band], 3, random)[-1]))
        found.append(precision(fuse([first, second], [range(SIZE), band], by_precision=True)[0], truth))
    return 400 / COST_RATIO + 120, float(np.mean(found))


def main() -> None:
    random = np.random.default_rng(42)
    truths = random.normal(size=(REPEATS, SIZE))
    plain, adaptive = {}, {}
    for spread, rounds, most in ((1, 55, 0.55), (2, 43, None), (3, 31, None), (6, 25, 0.25)):
        own = np.vstack([truths, random.normal(size=(REPEATS_AT_SPREAD_1 - REPEATS, SIZE))]) if spread == 1 else truths
        plain[spread] = curve(own, spread * own, 10, "random", random)
        adaptive[spread] = curve(own, spread * own, rounds, "cut:30", random, every=3)
        wanted = plain[spread][1][-1]
        share = batches_for(wanted, *adaptive[spread]) / 1000
        report(
            f"cut:30 at spread {spread}, share of 1,000 random batches",
            share,
            most=most,
            note=f"precision {wanted:.3f}",
        )
    for cheap, dear in ((1, 2), (3, 6)):
        for correlation in (1, 0.8):
            views = cheap * (correlation * truths + math.sqrt(1 - correlation**2) * random.normal(size=truths.shape))
            cost, reached = cascade(truths, views, dear, random)
            name = f"spreads {cheap} and {dear}, correlation {correlation}"
            alone = batches_for(reached, *plain[dear])
            report(f"saving of the cascade, {name}", alone / cost, note=f"precision {reached:.3f}")
            report(
                f"saving of the expensive judge alone on cut:30, {name}", alone / batches_for(reached, *adaptive[dear])
            )
            if correlation == 1:
                saving = COST_RATIO * alone / batches_for(reached, *adaptive[cheap])
                note = "" if saving else f"not reached in {adaptive[cheap][0][-1]:,} batches"
                report(f"saving of the cheap judge alone on cut:30, {name}", saving, note=note)


if __name__ == "__main__":
    main()
