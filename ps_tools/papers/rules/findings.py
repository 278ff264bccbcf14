"""What a paper held before it was anonymized: its year, and the signals that ps-audit compares."""

import re
from typing import Any

from ps_tools.papers.identity.institutions import ORGANIZATION
from ps_tools.papers.identity.links import EMAIL
from ps_tools.papers.rules.dates import year_findings
from ps_tools.papers.structure.layout import Block, Cut, Kind, Page, Region, Role
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import ACKNOWLEDGING_LEAD, AFFILIATION, section_name

FURNITURE = (Kind.HEADER, Kind.FOOTER, Kind.NOTICE)
CAMERA_READY = lazy(
    r"^[^\w\n]*+(?:Published|Accepted|To appear|Proceedings\s+of|\d+(?:st|nd|rd|th)\s+(?:\w+\s+){0,2}Conference)\b",
    re.MULTILINE,
)
_LATEX_SOURCE = lazy(r"\\(?:cite[pt]?|ref|label|section|subsection)\{|\\begin\{(?:equation|figure|table|abstract)")
_GITHUB = lazy(r"github\s?\.\s?(?:com|io)", re.IGNORECASE)


def names_an_organization(text: str) -> bool:
    """Return whether a text names an institution or a well-known company."""
    return bool(AFFILIATION.search(text) or ORGANIZATION.search(text))


def text_of(regions: list[Region], *kinds: Kind) -> str:
    """Join the text of the regions of these kinds, one region a line."""
    return "\n".join(region.text for region in regions if region.kind in kinds and region.text)


def abstract_findings(abstract: str) -> dict[str, Any]:
    """Return the entries of a record's `found` that need only the abstract."""
    return {"github_in_abstract": bool(_GITHUB.search(abstract))}


def paper_findings(
    blocks: list[Block],
    later: list[Block],
    start: Block | None,
    cuts: list[Cut],
    furniture: list[Region],
    has_names: bool,
) -> dict[str, Any]:
    """Return a record's `found`: the paper's years, and the identifying signals it held before the cuts.

    `blocks` are the main text, `later` the blocks from the references on, and `start` the body's first block.
    `has_names` says whether names were read from the author block.
    """
    regions = furniture + [Region(cut.kind, text=cut.text) for cut in cuts]
    authors = text_of(regions, Kind.AUTHORS)
    thanks = text_of(regions, Kind.ACKNOWLEDGMENTS)
    # Only a check reads the later pages, and the year must not depend on which command read the paper.
    first_references = [block for block in later if block.page == later[0].page]
    return {
        "latex_source": any("\\" in block.text and _LATEX_SOURCE.search(block.text) for block in blocks),
        "author_names": has_names or any("anon" not in found[0].lower() for found in EMAIL.finditer(authors)),
        "affiliation_before_abstract": names_an_organization(authors),
        "acknowledgments": any(_starts_acknowledgments(block) for block in blocks + later),
        "affiliation_in_acknowledgments": names_an_organization(thanks),
        **abstract_findings(_abstract_text(blocks, start)),
        "camera_ready_header": bool(CAMERA_READY.search(text_of(regions, *FURNITURE))),
        **year_findings(text_of(regions, *FURNITURE), _join_text(blocks), _join_text(first_references)),
    }


def _join_text(blocks: list[Block]) -> str:
    return "\n".join(block.text for block in blocks)


def _starts_acknowledgments(block: Block) -> bool:
    opening = block.text[:60]
    is_section = block.role == Role.HEADING and section_name(block.text) == "acknowledgments"
    return "knowle" in opening.lower() and (is_section or bool(ACKNOWLEDGING_LEAD.match(opening)))


def _abstract_text(blocks: list[Block], start: Block | None) -> str:
    if start not in blocks:
        return ""
    parts = [start.text]
    for block in blocks[blocks.index(start) + 1 :][:5]:
        if block.role == Role.HEADING:
            break
        if block.role == Role.PARAGRAPH:
            parts.append(block.text)
    return "\n".join(parts)


def introduction_height(blocks: list[Block], pages: list[Page]) -> float | None:
    """Return how far into the paper the introduction starts, in pages: 0.5 is the middle of the first."""
    for block in blocks:
        if block.role == Role.HEADING and "introduction" in block.text.lower()[:24]:
            for index, page in enumerate(pages):
                if page.number == block.page:
                    return round(index + block.box.y0 / page.box.y1, 4)
    return None
