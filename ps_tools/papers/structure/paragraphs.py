"""Rejoin paragraphs that a column's end, a page's end or a float has split."""

from ps_tools.papers.structure.layout import FLOATS, Block, Role
from ps_tools.papers.structure.phrases import ACKNOWLEDGING_LEAD, BULLET, KEYWORDS, ends_sentence, is_prose


def join_paragraphs(blocks: list[Block], keep_apart: set[Block], new_paragraph: Block | None = None) -> list[Block]:
    """Return the blocks with split paragraphs joined, in place.

    Blocks in `keep_apart` stay as they are, and `new_paragraph` is never joined to the one before it.
    """
    joined: list[Block] = []
    unfinished: Block | None = None
    for block in blocks:
        if (
            block in keep_apart
            or block.role in (*FLOATS, Role.FOOTNOTE)
            or (unfinished and _interrupts_link(unfinished, block))
        ):
            joined.append(block)
            continue
        if (
            unfinished
            and block is not new_paragraph
            and block.role == Role.PARAGRAPH
            and _continues_paragraph(unfinished, block)
        ):
            unfinished.absorb(block)
        else:
            joined.append(block)
            if block.role == Role.PARAGRAPH and block.size < 0.9 * (unfinished.size if unfinished else 0):
                continue
            unfinished = block if block.role == Role.PARAGRAPH and len(block.text) > 35 else None
        if unfinished and ends_sentence(unfinished.text) and not unfinished.text.endswith(("http:", "https:", "al.")):
            last_word = unfinished.text[-200:].split()[-1]
            unfinished = unfinished if "//" in last_word and last_word.endswith(".") else None
    return joined


def _ends_in_link(paragraph: Block) -> bool:
    return paragraph.text[-1] in "/-_" and "//" in paragraph.text[-200:].split()[-1]


def _interrupts_link(paragraph: Block, block: Block) -> bool:
    """Return whether a block is a scrap of a float that lies between the two halves of a link."""
    return (
        _ends_in_link(paragraph)
        and block.role == Role.PARAGRAPH
        and "/" not in block.text
        and not is_prose(block.text, 5)
    )


def _continues_paragraph(paragraph: Block, block: Block) -> bool:
    """Return whether a block is the rest of an unfinished paragraph."""
    text = block.text
    if _ends_in_link(paragraph) and "/" in text.split()[0]:
        return True
    if abs(block.size - paragraph.size) > 0.085 * paragraph.size or BULLET.match(text):
        return False
    if text[0].islower() or text.startswith("/") or paragraph.text.endswith(("-", "/")):
        return True
    ends_in_word = paragraph.text[-1].islower() or paragraph.text[-1] in ",;"
    is_run_in = block.lead or not block.page
    if is_run_in or ACKNOWLEDGING_LEAD.match(text) or KEYWORDS.match(text) or KEYWORDS.match(paragraph.text):
        return False
    if ends_in_word and is_prose(text, 8):
        return True
    # A sentence's last words may be too few, or have too many capitals, to look like prose.
    last = paragraph.lines[-1][1] if paragraph.lines else None
    turns_over = last is not None and (block.page > last.page or block.box.y0 < last.box.y0 - last.size)
    is_full = last is not None and last.box.width > 0.9 * paragraph.box.width
    return turns_over and (ends_in_word or is_full) and "." in text and "=" not in text and is_prose(paragraph.text)
