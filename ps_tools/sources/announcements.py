"""Follow arXiv's announcements through OAI-PMH, and list each new paper once.

That interface lists every record that changed, so replacements and journal references come too. arXiv gives ids out
in order as it announces papers, which tells the new ones from those.
"""

import re
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from datetime import date, timedelta
from email.utils import parsedate_to_datetime
from typing import NamedTuple
from xml.etree.ElementTree import Element

from ps_tools.arguments import as_names
from ps_tools.errors import ArgumentError, PsError
from ps_tools.papers.latex.syntax import as_text
from ps_tools.records.fields import Record
from ps_tools.sources.arxiv_client import Arxiv, link_to, scheduled_day, text_in

OAI_URL = "https://oaipmh.arxiv.org"
_OAI = "{http://www.openarchives.org/OAI/2.0/}"
_RAW = "{http://arxiv.org/OAI/arXivRaw/}"
_OWN_GROUPS = ("cs", "econ", "eess", "math", "q-bio", "q-fin", "stat")
# A record may be stamped a weekend before it can be seen.
_OVERLAP = timedelta(4)
# An older paper that is cross-listed only now is no news.
_REMEMBERED = timedelta(90)


@dataclass
class Bookmark:
    categories: list[str]
    since: str
    """The day from which the categories are followed."""
    harvested: str = ""
    """The day of the last whole harvest, by arXiv's clock."""
    floor: str = ""
    """An id that was announced before `since`, so that every new paper's is higher."""
    seen: list[str] = field(default_factory=list)
    format_version: int = 1


class _Listed(NamedTuple):
    paper: Record
    scheduled: str
    changed: str


def category_names(categories: str | Iterable[str]) -> list[str]:
    names = set()
    for typed in as_names(categories if isinstance(categories, str) else list(categories)):
        if not (found := re.fullmatch(r"([a-z-]+)(?:\.([a-z-]+))?", typed.lower())):
            raise PsError(f"{typed!r} is no arXiv category. Give one such as cs.LG.")
        archive, subject = found.groups("")
        names.add(f"{archive}.{subject.upper() if len(subject) == 2 else subject}".rstrip("."))
    if not names:
        raise ArgumentError("name a category, such as cs.LG.")
    return sorted(names)


def _listed(record: Element) -> _Listed | None:
    raw = record.find(f"{_OAI}metadata/{_RAW}arXivRaw")
    if raw is None or not re.fullmatch(r"\d{4}\.\d{4,5}", name := text_in(raw, "id", _RAW)):
        return None
    dates = [parsedate_to_datetime(text_in(version, "date", _RAW)) for version in raw.findall(f"{_RAW}version")]
    scheduled = scheduled_day(dates[0]).isoformat()
    changed = text_in(record, f"header/{_OAI}datestamp", _OAI)[:10]
    people = as_text(re.sub(r"\((?:[^()]|\([^()]*\))*\)", "", text_in(raw, "authors", _RAW)))
    paper = {
        "id": name,
        "title": text_in(raw, "title", _RAW),
        "abstract": text_in(raw, "abstract", _RAW),
        "authors": [author.strip() for author in re.split(r",|\band\b", people) if author.strip()],
        "year": dates[-1].year,
        "version": len(dates),
        "comment": text_in(raw, "comments", _RAW),
        "categories": text_in(raw, "categories", _RAW).split(),
        "link": link_to(name),
        "date": changed if len(dates) == 1 else scheduled,
    }
    return _Listed({key: value for key, value in paper.items() if value or key == "abstract"}, scheduled, changed)


def _harvest(arxiv: Arxiv, base_url: str | None, category: str, start: date) -> tuple[list[_Listed], str]:
    """The records that changed from `start` on, and arXiv's date."""
    archive, _, subject = category.partition(".")
    group = archive if archive in _OWN_GROUPS else "physics"
    params = {
        "metadataPrefix": "arXivRaw",
        "from": start.isoformat(),
        "set": f"{group}:{archive}:{subject}".rstrip(":"),
    }
    found: list[_Listed] = []
    today = ""
    while True:
        page = arxiv.ask(f"{(base_url or OAI_URL).rstrip('/')}/oai", {"verb": "ListRecords"} | params)
        error = page.find(f"{_OAI}error")
        if error is not None and error.get("code") != "noRecordsMatch":
            remedy = "Run this again" if "resumptionToken" in params else "Check the category's name"
            raise PsError(f"arXiv refuses to list {category}: {text_in(page, 'error', _OAI).rstrip('.')}. {remedy}.")
        try:
            today = today or date.fromisoformat(text_in(page, "responseDate", _OAI)[:10]).isoformat()
            found += filter(None, map(_listed, page.iter(f"{_OAI}record")))
        except (ValueError, IndexError):
            raise PsError("arXiv's answer is not a list of records. Check `base_url=`, or try again later.") from None
        token = text_in(page, f"ListRecords/{_OAI}resumptionToken", _OAI)
        if not token or token == params.get("resumptionToken"):
            return found, today
        params = {"resumptionToken": token}


def announced(bookmark: Bookmark, base_url: str | None = None) -> tuple[list[Record], Bookmark]:
    """The papers that are new since the bookmark, in the order of their ids, and the bookmark after them."""
    start = date.fromisoformat(bookmark.harvested or bookmark.since) - _OVERLAP
    listed: dict[str, _Listed] = {}
    days = []
    with closing(Arxiv(base_url, None)) as arxiv:
        for category in bookmark.categories:
            found, today = _harvest(arxiv, base_url, category, start)
            listed |= {each.paper["id"]: each for each in found}
            days.append(today)
    earlier = (name for name, each in listed.items() if max(each.changed, each.scheduled) < bookmark.since)
    floor = max(bookmark.floor, max(earlier, default=""))
    seen = set(bookmark.seen)
    oldest = f"{start - _REMEMBERED:%y%m}"
    new = [
        each.paper
        for name, each in sorted(listed.items())
        if name not in seen and name > oldest and (each.scheduled >= bookmark.since or "" < floor < name)
    ]
    kept = sorted(name for name in seen.union(paper["id"] for paper in new) if name > oldest)
    return new, Bookmark(bookmark.categories, bookmark.since, min(days), floor or min(kept, default=""), kept)
