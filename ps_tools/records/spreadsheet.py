"""Records as CSV and TSV, the way spreadsheets save and open them."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

from ps_tools.errors import PsError
from ps_tools.records.fields import (
    JSON_FIELDS,
    KNOWN_FIELDS,
    NAME_LIST_FIELDS,
    NUMBER_FIELDS,
    WHOLE_NUMBER_FIELDS,
    Record,
    parse_number,
)

HEADER_SEARCH_LINES = 30
_SEPARATORS = ",;\t|"
# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
_NO_VALUE = frozenset({"na", "n/a", "#n/a", "nan", "null", "none", "-"})


def field_name(column: str) -> str:
    """A column's name with letter case and spacing ignored."""
    name = re.sub(r"[\s_-]+", "_", column.strip().lower())
    return "tldr" if name == "tl;dr" else name


def read_rows(
    lines: Iterable[str], name: str, columns: Mapping[str, str], expected: Iterable[str] = (), lenient: bool = False
) -> Iterator[tuple[int, Record | str]]:
    """Yield each row's line number with its record, or with the reason why it is not one.

    `columns` maps fields to column names. `expected` names more fields that the caller will look for.
    With `lenient`, a column that is not there is taken to belong to another of the command's files.
    """
    lines = iter(lines)
    head = list(islice(lines, HEADER_SEARCH_LINES))
    if not any(line.strip() for line in head):
        return
    text = field_name("".join(head))
    columns = {field: column for field, column in columns.items() if field_name(column) in text or not lenient}
    wanted = {field_name(field): field for field in (*expected, *KNOWN_FIELDS) if field not in columns}
    wanted |= {field_name(column): field for field, column in columns.items()}
    start, separator = _find_header(head, wanted, name)
    csv.field_size_limit(2**31 - 1)
    rows = csv.reader(chain(head[start:], lines), delimiter=separator, skipinitialspace=True, strict=True)
    header = next(rows)
    fields = _name_fields(header, wanted, columns, name)
    while True:
        number = start + rows.line_num + 1
        try:
            row = next(rows)
        except StopIteration:
            return
        except csv.Error as error:
            yield number, f"the quotes of this row do not pair up ({error}); save the sheet again as CSV"
            continue
        if row == header or not any(cell.strip() for cell in row):
            continue
        if any(cell.strip() for cell in row[len(fields) :]):
            yield number, f"{len(row)} cells under {len(fields)} columns; quote cells that hold {separator!r}"
            continue
        values = ((field, _from_cell(field, cell)) for field, cell in zip(fields, row, strict=False))
        yield number, {field: value for field, value in values if value is not None}


def _find_header(head: list[str], wanted: Mapping[str, str], name: str) -> tuple[int, str]:
    """The line and separator that give the most known column names."""
    best, found = 0, (0, ",")
    for index, line in enumerate(head):
        for separator in _SEPARATORS:
            cells = (cell.strip(' "\r\n') for cell in line[:10_000].split(separator))
            known = len({field_name(cell) for cell in cells} & wanted.keys())
            if known > best:
                best, found = known, (index, separator)
    if not best:
        raise PsError(
            f"{name}: no header with a known column (id, title, abstract, pdf, decision, ...) in the first "
            f"{HEADER_SEARCH_LINES} lines. Name the columns with --map, as in --map 'id=Paper ID'."
        )
    return found


def _name_fields(header: list[str], wanted: Mapping[str, str], columns: Mapping[str, str], name: str) -> list[str]:
    fields = []
    for position, cell in enumerate(header, 1):
        column = _unguard(cell).strip() or f"column_{position}"
        displaced = column in columns and field_name(column) not in wanted
        fields.append(f"{column}_original" if displaced else wanted.get(field_name(column), column))
    for field, column in columns.items():
        if field not in fields:
            raise PsError(f"{name}: --map names the column {column!r}, but the header is: {', '.join(header)}")
    for field in fields:
        if fields.count(field) > 1:
            raise PsError(f"{name}: two columns are named {field!r}. Rename one.")
    return fields


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _from_cell(field: str, cell: str) -> Any:
    value = _unguard(cell.strip())
    if not value:
        return None
    if field in NUMBER_FIELDS:
        number = parse_number(value)
        if number is None:
            return None if value.lower() in _NO_VALUE else value
        return int(number) if field in WHOLE_NUMBER_FIELDS and number.is_integer() else number
    if field in NAME_LIST_FIELDS and not value.startswith('["'):
        # A gap among authors is nothing, but one in an ordering is a lost paper, and must be reported.
        return [item.strip() for item in value.rstrip("; ").split(";") if item.strip() or field == "ranking"]
    if field in JSON_FIELDS or field in NAME_LIST_FIELDS:
        try:
            return json.loads(value.lower() if field == "surplus" else value)
        except (ValueError, RecursionError):
            return value
    return value


def to_cell(field: str, value: object) -> str:
    if value is None:
        return ""
    if field in NAME_LIST_FIELDS and isinstance(value, list) and not any(";" in str(item) for item in value):
        value = "; ".join(map(str, value))
    if not isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if _FORMULA.match(value) else value
