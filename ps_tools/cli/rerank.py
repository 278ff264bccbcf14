"""ps-rerank."""

import re
from pathlib import Path
from typing import Any

import click

import ps_tools as ps
from ps_tools.cli import options
from ps_tools.cli.contract import Run, command
from ps_tools.cli.tables.searches import RECALL, candidate_table


def _weight(context: click.Context, option: click.Parameter, typed: str) -> float | str:
    return "auto" if typed.lower() == "auto" else float(options.Share().convert(typed, option, context))


def _ks(context: click.Context, option: click.Parameter, typed: str) -> list[int]:
    parts = [part.strip() for part in typed.split(",")]
    if not all(re.fullmatch(r"[1-9][0-9]{0,6}", part) for part in parts):
        raise click.BadParameter(f"{typed!r} is not a list of depths, as in 5,20,100.")
    return sorted(set(map(int, parts)))


@command(
    "ps-rerank",
    examples=[
        "ps-rerank scored.jsonl --query 'speculative decoding'",
        "ps-rerank candidates.jsonl -o reranked.csv",
        "ps-rerank bm25.run --papers scored.jsonl --qrels qrels.txt --weight auto",
    ],
    papers=False,
)
@click.option(
    "--weight",
    default="0.7",
    callback=_weight,
    metavar="X",
    help="The share of p_accept in the blend. auto chooses it on half of the --qrels, and measures on the rest.",
)
@click.option(
    "--papers",
    type=options.RECORDS,
    multiple=True,
    help="Take p_accept, or a rating's percentile, from these records, by id. Repeatable.",
)
@click.option("--query", multiple=True, metavar="TEXT", help="Search the input, a scored corpus, for this. Repeatable.")
@click.option(
    "--queries", type=options.RECORDS, help="Search for the `text` of each of these records, named by its `id`."
)
@options.retriever
@options.out_dir
@click.option("--qrels", type=options.RECORDS, help="Write Recall@K, before and after, by these relevance judgements.")
@click.option("--k", default="5,10,20,50,100", callback=_ks, metavar="K,K", help="The depths for --qrels.")
@click.option("--hard", is_flag=True, help="Only the queries for which BM25 has no relevant paper in its first 5.")
@click.option(
    "--write-run", type=click.Path(dir_okay=False, path_type=Path), help="Also write the new order here, as a TREC run."
)
def main(run: Run, **given: Any) -> None:
    """Reorder search results by relevance and the chance of acceptance.

    blend = (1 - weight) * z(score) + weight * p_accept, with z taken within each query. The input is records with
    `query`, `id`, `score` and `p_accept`, or a TREC run file, or with --query a scored corpus to search first.
    In a search, --top is how many papers each query retrieves and reranks: 200 by default.
    """
    if "query" in given or "queries" in given:
        given["top"] = run.top
        run.top = None
    results = list(ps.rerank.stream(run.input, seed=run.seed, **given))
    has_several = len({record["query"] for record in results if "blend" in record}) > 1
    run.write(results, RECALL if "qrels" in given else candidate_table(has_several))


if __name__ == "__main__":
    main(prog_name=main.name)
