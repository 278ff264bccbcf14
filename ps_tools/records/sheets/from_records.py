"""Records as a sheet: first the user's own columns as they came, then what the commands added."""

import csv
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, TextIO

from ps_tools.records.fields import (
    OUR_PREFIX,
    RANGE_FIELDS,
    RANK_FIELDS,
    SCORE_FIELDS,
    SHEET_ROW,
    Record,
    field_name,
    listed,
    lookup,
)
from ps_tools.records.identity import id_text
from ps_tools.records.paths import PATH_FIELDS
from ps_tools.records.people import CONTACTS
from ps_tools.records.sheets.cells import Cell, Style, cell_text, guard, judges_in_words, read_cell, write_cell
from ps_tools.records.sheets.columns import CONTENT_FIELDS
from ps_tools.records.sheets.workbooks import MAX_CELL_CHARACTERS, Look, write_workbook
from ps_tools.records.spool import Spool

# With one of these a sheet is for people, who have no use for what the models were shown.
_RESULT_FIELDS = (*SCORE_FIELDS, "theta", "review", "violations")
_ANSWERS = (
    *("id", "title", "verdict", "violations", "error", "main_pages", "p_calibrated", *RANGE_FIELDS),
    *(*RANK_FIELDS, "warnings", "waived"),
)
_DESK_LOOKS = {
    "verdict": Look.VERDICT,
    **dict.fromkeys(("violations", "error", "warnings", "waived"), Look.WRAPPED),
    **dict.fromkeys(("p_calibrated", *RANGE_FIELDS), Look.PERCENT),
}
_VIEWS = ("text", "pages", "panel", "preview")
_BOOKKEEPING = ("anonymized", "rules_version", "digests", "derived", "found", "removed", "latex", CONTACTS)
_CANONICAL_NUMBER = re.compile(r"-?[1-9]\d{0,14}|0|-?(?:0|[1-9]\d{0,6})\.\d{0,7}[1-9]")
_DECIMAL = re.compile(r"-?\d+([.,])\d+")
# Room for what a workbook must escape, and for characters that Excel counts twice.
_PART_CHARACTERS = MAX_CELL_CHARACTERS // 2

_Key = tuple[str, int]
"""A column's key: its header, and how many columns with the same header come before it."""


def _column_keys(row: Record) -> Iterator[tuple[_Key, int]]:
    """Yield the key and the index of each column in a `sheet_row`."""
    seen: Counter[str] = Counter()
    for index, (header, _, _) in enumerate(row["columns"]):
        text = cell_text(header)
        yield (text, seen[text]), index
        seen[text] += 1


def _cell_matches(cell: Cell, field: str, value: object) -> bool:
    """Return whether a cell still gives the record's value for the field."""
    if cell == value:
        return True
    parsed = read_cell(field, cell)
    if isinstance(parsed, str) and isinstance(value, str):
        if field in PATH_FIELDS:
            return posixpath.normpath(parsed.replace("\\", "/")) == posixpath.normpath(value.replace("\\", "/"))
        if field == "id":
            return value in (parsed, id_text(parsed))
    return bool(parsed == value or parsed == read_cell(field, write_cell(field, value, readable=True)))


def _is_unreadable(record: Record) -> bool:
    return bool(lookup(record, "error.code") == "unreadable_line")


