"""Text that a reader cannot see: white, transparent, microscopic, off the page or covered.

Colours and drawing order select the suspect spans. Since white text on a dark box is visible, and a box may be
transparent, the pixels decide.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pymupdf

from ps_tools.papers.pdf.fonts import Span
from ps_tools.papers.pdf.glyphs import Origins, delete_glyphs
from ps_tools.papers.structure.layout import Box, union

_MICROSCOPIC_POINTS = 2.0
# Up to this size, a sentence is hidden too unless it is part of a figure.
_TINY_POINTS = 4.0
# Of 255. Text below the first is transparent, and a shape above the second can cover text.
_LEAST_ALPHA, _OPAQUE_ALPHA = 26, 230
# Of 255, in the colour channel that differs most.
_LEAST_CONTRAST = 26
_BAND_POINTS = 24
_PIXELS_PER_POINT = 1.5
_LEAST_SENTENCE_WORDS = 5
_WHITE = 0xFFFFFF
_PALE = (255 - _LEAST_CONTRAST) << 16


class Paint(NamedTuple):
    """A filled shape or an image, which may lie under text or over it."""

    box: Box
    letters_before: int
    """How much text was drawn before it. On a page without images, lines are counted instead."""
    colour: int | None
    """The fill colour as 0xRRGGBB, or None for an image."""


@dataclass
class Visibility:
    """The hidden text of a page, and whether the page is a scan with an OCR layer."""

    hidden: set[int] = field(default_factory=set)
    """The `id` of each hidden span."""
    is_scan: bool = False


def find_hidden(
    page: pymupdf.Page,
    drawing: pymupdf.DisplayList,
    blocks: list[dict[str, Any]],
    images: list[Paint],
    raw_blocks: Callable[[], list[dict[str, Any]]],
) -> Visibility:
    """Find the spans of a page that a reader cannot see.

    `blocks` are the page's text and shapes in drawing order. `raw_blocks` returns the same with their characters.
    """
    bounds = Box(*page.rect)
    lines, paints = _in_drawing_order(blocks, bool(images))
    found = Visibility()
    page_images = [image for image in images if image.box.width * image.box.height > 0.5 * bounds.x1 * bounds.y1]
    if page_images:
        last = max(image.letters_before for image in page_images)
        unseen = sum(line["spans"][0]["alpha"] < _LEAST_ALPHA or before < last for line, before in lines)
        found.is_scan = unseen > 0.6 * len(lines)
        if found.is_scan:
            return found
    by_band: dict[int, list[Paint]] = defaultdict(list)
    for paint in paints + images:
        for band in range(
            int(max(paint.box.y0, 0) // _BAND_POINTS), int(min(paint.box.y1, bounds.y1) // _BAND_POINTS) + 1
        ):
            by_band[band].append(paint)
    spans = [
        (span, before)
        for line, before in lines
        if _is_suspect(line, by_band, bounds)
        for span in line["spans"]
        if not span["text"].isspace()
    ]
    small_print: set[int] = set()
    if any(span["size"] < _TINY_POINTS for span, _ in spans):
        inked = [span for span in spans_of(blocks) if not span["text"].isspace()]
        small_print = {id(span) for run in _on_one_baseline(inked) for span in _small_print(run)}
    runs = _on_one_baseline([span for span, _ in spans]) if images else []
    in_sentences = {id(span) for run in runs if _word_count(run) >= _LEAST_SENTENCE_WORDS for span in run}
    faint, covered = [], []
    for span, before in spans:
        x0, y0, x1, y1 = span["bbox"]
        x, y, size = (x0 + x1) / 2, (y0 + y1) / 2, span["size"]
        if span["alpha"] < _LEAST_ALPHA or not (0 <= x <= bounds.x1 and 0 <= y <= bounds.y1):
            found.hidden.add(id(span))
            continue
        near = by_band.get(int(y // _BAND_POINTS), ())
        here = [paint for paint in near if paint.box.x0 <= x <= paint.box.x1 and paint.box.y0 <= y <= paint.box.y1]
        if (
            size < _TINY_POINTS
            and (size < _MICROSCOPIC_POINTS or id(span) in small_print)
            and not _in_figure(span, near)
        ):
            found.hidden.add(id(span))
        elif len(span["text"]) > 3 and any(p.letters_before > before and _covers(p.box, span) for p in here):
            covered.append(span)
        elif _may_blend_in(span["color"], here, id(span) in in_sentences):
            faint.append(span)
    if faint or covered:
        pixels = _Pixels(drawing, union(Box(*span["bbox"]) for span in faint + covered), bounds)
        found.hidden.update(id(span) for span in faint if _is_same_colour(span["color"], pixels.background(span)))
        blank = {id(span) for span in covered if pixels.is_blank(span)}
        unsure = [span for span in covered if id(span) not in blank and Box(*span["bbox"]).height < 2 * span["size"]]
        found.hidden |= blank | _spans_without_effect(page, raw_blocks, blocks, unsure)
    return found


def count_letters(text: str) -> int:
    """Count the characters that are not white space."""
    return len("".join(text.split()))


def _in_drawing_order(
    blocks: list[dict[str, Any]], by_letters: bool
) -> tuple[list[tuple[dict[str, Any], int]], list[Paint]]:
    """Return the lines and the opaque filled shapes, each with how much text was drawn before it."""
    lines, paints = [], []
    drawn = 0
    for block in blocks:
        if "lines" in block:
            for line in block["lines"]:
                if line["spans"]:
                    lines.append((line, drawn))
                    drawn += count_letters("".join([span["text"] for span in line["spans"]])) if by_letters else 1
        elif not block["stroked"] and block["alpha"] > _OPAQUE_ALPHA:
            x0, y0, x1, y1 = block["bbox"]
            if x1 - x0 > 8 and y1 - y0 > 3:
                paints.append(Paint(Box(x0, y0, x1, y1), drawn, block["color"]))
    return lines, paints


def _is_suspect(line: dict[str, Any], by_band: dict[int, list[Paint]], bounds: Box) -> bool:
    """Return whether a line needs a closer look. This quick test rules out ordinary text on a blank background."""
    x0, y0, x1, y1 = line["bbox"]
    if x0 < 0 or y0 < 0 or x1 > bounds.x1 or y1 > bounds.y1:
        return True
    for band in range(int(y0 // _BAND_POINTS), int(y1 // _BAND_POINTS) + 1) if by_band else ():
        for (left, top, right, bottom), _, _ in by_band.get(band, ()):
            if left < x1 and x0 < right and top < y1 and y0 < bottom:
                return True
    for span in line["spans"]:  # noqa: SIM110, since a generator takes twice as long
        if span["size"] < _TINY_POINTS or span["alpha"] < _LEAST_ALPHA or span["color"] > _PALE:
            return True
    return False


def _may_blend_in(colour: int, behind: list[Paint], is_sentence: bool) -> bool:
    """Return whether text may have its background's colour.

    On an image, whose colour is unknown and whose labels are many, only sentences are suspected.
    """
    if colour and _is_same_colour(colour, _WHITE):
        return True
    return any(is_sentence if paint.colour is None else _is_same_colour(colour, paint.colour) for paint in behind)


def _on_one_baseline(spans: list[Span]) -> list[list[Span]]:
    """Group neighbouring spans on one baseline into runs. MuPDF's lines break at every word when the type is tiny."""
    runs: list[list[Span]] = []
    for span in spans:
        last = runs[-1][-1] if runs else None
        if last and abs(span["origin"][1] - last["origin"][1]) < 1 and abs(span["bbox"][0] - last["bbox"][2]) < 12:
            runs[-1].append(span)
        else:
            runs.append([span])
    return runs


