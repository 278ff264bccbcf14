"""Give each block of a PDF its role, from its type and its place on the page."""

import re

from ps_tools.papers.structure.layout import Block, Label, Page, Role
from ps_tools.papers.structure.measures import Body
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import CAPTION, LETTERED, NUMBERED, is_prose, section_name

_WORD = lazy(r"[^\W\d_]{3}")
_NOTE_START = lazy(r"[*∗†‡§¶⋆]|\d{1,3}\.?\s?[^\W\d]")
_FORMULA = lazy(r"[=∈≤≥∑]|\d\.\d+\s+\d+\.\d")


def assign_roles(blocks: list[Block], page: Page, body: Body) -> None:
    """Give the blocks of one page's body their roles."""
    text = [block for block in blocks if block.label == Label.BODY]
    for block in text:
        if block.role == Role.PARAGRAPH:
            block.role = _classify(block, body)
    for block in text:
        if block.role == Role.CAPTION and block.text[:3].lower() == "fig":
            _assign_figure_labels(block, blocks, body)
    _assign_footnotes(text, page, body)
    _demote_stray_headings(text, body)


def _classify(block: Block, body: Body) -> Role:
    """Return a block's role: caption, heading or paragraph. Set a heading's level too."""
    text = block.text
    if CAPTION.match(text):
        return Role.CAPTION
    if _is_heading(block, body):
        numbered = NUMBERED.match(text)
        block.level = 2
        if numbered:
            block.level += numbered[1].rstrip(".").count(".")
            if re.fullmatch(r"[A-H]\.", numbered[1]):
                block.level += 1
        return Role.HEADING
    return Role.PARAGRAPH


def _is_heading(block: Block, body: Body) -> bool:
    text = block.text
    if len(text) > 140 or text.count("\n") > 2 or not _WORD.search(text) or _FORMULA.search(text):
        return False
    numbered = NUMBERED.match(text)
    wording = text[numbered.end() if numbered else 0 :]
    if sum(map(str.isalpha, wording)) < 0.6 * len(wording) or not (numbered or text[0].isalpha() or text[0] in '“"'):
        return bool(section_name(text))
    if "\t" in text[numbered.end() if numbered else 2 :] and not section_name(text):
        return False
    words = [line for _, line in block.lines if len(line.text) > 3] or [block.lines[0][1]]
    larger = block.size > 1.12 * body.size
    stands_out = larger or text.isupper() or all(line.bold for line in words)
    if section_name(text):
        return block.size > (0.65 if stands_out else 0.75) * body.size and (stands_out or not text[0].islower())
    if block.size < 0.87 * body.size or text[0].islower() or (block.size < 1.12 * body.size and "—" in text[:14]):
        return False
    if numbered and block.lines[0][1].starts_raised and not stands_out:
        return False
    if numbered:
        set_apart = all(line.italic or line.font != body.font for line in words) or wording[:10].isupper()
        return stands_out or (set_apart and not text.endswith("."))
    return stands_out and not text.endswith((",", ";")) and (larger or not text.endswith((".", ":")))


def _demote_stray_headings(blocks: list[Block], body: Body) -> None:
    """Turn bold words in a table or a figure back into paragraphs. A real unnumbered heading has text under it."""
    tables = [block.box for block in blocks if block.role == Role.TABLE]
    for block in blocks:
        # A header cell that spans two rows, such as "Method", is on the baseline of neither.
        is_cell = block.role == Role.HEADING and any(table.holds(block.box.middle) for table in tables)
        if is_cell and not NUMBERED.match(block.text) and section_name(block.text) in (None, "other"):
            block.role = Role.PARAGRAPH
    for block, after in zip(blocks[-2::-1], blocks[::-1], strict=False):
        is_numbered = NUMBERED.match(block.text) or LETTERED.match(block.text)
        if block.role == Role.HEADING and not is_numbered and not section_name(block.text):
            introduces = after.role == Role.HEADING or (after.role == Role.PARAGRAPH and is_prose(after.text, 8))
            if not introduces and block.size < 1.12 * body.size:
                block.role = Role.PARAGRAPH


def _is_running_text(block: Block, body: Body) -> bool:
    return body.is_body_size(block.size) and is_prose(block.text) and _in_body_font(block, body)


def _in_body_font(block: Block, body: Body) -> bool:
    return any(line.font == body.font for _, line in block.lines)


def _assign_figure_labels(caption: Block, blocks: list[Block], body: Body) -> None:
    """Give the figure role to the blocks above a figure's caption that are not set like the paper's text."""
    above = [block for block in blocks if block.box.y1 <= caption.box.y0 + 2 and block is not caption]
    floor = max(
        (
            block.box.y1
            for block in above
            if block.box.shared_width(caption.box) > 2 * body.size
            and (
                block.role == Role.CAPTION
                or block.label != Label.BODY
                or _is_running_text(block, body)
                or (block.role == Role.HEADING and NUMBERED.match(block.text) and _in_body_font(block, body))
            )
        ),
        default=0.0,
    )
    first, last = body.columns_of(caption.box, caption.page)
    for block in above:
        beside = not first <= body.columns_of(block.box, block.page)[0] <= last
        if block.box.y0 < floor - 2 or beside or block.role == Role.CAPTION or block.label != Label.BODY:
            continue
        if block.role == Role.HEADING and body.is_body_size(block.size) and section_name(block.text):
            continue
        is_formula = body.is_body_size(block.size) and _FORMULA.search(block.text)
        is_scrap = block.role == Role.PARAGRAPH and not is_formula and not is_prose(block.text, 5)
        is_label = is_scrap and len(block.text) < 60 and block.box.y0 > floor + 2 * body.size
        if is_label or block.size < 0.62 * body.size or not (_in_body_font(block, body) or is_formula):
            block.role = Role.FIGURE


def _assign_footnotes(blocks: list[Block], page: Page, body: Body) -> None:
    """Give the footnote role to smaller type at the foot of a column, from its first footnote symbol down."""

    def is_note_type(block: Block) -> bool:
        numbered = block.lines[0][1].starts_raised and block.text[0].isdigit() and block.box.y0 > 0.8 * page.box.y1
        return block.size < 0.95 * body.size or numbered

    for block in blocks:
        if block.role not in (Role.PARAGRAPH, Role.TABLE) or block.box.y0 < 0.5 * page.box.y1:
            continue
        if not (block.lines[0][1].starts_raised or (_NOTE_START.match(block.text) and block.role == Role.PARAGRAPH)):
            continue
        below = [other for other in blocks if other.box.y0 >= block.box.y0 and other.box.shared_width(block.box) > 0]
        if all(is_note_type(other) and other.role != Role.CAPTION for other in below):
            for other in below:
                if other.role != Role.FIGURE:
                    other.role = Role.FOOTNOTE
