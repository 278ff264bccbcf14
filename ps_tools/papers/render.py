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
    from ps_tools.parallel.mapping import map_records  # not in the workers, which import this module

    if rendering.engine == "mineru":
        require_extra("mineru", arg("engine", "mineru"))
    timeout = timeout or (MINERU_TIMEOUT if rendering.engine == "mineru" else None)
    rendering = replace(rendering, out_dir=shared_folder(rendering.out_dir), timeout=timeout)
    work = partial(by_rules, RULES_VERSION, partial(render_record, rendering=rendering))
    return map_records(work, records, "render", jobs=jobs, timeout=timeout, isolate=has_body, cluster=cluster)


def by_rules(version: int, work: Work, record: Record) -> Record:
    """A cluster's worker may have another checkout, whose files must not pass for ours."""
    if version != RULES_VERSION:
        raise PsError("a worker of the cluster has a ps-tools with other rules. Install the same on all.")
    return work(record)


def shared_folder(out_dir: Path | None) -> Path:
    """Named in full, since a cluster's workers have other working and cache folders."""
    return Path(absolute(out_dir or default_folder()))


def source_of(record: Record) -> str:
    """The record's LaTeX. A spreadsheet's Source column may hold anything else."""
    source = record.get("source")
    return source if isinstance(source, str) and source and names_a_source(source) else ""


def _has_text(record: Record, name: str) -> bool:
    value = record.get(name)
    return bool(value) and not (isinstance(value, str) and value.isspace())


def _has_pdf(record: Record) -> bool:
    """A link, or a word such as "yes", is passed over where the record has something else to read."""
    pdf = record.get("pdf")
    if not isinstance(pdf, str) or is_path("pdf", pdf) or not _has_text(record, "pdf"):
        return _has_text(record, "pdf")
    return not (_has_text(record, "text") or _has_text(record, "abstract") or source_of(record))


def has_body(record: Record) -> bool:
    return _has_text(record, "text") or _has_pdf(record) or bool(source_of(record))


def needs_rendering(record: Record, view: str = "text") -> bool:
    record = without_outdated(record)
    return has_body(record) and not (is_clean(record, "text") and (view not in IMAGE_VIEWS or is_clean(record, view)))


def pdf_of(record: Record) -> str:
    if not _has_pdf(record):
        return ""
    refuse_link(record)
    return text_field(record, "pdf")


def refuse_link(record: Record) -> None:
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
        raise _undrawable(record, files[0])
    elif not text_field(record, "text"):
        return with_clean_summary(record)
    elif not keeps_text:
        record = with_clean_text(record)
    return with_summary_from_text(record)


def _undrawable(record: Record, view: str) -> PaperError:
    refuse_link(record)
    if view not in listed(record, "anonymized"):
        return PaperError("no_pdf", f"{view} can only be drawn from a PDF", "give the record a `pdf`")
    if missing := next((path for path in listed(record, view) if not Path(str(path)).is_file()), None):
        return PaperError("missing_image", f"cannot read {missing}", "check the path, or give the record a `pdf`")
    return PaperError("no_pdf", f"its {view} or the rules have changed since it was drawn", "give the record a `pdf`")


def with_view(record: Record, view: str = "text", *, keeps_corpus: bool = False) -> Record:
    """The record with what a model needs: its own text anonymized, or one made from its PDF, or its summary.

    Images that are not marked as anonymized are drawn anew. `keeps_corpus` leaves a published corpus's words alone.
    """
    record = without_outdated(record)
    if view in IMAGE_VIEWS and not is_clean(record, view):
        return render_record(record, Rendering([view]))
    if keeps_corpus and is_from_corpus(record):
        return record
    if not needs_rendering(record):
        return record if has_body(record) else with_clean_summary(record)
    return with_summary_from_text(with_clean_text(record)) if text_field(record, "text") else render_record(record)


def with_any_pages(record: Record) -> Record:
    """The text, and the pages too where there is something to draw them from."""
    return with_view(record, "pages" if _has_pdf(record) or source_of(record) else "text")


def with_view_and_score(record: Record, view: str) -> Record:
    """Drawing a view clears the score, which a reviewer needs as its prior."""
    record = without_outdated(record)
    return with_view(record, view) | {name: record[name] for name in SCORED_FIELDS if name in record}


