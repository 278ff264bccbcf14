"""The lines of text on a PDF's pages, with their place and typography."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from math import inf
from statistics import median
from typing import Any, NamedTuple

import pymupdf
from pymupdf import mupdf

from ps_tools.papers.identity.links import PROJECT_HOST
from ps_tools.papers.pdf import ocr
from ps_tools.papers.pdf.fonts import Faces, Fonts, Span
from ps_tools.papers.pdf.rebuilding import UPRIGHT_COSINE, has_overprinted_text, has_wrong_spaces, rebuild_lines
from ps_tools.papers.pdf.visibility import Paint, count_letters, find_hidden, spans_of
from ps_tools.papers.structure.layout import Box, Line, Page, union
from ps_tools.papers.structure.phrases import is_prose

Blocks = list[dict[str, Any]]

# Ligatures are spelled out, and text that a clipping path hides is left out. So is "actual text", which
# a PDF may give in place of what it shows.
_TEXT_FLAGS = pymupdf.TEXT_PRESERVE_WHITESPACE | pymupdf.TEXT_MEDIABOX_CLIP | pymupdf.TEXT_IGNORE_ACTUALTEXT
# Fonts declare heights that overlap the next line. These shares of the size hold the ink and do not.
ASCENT, DESCENT = 0.78, 0.24


class Character(NamedTuple):
    text: str
    origin: tuple[float, float]
    middle: tuple[float, float]


class PdfLines:
    """A reader of a PDF's pages, on demand, that can also locate any part of a line."""

    def __init__(self, document: pymupdf.Document) -> None:
        self._document = document
        self._fonts = Fonts()
        self._drawings: dict[int, pymupdf.DisplayList] = {}
        self._text_pages: dict[int, pymupdf.TextPage] = {}
        self._rebuilt: dict[int, Blocks] = {}
        self._spellings: dict[int, dict[tuple[str, str], list[str]]] = {}
        self._raw: tuple[int, Blocks] = (0, [])

    def page(self, number: int) -> Page:
        """Read the page with this number, from 1.

        A page that needs OCR is replaced in the open document by its picture and the recognized words.
        """
        source = self._document[number - 1]
        page = self._read(source, number)
        if turn := _rotation_needed(page.lines):
            source.set_rotation((source.rotation + turn) % 360)
            page = self._read(source, number)
        if not page.is_unread or not ocr.tessdata():
            return page
        with ocr.read_picture(self.drawing(number), page.box) as seen:
            if sum(is_prose(row, 5) for row in seen[0].get_text().split("\n")) < 3:
                # A picture without sentences is a figure.
                page.is_unread = ocr.is_garbled(page.lines)
                return page
            # Not deleted and added, since links and bookmarks to the page would make that slow or fail.
            source.set_rotation(0)
            source.set_mediabox(seen[0].rect)
            self._document.xref_set_key(source.xref, "Resources", "<<>>")
            self._document.xref_set_key(source.xref, "Contents", "[]")
            source = self._document.reload_page(source)
            source.show_pdf_page(source.rect, seen)
        page = self._read(source, number, by_glyph=True)
        page.by_ocr, page.is_unread = True, False
        return page

    def drawing(self, number: int) -> pymupdf.DisplayList:
        """Return the page's display list, without readers' annotations. Reading and drawing share it."""
        if number not in self._drawings:
            self._drawings[number] = self._document[number - 1].get_displaylist(annots=False)
        return self._drawings[number]

    def graphics(self, number: int) -> list[Box]:
        """Return the boxes of a page's images, shapes and shadings."""
        source = self._document[number - 1]
        turned = source.rotation_matrix
        return [Box(*pymupdf.Rect(box) * turned) for kind, box, *_ in source.get_bboxlog() if "text" not in kind]

    def project_links(self, number: int) -> list[Box]:
        """Return the clickable areas that lead to a code or project page."""
        boxes = []
        source = self._document[number - 1]
        link = source.first_link
        while link:
            if link.is_external and (PROJECT_HOST.search(link.uri) or link.uri.startswith("mailto:")):
                boxes.append(Box(*link.rect))
            link = link.next
        return boxes

    def part_box(self, line: Line, start: int, end: int) -> Box:
        """Return the box of `line.text[start:end]`."""
        inked = [
            Box(*character["bbox"])
            for character in self._characters_of(line)[start:end]
            if not character["c"].isspace()
        ]
        if not inked or not line.upright:
            return line.box
        across = union(inked)
        return Box(across.x0, line.box.y0, across.x1, line.box.y1)

    def characters(self, number: int, without: list[Line]) -> list[Character]:
        """Return every character of a page, except those of the lines in `without`."""
        if number not in self._text_pages:
            return []
        left_out = {id(character) for line in without for character in self._characters_of(line)}
        return [
            Character(
                character.get("drawn", character["c"]),
                character["origin"],
                _middle(character, span["size"], line["dir"]),
            )
            for block in self._raw_blocks(number)
            for line in block.get("lines", ())
            for span in line["spans"]
            for character in span["chars"]
            if id(character) not in left_out
        ]

    def _raw_blocks(self, number: int) -> Blocks:
        if self._raw[0] != number:
            blocks = self._rebuilt.get(number) or self._text_pages[number].extractRAWDICT()["blocks"]
            if spellings := self._spellings[number]:
                for span in spans_of(blocks):
                    _respell_characters(span, spellings)
            self._raw = (number, blocks)
        return self._raw[1]

    def _characters_of(self, line: Line) -> list[dict[str, Any]]:
        block, index, first = line.address
        spans = self._raw_blocks(line.page)[block]["lines"][index]["spans"]
        return [character for span in spans for character in span["chars"]][first : first + len(line.text)]

    def _read(self, source: pymupdf.Page, number: int, by_glyph: bool = False) -> Page:
        self._drawings.pop(number, None)
        self._rebuilt.pop(number, None)
        self._raw = (0, [])
        drawing = self.drawing(number)
        text_page = self._text_pages[number] = _text_page(drawing, pymupdf.TEXT_COLLECT_VECTORS)
        blocks = text_page.extractDICT()["blocks"]
        images = _images(drawing) if source.get_images() else []
        spans = spans_of(blocks)
        in_bitmaps = self._fonts.register(source, spans)
        if self._fonts.lacks_scales(in_bitmaps):
            inked = _text_page(drawing, pymupdf.TEXT_ACCURATE_BBOXES).extractRAWDICT()["blocks"]
            self._fonts.measure_scales(spans_of(inked))
        if not by_glyph and not any(self._fonts.scale(font) > 1 for font in {span["font"] for span in in_bitmaps}):
            page = self._page_of(source, blocks, spans, in_bitmaps, images)
            if page.is_scan or not (
                has_overprinted_text(page.lines)
                or has_wrong_spaces(page.lines, lambda: spans_of(text_page.extractRAWDICT()["blocks"]))
            ):
                return page
        blocks = self._rebuilt[number] = rebuild_lines(text_page.extractRAWDICT()["blocks"], self._fonts.scale)
        spans = spans_of(blocks)
        return self._page_of(source, blocks, spans, self._fonts.register(source, spans), images)

    def _page_of(
        self, source: pymupdf.Page, blocks: Blocks, spans: list[Span], in_bitmaps: list[Span], images: list[Paint]
    ) -> Page:
        number = source.number + 1
        self._fonts.infer_faces(in_bitmaps)
        self._fonts.count_codes(in_bitmaps)
        self._spellings[number] = _respell(spans, self._fonts)
        visibility = find_hidden(source, self.drawing(number), blocks, images, lambda: self._raw_blocks(number))
        self._raw = (0, [])
        page = Page(number, Box(*source.rect), [], is_scan=visibility.is_scan)
        faces, hidden = self._fonts.faces, visibility.hidden
        for block_index, block in enumerate(blocks):
            for line_index, raw in enumerate(block.get("lines", ())):
                if page.is_scan:
                    _set_median_size(raw["spans"])
                runs = _split_by_visibility(raw["spans"], hidden) if hidden else []
                for first, part in runs or _split_off_line_number(raw["spans"]):
                    if line := _build_line(part, raw["dir"], number, (block_index, line_index, first), faces):
                        is_hidden = runs and any(id(span) in hidden for span in part)
                        (page.overlaid if is_hidden else page.lines).append(line)
        page.overlaid = [line for line in page.overlaid if not _repeats_what_is_shown(line, page.lines)]
        if page.is_scan:
            ocr.unify_sizes(page.lines)
        boxes = [image.box for image in images]
        page.is_unread = ocr.is_garbled(page.lines) or ocr.may_be_a_picture_of_text(
            page.lines, page.box, boxes, len(blocks)
        )
        return page


