"""The words that are common in English papers. benchmarks/common_words.py counts them and writes the list."""

from functools import cache
from pathlib import Path


@cache
def _listing() -> str:
    return "\n" + Path(__file__).with_suffix(".txt").read_text("ascii")


def is_common(word: str) -> bool:
    """Return whether papers often write this word in lower case, which they do with few names."""
    listing, wanted = _listing(), word.lower()
    # A paper asks for a few hundred words, so bisecting the sorted text is quicker than making a set of it.
    low, high = 0, len(listing) - 1
    while low < high:
        start = listing.rfind("\n", low, (low + high) // 2 + 1)
        end = listing.index("\n", start + 1)
        found = listing[start + 1 : end]
        if found == wanted:
            return True
        low, high = (end, high) if found < wanted else (low, start)
    return False
