"""The lines of text on a PDF's pages, with their place and typography."""

import re
from collections import Counter
from functools import lru_cache
from math import inf
from typing import Any

import pymupdf

from ps_tools.papers.layout import Box, Line, Page, union

# Ligatures are spelled out, and text that a clipping path hides is left out.
_TEXT_FLAGS = pymupdf.TEXT_PRESERVE_WHITESPACE | pymupdf.TEXT_MEDIABOX_CLIP
_BOLD_NAME = re.compile(r"bold|black|heavy|demi|-medi|cmbx|sfbx|cmb\d|[a-z]TB$|[a-z]TBI$", re.IGNORECASE)
_FAMILY = re.compile(r"(?:[A-Z]{6}\+)?(CM|SF|LM|[A-Za-z]{1,7})")
_PROJECT_LINK = re.compile(r"github|gitlab|huggingface|hf\.co|bitbucket|sites\.google|4open|mailto:", re.IGNORECASE)
# Fonts declare heights that overlap the next line. These shares of the size hold the ink and do not.
ASCENT, DESCENT = 0.78, 0.24

Span = dict[str, Any]


class PdfLines:
    """Reads pages on demand, and finds the place of any part of a line again."""

    def __init__(self, document: pymupdf.Document) -> None:
        self._document = document
        self._text_pages: dict[int, pymupdf.TextPage] = {}
        self._characters: dict[int, list[dict[str, Any]]] = {}

    def page(self, number: int) -> Page:
        source = self._document[number - 1]
        page = self._read(source, number)
        if turn := _turn_needed(page.lines):
            source.set_rotation((source.rotation + turn) % 360)
            page = self._read(source, number)
        return page

    def add_front_matter(self, page: Page) -> None:
        """Add the graphics and links, which only the rules for the title page need."""
        source = self._document[page.number - 1]
        turned = source.rotation_matrix
        page.graphics = [
            Box(*pymupdf.Rect(box) * turned) for kind, box, *_ in source.get_bboxlog() if "text" not in kind
        ]
        link = source.first_link
        while link:
            if link.is_external and _PROJECT_LINK.search(link.uri or ""):
                page.links.append(Box(*link.rect))
            link = link.next

    def part_box(self, line: Line, start: int, end: int) -> Box:
        """The box of `line.text[start:end]`."""
        if line.page not in self._characters:
            self._characters[line.page] = self._text_pages[line.page].extractRAWDICT()["blocks"]
        block, index, first = line.address
        spans = self._characters[line.page][block]["lines"][index]["spans"]
        characters = [character for span in spans for character in span["chars"]][first + start : first + end]
        inked = [Box(*character["bbox"]) for character in characters if not character["c"].isspace()]
        if not inked or not line.upright:
            return line.box
        across = union(inked)
        return Box(across.x0, line.box.y0, across.x1, line.box.y1)

    def _read(self, source: pymupdf.Page, number: int) -> Page:
        # A display list gives places as the page is shown, and leaves out readers' annotations.
        drawing = source.get_displaylist(annots=False)
        text_page = self._text_pages[number] = pymupdf.TextPage(drawing.get_textpage(_TEXT_FLAGS))
        lines = []
        for block_index, block in enumerate(text_page.extractDICT()["blocks"]):
            for line_index, raw in enumerate(block.get("lines", ())):
                for first, spans in _without_numbers_attached(raw["spans"]):
                    if line := _line(spans, raw["dir"], number, (block_index, line_index, first)):
                        lines.append(line)
        return Page(number, Box(*source.rect), lines)


def _turn_needed(lines: list[Line]) -> int:
    """The clockwise turn that makes most of a page's text upright."""
    if all(line.upright for line in lines):
        return 0
    letters: Counter[tuple[int, int]] = Counter()
    for line in lines:
        if max(map(abs, line.direction)) > 0.995:
            letters[round(line.direction[0]), round(line.direction[1])] += len(line.text)
    for direction, turn in {(0, -1): 90, (-1, 0): 180, (0, 1): 270}.items():
        if letters[direction] > max(100, 0.75 * letters.total()):
            return turn
    return 0


def _without_numbers_attached(spans: list[Span]) -> list[tuple[int, list[Span]]]:
    """Split off a number set apart at either end of a line, which may be a margin line number.

    Each part comes with the place of its first character.
    """
    if len(spans) < 2 or not (spans[0]["text"].strip().isdigit() or spans[-1]["text"].strip().isdigit()):
        return [(0, spans)]
    inked = [index for index, span in enumerate(spans) if not span["text"].isspace()]
    for left, right, number in [(0, 1, 0), (-2, -1, -1)] if len(inked) > 1 else []:
        before, after = spans[inked[left]], spans[inked[right]]
        padding = 0.6 * before["size"] * (before["text"].endswith(" ") or after["text"].startswith(" "))
        apart = after["bbox"][0] - before["bbox"][2] + padding > 0.55 * before["size"]
        span = spans[inked[number]]
        plain = not span["flags"] & pymupdf.TEXT_FONT_SUPERSCRIPT
        if apart and plain and span["text"].strip().isdigit() and before["font"] != after["font"]:
            head, tail = spans[: inked[right]], spans[inked[right] :]
            return [(0, head), (sum(len(span["text"]) for span in head), tail)]
    return [(0, spans)]


@lru_cache(maxsize=1024)
def _face(name: str, flags: int) -> tuple[str, bool, bool]:
    """A font's family, and whether it is bold and italic."""
    family = _FAMILY.match(name)
    bold = bool(flags & pymupdf.TEXT_FONT_BOLD or _BOLD_NAME.search(name))
    return family[1] if family else name, bold, bool(flags & pymupdf.TEXT_FONT_ITALIC)


def _line(spans: list[Span], direction: tuple[float, float], page: int, address: tuple[int, int, int]) -> Line | None:
    whole = ""
    first = main = None
    weight = largest = 0.0
    left = top = inf
    right = -inf
    letters = bold_letters = lead = 0
    # One pass without helper calls: a paper has tens of thousands of spans.
    for span in spans:
        text, size = span["text"], span["size"]
        whole += text
        if text.isspace():
            continue
        first = first or span
        if len(text) * size >= weight:
            main, weight = span, len(text) * size + 1e-6
        _, bold, slanted = _face(span["font"], span["flags"])
        if lead == letters and (bold or slanted):
            lead += len(text)
        letters += len(text)
        bold_letters += bold * len(text)
        x0, _, x1, _ = span["bbox"]
        ink_top = span["origin"][1] - ASCENT * size
        left, right = (x0 if x0 < left else left), (x1 if x1 > right else right)
        top, largest = (ink_top if ink_top < top else top), (size if size > largest else largest)
    text = whole.strip()
    # Large brackets in formulas come out as control characters.
    if first is None or main is None or not text or (text[0] < " " and max(text) < " "):
        return None
    # Small capitals are set at two sizes. The larger is the line's.
    size = largest if text.isupper() else main["size"]
    family, _, italic = _face(main["font"], main["flags"])
    baseline = main["origin"][1]
    if direction[0] > 0.995:
        box = Box(left, max(top, baseline - 1.1 * size), right, baseline + DESCENT * size)
    else:
        box = union(Box(*span["bbox"]) for span in spans)
    marked = first["size"] < 0.85 * size and first["origin"][1] < baseline - 0.15 * size
    address = (address[0], address[1], address[2] + whole.index(text[0]))
    bold = bold_letters > 0.8 * letters
    return Line(text, page, box, baseline, size, family, bold, italic, lead, marked, direction, address)
