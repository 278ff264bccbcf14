"""Pack a LaTeX source for submission: in review mode, without authors, and without anything that it does not print."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator, Sequence

from ps_tools.errors import PaperError
from ps_tools.options.shared import DEFAULT_TIMEOUT
from ps_tools.papers.latex.compiling import is_installed
from ps_tools.papers.latex.document import Document
from ps_tools.papers.latex.pruning import Pruning, is_text, stem
from ps_tools.papers.latex.scrubbing import PLACEHOLDER_LINK, scrubbed
from ps_tools.papers.latex.source import compile_texts
from ps_tools.papers.latex.syntax import as_text, calls, edited
from ps_tools.papers.pdf.figures import bare_figure, cropped_bitmaps, hides_a_layer, placed_pages, text_in
from ps_tools.papers.structure.phrases import AFFILIATION, fold
from ps_tools.papers.structure.words import is_common

_FIGURES = (".pdf", ".png", ".jpg", ".jpeg", ".eps", ".ps")
_PACKAGES = (".sty", ".cls", ".clo", ".def", ".fd", ".bbx", ".cbx")
# An author's macro file may share its name with a published package, but is seldom as full of TeX's internal names.
_INTERNAL_NAMES_IN_A_PACKAGE = 20
_PUBLIC_LICENCE = re.compile(r"LaTeX[%\s]+Project[%\s]+Public[%\s]+Licen[cs]e")
# So long a name is not part of another word by chance, and may be part of a macro's name or of a label.
_LETTERS_OF_A_RARE_NAME = 7
_EARLIER_VERSION = re.compile("cameraready|accepted|rejected|resubmi|rebuttal")

Leftover = tuple[str, str, str, str]
"""A finding's kind, message, text and place."""


def cleaned_source(
    document: Document, authors: Sequence[str], timeout: float | None, link: str | None = None
) -> tuple[bytes, bytes, list[str], list[Leftover]]:
    """Return the PDF, the zip archive that compiles to it, the authors' names, and what could not be removed.

    `link` takes the place of the authors' own links.
    """
    texts, names = scrubbed(document, own_link=link or PLACEHOLDER_LINK, keeps_number=True)
    name_words = {fold(word) for name in (*authors, *names) for word in name.split() if not is_common(word)}
    name_words = {word for word in name_words if len(word) > 3 and not AFFILIATION.search(word.title())}
    build = compile_texts(document, texts, timeout)
    files = {name: build.files[name] for name in build.read}
    # A .bib file holds what is not cited too, often with notes and paths.
    if build.bibliography:
        files[f"{posixpath.splitext(document.main)[0]}.bbl"] = build.bibliography
    source = Pruning(build, files, document.main, timeout or DEFAULT_TIMEOUT)
    leftovers = [*_strip_figures(source), *_crop_bitmaps(source)]
    _rename_files(source, name_words)
    style = document.template and document.template.style
    packages = {name: _licence_end(text, name_words) for name, text in _published(source.texts(), style).items()}
    for file, line, text in source.prune(packages, set(map(stem, _unshown_figures(source)))):
        leftovers.append(("unprinted", "the source holds words that reach no page", text, f"{file}:{line}"))
    for name in _unshown_figures(source):
        # In the place of a figure that it cannot draw, TeX prints the file's name in a box.
        if name.endswith("ps") or source.prints(posixpath.basename(name)):
            remedy = "convert it to PDF, as with epstopdf" if name.endswith("ps") else "remove the option `draft`"
            raise PaperError("figure_not_shown", f"pdflatex draws an empty box for the figure {name}", remedy)
        leftovers.append(("unprinted", "the source needs a figure that no page shows", name, name))
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in sorted(source.files.items()):
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return source.build.pdf, packed.getvalue(), names, [*_names_left(source.texts(), name_words), *leftovers]


def _published(texts: dict[str, str], style: str | None) -> dict[str, str]:
    """Select the venue's style, the packages it loads, those that TeX has too, and those under LaTeX's licence."""
    texts = {name: text for name, text in texts.items() if name.endswith(_PACKAGES)}
    loads = calls("".join(text for name, text in texts.items() if stem(name) == style), "RequirePackage|usepackage")
    venue = {style, *(name.strip() for call in loads for name in call.arguments[0].split(","))}
    return {
        name: text
        for name, text in texts.items()
        if stem(name) in venue
        or ("\\Provides" in text and _PUBLIC_LICENCE.search(text))
        or (
            is_installed(posixpath.basename(name))
            and len(re.findall(r"\\[a-z]*@", text)) >= _INTERNAL_NAMES_IN_A_PACKAGE
        )
    }


