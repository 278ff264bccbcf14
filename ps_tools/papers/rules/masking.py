"""Replace links and authors' names in place, for reviews and titles, which cannot afford to lose whole sentences."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ps_tools.papers.rules.author_fields import parse_author_names
from ps_tools.papers.rules.sentences import link_spans
from ps_tools.papers.structure.layout import Kind
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import fold

_WORD = lazy(r"(?:[^\W\d_][\u0300-\u036f]*)+")
_NEXT_WORD = lazy(r" ([\w-]+)")
_WITHIN_A_NAME = lazy(r"[.,'’-]?\s?-?")
_Mask = tuple[int, int, str]


def masked(text: str, authors: Sequence[str]) -> str:
    """Return a text on one line, with `[link]`, `[address]` and `[name]` for links, e-mail addresses and authors.

    An author's surname is enough, even where it may be someone else's.
    """
    text = " ".join(text.split())
    return with_masks(text, [*_link_masks(text), *_name_masks(text, authors, min_words=1)])


def masked_title(title: str, authors: Sequence[str]) -> str:
    """Return a title with its e-mail addresses and the authors' full names masked.

    A surname alone stays, since a title's words have capitals and many are someone's surname.
    """
    addresses = (mask for mask in _link_masks(title) if mask[2] == "[address]") if "@" in title else ()
    return with_masks(title, [*addresses, *_name_masks(title, authors, min_words=2)])


def with_masks(text: str, masks: Iterable[_Mask]) -> str:
    """Return the text with each span replaced by its mask. Of two that overlap, the first stands for both."""
    parts, position = [], 0
    for start, end, mask in sorted(masks, key=lambda span: (span[0], -span[1])):
        if start >= position:
            parts += [text[position:start], mask]
        position = max(position, end)
    return "".join([*parts, text[position:]])


def _link_masks(text: str) -> Iterator[_Mask]:
    for start, end, kind in link_spans(text):
        yield start, end, "[address]" if kind == Kind.EMAIL else "[link]"


def _name_masks(text: str, authors: Sequence[str], min_words: int) -> Iterator[_Mask]:
    """Yield a mask for each run of the authors' names and initials that holds a surname."""
    names = parse_author_names(authors)
    parts = {fold(word) for name in names for word in _WORD.findall(name)}
    surnames = {fold(word) for name in names for word in _WORD.findall(name.split()[-1]) if len(word) > 1}
    initials = {part[:1] for part in parts}
    ends = [(fold(name.split()[0]), fold(name.split()[-1])) for name in names]
    abbreviated = {(first, last) for first, last in ends if len(first) == 1}
    runs: list[list[re.Match[str]]] = []
    for word in _WORD.finditer(text) if surnames else ():
        is_initial = word[0].isupper() and fold(word[0]) in initials and text.startswith(".", word.end())
        following = _NEXT_WORD.match(text, word.end()) if word[0].istitle() else None
        is_written_out = following and (fold(word[0])[:1], fold(following[1])) in abbreviated
        if not is_initial and not is_written_out and fold(word[0]) not in parts:
            continue
        if runs and _WITHIN_A_NAME.fullmatch(text, runs[-1][-1].end(), word.start()):
            runs[-1].append(word)
        else:
            runs.append([word])
    for run in runs:
        if len(run) >= min_words and any(word[0][0].isupper() and fold(word[0]) in surnames for word in run):
            yield run[0].start(), run[-1].end(), "[name]"
