"""Fetch one year of ICLR as records, as `ps-fetch openreview` does."""

import json
import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from ps_tools.errors import PaperError, PsError, arg
from ps_tools.extras import require_extra
from ps_tools.options.declaring import Option, operand
from ps_tools.options.shared import MirrorUrl, OutDir
from ps_tools.options.values import YEAR
from ps_tools.progress import log, step
from ps_tools.records.atomic import atomic_file
from ps_tools.records.fields import Record, fail
from ps_tools.records.labels import Skipped
from ps_tools.records.results import fetches_records
from ps_tools.sources import folder_for
from ps_tools.sources.iclr import Edition

if TYPE_CHECKING:
    from ps_tools.sources.openreview_client import Connection

_NOTES_PER_PAGE = 1000
_LISTING_SECONDS = 24 * 3600
_WARNINGS = {
    2017: "ICLR 2017 was not anonymous, so its PDFs name their authors",
    2024: "for ICLR 2024, only the camera-ready of an accepted paper is public. Its layout gives the decision away even "
    "after anonymization, so the PaperScorer paper leaves this year out of training and testing",
}


@fetches_records
def fetch_openreview(
    year: Annotated[int, Option("The year of ICLR, from 2017 on.", YEAR, metavar="Y")],
    out_dir: OutDir = None,
    *,
    pdfs: Annotated[bool, operand("Whether to fetch each paper's latest PDF from before its decision.")] = True,
    reviews: Annotated[bool, Option("Add `human_reviews` and `metareview`, to grade written reviews by.")] = False,
    refresh: Annotated[bool, Option("Ask again for the cached listing, and for PDFs that could not be had.")] = False,
    base_url: MirrorUrl = None,
) -> Iterator[Record]:
    """Fetch a year of ICLR, without the submissions that were withdrawn, desk-rejected or sent to a workshop."""
    edition = Edition(year, keeps_reviews=reviews)
    require_extra("fetch", "ps-fetch openreview")
    from ps_tools.sources.openreview_client import Connection
    from ps_tools.sources.openreview_pdfs import NO_ANONYMOUS_PDF, PdfFetcher

    if year in _WARNINGS:
        log.warning(f"{_WARNINGS[year]}")
    folder, connection = folder_for(out_dir, f"iclr-{year}"), Connection(base_url)
    cache = folder / ("listing-with-reviews" if reviews else "listing")
    entries, skipped = _listing(connection, edition, cache, refresh)
    totals = Counter(entry["record"].get("decision", "undecided") for entry in entries)
    step("Fetching", 0, len(entries))
    without_pdf: Counter[str] = Counter()
    with closing(PdfFetcher(connection, edition, folder / "pdf", refresh)) as fetcher:
        for done, entry in enumerate(entries, 1):
            record = entry["record"]
            try:
                yield record | fetcher.fetch(entry) if pdfs else record
            except PaperError as error:
                without_pdf[record.get("decision", "undecided")] += error.code == NO_ANONYMOUS_PDF
                yield fail(record, "fetch", error)
            step("Fetching", done, len(entries))
    counts = f"{totals['accept']:,} accepts, {totals['reject']:,} rejects and {totals['undecided']:,} undecided"
    log.info(f"ICLR {year}: {counts}" + (f"; {skipped}" if skipped.total else ""))
    if pdfs:
        shares = (
            f"{without_pdf[kind]:,} of {total:,} {kind if kind == 'undecided' else kind + 's'} ({without_pdf[kind] / total:.0%})"
            for kind, total in sorted(totals.items())
        )
        log.info(f"no PDF from before the decision: {', '.join(shares)}")


def _listing(connection: "Connection", edition: Edition, folder: Path, refresh: bool) -> tuple[list[Record], Skipped]:
    """List a year's submissions, and count those left out.

    Pages are cached for a day: long enough to resume, and short enough to see decisions land.
    """
    from ps_tools.sources.openreview_client import UnavailableError

    first = folder / "0.json"
    if refresh or not first.is_file() or time.time() - first.stat().st_mtime > _LISTING_SECONDS:
        shutil.rmtree(folder, ignore_errors=True)
    entries: list[Record] = []
    skipped, after, shared = Skipped(), None, None
    for number in count():
        if not (path := folder / f"{number}.json").is_file():
            try:
                shared = _shared_decisions(connection, edition) if shared is None else shared
                page = _page(connection, edition, after, shared)
            except UnavailableError as error:
                raise PsError(
                    f"OpenReview does not show ICLR {edition.year} to this account ({error}). Check that it is activated."
                ) from None
            with atomic_file(path) as file:
                file.write(json.dumps(page).encode())
        page = json.loads(path.read_bytes())
        entries += [entry for entry in page["entries"] if "record" in entry]
        skipped.reasons.update(entry["left_out"] for entry in page["entries"] if "left_out" in entry)
        skipped.reasons += Counter(page.get("listed_apart", {}))
        step("Fetching", len(entries), None)
        if not (after := page["last"]):
            break
    return entries, skipped


def _notes(
    connection: "Connection", edition: Edition, invitation: str, after: str | None, **options: object
) -> list[Any]:
    client = connection.v2 if edition.is_v2 else connection.v1
    notes = connection.ask(
        partial(client.get_notes, invitation=invitation, limit=_NOTES_PER_PAGE, sort="id", after=after, **options)
    )
    if notes and notes[-1].id == after:
        raise PsError(f"the server gives the same page of notes again and again. Check {arg('base_url')}.")
    return list(notes)


def _page(connection: "Connection", edition: Edition, after: str | None, shared: dict[str, list[Record]]) -> Record:
    # One request for each paper's reviews would take 40 hours for a recent year.
    notes = _notes(connection, edition, edition.submissions, after, details="directReplies")
    if not notes and not after:
        raise PsError(f"OpenReview lists no submissions for ICLR {edition.year}. They may not be public yet.")
    page: Record = {
        "entries": [edition.read(note, shared.get(note.id, [])) for note in notes],
        "last": notes and notes[-1].id,
    }
    if not notes and not edition.is_v2:
        apart = {"withdrawn": "Withdrawn_Submission", "desk-rejected": "Desk_Rejected_Submission"}
        counting = partial(connection.v1.get_notes, limit=1, with_count=True)
        page["listed_apart"] = {
            state: connection.ask(partial(counting, invitation=edition.invitation(kind)))[1]
            for state, kind in apart.items()
        }
    return page


def _shared_decisions(connection: "Connection", edition: Edition) -> dict[str, list[Record]]:
    """Fetch the decisions of 2018 by forum. In that year alone, all papers share one invitation for them."""
    decisions: dict[str, list[Record]] = defaultdict(list)
    after = None
    while edition.year == 2018 and (
        notes := _notes(connection, edition, edition.invitation("Acceptance_Decision"), after)
    ):
        for note in notes:
            decisions[note.forum].append(
                {"invitation": note.invitation, "content": note.content, "tcdate": note.tcdate}
            )
        after = notes[-1].id
    return decisions
