"""Which of the things that the rules remove would break double-blind review."""

import re
from collections.abc import Iterator

from ps_tools.papers.identity.author_fields import Authors
from ps_tools.papers.identity.detector import Clue, identity_spans
from ps_tools.papers.identity.funding import is_thanks, may_be_thanks
from ps_tools.papers.identity.links import ANONYMOUS, EMAIL
from ps_tools.papers.identity.people import names_in
from ps_tools.papers.identity.venues import says_accepted, states_venue
from ps_tools.papers.preflight.findings import Finding, boxes_of
from ps_tools.papers.rules.findings import CAMERA_READY, FURNITURE, names_an_organization
from ps_tools.papers.rules.removal import Removal, hidden_sentences
from ps_tools.papers.rules.sentences import name_cuts, sentence_cuts
from ps_tools.papers.structure.layout import Block, Cut, Kind, Region, Role
from ps_tools.papers.structure.phrases import ACKNOWLEDGING_LEAD, AUTHOR_NOTE, YEAR, fold, is_prose, section_name
from ps_tools.records.warning_codes import WarningCode, has_warning

_COPYRIGHT = re.compile(r"©|c⃝|Copyright")
_MESSAGES = {
    Kind.AUTHORS: "the author block names people or institutions",
    Kind.FOOTNOTE: "a note says who the authors are",
    Kind.EMAIL: "an e-mail address",
    Kind.LINK: "a link that seems to be the authors' own",
    Kind.ACKNOWLEDGMENTS: "acknowledgments or funding",
    Kind.NAME: "an author's name or institution",
    Kind.COVER: "a cover sheet",
    Kind.STAMP: "an arXiv stamp",
    **dict.fromkeys(FURNITURE, "a header or notice names an author, or says where the paper was published"),
}


def region_findings(removal: Removal) -> Iterator[Finding]:
    """Yield a finding for each removed region that would break double-blind review, and for hidden text."""
    later = [
        Region(cut.kind, page, box, "" if index else cut.sentence or cut.text)
        for cut in appendix_cuts(removal)
        for index, (page, box) in enumerate(boxes_of(cut.block, cut.start, cut.end) or [(None, None)])
    ]
    for finding in _as_findings([*(removal.regions_as_cut or removal.regions), *later]):
        kind = Kind(finding.kind)
        if breaks_blindness(Region(kind, text=finding.text), removal.names):
            is_in_front = not removal.pages or finding.page == removal.pages[0].number
            links = identity_spans(finding.text, [Clue.LINK]) if kind == Kind.LINK else ()
            subject = next((finding.text[start:end] for start, end, _ in links), re.sub(r"\d", "", finding.text))
            severity = "warning" if _may_be_innocent(finding.text, kind, is_in_front, removal.names) else ""
            yield finding._replace(message=_MESSAGES[kind], subject=subject, severity=severity)
    for page, hidden in hidden_sentences(removal.regions).items():
        regions = (region for region in removal.regions if region.kind == Kind.HIDDEN and region.page == page)
        boxes = tuple((page, region.box) for region in regions if page and region.box)
        yield Finding(Kind.HIDDEN, "hidden text, which a person cannot see and a model can", hidden, page, boxes=boxes)


def _as_findings(regions: list[Region]) -> list[Finding]:
    """Make one finding of each cut's regions, of each page's author block, and of each page's acknowledgments."""
    merged: dict[object, Finding] = {}
    key: object = None
    for index, region in enumerate(regions):
        boxes = ((region.page, region.box),) if region.page and region.box else ()
        if region.text:
            key = (region.kind, region.page) if region.kind in (Kind.AUTHORS, Kind.ACKNOWLEDGMENTS) else index
            earlier = merged.get(key, Finding(region.kind, "", page=region.page))
            merged[key] = earlier._replace(text=f"{earlier.text}\n{region.text}".lstrip(), boxes=earlier.boxes + boxes)
        elif key in merged and merged[key].kind == region.kind not in (Kind.AUTHORS, Kind.HEADER, Kind.FOOTNOTE):
            merged[key] = merged[key]._replace(boxes=merged[key].boxes + boxes)
    return list(merged.values())


