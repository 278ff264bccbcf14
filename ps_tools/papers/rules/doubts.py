"""Warn when the reading of a PDF's opening may be wrong: the line model is unsure, or other evidence disagrees."""

from collections.abc import Iterable, Iterator

from ps_tools.papers.structure.layout import Block, Label, Line, Role
from ps_tools.papers.structure.opening import KEPT, Opening
from ps_tools.papers.structure.phrases import fold, looks_like_names

# A line is in doubt if the model gives less than this to what was done with it.
_SURE = 0.7
# How many characters may be in doubt without a warning.
_DOUBTED_CHARACTERS = {Label.TITLE: 3, Label.ABSTRACT: 25, Label.BODY: 60}
_ABSTRACT_CHARACTERS = range(120, 3500)
_LEAST_TITLE_LETTERS = 15
_REMEDY = "see what was read with ps-render --preview"


def opening_doubts(opening: Opening, blocks: list[Block], other_titles: Iterable[str]) -> Iterator[str]:
    """Yield the warnings about a paper's opening. `other_titles` are from its metadata, bookmarks and running heads."""
    title, abstract = (
        " ".join(block.text for block in blocks if block.label == label) for label in (Label.TITLE, Label.ABSTRACT)
    )
    problems = []
    if not title:
        problems.append("no title was found")
    elif any(_is_another_title(fold(other), fold(title), opening) for other in other_titles):
        problems.append("the title differs from that in the PDF's metadata, bookmarks or running head")
    elif _is_unsure(opening, Label.TITLE):
        problems.append("the title may have a line too many or too few")
    if not abstract:
        problems.append("no abstract was found")
    elif len(abstract) not in _ABSTRACT_CHARACTERS:
        problems.append(f"the abstract has an unlikely length of {len(abstract):,} characters")
    elif _is_unsure(opening, Label.ABSTRACT):
        problems.append("the abstract may start or end in the wrong place")
    if any(_may_be_a_byline(block, opening) for block in blocks if block.page == opening.title_page):
        problems.append("a line that may name people was kept")
    elif _is_unsure(opening, Label.BODY):
        problems.append("some lines of the first pages are hard to tell from notes on the authors or the publisher")
    if problems:
        yield f"{', and '.join(problems)}; {_REMEDY}"


def _is_unsure(opening: Opening, label: Label) -> bool:
    """Return whether many lines may wrongly have or lack this label. `BODY` stands for all the labels that stay."""
    labels = KEPT if label == Label.BODY else (label,)

    def certainty(line: Line) -> float:
        chance = sum(opening.chances[line][each] for each in labels)
        return chance if opening.labels[line] in labels else 1 - chance

    return sum(len(line.text) for line in opening.labels if certainty(line) < _SURE) > _DOUBTED_CHARACTERS[label]


def _is_another_title(other: str, title: str, opening: Opening) -> bool:
    """Return whether a folded wording is printed in large type on the title page, and is not within the folded title.

    Metadata is often wrong, so a wording that the page does not show that way is no evidence.
    """
    if len(other) < _LEAST_TITLE_LETTERS or other in title:
        return False
    lines = [line for line in opening.labels if line.page == opening.title_page]
    size = max(line.size for line in lines if opening.labels[line] == Label.TITLE)
    large = (line for line in lines if line.size > 0.6 * size and opening.chances[line][Label.TITLE] > 0.02)
    return other in fold("".join(line.text for line in large))


def _may_be_a_byline(block: Block, opening: Opening) -> bool:
    """Return whether a block that stays reads like a list of people, and the model does not rule that out."""
    if block.label not in (Label.TITLE, Label.BODY) or block.role == Role.FIGURE:
        return False
    lines = (line for _, line in block.lines if line in opening.chances)
    return any(opening.chances[line][Label.BYLINE] > 0.05 and looks_like_names(line.text) for line in lines)
