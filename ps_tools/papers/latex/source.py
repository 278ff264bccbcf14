"""From a record's LaTeX `source` to a PDF that the usual rules can take."""

import hashlib
import posixpath
import re
from pathlib import Path
from typing import NamedTuple

from ps_tools.errors import PaperError
from ps_tools.papers.latex.compiling import compile_pdf
from ps_tools.papers.latex.document import Document, open_document
from ps_tools.papers.latex.scrubbing import scrubbed
from ps_tools.papers.store import Entry
from ps_tools.records.fields import Record
from ps_tools.workers import DEFAULT_TIMEOUT

# The rest of a paper's time is for its PDF.
_COMPILING_SHARE = 0.8
_NO_TEMPLATE = "no venue's template was found, so there was no review mode to switch on"
_NO_BIBLIOGRAPHY = "the bibliography cannot be made, so citations are question marks; add the .bbl file to the source"


class Compiled(NamedTuple):
    pdf: str
    names: list[str]
    """The authors and their institutions, for the PDF's rules to look for."""
    description: Record
    warnings: list[str]


def compiled(source: str, out_dir: Path | None, timeout: float | None, *, scrub: bool = True) -> Compiled:
    document = open_document(source)
    description = document.description()
    texts, names = scrubbed(document) if scrub else ({}, [])
    files = document.files | {name: text.encode(errors="surrogateescape") for name, text in texts.items()}
    stand_in = _stand_in_bibliography(document)
    files |= stand_in
    listing = [(name, hashlib.sha256(content).hexdigest()) for name, content in sorted(files.items())]
    entry = Entry(out_dir, ascii([document.main, listing]).encode(), ["latex"])
    if "compiled" not in entry.recall()[1]:
        try:
            pdf = compile_pdf(files, document.main, _COMPILING_SHARE * (timeout or DEFAULT_TIMEOUT))
        except PaperError as error:
            template = f" (its template is {description['venue']}'s)" if description["venue"] else ""
            raise PaperError(error.code, error.message + template) from None
        entry.remember({}, {"compiled": [entry.write("compiled.pdf", pdf)]})
    warnings = [_NO_TEMPLATE] * (not description["venue"]) + [_NO_BIBLIOGRAPHY] * bool(stand_in)
    return Compiled(entry.path("compiled.pdf"), names, description, warnings)


def _stand_in_bibliography(document: Document) -> dict[str, bytes]:
    """An empty one, where there is no .bib file or it needs biber, which would read any file or address that it is told to."""
    bbl = f"{posixpath.splitext(document.main)[0]}.bbl"
    if bbl in document.files:
        return {}
    if re.search(r"\{biblatex\}", document.whole):
        return {bbl: b""}
    if re.search(r"\\bibliography\s*\{", document.whole) and not any(name.endswith(".bib") for name in document.files):
        return {bbl: rb"\section*{References}"}
    return {}
