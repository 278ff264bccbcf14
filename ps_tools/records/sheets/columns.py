"""What each column of a sheet is: a field, a result that a command wrote earlier, or the user's own."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ps_tools.errors import PsError
from ps_tools.records.fields import (
    CALIBRATED_FIELDS,
    CHECKED_FIELDS,
    EXPECTED_RATING_FIELDS,
    KNOWN_FIELDS,
    MODEL_OPINION_FIELDS,
    NESTED_FIELDS,
    OUR_PREFIX,
    RANGE_FIELDS,
    RATING_FIELDS,
    SCORE_FIELDS,
    SCORED_FIELDS,
    SHEET_ROW,
    parse_decision,
    parse_number,
)
from ps_tools.records.paths import is_path
from ps_tools.records.sheets.cells import Cell, cell_text, failure_code, read_cell
from ps_tools.records.sheets.header import EXPECTED, MAPPED, OWN_NAME, Grid, KnownHeaders, Name

CONTENT_FIELDS = ("title", "abstract", "tldr", "text", "pdf", "source")
"""The fields for which the user's column takes precedence, and a `ps_` column only fills its gaps."""

_CALIBRATION_PARAMETERS = ("temperature", "slope")
# Everyday words, which name one of our fields only beside one of these.
_REQUIRED_COMPANIONS = {
    "model": (*SCORE_FIELDS, *_CALIBRATION_PARAMETERS),
    **dict.fromkeys(("confidence", *RANGE_FIELDS), ("p_calibrated",)),
    "base_rate": (*SCORE_FIELDS, *_CALIBRATION_PARAMETERS),
    **dict.fromkeys(("truncated", "year_used", "year_source", *EXPECTED_RATING_FIELDS), SCORE_FIELDS),
    "in_training": MODEL_OPINION_FIELDS,
    **dict.fromkeys(("prompt", "tournament", "batch", "round", "schedule", "shown", "positions"), ("ranking", "theta")),
    **dict.fromkeys(("sigma", "percentile"), ("theta",)),
    "judge": ("ranking", "theta", "batches_of_unknown_cost"),
    "batches": ("theta", "batches_of_unknown_cost"),
}
# The columns that one command writes together, and all that it may write. Only those are ever replaced.
_SCORED = [name for name in (*SCORED_FIELDS, "warnings") if name not in CALIBRATED_FIELDS]
_SIGNATURES = [
    ({"model", "prediction", "log_odds", "p_accept"}, _SCORED),
    ({"model", "prediction", "predicted_rating"}, _SCORED),
    ({"model", "prediction", "vote_share"}, _SCORED),
    ({"p_calibrated", "base_rate", "confidence"}, CALIBRATED_FIELDS),
    ({"theta", "sigma", "percentile_ci"}, (*RATING_FIELDS, "warnings")),
    ({"theta", "percentile", "rank", "judges"}, (*RATING_FIELDS, "warnings")),
    ({"verdict", "violations"}, (*CHECKED_FIELDS, "warnings")),
    ({"split", "surplus"}, ("split", "surplus")),
    ({"query", "score", "blend", "rank"}, ("query", "score", "blend", "rank")),
    ({"anonymized", "rules_version"}, ("rules_version", "warnings", "panel")),
    ({"review", "review_notes"}, ("warnings",)),
]
_OTHER_RESULTS = frozenset({"query", "score", "blend", "rank", "accepted_at", *RATING_FIELDS, *CHECKED_FIELDS})
_IN_WORDS = {
    **dict.fromkeys(("violations", "waived"), re.compile(r"^(?:error|warning)[,:] ")),
    "judges": re.compile(r": percentile \d+$"),
}
_SAMPLED_CELLS = 1000
# Beside abstracts, a Text column with nothing longer holds remarks, and not the papers.
_MAX_REMARK_CHARACTERS = 300


@dataclass
class Column:
    header: Cell
    field: str
    """What the record calls its value. For the user's own columns, that is the header."""
    is_known: bool = False
    is_result: bool = False


