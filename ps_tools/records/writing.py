"""Records as JSONL, JSON, CSV and TSV."""

import csv
import gzip
import io
import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from ps_tools.errors import PsError
from ps_tools.records.atomic import atomic_file
from ps_tools.records.fields import Record, lookup
from ps_tools.records.paths import relative_to
from ps_tools.records.reading import record_suffix
from ps_tools.records.spreadsheet import to_cell

_FORMAT_OF_SUFFIX = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json", ".csv": "csv", ".tsv": "tsv"}


def format_of(path: Path) -> str | None:
    """The format that a file's suffix asks for, if any. Refuses a name that could be a paper."""
    if record_suffix(path) in (".pdf", ".md", ".markdown", ".tex", ".xlsx", ".xls", ".gguf"):
        raise PsError(
            f"{path}: -o names the file of records, so it cannot be a {record_suffix(path)}. "
            "Use .jsonl, .jsonl.gz, .json, .csv or .tsv; other files go under --out-dir."
        )
    if path.is_dir():
        raise PsError(f"{path} is a folder. -o names the file of records, such as {path / 'out.jsonl'}.")
    return _FORMAT_OF_SUFFIX.get(record_suffix(path))


def save_records(records: Iterable[Record], path: Path) -> None:
    """Write a file of records, whole or not at all, with paths relative to it."""
    kind = format_of(path) or "jsonl"
    with open_output(path) as file:
        write_records((relative_to(record, path.parent) for record in records), file, kind)


@contextmanager
def open_output(path: Path) -> Iterator[TextIO]:
    with atomic_file(path) as file:
        # No name or time in the gzip header, so that equal records give equal files.
        packed = gzip.GzipFile("", "wb", 6, file, mtime=0) if path.suffix.lower() == ".gz" else None
        text = io.TextIOWrapper(packed or file, encoding="utf-8", errors="backslashreplace", newline="")
        try:
            yield text
        finally:
            text.detach()
            if packed:
                packed.close()


def write_records(records: Iterable[Record], file: TextIO, kind: str, fields: Sequence[str] = ()) -> None:
    """Write records as `jsonl`, `json`, `csv` or `tsv`, keeping only `fields` if any are named."""
    if fields:
        records = ({name: lookup(record, name) for name in fields} for record in records)
    if kind == "jsonl":
        for record in records:
            file.write(json.dumps(record, allow_nan=False) + "\n")
            file.flush()
    elif kind == "json":
        file.write("[")
        for index, record in enumerate(records):
            file.write((",\n" if index else "\n") + json.dumps(record, allow_nan=False))
        file.write("\n]\n")
    else:
        _write_sheet(records, file, "\t" if kind == "tsv" else ",")


def _write_sheet(records: Iterable[Record], file: TextIO, separator: str) -> None:
    # The last record may bring a new column, so rows wait on disk until the header is known.
    columns: dict[str, None] = {}
    with tempfile.TemporaryFile("w+", encoding="ascii") as waiting:
        for record in records:
            columns.update(dict.fromkeys(record))
            waiting.write(json.dumps(record) + "\n")
        if not columns:
            return
        waiting.seek(0)
        rows = csv.writer(file, delimiter=separator)
        rows.writerow(to_cell("", name) for name in columns)
        for record in map(json.loads, waiting):
            rows.writerow(to_cell(name, record.get(name)) for name in columns)
