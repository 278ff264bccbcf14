"""A LaTeX source's main file, inputs, venue template and title."""

import posixpath
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from ps_tools.errors import PaperError
from ps_tools.papers.latex.syntax import as_text, calls, edited, group_end, without_comments
from ps_tools.papers.latex.templates import Template, find_template
from ps_tools.papers.latex.unpacking import Files, read_source
from ps_tools.papers.latex.unprinted import Unprinted
from ps_tools.records.fields import Record
from ps_tools.records.text import decode

INPUTS = "input|include|subfile|InputIfFileExists"
_TEX_SUFFIXES = (".tex", ".ltx", ".latex", ".txt", "")
_MAX_TEX_BYTES = 5 * 2**20
_LONGEST_MACRO = 2000
_STARTS_A_DOCUMENT = re.compile(rb"\\document(?:class|style)|\\begin\s*\{document\}")
_BARE_INPUT = re.compile(r"\\input[ \t]+([\w./-]+)")
_NOT_THE_PAPER = re.compile(
    r"supp|appendi|rebuttal|response|cover|letter|template|instructions|example|sample|poster|slides|old|diff", re.I
)
_MACRO = re.compile(
    r"\\(?:(?:(?:re)?newcommand|providecommand|DeclareRobustCommand)\*?\s*\{?|def\s*)\\([A-Za-z]+)\}?(?:\[0\])?\s*(?=\{)"
)
# A smaller last line that tells where the paper is from. Any other is taken for a subtitle.
_NOTE_BELOW_TITLE = re.compile(
    r"\\\\(?:\[[^\]]{0,20}\])?[\s%{]{0,20}\\(?:large|normalsize|small|footnotesize)\b[^\n]{0,200}?"
    r"\b(?i:accepted|published|to appear|preprint|under review|report|team|university|institute|lab|inc)\b[\s\S]*"
)
_WORKSHOP = re.compile(r"workshop", re.IGNORECASE)
_NAMES_THE_EVENT = r"workshoptitle|[lcr]head|fancyhead|def\\confName|acmConference"


@dataclass(frozen=True)
class Document:
    """A LaTeX source: all its files, and the TeX that its main file reads."""

    files: Files
    main: str
    texts: dict[str, str]
    """The main file and what it inputs, in order, without comments."""

    @cached_property
    def whole(self) -> str:
        return "\n".join(self.texts.values())

    @cached_property
    def template(self) -> Template | None:
        return find_template(self.whole)

    def resolve(self, typed: str) -> str | None:
        """Return the name of the file that a path typed in the source refers to, or None."""
        return _resolve(self.files, self.main, typed)

    @cached_property
    def macros(self) -> dict[str, str]:
        return _macros_in(self.whole)

    def expanded(self, tex: str) -> str:
        """Expand the paper's macros that take no arguments, such as those for its method's name or its authors."""
        return _expanded(tex, self.macros)

    def _printed_title(self, tex: str) -> str:
        """Return a title as plain text, without its notes. Its macros may also come from the authors' packages."""
        venue_style = self.template and self.template.style
        loaded = (name.strip() for call in calls(self.whole, "usepackage") for name in call.arguments[0].split(","))
        packages = {self.resolve(f"{name}.sty") for name in loaded if posixpath.basename(name) != venue_style}
        styles = (self.files[name][:_MAX_TEX_BYTES].decode(errors="replace") for name in sorted(filter(None, packages)))
        tex = _expanded(tex, _macros_in("\n".join(map(without_comments, styles))) | self.macros)
        tex = edited(tex, ((call.start, call.end, "") for call in calls(tex, "url")))
        tex = self.expanded(_NOTE_BELOW_TITLE.sub("", tex))
        tex = edited(tex, ((call.start, call.end, "") for call in calls(tex, "thanks|footnote")))
        return as_text(tex).encode(errors="ignore").decode()

    def description(self) -> Record:
        """Return the record fields `title`, `venue`, `year` and `latex`."""
        whole, template = Unprinted(self.whole).live, self.template
        titles = [call.arguments[0] for call in calls(whole, "icmltitle|aistatstitle")] or [
            c.arguments[0] for c in calls(whole, "title")
        ]
        event = [self.main, template.style + template.options if template else ""]
        event += [call.name + call.arguments[0] for call in calls(whole, _NAMES_THE_EVENT)]
        latex = {
            "main": self.main,
            "venue": template and template.venue,
            "year": template and template.year,
            "workshop": bool(_WORKSHOP.search(" ".join(event))),
            "references": bool(re.search(r"\\(?:bibliography\s*\{|printbibliography|begin\{thebibliography)", whole)),
        }
        title = self._printed_title(titles[0]) if titles else None
        return {"title": title, "venue": latex["venue"], "year": latex["year"], "latex": latex}


