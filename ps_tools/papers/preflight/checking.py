"""Run all the checks on one paper."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ps_tools import __version__
from ps_tools.errors import PaperError, arg
from ps_tools.papers.marks import derivations, without_outdated
from ps_tools.papers.preflight.findings import Finding, verdict_of, without_repeats
from ps_tools.papers.preflight.identity import region_findings
from ps_tools.papers.preflight.prose import prose_findings
from ps_tools.papers.preflight.sections import main_text_pages, rule_findings
from ps_tools.papers.preflight.venues import Venue, generic_venue, venue_named, venue_shown
from ps_tools.papers.render import pdf_of, refuse_link, source_of, with_pdf_text
from ps_tools.papers.rules.back_matter import appendix_of
from ps_tools.papers.rules.removal import Removal, remove_from_text
from ps_tools.papers.same_paper import phrase_sketch, title_key
from ps_tools.papers.store import Entry
from ps_tools.papers.structure.layout import Box
from ps_tools.papers.structure.markdown_writing import title_and_abstract
from ps_tools.papers.structure.phrases import fold
from ps_tools.records.fields import (
    CHECKED_FIELDS,
    FOLDER,
    Record,
    listed,
    rename_user_fields,
    text_field,
    with_warnings,
    without,
)
from ps_tools.records.joining import values_agree
from ps_tools.records.people import names_of
from ps_tools.records.replacing import write_made_file
from ps_tools.records.warning_codes import WarningCode, has_warning

_PART_OF_THANKS = ("grant", "institution", "cluster", "ethics", "licence")
PHRASES = "ps:phrases"
"""A temporary field: the `phrase_sketch` of a checked paper's text, by which its duplicates are found."""


@dataclass(frozen=True)
class Checking:
    """The settings of a check: the venue's rules, the waivers and the time limit."""

    venue: Venue | None = None
    """None takes the venue from the paper."""
    waived: Sequence[str] = ()
    """Findings' ids, or whole kinds."""
    timeout: float | None = None
    max_pages: int | None = None
    link: str | None = None
    """The authors' own anonymous link."""
    keeps_text: bool = False
    """Whether a PDF's record also gets its anonymized text."""
    cache: Path | None = None
    """The folder in which each PDF's result is kept."""


@dataclass
class _Result:
    findings: list[Finding]
    warnings: list[str] = field(default_factory=list)
    facts: Record = field(default_factory=dict)
    """The fields `checked_against` and `main_pages`, as far as they are known."""
    read: Record = field(default_factory=dict)
    """What `ps-render` would give for the paper."""

    def as_json(self) -> Record:
        return vars(self) | {"findings": [finding._replace(kind=str(finding.kind)) for finding in self.findings]}

    @classmethod
    def from_json(cls, stored: Record) -> "_Result":
        findings = [Finding(*values) for values in stored["findings"]]
        boxed = [each._replace(boxes=tuple((page, Box(*box)) for page, box in each.boxes)) for each in findings]
        return cls(boxed, stored["warnings"], stored["facts"], stored["read"])


def check_record(record: Record, checking: Checking = Checking(), in_files: Sequence[Finding] = ()) -> Record:
    """Return the record with its `violations` and `verdict`. With a `FOLDER`, write the marked PDF there.

    A LaTeX source is compiled unchanged, and `in_files` are findings already made in its files.
    """
    if not text_field(record, "text") and not source_of(record):
        refuse_link(record)  # a check of the abstract alone would pass for one of the paper
    # A source's PDF may name its authors, so it is not kept in the cache.
    with tempfile.TemporaryDirectory() as scratch:
        if source_of(record) and not pdf_of(record) and not text_field(record, "text"):
            path = str(Path(scratch, "paper.pdf"))
            result = _check_source(record, checking, Path(path), in_files)
        elif path := pdf_of(record):
            record = without_outdated(record) if checking.keeps_text else record
            title = "" if "title" in derivations(record) else text_field(record, "title")
            result = _kept_or_checked(path, names_of(record), title, checking)
            record = with_pdf_text(record, result.read) if checking.keeps_text else record
        else:
            result = _check_text(
                text_field(record, "text") or text_field(record, "abstract"), names_of(record), checking
            )
        findings = [
            finding
            for finding in result.findings
            if not (checking.link and fold(checking.link) in fold(finding.subject))
        ]
        findings.sort(key=lambda finding: (finding.level, finding.page or 0))
        checked = with_warnings(without_check(record), result.warnings) | result.facts
        checked = with_findings(checked, findings, checking.waived)
        findings = [finding for finding in findings if not finding.is_waived(checking.waived)]
        if findings and FOLDER in record and path and Path(path).is_file():
            from ps_tools.papers.preflight.marking import marked_pdf

            checked["marked_pdf"] = write_made_file(
                Path(record[FOLDER], "findings.pdf"), marked_pdf(path, findings), path
            )
    return checked | {PHRASES: sorted(phrase_sketch(result.read.get("text") or text_field(record, "text")))}


