"""Get a PDF to check from a LaTeX source, whether or not it compiles cleanly here."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import pymupdf

from ps_tools.errors import PaperError, PsError
from ps_tools.papers.latex.compiling import CompileError
from ps_tools.papers.latex.document import Document
from ps_tools.papers.latex.source import compile_texts
from ps_tools.papers.latex.syntax import as_text, calls, edited
from ps_tools.papers.latex.templates import final_copy_switch
from ps_tools.papers.latex.unprinted import Unprinted
from ps_tools.papers.preflight.findings import Finding
from ps_tools.papers.structure.layout import Box
from ps_tools.papers.structure.phrases import fold

_MOST_MISSING_PACKAGES = 6
_OPENING_WORDS = 3
_NOT_TEXT = r"label|[a-zA-Z]*ref|includegraphics|input|include|usepackage|bibliography\w*|begin|end|[vh]space"


class Built(NamedTuple):
    """The best PDF that could be had of a source."""

    pdf: bytes | None
    problem: Finding | None = None
    is_typeset_truly: bool = True
    """Whether its pages are laid out as the authors' own PDF is."""
    is_current: bool = True
    """Whether it shows what the source says now."""


def best_pdf(document: Document, timeout: float | None) -> Built:
    """Compile through any errors, as Overleaf does. Failing that, use a PDF beside the source, or do without a package."""
    missing: list[str] = []
    first_error = ""
    while len(missing) <= _MOST_MISSING_PACKAGES:
        folder = posixpath.dirname(document.main)
        stand_ins = {posixpath.join(folder, name): rb"\DeclareOption*{}\ProcessOptions\relax" for name in missing}
        try:
            build = compile_texts(
                replace(document, files=document.files | stand_ins), document.texts, timeout, keeps_going=True
            )
        except PsError as error:
            if isinstance(error, PaperError) and not isinstance(error, CompileError):
                raise
            cause = error.cause if isinstance(error, PaperError) else "latexmk and TeX Live are not installed"
            first_error = first_error or cause
            if beside := document.files.get(f"{posixpath.splitext(document.main)[0]}.pdf"):
                return Built(
                    beside,
                    _problem(first_error, "The PDF beside it, which may be older, was checked"),
                    is_current=False,
                )
            if not isinstance(error, CompileError) or not error.missing_package or error.missing_package in missing:
                break
            missing.append(error.missing_package)
        else:
            if missing:
                done = f"It was compiled without {', '.join(missing)}, so its format was not checked, and its length may differ"
                return Built(build.pdf, _problem(first_error, done), is_typeset_truly=False)
            return Built(
                build.pdf, _problem(f"TeX says {build.error}", "It was compiled through that") if build.error else None
            )
    return Built(None, _problem(first_error, "Only its source was checked"), False, False)


def _problem(cause: str, done: str) -> Finding:
    return Finding("compile", f"{cause}. {done}")


def source_findings(document: Document) -> Iterator[Finding]:
    """Yield a finding for each switch that takes the venue's style out of review mode."""
    for name, text in document.texts.items():
        if (at := final_copy_switch(text)) is not None:
            number = text.count("\n", 0, at)
            line, place = text.split("\n")[number], f"{name}:{number + 1}"
            yield Finding("review_mode", "the style is not in review mode", line, place=place)


def todo_findings(document: Document, pdf: bytes) -> Iterator[Finding]:
    """Yield a finding for each `\\todo` whose words are printed, in whatever way the authors have defined it."""
    notes = {name: found for name, text in document.texts.items() if (found := list(calls(text, "(?i:todo|fixme)")))}
    if not notes:
        return
    unprinted = Unprinted(document.whole)
    with pymupdf.open(stream=pdf) as pages:
        for name, in_file in notes.items():
            text = document.texts[name]
            silenced = list(unprinted.spans(text))
            for call in in_file:
                words = as_text(call.arguments[0])
                if not fold(words) or any(start < call.end and call.start < end for start, end in silenced):
                    continue
                # Line numbers stand between a longer note's lines.
                opening = " ".join(words.split()[:_OPENING_WORDS])
                hits = ((page.number + 1, Box(*box)) for page in pages.pages() for box in page.search_for(opening))
                if hit := next(hits, None):
                    place = f"{name}:{text.count(chr(10), 0, call.start) + 1}"
                    yield Finding("todo", f"a \\{call.name} is printed", words, hit[0], boxes=(hit,), place=place)


def source_text(document: Document) -> str:
    """Return roughly the text that a source's body would print, as markdown."""
    parts, unprinted = [], Unprinted(document.whole)
    for name, text in document.texts.items():
        tex = text.partition("\\begin{document}")[2] if name == document.main else text
        tex = edited(tex, ((start, end, "") for start, end in unprinted.spans(tex)))
        tex = tex.partition("\\end{document}")[0]
        tex = edited(tex, ((call.start, call.end, "") for call in calls(tex, "author|title|newcommand|renewcommand")))
        tex = edited(tex, ((call.start, call.end, "[1]") for call in calls(tex, "cite[a-z]*")))
        tex = edited(
            tex,
            (
                (call.start, call.end, "1" * call.name.endswith("ref"))
                for call in calls(tex, f"(?!href)(?:{_NOT_TEXT})")
            ),
        )
        tex = edited(tex, ((call.start, call.end, f" TODO: {call.arguments[0]}. ") for call in calls(tex, "todo")))
        tex = edited(
            tex, ((call.start, call.end, f"\n\n## {call.arguments[0]}\n\n") for call in calls(tex, "(?:sub)*section"))
        )
        parts += [as_text(paragraph.replace("%\n", "")) for paragraph in re.split(r"\n\s*\n", tex)]
    return "\n\n".join(
        [
            "# Source",
            "## Abstract",
            "The text that follows was read from the files of the source.",
            *filter(None, parts),
        ]
    )
