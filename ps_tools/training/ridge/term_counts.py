"""Labelled papers as a matrix of term counts, without holding their texts in memory."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat

import numpy as np
from scipy.sparse import csr_array

from ps_tools.errors import PsError, arg
from ps_tools.models.linear.weights import Features
from ps_tools.models.scorer import Paper
from ps_tools.papers.render import has_body, with_view
from ps_tools.papers.same_paper import PaperIndex, fingerprints_of
from ps_tools.parallel.mapping import map_records
from ps_tools.records.fields import Record, edition_of, has_failed, lookup
from ps_tools.records.labels import Skipped, labelled, number_in
from ps_tools.records.spool import Spool
from ps_tools.stats import Bools, Floats, Ints
from ps_tools.training.ridge.cells import cells_of
from ps_tools.training.screening import NAME_FIELD, Screen
from ps_tools.training.truth import label_of, seeded_draw, split_of

MAX_TERMS = 60_000
MIN_PAPERS_PER_TERM = 3
# Past this many distinct terms, the rarest are forgotten so that memory stays bounded.
_TERMS_IN_MEMORY = 4_000_000


@dataclass(frozen=True)
class HoldOut:
    """A seeded share of one year's papers, kept out of training and measured afterwards."""

    year: int
    share: float


@dataclass(frozen=True)
class Corpus:
    """The papers' labels and features, a row for each, in a seeded order that does not depend on the input's."""

    labels: list[Record]
    """Each paper's id, venue, year, decision and rating."""
    parts: np.ndarray
    """`train`, `validation` or `held_out`."""
    accepted: Bools
    ratings: Floats
    years: Ints
    """Each paper's year, or 0 if it has none."""
    editions: Ints
    leaky: Bools
    """Whether the paper may show its decision, so that only its rating can be learned from."""
    origins: list[str]
    cells: Ints
    fingerprints: list[list[str]]
    summaries: list[Paper]
    terms: list[str]
    counts: csr_array
    probe_names: list[str]
    probe: Floats
    word_counts: Ints


