"""Parse arXiv's ids, and query its API and files at the rate that arXiv asks for."""

import gzip
import io
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path
from xml.etree import ElementTree
from zoneinfo import ZoneInfo

from ps_tools.errors import PaperError, PsError, arg
from ps_tools.records.atomic import atomic_file
from ps_tools.records.fields import Record, fail, has_failed
from ps_tools.retries import wait
from ps_tools.sources import folder_for
from ps_tools.sources.web import NotFoundError, Web

ARXIV_URL = "https://export.arxiv.org"
API_SECONDS, FILES_A_BURST, BURST_SECONDS = 3.0, 4, 1.0
# arXiv answers 406, in streaks, when it is busy.
_BUSY = (406,)
_ID = re.compile(
    r"(?:(?:https?://)?(?:(?:\w+\.)?arxiv\.org/(?:abs|pdf|src|e-print|html)/|(?:dx\.)?doi\.org/10\.48550/arxiv\.)|arxiv:\s*)?"
    r"(?:(?P<new>\d\d(?:0[1-9]|1[0-2])\.\d{4,5})|(?P<archive>[a-z-]+)(?:\.[a-z]{2})?/(?P<old>\d{7}))(?P<version>v\d+)?(?:\.pdf)?/?(?:[?#].*)?",
    re.IGNORECASE,
)
_ATOM = "{http://www.w3.org/2005/Atom}"
_ARXIV = "{http://arxiv.org/schemas/atom}"
_WITHDRAWN = re.compile(r"\bwithdrawn\b", re.IGNORECASE)


def parse_id(typed: str) -> tuple[str, str] | None:
    """Parse an arXiv id or address into the bare id and its version, such as `v2` or "". Return None for other text."""
    if not (found := _ID.fullmatch(typed.strip().strip(",;<>\"'"))):
        return None
    # arXiv would refuse all the ids that are asked for with this one. Their numbers have had five digits since 2015.
    if (new := found["new"]) and (new < "0704" or len(new) != 9 + (new >= "1501")):
        return None
    return new or f"{found['archive'].lower()}/{found['old']}", (found["version"] or "").lower()


def full_year(short: int) -> int:
    """Expand the two-digit year of an arXiv id. arXiv began in 1991."""
    return short + (1900 if short > 90 else 2000)


def year_submitted(typed: str) -> int | None:
    found = parse_id(typed)
    return full_year(int(found[0].rpartition("/")[2][:2])) if found else None


def link_to(name: str) -> str:
    return f"https://arxiv.org/abs/{name}"


def scheduled_day(submitted: datetime) -> date:
    """Return the UTC day of the first announcement that could hold a submission. Holidays and moderation delay it.

    A working day's deadline is at 14:00 Eastern time. Its papers come out at 20:00, and Friday's on Sunday.
    """
    deadline = (submitted.astimezone(ZoneInfo("America/New_York")) + timedelta(hours=10)).date()
    while deadline.weekday() > 4:
        deadline += timedelta(1)
    return deadline + timedelta(3 if deadline.weekday() == 4 else 1)


def withdrawn(name: str) -> PaperError:
    return PaperError(
        "withdrawn", "this version was withdrawn, and has no files", f"ask for an earlier one, such as {name}v1"
    )


def is_stub(content: bytes) -> bool:
    """Return whether a source is only the stub that a withdrawal leaves."""
    if content.startswith(b"\x1f\x8b"):
        with suppress(OSError, EOFError):
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(100)
    return content[:100].lstrip().startswith(b"%auto-ignore")


