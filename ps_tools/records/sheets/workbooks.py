"""Excel and OpenDocument workbooks to rows, and rows to an Excel workbook."""

import datetime
import io
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from enum import Enum, auto
from functools import cache
from typing import Any, BinaryIO

from ps_tools.errors import PsError, first_line
from ps_tools.records.sheets.cells import Cell, Style, cell_text
from ps_tools.records.sheets.header import Row
from ps_tools.records.sheets.xlsx_styles import BUILT_IN, DAMAGED, Styles, read_styles, require_small, with_links

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_ROWS, MAX_COLUMNS = 2**20, 2**14
MAX_CELL_CHARACTERS = 32_767
_EXACT_INTEGER_LIMIT = 10**15
_ROWS_MEASURED_FOR_WIDTH = 100
_MIN_COLUMN_CHARACTERS, _MAX_COLUMN_CHARACTERS = 9, 60
_LINE_POINTS, _MAX_ROW_LINES = 15, 27  # Excel allows a row 409 points
_WRITTEN_AT = datetime.datetime(2000, 1, 1)
"""Fixed, so that equal records give equal files."""
_TIME_KINDS: dict[str, tuple[Callable[[Any], object], str]] = {
    "datetime": (datetime.datetime.fromisoformat, "yyyy-mm-dd hh:mm:ss"),
    "date": (datetime.date.fromisoformat, "yyyy-mm-dd"),
    "time": (datetime.time.fromisoformat, "hh:mm:ss"),
    "seconds": (lambda seconds: datetime.timedelta(seconds=seconds), "[h]:mm:ss"),
}


def read_worksheets(data: bytes, name: str) -> Iterator[tuple[str, list[Row]]]:
    """Yield each visible worksheet's name and its rows that are not empty. A formula gives its last value."""
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(require_small(data, name)))
        for metadata in workbook.sheets_metadata:
            if metadata.typ != SheetTypeEnum.WorkSheet or metadata.visible != SheetVisibleEnum.Visible:
                continue
            styles = read_styles(data, metadata.name, name)
            worksheet = workbook.get_sheet_by_name(
                metadata.name, load_merged_cells=False, load_hyperlinks=styles is not None
            )
            styles = {} if styles is None else with_links(styles, worksheet)
            yield metadata.name, list(_rows(worksheet, styles, f"{name}, worksheet {metadata.name!r}"))
    except PasswordError:
        raise PsError(f"{name} is encrypted. Save a copy without the password.") from None
    except (CalamineError, *DAMAGED) as error:
        raise PsError(
            f"{name} cannot be read as a workbook ({first_line(error)}). Open it in a spreadsheet, and save it as .xlsx."
        ) from None


def _rows(worksheet: Any, styles: Styles, place: str) -> Iterator[Row]:
    if worksheet.start is None:
        return
    margin: list[Cell] = [""] * worksheet.start[1]
    number = 0
    try:
        for number, cells in enumerate(worksheet.iter_rows(), 1):
            if cells.count("") < len(cells):
                yield Row(number, margin + list(map(_as_cell, cells)), styles=styles.get(number - 1, {}))
    except OverflowError:
        raise PsError(
            f"{place}: a cell in row {number + 1} is formatted as a date or a time, and is too large for one. "
            "Format it as a number."
        ) from None


def is_as_written(data: bytes) -> bool:
    """Return whether we wrote this workbook and nobody saved it since, so that it holds its rows and nothing else."""
    from python_calamine import CalamineError, CalamineWorkbook

    with suppress(CalamineError):
        modified = CalamineWorkbook.from_filelike(io.BytesIO(data)).workbook_properties.modified
        return modified is not None and modified.replace(tzinfo=None) == _WRITTEN_AT
    return False


def _as_cell(value: object) -> Cell:
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < _EXACT_INTEGER_LIMIT else value
    if isinstance(value, str | int):
        return value
    if isinstance(value, datetime.timedelta):
        return {"seconds": value.total_seconds()}
    return {type(value).__name__: str(value)}


class Look(Enum):
    """How a column of results is shown."""

    PERCENT = auto()
    WRAPPED = auto()
    VERDICT = auto()
    FOLDED = auto()
    """Hidden in a group of columns, which one click opens."""


_LOOK_FORMATS: dict[Look | None, dict[str, Any]] = {
    Look.PERCENT: {"num_format": "0.0%"},
    Look.WRAPPED: {"text_wrap": True},
}
_VERDICT_COLOURS: dict[str, str] = {"fail": "#F8CBAD", "look": "#FFE699"}


