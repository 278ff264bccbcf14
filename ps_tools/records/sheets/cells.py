"""One cell: what it holds, what it means for a field, and how it stays text in a spreadsheet."""

import json
import re
from typing import Any

from ps_tools.records.fields import (
    FLAG_FIELDS,
    JSON_FIELDS,
    NAME_LIST_FIELDS,
    NUMBER_FIELDS,
    WHOLE_NUMBER_FIELDS,
    judge_percentile,
    parse_number,
)
from ps_tools.records.text import composed

Cell = str | int | float | bool | dict[str, Any]
"""A workbook's dates and times are objects, such as {"date": "2026-01-31"}, so that they pass through JSON."""
Style = dict[str, str]
"""A workbook cell's `link` and its number `format`, each if it has one."""

# A spreadsheet runs a cell that starts with one of these, unless it is a plain number or an apostrophe comes first.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")
_PLAIN_NUMBER = re.compile(r"'* *(?:[-+][\d.,]+(?:[eE][-+]?\d+)? ?%?|[-+]) *")
# With the errors that a spreadsheet shows for a formula, in any language: #DIV/0!, #WERT!, Err:502.
_NO_VALUE = re.compile(r"na|n/a|nan|null|none|-|#[¡¿]?[^\W\d][\w/.]{0,20}[!?]?|err:\d+", re.IGNORECASE)
_FAILURE = re.compile(r"failed \((\w+)\): (.*)", re.DOTALL)
_INTERVAL = re.compile(r"(\d+(?:\.\d+)?) to (\d+(?:\.\d+)?)")
_BETWEEN_WARNINGS = " | "
# The cells of such a row may be another's, so only the user can say that they are right.
_MENDING_HINT = "; if you mend the row in this file, clear this cell too"


def guard(text: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would run as a formula. CSV has no other way to escape it."""
    return f"'{text}" if _FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text) else text


def unguard(text: str) -> str:
    """Remove the apostrophe that `guard` added."""
    return text[1:] if text.startswith("'") and guard(text[1:]) == text else text


def cell_text(cell: Cell) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bool):
        return str(cell).upper()
    if not isinstance(cell, dict):
        return repr(cell).removesuffix(".0") if abs(cell) >= 1e15 else repr(cell)
    if isinstance(seconds := cell.get("seconds"), int | float) and seconds >= 0:
        return f"{seconds // 3600:.0f}:{seconds % 3600 // 60:02.0f}:{seconds % 60:02g}"
    return str(*cell.values())


def read_cell(field: str, cell: Cell) -> Any:
    """Parse a cell as the value of a field. Return None if it holds no value."""
    text = composed(cell_text(cell).strip())
    if text.startswith("'") and _PLAIN_NUMBER.fullmatch(text):
        text = text[1:]
    if not text:
        return None
    if field in NUMBER_FIELDS:
        number = parse_number(text)
        if number is None:
            return None if _NO_VALUE.fullmatch(text) else text
        return int(number) if field in WHOLE_NUMBER_FIELDS and number.is_integer() else number
    if field in NAME_LIST_FIELDS and not text.startswith(('["', "[{")):
        # A gap among authors is nothing, but one in an ordering is a lost paper, and must be reported.
        return [item.strip() for item in text.rstrip("; ").split(";") if item.strip() or field == "ranking"]
    if field == "error" and (failure := _FAILURE.fullmatch(text)):
        return {"stage": "earlier", "code": failure[1], "message": failure[2]}
    if field == "percentile_ci" and (ends := _INTERVAL.fullmatch(text)):
        return [float(ends[1]), float(ends[2])]
    if field in JSON_FIELDS or field in NAME_LIST_FIELDS:
        try:
            return json.loads(text.lower() if field in FLAG_FIELDS else text, parse_constant=lambda _: None)
        except (ValueError, RecursionError):
            return text.split(_BETWEEN_WARNINGS) if field == "warnings" else text
    return text


def failure_code(cell: Cell) -> str | None:
    """Return the code of a cell that says `failed (code): cause`, or None for any other cell."""
    return failure[1] if isinstance(cell, str) and (failure := _FAILURE.fullmatch(cell)) else None


def write_cell(field: str, value: object, *, readable: bool) -> Cell:
    """Convert a field's value to a cell. With `readable`, errors, warnings, findings and intervals are words, and not JSON."""
    if value is None:
        return ""
    if readable and field == "error" and isinstance(value, dict):
        message = str(value.get("message"))
        if value.get("code") == "unreadable_line" and not message.endswith(_MENDING_HINT):
            message += _MENDING_HINT
        return f"failed ({value.get('code')}): {message}"
    if readable and field == "warnings" and isinstance(value, list):
        return _BETWEEN_WARNINGS.join(map(str, value))
    if readable and field in ("violations", "waived") and isinstance(value, list):
        return _BETWEEN_WARNINGS.join(map(_finding_in_words, value))
    if readable and field == "percentile_ci" and isinstance(value, list) and None not in map(parse_number, value):
        return " to ".join(f"{round(parse_number(end) or 0, 2):g}" for end in value)
    is_plain = isinstance(value, list) and all(isinstance(item, str | int) and ";" not in str(item) for item in value)
    if field in NAME_LIST_FIELDS and isinstance(value, list) and is_plain:
        return "; ".join(map(str, value))
    if isinstance(value, bool):
        return json.dumps(value)
    return value if isinstance(value, str | int | float) else json.dumps(value, ensure_ascii=False)


def _finding_in_words(finding: object) -> str:
    """Describe an entry of `violations`, with the id by which it is waived."""
    if not isinstance(finding, dict):
        return str(finding)
    place = finding.get("place") or (finding.get("page") and f"page {finding['page']}")
    quoted = f": “{finding['text']}”" if finding.get("text") else ""
    return f"{finding.get('severity')}{f', {place}' if place else ''}: {finding.get('message')}{quoted} [{finding.get('id')}]"


def judges_in_words(judges: dict[str, Any]) -> str:
    """Describe the `judges` of a fused rating by the percentile that each gives the paper."""
    places = ((name, judge_percentile(entry)) for name, entry in judges.items() if isinstance(entry, dict))
    return _BETWEEN_WARNINGS.join(
        name if place is None else f"{name}: percentile {place:.0f}" for name, place in places
    )


def is_row(value: object) -> bool:
    """Return whether a `sheet_row` that came through JSON has the shape that we write."""
    if not isinstance(value, dict) or not isinstance(columns := value.get("columns"), list):
        return False
    styles = value.get("styles", {})
    if not isinstance(styles, dict) or not all(isinstance(style, dict) for style in styles.values()):
        return False
    return isinstance(value.get("results", []), list) and all(
        isinstance(column, list)
        and len(column) == 3
        and isinstance(column[1], str)
        and all(isinstance(cell, str | int | float) or (isinstance(cell, dict) and len(cell) == 1) for cell in column)
        for column in columns
    )
