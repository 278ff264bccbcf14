"""Fuse several judges' ratings into one for each paper, and adjust for mass submission, as ps-fuse does."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import combinations, islice
from statistics import fmean

import numpy as np

from ps_tools.errors import PsError, arg
from ps_tools.progress import log
from ps_tools.ranking.by_judge import LINEAR_WEIGHT, read_rating_table
from ps_tools.ranking.core.common_scale import NEARLY_ALL, combine, common_scale, pooled_variance
from ps_tools.ranking.core.posterior import Z_95, percentile_intervals, percentiles
from ps_tools.records.fields import RANK_FIELDS, Record, listed, without
from ps_tools.records.joining import JoinedPapers
from ps_tools.records.labels import Skipped, number_in
from ps_tools.records.warning_codes import WarningCode
from ps_tools.stats import Floats
from ps_tools.stats.curves import rank_correlation

THRESHOLD, STRENGTH = 5, 10.0
_TIE = 1e-7
_MAX_LOGGED_PAIRS = 10
_MIN_SHARED_PAPERS = 10
_SAME_VIEW_CORRELATION = 0.9
_FULL_OVERLAP_SHARE = 0.9
# Where noise is a larger share of a judge's variance, correcting a correlation for it would mostly enlarge chance.
_MIN_RELIABILITY = 0.4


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
    names, given = list(table.entries), weights or {}
    if unknown := given.keys() - set(names):
        raise PsError(f"{arg('weight')}: there is no judge {min(unknown)!r}. The judges are: {', '.join(names)}.")
    by_precision |= table.by_precision
    linear = [name for name in names if table.is_unweighed_linear(name) and name not in given]
    if 0 < len(linear) < len(names):
        log.info(
            f"the weight of {' and '.join(linear)} is {LINEAR_WEIGHT}, and a judge's is 1. {arg('weight')} changes that"
        )
    weights = {name: table.weight_of(name) for name in names} | dict(given)
    for name, entries in table.entries.items():
        if any(entry["sigma"] is None and "score_field" not in entry for entry in entries.values()):
            log.warning(f"ratings of {name} have no `sigma`, so the fused σ leaves out that judge's own uncertainty")
    theta = table.matrix("theta")
    sigma = np.where(np.isnan(theta), np.nan, np.nan_to_num(table.matrix("sigma")))
    z, z_sigma = common_scale(theta, sigma, names, by_precision)
    noisy = table.judges_like_chance()
    is_otherwise_rated = ~np.isnan(theta[:, [name not in noisy and weights[name] > 0 for name in names]]).all(axis=1)
    for name in (name for name in noisy if weights[name]):
        if name not in given and not table.has_weight(name) and is_otherwise_rated.all():
            weights[name], remedy = 0, f"it gets no weight, unless you give it one with {arg('weight')}"
        else:
            remedy = "try another judge" if len(names) == 1 else f"leave it out, or give it {arg('weight', {name: 0})}"
        log.warning(f"judge {name}: {WarningCode.LIKE_CHANCE.sentence()}; {remedy}")
    _log_agreement(names, theta, sigma, noisy)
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
    ranks = list(zip(*(ranks_of(fused, side * Z_95 * spread) for side in (0, 1, -1)), strict=True))
    places = _judges_percentiles(theta, z)
    # A lone score has no uncertainty of its own, and no other judge to differ from.
    is_measured = (spread > 0) | (np.nan_to_num(sigma) > 0).any(axis=1) | ((paper_weights > 0).sum(axis=1) > 1)
    ratings = [
        {
            "id": table.ids[row],
            "title": table.titles.get(table.ids[row]),
            "theta": float(fused[row]),
            "sigma": float(spread[row]) if is_measured[row] else None,
            "percentile": None,
            "percentile_ci": None,
            **dict(zip(RANK_FIELDS, ranks[row] if is_measured[row] else (ranks[row][0], None, None), strict=True)),
            "judges": {
                name: _placed(entries[table.ids[row]], *places[row][column])
                | {"z": float(z[row, column]), "weight": float(paper_weights[row, column])}
                | ({"given_weight": weights[name]} if by_precision else {})
                for column, (name, entries) in enumerate(table.entries.items())
                if table.ids[row] in entries
            },
            **({"by_precision": True} if by_precision else {}),
        }
        for row in np.argsort(-fused.round(9), kind="stable").tolist()
    ]
    return with_percentiles(ratings)


def ranks_of(theta: Floats, shift: Floats | float = 0) -> list[int]:
    """Return each paper's rank, which ties share, or the rank that it would have if it alone were stronger by `shift`."""
    above = np.searchsorted(np.sort(-theta), -(theta + shift) - _TIE)
    # Below its own estimate, a paper has counted itself among those above.
    return list((above + (np.asarray(shift) >= -_TIE)).tolist())


