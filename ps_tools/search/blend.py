"""What ps-rerank does: order each query's candidates by (1 - weight)·z(score) + weight·merit."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ps_tools.errors import PaperError, PsError, arg
from ps_tools.records.fields import Record, fail, has_failed, listed, parse_number, with_warnings, without
from ps_tools.records.joining import JoinedPapers
from ps_tools.records.labels import is_doubted
from ps_tools.records.warning_codes import NO_FIGURES, WarningCode, only_warnings, without_warnings

DEFAULT_WEIGHT = 0.7
MERITS = {"p_accept": 1, "percentile": 100}
"""The fields that can give a paper's merit, with their largest values. If a record has both, the first is used."""
_OUTPUT_FIELDS = ("blend", "rank")
_DOUBTS = "ps:doubts"
"""A temporary field that carries a score's doubts through a join."""


@dataclass
class Candidates:
    """The papers that a retriever found, by query, and the records that cannot be reranked."""

    by_query: dict[str, list[Record]] = field(default_factory=dict)
    """Each query's candidates in the retriever's order, best first."""
    doubted: list[Record] = field(default_factory=list)
    """The candidates whose `p_accept` means little, in the order of the input."""
    failed: list[Record] = field(default_factory=list)

    @classmethod
    def of(cls, records: Iterable[Record]) -> "Candidates":
        """Group records by query. One that cannot be blended fails. It is left out of its query's z-scores, as a doubted one is."""
        gathered, seen = cls(), set()
        for record in records:
            try:
                if has_failed(record):
                    gathered.failed.append(record)
                    continue
                query = str(record["query"]) if record.get("query") is not None else None
                hits = [] if query is None else gathered.by_query.setdefault(query, [])
                usable = _validated(record)
                if (query, usable["id"]) in seen:
                    raise PaperError("repeated", f"it comes twice for the query {query!r}", "keep one")
                seen.add((query, usable["id"]))
                (gathered.doubted if merit_field(usable) == "p_accept" and is_doubted(usable) else hits).append(usable)
            except PaperError as error:
                gathered.failed.append(fail(record, "rerank", error, _OUTPUT_FIELDS))
        for query, hits in gathered.by_query.items():
            if len(set(map(merit_field, hits))) > 1:
                raise PsError(
                    f"the query {query!r} has both scored and rated papers, which are on two scales. Give one kind."
                )
            hits.sort(key=lambda record: -record["score"])
        return gathered

    def reranked(self, weight: float = DEFAULT_WEIGHT) -> Iterator[Record]:
        """Yield each query's candidates with `blend` and `rank`, best first, then the doubted with neither, then the failed."""
        for hits in self.by_query.values():
            for rank, (record, blend) in enumerate(blended(hits, weight), 1):
                yield record | {"blend": blend, "rank": rank}
        yield from (record | dict.fromkeys(_OUTPUT_FIELDS) for record in self.doubted)
        yield from self.failed


def _validated(record: Record) -> Record:
    for name in ("query", "id"):
        if record.get(name) is None:
            raise PaperError(
                f"no_{name}",
                f"the candidate has no `{name}`",
                f"name its column with {arg('map')}, or search with {arg('query')}",
            )
    score = parse_number(record.get("score"))
    if score is None:
        raise PaperError(
            "no_score", "the candidate has no number in `score`", f"name the retriever's with {arg('map')}"
        )
    if not (name := merit_field(record)):
        raise PaperError(
            "no_p_accept",
            "the candidate has no `p_accept` or `percentile`",
            f"score or rate it, and give that with {arg('papers')}",
        )
    value = parse_number(record[name])
    if value is None or not 0 <= value <= MERITS[name]:
        raise PaperError("bad_field", f"`{name}` is {str(record[name])[:40]!r}, not a number from 0 to {MERITS[name]}")
    return record | {"id": str(record["id"]), "score": score, name: value}


def merit_field(record: Record) -> str:
    """Return the first of `MERITS` that the record has, or an empty string."""
    return next((name for name in MERITS if record.get(name) is not None), "")


def merit(record: Record) -> float:
    """Return the record's `p_accept` or `percentile` on a scale of 0 to 1."""
    name = merit_field(record)
    return float(record[name] / MERITS[name])


def z_scores(scores: Sequence[float]) -> list[float]:
    """Standardize scores by their population standard deviation. A single score, or equal ones, give 0."""
    if not scores or min(scores) == max(scores):
        return [0.0] * len(scores)
    # Scaled first, so that the squares of huge or tiny scores neither overflow nor vanish.
    largest = max(map(abs, scores))
    scaled = [score / largest for score in scores]
    mean = math.fsum(scaled) / len(scaled)
    spread = math.sqrt(math.fsum((score - mean) ** 2 for score in scaled) / len(scaled))
    return [(score - mean) / spread for score in scaled]


def blended(candidates: Sequence[Record], weight: float) -> list[tuple[Record, float]]:
    """Return each candidate with its blend, best first. Equal blends keep the retriever's order."""
    pairs = zip(candidates, z_scores([record["score"] for record in candidates]), strict=True)
    blends = [(record, (1 - weight) * z + weight * merit(record)) for record, z in pairs]
    return sorted(blends, key=lambda pair: -pair[1])


def with_chances(candidates: Iterable[Record], papers: Iterable[Record]) -> Iterator[Record]:
    """Give candidates the score or rating, its doubts, `model` and `title` that `papers` holds for their ids."""
    with_doubts = (
        paper
        if paper.get("p_accept") is None
        else paper | {_DOUBTS: only_warnings(listed(paper, "warnings"), WarningCode.DOUBT)}
        for paper in papers
    )
    joined = JoinedPapers(with_doubts, tuple(MERITS), ("title", "model", _DOUBTS))
    if not any(map(merit_field, joined.by_id.values())):
        raise PsError(
            f"{arg('papers')} has no record with a `p_accept` or a `percentile`. Run ps-score or ps-pl-fit first."
        )
    return map(_with_joined_doubts, joined.add_to(candidates, "papers"))


def _with_joined_doubts(candidate: Record) -> Record:
    """Replace a candidate's doubts with those of the score that was joined to it, if one was."""
    if _DOUBTS not in candidate:
        return candidate
    others = without_warnings(listed(candidate, "warnings"), *NO_FIGURES)
    return with_warnings(without(candidate, [_DOUBTS, "warnings"]), [*others, *candidate[_DOUBTS]])
