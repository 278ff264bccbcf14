"""Find the names of institutions: those known for a paper's authors, and any whose name says what it is."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from ps_tools.papers.identity.mentions import is_actor
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import fold
from ps_tools.papers.structure.words import LISTS, any_of, is_common

_JOINING = r"(?i:a|an|the|at|by|from|in|of|on|for|to|with|and|via|our|this|we|using|towards?)\b"
_WORD = rf"(?!{_JOINING})(?:St\.|[A-ZÀ-Þ][\w&-]{{0,30}}+)"
# The first letters of every word that an institution is known by. Few texts have one, and this search is quick.
_STEMS = [entry[:3] for name in ("institution_words", "place_words") for entry in LISTS[name]]
_HINT = lazy("|".join(sorted({*map(str.title, _STEMS), *map(str.upper, _STEMS)})))
_BRANCH = lazy(any_of("organization_branches"))
_INSTITUTION_WORD = lazy(
    rf"(?=[A-ZÉ])(?<!\w)(?i:(?P<sure>{any_of('institution_words')})|{any_of('place_words')})(?!\w|-)"
)
_ANY_WORD = lazy(r"[^\W\d_]+|\d+")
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
ORGANIZATION = lazy(rf"\b{any_of('organizations')}\b(?P<branch>(?:\s{any_of('organization_branches')}\b){{1,3}})?")
_GENERIC = lazy(rf"(?<!\w)(?:the|of|labs?|{any_of('institution_words')})(?!\w)\.?", re.IGNORECASE)
_OWNS_A_MACHINE = lazy(r"(?:['’]s)?\s(?:[\w-]{1,20}\s){0,2}(?:cluster|supercomputer|servers?|campus)\b")


def institution_spans(text: str, *, is_title: bool = False) -> Iterator[tuple[int, int]]:
    """Yield the spans of the institutions whose names say what they are. A data set named after one does not count."""
    for hint in _HINT.finditer(text):
        if (keyword := _INSTITUTION_WORD.match(text, hint.start())) and (span := _name_around(text, keyword, is_title)):
            yield span
    for found in ORGANIZATION.finditer(text) if is_title or _BRANCH.search(text) else ():
        is_apart = is_title and found["branch"] and not _NAME_CONTINUES.match(text, found.end())
        if is_apart or ((is_title or found["branch"]) and _is_used_as_place(text, *found.span())):
            yield found.span()


def _is_used_as_place(text: str, start: int, end: int) -> bool:
    """Return whether a name follows "at" or a bracket, and does not start a longer one such as "Stanford Cars"."""
    return bool(_AT_OR_BRACKET.search(text, max(0, start - 10), start)) and not _NAME_CONTINUES.match(text, end)


def affiliation_spans(text: str, places: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yield the spans at which a text names one of these places, in full or without words such as "University of"."""
    letters = fold(text) if places else ""
    for place, short in _with_short_names(tuple(places)):
        if short not in letters and fold(place) not in letters:
            continue
        for start, end in _folded_spans(text, fold(place)) if " " in place else ():
            if not text[start:end].islower() or _INSTITUTION_WORD.search(place.title()):
                yield start, end
        for start, end in _folded_spans(text, short):
            is_source = _FROM.search(text, max(0, start - 6), start) and not _NAME_CONTINUES.match(text, end)
            is_at_work = _OWNS_A_MACHINE.match(text, end) or is_actor(text, start, end)
            is_place = is_source or is_at_work or _is_used_as_place(text, start, end)
            if is_place and not text[start:end].islower():
                yield start, end


@lru_cache(maxsize=64)
def _with_short_names(places: tuple[str, ...]) -> list[tuple[str, str]]:
    """Pair each place with the folded words that set it apart, or with all its words if those are common ones."""
    pairs = []
    for place in places:
        short = _GENERIC.sub("", place).split()
        pairs.append(
            (place, fold(place if len(short) < len(place.split()) and all(map(is_common, short)) else "".join(short)))
        )
    return [pair for pair in pairs if pair[1]]


def _folded_spans(text: str, wanted: str) -> Iterator[tuple[int, int]]:
    """Yield the spans of the runs of whole words that fold to `wanted`, whatever their accents, case and line breaks."""
    words = list(_ANY_WORD.finditer(text))
    folded = [fold(word[0]) for word in words]
    for first in (at for at, word in enumerate(folded) if word and wanted.startswith(word)):
        letters = ""
        for last in range(first, min(first + len(wanted), len(words))):
            letters += folded[last]
            if letters == wanted:
                yield words[first].start(), words[last].end()
            if letters == wanted or not wanted.startswith(letters):
                break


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
