"""Find the end of the main text: its list of references, whatever the heading, or else its appendix."""

import re
from collections.abc import Iterator

from ps_tools.papers.structure.layout import FLOATS, Block, Label, Role
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import (
    ABSTRACT,
    NUMBERED,
    YEAR,
    is_prose,
    plain_words,
    section_name,
    without_emphasis,
)

_RUN_IN_REFERENCES = lazy(r"(?:- )?[*_]*(?:References|REFERENCES|Bibliography)[*_]*+[.:]?[*_]*+\s+(?=\[|1\.|[A-Z])")
_CITED_WORK = lazy(
    r"\b[A-Z]\.[ ,\n-]|arXiv|\bpp\.|\bpages\b|Proc|Conference|Journal|Press\b|et al|\bIn [A-Z_*]|\d[-–]\d|\d, \d|\bdoi\b"
)
_INITIALS = r"(?:[A-ZÀ-Þ]\.[ -]?){1,4}"
_NAME = r"(?:(?:van|von|de|der|del|da|di|la|le|dos) ){0,2}[´¨ˇ]?[A-ZÀ-Þ][^\s\d,.;:()\[\]]{1,30}"
# An entry starts with a label, or with an author as bibliographies write one.
_ENTRY = lazy(
    r"^(?:[-*] )?(?:(?P<label>\[[^\]\n]{1,14}\]|\(\d{1,3}\)|\d{1,3}[.)]?)\s*(?=[^\W\da-z]|[“\"´¨ˇ]|v[ao]n |de )"
    rf"|{_NAME}(?: {_NAME})?,? (?:{_INITIALS}|[A-Z]{{1,3}}[,. ])|{_INITIALS}\s?{_NAME}"
    rf"|{_NAME},? {_NAME}(?: {_INITIALS}| {_NAME}){{0,2}}(?:[,.]| and | \(|$))",
    re.MULTILINE,
)
# Sentences need these words and titles do without them, in English, German, French, Spanish and Portuguese.
_SENTENCE_WORDS = frozenset(
    b"we our is are was were this that these which it be been has have can they not also use uses used"
    b" wir ist sind wird dass nicht nous est sont que se es son nos".split()
)
_CONCLUSION = lazy(r"\d+\.?\s.*(?:conclu|discussion)", re.IGNORECASE)
_FIRST_APPENDIX = lazy(r"A\.?\s+[A-Z]")
_LOOK_AHEAD_CHARACTERS = 1500
_MAX_ENTRY_CHARACTERS = 700
_MAX_NOTE_BLOCKS = 40
_ROMAN = {"I": 1, "II": 2, "III": 3, "IV": 4, "V": 5, "VI": 6, "VII": 7, "VIII": 8, "IX": 9, "X": 10}


def find_end(blocks: list[Block], *, or_appendix: bool = True, headed: bool = False) -> int | None:
    """Return the index of the block where the references begin, or None.

    With `or_appendix`, the appendix ends a paper that has no references. With `headed`, only a list under a recognized
    heading counts.
    """
    total = sum(len(block.text) for block in blocks)
    length = prose_paragraphs = 0
    for index, block in enumerate(blocks):
        length += len(block.text)
        if block.label not in (Label.BODY, Label.ABSTRACT):
            continue
        is_heading = block.role == Role.HEADING and section_name(block.text) == "references"
        run_in = block.role == Role.PARAGRAPH and _RUN_IN_REFERENCES.match(block.text)
        if (is_heading or run_in) and _references_follow(blocks, index, is_likely=is_heading and length > 0.25 * total):
            return index
        if (
            prose_paragraphs > 2
            and not headed
            and _starts_a_list(blocks, index)
            and not _body_continues_after(blocks, index)
        ):
            return _start_of_list(blocks, index)
        if prose_paragraphs <= 2 and block.role == Role.PARAGRAPH and is_prose(block.text):
            prose_paragraphs += 1
    return _find_appendix(blocks, total) if or_appendix else None


