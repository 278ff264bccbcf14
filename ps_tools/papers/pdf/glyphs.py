"""Deleting single glyphs from a page, which a rectangle cannot do where two texts overlap."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import pymupdf
from pymupdf import mupdf

GlyphTest = Callable[[float, float, float, bool], bool]
"""A test of a glyph's origin on the page as shown, its width in ems, and whether it is drawn without ink."""

_NO_INK = 3  # a text rendering mode
_CELLS_PER_POINT = 20
_PLAIN = rb"\\.|[^()\\]"
_STRING = rb"\((?:%b|\((?:%b|\((?:%b)*+\))*+\))*+\)|<[\s\da-fA-F]*+>" % ((_PLAIN,) * 3)
# Inline images and other strings are matched too, so that nothing inside them passes for an operator.
_SHOWN = re.compile(
    rb"(?<!\S)ID\s.*?(?:\sEI(?!\S)|\Z)|(?<![-+.\d])([-+.\d]++)\s++([-+.\d]++)\s*+(%b)\s*+\"|(%b)(\s*+')?"
    % (_STRING, _STRING),
    re.S,
)


class _Filter(mupdf.PdfSanitizeFilterOptions2):  # type: ignore[misc]
    def __init__(self, should_delete: GlyphTest, to_page: pymupdf.Matrix) -> None:
        super().__init__()
        self.use_virtual_text_filter()
        self._should_delete, self._to_page = (
            should_delete,
            (to_page.a, to_page.b, to_page.c, to_page.d, to_page.e, to_page.f),
        )

    def text_filter(self, *arguments: Any) -> int:
        _context, _characters, _length, text, current, box, mode, *_opacity = arguments
        e, f = text.e, text.f
        x, y = e * current.a + f * current.c + current.e, e * current.b + f * current.d + current.f
        a, b, c, d, e, f = self._to_page
        return self._should_delete(x * a + y * c + e, x * b + y * d + f, box.x1 - box.x0, mode == _NO_INK)


def mupdf_page(page: pymupdf.Page) -> Any:
    """Return MuPDF's `PdfPage` for a PyMuPDF page."""
    return mupdf.pdf_page_from_fz_page(page.this) if isinstance(page.this, mupdf.FzPage) else page.this


def page_matrix(page: pymupdf.Page) -> pymupdf.Matrix:
    """Return the matrix from PDF coordinates to the page as shown, cropped and rotated."""
    matrix = mupdf.FzMatrix()
    mupdf.pdf_page_transform(mupdf_page(page), mupdf.FzRect(), matrix)
    return pymupdf.Matrix(matrix.a, matrix.b, matrix.c, matrix.d, matrix.e, matrix.f)


def _expanded_operator(shown: re.Match[bytes]) -> bytes:
    if shown[3]:
        return b"%b Tw %b Tc T* %b Tj " % shown.group(1, 2, 3)
    return b" T* %b Tj " % shown[4] if shown[5] else shown[0]


def _expand_quote_operators(page: pymupdf.Page) -> None:
    """Rewrite the `'` and `"` operators as `T*` and `Tj`.

    Ghostscript writes them, and MuPDF's filter misplaces their text.
    """
    for xref in {*page.get_contents(), *(form[0] for form in page.get_xobjects())}:
        content = page.parent.xref_stream(xref) or b""
        if re.search(rb"""[)>]\s*+['"]""", content):
            page.parent.update_stream(xref, _SHOWN.sub(_expanded_operator, content))


def delete_glyphs(page: pymupdf.Page, should_delete: GlyphTest) -> None:
    """Rewrite the page, and the forms it draws, without some glyphs and without resources that it does not use."""
    _expand_quote_operators(page)
    chosen = _Filter(should_delete, page_matrix(page))
    options = pymupdf._make_PdfFilterOptions(instance_forms=1, sanitize=1, sopts=chosen)
    mupdf.pdf_filter_page_contents(mupdf_page(page).doc(), mupdf_page(page), options)


class Origins:
    """A set of glyph origins whose membership test allows for rounding."""

    def __init__(self, points: Iterable[tuple[float, float]]) -> None:
        self._cells = {(round(x * _CELLS_PER_POINT), round(y * _CELLS_PER_POINT)) for x, y in points}

    def holds(self, x: float, y: float) -> bool:
        across, down = round(x * _CELLS_PER_POINT), round(y * _CELLS_PER_POINT)
        return (across, down) in self._cells or any(
            (across + i, down + j) in self._cells for i in (-1, 0, 1) for j in (-1, 0, 1)
        )
