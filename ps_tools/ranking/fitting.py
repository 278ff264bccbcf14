"""Turn ordering records into one rating for each judge and paper."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from ps_tools.errors import PsError, arg
from ps_tools.progress import log
from ps_tools.ranking.core.consistency import is_like_chance
from ps_tools.ranking.core.laplace import fit_posterior
from ps_tools.ranking.core.plackett_luce import Orderings
from ps_tools.ranking.core.posterior import Posterior, percentiles
from ps_tools.ranking.core.prior import BOUNDS, MEDIAN_SD, estimate_prior_sd
from ps_tools.ranking.core.sampling import sample_posterior
from ps_tools.ranking.orderings import Ordering, positions_of, read_orderings, setting_of, titles_of
from ps_tools.records.fields import AS_READ, Record, describe
from ps_tools.records.labels import Skipped
from ps_tools.records.warning_codes import WarningCode

# Two rounds, less a failed batch or two.
_MIN_ROUNDS_FOR_PRIOR = 1.8
# In logits, between the most and the least favoured position. A real judge's is about 0.8.
_LARGE_BIAS_LOGITS = 1.5
# Information grows a little faster than the rounds, as opponents become known. Measured at spreads of 1 and 11.
_GAIN_FROM_DOUBLING = 2**1.2


@dataclass
class _JudgeOrderings:
    """One judge's orderings, with the papers numbered as they come."""

    prompt: str | None = None
    setting: Record = field(default_factory=dict)
    numbers: dict[str, int] = field(default_factory=dict)
    rankings: list[list[int]] = field(default_factory=list)
    positions: list[list[int] | None] = field(default_factory=list)
    is_random: list[bool] = field(default_factory=list)

    def add(self, ordering: Ordering, with_positions: bool) -> None:
        setting = setting_of(ordering.record)
        for what, earlier, current in (
            ("prompt", self.prompt, ordering.prompt),
            ("server or reasoning", self.setting, setting),
        ):
            if earlier and current and earlier != current:
                raise PsError(
                    f"{describe(ordering.record)}: this judge's other orderings had another {what}. "
                    "Fit them apart, or give each its own `judge`."
                )
        self.prompt = self.prompt or ordering.prompt
        self.setting = self.setting or setting
        self.rankings.append([self.numbers.setdefault(name, len(self.numbers)) for name in ordering.ranking])
        self.positions.append(positions_of(ordering) if with_positions else None)
        self.is_random.append(ordering.is_random)

    def known_positions(self) -> list[list[int]] | None:
        """Return where each ranked paper was shown, or None if no ordering says.

        In an ordering that does not say, all papers count as shown first, which favours none of them.
        """
        pairs = zip(self.positions, self.rankings, strict=True)
        return [positions or [0] * len(ranking) for positions, ranking in pairs] if any(self.positions) else None


def ratings_from(
    records: Iterable[Record], prior_sd: float | None, method: str, position_effects: bool | None, seed: int
) -> Iterator[Record]:
    """Fit each judge's orderings apart, and yield the ratings. `ratings.fit_ratings` says what the arguments mean."""
    with_positions = method == "sample" if position_effects is None else position_effects
    skipped = Skipped()
    judges: dict[str | None, _JudgeOrderings] = defaultdict(_JudgeOrderings)
    titles: dict[str, str] = {}
    for ordering in read_orderings(records, skipped):
        judges[ordering.judge].add(ordering, with_positions)
        if position_effects and judges[ordering.judge].positions[-1] is None:
            raise PsError(
                f"{describe(ordering.record)}: {arg('position_effects', True)} needs `shown`, the order presented."
            )
        for name, title in titles_of(ordering):
            if isinstance(title, str) and title:
                titles[name] = min(title, titles.get(name, title))
    if not judges:
        raise PsError(
            "there are no orderings to fit" + (f" ({skipped})." if skipped.total else ". Make some with ps-judge.")
        )
    skipped.report()
    for judge in sorted(judges, key=str):
        yield from _rate(judge, judges.pop(judge), titles, method, prior_sd, seed)


def automatic_prior(
    rankings: Sequence[Sequence[int]], positions: Sequence[Sequence[int]] | None = None, seed: int = 42
) -> float | None:
    """Estimate the prior sd from randomly scheduled orderings. Return None with under two rounds of them."""
    present = sorted({item for ranking in rankings for item in ranking})
    if not present or sum(map(len, rankings)) < _MIN_ROUNDS_FOR_PRIOR * len(present):
        return None
    if present[-1] >= len(present):
        number = {item: index for index, item in enumerate(present)}
        rankings = [[number[item] for item in ranking] for ranking in rankings]
    return estimate_prior_sd(Orderings(len(present), rankings, positions), seed)


