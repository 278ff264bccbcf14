"""What ps-render does: give each record the views that a model may see.

The rules are imported where they run, so that a command which only hands papers to workers starts at once.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ps_tools.errors import PaperError
from ps_tools.extras import require_extra
from ps_tools.papers import RULES_VERSION
from ps_tools.papers.store import default_folder
from ps_tools.records.fields import SCORED_FIELDS, Record, listed, text_field, with_warnings, without
from ps_tools.records.paper_files import is_source
from ps_tools.records.paths import absolute
from ps_tools.workers import map_records

VIEWS = ("text", "pages", "panel")
IMAGE_VIEWS = VIEWS[1:]
ENGINES = ("pymupdf", "mineru")
MINERU_TIERS = ("flash", "basic", "standard", "advanced")
MINERU_TIMEOUT = 1800.0
SUMMARY_FIELDS = ("title", "abstract", "tldr")


@dataclass(frozen=True)
class Rendering:
    views: Sequence[str] = ("text",)
    """The text is always made, since an image model's prompt takes its title and abstract from it."""
    preview: bool = False
    out_dir: Path | None = None
    """By default, the user's cache."""
    engine: str = "pymupdf"
    tier: str = "flash"
    timeout: float | None = None
    """For a LaTeX source, most of which its compile may take."""


TEXT_ONLY = Rendering()


def render_records(
    records: Iterable[Record],
    rendering: Rendering = TEXT_ONLY,
    *,
    jobs: int | None = None,
    timeout: float | None = None,
    cluster: str | None = None,
) -> Iterator[Record]:
    """Add the anonymized views to each record, in order. A paper that fails gets an `error`."""
    if rendering.engine == "mineru":
        require_extra("mineru", "--engine mineru")
    timeout = timeout or (MINERU_TIMEOUT if rendering.engine == "mineru" else None)
    work = partial(
        render_record, rendering=replace(rendering, out_dir=shared_folder(rendering.out_dir), timeout=timeout)
    )
    return map_records(work, records, "render", jobs=jobs, timeout=timeout, isolate=has_body, cluster=cluster)


def shared_folder(out_dir: Path | None) -> Path:
    """Named in full, since a cluster's workers have other working and cache folders."""
    return Path(absolute(out_dir or default_folder()))


def source_of(record: Record) -> str:
    """The record's LaTeX. A spreadsheet's Source column may hold anything else."""
    source = record.get("source")
    return source if isinstance(source, str) and "://" not in source and is_source(source) else ""


def has_body(record: Record) -> bool:
    return bool(source_of(record)) or any(
        value and not (isinstance(value, str) and value.isspace()) for value in (record.get("pdf"), record.get("text"))
    )


def is_clean(record: Record, name: str) -> bool:
    return name in listed(record, "anonymized") and bool(record.get(name))


def needs_rendering(record: Record, view: str = "text") -> bool:
    return has_body(record) and not (is_clean(record, "text") and (view not in IMAGE_VIEWS or is_clean(record, view)))


def authors_of(record: Record) -> list[str]:
    names = (author.get("name") if isinstance(author, dict) else author for author in listed(record, "authors"))
    return [name for name in names if isinstance(name, str)]


def pdf_of(record: Record) -> str:
    path = text_field(record, "pdf")
    if "://" in path:
        raise PaperError("remote_file", f"`pdf` is a URL ({path[:80]}); download it and give the file's path")
    return path


def render_record(record: Record, rendering: Rendering = TEXT_ONLY) -> Record:
    """Render one record in this process. Raises `PaperError`."""
    files = [view for view in IMAGE_VIEWS if view in rendering.views] + ["preview"] * rendering.preview
    tier = rendering.tier if rendering.engine == "mineru" else None
    if files or not text_field(record, "text"):
        record = with_compiled_source(record, rendering.out_dir, rendering.timeout)
    path = pdf_of(record)
    # ps-anonymize leaves the original's own text beside the redacted PDF.
    keeps_text = is_clean(record, "text") and (not path or (is_clean(record, "pdf") and not tier))
    if path and (files or not keeps_text):
        from ps_tools.papers.pdf_views import make_views

        made = make_views(path, files, authors_of(record), rendering.out_dir, tier)
        record = with_result(record, made | ({"text": record["text"]} if keeps_text else {}))
    elif files:
        raise PaperError("no_pdf", f"{files[0]} can only be drawn from a PDF; give the record a `pdf`")
    elif not text_field(record, "text"):
        return with_clean_summary(record)
    elif not keeps_text:
        record = with_clean_text(record)
    return with_summary_from_text(record)


