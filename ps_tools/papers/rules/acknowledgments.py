"""Find sections and closing paragraphs of thanks, funding and authors' contributions."""

from collections import Counter
from collections.abc import Iterator

from ps_tools.papers.identity.funding import may_be_thanks
from ps_tools.papers.identity.people import names_in
from ps_tools.papers.rules.references import text_from
from ps_tools.papers.structure.layout import FLOATS, Block, Cut, Kind, Role
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import ACKNOWLEDGING_LEAD, NUMBERED, is_prose, section_name, without_emphasis
from ps_tools.papers.structure.sentences import sentence_spans
from ps_tools.papers.structure.words import is_common

_ROLES_OF_AUTHORS = lazy(r"\b[A-Z]\.?[A-Z]\.? (?:and|led|wrote|conceived|designed|proposed)|\bwrote\b|\badvised\b")
_ABOUT_AUTHORS = lazy(r"(?i:\bauthors?\b|\binterests?\b|\bnone\b|contribut|\bwrote\b|writing)|\b[A-Z]\.\s?[A-Z]\.")
# The other names may also head a part of the paper's argument.
_UNAMBIGUOUS_HEADING = lazy(r"(?i)knowle|dank|remerc|agradec|ringraz|author|interest")
_CAPITAL_WITHIN = lazy(r"[a-z,]\s[A-Z][A-Za-z]")
_PERSON = lazy(r"\b(?:(?:Dr|Prof)\.|[A-Z]\.)\s([A-ZÀ-Þ][a-zà-ÿ]{2,})")
_CLOSING_PARAGRAPHS = 3
_MAX_EARLY_PARAGRAPHS = 3
# A block is late in the paper once this share of the text has gone before it.
_LATE_SHARE = 0.6
_MIN_PEOPLE_IN_A_LIST = 6


def acknowledgment_cuts(blocks: list[Block]) -> Iterator[Cut]:
    """Yield cuts for acknowledgments that start with a heading or an inline label, and for late lists of people."""
    total = sum(len(block.text) for block in blocks)
    length = 0
    opener: Block | None = None
    paragraphs_left = 0
    is_first = False
    for index, block in enumerate(blocks):
        is_late = length > _LATE_SHARE * total
        length += len(block.text)
        if _opens_acknowledgments(blocks, index, is_late):
            opener = block
            is_first = block.role == Role.HEADING or len(block.text) < 30
            # Near the end they may run for pages. Earlier, a missed heading must not cost the paper's body.
            if is_late:
                paragraphs_left = len(blocks)
            elif is_first:
                paragraphs_left = _MAX_EARLY_PARAGRAPHS
            else:
                paragraphs_left = 0
            yield Cut.whole(Kind.ACKNOWLEDGMENTS, block)
        elif is_late and block.role in (Role.PARAGRAPH, Role.TABLE) and _lists_people(block.text, 0.6):
            yield Cut.whole(Kind.ACKNOWLEDGMENTS, block)
        elif opener and block.role != Role.FOOTNOTE and not _is_float(block):
            # The next heading may have been missed. Under a heading of thanks, it takes two paragraphs to show that.
            ahead = blocks[index : index + (2 if opener.role == Role.HEADING else 1)]
            is_body = not is_first and all(map(_is_body_paragraph, ahead)) and index + 1 < len(blocks)
            if not paragraphs_left or _ends_acknowledgments(opener, block) or is_body:
                opener = None
            else:
                paragraphs_left -= 1
                is_first = False
                yield Cut.whole(Kind.ACKNOWLEDGMENTS, block)


def closing_cuts(blocks: list[Block], cuts: list[Cut]) -> list[Cut]:
    """Return cuts for thanks that stand without a heading in the last paragraphs. There a weak sign is enough."""
    removed = {
        cut.block for cut in cuts if cut.end - cut.start == len(cut.block.text) and cut.kind != Kind.ACKNOWLEDGMENTS
    }
    first_thanks: dict[Block, int] = {}
    for cut in cuts:
        if cut.kind == Kind.ACKNOWLEDGMENTS:
            first_thanks[cut.block] = min(cut.start, first_thanks.get(cut.block, cut.start))
    ends = [index for index, block in enumerate(blocks) if block.role == Role.HEADING and _starts_an_appendix(block)]
    new_cuts = []
    for end in [*ends[:1], len(blocks)]:
        paragraphs = [block for block in blocks[:end] if block.role == Role.PARAGRAPH and block not in removed]
        body_paragraphs = 0
        for block in reversed(paragraphs[1:]):
            weak_starts = (start for start, stop in sentence_spans(block) if may_be_thanks(block.text[start:stop]))
            start = min(first_thanks.get(block, len(block.text)), next(weak_starts, len(block.text)))
            if start < len(block.text):
                for earlier, stop in reversed(list(sentence_spans(block))):
                    # People are thanked in many words, but always by name.
                    if stop == start and _names_a_person(block.text[earlier:stop]):
                        start = earlier
                if not (body_paragraphs and _is_body_paragraph(Block(block.text[start:]))):
                    new_cuts.append(Cut(Kind.ACKNOWLEDGMENTS, block, start, len(block.text)))
            if start > 0 and is_prose(block.text):
                body_paragraphs += 1
            if body_paragraphs >= _CLOSING_PARAGRAPHS:
                break
    return new_cuts


