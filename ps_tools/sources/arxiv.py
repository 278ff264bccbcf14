"""Fetch arXiv papers by id or by category, as `ps-fetch arxiv` does."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from ps_tools.errors import ArgumentError, PaperError, PsError
from ps_tools.llm.questions import fingerprint
from ps_tools.progress import alert, step
from ps_tools.records.atomic import atomic_file
from ps_tools.records.fields import Record, fail, lookup
from ps_tools.records.private import state_folder
from ps_tools.records.results import fetches_records
from ps_tools.sources.announcements import Bookmark, announced, category_names
from ps_tools.sources.arxiv_client import Arxiv, parse_id

_IDS_A_REQUEST = 100


@fetches_records
def fetch_arxiv(
    ids: str | Iterable[str],
    out_dir: str | Path | None = None,
    *,
    kind: str | None = "pdf",
    base_url: str | None = None,
) -> Iterator[Record]:
    """Papers from arXiv, one record for each id, in order.

    Args:
        ids: Ids or addresses, as a list or as one text with spaces or commas between them.
        out_dir: The folder for the files. By default, the user's cache.
        kind: pdf, source, or None for the metadata alone.
        base_url: A mirror or a stand-in, in the place of the service.
    """
    if isinstance(ids, str):
        ids = [word for word in re.findall(r"[^\s,;]+", ids) if word.lower() != "arxiv:"]
    parsed = {"".join(found) if (found := parse_id(typed)) else typed: found for typed in ids}
    names = list(parsed)
    with closing(Arxiv(base_url, out_dir)) as arxiv:
        for start in range(0, len(names), _IDS_A_REQUEST):
            batch = names[start : start + _IDS_A_REQUEST]
            asked = [name for name in batch if parsed[name]]
            papers = arxiv.query(id_list=",".join(asked), max_results=len(asked)) if asked else []
            known = {
                f"{paper['id']}{version}": paper
                for paper in sorted(papers, key=lambda paper: paper["version"])
                for version in ("", f"v{paper['version']}")
            }
            for done, name in enumerate(batch, start + 1):
                if name in known:
                    yield arxiv.with_file(known[name] | {"id": name}, kind)
                elif parsed[name]:
                    yield fail({"id": name}, "fetch", PaperError("not_found", "arXiv has no such paper; check the id"))
                else:
                    yield fail(
                        {"id": name},
                        "fetch",
                        PaperError("bad_id", "this is no arXiv id; give one such as 2401.01234, or its address"),
                    )
                step("Fetching", done, len(names))


def _load_bookmark(path: Path, names: Sequence[str]) -> Bookmark | None:
    if not path.exists():
        return None
    try:
        bookmark = Bookmark(**json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise PsError(f"{path} is not a bookmark of ps-fetch. Give `bookmark=` a new file.") from None
    if bookmark.categories != names:
        raise PsError(f"{path} is the bookmark of {', '.join(bookmark.categories)}. Give `bookmark=` a new file.")
    return bookmark


@fetches_records
def fetch_category(
    categories: str | Iterable[str],
    since: date | None = None,
    out_dir: str | Path | None = None,
    *,
    kind: str | None = "pdf",
    bookmark: str | Path | None = None,
    base_url: str | None = None,
) -> Iterator[Record]:
    """The papers that arXiv categories have announced, with cross-lists and without replacements.

    Args:
        categories: Such as cs.LG.
        since: From the papers announced on this day, in UTC. By default, from where the last call stopped.
        out_dir: The folder for the files. By default, the user's cache.
        kind: pdf, source, or None for the metadata alone.
        bookmark: The file that remembers where a call stopped. By default, in the user's state folder.
        base_url: A mirror or a stand-in, in the place of the service.
    """
    if since is not None and not isinstance(since, date):
        raise ArgumentError(f"`since=` is {since!r}, and must be a datetime.date.")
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
