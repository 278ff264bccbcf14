"""Recognize a paper in another record: two are the same if they share a key that few other papers have.

A key is a fingerprint or, where only titles are known, a title's key.
"""

import hashlib
import heapq
import html
import re
import unicodedata
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from itertools import chain, combinations
from typing import Generic, TypeVar

from ps_tools.papers.latex.syntax import as_text
from ps_tools.papers.structure.markdown_writing import title_and_abstract
from ps_tools.papers.structure.phrases import fold, plain_words
from ps_tools.records.fields import Record

FINGERPRINT_BYTES = 5
"""Among 100,000 fingerprints, under one new paper in a million is taken for a known one by chance."""
LEAST_TITLE_LETTERS = 16
_OPENING_LETTERS = 200
_LEAST_OPENING_LETTERS = 60
_TEXT_CHARACTERS = 4000
_BODY_CHARACTERS = 20_000
# Longer than a stock phrase.
_PASSAGE_WORDS = 24
# Papers of one group share a few paragraphs, so a body is known only by several passages together.
_PASSAGES_OF_A_BODY = 4
_PHRASE_WORDS = 8
SKETCH_SIZE, LEAST_SHARED_PHRASES, _SHARE_OF_DRAFTS = 48, 8, 0.3
# A phrase that more papers have is a stock phrase.
_MOST_COPIES = 20
MOST_SHARERS = 3
"""A title or an opening that more papers have is a template's, such as "Anonymous submission"."""
_TAG = re.compile(r"</?(?:i|b|em|sup|sub|span|scp|tt|strong|br)\b[^<>]{0,80}>", re.IGNORECASE)
_AND = re.compile(r"\band\b", re.IGNORECASE)
_GREEK_NAMES = {
    letter: unicodedata.name(chr(letter)).split()[-1].lower().replace("lamda", "lambda")
    for letter in range(ord("α"), ord("ω") + 1)
}

Key = TypeVar("Key", bound=Hashable)
Name = TypeVar("Name", bound=Hashable)


class PaperIndex(Generic[Key, Name]):
    """Find papers by the keys that they share. A key of more than `most_sharers` papers is a template's, and is ignored."""

    def __init__(self, papers: Iterable[tuple[Name, Iterable[Key]]] = (), most_sharers: float = MOST_SHARERS) -> None:
        self._most_sharers = most_sharers
        self._sharers: dict[Key, dict[Name, None]] = defaultdict(dict)
        for name, keys in papers:
            self.add(name, keys)

    def add(self, name: Name, keys: Iterable[Key]) -> None:
        """Add a paper's keys. A name that is added again still counts as one paper."""
        for key in keys:
            self._sharers[key][name] = None

    def papers_with(self, key: Key) -> list[Name]:
        """Return the papers that a key identifies, which are none for a template's key."""
        names = self._sharers.get(key, ())
        return list(names) if len(names) <= self._most_sharers else []

    def groups(self) -> dict[Key, list[Name]]:
        """Return each key that is no template's, with its papers in the order in which they were added."""
        return {key: list(names) for key, names in self._sharers.items() if len(names) <= self._most_sharers}


def title_key(title: str) -> str:
    """Return one key for a title in any case, in TeX or HTML, with any punctuation, and with & or β spelled out."""
    plain = _TAG.sub("", html.unescape(title[:1000]))
    return fold(_AND.sub("", as_text(plain) if "\\" in plain else plain)).translate(_GREEK_NAMES)


def fingerprints_of(record: Record) -> dict[str, str]:
    """Return short hashes of a paper's title, abstract and text, each with the name of its part. They give no text away.

    Letter case, accents, spacing and punctuation do not count. Models' cards store these hashes, so they must not change.
    """
    title, abstract, text = (
        value if isinstance(value := record.get(name), str) else "" for name in ("title", "abstract", "text")
    )
    text_title, text_abstract = title_and_abstract(text) if text else ("", "")
    found = {fold(text[:_TEXT_CHARACTERS]): "text"} if text and not text_abstract else {}
    for summary in dict.fromkeys((abstract, text_abstract)):
        if len(opening := fold(summary[: 2 * _OPENING_LETTERS])[:_OPENING_LETTERS]) >= _LEAST_OPENING_LETTERS:
            found[opening] = "abstract"
        found |= dict.fromkeys(_sketch(summary, 1), "abstract")
    found |= dict.fromkeys(_sketch(text, _PASSAGES_OF_A_BODY), "text")
    for heading in (title, text_title):
        if len(letters := fold(heading[:1000])) >= LEAST_TITLE_LETTERS:
            found[letters] = "title"
    return {
        hashlib.sha256(letters.encode(errors="replace")).hexdigest()[: 2 * FINGERPRINT_BYTES]: kind
        for letters, kind in found.items()
        if letters
    }


def phrase_sketch(text: str) -> frozenset[int]:
    """Return a sample of the hashes of a text's phrases. Two drafts of one paper share much of theirs, whatever the title."""
    words = plain_words(text[:_BODY_CHARACTERS])
    starts = (at for at, word in enumerate(words[: 1 - _PHRASE_WORDS]) if len(word) > 3)
    return frozenset(
        heapq.nsmallest(SKETCH_SIZE, {zlib.crc32(b"".join(words[at : at + _PHRASE_WORDS])) for at in starts})
    )


def are_drafts(one: frozenset[int], other: frozenset[int]) -> bool:
    """Return whether the texts of two `phrase_sketch`es share so many phrases that they are versions of one paper."""
    return len(one & other) >= max(LEAST_SHARED_PHRASES, _SHARE_OF_DRAFTS * min(len(one), len(other)))


def alike_pairs(sketches: Sequence[Collection[int]]) -> Iterator[tuple[int, int, float]]:
    """Yield each two of many `phrase_sketch`es that are versions of one text, by index, with the share that they have in common."""
    import numpy as np

    phrases = np.fromiter(chain.from_iterable(sketches), np.uint32)
    owners = np.repeat(np.arange(len(sketches), dtype=np.int32), list(map(len, sketches)))[
        phrases.argsort(kind="stable")
    ]
    _, starts, counts = np.unique(np.sort(phrases), return_index=True, return_counts=True)
    is_telling = (counts > 1) & (counts <= _MOST_COPIES)
    sharers = (
        owners[start : start + count].tolist()
        for start, count in zip(starts[is_telling], counts[is_telling], strict=True)
    )
    for (one, other), count in Counter(pair for papers in sharers for pair in combinations(papers, 2)).items():
        if count >= LEAST_SHARED_PHRASES and are_drafts(
            first := frozenset(sketches[one]), second := frozenset(sketches[other])
        ):
            yield one, other, len(first & second) / min(len(first), len(second))


def _sketch(text: str, count: int) -> list[str]:
    """Return the passages with the lowest and with the highest hashes. As in MinHash, most edits elsewhere leave them."""
    words = plain_words(text[:_BODY_CHARACTERS])
    # Passages start at words of four letters, so that an insertion does not shift them, and there are few to hash.
    starts = (at for at, word in enumerate(words[: 1 - _PASSAGE_WORDS]) if len(word) == 4)
    passages = sorted(sorted({b"".join(words[at : at + _PASSAGE_WORDS]) for at in starts}), key=zlib.crc32)
    ends = (passages[:count], passages[-count:]) if len(passages) >= count else ()
    return [b" ".join(chosen).decode() for chosen in ends]
