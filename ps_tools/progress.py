"""Progress reports: messages go through `logging`, and counts of steps go to hooks."""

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
    """Log a notice at warning level. The command line prints it without the "warning:" prefix."""
    log.warning(message, extra={"prefix": ""})


def step(doing: str, done: int, total: int | None = None) -> None:
    """Tell the progress hooks how many steps of the task `doing` are done."""
    for hook in _hooks:
        hook(doing, done, total)


def counted(items: Iterable[Item], doing: str, total: int | None = None) -> Iterator[Item]:
    """Yield the items, and report a step of progress after each."""
    done = 0
    for done, item in enumerate(items, 1):
        yield item
        step(doing, done, total)
    if done != total:
        step(doing, done, done)


def format_duration(seconds: float) -> str:
    """Format a duration in seconds or minutes."""
    return f"{max(seconds, 1):.0f} s" if seconds < 90 else f"{seconds / 60:.0f} min"
