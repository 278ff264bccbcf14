"""Measure a document's body text: its type, its spacing and its columns."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from math import inf
from statistics import median

from ps_tools.papers.structure.layout import Box, Line, Page

_LONG_LINE_CHARACTERS = 30
_COLUMN_LINE_CHARACTERS = 20
_MIN_COLUMN_LINES = 10
# Odd and even pages may mirror each other.
_NEARBY_PAGE_STEPS = (-2, -1, 2, 1)


@dataclass(frozen=True)
class Body:
    """The type size, font, line spacing, margins and columns of a document's body text."""

    size: float
    font: str
    pitch: float
    """The distance from one baseline to the next, in multiples of the type size."""
    left: float
    right: float
    gutters: dict[int, tuple[float, ...]]
    """The x coordinates of the gaps between columns, by page."""

    def is_body_size(self, size: float) -> bool:
        return abs(size - self.size) < 0.06 * self.size

    def columns_of(self, box: Box, page: int) -> tuple[int, int]:
        """Return the first and last column that a box reaches well into."""
        gutters = self.gutters[page]
        slack = min(2 * self.size, box.width / 2)
        return bisect_left(gutters, box.x0 + slack), bisect_left(gutters, box.x1 - slack)

    def column_span(self, column: int, page: Page) -> tuple[float, float]:
        """Return the x coordinates of a column's left and right edge."""
        edges = (page.box.x0, *self.gutters[page.number], page.box.x1)
        return edges[column], edges[column + 1]


def measure_body(pages: list[Page], main_pages: int | None = None) -> Body:
    """Measure the body text. The type is measured on the first `main_pages`, and the columns on every page."""
    upright = [line for page in pages[:main_pages] for line in page.lines if line.upright]
    long_lines = [line for line in upright if len(line.text) >= _LONG_LINE_CHARACTERS] or upright
    if not long_lines:
        return Body(10, "", 1.2, 0, pages[0].box.x1, {page.number: () for page in pages})
    size = _commonest_size(long_lines)
    body = [line for line in long_lines if abs(line.size - size) < 0.06 * size] or long_lines
    steps = [(below.baseline - above.baseline) / size for above, below in pairwise(body)]
    pitch = median([step for step in steps if 0.9 < step < 2.6] or [1.2])
    lefts, rights = sorted(line.box.x0 for line in body), sorted(line.box.x1 for line in body)
    font = Counter(line.font for line in body).most_common(1)[0][0]
    return Body(size, font, pitch, lefts[len(body) // 50], rights[-1 - len(body) // 50], _gutters_by_page(pages, size))


def _commonest_size(lines: list[Line]) -> float:
    # Justification stretches type a little, and OCR guesses, so near sizes vote together.
    letters: Counter[float] = Counter()
    for line in lines:
        letters[round(line.size, 1)] += len(line.text)
    sizes = [size for size, _ in letters.most_common(30)]
    return max(sizes, key=lambda size: sum(letters[near] for near in sizes if abs(near - size) <= 0.03 * size)) or 1


def _gutters_by_page(pages: list[Page], size: float) -> dict[int, tuple[float, ...]]:
    """Find the gutters between columns, by page.

    A page with too little text to show its columns has those of a page near it, unless its text crosses them.
    """
    boxes = {
        page.number: [
            line.box for line in page.lines if len(line.text) >= _COLUMN_LINE_CHARACTERS and line.size > 0.6 * size
        ]
        for page in pages
    }
    likely = {number: _find_gutters(lines, size) for number, lines in boxes.items()}
    confirmed = {}
    for number, lines in boxes.items():
        nearby = [x for step in _NEARBY_PAGE_STEPS for x in likely.get(number + step, ())]
        # A table's cells stand side by side too, but only for a few lines, and on one page.
        confirmed[number] = [
            x
            for x, count in sorted(likely[number].items())
            if count >= _MIN_COLUMN_LINES
            or _count_crossing(lines, x, size) < count
            or any(abs(x - other) < 2 * size for other in nearby)
        ]
    found = {}
    for number, lines in boxes.items():
        near = next((confirmed[number + step] for step in _NEARBY_PAGE_STEPS if confirmed.get(number + step)), [])
        found[number] = tuple(
            confirmed[number] or [x for x in near if 3 * _count_crossing(lines, x, size) <= len(lines)]
        )
    return found


def _count_crossing(lines: list[Box], x: float, size: float) -> int:
    """Count the lines that run across `x`, and further than `size` on both sides of it."""
    return sum(box.x0 < x - size and x + size < box.x1 for box in lines)


def _find_gutters(lines: list[Box], size: float) -> dict[float, int]:
    """Return the x coordinate of each gutter on a page, with the number of lines on its shorter side.

    A gutter lies left of a place where many lines start, and beside them more lines stop short of it than cross it.
    """
    gutters: dict[float, int] = {}
    reach = (-inf, inf)
    margin = min((box.x0 for box in lines), default=0)
    starts = Counter(round(box.x0 / 4) * 4 for box in lines if box.x0 > margin + 7 * size)
    for start, _ in starts.most_common(4):
        column = [box for box in lines if start - 4 <= box.x0 <= start + 2.5 * size]
        if len(column) < 4 or any(abs(start - other) < 8 * size for other in gutters):
            continue
        top, bottom = min(box.y0 for box in column) - size, max(box.y1 for box in column) + size
        beside = [box for box in lines if top < box.y1 and box.y0 < bottom]
        ends = sorted(box.x1 for box in beside if box.x1 <= start + 2)
        if len(ends) < 4:
            continue
        # A list's labels and first lines start left of its other lines.
        edge = ends[-1 - len(ends) // 8]
        first = min((box.x0 for box in beside if max(edge, start - 4 * size) < box.x0), default=start)
        x = max(first - 2 - 0.35 * size, (edge + first) / 2)
        # Of two parts of a page with other columns, the longer one counts.
        is_level = min(bottom, reach[1]) - max(top, reach[0]) > 3 * size
        if is_level and _count_crossing(beside, x, size) < min(len(ends), len(column)) and first - edge < 12 * size:
            gutters[x] = min(len(ends), len(column))
            reach = (top, bottom)
    return gutters
