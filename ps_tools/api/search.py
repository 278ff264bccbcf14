"""The function of ps-rerank."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from ps_tools.errors import ArgumentError, PsError, arg
from ps_tools.options.declaring import Option, as_list, operand, refuse
from ps_tools.options.shared import Input, Seed
from ps_tools.options.values import SHARE, Numbers, OrAuto, Paths, count
from ps_tools.records.fields import Record
from ps_tools.records.reading import record_suffix
from ps_tools.records.results import gives_records

_SEARCH = "Searching a corpus"
_RECALL = "Measuring recall"


@gives_records
def rerank(
    candidates: Annotated[
        Input,
        operand("Records with `query`, `id`, `score` and `p_accept`, a TREC run, or with `query` a scored corpus."),
    ],
    *,
    weight: Annotated[
        float | str,
        Option(
            "The share of `p_accept` in the blend. auto chooses it on half of the relevance judgements, and measures on the rest.",
            OrAuto(SHARE),
        ),
    ] = 0.7,
    papers: Annotated[
        Input | None,
        Option(
            "Take `p_accept`, or a rating's percentile divided by 100, from these records, by id.",
            Paths.RECORDS,
            repeatable=True,
        ),
    ] = None,
    query: Annotated[
        str | Sequence[str], Option("Search the input, a scored corpus, for this.", metavar="TEXT", repeatable=True)
    ] = (),
    queries: Annotated[
        Input | None,
        Option("Search for the `text` of each of these records, named by its `id`.", Paths.RECORDS, group=_SEARCH),
    ] = None,
    retriever: Annotated[
        str | None,
        Option(
            "How to search: bm25, which is the default, or the hub name or folder of a sentence-embedding model.",
            metavar="NAME",
            group=_SEARCH,
        ),
    ] = None,
    top: Annotated[
        int | None, Option("How many papers each query of a search retrieves. By default, 200.", count(), group=_SEARCH)
    ] = None,
    out_dir: Annotated[
        str | Path | None,
        Option("The folder for the search's index. By default, the user's cache.", Paths.NEW_FOLDER, group=_SEARCH),
    ] = None,
    qrels: Annotated[
        Input | None,
        Option(
            "Give Recall@K, before and after, by these relevance judgements, in the place of the papers.",
            Paths.RECORDS,
            group=_RECALL,
        ),
    ] = None,
    k: Annotated[
        Sequence[int] | None,
        Option(
            "The depths to measure at. By default, 5,10,20,50,100.",
            Numbers((count(),), "K,K", "5,20,100", any_length=True),
            group=_RECALL,
        ),
    ] = None,
    hard: Annotated[
        bool,
        Option(
            "Measure only the queries for which BM25, or else the given run, has no relevant paper in its first 5.",
            group=_RECALL,
        ),
    ] = False,
    write_run: Annotated[
        str | Path | None,
        Option("Also write the new order to this file, as a TREC run.", Paths.NEW_FILE, group=_RECALL),
    ] = None,
    seed: Seed = 42,
) -> Iterator[Record]:
    """Put search results in a new order, by `blend` = (1 - weight) · z(score) + weight · p_accept within each query."""
    from ps_tools.search import inputs, trec

    if qrels is None:
        refuse(arg("qrels"), k=k, hard=hard)
        if weight == "auto":
            raise ArgumentError(f"{arg('weight', 'auto')} needs {arg('qrels')}.")
    depths = as_list(k or ())
    if top and max(depths, default=0) > top:
        raise ArgumentError(f"{arg('top', top)} retrieves too few papers for {arg('k', max(depths))}. Raise it.")
    if write_run and record_suffix(Path(write_run)) in (".pdf", ".tex", ".md"):
        raise PsError(f"{arg('write_run')} would overwrite {write_run}. Name a file such as reranked.run.")
    relevant = None if qrels is None else inputs.relevant_papers(qrels)
    first_stage: dict[str, list[Record]] = {}
    if query or queries is not None:
        texts = inputs.query_texts(as_list(query), queries)
        hits = inputs.hits(
            candidates, texts, retriever or "bm25", top, out_dir, first_stage if hard else None, brief=bool(relevant)
        )
        found = inputs.candidates_from_hits(hits, texts, papers)
    else:
        refuse(arg("query"), retriever=retriever, out_dir=out_dir, top=top)
        found = inputs.read_candidates(candidates, papers)
    share = None if isinstance(weight, str) else weight
    results = None
    if relevant and (found.by_query or found.failed):
        from ps_tools.search.recall import DEFAULT_KS, hard_queries, measure_recall

        relevant = {trec.spelling_among(name, found.by_query): ids for name, ids in relevant.items()}
        depths = depths or [min(depth, top or depth) for depth in DEFAULT_KS]
        if hard:
            relevant = hard_queries(first_stage or found.by_query, relevant)
            hard_results = {name: records for name, records in found.by_query.items() if name in relevant}
            found = replace(found, by_query=hard_results or found.by_query)
        results = measure_recall(found, relevant, share, sorted(set(depths)), seed)
        share = results[0]["weight"]
    if share is not None:
        if write_run:
            trec.write_run(found.reranked(share), Path(write_run))
        yield from results or found.reranked(share)
