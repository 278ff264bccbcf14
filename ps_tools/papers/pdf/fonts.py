"""Infer what a PDF's fonts do not state: the size and weight of a bitmap font, and the letters for its glyph codes."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from statistics import median
from typing import Any, NamedTuple

import pymupdf

from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.words import is_common

Span = dict[str, Any]

_BOLD_NAME = lazy(r"bold|black|heavy|demi|-medi|cmbx|sfbx|cmb\d|[a-z]TB$|[a-z]TBI$", re.IGNORECASE)
_TYPEWRITER_NAME = lazy(r"mono|courier|nimbusmon|cursor|consol|(?:cm|sf|tx|ec)tt", re.IGNORECASE)
_FAMILY = lazy(r"(?:[A-Z]{6}\+)?(CM|SF|LM|[A-Za-z]{1,7})")
_MADE_UP_NAME = lazy(r"Type3|T3|Unnamed|MSTT|[A-Za-z]{0,2}[\d_]*$")
_LOWER_CASE_RUN = lazy(r"[a-z]{4}")
_LOST_IN_A_WORD = lazy(r"([A-Za-z]*+)[\x00-\x08\x0b-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]([a-z]*)")
_LIGATURES = ("fi", "fl", "ff", "ffi", "ffl", "ti", "tt", "ft", "Th")
# In ems, for capitals, digits and letters with an ascender, and for letters without.
_TALL_EMS, _SHORT_EMS = 0.69, 0.44
_TALL_GLYPH = lazy(r"[A-PR-Z\dbdhkl]")
# Computer Modern is 1.1 times as wide as Times, and its bold 1.25 times.
_BOLD_WIDTH = 1.2


def _table(first: int, letters: str) -> dict[str, str]:
    return {chr(code): letter for code, letter in enumerate(letters.split(), first)}


# TeX's two text encodings, where they differ from Latin-1.
_OT1 = (
    _table(0, "Γ ∆ Θ Λ Ξ Π Σ Υ Φ Ψ Ω ff fi fl ffi ffl ı ȷ ` ´ ˇ ˘ ¯ ˚ ¸ ß æ œ ø Æ Œ Ø")
    | _table(0x7B, "– — ˝ ˜ ¨")
    | {'"': "”", "\\": "“", "^": "ˆ", "'": "’", "`": "‘"}
)
_T1 = (
    _table(0, "` ´ ˆ ˜ ¨ ˝ ˚ ˇ ˘ ¯ ˙ ¸ ˛ ‚ ‹ › “ ” „ « » – —")
    | _table(0x19, "ı ȷ ff fi fl ffi ffl")
    | _table(0x7F, "- Ă Ą Ć Č Ď Ě Ę Ğ Ĺ Ľ Ł Ń Ň Ŋ Ő Ŕ Ř Ś Š Ş Ť Ţ Ű Ů Ÿ Ź Ž Ż Ĳ İ đ §")
    | _table(0xA0, "ă ą ć č ď ě ę ğ ĺ ľ ł ń ň ŋ ő ŕ ř ś š ş ť ţ ű ů ÿ ź ž ż ĳ ¡ ¿ £")
    | {"\xd7": "Œ", "\xf7": "œ", "\xff": "ß", "'": "’", "`": "‘"}
)
_SIGN_OF_OT1 = lazy(r"[\x0b-\x0f][a-z]{2}|[a-z]{2}[\x0b-\x0f]|[\x12\x13\x7f][aeiou]|\w[{|]\w")
_SIGN_OF_T1 = lazy(r"[\x1b-\x1f][a-z]{2}|[a-z]{2}[\x1b-\x1f]|[\x10\x15\x16]\w")


class Face(NamedTuple):
    family: str
    bold: bool
    italic: bool
    typewriter: bool


class Faces(dict[tuple[str, int], Face]):
    """Each font's face, by its name and MuPDF's flags."""

    def __missing__(self, key: tuple[str, int]) -> Face:
        name, flags = key
        family = _FAMILY.match(name)
        face = self[key] = Face(
            family[1] if family else name,
            bool(flags & pymupdf.TEXT_FONT_BOLD or _BOLD_NAME.search(name)),
            bool(flags & pymupdf.TEXT_FONT_ITALIC),
            bool(_TYPEWRITER_NAME.search(name)),
        )
        return face


class Fonts:
    """What has been learned of one document's fonts, page by page."""

    def __init__(self) -> None:
        self.faces = Faces()
        self.bitmaps: set[str] = set()
        """The Type 3 fonts, which have no name, weight or size of their own."""
        self._seen: set[str] = set()
        self._scales: dict[str, float] = {}
        self._text_fonts: set[str] = set()
        self._encoding_votes: Counter[str] = Counter()

    def register(self, page: pymupdf.Page, spans: list[Span]) -> list[Span]:
        """Register a page's fonts, and return its spans in bitmap fonts."""
        names = {span["font"] for span in spans}
        new = names - self._seen
        self._seen |= new
        # Listing a page's fonts is slow, and most have a real name and a real size.
        if new and (any(map(_MADE_UP_NAME.match, new)) or any(span["size"] < 2 for span in spans)):
            for xref, _, kind, name, *_ in page.get_fonts():
                if kind == "Type3":
                    self.bitmaps |= {name, name.partition("+")[2], f"Type3 ({xref} 0 R)"}
        return [span for span in spans if span["font"] in self.bitmaps] if names & self.bitmaps else []

    def scale(self, font: str) -> float:
        """Return the ratio of a font's size on the page to its stated size."""
        return self._scales.get(font, 1.0)

    def lacks_scales(self, spans: list[Span]) -> bool:
        """Return whether an unmeasured font's letters are many times wider than its stated size.

        This happens because dvips and Distiller count in printer pixels.
        """
        return any(
            span["font"] not in self._scales
            and span["bbox"][2] - span["bbox"][0] > 2.5 * len(span["text"]) * span["size"]
            for span in spans
            if span["size"] < 4
        )

    def measure_scales(self, inked: list[Span]) -> None:
        """Estimate each new bitmap font's scale from `inked`: raw spans whose characters have the boxes of their ink."""
        heights: dict[str, tuple[list[float], list[float]]] = {}
        for span in inked:
            if span["font"] in self.bitmaps and span["font"] not in self._scales and span["size"] > 0:
                tall, others = heights.setdefault(span["font"], ([], []))
                for glyph in span["chars"]:
                    height = (glyph["origin"][1] - glyph["bbox"][1]) / span["size"]
                    (tall if _TALL_GLYPH.match(glyph["c"]) else others).append(height)
        for font, (tall, others) in heights.items():
            if tall:
                scale = median(tall) / _TALL_EMS
            else:
                # Take the larger of two guesses that both err on the small side.
                scale = max(max(others) / 0.75, min(median(others) / _SHORT_EMS, max(others) / _SHORT_EMS))
            self._scales[font] = scale if scale > 2 else 1.0

    def infer_faces(self, spans: list[Span]) -> None:
        """Infer whether each new bitmap font is bold or typewriter, from the width of its words."""
        new: dict[str, list[Span]] = {}
        for span in spans:
            if (span["font"], span["flags"]) not in self.faces or span["font"] not in self._text_fonts:
                new.setdefault(span["font"], []).append(span)
        for font, font_spans in new.items():
            words = [
                span for span in font_spans if len(span["text"]) > 2 and span["text"].isascii() and span["size"] > 0
            ][:20]
            ems = [(span["bbox"][2] - span["bbox"][0]) / span["size"] for span in words]
            advances = [em / len(span["text"]) for em, span in zip(ems, words, strict=True)]
            typewriter = bool(words) and all(0.49 < advance < 0.54 for advance in advances) and len(words) != 2
            is_wide = sum(ems) > _BOLD_WIDTH * sum(_times().text_length(span["text"], 1) for span in words)
            face = Face(font, is_wide and not typewriter and font_spans[0]["size"] > 8.5, False, typewriter)
            for flags in {span["flags"] for span in font_spans}:
                self.faces[font, flags] = face
            if not typewriter and any(_LOWER_CASE_RUN.search(span["text"]) for span in font_spans):
                self._text_fonts.add(font)

    def count_codes(self, spans: list[Span]) -> None:
        """Count the evidence for TeX's OT1 and T1 encodings.

        Without a Unicode map a glyph comes as its code, and the ligatures' codes show the encoding.
        """
        text = " ".join([span["text"] for span in spans if span["font"] in self._text_fonts])
        if text.isascii() or not text.isprintable():
            self._encoding_votes.update(OT1=len(_SIGN_OF_OT1.findall(text)), T1=len(_SIGN_OF_T1.findall(text)))

    def spelled(self, text: str, font: str) -> list[str] | None:
        """Return the letters that each character stands for, or None if each stands for itself."""
        letters = list(text)
        if font in self._text_fonts and self._encoding_votes.total():
            table = _OT1 if self._encoding_votes["OT1"] > self._encoding_votes["T1"] else _T1
            letters = [table.get(character, character) for character in text]
        if not "".join(letters).isprintable() or "\ufffd" in text:
            for place, ligature in _lost_ligatures(text):
                if letters[place] == text[place]:
                    letters[place] = ligature
        return letters if "".join(letters) != text else None

    def is_coded(self, font: str) -> bool:
        """Return whether a font's characters are codes in one of TeX's encodings."""
        return font in self._text_fonts and self._encoding_votes.total() > 0


@cache
def _times() -> pymupdf.Font:
    return pymupdf.Font("tiro")


def _lost_ligatures(text: str) -> Iterator[tuple[int, str]]:
    """Yield the offset of each unknown glyph in a word, and the ligature that completes the word.

    The fallback is "fi", the commonest.
    """
    for found in _LOST_IN_A_WORD.finditer(text):
        before, after = found.groups()
        if len(before) + len(after) >= 2:
            fitting = next((ligature for ligature in _LIGATURES if is_common(before + ligature + after)), None)
            if fitting or (before[1:].islower() and len(after) > 1 and not (is_common(before) and is_common(after))):
                yield found.end(1), fitting or "fi"