def _may_be_innocent(text: str, kind: Kind, is_in_front: bool, names: list[str]) -> bool:
    """Return whether an address or thanks may be an example's, or may name nobody."""
    if any(identity_spans(text, [Clue.ANY_NAME], Authors(names, []))):
        return False
    if kind == Kind.ACKNOWLEDGMENTS:
        return not may_be_thanks(text) and not names_an_organization(text)
    return kind in (Kind.EMAIL, Kind.FOOTNOTE) and not is_in_front


def breaks_blindness(region: Region, names: list[str]) -> bool:
    """Return whether a removed region's text would break double-blind review."""
    text, kind = region.text, region.kind
    has_address = any(not ANONYMOUS.search(text[max(0, at.start() - 20) : at.end()]) for at in EMAIL.finditer(text))
    if kind == Kind.LINK or (kind == Kind.FOOTNOTE and "://" in text and not has_address):
        return any(identity_spans(text, [Clue.OWN_LINK], Authors(names, [])))
    if kind in (Kind.AUTHORS, Kind.FOOTNOTE):
        organization = names_an_organization(re.sub(r"(?i)anonymous \w+", "", text))
        if kind == Kind.FOOTNOTE:
            return (
                has_address
                or _names_copyright_holder(text)
                or any(fold(name) in fold(text) for name in names)
                or (organization and (bool(AUTHOR_NOTE.search(text)) or not is_prose(text)))
                or is_thanks(text)
            )
        return has_address or organization or any(names_in(row) for row in text.split("\n"))
    if kind in FURNITURE:
        named = any(identity_spans(text, [Clue.ANY_NAME], Authors(names, [])))
        return (
            named
            or has_address
            or _names_copyright_holder(text)
            or bool(CAMERA_READY.search(text))
            or _states_acceptance(region)
        )
    if kind == Kind.ACKNOWLEDGMENTS:
        return not (ANONYMOUS.search(text) and len(text) < 160) and not section_name(text)
    if kind == Kind.EMAIL:
        return has_address
    if kind == Kind.STAMP:
        return "arXiv:" in text
    return kind in (Kind.NAME, Kind.COVER)


def _names_copyright_holder(text: str) -> bool:
    """Return whether a text has a copyright notice that names a person."""
    return bool(_COPYRIGHT.search(text)) and any(identity_spans(text, [Clue.LICENCE]))


def _states_acceptance(region: Region) -> bool:
    """Return whether a notice says that a venue accepted the paper. A submission may say where it is under review."""
    return region.kind == Kind.NOTICE and states_venue(region.text) and says_accepted(region.text)


def appendix_cuts(removal: Removal) -> Iterator[Cut]:
    """Yield the identifying cuts after the main text. Skip bibliography entries, where names and links belong."""
    if has_warning(removal.warnings, WarningCode.NO_END):
        return
    thanking = False
    blocks: list[Block] = []
    for block in removal.later:
        if block.role == Role.HEADING:
            thanking = section_name(block.text) == "acknowledgments"
        elif block.role == Role.PARAGRAPH and (thanking or ACKNOWLEDGING_LEAD.match(block.text)):
            yield Cut.whole(Kind.ACKNOWLEDGMENTS, block)
            thanking = False
        elif len(block.text) < 300 and _names_copyright_holder(block.text):
            yield Cut.whole(Kind.NOTICE, block)
        elif (is_prose(block.text, 5) or block.role == Role.FIGURE) and not re.search(
            rf"{YEAR.pattern}[a-z]?\.|\bURL\b|^\[\d", block.text
        ):
            blocks.append(block)
    yield from (cut for block in blocks for cut in sentence_cuts(block))
    yield from name_cuts(blocks, Authors(removal.names, removal.places))
