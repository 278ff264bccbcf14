"""Find where a text mentions people whose names are known, in any order, with initials, and with or without accents."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import PARTICLES, fold
from ps_tools.papers.structure.words import is_common

# An accent may be drawn apart from its letter, and a word broken at a line's end.
_LETTERS = r"(?:[^\W\d_]|[\u0300-\u036f´¨ˇ¸˜ˆ˘˝˚`]|-\n(?=[a-z]))"
_WORD = lazy(rf"{_LETTERS}+")
_CAPITALIZED = lazy(rf"[^\W\d_a-z](?<![^\W\d_].){_LETTERS}*+")
_WITHIN_A_NAME = lazy(rf"(?:-[a-z]+)?[.'’‐-]{{0,2}}\s{{0,3}}(?:(?:{'|'.join(sorted(PARTICLES))})\s){{0,2}}[´¨ˇ]?")
_NAME_GOES_ON = lazy(r"-\w|\s(?!(?i:and|at|from|of|et)\b)[A-Z]")
_NO_FIRST_NAME = frozenset("the this that an and at as by for from in on of our to we with".split())  # noqa: SIM905
_MAX_NAME_WORDS = 6
# How far after a name a year or "et al." makes it a citation.
_CITATION_REACH_CHARACTERS = 120
_CITATION = lazy(
    r"(?:['’]s)?(?:[\s,&-]|and\b|[A-Z]\.|[A-ZÀ-Þ][\w´¨ˇ]*+(?:-[a-z]\w*+)*+){0,24}?(?:et\s+al\b|[(\[]?\s*(?:19|20)\d\d(?![-–]\d)|\[\d)"
)
_CITED = lazy(
    r"(?:,? [A-Z]\.){0,3}(?:(?:,? (?:and|&)|,) [A-Z][\w-]{1,30}+(?:,? [A-Z]\.){0,3}){0,5}"
    r"(?:,?\s(?:et\.?\sal\b|and (?:colleagues|co-?workers|co-?authors))|,?\s?[(\[]?(?:19|20)\d\d(?!\d)| ?\[\d"
    r"|,? \(?[A-Z][A-Za-z]{1,8}[A-Z] ?['’]?\d\d)|['’]s\b"
    r"| (?:showed|shows|proposed|introduced|proved|found|argued|observed)\b"
)
_HONORIFIC = lazy(r"\b(?:Dr|Prof|Mr|Ms)\.?\s$")
_AFTER_A_PREPOSITION = lazy(r"\b(?:by|with|to|from)\s$")
_ENDS_A_PHRASE = lazy(r"[.,;]|\s(?:and|in|at|on|over|for|who)\s")
_OPENS_A_SENTENCE = lazy(r"(?:^|[.!?]\s)$")
_DID_SOMETHING = lazy(r"\s(?:[a-z]{3,20}ed|wrote|built|made|did|ran|led|gave|lent|paid)\s")
_LEAST_RARE_LETTERS = 5


class Mention(NamedTuple):
    """A surname, with the first names and initials that stand by it."""

    start: int
    end: int
    is_full: bool
    """Whether the person's first name or its initial is among them."""


class _Person(NamedTuple):
    first: str
    words: frozenset[str]
    """Every word of the name, folded, and each part of a hyphenated one."""


@lru_cache(maxsize=2)
def _capitalized(text: str) -> frozenset[str]:
    """Return a text's capitalized words, folded. Most texts have no author's, and need no closer look."""
    return frozenset(map(fold, set(_CAPITALIZED.findall(text))))


@lru_cache(maxsize=64)
def _index(names: tuple[str, ...]) -> tuple[dict[str, list[_Person]], frozenset[str]]:
    """Return the people by each folded part of their surnames, and the words of their names that are rare."""
    by_surname: dict[str, list[_Person]] = {}
    for name in names:
        parts = [[*map(fold, _WORD.findall(word)), fold(word)] for word in name.split() if fold(word)]
        if len(parts) > 1:
            person = _Person(parts[0][0], frozenset(word for part in parts for word in part))
            for surname in {word for word in parts[-1] if len(word) > 1}:
                by_surname.setdefault(surname, []).append(person)
    words = {word for people in by_surname.values() for person in people for word in person.words}
    return by_surname, frozenset(word for word in words if len(word) >= _LEAST_RARE_LETTERS and not is_common(word))


