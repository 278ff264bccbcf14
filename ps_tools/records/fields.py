"""What the fields of a record mean."""

import math
import re
from collections.abc import Iterable
from typing import Any

from ps_tools.errors import PaperError

Record = dict[str, Any]

API = "api:"
"""Starts the name of a chat model on a server."""
CALIBRATED_FIELDS = ("p_calibrated", "base_rate", "confidence")
SCORED_FIELDS = (
    "model",
    "log_odds",
    "p_accept",
    "prediction",
    "predicted_rating",
    "untuned_prediction",
    "model_reasoning",
    "truncated",
    "explanation",
    *CALIBRATED_FIELDS,
)
REVIEWED_FIELDS = ("review", "review_notes", "review_grade")

TEXT_FIELDS = frozenset(
    {"id", "title", "abstract", "tldr", "venue", "pdf", "source", "decision", "text", "panel", "split"}
    | {"model", "prediction", "judge", "prompt", "tournament", "batch", "schedule"}
    | {"untuned_prediction", "model_reasoning", "metareview"}
)
WHOLE_NUMBER_FIELDS = frozenset({"year", "round", "batches"})
NUMBER_FIELDS = WHOLE_NUMBER_FIELDS | frozenset(
    {
        "rating",
        "log_odds",
        "p_accept",
        "predicted_rating",
        *CALIBRATED_FIELDS,
        "theta",
        "sigma",
        "percentile",
        "prior_sd",
    }
)
NAME_LIST_FIELDS = frozenset({"authors", "author_ids", "ranking", "shown"})
JSON_FIELDS = frozenset(
    {"anonymized", "found", "removed", "warnings", "pages", "error", "surplus", "preview", "violations"}
    | {"rules_version", "titles", "judges", "percentile_ci", "position_effects", "by_precision", "truncated"}
    | {"latex", "implied_reject", "ratings", "subsets", "metadata", "explanation", "human_reviews", *REVIEWED_FIELDS}
)
KNOWN_FIELDS = TEXT_FIELDS | NUMBER_FIELDS | NAME_LIST_FIELDS | JSON_FIELDS

_NOT_A_MAIN_DECISION = re.compile(r"withdr|desk|conditional|pending|^(?!reject).*workshop|accept.*reject")
_ACCEPT = re.compile(r"accept(ed)?\b|(\w+ \d{4} )?(oral|poster|spotlight|talk|notable)\b|(1|1[.,]0+|true|yes|y)$")
_REJECT = re.compile(r"reject(ed)?\b|(not accepted|declined)\b|(0|0[.,]0+|false|no|n)$")
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


class ReadRecord(dict[str, Any]):
    """A record that remembers the file and line it came from, for messages."""

    origin: str = ""


class NewError(dict[str, str]):
    """An `error` raised by this command, which it must report. Errors that only pass through are plain."""

    origin: str = ""


class NewWarning(str):
    """A warning added by this command, which it must report."""

    __slots__ = ()


def describe(record: Record) -> str:
    """Name a record in a message."""
    origin = getattr(record, "origin", "")
    name = record.get("id")
    if name is None:
        return origin or "a record"
    return f"{origin} ({name})" if origin else str(name)


def has_failed(record: Record) -> bool:
    return bool(record.get("error"))


def fail(record: Record, stage: str, error: PaperError, stale: Iterable[str] = SCORED_FIELDS) -> Record:
    """Return the record with its `error`, and without results that could be mistaken for new ones."""
    reported = NewError(stage=stage, code=error.code, message=error.message)
    reported.origin = getattr(record, "origin", "")
    return without(record, stale) | {"error": reported}


def without(record: Record, names: Iterable[str]) -> Record:
    dropped = set(names)
    return {name: value for name, value in record.items() if name not in dropped}


def listed(record: Record, name: str) -> list[Any]:
    """A list field, also when it is absent or was typed as a single value."""
    value = record.get(name)
    if value is None or value == "":
        return []
    return value if isinstance(value, list) else [value]


def with_warnings(record: Record, warnings: Iterable[str]) -> Record:
    known = listed(record, "warnings")
    added = [NewWarning(warning) for warning in dict.fromkeys(warnings) if warning not in known]
    return record | {"warnings": known + added} if added else record


def text_field(record: Record, name: str) -> str:
    """A field that must be text; empty when absent."""
    value = record.get(name)
    if value is None:
        return ""
    if not isinstance(value, str):
        raise PaperError("bad_field", f"`{name}` must be a string, not {type(value).__name__}")
    return value if value.strip() else ""


def lookup(record: Record, path: str) -> Any:
    """Follow a dotted path such as `error.code`. A field whose own name holds the dot comes first."""
    if path in record:
        return record[path]
    head, _, rest = path.partition(".")
    inner = record.get(head)
    return lookup(inner, rest) if rest and isinstance(inner, dict) else None


def parse_number(value: object) -> float | None:
    """A finite number, also when typed as text with a decimal comma; otherwise None."""
    if isinstance(value, str):
        typed = value.strip().replace("\u2212", "-")
        if not _NUMBER.fullmatch(typed):
            return None
        value = typed.replace(",", ".")
    elif isinstance(value, bool) or not isinstance(value, int | float):
        return None
    try:
        number = float(value)
    except OverflowError:
        return None
    return number if math.isfinite(number) else None


def parse_decision(value: object) -> bool | None:
    """True for an accept, False for a reject, None for anything else (withdrawn, workshop, undecided)."""
    typed = " ".join(str(value).lower().replace("_", " ").split())[:200]
    if _NOT_A_MAIN_DECISION.search(typed):
        return None
    if _ACCEPT.match(typed):
        return True
    return False if _REJECT.match(typed) else None


def year_of(record: Record) -> int | None:
    """The year, also when it is typed as "ICLR 2024" or as a date."""
    found = _YEAR.search(str(record.get("year")))
    return int(found[0]) if found else None


def edition_of(record: Record) -> str:
    """The venue and year, within which ratings share a scale and papers compete."""
    return f"{str(record.get('venue') or '').strip().lower()} {year_of(record)}"
