"""The one list of what to remove from a paper. Every view is drawn from it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ps_tools.errors import PaperError
from ps_tools.papers.back_matter import acknowledgment_cuts, find_end
from ps_tools.papers.front_matter import find_body_start, markdown_front_cuts
from ps_tools.papers.layout import Block, Box, Cut, Kind, Page, Region
from ps_tools.papers.markdown_reading import read_markdown
from ps_tools.papers.markdown_writing import write_markdown
from ps_tools.papers.roles import join_paragraphs
from ps_tools.papers.sentences import sentence_cuts

MAX_TEXT_CHARACTERS = 5 * 2**20


@dataclass
class Removal:
    """A paper's main text, and what was taken from it."""

    text: str
    regions: list[Region]
    pages: list[Page] = field(default_factory=list)
    """The pages that hold the main text."""

    def listed(self) -> list[dict[str, object]]:
        """The regions as a record's `removed`: never their text."""
        return [
            {"kind": str(region.kind), "page": region.page, "box": region.box and [round(x, 1) for x in region.box]}
            for region in self.regions
        ]


def body_cuts(blocks: list[Block], front: list[Cut], links: Iterable[tuple[int, Box]] = ()) -> list[Cut]:
    """The front matter's cuts, and those that hold for any main text: acknowledgments, links and addresses."""
    gone = {cut.block for cut in front}
    cuts = front + list(acknowledgment_cuts([block for block in blocks if block not in gone]))
    gone = {cut.block for cut in cuts}
    links = list(links)
    for block in blocks:
        if block not in gone:
            linked = [
                start + int(len(line.text) * min(0.99, max(0, box.middle[0] - line.box.x0) / max(1, line.box.width)))
                for page, box in links
                if block.page == page and block.level > 1
                for start, line in block.lines
                if line.page == page and line.box.holds(box.middle)
            ]
            cuts += sentence_cuts(block, linked)
    return cuts


def remove_from_text(text: str) -> Removal:
    """Anonymize markdown or plain text."""
    if len(text) > MAX_TEXT_CHARACTERS:
        raise PaperError("too_large", f"the text is over {MAX_TEXT_CHARACTERS:,} characters; give the paper alone")
    blocks, regions = read_markdown(text)
    end = find_end(blocks)
    blocks = blocks[:end]
    front = list(markdown_front_cuts(blocks))
    start = find_body_start(blocks)
    blocks = join_paragraphs(blocks, {cut.block for cut in front})
    cuts = body_cuts(blocks, front)
    regions += [Region(cut.kind, text=cut.text) for cut in cuts]
    if end is not None:
        regions.append(Region(Kind.REFERENCES))
    return Removal(write_markdown(blocks, cuts, start), regions)
