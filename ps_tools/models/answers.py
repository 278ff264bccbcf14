"""Put a scored record into the words that the terminal and the pages share: its chance, rating, reasons and changes."""

from collections.abc import Collection

from ps_tools.models.calibration import logit, percent
from ps_tools.records.fields import EXPECTED_RATING_FIELDS, RANGE_FIELDS, Record, listed, parse_number
from ps_tools.records.warning_codes import NO_FIGURES, has_warning

EDIT_NOISE = 0.03
"""How far meaningless edits move the log-odds of the built-in model's chance, as benchmarks/edit_noise.py measures it."""
NO_CHANGE = "no change"
YEAR_SOURCES = {
    "record": "as given",
    "header": "by its header",
    "citations": "by its citations",
    "draft": "as its newest draft",
    "assumed": "assumed",
}
"""The words shown to a user for each value of `year_source`."""
_NEGLIGIBLE, _SLIGHT, _LARGE = 0.03, 0.25, 0.75
"""Sizes of a contribution, in log-odds. At a chance of 31%, they are about 1, 5 and 17 points."""


def shows_figures(record: Record) -> bool:
    """Return whether a score may be shown as a number: its text is not doubted, and its model is calibrated."""
    return not has_warning(listed(record, "warnings"), *NO_FIGURES)


def range_in_words(record: Record) -> str:
    """Format the range of a calibrated chance, as in "28% to 41%". Return "" if there is none to show."""
    low, high = (parse_number(record.get(name)) for name in RANGE_FIELDS)
    return "" if low is None or high is None or not shows_figures(record) else f"{percent(low)} to {percent(high)}"


def chance_in_words(record: Record, field: str = "p_calibrated") -> str:
    """Format the probability in `field` with any range, as in "34% (28% to 41%)", or as "?" if it may not be shown."""
    if (chance := parse_number(record.get(field))) is None or not shows_figures(record):
        return "?"
    return f"{percent(chance)} ({ends})" if (ends := range_in_words(record)) else percent(chance)


def rating_in_words(record: Record) -> str:
    """Format the expected rating with its range, as in "5.2 (3.8 to 6.6)". Return "" if there is none to show."""
    mean, low, high = (parse_number(record.get(name)) for name in EXPECTED_RATING_FIELDS)
    if mean is None or not shows_figures(record):
        return ""
    return f"{mean:.1f}" if low is None or high is None else f"{mean:.1f} ({low:.1f} to {high:.1f})"


def year_in_words(record: Record) -> str:
    """Say which year a paper was scored for and why, as in "for 2024 (by its header)". Return "" if it has none."""
    source = YEAR_SOURCES.get(str(record.get("year_source")))
    return f"for {record.get('year_used')} ({source})" if source else ""


def meaning_of_figures(record: Record, venue: str | None, years: Collection[int] = ()) -> list[str]:
    """Say in a sentence each what a record's chance, range and expected rating mean.

    `venue` is the one that the model learned from. `years` are those of all the papers that the record stands for.
    """
    sentences = []
    if chance_in_words(record) != "?" and (rate := parse_number(record.get("base_rate"))):
        year = f"its own year ({min(years)} to {max(years)})" if len(years) > 1 else record.get("year_used")
        where = (f" at {venue}" if venue else "") + (f", taken as a paper of {year}," if year else "")
        sentences.append(
            f"The chance is how often a paper that reads like this one is accepted{where} at a base rate of {rate:.0%}."
        )
    if range_in_words(record):
        sentences.append(
            "Its range holds 90% of the chances that the model gives when fitted to other samples of papers."
        )
    if rating_in_words(record):
        sentences.append("The expected rating is the reviewers' likely mean. It falls in that range for 80% of papers.")
    return sentences


def effect_in_words(contribution: float) -> str:
    """Name the direction and size of a contribution to the log-odds, as in "a slightly lower chance"."""
    if (size := abs(contribution)) < _NEGLIGIBLE:
        return "about the same chance"
    degree = "slightly " if size < _SLIGHT else "much " if size >= _LARGE else ""
    return f"a {degree}{'higher' if contribution > 0 else 'lower'} chance"


def change_in_words(before: float, after: float) -> str:
    """Give the difference of two chances in whole points, or `NO_CHANGE` if meaningless edits cause as much."""
    points = round(100 * after) - round(100 * before)
    is_noise = 0 < before < 1 and 0 < after < 1 and abs(logit(after) - logit(before)) <= EDIT_NOISE
    return NO_CHANGE if is_noise or not points else f"{points:+} {'point' if abs(points) == 1 else 'points'}"
