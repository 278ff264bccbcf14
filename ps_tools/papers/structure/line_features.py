"""Describe each line of a paper's opening pages by numbers, for the line model.

The weights were fitted to exactly these features, so a change here needs `recipes/line_model` to be run again.
"""

from collections import Counter
from collections.abc import Iterator
from math import inf, log, log1p
from typing import NamedTuple

from ps_tools.papers.structure import phrases
from ps_tools.papers.structure.blocks import page_blocks
from ps_tools.papers.structure.layout import Block, Line, Page, Role
from ps_tools.papers.structure.measures import Body
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.words import common_words

_TOKEN = lazy(r"[^\W\d_]+|[@©∗*†‡§]")
_INITIAL = lazy(r"\b[A-Z]\.")
# A block's wording is judged by its start.
_HEAD_CHARACTERS = 150
_PROSE_CHARACTERS = 120
_PASSAGE_REACH_BLOCKS = 15


class Features(NamedTuple):
    """The lines of the opening pages in reading order, with one entry for each in every list."""

    lines: list[Line]
    values: list[list[float]]
    words: list[list[str]]
    blocks: list[int]
    """The number of the line's block."""
    passages: list[int]
    """A number that the lines of one passage share: blocks in one type that run on from each other."""
    styles: list[int]
    """A number that the lines of one size, font and weight share."""


def line_features(pages: list[Page], body: Body) -> Features:
    """Return the features of every line on the pages."""
    found = Features([], [], [], [], [], [])
    blocks = [(page, block) for page in pages for block in page_blocks(page, body)]
    # A drop capital's line is a copy.
    originals = {(line.page, line.address): line for page in pages for line in page.lines}
    letters: Counter[tuple[object, ...]] = Counter()
    for line in originals.values():
        letters[_style(line)] += len(line.text)
    styles, total = {style: number for number, style in enumerate(letters)}, letters.total()
    largest = {page: max(page.lines, key=_prominence) for page in pages if page.lines}
    passages = _passages([block for _, block in blocks])
    context = _context_features([block for _, block in blocks], passages, body)
    for number, ((page, block), around) in enumerate(zip(blocks, context, strict=True)):
        shared = [page is pages[0], *around, *_block_features(block, page, body)]
        for index, (_, line) in enumerate(block.lines):
            line = originals[line.page, line.address]
            words = _TOKEN.findall(line.text)
            row = [*shared, index == 0, index == len(block.lines) - 1, letters[_style(line)] / total]
            row += _type_features(line, largest[page], page, body)
            row += _step_features(found.lines[-1] if found.lines else line, line)
            found.values.append(row + _text_features(line.text, words))
            found.lines.append(line)
            found.words.append([word.lower() for word in words])
            found.blocks.append(number)
            found.passages.append(passages[number])
            found.styles.append(styles[_style(line)])
    return found


def _passages(blocks: list[Block]) -> list[int]:
    """Number the blocks so that one which runs on from another, below it or in the next column, shares its number."""
    passages: list[int] = []
    mains = [max((line for _, line in block.lines), key=lambda line: len(line.text)) for block in blocks]
    count = 0
    for index, (block, main) in enumerate(zip(blocks, mains, strict=True)):
        recent = range(index - 1, max(-1, index - 1 - _PASSAGE_REACH_BLOCKS), -1)
        alike = next((at for at in recent if _style(mains[at])[:2] == _style(main)[:2]), None)
        if alike is not None and _runs_on(blocks[alike], block):
            passages.append(passages[alike])
        else:
            passages.append(count)
            count += 1
    return passages


def _runs_on(before: Block, block: Block) -> bool:
    if phrases.KEYWORDS.match(block.text) or phrases.ABSTRACT.match(block.text) or phrases.section_name(block.text):
        return False
    if block.page > before.page or block.box.y0 < before.box.y1 - block.size:
        return len(before.text) > _PROSE_CHARACTERS and not phrases.ends_sentence(before.text)
    is_as_wide = block.box.x1 < before.box.x1 + 2 * block.size or "\n" not in before.text
    is_aligned = abs(block.box.x0 - before.box.x0) < 2.2 * block.size and is_as_wide
    return is_aligned and block.box.y0 - before.box.y1 < 1.3 * block.size


def _style(line: Line) -> tuple[object, ...]:
    return round(2 * line.size), line.font, line.bold, line.italic


def _prominence(line: Line) -> float:
    return line.size if line.upright and len(line.text) > 11 else 0


def _ratio(one: float, other: float) -> float:
    """Return the logarithm of a ratio of two type sizes."""
    return log(max(one, 1) / max(other, 1))


def _squashed(value: float) -> float:
    """Return a distance or a count on a scale that keeps its sign, and on which large values differ little."""
    return log1p(value) if value > 0 else -log1p(-value)


