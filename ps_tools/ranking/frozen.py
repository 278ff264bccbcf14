"""Load frozen ratings, and rate a newcomer against them."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ps_tools.errors import PaperError, PsError, arg
from ps_tools.ranking.by_judge import UNNAMED, RatingTable, read_rating_table
from ps_tools.ranking.core.common_scale import NEARLY_ALL, combine, pooled_variance
from ps_tools.ranking.core.laplace import rate_newcomer
from ps_tools.ranking.core.newcomer import Encounter, Field, Standing
from ps_tools.ranking.core.posterior import percentile_intervals, percentiles
from ps_tools.ranking.orderings import setting_of
from ps_tools.records.fields import RATING_FIELDS, Record, listed, parse_number, with_warnings, without
from ps_tools.records.labels import Skipped, is_doubted
from ps_tools.records.reading import Reader
from ps_tools.stats import Floats

Encounters = Mapping[str, Sequence[Encounter]]
"""One newcomer's orderings among incumbents, by judge."""


def _normal_standing(theta: float, sigma: float, field: Floats) -> Standing:
    """Return the standing in `field` of a strength whose posterior is normal."""
    return Standing(theta, sigma, percentile_intervals(np.array([theta]), np.array([sigma]), field)[0].tolist())


def _rating_fields(standing: Standing, field: Floats) -> Record:
    """Return a standing as a rating's fields, with its interval widened to hold its percentile."""
    percentile = float(percentiles(np.array([standing.theta]), field)[0])
    interval = [min(percentile, standing.percentile_ci[0]), max(percentile, standing.percentile_ci[1])]
    return {"theta": standing.theta, "sigma": standing.sigma, "percentile": percentile, "percentile_ci": interval}


class FrozenJudge:
    """One judge's frozen ratings of the incumbents."""

    def __init__(self, name: str, entries: Mapping[str, Record], weight: float, method: str) -> None:
        self.name, self.ids = name, sorted(entries)
        self.number_of = {paper: index for index, paper in enumerate(self.ids)}
        self.theta, self.sigma, self.z = (
            np.array([entries[paper].get(field) for paper in self.ids], dtype=float)
            for field in ("theta", "sigma", "z")
        )
        first = entries[self.ids[0]]
        self.is_score = "score_field" in first
        self.prompt: str | None = first.get("prompt")
        self.setting = setting_of(first)
        self.weight = weight
        self.prior_sd = parse_number(first.get("prior_sd")) or 0.0
        if not self.is_score and (self.prior_sd <= 0 or np.isnan(self.sigma).any()):
            raise PsError(f"the frozen ratings of {name} lack `sigma` or `prior_sd`. Give ps-pl-fit's whole output.")
        effects = [parse_number(effect) or 0.0 for effect in listed(first, "position_effects")]
        self._field = Field(self.theta, self.sigma, self.prior_sd, first.get("scale_sigma", 0.0), effects)
        self._method = method

    def estimate(self, encounters: Sequence[Encounter]) -> Standing:
        """Estimate a newcomer's strength on this judge's scale."""
        if self._method == "sample":
            return self._field.standing(encounters)
        theta, sigma = rate_newcomer(
            [encounter.ranking for encounter in encounters], self.theta, self.sigma, self.prior_sd
        )
        return _normal_standing(theta, sigma, self.theta)

    def rating(self, encounters: Sequence[Encounter]) -> Record:
        """Return the fields of this judge's rating of a newcomer."""
        fields = {"prompt": self.prompt, "batches": len(encounters), "prior_sd": self.prior_sd}
        return _rating_fields(self.estimate(encounters), self.theta) | fields

    def to_common_scale(self, theta: float, sigma: float) -> tuple[float, float]:
        """Convert θ and σ to the judges' common scale, by the line through the frozen file's θ and z."""
        slope = self.z.std() / self.theta.std()
        return float(self.z.mean() + slope * (theta - self.theta.mean())), float(slope * sigma)


