"""Every figure that is reported for one set of scored papers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ps_tools.stats import Bools, Floats, Ints, curves, exact, metrics
from ps_tools.stats.bootstrap import Statistics, interval, one_sided_p, resample
from ps_tools.stats.reviewers import reviewer_agreement

METRICS = (
    "accuracy",
    "balanced_accuracy",
    "auc",
    "recall_accept",
    "recall_reject",
    "precision_accept",
    "precision_reject",
    "accept_share",
    "natural_accuracy",
    "rating_rho",
    "ece",
    "ece_confidence",
    "brier",
)
COMPARED = ("accuracy", "auc")
GRADES = (
    "contribution_identification",
    "top_weakness_identification",
    "novel_concerns",
    "overall_review_quality",
    "mean",
)
"""How well a written review agrees with people's, each from 1 to 5."""
_RATING_BINS = 5
_MIN_FOR_BOOTSTRAP = 30
"""With fewer papers than this in a class, a bootstrap of the AUC is too sure."""
_MIN_TO_RESAMPLE = 10
_MIN_WITH_CITATIONS = 4


@dataclass(frozen=True)
class Sample:
    """Scored papers as arrays, with one entry for each paper. A missing rating is nan."""

    scores: Floats
    accepted: Bools
    ratings: Floats
    rating_percentiles: Floats
    editions: Ints
    called_accept: Bools | None = None
    probabilities: Floats | None = None
    grades: Floats | None = None
    """One column for each of `GRADES`."""

    @property
    def right(self) -> Bools:
        """Return whether each paper's call matches its decision. The sample must have calls."""
        return np.asarray(self.called_accept == self.accepted)

    @property
    def confidences(self) -> Floats | None:
        if self.probabilities is None or self.called_accept is None:
            return None
        return np.where(self.called_accept, self.probabilities, 1 - self.probabilities)


def _statistics(sample: Sample, base_rate: float) -> Statistics:
    """Return a function that computes every available metric from rows of resampling counts."""
    accepted, called, probabilities = sample.accepted, sample.called_accept, sample.probabilities
    confidences = sample.confidences
    score_ranks = metrics.Ranks(sample.scores)
    rated = ~np.isnan(sample.rating_percentiles)
    rating_ranks = metrics.Ranks(np.nan_to_num(sample.rating_percentiles))

    def compute(counts: Floats) -> dict[str, Floats]:
        ranks = score_ranks.centred(counts)
        values = {"auc": metrics.auc(ranks, accepted, counts)}
        if rated.sum() > 2:
            among = counts if rated.all() else counts * rated
            rated_ranks = ranks if rated.all() else score_ranks.centred(among)
            values["rating_rho"] = metrics.spearman(rated_ranks, rating_ranks.centred(among), among)
        if called is not None:
            recall_accept, recall_reject = (
                metrics.mean(called, counts, accepted),
                metrics.mean(~called, counts, ~accepted),
            )
            values |= {
                "accuracy": metrics.mean(sample.right, counts),
                "balanced_accuracy": (recall_accept + recall_reject) / 2,
                "recall_accept": recall_accept,
                "recall_reject": recall_reject,
                "precision_accept": metrics.mean(accepted, counts, called),
                "precision_reject": metrics.mean(~accepted, counts, ~called),
                "accept_share": metrics.mean(called, counts),
                "natural_accuracy": base_rate * recall_accept + (1 - base_rate) * recall_reject,
            }
        if probabilities is not None:
            values["ece"] = metrics.calibration_error(probabilities, accepted, counts)
            values["brier"] = metrics.mean((probabilities - accepted) ** 2, counts)
        if confidences is not None:
            values["ece_confidence"] = metrics.calibration_error(confidences, sample.right, counts)
        return values

    return compute