def surnames(text: str, names: Sequence[str]) -> Iterator[Mention]:
    """Yield each capitalized use of one of these people's surnames."""
    by_surname, _ = _index(tuple(names))
    if not by_surname or by_surname.keys().isdisjoint(_capitalized(text)):
        return
    words, end = list(_CAPITALIZED.finditer(text)), 0
    for at, word in enumerate(words):
        if word.start() >= end and (people := by_surname.get(fold(word[0]))):
            found = max(
                (_mention(words, at, person) for person in people), key=lambda it: (it.is_full, it.end - it.start)
            )
            end = found.end
            yield found


def _mention(words: list[re.Match[str]], at: int, person: _Person) -> Mention:
    """Extend the surname at index `at` of a text's capitalized words over the rest of the person's name."""
    text = words[at].string
    start, end, is_full = words[at].start(), words[at].end(), False
    for index in range(at - 1, max(at - _MAX_NAME_WORDS, -1), -1):
        word, letters = words[index], fold(words[index][0])
        if not _WITHIN_A_NAME.fullmatch(text, word.end(), words[index + 1].start()):
            break
        has_stop = text.startswith(".", word.end())
        is_initial = len(letters) == 1 and (has_stop or len(person.first) == 1)
        # With only an initial to go by, "Scaling Long Contexts" must not pass for S. Long.
        is_guess = person.first == letters[:1] and letters not in _NO_FIRST_NAME and not _NAME_GOES_ON.match(text, end)
        if (letters in person.words and len(letters) > 1 and not has_stop) or (is_guess and not has_stop):
            start, is_full = word.start(), is_full or letters.startswith(person.first)
        elif is_initial and has_stop and any(own.startswith(letters) for own in person.words):
            start, is_full = word.start(), is_full or letters == person.first[0]
        elif not is_initial:
            break
    for word in words[at + 1 : at + _MAX_NAME_WORDS]:
        letters, has_comma = fold(word[0]), text.startswith(",", end)
        if (has_comma and is_full) or not _WITHIN_A_NAME.fullmatch(text, end + has_comma, word.start()):
            break
        # "Placeholder, Q." and "Placeholder Q,", but not the start of "Long, A new" or "Long Q-learning".
        closing = text[word.end() : word.end() + 1]
        is_initial = letters == person.first[0] and not is_full and (closing == "." if has_comma else closing in ",;)")
        if not is_initial and (len(letters) < 2 or letters not in person.words or "." in text[end : word.start()]):
            break
        # An initial's full stop may end the sentence too.
        end = word.end() + (is_initial and has_comma and not text[word.end() + 2 : word.end() + 3].isupper())
        is_full = is_full or is_initial or letters.startswith(person.first)
    return Mention(start, end, is_full)


def telling_names(text: str, names: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yield the mentions of these people that are no citations.

    A surname alone is too often a citation or a common word. It counts after a title such as "Dr.", beside a
    co-author's, or, like a first name, if it is rare and the person does something.
    """
    found = list(surnames(text, names))
    pairs = [(one, other) for one, other in pairwise(found) if text[one.end : other.start].split() == ["and"]]
    paired = {mention for pair in pairs for mention in pair}
    for mention in found:
        is_named = (
            mention.is_full or mention in paired or _HONORIFIC.search(text, max(0, mention.start - 7), mention.start)
        )
        if is_named and not _CITATION.match(text, mention.end, mention.end + _CITATION_REACH_CHARACTERS):
            yield mention[:2]
    rare = _index(tuple(names))[1]
    for word in _CAPITALIZED.finditer(text) if rare and not rare.isdisjoint(_capitalized(text)) else ():
        start, end = word.span()
        if (
            fold(word[0]) not in rare
            or _CITED.match(text, end)
            or _CITATION.match(text, end, end + _CITATION_REACH_CHARACTERS)
        ):
            continue
        is_object = _AFTER_A_PREPOSITION.search(text, max(0, start - 6), start) and _ENDS_A_PHRASE.match(text, end)
        if is_object or is_actor(text, start, end):
            yield start, end


def is_actor(text: str, start: int, end: int) -> bool:
    """Return whether the name from `start` to `end` opens a sentence that says what it did."""
    return bool(_OPENS_A_SENTENCE.search(text, max(0, start - 2), start) and _DID_SOMETHING.match(text, end))


def cited_names(text: str, names: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yield the mentions of these people in citations. A hyphenated surname counts anywhere, since it is no word."""
    for start, end, _ in surnames(text, names):
        if "-" in text[start:end].replace("-\n", "") or _CITED.match(text, end):
            yield start, end


def rare_surnames(names: Sequence[str]) -> list[str]:
    """Return the folded surnames that are neither short nor common words. Only these can be looked for in a link."""
    return [surname for name in names if len(surname := fold(name.split()[-1])) > 3 and not is_common(surname)]
