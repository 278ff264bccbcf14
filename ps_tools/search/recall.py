"""Recall@K before and after reranking, and the weight that does best on other queries."""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np

from ps_tools.errors import PsError, arg
from ps_tools.progress import log
from ps_tools.records.fields import Record, lookup, with_warnings
from ps_tools.records.labels import DOUBTED, Skipped
from ps_tools.search.blend import Candidates, blended
from ps_tools.stats import Floats
from ps_tools.stats.bootstrap import interval, resample

DEFAULT_KS = (5, 10, 20, 50, 100)
HARD_DEPTH = 5
_WEIGHTS = [step / 20 for step in range(21)]
_MIN_QUERIES_TO_TUNE = 4
_MIN_QUERIES_FOR_INTERVALS = 10
_RESAMPLES = 2000


def hard_queries(first_stage: Mapping[str, Sequence[Record]], relevant: Mapping[str, set[str]]) -> dict[str, set[str]]:
    """Return the judgements of the queries with no relevant paper in their first `HARD_DEPTH` hits.

    This follows the PaperScorer paper's Appendix K.1.
    """
    hard = {
        query: papers
        for query, papers in relevant.items()
        if query in first_stage and papers.isdisjoint(str(hit["id"]) for hit in first_stage[query][:HARD_DEPTH])
    }
    judged = len(first_stage.keys() & relevant.keys())
    if judged and not hard:
        raise PsError(
            f"{arg('hard', True)} leaves no query: all {judged:,} have a relevant paper in their first {HARD_DEPTH}."
        )
    log.info(f"{len(hard):,} of {judged:,} judged queries are hard")
    return hard if judged else dict(relevant)


def measure_recall(
    candidates: Candidates,
    relevant: Mapping[str, set[str]],
    weight: float | None,
    ks: Sequence[int] = DEFAULT_KS,
    seed: int = 42,
) -> list[Record]:
    """Return one record for each K, with Recall@K before and after reranking.

    With no `weight`, half of the queries choose it and only the other half is measured.
    """
    skipped = Skipped()
    skipped.reasons.update(f"failed ({lookup(record, 'error.code')})" for record in candidates.failed)
    skipped.reasons.update(DOUBTED for _ in candidates.doubted)
    if skipped.total and not any(candidates.by_query.values()):
        raise PsError(f"nothing to measure: {skipped}. Run it without {arg('qrels')} to see why.")
    skipped.report()
    queries = sorted(
        candidates.by_query.keys() & relevant.keys(),
        key=lambda query: hashlib.sha256(ascii((seed, query)).encode()).digest(),
    )
    if not queries:
        ours, theirs = (next(iter(names), None) for names in (candidates.by_query, relevant))
        raise PsError(f"{arg('qrels')} has a relevant paper for none of the queries: {theirs!r} there, {ours!r} here.")

    def recalls(chosen: Sequence[str], weight: float) -> Floats:
        rows = []
        for query in chosen:
            hits = [record["id"] in relevant[query] for record, _ in blended(candidates.by_query[query], weight)]
            rows.append([sum(hits[:k]) / len(relevant[query]) for k in ks])
        return np.array(rows)

    warnings, choosing = [], list[str]()
    if unjudged := len(candidates.by_query) - len(queries):
        warnings.append(f"queries left out for having no relevant paper in {arg('qrels')}: {unjudged:,}")
    if absent := len(relevant) - len(queries):
        warnings.append(
            f"queries of {arg('qrels')} left out for not being in the input: {absent:,} of {len(relevant):,}"
        )
    if weight is None:
        if len(queries) < _MIN_QUERIES_TO_TUNE:
            raise PsError(
                f"{arg('weight', 'auto')} needs {_MIN_QUERIES_TO_TUNE} judged queries, and there are {len(queries)}."
            )
        choosing, queries = queries[: len(queries) // 2], queries[len(queries) // 2 :]
        # A tie goes to the smallest weight, which changes the retriever's order least.
        weight = max(_WEIGHTS, key=lambda weight: round(float(recalls(choosing, weight).mean()), 12))
    before, after = recalls(queries, 0), recalls(queries, weight)
    gains = resample(lambda counts: {"gain": counts @ (after - before) / len(queries)}, len(queries), _RESAMPLES, seed)
    common = {
        "queries": len(queries),
        "weight": weight,
        "queries_for_weight": len(choosing),
        "skipped": skipped.total,
    }
    has_intervals = len(queries) >= _MIN_QUERIES_FOR_INTERVALS
    results = [
        {
            "k": k,
            "recall_before": float(before[:, column].mean()),
            "recall_after": float(after[:, column].mean()),
            "recall_delta": float((after - before)[:, column].mean()),
            "recall_delta_ci": interval(gains["gain"][:, column]) if has_intervals else None,
            **common,
        }
        for column, k in enumerate(ks)
    ]
    return [*results[:-1], with_warnings(results[-1], warnings)]
