"""Split a paper's files into sections to edit, and make a patch from the edited sections."""

import difflib
import io
import os
import re
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ps_tools.errors import PaperError
from ps_tools.papers.latex.document import INPUTS, Document, open_document
from ps_tools.papers.latex.syntax import as_text, calls, comment_spans
from ps_tools.papers.latex.unprinted import Unprinted
from ps_tools.papers.render import source_of
from ps_tools.papers.structure.markdown_writing import with_masks
from ps_tools.papers.structure.phrases import section_name
from ps_tools.papers.structure.sections import sections_of
from ps_tools.records.fields import Record, lookup, text_field
from ps_tools.records.text import decode

FILE_BREAK = "\x1e"
"""Stands in a section's text where it goes on in another file."""
APPENDIX = "Appendix"
"""The family of the sections after the references. No model reads them, so their edits have no score."""
_BREAKS = re.compile(
    r"\\section\*?\s*(?:\[[^\]]*\])?(?=\{)|\\(?:begin|end)\{abstract\}"
    r"|(?P<last>\\(?:appendix|bibliography|printbibliography)\b|\\begin\{(?:thebibliography|appendi|ack)|\\end\{document\})"
)


class Piece(NamedTuple):
    """A span of characters in one file."""

    file: str
    start: int
    end: int


class Part(NamedTuple):
    """A section, which may run through several files."""

    name: str
    family: str
    pieces: tuple[Piece, ...]


@dataclass(frozen=True)
class Source:
    """A paper's editable files, and its sections in them."""

    texts: dict[str, str]
    """Each file's text as it is on disk, by name."""
    parts: Sequence[Part]
    document: Document | None = None

    @cached_property
    def _unprinted(self) -> Unprinted | None:
        return Unprinted(self.document.whole) if self.document else None

    def unprinted_in(self, text: str) -> list[tuple[int, int]]:
        """Find the spans of switched-off passages and silenced notes, which are as private as comments."""
        return self._unprinted.spans(_without_comments(text)) if self._unprinted else []

    def text_of(self, part: Part) -> str:
        return FILE_BREAK.join(self.texts[file][start:end] for file, start, end in part.pieces).replace("\r\n", "\n")

    def edited(self, edits: Mapping[Part, str]) -> dict[str, str]:
        """Return each file's text with the edits applied, keeping its line ends."""
        pieces = [
            pair for part, text in edits.items() for pair in zip(part.pieces, text.split(FILE_BREAK), strict=True)
        ]
        texts = dict(self.texts)
        for (file, start, end), new in sorted(pieces, reverse=True):
            if new != texts[file][start:end].replace("\r\n", "\n"):
                texts[file] = (
                    texts[file][:start]
                    + (new.replace("\n", "\r\n") if "\r\n" in self.texts[file] else new)
                    + texts[file][end:]
                )
        return texts

    def as_paper(self, edits: Mapping[Part, str], scratch: Path) -> Record:
        """Return the edited paper as a record to score. A LaTeX source is written to `scratch`."""
        texts = self.edited(edits)
        if not self.document:
            return {"text": next(iter(texts.values()))}
        files = self.document.files | {name: text.encode() for name, text in texts.items()}
        files = {name: content for name, content in files.items() if not name.upper().startswith("00README")}
        with tarfile.open(path := scratch / "draft.tar", "w") as archive:
            for name, content in (files | {"00README": f"{self.document.main} toplevelfile".encode()}).items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        return {"source": str(path)}

    def patch(self, edits: Mapping[Part, str]) -> str:
        lines: list[str] = []
        for name, text in self.edited(edits).items():
            old, new = (re.findall(r"[^\n]*\n|[^\n]+", version) for version in (self.texts[name], text))
            # A tab ends a name that holds spaces.
            label = f"{name}\t" if " " in name else name
            lines += difflib.unified_diff(old, new, f"a/{label}", f"b/{label}")
        return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def open_source(record: Record, rendered_text: str) -> Source:
    """Open a paper's LaTeX or markdown as the user has it. For a PDF, `rendered_text` stands in for the source."""
    if source_of(record):
        return _latex(open_document(source_of(record)))
    name, text = "paper.md", text_field(record, "text") if lookup(record, "derived.text") is None else ""
    # A file's record is named for it, and holds its text with other line ends.
    for path in (Path(f"{record.get('id')}{suffix}") for suffix in (".md", ".markdown", ".txt")):
        if text and os.path.isfile(path) and decode(content := path.read_bytes(), path.name).split() == text.split():  # noqa: PTH113
            name, text = path.name, _decode_utf8(content, path.name)
    text = text or rendered_text
    headings = list(re.finditer(r"(?m)^#{1,2} +(?!\d+\.\d)(.*)$", text))
    spans = [
        (found[1].strip(), [Piece(name, found.start(), end)])
        for found, end in zip(headings, [*(heading.start() for heading in headings[1:]), len(text)], strict=False)
    ]
    has_title = bool(headings) and headings[0][0].startswith("# ") and not section_name(headings[0][1].strip())
    return Source({name: text}, _parts(spans[has_title:]))


