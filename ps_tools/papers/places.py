"""Locate printed words: on a page or, in a LaTeX source, at a file and line."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from ps_tools.papers.latex.document import Document
from ps_tools.papers.latex.syntax import with_accents
from ps_tools.papers.structure.phrases import fold

_WORD = re.compile(r"[^\W_]{2,}")
_UNPRINTED = re.compile(r"\\(?:cite\w*|\w*ref|label|begin|end)\*?(?:\[[^\]]{0,80}\]){0,2}\{[^{}]{0,400}\}|\\[A-Za-z]+")
_DRAWN_ACCENT = re.compile(r"[´¨ˇ¸˜ˆ˘˝˚]")
_BRACED_LETTER = re.compile(r"\{([^\W\x00-\x7f])\}")
# Citations and formulas shift the words after them.
_DRIFT_WORDS = 12
_MAX_HITS_PER_PAIR = 200


def _words(text: str) -> list[str]:
    return [fold(word) for word in _WORD.findall(_DRAWN_ACCENT.sub("", text.replace("-\n", "")))]


class Places:
    """An index of word pairs that finds where a quotation stands."""

    def __init__(self, passages: Iterable[tuple[str, str]]) -> None:
        """Index passages, each given as a pair of its place and its text."""
        self._places: list[str] = []
        self._pairs: dict[tuple[str, str], list[int]] = defaultdict(list)
        before = ""
        for place, text in passages:
            for word in _words(text):
                self._pairs[before, word].append(len(self._places))
                self._places.append(place)
                before = word

    @classmethod
    def in_source(cls, document: Document) -> "Places":
        """Index the lines of a LaTeX source, with places of the form `file:line`."""
        return cls(
            (f"{name}:{number}", _UNPRINTED.sub(" ", _BRACED_LETTER.sub(r"\1", with_accents(line))))
            for name, text in document.texts.items()
            for number, line in enumerate(text.split("\n"), 1)
        )

    def of(self, text: str, at: int = 0) -> str | None:
        """Return the place of the word at offset `at` of `text`, or None.

        The match is where most of the text's word pairs occur together.
        """
        words, anchor = _words(text[:2000]), len(_words(text[:at]))
        hits = [
            (position - index, index)
            for index in range(1, len(words))
            for position in self._pairs.get((words[index - 1], words[index]), [])[:_MAX_HITS_PER_PAIR]
        ]
        starts = Counter(start for start, _ in hits)
        votes = {
            start: sum(starts[start + step] for step in range(-_DRIFT_WORDS, _DRIFT_WORDS + 1)) for start in starts
        }
        best = max(votes, key=lambda start: (votes[start], starts[start]), default=0)
        if not hits or votes[best] < min(2, len(words) - 1) or votes[best] < len(words) / 6:
            return None
        near = (hit for hit in hits if abs(hit[0] - best) <= _DRIFT_WORDS)
        start, index = min(near, key=lambda hit: (abs(hit[1] - 0.5 - anchor), abs(hit[0] - best)))
        return self._places[start + index - (index > anchor)]
