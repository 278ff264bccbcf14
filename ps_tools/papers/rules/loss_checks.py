"""Checks that anonymizing did not remove too much. A text that lost its body must get no score."""

from ps_tools.errors import PaperError
from ps_tools.papers.structure.layout import Kind, Page, Region
from ps_tools.papers.structure.phrases import is_prose

# Losing less than a long paragraph is never an error.
_TOLERATED_CHARACTERS = 1000
_MAX_UNACCOUNTED_SHARE = 0.1
_REMEDY = "see what was removed with ps-render --preview, or give the paper's text"


def check_body(text: str, regions: list[Region]) -> None:
    """Raise `PaperError` if more running text was removed than is left. Cover sheets and references do not count."""
    lost: dict[Kind, int] = {}
    for region in regions:
        if region.kind not in (Kind.COVER, Kind.REFERENCES, Kind.HEADER, Kind.FOOTER) and is_prose(region.text, 6):
            lost[region.kind] = lost.get(region.kind, 0) + len(region.text)
    total = sum(lost.values())
    if total > max(_TOLERATED_CHARACTERS, len(text)):
        share = total / (total + len(text))
        kind = max(lost, key=lambda kind: lost[kind])
        raise PaperError("body_removed", f"{share:.0%} of the running text was removed, most as `{kind}`", _REMEDY)


def check_pages(pages: list[Page], accounted: list[str]) -> None:
    """Raise `PaperError` if much of the pages' text is in none of the `accounted` texts."""
    shown = _count_characters([line.text for page in pages for line in page.lines])
    missing = shown - _count_characters(accounted)
    if missing > max(_TOLERATED_CHARACTERS, _MAX_UNACCOUNTED_SHARE * shown):
        problem = f"{missing / shown:.0%} of the text on its pages is neither kept nor listed as removed"
        raise PaperError("text_lost", problem, "print the paper to a new PDF, or give its text")


def _count_characters(texts: list[str]) -> int:
    """Count the characters of the texts, without white space and markdown's table and heading symbols."""
    whole = "".join(texts)
    return len(whole) - sum(map(whole.count, " \t\n|-#"))