def _respell(spans: list[Span], fonts: Fonts) -> dict[tuple[str, str], list[str]]:
    """Replace glyph codes with letters. Return the changes, by font and text, for `_respell_characters`."""
    spellings = {}
    coded = {font for font in fonts.bitmaps if fonts.is_coded(font)}
    for span in spans:
        text = span["text"]
        if text == " ":
            continue
        is_in_doubt = not text.isprintable() or "\ufffd" in text or (coded and span["font"] in coded)
        if is_in_doubt and (letters := fonts.spelled(text, span["font"])):
            spellings[span["font"], text] = letters
            span["text"] = "".join(letters)
    return spellings


def _respell_characters(span: Span, spellings: dict[tuple[str, str], list[str]]) -> None:
    """Give a raw span one character for each letter, as the line's text has.

    A glyph's first letter keeps its code under `drawn`.
    """

    def expanded(letters: list[str]) -> Iterator[dict[str, Any]]:
        for character, spelled in zip(span["chars"], letters, strict=True):
            for index, letter in enumerate(spelled):
                yield character | {"c": letter, "drawn": "" if index else character["c"]}

    if letters := spellings.get((span["font"], "".join([character["c"] for character in span["chars"]]))):
        span["chars"] = list(expanded(letters))


def _set_median_size(spans: list[Span]) -> None:
    """Give all spans their median size, since an OCR layer stretches each word to fit the picture."""
    size = median([span["size"] for span in spans for _ in span["text"].strip()] or [0])
    for span in spans:
        span["size"] = size


