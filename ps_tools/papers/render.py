"""What ps-render does: give each record the views that a model may see."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from ps_tools.errors import PaperError
from ps_tools.records.fields import SCORED_FIELDS, Record, listed, text_field, without
from ps_tools.workers import DEFAULT_TIMEOUT, map_records

# The rules are imported where they run, so that a command which only hands papers to workers starts at once.
if TYPE_CHECKING:
    from ps_tools.papers.removal import Removal

SUMMARY_FIELDS = ("title", "abstract", "tldr")


def render_records(
    records: Iterable[Record], *, jobs: int | None = None, timeout: float = DEFAULT_TIMEOUT
) -> Iterator[Record]:
    """Add the anonymized `text` to each record, in order. A paper that fails gets an `error`."""
    return map_records(render_record, records, "render", jobs=jobs, timeout=timeout, isolate=has_body)


def has_body(record: Record) -> bool:
    return bool(record.get("pdf") or record.get("text"))


def is_clean(record: Record, name: str) -> bool:
    return name in listed(record, "anonymized") and bool(record.get(name))


def render_record(record: Record) -> Record:
    """Render one record in this process. Raises `PaperError`."""
    from ps_tools.papers.removal import remove_from_text

    if path := text_field(record, "pdf"):
        return _with_text(record, _remove_from_file(path))
    if text := text_field(record, "text"):
        return record if is_clean(record, "text") else _with_text(record, remove_from_text(text))
    return with_clean_summary(record)


def needs_rendering(record: Record) -> bool:
    return has_body(record) and not is_clean(record, "text")


def with_view(record: Record) -> Record:
    """The record with what a model needs: its own text anonymized, or one made from its PDF, or its summary."""
    if not needs_rendering(record):
        return record if has_body(record) else with_clean_summary(record)
    return record | render_record(without(record, ["pdf"]) if record.get("text") else record)


def with_clean_summary(record: Record) -> Record:
    """The record with its title, abstract and TL;DR anonymized."""
    from ps_tools.papers.sentences import clean_field

    if not text_field(record, "abstract"):
        raise PaperError("no_content", "the record has no `pdf`, `text` or `abstract`; name its column with --map")
    raw = [name for name in SUMMARY_FIELDS if text_field(record, name) and not is_clean(record, name)]
    cleaned = {name: clean_field(record[name]) for name in raw}
    if cleaned.get("abstract") == "":
        raise PaperError("no_content", "nothing is left of the abstract without its links; give the whole abstract")
    changed = any(record[name] != value for name, value in cleaned.items())
    return (without(record, SCORED_FIELDS) if changed else record) | cleaned | _marked_clean(record, raw)


def _marked_clean(record: Record, names: Iterable[str]) -> Record:
    known = listed(record, "anonymized")
    return {"anonymized": known + [name for name in names if name not in known]}


def _remove_from_file(path: str) -> "Removal":
    if "://" in path:
        raise PaperError("remote_file", f"`pdf` is a URL ({path[:80]}); download it and give the file's path")
    from ps_tools.papers.pdf_file import open_pdf
    from ps_tools.papers.pdf_removal import remove_from_pdf

    with open_pdf(path) as document:
        return remove_from_pdf(document)


def _with_text(record: Record, removal: "Removal") -> Record:
    from ps_tools.papers.markdown_writing import title_and_abstract

    if not removal.text:
        raise PaperError("no_content", "nothing is left of the text once it is anonymized; give the whole paper")
    rendered = without(record, SCORED_FIELDS)
    for name, value in zip(("title", "abstract"), title_and_abstract(removal.text), strict=True):
        if value and not record.get(name):
            rendered[name] = value
    return rendered | {"text": removal.text, **_marked_clean(record, ["text"]), "removed": removal.listed()}
