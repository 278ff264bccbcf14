"""Ratings, fused ratings and scores, read as a table of papers by judges."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ps_tools.errors import PsError
from ps_tools.records.fields import Record, describe, has_failed, listed, parse_number
from ps_tools.records.labels import DOUBTED, IN_TRAINING, Skipped, is_doubted, is_flagged, number_in
from ps_tools.records.warning_codes import WarningCode, has_warning
from ps_tools.stats import Floats

UNNAMED = "unnamed"
LINEAR_WEIGHT = 0.1
"""The default weight of a linear model's score. It predicts far worse than a judge, so an equal weight would hurt."""
_LINEAR_NAMES = ("builtin-", "linear-", "probe-", UNNAMED)
_KEPT_FIELDS = (
    *("percentile", "batches", "prompt", "prior_sd", "scale_sigma", "position_effects", "judge_setting"),
    *("field_percentile", "group", "warnings"),
    *("z", "weight", "given_weight", "score_field"),
)
_NUMERIC_FIELDS = ("theta", "sigma", "z", "weight", "given_weight", "scale_sigma")
_MAX_MAGNITUDE = 1e12


@dataclass(frozen=True)
class RatingTable:
    """Ratings of papers by judges. A model's scores count as one more judge's ratings."""

    ids: list[str]
    titles: dict[str, str]
    entries: dict[str, dict[str, Record]]
    """The ratings, by judge and then by paper id."""
    fused: dict[str, float]
    """The fused θ by paper id, if the records were fused ratings."""
    by_precision: bool

    def _any_rating(self, judge: str) -> Record:
        """Return one of a judge's ratings, for the fields that all of them share."""
        return next(iter(self.entries[judge].values()))

    def weight_of(self, judge: str) -> float:
        """Return the weight that a judge had when it was fused, or else the default for its kind."""
        first = self._any_rating(judge)
        default = LINEAR_WEIGHT if self.is_unweighed_linear(judge) else 1
        return float(first["given_weight"] if "given_weight" in first else first.get("weight", default))

    def has_weight(self, judge: str) -> bool:
        """Return whether a judge was fused before."""
        return "weight" in self._any_rating(judge)

    def is_unweighed_linear(self, judge: str) -> bool:
        """Return whether a judge is a linear model's score that has no weight yet."""
        first = self._any_rating(judge)
        return judge.startswith(_LINEAR_NAMES) and "score_field" in first and not self.has_weight(judge)

    def judges_like_chance(self) -> list[str]:
        """Name the judges whose fit found their orderings no better than chance."""
        warnings = {name: listed(self._any_rating(name), "warnings") for name in self.entries}
        return [name for name in warnings if has_warning(warnings[name], WarningCode.LIKE_CHANCE)]

    def matrix(self, name: str) -> Floats:
        """Return a field's values, with a row for each paper, a column for each judge, and nan for a gap."""
        columns = [[ratings.get(paper, {}).get(name) for paper in self.ids] for ratings in self.entries.values()]
        return np.array(columns, dtype=float).T


def read_rating_table(records: Iterable[Record], skipped: Skipped) -> RatingTable:
    """Read ratings, fused ratings and scores into one table. Refuse two ratings of a paper by one judge."""
    entries: dict[str, dict[str, Record]] = {}
    titles, fused, by_precision = {}, {}, False
    for record in records:
        if has_failed(record):
            skipped.add("failed")
            continue
        if record.get("id") is None:
            raise PsError(f"{describe(record)}: a rating needs an `id`. Orderings go through ps-pl-fit first.")
        if record.get("theta") is None and is_flagged(record, "in_training"):
            skipped.add(IN_TRAINING)
            continue
        if record.get("theta") is None and is_doubted(record):
            skipped.add(DOUBTED)
            continue
        paper = str(record["id"])
        for judge, entry in _entries_of(record):
            earlier = entries.setdefault(judge, {}).setdefault(paper, entry)
            if (earlier["theta"], earlier["sigma"]) != (entry["theta"], entry["sigma"]):
                raise PsError(
                    f"{describe(record)}: the judge {judge} rates this paper twice. Give each fit its own `judge`."
                )
        by_precision |= record.get("by_precision") is True
        if record.get("title"):
            titles[paper] = str(record["title"])
        if isinstance(record.get("judges"), dict) and (theta := number_in(record, "theta")) is not None:
            fused[paper] = theta
    ids = sorted({paper for ratings in entries.values() for paper in ratings})
    return RatingTable(ids, titles, dict(sorted(entries.items())), fused, by_precision)


def _entries_of(record: Record) -> Iterator[tuple[str, Record]]:
    """Yield each judge of a record with its rating, after checking the numbers."""
    if isinstance(judges := record.get("judges"), dict):
        parts = list(judges.items())
    elif record.get("theta") is not None:
        parts = [(str(record.get("judge") or UNNAMED), record)]
    elif (log_odds := number_in(record, "log_odds")) is not None:
        parts = [(str(record.get("model") or UNNAMED), {"theta": log_odds, "score_field": "log_odds"})]
    else:
        raise PsError(
            f"{describe(record)}: this has no `theta` or `log_odds`. Give the output of ps-pl-fit, or ps-score's of a local model."
        )
    for judge, part in parts:
        fields = {name: part.get(name) for name in (*_NUMERIC_FIELDS, *_KEPT_FIELDS)} if isinstance(part, dict) else {}
        entry: Record = {"theta": None, "sigma": None} | {
            name: value for name, value in fields.items() if value is not None
        }
        for name in (name for name in _NUMERIC_FIELDS if entry.get(name) is not None or name == "theta"):
            entry[name] = value = parse_number(entry[name])
            if value is None or abs(value) > _MAX_MAGNITUDE or (value < 0 and name not in ("theta", "z")):
                raise PsError(f"{describe(record)}: `{name}` is not a number that a rating can have.")
        if "score_field" in entry or "ratings_sha256" in record:
            entry.pop("warnings", None)  # they are the paper's, and not a fit's
        yield judge, entry
