"""Drawing records as tables. rich loads only when one is drawn."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePath
from typing import TYPE_CHECKING, TextIO

from ps_tools.records.fields import Record, has_failed, listed, lookup

if TYPE_CHECKING:
    from rich.console import RenderableType

_ROWS_AT_A_TIME = 500
_PROSE_WIDTH = 100
_MAX_UNWRAPPED_WIDTH = 24
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Table:
    """How a command's records look in a terminal."""

    columns: Sequence[str]
    """With none, each record is a block of its own: rows of a label and its prose."""
    rows: Callable[[Record], Iterable[Sequence[str]]]
    """The rows that one record gives."""
    footnotes: Callable[[Record], Iterable[str]] = lambda _: ()
    """Lines under the table. Each is printed once, however many records ask for it."""
    shows_problems: bool = True
    """Whether a record's error and warnings are shown under its first cell."""
    highlighted: Sequence[str] = ()
    """Words that stand out in prose."""
    legend: Callable[[], Iterable[str]] = tuple
    """Lines that come before the footnotes, and are asked for once all the rows are drawn."""
    optional_columns: Sequence[str] = ()
    """The columns that are left out where no row fills them."""
    document: Callable[[Iterable[Record]], str] | None = None
    """The records as a file for people, of the kind that the command names. Its first line is always the same."""


def printable(text: str, *, keep_lines: bool = False) -> str:
    """Replace the control characters in text from a paper or a file, so that a terminal obeys none of them."""
    text = _CONTROL.sub(" ", text)
    return text if keep_lines else text.replace("\n", " ")


def cell(value: object, width: int = 120) -> str:
    """Format a value for a table, on one line of at most `width` characters."""
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}"
    if isinstance(value, list) and value and all(isinstance(each, float) for each in value):
        value = f"[{', '.join(map(cell, value))}]"
    text = " ".join((value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).split())
    return text if len(text) <= width else text[: width - 1] + "…"


def paper_name(record: Record) -> str:
    return cell(record.get("title") or record.get("id"))


def id_and_title(record: Record) -> str:
    """Return a paper's id or file name, followed by its title. The title alone would not tell two drafts apart."""
    label = cell(record.get("id") if record.get("id") is not None else PurePath(str(record.get("pdf") or "")).name)
    title = cell(record.get("title"))
    return f"{label}: {title}" if label and title and label != title else label or title


def plain_table(fields: Sequence[str]) -> Table:
    """Return a table with one column for each field."""
    return Table(fields, lambda record: [[cell(lookup(record, name)) for name in fields]], shows_problems=False)


def show_table(records: Iterable[Record], table: Table, file: TextIO) -> None:
    import rich.box
    import rich.table
    from rich.console import Console, Group
    from rich.rule import Rule
    from rich.text import Text

    console = Console(file=file, highlight=False)
    footnotes: dict[str, None] = {}

    def rows() -> Iterator[list[Text]]:
        for record in records:
            if table.shows_problems and has_failed(record):
                failed = (f"\nfailed: {printable(_reason(record))}", "red")
                yield [Text.assemble(printable(cell(record.get("id"))), failed)]
                continue
            footnotes.update(dict.fromkeys(table.footnotes(record)))
            record_rows = [[Text(printable(text)) for text in row] for row in table.rows(record)]
            for warning in listed(record, "warnings") if table.shows_problems and record_rows else ():
                record_rows[-1][0].append(f"\nwarning: {printable(str(warning))}", "yellow")
            yield from record_rows

    def show(drawn: "RenderableType") -> None:
        with console.capture() as captured:
            console.print(drawn)
        file.write(captured.get())
        file.flush()

    for record in () if table.columns else records:
        footnotes.update(dict.fromkeys(() if has_failed(record) else table.footnotes(record)))
        show(Group(Rule(style="dim"), _prose(record, table)))
    waiting = rows() if table.columns else iter(())
    while chunk := list(islice(waiting, _ROWS_AT_A_TIME)):
        drawn = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        widths = [
            max((len(row[index]) for row in chunk if index < len(row)), default=0)
            for index in range(len(table.columns))
        ]
        shown = [
            index for index, name in enumerate(table.columns) if widths[index] or name not in table.optional_columns
        ]
        for index in shown:
            is_short = index > 0 and widths[index] <= _MAX_UNWRAPPED_WIDTH
            drawn.add_column(Text(printable(table.columns[index])), overflow="fold", no_wrap=is_short)
        for row in chunk:
            drawn.add_row(*(row[index] for index in shown if index < len(row)))
        show(drawn)
    if lines := dict.fromkeys([*table.legend(), *footnotes]):
        show(Text("\n" + "\n".join(map(printable, lines))))


def _prose(record: Record, table: Table) -> "RenderableType":
    import rich.table
    from rich.text import Text

    block = rich.table.Table.grid(padding=(0, 2))
    block.add_column(style="bold", no_wrap=True)
    block.add_column(overflow="fold", max_width=_PROSE_WIDTH)
    if has_failed(record):
        block.add_row("Paper", Text(printable(paper_name(record))))
        block.add_row("Failed", Text(printable(_reason(record)), "red"))
        return block
    for label, text in table.rows(record):
        prose = Text(printable(text))
        prose.highlight_words(table.highlighted, "bold yellow")
        block.add_row(label, prose)
    for warning in listed(record, "warnings"):
        block.add_row("Warning", Text(printable(str(warning)), "yellow"))
    return block


def _reason(record: Record) -> str:
    return cell(lookup(record, "error.message") or record["error"], 400)
