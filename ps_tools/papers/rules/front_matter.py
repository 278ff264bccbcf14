"""Find the author block and the notes and notices around it."""

from collections.abc import Iterator
from dataclasses import replace
from math import inf

from ps_tools.papers.rules.abstract_bounds import TITLE_PAGE_CHARACTERS, find_body_start, is_note, is_numbered
from ps_tools.papers.rules.sentences import EMAIL
from ps_tools.papers.rules.thanks import is_thanks
from ps_tools.papers.structure.layout import FLOATS, Block, Box, Cut, Kind, Page, Role, union
from ps_tools.papers.structure.measures import Body
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import (
    AFFILIATION,
    AUTHOR_NOTE,
    BULLET,
    IS_WITH,
    KEYWORDS,
    NOTICE,
    VENUE_LINE,
    YEAR,
    fold,
    is_prose,
    looks_like_names,
    may_be_a_name,
    section_name,
    without_emphasis,
)

_NUMBERED_NOTE = lazy(r"\d{1,2}\s?\D")
# Above a caption, type smaller than this is a label of the figure.
_LABEL_SIZE_POINTS = 9
# How far above the rest of a figure a label or a drawing may be, and still belong to it.
_LABEL_GAP_POINTS = 14
_DRAWING_GAP_POINTS = 40
# The height of the author block, where no names show it.
_AUTHOR_BLOCK_POINTS = 30


def _front_matter_kind(block: Block) -> Kind | None:
    """Return the kind of cut for a title-page block that is an address, an author's note or a notice, or else None."""
    text = without_emphasis(block.text)
    if block.role in (Role.TITLE, Role.CAPTION) or len(text) > 1200 or KEYWORDS.match(text):
        return None
    if block.role in (Role.HEADING, Role.FIGURE, Role.TABLE):
        if NOTICE.search(text):
            return Kind.NOTICE
        # A numbered address is set like a numbered heading.
        is_address = block.role == Role.HEADING and text.count(",") > 1 and AFFILIATION.search(text)
        return Kind.AUTHORS if EMAIL.search(text) or is_address else None
    is_short, runs_on = len(text) < 400, is_prose(text, 6)
    # In a long paragraph, only the opening can tell.
    if not is_short and is_prose(text, 40):
        text = text[:100]
    notice = NOTICE.search(text)
    if (VENUE_LINE.match(text) and is_short) or (notice and (notice.start() < 12 or not is_prose(block.text, 40))):
        return Kind.NOTICE
    if (note := AUTHOR_NOTE.search(text)) and (note.start() < 12 or (is_short and not runs_on)):
        return Kind.FOOTNOTE
    is_institution = (
        AFFILIATION.search(text) and not BULLET.match(text) and not text.endswith(":") and not is_thanks(text)
    )
    return Kind.AUTHORS if is_short and not runs_on and (EMAIL.search(text) or is_institution) else None


def markdown_front_cuts(blocks: list[Block]) -> Iterator[Cut]:
    """Yield cuts for everything before the body but the title and captions, and for authors' notes soon after."""
    start = find_body_start(blocks)
    in_front = start is not None
    length = 0
    for block in blocks:
        in_front = in_front and block is not start
        if in_front and block.role not in (Role.TITLE, Role.CAPTION):
            yield Cut.whole(_kind_in_front(block), block)
        elif length < TITLE_PAGE_CHARACTERS and block is not start and (kind := _front_matter_kind(block)):
            yield Cut.whole(kind, block)
        elif start is None and length < 500 and block.role != Role.TITLE and looks_like_names(block.text):
            yield Cut.whole(Kind.AUTHORS, block)
        if not in_front:
            length += len(block.text)


def _kind_in_front(block: Block) -> Kind:
    return Kind.NOTICE if VENUE_LINE.match(without_emphasis(block.text)) else Kind.AUTHORS


