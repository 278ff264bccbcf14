"""Records' labels (decision, split, flags), and counts of the records that cannot be fitted or measured."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ps_tools.errors import PsError, arg
from ps_tools.progress import alert
from ps_tools.records.fields import (
    EXPECTED_RATING_FIELDS,
    KNOWN_FIELDS,
    RANGE_FIELDS,
    Record,
    describe,
    has_failed,
    listed,
    lookup,
    parse_decision,
    parse_number,
    year_of,
)
from ps_tools.records.warning_codes import WarningCode, has_warning

IN_TRAINING = "that the model was trained on"
"""Why a paper is left out of a measure or a calibration."""
UNDECIDED = "without a decision"
DOUBTED = "whose score means little"
"""Why a doubted paper is left out of a measure, a calibration or a ranking."""
_WITHHELD_FIELDS = ("p_calibrated", *RANGE_FIELDS, "confidence", *EXPECTED_RATING_FIELDS)


@dataclass
class Skipped:
    """How many records were left out, by reason."""

    reasons: Counter[str] = field(default_factory=Counter)
    decision_column: str = ""
    """A column that seems to hold the decisions of records that have no `decision`."""

    def add(self, reason: str) -> None:
        self.reasons[reason] += 1

    @property
    def total(self) -> int:
        return self.reasons.total()

    def report(self) -> None:
        """Log the counts, if any record was left out."""
        if self.total:
            alert(str(self))

    def __str__(self) -> str:
        common = self.reasons.most_common(8)
        parts = [f"{count} {reason}" for reason, count in common]
        if rest := self.total - sum(count for _, count in common):
            parts.append(f"{rest} others")
        return f"left out {self.total}: {', '.join(parts)}"


def labelled(records: Iterable[Record], skipped: Skipped) -> Iterator[tuple[Record, bool]]:
    """Yield each usable record with whether it was accepted."""
    for record in records:
        typed = record.get("decision")
        if has_failed(record):
            skipped.add("failed")
        elif typed is None and record.get("leaking_decision"):
            skipped.add("whose decision leaks, and measures nothing")
        elif typed is None or not str(typed).strip():
            skipped.add(UNDECIDED)
            skipped.decision_column = skipped.decision_column or column_of_decisions(record)
        elif (accepted := parse_decision(typed)) is None:
            skipped.add(f"with the decision {str(typed).strip()[:40].lower()!r}")
        else:
            yield record, accepted


def column_of_decisions(record: Record) -> str:
    """Name a field of the user's own that holds a decision in words, or return ""."""
    own = ((name, value) for name, value in record.items() if name not in KNOWN_FIELDS and isinstance(value, str))
    return next((name for name, value in own if value.strip()[3:] and parse_decision(value) is not None), "")


def how_to_map_decisions(column: str) -> str:
    """Say how to read the decisions from this column, or from one that the user knows."""
    return f"If the decisions are under another header, name it with {arg('map', {'decision': column or 'COLUMN'})}"


def number_in(record: Record, name: str) -> float | None:
    """Return a numeric field, or None if it is absent. Raise `PsError` if it is not a number."""
    value = lookup(record, name)
    if value is None or value == "":
        return None
    number = parse_number(value)
    if number is None:
        raise PsError(f"{describe(record)}: `{name}` is {str(value)[:40]!r}, which is not a number.")
    return number


def require_both_classes(accepts: int, rejects: int, least: int, purpose: str, skipped: Skipped) -> None:
    """Raise `PsError` unless there are at least `least` accepts and as many rejects."""
    if not accepts + rejects and skipped.reasons[UNDECIDED]:
        raise PsError(f"no record has a `decision` ({skipped}). {how_to_map_decisions(skipped.decision_column)}.")
    if min(accepts, rejects) < least:
        cause = "one class only" if bool(accepts) != bool(rejects) else "too few papers"
        raise PsError(
            f"{cause}: {purpose} needs at least {least} accepted and {least} rejected, and the input has "
            f"{accepts} and {rejects}" + (f" ({skipped})." if skipped.total else ".")
        )


def named_split(record: Record) -> str | None:
    """Return the record's `split` in lower case, or None."""
    return str(record["split"]).strip().lower() if record.get("split") else None


def is_surplus(record: Record) -> bool:
    return is_flagged(record, "surplus")


def is_flagged(record: Record, name: str) -> bool:
    """Return whether a boolean field is true, also when it is typed as 1 or yes."""
    return str(record.get(name)).strip().lower() in ("true", "1", "yes")


def is_doubted(record: Record) -> bool:
    """Return whether the model doubts its score of a paper, which then gets no chance and no rank anywhere."""
    return has_warning(listed(record, "warnings"), WarningCode.DOUBT)


def withhold_if_doubted(record: Record) -> Record:
    """Return the record with null for its chance, confidence and expected rating if it is doubted."""
    return record | {name: None for name in _WITHHELD_FIELDS if name in record} if is_doubted(record) else record


def is_implied_reject(record: Record) -> bool:
    return is_flagged(record, "implied_reject") and parse_decision(record.get("decision")) is False


def implied_note(implied: int, rejects: int) -> str:
    return f"{implied:,} of the {rejects:,} rejects are implied: no list of accepted papers has them"


def group_of(record: Record, name: str) -> object:
    """Return a field's value in a normal, hashable form, for grouping records by it."""
    value = lookup(record, name)
    if name == "year":
        return year_of(record)
    if name == "venue" and isinstance(value, str):
        return value.strip().upper()
    return str(value) if isinstance(value, list | dict) else value