def write_workbook(
    file: BinaryIO,
    headers: Sequence[Cell],
    rows: Iterable[tuple[Sequence[Cell], Mapping[int, Style]]],
    count: int,
    looks: Mapping[int, Look],
) -> None:
    """Write one worksheet of `count` rows, each with its cells' styles. No text becomes a formula or a link."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    if count >= MAX_ROWS or len(headers) > MAX_COLUMNS:
        raise PsError(f"a workbook holds {MAX_ROWS - 1:,} rows and {MAX_COLUMNS:,} columns. Write .csv or .jsonl.")
    options = {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False, "use_zip64": True}
    try:
        with Workbook(file, options) as workbook:
            workbook.set_properties({"created": _WRITTEN_AT})
            _fill(
                workbook.add_worksheet("Papers"),
                cache(lambda **properties: workbook.add_format(properties)),
                headers,
                rows,
                count,
                looks,
            )
    except FileCreateError as error:
        raise error.args[0] from None  # the OSError, such as a full disk


def _fill(
    worksheet: Any,
    format_for: Callable[..., Any],
    headers: Sequence[Cell],
    rows: Iterable[tuple[Sequence[Cell], Mapping[int, Style]]],
    count: int,
    looks: Mapping[int, Look],
) -> None:
    # Beside a wrapped cell, a row is tall, and is read from its top.
    wrapped = [column for column, look in looks.items() if look is Look.WRAPPED]
    every_cell = {"valign": "top"} if wrapped else {}
    widths = [len(cell_text(header)) + 4 for header in headers]
    for column, header in enumerate(headers):
        _write(worksheet, 0, column, header, format_for(bold=True, **_number_format(header, {})))
    for number, (cells, styles) in enumerate(rows, 1):
        if wrapped:  # LibreOffice does not fit a row to its text
            lines = max(len(textwrap.wrap(cell_text(cells[column]), _MAX_COLUMN_CHARACTERS)) for column in wrapped)
            worksheet.set_row(number, _LINE_POINTS * min(max(lines, 1), _MAX_ROW_LINES))
        for column, cell in enumerate(cells):
            style, look = styles.get(column, {}), looks.get(column)
            settings = every_cell | _LOOK_FORMATS.get(look, {}) | _number_format(cell, style)
            if look is Look.VERDICT and (colour := _VERDICT_COLOURS.get(cell_text(cell))):
                settings["bg_color"] = colour
            if link := style.get("link"):
                settings |= {"font_color": "blue", "underline": 1}
                # The cell's value, written next, replaces the link's text.
                worksheet.write_url(number, column, link, format_for(**settings))
            _write(worksheet, number, column, cell, format_for(**settings) if settings else None)
            if number <= _ROWS_MEASURED_FOR_WIDTH and not isinstance(cell, float):
                widths[column] = max(widths[column], len(cell_text(cell)) + 2)
    for column, width in enumerate(widths):
        folding = {"level": 1, "hidden": True} if looks.get(column) is Look.FOLDED else {}
        least = _MAX_COLUMN_CHARACTERS if column in wrapped else _MIN_COLUMN_CHARACTERS
        characters = min(max(width, least), _MAX_COLUMN_CHARACTERS)
        worksheet.set_column(column, column, characters, None, folding)
    if headers:
        worksheet.freeze_panes(1, 1 if looks else 0)
        worksheet.autofilter(0, 0, count, len(headers) - 1)


def _number_format(cell: Cell, style: Style) -> dict[str, Any]:
    """Return the cell's own format, which is a code or the number of a built-in one, or else that of a date or time."""
    if code := style.get("format"):
        return {"num_format": int(code.removeprefix(BUILT_IN)) if code.startswith(BUILT_IN) else code}
    return {"num_format": _TIME_KINDS[next(iter(cell))][1]} if isinstance(cell, dict) else {}


def _write(worksheet: Any, row: int, column: int, cell: Cell, cell_format: Any) -> None:
    if isinstance(cell, int) and abs(cell) >= _EXACT_INTEGER_LIMIT:
        cell = str(cell)
    if isinstance(cell, str):
        text = cell.encode(errors="backslashreplace").decode()
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take it for its own markup, and write it unescaped.
            worksheet.write_rich_string(row, column, text[0], text[1], text[2:])
        elif text:
            worksheet.write_string(row, column, text, cell_format)
    elif isinstance(cell, dict):
        ((kind, value),) = cell.items()
        worksheet.write_datetime(row, column, _TIME_KINDS[kind][0](value), cell_format)
    else:
        worksheet.write(row, column, cell, cell_format)
