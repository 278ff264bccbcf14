"""What ps-render does: give each record the views that a model may see.

The rules are imported where they run, so that a command which only hands papers to workers starts at once.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ps_tools.errors import PaperError, PsError, arg
from ps_tools.extras import require_extra
from ps_tools.papers import RULES_VERSION
from ps_tools.papers.marks import is_clean, is_from_corpus, mark_clean, mark_derived, with_changes, without_outdated
from ps_tools.papers.store import default_folder
from ps_tools.parallel.workers import Work
from ps_tools.records.fields import (
    SCORED_FIELDS,
    SHEET_ROW,
    Record,
    listed,
    text_field,
    with_warnings,
    without,
    without_score,
)
from ps_tools.records.paper_files import names_a_source
from ps_tools.records.paths import absolute, is_link, is_path
from ps_tools.records.people import names_of

VIEWS = ("text", "pages", "panel")
IMAGE_VIEWS = VIEWS[1:]
MINERU_TIMEOUT = 1800.0
SUMMARY_FIELDS = ("title", "abstract", "tldr")


@dataclass(frozen=True)
class Rendering:
    """The settings of ps-render: which views to make, where, and with which extractor."""

    views: Sequence[str] = ("text",)
    """The text is always made, since an image model's prompt takes its title and abstract from it."""
    preview: bool = False
    out_dir: Path | None = None
    """The folder for the files that are made. The default is the user's cache."""
    engine: str = "pymupdf"
    tier: str = "flash"
    timeout: float | None = None
    """Seconds allowed for one paper. Compiling a LaTeX source may take most of them."""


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
    from ps_tools.parallel.mapping import map_records  # not in the workers, which import this module

    if rendering.engine == "mineru":
        require_extra("mineru", arg("engine", "mineru"))
    timeout = timeout or (MINERU_TIMEOUT if rendering.engine == "mineru" else None)
    rendering = replace(rendering, out_dir=absolute_out_dir(rendering.out_dir), timeout=timeout)
    work = partial(by_rules, RULES_VERSION, partial(render_record, rendering=rendering))
    return map_records(work, records, "render", jobs=jobs, timeout=timeout, isolate=has_body, cluster=cluster)


def by_rules(version: int, work: Work, record: Record) -> Record:
    """Run `work` on a record if this process has the expected rules version.

    A cluster's worker may have another release, which finds this function by its name.
    """
    if version != RULES_VERSION:
        raise PsError(
            "a worker of the cluster has another version of ps-tools, with other rules. Install the same on all."
        )
    return work(record)


def absolute_out_dir(out_dir: Path | None) -> Path:
    """Return the output folder as an absolute path, since a cluster's workers have other working and cache folders."""
    return Path(absolute(out_dir or default_folder()))


def source_of(record: Record) -> str:
    """Return the path of the record's LaTeX source, or "". A spreadsheet's Source column may hold something else."""
    source = record.get("source")
    return source if isinstance(source, str) and source and names_a_source(source) else ""


def _has_text(record: Record, name: str) -> bool:
    value = record.get(name)
    return bool(value) and not (isinstance(value, str) and value.isspace())


def _has_pdf(record: Record) -> bool:
    """Return whether the record's `pdf` should be read.

    A link or a word such as "yes" is ignored if the record has other content.
    """
    pdf = record.get("pdf")
    if not isinstance(pdf, str) or is_path("pdf", pdf) or not _has_text(record, "pdf"):
        return _has_text(record, "pdf")
    return not (_has_text(record, "text") or _has_text(record, "abstract") or source_of(record))


def has_body(record: Record) -> bool:
    """Return whether the record has a full paper: a text, a PDF or a LaTeX source."""
    return _has_text(record, "text") or _has_pdf(record) or bool(source_of(record))


def needs_rendering(record: Record, view: str = "text") -> bool:
    """Return whether the record has a full paper whose text, or image `view`, is not anonymized yet."""
    record = without_outdated(record)
    return has_body(record) and not (is_clean(record, "text") and (view not in IMAGE_VIEWS or is_clean(record, view)))


def pdf_of(record: Record) -> str:
    """Return the path of the record's PDF, or "". Raise `PaperError` if a URL is all that the record has."""
    if not _has_pdf(record):
        return ""
    refuse_link(record)
    return text_field(record, "pdf")


