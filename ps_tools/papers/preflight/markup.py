"""Find what authors print for each other or for reviewers: notes in boxes, and coloured passages."""

from collections.abc import Iterator

import pymupdf

from ps_tools.papers.preflight.findings import Finding
from ps_tools.papers.rules.back_matter import appendix_of
from ps_tools.papers.rules.removal import Removal, on_pages
from ps_tools.papers.structure.layout import Box, Kind, Line, Role, union
from ps_tools.papers.structure.phrases import YEAR
from ps_tools.papers.structure.words import is_common

# How todonotes fills its boxes unless it is told otherwise.
_NOTE_FILL, _NOTE_FILL_OPERATOR = (1.0, 0.5, 0.0), b"1 0.5 0 rg"
_LEAST_NOTE_POINTS = 150
# Of 255: how far a colour's strongest and weakest part differ. Grey is no highlight.
_LEAST_SATURATION = 70
_LEAST_COLOURED_WORDS = 6


def markup_findings(document: pymupdf.Document, removal: Removal) -> Iterator[Finding]:
    """Yield a finding for each note in a margin or a box, and one for all the coloured passages."""
    for region in removal.regions:
        if region.kind == Kind.MARGIN_NOTE and region.page and region.box:
            yield Finding(
                "todo", "a note printed in the margin", region.text, region.page, boxes=((region.page, region.box),)
            )
    for page in document.pages():
        for drawing in page.get_drawings() if _NOTE_FILL_OPERATOR in page.read_contents() else ():
            box = drawing["rect"]
            if drawing.get("fill") == _NOTE_FILL and box.width > _LEAST_NOTE_POINTS and (text := page.get_textbox(box)):
                yield Finding(
                    "todo", "a note printed in a box", text, page.number + 1, boxes=((page.number + 1, Box(*box)),)
                )
    passages = []
    for block in (*removal.blocks, *appendix_of(removal.later)):
        lines = [line for _, line in block.lines if _is_coloured(line)]
        if block.role in (Role.PARAGRAPH, Role.CAPTION) and _count_words(lines) >= _LEAST_COLOURED_WORDS:
            passages.append(lines)
    if passages:
        pages = sorted({(index, line.page) for index, lines in enumerate(passages) for line in lines})
        boxes = tuple((page, union(line.box for line in passages[index] if line.page == page)) for index, page in pages)
        message = f"text{on_pages(page for page, _ in boxes)} is coloured, as revisions are for reviewers"
        yield Finding("coloured", message, " ".join(line.text for line in passages[0]), boxes[0][0], boxes=boxes)


def _count_words(lines: list[Line]) -> int:
    """Count the common words in lines. A coloured formula has none."""
    return sum(len(word) > 2 and is_common(word) for line in lines for word in line.text.split())


def _is_coloured(line: Line) -> bool:
    """Return whether a line is mostly in a bright colour, and is not a citation, a link or code."""
    parts = line.colour.to_bytes(4)[1:]
    is_reference = line.typewriter or "://" in line.text or (YEAR.search(line.text) and "," in line.text)
    return max(parts) - min(parts) > _LEAST_SATURATION and not is_reference
