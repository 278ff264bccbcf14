"""The removal rules applied to a PDF, with each cut turned into an area of a page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pymupdf

from ps_tools.errors import PaperError
from ps_tools.papers import RULES_VERSION
from ps_tools.papers.identity.people import names_in
from ps_tools.papers.pdf import ocr
from ps_tools.papers.pdf.embedded_note import is_made_of, read_note
from ps_tools.papers.pdf.lines import PdfLines
from ps_tools.papers.rules.doubts import opening_doubts
from ps_tools.papers.rules.findings import introduction_height
from ps_tools.papers.rules.front_matter import front_areas, front_cuts
from ps_tools.papers.rules.furniture import MAX_COVER_PAGES, take_furniture, without_covers
from ps_tools.papers.rules.loss_checks import check_pages
from ps_tools.papers.rules.references import find_end, stray_entries
from ps_tools.papers.rules.removal import Removal, apply_rules, on_pages
from ps_tools.papers.structure.layout import Block, Box, Cut, Kind, Label, Page, Region, Role, union
from ps_tools.papers.structure.measures import Body, measure_body
from ps_tools.papers.structure.opening import KEPT, Opening, label_opening, paper_blocks
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import section_name
from ps_tools.records.warning_codes import WarningCode, without_warnings

# Running headers are known by coming back, so this many pages are read even if the references come sooner.
_LEAST_PAGES = 5
_NUMBERED_ENTRY = lazy(r"(?:\[\d{1,3}\]|\d{1,3}\.?) ?(?:[A-Z]\.[ -]|[A-Z][a-z]+,? [A-Z]\b)")
_MAX_UNREAD_SHARE = 0.15


@dataclass
class _Layout:
    body: Body
    pages: list[Page]
    blocks: list[Block]
    furniture: list[Region]
    opening: Opening


def remove_from_pdf(
    document: pymupdf.Document, authors: Sequence[str] = (), *, source: PdfLines | None = None, whole: bool = False
) -> Removal:
    """Anonymize a PDF. `authors` are names to look for, beyond those in its author block and metadata.

    The pages after the references are read only with `whole`. `source` keeps what was read, for drawing.
    """
    source = source or PdfLines(document)
    note = read_note(document)
    if note and note["rules_version"] == RULES_VERSION:
        return _read_redacted(source, document.page_count, note, authors)
    read: list[Page] = []
    end = None
    for attempt in range(3):
        seen_end = False
        while len(read) < document.page_count and not (seen_end and len(read) >= _LEAST_PAGES):
            read.append(source.page(len(read) + 1))
            # Only the page after a list with no heading shows that the paper does not go on.
            may_have_ended = _may_start_references(read[-1]) or (len(read) > 1 and _has_reference_entries(read[-2]))
            seen_end |= may_have_ended and not whole and attempt < 2
        layout = _lay_out(read)
        is_whole = len(read) == document.page_count
        # A redacted PDF ends with its main text, so a guess at an end without a heading could only cut that.
        end = find_end(layout.blocks, or_appendix=is_whole and not note, headed=bool(note))
        if end is not None or is_whole:
            break
    authors = [*authors, *names_in((document.metadata or {}).get("author") or "")]
    main_pages = read[: layout.blocks[end].page] if end is not None else read
    warnings = _reading_warnings(main_pages)
    removal = _remove(source, layout, end, document.page_count, authors)
    removal.warnings += [*warnings, *opening_doubts(layout.opening, layout.blocks, _other_titles(document, layout))]
    if note and end is None and not any(region.text for region in removal.regions):
        return _read_redacted(source, document.page_count, note, authors)
    if not removal.text:
        raise PaperError("no_text", "the PDF has no text: its pages are blank or show only pictures", "give the paper")
    if whole:
        later = [region for region in layout.furniture if region.page and region not in removal.regions]
        removal.regions += later
        removal.regions_as_cut += later
    return _with_earlier_redaction(removal, note) if note else removal


def _read_redacted(source: PdfLines, page_count: int, note: dict[str, Any], authors: Sequence[str]) -> Removal:
    """Read a PDF that ps-anonymize wrote.

    It has no furniture, author block or references left, but could still hide text.
    """
    pages = [source.page(number + 1) for number in range(page_count)]
    body = measure_body(pages)
    labels = {line: label for line, label in label_opening(pages, body).labels.items() if label in KEPT}
    blocks = paper_blocks(pages, body, labels)
    regions = partial(regions_of, source=source)
    removal = apply_rules(blocks, _abstract_of(blocks), None, [], _hidden_regions(pages), authors, regions)
    removal.pages, removal.body = pages, body
    removal.found |= {"introduction_height": introduction_height(blocks, pages), "pages": page_count}
    # The gaps that redaction leaves change where paragraphs seem to part, so the original's own text is better.
    if not removal.regions and is_made_of(note["text"], [line.text for page in pages for line in page.lines]):
        removal.text = note["text"]
    return _with_earlier_redaction(removal, note)


def _with_earlier_redaction(removal: Removal, note: dict[str, Any]) -> Removal:
    """Merge into a removal what the embedded note says about the earlier redaction."""
    new = without_warnings(removal.warnings, WarningCode.NO_AUTHOR_BLOCK, WarningCode.NO_END)
    old = note["warnings"]
    if any(region.kind == Kind.NAME for region in removal.regions):
        old = without_warnings(old, WarningCode.NAME_LEFT)
    # That redacted pages lack a header or a name says nothing of the original, and must not reassure an audit.
    measured = {name: removal.found.get(name) for name in ("introduction_height", "pages")}
    found = note["found"] or measured | {"words": len(removal.text.split())}
    return replace(removal, found=found, warnings=old + new, earlier=note["removed"])


def _hidden_regions(pages: list[Page]) -> list[Region]:
    return [Region(Kind.HIDDEN, page.number, line.box, line.text) for page in pages for line in page.overlaid]


def _abstract_of(blocks: list[Block]) -> Block | None:
    return next((block for block in blocks if block.label == Label.ABSTRACT), None)


def _other_titles(document: pymupdf.Document, layout: _Layout) -> list[str]:
    """Return the wordings that may be the paper's title: in its metadata, its first bookmark and its running heads."""
    first_bookmark = document.outline.title if document.outline and document.outline.this.m_internal else ""
    heads = (region.text for region in layout.furniture if region.kind == Kind.HEADER)
    rows = {row for head in heads for row in head.split("\n")}
    return [(document.metadata or {}).get("title") or "", first_bookmark or "", *rows]