def read_corpus(
    sources: Sequence[tuple[Iterable[Record], bool]],
    view: str,
    skipped: Skipped,
    screen: Screen,
    *,
    hold_out: HoldOut | None = None,
    seed: int = 42,
    jobs: int | None = None,
) -> Corpus:
    """Read labelled papers into a `Corpus`.

    Each source is a pair of its records and whether their decisions leak. Only the first source is audited.
    """
    papers: list[Record] = []
    papers_with: Counter[str] = Counter()
    seen: dict[str, Record] = {}
    waiting = Spool()
    for paper in _read_features(sources, view, skipped, screen, jobs):
        if (twin := seen.get(paper["content"])) is not None:
            if twin["split"] != paper["split"]:
                raise PsError(
                    f"{paper['name']} is in both train and validation, as {twin['name']} too. Keep it in one."
                )
            skipped.add("repeated")
            continue
        seen[paper["content"]] = paper
        paper["draw"] = seeded_draw(seed, paper["label"].get("id") or paper["content"])
        is_held = hold_out and paper["label"].get("year") == hold_out.year and paper["draw"] < hold_out.share
        paper["part"] = "held_out" if is_held else paper["split"]
        terms = paper.pop("terms")
        if paper["part"] == "train":
            papers_with.update(terms.keys())
            if len(papers_with) > _TERMS_IN_MEMORY:
                papers_with = Counter(dict(papers_with.most_common(_TERMS_IN_MEMORY // 4)))
        waiting.append(terms)
        papers.append(paper)
    common = sorted((-count, term) for term, count in papers_with.items() if count >= MIN_PAPERS_PER_TERM)
    vocabulary = sorted(term for _, term in common[:MAX_TERMS])
    counts = _count_matrix(waiting, vocabulary)
    order = sorted(_kept_indices(papers, skipped), key=lambda index: papers[index]["draw"])
    papers = [papers[index] for index in order]
    labels = [paper["label"] for paper in papers]
    accepted = np.array([label["decision"] == "accept" for label in labels], dtype=bool)
    editions = np.unique([edition_of(label) for label in labels], return_inverse=True)[1]
    leaky = np.array([paper["leaky"] for paper in papers], dtype=bool)
    origins = [paper["origin"] for paper in papers]
    return Corpus(
        labels,
        np.array([paper["part"] for paper in papers], dtype=str),
        accepted,
        np.array([label.get("rating", np.nan) for label in labels], dtype=float),
        np.array([label.get("year", 0) for label in labels], dtype=np.int64),
        editions,
        leaky,
        origins,
        cells_of(editions, accepted, leaky, origins),
        [list(paper["fingerprints"]) for paper in papers],
        [Paper(*paper["summary"]) for paper in papers],
        vocabulary,
        counts[order],
        list(papers[0]["probe"]) if papers else [],
        np.array([list(paper["probe"].values()) for paper in papers], dtype=float),
        np.array([paper["words"] for paper in papers], dtype=np.int64),
    )


def _kept_indices(papers: list[Record], skipped: Skipped) -> Iterator[int]:
    """Yield the index of each paper, except held-out papers that have another version in training."""
    trained = PaperIndex(
        (index, paper["fingerprints"]) for index, paper in enumerate(papers) if paper["part"] == "train"
    )
    for index, paper in enumerate(papers):
        if paper["part"] == "held_out" and any(map(trained.papers_with, paper["fingerprints"])):
            skipped.add("held out, with another version in training")
        else:
            yield index


def _read_features(
    sources: Sequence[tuple[Iterable[Record], bool]], view: str, skipped: Skipped, screen: Screen, jobs: int | None
) -> Iterator[Record]:
    for number, (records, is_leaky) in enumerate(sources):
        usable = _usable(screen.register(records, audited=number == 0), view, is_leaky, skipped)
        for paper in map_records(partial(_with_features, view), usable, "train", jobs=jobs, isolate=has_body):
            if number == 0:
                screen.add_findings(paper)
            if has_failed(paper):
                skipped.add(f"that could not be read ({paper['error']['code']})")
                continue
            screen.add_fingerprints(paper["fingerprints"], paper["name"], paper["split"])
            yield paper | {"leaky": is_leaky}


def _usable(records: Iterable[Record], view: str, is_leaky: bool, skipped: Skipped) -> Iterator[Record]:
    def without_test() -> Iterator[Record]:
        for record in records:
            if split_of(record) == "test":
                skipped.add("in the test split")
            else:
                yield record

    for record, _ in labelled(without_test(), skipped):
        if number_in(record, "rating") is None and is_leaky:
            skipped.add("whose decision leaks and that have no `rating`")
        elif view == "text" and not has_body(record):
            skipped.add(f"without a `text` or `pdf` (for abstracts, use {arg('view', 'abstract')})")
        else:
            yield record


def _with_features(view: str, record: Record) -> Record:
    viewed = with_view(record)
    paper = Paper.shown(viewed)
    features = Features.of(paper, view)
    return {
        "name": record[NAME_FIELD],
        "label": label_of(record),
        "decision": record["decision"],
        "found": viewed.get("found"),
        "split": split_of(record),
        "origin": str(lookup(record, "origin") or "").strip().lower(),
        "fingerprints": fingerprints_of(viewed),
        "summary": [paper.title, paper.abstract] if view == "text" else ["", ""],
        "content": hashlib.sha256(features.prose.text.encode(errors="replace")).hexdigest()[:20],
        "terms": dict(features.prose.terms),
        "probe": features.probe,
        "words": len(features.prose.words),
    }


def _count_matrix(papers: Iterable[dict[str, int]], vocabulary: list[str]) -> csr_array:
    column_of = {term: column for column, term in enumerate(vocabulary)}
    columns, counts, ends = [np.empty(0, np.int32)], [np.empty(0, np.float32)], [0]
    for terms in papers:
        term_columns = np.fromiter(map(column_of.get, terms, repeat(-1)), np.int32, len(terms))
        columns.append(term_columns[term_columns >= 0])
        counts.append(np.fromiter(terms.values(), np.float32, len(terms))[term_columns >= 0])
        ends.append(ends[-1] + len(columns[-1]))
    return csr_array((np.concatenate(counts), np.concatenate(columns), ends), shape=(len(ends) - 1, len(vocabulary)))
