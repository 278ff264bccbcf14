"""What the fields of a record mean."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ps_tools.errors import PaperError

Record = dict[str, Any]

API = "api:"
"""The prefix of the name of a chat model on a server."""
RANGE_FIELDS = ("p_low", "p_high")
"""The ends of a 90% range of `p_calibrated`, from a model that knows how its score varies."""
CALIBRATED_FIELDS = ("p_calibrated", *RANGE_FIELDS, "base_rate", "confidence")
EXPECTED_RATING_FIELDS = ("expected_rating", "rating_low", "rating_high")
"""The reviewers' likely mean rating, and a range that covers it for 80% of papers."""
SCORED_FIELDS = (
    "model",
    "model_fingerprint",
    "log_odds",
    "log_odds_sd",
    "p_accept",
    "prediction",
    *EXPECTED_RATING_FIELDS,
    "predicted_rating",
    "vote_share",
    "reasoning_tokens",
    "training_rate",
    "untuned_prediction",
    "model_reasoning",
    "truncated",
    "in_training",
    "year_used",
    "year_source",
    "explanation",
    *CALIBRATED_FIELDS,
)
VERDICT_FIELDS = ("predicted_rating", "vote_share")
"""The scores of a prompted model. They rank papers, but are not probabilities."""
SCORE_FIELDS = ("log_odds", "p_accept", "p_calibrated", *VERDICT_FIELDS)
"""A record that has one of these is scored."""
MODEL_OPINION_FIELDS = (*SCORE_FIELDS, *RANGE_FIELDS, *EXPECTED_RATING_FIELDS, "prediction", "confidence", "chance")
"""The fields with a model's opinion of a paper, which is no prediction if `in_training`. `chance` is from a report."""
CHECKED_FIELDS = ("verdict", "violations", "waived", "checked_against", "main_pages", "marked_pdf")
REVIEWED_FIELDS = ("review", "review_notes", "review_grade")
RANK_FIELDS = ("rank", "rank_low", "rank_high")
"""A fused rating's rank, from 1 for the best, and the ends of its 95% interval."""
RATING_FIELDS = (
    *RANK_FIELDS,
    *("theta", "sigma", "percentile", "percentile_ci", "batches", "judge", "prompt", "prior_sd", "judges"),
    *("ratings_sha256", "judging_cost", "percentile_delta", "adjusted_percentile"),
)
AGENT = "agent:"
"""The prefix of the name of a model that is a command."""
SHEET_ROW = "sheet_row"
"""The field in which a record carries the headers and cells that it was read from."""
OUR_PREFIX = "ps_"
"""The prefix of a result's header, where the user's sheet already has a column of that name."""
AS_READ = "ps:read"
"""A temporary field: the `place` that a record was read from, and the `failed` and `warnings` that it came with."""
FOLDER = "ps:folder"
"""A temporary field: the folder for the files that a check makes of this paper."""

TEXT_FIELDS = frozenset(
    {"id", "title", "abstract", "tldr", "venue", "pdf", "source", "decision", "text", "panel", "split"}
    | {"model", "prediction", "judge", "prompt", "tournament", "batch", "schedule"}
    | {"untuned_prediction", "model_reasoning", "metareview", "model_fingerprint", "year_source"}
)
WHOLE_NUMBER_FIELDS = frozenset({"year", "year_used", "round", "batches", "reasoning_tokens"})
NUMBER_FIELDS = WHOLE_NUMBER_FIELDS | frozenset(
    {
        "rating",
        "log_odds",
        "log_odds_sd",
        "p_accept",
        *EXPECTED_RATING_FIELDS,
        *VERDICT_FIELDS,
        "training_rate",
        *CALIBRATED_FIELDS,
        "theta",
        "sigma",
        "percentile",
        "prior_sd",
        "scale_sigma",
    }
)
NAME_LIST_FIELDS = frozenset({"authors", "author_ids", "ranking", "shown"})
NESTED_FIELDS = frozenset(
    {"anonymized", "digests", "derived", "found", "removed", "warnings", "pages", "error", "preview", "violations"}
    | {
        "titles",
        "judges",
        "percentile_ci",
        "position_effects",
        "judge_setting",
        "judging_cost",
        "latex",
        "explanation",
        "waived",
        "submission",
        "revision",
        *REVIEWED_FIELDS,
    }
)
"""Lists and objects that a command adds."""
FLAG_FIELDS = frozenset({"surplus", "by_precision", "truncated", "implied_reject", "in_training"})
JSON_FIELDS = (
    NESTED_FIELDS | FLAG_FIELDS | {"rules_version", "ratings", "positions", "subsets", "metadata", "human_reviews"}
)
KNOWN_FIELDS = TEXT_FIELDS | NUMBER_FIELDS | NAME_LIST_FIELDS | JSON_FIELDS

