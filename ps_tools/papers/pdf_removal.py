"""The removal rules applied to a PDF, with each cut turned into an area of a page."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pymupdf

from ps_tools.errors import PaperError
from ps_tools.papers.back_matter import find_end
from ps_tools.papers.blocks import page_blocks
from ps_tools.papers.front_matter import find_body_start, pdf_front_cuts
from ps_tools.papers.furniture import count_cover_pages, take_furniture
from ps_tools.papers.layout import Block, Box, Cut, Kind, Page, Region, Role, union
from ps_tools.papers.markdown_writing import write_markdown
from ps_tools.papers.measures import Body, measure_body
from ps_tools.papers.pdf_lines import PdfLines
from ps_tools.papers.phrases import section_name
from ps_tools.papers.removal import Removal, body_cuts
from ps_tools.papers.roles import assign_roles, join_paragraphs

# Running headers are known by coming back, so this many pages are read even if the references come sooner.
_LEAST_PAGES = 5
_LEAST_WORDS_ON_A_SCAN = 25


@dataclass
class _Layout:
    body: Body
    pages: list[Page]
    blocks: list[Block]
    furniture: list[Region]


def remove_from_pdf(document: pymupdf.Document, *, stop_early: bool = True) -> Removal:
    """Anonymize a PDF. With `stop_early`, the pages after the references are never read."""
    source = PdfLines(document)
    read: list[Page] = []
    end = None
    for attempt in range(3):
        seen_heading = False
        while len(read) < document.page_count and not (seen_heading and len(read) >= _LEAST_PAGES):
            read.append(source.page(len(read) + 1))
            seen_heading |= stop_early and attempt < 2 and _may_start_references(read[-1])
        layout = _lay_out(read)
        is_whole = len(read) == document.page_count
        end = find_end(layout.blocks, or_appendix=is_whole)
        if end is not None or is_whole:
            break
    removal = _remove(source, layout, end, document.page_count)
    is_scan = len(removal.text.split()) < _LEAST_WORDS_ON_A_SCAN * len(removal.pages) and _is_scan(document)
    if not removal.text or is_scan:
        raise PaperError("no_text", "the PDF has no text layer: it is blank or image-only; run OCR on it first")
    return removal


def _is_scan(document: pymupdf.Document) -> bool:
    page = document[document.page_count // 2]
    return any(abs(pymupdf.Rect(image["bbox"])) > 0.5 * abs(page.rect) for image in page.get_image_info())


def _may_start_references(page: Page) -> bool:
    return any(
        3 < len(line.text) < 30 and line.size > 6 and section_name(line.text) == "references" for line in page.lines
    )


def _lay_out(read: list[Page]) -> _Layout:
    # Pages after the references' first must not sway the measures, or they would depend on how far we read.
    last = next((index for index, page in enumerate(read) if index > 2 and _may_start_references(page)), len(read))
    body = measure_body(read[:last])
    covers = count_cover_pages(read, body)
    pages = [replace(page) for page in read[covers:]]
    furniture = [
        Region(Kind.COVER, page.number, page.box, "\n".join(line.text for line in page.lines)) for page in read[:covers]
    ]
    furniture += take_furniture(pages, body)
    blocks = [block for page in pages for block in assign_roles(page_blocks(page, body), page, body, page is pages[0])]
    return _Layout(body, pages, blocks, furniture)


def _remove(source: PdfLines, layout: _Layout, end: int | None, page_count: int) -> Removal:
    blocks, title_page = layout.blocks[:end], layout.pages[0]
    if not blocks:
        return Removal("", [])
    source.add_front_matter(title_page)
    front, areas = pdf_front_cuts(blocks, title_page, layout.body)
    start = find_body_start(blocks)
    last_page = max(block.page for block in blocks) if end is not None else layout.pages[-1].number
    pages = [page for page in layout.pages if page.number <= last_page]
    regions = [region for region in layout.furniture if region.page and region.page <= last_page]
    if end is not None:
        regions += _from_references_on(layout, end, last_page, page_count)
    blocks.sort(key=lambda block: block.role != Role.TITLE)
    blocks = join_paragraphs(blocks, {cut.block for cut in front})
    cuts = body_cuts(blocks, front, [(title_page.number, box) for box in title_page.links])
    regions += [Region(kind, title_page.number, box) for kind, box in areas]
    regions += [region for cut in cuts for region in _regions_of(cut, source)]
    regions.sort(key=lambda region: (region.page, region.box and region.box.y0))
    return Removal(write_markdown(blocks, cuts, start), regions, pages)


def _from_references_on(layout: _Layout, end: int, last_page: int, page_count: int) -> Iterator[Region]:
    heading, body = layout.blocks[end], layout.body
    page = next(page for page in layout.pages if page.number == last_page)
    if heading.page == last_page:
        first, last = body.columns_of(heading.box, last_page)
        kept = [block for block in layout.blocks[:end] if block.page == last_page]
        for column in range(len(body.gutters[last_page % 2]) + 1):
            left, right = body.column_span(column, page)
            above = [
                block.box.y1
                for block in kept
                if body.columns_of(block.box, last_page)[0] <= column <= body.columns_of(block.box, last_page)[1]
            ]
            later = [block for block in layout.blocks[end:] if block.page == last_page]
            reached = any(body.columns_of(block.box, last_page)[0] <= column for block in later)
            if first <= column <= last:
                top = max([heading.box.y0 - 0.4 * heading.size, *(y + 1 for y in above if y < heading.box.y1)])
                yield Region(Kind.REFERENCES, last_page, Box(left, top, right, page.box.y1))
            elif column > last or reached:
                yield Region(Kind.REFERENCES, last_page, Box(left, max(above, default=-2) + 2, right, page.box.y1))
    for number in range(last_page + 1, page_count + 1):
        yield Region(Kind.REFERENCES, number, page.box)


def _regions_of(cut: Cut, source: PdfLines) -> Iterator[Region]:
    """One area for each run of whole lines, and one for each part of a line."""
    runs: list[tuple[int, Box, bool]] = []
    everything = cut.start == 0 and cut.end == len(cut.block.text)
    for offset, line in cut.block.lines:
        start, end = max(0, cut.start - offset), min(len(line.text), cut.end - offset)
        if start >= end:
            continue
        box = line.box if end - start == len(line.text) else source.part_box(line, start, end)
        if runs and everything and runs[-1][0] == line.page and runs[-1][1].grown(0, line.size).overlaps(box):
            runs[-1] = (line.page, union((runs[-1][1], box)), True)
        else:
            runs.append((line.page, box, everything))
    for index, (page, box, _) in enumerate(runs):
        yield Region(cut.kind, page, box.grown(0.5, 0), "" if index else cut.text)
