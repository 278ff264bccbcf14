"""Choose the papers to judge by a reader's interests, and put the rated ones in reading order."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ps_tools.errors import PsError, arg
from ps_tools.papers.render import render_records
from ps_tools.records.fields import Record, describe, has_failed
from ps_tools.records.inputs import read_papers
from ps_tools.records.text import decode
from ps_tools.search.blend import DEFAULT_WEIGHT
from ps_tools.search.index import searched_text
from ps_tools.search.inputs import hits

_MAX_QUERIES = 200
_MIN_SENTENCE_WORDS = 2
_MAX_PATH_CHARACTERS = 250


def queries_of(interests: Sequence[str | Path]) -> list[str]:
    """Turn interests into search queries. An interest is a sentence, a text file of sentences, or example papers."""
    queries = []
    for interest in interests:
        path = Path(interest).expanduser()
        if len(str(interest)) > _MAX_PATH_CHARACTERS or not path.exists():
            if path.suffix[1:].isalpha() and len(str(interest).split()) < _MIN_SENTENCE_WORDS:
                raise PsError(f"{arg('interests')}: there is no file {interest}.")
            queries.append(str(interest))
        elif path.suffix.lower() in (".txt", ".md", "") and path.is_file():
            queries += decode(path.read_bytes(), str(path)).splitlines()
        else:
            for paper in read_papers(path):
                paper = paper if searched_text(paper) else next(render_records([paper], jobs=1))
                if has_failed(paper):
                    raise PsError(f"{arg('interests')}: {describe(paper)}: {paper['error']['message']}.")
                queries.append(searched_text(paper))
    queries = [query for query in queries if any(map(str.isalnum, query))]
    if interests and not 0 < len(queries) <= _MAX_QUERIES:
        raise PsError(f"{arg('interests')} holds {len(queries):,} sentences or papers. Give from 1 to {_MAX_QUERIES}.")
    return queries


@dataclass(frozen=True)
class Interests:
    """A reader's interests, as search queries."""

    queries: list[str]
    retriever: str
    most: int
    """How many papers of each day's announcement to judge, at most."""

    def with_relevance(self, papers: Sequence[Record], background: Sequence[Record] = ()) -> list[Record]:
        """Add `relevance`, from 0 to 1: a paper's search score over the best paper's, for its nearest interest.

        The `background` papers tell common words from rare ones on a day with few papers.
        """
        if not self.queries or not papers:
            return list(papers)
        corpus = list({paper["id"]: paper for paper in (*background, *papers)}.values())
        best: dict[str, float] = {}
        relevance: dict[str, float] = defaultdict(float)
        for hit in hits(corpus, {text: text for text in self.queries}, self.retriever, len(corpus), None):
            if (top := best.setdefault(hit["query"], hit["score"])) > 0:
                relevance[hit["id"]] = max(relevance[hit["id"]], hit["score"] / top)
        return [paper | {"relevance": round(relevance[paper["id"]], 4)} for paper in papers]

    def marked(self, papers: Sequence[Record], background: Sequence[Record]) -> list[Record]:
        """Add `relevance`, and set `passed_over` on the papers that are not to be judged."""
        if not self.queries:
            return list(papers)
        papers = self.with_relevance(papers, background)
        taken: dict[str, int] = defaultdict(int)
        for paper in sorted(papers, key=lambda paper: -paper["relevance"]):
            taken[paper["date"]] += not has_failed(paper)
            if not paper["relevance"] or taken[paper["date"]] > self.most:
                paper["passed_over"] = True
        return papers


def in_reading_order(rated: Sequence[Record]) -> list[Record]:
    """Rank the papers by a blend of relevance and percentile, or by percentile if there are no interests.

    Relevance has a scale of its own, from 0 to 1. Standardizing it, as ps-rerank does, would blow up a hair's difference.
    """

    def blend(paper: Record) -> tuple[float, float]:
        score = (1 - DEFAULT_WEIGHT) * paper.get("relevance", 0) + DEFAULT_WEIGHT * paper["percentile"] / 100
        return score, paper["theta"]

    return [paper | {"rank": rank} for rank, paper in enumerate(sorted(rated, key=blend, reverse=True), 1)]
