"""Undo what typesetting did to words: ligatures, loose accents and hyphens at line ends."""

import re
from itertools import pairwise

from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.words import is_common
from ps_tools.records.text import composed

_SPELLED_OUT = {"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "ﬅ": "st", "ﬆ": "st", "\u00a0": " "}
_TO_SPELL_OUT = lazy(
    r"[ﬀ-ﬆ\u00a0\u00ad\u200b-\u200f\u2060-\u2064\U000e0000-\U000e007f\ufeff\ufffd\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff]"
)
_COMBINING = dict(
    zip("´`¨ˇ˜ˆ¸˘˙˚˝¯", "\u0301\u0300\u0308\u030c\u0303\u0302\u0327\u0306\u0307\u030a\u030b\u0304", strict=True)
)
# Accents that formulas use too count only within a word. A cedilla may come after its letter.
_LOOSE_ACCENT = lazy(
    r"(?:(?<=[A-Z]) (?=[´¨ˇ][A-Z]))?([´¨ˇ¸˘˚˝]|(?<=[^\W\d_])[`˜ˆ˙](?=[aeiounzıAEO](?:[a-z ,.\n]|$))|(?<!\S)`(?=a ))([A-Za-zı])"
)
_BROKEN_WORD = lazy(r"[-‐]\n(\w*)")
_LAST_WORD = lazy(r"[\w-]*$")
# Endings and beginnings that are words too, and would otherwise pass for half of a compound.
_AFFIX = lazy(
    r"able|age|ally|an(?:t|ce)|ate|co[mn]|dis|down|en(?:t|ce)|fore?|ful|hood|ing|inter|t?ions?|is[mt]|ity|ive|less|m[ae]n"
    r"|ments?|mis|ness|out|over|pr[eo]|ship|some|sub|super|there|ties|trans|under|ward|where|wise"
)
_KEEP_HYPHEN_AFTER = frozenset({"self", "well", "cross", "non", "low", "high"})


def spell_out(text: str) -> str:
    """Replace ligatures with their letters, and drop invisible and control characters."""
    text = _TO_SPELL_OUT.sub(lambda found: _SPELLED_OUT.get(found[0], ""), text.replace("\u00ad\n", "-\n"))
    return composed(text)


def mend_accents(text: str) -> str:
    """Join accents to their letters, which older TeX draws separately."""
    if not any(accent in text for accent in _COMBINING):
        return text
    text = text.replace("c¸", "ç").replace("C¸", "Ç")
    return _LOOSE_ACCENT.sub(lambda found: composed(found[2].replace("ı", "i") + _COMBINING[found[1]]), text)


class Dehyphenator:
    """A joiner of lines. The document's spelling, then that of other papers, decides whether a hyphen is real."""

    def __init__(self, document: str) -> None:
        self._spellings: set[str] = set()
        broken = list(_BROKEN_WORD.finditer(document))
        if broken:
            tokens = _BROKEN_WORD.sub("0", document).lower().split()
            self._spellings = {token.strip(".,;:()[]“”\"'’!?") for token in set(tokens)}
            for parts in [word.split("-") for word in self._spellings if word.count("-") > 1]:
                self._spellings.update(map("-".join, pairwise(parts)))
        # A word processor breaks lines only at real hyphens.
        whole = (self._is_word(_word_before(found).rpartition("-")[2] + found[1]) for found in broken)
        self._breaks_words = len(broken) < 4 or any(whole)

    def join(self, text: str) -> str:
        """Return a text on one line, without the hyphens that only broke a word at a line's end."""

        def mend(found: re.Match[str]) -> str:
            before = _word_before(found)
            if not before or (found[1] in ("and", "or") and not self._is_word(before + found[1])):
                return f"- {found[1]}"
            return ("-" if self._is_compound(before, found[1]) else "") + found[1]

        return " ".join(_BROKEN_WORD.sub(mend, text).split())

    def _is_word(self, word: str) -> bool:
        return word.lower() in self._spellings or is_common(word)

    def _is_compound(self, before: str, after: str) -> bool:
        """Return whether the hyphen between two parts of a word is real, as in "self-attention"."""
        earlier, _, head = before.rpartition("-")
        first, second = head.lower(), after.lower()
        if first + second in self._spellings:
            return False
        if f"{first}-{second}" in self._spellings or not (head.isalpha() and after.isalpha()):
            return True
        # Nothing hyphenates after a single letter.
        if head[-1].isupper() != after[0].isupper() or len(head) == 1 or not self._breaks_words:
            return True
        if is_common(first + second):
            return False
        if earlier or first in _KEEP_HYPHEN_AFTER:
            return True
        halves = (first, second)
        return all(len(half) > 2 and not _AFFIX.fullmatch(half) and self._is_word(half) for half in halves)


def _word_before(hyphen: re.Match[str]) -> str:
    last_word = _LAST_WORD.search(hyphen.string[max(0, hyphen.start() - 40) : hyphen.start()])
    return last_word[0] if last_word else ""
