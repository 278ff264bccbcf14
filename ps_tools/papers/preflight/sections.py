"""Check a paper against its venue's rules of length, sections and review mode."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from ps_tools.papers.preflight.findings import Finding
from ps_tools.papers.preflight.venues import Venue
from ps_tools.papers.rules.removal import Removal
from ps_tools.papers.structure.layout import FLOATS, Block, Kind, Line, Role, union
from ps_tools.papers.structure.measures import Body
from ps_tools.papers.structure.opening import KEPT
from ps_tools.papers.structure.phrases import NUMBERED, fold, section_name

_PARAGRAPH_LEVEL = 9  # deeper than any heading
_NUMBERING = r"\W*(?:[\dA-Z][\d.]* +)?"
# Such a section is part of the argument, whatever else its heading names.
_COUNTS_ANYWAY = re.compile(r"conclu|^\W*[\d.]* ?discussion (?:and|&)|(?:and|&) discussion|related work", re.IGNORECASE)
_FIRST_APPENDIX = re.compile(r"A(?:\t|\.\s)[A-Z]")


def _is_heading(block: Block) -> bool:
    return block.role == Role.HEADING or bool(section_name(block.text))


def _opening(block: Block) -> str:
    """Return a block's heading, or the bold words that open it."""
    opening = block.text[:100] if _is_heading(block) else block.text[: block.lead + block.text[: block.lead].count(" ")]
    # Small capitals may come with a space after the first letter.
    return " ".join(re.sub(r"\b([A-Z]) (?=[A-Z]{3})", r"\1", opening).split())


def _heading_matches(block: Block, patterns: Sequence[str]) -> bool:
    return any(re.match(rf"{_NUMBERING}(?:\w+ )?(?:{pattern})", _opening(block), re.IGNORECASE) for pattern in patterns)


def _early_appendix(blocks: list[Block]) -> Block | None:
    """Return the heading of an appendix that starts before the references."""
    headings = [block for block in blocks if _is_heading(block)]
    numbered = [block for block in headings if block.text[0].isdigit() and NUMBERED.match(block.text)]
    after_sections = headings[headings.index(numbered[-1]) :] if numbered else []
    lettered = (block for block in after_sections if _FIRST_APPENDIX.match(block.text))
    return next((block for block in headings if section_name(block.text) == "appendix"), next(lettered, None))


def _counted(blocks: list[Block], venue: Venue) -> Iterator[Block]:
    """Yield the blocks that count towards the page limit."""
    exempt_level, appendix = None, _early_appendix(blocks)
    for block in blocks:
        if block is appendix or section_name(block.text) == "references":
            break
        level = block.level if _is_heading(block) else _PARAGRAPH_LEVEL
        if _heading_matches(block, venue.exempt) and not _COUNTS_ANYWAY.search(_opening(block)):
            exempt_level = min(level, exempt_level or _PARAGRAPH_LEVEL)
        elif _is_heading(block) and level <= (exempt_level or 0):
            exempt_level = None
        is_text = exempt_level is None and block.role != Role.FOOTNOTE
        if block.label in KEPT and (block.role == Role.CAPTION or is_text):
            yield block


def main_text_pages(removal: Removal, venue: Venue) -> int:
    """Return the number of the paper's page on which the last text that counts towards the limit stands."""
    # Labels and cells whose caption was not found may belong to an exempt section's float.
    text = (block for block in _counted(removal.blocks, venue) if block.role not in (Role.FIGURE, Role.TABLE))
    last = max((block.lines[-1][1].page for block in text if block.lines), default=removal.pages[0].number)
    return last - removal.pages[0].number + 1


