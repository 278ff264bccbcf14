"""What long work tells its user: messages through `logging`, and counts through one hook."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
Hook = Callable[[str, int, int | None], None]

log = logging.getLogger("ps_tools")
# Not a context variable, since work reports from its threads too.
_hooks: list[Hook] = []


@contextmanager
def on_progress(hook: Hook) -> Iterator[None]:
    """Follow the progress of all work inside a `with` block.

    The hook is called, from any thread, with what is being done, the steps done, and their total or None.
    """
    _hooks.append(hook)
    try:
        yield
    finally:
        _hooks.remove(hook)


def alert(message: str) -> None:
    """Log, at the level of a warning, a fact that is no fault. The command line does not call it a warning."""
    log.warning(message, extra={"prefix": ""})


def step(doing: str, done: int, total: int | None = None) -> None:
    for hook in _hooks:
        hook(doing, done, total)


def counted(items: Iterable[Item], doing: str, total: int | None = None) -> Iterator[Item]:
    done = 0
    for done, item in enumerate(items, 1):
        yield item
        step(doing, done, total)
    if done != total:
        step(doing, done, done)


def in_words(seconds: float) -> str:
    return f"{max(seconds, 1):.0f} s" if seconds < 90 else f"{seconds / 60:.0f} min"