class Arxiv:
    """A rate-limited client for arXiv's API, with a cache of downloaded files."""

    def __init__(self, base_url: str | None, out_dir: str | Path | None) -> None:
        self._url, self._folder = (base_url or ARXIV_URL).rstrip("/"), folder_for(out_dir, "arxiv")
        self._web = Web(API_SECONDS, _BUSY)
        self._next_query, self._files = 0.0, 0

    def close(self) -> None:
        self._web.close()

    def ask(self, url: str, params: Mapping[str, str | int]) -> ElementTree.Element:
        wait(max(0, self._next_query - time.monotonic()))
        try:
            answer = ElementTree.fromstring(self._web.get(url, params, limit=50 * 10**6))
        except ElementTree.ParseError:
            raise PsError(
                f"arXiv's answer is not a feed of papers. Check {arg('base_url')}, or try again later."
            ) from None
        self._next_query = time.monotonic() + API_SECONDS
        return answer

    def query(self, **params: str | int) -> list[Record]:
        entries = self.ask(f"{self._url}/api/query", params).findall(f"{_ATOM}entry")
        if entries and "/api/errors" in text_in(entries[0], "id"):
            raise PsError(f"arXiv refuses the query: {text_in(entries[0], 'summary')}")
        return list(filter(None, map(_record, entries)))

    def with_file(self, record: Record, kind: str | None) -> Record:
        """Return the record with the path of its `pdf` or `source`, downloaded unless it is cached."""
        if kind is None or has_failed(record):
            return record
        try:
            path = self._file(record, kind)
        except PaperError as error:
            return fail(record, "fetch", error)
        return record | {"pdf" if path.suffix == ".pdf" else "source": str(path)}

    def _file(self, record: Record, kind: str) -> Path:
        bare = re.sub(r"v\d+$", "", record["id"])
        name = f"{bare}v{record['version']}"
        pdf, source = (self._folder / f"{name.replace('/', '')}{suffix}" for suffix in (".pdf", ".gz"))
        if (wanted := pdf if kind == "pdf" else source).is_file():
            return wanted
        if (pdf_only := source.with_suffix(".only.pdf")).is_file():
            return pdf_only
        if self._files and self._files % FILES_A_BURST == 0:
            wait(BURST_SECONDS)
        self._files += 1
        try:
            content = self._web.get(f"{self._url}/{'pdf' if kind == 'pdf' else 'src'}/{name}")
        except NotFoundError:
            if _WITHDRAWN.search(f"{record.get('comment')} {record['abstract'][:200]}"):
                raise withdrawn(bare) from None
            raise PaperError(
                "not_found", f"arXiv has no {kind} of this version", "try the other kind, or an earlier version"
            ) from None
        if is_stub(content):
            raise withdrawn(bare)
        if content.startswith(b"%PDF"):
            wanted = pdf if kind == "pdf" else pdf_only
        elif kind == "pdf" or content[:200].lstrip().lower().startswith((b"<!doctype", b"<html")):
            raise PaperError("not_ready", f"arXiv gave a web page in the place of the {kind}", "run this again later")
        elif not content.startswith(b"\x1f\x8b"):
            content = gzip.compress(content, mtime=0)  # the HTTP library has undone arXiv's packing
        with atomic_file(wanted) as file:
            file.write(content)
        return wanted


def text_in(element: ElementTree.Element, name: str, space: str = _ATOM) -> str:
    return " ".join((element.findtext(space + name) or "").split())


def _record(entry: ElementTree.Element) -> Record | None:
    found = parse_id("arxiv.org/abs/" + text_in(entry, "id").partition("/abs/")[2])
    if not found or not text_in(entry, "title"):
        return None
    record: Record = {"id": found[0], "title": text_in(entry, "title"), "abstract": text_in(entry, "summary")}
    record |= {"authors": [text_in(author, "name") for author in entry.findall(f"{_ATOM}author")]}
    record |= {
        "year": int(text_in(entry, "updated")[:4] or 0),
        "version": int(found[1][1:] or 1),
        "comment": text_in(entry, "comment", _ARXIV),
        "categories": [term for category in entry.findall(f"{_ATOM}category") if (term := category.get("term"))],
        "link": link_to(found[0]),
    }
    with suppress(ValueError):
        record["date"] = scheduled_day(datetime.fromisoformat(text_in(entry, "published"))).isoformat()
    return {name: value for name, value in record.items() if value or name == "abstract"}
