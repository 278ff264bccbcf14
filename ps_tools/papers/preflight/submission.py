"""Make the files to submit: the whole paper, anonymous, and for LaTeX a cleaned source that compiles to it."""

from dataclasses import replace
from pathlib import Path

from ps_tools.errors import PaperError, arg
from ps_tools.papers.latex.document import open_document
from ps_tools.papers.latex.packing import cleaned_source
from ps_tools.papers.pdf.lines import PdfLines
from ps_tools.papers.pdf.opening import open_pdf
from ps_tools.papers.pdf.redaction import redacted_pdf
from ps_tools.papers.pdf.regions import regions_of, remove_from_pdf
from ps_tools.papers.preflight.checking import Checking, check_record, without_check
from ps_tools.papers.preflight.findings import Finding
from ps_tools.papers.preflight.identity import appendix_cuts, breaks_blindness
from ps_tools.papers.render import pdf_of, source_of
from ps_tools.papers.structure.layout import Kind
from ps_tools.records.fields import CHECKED_FIELDS, FOLDER, Record, with_warnings
from ps_tools.records.people import names_of
from ps_tools.records.replacing import write_made_file

_ALWAYS_REMOVED = (Kind.AUTHORS, Kind.ACKNOWLEDGMENTS, Kind.HIDDEN)


def with_submission(record: Record, checking: Checking) -> Record:
    """Write the files to the record's `FOLDER`, and add them as `submission`, with the faults that only the authors can fix."""
    folder, warnings, in_files = Path(record[FOLDER]), [], []
    if origin := source_of(record):
        pdf, archive, names, leftovers = cleaned_source(
            open_document(origin), names_of(record), checking.timeout, checking.link
        )
        made = {"pdf": ("paper.pdf", pdf), "source": ("source.zip", archive)}
        in_files = [Finding(kind, message, text, place=place) for kind, message, text, place in leftovers]
    elif origin := pdf_of(record):
        pdf, names = _whole_pdf(origin, names_of(record))
        made = {"pdf": ("paper.pdf", pdf)}
        warnings = [
            "what was removed from the PDF leaves gaps, and its links no longer open; the LaTeX source gives a better result"
        ]
        warnings += [f"only a LaTeX source can take {arg('link')}"] if checking.link else []
    else:
        raise PaperError("no_pdf", "a submission is made from a PDF or a LaTeX source", "give one")
    files = {kind: write_made_file(folder / name, content, origin) for kind, (name, content) in made.items()}
    kind = "source" if "source" in files else "pdf"
    checked = check_record({kind: files[kind], "authors": [*names_of(record), *names]}, checking, in_files)
    found = {name: checked[name] for name in CHECKED_FIELDS if name in checked}
    return with_warnings(without_check(record), warnings) | found | {"submission": files}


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