def _context_features(blocks: list[Block], passages: list[int], body: Body) -> Iterator[list[float]]:
    """Yield, for each block, what came before it, and where it stands from the abstract's label and from a caption."""
    label = next((block for block in blocks if phrases.ABSTRACT.match(block.text)), None)
    captions = [block for block in blocks if phrases.CAPTION.match(block.text)][:10]
    is_after_label = has_section = False
    prose_characters = paragraphs = 0
    label_at = blocks.index(label) if label else len(blocks)
    lengths: Counter[int] = Counter()
    for block, passage in zip(blocks, passages, strict=True):
        lengths[passage] += len(block.text)
    prose = [
        at for at, block in enumerate(blocks) if len(block.text) > _PROSE_CHARACTERS and phrases.is_prose(block.text)
    ]
    under_label = (at for at in prose if at >= label_at and blocks[at].box.x1 > blocks[label_at].box.x0)
    firsts = [passages[at] if at is not None else -1 for at in (next(iter(prose), None), next(under_label, None))]
    keywords: list[Block] = []
    for index, (block, passage) in enumerate(zip(blocks, passages, strict=True)):
        box = block.box
        is_after_label |= block is label
        if phrases.KEYWORDS.match(block.text):
            keywords = [*keywords[-2:], block]
        # Keywords in a side column do not end the abstract.
        has_keywords = any(other.box.shared_width(box) > 0 or other.page < block.page for other in keywords)
        is_numbered = len(block.text) < 80 and block.lines[0][1].bold and phrases.NUMBERED.match(block.text)
        has_section |= bool(is_numbered) or phrases.section_name(block.text) in ("introduction", "other")
        is_by_label = label is not None and label.page == block.page
        gaps = (other.box.y0 - box.y1 for other in captions if other.page == block.page)
        yield [
            label is not None,
            is_after_label,
            has_section,
            has_keywords,
            is_after_label and not has_section and not has_keywords,
            _squashed((box.y0 - label.box.y0) / body.size) if label and is_by_label else 0,
            bool(label and is_by_label and box.shared_width(label.box) > 0),
            log1p(prose_characters / 300),
            paragraphs == 0,
            paragraphs == 1,
            *(passage == first for first in firsts),
            log1p(lengths[passage] / 100),
            1 / (1 + min((gap for gap in gaps if gap > -1), default=inf) / (10 * body.size) + 0.1),
        ]
        if index in prose:
            prose_characters += len(block.text)
            paragraphs += 1


def _block_features(block: Block, page: Page, body: Body) -> list[float]:
    """Return a block's shape, and the patterns that its wording fits."""
    head, box, section = block.text[:_HEAD_CHARACTERS], block.box, phrases.section_name(block.text)
    first, last = body.columns_of(box, page.number)
    return [
        log1p(len(block.text) / 30),
        log1p(block.text.count("\n")),
        box.width / max(body.right - body.left, 1),
        block.role == Role.TABLE,
        block.role == Role.FIGURE,
        first > 0,
        first != last,
        bool(body.gutters[page.number]),
        phrases.is_prose(block.text),
        phrases.ends_sentence(block.text),
        phrases.looks_like_names(head),
        *(section == name for name in ("abstract", "introduction", "acknowledgments", "references", "other")),
        *(bool(pattern.match(head)) for pattern in (phrases.ABSTRACT, phrases.KEYWORDS, phrases.CAPTION)),
        *(bool(pattern.match(head)) for pattern in (phrases.NUMBERED, phrases.VENUE_LINE, phrases.PART_LABEL)),
        *(bool(pattern.search(head)) for pattern in (phrases.NOTICE, phrases.AUTHOR_NOTE, phrases.AFFILIATION)),
        bool(phrases.ACKNOWLEDGING_LEAD.match(head)),
        head[0] in "*∗†‡§¶⋆",
    ]


def _type_features(line: Line, largest: Line, page: Page, body: Body) -> list[float]:
    """Return a line's type and its place on the page."""
    box, width, height = line.box, max(page.box.x1, 1), max(page.box.y1, 1)
    return [
        _ratio(line.size, body.size),
        _ratio(line.size, largest.size),
        body.is_body_size(line.size),
        line.size < 0.94 * body.size,
        line.size > 1.12 * body.size,
        line.size > 0.96 * largest.size,
        line.font == body.font,
        line.bold,
        line.italic,
        line.typewriter,
        line.upright,
        0 < line.lead < len(line.text) - 5,
        line.starts_raised,
        log1p(len(line.raised)),
        box.x0 / width,
        box.x1 / width,
        box.width / width,
        abs(box.x0 + box.x1 - body.left - body.right) < 3 * body.size,
        box.x1 < body.left or box.x0 > body.right,
        line.baseline / height,
        line.baseline < 0.09 * height,
        line.baseline > 0.91 * height,
        _squashed((line.baseline - largest.baseline) / body.size),
    ]


def _step_features(before: Line, line: Line) -> list[float]:
    """Return how a line's place and type differ from those of the line before it."""
    size = max(min(before.size, line.size), 1)
    return [
        _squashed((line.baseline - before.baseline) / size),
        _squashed(abs(line.box.x0 - before.box.x0) / size),
        _squashed((line.box.x1 - before.box.x1) / size),
        abs(line.baseline - before.baseline) < 0.5 * size,
        abs(line.size - before.size) < 0.03 * size,
        _ratio(line.size, before.size),
        line.font == before.font,
        line.bold == before.bold,
    ]


def _text_features(text: str, words: list[str]) -> list[float]:
    """Return a line's length, its punctuation, and its shares of names, common words and digits."""
    common, count = common_words(), max(len(words), 1)
    capitalized = [word for word in words if not word.islower()]
    rare = [word for word in capitalized if len(word) > 1 and word.lower() not in common]
    return [
        log1p(len(text)),
        len(text) < 6,
        len(capitalized) / count,
        len(rare) / count,
        log1p(len(rare)),
        sum(map(common.__contains__, words)) / count,
        sum(map(len, words)) / len(text),
        sum(map(str.isdigit, text)) / len(text),
        min(text.count(",") / count, 1),
        min(len(_INITIAL.findall(text)) / count, 1) if capitalized else 0,
        text.isupper(),
        text.isdecimal(),
        max(text) > "\u2e7f",
        text[0].islower(),
        text[0].isdigit(),
        *(text[-1] in marks for marks in (".。", ":", ",;", "-‐")),
        *(mark in text for mark in ("@", "/", ":", "(", "=")),
        bool(phrases.YEAR.search(text)),
    ]