def _repeats_what_is_shown(hidden: Line, shown: list[Line]) -> bool:
    """Return whether a hidden line only repeats visible text. Some drawing programs set each label twice, once unseen."""
    level = [line.text for line in shown if abs(line.baseline - hidden.baseline) < 1 and line.box.overlaps(hidden.box)]
    return "".join(hidden.text.split()) in "".join("".join(level).split())


def _text_page(drawing: pymupdf.DisplayList, flags: int) -> pymupdf.TextPage:
    """Extract a text page that, unlike PyMuPDF's, reaches past the page's edges."""
    text_page = mupdf.FzStextPage(mupdf.FzRect(-1e6, -1e6, 1e6, 1e6))
    device = mupdf.fz_new_stext_device(text_page, mupdf.FzStextOptions(_TEXT_FLAGS | flags))
    everywhere = mupdf.FzRect(mupdf.FzRect.Fixed_INFINITE)
    mupdf.fz_run_display_list(drawing.this, device, mupdf.FzMatrix(), everywhere, mupdf.FzCookie())
    mupdf.fz_close_device(device)
    return pymupdf.TextPage(text_page)


def _images(drawing: pymupdf.DisplayList) -> list[Paint]:
    """Return a page's images.

    This is a separate pass, since extracting the page as a dictionary would decode each image.
    """
    images, letters = [], 0
    for *box, text, _, kind in _text_page(drawing, pymupdf.TEXT_PRESERVE_IMAGES).extractBLOCKS():
        if kind == 1:
            images.append(Paint(Box(*box), letters, None))
        else:
            letters += count_letters(text)
    return images


def _middle(character: dict[str, Any], size: float, direction: tuple[float, float]) -> tuple[float, float]:
    x0, y0, x1, y1 = character["bbox"]
    return (x0 + x1) / 2, character["origin"][1] - 0.25 * size if direction[0] > UPRIGHT_COSINE else (y0 + y1) / 2


def _split_by_visibility(spans: list[Span], hidden: set[int]) -> list[tuple[int, list[Span]]]:
    """Split a line into hidden and visible runs, each with its offset. Return no runs if nothing is hidden."""
    if not any(id(span) in hidden for span in spans):
        return []
    runs, first = [], 0
    for _, group in groupby(spans, lambda span: id(span) in hidden):
        runs.append((first, list(group)))
        first += sum(len(span["text"]) for span in runs[-1][1])
    return runs


def _rotation_needed(lines: list[Line]) -> int:
    """Return the clockwise rotation, in degrees, that makes most of a page's text upright."""
    if all(line.upright for line in lines):
        return 0
    letters: Counter[tuple[int, int]] = Counter()
    for line in lines:
        if max(map(abs, line.direction)) > UPRIGHT_COSINE:
            letters[round(line.direction[0]), round(line.direction[1])] += len(line.text)
    for direction, turn in {(0, -1): 90, (-1, 0): 180, (0, 1): 270}.items():
        if letters[direction] > max(100, 0.75 * letters.total()):
            return turn
    return 0


