"""Rebuild lines from their glyphs, for the few pages on which MuPDF's lines are wrong.

MuPDF splits words and lines by a font's stated size, and reads a word twice if it was drawn twice to look bold.
It also keeps the spaces without width that some publishers put where a word may break.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import pymupdf

from ps_tools.papers.pdf.fonts import Span
from ps_tools.papers.structure.layout import Line
from ps_tools.papers.structure.patterns import lazy

# In ems, as in MuPDF: a gap that is a space, and a gap or a rise that starts another line.
_SPACE_EMS, _NEW_LINE_EMS = 0.15, 0.8
# Type above this size in points is set tighter, and has narrower spaces.
_DISPLAY_SIZE, _DISPLAY_SPACE_EMS = 14, 0.1
_RUN_TOGETHER = lazy(r"[A-Za-z]{22}")
_SPACE_IN_A_WORD = lazy(r"[^\W\d][-‐/] (?!and\b|or\b|to\b)\w")
# In ems: overprinted glyphs lie closer than the narrowest letter is wide.
_OVERPRINT_EMS = 0.12
UPRIGHT_COSINE = 0.995
"""A line is upright if the cosine of its angle is above this, which is within about six degrees."""

Glyph = dict[str, Any]


def has_wrong_spaces(lines: list[Line], raw_spans: Callable[[], list[Span]]) -> bool:
    """Return whether a title's words run together, or a word is split by a space that takes no room."""
    if any(line.size > _DISPLAY_SIZE and line.upright and _RUN_TOGETHER.search(line.text) for line in lines):
        return True
    if not _SPACE_IN_A_WORD.search("\n".join([line.text for line in lines])):
        return False
    return any(len(_without_empty_spaces(span["chars"])) < len(span["chars"]) for span in raw_spans())


def _without_empty_spaces(glyphs: list[Glyph]) -> list[Glyph]:
    """Return the glyphs without each space that the next letter is drawn on top of."""
    kept = [
        glyph
        for glyph, after in pairwise(glyphs)
        if glyph["c"] != " " or glyph["synthetic"] or abs(complex(*after["origin"]) - complex(*glyph["origin"])) > 0.2
    ]
    return kept + glyphs[-1:]


def has_overprinted_text(lines: list[Line]) -> bool:
    """Return whether a line starts on top of the same words of another, as in overprinted bold."""
    last: dict[int, Line] = {}
    for line in lines:
        row = round(line.baseline)
        for other in (last.get(row), last.get(row - 1), last.get(row + 1)):
            if other and other.box.x0 - 1 < line.box.x0 < other.box.x1 - line.size and line.size > 7:
                word = line.text.partition(" ")[0].rstrip(".,;:")
                if len(word) > 2 and (other.text.endswith(word) or other.text == line.text):
                    return True
        last[row] = line
    return False


def rebuild_lines(blocks: list[dict[str, Any]], scale: Callable[[str], float]) -> list[dict[str, Any]]:
    """Return raw blocks rebuilt with true font sizes and no overprinted glyphs.

    Their spans have both `text` and `chars`.
    """
    result: list[dict[str, Any]] = []
    drawn: dict[tuple[Any, ...], list[tuple[Glyph, Span]]] = {}
    for block in blocks:
        if "lines" not in block:
            result.append(block)
            continue
        if not result or "lines" not in result[-1]:
            result.append({"lines": []})
        for line in block["lines"]:
            for span in line["spans"]:
                span["size"] *= scale(span["font"])
            if line["dir"][0] <= UPRIGHT_COSINE:
                result[-1]["lines"].append(line)
                continue
            for span in line["spans"]:
                new_span = span | {"chars": []}
                for glyph in _without_empty_spaces(span["chars"]):
                    # An OCR layer stretches one space across a gutter.
                    is_gap = glyph["c"] == " " and glyph["bbox"][2] - glyph["bbox"][0] > _NEW_LINE_EMS * span["size"]
                    if not (glyph["synthetic"] or is_gap) and not _is_overprint(glyph, new_span, drawn):
                        _add_glyph(result[-1]["lines"], glyph, new_span)
    for line in (line for block in result for line in block.get("lines", ())):
        _finish_line(line)
    return result