def _length_findings(removal: Removal, venue: Venue, body: Body) -> Iterator[Finding]:
    """Yield a finding if the main text is over the limit, with its last line and the number of lines to cut."""
    if not venue.pages or (pages := main_text_pages(removal, venue)) <= venue.pages:
        return
    last_allowed = removal.pages[0].number - 1 + venue.pages
    counted = [(block, line) for block in _counted(removal.blocks, venue) for _, line in block.lines]
    over = [(block, line) for block, line in counted if line.page > last_allowed]
    columns: dict[tuple[int, int], list[Line]] = {}
    for _, line in over:
        first, last = body.columns_of(line.box, line.page)
        for column in range(first, last + 1):
            columns.setdefault((line.page, column), []).append(line)
    top = venue.text_block[1] if venue.text_block else min(line.box.y0 for _, line in counted)
    spacing = venue.line_spacing or body.pitch * body.size
    count = sum(max(1, round((max(line.baseline for line in lines) - top) / spacing)) for lines in columns.values())
    text = [line for block, line in over if block.role not in FLOATS] or [line for _, line in over]
    ending = [line.text for line in text if line.page == text[-1].page][-3:]
    yield Finding(
        "length",
        f"the main text ends on page {pages}, and the limit is {venue.pages}: cut about {count} line{'s' * (count > 1)}",
        " ".join(" ".join(ending).split()[-12:]),
        text[-1].page,
        boxes=tuple((page, union(line.box for line in lines)) for (page, _), lines in columns.items()),
    )


def _section_findings(removal: Removal, venue: Venue) -> Iterator[Finding]:
    """Yield findings for sections that are missing, or in the wrong place."""
    blocks = [*removal.blocks, *removal.later]
    for pattern in venue.required:
        if not any(_heading_matches(block, [pattern]) for block in blocks):
            yield Finding("section", f'there is no section "{pattern.partition("|")[0]}"')
    main = list(takewhile(lambda block: section_name(block.text) != "references", blocks))
    appendix = _early_appendix(main)
    if venue.references_first and appendix and len(main) < len(blocks):
        yield Finding.of_block("section", "the appendix comes before the references, and must follow them", appendix)
    if not venue.closing:
        return
    main = main[: main.index(appendix)] if appendix else main
    headings = [block for block in main if _is_heading(block) and block.level <= 2]
    titled = rf"(?:^|\band |& |\d )(?:{re.escape(venue.closing)}?)(?:$| and | &|,)"
    named = [block for block in headings if re.search(titled, _opening(block), re.IGNORECASE)]
    if not named:
        yield Finding("section", f'there is no section titled "{venue.closing}" before the references')
    elif not any(fold(venue.closing).startswith(fold(_opening(block)).lstrip("0123456789")) for block in named):
        yield Finding.of_block("section", f'the section should be titled just "{venue.closing}"', named[-1], "warning")
    elif any(not _heading_matches(block, venue.exempt) for block in headings[headings.index(named[-1]) + 1 :]):
        yield Finding.of_block("section", f'"{venue.closing}" should end the main text', named[-1], "warning")


def _review_mode_findings(removal: Removal, venue: Venue, first_page: str) -> Iterator[Finding]:
    dated = re.search(venue.header, first_page, re.IGNORECASE) if venue.header else None
    year = str(venue.asked_year or "".join(re.findall(r"\d{4}", venue.name)))
    if venue.review_mode and not re.search(venue.review_mode, first_page, re.IGNORECASE):
        wording = re.sub(r"\(\?:[^()]*\)\?|\(\?:|\|\w+\)", "", venue.review_mode).replace(".*", "…")
        yield Finding("review_mode", f'the first page does not say "{wording}"', page=1)
    elif dated and dated.lastindex and year and dated[1] != year:
        yield Finding(
            "review_mode", f"the first page names {dated[1]}, so the style is not that of {year}", dated[0], 1
        )
    elif venue.line_numbers and not any(region.kind == Kind.LINE_NUMBERS for region in removal.regions):
        yield Finding("review_mode", "the lines are not numbered", page=1)


def rule_findings(removal: Removal, venue: Venue, first_page: str) -> Iterator[Finding]:
    """Yield findings for a paper's sections and, if it has pages, for its length and its review mode."""
    yield from _section_findings(removal, venue)
    if removal.body and removal.pages:
        yield from _review_mode_findings(removal, venue, first_page)
        yield from _length_findings(removal, venue, removal.body)