def stray_entries(blocks: list[Block]) -> Iterator[Block]:
    """Yield the entries of each list of references that does not end the text, such as one between two tables."""
    is_in_list = False
    for index, block in enumerate(blocks):
        is_entry = block.role == Role.PARAGRAPH and _ENTRY.match(block.text) and YEAR.search(block.text)
        is_in_list = bool(is_entry) and (is_in_list or _starts_a_list(blocks, index)) and not _has_sentences(block.text)
        if is_in_list:
            yield block


def has_another_paper(later: list[Block]) -> bool:
    """Return whether an abstract and then an introduction follow the references."""
    abstract = next((index for index, block in enumerate(later) if ABSTRACT.match(block.text)), None)
    if abstract is None or "abstract" not in later[abstract].text[:12].lower():
        return False
    return any(_is_first_section(block) for block in later[abstract + 1 : abstract + 12])


def _find_appendix(blocks: list[Block], total: int) -> int | None:
    length = 0
    concluded = False
    for index, block in enumerate(blocks):
        if length > 0.15 * total and block.role == Role.HEADING:
            if section_name(block.text) == "appendix" or (concluded and _FIRST_APPENDIX.match(block.text)):
                return index
            concluded = concluded or bool(_CONCLUSION.match(block.text))
        length += len(block.text)
    return None


def _starts_a_list(blocks: list[Block], index: int) -> bool:
    """Return whether a list of references starts at `index`: entries with an author or a label, a year and no sentence."""
    block = blocks[index]
    first = (
        _ENTRY.match(block.text) if block.role not in (Role.CAPTION, Role.FIGURE, Role.VERBATIM, Role.TITLE) else None
    )
    if not first or len(block.text) < 20 or block.text.count("\t") > 2 * block.text.count("\n") + 4:
        return False
    if block.role == Role.HEADING and NUMBERED.match(block.text):
        return False
    entries = ""
    for following in blocks[index : index + 40]:
        if following.role in (Role.CAPTION, Role.FIGURE):
            continue
        if _has_sentences(following.text) or len(entries) > _LOOK_AHEAD_CHARACTERS or section_name(following.text):
            break
        entries += following.text[:_LOOK_AHEAD_CHARACTERS] + "\n"
    second = next((found.start() for found in _ENTRY.finditer(entries, len(block.text.partition("\n")[0]))), None)
    is_labelled = bool(first["label"])
    # The first entry itself must be one, or the list would start with the line above it.
    first_entry = block.text if not is_labelled else entries[: max(second or 0, len(block.text))]
    if not (YEAR.search(first_entry[:_MAX_ENTRY_CHARACTERS]) and (is_labelled or _CITED_WORK.search(first_entry))):
        return False
    min_entries = 2 if is_labelled and index + 6 > len(blocks) else 3
    years, starts = len(YEAR.findall(entries)), len(_ENTRY.findall(entries))
    cues = [cue for cue in _CITED_WORK.findall(entries) if cue != "et al"]
    return min(years, starts, len(cues)) >= min_entries and 30 * years < len(entries) < _MAX_ENTRY_CHARACTERS * years


def _has_sentences(text: str) -> bool:
    """Return whether a text is written in sentences, unlike a list of references."""
    words = plain_words(text[:_LOOK_AHEAD_CHARACTERS])
    sentence_words = sum(word in _SENTENCE_WORDS for word in words)
    if not YEAR.search(text):
        return is_prose(text, 25) or sentence_words > 1
    return sentence_words > 2 + 0.015 * len(words)


def _body_continues_after(blocks: list[Block], index: int) -> bool:
    """Return whether the body goes on after the citations at `index`.

    Citations in footnotes, or in the middle of the numbered sections, do not end the paper.
    """
    for block in blocks[index + 1 : index + _MAX_NOTE_BLOCKS]:
        if block.role == Role.HEADING or section_name(block.text[: block.lead].strip()):
            break
        if block.role == Role.PARAGRAPH and block.size > 1.05 * blocks[index].size and is_prose(block.text):
            return True
    before = next((number for block in blocks[index::-1] if (number := _section_number(block))), 0)
    after = next((number for block in blocks[index + 1 :] if (number := _section_number(block))), 0)
    return bool(before) and after in (before, before + 1)


