"""A sheet's rows to records, each of which carries its row."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import IO

from ps_tools.errors import PsError, arg
from ps_tools.progress import alert, log
from ps_tools.records.fields import SHEET_ROW, Parsed, Record, field_name
from ps_tools.records.identity import id_text
from ps_tools.records.joining import JoinedPapers
from ps_tools.records.people import names_of, with_people
from ps_tools.records.sheets import workbooks
from ps_tools.records.sheets.cells import Cell, cell_text, failure_code, read_cell
from ps_tools.records.sheets.columns import CONTENT_FIELDS, Column, name_columns
from ps_tools.records.sheets.delimited import read_delimited
from ps_tools.records.sheets.header import SEARCHED_ROWS, Grid, KnownHeaders, Row, is_blank
from ps_tools.records.text import Decoder, read_whole

SUFFIXES = (".csv", ".tsv", ".tab", ".txt", *workbooks.SUFFIXES)
MAX_BYTES = 2 * 2**30
CONTINUED = re.compile(r"(.*) \(continued \d+\)", re.DOTALL)
"""The header of a column that holds the rest of cells too long for a workbook."""
_LOGGED = ("id", "title", "abstract", "tldr", "text", "pdf", "source", "authors", "decision", "rating", "ranking")


@dataclass(frozen=True)
class SheetReader:
    """Reads one spreadsheet file as records."""

    name: str
    root: Path
    vocabulary: KnownHeaders
    lenient: bool
    """Whether a mapped column may be missing."""
    retries: bool
    """Whether to pass over what an earlier run read from the paper, and why it failed, since that is done again."""
    logs_columns: bool

    def read(self, file: IO[bytes], suffix: str) -> Iterator[Parsed]:
        tables, others = self._tables(file, suffix)
        people = JoinedPapers(record for table in others for record in self._rows_about_people(table))
        for table in tables:
            columns = name_columns(table, self.vocabulary, self.name, self.root)
            self._check_mapped(table, columns)
            if self.logs_columns:
                self._log_columns(table, columns, is_named=len(tables) + len(others) > 1)
            for place, record, problem in self._records(
                table, columns, f"{table.worksheet}, row " if len(tables) > 1 else ""
            ):
                paper = people.by_id.get(record.get("id", ""))
                yield Parsed(place, with_people(record, names_of(paper)) if paper else record, problem)
        if others and self.logs_columns:
            alert(
                f"{self.name}: not read, since they have other columns: {', '.join(repr(other.worksheet) for other in others)}"
            )

    def _rows_about_people(self, table: Grid) -> Iterator[Record]:
        """Yield the rows of another worksheet that have an id, since an export may list the authors there."""
        with suppress(PsError):
            columns = name_columns(table, self.vocabulary, self.name, self.root)
            yield from (parsed.record for parsed in self._records(table, columns, "") if "id" in parsed.record)

    def unread_parts(self, file: IO[bytes], suffix: str) -> str:
        """Describe what the file may hold beside its rows, or return "" if it holds nothing else."""
        if suffix in workbooks.SUFFIXES:
            return "" if workbooks.is_as_written(file.read()) else "any formulas, formatting and other worksheets"
        return "the lines above the header" if any(table.has_title for table in self._tables(file, suffix)[0]) else ""

    def _tables(self, file: IO[bytes], suffix: str) -> tuple[list[Grid], list[Grid]]:
        """Return the tables of papers, and the other worksheets."""
        data = read_whole(file, MAX_BYTES)
        if data is None:
            raise PsError(f"{self.name} is over {MAX_BYTES >> 30} GB, and a sheet is read whole. Save it as .jsonl.")
        others: list[Grid] = []
        if suffix in workbooks.SUFFIXES:
            tables, others = self._worksheets(data)
            is_empty = not others
        else:
            if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
                raise PsError(f"{self.name} is a workbook. Give it its own suffix: .xlsx, .xls or .ods.")
            text = Decoder(self.name, is_quiet=not self.logs_columns)(data)
            del data
            tables = list(filter(None, [read_delimited(text, self.name, self.vocabulary)]))
            is_empty = not text.strip(" \t\r\n,;")
        if not tables and not is_empty:
            raise PsError(
                f"{self.name}: no header with a known column (id, title, abstract, pdf, decision, ...) in the first "
                f"{SEARCHED_ROWS} rows. Name the columns with {arg('map')}, as in {arg('map', {'id': 'Reference'})}."
            )
        return tables, others

    def _worksheets(self, data: bytes) -> tuple[list[Grid], list[Grid]]:
        """Return the worksheets that list papers, and the others.

        An export may have a worksheet for each track, and others for authors or reviews.
        """
        tables = []
        names = []
        for worksheet, rows in workbooks.read_worksheets(data, self.name):
            if filled := [row for row in rows if not is_blank(row.cells)]:
                names.append(worksheet)
            if header := self.vocabulary.best_row(filled[:SEARCHED_ROWS]):
                table = Grid(header, [row for row in filled if row.number > header.number], worksheet)
                tables.append(_join_continued_cells(table))

        def keys(table: Grid) -> set[str]:
            fields = {name.field for name in map(self.vocabulary.name_of, table.header.cells) if name}
            return fields & {"id", "ranking", *CONTENT_FIELDS}

        best = max(tables, key=lambda table: self.vocabulary.likeness(table.header.cells), default=None)
        # With ids alone, nothing says that another worksheet lists papers too.
        chosen = [table for table in tables if best and (table is best or _has_same_columns(table, best, keys))]
        by_name = {table.worksheet: table for table in tables}
        unchosen = (name for name in names if all(table.worksheet != name for table in chosen))
        return chosen, [by_name.get(name) or Grid(Row(1, []), [], name) for name in unchosen]

    def _check_mapped(self, table: Grid, columns: list[Column]) -> None:
        fields = {column.field for column in columns if column.is_known}
        headers = [cell_text(cell) for cell in table.header.cells]
        for field, header in self.vocabulary.mapped.items():
            if not self.lenient and (field not in fields or field_name(header) not in map(field_name, headers)):
                raise PsError(
                    f"{self.name}: {arg('map')} names the column {header!r}, but the header is: {', '.join(headers)}"
                )

    def _log_columns(self, table: Grid, columns: list[Column], is_named: bool) -> None:
        used: dict[str, str] = {}
        for column in columns:
            if column.is_known and column.field in _LOGGED:
                used.setdefault(column.field, cell_text(column.header).strip())
        parts = [field if header == field else f"{field} from {header!r}" for field, header in used.items()]
        missing = [field for field in ("id", "title") if "abstract" in used and field not in used]
        if missing or is_named or table.has_title or parts != list(used):
            where = f"{self.name}, worksheet {table.worksheet!r}" if is_named else self.name
            if table.header.number > 1:
                where += f", below the header in row {table.header.number}"
            lacks = "".join(f"; no {field} column (name one with {arg('map', {field: 'COLUMN'})})" for field in missing)
            (alert if missing else log.info)(f"{where}: reading {', '.join(parts) or 'its rows'}{lacks}")

    def _records(self, table: Grid, columns: list[Column], place: str) -> Iterator[Parsed]:
        width = len(columns)
        rows = [
            row._replace(cells=[*row.cells[:width], *[""] * (width - len(row.cells))])
            for row in table.rows
            if not is_blank(row.cells) and row.cells != table.header.cells
        ]
        id_column = next((index for index, column in enumerate(columns) if column.field == "id"), None)
        id_problems = _ambiguous_ids(rows, columns, id_column)
        # pandas writes every id as 17.0 once one is missing. Among other decimals, 1.0 is an id of its own.
        are_floats = id_column is not None and all(
            re.fullmatch(r"(\d+\.0)?", cell_text(row.cells[id_column])) for row in rows
        )
        row_details: Record = {"separator": table.separator} if table.separator else {}
        if results := [index for index, column in enumerate(columns) if column.is_result]:
            row_details["results"] = results
        for row in rows:
            problem = row.problem or id_problems.get(row.number, "")
            record = {} if problem else self._fields(row.cells, columns)
            if are_floats and "id" in record:
                record["id"] = id_text(record["id"])
            cells = [[column.header, column.field, cell] for column, cell in zip(columns, row.cells, strict=True)]
            record[SHEET_ROW] = {"columns": cells, **row_details}
            if styles := {columns[index].field: style for index, style in row.styles.items() if index < width}:
                record[SHEET_ROW]["styles"] = styles
            yield Parsed(f"{place}{row.number}", record, problem)

    def _fields(self, cells: list[Cell], columns: list[Column]) -> Record:
        record: Record = {}
        earlier_results: Record = {}
        for column, cell in zip(columns, cells, strict=True):
            value = read_cell(column.field if column.is_known else "", cell)
            if value is None:
                continue
            if column.is_result and column.field in CONTENT_FIELDS:
                earlier_results[column.field] = value
            elif not self.retries or failure_code(cell) in (None, "unreadable_line"):
                record[column.field] = value
        for field, value in earlier_results.items():
            # The user's cell may have been edited since. Our path to the same file is right for this folder.
            is_moved = field in ("pdf", "source") and _file_name(record.get(field)) == _file_name(value)
            if is_moved or (field not in record and not self.retries):
                record[field] = value
        return record


def _has_same_columns(table: Grid, best: Grid, keys: Callable[[Grid], set[str]]) -> bool:
    return table.header.cells == best.header.cells or (keys(table) == keys(best) and len(keys(best)) > 1)


def _file_name(path: object) -> str:
    return PureWindowsPath(str(path)).name


def _ambiguous_ids(rows: list[Row], columns: list[Column], id_column: int | None) -> dict[int, str]:
    """Return the problem, by row number, of rows that share a decimal id.

    A workbook keeps 2401.10010 as 2401.1001, which is another paper's id.
    """
    content = [index for index, column in enumerate(columns) if column.field in ("title", "abstract", "pdf")]
    sharing: dict[float, list[Row]] = defaultdict(list)
    for row in rows:
        if id_column is not None and isinstance(number := row.cells[id_column], float):
            sharing[number].append(row)
    problems: dict[int, str] = {}
    for number, same_id in sharing.items():
        papers = {tuple(cell_text(row.cells[index]) for index in content) for row in same_id}
        if len(same_id) > 1 and (len(papers) > 1 or not content):
            problem = (
                f"rows {same_id[0].number} and {same_id[1].number} both have the number {number!r} as their id, since a "
                "spreadsheet drops a number's last zeros; format the column as text, and enter the ids again"
            )
            problems |= dict.fromkeys((row.number for row in same_id), problem)
    return problems


def _join_continued_cells(table: Grid) -> Grid:
    """Put together the cells that were too long for one column of a workbook."""
    headers = [cell_text(cell) for cell in table.header.cells]
    for index in reversed(range(len(headers))):
        if (found := CONTINUED.fullmatch(headers[index])) and found[1] in headers:
            first = headers.index(found[1])
            before = max(
                (at for at in range(index) if (earlier := CONTINUED.fullmatch(headers[at])) and earlier[1] == found[1]),
                default=first,
            )
            for row in table.rows:
                if row.cells[index] != "":
                    row.cells[before] = cell_text(row.cells[before]) + cell_text(row.cells[index])
                del row.cells[index]
            del table.header.cells[index]
    return table
