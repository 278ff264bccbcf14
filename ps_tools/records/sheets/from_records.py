"""Records as a sheet: first the user's own columns as they came, then what the commands added."""

import csv
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, TextIO

from ps_tools.records.fields import OUR_PREFIX, SCORE_FIELDS, SHEET_ROW, Record, field_name, listed, lookup
from ps_tools.records.identity import id_text
from ps_tools.records.paths import PATH_FIELDS
from ps_tools.records.people import CONTACTS
from ps_tools.records.sheets.cells import Cell, Style, cell_text, guard, read_cell, write_cell
from ps_tools.records.sheets.columns import CONTENT_FIELDS
from ps_tools.records.sheets.workbooks import MAX_CELL_CHARACTERS, write_workbook
from ps_tools.records.spool import Spool

# With one of these a sheet is for people, who have no use for what the models were shown.
_ANSWERS = (*SCORE_FIELDS, "theta", "review", "violations")
_VIEWS = ("text", "pages", "panel", "preview")
_BOOKKEEPING = ("anonymized", "rules_version", "digests", "derived", "found", "removed", "latex", CONTACTS)
_CANONICAL_NUMBER = re.compile(r"-?[1-9]\d{0,14}|0|-?(?:0|[1-9]\d{0,6})\.\d{0,7}[1-9]")
_DECIMAL = re.compile(r"-?\d+([.,])\d+")
# Room for what a workbook must escape, and for characters that Excel counts twice.
_PART = MAX_CELL_CHARACTERS // 2

_Key = tuple[str, int]
"""A header, and how many like it come before it."""


def _keyed(row: Record) -> Iterator[tuple[_Key, int]]:
    seen: Counter[str] = Counter()
    for index, (header, _, _) in enumerate(row["columns"]):
        text = cell_text(header)
        yield (text, seen[text]), index
        seen[text] += 1


def _says(cell: Cell, field: str, value: object) -> bool:
    """Whether a cell still gives the record's value."""
    if cell == value:
        return True
    given = read_cell(field, cell)
    if isinstance(given, str) and isinstance(value, str):
        if field in PATH_FIELDS:
            return posixpath.normpath(given.replace("\\", "/")) == posixpath.normpath(value.replace("\\", "/"))
        if field == "id":
            return value in (given, id_text(given))
    return bool(given == value or given == read_cell(field, write_cell(field, value, readable=True)))


def _is_unread(record: Record) -> bool:
    return bool(lookup(record, "error.code") == "unreadable_line")


class _SheetColumns:
    """The columns of all the records. The last one may bring a new column, so the rows wait until it is known."""

    def __init__(self, for_people: bool) -> None:
        self.own: dict[_Key, tuple[Cell, str]] = {}
        """The header and field of each column that came from a sheet."""
        self.separator = ""
        self.decimal_marks: set[str] = set()
        self._for_people = for_people
        self._added: dict[str, None] = {}
        self._cleaned: set[str] = set()
        """Fields that are added only because they were anonymized."""
        self._needed: set[str] = set()
        self._is_answered = False

    def add(self, record: Record) -> None:
        self._is_answered |= any(name in record for name in _ANSWERS)
        row = record.get(SHEET_ROW)
        if not row:
            self._added |= dict.fromkeys(record)
            return
        self._for_people = True
        self.separator = self.separator or row.get("separator", "")
        cells: dict[str, Cell] = {}
        replaced = set()
        for key, index in _keyed(row):
            header, field, cell = row["columns"][index]
            self.own.setdefault(key, (header, field))
            if index in row.get("results", ()):
                replaced.add(field)
                continue
            cells[field] = cell
            if self.separator == ";" and field != "id" and (decimal := _DECIMAL.fullmatch(cell_text(cell))):
                self.decimal_marks.add(decimal[1])
        # An empty column of ours says that the score in the user's column no longer holds.
        cleared = [name for name in SCORE_FIELDS if name in cells and self._is_answered]
        for name in ["error"] if _is_unread(record) else [*record, *cleared]:
            if name == SHEET_ROW or name in replaced or (name in cells and _says(cells[name], name, record.get(name))):
                continue
            if name == "id" and name not in cells and "pdf" in cells:
                continue
            self._added[name] = None
            if cells.get(name) and name in listed(record, "anonymized"):
                self._cleaned.add(name)
            else:
                self._needed.add(name)

    def added(self) -> dict[str, str]:
        """The fields that get a new column, with its header."""
        hidden: set[str] = set()
        if self._for_people and self._is_answered:
            hidden = {*_VIEWS, *_BOOKKEEPING, *(self._cleaned - self._needed)}
        elif self._for_people and not any(name in self._added for name in _VIEWS):
            hidden = set(_BOOKKEEPING)
        taken = {name for (header, _), (_, field) in self.own.items() for name in (field, field_name(header))}
        if self.own and self._is_answered:
            taken |= set(CONTENT_FIELDS) & self._needed
        names = sorted(self._added, key=lambda name: self._for_people and name in ("warnings", "error"))
        return {name: OUR_PREFIX + name if name in taken else name for name in names if name not in hidden}

    def cells(self, record: Record, added: Iterable[str], *, typed: bool) -> list[Cell]:
        """With `typed`, a CSV's plain numbers become numbers, as they would in a spreadsheet."""
        row = record.get(SHEET_ROW) or {"columns": []}
        places = dict(_keyed(row))
        cells = []
        for key, (_, field) in self.own.items():
            if key not in places:
                cells.append(self._cell(record, field))
                continue
            _, field, cell = row["columns"][places[key]]
            if places[key] in row.get("results", ()) and self._is_outdated(record, field, cell):
                cell = self._cell(record, field)
            elif typed and "separator" in row and _CANONICAL_NUMBER.fullmatch(cell):
                cell = int(cell) if "." not in cell else cell if field == "id" else float(cell)
            cells.append(cell)
        return cells + [self._cell(record, name) for name in added]

    def styles(self, record: Record) -> dict[int, Style]:
        """Return the links and number formats of a record's own cells, by their column in the output."""
        styles = (record.get(SHEET_ROW) or {}).get("styles", {})
        return {index: styles[field] for index, (_, field) in enumerate(self.own.values()) if field in styles}

    def _cell(self, record: Record, name: str) -> Cell:
        return write_cell(name, record.get(name), readable=self._for_people)

    @staticmethod
    def _is_outdated(record: Record, field: str, cell: Cell) -> bool:
        if _is_unread(record) and field != "error":
            return False
        if field in ("title", "abstract", "tldr", "text"):
            is_ours = field in listed(record, "anonymized") or field in (record.get("derived") or ())
            return is_ours and not _says(cell, field, record.get(field))
        return not _says(cell, field, record.get(field))


