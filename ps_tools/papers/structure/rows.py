"""Join lines into rows: the cells, pieces of a formula or drop capital that share a baseline."""

from bisect import bisect_left
from dataclasses import dataclass, replace

from ps_tools.papers.structure.layout import Box, Line
from ps_tools.papers.structure.measures import Body
from ps_tools.papers.structure.phrases import section_name
from ps_tools.papers.structure.words import is_common

# Wider than this many times the type size, a gap parts two cells and not two words.
_CELL_GAP = 0.95
# Narrower than this many times the type size, a gap before a short piece is no space.
_WORD_GAP = 0.12


@dataclass(slots=True)
class Row:
    """Lines that share a baseline, each with the offset in `text` where it starts."""

    lines: list[tuple[int, Line]]
    text: str
    box: Box
    main: Line
    """The longest line, whose type and baseline stand for the row's."""
    bold: bool

    @classmethod
    def of(cls, line: Line) -> "Row":
        """Return a row of one line."""
        return cls([(0, line)], line.text, line.box, line, line.bold)

    def add(self, line: Line, separator: str) -> None:
        """Append a line to the row, after `separator`."""
        self.text += separator
        self.lines.append((len(self.text), line))
        self.text += line.text
        (x0, y0, x1, y1), new = self.box, line.box
        self.box = Box(min(x0, new.x0), min(y0, new.y0), max(x1, new.x1), max(y1, new.y1))
        if _weight(line) > _weight(self.main):
            self.main = line
        self.bold = self.main.bold and all(part.bold or len(part.text) < 4 for _, part in self.lines[-20:])


def _weight(line: Line) -> float:
    return len(line.text) * line.size * (0.1 if line.typewriter else 1)


def join_rows(lines: list[Line], body: Body) -> list[Row]:
    """Join lines drawn one after another along a baseline: cells, pieces of a formula, a number and its heading."""
    capitals = _find_drop_capitals(lines, body)
    dropped = set(capitals.values())
    rows: list[Row] = []
    for line in lines:
        if line in dropped:
            continue
        if capital := capitals.get(line):
            box = line.box._replace(x0=capital.box.x0, x1=capital.box.x1)
            rows.append(Row.of(replace(capital, box=box, baseline=line.baseline, size=line.size, bold=False, lead=0)))
            rest = line.text.partition(" ")[0].strip(",;:")
            is_a_word = capital.text in "AI" and is_common(rest) and not is_common(capital.text + rest)
            rows[-1].add(line, " " if is_a_word else "")
        elif rows and _continues_row(rows[-1], line, body):
            gap = (line.box.x0 - rows[-1].box.x1) / max(rows[-1].main.size, 1)
            if gap > _CELL_GAP:
                rows[-1].add(line, "\t")
            else:
                rows[-1].add(line, " " if gap > _WORD_GAP or len(line.text) > 3 else "")
        else:
            rows.append(Row.of(line))
    _keep_to_columns(rows, body)
    return rows


def _keep_to_columns(rows: list[Row], body: Body) -> None:
    """Clip the box of an overfull row that runs into the next column's text, so that it stays in its column."""
    if not rows:
        return
    for gutter in body.gutters[rows[0].main.page]:
        beyond = sorted(
            row.main.baseline for row in rows if 0 < row.box.x0 - gutter < 3 * body.size and len(row.text) > 25
        )
        for row in rows:
            if row.box.x0 < gutter - 5 * body.size and row.box.x1 > gutter and len(row.text) > 25:
                index = bisect_left(beyond, row.main.baseline - 0.7 * body.size)
                if index < len(beyond) and beyond[index] < row.main.baseline + 0.7 * body.size:
                    row.box = row.box._replace(x1=gutter - 0.5 * body.size)


def _find_drop_capitals(lines: list[Line], body: Body) -> dict[Line, Line]:
    """Map each line that starts with a drop capital to that large letter."""
    found = {}
    for capital in [line for line in lines if line.size > 1.7 * body.size and len(line.text) <= 2][:10]:
        beside = [
            line
            for line in lines
            if -0.6 * line.size < line.box.x0 - capital.box.x1 < 1.5 * line.size
            and capital.box.y0 < line.baseline < capital.baseline + 0.5 * line.size
            and capital.size > 1.7 * line.size
        ]
        if capital.text[-1].isupper() and any(len(line.text) > 15 for line in beside):
            found[min(beside, key=lambda line: line.baseline)] = capital
    return found


def _continues_row(row: Row, line: Line, body: Body) -> bool:
    size = max(row.main.size, line.size, 1)
    previous = row.lines[-1][1]
    gap = line.box.x0 - row.box.x1
    step = abs(line.baseline - row.main.baseline)
    if gap < -0.5 * size:
        # The lower half of a fraction or a subscript steps back, but not to the row's start.
        return step < 0.95 * size and line.box.x0 > max(row.box.x0 + size, row.box.x1 - 9 * size)
    is_formula_piece = min(len(line.text), len(previous.text)) <= 14 and gap < 1.6 * size
    if min(step, abs(line.baseline - previous.baseline)) > 0.45 * size and not (is_formula_piece and step < 1.7 * size):
        return False
    if gap > 0.6 * size and max(len(previous.text), len(line.text)) > 28:
        across = any(row.box.x1 - size < x < line.box.x0 + size for x in body.gutters[line.page])
        return not across and (gap < 3 * size or min(len(previous.text), len(line.text)) <= 28)
    # A column of notes beside the abstract has a heading of its own.
    return gap < 3 * size or "abstract" not in (section_name(line.text), section_name(previous.text))


def in_columns(rows: list[Row]) -> list[Row]:
    """Return a table's rows with one tab between neighbouring columns, however narrow the gap or empty the cell."""
    widest = max(rows, key=lambda row: (row.text.count("\t"), row.box.width))
    columns = _cells(widest)
    if not 3 <= len(columns) <= 40:
        return rows
    aligned = []
    for row in rows:
        aligned_row, column = None, 0
        for start, line in row.lines:
            line_column = max(range(len(columns)), key=lambda index: columns[index].shared_width(line.box))
            if aligned_row is None:
                aligned_row = Row([(line_column, line)], "\t" * line_column + line.text, line.box, line, line.bold)
            else:
                separator = row.text[start - 1] if row.text[start - 1] in " \t" else ""
                is_apart = line_column > column and line.box.x0 - aligned_row.box.x1 > 0.6 * line.size
                aligned_row.add(line, "\t" * (line_column - column) if is_apart else separator)
            column = aligned_row.text.count("\t")
        aligned.append(aligned_row or row)
    return aligned


def _cells(row: Row) -> list[Box]:
    cells: list[Box] = []
    for _, line in row.lines:
        if cells and line.box.x0 - cells[-1].x1 <= 0.7 * line.size:
            cells[-1] = cells[-1]._replace(x1=max(cells[-1].x1, line.box.x1))
        else:
            cells.append(line.box)
    return cells
