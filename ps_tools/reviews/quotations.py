"""Check that a review's quotations are in the paper."""

import html
import re

from ps_tools.papers.structure.phrases import fold
from ps_tools.records.fields import Record

NOT_FOUND_NOTE = " [quotation not found in the paper]"
LEAST_WORDS = 3
"""The fewest words of a quotation. Fewer are a term or scare quotes."""
# The references are not in a paper's view, and their titles are no quotations.
_CHECKED = ("summary", "strengths", "weaknesses", "questions", "answers")
# After a digit, a straight quote is inches.
_QUOTED = re.compile(
    r"(?m)^ *> +[\"“]?([^\n]{1,1000})"
    r'|(?<!\d)"([^"]{1,1000})"|“([^“”]{1,1000})”|«([^«»]{1,1000})»'
    r"|(?<![\w'])['‘](?=\S)((?:[^'‘’]|(?<=\w)['’](?=\w)){1,1000})['’](?!\w)"
)
_OMISSION = re.compile(r"\.\s?\.\s?\.|…|\[[^\[\]]{0,60}\]")
_NUMBER = re.compile(r"\d+(?:\.\d+)*")


def _comparable(text: str) -> str:
    """Strip case, spacing and markup. A letter that no paper uses fences each number, so that 9 is not found in 9.5."""
    return fold(_NUMBER.sub(lambda found: f"ǃ{found[0].replace('.', 'ǂ')}ǃ", text))


def _is_in(quotation: str, paper: str) -> bool:
    """Return whether the paper has a quotation's pieces in order, around any ellipses and bracketed words."""
    position = 0
    for piece in map(_comparable, _OMISSION.split(html.unescape(quotation))):
        if (position := paper.find(piece, position)) < 0:
            return False
        position += len(piece)
    return True


def is_quoted_from(quotation: str, paper_text: str) -> bool:
    return len(_OMISSION.sub(" ", quotation).split()) >= LEAST_WORDS and _is_in(quotation, _comparable(paper_text))


def check_quotations(review: Record, paper_text: str) -> tuple[Record, list[Record]]:
    """Return the review with `NOT_FOUND_NOTE` after each quotation that is not in the text, and a list of all its quotations."""
    paper, quotations = _comparable(paper_text), list[Record]()

    def flag_if_missing(found: re.Match[str]) -> str:
        quotation = next(filter(None, found.groups()))
        if len(quotation.split()) < LEAST_WORDS:
            return found[0]
        quotations.append({"text": quotation, "found": (is_there := _is_in(quotation, paper))})
        return found[0] if is_there else found[0] + NOT_FOUND_NOTE

    checked = {
        name: [_QUOTED.sub(flag_if_missing, point) for point in value]
        if isinstance(value, list)
        else _QUOTED.sub(flag_if_missing, value)
        for name, value in review.items()
        if name in _CHECKED
    }
    return review | checked, quotations
