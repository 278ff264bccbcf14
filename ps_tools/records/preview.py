"""The first few records as a table, for a notebook or Python's prompt."""

from collections.abc import Iterable
from html import escape
from itertools import islice

from ps_tools.records.fields import NESTED_FIELDS, SHEET_ROW, Record, lookup

_ROWS_SHOWN = 10
_CELL_CHARACTERS = 44
_HIDDEN = (NESTED_FIELDS - {"error", "warnings", "percentile_ci"}) | {SHEET_ROW, "rules_version", "text", "abstract"}


def _cell(value: object) -> str:
    if isinstance(value, list):
        value = ", ".join(map(_cell, value))
    if value is None:
        return ""
    text = f"{value:.4g}" if isinstance(value, float) else str(value)[: 10 * _CELL_CHARACTERS]
    text = "".join(filter(str.isprintable, " ".join(text.split())))
    return text if len(text) <= _CELL_CHARACTERS else text[: _CELL_CHARACTERS - 1] + "…"


def _table(records: Iterable[Record]) -> tuple[list[list[str]], str]:
    """Return the header and first rows, and a caption that counts all the records."""
    remaining = iter(records)
    first = [record | {"error": lookup(record, "error.code")} for record in islice(remaining, _ROWS_SHOWN)]
    filled = (name for record in first for name, value in record.items() if value not in (None, []))
    names = [name for name in dict.fromkeys(filled) if name not in _HIDDEN]
    count = len(first) + sum(1 for _ in remaining)
    caption = f"{count:,} {'record' if count == 1 else 'records'}" + (
        f"; the first {_ROWS_SHOWN}" if count > _ROWS_SHOWN else ""
    )
    return [list(map(_cell, names)), *([_cell(record.get(name)) for name in names] for record in first)], caption


def as_text(records: Iterable[Record]) -> str:
    rows, caption = _table(records)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join([*("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows), f"({caption})"]).lstrip("\n")


def as_html(records: Iterable[Record]) -> str:
    (header, *rows), caption = _table(records)
    lines = ["".join(f"<th>{escape(name)}</th>" for name in header)]
    lines += ["".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows]
    # These classes keep Jupyter from reading a title's dollars as a formula.
    table = "".join(f"<tr>{line}</tr>" for line in lines)
    return f'<table class="tex2jax_ignore mathjax_ignore">{table}</table><p>{caption}</p>'
