"""A venue's rules, and where a paper breaks them."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ps_tools.errors import PsError, first_line
from ps_tools.papers.preflight.findings import Finding
from ps_tools.papers.rules.removal import Removal
from ps_tools.papers.structure.layout import Block, Kind, Role
from ps_tools.papers.structure.phrases import fold, section_name
from ps_tools.records.text import decode

_USUALLY_EXEMPT = ("ethic(?:s|al) (?:statement|consideration)", "reproducibility", "impact statement", "acknowledg")
_PARAGRAPH_LEVEL = 9  # deeper than any heading
_NUMBERING = r"\W*(?:[\dA-Z][\d.]* +)?"


@dataclass(frozen=True)
class Venue:
    """A venue's rules for submissions, as one table of `venues.toml` gives them."""

    name: str
    source: str = ""
    pages: int | None = None
    exempt: Sequence[str] = ()
    required: Sequence[str] = ()
    review_mode: str = ""
    line_numbers: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.pages, int | None) or isinstance(self.exempt, str) or isinstance(self.required, str):
            raise TypeError("`pages` is a number, and `exempt` and `required` are lists")
        for pattern in (*self.exempt, *self.required, self.review_mode):
            re.compile(pattern)

    @property
    def title(self) -> str:
        return re.sub(r"(?<=\D)(?=\d{4}$)", " ", self.name).upper().replace("NEURIPS", "NeurIPS")

    @property
    def authority(self) -> str:
        return f"{self.title}, {self.source}" if self.source else self.title


def generic_venue() -> Venue:
    """Return the rules for a page limit with no venue named: only the usual sections are exempt."""
    return Venue("", exempt=_USUALLY_EXEMPT)


def load_venue(typed: str | Path) -> Venue:
    """Load the rules of a venue named with or without its year, or those in a user's .toml file."""
    is_file = str(typed).lower().endswith(".toml")
    path = Path(typed) if is_file else Path(__file__).with_suffix(".toml")
    try:
        venues = {
            name: Venue(name, **rules) for name, rules in tomllib.loads(decode(path.read_bytes(), path.name)).items()
        }
    except (OSError, ValueError, TypeError, re.error) as error:
        raise PsError(
            f"{path} does not hold a venue's rules ({first_line(error)}). docs/preflight.md shows the form."
        ) from None
    wanted = re.sub(r"(?<=[a-z])(\d\d)$", r"20\1", fold(str(typed)))
    fitting = sorted(name for name in venues if is_file or wanted in (name, name.rstrip("0123456789")))
    if is_file and len(fitting) != 1:
        raise PsError(f"{path} must hold one table, such as [myvenue2027], and holds {len(fitting)}.")
    if not fitting:
        raise PsError(f"no rules for {str(typed)!r}. Give one of {', '.join(venues)}, or a .toml file of your own.")
    return venues[fitting[-1]]


def _is_heading(block: Block) -> bool:
    return block.role == Role.HEADING or bool(section_name(block.text))


def _heading_matches(block: Block, patterns: Sequence[str]) -> bool:
    """Return whether a block's heading, or the bold words that open it, match one of the patterns."""
    opening = block.text[:100] if _is_heading(block) else block.text[: block.lead]
    # Small capitals may come with a space after the first letter.
    opening = " ".join(re.sub(r"\b([A-Z]) (?=[A-Z]{3})", r"\1", opening).split())
    return any(re.match(rf"{_NUMBERING}(?:\w+ )?(?:{pattern})", opening, re.IGNORECASE) for pattern in patterns)


def _last_counted(removal: Removal, venue: Venue) -> Block | None:
    """Return the last block that counts towards the page limit."""
    last, exempt_level = None, None
    for block in removal.blocks:
        if section_name(block.text) in ("references", "appendix"):
            break
        level = block.level if _is_heading(block) else _PARAGRAPH_LEVEL
        if _heading_matches(block, venue.exempt) and not re.search(r"(?i)conclu|discussion", block.text[:60]):
            exempt_level = min(level, exempt_level or _PARAGRAPH_LEVEL)
        elif _is_heading(block) and level <= (exempt_level or 0):
            exempt_level = None
        is_counted = block.role == Role.CAPTION or (exempt_level is None and block.role != Role.FOOTNOTE)
        if is_counted and (not last or _last_page(block) >= _last_page(last)):
            last = block
    return last


def _last_page(block: Block) -> int:
    return block.lines[-1][1].page if block.lines else block.page


def venue_findings(removal: Removal, venue: Venue, first_page: str) -> Iterator[Finding]:
    """Yield findings for a paper's length, its missing sections, and a style that is not in review mode."""
    attribution = f" ({venue.authority})" if venue.name else ""
    last = _last_counted(removal, venue)
    if (
        venue.pages
        and last
        and removal.pages
        and (count := _last_page(last) - removal.pages[0].number + 1) > venue.pages
    ):
        ending = " ".join(last.text.split()[-12:])
        yield Finding(
            "length",
            f"the main text ends on page {count}, and the limit is {venue.pages}{attribution}",
            ending,
            _last_page(last),
        )
    for pattern in venue.required:
        if not any(_heading_matches(block, [pattern]) for block in (*removal.blocks, *removal.later)):
            yield Finding("section", f'there is no section "{pattern}"{attribution}')
    if not first_page:
        return
    if venue.review_mode and not re.search(venue.review_mode, " ".join(first_page.split()), re.IGNORECASE):
        yield Finding(
            "review_mode", f'the first page does not say "{venue.review_mode.replace(".*", "…")}"{attribution}', page=1
        )
    elif venue.line_numbers and not any(region.kind == Kind.LINE_NUMBERS for region in removal.regions):
        yield Finding("review_mode", f"the lines are not numbered{attribution}", page=1)
