"""Group a page's rows into blocks, and put the blocks in reading order."""

from math import inf

from ps_tools.papers.structure.layout import Block, Line, Page, Role, union
from ps_tools.papers.structure.measures import Body
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import (
    ABSTRACT,
    ACKNOWLEDGING_LEAD,
    BULLET,
    CAPTION,
    KEYWORDS,
    LETTERED,
    NUMBERED,
    YEAR,
    ends_sentence,
    is_prose,
    section_name,
)
from ps_tools.papers.structure.rows import Row, in_columns, join_rows

_FOOTNOTE_SYMBOL = lazy(r"[*∗†‡§¶⋆]")
_FIRST_REFERENCE = lazy(r"\[1\]|1\.?\s?[A-Z]\.[ -]")
# By what share two rows of one block may differ in type size. Small capitals and links need more.
_SIZE_TOLERANCE = 0.085
_LOOSE_SIZE_TOLERANCE = 0.25


def page_blocks(page: Page, body: Body) -> list[Block]:
    """Return a page's text as blocks in reading order. Only tables and the labels of figures have a role yet."""
    rows = join_rows([line for line in page.lines if line.upright], body)
    min_legible_size = 0.48 * body.size
    blocks = [
        _make_block(stack, page)
        for stack in _stack_rows([row for row in rows if row.main.size >= min_legible_size], body)
    ]
    labels = [row for row in rows if row.main.size < min_legible_size]
    labels += [Row.of(line) for line in page.lines if not line.upright]
    blocks += [
        Block(row.text, Role.FIGURE, size=row.main.size, page=page.number, box=row.box, lines=row.lines)
        for row in labels
    ]
    return reading_order(blocks, body)


def _stack_rows(rows: list[Row], body: Body) -> list[list[Row]]:
    """Group rows into stacks, each row under the one it follows on the page, whatever order they were drawn in."""
    stacks: list[list[Row]] = []
    near: list[list[Row]] = []
    for row in sorted(rows, key=lambda row: row.main.baseline):
        (left, _, right, _), baseline = row.box, row.main.baseline
        near = [stack for stack in near[-40:] if baseline - stack[-1].main.baseline < 3 * stack[-1].main.size]
        above = [stack for stack in near if stack[-1].box.x0 < right and left < stack[-1].box.x1]
        nearest = max(above, key=_nearness, default=None)
        if nearest and _continues_stack(nearest, row, body):
            nearest.append(row)
        else:
            stacks.append([row])
            near.append(stacks[-1])
    return stacks


def _nearness(stack: list[Row]) -> float:
    """Score how near a stack is to the next row.

    The lowest stack is nearest, but a full row of text beats a stray subscript just under it.
    """
    return stack[-1].main.baseline + 0.05 * min(len(stack[-1].text), 60)


def _continues_stack(stack: list[Row], row: Row, body: Body) -> bool:
    """Return whether a row belongs to the stack above it, by its type size, spacing and column."""
    last = stack[-1]
    size = max(last.main.size, row.main.size)
    step = (row.main.baseline - last.main.baseline) / max(size, 1)
    # The tab after a heading's number does not separate cells.
    heading_tabs = 1 if last.bold and (NUMBERED.match(last.text) or LETTERED.match(last.text)) else 0
    if row.text.count("\t") > 1 and last.text.count("\t") > heading_tabs:
        return step < 2.1
    # The rest of a word in small capitals has no full-sized letter.
    is_small_capitals = last.text.endswith("-") and last.text.isupper() and row.text.isupper()
    tolerance = _LOOSE_SIZE_TOLERANCE if is_small_capitals else _SIZE_TOLERANCE
    if bool(last.main.typewriter) != bool(row.main.typewriter):
        typewritten = row if row.main.typewriter else last
        is_link = "/" in typewritten.text and not ends_sentence(last.text)
        tolerance = _LOOSE_SIZE_TOLERANCE if is_link else _SIZE_TOLERANCE
    if abs(last.main.size - row.main.size) > tolerance * size:
        return False
    if step > 1.22 * max(body.pitch, 1.15) and not (step < 2.8 and _is_widely_spaced(stack, row)):
        return False
    page = row.main.page
    # A short last line of a wide paragraph is in one column. A wide line under a column is something else.
    is_shifted = len(stack) > 1 and (row.box.x1 > last.box.x1 + 1 or abs(row.box.x0 - last.box.x0) >= size)
    if is_shifted and body.columns_of(last.box, page) != body.columns_of(row.box, page):
        return False
    return not _starts_new_block(stack, row, size)


def _is_widely_spaced(stack: list[Row], row: Row) -> bool:
    """Return whether a row continues a stack with wider line spacing than the body's, as an abstract may have."""
    last = stack[-1]
    size = last.main.size
    if (
        len(last.text) < 45
        or last.box.x1 < row.box.x1 - 6 * size
        or not -3.5 * size < row.box.x0 - last.box.x0 < 0.3 * size
    ):
        return False
    if len(stack) > 1:
        return abs(row.main.baseline - 2 * last.main.baseline + stack[-2].main.baseline) < 0.1 * size
    is_alike = last.main.font == row.main.font and last.bold == row.bold and "\t" not in last.text + row.text
    return (
        is_alike
        and not ends_sentence(last.text)
        and (row.text[0].islower() or is_prose(last.text, 8))
        and len(row.text) > 30
    )


