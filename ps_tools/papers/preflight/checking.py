"""Run all the checks on one paper."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ps_tools.errors import PaperError, arg
from ps_tools.papers.preflight.findings import Finding
from ps_tools.papers.preflight.identity import region_findings
from ps_tools.papers.preflight.prose import prose_findings
from ps_tools.papers.preflight.venues import Venue, venue_findings
from ps_tools.papers.render import pdf_of, refuse_link, source_of
from ps_tools.papers.rules.back_matter import appendix_of
from ps_tools.papers.rules.removal import remove_from_text
from ps_tools.papers.structure.phrases import fold
from ps_tools.records.fields import Record, text_field, with_warnings, without
from ps_tools.records.people import names_of
from ps_tools.records.warning_codes import WarningCode, has_warning

_MOST_UNRESOLVED = 15
_PART_OF_THANKS = ("grant", "institution", "cluster", "ethics", "licence")


@dataclass(frozen=True)
class Checking:
    """The settings of a check: the venue's rules, the waivers and the time limit."""

    venue: Venue | None = None
    waived: Sequence[str] = ()
    """Findings' ids, or whole kinds."""
    timeout: float | None = None


def check_record(record: Record, checking: Checking = Checking(), in_files: Sequence[Record] = ()) -> Record:
    """Return the record with its `violations`.

    A LaTeX source is compiled unchanged, and `in_files` are findings already made in its files.
    """
    if not text_field(record, "text") and not source_of(record):
        refuse_link(record)  # a check of the abstract alone would pass for one of the paper
    if not source_of(record) or pdf_of(record) or text_field(record, "text"):
        findings, warnings = _findings(record, checking.venue)
        return _with_findings(record, [finding.record(None) for finding in findings], warnings, checking)
    from ps_tools.papers.latex.document import open_document
    from ps_tools.papers.latex.scrubbing import scrubbed
    from ps_tools.papers.latex.source import compile_unchanged
    from ps_tools.papers.places import Places

    document = open_document(source_of(record))
    # Review mode hides the author block, whose names are still the ones to look for.
    names = [*names_of(record), *scrubbed(document)[1]]
    # It may name its authors, so it is not kept in the cache.
    with tempfile.TemporaryDirectory() as scratch:
        pdf = Path(scratch, "paper.pdf")
        pdf.write_bytes(compile_unchanged(document, checking.timeout).pdf)
        findings, warnings = _findings({"pdf": str(pdf), "authors": names}, checking.venue)
    places = Places.in_source(document)
    # A figure's metadata is in the figure's file, and not where the source has the same words.
    placed = [
        finding.record(None if finding.kind == "metadata" and finding.page else places.of(finding.text, finding.at))
        for finding in findings
    ]
    reported = {(finding["place"], finding["kind"]) for finding in placed}
    return _with_findings(
        record,
        placed + [finding for finding in in_files if (finding["place"], finding["kind"]) not in reported],
        warnings,
        checking,
    )


def _findings(record: Record, venue: Venue | None) -> tuple[list[Finding], list[str]]:
    """Return the findings for a PDF or a text in page order, and warnings about what could not be checked."""
    findings: list[Finding] = []
    first_page, links = "", []
    if path := pdf_of(record):
        from ps_tools.papers.pdf.opening import open_pdf
        from ps_tools.papers.pdf.regions import remove_from_pdf
        from ps_tools.papers.preflight.metadata import figure_findings, file_findings, link_findings

        with open_pdf(path) as document:
            removal = remove_from_pdf(document, names_of(record), whole=True)
            findings += [*file_findings(document), *figure_findings(document, removal.names)]
            links = list(link_findings(document, removal.names))
            first_page = document[removal.pages[0].number - 1].get_text()
    elif text := text_field(record, "text") or text_field(record, "abstract"):
        removal = remove_from_text(text, names_of(record))
    else:
        raise PaperError(
            "no_content", "the record has no `pdf`, `text` or `abstract`", f"name its column with {arg('map')}"
        )
    findings += region_findings(removal)
    findings += _collapse_unresolved(
        _without_duplicates(prose_findings([*removal.blocks, *appendix_of(removal.later)]), findings)
    )
    findings += _without_duplicates(links, findings)
    findings += venue_findings(removal, venue, first_page) if venue else ()
    # A redacted PDF carries its original's warnings, which say nothing of the file being checked.
    lacks_authors = removal.earlier is None and has_warning(removal.warnings, WarningCode.NO_AUTHOR_BLOCK)
    warnings = [WarningCode.NO_AUTHOR_BLOCK.sentence()] if lacks_authors else []
    if venue and venue.pages and not path:
        warnings.append("a text has no pages, so its length was not checked")
    return sorted(findings, key=lambda finding: finding.page or 0), warnings


def _without_duplicates(findings: Iterable[Finding], reported: Sequence[Finding]) -> list[Finding]:
    """Drop repeated findings, and those within a `reported` one: a grant in the acknowledgments is not a second fault."""
    reported_texts = [(finding.kind, fold(finding.text)) for finding in reported]
    unique = {(finding.kind, fold(finding.text)): finding for finding in findings}
    return [
        finding
        for (kind, text), finding in unique.items()
        if not any(
            text and text in words and (other != "acknowledgments" or kind in _PART_OF_THANKS)
            for other, words in reported_texts
        )
    ]


def _collapse_unresolved(findings: list[Finding]) -> list[Finding]:
    """Collapse many missing citations into one finding. They have one cause, and would bury the rest."""
    missing = [finding for finding in findings if finding.kind == "unresolved"]
    if len(missing) <= _MOST_UNRESOLVED:
        return findings
    message = f"{len(missing)} sentences lack a reference or citation, as when the bibliography is not made. The first"
    return [finding for finding in findings if finding.kind != "unresolved"] + [missing[0]._replace(message=message)]


def _with_findings(record: Record, findings: list[Record], warnings: list[str], checking: Checking) -> Record:
    waived = [finding for finding in findings if {finding["id"], finding["kind"]} & set(checking.waived)]
    record = with_warnings(without(record, ["waived"]), warnings)
    record = record | {"violations": [finding for finding in findings if finding not in waived]}
    return record | {"waived": waived} if waived else record
