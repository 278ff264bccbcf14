"""Write a PDF from which the removed regions are deleted, and verify it by reading it back."""

import re
from collections import Counter
from collections.abc import Iterable

import pymupdf
from pymupdf import mupdf

from ps_tools.errors import PaperError
from ps_tools.papers.pdf.embedded_note import write_note
from ps_tools.papers.pdf.glyphs import Origins, delete_glyphs, mupdf_page, page_matrix
from ps_tools.papers.pdf.lines import Character, PdfLines
from ps_tools.papers.rules.removal import Removal
from ps_tools.papers.structure.layout import OVERLAID, Box, Page

# Figures keep their own metadata and the path they were included from. Marked content can repeat removed text.
_IDENTIFYING_KEYS = frozenset(
    {"Metadata", "PieceInfo", "Info", "Thumb", "AA", "AF", "OPI", "Properties", "ActualText", "Alt", "LastModified"}
)
_IDENTIFYING_STRINGS = frozenset(
    {"Author", "Title", "Subject", "Keywords", "Creator", "Producer", "CreationDate", "ModDate", "F", "UF", "Name"}
)
_REPLACEMENT_TEXT = re.compile(
    rb"/(?:ActualText|Alt|E)\s*(?:\((?:[^()\\]|\\.|\([^()]*\))*\)|<[\da-fA-F\s]*>)", re.DOTALL
)
_JPEG_MARKER = re.compile(rb"\xff[^\0\xd0-\xd8\xff]")
_JPEG_END = b"\xff\xd9"
_JPEG_COLOURS = (b"JFIF", b"Adobe", b"ICC_PROFILE")
_MAX_LOST_SHARE = 0.01
_TOLERANCE_LETTERS = 3


def cleared_boxes(removal: Removal, page: Page) -> list[Box]:
    """Return the areas of a page to blank.

    Watermarks and hidden text lie over text that stays, so they are deleted by glyph.
    """
    regions = removal.regions
    return [
        region.box for region in regions if region.page == page.number and region.box and region.kind not in OVERLAID
    ]


def copy_pages(document: pymupdf.Document, pages: Iterable[Page]) -> pymupdf.Document:
    """Copy these pages to a new document, without metadata, bookmarks, attachments, links or annotations."""
    numbers = [page.number - 1 for page in pages]
    copy = pymupdf.open()
    copy.insert_pdf(document, from_page=numbers[0], to_page=numbers[-1], links=False, annots=False, widgets=False)
    return copy


def keep_only(target: pymupdf.Page, page: Page, kept: list[Character], cleared: list[Box]) -> None:
    """Delete every glyph but those known to stay, so that text which no extractor reports goes too."""
    origins = Origins(character.origin for character in kept)

    def should_delete(x: float, y: float, width: float, unseen: bool) -> bool:
        if unseen and not page.is_scan:
            return True
        # An accent or the stroke through a sign has no width, and is reported at its letter's place.
        return not origins.holds(x, y) and (width > 0.01 or any(box.holds((x, y)) for box in cleared))

    delete_glyphs(target, should_delete)


def kept_characters(source: PdfLines, page: Page, cleared: list[Box]) -> list[Character]:
    """Return the page's characters that are neither overlaid nor in a cleared box."""
    characters = source.characters(page.number, without=page.overlaid)
    near = [box for box in cleared if box.width > 0]
    return [character for character in characters if not any(box.holds(character.middle) for box in near)]


def redacted_pdf(document: pymupdf.Document, source: PdfLines, removal: Removal, *, with_note: bool = True) -> bytes:
    """Return a PDF of the removal's pages with its regions deleted.

    Raise `PaperError` unless reading it back confirms that.
    """
    expected = []
    with copy_pages(document, removal.pages) as copy:
        for index, page in enumerate(removal.pages):
            cleared = cleared_boxes(removal, page)
            kept = kept_characters(source, page, cleared)
            expected.append((_letters(character.text for character in kept), _shared_origins(source, page, kept)))
            keep_only(copy[index], page, kept, cleared)
            _clear_pictures(copy[index], cleared)
        scrub_objects(copy)
        if with_note:
            write_note(copy, removal.text)
        written: bytes = copy.tobytes(garbage=3, deflate=True, no_new_id=True)
    _verify(written, removal.pages, expected)
    return written


def _shared_origins(source: PdfLines, page: Page, kept: list[Character]) -> int:
    """Count the hidden glyphs that are drawn exactly on a kept one, and so cannot be told from it."""
    if not page.overlaid:
        return 0
    origins = Origins(character.origin for character in kept)
    return sum(origins.holds(*character.origin) for character in source.characters(page.number, [])) - len(kept)


def _letters(texts: Iterable[str]) -> Counter[str]:
    return Counter(filter(str.isalnum, "".join(texts)))