def _reading_warnings(pages: list[Page]) -> list[str]:
    """Return warnings about pages of the main text that are unreadable or read by OCR.

    Raise `PaperError` if many are unreadable.
    """
    unread = [page.number for page in pages if page.is_unread]
    warnings = []
    if unread:
        remedy = "print the paper to a new PDF" if ocr.tessdata() else ocr.REMEDY
        if len(unread) == len(pages):
            raise PaperError("no_text", "the PDF has no text layer that can be read", remedy)
        problem = f"no text can be read{on_pages(unread)}, as in a scan or a font with no Unicode map"
        if len(unread) > _MAX_UNREAD_SHARE * len(pages):
            raise PaperError("unreadable_pages", problem, remedy)
        warnings.append(f"{problem}; {remedy}")
    if by_ocr := [page.number for page in pages if page.by_ocr]:
        warnings.append(f"the text{on_pages(by_ocr)} was read by OCR, which makes mistakes; check that no name is left")
    return warnings


def _may_start_references(page: Page) -> bool:
    return any(3 < len(line.text) < 30 and line.size > 6 and _is_references_heading(line.text) for line in page.lines)


def _is_references_heading(text: str) -> bool:
    return text.count(" ") < 10 and not text[0].islower() and section_name(text) == "references"


def _has_reference_entries(page: Page) -> bool:
    return sum(bool(_NUMBERED_ENTRY.match(line.text)) for line in page.lines if line.text[0] in "[123456789") > 3