def refuse_link(record: Record) -> None:
    """Raise `PaperError` if the record's `pdf` is a URL."""
    if is_link(path := text_field(record, "pdf")):
        raise PaperError("remote_file", f"`pdf` is a URL ({path[:80]})", "download it and give the file's path")


def render_record(record: Record, rendering: Rendering = TEXT_ONLY) -> Record:
    """Render one record in this process. Raises `PaperError`."""
    record = without_outdated(record)
    files = [view for view in IMAGE_VIEWS if view in rendering.views]
    if rendering.preview:
        files.append("preview")
    tier = rendering.tier if rendering.engine == "mineru" else None
    if files or not text_field(record, "text"):
        record = with_compiled_source(record, rendering.out_dir, rendering.timeout)
    path = pdf_of(record)
    # ps-anonymize leaves the original's own text beside the redacted PDF.
    keeps_text = is_clean(record, "text") and (not path or (is_clean(record, "pdf") and not tier))
    if path and (files or not keeps_text):
        record = with_pdf_views(record, files, rendering.out_dir, tier=tier, keeps_text=keeps_text)
    elif files:
        raise _cannot_draw_error(record, files[0])
    elif not text_field(record, "text"):
        return with_clean_summary(record)
    elif not keeps_text:
        record = with_clean_text(record)
    return with_summary_from_text(record)


def _cannot_draw_error(record: Record, view: str) -> PaperError:
    """Return the error that explains why a view cannot be drawn for a record without a PDF."""
    refuse_link(record)
    if view not in listed(record, "anonymized"):
        return PaperError("no_pdf", f"{view} can only be drawn from a PDF", "give the record a `pdf`")
    if missing := next((path for path in listed(record, view) if not Path(str(path)).is_file()), None):
        return PaperError("missing_image", f"cannot read {missing}", "check the path, or give the record a `pdf`")
    return PaperError("no_pdf", f"its {view} or the rules have changed since it was drawn", "give the record a `pdf`")


def with_view(record: Record, view: str = "text", *, keeps_corpus: bool = False) -> Record:
    """Return the record with an anonymized `view`, made from its text, its PDF or source, or else its summary.

    Images that are not marked as anonymized are drawn again. `keeps_corpus` leaves a published corpus's text unchanged.
    """
    record = without_outdated(record)
    if view in IMAGE_VIEWS and not is_clean(record, view):
        return render_record(record, Rendering([view]))
    if keeps_corpus and is_from_corpus(record):
        return record
    if not needs_rendering(record):
        return record if has_body(record) else with_clean_summary(record)
    return with_summary_from_text(with_clean_text(record)) if text_field(record, "text") else render_record(record)


def with_pages_if_possible(record: Record) -> Record:
    """Return the record with its anonymized text, and with page images if it has a PDF or a LaTeX source."""
    return with_view(record, "pages" if _has_pdf(record) or source_of(record) else "text")


def with_view_and_score(record: Record, view: str) -> Record:
    """Add a view as `with_view` does, but keep the score, which a reviewer needs as its prior."""
    record = without_outdated(record)
    return with_view(record, view) | {name: record[name] for name in SCORED_FIELDS if name in record}


def with_pdf_views(
    record: Record, files: Sequence[str], out_dir: Path | None, *, tier: str | None = None, keeps_text: bool = False
) -> Record:
    """Add the `files` made from the record's PDF, and the PDF's text unless `keeps_text` keeps the record's."""
    from ps_tools.papers.pdf.views import make_views

    views = make_views(pdf_of(record), files, names_of(record), out_dir, tier)
    record = _with_result(record, views | {"text": record["text"]} if keeps_text else views)
    derived = [name for name in VIEWS if name in views and not (name == "text" and keeps_text)]
    return mark_derived(record, derived, "pdf")


def with_pdf_text(record: Record, read: Record) -> Record:
    """Add the anonymized text, and what goes with it, that was `read` from the record's PDF elsewhere."""
    return with_summary_from_text(mark_derived(_with_result(record, read), ["text"], "pdf"))


