"""The library's messages and progress on stderr."""

import logging
import sys
import threading
import time
from typing import TYPE_CHECKING

from ps_tools.cli.tables.drawing import printable

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_SECONDS_BEFORE_PROGRESS = 1.0


def say(command: str, message: str) -> None:
    """Print a message on stderr, after the command's name."""
    print(f"{command}: {printable(message, keep_lines=True)}", file=sys.stderr)


class Messages(logging.Handler):
    """A logging handler that prints the library's messages on stderr."""

    def __init__(self, command: str) -> None:
        super().__init__()
        self._command = command
        self.shows_records_warnings = True
        """False for a table, which shows each record's warnings itself."""

    def emit(self, record: logging.LogRecord) -> None:
        if self.shows_records_warnings or not hasattr(record, "is_in_a_record"):
            prefix = getattr(record, "prefix", "warning: " if record.levelno == logging.WARNING else "")
            say(self._command, prefix + record.getMessage())


class ProgressBars:
    """The progress hook of a terminal: a bar for each kind of work that proves slow, until that work is done."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._started: dict[str, float] = {}
        self._rows: dict[str, TaskID] = {}
        self._display: Progress | None = None

    def __call__(self, doing: str, done: int, total: int | None) -> None:
        with self._lock:
            if done == total:
                self._remove(doing)
            elif self._display and doing in self._rows:
                self._display.update(self._rows[doing], completed=done, total=total)
            elif time.monotonic() - self._started.setdefault(doing, time.monotonic()) > _SECONDS_BEFORE_PROGRESS:
                self._display = self._display or _started_display()
                self._rows[doing] = self._display.add_task(printable(doing), total=total, completed=done)

    def clear(self) -> None:
        with self._lock:
            for doing in list(self._started):
                self._remove(doing)

    def _remove(self, doing: str) -> None:
        self._started.pop(doing, None)
        if self._display and doing in self._rows:
            self._display.remove_task(self._rows.pop(doing))
            if not self._rows:
                self._display.stop()
                self._display = None


def _started_display() -> "Progress":
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TextColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        *Progress.get_default_columns()[1:],
        MofNCompleteColumn(),
    )
    display = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    display.start()
    return display