def with_pdf_views(
    record: Record, files: Sequence[str], out_dir: Path | None, *, tier: str | None = None, keeps_text: bool = False
) -> Record:
    """Add the text of the record's PDF, unless it `keeps_text` of its own, and the `files` made from it."""
    from ps_tools.papers.pdf.views import make_views

    made = make_views(pdf_of(record), files, names_of(record), out_dir, tier)
    record = _with_result(record, made | {"text": record["text"]} if keeps_text else made)
    derived = [name for name in VIEWS if name in made and not (name == "text" and keeps_text)]
    return mark_derived(record, derived, "pdf")


def with_compiled_source(record: Record, out_dir: Path | None, timeout: float | None) -> Record:
    """For a source with no PDF: the redacted PDF and the text of its review-mode compile."""
    if pdf_of(record) or not source_of(record):
        return record
    from ps_tools.papers.latex.source import compiled
    from ps_tools.papers.pdf.views import make_views

    made = compiled(source_of(record), timeout)
    views = make_views(made.pdf, ["pdf"], names_of(record) + made.names, out_dir)
    views = views | {"warnings": views["warnings"] + made.warnings}
    described = [name for name in ("title", "venue", "year") if made.description[name] and not record.get(name)]
    record = _with_result(with_description(record, made.description), views)
    return mark_derived(mark_derived(record, ["pdf", *described], "source"), ["text"], "pdf")


def with_description(record: Record, description: Record) -> Record:
    """What a source says of itself fills the fields that the record lacks."""
    return record | {
        name: value for name, value in description.items() if value and (name == "latex" or not record.get(name))
    }


def with_clean_text(record: Record) -> Record:
    from ps_tools.papers.rules.removal import remove_from_text

    again = "text" in listed(record, "anonymized")
    result = remove_from_text(record["text"], names_of(record), again=again).fields()
    if not again:
        return _with_result(record, result)
    result["removed"] = listed(record, "removed") + result["removed"]
    score = {name: record[name] for name in SCORED_FIELDS if name in record}
    return _with_result(record, result) | (score if result["text"].strip() == record["text"].strip() else {})


def _with_result(record: Record, result: Record) -> Record:
    """Add what the rules made. Findings that the record already has are the original's, and stay."""
    if not result["text"]:
        raise PaperError("no_content", "nothing is left of the text once it is anonymized", "give the whole paper")
    updated = with_changes(without_score(record), without(result, ["warnings"]))
    if isinstance(record.get("found"), dict):
        updated["found"] = result["found"] | record["found"]
    if "text" in listed(record, "anonymized") and record.get("text") != result["text"]:
        # A title that is the old text's would outlive it.
        outdated = [name for name, value in _summary_in(record).items() if record.get(name) == value]
        updated = with_summary_from_text(without(updated, outdated)) if outdated else updated
    updated = mark_clean(updated, [name for name in ("pdf", *VIEWS) if name in result])
    return with_warnings(updated, result["warnings"])


def with_clean_summary(record: Record) -> Record:
    """The record with its title, abstract and TL;DR anonymized."""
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
    # A scored sheet holds the user's own abstract, whose score was of the clean one all along.
    if SHEET_ROW not in record and any(record[name] != value for name, value in cleaned.items()):
        record = without_score(record)
    if "abstract" in cleaned and "found" not in record:
        from ps_tools.papers.rules.findings import summary_findings

        record = record | {"found": summary_findings(record["abstract"])}
    return mark_clean(with_changes(record, cleaned), cleaned)


def cleaned_summary(record: Record) -> dict[str, str]:
    """Those of the title, abstract and TL;DR that are not anonymized yet, as a model may see them."""
    from ps_tools.papers.rules.removal import clean_field, clean_title

    authors = names_of(record)
    raw = [name for name in SUMMARY_FIELDS if text_field(record, name) and not is_clean(record, name)]
    return {name: (clean_title if name == "title" else clean_field)(record[name], authors) for name in raw}


def _summary_in(record: Record) -> dict[str, str]:
    from ps_tools.papers.structure.markdown_writing import title_and_abstract

    read = zip(("title", "abstract"), title_and_abstract(text_field(record, "text")), strict=True)
    return {name: value for name, value in read if value}


def with_summary_from_text(record: Record) -> Record:
    filled = {name: value for name, value in _summary_in(record).items() if not record.get(name)}
    return mark_derived(record | filled, filled, "text")
