"""A paper's people, from every field or column that lists authors, contacts, their addresses or their institutions."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from ps_tools.records.fields import Record, listed

CONTACTS = "contacts"
"""The field for people who are gathered from a paper's other records."""

_AUTHOR_WORDS = frozenset({"author", "coauthor", "autor", "autoren", "autore", "auteur"})
_CONTACT_WORDS = frozenset(
    """contact submitter submitted presenter presented presenting speaker corresponding correspondent creator owner
    applicant registrant uploader uploaded advisor supervisor investigator pi contributor""".split()  # noqa: SIM905
)
_ADDRESS_WORDS = frozenset({"email", "mail", "authorid"})
_INSTITUTION_WORDS = frozenset(
    {"affiliation", "institution", "organization", "organisation", "university", "company", "employer"}
)
_NAME_PARTS = {"first": 0, "given": 0, "fore": 0, "middle": 1, "last": 2, "family": 2, "sur": 2}
_FILLER_WORDS = frozenset(
    """a additional address all and by co content e for full id lead list main name of original other paper person
    primary principal s second secondary senior st nd rd th student submission submitting the third with""".split()  # noqa: SIM905
)
_CONTACT_ROLE_WORDS = _CONTACT_WORDS | _ADDRESS_WORDS | _INSTITUTION_WORDS
_HEADER_WORDS = _AUTHOR_WORDS | _CONTACT_ROLE_WORDS | _FILLER_WORDS | _NAME_PARTS.keys()
_NAME_HEADER_WORDS = {"name", "full", "student", "lead", *_NAME_PARTS, *map(str, range(100))}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+")
_JOINED_NAME = re.compile(r"(first|given|fore|middle|last|family|sur|full)names?")
_NAME_IN_ADDRESS = re.compile(r"(?<![\w.-])([^\W\d_]{2,30})[._-](?:[^\W\d_][._-])?([^\W\d_]{2,30})\d{0,4}@")


class People(NamedTuple):
    authors: list[str]
    """Each entry as it was typed, so it may hold several names."""
    contacts: list[str]
    """Everyone else, the names that addresses spell, and institutions in brackets."""


class _Header(NamedTuple):
    is_author: bool
    is_institution: bool
    person: tuple[str, ...]
    """The same for the columns that hold the parts of one name."""
    part: int | None
    """0 for a first name, 1 for a middle name and 2 for a surname."""


@lru_cache(maxsize=1024)
def _read_header(header: str) -> _Header | None:
    """Classify a column of people by its header, or return None for any other column.

    One unknown word, as in Author Response, makes it another column.
    """
    typed = " ".join(_WORD.findall(header[:200])).lower()
    words = [
        word.removesuffix("s") if word not in _HEADER_WORDS else word
        for word in _JOINED_NAME.sub(r"\1 name", typed).split()
    ]
    if not all(word in _HEADER_WORDS or word.isdigit() for word in words):
        return None
    # "First Author" is a whole name, and "Author First" a part of one.
    parts = [word for word, after in zip_longest(words, words[1:]) if word in _NAME_PARTS and after in ("name", None)]
    present = set(words)
    has_role = not present.isdisjoint(_AUTHOR_WORDS | _CONTACT_ROLE_WORDS) or words in (["lead"], ["student"])
    if not has_role and not ("name" in present and present <= _NAME_HEADER_WORDS):
        return None
    is_author = present.isdisjoint({"id", *_CONTACT_ROLE_WORDS}) and bool(present & _AUTHOR_WORDS or parts)
    is_institution = bool(present & _INSTITUTION_WORDS) and "name" not in present
    person = tuple(word for word in words if word not in (*parts, "name"))
    return _Header(is_author, is_institution, person, _NAME_PARTS[parts[-1]] if parts else None)


def people_in(record: Record) -> People:
    """Gather the people of one record, and join first names to surnames that stand in other columns."""
    people = People([], [])
    split_names: dict[tuple[bool, tuple[str, ...]], dict[int, list[str]]] = defaultdict(dict)
    for field in record:
        # With no title beside it, a bare Name is the paper's.
        if (header := _read_header(str(field))) is None or (str(field).lower() == "name" and "title" not in record):
            continue
        entries = []
        for value in listed(record, field):
            if isinstance(value, dict):
                inner = people_in({f"author {key}".removesuffix(" value"): item for key, item in value.items()})
                entries += inner.authors
                people.contacts.extend(inner.contacts)
            elif isinstance(value, str) and value.strip():
                entries.append(value)
        if header.part is not None:
            split_names[header.is_author, header.person][header.part] = entries
        elif header.is_institution:
            people.contacts.extend(f"({entry})" if "(" not in entry else entry for entry in entries)
        else:
            (people.authors if header.is_author else people.contacts).extend(entries)
        people.contacts.extend(" ".join(name).title() for entry in entries for name in _NAME_IN_ADDRESS.findall(entry))
    for (is_author, _), parts in split_names.items():
        (people.authors if is_author else people.contacts).extend(_whole_names(parts))
    return people


def _whole_names(parts: dict[int, list[str]]) -> Iterator[str]:
    """Join the columns of first, middle and last names into whole names."""
    columns = (re.split(r"[;,|\n]", ";".join(parts[part])) for part in sorted(parts))
    return filter(None, (" ".join(" ".join(name).split()) for name in zip_longest(*columns, fillvalue="")))


def names_of(record: Record) -> list[str]:
    """Return everyone whom a paper's anonymized content must not name."""
    authors, contacts = people_in(record)
    return list(dict.fromkeys([*authors, *contacts]))


def with_people(record: Record, names: Iterable[str]) -> Record:
    """Add to `contacts` those of the names that the record does not list yet."""
    existing = set(names_of(record))
    added = [name for name in dict.fromkeys(names) if name not in existing]
    return record | {CONTACTS: [*listed(record, CONTACTS), *added]} if added else record
