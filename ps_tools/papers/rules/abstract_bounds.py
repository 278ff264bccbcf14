"""Where a paper's body starts, which is usually with its abstract, and where that abstract ends."""

from ps_tools.papers.rules.sentences import EMAIL
from ps_tools.papers.rules.thanks import is_thanks
from ps_tools.papers.structure.layout import FLOATS, Block, Role
from ps_tools.papers.structure.markdown_writing import RULE
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import (
    ABSTRACT,
    AFFILIATION,
    AUTHOR_NOTE,
    IS_WITH,
    KEYWORDS,
    NOTICE,
    NUMBERED,
    ends_sentence,
    is_prose,
    looks_like_names,
    section_name,
)
from ps_tools.papers.structure.words import is_common

# How far into markdown, which has no pages, the title page is taken to reach.
TITLE_PAGE_CHARACTERS = 6000
_MAX_PROSE_CHARACTERS_BEFORE_ABSTRACT = 2000
_PART_NAMES = (
    r"background|importance|context|objectives?|purpose|aims?|motivation|rationale|(?:study )?design|setting|participants"
    r"|patients|interventions?|exposures?|(?:main )?outcomes?|(?:materials and )?methods?|methodology|(?:principal )?findings"
    r"|results|conclusions?|interpretation|significance|trial registration"
)
# Medical journals label each part of an abstract.
_PART_LABEL = lazy(
    rf"(?=[A-Z])(?i:(?:{_PART_NAMES})(?:(?:,? and |, |/)[a-z ]{{3,20}}){{0,3}}?)(?:[:.]\s|[:.]?$|(?<=[A-Z])\s(?=[A-Z][a-z ]))"
)


def find_body_start(blocks: list[Block]) -> Block | None:
    """Return the block where the body starts: the abstract's label or, failing that, the first section or prose."""
    early: list[Block] = []
    length = 0
    for block in blocks:
        if block.page > blocks[0].page + 1 or (not block.page and length > 2 * TITLE_PAGE_CHARACTERS):
            break
        if block.role not in (Role.TITLE, *FLOATS):
            early.append(block)
        length += len(block.text)
    prose_length = 0
    for block in early:
        if ABSTRACT.match(block.text) and (len(block.text) < 25 or is_prose(block.text, 8)):
            return block
        # Whatever comes before the abstract goes, so a label that follows pages of text is none.
        if is_prose(block.text, 30) and not is_note(block.text):
            prose_length += len(block.text)
        if section_name(block.text) == "introduction" or prose_length > _MAX_PROSE_CHARACTERS_BEFORE_ABSTRACT:
            break
    for block in early:
        is_section = block.role == Role.HEADING and (section_name(block.text) or is_numbered(block.text))
        if is_section and not AFFILIATION.search(block.text) and not looks_like_names(block.text):
            return block
        if block.role == Role.PARAGRAPH and _is_opening_text(block):
            return block
    return None


def is_numbered(heading: str) -> bool:
    """Return whether a heading starts with a section number. A letter with a full stop may be an author's initial."""
    number = NUMBERED.match(heading)
    return bool(number) and (heading[0].isdigit() or all(map(is_common, heading.split()[1:3])))


def find_abstract_end(blocks: list[Block], start: Block | None) -> Block | None:
    """Return the first block after the abstract.

    On a page, the abstract ends where the type or the width changes. The labels of a structured abstract get the role
    of paragraphs on the way.
    """
    if start not in blocks or (start.role == Role.HEADING and section_name(start.text) != "abstract"):
        return None
    first = blocks.index(start)
    last = None
    parts: list[str] = []
    for block in blocks[first : first + 40]:
        part = _PART_LABEL.match(block.text) if block.lines and (parts or last is None) else None
        if part and (name := part[0].lower()[:6]) not in parts and (name == "trial " or parts[-1:] != ["conclu"]):
            # Its parts' labels may be set as headings are.
            parts.append(name)
            block.role = Role.PARAGRAPH
            if last is None and part.end() < len(block.text):
                last = block
            continue
        if block.text == RULE or (last and (part or block.role == Role.HEADING)):
            return block
        if block.role != Role.PARAGRAPH or section_name(block.text) or not block.lines:
            continue
        if last and (
            KEYWORDS.match(block.text) or ABSTRACT.match(block.text) or not _is_set_alike(last, block, bool(parts))
        ):
            return block
        if last is None or "\n" in block.text:
            last = block
    return None


def _is_set_alike(first: Block, second: Block, is_structured: bool) -> bool:
    """Return whether two paragraphs have the same type and width. The second may be in the next column."""
    if abs(first.size - second.size) > 0.04 * first.size:
        return False
    first_styles, second_styles = (
        {(line.font, line.bold, line.italic) for _, line in block.lines} for block in (first, second)
    )
    if first_styles.isdisjoint(second_styles) and not any(line.typewriter for _, line in second.lines):
        return False
    if "\n" not in first.text or is_structured:
        return True
    slack = 1.2 * first.size + 0.06 * first.box.width
    if "\n" not in second.text:
        # A lone line that is no sentence is a date, a code or a list of topics.
        return second.box.width < first.box.width + slack and (
            ends_sentence(second.text) or not ends_sentence(first.text)
        )
    return (
        min(abs(one - other) for one in _longest_line_widths(first) for other in _longest_line_widths(second)) < slack
    )


def _longest_line_widths(paragraph: Block) -> list[float]:
    """Return the widths of a paragraph's two longest lines, since one may stick out. Of two lines, return one."""
    ends = sorted(line.box.x1 - paragraph.box.x0 for _, line in paragraph.lines)
    return ends[-2:] if paragraph.text.count("\n") > 1 else ends[-1:]


def _is_opening_text(block: Block) -> bool:
    """Return whether a paragraph reads like the start of the body, and not like a byline or a note."""
    text = block.text
    if _PART_LABEL.match(text) and is_prose(text, 6) and ends_sentence(text):
        return True
    is_byline = len(text) < 300 and AFFILIATION.search(text) and (IS_WITH.search(text) or not ends_sentence(text))
    # On a page, a short sentence this early is a warning or a dedication. Markdown has no such habit.
    min_words = 8 if not block.page and ends_sentence(text) else 18
    return (
        (is_prose(text, min_words) or _is_prose_in_capitals(text))
        and not is_byline
        and not is_note(text[:120] if len(text) > 400 else text)
    )


def _is_prose_in_capitals(text: str) -> bool:
    words = text.split()[:60]
    is_sentence = text.isupper() and len(words) >= 8 and text.endswith(".") and not AFFILIATION.search(text)
    return is_sentence and sum(is_common(word.strip(".,")) for word in words) > 0.7 * len(words)


def is_note(text: str) -> bool:
    """Return whether a text holds an e-mail address, an author's note, a publisher's notice or thanks."""
    return any(pattern.search(text) for pattern in (EMAIL, AUTHOR_NOTE, NOTICE)) or is_thanks(text)
