"""Find the page furniture: cover sheets, headers, footers, line numbers, stamps and watermarks."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from ps_tools.papers.structure.layout import Box, Kind, Line, Page, Region, union
from ps_tools.papers.structure.measures import Body
from ps_tools.papers.structure.opening import OPENING_PAGES
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import (
    ABSTRACT,
    ARXIV_STAMP,
    CAPTION,
    NUMBERED,
    VENUE_LINE,
    fold,
    is_prose,
    section_name,
)

MAX_COVER_PAGES = 3
_MAX_FRONT_PAGES = 8
# A page with more lines of prose is part of the paper.
_MAX_FRONT_PROSE_LINES = 18
# Headers and footers lie in this share of the page's height. Small pages on large paper need this much.
_EDGE_SHARE = 0.24
_MAX_RUNNING_ROWS = 4
# No line of a margin note is wider than this share of the page.
_MARGIN_SHARE = 0.17
_MAX_MARGIN_NOTES = 100
_WORD = lazy(r"(?<!\S)(?!log|exp|min|max)[A-Za-z]{3}|[A-Z]\d|[^\x00-\u2e7f]{2}")


def without_covers(pages: list[Page], body: Body) -> list[Page]:
    """Return the pages without cover sheets, and without a thesis's pages between its title and its abstract."""
    pages = pages[_count_cover_pages(pages, body) :]
    for index, page in enumerate(pages[:_MAX_FRONT_PAGES]):
        if any(ABSTRACT.match(line.text) and line.text[0] == "A" for line in page.lines):
            is_headed = any(ABSTRACT.fullmatch(line.text) for line in page.lines)
            return pages[:1] + pages[index:] if index > 1 and is_headed else pages
        if sum(is_prose(line.text, 7) for line in page.lines) > _MAX_FRONT_PROSE_LINES:
            break
    return pages


def _count_cover_pages(pages: list[Page], body: Body) -> int:
    """Count the pages that a repository or a submission system put before the paper's title page."""
    for index in range(min(MAX_COVER_PAGES, len(pages) - 1), 0, -1):
        page = pages[index]
        top = [line for line in page.lines if line.upright and line.box.y1 < 0.4 * page.box.y1 and len(line.text) > 11]
        title = max(top, key=lambda line: line.size, default=None)
        if title is None or title.size < 1.15 * body.size or NUMBERED.match(title.text):
            continue
        earlier = [line.text for before in pages[:index] for line in before.lines]
        prose_lines = sum(is_prose(text, 7) for text in earlier)
        labels = (line for line in page.lines if ABSTRACT.match(line.text) and line.box.y0 > title.box.y1)
        has_abstract = title.size >= 1.25 * body.size and any(labels)
        repeats_title = len(title.text.split()) > 2 and fold(title.text) in fold("".join(earlier))
        if (has_abstract and prose_lines < 12) or (repeats_title and prose_lines < 30 and not _is_section(title, page)):
            return index
    return 0


def _is_section(heading: Line, page: Page) -> bool:
    """Return whether a large line has a section number beside it."""
    return any(line.text.rstrip(".").isdigit() and abs(line.baseline - heading.baseline) < 1 for line in page.lines)


def take_furniture(pages: list[Page], body: Body) -> list[Region]:
    """Remove the furniture's lines from the pages, and return the regions where they were."""
    regions = []
    numbers = _line_numbers(pages, body)
    sideways = Counter(
        wording
        for page in pages
        for wording in {_letters(line.text) for line in page.lines if not line.upright}
        if wording
    )
    for page in pages:
        taken: set[Line] = set()
        for kind, lines in [*numbers[page.number], *_stamps(page, body, sideways)]:
            regions.append(_region(kind, page, union(line.box for line in lines).grown(1, 1), lines))
            taken.update(lines)
            if kind == Kind.WATERMARK:
                page.overlaid = page.overlaid + lines
        page.lines = [line for line in page.lines if line not in taken]
    for kind in (Kind.HEADER, Kind.FOOTER):
        for page, lines in _running_rows(pages, body, kind).items():
            taken = set(lines)
            page.lines = [line for line in page.lines if line not in taken]
            regions.append(_region(kind, page, _band_to_edge(page, lines, kind, body), lines))
    for page in pages:
        for lines in _margin_notes(page, body):
            taken = set(lines)
            page.lines = [line for line in page.lines if line not in taken]
            box = union(line.box for line in lines).grown(0.4 * body.size, 0.6 * body.size)
            regions.append(_region(Kind.MARGIN_NOTE, page, box, lines))
    return regions


