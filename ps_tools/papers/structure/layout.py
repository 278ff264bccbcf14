"""The data types that every extractor produces and every removal rule reads."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple


class Box(NamedTuple):
    """A rectangle, in points from the top left of the page, turned so that its text is upright."""

    x0: float
    y0: float
    x1: float
    y1: float

    @property
    def width(self) -> float:
        return self.x1 - self.x0

    @property
    def height(self) -> float:
        return self.y1 - self.y0

    @property
    def middle(self) -> tuple[float, float]:
        return (self.x0 + self.x1) / 2, (self.y0 + self.y1) / 2

    def shared_width(self, other: "Box") -> float:
        """Return the width of the horizontal overlap with another box, which is negative if they are apart."""
        return min(self.x1, other.x1) - max(self.x0, other.x0)

    def overlaps(self, other: "Box") -> bool:
        return self.x0 < other.x1 and other.x0 < self.x1 and self.y0 < other.y1 and other.y0 < self.y1

    def holds(self, point: tuple[float, float]) -> bool:
        return self.x0 <= point[0] <= self.x1 and self.y0 <= point[1] <= self.y1

    def grown(self, across: float, down: float) -> "Box":
        """Return the box with a margin of `across` points at each side, and of `down` points above and below."""
        return Box(self.x0 - across, self.y0 - down, self.x1 + across, self.y1 + down)


def union(boxes: Iterable[Box]) -> Box:
    """Return the smallest box that contains all the boxes."""
    x0, y0, x1, y1 = zip(*boxes, strict=True)
    return Box(min(x0), min(y0), max(x1), max(y1))


@dataclass(slots=True, eq=False)
class Line:
    """A run of text on one baseline, with no wide gap in it."""

    text: str
    page: int
    box: Box
    baseline: float
    size: float
    font: str = ""
    bold: bool = False
    italic: bool = False
    lead: int = 0
    """How many of the first characters are bold or italic."""
    starts_raised: bool = False
    """Whether it starts with a superscript, as a footnote does."""
    direction: tuple[float, float] = (1.0, 0.0)
    address: tuple[int, int, int] = (0, 0, 0)
    """Where the extractor can find its characters again: block, line and first character."""
    typewriter: bool = False
    raised: tuple[tuple[int, int], ...] = ()
    """Where the text has superscripts, such as the footnote symbols on a title or a name."""
    upright: bool = True
    colour: int = 0
    """The colour of most of its letters, as 0xRRGGBB."""


@dataclass(slots=True, eq=False)
class Page:
    """A PDF's page: its lines of text, and how they were read."""

    number: int
    """Counted from 1."""
    box: Box
    lines: list[Line]
    graphics: list[Box] = field(default_factory=list)
    """Images and drawings, on a title page that has a figure."""
    overlaid: list[Line] = field(default_factory=list)
    """Hidden text and watermarks, which share their place with what stays."""
    is_scan: bool = False
    """Whether its text is the OCR layer of an image."""
    by_ocr: bool = False
    """Whether ps-tools made that layer, by running OCR."""
    is_unread: bool = False
    """Whether it seems to show text that could not be read."""


class Role(StrEnum):
    """What a block is in the paper."""

    TITLE = "title"
    HEADING = "heading"
    PARAGRAPH = "paragraph"
    CAPTION = "caption"
    TABLE = "table"
    FOOTNOTE = "footnote"
    FIGURE = "figure"
    """Labels inside a figure: left on the page, but not part of the text view."""
    VERBATIM = "verbatim"
    """Formulas, code and markup whose line breaks matter."""


FLOATS = (Role.CAPTION, Role.TABLE, Role.FIGURE)


class Label(StrEnum):
    """What a line of the opening pages is. The letters are those of the line model's training labels."""

    TITLE = "T"
    BYLINE = "B"
    AFFILIATION = "A"
    ABSTRACT = "S"
    KEYWORDS = "K"
    NOTE = "N"
    """A note on the authors, their funding or their thanks."""
    FURNITURE = "F"
    """A banner, running head, date, licence or other line of the publisher's."""
    BODY = "X"


@dataclass(slots=True, eq=False)
class Block:
    """A heading, paragraph, caption or table. Its text has a newline between rows and a tab between cells."""

    text: str
    role: Role = Role.PARAGRAPH
    level: int = 2
    size: float = 0.0
    lead: int = 0
    page: int = 0
    """Where it starts. 0 for markdown, which also has no box and no lines."""
    box: Box = field(default_factory=lambda: Box(0, 0, 0, 0))
    lines: list[tuple[int, Line]] = field(default_factory=list)
    """Each line, with the offset in `text` where it starts."""
    label: Label = Label.BODY

    def absorb(self, other: "Block") -> None:
        """Append another block's text and lines to this one. The box stays as it is."""
        offset = len(self.text) + 1
        self.text += "\n" + other.text
        self.lines += [(offset + start, line) for start, line in other.lines]


class Kind(StrEnum):
    """Why something is removed."""

    COVER = "cover"
    HEADER = "header"
    FOOTER = "footer"
    LINE_NUMBERS = "line_numbers"
    STAMP = "stamp"
    MARGIN_NOTE = "margin_note"
    WATERMARK = "watermark"
    AUTHORS = "authors"
    FOOTNOTE = "footnote"
    NOTICE = "notice"
    EMAIL = "email"
    LINK = "link"
    ACKNOWLEDGMENTS = "acknowledgments"
    REFERENCES = "references"
    NAME = "name"
    TRACE = "trace"
    """What may lead to the authors without naming them, such as their cluster."""
    HIDDEN = "hidden"
    FIGURE = "figure"
    """Labels that the text leaves out and the pages keep."""


OVERLAID = (Kind.HIDDEN, Kind.WATERMARK)


class Cut(NamedTuple):
    """A stretch of a block's text to remove."""

    kind: Kind
    block: Block
    start: int
    end: int
    mask: str = ""
    """What the text view shows in its place."""
    sentence: str = ""
    """For a mask, the sentence around it."""

    @classmethod
    def whole(cls, kind: Kind, block: Block) -> "Cut":
        """Return a cut of a block's whole text."""
        return cls(kind, block, 0, len(block.text))

    @property
    def text(self) -> str:
        return self.block.text[self.start : self.end]


class Region(NamedTuple):
    """An area to remove. Markdown has regions too, with no page or box."""

    kind: Kind
    page: int | None = None
    box: Box | None = None
    text: str = ""
    """What it held, for the checks. Never written to a record."""
