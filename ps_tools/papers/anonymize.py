"""What ps-anonymize does: replace each record's PDF and text with anonymized ones."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from ps_tools.papers.render import (
    authors_of,
    has_body,
    is_clean,
    pdf_of,
    shared_folder,
    source_of,
    with_clean_summary,
    with_clean_text,
    with_compiled_source,
    with_result,
)
from ps_tools.records.fields import NewError, Record, text_field, without
from ps_tools.workers import map_records


def anonymize_records(
    records: Iterable[Record],
    out_dir: Path | None = None,
    *,
    jobs: int | None = None,
    timeout: float | None = None,
    cluster: str | None = None,
) -> Iterator[Record]:
    """Anonymize each record, in order. Redacted PDFs go under `out_dir`, by default the user's cache."""
    work = partial(anonymize_record, out_dir=shared_folder(out_dir), timeout=timeout)
    for record in map_records(
        work, records, "anonymize", jobs=jobs, timeout=timeout, isolate=has_body, cluster=cluster
    ):
        # A script that takes `pdf` without looking at `error` must not get the original.
        yield without(record, ["pdf", "text"]) if isinstance(record.get("error"), NewError) else record


def anonymize_record(record: Record, out_dir: Path | None = None, timeout: float | None = None) -> Record:
    """Anonymize one record in this process. Raises `PaperError`."""
    own_text = text_field(record, "text")
    if not own_text:
        record = with_compiled_source(record, out_dir, timeout)
    elif not is_clean(record, "text"):
        record = with_clean_text(record)
    if (path := pdf_of(record)) and not is_clean(record, "pdf"):
        from ps_tools.papers.pdf_views import make_views

        made = make_views(path, ["pdf"], authors_of(record), out_dir)
        if own_text:
            made = made | {"text": record["text"]}
            record = without(record, ["found"])
        record = with_result(record, made)
    cleaned = with_clean_summary(record)
    # A venue's own title and abstract may name someone whom only the paper lists, so they are not vouched for.
    return cleaned | {"anonymized": record["anonymized"]} if has_body(record) else cleaned


def check_records(
    records: Iterable[Record], *, jobs: int | None = None, timeout: float | None = None
) -> Iterator[Record]:
    """Add `violations`: what in each paper would break double-blind review. Nothing else changes."""
    return map_records(
        partial(_checked, timeout=timeout), records, "anonymize", jobs=jobs, timeout=timeout, isolate=has_body
    )


def _checked(record: Record, timeout: float | None) -> Record:
    from ps_tools.papers.blind_check import check_record

    if source_of(record) and not pdf_of(record) and not text_field(record, "text"):
        from ps_tools.papers.latex.source import compiled

        return record | without(
            check_record(record | {"pdf": compiled(source_of(record), timeout, scrub=False).pdf}), ["pdf"]
        )
    return check_record(record)
