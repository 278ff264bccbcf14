"""Reduce a draft to what its author wrote, without what typesetting decides: line breaks, and where floats and notes fall."""

import re
from collections.abc import Iterator
from itertools import groupby

from ps_tools.papers.identity.author_fields import Authors
from ps_tools.papers.identity.detector import MASKS, TRACES, Clue, identity_spans
from ps_tools.papers.marks import is_clean, without_outdated
from ps_tools.papers.rules.acknowledgments import acknowledgment_cuts
from ps_tools.papers.rules.back_matter import bibliography_of
from ps_tools.papers.rules.removal import Removal
from ps_tools.papers.structure.layout import Block, Label, Role
from ps_tools.papers.structure.markdown_reading import read_markdown
from ps_tools.papers.structure.markdown_writing import with_masks
from ps_tools.papers.structure.measures import Body
from ps_tools.papers.structure.mending import Dehyphenator, mend_accents, spell_out
from ps_tools.papers.structure.opening import KEPT
from ps_tools.papers.structure.phrases import ABSTRACT, CAPTION, NUMBERED, fold, is_prose, section_name
from ps_tools.papers.structure.sentences import split_sentences
from ps_tools.papers.whole import read_whole
from ps_tools.records.fields import Record

HEADING, SENTENCE, FLOATING = "heading", "sentence", "floating"
_MASKED = (Clue.EMAIL, Clue.LINK, Clue.ANY_NAME, Clue.AFFILIATION, *TRACES)
_DROPPED = (Clue.THANKS, Clue.GRANT, Clue.ORIGIN)
_BEFORE_A_NOTE_MARK = re.compile(r"(?:[^\W\d]{3}|[.,;:?”])$")
# In type sizes: how near to each other the parts of a float stand.
_WITHIN_A_FLOAT, _WITHIN_AN_ALGORITHM = 2.5, 0.9


def with_outline(record: Record) -> Record:
    """Return the `outline` of a record's PDF or source, appendix included, unless the file has changed since it was read."""
    record = without_outdated(record)
    removal = read_whole(record) if is_clean(record, "text") else None
    if not removal or not removal.body:
        return {}
    entries = [block for block in bibliography_of(removal.later) if block.role not in (Role.TABLE, Role.FOOTNOTE)]
    return {
        "outline": list(_units(removal, removal.body, set(entries))),
        "cited": fold(" ".join(each.text for each in entries)),
    }


def text_outline(text: str) -> list[tuple[str, str]]:
    """Return the outline of an anonymized text."""
    units: list[tuple[str, str]] = []
    for block in read_markdown(text)[0]:
        if block.role == Role.HEADING and block.level <= 3:
            units.append((HEADING, block.text))
        else:
            units += [(SENTENCE, part.strip()) for part in split_sentences(" ".join(block.text.split()))]
    return units


def _units(removal: Removal, body: Body, bibliography: set[Block]) -> Iterator[tuple[str, str]]:
    """Yield a PDF's headings, sentences, and rows and sentences of floats and notes, each with its kind and with names masked."""
    blocks = [block for block in (*removal.blocks, *removal.later) if block not in bibliography]
    # A float may fall above the title.
    blocks = [block for block in blocks if block.label in KEPT or CAPTION.match(block.text)]
    left_out = {cut.block for cut in acknowledgment_cuts(blocks)}
    floating = _floating(blocks, body)
    blocks = [block for block in blocks if block not in left_out and block.role != Role.FIGURE]
    texts = {block: mend_accents(spell_out(_without_note_marks(block))) for block in blocks}
    joiner, known = Dehyphenator("\n\n".join(texts.values())), Authors(removal.names, removal.places)

    def parts(kind: str, text: str) -> Iterator[tuple[str, str]]:
        for sentence in split_sentences(joiner.join(text)):
            if not any(identity_spans(sentence, _DROPPED)):
                masks = [(start, end, MASKS[clue]) for start, end, clue in identity_spans(sentence, _MASKED, known)]
                yield kind, with_masks(sentence, masks).strip()

    def is_break(block: Block) -> bool:
        return block.role == Role.TITLE or (block not in floating and _is_section(block, body))

    # A paragraph may be split anywhere, so the text between two headings is divided into sentences as one.
    for is_heading, run in groupby(blocks, is_break):
        between = list(run)
        for block in between if is_heading else ():
            yield (
                SENTENCE if block.role == Role.TITLE else HEADING,
                " ".join(text for _, text in parts("", texts[block])),
            )
        if not is_heading:
            flowing = "\n".join(texts[block] for block in between if block not in floating)
            label = ABSTRACT.match(flowing) if between[0].label == Label.ABSTRACT else None
            yield from parts(SENTENCE, flowing[label.end() if label else 0 :])
            for block in (block for block in between if block in floating):
                for text in texts[block].split("\n") if block.role == Role.TABLE else [texts[block]]:
                    yield from parts(FLOATING, text)


def _is_section(block: Block, body: Body) -> bool:
    """Return whether a block is surely a heading. A bold cell or a paragraph's lead may pass for one on some pages."""
    is_marked = NUMBERED.match(block.text) or section_name(block.text) or block.size > 1.05 * body.size
    return block.role == Role.HEADING and bool(is_marked)


def _floating(blocks: list[Block], body: Body) -> set[Block]:
    """Return the footnotes, the captions, and the tables, scraps and lines of an algorithm that stand by a caption."""
    found = {block for block in blocks if block.role == Role.FOOTNOTE or CAPTION.match(block.text)}
    for _, on_page in groupby(sorted(blocks, key=lambda block: block.page), lambda block: block.page):
        others = [block for block in on_page if block.label == Label.BODY and not _is_section(block, body)]
        for caption in [block for block in others if block.role == Role.CAPTION]:
            is_algorithm, waiting = caption.text.startswith(("Alg", "List")), [caption]
            reach = body.size * (_WITHIN_AN_ALGORITHM if is_algorithm else _WITHIN_A_FLOAT)
            while waiting:
                area = waiting.pop().box.grown(reach, reach)
                parts = [block for block in others if block not in found and area.overlaps(block.box)]
                waiting += [block for block in parts if is_algorithm or not _reads_on(block, body)]
                found.update(waiting)
    return found


def _reads_on(block: Block, body: Body) -> bool:
    """Return whether a block is running text, a formula in it, or a paragraph's last words."""
    text = block.text
    is_text = is_prose(text, 4) or "=" in text or (text[0].islower() and text.endswith("."))
    return block.role == Role.PARAGRAPH and body.is_body_size(block.size) and is_text


def _without_note_marks(block: Block) -> str:
    """Return a block's text without the numbers of footnotes, which change when one is added."""
    marks = []
    for offset, line in block.lines:
        for start, end in line.raised:
            first, last = offset + max(start, 0), offset + min(end, len(line.text))
            is_mark = _BEFORE_A_NOTE_MARK.search(block.text, max(0, first - 3), first) or not first
            if is_mark and block.text[first:last].strip().isdecimal():
                marks.append((first, first + len(block.text[first:last].rstrip()), ""))
    return with_masks(block.text, marks)
