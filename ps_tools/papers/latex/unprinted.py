"""The pieces of a source that can be cut out, and which of them seem not to print."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ps_tools.papers.latex.syntax import arguments_at, edited

Span = tuple[int, int]

# \iff is a sign, and a test that takes braces has no \fi.
_CONDITIONAL = re.compile(
    r"\\(?:newif\s*\\if[A-Za-z@]+|(else|fi|if(?!f\b)[A-Za-z@]*+(?!\{(?<!iffalse\{)))(?![A-Za-z@])|\\)"
)
_COMMAND = re.compile(r"\\(?:(begin|end)\s*\{([^{}]*)\}|[A-Za-z@]+\*?|.)")
_DEFINITION = re.compile(
    r"\\(?:\w*[cC]ommand\w*|DeclareMathOperator|(?:long\s*\\)?[gex]?def)\*?\s*\{?(?P<name>\\[A-Za-z@]+)\}?"
    r"(?:\[(?P<count>\d)\]|(?:#(?P<last>\d))*)"
)
_LABEL = re.compile(r"\\label\s*(?:\[\w*\])?\{([^{}#\\]*)\}")
_NO_TODOS = re.compile(r"\\usepackage\s*\[[^\]]{0,200}\bdisable\b[^\]]{0,200}\]\s*\{todonotes\}")


class Piece(NamedTuple):
    """A span of TeX that can be cut, and the filler that takes its place."""

    start: int
    end: int
    kind: str
    """Pieces of one kind, such as the second arguments of one command, tend to print or not to print together."""
    filler: str = ""


def branches(text: str) -> Iterator[Piece]:
    """Find the branches of conditionals. A branch's kind is its test, with `else` in front for the second."""
    opened: list[tuple[str, int]] = []
    for found in _CONDITIONAL.finditer(text):
        if (word := found[1] or "").startswith("if"):
            opened.append((word, found.end()))
        elif word and opened:
            test, start = opened.pop()
            yield Piece(start, found.start(), test)
            if word == "else":
                opened.append((f"else{test}", found.end()))


def commands(text: str) -> Iterator[Piece]:
    """Find environments, calls (of the kind `\\name`) and the insides of their arguments (`\\name{1` and `\\name[1`)."""
    opened: dict[str, int] = {}
    for found in _COMMAND.finditer(text):
        arguments, counts = list(arguments_at(text, found.end())), Counter[str]()
        for start, end in arguments:
            counts[text[start]] += 1
            yield Piece(start + 1, end - 1, f"{found[0]}{text[start]}{counts[text[start]]}")
        if found[1] == "begin":
            opened[found[2]] = found.start()
        elif found[2] in opened:
            yield Piece(opened.pop(found[2]), found.end(), found[0])
        elif arguments:
            yield Piece(found.start(), arguments[-1][1], found[0], "{}")


def definitions(text: str) -> Iterator[tuple[Piece, re.Match[str], str]]:
    """Find macro definitions, each with its head and its body."""
    for found in _DEFINITION.finditer(text):
        groups = [span for span in arguments_at(text, found.end()) if text[span[0]] == "{"]
        if groups := groups[: 2 if "Document" in found[0] else 1]:
            yield Piece(found.start(), groups[-1][1], "definition"), found, text[slice(*groups[-1])]


def unused_labels(text: str, whole: str) -> Iterator[Piece]:
    """Find the keys of the labels that nothing in `whole` refers to, each with a number to take its place."""
    labels = [found for found in _LABEL.finditer(text) if not found[1].isdecimal()]
    arguments = {part.strip() for part in re.split(r"[{}\[\],=]", _LABEL.sub("", whole))} if labels else set()
    for found in labels:
        # A macro may supply the prefix, as in \figref{loss} for fig:loss.
        if arguments.isdisjoint({found[1].strip(), found[1].partition(":")[2] or found[1]}):
            yield Piece(*found.span(1), "label", str(whole.find(found[0])))


def _blanked(text: str, pieces: Iterable[Piece]) -> str:
    return edited(text, ((piece.start, piece.end, "") for piece in pieces))


class Unprinted:
    """A guess, without running TeX, at the branches that are switched off and the arguments that macros drop."""

    def __init__(self, whole: str) -> None:
        """Analyse `whole`, which is all of a document's TeX without comments."""
        switches = dict.fromkeys(re.findall(r"\\newif\s*\\if([A-Za-z]+)", whole), "false")
        switches |= {
            name: value for name, value in re.findall(r"\\([A-Za-z]+)(true|false)\b", whole) if name in switches
        }
        self._kinds = {"iffalse", "elseiftrue"}
        self._kinds |= {f"elseif{name}" if value == "true" else f"if{name}" for name, value in switches.items()}
        self.live = _blanked(whole, self.pieces(whole))
        if _NO_TODOS.search(self.live):
            self._kinds |= {"\\todo", "\\missingfigure"}
        for name, (head, body) in {head["name"]: (head, body) for _, head, body in definitions(self.live)}.items():
            body, options = _blanked(body, self.pieces(body)), head.string.startswith("[", head.end())
            numbers = range(1, int(head["count"] or head["last"] or 0) + 1)
            if numbers and not body.replace("\\ignorespaces", "").strip("{}% \n"):
                self._kinds.add(name)
            dropped = (number - options for number in numbers if f"#{number}" not in body)
            self._kinds |= {f"{name}{{{place}" if place else f"{name}[1" for place in dropped}

    def pieces(self, text: str) -> list[Piece]:
        """Return the pieces of a text that seem not to print."""
        heads = {head.start("name") for head in _DEFINITION.finditer(text)}
        found = (*branches(text), *commands(text))
        return [piece for piece in found if piece.kind in self._kinds and piece.start not in heads]

    def spans(self, text: str) -> list[Span]:
        return [(piece.start, piece.end) for piece in self.pieces(text)]
