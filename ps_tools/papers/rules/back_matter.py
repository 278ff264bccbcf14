"""What follows the main text: the bibliography and the appendix."""

from collections.abc import Sequence

from ps_tools.papers.identity.author_fields import Authors
from ps_tools.papers.rules.acknowledgments import acknowledgment_cuts
from ps_tools.papers.rules.references import has_another_paper
from ps_tools.papers.rules.removal import Removal
from ps_tools.papers.rules.sentences import name_cuts, note_cuts, sentence_cuts
from ps_tools.papers.structure.layout import Block, Role
from ps_tools.papers.structure.markdown_writing import write_markdown
from ps_tools.papers.structure.paragraphs import join_paragraphs
from ps_tools.papers.structure.phrases import section_name


def bibliography_of(later: Sequence[Block]) -> list[Block]:
    """Return the bibliography's blocks: from its heading, or from the end of the main text, to the next heading."""
    entries, is_inside = [], True
    for block in later:
        if block.role == Role.HEADING:
            is_inside = section_name(block.text) == "references"
        if is_inside and block.role != Role.CAPTION:
            entries.append(block)
    return entries


def appendix_of(later: Sequence[Block]) -> list[Block]:
    """Return the blocks after the main text that are not the bibliography."""
    entries = set(bibliography_of(later))
    return [block for block in later if block not in entries]


def back_matter_text(removal: Removal) -> str:
    """Return the bibliography and the appendix as anonymized markdown.

    The result is empty if another paper follows in the same file, because its authors are not known.
    """
    if has_another_paper(removal.later):
        return ""
    blocks = join_paragraphs(list(removal.later), set(bibliography_of(removal.later)), None)
    cuts = [*acknowledgment_cuts(blocks), *note_cuts(blocks, removal.names)]
    cuts += [cut for block in blocks for cut in sentence_cuts(block)]
    cuts += name_cuts(blocks, Authors(removal.names, removal.places))
    return write_markdown(blocks, cuts, None)
