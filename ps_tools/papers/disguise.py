"""Reversible placeholders for whatever could name the authors in a part of a paper's source."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ps_tools.papers.identity.author_fields import Authors, read_authors
from ps_tools.papers.identity.detector import Clue, identity_spans
from ps_tools.papers.identity.people import organizations_in
from ps_tools.papers.latex.syntax import as_text, calls, comment_spans
from ps_tools.papers.preflight.prose import identifying_sentences
from ps_tools.papers.rules.sentences import sentence_cuts
from ps_tools.papers.structure.layout import Block
from ps_tools.papers.structure.markdown_writing import with_masks
from ps_tools.papers.structure.phrases import fold
from ps_tools.papers.structure.words import is_common

_PLACEHOLDER = re.compile(r"@@\d+@@")
_TOKEN = re.compile(
    r"(?:\\[`'^~=.\"](?:\{\\?\w\}|\w)|\{\\(?:\W|\w\w? ?)\w?\}|\\[urHvck]\{\w\}|\\(?=[A-Za-z])|[^\W_]|[-'’](?=\w))+"
)
# Their paths and tables are not presentation, and may hold anything.
_FLOAT = re.compile(
    r"\\begin\{((?:figure|table|wrapfigure|wraptable|algorithm|tabular|tikzpicture|lstlisting|verbatim|minted|comment)\*?)\}.*?\\end\{\1\}",
    re.DOTALL,
)
_HIDDEN_COMMANDS = "thanks|todo|url|href|includegraphics|input|include|subfile|marginpar"
_GENERIC_INSTITUTION_WORD = re.compile(
    r"univ\w*|instit\w*|tech\w*|scien\w*|lab\w*|comput\w*|department|college|school|research|national|state|the|and|for|inc"
)
Span = tuple[int, int]


class Disguise:
    """A text in which identifying spans are replaced by numbered placeholders, which `restored` puts back."""

    def __init__(self, text: str, people: Sequence[str], is_latex: bool, kept: Iterable[Span] = ()) -> None:
        """Hide the `people` (authors and institutions), and the `kept` spans, which an editor must not touch."""
        spans = [
            *kept,
            *(found.span() for found in _PLACEHOLDER.finditer(text)),
            *_name_spans(text, people),
            *_identifying_spans(text),
        ]
        if is_latex:
            spans += [*comment_spans(text), *(found.span() for found in _FLOAT.finditer(text))]
            spans += [(call.start, call.end) for call in calls(text, _HIDDEN_COMMANDS)]
        else:
            spans += [found.span() for found in re.finditer(r"<!--.*?-->|!\[[^\]\n]*\]\([^)\n]*\)", text, re.DOTALL)]
        self._hidden: list[str] = []
        parts, at = [], 0
        for start, end in sorted(spans):
            if start >= at:
                self._hidden.append("")
                parts += [text[at:start], f"@@{len(self._hidden)}@@"]
            self._hidden[-1] += text[max(at, start) : end]
            at = max(at, end)
        self.text = "".join([*parts, text[at:]])

    def restored(self, edited: str) -> str:
        """Return an edited text with the hidden spans put back.

        Raise `ValueError` unless every placeholder appears once, in order.
        """
        if _PLACEHOLDER.findall(edited) != _PLACEHOLDER.findall(self.text):
            raise ValueError("it drops, repeats or moves a placeholder")
        return _PLACEHOLDER.sub(lambda found: self._hidden[int(found[0][2:-2]) - 1], edited)


def without_names(text: str, people: Sequence[str]) -> str:
    """Mask the names in a text that an editor only reads. This includes self-citations, which anonymized text keeps."""
    return with_masks(text, [(start, end, "[name]") for start, end in _name_spans(text, people)])


def _name_spans(text: str, people: Sequence[str]) -> Iterator[Span]:
    """Yield the spans of institutions and of words that contain a name, including citation keys and authors' note macros."""
    places = [*read_authors(people).places, *(place for person in people for place in organizations_in(person))]
    parts = {
        part
        for name in people
        if name not in places
        for word in re.split(r"[\s,-]+", name)
        if len(part := fold(word)) > 1
    }
    parts |= {
        part
        for place in places
        for word in place.split()
        if len(part := fold(word)) > 2 and not _GENERIC_INSTITUTION_WORD.fullmatch(part)
    }
    rare = [part for part in parts if len(part) > 3 and not is_common(part)]
    for token in _TOKEN.finditer(text):
        is_macro = bool(re.fullmatch(r"\\[A-Za-z]+", token[0]))
        word = token[0][1:] if is_macro else as_text(token[0])
        pieces = re.findall(r"[^\W\d_]+", word)
        is_key = bool(re.search(r"[^\W\d]\d\d", word))
        if any(part in fold(word) for part in rare) or any(
            fold(piece) in parts and (piece[0].isupper() or is_key or is_macro) for piece in pieces
        ):
            note = next(calls(text[token.start() : token.start() + 2000], word), None) if is_macro else None
            yield token.start(), token.start() + note.end if note and note.start == 0 else token.end()
    yield from (span[:2] for span in identity_spans(text, (Clue.AFFILIATION, Clue.INSTITUTION), Authors([], places)))


def _identifying_spans(text: str) -> Iterator[Span]:
    """Yield the spans of links and of sentences that could identify the authors."""
    yield from (span[:2] for span in identity_spans(text, (Clue.EMAIL, Clue.LINK)))
    for paragraph in re.finditer(r"(?m)(?:^(?![ \t]*(?:#|\\(?:sub)*section)).*\S.*\n?)+", text):
        block = Block(paragraph[0])
        for start, end in [*((cut.start, cut.end) for cut in sentence_cuts(block)), *identifying_sentences(block)]:
            yield paragraph.start() + start, paragraph.start() + len(block.text[:end].rstrip())
