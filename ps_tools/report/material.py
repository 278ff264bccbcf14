"""Reduce records of any kind to what a site may show. The pages get no authors, and full texts only of drafts."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from ps_tools.errors import PsError, arg
from ps_tools.papers.aliases import alias, has_words, is_file_name, may_identify, names_someone, without_folders
from ps_tools.papers.identity.detector import masked, masked_title
from ps_tools.papers.marks import is_clean
from ps_tools.papers.people import anonymous_message, people_of, title_pages
from ps_tools.papers.render import IMAGE_VIEWS, cleaned_summary
from ps_tools.papers.typeset import printable, typeset
from ps_tools.progress import log
from ps_tools.records.fields import (
    AS_READ,
    EXPECTED_RATING_FIELDS,
    RANGE_FIELDS,
    RATING_FIELDS,
    SCORED_FIELDS,
    VERDICT_FIELDS,
    Record,
    describe,
    file_of,
    has_failed,
    listed,
    lookup,
    parse_decision,
    parse_number,
    without,
    year_of,
)
from ps_tools.records.identity import IdMatcher
from ps_tools.records.joining import TRUTH_FIELDS, JoinedPapers
from ps_tools.records.labels import Skipped, is_flagged, number_in, withhold_if_doubted
from ps_tools.records.people import CONTACTS, names_of, with_people
from ps_tools.records.spool import Spool
from ps_tools.records.warning_codes import read_warning
from ps_tools.report.review_pages import shown_review
from ps_tools.sources.arxiv_client import link_to, parse_id

_KEPT_OF_RATING = (*RATING_FIELDS, "by_precision", "group", "warnings")
_KEPT_OF_ORDERING = (
    "ranking",
    "shown",
    "positions",
    "judge",
    "judge_setting",
    "prompt",
    "tournament",
    "batch",
    "schedule",
    "cost",
)
MAX_UNEXPLAINED = 100
"""With more scores than this, only the explained and the reviewed papers get a page."""
_MAX_ABSTRACT_CHARACTERS = 6000
_OTHER_DECISION = "neither accept nor reject"
_LINK = re.compile(r"https?://[^\s<>\"'()\\\x00-\x1f]{1,500}")
_LINK_FIELDS = ("link", "url", "forum", "pdf")
_KEPT_OF_SCORE = (*SCORED_FIELDS, "draft", "draft_of")


@dataclass
class Material:
    """Everything that a site is built from, sorted by kind."""

    facts: dict[str, Record] = field(default_factory=lambda: defaultdict(dict))
    """Each paper's title, venue, year, date, link, decision and rating, by id."""
    ratings: list[Record] = field(default_factory=list)
    orderings: list[Record] = field(default_factory=list)
    scores: list[Record] = field(default_factory=list)
    verdicts: list[Record] = field(default_factory=list)
    """Prompted models' uncalibrated verdicts. They have no probability to list, but can be measured against decisions."""
    reviews: list[Record] = field(default_factory=list)
    authorships: list[Record] = field(default_factory=list)
    """Each paper's authors and the `files` that list it, which serve only to count submissions."""
    abstracts: dict[str, Record] = field(default_factory=dict)
    """The abstracts by id. One that is not anonymized yet comes with the `authors` to remove from it."""
    drafts: list[Record] = field(default_factory=list)
    """The drafts from ps-history. Their anonymized texts are kept to show what changed, unless abstracts are not shown."""
    failures: list[Record] = field(default_factory=list)
    aliases: dict[str, str] = field(default_factory=dict)
    """The neutral id that is shown in the place of each id that may name someone."""
    namesakes: dict[str, str] = field(default_factory=dict)
    """The id that is shown for each later paper that came with an earlier one's id."""
    checksums: dict[str, str] = field(default_factory=dict)
    """The name of each file of ratings, by its SHA-256."""
    skipped: Skipped = field(default_factory=Skipped)
    is_public: bool = False
    """Whether the papers are published, so that their titles and abstracts are shown as they are."""

    def shown_id(self, name: str) -> str:
        """Return an id as the site shows it. A file's folders may name its owner, and so may its name."""
        return self.namesakes.get(name) or self.aliases.get(name) or without_folders(name)

    def title_of(self, name: str) -> str:
        return str(self.facts[name].get("title") or f"Untitled ({self.shown_id(name)})")

    def truth_of(self, name: str) -> Record:
        """Return a paper's id, and what is known of the fields that ps-eval measures against."""
        facts = self.facts[name]
        return {"id": name} | {key: facts[key] for key in TRUTH_FIELDS if key in facts}

    def details_of(self, name: str) -> Record:
        """Return a paper's anonymized abstract and its link."""
        paper = self.abstracts.get(name, {})
        abstract = cleaned_summary(paper).get("abstract") if "authors" in paper else paper.get("abstract")
        return {"abstract": typeset(abstract or ""), "link": self.facts[name].get("link")}

    def left_out(self) -> list[Record]:
        """List the failures, and then the papers of `--papers` that have no result."""
        shown = {
            record["id"] for record in (*self.ratings, *self.scores, *self.verdicts, *self.reviews, *self.failures)
        }
        shown.update(str(name) for ordering in self.orderings for name in listed(ordering, "ranking"))
        unrated = dict.fromkeys(record["id"] for record in self.authorships if record["id"] not in shown)
        causes = self.failures + [{"id": name, "cause": "it is in --papers, and has no result"} for name in unrated]
        return [
            record | {"id": self.shown_id(record["id"]), "title": self.facts[record["id"]].get("title")}
            for record in causes
        ]