def _none_if_nan(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def evaluate(sample: Sample, *, base_rate: float, resamples: int, seed: int) -> dict[str, Any]:
    """Return each metric with its 95% interval. A metric that the sample cannot give is None."""
    size = len(sample.scores)
    statistics = _statistics(sample, base_rate)
    values, spread = statistics(np.ones((1, size))), resample(statistics, size, resamples, seed)
    result: dict[str, Any] = {"n": size, "accepts": int(sample.accepted.sum())}
    for name in METRICS:
        result[name] = _none_if_nan(values[name][0]) if name in values else None
        result[f"{name}_ci"] = interval(spread[name]) if name in spread and size >= _MIN_TO_RESAMPLE else None
        # Noise only adds to a gap, so in a small sample nearly every resample's is above the sample's own.
        if name.startswith("ece") and (ends := result[f"{name}_ci"]):
            ends[0] = min(ends[0], result[name])
    if resamples:
        result |= _exact_intervals(sample, result, base_rate)
    value, error, pairs = metrics.auc_given_rating(sample.scores, sample.accepted, sample.ratings, sample.editions)
    return result | {
        "base_rate": base_rate,
        "auc_given_rating": _none_if_nan(value),
        "auc_given_rating_ci": _pairs_interval(value, error, pairs),
        "auc_given_rating_pairs": pairs,
        "by_cut": curves.by_cut(sample.scores, sample.accepted, resamples=resamples, seed=seed),
        "by_confidence": _by_confidence(sample),
        "by_rating_percentile": _by_rating(sample),
        **_mean_grades("grades", sample.grades, resamples, seed),
    }


def _exact_intervals(sample: Sample, values: dict[str, Any], base_rate: float) -> dict[str, Any]:
    """Return the closed-form intervals that replace the bootstrap's.

    Shares always get one. AUC and rank correlation get one if the sample is small or their bootstrap collapsed.
    """
    accepted, called = sample.accepted, sample.called_accept
    accepts, rejects = int(accepted.sum()), int((~accepted).sum())
    replacements: dict[str, Any] = {}
    if values["auc"] is not None and (min(accepts, rejects) < _MIN_FOR_BOOTSTRAP or _is_degenerate(values["auc_ci"])):
        replacements["auc_ci"] = exact.auc_interval(values["auc"], accepts, rejects)
    rated = int((~np.isnan(sample.rating_percentiles)).sum())
    if values["rating_rho"] is not None and (rated < _MIN_FOR_BOOTSTRAP or _is_degenerate(values["rating_rho_ci"])):
        replacements["rating_rho_ci"] = exact.spearman_interval(values["rating_rho"], rated)
    if called is None:
        return replacements
    shares = {"accuracy": sample.right, "accept_share": called}
    shares |= {"recall_accept": called[accepted], "recall_reject": ~called[~accepted]}
    shares |= {"precision_accept": accepted[called], "precision_reject": ~accepted[~called]}
    replacements |= {f"{name}_ci": exact.wilson_interval(int(hits.sum()), len(hits)) for name, hits in shares.items()}
    if accepts and rejects:
        recalls = [values["recall_accept"], values["recall_reject"]]
        intervals = [replacements["recall_accept_ci"], replacements["recall_reject_ci"]]
        for name, weight in (("balanced_accuracy", 0.5), ("natural_accuracy", base_rate)):
            replacements[f"{name}_ci"] = exact.sum_interval([weight, 1 - weight], recalls, intervals)
    return replacements


def _is_degenerate(ends: list[float] | None) -> bool:
    return ends is None or ends[1] - ends[0] < 1e-9


def _pairs_interval(value: float, error: float, pairs: int) -> list[float] | None:
    """Return the 95% interval of `auc_given_rating`.

    It is never narrower than if the pairs were independent, since a few pairs that agree have a standard error of zero.
    """
    if not (least := exact.wilson_interval(value * pairs, pairs)):
        return None
    return [max(0.0, min(least[0], value - 1.96 * error)), min(1.0, max(least[1], value + 1.96 * error))]


def _mean_grades(name: str, grades: Floats | None, resamples: int, seed: int) -> dict[str, Any]:
    """Return the graded papers' mean review grades under the key `name`, or nothing if no paper was graded."""
    if grades is None or not len(graded := grades[~np.isnan(grades).any(axis=1)]):
        return {}
    spread = resample(lambda counts: {name: counts @ graded / len(graded)}, len(graded), resamples, seed)
    means: dict[str, Any] = {"n": len(graded)}
    for column, grade in enumerate(GRADES):
        means |= {grade: float(graded[:, column].mean())}
        means |= {f"{grade}_ci": interval(spread[name][:, column]) if spread else None}
    return {name: means}


def _flips(ours: Sample, theirs: Sample) -> dict[str, Any]:
    """Count how the calls changed from their system to ours, and measure our accuracy for each kind of change."""
    assert ours.called_accept is not None and theirs.called_accept is not None
    kinds = {
        "unchanged": ours.called_accept == theirs.called_accept,
        "accept_to_reject": theirs.called_accept & ~ours.called_accept,
        "reject_to_accept": ~theirs.called_accept & ours.called_accept,
        "all": ours.called_accept != theirs.called_accept,
    }
    return {kind: _accuracy_of(ours.right[among]) | {"share": float(among.mean())} for kind, among in kinds.items()}


def _accuracy_of(right: Bools) -> dict[str, Any]:
    return {
        "n": len(right),
        "accuracy": float(right.mean()) if len(right) else None,
        "accuracy_ci": exact.wilson_interval(int(right.sum()), len(right)),
    }


def _by_confidence(sample: Sample) -> list[dict[str, Any]]:
    """Return the accuracy in each bin of confidence, overall and for each kind of call.

    Each bin also has the coverage and accuracy of all the papers from that bin up.
    """
    if (confidences := sample.confidences) is None:
        return []
    right, called = sample.right, np.asarray(sample.called_accept)
    bins = metrics.bin_of(confidences, metrics.ECE_BINS)
    return [
        {
            "from": index / metrics.ECE_BINS,
            "to": (index + 1) / metrics.ECE_BINS,
            "confidence": float(confidences[bins == index].mean()),
            **_accuracy_of(right[bins == index]),
            "coverage": float(np.mean(bins >= index)),
            "covered_accuracy": float(right[bins >= index].mean()),
            "covered_accuracy_ci": _accuracy_of(right[bins >= index])["accuracy_ci"],
            "accept_calls": _accuracy_of(right[(bins == index) & called]),
            "reject_calls": _accuracy_of(right[(bins == index) & ~called]),
        }
        for index in np.unique(bins).tolist()
    ]


def _by_rating(sample: Sample) -> list[dict[str, Any]]:
    if sample.called_accept is None:
        return []
    rated = ~np.isnan(sample.rating_percentiles)
    right = sample.right[rated]
    bins = metrics.bin_of(sample.rating_percentiles[rated], _RATING_BINS)
    width = 100 // _RATING_BINS
    return [
        {"from": index * width, "to": (index + 1) * width, **_accuracy_of(right[bins == index])}
        for index in np.unique(bins).tolist()
    ]


def reviewer_figures(
    sample: Sample, ratings: Sequence[Sequence[float]], *, resamples: int, seed: int
) -> dict[str, Any]:
    """Measure how the score, and how one reviewer, agrees with a paper's other reviewers within its venue and year."""
    figures = reviewer_agreement(sample.scores, ratings, sample.editions, resamples=resamples, seed=seed)._asdict()
    papers = figures.pop("papers")
    return figures | {"others_rho_papers": papers}


def coverage_figures(covered: Sequence[bool]) -> dict[str, Any]:
    """Measure how often the range of the expected rating holds the reviewers' mean, from one answer for each paper."""
    return {
        "rating_coverage": sum(covered) / len(covered) if covered else None,
        "rating_coverage_ci": exact.wilson_interval(sum(covered), len(covered)),
        "rating_coverage_papers": len(covered),
    }


def citation_figures(sample: Sample, citations: Floats) -> dict[str, Any]:
    """Measure how scores, ratings and decisions agree with citations, as in the PaperScorer paper's Appendix J.

    Counts are ranked within each venue and year, since older papers have had longer to be cited. The result is empty if
    too few papers have a count.
    """
    percentiles = metrics.percentiles_within(citations, sample.editions)
    if (has_count := ~np.isnan(percentiles)).sum() < _MIN_WITH_CITATIONS:
        return {}
    figures: dict[str, Any] = {"n": int(has_count.sum())}
    for name, values in (("score_rho", sample.scores), ("rating_rho", sample.rating_percentiles)):
        rows = has_count & ~np.isnan(values)
        figures |= {name: None, f"{name}_ci": None}
        if rows.sum() >= _MIN_WITH_CITATIONS and np.ptp(values[rows]) and np.ptp(percentiles[rows]):
            once = np.ones((1, rows.sum()))
            ours, theirs = (metrics.Ranks(column[rows]).centred(once) for column in (values, percentiles))
            rho = float(metrics.spearman(ours, theirs, once)[0])
            figures |= {name: rho, f"{name}_ci": exact.spearman_interval(rho, int(rows.sum()))}
    accepted = sample.accepted[has_count]
    figures |= {"auc": None, "auc_ci": None}
    if 0 < (accepts := int(accepted.sum())) < len(accepted):
        auc = metrics.plain_auc(percentiles[has_count], accepted)
        figures |= {"auc": auc, "auc_ci": exact.auc_interval(auc, accepts, len(accepted) - accepts)}
    return {"citations": figures}


def compare(ours: Sample, theirs: Sample, *, resamples: int, seed: int) -> dict[str, Any]:
    """Compare two systems on the same papers. Each p-value is one-sided, for "ours is better"."""
    result: dict[str, Any] = {"n": len(ours.scores)}
    has_calls = ours.called_accept is not None and theirs.called_accept is not None
    if has_calls:
        gains, losses = int((ours.right & ~theirs.right).sum()), int((~ours.right & theirs.right).sum())
        result |= {
            "accuracy": float(theirs.right.mean()),
            "accuracy_delta": (gains - losses) / len(ours.scores),
            "accuracy_delta_ci": exact.paired_interval(ours.right, theirs.right),
            "accuracy_p": exact.mcnemar_p(gains, losses),
        }
    if 0 < ours.accepted.sum() < len(ours.accepted):
        result |= _compare_aucs(ours, theirs, resamples, seed)
    if has_calls:
        result["flips"] = _flips(ours, theirs)
    if ours.grades is not None and theirs.grades is not None:
        result |= _mean_grades("grades_delta", ours.grades - theirs.grades, resamples, seed)
    return result


def _compare_aucs(ours: Sample, theirs: Sample, resamples: int, seed: int) -> dict[str, Any]:
    """Test the difference of two AUCs by a paired bootstrap or, with few papers, by permutations."""
    size, accepts = len(ours.scores), int(ours.accepted.sum())
    ranks = [metrics.Ranks(sample.scores) for sample in (ours, theirs)]

    def both_aucs(counts: Floats) -> dict[str, Floats]:
        return {
            "auc": np.column_stack([metrics.auc(ranking.centred(counts), ours.accepted, counts) for ranking in ranks])
        }

    values = both_aucs(np.ones((1, size)))["auc"][0].tolist()
    spread = resample(both_aucs, size, resamples, seed)["auc"]
    spread = spread[~np.isnan(spread).any(axis=1)]
    if min(accepts, size - accepts) >= _MIN_FOR_BOOTSTRAP:
        ends, p = interval(spread[:, 0] - spread[:, 1]), one_sided_p(spread[:, 0] - spread[:, 1])
    else:
        varies = size >= _MIN_TO_RESAMPLE and len(spread) > 1 and spread.std(axis=0).min() > 1e-9
        intervals = [exact.auc_interval(value, accepts, size - accepts) for value in values]
        ends = exact.sum_interval(
            [1, -1], values, intervals, float(np.corrcoef(spread[:, 0], spread[:, 1])[0, 1]) if varies else 0
        )
        p = exact.auc_permutation_p(ours.scores, theirs.scores, ours.accepted, resamples, seed)
    return {"auc": values[1], "auc_delta": values[0] - values[1], "auc_delta_ci": ends, "auc_p": p}
