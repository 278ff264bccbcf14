"""Find the names of institutions in a title or an abstract."""

import re
from collections.abc import Iterator, Sequence

from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import COMPANY

_JOINING = r"(?i:a|an|the|at|by|from|in|of|on|for|to|with|and|via|our|this|we|using|towards?)\b"
_WORD = rf"(?!{_JOINING})(?:St\.|[A-ZÀ-Þ][\w&-]{{0,30}}+)"
_HINT = lazy(
    r"Univ(?!ersal)|UNIV|Institu|INSTITU|College|Pol[yi]tec|Lab(?!el)|Academy|School|Inc\b|Ltd|GmbH|Corpor"
    r"|Research\b|Google|Meta AI|ETH|CSAIL|Berkeley"
)
_INSTITUTION_WORD = lazy(
    r"\b(?=[A-ZÉ])(?i:(?P<sure>universit(?:y|é|e|ät|at|à|a|eit|et)|universidade?|univ\.|institut[eo]?|politecnico"
    r"|polytechni(?:c|que)|inc\b\.?|ltd\b\.?|gmbh|corporation)|college|research\scent(?:er|re)|laborator(?:y|ies)|labs?|academy|school)(?!\w|-)"
)
_BEFORE = lazy(rf"(?<![\w'’-])(?:{_WORD}\s){{1,4}}$")
_AFTER = lazy(
    rf"\s(?P<joined>(?i:of|de|di|für|for(?<=institute for))(?:\s(?i:the))?\s){_WORD}"
    rf"(?:\s(?:(?:and|of|at)\s(?=\w+(?![\w ])))?{_WORD}){{0,2}}"
)
_REST = lazy(rf"\s(?i:hospital|medical\scenter)\b|(?<=California),\s{_WORD}(?:\s{_WORD})?")
_FOREIGN_NAME = lazy(rf"\s{_WORD}")
_FROM = lazy(r"\b(?i:from|with|by|of)\s$")
_AT_OR_BRACKET = lazy(r"(?:\b(?i:at)\s(?i:the\s)?|[(\[])$")
_NAME_CONTINUES = lazy(rf"-\w|\s{_WORD}")
_SUBJECT = lazy(
    r"\s(?:(?-i:[A-Z])[\w-]{0,30}\s){0,2}(?:(?P<resource>data|corpus|benchmark)|student|admission|config|dropout|timetabl|ranking|level|exam)",
    re.I,
)
_DESCRIBING = lazy(r"(?:\w{4}ing|\w{3}ive|Virtual|Large|Fair|Smart|Anonymous)\s$", re.IGNORECASE)
_COMPANY = lazy(
    rf"(?:{COMPANY.pattern}|\b(?:EPFL|KAIST|Inria|INRIA|CNRS|CMU|UCLA|UC)\b)"
    r"(?P<branch>(?:\s(?:Research|Brain|DeepMind|AI|CSAIL|Z[uü]rich|Berkeley|Asia)\b){1,3})?"
)
_GENERIC = lazy(r"\b(?:the|university|of|inc|ltd)\b\.?", re.IGNORECASE)


def may_name_an_institution(text: str) -> bool:
    """Return whether a text has a word that hints at an institution. Most abstracts fail this quick filter."""
    return bool(_HINT.search(text))


def institution_spans(text: str, affiliations: Sequence[str], *, is_title: bool = False) -> Iterator[tuple[int, int]]:
    """Yield the spans of the `affiliations`, and of any other institution whose name says what it is.

    A data set that is named after an institution does not count.
    """
    for place in affiliations:
        yield from _affiliation_spans(text, place)
    if not (is_title or may_name_an_institution(text)):
        return
    for keyword in _INSTITUTION_WORD.finditer(text):
        if span := _name_around(text, keyword, is_title):
            yield span
    for found in _COMPANY.finditer(text):
        is_apart = is_title and found["branch"] and not _NAME_CONTINUES.match(text, found.end())
        if is_apart or ((is_title or found["branch"]) and _is_used_as_place(text, *found.span())):
            yield found.span()


def _is_used_as_place(text: str, start: int, end: int) -> bool:
    """Return whether a name follows "at" or a bracket, and does not start a longer one such as "Stanford Cars"."""
    return bool(_AT_OR_BRACKET.search(text, max(0, start - 10), start)) and not _NAME_CONTINUES.match(text, end)


def _affiliation_spans(text: str, place: str) -> Iterator[tuple[int, int]]:
    """Yield the spans at which a text names one affiliation, in full or without words such as "University of"."""
    short = " ".join(_GENERIC.sub("", place).split())
    if not short or short.split()[0].lower() not in text.lower():
        return
    for name in {place, short}:
        wording = r"\s+".join(map(re.escape, name.split()))
        for found in re.finditer(rf"(?<!\w){wording}(?!\w)", text, re.IGNORECASE):
            is_whole = name == place and " " in name
            is_proper = not found[0].islower() or bool(_INSTITUTION_WORD.search(place.title()) and is_whole)
            is_source = _FROM.search(text, max(0, found.start() - 6), found.start())
            is_place = _is_used_as_place(text, *found.span()) or (
                is_source and not _NAME_CONTINUES.match(text, found.end())
            )
            if is_proper and (is_whole or is_place):
                yield found.span()


def _name_around(text: str, keyword: re.Match[str], is_title: bool) -> tuple[int, int] | None:
    """Return the span of the institution's name around a keyword such as "University", or None if it names none."""
    before = _BEFORE.search(text, max(0, keyword.start() - 130), keyword.start())
    after = _AFTER.match(text, keyword.end())
    if not after and keyword[0].lower().startswith("universi") and keyword[0].lower() != "university":
        after = _FOREIGN_NAME.match(text, keyword.end())
    if not (before or after):
        return None
    start = before.start() if before else keyword.start()
    end = after.end() if after else keyword.end()
    if rest := _REST.match(text, end):
        end = rest.end()
    if not keyword["sure"]:
        return (start, end) if _is_used_as_place(text, start, end) and not _SUBJECT.match(text, end) else None
    if (
        before
        and not after
        and _DESCRIBING.search(before[0])
        and not _AT_OR_BRACKET.search(text, max(0, start - 10), start)
    ):
        return None
    subject = _SUBJECT.match(text, end)
    if subject and not (is_title and subject["resource"]):
        return None
    if is_title and before and start == 0 and end == len(text):
        # Every word of a title may have a capital, so nothing shows where the name begins.
        start = text.rfind(" ", 0, keyword.start() - 1) + 1
    return start, end