def pdf_front_cuts(blocks: list[Block], page: Page, body: Body) -> tuple[list[Cut], list[tuple[Kind, Box]]]:
    """Return the cuts for a PDF's title page, and the areas to clear so that logos and icons go too."""
    on_page = [block for block in blocks if block.page == page.number]
    title = next((block for block in on_page if block.role == Role.TITLE), None)
    start = find_body_start(blocks)
    top = title.box.y1 if title else 0.0
    bottom = _author_block_bottom(on_page, page, start, top)
    notes = _foot_of_page(on_page, page, body, start)
    aside = _side_column(on_page, start, body)
    cuts = []
    for block in on_page:
        if block is title or block is start:
            continue
        middle = block.box.middle[1]
        if title and middle < title.box.y0:
            cuts.append(Cut.whole(Kind.HEADER, block))
        elif middle < bottom and not _is_body_beside(block, start, body):
            cuts.append(Cut.whole(_kind_in_front(block), block))
        elif block in aside:
            cuts.append(Cut.whole(Kind.AUTHORS if _names_someone(block) else Kind.STAMP, block))
        elif block in notes and not _is_content_note(block):
            cuts.append(Cut.whole(_front_matter_kind(block) or Kind.FOOTNOTE, block))
        elif kind := _front_matter_kind(block):
            cuts.append(Cut.whole(kind, block))
        elif block.text.isdecimal() and middle > 0.88 * page.box.y1:
            cuts.append(Cut.whole(Kind.FOOTER, block))
        elif title and _cites_this_paper(block, title):
            cuts.append(Cut.whole(Kind.NOTICE, block))
    if start and start.page > page.number:
        before = blocks[len(on_page) : blocks.index(start)]
        cuts += [Cut.whole(Kind.AUTHORS, block) for block in before if block.role not in FLOATS]
    cuts += _spilled_notices(blocks, {cut.block for cut in cuts}, title, body)
    areas = list(_foot_areas(on_page, {cut.block for cut in cuts}, page, body))
    if title:
        areas.append((Kind.HEADER, Box(0, 0, page.box.x1, max(0, title.box.y0 - 0.25 * title.size))))
    authors = [cut.block.box.y1 for cut in cuts if cut.kind == Kind.AUTHORS and cut.block.box.y1 < bottom + 2]
    if authors or (title and start):
        cut_blocks = {cut.block for cut in cuts}
        kept = [block.box.y0 for block in on_page if block not in cut_blocks and block is not title]
        # A column beside the abstract may start with a figure, a little higher than the abstract's heading.
        kept += [box.y0 for box in page.graphics if box.y0 > max(authors, default=top) and box.y1 > bottom + body.size]
        lowest = min([bottom, *kept]) - 2
        if lowest > top + 1:
            areas.append((Kind.AUTHORS, Box(0, top + 1, page.box.x1, lowest)))
    return cuts, areas


def _names_someone(block: Block) -> bool:
    return may_be_a_name(block.text) or looks_like_names(block.text) or bool(AFFILIATION.search(block.text))


def _side_column(blocks: list[Block], start: Block | None, body: Body) -> set[Block]:
    """Return the blocks in the margin or in a narrow column beside the opening text.

    Journals put people, dates, licences and topics there.
    """
    # The title page's own text may start further in than that of other pages.
    text = [
        block.box for block in blocks if block is start or block.role == Role.TITLE or _belongs_to_body(block, body)
    ]
    page_body = replace(body, left=union(text).x0, right=union(text).x1) if len(text) > 2 else body
    aside = {
        block
        for block in blocks
        if _is_in_margin(block, body) or (block.size < 0.9 * body.size and _is_in_margin(block, page_body))
    }
    under = blocks[blocks.index(start) :] if start in blocks else []
    opening = next(
        (block for block in under if len(block.text) > 40 and block.box.shared_width(under[0].box) > 0), None
    )
    if opening is None:
        return aside
    for is_left in (True, False):
        column = [
            block
            for block in blocks
            if (block.box.x1 < opening.box.x0 if is_left else block.box.x0 > opening.box.x1)
            and block.role not in (Role.TITLE, Role.FIGURE)
        ]
        across = [
            block.box.y0
            for block in blocks
            if block.box.x0 < opening.box.x0 - 5 * body.size < opening.box.x0 < block.box.x1
        ]
        # It ends where the body starts, or where a line runs under both.
        starts = [block.box.y0 for block in column if _belongs_to_body(block, body)]
        floor = min((y for y in [*starts, *across] if y > opening.box.y0 - 4 * body.size), default=inf)
        column = [block for block in column if opening.box.y0 - 4 * body.size < block.box.y1 and block.box.y0 < floor]
        is_beside = any(block.box.y0 < opening.box.y1 + 4 * body.size for block in column)
        if is_beside and union(block.box for block in column).width < 0.7 * opening.box.width:
            aside.update(column)
    return aside