def _laid_out(records: Iterable[Record], for_people: bool) -> tuple[_SheetColumns, Spool]:
    layout = _SheetColumns(for_people)
    spool = Spool()
    for record in records:
        layout.add(record)
        spool.append(record)
    return layout, spool


def write_delimited(records: Iterable[Record], file: TextIO, kind: str, *, is_file: bool) -> None:
    """`kind` is csv or tsv. A sheet that came with semicolons keeps them, since its user's Excel expects them."""
    layout, spool = _laid_out(records, for_people=False)
    added = layout.added()
    headers = [*(header for header, _ in layout.own.values()), *added.values()]
    if not headers:
        return
    separator = "\t" if kind == "tsv" else ";" if layout.separator == ";" else ","
    decimal_mark = "," if separator == ";" and layout.decimal_marks != {"."} else "."

    def text(cell: Cell) -> str:
        return cell_text(cell).replace(".", decimal_mark) if isinstance(cell, float) else guard(cell_text(cell))

    if is_file:
        file.write("\ufeff")  # or Excel would not read it as UTF-8
    rows = csv.writer(file, delimiter=separator)
    rows.writerow(map(text, headers))
    for record in spool:
        rows.writerow(map(text, layout.cells(record, added, typed=False)))


def write_excel(records: Iterable[Record], file: BinaryIO, *, every_field: bool) -> None:
    """A cell that is too long for Excel goes on in further columns at the right."""
    layout, spool = _laid_out(records, for_people=not every_field)
    rows = Spool()
    added = layout.added()
    headers = [*(header for header, _ in layout.own.values()), *added.values()]
    parts: dict[int, int] = {}
    for record in spool:
        cells = layout.cells(record, added, typed=True)
        rows.append({"cells": cells, "styles": layout.styles(record)})
        for index, cell in enumerate(cells):
            if _is_too_long(cell):
                parts[index] = max(parts.get(index, 0), -(-len(str(cell)) // _PART))
    more = [(index, part) for index in sorted(parts) for part in range(1, parts[index])]
    headers += [f"{cell_text(headers[index])} (continued {part + 1})" for index, part in more]
    write_workbook(file, headers, ((_spread(row["cells"], more), row["styles"]) for row in rows), len(rows))


def _is_too_long(cell: Cell) -> bool:
    if not isinstance(cell, str) or len(cell) <= _PART:
        return False
    return len(cell.encode("utf-16-le", "backslashreplace")) > 2 * MAX_CELL_CHARACTERS


def _spread(cells: list[Any], more: list[tuple[int, int]]) -> list[Cell]:
    long = {index for index, _ in more if _is_too_long(cells[index])}
    rest = [cells[index][part * _PART : (part + 1) * _PART] if index in long else "" for index, part in more]
    return [cell[:_PART] if index in long else cell for index, cell in enumerate(cells)] + rest