def gather(
    records: Iterable[Record], papers: Iterable[Record], *, abstracts: bool = True, is_public: bool = False
) -> Material:
    """Reduce the records, and what `papers` says of them, to a site's material."""
    records = Spool(records)
    files: dict[str, set[str]] = defaultdict(set)
    joined = _joined_papers(records, _noting_files(papers, files), abstracts)
    people = _people_by_id(joined, records)
    material = Material(aliases=_aliases(records, joined, people), is_public=is_public)
    skipped = material.skipped
    texts: dict[str, list[object]] = {}
    digests: dict[str, Any] = defaultdict(hashlib.sha256)
    for number, original in enumerate(records, 1):
        record = with_people(original, people.get(str(original.get("id")), ()))
        if has_failed(record):
            _add_failure(material, record, number, people)
            material.drafts += _drafts(record, material.failures[-1]["id"], material.failures[-1]["cause"], False)
            continue
        if record.get("ranking") is not None:
            _add_ordering(material, record, people)
            continue
        name = str(record.get("id") if record.get("id") is not None else f"paper {number}")
        name = _distinct_name(material, name, record, texts)
        _add_facts(material, name, record, abstracts)
        material.drafts += _drafts(record, name, "", abstracts)
        is_rated = record.get("theta") is not None
        is_scored = any(record.get(key) is not None for key in ("log_odds", "p_accept", "p_calibrated"))
        if is_rated:
            material.ratings.append(_kept(record | {"warnings": _warnings(record) or None}, name, _KEPT_OF_RATING))
            digests[file_of(record) or "stdin"].update(json.dumps(without(original, [AS_READ])).encode() + b"\n")
        if is_scored:
            material.scores.append(_score(record, name))
            if record.get("explanation") or len(material.scores) <= MAX_UNEXPLAINED:
                material.scores[-1]["paper"] = _paper_of(record) if abstracts else {}
        if is_reviewed := isinstance(record.get("review"), dict):
            material.reviews.append(shown_review(record) | {"id": name})
        if not is_scored and any(record.get(key) is not None for key in VERDICT_FIELDS):
            material.verdicts.append(_score(record, name))
        elif not (is_rated or is_scored or is_reviewed):
            skipped.add("with no score or rating")
    for name, paper in joined.items():
        _add_facts(material, name, with_people(paper, people.get(name, ())), abstracts, overrules=True)
        material.authorships.append(
            {"id": name} | {key: paper.get(key) for key in ("authors", "author_ids")} | {"files": files[paper["id"]]}
        )
    if not {"accept", "reject"} <= {material.facts[verdict["id"]].get("decision") for verdict in material.verdicts}:
        for _ in material.verdicts:
            skipped.add("with a prompted rating, and neither a calibration nor decisions to measure it by")
        material.verdicts.clear()
    for label, digest in digests.items():
        # Hash the file itself if there is one, since that is the newcomers' `ratings_sha256`.
        file_hash = hashlib.sha256(Path(label).read_bytes()) if label != "stdin" and Path(label).is_file() else digest
        material.checksums[file_hash.hexdigest()] = label
    return material


def _noting_files(papers: Iterable[Record], files: dict[str, set[str]]) -> Iterator[Record]:
    """Yield the papers, and add to `files` the file that lists each id."""
    for paper in papers:
        files[str(paper.get("id"))].add(file_of(paper))
        yield paper