def _macros_in(text: str) -> dict[str, str]:
    ends = ((found, group_end(text, found.end())) for found in _MACRO.finditer(text))
    return {found[1]: text[found.end() + 1 : end] for found, end in ends if end and end - found.end() < _LONGEST_MACRO}


def _expanded(tex: str, macros: dict[str, str]) -> str:
    for _ in range(2):
        tex = re.sub(r"\\([A-Za-z]+)", lambda found: macros.get(found[1], found[0]), tex[: 5 * _LONGEST_MACRO])
    return tex


def open_document(path: str | Path) -> Document:
    """Read a LaTeX folder, file or archive, and choose its main file. Raise `PaperError` if it has none."""
    files, named = read_source(Path(path))
    if any(content.lstrip().startswith(b"%auto-ignore") for content in files.values()) and len(files) == 1:
        raise PaperError(
            "withdrawn", f"{Path(path).name} is the stub of a withdrawn paper", "fetch an earlier version, such as v1"
        )
    names = [named] if named else [name for name in files if posixpath.splitext(name)[1].lower() in _TEX_SUFFIXES]
    # Without its zero bytes, UTF-16 spells a command as ASCII does.
    starts = [name for name in names if _STARTS_A_DOCUMENT.search(files[name].replace(b"\0", b""))]
    documents = [Document(files, name, _with_inputs(files, name)) for name in starts[:50]]
    documents = [document for document in documents if _is_complete_paper(document)]
    if not documents:
        raise PaperError(
            "no_main_file",
            f"{Path(path).name} has no main LaTeX file, with \\documentclass and \\begin{{document}}",
            "give that file",
        )
    return max(documents, key=_main_file_rank)


def _is_complete_paper(document: Document) -> bool:
    classes = [call.arguments[0].strip() for call in calls(document.whole, "documentclass|documentstyle")]
    return bool(classes) and classes[0] not in ("standalone", "subfiles", "beamer") and "{document}" in document.whole


def _main_file_rank(document: Document) -> tuple[object, ...]:
    """Return a sort key for the main file: arXiv's 00README first, then the signs of a paper, then length."""
    notes = b"".join(content for name, content in document.files.items() if name.upper().startswith("00README"))
    name = re.escape(document.main.encode(errors="replace"))
    return (
        bool(re.search(rb"\b" + name + rb"[^\w{}]+(?:usage\W+)?toplevel", notes)),
        "abstract" in document.whole,
        not _NOT_THE_PAPER.search(posixpath.basename(document.main)),
        document.template is not None,
        len(document.whole),
        document.main,
    )


def _resolve(files: Files, main: str, typed: str) -> str | None:
    """Find a typed path from the main file's folder, as arXiv does, or from one above it, as Overleaf does."""
    names = (
        posixpath.normpath(posixpath.join(folder, typed.strip().strip('"'))) for folder in PurePosixPath(main).parents
    )
    return next((candidate for name in names for candidate in (f"{name}.tex", name) if candidate in files), None)


def _decode_tex(content: bytes, name: str) -> str:
    # Co-authors' comments come in any encoding, and must not decide that of the paper.
    if b"\0" not in content:
        content = without_comments(_with_plain_line_ends(content.decode("latin-1"))).encode("latin-1")
    return _with_plain_line_ends(decode(content, name))


def _with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _with_inputs(files: Files, main: str) -> dict[str, str]:
    """Return the text of the main file and of all that it inputs, in order and without comments."""
    texts: dict[str, str] = {}
    waiting = [main]
    while waiting:
        if (name := waiting.pop()) in texts:
            continue
        if len(files[name]) > _MAX_TEX_BYTES:
            raise PaperError(
                "too_large", f"{name} is over {_MAX_TEX_BYTES >> 20} MB of TeX", "compile it yourself and give the PDF"
            )
        text = _decode_tex(files[name], name)
        text = texts[name] = _BARE_INPUT.sub(r"\\input{\1}", without_comments(text))
        typed = [call.arguments[0] for call in calls(text, INPUTS)]
        typed += [posixpath.join(*call.arguments) for call in calls(text, "import|subimport", 2)]
        waiting += filter(None, (_resolve(files, main, path) for path in reversed(typed)))
    return texts
