"""The inputs of a reranking: queries, candidates and relevance judgements, in the forms that users give them."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from ps_tools.errors import PsError, arg
from ps_tools.options.shared import Input
from ps_tools.progress import alert
from ps_tools.records.fields import Record, describe, without
from ps_tools.records.inputs import file_names, read_input, read_secondary, reader_of
from ps_tools.search import trec
from ps_tools.search.blend import Candidates, merit_field, with_chances
from ps_tools.search.index import DEFAULT_TOP, default_folder, open_index

_FIRST_STAGE_DEPTH = 10
_BULKY_FIELDS = ("abstract", "text", "full_paper", "citations", "sheet_row")
_COLUMNS = ("query", "score", "blend", "rank")


def query_texts(typed: Sequence[str], records: Input | None) -> dict[str, str]:
    """Return each query's text by the name that it has in the results."""
    queries = {text: text for text in typed}
    for record in () if records is None else read_input(records, strict=True, columns={}, expected=["query", "_id"]):
        text = str(record.get("text") or record.get("query") or "")
        name = str(next((record[key] for key in ("id", "_id", "query") if record.get(key) is not None), text))
        if not text or queries.setdefault(name, text) != text:
            raise PsError(f"{describe(record)}: each of {arg('queries')} needs a `text`, and an `id` of its own.")
    if not queries or not all(text.strip() for text in queries.values()):
        raise PsError("a query is empty. Give the words to search for.")
    return queries


def hits(
    corpus: Input,
    queries: dict[str, str],
    retriever: str,
    top: int | None,
    out_dir: str | Path | None,
    by_bm25: dict[str, list[Record]] | None = None,
    brief: bool = False,
) -> list[Record]:
    """Search the corpus, and return the papers that each query finds, with `query` and `score`.

    `by_bm25` is filled with each query's top BM25 hits, whatever the retriever. `brief` leaves out the papers' texts,
    which measuring recall does not need, and which can fill the memory.
    """
    folder = Path(out_dir or default_folder())
    names = file_names(corpus)
    records = None if names else read_input(corpus, strict=True)
    with open_index(reader_of(corpus, papers=False, strict=True), names, folder, records) as index:
        index.skipped.report()
        search = index.bm25
        if by_bm25 is not None:
            by_bm25 |= {
                name: list(index.candidates({name: text}, search, _FIRST_STAGE_DEPTH)) for name, text in queries.items()
            }
        if str(retriever).lower() != "bm25":
            from ps_tools.search.embeddings import Embeddings

            search = Embeddings(str(retriever), index, folder).search
        found = index.candidates(queries, search, top or DEFAULT_TOP)
        return [without(hit, _BULKY_FIELDS) for hit in found] if brief else list(found)


def candidates_from_hits(found: list[Record], queries: dict[str, str], papers: Input | None) -> Candidates:
    """Turn search hits into candidates, with scores or ratings from `papers`. Warn of queries that found nothing."""
    if found and papers is None and not any(map(merit_field, found)):
        raise PsError(
            f"no paper of the corpus has a `p_accept`. Run ps-score on it first, or give ratings with {arg('papers')}."
        )
    candidates = Candidates.of(found if papers is None else with_chances(found, read_secondary(papers)))
    # A query that finds nothing still counts against the recall.
    for name, text in queries.items():
        if name not in candidates.by_query:
            alert(f"no paper matches {' '.join(text.split())[:120]!r}")
            candidates.by_query[name] = []
    return candidates


def read_candidates(source: Input, papers: Input | None) -> Candidates:
    """Read another retriever's candidates from records or TREC runs, with scores or ratings from `papers`."""
    names = file_names(source)
    if papers is None and (run := next(filter(trec.is_trec, names), None)) and Path(run).exists():
        raise PsError(
            f"{run} is read as a TREC run, which has no `p_accept`. Give the scored papers with {arg('papers')}."
        )
    reader = reader_of(source, papers=False, expected=_COLUMNS)
    parts = [trec.read_run(Path(name)) if trec.is_trec(name) else reader.read([name]) for name in names]
    records = chain.from_iterable(parts) if names else read_input(source, expected=_COLUMNS)
    return Candidates.of(records if papers is None else with_chances(records, read_secondary(papers)))


def relevant_papers(qrels: Input) -> dict[str, set[str]]:
    """Read relevance judgements, and return the ids of each query's relevant papers."""
    names = file_names(qrels)
    if len(names) == 1 and trec.qrels_are_lines(Path(names[0])):
        judgements = trec.read_qrels(Path(names[0]))
    else:
        judgements = read_secondary(qrels, trec.QRELS_COLUMNS)
    if not (relevant := trec.relevant_by_query(judgements)):
        raise PsError(f"{', '.join(names) or arg('qrels')} names no relevant paper.")
    return relevant
