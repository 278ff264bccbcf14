"""Reading rows from CSV, TSV and tab-separated text."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ps_tools.errors import PsError
from ps_tools.records.sheets.cells import unguard
from ps_tools.records.sheets.header import SEARCHED_ROWS, Grid, KnownHeaders, Row, is_blank

_SEPARATORS = ",;\t|"
_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")
_TYPED_QUOTE = re.compile(r' +"')
# The parser may read to the end of the file for each unclosed quote.
_MAX_OPEN_QUOTES = 100
# A .txt file with more than this above its header is a paper with a table in it.
_MAX_TITLE_LINES, _MAX_TITLE_LINE_WORDS = 10, 24
_OPEN_QUOTE = 'a quote (") opens a cell on this line and does not close it; remove it, or save the sheet again as CSV'


def read_delimited(text: str, name: str, vocabulary: KnownHeaders) -> Grid | None:
    """Parse delimited text into its header and rows. Return None if no row has a known column name."""
    lines = _LINE.findall(text)
    if (found := _find_header(lines, vocabulary)) is None:
        return None
    header, separator = found
    fields = [match and match.field for match in map(vocabulary.name_of, header.cells)]
    parser = _Parser(lines, separator, len(fields), fields.index("id") if "id" in fields else None)
    rows = list(parser.rows(header.number - 1))[1:]
    if parser.open_quotes > _MAX_OPEN_QUOTES:
        first = next(row.number for row in rows if row.problem == _OPEN_QUOTE)
        raise PsError(f"{name}:{first}: {_OPEN_QUOTE}. Over {_MAX_OPEN_QUOTES} lines are like it.")
    has_title = any(line.strip(f"{separator} \r\n") for line in lines[: header.number - 1])
    return Grid(header, rows, separator=separator, has_title=has_title)


def holds_a_sheet(path: str) -> bool:
    """Return whether a .txt file holds rows under a known header, as Excel saves them, and not a paper."""
    try:
        if not Path(path).is_file():
            return False
        with Path(path).open("rb") as file:
            # A header is ASCII, which UTF-16 spells alike but for its zero bytes.
            head = file.read(2**16).replace(b"\0", b"").decode("ascii", "ignore")
    except OSError:
        return False
    lines, vocabulary = _LINE.findall(head), KnownHeaders()
    if (found := _find_header(lines, vocabulary)) is None:
        return False
    header, separator = found
    key_count, _, field_count = vocabulary.likeness(header.cells)
    above = [line for line in lines[: header.number - 1] if line.strip()]
    if separator == "\t":
        is_title = len(above) <= _MAX_TITLE_LINES and all(len(line.split()) <= _MAX_TITLE_LINE_WORDS for line in above)
        return key_count > 0 and field_count > 1 and is_title
    return key_count > 1 and not above and f"{separator} " not in lines[header.number - 1]


def _find_header(lines: list[str], vocabulary: KnownHeaders) -> tuple[Row, str] | None:
    """Return the header row and its separator, or None if no row looks like a header."""
    heads = {
        separator: list(islice((row for row in _Parser(lines, separator).rows() if row.cells), SEARCHED_ROWS))
        for separator in _SEPARATORS
    }
    candidates = [(row, separator) for separator, head in heads.items() if (row := vocabulary.best_row(head))]
    best = None
    for row, separator in sorted(candidates, key=lambda candidate: candidate[0].number):
        if best is None:
            best = row, separator
        elif vocabulary.likeness(row.cells) > vocabulary.likeness(best[0].cells):
            # Cut at another separator, an abstract's or a keyword cell's own words may look like a header.
            under_best = next((other for other in heads[best[1]] if other.number == row.number), None)
            is_a_row = under_best is None or 1 < len(under_best.cells) <= len(best[0].cells)
            is_prose = len(best[0].cells) == 1 and f"{separator} " in lines[row.number - 1]
            if row.number == best[0].number or not vocabulary.likeness(best[0].cells)[0] or not (is_a_row or is_prose):
                best = row, separator
    return best


class _Parser:
    """Python's strict reader, one row at a time, so that a stray quote costs its own line and no other."""

    def __init__(self, lines: list[str], separator: str, width: int = 0, id_column: int | None = None) -> None:
        """Prepare to parse lines. `width` is the header's number of columns, or 0 while that is unknown."""
        csv.field_size_limit(2**31 - 1)
        self._lines = lines
        self._separator = separator
        self._width = width
        self._id_column = id_column
        self.open_quotes = 0

    def rows(self, start: int = 0) -> Iterator[Row]:
        while start < len(self._lines) and self.open_quotes <= _MAX_OPEN_QUOTES:
            cells, count = self._parse(start)
            problem = ""
            if cells is None or self._swallows_rows(start, count):
                self.open_quotes += count > 1
                line = self._lines[start].rstrip("\r\n")
                cells, count = line.split(self._separator), 1
                # Without quoting, as scripts write TSV, a title may simply begin with a quotation.
                if len(cells) != self._width or any(cell.count('"') % 2 for cell in cells):
                    problem = _OPEN_QUOTE
            if self._width and not is_blank(cells[self._width :]):
                problem = problem or (
                    f"{len(cells)} cells under {self._width} columns; quote cells that hold {self._separator!r}"
                )
                cells[self._width - 1 :] = [self._separator.join(cells[self._width - 1 :])]
            yield Row(start + 1, list(map(unguard, cells)), problem)
            start += count

    def _parse(self, start: int, *, typed: bool = False) -> tuple[list[str] | None, int]:
        """Return the cells of the row that starts at a line, or None if it is malformed, and how many lines it takes."""
        following = (self._lines[index] for index in range(start, len(self._lines)))
        reader = csv.reader(following, delimiter=self._separator, skipinitialspace=typed, strict=True)
        try:
            cells = next(reader)
        except csv.Error:
            return None, reader.line_num
        # People type a space before a quoted cell. Other spaces are the cell's own.
        line = self._lines[start]
        if not typed and any(_TYPED_QUOTE.match(cell) and self._separator + cell in line for cell in cells):
            return self._parse(start, typed=True)
        return cells, reader.line_num

    def _swallows_rows(self, start: int, count: int) -> bool:
        """Return whether a cell of several lines is really whole rows between two stray quotes."""
        if count == 1 or not self._width:
            return False
        lines = [line for line in self._lines[start : start + count] if line.strip()]
        if any('""' in line for line in lines) or self._width == 1:
            return False
        # In prose, a space follows a comma.
        between = "\t" if self._separator == "\t" else f"{re.escape(self._separator)}(?! )"
        rows = [re.split(between, line) for line in lines]
        if any(len(row) != self._width for row in (rows[0], rows[-1])):
            return False
        if self._id_column is None:
            return all(len(row) == self._width for row in rows)
        ids = [row[self._id_column].strip() for row in (rows[0], rows[-1])]
        return all(re.fullmatch(r"[\w./-]+", name) for name in ids) and ids[0].isdigit() == ids[1].isdigit()
