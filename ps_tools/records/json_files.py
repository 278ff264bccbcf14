"""Reading records from JSONL and JSON files."""

import io
import json
import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from ps_tools.errors import PaperError, PsError
from ps_tools.records.fields import Parsed
from ps_tools.records.identity import id_text
from ps_tools.records.text import Decoder, lines_of, read_whole

MAX_JSON_BYTES = 256 * 2**20
MAX_NESTING = 100
_ID_FIELDS = ("id", "ranking", "shown", "query")


def refuse_newer_format(version: int, newest_known: int, path: Path) -> None:
    """Raise if a stored file's `format_version` is one that only a later release can read."""
    if version > newest_known:
        raise PsError(f"{path} is in format {version}, from a newer ps-tools. Upgrade.")


def _finite_or_none(number: str) -> float | None:
    value = float(number)
    return value if math.isfinite(value) else None


# Python and pandas write NaN for a missing number. It is not JSON, so it is read as null.
_DECODER = json.JSONDecoder(parse_constant=lambda _: None, parse_float=_finite_or_none)
# As floats, the ids 2401.10010 and 2401.1001 would be one.
_AS_TYPED = json.JSONDecoder(parse_constant=lambda _: None, parse_float=id_text)


def read_json_lines(
    file: io.BufferedReader, decode: Decoder, id_key: str, *, in_array: bool = False
) -> Iterator[Parsed]:
    """Parse one record from each line. `id_key` is the file's name for the id field.

    With `in_array`, the lines are the items of a JSON array.
    """
    for number, line in enumerate(lines_of(file, decode), 1):
        if number == 1 and line.startswith(b"%PDF"):
            raise PsError(f"{decode.name} holds a PDF. Give it as an argument, with a name that ends in .pdf.")
        try:
            text = decode(line).strip()
            if in_array:
                text = text.strip("[],")
            if not text:
                continue
            value = _DECODER.decode(text)
            if _has_float_ids(value, id_key):
                _restore_ids(value, _AS_TYPED.decode(text), id_key)
            yield _parsed(number, value)
        except PaperError as error:
            yield Parsed(number, {}, error.message)
        except (ValueError, RecursionError) as error:
            yield Parsed(number, {}, f"not valid JSON ({_error_reason(error)}); JSONL holds one whole object a line")


def read_json(file: io.BufferedReader, decode: Decoder, id_key: str) -> Iterator[Parsed]:
    """Parse a .json file: one record, an array of them, or JSONL under that suffix, as pandas writes it."""
    name, data = decode.name, read_whole(file, MAX_JSON_BYTES)
    if data is None:
        yield from read_json_lines(_rewound_array(file, name), decode, id_key, in_array=True)
        return
    text = decode(data)
    del data
    try:
        values = _decode_values(text, _DECODER)
        if any(_has_float_ids(value, id_key) for value in values):
            for value, as_typed in zip(values, _decode_values(text, _AS_TYPED), strict=True):
                _restore_ids(value, as_typed, id_key)
    except (ValueError, RecursionError) as error:
        if isinstance(error, json.JSONDecodeError) and error.msg == "Extra data":
            yield from read_json_lines(io.BufferedReader(io.BytesIO(text.encode())), decode, id_key)
            return
        place = f"{name}:{error.lineno}" if isinstance(error, json.JSONDecodeError) else name
        hint = "" if text.rstrip().endswith(("]", "}")) else " The file may be cut short."
        raise PsError(f"{place}: not valid JSON ({_error_reason(error)}).{hint}") from None
    for number, value in enumerate(values, 1):
        yield _parsed(f"record {number}", value)


def _rewound_array(file: io.BufferedReader, name: str) -> io.BufferedReader:
    """Rewind an oversized .json file for reading by line. Raise unless it has one record a line, as -o writes it."""
    file.seek(0)
    head = list(islice(iter(lambda: file.readline(2**24).strip(), b""), 2))
    if len(head) < 2 or head[0] != b"[" or not (head[1].startswith(b"{") and head[1].endswith(b"},")):
        raise PsError(
            f"{name} is over {MAX_JSON_BYTES >> 20} MB, and a .json file is read whole. "
            "Save it as .jsonl, with one record a line."
        )
    file.seek(0)
    return file


def _decode_values(text: str, decoder: json.JSONDecoder) -> list[Any]:
    value = decoder.decode(text) if text.strip() else []
    return value if isinstance(value, list) else [value]


def _holds_float(value: object) -> bool:
    return isinstance(value, float) or (isinstance(value, list) and float in map(type, value))


def _has_float_ids(value: object, id_key: str) -> bool:
    return isinstance(value, dict) and any(_holds_float(value.get(key)) for key in (id_key, *_ID_FIELDS))


def _restore_ids(value: Any, as_typed: Any, id_key: str) -> None:
    """Replace the ids that were parsed as floats with their text in `as_typed`."""
    if isinstance(value, dict):
        value.update({key: as_typed[key] for key in (id_key, *_ID_FIELDS) if _holds_float(value.get(key))})


def _parsed(place: int | str, value: object) -> Parsed:
    if not isinstance(value, dict):
        return Parsed(place, {}, "a record must be a JSON object, one a line; an array of them belongs in a .json file")
    if _too_deep(value):
        return Parsed(place, {}, f"nested more than {MAX_NESTING} levels deep")
    return Parsed(place, value)


def _error_reason(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg.removesuffix(' at')} at column {error.colno}"
    return "nested too deeply" if isinstance(error, RecursionError) else "a number is too long"


def _too_deep(record: object) -> bool:
    level = [record]
    for _ in range(MAX_NESTING):
        level = [
            child
            for value in level
            if isinstance(value, dict | list)
            for child in (value.values() if isinstance(value, dict) else value)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True