def with_compiled_source(record: Record, out_dir: Path | None, timeout: float | None) -> Record:
    """Compile the LaTeX source in review mode, and add the redacted PDF and its text.

    Skip a record that has a PDF or no source.
    """
    if pdf_of(record) or not source_of(record):
        return record
    from ps_tools.papers.latex.source import compiled
    from ps_tools.papers.pdf.views import make_views

    compilation = compiled(source_of(record), timeout)
    views = make_views(compilation.pdf, ["pdf"], names_of(record) + compilation.names, out_dir)
    views = views | {"warnings": views["warnings"] + compilation.warnings}
    described = [name for name in ("title", "venue", "year") if compilation.description[name] and not record.get(name)]
    record = _with_result(with_description(record, compilation.description), views)
    return mark_derived(mark_derived(record, ["pdf", *described], "source"), ["text"], "pdf")


def with_description(record: Record, description: Record) -> Record:
    """Fill the record's missing fields from its LaTeX source's description, and always replace `latex`."""
    return record | {
        name: value for name, value in description.items() if value and (name == "latex" or not record.get(name))
    }


def with_clean_text(record: Record) -> Record:
    """Return the record with its `text` anonymized."""
    from ps_tools.papers.rules.removal import remove_from_text

    again = "text" in listed(record, "anonymized")
    result = remove_from_text(record["text"], names_of(record), again=again).fields()
    if not again:
        return _with_result(record, result)
    result["removed"] = listed(record, "removed") + result["removed"]
    score = {name: record[name] for name in SCORED_FIELDS if name in record}
    is_unchanged = result["text"].strip() == record["text"].strip()
    return _with_result(record, result) | (score if is_unchanged else {})


def _with_result(record: Record, result: Record) -> Record:
    """Merge the removal rules' result into the record.

    Findings that the record already has describe the original, and stay.
    """
    if not result["text"]:
        raise PaperError("no_content", "nothing is left of the text once it is anonymized", "give the whole paper")
    updated = with_changes(without_score(record), without(result, ["warnings"]))
    if isinstance(record.get("found"), dict):
        updated["found"] = result["found"] | record["found"]
    if "text" in listed(record, "anonymized") and record.get("text") != result["text"]:
        # A title or abstract that was read from the old text must be read again from the new one.
        outdated = [name for name, value in _summary_from_text(record).items() if record.get(name) == value]
        updated = with_summary_from_text(without(updated, outdated)) if outdated else updated
    updated = mark_clean(updated, [name for name in ("pdf", *VIEWS) if name in result])
    return with_warnings(updated, result["warnings"])


def with_clean_summary(record: Record) -> Record:
    """Return the record with its title, abstract and TL;DR anonymized."""
    if not (text_field(record, "abstract") or has_body(record) or any(is_clean(record, view) for view in IMAGE_VIEWS)):
        raise PaperError(
            "no_content", "the record has no `pdf`, `text` or `abstract`", f"name its column with {arg('map')}"
        )
    cleaned = cleaned_summary(record)
    if not cleaned:
        return record
    if cleaned.get("abstract") == "" and not has_body(record):
        raise PaperError(
            "no_content", "nothing is left of the abstract once it is anonymized", "give the whole abstract"
        )
    # A scored spreadsheet holds the user's original abstract, but its score is already that of the anonymized one.
    if SHEET_ROW not in record and any(record[name] != value for name, value in cleaned.items()):
        record = without_score(record)
    if "abstract" in cleaned and "found" not in record:
        from ps_tools.papers.rules.findings import abstract_findings

        record = record | {"found": abstract_findings(record["abstract"])}
    return mark_clean(with_changes(record, cleaned), cleaned)


def cleaned_summary(record: Record) -> dict[str, str]:
    """Return anonymized versions of the title, abstract and TL;DR, omitting those already anonymized."""
    from ps_tools.papers.rules.removal import clean_field, clean_title

    authors = names_of(record)
    raw = [name for name in SUMMARY_FIELDS if text_field(record, name) and not is_clean(record, name)]
    return {name: (clean_title if name == "title" else clean_field)(record[name], authors) for name in raw}


def _summary_from_text(record: Record) -> dict[str, str]:
    from ps_tools.papers.structure.markdown_writing import title_and_abstract

    read = zip(("title", "abstract"), title_and_abstract(text_field(record, "text")), strict=True)
    return {name: value for name, value in read if value}


def with_summary_from_text(record: Record) -> Record:
    """Fill a missing title or abstract from the record's text."""
    filled = {name: value for name, value in _summary_from_text(record).items() if not record.get(name)}
    return mark_derived(record | filled, filled, "text")
