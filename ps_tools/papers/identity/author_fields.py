"""Parse the people and institutions in author fields, as submission systems, bibliographies and people type them."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ps_tools.papers.identity.people import MAX_NAMES, NOT_A_NAME
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import AFFILIATION, PARTICLES
from ps_tools.papers.structure.words import any_of, is_common

_ADDRESS = lazy(r"<[^<>]*>|(?<![^\s,;|(])[^\s,;|()@]*@[^\s,;|()]*")
_NICKNAME = lazy(r"((?:^|[,;|] ?|\band )\w+) \(\w+\)(?= (?!and\b)\w)", re.MULTILINE)
_BRACKETED = lazy(r"\(((?:[^()]|\([^()]*\))*+)\)|\[([^\[\]]*)\]")
_DECORATION = lazy(
    r"\b(?:Dr|Prof|Professor|Mrs?|Ms|Jr|Sr|I{2,3}|Ph\.?D|et al)\b\.?|[\d*∗†‡§¶^~_{}\"“”]|(?<!\w)'|'(?!\w)"
)
_BETWEEN_PEOPLE = lazy(r"[;|\n\t·•/&]|\s(?:and|AND|And|[-–—])\s")
_BETWEEN_INSTITUTIONS = lazy(r"[;,/()|\n]|\s[&–—-]\s")
_INITIALS = lazy(r"(?:[^\W\d_](?:\.[ -]?|[ -]|$))+")
_UNSPACED = r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
_UNSPACED_NAME = lazy(rf"{_UNSPACED}{{1,2}}\s{_UNSPACED}{{1,2}}(?!{_UNSPACED})|{_UNSPACED}{{2,20}}")
_INSTITUTION_WORD = lazy(rf"\b{any_of('institution_words', 'place_words')}|foundation", re.IGNORECASE)
_NOT_AN_INSTITUTION = lazy(r"anonym|independent|unaffiliated|correspond|contact|author|student|^(?:none|\w)?$", re.I)


class Authors(NamedTuple):
    """The names and the institutions in a record's author fields."""

    names: list[str]
    """Each as "First Last", where the first name may be an initial."""
    places: list[str]


def parse_author_names(authors: Iterable[str]) -> list[str]:
    """Return the names in a record's author fields, each as "First Last"."""
    return read_authors(authors).names


def without_unspaced_names(text: str, authors: Iterable[str], mask: str) -> str:
    """Replace the authors' Chinese, Japanese and Korean names with `mask`.

    These have no capitals or spaces for the other rules to go by.
    """
    if text.isascii():
        return text
    for name in _UNSPACED_NAME.findall(";".join(authors))[:MAX_NAMES]:
        text = re.sub(r"\s?".join("".join(name.split())), mask, text)
    return text


def read_authors(authors: Iterable[str]) -> Authors:
    """Parse a record's author fields into names and the affiliations given with them."""
    names: list[str] = []
    places: list[str] = []
    for entry in authors:
        # A list that was saved as text has brackets around all of it.
        listed = entry.strip("[]") if entry.startswith("[") else entry
        text = _NICKNAME.sub(r"\1", _ADDRESS.sub(";", listed))
        for bracketed in _BRACKETED.finditer(text):
            places += _BETWEEN_INSTITUTIONS.split(bracketed[1] or bracketed[2] or "")
        for group in _BETWEEN_PEOPLE.split(_DECORATION.sub(" ", _BRACKETED.sub(";", text))):
            parts = [" ".join(part.split()) for part in group.split(",") if part.strip(" .\r")]
            places += filter(AFFILIATION.search, parts)
            names += _names_from_parts([part for part in parts if not AFFILIATION.search(part)])
    names = [name.title() if name.islower() else name for name in names]
    names = [name for name in names if 2 <= len(name.split()) <= 8 and not NOT_A_NAME.search(name)]
    places = [place for place in map(str.strip, places) if len(place) < 100 and not _NOT_AN_INSTITUTION.search(place)]
    places = [place for place in places if not _is_field_of_study(place)]
    return Authors(list(dict.fromkeys(names))[:MAX_NAMES], list(dict.fromkeys(places))[:MAX_NAMES])


def _is_field_of_study(place: str) -> bool:
    """Return whether part of an affiliation is only a field, such as Machine Learning, which any paper may name."""
    words = place.split()
    return len(words) > 1 and all(map(is_common, words)) and not _INSTITUTION_WORD.search(place)


def _names_from_parts(parts: list[str]) -> Iterator[str]:
    """Yield the names in comma-separated parts. A comma separates two people, or a surname from its first name."""
    index = 0
    while index < len(parts):
        part = parts[index]
        following = parts[index + 1] if index + 1 < len(parts) else ""
        index += 1
        is_surname = "." not in part and all(word.lower() in PARTICLES for word in part.split()[:-1])
        # "Van Placeholder" may be a whole name.
        is_inverted = is_surname and (" " not in part or part[0].islower() or " " not in following)
        if following and (is_inverted or _INITIALS.fullmatch(following)):
            yield f"{_space_initials(following)} {part}"
            index += 1
            continue
        yield from _first_name_first(part.split())
        if len(parts) == 2 and following.istitle() and following.isalpha():
            yield f"{following} {part}"  # a surname of two words


def _first_name_first(words: list[str]) -> Iterator[str]:
    """Yield the readings of a name without a comma as "First Last".

    Its surname may come first, as in "Placeholder Q" or "PLACEHOLDER Quillon".
    """
    initials: list[str] = []
    while len(words) > 1 and _INITIALS.fullmatch(words[-1]):
        initials.append(words.pop())
    if initials:
        yield " ".join([_space_initials(" ".join(reversed(initials))), *words])
    elif len(words[0]) > 2 and words[0].isupper() and "." not in words[0] and words[-1].istitle():
        yield " ".join([*words[1:], words[0]])
    else:
        yield " ".join([_space_initials(words[0]), *words[1:]])
        # Two capitals may be initials or a short surname.
        if len(words) > 1 and len(words[-1]) <= 3 and words[-1].isupper():
            yield " ".join([*words[-1], *words[:-1]])


def _space_initials(first: str) -> str:
    """Return a first name with its initials as separate words."""
    if len(first) == 2 and first.isalpha() and first.isupper() and not set(first) & set("AEIOUY"):
        return " ".join(first)
    return " ".join(re.sub(r"\.-?", ". ", first).split())
