"""Split a text view into sections, and sort them into the five families of the PaperScorer paper's Appendix L."""

import re
from typing import NamedTuple

from ps_tools.papers.structure.patterns import lazy

FAMILIES = ("Introduction", "Background", "Methodology", "Experiments", "Discussion")
_HEADING = lazy(r"^## +(.*)$", re.MULTILINE)
_MAX_HEADING_CHARACTERS = 500
_OPENING = r"^\W*+[\dIVX.]{0,20}\s*"
# The first that matches wins, so "Results and Discussion" is an experiment.
_FAMILY_PATTERNS = {
    "Introduction": rf"{_OPENING}(?:abstract|introduction|motivations?\W*$)",
    "Background": r"\brelated\b|background|preliminar|prior work|previous work|literature|notation",
    "Experiments": r"experiment|evaluat|empirical|ablation|case stud|simulations|(?<!main )(?<!theoretical )results",
    "Methodology": r"\bmethod(?:s|ology)?\W*$",
    "Discussion": rf"discussion|conclu|limitation|future|impact|ethic|reproducib|outlook|{_OPENING}summary",
}
# A heading of these words alone closes a paper wherever it stands. "Limitations of Attention" need not.
_CLOSING_WORDS = frozenset(
    """discussion discussions conclusion conclusions concluding remarks limitation limitations future work works
    directions research outlook summary broader societal impact impacts ethics ethical considerations statement
    reproducibility and""".split()  # noqa: SIM905
)


class Section(NamedTuple):
    """A top-level section: its heading, its family, and its offsets in the text."""

    name: str
    family: str
    start: int
    end: int


def sections_of(text: str) -> list[Section]:
    """Split a text at its `##` headings, and give each section a family.

    A heading that matches no family is methodology before the experiments. After them it continues the experiments or
    the discussion, whichever came last.
    """
    headings = list(_HEADING.finditer(text))
    names = [heading[1][:_MAX_HEADING_CHARACTERS] for heading in headings]
    matched = [
        next((family for family, pattern in _FAMILY_PATTERNS.items() if re.search(pattern, name, re.IGNORECASE)), None)
        for name in names
    ]
    last_method_or_experiment = max(
        (index for index, family in enumerate(matched) if family in FAMILIES[2:4]), default=-1
    )
    last_closing = max((index for index, name in enumerate(names) if _is_closing_heading(name)), default=-1)
    ends = [*(heading.start() for heading in headings[1:]), len(text)]
    sections: list[Section] = []
    default_family = "Methodology"
    for index, (heading, name, family, end) in enumerate(zip(headings, names, matched, ends, strict=False)):
        is_early = index < last_method_or_experiment or (index < last_closing and default_family == "Methodology")
        if family is None or (family == "Discussion" and is_early and not _is_closing_heading(name)):
            family = default_family
        if family == "Experiments" or (family == "Discussion" and not is_early):
            default_family = family
        sections.append(Section(name.strip()[:80], family, heading.start(), end))
    return sections


def _is_closing_heading(name: str) -> bool:
    """Return whether a heading has only words that close a paper, as "Limitations and Future Work" does."""
    words = re.findall(r"[a-z]{2,}", re.sub(r"^\W*[IVX]+\b", "", name).lower())
    return bool(words) and _CLOSING_WORDS.issuperset(words)