_NOT_A_MAIN_DECISION = re.compile(r"withdr|desk|conditional|pending|^(?!reject).*workshop")
_ACCEPT = re.compile(r"accept(ed)?\b|(\w+ \d{4} )?(oral|poster|spotlight|talk|notable)\b|(1|1[.,]0+|true|yes|y)$")
_REJECT = re.compile(r"reject(ed)?\b|(not accepted|declined)\b|(0|0[.,]0+|false|no|n)$")
# Any other word may take an accept back, as in "Poster nominee" or "Accepted elsewhere".
_WORDS_OF_AN_ACCEPT = frozenset(
    """accept accepted yes y true oral poster spotlight talk notable top highlight best award outstanding lightning plenary
    contributed long short full regular main special research datasets benchmarks position track paper papers conference
    journal proceedings publication presentation session virtual online person strong weak minor major revision revisions
    changes shepherd shepherding a an and as at for in of or the to with""".split()  # noqa: SIM905
)
_WORD_OF_A_DECISION = re.compile(r"\b[^\W\d]+\b(?! (?:19|20)\d\d\b)")
_AGAINST_AN_ACCEPT = re.compile(r"rej|declin|\?|[:=(-] ?0\b(?![.,]?\d)")
_AGAINST_A_REJECT = re.compile(
    r"^[a-z]+\W+(?:no|n|false|0)\W*$|(?<!not )(?<!not be )\baccept(?:ed)?\b|\?|overturn|revers"
)
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_SHORT_YEAR = re.compile(r"[A-Za-z]{0,12}\W{0,2}(\d\d)(?:\.0)?")
_FIRST_SHORT_YEAR = 69  # as POSIX reads two digits: 1969 to 2068
_NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?")
_PLAIN_SIGNS = str.maketrans("−－＋．，", "--+.,")
_SPACING = re.compile(r"[\s_-]+")


class Parsed(NamedTuple):
    """The result of parsing one line or row."""

    place: int | str
    record: Record
    problem: str = ""
    """Why the line is unreadable, or "" if it is fine."""


def place_of(record: Record) -> str:
    """Return the file and line that a record came from, or "" if that is not known."""
    return str(record.get(AS_READ, {}).get("place", ""))


def file_of(record: Record) -> str:
    """Return the file that a record came from, or "" if that is not known."""
    return place_of(record).rpartition(":")[0]


def describe(record: Record) -> str:
    """Name a record in a message."""
    place = place_of(record)
    if record.get("id") is None:
        return place or "a record"
    return f"{place} ({record['id']})" if place else str(record["id"])


def has_failed(record: Record) -> bool:
    return bool(record.get("error"))


def is_scored(record: Record) -> bool:
    return any(record.get(name) is not None for name in SCORE_FIELDS)


def without_score(record: Record) -> Record:
    """Return the record without its score. In an unscored record, a `model` or `confidence` is the user's, and stays."""
    return without(record, SCORED_FIELDS if is_scored(record) else ())


def rename_user_fields(record: Record, names: Iterable[str]) -> Record:
    """Rename the user's fields that clash with these names of results to `NAME_original`."""
    taken = {name for name in names if record.get(name) is not None}
    return {f"{name}_original" if name in taken else name: value for name, value in record.items()}


def fail(record: Record, stage: str, error: PaperError, stale: Iterable[str] | None = None) -> Record:
    """Return the record with its `error`, and without `stale` results, by default its score."""
    reported = {"stage": stage, "code": error.code, "message": error.message}
    reported |= {"cause": error.cause, "remedy": error.remedy} if error.remedy else {}
    return (without_score(record) if stale is None else without(record, stale)) | {"error": reported}


def failure_of(record: Record) -> PaperError:
    """Return the `error` of a failed record as an exception."""
    error = record["error"]
    return PaperError(error["code"], str(error.get("cause", error["message"])), str(error.get("remedy", "")))


def attempt(work: Callable[[Record], Record], stage: str, record: Record, stale: Iterable[str] | None = None) -> Record:
    """Apply `work` to a record, unless it has failed. A `PaperError` fails that record alone."""
    try:
        return record if has_failed(record) else work(record)
    except PaperError as error:
        return fail(record, stage, error, stale)


