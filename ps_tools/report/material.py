"""Records of any kind, reduced to what a site may show. Authors, and full texts but for drafts, get no further."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ps_tools.errors import PsError
from ps_tools.papers.marks import authors_of, is_clean
from ps_tools.papers.people import people_of
from ps_tools.papers.render import IMAGE_VIEWS, cleaned_summary
from ps_tools.papers.rules.masking import masked, masked_title
from ps_tools.progress import log
from ps_tools.records.fields import (
    AS_READ,
    RATING_FIELDS,
    SCORED_FIELDS,
    VERDICT_FIELDS,
    Record,
    describe,
    has_failed,
    listed,
    lookup,
    parse_decision,
    parse_number,
    place_of,
    without,
    year_of,
)
from ps_tools.records.identity import IdMatcher
from ps_tools.records.labels import Skipped, number_in
from ps_tools.report.review_pages import shown_review
from ps_tools.report.typeset import printable, typeset
from ps_tools.sources.arxiv_client import link_to, parse_id

_RATED = (*RATING_FIELDS, "by_precision", "group", "warnings")
_ORDERED = (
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
_LONGEST_ABSTRACT = 6000
_LINK = re.compile(r"https?://[^\s<>\"'()\\\x00-\x1f]{1,500}")
_FOLDERS = re.compile(r"(?:\b[A-Z]:|~|\.\.?)?[/\\]?(?:[^\s/\\“]+[/\\])+")
_SCORED = (*SCORED_FIELDS, "draft", "draft_of")


@dataclass
class Material:
    known: dict[str, Record] = field(default_factory=lambda: defaultdict(dict))
    """By id: its title, venue, year, date, link, decision and rating."""
    ratings: list[Record] = field(default_factory=list)
    orderings: list[Record] = field(default_factory=list)
    scores: list[Record] = field(default_factory=list)
    verdicts: list[Record] = field(default_factory=list)
    """Of prompted models with no calibration. They have no chance to list, and can still be measured."""
    reviews: list[Record] = field(default_factory=list)
    authorships: list[Record] = field(default_factory=list)
    """Only to count submissions."""
    abstracts: dict[str, Record] = field(default_factory=dict)
    """As they came, with the authors whom they must not name."""
    drafts: list[Record] = field(default_factory=list)
    """Of ps-history. Their anonymized texts are kept to show what changed, unless abstracts are not shown."""
    failures: list[Record] = field(default_factory=list)
    checksums: dict[str, str] = field(default_factory=dict)
    """The file of ratings that each is of."""
    skipped: Skipped = field(default_factory=Skipped)

    def title_of(self, name: str) -> str:
        return str(self.known[name].get("title") or f"Untitled ({short_id(name)})")

    def truth_of(self, name: str) -> Record:
        known = self.known[name]
        return {"id": name} | {key: known[key] for key in ("venue", "year", "decision", "rating") if key in known}

    def details_of(self, name: str) -> Record:
        paper = self.abstracts.get(name, {})
        abstract = cleaned_summary(paper).get("abstract", paper["abstract"]) if paper else ""
        return {"abstract": typeset(abstract or ""), "link": self.known[name].get("link")}

    def left_out(self) -> list[Record]:
        """What failed, and then the papers that were named and have no result."""
        shown = {each["id"] for each in (*self.ratings, *self.scores, *self.verdicts, *self.reviews, *self.failures)}
        shown.update(str(name) for ordering in self.orderings for name in listed(ordering, "ranking"))
        unrated = dict.fromkeys(each["id"] for each in self.authorships if each["id"] not in shown)
        causes = self.failures + [{"id": name, "cause": "it is in --papers, and has no result"} for name in unrated]
        return [each | {"id": short_id(each["id"]), "title": self.known[each["id"]].get("title")} for each in causes]


def short_id(name: str) -> str:
    """A file's folders may name its owner. An old arXiv id is no path."""
    return name if re.fullmatch(r"[a-z-]+/\d{7}(?:v\d+)?", name) else re.split(r"[/\\]", name.rstrip("/\\"))[-1]


def gather(records: Iterable[Record], papers: Iterable[Record], *, abstracts: bool = True) -> Material:
    material = Material()
    skipped = material.skipped
    digests: dict[str, Any] = defaultdict(hashlib.sha256)
    for number, record in enumerate(records, 1):
        if has_failed(record):
            _add_failure(material, record, number)
            material.drafts += _drafts(record, material.failures[-1]["id"], material.failures[-1]["cause"], False)
            continue
        if record.get("ranking") is not None:
            _add_ordering(material, record)
            continue
        name = str(record.get("id") if record.get("id") is not None else f"paper {number}")
        _learn(material, name, record, abstracts)
        material.drafts += _drafts(record, name, "", abstracts)
        is_rated, is_scored = (
            record.get("theta") is not None,
            any(record.get(key) is not None for key in ("log_odds", "p_accept", "p_calibrated")),
        )
        if is_rated:
            material.ratings.append(_kept(record, name, _RATED))
            file = place_of(record).rpartition(":")[0] or "stdin"
            digests[file].update(json.dumps(without(record, [AS_READ])).encode() + b"\n")
        if is_scored:
            material.scores.append(_score(record, name))
        if is_reviewed := isinstance(record.get("review"), dict):
            material.reviews.append(shown_review(record) | {"id": name})
        if not is_scored and any(record.get(key) is not None for key in VERDICT_FIELDS):
            material.verdicts.append(_score(record, name))
        elif not (is_rated or is_scored or is_reviewed):
            skipped.add("with no score or rating")
    rated, matched = (
        set(material.known) | {str(name) for ordering in material.orderings for name in listed(ordering, "ranking")},
        None,
    )
    ids = IdMatcher(rated)
    for paper in papers:
        name = ids.find(paper.get("id")) or str(paper.get("id"))
        matched = matched or name in rated
        _learn(material, name, paper, abstracts, overrules=True)
        material.authorships.append({"id": name} | {key: paper.get(key) for key in ("authors", "author_ids")})
    if not {"accept", "reject"} <= {material.known[each["id"]].get("decision") for each in material.verdicts}:
        for _ in material.verdicts:
            skipped.add("with a prompted rating, and neither a calibration nor decisions to measure it by")
        material.verdicts.clear()
    if matched is False and rated:
        log.warning("`papers=` has none of the input's ids")
    for label, digest in digests.items():
        # A file's own, which is the `ratings_sha256` that newcomers are given.
        own = hashlib.sha256(Path(label).read_bytes()) if label != "stdin" and Path(label).is_file() else digest
        material.checksums[own.hexdigest()] = label
    return material


