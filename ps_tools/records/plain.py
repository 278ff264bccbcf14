"""Conversion of Python, NumPy and Arrow values to those that JSON can hold."""

import math
from collections.abc import Mapping
from typing import Any

from ps_tools.errors import ArgumentError
from ps_tools.records.fields import Record

_MAX_NESTING = 100


def plain_record(item: Mapping[Any, Any]) -> Record:
    """Convert a mapping to a record of JSON values. Drop the fields that are NaN, which means absent."""
    plain = ((str(name), value, _plain(value, _MAX_NESTING)) for name, value in item.items())
    return {name: converted for name, value, converted in plain if converted is not None or value is None}


def _plain(value: Any, depth: int) -> Any:
    """Convert a value to one that JSON can hold. NaN, infinity, NA and NaT become None."""
    if value is None or type(value) in (str, int, bool):
        return value
    if not depth:
        raise ArgumentError(f"a record is nested more than {_MAX_NESTING} levels deep.")
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(name): _plain(item, depth - 1) for name, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_plain(item, depth - 1) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist(), depth - 1)
    return None if type(value).__name__ in ("NAType", "NaTType") else str(value)