def _decode_utf8(content: bytes, name: str) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError:
        raise PaperError(
            "bad_encoding", f"{name} is not UTF-8, so no patch would apply to it", "save it as UTF-8"
        ) from None


def _parts(spans: Sequence[tuple[str, list[Piece]]]) -> list[Part]:
    """Name the main text's sections by their families, and those after the references as the appendix's."""
    ends = (at for at, (name, _) in enumerate(spans) if section_name(name) in ("references", "appendix"))
    end = next(ends, len(spans))
    main, later = (
        [
            (name, pieces)
            for name, pieces in part
            if name and section_name(name) not in ("acknowledgments", "references")
        ]
        for part in (spans[:end], spans[end:])
    )
    sections = sections_of("".join(f"## {name}\n" for name, _ in main))
    parts = [
        Part(section.name, section.family, tuple(pieces)) for section, (_, pieces) in zip(sections, main, strict=True)
    ]
    return parts + [
        Part(name[:80], APPENDIX, tuple(pieces)) for name, pieces in later if "checklist" not in name.lower()
    ]


def _latex(document: Document) -> Source:
    texts = {name: _decode_utf8(document.files[name], name) for name in document.texts}
    code = {name: _without_comments(text) for name, text in texts.items()}
    spans: list[tuple[str, list[Piece]]] = [("", [])]
    for file, start, end in _pieces_in_order(document, code, document.main, set()):
        breaks = list(_BREAKS.finditer(code[file], start, end))
        for found, (first, last) in zip(
            [None, *breaks], pairwise([start, *(match.start() for match in breaks), end]), strict=True
        ):
            if found:
                heading = (
                    next(calls(code[file][first : first + 1000], "section"), None) if "section" in found[0] else None
                )
                name = "Abstract" if "begin{abs" in found[0] else ""
                if heading:
                    name = as_text(document.expanded(heading.arguments[0]))
                is_last = found["last"] and "{ack" not in found[0] and len(spans) > 1
                spans.append(("References" if is_last else name, []))
            if last > first:
                spans[-1][1].append(Piece(file, first, last))
    return Source(texts, _parts(spans), document)


def _without_comments(text: str) -> str:
    """Blank out TeX's comments, so that every other character keeps its place."""
    return with_masks(text, ((start, end, " " * (end - start)) for start, end in comment_spans(text)))


def _pieces_in_order(document: Document, code: Mapping[str, str], file: str, seen: set[str]) -> Iterator[Piece]:
    """Yield the pieces of a file and of its inputs, in the order in which TeX reads them."""
    seen.add(file)
    inputs = [(call.end, call.arguments[0]) for call in calls(code[file], INPUTS)]
    inputs += [(found.end(), found[1]) for found in re.finditer(r"\\input[ \t]+([\w./-]+)", code[file])]
    at = 0
    for end, typed in sorted(inputs):
        if (name := document.resolve(typed)) in code and name not in seen:
            yield Piece(file, at, end)
            yield from _pieces_in_order(document, code, str(name), seen)
            at = end
    yield Piece(file, at, len(code[file]))