def _margin_notes(page: Page, body: Body) -> Iterator[list[Line]]:
    """Yield the lines of each note beside the page's text. A hanging heading, a caption or a wide table is none."""
    edges = [line.box for line in page.lines if line.upright and line.box.width > _MARGIN_SHARE * page.box.x1]
    left = min([body.left, *(box.x0 for box in edges)]) - 0.4 * body.size
    right = max([body.right, *(box.x1 for box in edges)]) + 0.4 * body.size

    def is_outside(box: Box) -> bool:
        # A note that is wider than the margin lies over the text.
        is_over_text = box.x0 < left and any(map(box.grown(body.size, body.size).overlaps, edges))
        return box.x1 < left or box.x0 > right or is_over_text

    outside = [line for line in page.lines if line.upright and is_outside(line.box)]
    notes: list[list[Line]] = []
    for line in sorted(outside, key=lambda line: (line.box.x0 > right, line.baseline)):
        if notes and notes[-1][-1].box.grown(4 * line.size, 0.9 * line.size).overlaps(line.box):
            notes[-1].append(line)
        else:
            notes.append([line])
    in_margin = set(outside)
    cells = [line for line in page.lines if line not in in_margin and not is_prose(line.text, 5)] if notes else []
    for lines in notes[:_MAX_MARGIN_NOTES]:
        text, box = " ".join(line.text for line in lines), union(line.box for line in lines).grown(0, body.size)
        is_heading = (
            text[0].isdigit()
            or NUMBERED.match(text)
            or section_name(text)
            or (lines[0].size > 1.05 * body.size and lines[0].bold)
        )
        is_beside_text = any(edge.y0 < box.y1 and box.y0 < edge.y1 for edge in edges)
        is_worded = bool(_WORD.search(text)) if is_beside_text else is_prose(text, 4)
        in_rows = sum(any(_is_next_cell(line, other) for other in cells) for line in lines[:20])
        if is_worded and not is_heading and not CAPTION.match(text) and 2 * in_rows <= len(lines[:20]):
            yield lines


def _is_next_cell(line: Line, other: Line) -> bool:
    """Return whether two lines are neighbours in the row of a table or a formula, which may stick out into the margin."""
    return abs(line.baseline - other.baseline) < 0.1 * line.size and line.box.shared_width(other.box) > -8 * line.size


def _region(kind: Kind, page: Page, box: Box, lines: list[Line]) -> Region:
    return Region(kind, page.number, box, "\n".join(line.text for line in lines))


def _band_to_edge(page: Page, lines: list[Line], kind: Kind, body: Body) -> Box:
    """Return a box of the page's whole width from the lines out to its edge, so that rules and logos go too."""
    box = union(line.box for line in lines)
    if kind == Kind.HEADER:
        room = min((line.box.y0 for line in page.lines if line.box.y0 > box.y1), default=page.box.y1) - box.y1
        return Box(0, 0, page.box.x1, box.y1 + min(0.6 * body.size, room / 2))
    room = box.y0 - max((line.box.y1 for line in page.lines if line.box.y1 < box.y0), default=0)
    return Box(0, box.y0 - min(0.3 * body.size, room / 2), page.box.x1, page.box.y1)


