"""Warnings as values with a code. A record stores each as a sentence, which `read_warning` alone decodes."""

from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple


class WarningCode(Enum):
    """Each value is how a stored warning starts, and the first that fits is its code. Users' files hold these words."""

    UNCALIBRATED = "the score means little: the model has no calibration; fit one with ps-calibrate --fit"
    DOUBT = "the score means little: "
    LEAKING = "the model learned from papers that leak their decisions, so its figures on such papers are too good"
    OVER_CONTEXT = "the paper is over the context, so its end is left out: "
    ABOUT_RATING = "about its rating: "
    ABOUT_RANK = "about its rank: "
    LIKE_CHANCE = "its orderings agree with each other no better than chance, so its ratings may be noise"
    ABOUT_REVIEW = "about its review: "
    NO_AUTHOR_BLOCK = "no author block was found; check that no name is left"
    NO_END = "no references or other end of the main text were found, so all of it was kept"
    NAME_LEFT = "an author's name or institution is left"  # only in PDFs that earlier rules redacted
    OTHER = ""

    def sentence(self, detail: str = "") -> str:
        """Return a warning of this code as a record stores it."""
        return self.value + detail


NO_FIGURES = (WarningCode.DOUBT, WarningCode.UNCALIBRATED)
"""The codes with which a score is not shown as a number: it is doubted, or its model has no calibration."""


class CodedWarning(NamedTuple):
    """A warning's code, and what it says of this paper."""

    code: WarningCode
    detail: str


def read_warning(stored: object) -> CodedWarning:
    """Decode an entry of a record's `warnings`."""
    sentence = str(stored)
    code = next(code for code in WarningCode if sentence.startswith(code.value))
    return CodedWarning(code, sentence[len(code.value) :])


def has_warning(warnings: Iterable[object], *codes: WarningCode) -> bool:
    """Return whether any warning has one of the codes."""
    return any(read_warning(warning).code in codes for warning in warnings)


def only_warnings(warnings: Iterable[str], *codes: WarningCode) -> list[str]:
    """Return the warnings that have one of the codes."""
    return [warning for warning in warnings if read_warning(warning).code in codes]


def without_warnings(warnings: Iterable[str], *codes: WarningCode) -> list[str]:
    """Return the warnings that have none of the codes."""
    return [warning for warning in warnings if read_warning(warning).code not in codes]


def reason_for_doubt(warnings: Iterable[object]) -> str:
    """Return why a paper's score is doubted, as in "it is very short", or "" if it is not."""
    return "; ".join(detail for code, detail in map(read_warning, warnings) if code is WarningCode.DOUBT)
