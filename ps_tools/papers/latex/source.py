"""Compile a record's LaTeX `source` to a PDF for the removal rules."""

import hashlib
import posixpath
import re
import time
from contextlib import suppress
from typing import NamedTuple

from ps_tools.errors import PaperError
from ps_tools.options.shared import DEFAULT_TIMEOUT
from ps_tools.papers.latex.compiling import EMPTY_BIBLIOGRAPHY, Build, compile_pdf
from ps_tools.papers.latex.document import Document, open_document
from ps_tools.papers.latex.scrubbing import scrubbed
from ps_tools.papers.latex.unpacking import Files
from ps_tools.papers.store import Entry
from ps_tools.records.fields import Record
from ps_tools.records.text import decode

# The rest of a paper's time is for its PDF.
_COMPILING_SHARE = 0.8
_EIGHT_BIT = re.compile(r"\[(?![^\]]{0,40}utf)[^\]]{1,40}\]\s*\{inputenc\}|\\begin\{CJK\*?\}\{(?!UTF8)")
_CONVERTED = "-eps-converted-to.pdf"
_NO_TEMPLATE = "no venue's template was found, so there was no review mode to switch on"
_NO_BIBLIOGRAPHY = "the bibliography cannot be made, so citations are question marks; add the .bbl file to the source"


class Compiled(NamedTuple):
    """The path of a source's review-mode PDF, and what was learned from the source."""

    pdf: str
    names: list[str]
    """The authors and their institutions, for the PDF's rules to look for."""
    description: Record
    warnings: list[str]


def compile_texts(
    document: Document, texts: dict[str, str], timeout: float | None, *, keeps_going: bool = False
) -> Build:
    """Compile the source with `texts` in place of its TeX files."""
    files = _with_texts(document, texts) | _stand_in_bibliography(document)
    return compile_pdf(files, document.main, _COMPILING_SHARE * (timeout or DEFAULT_TIMEOUT), keeps_going=keeps_going)


def compiled(source: str, timeout: float | None) -> Compiled:
    """Scrub a source and compile it in review mode.

    The PDF is not redacted yet, so it is kept in the user's cache and never in a folder that may be shared.
    """
    document, deadline = open_document(source), time.monotonic() + _COMPILING_SHARE * (timeout or DEFAULT_TIMEOUT)
    description, stand_in = document.description(), _stand_in_bibliography(document)
    texts, names = scrubbed(document)
    files = _with_texts(document, texts) | stand_in
    listing = [(name, hashlib.sha256(content).hexdigest()) for name, content in sorted(files.items())]
    entry = Entry(None, ascii([document.main, listing]).encode(), ["latex"])
    result, stored = entry.read_index()
    if result is None or "compiled" not in stored:
        try:
            build = compile_pdf(files, document.main, deadline - time.monotonic())
        except PaperError as error:
            # Cutting the acknowledgments may be what broke it, and the PDF's rules remove them too.
            milder = scrubbed(document, acknowledgments=False)[0]
            if error.code != "does_not_compile" or milder == texts:
                raise
            build = compile_pdf(_with_texts(document, milder) | stand_in, document.main, deadline - time.monotonic())
        result = {"bibtex_error": build.bibtex_error}
        entry.write_index(result, {"compiled": [entry.write("compiled.pdf", build.pdf)]})
    warnings = [] if description["venue"] else [_NO_TEMPLATE]
    if stand_in:
        warnings.append(_NO_BIBLIOGRAPHY)
    if result.get("bibtex_error"):
        warnings.append(
            f"BibTeX says {result['bibtex_error']}, so citations may be question marks; fix that, or add the .bbl"
        )
    return Compiled(entry.path("compiled.pdf"), names, description, warnings)


def _with_texts(document: Document, texts: dict[str, str]) -> Files:
    """Return the source's files with `texts` in their place, adjusted so that pdflatex can compile them."""
    # TeX's guard refuses every `..`, so the folders above the main file are searched instead.
    if "/" in document.main:
        texts = {name: re.sub(r"(?<=[{,])(?:\.\./)+", "", text) for name, text in texts.items()}
    files = dict(document.files)
    # Without shell escape, pdflatex draws a box for an EPS figure, and does not look for the PDF that was made of it.
    for name in document.files:
        if (eps := name.removesuffix(_CONVERTED)) != name:
            files.setdefault(f"{eps}.pdf", files[name])
            typed = re.compile(rf"(?<=[{{/=])({re.escape(posixpath.basename(eps))}|#\d)\.eps\b")
            texts = {file: typed.sub(rf"\1{_CONVERTED}", text) for file, text in texts.items()}
    # TeX reads the bytes as the preamble says, whatever they were saved as.
    if _EIGHT_BIT.search(document.whole):
        return files | {name: text.encode("cp1252", "replace") for name, text in texts.items()}
    for name in document.files:
        if name.endswith((".bib", ".bbl")) and name not in texts:
            with suppress(PaperError):
                texts = texts | {name: decode(document.files[name], name)}
    return files | {name: text.encode() for name, text in texts.items()}


def _stand_in_bibliography(document: Document) -> dict[str, bytes]:
    """Return an empty .bbl file if the source has no .bib file or needs biber, and else no file.

    biber is never run, since it would read any file or address that the source names.
    """
    bbl = f"{posixpath.splitext(document.main)[0]}.bbl"
    if bbl in document.files:
        return {}
    if re.search(r"\{biblatex\}", document.whole):
        return {bbl: b""}
    has_entries = "{filecontents" in document.whole or any(name.endswith(".bib") for name in document.files)
    if re.search(r"\\bibliography\s*\{", document.whole) and not has_entries:
        return {bbl: EMPTY_BIBLIOGRAPHY}
    return {}
