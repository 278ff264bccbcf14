"""Cutting from a source whatever reaches no page. The pages suggest each cut, and a compile proves it harmless."""

import re
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

import pymupdf

from ps_tools.errors import PaperError
from ps_tools.papers.latex.compiling import Build, compile_pdf
from ps_tools.papers.latex.scrubbing import PLACEHOLDERS
from ps_tools.papers.latex.syntax import calls, comment_spans, edited
from ps_tools.papers.latex.unpacking import Files
from ps_tools.papers.latex.unprinted import Piece, Unprinted, branches, commands, definitions, unused_labels
from ps_tools.papers.pdf.figures import difference
from ps_tools.records.text import decomposed

_PHRASE = re.compile(r"\\(?:(?:begin|end)\{[^{}]*\}|[A-Za-z@]+|.)|([^\W\d_]+(?:(?:\s|%\n)+[^\W\d_]+)*)")
# Units and column types, as in "pt" and "lccc", are no words.
_WORDLIKE = re.compile(r"(?=\S{3})\S*[aeiouyA-Z]|\S[^\0-\x7f]")
_KEY = re.compile(r"\\(?:newlabel|citation|bibdata|bibstyle|abx@aux@\w+(?:\{0\})?)(\{.*?\})|\\bibcite(.*)")
_END = re.compile(r"\\end\s*\{document\}|^\\endinput\b", re.MULTILINE)
# A font without a Unicode map loses its ligatures, and TeX draws some accents as letters of their own.
_NO_LETTER = re.compile(r"(?i)f+[il]?|[\W\d_ˆˇ]")
_TEX = (".tex", ".sty", ".cls", ".bbl")
_UNPRINTED_SHARE = 1 / 3
_WORDS_IN_A_CLAUSE = 5
_CHARACTERS_OF_A_PART = 7
_LONGEST_LINE = 200
_MACRO = re.compile(r"\\[A-Za-z@]+")
# Saving a JPEG again, or smoothing the edge of a crop, moves a page's mean pixel by less, in levels of 255.
_REDRAWING_NOISE = 0.25
_CERTAIN, _PROSE, _SINGLE_WORDS, _SAME_KIND = range(4)


class _Cut(NamedTuple):
    priority: int
    file: str
    piece: Piece
    name: tuple[str, str]
    """The piece's kind and text, which identify it after other cuts have moved its offsets."""


def _letters(text: str) -> str:
    return _NO_LETTER.sub("", decomposed(text))


def _phrases(text: str) -> set[str]:
    return {" ".join(phrase.replace("%", "").split()) for phrase in set(_PHRASE.findall(text))}


def _appearance(pdf: bytes) -> list[tuple[str, str, bytes]]:
    """List each page's text, links and pixels."""
    with pymupdf.open(stream=pdf) as document:
        return [
            (
                page.get_text(flags=pymupdf.TEXTFLAGS_TEXT | pymupdf.TEXT_IGNORE_ACTUALTEXT),
                " ".join(link.get("uri", "") for link in page.get_links()),
                page.get_pixmap(annots=False).digest,
            )
            for page in document.pages()
        ]


def _looks_alike(pdf: bytes, other: bytes) -> bool:
    """Return whether two PDFs have the same text and links, and almost the same pixels."""
    if [page[:2] for page in _appearance(pdf)] != [page[:2] for page in _appearance(other)]:
        return False
    with pymupdf.open(stream=pdf) as first, pymupdf.open(stream=other) as second:
        pairs = zip(first.pages(), second.pages(), strict=True)
        return all(difference(*(page.get_pixmap().pil_image() for page in pair)) <= _REDRAWING_NOISE for pair in pairs)


