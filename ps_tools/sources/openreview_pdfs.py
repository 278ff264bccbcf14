"""Fetch the latest PDF of a submission from before its decision, and never a later one."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ps_tools.errors import PaperError
from ps_tools.options.shared import DEFAULT_TIMEOUT
from ps_tools.papers.structure.phrases import fold
from ps_tools.parallel.workers import Worker
from ps_tools.records.atomic import atomic_file, scratch_beside
from ps_tools.records.fields import Record
from ps_tools.retries import GaveUpError
from ps_tools.sources.iclr import Edition, is_camera_ready, value
from ps_tools.sources.openreview_client import Connection, UnavailableError

NO_ANONYMOUS_PDF = "no_anonymous_pdf"
_FAILURES_OF_AN_OUTAGE = 3
_REFUSED = "OpenReview refused a revision, so this PDF may be an earlier one; the same command asks for it again"
_PUBLISHED, _UNDER_REVIEW, _PREPRINT = "publishedasaconferencepaper", "underreviewas", "preprint"


class _Candidate(NamedTuple):
    download: Callable[[], bytes]
    is_dated: bool = True
    """Whether OpenReview says that it was uploaded before the decision."""


class PdfFetcher:
    def __init__(self, connection: Connection, edition: Edition, folder: Path, refresh: bool) -> None:
        self._connection, self._edition, self._folder, self._refresh = connection, edition, folder, refresh
        self._reader, self._failures_in_a_row, self._was_refused = Worker(), 0, False

    def close(self) -> None:
        self._reader.retire()

    def fetch(self, entry: Record) -> Record:
        """Fetch a submission's PDF, and return the fields to add.

        A file that the server cannot give fails alone, and the next run asks again. Several in a row stop the run.
        """
        failures, self._failures_in_a_row = self._failures_in_a_row + 1, 0
        try:
            return self._fetch(entry)
        except GaveUpError as error:
            if failures == _FAILURES_OF_AN_OUTAGE:
                raise
            self._failures_in_a_row = failures
            raise PaperError("unavailable", error.problem, "run the same command later to try again") from None

    def _fetch(self, entry: Record) -> Record:
        """Download a PDF unless it is cached.

        One fetched before the decision is kept after it, when OpenReview may show only the camera-ready.
        """
        name = entry["record"]["id"]
        # Ids that differ only in case must not meet on a file system that ignores it.
        path = (
            self._folder / f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)}.{hashlib.sha256(name.encode()).hexdigest()[:6]}.pdf"
        )
        memo, state = path.with_suffix(".json"), [entry["current_pdf"], entry["decided_at"]]
        stored = json.loads(memo.read_bytes()) if memo.is_file() else []
        if stored[:2] == state:
            is_due = self._refresh and not (path.is_file() and "answered" in stored)
        else:
            is_due = not (path.is_file() and entry["decided_at"])
        self._was_refused = False
        if is_due or "refused" in stored:
            self._download(entry, path)
            with atomic_file(memo) as file:
                file.write(json.dumps([*state, "refused" if self._was_refused else "answered"]).encode())
        if not path.is_file():
            raise PaperError(
                NO_ANONYMOUS_PDF,
                "OpenReview shows no PDF from before the decision, and a later one could give it away",
                "leave the paper out",
            )
        return {"pdf": str(path)} | ({"warnings": [_REFUSED]} if self._was_refused else {})

    def _download(self, entry: Record, path: Path) -> None:
        with scratch_beside(path) as unchecked:
            for candidate in self._candidates(entry):
                try:
                    content = self._connection.ask(candidate.download)
                except UnavailableError:
                    self._was_refused = True
                    continue
                if not content.startswith(b"%PDF"):
                    continue
                unchecked.write_bytes(content)
                if self._is_from_review(self._heading(unchecked), candidate.is_dated, entry["record"]):
                    with atomic_file(path) as file:
                        file.write(content)
                    return

    def _candidates(self, entry: Record) -> Iterator[_Candidate]:
        record, decided_at = entry["record"], entry["decided_at"]
        client = self._connection.v2 if self._edition.is_v2 else self._connection.v1
        uploads = sorted(self._uploads(record["id"]), key=lambda upload: -upload[0]) if decided_at else []
        earlier = [download for made, is_final, download in uploads if made < decided_at and not is_final]
        yield from map(_Candidate, earlier)
        if entry["current_pdf"] and len(earlier) == len(uploads) and not entry["has_camera_ready"]:
            yield _Candidate(partial(client.get_pdf, record["id"]), is_dated=False)

    def _is_from_review(self, heading: str, is_dated: bool, record: Record) -> bool:
        """Return whether a PDF is the version that was reviewed, by the top of its first page.

        An undated file must prove that itself, since an empty history may only be hidden.
        """
        if _PUBLISHED in heading:
            return False
        if is_dated:
            return True
        names = [name for author in record.get("authors", ()) if len(name := fold(str(author))) > 6]
        is_named = any(name in heading for name in names)
        if _UNDER_REVIEW in heading:
            return not is_named or self._edition.year == 2017
        # A v1 note, unlike a v2 one, does not say whether it has a camera-ready.
        may_be_final = record.get("decision") == "accept" and not self._edition.is_v2
        return not (may_be_final or heading.startswith(_PREPRINT) or is_named)

    def _uploads(self, forum: str) -> Iterator[tuple[float, bool, Callable[[], bytes]]]:
        """Yield each uploaded PDF's time, whether it is the camera-ready, and a function that downloads it."""
        connection, is_v2 = self._connection, self._edition.is_v2
        listing = (
            partial(connection.v2.get_note_edits, note_id=forum)
            if is_v2
            else partial(connection.v1.get_references, referent=forum, original=True)
        )
        try:
            revisions = connection.ask(listing)
        except UnavailableError:
            self._was_refused = True
            return
        for revision in revisions:
            content = (revision.note and revision.note.content) if is_v2 else revision.content
            if value(content, "pdf") and not revision.ddate:
                download = (
                    partial(connection.edit_pdf, revision.id)
                    if is_v2
                    else partial(connection.v1.get_pdf, revision.id, is_reference=True)
                )
                yield revision.tcdate or float("inf"), is_camera_ready(revision.invitation), download

    def _heading(self, path: Path) -> str:
        try:
            return str(self._reader.run(_top_of_first_page, {"pdf": str(path)}, DEFAULT_TIMEOUT)["top"])
        except PaperError:
            return ""  # ps-render will say what is wrong with it


def _top_of_first_page(record: Record) -> Record:
    from ps_tools.papers.pdf.opening import open_pdf

    with open_pdf(record["pdf"]) as document:
        page = document[0]
        return {"top": fold(page.get_text(clip=(0, 0, page.rect.width, page.rect.height / 3)))}