def _belongs_to_body(block: Block, body: Body) -> bool:
    """Return whether a block is a section heading, a caption, or prose in the body's type size."""
    if block.role == Role.HEADING:
        return bool(is_numbered(block.text) or section_name(block.text))
    return block.role == Role.CAPTION or (body.is_body_size(block.size) and is_prose(block.text))


def _is_in_margin(block: Block, body: Body) -> bool:
    is_outside = block.box.x1 < body.left - body.size or block.box.x0 > body.right + body.size
    return is_outside and block.role != Role.FIGURE and not _belongs_to_body(block, body)


def _spilled_notices(blocks: list[Block], removed: set[Block], title: Block | None, body: Body) -> Iterator[Cut]:
    """Yield cuts for notices beyond the front matter.

    A long title page runs over, and its notices with it. Dates of receipt and licences may stand anywhere.
    """
    first_page = blocks[0].page
    is_citation = False
    for block in blocks:
        if (
            block in removed
            or block.role not in (Role.PARAGRAPH, Role.FOOTNOTE, Role.HEADING)
            or len(block.text) > 1200
        ):
            continue
        is_early = block.page <= first_page + 1
        notice = (
            NOTICE.search(block.text[:300]) if is_early or (len(block.text) < 300 and YEAR.search(block.text)) else None
        )
        is_apart = block.size < 0.96 * body.size or not is_prose(block.text, 20)
        if is_citation and YEAR.search(block.text):
            yield Cut.whole(Kind.NOTICE, block)
        elif notice and is_apart and (notice.start() < 12 or (is_early and not is_prose(block.text, 40))):
            if YEAR.search(block.text) or not notice[0].endswith(":") or "ormat" in notice[0]:
                yield Cut.whole(Kind.NOTICE, block)
        elif is_early and block.page > first_page and is_apart:
            if title and _cites_this_paper(block, title):
                yield Cut.whole(Kind.NOTICE, block)
            elif _is_in_margin(block, body) and is_prose(block.text, 5):
                yield Cut.whole(Kind.STAMP, block)
        is_citation = is_early and bool(notice) and block.text.endswith(":")


def _cites_this_paper(block: Block, title: Block) -> bool:
    """Return whether a block says how to cite this paper: it holds the title and a year."""
    wording = fold(title.text)
    return len(wording) > 20 and len(block.text) < 600 and bool(YEAR.search(block.text)) and wording in fold(block.text)


def _author_block_bottom(blocks: list[Block], page: Page, start: Block | None, top: float) -> float:
    """Return the y coordinate at which the author block ends. `top` is the title's lower edge."""
    if start is None:
        # With no running text to stop at, take only what looks like people and places.
        people = [block for block in blocks if looks_like_names(block.text) or AFFILIATION.search(block.text)]
        return max((block.box.y1 for block in people if block.box.y1 < 0.4 * page.box.y1), default=top)
    bottom = start.box.y0 if start.page == page.number else page.box.y1
    captions = [block.box.y0 for block in blocks if block.role == Role.CAPTION and top < block.box.y0 < bottom]
    if not captions:
        return bottom
    # A figure between the authors and the abstract stays. It reaches up from its caption as far as drawings go on.
    above = [block for block in blocks if top < block.box.y1 < min(captions)]
    names_end = [block.box.y1 for block in above if _front_matter_kind(block) or looks_like_names(block.text)]
    limit = max(names_end, default=top + _AUTHOR_BLOCK_POINTS)
    edge = min(captions)
    drawn = [box for box in page.graphics if box.height > 3 or box.width < 0.5 * page.box.x1]
    labels = [block.box for block in above if block.size < _LABEL_SIZE_POINTS]
    for box in sorted(drawn + labels, key=lambda box: -box.y1):
        max_gap = _LABEL_GAP_POINTS if box in labels else _DRAWING_GAP_POINTS
        if limit < box.y0 < edge < box.y1 + max_gap:
            edge = box.y0
    return edge


