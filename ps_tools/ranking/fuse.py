"""Fuse several judges' ratings into one for each paper, and adjust for mass submission, as ps-fuse does."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations, islice
from statistics import fmean

import numpy as np

from ps_tools.errors import PsError, arg
from ps_tools.progress import log
from ps_tools.ranking.by_judge import LINEAR_WEIGHT, read_rating_table
from ps_tools.ranking.core.common_scale import combine, common_scale, pooled_variance
from ps_tools.ranking.core.posterior import percentile_intervals, percentiles
from ps_tools.records.fields import Record, listed
from ps_tools.records.joining import JoinedPapers
from ps_tools.records.labels import Skipped
from ps_tools.stats import Floats

THRESHOLD, STRENGTH = 5, 10.0
_MAX_LOGGED_PAIRS = 10
_MIN_SHARED_PAPERS = 10
_SAME_VIEW_CORRELATION = 0.9
_FULL_OVERLAP_SHARE = 0.9


def fuse_ratings(
    records: Iterable[Record],
    weights: Mapping[str, float] | None = None,
    *,
    by_precision: bool = False,
    skipped: Skipped | None = None,
) -> list[Record]:
    """Return fused ratings, best first. With `by_precision`, a judge also counts for more where its σ is small.

    Ratings that were fused before keep their weights and their `by_precision`.
    """
    skipped = Skipped() if skipped is None else skipped
    table = read_rating_table(records, skipped)
    if not table.ids:
        if skipped.total:
            raise PsError(f"there are no ratings to fuse ({skipped}).")
        return []
    names, weights = list(table.entries), weights or {}
    if unknown := weights.keys() - set(names):
        raise PsError(f"{arg('weight')}: there is no judge {min(unknown)!r}. The judges are: {', '.join(names)}.")
    by_precision |= table.by_precision
    linear = [name for name in names if table.is_unweighed_linear(name) and name not in weights]
    if 0 < len(linear) < len(names):
        log.info(
            f"the weight of {' and '.join(linear)} is {LINEAR_WEIGHT}, and a judge's is 1. {arg('weight')} changes that"
        )
    weights = {name: table.weight_of(name) for name in names} | dict(weights)
    for name, ratings in table.entries.items():
        if any(entry["sigma"] is None and "score_field" not in entry for entry in ratings.values()):
            log.warning(f"ratings of {name} have no `sigma`, so the fused σ leaves out that judge's own uncertainty")
    theta = table.matrix("theta")
    sigma = np.where(np.isnan(theta), np.nan, np.nan_to_num(table.matrix("sigma")))
    z, z_sigma = common_scale(theta, sigma, names, by_precision)
    _log_agreement(names, theta, sigma)
    paper_weights = np.where(np.isnan(z), 0, [weights[name] for name in names])
    if by_precision:
        if (z_sigma == 0).any():
            raise PsError(
                f"{arg('by_precision', True)} needs a `sigma` from every judge, and a score has none. Use {arg('weight')}."
            )
        paper_weights = paper_weights / np.nan_to_num(z_sigma, nan=1) ** 2
    if not paper_weights.any(axis=1).all():
        raise PsError(
            f"{arg('weight')}: no judge of {table.ids[int(np.argmin(paper_weights.any(axis=1)))]} has a weight above 0."
        )
    fused, spread = combine(z, z_sigma, paper_weights, pooled_variance(z, paper_weights))
    percentile, intervals = percentiles(fused, fused).tolist(), percentile_intervals(fused, spread, fused).tolist()
    return [
        {
            "id": table.ids[row],
            "title": table.titles.get(table.ids[row]),
            "theta": float(fused[row]),
            "sigma": float(spread[row]),
            "percentile": percentile[row],
            "percentile_ci": intervals[row],
            "judges": {
                name: ratings[table.ids[row]]
                | {"z": float(z[row, column]), "weight": float(paper_weights[row, column])}
                | ({"given_weight": weights[name]} if by_precision else {})
                for column, (name, ratings) in enumerate(table.entries.items())
                if table.ids[row] in ratings
            },
            **({"by_precision": True} if by_precision else {}),
        }
        for row in np.argsort(-fused.round(9), kind="stable").tolist()
    ]


def _log_agreement(names: list[str], theta: Floats, sigma: Floats) -> None:
    """Log how well pairs of judges correlate, also corrected for the noise in their ratings."""
    for one, other in islice(combinations(range(len(names)), 2), _MAX_LOGGED_PAIRS):
        shared = ~np.isnan(theta[:, [one, other]]).any(axis=1)
        values, noise = (matrix[shared][:, [one, other]] for matrix in (theta, sigma))
        if shared.sum() < _MIN_SHARED_PAPERS or not values.std(axis=0).all():
            continue
        correlation = float(np.corrcoef(values[:, 0], values[:, 1])[0, 1])
        message = f"{names[one]} and {names[other]} correlate at {correlation:.2f} on {shared.sum():,} papers"
        if shared.mean() < _FULL_OVERLAP_SHARE:
            message += ", which understates it if those are a band"
        elif noise.any():
            reliability = values.var(axis=0) / (values.var(axis=0) + (noise**2).mean(axis=0))
            corrected = float(np.clip(correlation / np.sqrt(reliability.prod()), -1, 1))
            message += f", or about {corrected:.2f} without the noise of few rounds"
            if corrected < _SAME_VIEW_CORRELATION:
                message += ". They see different things, so a cascade of them saves little"
        log.info(message)


def adjust_for_mass_submission(
    ratings: Iterable[Record],
    papers: Iterable[Record],
    threshold: int = THRESHOLD,
    strength: float = STRENGTH,
) -> Iterator[Record]:
    """Add `percentile_delta` and `adjusted_percentile`, counting over all of `papers`. θ is never touched."""
    joined = JoinedPapers(papers)
    authors: dict[str, set[str]] = {}
    by_name = 0
    for paper_id, paper in joined.by_id.items():
        ids, names = _people(paper, "author_ids"), _people(paper, "authors")
        by_name += bool(names and not ids)
        authors[paper_id] = ids or names
    submissions = Counter(author for people in authors.values() for author in people)
    if not submissions:
        raise PsError(f"{arg('mass_submission')}: no paper has `author_ids` or `authors`.")
    if by_name:
        log.warning(f"{by_name:,} papers have no `author_ids`; counting their authors by name merges namesakes")
    unknown = 0
    for rating in ratings:
        if (found := joined.find(rating["id"])) and (people := authors[found["id"]]):
            delta = strength * (fmean(sorted(min(1, threshold / submissions[author]) for author in people)) - 1) + 0.0
            yield rating | {"percentile_delta": delta, "adjusted_percentile": max(0.0, rating["percentile"] + delta)}
        else:
            unknown += 1
            yield rating | {"percentile_delta": None, "adjusted_percentile": None}
    if unknown:
        log.warning(f"{unknown:,} rated papers have no authors in the {arg('mass_submission')} file, and no adjustment")


def _people(paper: Record, field: str) -> set[str]:
    """Return the case-folded names or ids in a paper's field, without anonymous ones."""
    parts = (part for entry in listed(paper, field) if entry is not None for part in str(entry).split(";"))
    return {name for part in parts if (name := " ".join(part.casefold().split())) and not name.startswith("anonymous")}