def _ids_in(record: Record) -> list[str]:
    return [str(name) for name in listed(record, "ranking") or listed(record, "id")]


def _joined_papers(records: Iterable[Record], papers: Iterable[Record], abstracts: bool) -> dict[str, Record]:
    """Return one record for each of the papers, by its id as the results spell it."""
    facts = (*TRUTH_FIELDS, "title", *(["abstract"] if abstracts else []))
    joined = JoinedPapers(papers, facts, ("date", *_LINK_FIELDS)).by_id
    result_ids = {name for record in records for name in _ids_in(record)} if joined else set()
    ids = IdMatcher(result_ids)
    renamed = {ids.find(name) or name: paper for name, paper in joined.items()}
    if result_ids and result_ids.isdisjoint(renamed):
        log.warning(f"{arg('papers')} has none of the input's ids")
    return renamed


def _people_by_id(joined: dict[str, Record], records: Iterable[Record]) -> dict[str, list[str]]:
    """Gather each paper's people from all its records, before any of its text is read."""
    named = (record for record in records if record.get("id") is not None)
    everyone = JoinedPapers(chain(named, (paper | {"id": name} for name, paper in joined.items())))
    return {name: names_of(paper) for name, paper in everyone.by_id.items()}


def _aliases(records: Iterable[Record], joined: dict[str, Record], people: dict[str, list[str]]) -> dict[str, str]:
    """Return an alias for each id that may name someone. A file's title page is read if its name has words."""
    files: dict[str, Record] = {}
    ids = set(joined)
    for record in chain(records, joined.values()):
        for name in _ids_in(record):
            ids.add(name)
            if is_file_name(name, record) and has_words(without_folders(name)):
                files[name] = files.get(name, {}) | {key: record[key] for key in ("pdf", "source") if key in record}
    bylines = {name: page.get("people", []) for name, page in zip(files, title_pages(files.values()), strict=True)}
    return {
        name: alias(name)
        for name in sorted(ids)
        if may_identify(without_folders(name), [*people.get(name, ()), *bylines.get(name, ())], is_file=name in files)
    }


def _kept(record: Record, name: str, keys: Iterable[str]) -> Record:
    return {"id": name} | {key: record[key] for key in (*keys, AS_READ) if record.get(key) is not None}


def _warnings(record: Record) -> list[str]:
    """Return a record's warnings with names masked in their details."""
    warnings = map(read_warning, listed(record, "warnings"))
    return [code.sentence(masked(detail, names_of(record))[:300]) for code, detail in warnings]


def _drafts(record: Record, name: str, error: str, with_text: bool) -> list[Record]:
    """Return a record of ps-history as a list of one draft, and any other record as an empty list."""
    if (number := parse_number(record.get("draft_number"))) is None:
        return []
    message = masked(printable(str(record.get("draft_message") or ""))[:300], people_of(record))
    draft = {
        "id": name,
        "of": str(record.get("draft_of")),
        "number": number,
        "label": str(record.get("draft") or name)[:80],
    }
    return [draft | {"message": message, "error": error, "paper": _paper_of(record) if with_text else {}}]


def _paper_of(record: Record) -> Record:
    """Return the fields by which a draft is compared with another: its anonymized text, its files and its people."""
    kept = ("text", "pdf", "source", "anonymized", "digests", "derived", "rules_version", "authors", CONTACTS)
    return {name: record[name] for name in kept if name in record} if is_clean(record, "text") else {}


def _distinct_name(material: Material, name: str, record: Record, texts: dict[str, list[object]]) -> str:
    """Return an id of its own for a text whose id another text has, as every paper in a file main.pdf does."""
    if not (digest := lookup(record, "digests.text")) or record.get("theta") is not None:
        return name
    if digest not in texts.setdefault(name, []):
        texts[name].append(digest)
    if not (earlier := texts[name].index(digest)):
        return name
    material.namesakes[distinct := f"{name} ({earlier + 1})"] = f"{material.shown_id(name)} ({earlier + 1})"
    return distinct


