"""Fetch Paper Copilot's lists of each venue's papers, as `ps-fetch paperlist` does."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from ps_tools.errors import PsError, arg
from ps_tools.options.declaring import Option
from ps_tools.options.shared import OutDir
from ps_tools.options.values import YEAR
from ps_tools.progress import log
from ps_tools.records.atomic import atomic_file
from ps_tools.records.fields import Record
from ps_tools.records.results import fetches_records
from ps_tools.sources import folder_for
from ps_tools.sources.web import NotFoundError, Web

RAW_URL = "https://raw.githubusercontent.com/papercopilot/paperlists/main"
LFS_URL = "https://media.githubusercontent.com/media/papercopilot/paperlists/main"
FIRST_YEAR = 2013
_POINTER = b"version https://git-lfs"
_ACCEPTED = frozenset(
    {
        "accept",
        "poster",
        "oral",
        "spotlight",
        "talk",
        "top-25%",
        "top-5%",
        "highlight",
        "highlighted",
        "award candidate",
    }
    | {"technical", "long", "short", "main", "long main", "short main", "technical paper", "tog paper", "conditional"}
)
_CONDITIONAL = re.compile(r"iclr \d{4} conditional ?(?:poster|spotlight|oral)")
_ELSEWHERE = re.compile(r"workshop|findings|industry|demonstration|withdraw|desk reject|^active$")


def venue_name(typed: str) -> str:
    """Return a venue's name in lower case, without a year."""
    name = re.sub(r"[\s'’_-]*(?:20)?\d\d$", "", typed.strip().lower())
    return "neurips" if name == "nips" else name


@fetches_records
def fetch_paperlist(
    venue: Annotated[str, Option("The venue, such as neurips, icml or cvpr.", metavar="V")],
    years: Annotated[
        int | Sequence[int],
        Option(
            "A year to fetch. By default, all from 2013 that have a list.",
            YEAR,
            metavar="Y",
            repeatable=True,
            flags=["--year"],
        ),
    ] = (),
    out_dir: OutDir = None,
    *,
    base_url: Annotated[
        str | None, Option("A mirror, or the folder of a clone, to read in the place of the service.", metavar="URL")
    ] = None,
    refresh: Annotated[bool, Option("Ask again for lists that are cached.")] = False,
) -> Iterator[Record]:
    """Fetch a venue's papers from Paper Copilot. Only a main-conference paper has a `decision`."""
    if isinstance(years, int):
        years = [years]
    years = years or [int(year) for year in re.findall(r"20\d\d$", venue.strip())]
    venue = venue_name(venue)
    if not re.fullmatch(r"[a-z\d]+", venue):
        raise PsError(f"{venue!r} is no venue. Give its bare name, such as neurips, and the year with {arg('years')}.")
    stem, folder, found = "nips" if venue == "neurips" else venue, folder_for(out_dir, "paperlists"), []
    unknown: Counter[str] = Counter()
    with closing(Web()) as web:
        for year in years or range(FIRST_YEAR, datetime.now(UTC).year + 2):
            try:
                rows = _rows(web, f"{stem}/{stem}{year}.json", folder, base_url, refresh)
            except (NotFoundError, FileNotFoundError):
                if years:
                    raise PsError(
                        f"Paper Copilot has no list for {venue} {year}. Check {arg('venue')} and {arg('years')}."
                    ) from None
                continue
            found.append(year)
            yield from (
                _record(row, venue, year, number, unknown) for number, row in enumerate(rows) if row.get("title")
            )
    if not found:
        raise PsError(f"Paper Copilot has no list for {venue}. Check {arg('venue')}.")
    log.info(f"{venue}: lists for {', '.join(map(str, found))}")
    if unknown:
        log.warning(
            "no decision for these unknown statuses: "
            + ", ".join(f"{count} {status!r}" for status, count in unknown.most_common(10))
        )


def _rows(web: Web, name: str, folder: Path, base_url: str | None, refresh: bool) -> list[Record]:
    is_clone, cached = bool(base_url and "://" not in base_url), folder / name
    if is_clone:
        content = Path(str(base_url), name).read_bytes()
    elif cached.is_file() and not refresh:
        content = cached.read_bytes()
    else:
        content = web.get(f"{(base_url or RAW_URL).rstrip('/')}/{name}")
        if content.startswith(_POINTER) and not base_url:
            try:
                content = web.get(f"{LFS_URL}/{name}")
            except NotFoundError:
                raise PsError(
                    f"{name} is a Git LFS pointer, and GitHub does not serve its list. Clone papercopilot/paperlists, run "
                    f"`git lfs pull`, and give that folder as {arg('base_url')}."
                ) from None
    if content.startswith(_POINTER):
        raise PsError(
            f"{name} is a Git LFS pointer, not the list. Run `git lfs pull` in the clone, or leave out {arg('base_url')}."
        )
    try:
        rows = [dict(row) for row in json.loads(content)]
    except (ValueError, TypeError, RecursionError):
        raise PsError(
            f"{name} is not a list of papers in JSON. Check {arg('base_url')}, or give {arg('refresh', True)}."
        ) from None
    if not is_clone and (refresh or not cached.is_file()):
        with atomic_file(cached) as file:
            file.write(content)
    return rows


def _record(row: Record, venue: str, year: int, number: int, unknown: Counter[str]) -> Record:
    """Convert a list's row to a record, without its personal data, such as gender and addresses."""
    status, track = (" ".join(str(row.get(name) or "").split()) for name in ("status", "track"))
    lower_status, decision = status.lower(), None
    is_programme = venue.startswith("siggraph") and lower_status == "poster"
    # The scraper calls every paper of ICLR 2014 a poster, for want of decisions.
    if track.lower() in ("main", "") and not is_programme and (venue, year) != ("iclr", 2014):
        if lower_status in _ACCEPTED or _CONDITIONAL.fullmatch(lower_status) or (venue == "kdd" and not lower_status):
            decision = "accept"
        elif lower_status == "reject":
            decision = "reject"
        elif not _ELSEWHERE.search(lower_status):
            unknown[status] += 1
    authors = str(row.get("author") or "").split("," if venue.startswith("siggraph") else ";")
    record = {
        "id": str(row.get("id") or f"{venue}{year}-{number}"),
        "title": " ".join(str(row["title"]).split()),
        "abstract": row.get("abstract"),
        "tldr": row.get("tldr"),
        "venue": venue,
        "year": year,
        "authors": [name.strip() for name in authors if name.strip()],
        "status": status,
        "track": track,
        "decision": decision,
    }
    return {name: value for name, value in record.items() if value}