def _starts_new_block(stack: list[Row], row: Row, size: float) -> bool:
    """Return whether a row starts a new paragraph, heading, note, list item or caption under the stack."""
    last, first_line = stack[-1], row.lines[0][1]
    finished = ends_sentence(last.text)
    stops_short = last.box.x1 < max(row.box.x1, stack[0].box.x1) - 2.5 * size
    if not (finished or stops_short or first_line.lead or len(stack) == 1 or row.text[0] == "•" or "\t" in last.text):
        return False  # the middle of a paragraph
    if len(stack) <= 2 and stops_short and (last.bold or last.text.isupper()) and not (row.bold or row.text.isupper()):
        return not CAPTION.match(stack[0].text)
    if len(stack) == 1 and section_name(last.text):
        return not row.bold or bool(NUMBERED.match(row.text))
    if (
        last.bold
        and (row.bold or row.lines[0][1].lead)
        and len(stack) == 1
        and NUMBERED.match(last.text)
        and stops_short
    ):
        return True
    if row.bold and last.bold and NUMBERED.match(row.text):
        return True
    if row.text[0].isupper() or row.text[0].isdigit() or row.text[1:2] == " ":
        labelled = ABSTRACT.match(row.text) or KEYWORDS.match(row.text) or ACKNOWLEDGING_LEAD.match(row.text + "\n")
    else:
        labelled = None
    if labelled:
        return finished or stops_short or first_line.lead > 0
    if first_line.starts_raised or _FOOTNOTE_SYMBOL.match(row.text) or row.text.startswith("[1] "):
        return finished or stops_short
    if BULLET.match(row.text) and (finished or stops_short or row.text[0] == "•"):
        return True
    if row.bold and not last.bold and (finished or stops_short):
        return True
    if CAPTION.match(row.text) and (stops_short or ("\t" in last.text and not is_prose(last.text, 4))):
        return True
    if row.text.count("\t") > 1 and CAPTION.match(stack[0].text) and (finished or stops_short):
        return True
    indented = 0.6 * size < row.box.x0 - last.box.x0 < 4 * size and len(stack) > 1
    return finished and (stops_short or indented) and not row.text[0].islower()


def _make_block(stack: list[Row], page: Page) -> Block:
    is_table = _is_table(stack)
    if is_table:
        stack = in_columns(stack)
    lines: list[tuple[int, Line]] = []
    offset = 0
    for row in stack:
        lines += [(offset + start, line) for start, line in row.lines]
        offset += len(row.text) + 1
    sizes = sorted(row.main.size for row in stack)
    return Block(
        "\n".join(row.text for row in stack),
        Role.TABLE if is_table else Role.PARAGRAPH,
        size=sizes[len(sizes) // 2],
        lead=lines[0][1].lead,
        page=page.number,
        box=union(row.box for row in stack),
        lines=lines,
    )


def _is_table(stack: list[Row]) -> bool:
    with_cells = sum("\t" in row.text for row in stack)
    if with_cells <= 0.5 * len(stack):
        return False
    text = "\n".join(row.text for row in stack)
    min_tabs = len(stack) + 1 if len(stack) < 3 else len(stack)
    if text.count("\t") < min_tabs or text.count("=") >= len(stack):
        return False
    return not (is_prose(text, 25) or CAPTION.match(text) or section_name(text))


def reading_order(blocks: list[Block], body: Body) -> list[Block]:
    """Sort blocks down each column in turn. A block that spans columns ends the columns above it."""
    if not blocks or not body.gutters[blocks[0].page]:
        return sorted(blocks, key=lambda block: (round(block.box.y0), block.box.x0))
    foot = next((block.box.y0 - block.size for block in blocks if _starts_references(block, blocks, body)), inf)
    bands: list[list[tuple[int, Block]]] = [[]]
    is_under_foot = False
    for block in sorted(blocks, key=lambda block: (round(block.box.y0), block.box.x0)):
        first, last = body.columns_of(block.box, block.page)
        if block.box.y0 > foot and not is_under_foot:
            is_under_foot = True
            bands.append([])
        if first == last:
            bands[-1].append((first, block))
        else:
            bands += [[*_take_heading(bands[-1]), (first, block)], []]
    return [block for band in bands for _, block in sorted(band, key=lambda entry: entry[0])]


def _take_heading(band: list[tuple[int, Block]]) -> list[tuple[int, Block]]:
    """Pop and return a band's last block if it is one line under all the columns.

    It heads the wide block that follows.
    """
    if len(band) > 1 and band[-1][0] == 0 and "\n" not in (block := band[-1][1]).text:
        is_under_all = all(other.box.y1 + block.size < block.box.y0 for _, other in band[:-1])
        return [band.pop()] if is_under_all else []
    return []


def _starts_references(block: Block, blocks: list[Block], body: Body) -> bool:
    """Return whether a block starts references that are set under all the columns.

    Some journals end the columns level, and set the references under both with no heading.
    """
    if not (_FIRST_REFERENCE.match(block.text) or (block.size < 0.96 * body.size and YEAR.search(block.text))):
        return False
    top = block.box.y0
    if body.columns_of(block.box, block.page) != (0, 0) or CAPTION.match(block.text):
        return False
    return not any(other.box.y0 < top - 1.5 * block.size and other.box.y1 > top - 2 * block.size for other in blocks)
