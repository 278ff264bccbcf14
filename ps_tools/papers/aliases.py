"""Neutral aliases for ids that may name an author.

A paper's id is its file name, and authors name files after themselves.
"""

import hashlib
import re
from collections.abc import Iterator, Sequence

from ps_tools.papers.identity.author_fields import parse_author_names
from ps_tools.papers.structure.phrases import fold
from ps_tools.papers.structure.words import is_common
from ps_tools.records.fields import Record
from ps_tools.records.people import names_of

_WORD = re.compile(r"[^\W\d_]+")
_BEFORE_A_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ARXIV_ID = re.compile(r"[a-z-]+(?:\.[A-Z]{2})?/\d{7}(?:v\d+)?")
_RANDOM_ID_SHAPE = re.compile(r"[\w-]{9,12}")
_ONLY_WORDS = re.compile(r"(?:[A-Z]?[a-z]{2,}+|[_-])++v?\d*")
_JOINED_WORDS = re.compile(r"[A-Z][a-z]{2,}(?:_[A-Z]?[a-z]{3,})+(?:_v?\d+)?")
_WITHOUT_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
_FILING_WORDS = frozenset(
    """abstract anon anonymous arxiv camera copy draft final iclr icml main manuscript neurips new old paper pdf ready
    rev revised sub submission tex version""".split()  # noqa: SIM905
)
# A shorter name, such as Li or Chen, is also found inside other words.
_LEAST_LETTERS_INSIDE = 5
_LEAST_LETTERS_OF_A_WORD = 3


def alias(paper_id: str) -> str:
    """Return the neutral id that replaces an identifying one. It is the same in every run."""
    return "paper-" + hashlib.sha256(paper_id.encode(errors="backslashreplace")).hexdigest()[:8]


def without_folders(path: str) -> str:
    """Return a path's last part. An old arXiv id, which has a slash, is returned whole."""
    return path if _ARXIV_ID.fullmatch(path) else re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def is_file_name(paper_id: str, record: Record) -> bool:
    """Return whether an id seems to be a file name with words in it.

    A venue's export lists people or decisions with its ids.
    """
    paths = (record.get(field) for field in ("pdf", "source"))
    is_stem = any(isinstance(path, str) and without_folders(path).startswith(paper_id) for path in paths)
    is_path = (
        (is_stem and "decision" not in record)
        or paper_id != without_folders(paper_id)
        or bool(_JOINED_WORDS.fullmatch(paper_id))
    )
    return is_path and has_words(paper_id) and not names_of(record)


def may_identify(paper_id: str, people: Sequence[str], *, is_file: bool) -> bool:
    """Return whether an id names one of the people or, for a file's name, has a word that may be anybody's name."""
    if names_someone(paper_id, people):
        return True
    if not is_file:
        return False
    if not all(is_common(word) for word in _words(paper_id) if not word.islower() and not word.isupper()):
        return True
    # Where a paper's people are not known, a name cannot be told from a method's name or from a capitalized word.
    return not people and any(word.istitle() or not is_common(word) for word in _words(without_folders(paper_id)))


def names_someone(text: str, people: Sequence[str]) -> bool:
    """Return whether a file's name or a link holds a first name or a surname of these people, however it is run in."""
    names = [*parse_author_names(people), *(person for person in people if person.isalpha())]
    spellings = " ".join([*names, *(name.lower().translate(_WITHOUT_UMLAUTS) for name in names)])
    parts = {fold(word) for word in _WORD.findall(spellings) if len(word) > 1}
    if not parts:
        return False
    all_words = _WORD.findall(_BEFORE_A_CAPITAL.sub(" ", text))
    words = [*_words(text, least_letters=2), *(word for word in all_words if len(word) >= _LEAST_LETTERS_OF_A_WORD)]
    is_inside = any(len(part) >= _LEAST_LETTERS_INSIDE and part in fold(text) for part in parts)
    return is_inside or not parts.isdisjoint(map(fold, words))


def has_words(path: str) -> bool:
    """Return whether a path has a word that could be a name, and not only numbers and words such as "paper"."""
    return any(_words(path, least_letters=2))


def _words(path: str, least_letters: int = _LEAST_LETTERS_OF_A_WORD) -> Iterator[str]:
    """Yield the words of a path that could be names, skipping arXiv ids, random ids and words such as "draft"."""
    for part in () if _ARXIV_ID.fullmatch(path) else re.split(r"[/\\]", path):
        is_random_id = _RANDOM_ID_SHAPE.fullmatch(part) and not _ONLY_WORDS.fullmatch(part)
        for word in () if is_random_id else _WORD.findall(_BEFORE_A_CAPITAL.sub(" ", part)):
            if (len(word) >= least_letters or not word.isascii()) and word.lower() not in _FILING_WORDS:
                yield word