def emptied_sections(blocks: list[Block], cuts: list[Cut]) -> list[Cut]:
    """Return cuts for what other cuts leave alone: a paragraph's inline label, or a late heading with no text left."""
    cut_length: Counter[Block] = Counter()
    last_cut: dict[Block, Cut] = {}
    for cut in sorted(cuts, key=lambda cut: cut.start):
        covered = last_cut[cut.block].end if cut.block in last_cut else 0
        cut_length[cut.block] += max(0, cut.end - max(cut.start, covered))
        last_cut[cut.block] = cut if cut.end > covered else last_cut.get(cut.block, cut)
    new_cuts: list[Cut] = []
    for block, cut in last_cut.items():
        lead = block.text[: len(block.text) - cut_length[block]]
        is_lead = cut.end == len(block.text) and lead.strip(" \t\n*_").endswith((".", ":")) and len(lead.split()) <= 4
        if (
            block.role == Role.PARAGRAPH
            and is_lead
            and (block.lead or lead.startswith(("*", "_")) or len(lead.split()) < 3)
        ):
            new_cuts.append(Cut.whole(cut.kind, block))
            cut_length[block] = len(block.text)
    total = sum(len(block.text) for block in blocks)
    length = 0
    emptied = None
    heads_nothing = False
    for block in reversed(blocks):
        length += len(block.text)
        if length > 0.2 * total:
            break
        is_removed = cut_length[block] >= len(block.text)
        if block.role == Role.HEADING:
            is_empty = emptied or (emptied is None and heads_nothing and not NUMBERED.match(block.text))
            if is_empty and not is_removed:
                new_cuts.append(Cut.whole(Kind.ACKNOWLEDGMENTS, block))
            emptied, heads_nothing = None, is_removed or bool(is_empty)
        elif block.role == Role.PARAGRAPH or (block.role == Role.TABLE and is_removed):
            emptied = emptied is not False and is_removed
        else:
            heads_nothing = False
    return new_cuts


def _lists_people(text: str, least_share: float) -> bool:
    """Return whether people's names make up this share of a text. A team's report ends with them, under any heading."""
    if text.count(" ") < _MIN_PEOPLE_IN_A_LIST or is_prose(text):
        return False
    names = [name for row in text[:3000].split("\n") for name in names_in(row) if name.istitle()]
    people = [name for name in names if not is_common(name.split()[-1])]
    return (
        len(people) >= _MIN_PEOPLE_IN_A_LIST
        and sum(map(len, names)) > least_share * len(text[:3000])
        and 2 * len(people) > len(names)
    )


def _names_a_person(sentence: str) -> bool:
    return "kindly" in sentence or any(not is_common(surname) for surname in _PERSON.findall(sentence))


def _starts_an_appendix(heading: Block) -> bool:
    return section_name(heading.text) == "appendix"


def _is_float(block: Block) -> bool:
    # A list of contributors in columns has the shape of a table, but no figures in it.
    return block.role in FLOATS and (block.role != Role.TABLE or any(map(str.isdigit, block.text)))


def _is_body_paragraph(block: Block) -> bool:
    """Return whether a paragraph is long and says nothing of people or money, like those of the body."""
    text = block.text
    has_names = len(_CAPITAL_WITHIN.findall(text)) > 0.1 * text.count(" ")
    return (
        is_prose(text, 35)
        and not has_names
        and not _ABOUT_AUTHORS.search(text)
        and not may_be_thanks(text, anywhere=True)
    )


def _opens_acknowledgments(blocks: list[Block], index: int, is_late: bool) -> bool:
    """Return whether the block at `index` is the heading or the inline label of acknowledgments."""
    block = blocks[index]
    if block.role == Role.HEADING:
        if section_name(block.text) == "acknowledgments":
            if block.page and not is_late and block.text.lower() in ("authors", "affiliations", "funding"):
                return False  # more likely a table's column
            if not _UNAMBIGUOUS_HEADING.search(block.text) and any(
                map(_is_body_paragraph, blocks[index + 1 : index + 2])
            ):
                return False
            return is_late or not NUMBERED.match(block.text) or "knowledg" in block.text.lower()
        if not (is_late and without_emphasis(block.text).lower().endswith(("contributions", "team", "credits"))):
            return False
        ahead = text_from(blocks, index)
        return bool(_ROLES_OF_AUTHORS.search(ahead)) or _lists_people(ahead, 0.3)
    lead = ACKNOWLEDGING_LEAD.match(block.text) if block.role in (Role.PARAGRAPH, Role.FOOTNOTE) else None
    if not lead or _UNAMBIGUOUS_HEADING.search(lead[0]):
        return bool(lead)
    is_set_off = not lead[0].endswith(" ") or lead[0].rstrip().endswith(("*", "_")) or 0 < block.lead <= lead.end() + 1
    if is_set_off and (is_late or block.role == Role.FOOTNOTE) and not _is_body_paragraph(block):
        return True
    return may_be_thanks(block.text[lead.end() :], anywhere=True)


def _ends_acknowledgments(opener: Block, block: Block) -> bool:
    """Return whether `block` is past the end of the acknowledgments that `opener` started."""
    if block.role == Role.HEADING:
        is_minor = opener.role == Role.HEADING and (block.size < 0.95 * opener.size or block.level > opener.level)
        return not is_minor or bool(section_name(block.text))
    lead = block.text[: block.lead + 3].rpartition(" ")[0] if block.page else block.text.partition(".")[0]
    return opener.role == Role.FOOTNOTE or section_name(lead) == "other"