def _section_number(block: Block) -> int:
    """Return a heading's top-level section number, or 0 if it has none."""
    found = re.match(r"(\d{1,2})[.\s]|([IVX]{1,4})\.\s", block.text) if block.role == Role.HEADING else None
    if not found or YEAR.search(block.text) or "," in block.text:
        return 0
    return int(found[1]) if found[1] else _ROMAN.get(found[2], 0)


def _start_of_list(blocks: list[Block], index: int) -> int:
    """Return the index at which a list of references really starts, given that of its first recognized entry.

    A list may start with notes on the authors, or with an entry that has no year, and may have any heading.
    """
    first = blocks[index]
    while first.page and abs(blocks[index - 1].size - first.size) < 0.03 * first.size and index > 1:
        before = blocks[index - 1]
        is_labelled = bool(before.lines) and (before.lines[0][1].starts_raised or before.text[0] in "*∗†‡[")
        if not is_labelled or before.page < first.page - 1 or 2 * first.size < blocks[index].box.y0 - before.box.y1:
            break
        index -= 1
    return index - 1 if _is_list_heading(blocks[index - 1], first) else index


def _is_list_heading(block: Block, first_entry: Block) -> bool:
    is_label = len(block.text) < 50 and not block.text.endswith(".") and block.role != Role.CAPTION
    return (block.role == Role.HEADING and section_name(block.text) != "other") or (
        is_label and block.page == first_entry.page and block.text.replace(" ", "").isalpha()
    )


def text_from(blocks: list[Block], index: int) -> str:
    """Return about a page of text from the block at `index` on, without the floats that hold no year."""
    text = ""
    for block in blocks[index : index + 200]:
        if block.role not in FLOATS or YEAR.search(block.text):
            text += block.text[:_LOOK_AHEAD_CHARACTERS] + "\n"
        if len(text) > _LOOK_AHEAD_CHARACTERS:
            break
    return text


def _is_reference_list(text: str, min_entries: int) -> bool:
    """Return whether a text has the years and the bibliographic wording of `min_entries` references."""
    return len(YEAR.findall(text)) >= min_entries and len(_CITED_WORK.findall(text)) >= min_entries


def _references_follow(blocks: list[Block], index: int, is_likely: bool) -> bool:
    """Return whether a list of references follows the label "References" at `index`.

    A table's column, a figure's label or a line of the contents may read the same. `is_likely` says that it is a
    heading, and not early in the paper.
    """
    ahead = text_from(blocks, index)
    heading = blocks[index]
    if heading.role != Role.HEADING:
        return _is_reference_list(ahead, 1) if "REFERENCES" in ahead[:16] else _is_reference_list(ahead[:500], 2)
    if index + 1 == len(blocks):
        return is_likely
    after = blocks[index + 1]
    if after.role != Role.HEADING and _ENTRY.match(after.text) and YEAR.search(after.text):
        is_entry = not _has_sentences(after.text) and after.role != Role.TABLE and bool(_CITED_WORK.search(after.text))
        if is_entry and any(is_prose(block.text, 40) for block in blocks[max(0, index - 30) : index]):
            return True
    if NUMBERED.match(heading.text) and heading.text.lower().endswith("literature"):
        return False
    has_sections = any(map(_is_first_section, blocks[index + 1 : index + 12]))
    if not is_likely:
        return _is_reference_list(ahead, 3) and after.role != Role.HEADING and not has_sections
    if without_emphasis(heading.text).lower().rstrip(".:").endswith(("reference", "literature")):
        return after.role != Role.TABLE and _is_reference_list(ahead[:700], 3)
    if after.role == Role.TABLE and not YEAR.search(after.text):
        return _is_reference_list(ahead, 3)
    # A section about references is written in sentences.
    if (
        is_prose(after.text, 20)
        and not YEAR.search(ahead[:600])
        and _has_sentences(ahead[:600])
        and not _ENTRY.match(after.text)
    ):
        return False
    return index > 40 or not has_sections


def _is_first_section(block: Block) -> bool:
    return block.role == Role.HEADING and (
        section_name(block.text) == "introduction" or bool(re.match(r"(1|I)\.?\s", block.text))
    )
