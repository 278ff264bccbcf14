"""One paper through all the checks."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ps_tools.errors import PaperError, arg
from ps_tools.papers.preflight.findings import Finding
from ps_tools.papers.preflight.identity import in_the_regions
from ps_tools.papers.preflight.prose import in_the_prose
from ps_tools.papers.preflight.venues import Venue, against_venue
from ps_tools.papers.render import pdf_of, refuse_link, source_of
from ps_tools.papers.rules.later import appendix_of
from ps_tools.papers.rules.removal import remove_from_text
from ps_tools.papers.structure.phrases import fold
from ps_tools.records.fields import Record, text_field, with_warnings, without
from ps_tools.records.people import names_of
from ps_tools.records.warning_codes import WarningCode, has_warning

_MOST_UNRESOLVED = 15
_PART_OF_THANKS = ("grant", "institution", "cluster", "ethics", "licence")


@dataclass(frozen=True)
class Checking:
    venue: Venue | None = None
    waived: Sequence[str] = ()
    """Findings' ids, or whole kinds."""
    timeout: float | None = None


def check_record(record: Record, checking: Checking = Checking(), in_files: Sequence[Record] = ()) -> Record:
    """The record with its `violations`. A LaTeX source is compiled as it stands; `in_files` are findings in its files."""
    if not text_field(record, "text") and not source_of(record):
        refuse_link(record)  # a check of the abstract alone would pass for one of the paper
    if not source_of(record) or pdf_of(record) or text_field(record, "text"):
        findings, doubts = _findings(record, checking.venue)
        return _with_findings(record, [finding.record(None) for finding in findings], doubts, checking)
    from ps_tools.papers.latex.document import open_document
    from ps_tools.papers.latex.scrubbing import scrubbed
    from ps_tools.papers.latex.source import compile_as_it_is
    from ps_tools.papers.places import Places

    document = open_document(source_of(record))
    # Review mode hides the author block, whose names are still the ones to look for.
    names = [*names_of(record), *scrubbed(document)[1]]
    # It may name its authors, so it is not kept in the cache.
    with tempfile.TemporaryDirectory() as scratch:
        pdf = Path(scratch, "paper.pdf")
        pdf.write_bytes(compile_as_it_is(document, checking.timeout).pdf)
        findings, doubts = _findings({"pdf": str(pdf), "authors": names}, checking.venue)
    places = Places.in_source(document)
    # A figure's metadata is in the figure's file, and not where the source has the same words.
    placed = [
        each.record(None if each.kind == "metadata" and each.page else places.of(each.text, each.at))
        for each in findings
    ]
    told = {(each["place"], each["kind"]) for each in placed}
    return _with_findings(
        record, placed + [each for each in in_files if (each["place"], each["kind"]) not in told], doubts, checking
    )


def _findings(record: Record, venue: Venue | None) -> tuple[list[Finding], list[str]]:
    findings: list[Finding] = []
    first_page, links = "", []
    if path := pdf_of(record):
        from ps_tools.papers.pdf.opening import open_pdf
        from ps_tools.papers.pdf.regions import remove_from_pdf
        from ps_tools.papers.preflight.metadata import in_the_figures, in_the_file, in_the_links

        with open_pdf(path) as document:
            removal = remove_from_pdf(document, names_of(record), whole=True)
            findings += [*in_the_file(document), *in_the_figures(document, removal.names)]
            links = list(in_the_links(document, removal.names))
            first_page = document[removal.pages[0].number - 1].get_text()
    elif text := text_field(record, "text") or text_field(record, "abstract"):
        removal = remove_from_text(text, names_of(record))
    else:
        raise PaperError(
            "no_content", "the record has no `pdf`, `text` or `abstract`", f"name its column with {arg('map')}"
        )
    findings += in_the_regions(removal)
    findings += _thinned(_new(in_the_prose([*removal.blocks, *appendix_of(removal.later)]), findings))
    findings += _new(links, findings)
    findings += against_venue(removal, venue, first_page) if venue else ()
    # A redacted PDF carries its original's warnings, which say nothing of the file being checked.
    lacks_authors = removal.earlier is None and has_warning(removal.warnings, WarningCode.NO_AUTHOR_BLOCK)
    doubts = [WarningCode.NO_AUTHOR_BLOCK.sentence()] if lacks_authors else []
    if venue and venue.pages and not path:
        doubts.append("a text has no pages, so its length was not checked")
    return sorted(findings, key=lambda finding: finding.page or 0), doubts


def _new(findings: Iterable[Finding], known: Sequence[Finding]) -> list[Finding]:
    """One finding for each sentence: a grant within the acknowledgments is no second fault."""
    told = [(finding.kind, fold(finding.text)) for finding in known]
    unique = {(finding.kind, fold(finding.text)): finding for finding in findings}
    return [
        finding
        for (kind, text), finding in unique.items()
        if not any(
            text and text in words and (other != "acknowledgments" or kind in _PART_OF_THANKS) for other, words in told
        )
    ]


def _thinned(findings: list[Finding]) -> list[Finding]:
    """Dozens of missing citations have one cause, and would bury all else."""
    missing = [finding for finding in findings if finding.kind == "unresolved"]
    if len(missing) <= _MOST_UNRESOLVED:
        return findings
    message = f"{len(missing)} sentences lack a reference or citation, as when the bibliography is not made. The first"
    return [finding for finding in findings if finding.kind != "unresolved"] + [missing[0]._replace(message=message)]


def _with_findings(record: Record, findings: list[Record], doubts: list[str], checking: Checking) -> Record:
    waived = [finding for finding in findings if {finding["id"], finding["kind"]} & set(checking.waived)]
    record = with_warnings(without(record, ["waived"]), doubts)
    return (
        record
        | {"violations": [each for each in findings if each not in waived]}
        | ({"waived": waived} if waived else {})
    )
