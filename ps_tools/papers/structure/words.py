"""The words that are common in English papers. benchmarks/common_words.py counts them and writes the list."""

from functools import cache
from pathlib import Path


@cache
def common_words() -> frozenset[str]:
    """Return the words that papers often write in lower case, which they do with few names."""
    return frozenset(Path(__file__).with_suffix(".txt").read_text("ascii").split())


def is_common(word: str) -> bool:
    """Return whether a word, in any letter case, is one of the common words."""
    return word.lower() in common_words()
