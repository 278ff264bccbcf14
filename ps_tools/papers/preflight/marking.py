"""Draw a check's findings on a copy of the PDF."""

from collections.abc import Sequence

import pymupdf

from ps_tools.papers.pdf.opening import open_pdf
from ps_tools.papers.preflight.findings import Finding
from ps_tools.papers.structure.layout import Box

_COLOURS = {"error": (0.85, 0.1, 0.1), "warning": (0.85, 0.45, 0.0)}
_TAG_POINTS = 14
_MOST_BOXES = 300


def marked_pdf(path: str, findings: Sequence[Finding]) -> bytes:
    """Return the PDF with each finding boxed and numbered. One with no place on a page is numbered in a corner."""
    with open_pdf(path) as document:
        in_corner: dict[int, int] = {}
        tags: dict[int, list[pymupdf.Rect]] = {}
        for number, finding in enumerate(findings, 1):
            colour, places = _COLOURS[finding.level], finding.boxes[:_MOST_BOXES]
            if not places:
                page = finding.page or 1
                in_corner[page] = in_corner.get(page, 0) + 1
                across = (_TAG_POINTS + 8) * in_corner[page]
                places = ((page, Box(across, 8, across, 8)),)
            for page_number, box in places:
                sheet, frame = document[page_number - 1], pymupdf.Rect(*box.grown(2, 1.5))
                left = max(0, frame.x0 - _TAG_POINTS - 1)
                tag = pymupdf.Rect(left, frame.y0, left + _TAG_POINTS, frame.y0 + _TAG_POINTS)
                while any(tag.intersects(other) for other in tags.setdefault(page_number, [])):
                    tag += (0, _TAG_POINTS, 0, _TAG_POINTS) if tag.x0 < _TAG_POINTS else (-_TAG_POINTS, 0) * 2
                tags[page_number].append(tag)
                if box.width:
                    sheet.draw_rect(frame * sheet.derotation_matrix, colour, width=1.2)
                sheet.add_freetext_annot(
                    tag * sheet.derotation_matrix,
                    str(number),
                    fontsize=9,
                    text_color=(1, 1, 1),
                    fill_color=colour,
                    align=1,
                )
        copy: bytes = document.tobytes(deflate=True)
        return copy
