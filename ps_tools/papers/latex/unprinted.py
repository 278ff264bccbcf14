"""What a source holds and does not print, comments aside: branches that are switched off, and silenced notes."""

import re
from collections.abc import Iterable, Iterator, Mapping

from ps_tools.papers.latex.syntax import calls, edited, group_end

Span = tuple[int, int]

# \iff is a sign, and a test that takes braces has no \fi.
_CONDITIONAL = re.compile(
    r"\\(?:newif\s*\\if[A-Za-z@]+|(else|fi|if(?!f\b)[A-Za-z@]*+(?!\{(?<!iffalse\{)))(?![A-Za-z@])|\\)"
)
_DEFINITION = re.compile(
    r"\\(?:(?:(?:re)?new|provide)command\*?\s*\{?\\([A-Za-z]+)\}?\s*\[1\]|(?:long\s*\\)?def\s*\\([A-Za-z]+)#1)\s*(?=\{)"
)
_NO_TODOS = re.compile(r"\\usepackage\s*\[[^\]]{0,200}\bdisable\b[^\]]{0,200}\]\s*\{todonotes\}")


def _switches(whole: str) -> dict[str, bool]:
    """The authors' own, as they were last set."""
    values = dict.fromkeys(re.findall(r"\\newif\s*\\if([A-Za-z]+)", whole), False)
    for name, value in re.findall(r"\\([A-Za-z]+)(true|false)(?![A-Za-z])", whole):
        if name in values:
            values[name] = value == "true"
    return values | {"false": False, "true": True}


def _dead_branches(text: str, switches: Mapping[str, bool]) -> Iterator[Span]:
    opened: list[tuple[bool | None, int]] = []
    for found in _CONDITIONAL.finditer(text):
        if (word := found[1] or "").startswith("if"):
            opened.append((switches.get(word[2:]), found.end()))
        elif word and opened:
            prints, start = opened.pop()
            if prints is False:
                yield start, found.start()
            if word == "else":
                opened.append((None if prints is None else not prints, found.end()))


def _definitions(text: str) -> Iterator[tuple[str, str, Span]]:
    for found in _DEFINITION.finditer(text):
        if (end := group_end(text, found.end())) is not None:
            yield found[1] or found[2], text[found.end() + 1 : end], (found.start(), end + 1)


def _blanked(text: str, spans: Iterable[Span]) -> str:
    return edited(text, ((start, end, "") for start, end in spans))


def without_dead_branches(whole: str) -> str:
    return _blanked(whole, _dead_branches(whole, _switches(whole)))


class Unprinted:
    def __init__(self, whole: str) -> None:
        """`whole` is all of a document's TeX, without comments."""
        self._switches = _switches(whole)
        live = _blanked(whole, _dead_branches(whole, self._switches))
        self._todos = ["todo", "missingfigure"] if _NO_TODOS.search(live) else []
        bodies = {name: body for name, body, _ in _definitions(live)}
        self._silent = [
            name
            for name, body in bodies.items()
            if not _blanked(body, self._uses(body, self._todos)).replace("\\ignorespaces", "").strip("{}% \n")
        ]

    def _uses(self, text: str, names: list[str]) -> list[Span]:
        return [(call.start, call.end) for call in calls(text, "|".join(names))] if names else []

    def spans(self, text: str) -> list[Span]:
        return [*_dead_branches(text, self._switches), *self._uses(text, [*self._todos, *self._silent])]

    def removed_from(self, text: str) -> str:
        """A silenced macro's definition goes too, since it is often named for an author."""
        before, ending, _ = text.partition("\n\\end{document}")
        text = before + ending + "\n" * bool(ending)
        text = _blanked(text, _dead_branches(text, self._switches))
        text = _blanked(text, [span for name, _, span in _definitions(text) if name in self._silent])
        return edited(text, ((start, end, "{}") for start, end in self._uses(text, [*self._todos, *self._silent])))
