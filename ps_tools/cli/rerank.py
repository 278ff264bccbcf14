"""The command ps-rerank."""

from typing import Any

import ps_tools as ps
from ps_tools.cli.contract import Run, command
from ps_tools.cli.tables.searches import RECALL, candidate_table


@command(
    "ps-rerank",
    ps.rerank,
    examples=[
        "ps-rerank scored.jsonl --query 'speculative decoding'",
        "ps-rerank candidates.jsonl -o reranked.csv",
        "ps-rerank bm25.run --papers scored.jsonl --qrels qrels.txt --weight auto",
    ],
)
def main(run: Run, **options: Any) -> None:
    """Reorder search results by relevance and the chance of acceptance.

    blend = (1 - weight) * z(score) + weight * p_accept, with z taken within each query. The input is records with
    `query`, `id`, `score` and `p_accept`, or a TREC run file, or with --query a scored corpus to search first.
    In a search, --top is how many papers each query retrieves and reranks: 200 by default.
    """
    if "query" in options or "queries" in options:
        options["top"] = run.top
        run.top = None
    results = list(ps.rerank.stream(run.input, seed=run.seed, **options))
    has_several = len({record["query"] for record in results if "blend" in record}) > 1
    run.write(results, RECALL if "qrels" in options else candidate_table(has_several))