class _SheetColumns:
    """The columns of all the records. The last one may bring a new column, so the rows wait until it is known."""

    def __init__(self, for_people: bool) -> None:
        self.original: dict[_Key, tuple[Cell, str]] = {}
        """The header and field of each column that came from a sheet."""
        self.separator = ""
        self.decimal_separators: set[str] = set()
        self._for_people = for_people
        self._added: dict[str, None] = {}
        self._cleaned: set[str] = set()
        """Fields that are added only because they were anonymized."""
        self._needed: set[str] = set()
        self._has_results = False

    def add(self, record: Record) -> None:
        """Note the columns that a record needs."""
        self._has_results |= any(name in record for name in _RESULT_FIELDS)
        row = record.get(SHEET_ROW)
        if not row:
            self._added |= dict.fromkeys(record)
            return
        self._for_people = True
        self.separator = self.separator or row.get("separator", "")
        cells: dict[str, Cell] = {}
        replaced = set()
        for key, index in _column_keys(row):
            header, field, cell = row["columns"][index]
            self.original.setdefault(key, (header, field))
            if index in row.get("results", ()):
                replaced.add(field)
                continue
            cells[field] = cell
            if self.separator == ";" and field != "id" and (decimal := _DECIMAL.fullmatch(cell_text(cell))):
                self.decimal_separators.add(decimal[1])
        # An empty column of ours says that the score in the user's column no longer holds.
        cleared = [name for name in SCORE_FIELDS if name in cells and self._has_results]
        for name in ["error"] if _is_unreadable(record) else [*record, *cleared]:
            if (
                name == SHEET_ROW
                or name in replaced
                or (name in cells and _cell_matches(cells[name], name, record.get(name)))
            ):
                continue
            if name == "id" and name not in cells and "pdf" in cells:
                continue
            if name not in cells and name.removesuffix("_original") in cells and name.endswith("_original"):
                continue  # the user's own column, which a result pushed aside
            self._added[name] = None
            if cells.get(name) and name in listed(record, "anonymized"):
                self._cleaned.add(name)
            else:
                self._needed.add(name)

    def added(self) -> dict[str, str]:
        """Return the header of each field that gets a new column."""
        hidden: set[str] = set()
        if self._for_people and self._has_results:
            hidden = {*_VIEWS, *_BOOKKEEPING, *(self._cleaned - self._needed)}
        elif self._for_people and not any(name in self._added for name in _VIEWS):
            hidden = set(_BOOKKEEPING)
        taken = {name for (header, _), (_, field) in self.original.items() for name in (field, field_name(header))}
        if self.original and self._has_results:
            taken |= set(CONTENT_FIELDS) & self._needed
        names = sorted(self._added, key=self._position) if self._for_people else list(self._added)
        return {name: OUR_PREFIX + name if name in taken else name for name in names if name not in hidden}

    def _position(self, name: str) -> int:
        """Order the new columns: a desk check's or a ranking's answers first, then the details, and the problems last."""
        if name in _ANSWERS and not self._added.keys().isdisjoint(("verdict", "rank_low")):
            return _ANSWERS.index(name) - len(_ANSWERS)
        return name in ("warnings", "error")

    def looks(self, added: Iterable[str]) -> dict[int, Look]:
        """Return how a desk check's new columns are shown. Details that a chair could take for answers are folded away."""
        if not self.original or "verdict" not in self._added:
            return {}
        looks = (_DESK_LOOKS.get(name, None if name in _ANSWERS else Look.FOLDED) for name in added)
        return {column: look for column, look in enumerate(looks, len(self.original)) if look}

    def cells(self, record: Record, added: Iterable[str], *, typed: bool) -> list[Cell]:
        """Return a record's row. With `typed`, a CSV's plain numbers become numbers, as they would in a spreadsheet."""
        row = record.get(SHEET_ROW) or {"columns": []}
        places = dict(_column_keys(row))
        cells = []
        for key, (_, field) in self.original.items():
            if key not in places:
                cells.append(self._cell(record, field))
                continue
            _, field, cell = row["columns"][places[key]]
            if places[key] in row.get("results", ()) and self._is_outdated(record, field, cell):
                cell = self._cell(record, field)
            elif typed and "separator" in row:
                cell = self._typed(cell, field)
            cells.append(cell)
        return cells + [self._cell(record, name) for name in added]

    def _typed(self, text: str, field: str) -> Cell:
        number = text.replace(",", ".") if self.decimal_separators == {","} else text
        if not _CANONICAL_NUMBER.fullmatch(number):
            return text
        if "." not in number:
            return int(number)
        return text if field == "id" else float(number)

    def styles(self, record: Record) -> dict[int, Style]:
        """Return the links and number formats of a record's own cells, by their column in the output."""
        styles = (record.get(SHEET_ROW) or {}).get("styles", {})
        return {index: styles[field] for index, (_, field) in enumerate(self.original.values()) if field in styles}

    def _cell(self, record: Record, name: str) -> Cell:
        return write_cell(name, record.get(name), readable=self._for_people)

    @staticmethod
    def _is_outdated(record: Record, field: str, cell: Cell) -> bool:
        """Return whether a cell that an earlier run wrote must be replaced with the record's value."""
        if _is_unreadable(record) and field != "error":
            return False
        if field in ("title", "abstract", "tldr", "text"):
            is_ours = field in listed(record, "anonymized") or field in (record.get("derived") or ())
            return is_ours and not _cell_matches(cell, field, record.get(field))
        return not _cell_matches(cell, field, record.get(field))


