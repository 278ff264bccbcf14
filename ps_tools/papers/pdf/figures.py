"""Strip figure files of metadata and of the parts that no page shows."""

import io
import posixpath
import struct
from collections import defaultdict
from typing import Any

import pymupdf
from PIL import Image, ImageChops, ImageStat, JpegImagePlugin
from pymupdf import mupdf

from ps_tools.papers.pdf.redaction import scrub_objects, without_jpeg_metadata

_PNG_DRAWING = (b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS", b"pHYs", b"gAMA", b"cHRM", b"sRGB", b"sBIT")
_X_RESOLUTION = 282
_PDF_DRAWING = ("Type", "Pages", "Parent", "Contents", "Resources", "Group", "Rotate", "UserUnit")
_BITMAPS = (b"\x89PNG", b"\xff\xd8")
# Viewers smooth the edge of a crop with the pixels just outside it.
_MARGIN_PIXELS = 1


def placed_pages(pdf: bytes) -> dict[str, set[int]]:
    """Return the pages, from 1, that pdfTeX took from each PDF figure, by the figure's file name."""
    pages = defaultdict(set)
    with pymupdf.open(stream=pdf) as document:
        for xref in range(1, document.xref_length()):
            path, page = (document.xref_get_key(xref, key)[1] for key in ("PTEX.FileName", "PTEX.PageNumber"))
            if page.isdecimal():
                pages[posixpath.basename(path)].add(int(page))
    return pages


def bare_figure(content: bytes, pages: set[int]) -> bytes:
    """Return a PNG, JPEG or PDF without metadata, and with a PDF blank outside any `pages`. Other files are unchanged."""
    if content.startswith(b"\x89PNG"):
        kept, at = [content[:8]], 8
        while at < len(content) and kept[-1][4:8] != b"IEND":
            end = at + 12 + int.from_bytes(content[at : at + 4])
            if content[at + 4 : at + 8] in _PNG_DRAWING:
                kept.append(content[at:end])
            at = end
        return b"".join(kept)
    if content.startswith(b"\xff\xd8"):
        bare = without_jpeg_metadata(content)
        # The resolution sets the printed size, so it moves from the Exif data to a JFIF header.
        if content[6:10] == b"Exif" and (dpi := Image.open(io.BytesIO(content)).getexif().get(_X_RESOLUTION)):
            return b"\xff\xd8\xff\xe0\0\x10JFIF\0\1\1\1" + struct.pack(">3H", int(dpi), int(dpi), 0) + bare[2:]
        return bare
    if not content.startswith(b"%PDF"):
        return content
    with pymupdf.open(stream=content, filetype="pdf") as document:
        for xref in (document.pdf_catalog(), *map(document.page_xref, range(document.page_count))):
            for key in document.xref_get_keys(xref):
                if key not in _PDF_DRAWING and not key.endswith("Box"):
                    document.xref_set_key(xref, key, "null")
        for page in document.pages():
            if pages and page.number + 1 not in pages:
                document.xref_set_key(page.xref, "Contents", "null")
                document.xref_set_key(page.xref, "Resources", "<<>>")
        scrub_objects(document)
        return bytes(document.tobytes(garbage=3, deflate=True, no_new_id=True))


def text_in(figure: bytes) -> str:
    """Return the text of a PDF figure, clipped or not. Other files have none."""
    if not figure.startswith(b"%PDF"):
        return ""
    with pymupdf.open(stream=figure, filetype="pdf") as document:
        unclipped = pymupdf.TEXT_IGNORE_ACTUALTEXT
        return "".join(page.get_text(flags=unclipped, clip=pymupdf.INFINITE_RECT()) for page in document.pages())


def hides_a_layer(figure: bytes, pages: set[int]) -> bool:
    """Return whether a PDF figure's layer settings hide anything on these pages. pdfTeX ignores those settings."""
    if not figure.startswith(b"%PDF"):
        return False
    with pymupdf.open(stream=figure, filetype="pdf") as document:
        if document.xref_get_key(document.pdf_catalog(), "OCProperties")[0] == "null":
            return False
        with pymupdf.open(stream=bare_figure(figure, pages), filetype="pdf") as bare:
            return any(document[number - 1].get_bboxlog() != bare[number - 1].get_bboxlog() for number in pages)


class _ShownParts(mupdf.FzDevice2):  # type: ignore[misc]
    """A device that notes, by each image's width, the parts of its unit square that are not clipped away."""

    def __init__(self) -> None:
        super().__init__()
        self.use_virtual_fill_image()
        self.parts: dict[int, list[pymupdf.Rect]] = defaultdict(list)

    def fill_image(self, _context: Any, image: Any, matrix: Any, *_colour: Any) -> None:
        clip = mupdf.ll_fz_device_current_scissor(self.m_internal)
        part = mupdf.ll_fz_transform_rect(clip, mupdf.ll_fz_invert_matrix(matrix))
        self.parts[image.w].append(pymupdf.Rect(part.x0, part.y0, part.x1, part.y1) & (0, 0, 1, 1))


def cropped_bitmaps(pdf: bytes, files: dict[str, bytes]) -> dict[str, bytes]:
    """Return those PNG and JPEG files that `pdf` shows only in part, each blank outside the parts that it shows."""
    bitmaps = {name: Image.open(io.BytesIO(content)) for name, content in files.items() if content.startswith(_BITMAPS)}
    device, parts = _ShownParts(), defaultdict[str, list[pymupdf.Rect]](list)
    with pymupdf.open(stream=pdf) as document, pymupdf.open(stream=pdf) as probe:
        sizes = {image[0]: image[2:4] for page in document.pages() for image in page.get_images()}
        # A device is not told which object it draws, so each image gets its object's number for a width.
        for xref in sizes:
            probe.xref_set_key(xref, "Width", str(xref))
        for page in probe.pages():
            mupdf.fz_run_page(page.this, device, mupdf.FzMatrix(), mupdf.FzCookie())
        mupdf.fz_close_device(device)
        for xref, size in sizes.items():
            # Nor does pdfTeX record a bitmap's file, so it is the most alike of those that have its size.
            names = [name for name, bitmap in bitmaps.items() if bitmap.size == size]
            if len(names) > 1:
                drawn = Image.open(io.BytesIO(document.extract_image(xref)["image"]))
                gaps = {name: difference(bitmaps[name], drawn) for name in names}
                names = [name for name in names if gaps[name] == min(gaps.values())]
            for name in names:
                parts[name] += device.parts[xref]
    return {name: blanked for name, shown in parts.items() if shown and (blanked := _blanked(files[name], shown))}


def _blanked(content: bytes, parts: list[pymupdf.Rect]) -> bytes | None:
    """Return a bitmap with one colour outside these parts of its unit square, or None if nothing lies there."""
    bitmap = Image.open(io.BytesIO(content))
    scale, margin = pymupdf.Matrix(*bitmap.size), (-_MARGIN_PIXELS,) * 2 + (_MARGIN_PIXELS,) * 2
    boxes = [tuple((part * scale + margin).irect & (0, 0, *bitmap.size)) for part in parts if not part.is_empty]
    if (0, 0, *bitmap.size) in boxes:
        return None
    blank = bitmap.copy()
    blank.paste(
        bitmap.crop((*boxes[0][:2], boxes[0][0] + 1, boxes[0][1] + 1) if boxes else (0, 0, 1, 1)).resize(bitmap.size)
    )
    for box in boxes:
        blank.paste(bitmap.crop(box), box)
    options = {"dpi": bitmap.info["dpi"]} if "dpi" in bitmap.info else {}
    if isinstance(bitmap, JpegImagePlugin.JpegImageFile):
        options |= {"qtables": bitmap.quantization, "subsampling": JpegImagePlugin.get_sampling(bitmap)}
    blank.save(saved := io.BytesIO(), "JPEG" if "qtables" in options else "PNG", **options)
    return bare_figure(saved.getvalue(), set())


def difference(one: Image.Image, other: Image.Image) -> float:
    """Return the mean difference between the pixels of two pictures, in levels of 255."""
    return max(ImageStat.Stat(ImageChops.difference(one.convert("RGB"), other.convert("RGB"))).mean)