def _stamps(page: Page, body: Body, sideways: Counter[str]) -> Iterator[tuple[Kind, list[Line]]]:
    """Yield a page's stamps and watermarks. `sideways` counts the pages on which each rotated wording occurs."""
    for line in page.lines:
        if line.upright:
            if ARXIV_STAMP.match(line.text):
                yield Kind.STAMP, [line]
            elif line.size > 4 * body.size and len(line.text) > 3 and line.box.y0 > 0.3 * page.box.y1:
                yield Kind.WATERMARK, [line]
        elif max(map(abs, line.direction)) < 0.97:
            if line.size > 1.7 * body.size:
                yield Kind.WATERMARK, [line]
        else:
            at_edge = not 0.09 < line.box.middle[0] / page.box.x1 < 0.91
            may_be_stamp = at_edge or len(line.text) > 35 or sideways[_letters(line.text)] > 1
            if ARXIV_STAMP.match(line.text) or (may_be_stamp and _is_in_margin(line, page, body)):
                yield Kind.STAMP, [line]


def _is_in_margin(line: Line, page: Page, body: Body) -> bool:
    """Return whether a line is left or right of all the page's upright text.

    Odd and even pages may have different margins.
    """
    if line.box.x1 < body.left - body.size or line.box.x0 > body.right + body.size:
        return True
    text = [other.box for other in page.lines if other.upright and len(other.text) > 20]
    return len(text) > 5 and (all(line.box.x1 < box.x0 for box in text) or all(line.box.x0 > box.x1 for box in text))


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text))


def _line_numbers(pages: list[Page], body: Body) -> dict[int, list[tuple[Kind, list[Line]]]]:
    """Find line numbers, by page.

    They are columns of counting numbers that stand where the text never runs, unlike a table's or an algorithm's.
    """
    long_lines: dict[int, list[Box]] = {0: [], 1: []}
    for page in pages:
        long_lines[page.number % 2] += [line.box for line in page.lines if len(line.text) > 30 and line.upright]
    edges = {
        side: (sorted(box.x0 for box in boxes[:400]), sorted(box.x1 for box in boxes[:400]))
        for side, boxes in long_lines.items()
    }
    columns: list[tuple[Page, list[Line]]] = []
    for page in pages:
        numbers = [line for line in page.lines if len(line.text) <= 5 and line.text.isdecimal() and line.upright]
        for column in _group_into_columns(numbers, body.size / 2):
            x = column[0].box.middle[0]
            starts, ends = edges[page.number % 2]
            if bisect_left(starts, x) - bisect_left(ends, x) <= 0.03 * len(starts) or _in_gutter(x, page, body):
                columns.append((page, sorted(column, key=lambda line: line.baseline)))
    counting = {round(column[0].box.middle[0]) for _, column in columns if _counts_up(column)}
    found: dict[int, list[tuple[Kind, list[Line]]]] = defaultdict(list)
    for page, column in columns:
        if any(abs(column[0].box.middle[0] - x) < body.size for x in counting):
            in_gutter = _in_gutter(column[0].box.middle[0], page, body)
            # One box down a gutter would cut through a figure that spans both columns.
            groups = [[line] for line in column] if in_gutter else [column]
            if not in_gutter or _counts_up(column):
                found[page.number] += [(Kind.LINE_NUMBERS, group) for group in groups]
    return found


def _in_gutter(x: float, page: Page, body: Body) -> bool:
    return any(abs(x - gutter) < body.size for gutter in body.gutters[page.number])


def _group_into_columns(lines: list[Line], tolerance: float) -> list[list[Line]]:
    """Group lines whose horizontal centres lie within `tolerance` points of the group's first."""
    groups: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: line.box.middle[0]):
        if groups and line.box.middle[0] - groups[-1][0].box.middle[0] <= tolerance:
            groups[-1].append(line)
        else:
            groups.append([line])
    return groups


def _counts_up(column: list[Line]) -> bool:
    steps = [int(below.text) - int(above.text) for above, below in pairwise(column)]
    return len(steps) >= 4 and sum(step in (1, 5, 10) for step in steps) >= 0.75 * len(steps)


