"""Tables and progress bars. rich loads only when one is drawn."""

import json
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import TextIO

from ps_tools.records.fields import Record, has_failed, listed, lookup

_ROWS_AT_A_TIME = 500
_SECONDS_BEFORE_PROGRESS = 1.0
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Table:
    """How a command's records look in a terminal."""

    columns: Sequence[str]
    rows: Callable[[Record], Sequence[Sequence[str]]]
    """The rows that one record gives."""
    footnotes: Callable[[Record], Iterable[str]] = lambda _: ()
    """Lines under the table. Each is printed once, however many records ask for it."""
    shows_problems: bool = True
    """Whether a record's error and warnings are shown under its first cell."""


def printable(text: str, *, keep_lines: bool = False) -> str:
    """Text from a paper or a file, with nothing left that a terminal would obey."""
    text = _CONTROL.sub(" ", text)
    return text if keep_lines else text.replace("\n", " ")


def cell(value: object, width: int = 120) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}"
    text = " ".join((value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).split())
    return text if len(text) <= width else text[: width - 1] + "…"


def paper_name(record: Record) -> str:
    return cell(record.get("title") or record.get("id"))


def plain_table(fields: Sequence[str]) -> Table:
    return Table(fields, lambda record: [[cell(lookup(record, name)) for name in fields]], shows_problems=False)


def show_table(records: Iterable[Record], table: Table, file: TextIO) -> None:
    import rich.box
    import rich.table
    from rich.console import Console
    from rich.text import Text

    console = Console(file=file, highlight=False)
    footnotes: dict[str, None] = {}

    def rows() -> Iterator[list[Text]]:
        for record in records:
            if table.shows_problems and has_failed(record):
                reason = cell(lookup(record, "error.message") or record["error"], 400)
                failed = (f"\nfailed: {printable(reason)}", "red")
                yield [Text.assemble(printable(cell(record.get("id"))), failed)]
                continue
            footnotes.update(dict.fromkeys(table.footnotes(record)))
            made = [[Text(printable(text)) for text in row] for row in table.rows(record)]
            for warning in listed(record, "warnings") if table.shows_problems and made else ():
                made[-1][0].append(f"\nwarning: {printable(str(warning))}", "yellow")
            yield from made

    waiting = rows()
    while chunk := list(islice(waiting, _ROWS_AT_A_TIME)):
        drawn = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for index, name in enumerate(table.columns):
            widest = max((len(row[index]) for row in chunk if index < len(row)), default=0)
            drawn.add_column(Text(printable(name)), overflow="fold", no_wrap=index > 0 and widest <= 24)
        for row in chunk:
            drawn.add_row(*row)
        with console.capture() as captured:
            console.print(drawn)
        file.write(captured.get())
    if footnotes:
        with console.capture() as captured:
            console.print(Text("\n" + "\n".join(map(printable, footnotes))))
        file.write(captured.get())


@contextmanager
def step_bar(doing: str | Callable[[], str]) -> Iterator[Callable[[int, int | None], None]]:
    """Yield a function that takes the steps done and their total. The bar appears once the work proves slow.

    It starts again from a count of 0, and a `doing` that is a function is asked at every step.
    """
    name = doing if callable(doing) else lambda: doing
    started: list[float] = []
    shown: list[Callable[[int, int | None], None]] = []
    with ExitStack() as bars:

        def step_done(done: int, total: int | None) -> None:
            started[:] = started or [time.monotonic()]
            if not shown and done != total and time.monotonic() - started[0] > _SECONDS_BEFORE_PROGRESS:
                from rich.console import Console
                from rich.progress import MofNCompleteColumn, Progress

                columns = (*Progress.get_default_columns(), MofNCompleteColumn())
                bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
                task = bars.enter_context(bar).add_task(name(), total=total, completed=done)
                shown.append(
                    lambda done, total: (
                        bar.update(task, completed=done, total=total, description=name())
                        if done
                        else bar.reset(task, total=total, description=name())
                    )
                )
            for update in shown:
                update(done, total)

        yield step_done


def progress_bar(records: Iterable[Record], doing: str, total: int | None) -> Iterator[Record]:
    with step_bar(doing) as step_done:
        for done, record in enumerate(records, 1):
            yield record
            step_done(done, total)
