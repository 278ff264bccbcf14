"""As much of TeX's syntax as scrubbing needs. Edits keep every line in its place, so that TeX's errors point at the user's file."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from ps_tools.records.text import composed

_COMMENT_OR_LITERAL = re.compile(
    r"\\begin\{(verbatim\*?|lstlisting|minted|Verbatim)\}(?:.*?\\end\{\1\}|.*)"
    r"|\\verb\*?([^\sA-Za-z])[^\n]{0,400}?\2|\\(?:url|href)\s*\{[^{}\n]{0,2000}\}|\\.|(?P<comment>%[^\n]*)",
    re.DOTALL,
)
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_GAP = re.compile(r"[\s%]*")
_OPTIONS = re.compile(r"\[((?:[^\[\]{}]|\{[^{}]{0,200}\}){0,500})\]")
_DEFINING = re.compile(r"(?:\\[gex]?def|\\let|command\*?|DeclareMathOperator\*?)\s*$")
_ACCENTS = dict(
    zip("`'^~=u.\"rHvck", "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328", strict=True)
)
_ACCENTED = re.compile(r"\\([`'^~=.\"]|[urHvck](?![A-Za-z]))\s*(?:\{\\?([A-Za-z])\}|\\?([A-Za-z]))")
_LETTERS = {
    "ss": "ß",
    "o": "ø",
    "O": "Ø",
    "l": "ł",
    "L": "Ł",
    "ae": "æ",
    "aa": "å",
    "AA": "Å",
    "LaTeX": "LaTeX",
    "TeX": "TeX",
    "ell": "ℓ",
} | {name: name for name in ("log", "ln", "exp", "min", "max", "sin", "cos", "tanh")}
_UNPRINTED = re.compile(
    r"\\(?:(?:fontsize|resizebox)\s*\{[^{}]{0,200}\}|[vh]space|textcolor|color|includegraphics|raisebox|scalebox|label|parbox"
    r"|orcidlink|inst|emoji)\*?\s*(?:\[[^\]]{0,200}\])?\{[^{}]{0,200}\}|\\footnotemark\s*\[\d{1,3}\]"
)


class Call(NamedTuple):
    """One use of a command: its span, its first optional argument, and its arguments in braces."""

    name: str
    start: int
    end: int
    options: str | None
    arguments: list[str]


def without_comments(text: str) -> str:
    """Replace each comment with a bare `%`, leaving verbatim text and URLs alone."""
    return _COMMENT_OR_LITERAL.sub(lambda found: "%" if found["comment"] else found[0], text)


def comment_spans(text: str) -> list[tuple[int, int]]:
    return [found.span() for found in _COMMENT_OR_LITERAL.finditer(text) if found["comment"]]


@lru_cache(maxsize=4)
def _closing_braces(text: str) -> dict[int, int]:
    closing, opened = {}, []
    for found in _BRACE.finditer(text):
        if found[0] == "{":
            opened.append(found.start())
        elif found[0] == "}" and opened:
            closing[opened.pop()] = found.start()
    return closing


def group_end(text: str, opening: int) -> int | None:
    """Return the offset of the brace that closes the one at `opening`, or None."""
    return _closing_braces(text).get(opening)


def arguments_at(text: str, at: int) -> Iterator[tuple[int, int]]:
    """Yield the spans of the groups in braces or brackets that follow one another from `at`."""
    while True:
        start = gap.end() if (gap := _GAP.match(text, at)) else at
        optional = _OPTIONS.match(text, start)
        if not (at := optional.end() if optional else (group_end(text, start) or -1) + 1):
            return
        yield start, at


def calls(text: str, names: str, count: int = 1) -> Iterator[Call]:
    """Yield the uses of commands that match `names` and have `count` arguments in braces. Skip a use inside another."""
    done = 0
    for found in re.finditer(rf"\\({names})(?![A-Za-z@])\*?", text):
        if found.start() < done or _DEFINING.search(text, max(0, found.start() - 24), found.start()):
            continue
        options, arguments = None, list[str]()
        for start, end in arguments_at(text, found.end()):
            if text[start] == "{":
                arguments.append(text[start + 1 : end - 1])
            elif options is None:
                options = text[start + 1 : end - 1]
            if len(arguments) == count:
                done = end
                yield Call(found[1], found.start(), end, options, arguments)
                break


def edited(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """Replace stretches of the text. Of two that overlap, the earlier wins, and then the longer."""
    parts, at = [], 0
    for start, end, new in sorted(edits, key=lambda edit: (edit[0], -edit[1])):
        if start >= at:
            parts += [text[at:start], new, "%\n" * (text.count("\n", start, end) - new.count("\n"))]
            at = end
    return "".join([*parts, text[at:]])


def _symbol(found: re.Match[str]) -> str:
    name = found[1]
    try:
        return unicodedata.lookup(
            f"GREEK {'CAPITAL' if name[0].isupper() else 'SMALL'} LETTER {name.replace('lambda', 'lamda')}"
        )
    except KeyError:
        return _LETTERS.get(name, "")


def with_accents(tex: str) -> str:
    """Replace each accent command and its letter with one character."""
    return composed(_ACCENTED.sub(lambda found: (found[2] or found[3]) + _ACCENTS[found[1]], tex))


def as_text(tex: str) -> str:
    """Return roughly the text that a title or a name prints."""
    text = edited(tex, ((call.start, call.end, call.arguments[0]) for call in calls(tex, "texorpdfstring", 2)))
    text = _UNPRINTED.sub("", text.replace("%\n", "\n"))
    text = with_accents(text)
    text = re.sub(r"\\\\\*?(?:\[[^\]]{0,20}\])?|\\[ ,;:!]|~", " ", text)
    text = re.sub(r"\\(?:var(?=epsilon|phi))?([A-Za-z]+)", _symbol, text)
    return composed(" ".join(re.sub(r"[{}$\\]", "", text).split()))