def name_columns(table: Grid, vocabulary: KnownHeaders, name: str, root: Path) -> list[Column]:
    """Decide which field each column holds. `name` is the file's name, and `root` is what its paths are relative to."""
    headers = [cell_text(cell).strip() for cell in table.header.cells]
    prefixed = {index: field for index, header in enumerate(headers) if (field := _prefixed_field(header, vocabulary))}
    names = [vocabulary.name_of(header) for header in headers]
    present = {match.field for match in names if match} | {*prefixed.values(), *(header.lower() for header in headers)}

    def cells(index: int) -> Iterator[Cell]:
        filled = (
            row.cells[index] for row in table.rows if index < len(row.cells) and cell_text(row.cells[index]).strip()
        )
        return (cell for cell, _ in zip(filled, range(_SAMPLED_CELLS), strict=False))

    exact = set(prefixed.values()) | {
        header
        for index, header in enumerate(headers)
        if header not in NESTED_FIELDS or all(_is_nested(header, cell) for cell in cells(index))
    }
    written = {field for needed, fields in _SIGNATURES if needed <= exact for field in fields}
    chosen: dict[str, int] = {}
    for match, index in sorted((match, index) for index, match in enumerate(names) if match):
        is_replaced = match.field in prefixed.values() and match.field not in CONTENT_FIELDS
        is_written = headers[index] in written
        if is_replaced or not (is_written or _is_field(match, list(cells(index)), present, root)):
            continue
        first = chosen.setdefault(match.field, index)
        if first != index and names[first] == match and list(cells(first)) != list(cells(index)):
            raise PsError(f"{name}: two columns are named {match.field!r}. Rename one.")
    fields = {index: field for field, index in chosen.items()}
    taken = {*KNOWN_FIELDS, SHEET_ROW, *chosen, *prefixed.values()}
    columns = []
    for index, (cell, header) in enumerate(zip(table.header.cells, headers, strict=True)):
        if index in prefixed:
            columns.append(Column(cell, prefixed[index], is_known=True, is_result=True))
        elif index in fields:
            is_result = header == fields[index] and (header in written or header in NESTED_FIELDS)
            columns.append(Column(cell, fields[index], is_known=True, is_result=is_result))
        else:
            field = header or f"column_{index + 1}"
            if field in taken:
                field = f"{field}_original" if f"{field}_original" not in {*taken, *headers} else f"{field}_{index + 1}"
            taken.add(field)
            columns.append(Column(cell, field, is_result=field in written))
    return columns


def _prefixed_field(header: str, vocabulary: KnownHeaders) -> str | None:
    """Return the field of a header with our prefix, such as `ps_rank`, or None for any other header."""
    field = header.removeprefix(OUR_PREFIX)
    is_ours = field != header and (field in KNOWN_FIELDS or field in _OTHER_RESULTS)
    return field if is_ours and field not in vocabulary.mapped and not vocabulary.name_of(header) else None


def _is_field(name: Name, cells: list[Cell], present: set[str], root: Path) -> bool:
    """Return whether a column with a known name also holds that field's kind of values."""
    field = name.field
    if name.priority == MAPPED or (name.priority == EXPECTED and field not in NESTED_FIELDS):
        return True
    if field in _REQUIRED_COMPANIONS:
        return not present.isdisjoint(_REQUIRED_COMPANIONS[field])
    if field in ("source", "panel"):
        return any(is_path(field, cell_text(cell).strip(), root) for cell in cells)
    if field == "text" and "abstract" in present:
        return not cells or any(len(cell_text(cell)) > _MAX_REMARK_CHARACTERS for cell in cells)
    if field == "ranking":
        return not cells or any(";" in cell_text(cell) or parse_number(cell) is None for cell in cells)
    if field == "prediction":
        return all(parse_decision(cell_text(cell)) is not None for cell in cells)
    if field == "decision" and name.priority > OWN_NAME:
        return any(parse_decision(cell_text(cell)) is not None for cell in cells)
    if field in NESTED_FIELDS:
        is_scored = not present.isdisjoint(SCORE_FIELDS)
        return all(_is_nested(field, cell) for cell in cells) and (bool(cells) or is_scored)
    return True


def _is_nested(field: str, cell: Cell) -> bool:
    """Return whether a cell holds a list or an object, as a command writes it for this field: as JSON or in words."""
    if field in _IN_WORDS and _IN_WORDS[field].search(cell_text(cell)):
        return True
    if field == "error":
        return bool(failure_code(cell)) or (isinstance(error := read_cell(field, cell), dict) and "code" in error)
    return cell_text(cell).startswith(('["', "[{", "[]", "{")) or (field.endswith(("_ci", "_effects")))