def _lay_out(records: Iterable[Record], for_people: bool) -> tuple[_SheetColumns, Spool]:
    layout = _SheetColumns(for_people)
    spool = Spool()
    for record in records:
        # A file of ratings keeps the judges' own figures, which later commands need. A sheet of papers is for reading.
        is_paper = any(name in record for name in (SHEET_ROW, "abstract", "pdf"))
        if "rank" in record and isinstance(record.get("judges"), dict) and is_paper:
            record = record | {"judges": judges_in_words(record["judges"])}
        layout.add(record)
        spool.append(record)
    return layout, spool


def write_delimited(records: Iterable[Record], file: TextIO, kind: str, *, is_file: bool) -> None:
    """Write records as `csv` or `tsv`.

    A sheet that came with semicolons keeps them, since its user's Excel expects them.
    """
    layout, spool = _lay_out(records, for_people=False)
    added = layout.added()
    headers = [*(header for header, _ in layout.original.values()), *added.values()]
    if not headers:
        return
    csv_separator = ";" if layout.separator == ";" else ","
    separator = "\t" if kind == "tsv" else csv_separator
    decimal_separator = "," if separator == ";" and layout.decimal_separators != {"."} else "."

    def text(cell: Cell) -> str:
        return cell_text(cell).replace(".", decimal_separator) if isinstance(cell, float) else guard(cell_text(cell))

    if is_file:
        file.write("\ufeff")  # or Excel would not read it as UTF-8
    rows = csv.writer(file, delimiter=separator)
    rows.writerow(map(text, headers))
    for record in spool:
        rows.writerow(map(text, layout.cells(record, added, typed=False)))


def write_excel(records: Iterable[Record], file: BinaryIO, *, every_field: bool) -> None:
    """Write records as a workbook. A cell that is too long for Excel continues in further columns at the right."""
    layout, spool = _lay_out(records, for_people=not every_field)
    rows = Spool()
    added = layout.added()
    headers = [*(header for header, _ in layout.original.values()), *added.values()]
    parts: dict[int, int] = {}
    for record in spool:
        cells = layout.cells(record, added, typed=True)
        rows.append({"cells": cells, "styles": layout.styles(record)})
        for index, cell in enumerate(cells):
            if _is_too_long(cell):
                parts[index] = max(parts.get(index, 0), -(-len(str(cell)) // _PART_CHARACTERS))
    continuations = [(index, part) for index in sorted(parts) for part in range(1, parts[index])]
    headers += [f"{cell_text(headers[index])} (continued {part + 1})" for index, part in continuations]
    styled = ((_split_long_cells(row["cells"], continuations), row["styles"]) for row in rows)
    write_workbook(file, headers, styled, len(rows), layout.looks(added))


def _is_too_long(cell: Cell) -> bool:
    if not isinstance(cell, str) or len(cell) <= _PART_CHARACTERS:
        return False
    return len(cell.encode("utf-16-le", "backslashreplace")) > 2 * MAX_CELL_CHARACTERS


def _split_long_cells(cells: list[Any], continuations: list[tuple[int, int]]) -> list[Cell]:
    """Cut the overlong cells, and append their remaining parts. `continuations` lists each as (column, part)."""
    long = {index for index, _ in continuations if _is_too_long(cells[index])}
    rest = [
        cells[index][part * _PART_CHARACTERS : (part + 1) * _PART_CHARACTERS] if index in long else ""
        for index, part in continuations
    ]
    return [cell[:_PART_CHARACTERS] if index in long else cell for index, cell in enumerate(cells)] + rest
