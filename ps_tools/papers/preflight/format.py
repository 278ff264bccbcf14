"""Measure a PDF against its venue's style: the paper, the text block, the type, the margins and the fonts."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from statistics import median

import numpy as np
import pymupdf

from ps_tools.papers.pdf.lines import PdfLines
from ps_tools.papers.preflight.findings import Finding
from ps_tools.papers.preflight.venues import Venue
from ps_tools.papers.rules.findings import FURNITURE
from ps_tools.papers.rules.removal import Removal, on_pages
from ps_tools.papers.structure.layout import Block, Box, Kind, Label, Line, Role, union
from ps_tools.papers.structure.phrases import is_prose

_POINTS_PER_INCH = 72
# A length may be off by this many points, and a type size or a spacing by this share, through rounding and microtype.
_SLACK_POINTS = 2.5
_SLACK_SHARE = 0.015
# Less than this many points in a margin is hard to see.
_MARGIN_SLACK_POINTS = 6
_LEAST_PARAGRAPH_ROWS = 3
_LEAST_SQUEEZED_LINES = 20
_INK_LEVEL = 215
_SIDES = ("left", "top", "right", "bottom")
_OUTSIDE_THE_TEXT = (*FURNITURE, Kind.LINE_NUMBERS, Kind.STAMP, Kind.MARGIN_NOTE, Kind.WATERMARK, Kind.FOOTNOTE)


def _inches(points: float) -> str:
    return f"{points / _POINTS_PER_INCH:.2f} in"


def _commonest(values: Iterable[float]) -> float:
    """Return the median of the values in the commonest band of two points."""
    values = list(values)
    band = Counter(round(value / 2) for value in values).most_common(1)[0][0]
    return median(value for value in values if abs(value - 2 * band) <= 2)


def format_findings(document: pymupdf.Document, source: PdfLines, removal: Removal, venue: Venue) -> Iterator[Finding]:
    """Yield a finding for each measure in which a PDF differs from its venue's style."""
    page = removal.pages[0]
    if not venue.paper or page.is_scan:
        return
    yield from _font_findings(document)
    if max(abs(page.box.x1 - venue.paper[0]), abs(page.box.y1 - venue.paper[1])) > _SLACK_POINTS:
        sizes = [" by ".join(map(_inches, size)) for size in (page.box[2:], venue.paper)]
        yield Finding("format", f"the paper is {sizes[0]}, and the style's is {sizes[1]}", page=page.number)
        return
    paragraphs = [(block, rows) for block in removal.blocks if len(rows := _full_rows(block)) >= _LEAST_PARAGRAPH_ROWS]
    if not paragraphs:
        return
    yield from _type_findings(paragraphs, venue)
    if venue.text_block:
        changed = list(_block_findings(paragraphs, removal, venue))
        # All the text of an enlarged block is in the margin.
        yield from changed or _margin_findings(source, removal, Box(*venue.text_block))


def _full_rows(block: Block) -> list[Line]:
    """Return the lines of a paragraph of the body that fill its width."""
    if block.role != Role.PARAGRAPH or block.label != Label.BODY or not is_prose(block.text):
        return []
    lines = [line for _, line in block.lines if not line.typewriter and len(line.text) > 30]
    width = median(line.box.width for line in lines) if lines else 0
    return [line for line in lines if abs(line.box.width - width) < _SLACK_POINTS]


def _type_findings(paragraphs: list[tuple[Block, list[Line]]], venue: Venue) -> Iterator[Finding]:
    """Yield findings for the body's type size and line spacing, in the whole paper or in some of its paragraphs."""
    for name, wanted, measure in (("type", venue.font_size, _size), ("line spacing", venue.line_spacing, _spacing)):
        measured = [(value, rows) for _, rows in paragraphs if wanted and (value := measure(rows))]
        if not measured:
            continue
        usual = median(value for value, rows in measured for _ in rows)
        # Boxed prompts and notes under tables are set smaller on purpose, and are narrower than the column.
        squeezed = [
            (value, rows)
            for value, rows in measured
            if value < (1 - _SLACK_SHARE) * wanted and rows[0].box.width > venue.column_width - _SLACK_POINTS
        ]
        boxes = tuple(
            (rows[0].page, union(row.box for row in rows if row.page == rows[0].page)) for _, rows in squeezed
        )
        if usual < (1 - _SLACK_SHARE) * wanted:
            yield Finding(
                "format",
                f"the body's {name} is {_compared(usual, wanted)}",
                page=measured[0][1][0].page,
                boxes=boxes[:1],
            )
        elif usual > (1 + 3 * _SLACK_SHARE) * wanted:
            yield Finding("format", f"the body's {name} is {_compared(usual, wanted)}", severity="warning")
        elif (count := sum(len(rows) for _, rows in squeezed)) >= _LEAST_SQUEEZED_LINES:
            value, where = median(value for value, _ in squeezed), on_pages(page for page, _ in boxes)
            is_much = count > 0.1 * sum(len(rows) for _, rows in measured)
            message = f"in {count} lines{where}, the {name} is {_compared(value, wanted)}"
            yield Finding("format", message, page=boxes[0][0], boxes=boxes, severity="" if is_much else "warning")


def _compared(value: float, wanted: float) -> str:
    # A PDF's point is a little larger than TeX's, in which authors think.
    found, given = (round(points * 72.27 / _POINTS_PER_INCH, 1) for points in (value, wanted))
    return f"{found:g} pt, {abs(value / wanted - 1):.0%} {'less' if value < wanted else 'more'} than the style's {given:g} pt"