def _is_overprint(glyph: Glyph, span: Span, drawn: dict[tuple[Any, ...], list[tuple[Glyph, Span]]]) -> bool:
    """Return whether a glyph overprints one in `drawn`, whose span becomes bold if it is short.

    Otherwise add it to `drawn`.
    """
    x, y = glyph["origin"]
    reach = _OVERPRINT_EMS * span["size"]
    same = (glyph["c"], span["font"], span["color"], span["alpha"])
    for row in {int(y - reach) // 8, int(y + reach) // 8}:
        for column in {int(x - reach) // 8, int(x + reach) // 8}:
            for other, earlier in drawn.get((same, row, column), ()):
                if abs(other["origin"][0] - x) < reach and abs(other["origin"][1] - y) < reach:
                    if len(earlier["chars"]) < 30:
                        earlier["flags"] |= pymupdf.TEXT_FONT_BOLD
                    return True
    drawn.setdefault((same, int(y) // 8, int(x) // 8), []).append((glyph, span))
    return False


def _add_glyph(lines: list[dict[str, Any]], glyph: Glyph, span: Span) -> None:
    """Append a glyph to the last line, after a space if there is a gap, or start a new line with it."""
    x, y = glyph["origin"]
    before = lines[-1]["spans"][-1] if lines and lines[-1]["dir"][0] > UPRIGHT_COSINE else None
    end = before["chars"][-1] if before else glyph
    size = max(span["size"], before["size"]) if before else 0
    gap = x - end["bbox"][2]
    if before is None or not (-size < gap < _NEW_LINE_EMS * size and abs(y - end["origin"][1]) < _NEW_LINE_EMS * size):
        lines.append({"dir": (1.0, 0.0), "spans": []})
        if span["chars"]:
            # A span that goes on in another line becomes two, and the caller's stays the open one.
            lines[-2]["spans"][-1] = dict(span)
            span["chars"] = []
    elif gap > (_DISPLAY_SPACE_EMS if size > _DISPLAY_SIZE else _SPACE_EMS) * size and " " not in (
        end["c"],
        glyph["c"],
    ):
        space = {"c": " ", "origin": (end["bbox"][2], y), "bbox": (end["bbox"][2], y, x, y)}
        before["chars"].append(space)
    if not span["chars"]:
        lines[-1]["spans"].append(span)
    span["chars"].append(glyph)


def _finish_line(line: dict[str, Any]) -> None:
    """Merge a line's spans of one style, and set their text and boxes."""
    spans = line["spans"]
    if line["dir"][0] > UPRIGHT_COSINE:
        merged: list[Span] = []
        for span in spans:
            span["origin"] = span["chars"][0]["origin"]
            if merged and _in_one_style(merged[-1], span):
                merged[-1]["chars"] += span["chars"]
            else:
                merged.append(span)
        spans = line["spans"] = merged
        for span in spans:
            (x, y), size = span["origin"], span["size"]
            inked = [glyph for glyph in span["chars"] if glyph["c"] != " "] or span["chars"]
            span["bbox"] = (x, y - 0.8 * size, inked[-1]["bbox"][2], y + 0.2 * size)
        line["bbox"] = (spans[0]["bbox"][0], spans[0]["bbox"][1], spans[-1]["bbox"][2], spans[0]["bbox"][3])
    for span in spans:
        span["text"] = "".join([glyph["c"] for glyph in span["chars"]])


def _in_one_style(first: Span, second: Span) -> bool:
    level = abs(first["origin"][1] - second["origin"][1]) < 0.1 * first["size"]
    return level and all(first[name] == second[name] for name in ("font", "size", "flags", "color", "alpha"))
