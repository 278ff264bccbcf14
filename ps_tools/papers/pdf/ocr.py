"""Pages whose text cannot be extracted, and reading them from their picture with Tesseract."""

import os
import sys
from functools import cache
from itertools import pairwise
from pathlib import Path
from statistics import median

import pymupdf

from ps_tools.papers.structure.layout import Box, Line
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import CAPTION

REMEDY = (
    "install Tesseract's English data (`apt install tesseract-ocr-eng`, or conda-forge's `tesseract`) to read by OCR"
)
_DPI = 200
_MOST_PIXELS = 12e6
# A running head, a page number and a download stamp come to fewer characters.
_MAX_FURNITURE_CHARACTERS = 300
# More shapes than this on a page may be letters drawn as outlines.
_MANY_SHAPES = 400
_UNMAPPED_CHARACTER = lazy(r"[\x00-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]")
_VOWELS = b"aeiouyAEIOUY"


def is_garbled(lines: list[Line]) -> bool:
    """Return whether some font's long lines are gibberish, as when its glyph codes are taken for letters."""
    by_font: dict[str, list[Line]] = {}
    for line in lines:
        if len(line.text) > 30 and not line.typewriter:
            by_font.setdefault(line.font, []).append(line)
    return any(
        _is_gibberish([line.text for line in group]) and _is_spaced_like_prose(group)
        for group in by_font.values()
        if len(group) >= 4
    )


def _is_spaced_like_prose(lines: list[Line]) -> bool:
    """Return whether lines are spaced like a paragraph's.

    Old programs draw rules as rows of one glyph, which lie far apart or have one length.
    """
    steps = [
        (below.baseline - above.baseline) / above.size
        for above, below in pairwise(lines)
        if len(above.text) != len(below.text)
    ]
    return sum(0.9 < step < 2.6 for step in steps) > len(lines) / 3


def _is_gibberish(lines: list[str]) -> bool:
    text = "".join(lines).replace(" ", "")
    plain = text.encode("ascii", "ignore")
    vowels = len(plain) - len(plain.translate(None, _VOWELS))
    if vowels > 0.22 * len(text):
        return False
    if len(_UNMAPPED_CHARACTER.findall(text)) > 0.3 * len(text):
        return True
    # Tables and formulas have few vowels too, but they have digits, short lines or letters of other scripts.
    is_latin = len(text.encode("latin-1", "ignore")) > 0.97 * len(text)
    figures = sum(map(text.count, "0123456789.,"))
    return is_latin and len(lines) >= 12 and figures < 0.25 * len(text) and vowels < 0.18 * len(text)


def may_be_a_picture_of_text(lines: list[Line], page: Box, images: list[Box], shapes: int) -> bool:
    """Return whether a page has much ink, hardly any text, and no caption to say that the ink is a figure."""
    if sum(len(line.text) for line in lines) > _MAX_FURNITURE_CHARACTERS or any(
        CAPTION.match(line.text) for line in lines
    ):
        return False
    covered = sum(image.width * image.height for image in images)
    return covered > 0.3 * page.width * page.height or shapes + len(images) > _MANY_SHAPES


@cache
def tessdata() -> str | None:
    """Return the folder of Tesseract's English data, or None if it is not installed."""
    conda = Path(sys.prefix, "share", "tessdata")
    try:
        folder = conda if conda.is_dir() and not os.environ.get("TESSDATA_PREFIX") else Path(pymupdf.get_tessdata())
    except RuntimeError:
        return None
    return str(folder) if (folder / "eng.traineddata").is_file() else None


def read_picture(drawing: pymupdf.DisplayList, page: Box) -> pymupdf.Document:
    """Run OCR on a page, and return a one-page PDF of the same size with its picture and the recognized words."""
    dpi = int(min(_DPI, 72 * (_MOST_PIXELS / (page.width * page.height)) ** 0.5)) or 1
    picture = drawing.get_pixmap(pymupdf.Matrix(dpi / 72, dpi / 72), alpha=False)
    picture.set_dpi(dpi, dpi)
    return pymupdf.open(stream=picture.pdfocr_tobytes(tessdata=tessdata()), filetype="pdf")


def unify_sizes(lines: list[Line]) -> None:
    """Give one font size to lines that lie close together, as in a paragraph. OCR guesses a size for every word."""
    runs: list[list[Line]] = []
    for line in lines:
        if runs and _continues_run(runs[-1], line):
            runs[-1].append(line)
        else:
            runs.append([line])
    usual = _usual_size(lines)
    for run in runs:
        size = _usual_size(run)
        for line in run:
            line.size = usual if abs(size - usual) < 0.08 * usual else size


def _continues_run(run: list[Line], line: Line) -> bool:
    step = line.baseline - run[-1].baseline
    size = _usual_size(run[-3:])
    is_alike = abs(line.size - size) < (0.25 if len(line.text) > 15 else 0.35) * size
    return is_alike and -0.3 * size < step < 1.7 * size


def _usual_size(lines: list[Line]) -> float:
    return median([line.size for line in lines for _ in range(1 + len(line.text) // 5)] or [0])
