"""Cut what the line model finds around a PDF's title: the authors, their notes and the publisher's lines."""

from collections.abc import Iterator

from ps_tools.papers.structure.layout import FLOATS, Block, Box, Cut, Kind, Label, Page, Role
from ps_tools.papers.structure.measures import Body
from ps_tools.papers.structure.opening import KEPT

_KINDS = {Label.BYLINE: Kind.AUTHORS, Label.AFFILIATION: Kind.AUTHORS, Label.NOTE: Kind.FOOTNOTE}
# Furniture within this share of the page's height from its top or bottom is a header or a footer.
_EDGE_SHARE = 0.1


def front_cuts(blocks: list[Block], page: Page) -> list[Cut]:
    """Return a cut for each block whose label does not stay. `page` is the title page."""
    title_top = next((block.box.y0 for block in blocks if block.role == Role.TITLE), 0.0)

    def kind_of(block: Block) -> Kind:
        middle = block.box.middle[1]
        if block.label in _KINDS:
            return _KINDS[block.label]
        if middle < _EDGE_SHARE * page.box.y1 or (block.page == page.number and middle < title_top):
            return Kind.HEADER
        return Kind.FOOTER if middle > (1 - _EDGE_SHARE) * page.box.y1 else Kind.NOTICE

    return [Cut.whole(kind_of(block), block) for block in blocks if block.label not in KEPT]


def front_areas(blocks: list[Block], page: Page, body: Body) -> Iterator[tuple[Kind, Box]]:
    """Yield the areas of the title page to clear around the cuts, so that logos, icons and rules go too."""
    on_page = [block for block in blocks if block.page == page.number]
    kept = [block for block in on_page if block.label in KEPT]
    cut = [block.box for block in on_page if block.label not in KEPT]
    for column in range(len(body.gutters[page.number]) + 1):
        left, right = body.column_span(column, page)
        span = Box(left, 0, right, page.box.y1)
        lines = (line for block in blocks if block.label in KEPT for _, line in block.lines if line.page == page.number)
        floor = max((line.box.y1 for line in lines if line.box.shared_width(span) > 2), default=0)
        if notes := [box.y0 for box in cut if box.shared_width(span) > 2 and box.y0 > max(floor, 0.5 * page.box.y1)]:
            yield Kind.FOOTNOTE, span._replace(y0=max(floor + 2, min(notes) - body.size))
    if not kept or (title := kept[0]).role != Role.TITLE:
        return
    yield Kind.HEADER, Box(0, 0, page.box.x1, max(0, title.box.y0 - 0.25 * title.size))
    bottom = min((block.box.y0 for block in kept[1:]), default=page.box.y1)
    authors_end = max((box.y1 for box in cut if box.y1 < bottom), default=title.box.y1)
    # A figure may stand between the authors and the text, or beside the abstract and a little higher.
    is_figure_next = len(kept) > 1 and kept[1].role in FLOATS
    figures = (box.y0 for box in page.graphics if box.y0 > authors_end and (is_figure_next or box.y1 > bottom))
    if (lowest := min([bottom, *figures]) - 2) > title.box.y1 + 1:
        yield Kind.AUTHORS, Box(0, title.box.y1 + 1, page.box.x1, lowest)