def with_findings(record: Record, findings: Sequence[Finding], waived: Sequence[str]) -> Record:
    """Add findings to a record's `violations` or `waived`, and give it the `verdict` of all its violations."""
    violations = listed(record, "violations") + [each.record() for each in findings if not each.is_waived(waived)]
    let_pass = listed(record, "waived") + [each.record() for each in findings if each.is_waived(waived)]
    checked = {"verdict": verdict_of(violations), "violations": violations}
    return record | checked | ({"waived": let_pass} if let_pass else {})


def without_check(record: Record) -> Record:
    """Return the record without an earlier check's fields. In an unchecked record, a `verdict` is the user's, and is renamed."""
    is_checked = "violations" in record or (record.get("verdict") == "pass" and "main_pages" in record)
    return without(record, CHECKED_FIELDS) if is_checked else rename_user_fields(record, CHECKED_FIELDS)


def _check_source(record: Record, checking: Checking, pdf: Path, in_files: Sequence[Finding]) -> _Result:
    """Check the best PDF that can be had of a source, which is written to `pdf`, and if need be its text."""
    from ps_tools.papers.latex.document import open_document
    from ps_tools.papers.latex.scrubbing import scrubbed
    from ps_tools.papers.places import Places
    from ps_tools.papers.preflight.building import best_pdf, source_findings, source_text, todo_findings

    document = open_document(source_of(record))
    # Review mode hides the author block, whose names are still the ones to look for.
    names = [*names_of(record), *scrubbed(document)[1]]
    template, built = document.template, best_pdf(document, checking.timeout)
    styled = (
        template
        and not document.description()["latex"]["workshop"]
        and venue_named(f"{template.venue}{template.year or ''}")
    )
    result = _Result([])
    if built.pdf:
        pdf.write_bytes(built.pdf)
        result = _check_pdf(str(pdf), names, checking, styled or None)
        todos = _not_within(
            todo_findings(document, built.pdf), [each for each in result.findings if each.kind == "todo"]
        )
        others = (each for each in result.findings if each.kind != "coloured" or _not_within([each], todos))
        result.findings = [*others, *without_repeats(todos)]
    if not built.is_typeset_truly:
        result.findings = [
            finding._replace(severity="warning") if finding.kind == "length" else finding
            for finding in result.findings
            if finding.kind != "format"
        ]
        result.facts.pop("main_pages", None)
    if not built.is_current:
        # TeX may never print what is read from the files alone.
        read = _identity_findings(remove_from_text(source_text(document), names))
        known = {finding.kind for finding in result.findings}
        unseen = _not_within(read, result.findings, by_words=True)
        result.findings += [finding._replace(severity="warning") for finding in without_repeats(unseen)]
        result.findings += [finding for finding in source_findings(document) if finding.kind not in known]
    places = Places.in_source(document)
    # A figure's metadata is in the figure's file, and not where the source has the same words.
    result.findings = [
        finding
        if finding.place or finding.kind == "format" or (finding.kind == "metadata" and finding.page)
        else finding._replace(place=places.of(finding.text, finding.at))
        for finding in result.findings
    ]
    reported = {(finding.place, finding.kind) for finding in result.findings}
    result.findings += [finding for finding in in_files if (finding.place, finding.kind) not in reported]
    result.findings += filter(None, [built.problem])
    return result


def _kept_or_checked(path: str, names: Sequence[str], title: str, checking: Checking) -> _Result:
    """Check a PDF, unless the cache has its result for the same file, people, title, rules and release."""
    if not checking.cache or not Path(path).is_file():
        return _check_pdf(path, names, checking, title=title)
    entry = Entry(checking.cache, path, [__version__, sorted(names), title, repr(checking.venue), checking.max_pages])
    if stored := entry.read_index()[0]:
        return _Result.from_json(stored)
    result = _check_pdf(path, names, checking, title=title)
    entry.write_index(result.as_json(), {})
    return result


def _title_findings(title: str, text: str, first_page: str) -> list[Finding]:
    """Return a finding if a record's title is neither on the PDF's first page nor close to the title of its text."""
    printed = title_and_abstract(text)[0]
    if title_key(title) in title_key(first_page) or (printed and values_agree("title", title, printed)):
        return []
    return [Finding("title", "the PDF has another title than its row", printed or first_page, 1)]


