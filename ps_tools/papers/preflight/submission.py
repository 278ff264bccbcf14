"""Make the files to submit: the whole paper, anonymous, and for LaTeX a cleaned source that compiles to it."""

from dataclasses import replace
from pathlib import Path

from ps_tools.errors import PaperError
from ps_tools.papers.latex.document import open_document
from ps_tools.papers.latex.packing import cleaned_source
from ps_tools.papers.pdf.lines import PdfLines
from ps_tools.papers.pdf.opening import open_pdf
from ps_tools.papers.pdf.redaction import redacted_pdf
from ps_tools.papers.pdf.regions import regions_of, remove_from_pdf
from ps_tools.papers.preflight.checking import Checking, check_record
from ps_tools.papers.preflight.findings import Finding
from ps_tools.papers.preflight.identity import appendix_cuts, breaks_blindness
from ps_tools.papers.render import pdf_of, source_of
from ps_tools.papers.store import Entry
from ps_tools.papers.structure.layout import Kind
from ps_tools.records.fields import Record, with_warnings
from ps_tools.records.people import names_of

_ALWAYS_REMOVED = (Kind.AUTHORS, Kind.ACKNOWLEDGMENTS, Kind.HIDDEN)


def with_submission(record: Record, out_dir: Path, checking: Checking) -> Record:
    """Add the files as `submission`, and as `violations` the faults in them that only the authors can fix."""
    if source := source_of(record):
        pdf, archive, names, leftovers = cleaned_source(open_document(source), names_of(record), checking.timeout)
        entry = Entry(out_dir, archive, ["submission"])
        files = {"pdf": entry.write("submission.pdf", pdf), "source": entry.write("source.zip", archive)}
        to_check, warnings = {"source": entry.path("source.zip")}, []
        in_files = [Finding(kind, message, text).record(place) for kind, message, text, place in leftovers]
    elif path := pdf_of(record):
        pdf, names = _whole_pdf(path, names_of(record))
        entry = Entry(out_dir, path, ["submission", names_of(record)])
        files = {"pdf": entry.write("submission.pdf", pdf)}
        to_check, in_files = {"pdf": entry.path("submission.pdf")}, []
        warnings = [
            "what was removed from the PDF leaves gaps, and its links no longer open; the LaTeX source gives a better result"
        ]
    else:
        raise PaperError("no_pdf", "a submission is made from a PDF or a LaTeX source", "give one")
    checked = check_record(to_check | {"authors": [*names_of(record), *names]}, checking, in_files)
    found = {name: checked[name] for name in ("violations", "waived") if name in checked}
    return (
        with_warnings(record, warnings)
        | found
        | {"submission": {kind: entry.path(name) for kind, name in files.items()}}
    )


def _whole_pdf(path: str, authors: list[str]) -> tuple[bytes, list[str]]:
    """Return the whole PDF without what breaks double-blind review, and the authors' names."""
    with open_pdf(path) as document:
        source = PdfLines(document)
        removal = remove_from_pdf(document, authors, source=source, whole=True)
        later = [region for cut in appendix_cuts(removal) for region in regions_of(cut, source)]
        regions, is_identifying = [], False
        for region in [*removal.regions_as_cut, *later]:
            # Only the first area of a cut holds its text.
            is_identifying = breaks_blindness(region, removal.names) if region.text else is_identifying
            is_always_removed = region.kind in _ALWAYS_REMOVED and (region.kind != Kind.AUTHORS or bool(removal.names))
            if region.kind != Kind.REFERENCES and (is_identifying or is_always_removed):
                regions.append(region)
        pages = [source.page(number) for number in range(removal.pages[0].number, document.page_count + 1)]
        return redacted_pdf(
            document, source, replace(removal, regions=regions, pages=pages), with_note=False
        ), removal.names