def without(record: Record, names: Iterable[str]) -> Record:
    """Return a copy of the record without the named fields."""
    dropped = set(names)
    return {name: value for name, value in record.items() if name not in dropped}


def listed(record: Record, name: str) -> list[Any]:
    """Return a field's value as a list, also when it is absent or a single value."""
    value = record.get(name)
    if value is None or value == "":
        return []
    return value if isinstance(value, list) else [value]


def with_warnings(record: Record, warnings: Iterable[str]) -> Record:
    """Return the record with those of the warnings added that it does not have yet."""
    existing = listed(record, "warnings")
    added = [warning for warning in dict.fromkeys(warnings) if warning not in existing]
    return record | {"warnings": existing + added} if added else record


def text_field(record: Record, name: str) -> str:
    """Return a text field, or "" if it is absent or blank. Raise `PaperError` if it is not a string."""
    value = record.get(name)
    if value is None:
        return ""
    if not isinstance(value, str):
        raise PaperError("bad_field", f"`{name}` must be a string, not {type(value).__name__}")
    return value if value.strip() else ""


def field_name(column: str) -> str:
    """Normalize a column's name to lower case with underscores."""
    name = _SPACING.sub("_", column.strip().lower())
    return "tldr" if name == "tl;dr" else name


def mistyped(typed: str, names: Iterable[str]) -> str | None:
    """Return the one of `names` that has the letters of `typed` in another order, or None."""
    return next((name for name in sorted(names) if name != typed and sorted(name) == sorted(typed)), None)


def lookup(record: Record, path: str) -> Any:
    """Return the value at a dotted path such as `error.code`, or under a sheet's header such as `Paper ID`.

    A field whose name contains the dot takes precedence.
    """
    if path in record:
        return record[path]
    head, _, rest = path.partition(".")
    if rest and isinstance(inner := record.get(head), dict):
        return lookup(inner, rest)
    if path.removeprefix(OUR_PREFIX) in record:
        return record[path.removeprefix(OUR_PREFIX)]
    if path not in KNOWN_FIELDS and (row := record.get(SHEET_ROW)):
        name = field_name(path)
        return next((record.get(field) for header, field, _ in row["columns"] if field_name(header) == name), None)
    return None


def parse_number(value: object) -> float | None:
    """Parse a finite number, also from text with a decimal comma. Return None for anything else."""
    if isinstance(value, str):
        typed = value.strip().translate(_PLAIN_SIGNS)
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


def has_thousands_separators(value: object) -> bool:
    """Return whether a text may be a whole number with thousands separators, as in 14,610."""
    return isinstance(value, str) and bool(re.fullmatch(r"[1-9]\d{0,2}(?:[,.'’\s]\d{3})+", value.strip()))


def parse_count(value: object) -> float | None:
    """Parse a count. It has no decimals, so a comma or a point in it separates thousands."""
    return parse_number(re.sub(r"\D", "", str(value)) if has_thousands_separators(value) else value)


def parse_decision(value: object) -> bool | None:
    """Return True for an accept, False for a reject, and None for the rest: withdrawn, workshop or contradictory."""
    typed = " ".join(unicodedata.normalize("NFKC", str(value)[:1000]).lower().replace("_", " ").split())[:200]
    if _NOT_A_MAIN_DECISION.search(typed):
        return None
    if _ACCEPT.match(typed):
        is_plain = _WORDS_OF_AN_ACCEPT.issuperset(_WORD_OF_A_DECISION.findall(typed))
        return True if is_plain and not _AGAINST_AN_ACCEPT.search(typed) else None
    return False if _REJECT.match(typed) and not _AGAINST_A_REJECT.search(typed) else None


def judge_percentile(entry: Record) -> float | None:
    """Return the percentile that one of a rating's `judges` gives it: in the whole field, if the judge saw only a part."""
    return parse_number(entry.get("field_percentile", entry.get("percentile")))


def year_of(record: Record) -> int | None:
    """Return the year, also when it is typed as "ICLR 2024", as a date, or with two digits."""
    if found := _YEAR.search(typed := str(record.get("year"))):
        return int(found[0])
    if short := _SHORT_YEAR.fullmatch(typed.strip()):
        return int(short[1]) + (1900 if int(short[1]) >= _FIRST_SHORT_YEAR else 2000)
    return None


def edition_of(record: Record) -> str:
    """Return the record's venue and year as one key. Within it, ratings share a scale and papers compete."""
    return f"{str(record.get('venue') or '').strip().lower()} {year_of(record)}"