class Pruning:
    """A source that changes only in ways which leave its pages as they were."""

    def __init__(self, build: Build, files: Files, main: str, seconds: float) -> None:
        """Start from `files`, which compile to `build`. No change is tried after `seconds`."""
        self.build, self.files, self.main, self._deadline = build, files, main, time.monotonic() + seconds
        self._pages = _appearance(build.pdf)
        self._printed = _letters(" ".join(text + links for text, links, _ in self._pages))
        self._refused: set[tuple[str, str]] = set()
        self._unprinted_kinds: set[str] = set()
        self._tex_names: set[str] = set()

    def attempt(self, files: Files, main: str = "", *, redrawn: bool = False) -> bool:
        """Adopt these files, less the unread ones, if they print the same pages, and return whether they do.

        `redrawn` allows for the noise of bitmaps that were saved again.
        """
        main = main or self.main
        with suppress(PaperError):
            if (seconds := self._deadline - time.monotonic()) > 0:
                build = compile_pdf(files | self.build.auxiliary, main, seconds)
                if (pages := _appearance(build.pdf)) == self._pages or (
                    redrawn and _looks_alike(build.pdf, self.build.pdf)
                ):
                    self.build, self.main, self._pages = build, main, pages
                    self.files = {name: files[name] for name in files if name in build.read}
                    return True
        return False

    def texts(self) -> dict[str, str]:
        return {
            name: content.decode(errors="surrogateescape") for name, content in self.files.items() if is_text(content)
        }

    def prune(self, packages: dict[str, int], unshown: set[str]) -> Iterator[tuple[str, int, str]]:
        """Cut what does not print, and yield the file, line and words of what stays all the same.

        `packages` maps published files to where their licence ends. They lose only the comments after it.
        `unshown` has the stems of the figures that are on no page.
        """
        published = [*self.build.packages(), *(text for name, text in self.texts().items() if name in packages)]
        code = re.sub("%.*", ",", "\n".join(published))
        keys = _KEY.findall(b"".join(self.build.auxiliary.values()).decode(errors="replace"))
        whole = "\n".join(self.texts().values())
        unused = {f"{{{whole[piece.start : piece.end]}}}" for piece in unused_labels(whole, whole)}
        keys = [key for key in keys if key[0] not in unused] + re.findall(r"\\begin(\{.*?\})", whole)
        self._tex_names = _phrases(" , ".join([code, *map("".join, keys), *self.files, *PLACEHOLDERS]))
        self._tex_names |= set(_MACRO.findall(code))
        while time.monotonic() < self._deadline and (cuts := list(self._cuts(packages, unshown))):
            first = min(cut.priority for cut in cuts)
            texts, done = self.texts(), list[_Cut]()
            cuts = sorted((cut for cut in cuts if cut.priority == first), key=lambda cut: cut.name)
            # Single words are mostly keys, which TeX needs, so a trial of all their kinds at once would fail.
            for kind in {cut.piece.kind for cut in cuts} if first >= _SINGLE_WORDS else [None]:
                self._try_cuts(texts, [cut for cut in cuts if kind in (None, cut.piece.kind)], done)
        needed = {text for _, text in self._refused}
        for name, text in self.texts().items():
            for found in self._unprinted(text) if name not in packages else ():
                words = found[0].split()
                is_odd = any(word not in self._tex_names and not self.prints(word) for word in words)
                # A word that TeX needs is a key, and a few familiar ones are an option.
                if found[0] not in needed or len(words) >= (2 if is_odd else _WORDS_IN_A_CLAUSE):
                    yield name, text.count("\n", 0, found.start()) + 1, found[0]

    def _try_cuts(self, texts: dict[str, str], cuts: list[_Cut], done: list[_Cut]) -> None:
        """Add to `done` those of the cuts that leave the pages alone, by halving: first their kinds, then one kind."""
        files = dict(self.files)
        for name in {cut.file for cut in cuts} & files.keys():
            edits = ((*cut.piece[:2], cut.piece.filler) for cut in done + cuts if cut.file == name)
            files[name] = edited(texts[name], edits).encode(errors="surrogateescape")
        kinds, names = sorted({cut.piece.kind for cut in cuts}), sorted({cut.name for cut in cuts})
        if self.attempt(files):
            done += cuts
            self._unprinted_kinds.update(kind for kind in kinds if "[" not in kind)
        elif time.monotonic() > self._deadline:
            return
        elif len(names) == 1 or cuts[0].priority >= _SINGLE_WORDS:
            self._refused.update(names)
        else:
            middle = (kinds[len(kinds) // 2], "") if len(kinds) > 1 else names[len(names) // 2]
            self._try_cuts(texts, [cut for cut in cuts if cut.name < middle], done)
            self._try_cuts(texts, [cut for cut in cuts if cut.name >= middle], done)

    def _cuts(self, packages: dict[str, int], unshown: set[str]) -> Iterator[_Cut]:
        """Find the outermost pieces that seem not to print and have not been tried."""
        texts = self.texts()
        whole = "\n".join(text for name, text in texts.items() if name not in packages)
        guess, uses = Unprinted(whole), Counter(_MACRO.findall(whole))
        uses.subtract(head["name"] for _, head, _ in definitions(whole))
        for name, text in texts.items():
            # In a listing, what follows a percent sign may print.
            comments = [span for span in comment_spans(text) if span[0] >= packages.get(name, 0)]
            comments = [span for span in comments if name.endswith(_TEX) or not self.prints(text[slice(*span)])]
            certain = [Piece(start + 1, end, f"%{name}") for start, end in comments]
            certain += [Piece(found.end(), len(text), "end", "\n") for found in _END.finditer(text)]
            suspects: list[tuple[int, Piece]] = []
            if name not in packages:
                unused = ((piece, head["name"]) for piece, head, _ in definitions(text) if not uses[head["name"]])
                certain += [piece for piece, macro in unused if macro not in self._tex_names]
                figures = calls(text, "includegraphics")
                certain += [Piece(*call[1:3], "figure") for call in figures if stem(call.arguments[0]) in unshown]
                certain += [*guess.pieces(text), *unused_labels(text, whole)]
                suspects += self._suspects(text)
            reached, found = Counter[int](), [*((_CERTAIN, piece) for piece in certain), *suspects]
            for priority, piece in sorted(found, key=lambda pair: (pair[1].start, -pair[1].end)):
                cut = _Cut(priority, name, piece, (piece.kind, text[piece.start : piece.end]))
                if piece.start >= reached[priority] and cut.name[1].strip("% \n") and cut.name not in self._refused:
                    reached[priority] = piece.end
                    yield cut

    def _suspects(self, text: str) -> Iterator[tuple[int, Piece]]:
        """Find the unprinted phrases, and the pieces that are largely made of them or of a kind that did not print."""
        everything = [found for found in _PHRASE.finditer(text) if found[1]]
        unprinted = {found.start(): found[0] for found in self._unprinted(text)}
        starts, pieces = [found.start() for found in everything], [*branches(text), *commands(text)]
        lost = [0, *accumulate(len(unprinted.get(start, "")) for start in starts)]
        total = [0, *accumulate(len(found[0]) for found in everything)]
        for start, phrase in unprinted.items():
            after = re.findall(r"\\[A-Za-z]+", text[max(0, start - _LONGEST_LINE) : start])
            pieces.append(Piece(start, start + len(phrase), f"after {after[-1:]}"))
        for piece in pieces:
            first, last = bisect_left(starts, piece.start), bisect_left(starts, piece.end)
            if lost[last] - lost[first] > _UNPRINTED_SHARE * (total[last] - total[first]):
                is_prose = any(len(unprinted.get(start, "").split()) > 1 for start in starts[first:last])
                yield _PROSE if is_prose else _SINGLE_WORDS, piece
            elif piece.kind in self._unprinted_kinds:
                yield _SAME_KIND, piece

    def _unprinted(self, text: str) -> Iterator[re.Match[str]]:
        """Find the runs of words that are neither on the pages nor names that TeX and its packages know."""
        for found in _PHRASE.finditer(text):
            words = (found[1] or "").replace("%", "").split()
            if (
                any(map(_WORDLIKE.match, words))
                and " ".join(words) not in self._tex_names
                and not self.prints(found[0])
            ):
                # A page break or a float may part a long phrase, so what follows its printed start may be elsewhere.
                at = bisect_left(range(len(found[0])), True, key=lambda at: not self.prints(found[0][: at + 1]))
                has_long_parts = len(words) > 2 and min(at, len(found[0]) - at) >= _CHARACTERS_OF_A_PART
                if not ((has_long_parts or len(words) >= _WORDS_IN_A_CLAUSE) and self.prints(found[0][at:])):
                    yield found

    def prints(self, text: str) -> bool:
        """Return whether the pages show the letters of this text in a row, as typed or in capitals."""
        letters = _letters(text)
        return letters in self._printed or letters.upper() in self._printed


def is_text(content: bytes) -> bool:
    return b"\0" not in content and not content.startswith(b"%PDF")


def stem(path: str) -> str:
    """Return a path's file name up to its first dot."""
    return path.rpartition("/")[2].partition(".")[0]