def _lay_out(read: list[Page]) -> _Layout:
    """Measure the body text, separate cover sheets and furniture, and group the remaining lines into blocks."""
    # Pages after the references' first must not sway the measures, or they would depend on how far we read.
    last = next((index for index, page in enumerate(read) if index > 2 and _may_start_references(page)), len(read))
    body = measure_body(read, last)
    uncovered = without_covers(read, body)
    # The line model may find the title on the second page, and so another cover.
    for first in range(MAX_COVER_PAGES):
        pages = [replace(page) for page in uncovered[first:]]
        furniture = _hidden_regions(pages) + take_furniture(pages, body)
        opening = label_opening(pages, body)
        if opening.title_page == pages[0].number:
            break
    covers = sorted(set(read) - set(uncovered[first:]), key=lambda page: page.number)
    furniture[:0] = [
        Region(Kind.COVER, page.number, page.box, "\n".join(line.text for line in page.lines)) for page in covers
    ]
    return _Layout(body, pages, paper_blocks(pages, body, opening.labels), furniture, opening)


def _remove(source: PdfLines, layout: _Layout, end: int | None, page_count: int, authors: Sequence[str]) -> Removal:
    """Apply the removal rules to a layout whose main text ends before the block at index `end`."""
    blocks, title_page = layout.blocks[:end], layout.pages[0]
    kept = [block for block in blocks if block.label in KEPT]
    if not kept:
        return Removal("", [])
    if any(block.role == Role.CAPTION and block.page == title_page.number for block in blocks):
        title_page.graphics = source.graphics(title_page.number)
    last_page = max(block.lines[-1][1].page for block in kept) if end is not None else layout.pages[-1].number
    front, areas = front_cuts(blocks, title_page), list(front_areas(blocks, title_page, layout.body))
    front += [Cut.whole(Kind.REFERENCES, block) for block in stray_entries(kept if end is None else [])]
    furniture = [region for region in layout.furniture if region.page and region.page <= last_page]
    links = [(title_page.number, box) for box in source.project_links(title_page.number)]
    regions = partial(regions_of, source=source)
    removal = apply_rules(layout.blocks, _abstract_of(blocks), end, front, furniture, authors, regions, links)
    removal.body = layout.body
    removal.pages = [page for page in layout.pages if page.number <= max(removal.last_page, title_page.number)]
    removal.found |= {"introduction_height": introduction_height(blocks, removal.pages), "pages": len(removal.pages)}
    removal.regions += [Region(kind, title_page.number, box) for kind, box in areas]
    accounted = [region.text for region in removal.regions + removal.figures]
    accounted += [block.text for block in removal.later if block.page <= last_page]
    check_pages([page for page in layout.pages if page.number <= last_page], [removal.text, *accounted])
    if end is not None:
        removal.regions += _regions_after_main_text(layout, end, last_page, page_count)
    removal.regions_as_cut = list(removal.regions)
    removal.regions.sort(key=lambda region: (region.page, region.box and region.box.y0))
    return removal


def _regions_after_main_text(layout: _Layout, end: int, last_page: int, page_count: int) -> Iterator[Region]:
    """Yield the regions from the end of the main text to the end of the PDF."""
    heading, body = layout.blocks[end], layout.body
    page = next(page for page in layout.pages if page.number == last_page)
    if heading.page == last_page:
        first, last = body.columns_of(heading.box, last_page)
        kept = [block for block in layout.blocks[:end] if block.page == last_page and block.label in KEPT]
        for column in range(len(body.gutters[last_page]) + 1):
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


def regions_of(cut: Cut, source: PdfLines) -> Iterator[Region]:
    """Yield a cut's page areas: one for each run of lines if it takes a whole block, and else one for each line."""
    runs: list[tuple[int, Box, bool]] = []
    is_whole_block = cut.start == 0 and cut.end == len(cut.block.text)
    for offset, line in cut.block.lines:
        start, end = max(0, cut.start - offset), min(len(line.text), cut.end - offset)
        if start >= end:
            continue
        box = line.box if end - start == len(line.text) else source.part_box(line, start, end)
        if runs and is_whole_block and runs[-1][0] == line.page and runs[-1][1].grown(0, line.size).overlaps(box):
            runs[-1] = (line.page, union((runs[-1][1], box)), True)
        else:
            runs.append((line.page, box, is_whole_block))
    for index, (page, box, _) in enumerate(runs):
        yield Region(cut.kind, page, box.grown(0.5, 0), "" if index else cut.sentence or cut.text)