def _word_count(spans: list[Span]) -> int:
    return sum(len(word) > 1 and word[0].isalpha() for word in " ".join([span["text"] for span in spans]).split())


def _small_print(line: list[Span]) -> list[Span]:
    """Return a line's tiny spans, if they make a sentence or are far smaller than a subscript would be."""
    tiny = [span for span in line if span["size"] < _TINY_POINTS]
    if not tiny:
        return []
    is_dwarfed = max(span["size"] for span in line) > 2.3 * max(span["size"] for span in tiny)
    return tiny if _word_count(tiny) >= (1 if is_dwarfed else _LEAST_SENTENCE_WORDS) else []


def _in_figure(span: Span, near: list[Paint] | tuple[()]) -> bool:
    """Return whether a span is the small print of a scaled-down figure. A microscopic sentence never is."""
    box = Box(*span["bbox"]).grown(40, 10)
    is_sentence = span["text"].count(" ") > 3
    return not (is_sentence and span["size"] < _MICROSCOPIC_POINTS) and any(paint.box.overlaps(box) for paint in near)


def _covers(box: Box, span: Span) -> bool:
    x0, y0, x1, y1 = span["bbox"]
    return box.shared_width(Box(x0, y0, x1, y1)) > 0.6 * float(x1 - x0) and box.height > 0.5 * float(
        min(span["size"], y1 - y0)
    )