def _add_failure(material: Material, record: Record, number: int, people: dict[str, list[str]]) -> None:
    material.skipped.add("failed")
    name = str(record.get("id") if record.get("id") is not None else f"record {number}")
    if "round" in record:
        name = f"round {record['round']} of {without_folders(str(record.get('judge')))}"
    if "shown" in record:
        _add_ordering(material, without(record, ["ranking"]), people)
    _add_facts(material, name, record, False)
    cause = str(lookup(record, "error.message") or lookup(record, "error.code") or record["error"])[:400]
    material.failures.append({"id": name, "cause": printable(anonymous_message(cause, record, names_of(record)))})


def _link_of(name: str, record: Record) -> str | None:
    """Return the record's first link that names no author, or else its arXiv page if it has an arXiv id."""
    links = (link for key in _LINK_FIELDS if isinstance(link := record.get(key), str) and _LINK.fullmatch(link))
    if link := next((url for url in links if not names_someone(url, names_of(record))), None):
        return link
    return link_to("".join(found)) if (found := parse_id(name)) else None


def _add_ordering(material: Material, record: Record, people: dict[str, list[str]]) -> None:
    material.orderings.append(_kept(record, "", _KEPT_OF_ORDERING))
    del material.orderings[-1]["id"]
    for name, title in (record["titles"] if isinstance(record.get("titles"), dict) else {}).items():
        if "title" not in material.facts[name]:
            _add_facts(material, name, with_people({"title": title}, people.get(name, ())), False)


def _add_facts(material: Material, name: str, record: Record, with_abstract: bool, *, overrules: bool = False) -> None:
    """Store a record's masked title and other facts. Earlier facts win, unless `overrules` is set."""
    accepted, people = parse_decision(record.get("decision")), names_of(record)
    typed = printable(str(record.get("title") or ""))[:400]
    typed = (typed if material.is_public or is_clean(record, "title") else masked_title(typed, people))[:300]
    title = typeset(typed)
    if with_abstract and isinstance(record.get("abstract"), str):
        # One that was anonymized with all of the paper's people known need not be anonymized again.
        is_ready = material.is_public or is_clean(record, "abstract")
        earlier = material.abstracts.get(name)
        if not earlier or ("authors" in earlier and (overrules or is_ready)):
            abstract = {"abstract": record["abstract"][:_MAX_ABSTRACT_CHARACTERS]}
            material.abstracts[name] = abstract if is_ready else abstract | {"authors": people}
    decision = _OTHER_DECISION if accepted is None else "accept" if accepted else "reject"
    facts = {
        "title": title or None,
        "typed_title": typed if typed != title else None,
        "link": _link_of(name, record) if "id" in record else None,
        "date": record.get("date") and printable(masked(str(record["date"])[:200], people))[:10],
        "venue": record.get("venue") and masked(str(record["venue"])[:200], people)[:40],
        "year": year_of(record),
        "decision": decision if str(record.get("decision") or "").strip() or accepted is not None else None,
        "implied_reject": is_flagged(record, "implied_reject") or None,
        "rating": number_in(record, "rating"),
    }
    facts = {key: value for key, value in facts.items() if value is not None}
    material.facts[name] = material.facts[name] | facts if overrules else facts | material.facts[name]


def _score(record: Record, name: str) -> Record:
    """Reduce a scored record to the fields that pages use, and check its probabilities."""
    record = withhold_if_doubted(record)
    score = _kept(record, name, _KEPT_OF_SCORE) | {"model": str(record.get("model") or "an unnamed model")}
    # A model without a card is named as it was typed. A hub name has one slash.
    if score["model"].count("/") > 1 or "\\" in score["model"]:
        score["model"] = without_folders(score["model"])
    for key in ("log_odds", "p_accept", "p_calibrated", *RANGE_FIELDS, "base_rate"):
        score[key] = number = number_in(record, key)
        if key != "log_odds" and number is not None and not 0 <= number <= 1:
            raise PsError(f"{describe(record)}: `{key}` is {number:g}, but a probability lies between 0 and 1.")
    score |= {key: number_in(record, key) for key in (*VERDICT_FIELDS, *EXPECTED_RATING_FIELDS)}
    score["warnings"] = _warnings(record)
    if "draft" in score and names_someone(str(score["draft"]), names_of(record)):
        del score["draft"]
    score["words"] = parse_number(record["found"].get("words")) if isinstance(record.get("found"), dict) else None
    score["images"] = {view: list(map(str, listed(record, view))) for view in IMAGE_VIEWS if is_clean(record, view)}
    # To draw the anonymized pages from, if there are none yet.
    score["original"] = {"pdf": record.get("pdf"), "authors": names_of(record)}
    return score
