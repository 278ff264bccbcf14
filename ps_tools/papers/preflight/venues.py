"""A venue's rules: those that the user names, or those that a paper's style or header points to."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from ps_tools.errors import PsError, first_line
from ps_tools.papers.structure.phrases import fold
from ps_tools.records.text import decode

_USUALLY_EXEMPT = ("ethic(?:s|al) (?:statement|consideration)", "reproducibility", "impact statement", "acknowledg")
_NAME = re.compile(r"(?P<series>[a-z]+?)(?:(?:20)?(?P<year>\d\d))?(?P<track>short|long)?")


@dataclass(frozen=True)
class Venue:
    """A venue's rules for submissions, as one table of `venues.toml` gives them."""

    name: str
    source: str = ""
    names: Sequence[str] = ()
    pages: int | None = None
    exempt: Sequence[str] = ()
    required: Sequence[str] = ()
    closing: str = ""
    references_first: bool = False
    review_mode: str = ""
    header: str = ""
    line_numbers: bool = False
    paper: Sequence[float] = ()
    text_block: Sequence[float] = ()
    column_width: float = 0
    font_size: float = 0
    line_spacing: float = 0
    asked_year: int | None = None
    """The year that the user or the paper gives, which the table may not have."""

    def __post_init__(self) -> None:
        if not isinstance(self.pages, int | None) or isinstance(self.exempt, str) or isinstance(self.required, str):
            raise TypeError("`pages` is a number, and `exempt` and `required` are lists")
        measures = (*self.paper, *self.text_block, self.column_width, self.font_size, self.line_spacing)
        is_numeric = all(isinstance(measure, int | float) for measure in measures)
        if not is_numeric or len(self.paper) not in (0, 2) or len(self.text_block) not in (0, 4):
            raise TypeError("`paper` is two numbers, `text_block` four, and the other measures one each")
        for pattern in (*self.exempt, *self.required, self.review_mode, self.header):
            re.compile(pattern)

    @property
    def title(self) -> str:
        title = re.sub(r"(?<=\D)(?=\d{4}\b)", " ", self.name).upper().replace("NEURIPS", "NeurIPS")
        return title.replace("-SHORT", " for short papers")

    @property
    def authority(self) -> str:
        return f"{self.title}, {self.source}" if self.source else self.title

    @property
    def is_of_another_year(self) -> bool:
        return bool(self.asked_year) and str(self.asked_year) not in self.name

    def announcement(self) -> str:
        """Say whose rules these are, and if they stand in for those of a year that is not known."""
        unknown = f"those of {self.asked_year} are not known, so " if self.is_of_another_year else ""
        return f"{unknown}the rules are those of {self.authority}; check them against this year's call"


def generic_venue() -> Venue:
    """Return the rules for a page limit with no venue named: only the usual sections are exempt."""
    return Venue("", exempt=_USUALLY_EXEMPT)


def _read(path: Path, known: dict[str, Venue]) -> dict[str, Venue]:
    """Read a file's tables. One may be `like` an earlier one, or like one of the `known`."""
    venues: dict[str, Venue] = {}
    try:
        for name, rules in tomllib.loads(decode(path.read_bytes(), path.name)).items():
            base = (known | venues)[rules.pop("like")] if "like" in rules else Venue(name)
            venues[name] = replace(base, name=name, **rules)
    except (OSError, ValueError, TypeError, KeyError, AttributeError, re.error) as error:
        raise PsError(
            f"{path} does not hold a venue's rules ({first_line(error)}). docs/checking.md shows the form."
        ) from None
    return venues


@cache
def _known() -> dict[str, Venue]:
    return dict(sorted(_read(Path(__file__).with_suffix(".toml"), {}).items()))


def load_venue(typed: str | Path) -> Venue:
    """Load the rules of a venue named with or without its year, or those in a user's .toml file."""
    if str(typed).lower().endswith(".toml"):
        if len(venues := _read(Path(typed), _known())) != 1:
            raise PsError(f"{typed} must hold one table, such as [myvenue2027], and holds {len(venues)}.")
        return next(iter(venues.values()))
    if venue := venue_named(str(typed)):
        return venue
    raise PsError(f"no rules for {str(typed)!r}. Give one of {', '.join(_known())}, or a .toml file of your own.")


def venue_named(typed: str) -> Venue | None:
    """Return a known venue's rules for the year in its name, or else its latest. Return None for any other name."""
    if not (wanted := _NAME.fullmatch(fold(typed))):
        return None
    year = 2000 + int(wanted["year"]) if wanted["year"] else None
    editions = [
        venue
        for name, venue in _known().items()
        if wanted["series"] in (re.split(r"\d", name)[0], *venue.names)
        and name.endswith("short") == (wanted["track"] == "short")
    ]
    exact = [venue for venue in editions if str(year) in venue.name]
    return replace((exact or editions)[-1], asked_year=year) if editions else None


def venue_shown(first_page: str) -> Venue | None:
    """Return the rules of the venue that a first page's header or review notice names, or None."""
    for name, venue in _known().items():
        dated = re.search(venue.header, first_page, re.IGNORECASE) if venue.header else None
        if dated or (venue.review_mode and re.search(venue.review_mode, first_page, re.IGNORECASE)):
            return venue_named(re.split(r"\d", name)[0] + (dated[1] if dated else ""))
    return None
