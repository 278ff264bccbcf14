"""Find the title on a PDF's first page."""

import re

from ps_tools.papers.structure.layout import Block, Page, Role, union
from ps_tools.papers.structure.measures import Body
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import (
    ABSTRACT,
    AFFILIATION,
    NUMBERED,
    PARTICLES,
    VENUE_LINE,
    fold,
    is_prose,
    looks_like_names,
    may_be_a_name,
    section_name,
)
from ps_tools.papers.structure.words import is_common

_WORD = lazy(r"[^\W\d_]{2,}")
_PERIODICAL = lazy(
    r"\b(?:Journal|Transactions|Proceedings|Letters|Conference|Workshop|Symposium|Technical Report|Working Paper"
    r"|Bulletin|Annals|Revista|Revue|Zeitschrift|Press|ISSN|Vol(?:ume|\.) ?\d)\b",
    re.IGNORECASE,
)
_IMPRINT = lazy(r"www\.|https?:|homepage|ISSN|\bVol(?:ume|\.)|\((?:19|20)\d\d\)|\bdoi\b", re.IGNORECASE)
_DANGLING = lazy(
    r"(?:[:,–—-]|\b(?:of|for|and|with|via|in|on|to|the|an?|from|under|using|(?-i:[a-z]{1,3})))$", re.IGNORECASE
)
_NOT_A_TITLE = lazy(
    r"(?i:by\s+(?-i:[A-Z])\S* (?-i:[A-Z])|anonymous|(?:running|short)\s+(?:head|title))"
    r"|.*@|(?:\d+\w* )?\w+\.? (?:\d+, )?(?:19|20)\d\d$"
)


def with_title(blocks: list[Block], page: Page, body: Body) -> list[Block]:
    """Find the title, which is the largest type above the abstract that is no masthead, and make it one block."""
    limit = min((block.box.y0 for block in blocks if _starts_body(block)), default=page.box.y1)
    above = sorted((block for block in blocks if block.box.y0 < limit), key=lambda block: block.box.y0)
    candidates = [
        block
        for block in above
        if (block.role == Role.PARAGRAPH or (block.role == Role.TABLE and block.size > 1.2 * body.size))
        and block.box.y0 < 0.6 * page.box.y1
        and len(block.text) < 400
        and _WORD.search(block.text)
        and not VENUE_LINE.match(block.text)
    ]
    if not candidates:
        return blocks
    title = _largest(candidates)
    for _ in range(2):
        lower = [block for block in candidates if _may_be_the_title_under(title, block, body)]
        if lower and _is_masthead(title, _largest(lower), above, body):
            title = _largest(lower)
    if title.size < 1.05 * body.size and is_prose(title.text, 20) and not title.lines[0][1].bold:
        return blocks
    title.role, title.level = Role.TITLE, 1
    for block in above[above.index(title) + 1 :]:
        if block.box.shared_width(title.box) <= 0:
            continue
        step = (block.box.y0 - title.box.y1) / title.size
        is_subtitle = title.text.endswith(":") and block.size > 0.65 * title.size and _is_ordinary_words(block.text)
        if not ((is_subtitle or _has_same_type(title, block)) and -0.3 < step < 2.2):
            break
        if step > 0.9 and not _continues_title(title.text, block.text.partition("\n")[0]):
            break
        title.absorb(block)
        title.box = union((title.box, block.box))
        blocks.remove(block)
    return _without_names(title, blocks, body)


def _starts_body(block: Block) -> bool:
    if section_name(block.text) in ("abstract", "introduction"):
        return True
    return bool(ABSTRACT.match(block.text)) and is_prose(block.text, 20)


def _largest(blocks: list[Block]) -> Block:
    largest = max(block.size for block in blocks)
    tied = [block for block in blocks if block.size > 0.96 * largest]
    return max(tied, key=lambda block: (block.lines[0][1].bold, block.text.isupper(), -block.box.y0))