def _check_pdf(
    path: str, names: Sequence[str], checking: Checking, styled: Venue | None = None, title: str = ""
) -> _Result:
    """Check a PDF. `styled` is the venue whose style its source loads, and `title` is the one that it should have."""
    from ps_tools.papers.pdf.lines import PdfLines
    from ps_tools.papers.pdf.opening import open_pdf
    from ps_tools.papers.pdf.regions import remove_from_pdf
    from ps_tools.papers.preflight.format import format_findings
    from ps_tools.papers.preflight.markup import markup_findings
    from ps_tools.papers.preflight.metadata import figure_findings, file_findings, link_findings

    with open_pdf(path) as document:
        source = PdfLines(document)
        removal = remove_from_pdf(document, names, source=source, whole=True)
        first_page = " ".join(document[removal.pages[0].number - 1].get_text().split())
        findings = [
            *markup_findings(document, removal),
            *file_findings(document),
            *figure_findings(document, removal.names),
        ]
        read = removal.fields()
        findings += _not_within(_identity_findings(removal), findings)
        findings += _not_within(link_findings(document, removal.names), findings)
        shown = venue_shown(first_page)
        venue = checking.venue or styled or shown
        if not checking.venue and styled and shown and not styled.asked_year and shown.name[:3] == styled.name[:3]:
            venue = shown
        rules = _with_limit(venue, checking)
        of_rules = [*rule_findings(removal, rules, first_page), *format_findings(document, source, removal, rules)]
    facts: Record = {"main_pages": main_text_pages(removal, rules)}
    if venue:
        how = "" if checking.venue else ", by its style" if styled else ", by its first page"
        stand_in = f"; the rules of {venue.asked_year} are not known" if venue.is_of_another_year else ""
        facts["checked_against"] = venue.title + how + stand_in
        # The rules of that year may have been others, and nobody asked for these.
        is_guess = not checking.venue and venue.is_of_another_year and not checking.max_pages
        of_rules = [finding._replace(severity="warning") if is_guess else finding for finding in of_rules]
    findings = (
        without_repeats(findings) + _attributed(of_rules, rules) + _title_findings(title, read["text"], first_page)
    )
    return _Result(findings, _lacks_authors(removal), facts, read)


def _check_text(text: str, names: Sequence[str], checking: Checking) -> _Result:
    if not text:
        raise PaperError(
            "no_content", "the record has no `pdf`, `text` or `abstract`", f"name its column with {arg('map')}"
        )
    removal, rules = remove_from_text(text, names), _with_limit(checking.venue, checking)
    findings = without_repeats(_identity_findings(removal)) + _attributed(rule_findings(removal, rules, ""), rules)
    unmeasured = ["a text has no pages, so its length was not checked"] if rules.pages else []
    facts = {"checked_against": rules.title} if rules.name else {}
    return _Result(findings, _lacks_authors(removal) + unmeasured, facts)


def _with_limit(venue: Venue | None, checking: Checking) -> Venue:
    rules = venue or generic_venue()
    return replace(rules, pages=checking.max_pages or rules.pages)


def _attributed(findings: Iterable[Finding], venue: Venue) -> list[Finding]:
    """Name the rule's year and source in each finding. Those of the format quote the style's own measure instead."""
    return [
        finding._replace(message=f"{finding.message} ({venue.authority})")
        if venue.name and finding.kind != "format"
        else finding
        for finding in findings
    ]


def _lacks_authors(removal: Removal) -> list[str]:
    # A redacted PDF carries its original's warnings, which say nothing of the file being checked.
    is_lacking = removal.earlier is None and has_warning(removal.warnings, WarningCode.NO_AUTHOR_BLOCK)
    return [WarningCode.NO_AUTHOR_BLOCK.sentence()] if is_lacking else []


def _identity_findings(removal: Removal) -> list[Finding]:
    """Return the findings in what the rules remove, and those in the other sentences of the body and the appendix."""
    findings = list(region_findings(removal))
    return findings + _not_within(prose_findings([*removal.blocks, *appendix_of(removal.later)]), findings)


def _not_within(findings: Iterable[Finding], reported: Sequence[Finding], *, by_words: bool = False) -> list[Finding]:
    """Drop the findings that lie within a `reported` one: a grant in the acknowledgments is not a second fault.

    With `by_words`, it is enough that one of the same kind has most of their words, as a PDF's has of its source's.
    """
    texts = [(other.kind, fold(other.text), set(other.text.split())) for other in reported]

    def is_within(finding: Finding, kind: str, letters: str, words: set[str]) -> bool:
        if by_words and kind == finding.kind:
            return 2 * len(words & set(finding.text.split())) > len(words)
        return fold(finding.text) in letters and (kind != "acknowledgments" or finding.kind in _PART_OF_THANKS)

    return [
        finding for finding in findings if not (fold(finding.text) and any(is_within(finding, *text) for text in texts))
    ]
