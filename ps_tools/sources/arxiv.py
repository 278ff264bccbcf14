"""Fetch arXiv papers by id or by category, as `ps-fetch arxiv` does.

Categories are followed through OAI-PMH, which lists every record that changed, so replacements and journal references
come too. arXiv gives ids out in order as it announces papers, which tells the new ones from those.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from datetime import UTC, date, datetime, timedelta
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Annotated, NamedTuple
from xml.etree.ElementTree import Element

from ps_tools.errors import ArgumentError, PaperError, PsError, arg
from ps_tools.llm.questions import fingerprint
from ps_tools.options.declaring import Option, as_names, operand
from ps_tools.options.shared import MirrorUrl, OutDir
from ps_tools.options.values import Choice, Day, Paths
from ps_tools.papers.latex.syntax import as_text
from ps_tools.papers.typeset import typeset
from ps_tools.progress import alert, step
from ps_tools.records.atomic import atomic_file
from ps_tools.records.fields import Record, fail, lookup
from ps_tools.records.private import state_folder
from ps_tools.records.results import fetches_records
from ps_tools.sources.arxiv_client import Arxiv, link_to, parse_id, scheduled_day, text_in, withdrawn

_IDS_PER_REQUEST = 100
OAI_URL = "https://oaipmh.arxiv.org"
_OAI = "{http://www.openarchives.org/OAI/2.0/}"
_RAW = "{http://arxiv.org/OAI/arXivRaw/}"
_BETWEEN_AUTHORS = re.compile(r",(?!\s*(?:Jr|Sr|II|III|IV)\b\.?\s*(?:,|and\b|$))|\band\b")
_TOP_LEVEL_ARCHIVES = ("cs", "econ", "eess", "math", "q-bio", "q-fin", "stat")
# A record may be stamped a weekend before it can be seen.
_OVERLAP = timedelta(4)
# An older paper that is cross-listed only now is no news.
_REMEMBERED = timedelta(90)


@dataclass
class Bookmark:
    """How far some arXiv categories have been followed."""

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


def _listed(entry: Element) -> _Listed | None:
    raw = entry.find(f"{_OAI}metadata/{_RAW}arXivRaw")
    if raw is None or not re.fullmatch(r"\d{4}\.\d{4,5}", name := text_in(raw, "id", _RAW)):
        return None
    versions = raw.findall(f"{_RAW}version")
    dates = [parsedate_to_datetime(text_in(version, "date", _RAW)) for version in versions]
    scheduled = scheduled_day(dates[0]).isoformat()
    changed = text_in(entry, f"header/{_OAI}datestamp", _OAI)[:10]
    people = as_text(re.sub(r"\((?:[^()]|\([^()]*\))*\)", "", text_in(raw, "authors", _RAW)))
    paper = {
        "id": name,
        "title": typeset(text_in(raw, "title", _RAW)),
        "abstract": typeset(text_in(raw, "abstract", _RAW)),
        "authors": [author.strip() for author in _BETWEEN_AUTHORS.split(people) if author.strip()],
        "year": dates[-1].year,
        "version": len(dates),
        "comment": text_in(raw, "comments", _RAW),
        "categories": text_in(raw, "categories", _RAW).split(),
        "link": link_to(name),
        "date": changed if len(dates) == 1 else scheduled,
    }
    record = {key: value for key, value in paper.items() if value or key == "abstract"}
    if "I" in text_in(versions[-1], "source_type", _RAW):
        record = fail(record, "fetch", withdrawn(name))
    return _Listed(record, scheduled, changed)


def _harvest(arxiv: Arxiv, base_url: str | None, category: str, start: date) -> tuple[list[_Listed], str]:
    """Return a category's records that changed from `start` on, and today's date by arXiv's clock."""
    archive, _, subject = category.partition(".")
    group = archive if archive in _TOP_LEVEL_ARCHIVES else "physics"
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
            raise PsError(
                f"arXiv's answer is not a list of records. Check {arg('base_url')}, or try again later."
            ) from None
        token = text_in(page, f"ListRecords/{_OAI}resumptionToken", _OAI)
        if not token or token == params.get("resumptionToken"):
            return found, today
        params = {"resumptionToken": token}


def announced(bookmark: Bookmark, base_url: str | None = None) -> tuple[list[Record], Bookmark]:
    """Return the papers that are new since the bookmark, sorted by id, and the bookmark after them."""
    start = date.fromisoformat(bookmark.harvested or bookmark.since) - _OVERLAP
    listed: dict[str, _Listed] = {}
    days = []
    with closing(Arxiv(base_url, None)) as arxiv:
        for category in bookmark.categories:
            found, today = _harvest(arxiv, base_url, category, start)
            listed |= {entry.paper["id"]: entry for entry in found}
            days.append(today)
    earlier = (name for name, entry in listed.items() if max(entry.changed, entry.scheduled) < bookmark.since)
    floor = max(bookmark.floor, max(earlier, default=""))
    seen = set(bookmark.seen)
    oldest = f"{start - _REMEMBERED:%y%m}"

    def is_new(name: str, entry: _Listed) -> bool:
        if entry.scheduled >= bookmark.since:
            return True
        if floor:
            return name > floor
        # Moderation held it back: its id, which comes with the announcement, is of this month, and nothing replaced it.
        return entry.paper["version"] == 1 and name[:4] >= f"{date.fromisoformat(bookmark.since):%y%m}"

    new = [
        entry.paper
        for name, entry in sorted(listed.items())
        if name not in seen and name > oldest and is_new(name, entry)
    ]
    kept = sorted(name for name in seen.union(paper["id"] for paper in new) if name > oldest)
    return new, Bookmark(bookmark.categories, bookmark.since, min(days), floor or min(kept, default=""), kept)


