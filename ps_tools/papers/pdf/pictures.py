"""Page images, the panel, and previews of what is removed."""

import io
import math
from collections.abc import Iterator

import pymupdf
from PIL import Image, ImageChops, ImageDraw, PngImagePlugin

from ps_tools.errors import PaperError
from ps_tools.papers.image_sizes import (
    MAX_ASPECT,
    MAX_PIXELS,
    PAGE_POINTS,
    PANEL_COLUMNS,
    PANEL_ROWS,
    PANEL_SIZE,
    PATCH,
)
from ps_tools.papers.pdf.lines import PdfLines
from ps_tools.papers.pdf.redaction import cleared_boxes, copy_pages, keep_only, kept_characters
from ps_tools.papers.rules.removal import Removal
from ps_tools.papers.structure.layout import Box, Kind, Page

_PANEL_MARGIN = 4

_COLOURS = {
    **dict.fromkeys((Kind.AUTHORS, Kind.FOOTNOTE, Kind.NAME, Kind.EMAIL, Kind.COVER), (220, 30, 40)),
    **dict.fromkeys((Kind.HIDDEN, Kind.WATERMARK), (160, 40, 200)),
    Kind.ACKNOWLEDGMENTS: (235, 120, 0),
    Kind.FIGURE: (190, 180, 0),
    Kind.LINK: (0, 150, 70),
    Kind.REFERENCES: (110, 110, 110),
}
_FURNITURE_COLOUR = (30, 100, 220)


def image_size(page: Box) -> tuple[int, int]:
    """Return the largest image size within the pixel limit that has the page's shape, to within one patch."""
    if max(page.x1, page.y1) > MAX_ASPECT * min(page.x1, page.y1):
        shape = f"{page.x1:.0f} by {page.y1:.0f} points"
        raise PaperError("page_shape", f"a page of {shape} is too narrow to draw", "print the paper to ordinary pages")
    patches = math.sqrt(MAX_PIXELS / (page.x1 * page.y1)) / PATCH
    return int(page.x1 * patches) * PATCH, int(page.y1 * patches) * PATCH


def _draw(drawing: pymupdf.DisplayList, bounds: Box) -> Image.Image:
    size = image_size(bounds)
    pixels = drawing.get_pixmap(pymupdf.Matrix(size[0] / bounds.x1, size[1] / bounds.y1), alpha=False)
    image = Image.frombytes("RGB", (pixels.width, pixels.height), pixels.samples_mv)
    return image if image.size == size else image.crop((0, 0, *size))


def _in_pixels(box: Box, image: Image.Image, bounds: Box) -> tuple[int, int, int, int]:
    across, down = image.width / bounds.x1, image.height / bounds.y1
    return int(box.x0 * across), int(box.y0 * down), math.ceil(box.x1 * across), math.ceil(box.y1 * down)


def page_image(document: pymupdf.Document, source: PdfLines, removal: Removal, page: Page) -> Image.Image:
    """Draw a page without its removed regions and hidden text."""
    cleared = cleared_boxes(removal, page)
    if page.overlaid:
        with copy_pages(document, [page]) as copy:
            keep_only(copy[0], page, kept_characters(source, page, []), [])
            image = _draw(copy[0].get_displaylist(), page.box)
    else:
        image = _draw(source.drawing(page.number), page.box)
    for box in cleared:
        image.paste((255, 255, 255), _in_pixels(box, image, page.box))
    return image


def panel_cell(page: Image.Image) -> Image.Image:
    """Trim a page's white margins, and shrink it to fit a cell of the panel."""
    ink = ImageChops.invert(page.convert("L")).point(lambda level: 255 * (level > 8)).getbbox()
    trimmed = page.crop(ink)
    room = (PANEL_SIZE[0] // PANEL_COLUMNS - 2 * _PANEL_MARGIN, PANEL_SIZE[1] // PANEL_ROWS - 2 * _PANEL_MARGIN)
    trimmed.thumbnail(room, Image.Resampling.LANCZOS, reducing_gap=None)
    return trimmed


def panel(cells: list[Image.Image]) -> Image.Image:
    """Arrange up to ten pages in two rows of five."""
    sheet = Image.new("RGB", PANEL_SIZE, "white")
    width, height = PANEL_SIZE[0] // PANEL_COLUMNS, PANEL_SIZE[1] // PANEL_ROWS
    for index, cell in enumerate(cells):
        row, column = divmod(index, PANEL_COLUMNS)
        sheet.paste(cell, (column * width + (width - cell.width) // 2, row * height + _PANEL_MARGIN))
    return sheet


def previews(document: pymupdf.Document, removal: Removal) -> Iterator[Image.Image]:
    """Yield the original pages up to one past the main text, with each removed region tinted and labelled."""
    for number in range(1, min(removal.pages[-1].number + 1, document.page_count) + 1):
        bounds = Box(*document[number - 1].rect)
        image = _draw(document[number - 1].get_displaylist(), bounds)
        pen = ImageDraw.Draw(image, "RGBA")
        regions = [
            (region.kind, region.box)
            for region in removal.regions + removal.figures
            if region.page == number and region.box
        ]
        last_label_y: dict[Kind, float] = {}
        for kind, box in sorted(regions, key=lambda region: -region[1].width * region[1].height):
            colour = _COLOURS.get(kind, _FURNITURE_COLOUR)
            x0, y0, x1, y1 = _in_pixels(box, image, bounds)
            pen.rectangle((x0, y0, max(x0, x1), max(y0, y1)), fill=(*colour, 45), outline=(*colour, 200))
            if kind not in last_label_y or (abs(last_label_y[kind] - y0) > 200 and kind != Kind.LINE_NUMBERS):
                last_label_y[kind] = y0
                place = (min(max(x0, 2), image.width - 90), min(max(y0 - 12, 1), image.height - 14))
                pen.rectangle(pen.textbbox(place, kind, font_size=11), fill=(255, 255, 255, 220))
                pen.text(place, kind, fill=colour, font_size=11)
        yield image


def as_png(image: Image.Image, page: Box | None = None) -> bytes:
    """Encode an image as a PNG that records the size of `page`, if there is one."""
    encoded, notes = io.BytesIO(), PngImagePlugin.PngInfo()
    if page:
        notes.add_text(PAGE_POINTS, f"{page.x1:.2f} {page.y1:.2f}")
    # Higher levels take twice as long and save a tenth.
    image.save(encoded, "PNG", compress_level=3, pnginfo=notes)
    return encoded.getvalue()
