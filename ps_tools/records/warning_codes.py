"""The warnings that code must recognize. A record stores only their sentences, which this module alone reads."""

from collections.abc import Iterable
from enum import Enum


class WarningCode(Enum):
    """Each value is how the warning's sentence starts. Users' files hold these words, so they must not change."""

    DOUBT = "the score means little: "
    UNCALIBRATED = DOUBT + "the model has no calibration; fit one with ps-calibrate --fit"
    LEAKING = "the model learned from papers that leak their decisions, so its figures on such papers are too good"
    OVER_CONTEXT = "the paper is over the context, so its end is left out: "
    ABOUT_RATING = "about its rating: "
    ABOUT_REVIEW = "about its review: "
    NO_AUTHOR_BLOCK = "no author block was found; check that no name is left"
    NO_END = "no references or other end of the main text were found, so all of it was kept"
    NAME_LEFT = "an author's name or institution is left"  # only in PDFs that earlier rules redacted

    def sentence(self, detail: str = "") -> str:
        return self.value + detail


def has_warning(warnings: Iterable[object], *codes: WarningCode) -> bool:
    """Return whether any warning has one of the codes. One that is `UNCALIBRATED` is a `DOUBT` too."""
    return any(str(warning).startswith(code.value) for warning in warnings for code in codes)


def doubts_in(warnings: Iterable[object]) -> list[str]:
    """Return the warnings that doubt a paper's own score. `UNCALIBRATED` is about the model, and is not one of them."""
    doubts = (str(warning) for warning in warnings if has_warning([warning], WarningCode.DOUBT))
    return without_warnings(doubts, WarningCode.UNCALIBRATED)


def reason_for_doubt(warnings: Iterable[object]) -> str:
    """Return why a paper's score is doubted, as in "it is very short", or "" if it is not."""
    return "; ".join(doubt.removeprefix(WarningCode.DOUBT.value) for doubt in doubts_in(warnings))


def without_warnings(warnings: Iterable[str], *codes: WarningCode) -> list[str]:
    return [warning for warning in warnings if not has_warning([warning], *codes)]
