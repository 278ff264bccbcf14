"""Write the text view, which is what is left of the blocks as markdown, and read its title and abstract back."""

import re
from collections import defaultdict
from collections.abc import Iterable

from ps_tools.papers.structure.layout import Block, Cut, Role
from ps_tools.papers.structure.mending import Dehyphenator, mend_accents, spell_out
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import ABSTRACT, BULLET, KEYWORDS, section_name

_HEADING = lazy(r"^#{1,6} +(.*)$", re.MULTILINE)
_WORD = lazy(r"\w")
RULE = "* * *"
# How far into a text view the title and the abstract are looked for.
_FRONT_CHARACTERS = 30_000


def write_markdown(
    blocks: list[Block], cuts: list[Cut], start: Block | None, after_abstract: Block | None = None
) -> str:
    """Return the blocks as markdown, without the cuts and the labels of figures.

    `start` is where the body begins. It gets an Abstract heading if it has none. Where no heading ends the abstract, a
    rule before `after_abstract` does.
    """
    cuts_of: dict[Block, list[Cut]] = defaultdict(list)
    for cut in cuts:
        cuts_of[cut.block].append(cut)
    kept = [
        (block, mend_accents(spell_out(remaining_text(block, cuts_of[block]))))
        for block in blocks
        if block.role != Role.FIGURE
    ]
    dehyphenator = Dehyphenator("\n\n".join(text for _, text in kept))
    has_title = any(block.role == Role.TITLE for block in blocks)
    parts = []
    is_rule_due = False
    for block, text in kept:
        is_rule_due = is_rule_due or block is after_abstract
        if not _WORD.search(text):
            continue
        if is_rule_due and block.role != Role.HEADING:
            parts.append(RULE)
        is_rule_due = False
        if block is start and block.role == Role.HEADING and section_name(text) == "abstract" and text[1:2] == " ":
            text = text.replace(" ", "")
        if block is start and block.role == Role.PARAGRAPH:
            lead = ABSTRACT.match(text)
            if lead or has_title:
                parts.append("## Abstract")
            text = text[lead.end() if lead else 0 :]
        if text:
            parts.append(_as_markdown(block, text, dehyphenator))
    return "\n\n".join(parts) + "\n" if parts else ""


def _as_markdown(block: Block, text: str, dehyphenator: Dehyphenator) -> str:
    if block.role == Role.VERBATIM:
        return text
    if block.role == Role.TABLE:
        rows = [[" ".join(cell.split()).replace("|", "\\|") for cell in row.split("\t")] for row in text.split("\n")]
        width = max(map(len, rows))
        rows = [row + [""] * (width - len(row)) for row in rows]
        rows.insert(1, ["---"] * width)
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)
    text = dehyphenator.join(text)
    if block.role == Role.TITLE:
        return "# " + text.rstrip(" *∗†‡⋆")
    if block.role == Role.HEADING:
        return f"{'#' * max(2, min(block.level, 6))} {text}"
    if bullet := BULLET.match(text):
        return "- " + text[bullet.end() :]
    return "\\" + text if text.startswith(("#", "```", "~~~")) else text


def title_and_abstract(markdown: str) -> tuple[str, str]:
    """Read the title and the abstract back from a text view. Either may be empty."""
    headings = list(_HEADING.finditer(markdown[:_FRONT_CHARACTERS]))
    title = ""
    if (
        headings
        and markdown.lstrip().startswith("# ")
        and (headings[0][1].count(" ") > 4 or not section_name(headings[0][1]))
    ):
        title = headings[0][1].strip()
    first = 1 if title else 0
    for index, heading in enumerate(headings[first:4], first):
        wording = heading[1].lower()
        # A "Summary" further on is a conclusion.
        if wording == "abstract" or (section_name(heading[1]) == "abstract" and (index < 2 or "abstract" in wording)):
            end = headings[index + 1].start() if index + 1 < len(headings) else _FRONT_CHARACTERS
            return title, _abstract_in(markdown[heading.end() : end])
    return title, ""


def _abstract_in(section: str) -> str:
    """Return a section's running text, up to the keywords, captions or notes that may follow it."""
    kept: list[str] = []
    for paragraph in filter(str.strip, section.split("\n\n")):
        is_other = kept and (KEYWORDS.match(paragraph) or re.match(r"(?i)\W*(Fig|Table|\d|\|)", paragraph))
        if is_other or paragraph.strip() == RULE or sum(map(len, kept)) > 2500:
            break
        kept.append(" ".join(paragraph.split()))
    return " ".join(kept)


def with_masks(text: str, masks: Iterable[tuple[int, int, str]]) -> str:
    """Return the text with each span replaced by its mask. Of two that overlap, the first stands for both."""
    parts, position = [], 0
    for start, end, mask in sorted(masks, key=lambda span: (span[0], -span[1])):
        if start >= position:
            parts += [text[position:start], mask]
        position = max(position, end)
    return "".join([*parts, text[position:]])


def remaining_text(block: Block, cuts: Iterable[Cut]) -> str:
    """Return a block's text without the cuts, which may overlap, and with their masks."""
    kept = with_masks(block.text, ((cut.start, cut.end, cut.mask) for cut in cuts))
    return kept.strip(" \n" if block.role == Role.TABLE else None)