def _laplace_prior(judged: _JudgeOrderings, seed: int) -> tuple[float, list[str]]:
    """Return the prior sd for a Laplace fit, with any warnings. Only random rounds count: adaptive ones would bias it."""
    chosen = [index for index, is_random in enumerate(judged.is_random) if is_random]
    positions = judged.known_positions()
    prior_sd = automatic_prior(
        [judged.rankings[at] for at in chosen], positions and [positions[at] for at in chosen], seed
    )
    if prior_sd is None:
        return MEDIAN_SD, [f"under two random rounds cannot tell the prior sd, so it is fixed at {MEDIAN_SD:g}"]
    if prior_sd >= BOUNDS[1]:
        return prior_sd, [f"the prior sd is at its limit of {BOUNDS[1]:g}, so σ may be too narrow"]
    return prior_sd, []


def _warnings(fitted: Posterior) -> Iterator[str]:
    if fitted.doubts:
        yield f"the sampler is in doubt, and so are the intervals: {', and '.join(fitted.doubts)}; try another seed"
    if groups := int(fitted.groups.max()):
        yield f"the papers fall into {groups + 1:,} disconnected groups, which only the prior compares; add rounds"
    effects = fitted.position_effects
    if len(effects) and np.ptp(effects) > _LARGE_BIAS_LOGITS:
        bias = f"position {effects.argmax() + 1} is favoured over position {effects.argmin() + 1} by {np.ptp(effects):.1f} logits"
        if effects.std() > fitted.theta.std():
            yield f"the judge mostly follows the order shown, so these ratings mean little: {bias}"
        else:
            yield f"{bias}; the ratings are corrected for that"


def _summary(fitted: Posterior, batches: float) -> str:
    """Describe a fit's precision, and what twice the batches would gain."""
    width = float(np.median(np.diff(fitted.percentile_intervals)))
    variance = min(float(np.median(fitted.sigma)) / fitted.spread, 1) ** 2
    narrower = (variance + _GAIN_FROM_DOUBLING * (1 - variance)) ** -0.5
    return (
        f"the spread is {fitted.spread:.3g}, and the median 95% interval spans {width:.0f} percentile points. "
        f"With {2 * batches:g} batches a paper in the place of {batches:g}, it would span about {width * narrower:.0f}"
    )


def _rate(
    judge: str | None, judged: _JudgeOrderings, titles: dict[str, str], method: str, prior_sd: float | None, seed: int
) -> Iterator[Record]:
    """Fit one judge's orderings, and yield its ratings, best first."""
    # Numbered by id, so that the order of the input changes nothing.
    ids = sorted(judged.numbers)
    renumbered = np.argsort([judged.numbers[name] for name in ids]).tolist()
    for ranking in judged.rankings:
        ranking[:] = [renumbered[item] for item in ranking]
    warnings: list[str] = []
    if method == "laplace" and prior_sd is None:
        prior_sd, warnings = _laplace_prior(judged, seed)
    # Where like meets like, even a good judge's orderings say little about each other.
    if is_like_chance(list(compress(judged.rankings, judged.is_random)), len(ids)):
        warnings.insert(0, WarningCode.LIKE_CHANCE.sentence())
    orderings = Orderings(len(ids), judged.rankings, judged.known_positions())
    judged.rankings.clear()
    judged.positions.clear()
    if method == "laplace" and prior_sd:
        fitted = fit_posterior(orderings, prior_sd, seed)
    else:
        fitted = sample_posterior(orderings, prior_sd, seed)
    batches = orderings.appearances().tolist()
    prefix = f"judge {judge}: " if judge else ""
    log.info(prefix + _summary(fitted, float(np.median(batches))))
    common: Record = {"prior_sd": prior_sd or fitted.spread}
    if judged.setting:
        common["judge_setting"] = judged.setting
    if method == "sample":
        common["scale_sigma"] = fitted.scale_sigma
        log.debug(prefix + fitted.checks)
    if orderings.effects:
        common["position_effects"] = fitted.position_effects.tolist()
        log.info(
            f"{prefix}bias by position shown, in logits: {', '.join(f'{x:+.2f}' for x in fitted.position_effects)}"
        )
    warnings += _warnings(fitted)
    for warning in warnings:
        log.warning(f"{prefix}{warning}")
    theta, sigma = fitted.theta.tolist(), fitted.sigma.tolist()
    percentile = percentiles(fitted.theta, fitted.theta).tolist()
    intervals = fitted.percentile_intervals.tolist()
    is_split = bool(fitted.groups.any())
    for index in np.argsort(-fitted.theta.round(9), kind="stable").tolist():
        yield {
            "id": ids[index],
            "title": titles.get(ids[index]),
            "judge": judge,
            "prompt": judged.prompt,
            "theta": theta[index],
            "sigma": sigma[index],
            "percentile": percentile[index],
            "percentile_ci": intervals[index],
            "batches": batches[index],
            **common,
            **({"group": int(fitted.groups[index]) + 1} if is_split else {}),
            # Logged above, once for the judge.
            **({"warnings": warnings, AS_READ: {"warnings": warnings}} if warnings else {}),
        }