@fetches_records
def fetch_arxiv(
    ids: Annotated[
        str | Iterable[str], operand("Ids or addresses, as a list or as one text with spaces or commas between them.")
    ],
    out_dir: OutDir = None,
    *,
    kind: Annotated[
        str | None, operand("Which file to fetch, or None for the metadata alone.", Choice("pdf", "source"))
    ] = "pdf",
    base_url: MirrorUrl = None,
) -> Iterator[Record]:
    """Fetch papers from arXiv, one record for each id, in order."""
    if isinstance(ids, str):
        ids = [word for word in re.findall(r"[^\s,;]+", ids) if word.lower() != "arxiv:"]
    parsed = {"".join(found) if (found := parse_id(typed)) else typed: found for typed in ids}
    names = list(parsed)
    with closing(Arxiv(base_url, out_dir)) as arxiv:
        for start in range(0, len(names), _IDS_PER_REQUEST):
            batch = names[start : start + _IDS_PER_REQUEST]
            asked = [name for name in batch if parsed[name]]
            papers = arxiv.query(id_list=",".join(asked), max_results=len(asked)) if asked else []
            by_id = {
                f"{paper['id']}{version}": paper
                for paper in sorted(papers, key=lambda paper: paper["version"])
                for version in ("", f"v{paper['version']}")
            }
            for done, name in enumerate(batch, start + 1):
                if name in by_id:
                    yield arxiv.with_file(by_id[name] | {"id": name}, kind)
                elif parsed[name]:
                    yield fail(
                        {"id": name}, "fetch", PaperError("not_found", "arXiv has no such paper", "check the id")
                    )
                else:
                    yield fail(
                        {"id": name},
                        "fetch",
                        PaperError("bad_id", "this is no arXiv id", "give one such as 2401.01234, or its address"),
                    )
                step("Fetching", done, len(names))


def _load_bookmark(path: Path, names: Sequence[str]) -> Bookmark | None:
    if not path.exists():
        return None
    try:
        bookmark = Bookmark(**json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise PsError(f"{path} is not a bookmark of ps-fetch. Give {arg('bookmark')} a new file.") from None
    if bookmark.categories != names:
        raise PsError(f"{path} is the bookmark of {', '.join(bookmark.categories)}. Give {arg('bookmark')} a new file.")
    return bookmark


@fetches_records
def fetch_category(
    categories: Annotated[str | Iterable[str], operand("The categories, such as cs.LG.")],
    since: Annotated[
        date | None,
        Option(
            "The first day of announcements, in UTC: a date, today or yesterday. By default, where the last run stopped.",
            Day(),
            group="With --category",
        ),
    ] = None,
    out_dir: OutDir = None,
    *,
    kind: Annotated[
        str | None, operand("Which file to fetch, or None for the metadata alone.", Choice("pdf", "source"))
    ] = "pdf",
    bookmark: Annotated[
        str | Path | None,
        Option(
            "The file that remembers where a run stopped. By default, in the user's state folder.",
            Paths.NEW_FILE,
            group="With --category",
        ),
    ] = None,
    base_url: MirrorUrl = None,
) -> Iterator[Record]:
    """Fetch the papers that arXiv categories have announced, with cross-lists and without replacements."""
    if since is not None and not isinstance(since, date):
        raise ArgumentError(f"{arg('since')} is {since!r}, and must be a datetime.date.")
    names = category_names(categories)
    path = Path(bookmark or state_folder("arxiv") / f"{fingerprint(names, base_url)}.json")
    last = _load_bookmark(path, names)
    start = last if last and not since else Bookmark(names, f"{since or _last_working_day():%Y-%m-%d}")
    papers, after = announced(start, base_url)
    with closing(Arxiv(base_url, out_dir)) as arxiv:
        for done, paper in enumerate(papers, 1):
            record = arxiv.with_file(paper, kind)
            if lookup(record, "error.code") == "not_ready":
                after.seen.remove(paper["id"])
            yield record
            step("Fetching", done, len(papers))
    if not papers:
        alert(f"arXiv has announced nothing new in {', '.join(names)} since {start.harvested or start.since}")
    # Only a run that gave all its papers counts, and a look back does not move a daily job's place.
    if not (last and since):
        with atomic_file(path) as file:
            file.write(json.dumps(asdict(after)).encode())


def _last_working_day() -> date:
    today = datetime.now(UTC).date()
    return today - timedelta(max(0, today.weekday() - 4))