def _is_same_colour(colour: int, other: int | None) -> bool:
    if other is None:
        return False
    return all(abs((colour >> shift & 255) - (other >> shift & 255)) < _LEAST_CONTRAST for shift in (0, 8, 16))


class _Pixels:
    """A rendered area of a page, from which the pixels under a span are read."""

    def __init__(self, drawing: pymupdf.DisplayList, area: Box, bounds: Box) -> None:
        self._scale = min(_PIXELS_PER_POINT, 2000 / max(bounds.x1, bounds.y1))
        clip = pymupdf.Rect(area.grown(2, 2)) & pymupdf.Rect(bounds)
        picture = drawing.get_pixmap(pymupdf.Matrix(self._scale, self._scale), alpha=False, clip=clip)
        self._samples, self._stride, self._area = picture.samples, picture.stride, Box(*picture.irect)

    def under(self, span: Span) -> bytes:
        """Return the RGB pixels of a span's middle, clear of its neighbours' ink."""
        box = Box(*span["bbox"])
        inner = box.grown(0, -0.22 * box.height) if box.width > box.height else box
        x0, y0, x1, y1 = (int(value * self._scale) for value in inner)
        left, top, right, bottom = map(int, self._area)
        first, last = 3 * (max(x0 + 1, left) - left), 3 * (min(max(x1, x0 + 2), right) - left)
        rows = range(max(y0, top) - top, min(y1 + 1, bottom) - top)
        return b"".join(
            self._samples[row * self._stride + first : row * self._stride + max(first, last)] for row in rows
        )

    def background(self, span: Span) -> int | None:
        """Return the colour that most of a span's pixels share, or None."""
        pixels = self.under(span)
        if not pixels:
            return None
        colour = 0
        for channel in range(3):
            values = sorted(pixels[channel::3])
            middle = values[len(values) // 2]
            near = sum(abs(value - middle) < _LEAST_CONTRAST for value in values[:: len(values) // 50 + 1])
            if near < 0.5 * len(values[:: len(values) // 50 + 1]):
                return None
            colour = colour << 8 | middle
        return colour

    def is_blank(self, span: Span) -> bool:
        pixels = self.under(span)
        return bool(pixels) and all(max(pixels[c::3]) - min(pixels[c::3]) < _LEAST_CONTRAST for c in range(3))


def _spans_without_effect(
    page: pymupdf.Page, raw_blocks: Callable[[], list[dict[str, Any]]], blocks: list[dict[str, Any]], spans: list[Span]
) -> set[int]:
    """Return the ids of the covered spans whose deletion leaves the page looking the same."""
    if sum(len(span["text"].split()) for span in spans) < _LEAST_SENTENCE_WORDS:
        return set()
    suspects = set(map(id, spans))
    twins = zip(spans_of(blocks), spans_of(raw_blocks()), strict=True)
    origins = Origins(found["origin"] for span, raw in twins if id(span) in suspects for found in raw["chars"])
    area, bounds = union(Box(*span["bbox"]) for span in spans), Box(*page.rect)
    with pymupdf.open() as scratch:
        scratch.insert_pdf(page.parent, from_page=page.number, to_page=page.number, annots=False, links=False)
        before = _Pixels(scratch[0].get_displaylist(), area, bounds)
        delete_glyphs(scratch[0], lambda x, y, _width, _unseen: origins.holds(x, y))
        after = _Pixels(scratch[0].get_displaylist(), area, bounds)

    def changed_share(span: Span) -> float:
        changes = [abs(a - b) >= _LEAST_CONTRAST for a, b in zip(before.under(span), after.under(span), strict=True)]
        return sum(changes) / len(changes) if changes else 1

    # Not zero: a glyph on top that happens to share an origin goes too.
    return {id(span) for span in spans if changed_share(span) < 0.04}


def spans_of(blocks: list[dict[str, Any]]) -> list[Span]:
    """Return the spans of all the text blocks, in order."""
    return [span for block in blocks if "lines" in block for line in block["lines"] for span in line["spans"]]