def _running_rows(pages: list[Page], body: Body, kind: Kind) -> dict[Page, list[Line]]:
    """Find the running headers or footers, by page.

    Rows are peeled off one edge of the pages for as long as they recur from page to page.
    """
    rows = {page: _rows_from_edge(page, kind) for page in pages}
    found: dict[Page, list[Line]] = defaultdict(list)
    for _ in range(_MAX_RUNNING_ROWS):
        outer = {
            page: remaining[0]
            for page, remaining in rows.items()
            if remaining and _edge_distance(remaining[0], page, kind) < _EDGE_SHARE
        }
        wordings = {page: _wording(row) for page, row in outer.items()}
        apart = {page: _stands_apart(rows[page], body) for page in outer}
        running = []
        for page, row in outer.items():
            level = [other for other in outer if abs(outer[other][0].baseline - row[0].baseline) < 0.7 * body.size]
            is_title_page = page is pages[0]
            if is_title_page and max(line.size for line in row) > 1.15 * body.size and kind == Kind.HEADER:
                continue
            if CAPTION.match(row[0].text):
                continue
            same = [
                other
                for other in level
                if wordings[other] == wordings[page]
                and (wordings[page] or apart[other] or outer[other][0].text == row[0].text)
            ]
            recurs = len(same) >= max(2, min(3, len(pages) // 3)) and (len(wordings[page]) > 3 or len(row) <= 2)
            # Headers that name the section differ in wording, but keep their place and their distance.
            keeps_place = (
                not found
                and apart[page]
                and not is_title_page
                and sum(apart[other] for other in level) >= max(3, 0.75 * len(pages), 0.85 * len(level))
            )
            is_alone = (
                apart[page] and page not in pages[:OPENING_PAGES] and _is_running_alone(row, page, pages, body, kind)
            )
            if recurs or keeps_place or is_alone:
                running.append(page)
        if not running:
            break
        for page in running:
            found[page] += rows[page].pop(0)
    return found


def _is_running_alone(row: list[Line], page: Page, pages: list[Page], body: Body, kind: Kind) -> bool:
    """Return whether a row is a header or footer even if it does not recur.

    Such a row is a page number, a venue, or small type at the top of a paper with too few pages to compare. On the opening
    pages, the line model finds these.
    """
    if len(row) == 1 and row[0].text.isdecimal() and len(row[0].text) <= 5:
        return kind == Kind.FOOTER or _edge_distance(row, page, kind) < 0.1
    if any(VENUE_LINE.match(line.text) for line in row):
        return True
    too_few_to_recur = len(pages) <= 4 and kind == Kind.HEADER
    small = all(line.size < 0.96 * body.size for line in row)
    numbered = len(row) > 1 and any(line.text == str(page.number) for line in row) and not row[0].bold
    return too_few_to_recur and len(row) <= 3 and (small or numbered) and _edge_distance(row, page, kind) < 0.14


def _rows_from_edge(page: Page, kind: Kind) -> list[list[Line]]:
    """Return the first few rows of a page, from the top for a header and from the bottom for a footer."""
    rows: list[list[Line]] = []
    lines = sorted((line for line in page.lines if line.upright), key=lambda line: line.baseline)
    for line in lines if kind == Kind.HEADER else reversed(lines):
        if rows and abs(line.baseline - rows[-1][0].baseline) < 0.5 * line.size:
            rows[-1].append(line)
        elif len(rows) > _MAX_RUNNING_ROWS:
            break
        else:
            rows.append([line])
    return rows


def _edge_distance(row: list[Line], page: Page, kind: Kind) -> float:
    """Return a row's distance from the top or bottom edge, as a share of the page's height."""
    share = row[0].baseline / page.box.y1
    return share if kind == Kind.HEADER else 1 - share


def _wording(row: list[Line]) -> str:
    """Return a row's letters, which stay the same when its page number changes. That number may be a letter."""
    lines = sorted(row, key=lambda line: line.box.x0)
    return _letters("".join(word for line in lines for word in line.text.split() if len(word) > 1))


def _stands_apart(rows: list[list[Line]], body: Body) -> bool:
    """Return whether the outermost row has more than the usual line spacing between it and the next."""
    return len(rows) < 2 or abs(rows[1][0].baseline - rows[0][0].baseline) > 1.35 * body.pitch * body.size
