"""Excel and OpenDocument workbooks to rows, and rows to an Excel workbook."""

import datetime
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, BinaryIO

from ps_tools.errors import PsError, first_line
from ps_tools.records.sheets.cells import Cell, cell_text
from ps_tools.records.sheets.header import Row

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_UNPACKED_BYTES = 2**30
MAX_CELLS = 50 * 10**6
MAX_ROWS, MAX_COLUMNS = 2**20, 2**14
MAX_CELL_CHARACTERS = 32_767
_EXACT_WHOLE_NUMBERS = 10**15
_EXTENT = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,7})"')
_MOMENTS: dict[str, tuple[Any, str]] = {
    "datetime": (datetime.datetime, "yyyy-mm-dd hh:mm:ss"),
    "date": (datetime.date, "yyyy-mm-dd"),
    "time": (datetime.time, "hh:mm:ss"),
}


def read_worksheets(data: bytes, name: str) -> Iterator[tuple[str, list[Row]]]:
    """Each visible worksheet's name and rows. A formula gives its last value."""
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

    _refuse_huge(data, name)
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for about in workbook.sheets_metadata:
            if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
                rows = workbook.get_sheet_by_name(about.name, load_merged_cells=False).to_python(skip_empty_area=False)
                yield about.name, [Row(number, list(map(_as_cell, row))) for number, row in enumerate(rows, 1)]
    except PasswordError:
        raise PsError(f"{name} is encrypted. Save a copy without the password.") from None
    except CalamineError as error:
        raise PsError(
            f"{name} cannot be read as a workbook ({first_line(error)}). Open it in a spreadsheet, and save it as .xlsx."
        ) from None


def _refuse_huge(data: bytes, name: str) -> None:
    """A worksheet is held as a full grid, so one stray cell far away would take all memory."""
    with suppress(zipfile.BadZipFile, RuntimeError), zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise PsError(f"{name} is over {MAX_UNPACKED_BYTES >> 30} GB unpacked. Save the papers' worksheet alone.")
        for member in archive.namelist():
            if member.startswith("xl/worksheets/") and (extent := _EXTENT.search(archive.open(member).read(4096))):
                columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(extent[1])))
                if columns * int(extent[2]) > MAX_CELLS:
                    raise PsError(
                        f"{name} reaches to cell {extent[1].decode()}{int(extent[2])}, which makes over {MAX_CELLS:,} "
                        "cells. Delete the stray rows and columns."
                    )


def _as_cell(value: object) -> Cell:
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < _EXACT_WHOLE_NUMBERS else value
    if isinstance(value, str | int):
        return value
    if isinstance(value, datetime.timedelta):
        return {"seconds": value.total_seconds()}
    return {type(value).__name__: str(value)}


def write_workbook(file: BinaryIO, headers: Sequence[Cell], rows: Iterable[Sequence[Cell]], count: int) -> None:
    """One worksheet of `count` rows, in which no text is a formula or a link."""
    from xlsxwriter import Workbook

    if count >= MAX_ROWS or len(headers) > MAX_COLUMNS:
        raise PsError(f"a workbook holds {MAX_ROWS - 1:,} rows and {MAX_COLUMNS:,} columns. Write .csv or .jsonl.")
    options = {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False, "use_zip64": True}
    with Workbook(file, options) as workbook:
        # A fixed date, so that equal records give equal files.
        workbook.set_properties({"created": datetime.datetime(2000, 1, 1)})
        worksheet = workbook.add_worksheet("Papers")
        formats = {kind: workbook.add_format({"num_format": form}) for kind, (_, form) in _MOMENTS.items()}
        formats["seconds"] = workbook.add_format({"num_format": "[h]:mm:ss"})
        bold = workbook.add_format({"bold": True})
        widths = [len(cell_text(header)) + 4 for header in headers]
        for column, header in enumerate(headers):
            _write(worksheet, 0, column, header, formats, bold)
        for number, row in enumerate(rows, 1):
            for column, cell in enumerate(row):
                _write(worksheet, number, column, cell, formats)
                if number <= 100 and not isinstance(cell, float):
                    widths[column] = max(widths[column], len(cell_text(cell)) + 2)
        for column, width in enumerate(widths):
            worksheet.set_column(column, column, min(max(width, 9), 60))
        if headers:
            worksheet.freeze_panes(1, 0)
            worksheet.autofilter(0, 0, count, len(headers) - 1)


def _write(worksheet: Any, row: int, column: int, cell: Cell, formats: dict[str, Any], style: Any = None) -> None:
    if isinstance(cell, int) and abs(cell) >= _EXACT_WHOLE_NUMBERS:
        cell = str(cell)
    if isinstance(cell, str):
        text = cell.encode(errors="backslashreplace").decode()
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take it for its own markup, and write it unescaped.
            worksheet.write_rich_string(row, column, text[0], text[1], text[2:])
        elif text:
            worksheet.write_string(row, column, text, style)
    elif isinstance(cell, dict):
        ((kind, value),) = cell.items()
        moment = datetime.timedelta(seconds=value) if kind == "seconds" else _MOMENTS[kind][0].fromisoformat(value)
        worksheet.write_datetime(row, column, moment, formats[kind])
    else:
        worksheet.write(row, column, cell, style)