def _has_same_type(first: Block, second: Block) -> bool:
    """Return whether two blocks have the same size and weight.

    A line of small capitals may have no letter of full size.
    """
    tolerance = 0.25 if first.text.isupper() and second.text.isupper() and _is_ordinary_words(second.text) else 0.04
    same_size = -0.04 < (first.size - second.size) / first.size < tolerance
    return same_size and any(line.bold for _, line in first.lines) == any(line.bold for _, line in second.lines)


def _may_be_the_title_under(top: Block, block: Block, body: Body) -> bool:
    """Return whether `block` may be the real title, if the larger type at `top` is a masthead."""
    stands_out = block.size > 1.12 * body.size or block.lines[0][1].bold or _has_same_type(top, block)
    is_apart = block.box.y0 > top.box.y1 + 0.5 * top.size and not (
        _has_same_type(top, block) and _DANGLING.search(top.text)
    )
    is_long = len(block.text.split()) > 2 and block.size > 0.4 * top.size
    return stands_out and is_apart and is_long and _is_ordinary_words(block.text) and not NUMBERED.match(block.text)


def _is_masthead(top: Block, lower: Block, above: list[Block], body: Body) -> bool:
    """Return whether `top` is a journal's name, and `lower` the title.

    A journal's name has its imprint around it. A title has the authors under it, before any other large type.
    """
    between = [block.text for block in above if top.box.y0 < block.box.y0 < lower.box.y0]
    if any(_names_people(text) for text in between if not _IMPRINT.search(text)):
        return False
    is_brief = len(top.text.split()) <= 2
    is_far = lower.box.y0 > top.box.y1 + 1.5 * top.size
    if is_far and lower.size > 1.3 * body.size and (is_brief or _PERIODICAL.search(top.text)):
        return True
    if len(top.text.split()) > 8 or (len(lower.text) < len(top.text) and lower.size < 0.85 * top.size):
        return False
    wording = fold(top.text)
    cited = any(re.search(rf"{wording}(?:vol|volume)?\d", fold(block.text)) for block in above if block is not top)
    return cited or any(map(_IMPRINT.search, between)) or bool(_PERIODICAL.search(top.text))


def _names_people(text: str) -> bool:
    return looks_like_names(text) or (may_be_a_name(text) and not _is_ordinary_words(text))


def _is_ordinary_words(text: str) -> bool:
    """Return whether a row is made of ordinary words, unlike a row of names, an address or a date."""
    if _NOT_A_TITLE.match(text) or section_name(text) or (AFFILIATION.search(text) and len(text.split()) < 9):
        return False
    words = [word for word in _WORD.findall(text) if word.lower() not in PARTICLES | {"and", "und", "et"}]
    common = sum((word.islower() and len(word) > 2) or is_common(word) for word in words)
    return common > 0.55 * len(words) or (sum(word.islower() for word in words) > 1 and not looks_like_names(text))


def _continues_title(title: str, row: str) -> bool:
    if _is_ordinary_words(row) and not title.endswith("."):
        return True
    return bool(_DANGLING.search(title)) and not looks_like_names(row)


def _without_names(title: Block, blocks: list[Block], body: Body) -> list[Block]:
    """Split off authors who are set in the title's own type."""
    if title.size >= 1.45 * body.size:
        return blocks
    offset = 0
    for row in title.text.split("\n"):
        before = title.text[: offset - 1]
        may_be_names = looks_like_names(row) or (title.size < 1.25 * body.size and len(row.split()) > 1)
        # A line that fills the measure has wrapped.
        widths = [line.box.width for start, line in title.lines if start < offset]
        has_wrapped = bool(widths) and widths[-1] > 0.9 * (body.right - body.left) and not looks_like_names(row)
        if offset and (
            _NOT_A_TITLE.match(row) or (may_be_names and not has_wrapped and not _continues_title(before, row))
        ):
            lines = [(start - offset, line) for start, line in title.lines if start >= offset]
            rest = Block(title.text[offset:], size=title.size, page=title.page, lines=lines)
            title.text, title.lines = before, title.lines[: -len(lines)]
            for block in (title, rest):
                block.box = union(line.box for _, line in block.lines)
            blocks.insert(blocks.index(title) + 1, rest)
            break
        offset += len(row) + 1
    return blocks
