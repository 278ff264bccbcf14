"""What ps-anonymize does: replace each record's PDF and text with anonymized ones."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path

from ps_tools.errors import ArgumentError, PaperError, arg
from ps_tools.options.shared import DEFAULT_TIMEOUT
from ps_tools.papers import RULES_VERSION
from ps_tools.papers.aliases import is_file_name, without_folders
from ps_tools.papers.marks import is_clean, without_outdated
from ps_tools.papers.people import read_title_page
from ps_tools.papers.render import (
    SUMMARY_FIELDS,
    absolute_out_dir,
    by_rules,
    has_body,
    pdf_of,
    source_of,
    with_clean_summary,
    with_clean_text,
    with_compiled_source,
    with_pdf_views,
)
from ps_tools.papers.sharing import IS_FILE, shareable
from ps_tools.parallel.mapping import map_records
from ps_tools.parallel.workers import Work
from ps_tools.progress import alert, counted, log
from ps_tools.records.fields import (
    FOLDER,
    SHEET_ROW,
    Record,
    attempt,
    rename_user_fields,
    text_field,
    with_warnings,
    without,
)
from ps_tools.records.paths import is_link
from ps_tools.records.people import CONTACTS, with_people

_WORKING_FIELDS = (SHEET_ROW, CONTACTS, IS_FILE)
# With none of TeX's special characters but those that can be escaped.
_PLAIN_LINK = re.compile(r"https?://[\w./:?=&+,@-]{3,300}", re.ASCII)


def anonymize_records(
    records: Iterable[Record],
    out_dir: Path | None = None,
    *,
    jobs: int | None = None,
    timeout: float | None = None,
    cluster: str | None = None,
) -> Iterator[Record]:
    """Yield each record anonymized, without the fields that may identify someone.

    Redacted PDFs go under `out_dir`, by default the user's cache.
    """
    work = partial(anonymize_record, out_dir=absolute_out_dir(out_dir), timeout=timeout)
    work = partial(by_rules, RULES_VERSION, partial(_with_title_page, work))
    left_out: dict[str, None] = {}
    for record in map_records(
        work, records, "anonymize", jobs=jobs, timeout=timeout, isolate=has_body, cluster=cluster
    ):
        shared = shareable(record)
        if shared.get("id") != record.get("id"):
            alert(f"the id {record['id']} may name someone, and is written as {shared['id']}")
        left_out |= dict.fromkeys(name for name in record if name not in (*shared, *_WORKING_FIELDS))
        yield shared
    if left_out:
        log.info(f"left out, since they may identify someone: {', '.join(left_out)}")


def _with_title_page(work: Work, record: Record) -> Record:
    """Add the people on the title page to the record, then run `work`. They stay listed if the work fails."""
    record = without_outdated(record)
    record = record | {IS_FILE: is_file_name(str(record.get("id")), record)}
    # A venue's own title and abstract, a file's name and a TeX error may name someone whom only the paper lists.
    has_summary = any(record.get(name) and not is_clean(record, name) for name in SUMMARY_FIELDS)
    if has_body(record) and (has_summary or record[IS_FILE] or source_of(record)):
        with suppress(PaperError):  # the work meets the same failure, if it matters
            record = with_people(record, read_title_page(record)["people"])
    return attempt(work, "anonymize", record)


def anonymize_record(record: Record, out_dir: Path | None = None, timeout: float | None = None) -> Record:
    """Anonymize one record's content in this process, and keep its other fields. Raises `PaperError`."""
    record = without_outdated(record)
    if not pdf_of(record) and is_link(text_field(record, "pdf")):
        record = with_warnings(
            rename_user_fields(record, ["pdf"]), ["its `pdf` is a link, so no redacted PDF was made"]
        )
    supplied_text = text_field(record, "text")
    if not supplied_text:
        record = with_compiled_source(record, out_dir, timeout)
    elif not is_clean(record, "text"):
        record = with_clean_text(record)
    if pdf_of(record) and not is_clean(record, "pdf"):
        if supplied_text:
            record = without(record, ["found"])
        record = with_pdf_views(record, ["pdf"], out_dir, keeps_text=bool(supplied_text))
    return with_clean_summary(record)


def check_records(
    records: Iterable[Record],
    *,
    venue: str | Path | None = None,
    max_pages: int | None = None,
    waive: Sequence[str] = (),
    submissions: Path | None = None,
    link: str | None = None,
    out_dir: Path | None = None,
    keep_text: bool = False,
    cache: Path | None = None,
    total: int | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
) -> Iterator[Record]:
    """Add to each record its `violations` and `verdict`, and write its marked PDF under any `out_dir`.

    With `submissions`, write an anonymous copy to that folder and check the copy. `total` is for the progress bar.
    """
    from ps_tools.papers.preflight.checking import PHRASES, Checking, check_record
    from ps_tools.papers.preflight.duplicates import with_duplicates
    from ps_tools.papers.preflight.findings import KINDS
    from ps_tools.papers.preflight.venues import load_venue

    waive = [name.lower() for name in waive]
    if unknown := next((name for name in waive if name not in KINDS and not re.fullmatch(r"[0-9a-f]{6}", name)), None):
        raise ArgumentError(f"{arg('waive')} takes a finding's id, or one of {', '.join(KINDS)}, and not {unknown!r}.")
    if link and not _PLAIN_LINK.fullmatch(link):
        raise ArgumentError(
            f"{arg('link')} takes an address such as https://anonymous.4open.science/r/name, with no % or #."
        )
    rules = load_venue(venue) if venue else None
    if rules:
        log.info(rules.announcement())
    checking = Checking(rules, waive, timeout, max_pages, link, keep_text, cache and absolute_out_dir(cache))
    work = partial(check_record, checking=checking)
    if submissions:
        from ps_tools.papers.preflight.submission import with_submission

        work = partial(with_submission, checking=checking)
        timeout = 3 * (timeout or DEFAULT_TIMEOUT)  # for two compiles and the trials of cuts
    records = _with_folders(records, absolute_out_dir(folder)) if (folder := submissions or out_dir) else records
    announced = {None}
    checked = counted(
        map_records(work, records, "anonymize", jobs=jobs, timeout=timeout, isolate=has_body), "Checking", total
    )
    for record in checked if submissions else with_duplicates(checked, waive):
        if not rules and record.get("checked_against") not in announced:
            announced.add(record["checked_against"])
            log.info(f"no venue was named, so {record.get('id')} is checked against {record['checked_against']}")
        yield without(record, [FOLDER, PHRASES])


def _with_folders(records: Iterable[Record], out_dir: Path) -> Iterator[Record]:
    """Give one paper `out_dir` itself, and each of several a folder in it that is named for its id."""
    records = iter(records)
    first = list(islice(records, 2))
    taken: set[str] = set()
    for number, record in enumerate(chain(first, records), 1):
        name = re.sub(r"[^\w.-]+", "-", without_folders(str(record.get("id") or "")))[:80].strip(".-") or "paper"
        while name.lower() in taken:
            name = f"{name}-{number}"
        taken.add(name.lower())
        yield record | {FOLDER: str(out_dir / name if len(first) > 1 else out_dir)}
