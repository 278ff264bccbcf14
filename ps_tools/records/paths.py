"""Paths in records: absolute in memory and on stdout, relative in files so that a corpus can be moved."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from ps_tools.records.fields import Record

PATH_FIELDS = ("pdf", "source", "pages", "panel", "preview")
_FILE_NAME = re.compile(r"\.[A-Za-z]{2,4}$")


def absolute(path: str | Path, root: str | Path = "") -> str:
    # Not Path.resolve: following links would tie a corpus to where they point today.
    return os.path.abspath(Path(root, path))  # noqa: PTH100


def make_absolute(record: Record, root: Path) -> None:
    def convert(path: str) -> str:
        # A spreadsheet's own Source, Panel or Pages column holds words and numbers, not paths.
        is_path = "/" in path or _FILE_NAME.search(path) or os.path.lexists(absolute(path, root))
        return absolute(path, root) if is_path else path

    record.update(_converted(record, convert))


def relative_to(record: Record, folder: Path) -> Record:
    def convert(path: str) -> str:
        if not Path(path).is_absolute() or Path(path).drive != Path(absolute(folder)).drive:
            return path
        return Path(os.path.relpath(path, folder)).as_posix()

    return record | _converted(record, convert)


def _converted(record: Record, convert: Callable[[str], str]) -> Record:
    def each(value: object) -> object:
        return convert(value) if isinstance(value, str) and value.strip() and "://" not in value else value

    return {
        name: [each(item) for item in record[name]] if isinstance(record[name], list) else each(record[name])
        for name in PATH_FIELDS
        if name in record
    }