def _foot_areas(blocks: list[Block], removed: set[Block], page: Page, body: Body) -> Iterator[tuple[Kind, Box]]:
    """Yield the area under a column's last kept text, where notes were cut, so that their rule and badges go too."""
    for column in range(len(body.gutters[page.number]) + 1):
        left, right = body.column_span(column, page)
        in_column = [block for block in blocks if min(block.box.x1, right) - max(block.box.x0, left) > 2]
        floor = max((block.box.y1 for block in in_column if block not in removed), default=0)
        notes = [
            block.box.y0 for block in in_column if block in removed and block.box.y0 > max(floor, 0.5 * page.box.y1)
        ]
        if notes:
            yield Kind.FOOTNOTE, Box(left, max(floor + 2, min(notes) - body.size), right, page.box.y1)


def _is_body_beside(block: Block, start: Block | None, body: Body) -> bool:
    """Return whether a block is body text in the next column, which may begin higher than the abstract does."""
    if start is None or not body.gutters[block.page] or block.box.x0 < start.box.x1:
        return False
    if block.box.y1 < start.box.y0:
        return _belongs_to_body(block, body) and not _front_matter_kind(block) and not _names_someone(block)
    return is_prose(block.text)


def _foot_of_page(blocks: list[Block], page: Page, body: Body, start: Block | None) -> set[Block]:
    """Return the notes at the foot of a page: blocks in smaller type with no body text under them."""
    abstract: set[Block] = set()
    if start in blocks:
        for block in blocks[blocks.index(start) :]:
            if block.role == Role.FOOTNOTE or (abstract and block.role == Role.HEADING):
                break
            if len(abstract) < 2 or (is_prose(block.text, 30) and not is_note(block.text)):
                abstract.add(block)
    body_blocks = [
        block
        for before, block in zip([None, *blocks], blocks, strict=False)
        if block in abstract
        or (before and before.role == Role.HEADING and is_prose(block.text, 20) and not is_note(block.text))
        or block.role in (Role.CAPTION, Role.TITLE)
        or (block.size >= 0.95 * body.size and block.role != Role.FOOTNOTE and not _is_lone_footer(block, blocks, page))
    ]
    return {
        block
        for block in blocks
        if block not in body_blocks
        and block.box.y0 > 0.5 * page.box.y1
        and not KEYWORDS.match(block.text)
        and not any(other.box.y0 > block.box.y0 and other.box.shared_width(block.box) > 0 for other in body_blocks)
    }


def _is_lone_footer(block: Block, blocks: list[Block], page: Page) -> bool:
    """Return whether a block is a line or two set apart in the bottom margin, or under a footnote."""
    if block.text.count("\n") > 1 or block.role == Role.HEADING or block.box.y0 < 0.8 * page.box.y1:
        return False
    above = [other for other in blocks if other.box.y1 < block.box.y0 and other.box.shared_width(block.box) > 0]
    nearest = max(above, key=lambda other: other.box.y1, default=None)
    if nearest is None or is_prose(block.text, 8):
        return False
    return nearest.size < 0.95 * block.size or block.box.y0 - nearest.box.y1 > 1.5 * block.size


def _is_content_note(block: Block) -> bool:
    """Return whether a block is a numbered footnote about the paper's content, which says nothing of who wrote it."""
    text = block.text
    if block.role != Role.FOOTNOTE or not _NUMBERED_NOTE.match(text) or not is_prose(text, 8):
        return False
    return not (is_note(text) or AFFILIATION.search(text) or IS_WITH.search(text) or VENUE_LINE.search(text))