@dataclass(frozen=True)
class Frozen:
    """A file of frozen ratings: of one judge or several, fused or not."""

    sha256: str
    judges: dict[str, FrozenJudge]
    fused: Floats | None
    pooled: float
    by_precision: bool
    bands: dict[str, tuple[float, float]]
    """The lowest and highest z of each judge that saw only a band, as rated by the judges that saw all papers."""
    titles: dict[str, str]

    @classmethod
    def load(cls, path: Path, method: str = "sample") -> "Frozen":
        if not path.is_file():
            raise PsError(f"{path} is not a regular file, so it has no checksum. Save the ratings with -o first.")
        table = read_rating_table(Reader(papers=False, strict=True).read([path]), Skipped())
        if not table.ids:
            raise PsError(f"{path} holds no ratings. Make them with ps-pl-fit.")
        if table.fused and len(table.fused) < len(table.ids):
            raise PsError(f"{path} mixes fused ratings with others. Give one kind.")
        return cls(
            hashlib.sha256(path.read_bytes()).hexdigest(),
            {
                name: FrozenJudge(name, entries, table.weight_of(name), method)
                for name, entries in table.entries.items()
            },
            np.array(list(table.fused.values())) if table.fused else None,
            pooled_variance(table.matrix("z"), np.nan_to_num(table.matrix("weight"))) if table.fused else 0.0,
            table.by_precision,
            _bands(table) if table.fused else {},
            table.titles,
        )

    def applies(self, name: str, encounters: Encounters) -> bool:
        """Return whether a judge would have seen this newcomer as an incumbent. Outside its band, a judge has no scale."""
        broad = [self.judges[other] for other, met in encounters.items() if met and other not in self.bands]
        if name not in self.bands or not broad:
            return True
        z = np.mean([judge.to_common_scale(*judge.estimate(encounters[judge.name])[:2])[0] for judge in broad])
        return bool(self.bands[name][0] <= z <= self.bands[name][1])

    def chosen(self, names: Iterable[str] = ()) -> list[FrozenJudge]:
        """Return the judges to ask: those named, or else all that give orderings."""
        askable = {name: judge for name, judge in self.judges.items() if not judge.is_score}
        names = list(dict.fromkeys(names)) or list(askable)
        for name in names:
            if name not in askable:
                raise PsError(
                    f"the frozen ratings were not made with the judge {name}. Theirs: {', '.join(askable) or 'none'}."
                )
        if not names:
            raise PsError("the frozen ratings hold only scores. Score the newcomers with ps-score instead.")
        if self.fused is None and len(names) > 1:
            raise PsError(
                f"the frozen file has several judges ({', '.join(askable)}). Name one with {arg('judge')}, or fuse them."
            )
        return [askable[name] for name in names]

    def _places(self, judge: FrozenJudge, theta: float, z: float) -> Record:
        """Return a newcomer's `percentile` by one judge, and its `field_percentile` if the judge saw only some papers."""
        broadest = max(self.judges.values(), key=lambda other: len(other.theta))
        places = {"percentile": float(percentiles(np.array([theta]), judge.theta)[0])}
        if len(judge.theta) < NEARLY_ALL * len(broadest.theta):
            places["field_percentile"] = float(percentiles(np.array([z]), broadest.z)[0])
        return places

    def rate(self, paper: Record, encounters: Encounters) -> Record:
        """Return the paper with its rating, which is fused if the frozen ratings are."""
        ratings = {
            name: self.judges[name].rating(met)
            for name, met in sorted(encounters.items())
            if met and self.applies(name, encounters)
        }
        if not ratings:
            raise PaperError("no_orderings", "no ordering holds this paper, so it cannot be rated")
        rated = without(paper, RATING_FIELDS)
        if self.fused is None:
            ((name, rating),) = ratings.items()
            return rated | {"judge": None if name == UNNAMED else name} | rating | {"ratings_sha256": self.sha256}
        scorer, log_odds = self.judges.get(str(paper.get("model"))), parse_number(paper.get("log_odds"))
        if scorer and scorer.is_score and log_odds is not None and not is_doubted(paper):
            ratings[scorer.name] = {"theta": log_odds, "sigma": None, "score_field": "log_odds"}
        columns = []
        for name, rating in ratings.items():
            z, z_sigma = self.judges[name].to_common_scale(rating["theta"], rating["sigma"] or 0)
            rating |= {"z": z, "weight": self.judges[name].weight / (z_sigma**2 if self.by_precision else 1)}
            rating |= self._places(self.judges[name], rating["theta"], z)
            columns.append([z, z_sigma, rating["weight"]])
        zs, z_sigmas, weights = np.array(columns).T[:, None]
        if not weights.any():
            raise PaperError("no_orderings", "only judges with a weight of 0 have ordered this paper")
        theta, sigma = combine(zs, z_sigmas, weights, self.pooled)
        rated |= _rating_fields(_normal_standing(float(theta[0]), float(sigma[0]), self.fused), self.fused) | {
            "judges": ratings,
            "ratings_sha256": self.sha256,
        }
        absent = [
            name
            for name, judge in self.judges.items()
            if name not in ratings and judge.weight and self.applies(name, encounters)
        ]
        if absent:
            return with_warnings(rated, [f"rated without {', '.join(absent)}, unlike the incumbents"])
        return rated


def _bands(table: RatingTable) -> dict[str, tuple[float, float]]:
    """Find the judges that saw only a band of the field, and return the range of z that each saw."""
    z = table.matrix("z")
    seen = ~np.isnan(z)
    widest = seen.sum(axis=0) >= NEARLY_ALL * seen.sum(axis=0).max()
    placed = seen[:, widest].any(axis=1)
    overall = np.nanmean(z[placed][:, widest], axis=1)
    bands = {}
    for name, rated, is_wide in zip(table.entries, seen[placed].T, widest, strict=True):
        if not is_wide and rated.any():
            low, high = overall[rated].min(), overall[rated].max()
            # A judge of a random sample reaches nearly to both ends.
            if np.mean((overall < low) | (overall > high)) > max(0.1, 4 / rated.sum()):
                bands[name] = (float(low), float(high))
    return bands