def _licence_end(text: str, name_words: set[str]) -> int:
    """Return where a package's opening comment ends, if it is a licence that names no author, and else 0."""
    opening = re.split(r"(?m)^(?!%)", text, maxsplit=1)[0]
    is_licence = re.search("(?i)licen[cs]e", opening)
    return len(opening) if is_licence and not any(word in fold(opening) for word in name_words) else 0


def _unshown_figures(source: Pruning) -> list[str]:
    """List the figures that TeX read and did not put on a page. Its log names the others in angle brackets."""
    paths = re.findall(r'<(?!use )"?([^<>"]+?)"?(?: \(PNG copy\))?>', source.build.log)
    drawn = set(map(posixpath.basename, paths))
    return [name for name in source.files if name.lower().endswith(_FIGURES) and posixpath.basename(name) not in drawn]


def _strip_figures(source: Pruning) -> Iterator[Leftover]:
    """Take the metadata and the unused pages out of the figures, and report what stays hidden in them."""
    placed = placed_pages(source.build.pdf)
    binary = {name: content for name, content in source.files.items() if not is_text(content)}
    bare = {name: bare_figure(content, placed[posixpath.basename(name)]) for name, content in binary.items()}
    for name, content in sorted(binary.items()):
        if hides_a_layer(content, placed[posixpath.basename(name)]):
            yield (
                "unprinted",
                "the figure has a switched-off layer, which pdflatex prints; delete the layer",
                name,
                name,
            )
    waiting = [sorted(bare)]
    while waiting and (names := waiting.pop()):
        if source.attempt(source.files | {name: bare[name] for name in names}):
            continue
        if half := len(names) // 2:
            waiting += [names[:half], names[half:]]
        else:
            yield "metadata", "the figure could not be stripped of its metadata", names[0], names[0]
    for name in sorted(bare.keys() - set(_unshown_figures(source))):
        if cropped := [line for line in text_in(bare[name]).splitlines() if not source.prints(line)]:
            yield "unprinted", "the figure holds words outside the part that is shown", "; ".join(cropped), name


def _crop_bitmaps(source: Pruning) -> Iterator[Leftover]:
    """Blank the parts of bitmaps that no page shows, and report the bitmaps that keep them."""
    cropped = cropped_bitmaps(source.build.pdf, source.files)
    if cropped and not source.attempt(source.files | cropped, redrawn=True):
        for name, content in sorted(cropped.items()):
            if not source.attempt(source.files | {name: content}, redrawn=True):
                yield "unprinted", "the figure holds more than the part that is shown; crop its file", name, name


def _rename_files(source: Pruning, name_words: set[str]) -> None:
    """Give a neutral name to each file and folder that is named for an author or for an earlier version."""
    parts = sorted({part for name in source.files for part in posixpath.splitext(name)[0].split("/")})
    for number, part in enumerate(parts, 1):
        if any(word in fold(part) for word in name_words) or _EARLIER_VERSION.search(fold(part)):
            path = rf"(?<![^{{/,\"]){re.escape(part)}(?![^}}/.,\"])"
            new = f"file{number}"
            texts = {
                name: re.sub(path, new, text).encode(errors="surrogateescape") for name, text in source.texts().items()
            }
            files = {re.sub(path, new, name): content for name, content in (source.files | texts).items()}
            source.attempt(files, re.sub(path, new, source.main))


def _names_left(texts: dict[str, str], name_words: set[str]) -> Iterator[Leftover]:
    """Yield a finding for each line outside the bibliography that names an author or holds a placeholder link."""
    for file, text in texts.items():
        text = edited(text, ((call.start, call.end, "") for call in calls(text, "[A-Za-z]*[cC]ite[A-Za-z]*")))
        lines = [] if file.endswith(".bbl") else text.partition("\\begin{thebibliography}")[0].split("\n")
        for number, line in enumerate(lines, 1):
            if PLACEHOLDER_LINK in line:
                yield "link", "a placeholder has taken the place of your own link", line, f"{file}:{number}"
            elif not name_words.isdisjoint(map(fold, re.findall(r"[^\W\d_]+", f"{as_text(line)} {line}"))) or any(
                word in fold(line) for word in name_words if len(word) >= _LETTERS_OF_A_RARE_NAME
            ):
                yield "name", "the source names an author or an institution", line, f"{file}:{number}"
