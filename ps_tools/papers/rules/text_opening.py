"""Find the front matter and the start of the body in a text, which has no type or places for the line model to go by."""

from collections.abc import Iterator

from ps_tools.papers.identity.funding import is_thanks
from ps_tools.papers.identity.links import EMAIL
from ps_tools.papers.structure.layout import FLOATS, Block, Cut, Kind, Role
from ps_tools.papers.structure.phrases import (
    ABSTRACT,
    AFFILIATION,
    AUTHOR_NOTE,
    BULLET,
    IS_WITH,
    KEYWORDS,
    NOTICE,
    NUMBERED,
    PART_LABEL,
    VENUE_LINE,
    ends_sentence,
    is_prose,
    looks_like_names,
    section_name,
    without_emphasis,
)
from ps_tools.papers.structure.words import is_common

# How far into markdown, which has no pages, the title page is taken to reach.
_TITLE_PAGE_CHARACTERS = 6000
_MAX_PROSE_CHARACTERS_BEFORE_ABSTRACT = 2000


def _front_matter_kind(block: Block) -> Kind | None:
    """Return the kind of cut for a title-page block that is an address, an author's note or a notice, or else None."""
    text = without_emphasis(block.text)
    if block.role in (Role.TITLE, Role.CAPTION) or len(text) > 1200 or KEYWORDS.match(text):
        return None
    if block.role in (Role.HEADING, Role.FIGURE, Role.TABLE):
        if NOTICE.search(text):
            return Kind.NOTICE
        # A numbered address is set like a numbered heading.
        is_address = block.role == Role.HEADING and text.count(",") > 1 and AFFILIATION.search(text)
        return Kind.AUTHORS if EMAIL.search(text) or is_address else None
    is_short, runs_on = len(text) < 400, is_prose(text, 6)
    # In a long paragraph, only the opening can tell.
    if not is_short and is_prose(text, 40):
        text = text[:100]
    notice = NOTICE.search(text)
    if (VENUE_LINE.match(text) and is_short) or (notice and (notice.start() < 12 or not is_prose(block.text, 40))):
        return Kind.NOTICE
    if (note := AUTHOR_NOTE.search(text)) and (note.start() < 12 or (is_short and not runs_on)):
        return Kind.FOOTNOTE
    is_institution = (
        AFFILIATION.search(text) and not BULLET.match(text) and not text.endswith(":") and not is_thanks(text)
    )
    return Kind.AUTHORS if is_short and not runs_on and (EMAIL.search(text) or is_institution) else None


def text_front_cuts(blocks: list[Block], start: Block | None) -> Iterator[Cut]:
    """Yield cuts for everything before the body but the title and captions, and for authors' notes soon after."""
    in_front = start is not None
    length = 0
    for block in blocks:
        in_front = in_front and block is not start
        if in_front and block.role not in (Role.TITLE, Role.CAPTION):
            yield Cut.whole(_kind_in_front(block), block)
        elif length < _TITLE_PAGE_CHARACTERS and block is not start and (kind := _front_matter_kind(block)):
            yield Cut.whole(kind, block)
        elif start is None and length < 500 and block.role != Role.TITLE and looks_like_names(block.text):
            yield Cut.whole(Kind.AUTHORS, block)
        if not in_front:
            length += len(block.text)


def _kind_in_front(block: Block) -> Kind:
    return Kind.NOTICE if VENUE_LINE.match(without_emphasis(block.text)) else Kind.AUTHORS


def find_body_start(blocks: list[Block]) -> Block | None:
    """Return the block where the body starts: the abstract's label or, failing that, the first section or prose."""
    early: list[Block] = []
    length = 0
    for block in blocks:
        if block.page > blocks[0].page + 1 or (not block.page and length > 2 * _TITLE_PAGE_CHARACTERS):
            break
        if block.role not in (Role.TITLE, *FLOATS):
            early.append(block)
        length += len(block.text)
    prose_length = 0
    for block in early:
        if ABSTRACT.match(block.text) and (len(block.text) < 25 or is_prose(block.text, 8)):
            return block
        # Whatever comes before the abstract goes, so a label that follows pages of text is none.
        if is_prose(block.text, 30) and not _is_note(block.text):
            prose_length += len(block.text)
        if section_name(block.text) == "introduction" or prose_length > _MAX_PROSE_CHARACTERS_BEFORE_ABSTRACT:
            break
    for block in early:
        is_section = block.role == Role.HEADING and (section_name(block.text) or _is_numbered(block.text))
        if is_section and not AFFILIATION.search(block.text) and not looks_like_names(block.text):
            return block
        if block.role == Role.PARAGRAPH and _is_opening_text(block):
            return block
    return None


def _is_numbered(heading: str) -> bool:
    """Return whether a heading starts with a section number. A letter with a full stop may be an author's initial."""
    number = NUMBERED.match(heading)
    return bool(number) and (heading[0].isdigit() or all(map(is_common, heading.split()[1:3])))


def _is_opening_text(block: Block) -> bool:
    """Return whether a paragraph reads like the start of the body, and not like a byline or a note."""
    text = block.text
    if PART_LABEL.match(text) and is_prose(text, 6) and ends_sentence(text):
        return True
    is_byline = len(text) < 300 and AFFILIATION.search(text) and (IS_WITH.search(text) or not ends_sentence(text))
    # On a page, a short sentence this early is a warning or a dedication. Markdown has no such habit.
    min_words = 8 if not block.page and ends_sentence(text) else 18
    return (
        (is_prose(text, min_words) or _is_prose_in_capitals(text))
        and not is_byline
        and not _is_note(text[:120] if len(text) > 400 else text)
    )


def _is_prose_in_capitals(text: str) -> bool:
    words = text.split()[:60]
    is_sentence = text.isupper() and len(words) >= 8 and text.endswith(".") and not AFFILIATION.search(text)
    return is_sentence and sum(is_common(word.strip(".,")) for word in words) > 0.7 * len(words)


def _is_note(text: str) -> bool:
    """Return whether a text holds an e-mail address, an author's note, a publisher's notice or thanks."""
    return any(pattern.search(text) for pattern in (EMAIL, AUTHOR_NOTE, NOTICE)) or is_thanks(text)
