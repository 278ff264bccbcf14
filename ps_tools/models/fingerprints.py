"""Short hashes by which a paper is known again, in another split or after training. They give no text away."""

import base64
import hashlib
import zlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from ps_tools.papers.structure.markdown_writing import title_and_abstract
from ps_tools.papers.structure.phrases import fold, plain_words
from ps_tools.records.fields import Record

# Among 100,000 marks, under one new paper in a million is taken for a known one by chance.
_BYTES = 5
_LEAST_TITLE_LETTERS = 16
_OPENING_LETTERS = 200
_LEAST_OPENING_LETTERS = 60
_TEXT_CHARACTERS = 4000
_BODY_CHARACTERS = 20_000
# Longer than a stock phrase.
_PASSAGE_WORDS = 24
# Papers of one group share a few paragraphs, so a body is known only by several passages together.
_PASSAGES_OF_A_BODY = 4
MOST_SHARERS = 3
"""A title or an opening that more papers have is a template's, such as "Anonymous submission"."""


def marks_of(record: Record) -> dict[str, str]:
    """Each mark, with what it is of. Letter case, accents, spacing and punctuation do not count."""
    title, abstract, text = (
        value if isinstance(value := record.get(name), str) else "" for name in ("title", "abstract", "text")
    )
    own_title, own_abstract = title_and_abstract(text) if text else ("", "")
    found = {fold(text[:_TEXT_CHARACTERS]): "text"} if text and not own_abstract else {}
    for each in dict.fromkeys((abstract, own_abstract)):
        if len(opening := fold(each[: 2 * _OPENING_LETTERS])[:_OPENING_LETTERS]) >= _LEAST_OPENING_LETTERS:
            found[opening] = "abstract"
        found |= dict.fromkeys(_sketch(each, 1), "abstract")
    found |= dict.fromkeys(_sketch(text, _PASSAGES_OF_A_BODY), "text")
    for each in (title, own_title):
        if len(letters := fold(each[:1000])) >= _LEAST_TITLE_LETTERS:
            found[letters] = "title"
    return {
        hashlib.sha256(letters.encode(errors="replace")).hexdigest()[: 2 * _BYTES]: kind
        for letters, kind in found.items()
        if letters
    }


def _sketch(text: str, count: int) -> list[str]:
    """The passages with the lowest hashes, and those with the highest. As in MinHash, most edits elsewhere leave them."""
    words = plain_words(text[:_BODY_CHARACTERS])
    # Passages start at words of four letters, so that an insertion does not shift them, and there are few to hash.
    starts = (at for at, word in enumerate(words[: 1 - _PASSAGE_WORDS]) if len(word) == 4)
    passages = sorted(sorted({b"".join(words[at : at + _PASSAGE_WORDS]) for at in starts}), key=zlib.crc32)
    ends = (passages[:count], passages[-count:]) if len(passages) >= count else ()
    return [b" ".join(chosen).decode() for chosen in ends]


def packed(papers: Iterable[Iterable[str]]) -> str:
    """The marks of many papers, as one string for a card."""
    sharers = Counter(mark for marks in papers for mark in marks)
    kept = sorted(mark for mark, count in sharers.items() if count <= MOST_SHARERS)
    return base64.b64encode(bytes.fromhex("".join(kept))).decode()


def weights_fingerprint(content: bytes) -> str:
    """It starts with a letter, so that no spreadsheet takes it for a number."""
    return "w" + hashlib.sha256(content).hexdigest()[:11]


class KnownPapers:
    def __init__(self, packed_marks: str) -> None:
        self._packed = packed_marks

    @cached_property
    def _sorted(self) -> bytes:
        return base64.b64decode(self._packed)

    def _at(self, place: int) -> bytes:
        return self._sorted[place * _BYTES : (place + 1) * _BYTES]

    def has_any(self, marks: Iterable[str]) -> bool:
        places = range(len(self._sorted) // _BYTES)
        return any(self._at(bisect_left(places, mark, key=self._at)) == mark for mark in map(bytes.fromhex, marks))