def _kept(record: Record, name: str, keys: Iterable[str]) -> Record:
    return {"id": name} | {key: record[key] for key in (*keys, AS_READ) if record.get(key) is not None}


def _drafts(record: Record, name: str, error: str, with_text: bool) -> list[Record]:
    if (number := parse_number(record.get("draft_number"))) is None:
        return []
    message = masked(printable(str(record.get("draft_message") or ""))[:300], people_of(record))
    draft = {
        "id": name,
        "of": str(record.get("draft_of")),
        "number": number,
        "label": str(record.get("draft") or name)[:80],
    }
    return [
        draft
        | {"message": message, "error": error, "text": record["text"] if with_text and is_clean(record, "text") else ""}
    ]


def _add_failure(material: Material, record: Record, number: int) -> None:
    material.skipped.add("failed")
    name = str(record.get("id") if record.get("id") is not None else f"record {number}")
    if "round" in record:
        name = f"round {record['round']} of {short_id(str(record.get('judge')))}"
    if "shown" in record:
        _add_ordering(material, without(record, ["ranking"]))
    _learn(material, name, record, False)
    cause = str(lookup(record, "error.message") or lookup(record, "error.code") or record["error"])[:400]
    for path in (record.get(key) for key in ("pdf", "source", "id")):
        cause = cause.replace(path, short_id(path)) if isinstance(path, str) and path else cause
    material.failures.append({"id": name, "cause": printable(masked(_FOLDERS.sub("", cause), authors_of(record)))})


def _link_of(name: str, record: Record) -> str | None:
    given = (record.get(key) for key in ("link", "url", "forum", "pdf"))
    if link := next((each for each in given if isinstance(each, str) and _LINK.fullmatch(each)), None):
        return link
    return link_to("".join(found)) if (found := parse_id(name)) else None


def _add_ordering(material: Material, record: Record) -> None:
    material.orderings.append(_kept(record, "", _ORDERED))
    del material.orderings[-1]["id"]
    for name, title in (record["titles"] if isinstance(record.get("titles"), dict) else {}).items():
        _learn(material, name, {"title": title}, False)


def _learn(material: Material, name: str, record: Record, with_abstract: bool, *, overrules: bool = False) -> None:
    accepted = parse_decision(record.get("decision"))
    typed = masked_title(printable(str(record.get("title") or ""))[:400], authors_of(record))[:300]
    title = typeset(typed)
    if with_abstract and isinstance(record.get("abstract"), str) and (overrules or name not in material.abstracts):
        material.abstracts[name] = {"abstract": record["abstract"][:_LONGEST_ABSTRACT], "authors": authors_of(record)}
    facts = {
        "title": title or None,
        "typed_title": typed if typed != title else None,
        "link": _link_of(name, record) if len(record) > 1 else None,
        "date": printable(str(record.get("date") or ""))[:10] or None,
        "venue": record.get("venue") and str(record["venue"])[:40],
        "year": year_of(record),
        "decision": None if accepted is None else "accept" if accepted else "reject",
        "rating": number_in(record, "rating"),
    }
    facts = {key: value for key, value in facts.items() if value is not None}
    material.known[name] = material.known[name] | facts if overrules else facts | material.known[name]


def _score(record: Record, name: str) -> Record:
    score = _kept(record, name, _SCORED) | {"model": str(record.get("model") or "an unnamed model")}
    # A model without a card is named as it was typed. A hub name has one slash.
    if score["model"].count("/") > 1 or "\\" in score["model"]:
        score["model"] = short_id(score["model"])
    for key in ("log_odds", "p_accept", "p_calibrated", "base_rate"):
        score[key] = number = number_in(record, key)
        if key != "log_odds" and number is not None and not 0 <= number <= 1:
            raise PsError(f"{describe(record)}: `{key}` is {number:g}, but a probability lies between 0 and 1.")
    score |= {key: number_in(record, key) for key in VERDICT_FIELDS}
    score["warnings"] = [str(warning)[:300] for warning in listed(record, "warnings")]
    score["words"] = parse_number(record["found"].get("words")) if isinstance(record.get("found"), dict) else None
    score["images"] = {view: list(map(str, listed(record, view))) for view in IMAGE_VIEWS if is_clean(record, view)}
    # To draw the anonymized pages from, if there are none yet.
    score["original"] = {"pdf": record.get("pdf"), "authors": authors_of(record)}
    return score
