"""The word lists: words.toml, and the common words of English papers, which benchmarks/common_words.py counts."""

import tomllib
from functools import cache
from pathlib import Path

LISTS: dict[str, list[str]] = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def any_of(*names: str) -> str:
    """Return a pattern that matches any entry of these lists of words.toml."""
    return f"(?:{'|'.join(entry for name in names for entry in LISTS[name])})"


@cache
def common_words() -> frozenset[str]:
    """Return the words that papers often write in lower case, which they do with few names."""
    return frozenset(Path(__file__).with_suffix(".txt").read_text("ascii").split())


def is_common(word: str) -> bool:
    """Return whether a word, in any letter case, is one of the common words."""
    return word.lower() in common_words()
