"""Compile regular expressions when they are first used. Compiling them all takes longer than reading a paper."""

import re
from collections.abc import Callable, Iterator
from typing import Any


class LazyPattern:
    """A regular expression with the methods of `re.Pattern`. The functions of `re` do not take it."""

    search: Callable[..., re.Match[str] | None]
    match: Callable[..., re.Match[str] | None]
    fullmatch: Callable[..., re.Match[str] | None]
    finditer: Callable[..., Iterator[re.Match[str]]]
    findall: Callable[..., list[Any]]
    split: Callable[..., list[str]]
    sub: Callable[..., str]

    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern = pattern
        self._flags = flags

    def __getattr__(self, name: str) -> object:
        # Stored, so that later calls go straight to the compiled pattern.
        method = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, method)
        return method


def lazy(pattern: str, flags: int = 0) -> LazyPattern:
    """Return a pattern for a module's constant, as `re.compile` does, but compile it on first use."""
    return LazyPattern(pattern, flags)