def with_percentiles(ratings: list[Record], field: Sequence[Record] = ()) -> list[Record]:
    """Give each rating that lacks them its `percentile` and `percentile_ci`, among `field` or else among `ratings`."""
    theta, scale = (
        np.array([number_in(rating, "theta") for rating in group], float) for group in (ratings, field or ratings)
    )
    sigma = np.array([number_in(rating, "sigma") for rating in ratings], float)
    places, intervals = percentiles(theta, scale).tolist(), percentile_intervals(theta, sigma, scale).tolist()
    return [
        rating
        if rating.get("percentile") is not None
        else rating | {"percentile": place, "percentile_ci": None if rating.get("sigma") is None else interval}
        for rating, place, interval in zip(ratings, places, intervals, strict=True)
    ]


def _judges_percentiles(theta: Floats, z: Floats) -> list[list[list[float]]]:
    """Return, by paper and judge, the percentile among the judge's papers, and that in the whole field or else nan.

    The second is for a judge that saw only some, whose z is placed among those of the judge that saw most.
    """
    seen = ~np.isnan(theta)
    broadest = int(seen.sum(axis=0).argmax())
    places = np.full((*theta.shape, 2), np.nan)
    for judge, rated in enumerate(seen.T):
        places[rated, judge, 0] = percentiles(theta[rated, judge], theta[rated, judge])
        if rated.sum() < NEARLY_ALL * seen[:, broadest].sum():
            places[rated, judge, 1] = percentiles(z[rated, judge], z[seen[:, broadest], broadest])
    return places.tolist()  # type: ignore[no-any-return]


def _placed(entry: Record, percentile: float, in_field: float) -> Record:
    """Return a judge's rating with the percentile that it lacks, and any `field_percentile`."""
    placed = without(entry, ["field_percentile"]) | {"percentile": entry.get("percentile", percentile)}
    return placed if math.isnan(in_field) else placed | {"field_percentile": in_field}


def _log_agreement(names: list[str], theta: Floats, sigma: Floats, noisy: Collection[str]) -> None:
    """Log how well pairs of judges correlate, also corrected for the noise in their ratings unless that is most of them."""
    for one, other in islice(combinations(range(len(names)), 2), _MAX_LOGGED_PAIRS):
        shared = ~np.isnan(theta[:, [one, other]]).any(axis=1)
        values, noise = (matrix[shared][:, [one, other]] for matrix in (theta, sigma))
        if shared.sum() < _MIN_SHARED_PAPERS or not values.std(axis=0).all():
            continue
        correlation = rank_correlation(values[:, 0], values[:, 1])
        message = f"{names[one]} and {names[other]} correlate at ρ {correlation:.2f} on {shared.sum():,} papers"
        reliability = values.var(axis=0) / (values.var(axis=0) + (noise**2).mean(axis=0))
        is_clear = correlation * math.sqrt(shared.sum()) > Z_95 and reliability.min() >= _MIN_RELIABILITY
        if shared.mean() < _FULL_OVERLAP_SHARE:
            message += ", which understates it if those are a band"
        elif noise.any() and is_clear and {names[one], names[other]}.isdisjoint(noisy):
            corrected = min(correlation / math.sqrt(reliability.prod()), 1)
            message += f", or about {corrected:.2f} without the noise of few rounds"
            if corrected < _SAME_VIEW_CORRELATION:
                message += ". They see different things, so a cascade of them saves little"
        log.info(message)


def adjust_for_mass_submission(
    ratings: Iterable[Record],
    papers: Iterable[Record],
    threshold: int = THRESHOLD,
    strength: float = STRENGTH,
    argument: str = "mass_submission",
) -> Iterator[Record]:
    """Add `percentile_delta` and `adjusted_percentile`, counting over all of `papers`. θ is never touched.

    `argument` names the papers in messages.
    """
    joined = JoinedPapers(papers)
    authors: dict[str, set[str]] = {}
    by_name = 0
    for paper_id, paper in joined.by_id.items():
        ids, names = _people(paper, "author_ids"), _people(paper, "authors")
        by_name += bool(names and not ids)
        authors[paper_id] = ids or names
    submissions = Counter(author for people in authors.values() for author in people)
    if not submissions:
        raise PsError(f"{arg(argument)}: no paper has `author_ids` or `authors`.")
    if by_name:
        log.warning(f"{by_name:,} papers have no `author_ids`; counting their authors by name merges namesakes")
    unknown = 0
    for rating in ratings:
        if (found := joined.find(rating["id"])) and (people := authors[found["id"]]):
            delta = strength * (fmean(sorted(min(1, threshold / submissions[author]) for author in people)) - 1) + 0.0
            yield rating | {
                "percentile_delta": delta,
                "adjusted_percentile": max(0.0, float(rating["percentile"]) + delta),
            }
        else:
            unknown += 1
            yield rating | {"percentile_delta": None, "adjusted_percentile": None}
    if unknown:
        log.warning(f"{unknown:,} rated papers have no authors in the {arg(argument)} file, and no adjustment")


def _people(paper: Record, field: str) -> set[str]:
    """Return the case-folded names or ids in a paper's field, without anonymous ones."""
    parts = (part for entry in listed(paper, field) if entry is not None for part in str(entry).split(";"))
    return {name for part in parts if (name := " ".join(part.casefold().split())) and not name.startswith("anonymous")}
