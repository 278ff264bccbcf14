"""Estimate when a paper was written, from its headers and notices and from the years that it cites."""

import datetime
from collections import Counter

from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.words import any_of

_YEAR = r"(19[5-9]\d|20\d\d)"
# Not a page range, a decimal or the first half of an arXiv number.
_IN_A_REFERENCE = lazy(rf"(?<![\w./:–-]){_YEAR}(?![\d/–-]|\.\d)")
_IN_A_CITATION = lazy(rf"(?:al\.,? [(\[]?|[a-z], |[a-z] [(\[]){_YEAR}[a-z]?[;)\]]")
_OF_AN_EDITION = lazy(
    rf"(?:\b(?:[A-Z]{{3,10}}|{any_of('venues')})[ ,'’]{{1,2}}|©\s?|Copyright\s(?:©\s?)?|\(){_YEAR}(?![\d/–-]|\.\d)"
    rf"|(?:Proceedings|Conference|Published|Accepted|Research|Journal|PMLR)\b[^\n]{{0,160}}?[ ,]{_YEAR}(?![\d/–-]|\.\d)"
)
# A stamp gives the day of an upload or a download, which may be years later.
_STAMP = lazy(r"arXiv:|[Dd]ownloaded|[Aa]ccessed")
_MIN_CITATIONS = 3
_MAX_GAP_YEARS = 5


def year_findings(furniture: str, body: str, references: str) -> dict[str, int]:
    """Return `header_year` and `latest_cited_year`, leaving out either if the paper does not show it."""
    latest_possible = datetime.date.today().year + 1
    found = {}
    cited = [int(year) for year in _IN_A_REFERENCE.findall(references)]
    if len(cited) < _MIN_CITATIONS:
        cited += map(int, _IN_A_CITATION.findall(body))
    cited = sorted(year for year in cited if year <= latest_possible)
    # One number far beyond the rest is a page or a volume.
    while len(cited) >= _MIN_CITATIONS and cited[-1] - cited[-2] > _MAX_GAP_YEARS:
        cited.pop()
    if len(cited) >= _MIN_CITATIONS:
        found["latest_cited_year"] = cited[-1]
    lines = (line[:400] for line in furniture.splitlines() if not _STAMP.search(line))
    stated = Counter(int(one or other) for line in lines for one, other in _OF_AN_EDITION.findall(line))
    # A template that was reused keeps its old year, which the citations then outrun.
    earliest = found.get("latest_cited_year", 0) - 1
    if plausible := [year for year, _ in stated.most_common() if earliest <= year <= latest_possible]:
        found["header_year"] = plausible[0]
    return found
