"""TREC's formats for a retriever's results and for relevance judgements."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from itertools import islice
from pathlib import Path

from ps_tools.errors import PaperError, PsError
from ps_tools.records.fields import AS_READ, Record, describe, fail, field_name, has_failed, parse_number
from ps_tools.records.reading import RECORD_SUFFIXES, open_input, record_suffix
from ps_tools.records.replacing import unless_all_failed
from ps_tools.records.sheets.delimited import holds_a_sheet
from ps_tools.records.sheets.header import SEARCHED_ROWS
from ps_tools.records.text import Decoder, lines_of
from ps_tools.records.writing import open_output

_COLUMN_ALIASES = {
    "query": ("query", "query_id", "qid", "topic"),
    "id": ("id", "corpus_id", "doc_id", "docid", "docno", "pid"),
    "relevance": ("relevance", "score", "rel"),
}
_LITSEARCH_COLUMN = "corpusids"
"""The column in which each of LitSearch's queries lists its relevant papers."""
QRELS_COLUMNS = (*(name for names in _COLUMN_ALIASES.values() for name in names), _LITSEARCH_COLUMN)


def is_trec(name: str | Path) -> bool:
    """Return whether to read the file as TREC lines.

    Runs are named anything from bm25.txt to input.myrun, so this holds for any file that is not records, a sheet or a
    PDF.
    """
    path = Path(name)
    if str(name) == "-" or path.is_dir():
        return False
    if record_suffix(path) == ".txt":
        return not holds_a_sheet(str(name))
    return record_suffix(path) not in (*filter(None, RECORD_SUFFIXES), ".pdf")


def _rows(path: Path, columns: int) -> Iterator[tuple[str, list[str]]]:
    """Yield each line's location and cells. In a tab-separated line, a cell may hold spaces."""
    with open_input(str(path)) as file:
        decode = Decoder(str(path))
        lines = (part for line in lines_of(file, decode) for part in line.splitlines())
        for number, raw in enumerate(lines, 1):
            line = decode(raw).strip()
            if line and not line.startswith("#"):
                cells = line.split("\t") if line.count("\t") >= columns - 1 else line.split()
                yield f"{path}:{number}", [cell.strip() for cell in cells if cell.strip()]


def read_run(path: Path) -> Iterator[Record]:
    """Yield a candidate for each line of `query Q0 id rank score tag`. As in trec_eval, the rank is ignored."""
    has_begun = False
    for origin, cells in _rows(path, 5):
        if len(cells) in (5, 6) and (score := parse_number(cells[4])) is not None:
            has_begun = True
            yield {"query": cells[0], "id": cells[2], "score": score, AS_READ: {"place": origin}}
        elif has_begun:
            yield fail({"id": origin}, "read", PaperError("unreadable_line", "it is not `query Q0 id rank score tag`"))
        elif "score" not in map(str.lower, cells):
            raise PsError(
                f"{origin} is not `query Q0 id rank score tag`. Records go in a .jsonl, .json, .csv or .tsv file."
            )


def _one_word(name: object) -> str:
    return "_".join(str(name).split())


def spelling_among(query: str, queries: Container[str]) -> str:
    """Return the spelling that `query` has among `queries`.

    A run cannot hold spaces, so a query that is named by its text has underscores there.
    """
    return _one_word(query) if query not in queries and _one_word(query) in queries else query


def write_run(records: Iterable[Record], path: Path) -> None:
    with open_output(path) as file:
        for record in unless_all_failed(records, path):
            if not has_failed(record) and record["rank"] is not None:
                query, name = _one_word(record["query"]), _one_word(record["id"])
                file.write(f"{query} Q0 {name} {record['rank']} {record['blend']!r} ps-rerank\n")


def qrels_are_lines(path: Path) -> bool:
    """Return whether a qrels file holds TREC lines and not records.

    A .tsv file may hold either: BEIR's have a header, and MS MARCO's have none.
    """
    if record_suffix(path) != ".tsv":
        return is_trec(path)
    return not any(_is_header(cells) for _, cells in islice(_rows(path, 3), SEARCHED_ROWS))


def _is_header(cells: Iterable[str]) -> bool:
    names = {field_name(name) for name in re.findall(r"[\w-]+", " ".join(cells))}
    return bool(names & set(_COLUMN_ALIASES["query"]) and names & set(_COLUMN_ALIASES["id"]))


def read_qrels(path: Path) -> Iterator[Record]:
    """Yield a judgement for each line of `query 0 id relevance` or `query id relevance`."""
    rows = list(_rows(path, 3))
    start = next((at for at, (_, cells) in enumerate(rows[:SEARCHED_ROWS], 1) if _is_header(cells)), 0)
    for origin, cells in rows[start:]:
        if len(cells) not in (3, 4) or parse_number(cells[-1]) is None:
            raise PsError(f"{origin} is not `query 0 id relevance`. Mend the line.")
        yield {"query": cells[0], "id": cells[-2], "relevance": cells[-1]}


def relevant_by_query(judgements: Iterable[Record]) -> dict[str, set[str]]:
    """Return the ids of each query's relevant papers.

    A paper is relevant if its `relevance` is above 0, or if no judgement has a `relevance`.
    """
    relevant, ungraded, has_grades = defaultdict(set), None, False
    for judgement in judgements:
        fields = {field_name(key): value for key, value in judgement.items() if value is not None}
        query, paper, grade = (
            next((fields[key] for key in keys if key in fields), None) for keys in _COLUMN_ALIASES.values()
        )
        if query is not None and _LITSEARCH_COLUMN in fields:
            if gold := re.findall(r"\d+", str(fields[_LITSEARCH_COLUMN])):
                relevant[str(query)].update(gold)
            continue
        relevance = 1 if grade is None else parse_number(grade)
        if query is None or paper is None or relevance is None:
            raise PsError(f"{describe(judgement)}: a judgement needs `query`, `id` and a number in any `relevance`.")
        if grade is not None:
            has_grades = True
        elif ungraded is None:
            ungraded = judgement
        if relevance > 0:
            relevant[str(query)].add(str(paper))
    if ungraded and has_grades:
        raise PsError(f"{describe(ungraded)} has no `relevance`, and others have. Fill it in, or remove the row.")
    return dict(relevant)
