"""Figure files that hold their picture and nothing else."""

import io
import posixpath
import struct
from collections import defaultdict

import pymupdf
from PIL import Image

from ps_tools.papers.pdf.redaction import scrub_objects, without_camera_notes

_PNG_DRAWING = (b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS", b"pHYs", b"gAMA", b"cHRM", b"sRGB", b"sBIT")
_X_RESOLUTION = 282
_PDF_DRAWING = ("Type", "Pages", "Parent", "Contents", "Resources", "Group", "Rotate", "UserUnit")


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
            chunk = content[at : (at := at + 12 + int.from_bytes(content[at : at + 4]))]
            kept += [chunk] * (chunk[4:8] in _PNG_DRAWING)
        return b"".join(kept)
    if content.startswith(b"\xff\xd8"):
        bare = without_camera_notes(content)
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
    """Return the text of a PDF figure. Other files have none."""
    if not figure.startswith(b"%PDF"):
        return ""
    with pymupdf.open(stream=figure, filetype="pdf") as document:
        return "".join(page.get_text(clip=pymupdf.INFINITE_RECT()) for page in document.pages())