def _size(rows: list[Line]) -> float:
    return median(row.size for row in rows)


def _spacing(rows: list[Line]) -> float:
    """Return a paragraph's usual distance between baselines, or 0. A tall formula only ever adds to it."""
    steps = (below.baseline - above.baseline for above, below in pairwise(rows))
    usual = sorted(step for step in steps if 0.8 < step / rows[0].size < 1.7)
    return usual[len(usual) // 3] if usual else 0


def _block_findings(paragraphs: list[tuple[Block, list[Line]]], removal: Removal, venue: Venue) -> Iterator[Finding]:
    """Yield findings for a text block or columns that are larger than the style's."""
    style, rows = Box(*venue.text_block), [row for _, found in paragraphs for row in found]
    middle, page = style.middle[0], rows[-1].page
    left = _commonest([row.box.x0 for row in rows if row.box.x0 < middle - 50] or [style.x0])
    right = _commonest([row.box.x1 for row in rows if row.box.x1 > middle + 50] or [style.x1])
    by_page: dict[int, list[Line]] = {}
    for line in (
        line
        for block in removal.blocks
        if block.role != Role.FIGURE and block.label == Label.BODY
        for _, line in block.lines
    ):
        by_page.setdefault(line.page, []).append(line)
    full_pages = list(by_page.values())[:-1]
    top = median([min(line.baseline - venue.font_size for line in lines) for lines in full_pages[1:]] or [style.y0])
    bottom = median([max(line.baseline for line in lines) for lines in full_pages] or [style.y1])
    boxes = ((page, Box(left, min(top, style.y0), right, max(bottom, style.y1))),)
    wider, taller = right - left - style.width, bottom - style.y1 + max(0, style.y0 - top)
    column = _commonest(row.box.width for row in rows) - venue.column_width
    if wider > _SLACK_POINTS:
        message = f"the text block is {_inches(wider)} wider than the style's {_inches(style.width)}"
        yield Finding("format", message, page=page, boxes=boxes)
    elif venue.column_width and column > _SLACK_POINTS:
        message = f"a column is {_inches(column)} wider than the style's {_inches(venue.column_width)}"
        yield Finding("format", message, page=page, boxes=boxes)
    if taller > 2 * _SLACK_POINTS:
        message = f"the text block is {_inches(taller)} taller than the style's {_inches(style.height)}"
        yield Finding("format", message, page=page, boxes=boxes)


def _margin_findings(source: PdfLines, removal: Removal, style: Box) -> Iterator[Finding]:
    """Yield a finding for each margin that text or a figure reaches into. Running heads and line numbers belong there."""
    inside = style.grown(_MARGIN_SLACK_POINTS, _MARGIN_SLACK_POINTS)
    found: dict[str, list[tuple[int, Box]]] = {}
    for page in removal.pages:
        regions = (region for region in removal.regions if region.page == page.number)
        allowed = [region.box for region in regions if region.box and region.kind in _OUTSIDE_THE_TEXT]
        margins = (
            Box(0, inside.y0, inside.x0, inside.y1),
            Box(inside.x0, 0, inside.x1, inside.y0),
            Box(inside.x1, inside.y0, page.box.x1, inside.y1),
            Box(inside.x0, inside.y1, inside.x1, page.box.y1),
        )
        for side, margin in zip(_SIDES, margins, strict=True):
            if ink := _ink_in(source.drawing(page.number), margin, allowed):
                found.setdefault(side, []).append((page.number, ink))
    for side, boxes in found.items():
        index = _SIDES.index(side)
        depth = max(abs(box[index] - style[index]) for _, box in boxes)
        message = (
            f"text or a figure reaches {_inches(depth)} into the {side} margin{on_pages(page for page, _ in boxes)}"
        )
        yield Finding("format", message, page=boxes[0][0], boxes=tuple(boxes), severity="warning")


def _ink_in(drawing: pymupdf.DisplayList, margin: Box, allowed: list[Box]) -> Box | None:
    """Return the box of what is printed in a margin outside the allowed boxes, or None."""
    if margin.width < 1 or margin.height < 1:
        return None
    pixels = drawing.get_pixmap(colorspace=pymupdf.csGRAY, alpha=False, clip=pymupdf.Rect(*margin))
    is_ink = np.frombuffer(pixels.samples, np.uint8).reshape(pixels.height, pixels.width) < _INK_LEVEL
    for box in allowed:
        x0, y0, x1, y1 = (
            max(0, round(edge - origin)) for edge, origin in zip(box.grown(3, 3), (pixels.x, pixels.y) * 2, strict=True)
        )
        is_ink[y0:y1, x0:x1] = False
    ys, xs = np.nonzero(is_ink)
    if len(xs) < 10:
        return None
    return Box(
        *map(float, (pixels.x + xs.min(), pixels.y + ys.min(), pixels.x + xs.max() + 1, pixels.y + ys.max() + 1))
    )


def _font_findings(document: pymupdf.Document) -> Iterator[Finding]:
    pages: dict[str, list[int]] = {}
    for number in range(document.page_count):
        for _, extension, kind, name, *_ in document.get_page_fonts(number):
            if extension == "n/a" and kind != "Type3":
                pages.setdefault(name, []).append(number + 1)
    if pages:
        numbers = sorted({number for found in pages.values() for number in found})
        message = f"fonts{on_pages(numbers)} are not embedded, so a reader may see others"
        yield Finding(
            "format",
            message,
            ", ".join(pages),
            numbers[0],
            severity="warning",
            remedy="export the figures again with their fonts",
        )