def _split_off_line_number(spans: list[Span]) -> list[tuple[int, list[Span]]]:
    """Split off a number set apart at either end of a line, which may be a margin line number.

    Each part comes with the place of its first character.
    """
    if len(spans) < 2 or not (spans[0]["text"].strip().isdigit() or spans[-1]["text"].strip().isdigit()):
        return [(0, spans)]
    inked = [index for index, span in enumerate(spans) if not span["text"].isspace()]
    for left, right, number in [(0, 1, 0), (-2, -1, -1)] if len(inked) > 1 else []:
        before, after = spans[inked[left]], spans[inked[right]]
        has_space = before["text"].endswith(" ") or after["text"].startswith(" ")
        padding = 0.6 * before["size"] if has_space else 0
        apart = after["bbox"][0] - before["bbox"][2] + padding > 0.55 * before["size"]
        span = spans[inked[number]]
        plain = not span["flags"] & pymupdf.TEXT_FONT_SUPERSCRIPT
        if apart and plain and span["text"].strip().isdigit() and before["font"] != after["font"]:
            head, tail = spans[: inked[right]], spans[inked[right] :]
            return [(0, head), (sum(len(span["text"]) for span in head), tail)]
    return [(0, spans)]


def _build_line(
    spans: list[Span], direction: tuple[float, float], page: int, address: tuple[int, int, int], faces: Faces
) -> Line | None:
    """Build a line from its spans, or return None if they have no text."""
    whole = "".join([span["text"] for span in spans])
    text = whole.strip()
    main = None
    weight = largest = 0.0
    left = top = smallest = inf
    right = -inf
    letters = bold_letters = coloured_letters = colour = lead = 0
    for first, last, length in _style_runs(spans):
        size = first["size"]
        face = faces[first["font"], first["flags"]]
        # A link's typewriter type is often larger than the words around it.
        run_weight = length * size * 0.1 if face.typewriter else length * size
        if run_weight >= weight:
            main, weight, main_face = first, run_weight + 1e-6, face
        if face.bold or face.italic:
            if lead == letters:
                lead += length
            if face.bold:
                bold_letters += length
        if first["color"]:
            colour, coloured_letters = first["color"], coloured_letters + length
        letters += length
        left = min(left, first["bbox"][0], last["bbox"][0])
        right = max(right, first["bbox"][2], last["bbox"][2])
        top = min(top, first["origin"][1] - ASCENT * size)
        largest, smallest = max(size, largest), min(size, smallest)
    # Large brackets in formulas come out as control characters.
    if main is None or not text or (text[0] < " " and max(text) < " "):
        return None
    # Small capitals are set at two sizes. The larger is the line's.
    size = largest if text.isupper() else main["size"]
    baseline = main["origin"][1]
    if upright := direction[0] > UPRIGHT_COSINE:
        box = Box(left, max(top, baseline - 1.1 * size), right, baseline + DESCENT * size)
    else:
        box = union(Box(*span["bbox"]) for span in spans)
    indent = whole.index(text[0])
    raised = _superscripts(spans, size, baseline, indent) if smallest < 0.85 * size else ()
    starts_raised = bool(raised) and raised[0][0] <= 0
    address = (address[0], address[1], address[2] + indent)
    family, _, italic, typewriter = main_face
    bold = bold_letters > 0.8 * letters
    return Line(
        text,
        page,
        box,
        baseline,
        size,
        family,
        bold,
        italic,
        lead,
        starts_raised,
        direction,
        address,
        typewriter,
        raised,
        upright,
        colour if 2 * coloured_letters > letters else 0,
    )


def _style_runs(spans: list[Span]) -> list[list[Any]]:
    """Return the first span, last span and length of each run in one style. MuPDF makes a span of every word and gap."""
    runs: list[list[Any]] = []
    run: list[Any] = []
    font = size = None
    for span in spans:
        text = span["text"]
        if text == " " or text.isspace():
            continue
        if (
            run
            and span["size"] == size
            and span["font"] == font
            and span["flags"] == run[0]["flags"]
            and span["color"] == run[0]["color"]
        ):
            run[1] = span
            run[2] += len(text)
        else:
            font, size, run = span["font"], span["size"], [span, span, len(text)]
            runs.append(run)
    return runs


def _superscripts(spans: list[Span], size: float, baseline: float, indent: int) -> tuple[tuple[int, int], ...]:
    """Return the start and end offsets of a line's superscripts."""
    places = []
    end = -indent
    for span in spans:
        start, end = end, end + len(span["text"])
        if span["size"] < 0.85 * size and span["origin"][1] < baseline - 0.15 * size and not span["text"].isspace():
            places.append((start, end))
    return tuple(places)