def _clear_pictures(page: pymupdf.Page, boxes: list[Box]) -> None:
    """Delete the pixels of images and the drawings in the boxes, and paint over drawings that only reach in."""
    if not boxes:
        return
    for box in boxes:
        area = mupdf.pdf_create_annot(mupdf_page(page), mupdf.PDF_ANNOT_REDACT)
        mupdf.pdf_set_annot_rect(area, mupdf.FzRect(*box))
    options = mupdf.PdfRedactOptions()
    options.black_boxes = 0
    options.text = mupdf.PDF_REDACT_TEXT_NONE
    options.image_method = mupdf.PDF_REDACT_IMAGE_PIXELS
    options.line_art = mupdf.PDF_REDACT_LINE_ART_REMOVE_IF_COVERED
    mupdf.pdf_redact_page(mupdf_page(page).doc(), mupdf_page(page), options)
    to_pdf = ~page_matrix(page)
    # A white box would record the size of what it covers, such as a camera-ready header, so paint only over drawings.
    drawn = [pymupdf.Rect(box) * page.rotation_matrix for kind, box in page.get_bboxlog() if "text" not in kind]
    areas = (pymupdf.Rect(box) * to_pdf for box in boxes if any(drawing.intersects(box) for drawing in drawn))
    white = "".join(f"{area.x0:.2f} {area.y0:.2f} {area.width:.2f} {area.height:.2f} re f\n" for area in areas)
    content = b"q\n" + page.read_contents() + b"\nQ\nq 1 g\n" + white.encode() + b"Q\n"
    page.parent.update_stream(page.get_contents()[0], content)
    page.set_contents(page.get_contents()[0])
    page.parent.xref_set_key(page.xref, "Annots", "null")


def scrub_objects(document: pymupdf.Document) -> None:
    """Delete the metadata of a PDF and of the figures in it."""
    contents = {xref for page in document.pages() for xref in page.get_contents()}
    inner = (
        mupdf.pdf_document_from_fz_document(document.this)
        if isinstance(document.this, mupdf.FzDocument)
        else document.this
    )
    for xref in range(1, document.xref_length()):
        try:
            _scrub_keys(mupdf.pdf_load_object(inner, xref))
        except mupdf.FzErrorBase:
            continue  # copying a null object leaves a gap in the table
        if xref in contents or document.xref_get_key(xref, "Subtype")[1] == "/Form":
            content = document.xref_stream(xref) or b""
            if b"/ActualText" in content or b"/Alt" in content:
                document.update_stream(xref, _REPLACEMENT_TEXT.sub(b"", content))
        elif document.xref_get_key(xref, "Filter")[1] == "/DCTDecode":
            picture = document.xref_stream_raw(xref)
            if (bare := without_jpeg_metadata(picture)) != picture:
                document.update_stream(xref, bare, compress=False)
                document.xref_set_key(xref, "Filter", "/DCTDecode")
    document.set_metadata({})
    document.xref_set_key(document.pdf_catalog(), "Info", "null")


def _scrub_keys(pdf_object: mupdf.PdfObj) -> None:
    """Delete the identifying keys of an object and of the direct objects inside it."""
    if mupdf.pdf_is_indirect(pdf_object):
        return
    if mupdf.pdf_is_array(pdf_object):
        # Long arrays are of widths or coordinates.
        for index in range(length if (length := mupdf.pdf_array_len(pdf_object)) < 20 else 0):
            _scrub_keys(mupdf.pdf_array_get(pdf_object, index))
    for index in reversed(range(mupdf.pdf_dict_len(pdf_object))):
        key, value = (
            mupdf.pdf_to_name(mupdf.pdf_dict_get_key(pdf_object, index)),
            mupdf.pdf_dict_get_val(pdf_object, index),
        )
        if (
            key in _IDENTIFYING_KEYS
            or key.startswith("PTEX.")
            or (key in _IDENTIFYING_STRINGS and mupdf.pdf_is_string(value))
        ):
            mupdf.pdf_dict_dels(pdf_object, key)
        else:
            _scrub_keys(value)


def without_jpeg_metadata(jpeg: bytes) -> bytes:
    """Return a JPEG with only the segments that draw it: no Exif, XMP, comment, or data after its end."""
    kept, position = [], 0
    while (marker := _JPEG_MARKER.search(jpeg, position)) and marker[0] != _JPEG_END:
        end = marker.end() + int.from_bytes(jpeg[marker.end() : marker.end() + 2])
        is_note = marker[0] >= b"\xff\xe0" and not jpeg.startswith(_JPEG_COLOURS, marker.end() + 2)
        kept.append(jpeg[position : marker.start() if is_note else end])
        position = end
    return b"".join([*kept, jpeg[position : marker.end() if marker else None]])


def _verify(written: bytes, pages: list[Page], expected: list[tuple[Counter[str], int]]) -> None:
    """Raise `PaperError` if a written page has too many letters beyond those expected, or has lost too many."""
    everything = pymupdf.TEXT_IGNORE_ACTUALTEXT
    with pymupdf.open(stream=written, filetype="pdf") as result:
        for target, page, (wanted, shared) in zip(result.pages(), pages, expected, strict=True):
            left = _letters([target.get_text(flags=everything, clip=pymupdf.INFINITE_RECT())])
            extra, lost = (left - wanted).total(), (wanted - left).total()
            if extra > _TOLERANCE_LETTERS + shared or lost > _TOLERANCE_LETTERS + _MAX_LOST_SHARE * wanted.total():
                what = (
                    f"{extra} letters could not be deleted" if extra > lost else f"{lost} letters of the body were lost"
                )
                raise PaperError("redaction_failed", f"on page {page.number}, {what}", "print the paper to a new PDF")
