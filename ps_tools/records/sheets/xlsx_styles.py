"""The parts of an .xlsx file that calamine does not report: number formats, links in formulas, and its size."""

import io
import posixpath
import re
import zlib
from collections import defaultdict
from functools import cache
from typing import Any
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile, is_zipfile

from ps_tools.errors import PsError
from ps_tools.records.sheets.cells import Style

Styles = dict[int, dict[int, Style]]
"""By row and then by column, both from 0."""

MAX_UNPACKED_BYTES = 2**30
MAX_CELLS = 50 * 10**6
BUILT_IN = "built-in "
"""The prefix of a format that has a number and no code, such as the short date, which each country shows in its own way."""
DAMAGED = (BadZipFile, zlib.error, ElementTree.ParseError, LookupError, ValueError)
_LINK_FORMULA = re.compile(r'\s*HYPERLINK\(\s*"([^"]+)"\s*[,;)]', re.IGNORECASE)
_WEB_ADDRESS = re.compile(r"(?:https?|ftps?|file)://|mailto:")


def require_small(data: bytes, name: str) -> bytes:
    """Return the workbook's bytes. Raise `PsError` if they unpack to more than the limit."""
    if (
        is_zipfile(file := io.BytesIO(data))
        and sum(part.file_size for part in ZipFile(file).infolist()) > MAX_UNPACKED_BYTES
    ):
        raise PsError(f"{name} is over {MAX_UNPACKED_BYTES >> 30} GB unpacked. Save the papers' worksheet alone.")
    return data


def read_styles(data: bytes, worksheet: str, name: str) -> Styles | None:
    """Return the styles of the filled cells, or None for a workbook of another kind.

    A worksheet is held as a full grid, so this also refuses one that a stray value makes too large.
    """
    if not is_zipfile(file := io.BytesIO(data)) or "xl/workbook.xml" not in (archive := ZipFile(file)).namelist():
        return None
    formats = _number_formats(archive)
    styles: Styles = defaultdict(dict)
    row = last_row = last_column = -1
    for _, element in ElementTree.iterparse(archive.open(_part_of(archive, worksheet))):
        if not element.tag.endswith("}row"):
            continue
        row, column = int(element.get("r", row + 2)) - 1, -1
        for cell in element:
            column = _column_number(cell.get("r", "").rstrip("0123456789")) if cell.get("r") else column + 1
            if len(cell):
                last_row, last_column = row, max(last_column, column)
                if code := formats.get(cell.get("s")):
                    styles[row][column] = {"format": code}
                if cell[0].tag.endswith("}f") and (link := _LINK_FORMULA.match(cell[0].text or "")):
                    _add_link(styles, row, column, link[1])
        element.clear()
        if (last_row + 1) * (last_column + 1) > MAX_CELLS:
            from xlsxwriter.utility import xl_rowcol_to_cell

            raise PsError(
                f"{name} reaches to cell {xl_rowcol_to_cell(last_row, last_column)}, which makes over {MAX_CELLS:,} "
                "cells. Delete the stray rows and columns."
            )
    return styles


def with_links(styles: Styles, worksheet: Any) -> Styles:
    """Add the hyperlinks that lead out of the workbook. The other worksheets are not copied, nor are links to them."""
    last_row, last_column = worksheet.end or (-1, -1)
    for link in worksheet.hyperlinks:
        (top, left), (bottom, right) = link.range
        for row in range(top, min(bottom, last_row) + 1) if link.target else ():
            for column in range(left, min(right, last_column) + 1):
                _add_link(styles, row, column, link.target + (f"#{link.location}" if link.location else ""))
    return styles


def _add_link(styles: Styles, row: int, column: int, address: str) -> None:
    link = address if _WEB_ADDRESS.match(address) else f"external:{address}"
    styles[row][column] = styles[row].get(column, {}) | {"link": link}


def _part_of(archive: ZipFile, worksheet: str) -> str:
    """Return the name of a worksheet's file within the archive."""
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    attributes = {sheet.get("name"): sheet.attrib for sheet in sheets}[worksheet]
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {relation.get("Id"): relation.get("Target", "") for relation in relations}
    (target,) = (targets[value] for key, value in attributes.items() if key.endswith("}id"))
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


def _number_formats(archive: ZipFile) -> dict[str | None, str]:
    """Return each number format but the general one, by the style number that cells give."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    sheet = ElementTree.fromstring(archive.read("xl/styles.xml"))
    codes = {
        element.get("numFmtId"): element.get("formatCode", "") for element in sheet.iterfind("{*}numFmts/{*}numFmt")
    }
    numbers = (element.get("numFmtId", "0") for element in sheet.iterfind("{*}cellXfs/{*}xf"))
    formats = (codes.get(number, BUILT_IN + number) for number in numbers)
    return {str(index): code for index, code in enumerate(formats) if code not in ("General", BUILT_IN + "0")}


@cache
def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters))) - 1
