"""Make titles and abstracts readable: convert TeX to Unicode, and remove control characters."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# As Pandoc tells a formula from two prices.
_FORMULA = r"(?<!\\)\$(?:\\[A-Za-z]{1,20}\$|(?!\s)[^$]{1,300}(?<![\s\\(])\$(?!\d))"
_TEX = re.compile(rf"{_FORMULA}|\\[A-Za-z]{{1,20}}\s?\{{|\\['\"`^~%&_(]|\\(?:La)?TeX|\{{\\")
# A tilde that joins no words is typed for "about", or is part of an address.
_BARE = r"(?<!\\)[$%&#]|(?<![^\s(/=])~"
_HREF = re.compile(r"\\href\{([^{}]*)\}\{([^{}]*)\}")
_SCRIPT = re.compile(r"([\^_])(?:\{([\d+-]{1,4})\}|(\d))")
_SCRIPTS = {"^": str.maketrans("0123456789+-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻"), "_": str.maketrans("0123456789+-", "₀₁₂₃₄₅₆₇₈₉₊₋")}
_STRUCTURE = re.compile(r"\\[A-Za-z]+ (?=\{)|\\.|[${} ]")
_DEPTH_CHANGES = dict.fromkeys(("{", "\\(", "\\["), 1) | dict.fromkeys(("}", "\\)", "\\]"), -1)
_SPECIAL = re.compile(r"[\\${}~`]|--|''")
_MAX_BRACES = 60


def printable(text: str) -> str:
    """Replace control characters with spaces, and collapse whitespace."""
    return " ".join(_UNPRINTABLE.sub(" ", text).split())


@cache
def _converter() -> Any:
    from pylatexenc import latex2text

    context = latex2text.get_default_latex_context_db()
    # An author's own macro is usually the name that it prints.
    context.set_unknown_macro_spec(latex2text.MacroTextSpec("", lambda node: _unknown_macro_text(node.macroname)))
    return latex2text.LatexNodes2Text(context)


def _unknown_macro_text(name: str) -> str:
    is_style = re.match(r"text|math|operator|bold|(?:bf|it|em|rm|tt|sc|sf|bm|cal|left|right|[Bb]igg?)$|\W", name)
    return "" if is_style else name


def _prepared(found: re.Match[str]) -> str:
    """Escape a bare special character, or turn a formula's numeric superscripts and subscripts into Unicode."""
    if found[0] == "~":
        return "\\textasciitilde{}"
    if len(found[0]) == 1:
        return f"\\{found[0]}"
    return _SCRIPT.sub(lambda script: (script[2] or script[3]).translate(_SCRIPTS[script[1]]), found[0])


def _pieces(text: str) -> Iterator[str]:
    """Split TeX at the spaces that are outside every formula and group."""
    start = depth = 0
    is_in_formula = False
    for found in _STRUCTURE.finditer(text):
        if found[0] == "$":
            is_in_formula = not is_in_formula
        elif found[0] != " ":
            depth += _DEPTH_CHANGES.get(found[0], 0)
        elif depth <= 0 and not is_in_formula:
            yield text[start : found.start()]
            start = found.end()
    yield text[start:]


@lru_cache(maxsize=4096)
def _converted(piece: str) -> str:
    try:
        return str(_converter().latex_to_text(piece))
    except (ValueError, TypeError, LookupError, AttributeError):
        return piece  # TeX that is cut off in the middle of a command


def typeset(text: str) -> str:
    """Convert any TeX in the text to Unicode, and make the text printable."""
    if ("$" in text or "\\" in text) and _TEX.search(text) and text.count("{") <= _MAX_BRACES:
        prepared = re.sub(rf"{_FORMULA}|{_BARE}", _prepared, _HREF.sub(r"\2 (\1)", text))
        # The converter reads a character at a time, so it is spared the plain words.
        text = (
            " ".join(_converted(piece) if _SPECIAL.search(piece) else piece for piece in _pieces(prepared)).strip()
            or text
        )
    return printable(text.replace("---", "—"))