def with_view(record: Record, view: str = "text") -> Record:
    """The record with what a model needs: its own text anonymized, or one made from its PDF, or its summary.

    Images that are not listed as anonymized are drawn anew.
    """
    if view in IMAGE_VIEWS and not is_clean(record, view):
        return render_record(record, Rendering([view]))
    if not needs_rendering(record):
        return record if has_body(record) else with_clean_summary(record)
    return with_summary_from_text(with_clean_text(record)) if text_field(record, "text") else render_record(record)


def with_view_and_score(record: Record, view: str) -> Record:
    """Drawing a view clears the score, which a reviewer needs as its prior."""
    return with_view(record, view) | {name: record[name] for name in SCORED_FIELDS if name in record}


def with_compiled_source(record: Record, out_dir: Path | None, timeout: float | None) -> Record:
    """For a source with no PDF: the redacted PDF and the text of its review-mode compile."""
    if pdf_of(record) or not source_of(record):
        return record
    from ps_tools.papers.latex.source import compiled
    from ps_tools.papers.pdf_views import make_views

    made = compiled(source_of(record), timeout)
    views = make_views(made.pdf, ["pdf"], authors_of(record) + made.names, out_dir)
    views = views | {"warnings": views["warnings"] + made.warnings}
    return with_result(with_description(record, made.description), views)


def with_description(record: Record, description: Record) -> Record:
    """What a source says of itself fills the fields that the record lacks."""
    return record | {
        name: value for name, value in description.items() if value and (name == "latex" or not record.get(name))
    }


def with_clean_text(record: Record) -> Record:
    from ps_tools.papers.removal import remove_from_text

    return with_result(record, remove_from_text(record["text"], authors_of(record)).fields())


def with_result(record: Record, result: Record) -> Record:
    """Add what the rules made. Findings that the record already has are the original's, and stay."""
    if not result["text"]:
        raise PaperError("no_content", "nothing is left of the text once it is anonymized; give the whole paper")
    clean = [name for name in ("pdf", *VIEWS) if name in result]
    updated = without(record, SCORED_FIELDS) | without(result, ["warnings"]) | _marked_clean(record, clean)
    if isinstance(record.get("found"), dict):
        updated["found"] = result["found"] | record["found"]
    return with_warnings(updated, result["warnings"])


def with_clean_summary(record: Record) -> Record:
    """The record with its title, abstract and TL;DR anonymized."""
    from ps_tools.papers.findings import summary_findings
    from ps_tools.papers.removal import clean_field

    if not (text_field(record, "abstract") or has_body(record) or any(is_clean(record, view) for view in IMAGE_VIEWS)):
        raise PaperError("no_content", "the record has no `pdf`, `text` or `abstract`; name its column with --map")
    raw = [name for name in SUMMARY_FIELDS if text_field(record, name) and not is_clean(record, name)]
    if not raw:
        return record
    cleaned = {name: clean_field(record[name], authors_of(record)) for name in raw}
    if cleaned.get("abstract") == "" and not has_body(record):
        raise PaperError("no_content", "nothing is left of the abstract without its links; give the whole abstract")
    changed = any(record[name] != value for name, value in cleaned.items())
    found = {"found": summary_findings(record["abstract"])} if "abstract" in raw and "found" not in record else {}
    return (without(record, SCORED_FIELDS) if changed else record) | cleaned | found | _marked_clean(record, raw)


def _marked_clean(record: Record, names: Iterable[str]) -> Record:
    known = listed(record, "anonymized")
    return {"anonymized": known + [name for name in names if name not in known], "rules_version": RULES_VERSION}


def with_summary_from_text(record: Record) -> Record:
    from ps_tools.papers.markdown_writing import title_and_abstract

    read = zip(("title", "abstract"), title_and_abstract(text_field(record, "text")), strict=True)
    return record | {name: value for name, value in read if value and not record.get(name)}
