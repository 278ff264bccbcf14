"""Records as JSONL, JSON, CSV, TSV and Excel workbooks."""

import gzip
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from ps_tools.errors import PsError, arg
from ps_tools.records.fields import MODEL_OPINION_FIELDS, OUR_PREFIX, Record, has_failed, listed, lookup, mistyped
from ps_tools.records.labels import is_flagged
from ps_tools.records.paths import relative_to
from ps_tools.records.reading import record_suffix
from ps_tools.records.replacing import replacing, unless_all_failed
from ps_tools.records.sheets.from_records import write_delimited, write_excel
from ps_tools.records.warning_codes import WarningCode, only_warnings

_FORMAT_OF_SUFFIX = {
    **{".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json"},
    **{".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".xlsx": "xlsx"},
}
_NOT_FOR_RECORDS = (
    ".pdf",
    ".md",
    ".markdown",
    ".tex",
    ".xls",
    ".xlsm",
    ".xlsb",
    ".ods",
    ".gguf",
    ".zip",
    ".docx",
    ".parquet",
    ".pkl",
)


def format_of(path: Path) -> str | None:
    """Return the format that a file's suffix asks for, or None. Raise `PsError` for a name that records cannot have."""
    if record_suffix(path) in _NOT_FOR_RECORDS or path.name.lower().endswith(".xlsx.gz"):
        raise PsError(
            f"{path} is to hold records, so it cannot be a {path.suffix}. "
            f"Use .jsonl, .jsonl.gz, .json, .csv, .tsv or .xlsx; other files go under {arg('out_dir')}."
        )
    if meant := mistyped(record_suffix(path), _FORMAT_OF_SUFFIX):
        raise PsError(f"{path} ends in {record_suffix(path)}, which is no format. Did you mean {meant}?")
    if path.is_dir():
        raise PsError(f"{path} is a folder. Name a file for the records, such as {path / 'out.jsonl'}.")
    return _FORMAT_OF_SUFFIX.get(record_suffix(path))


def save_records(
    records: Iterable[Record], path: Path, kind: str | None = None, fields: Sequence[str] = (), *, single: bool = False
) -> None:
    """Write a file of records, whole or not at all, with paths relative to it. `kind` is by default its suffix's.

    If none of the records is good, a file that has good ones stays as it is. A `single` record is saved in a .json file
    as that object, and not as an array of one.
    """
    kind = kind or format_of(path) or "jsonl"
    if single and kind == "json":
        kind = "jsonl"
    records = _only_fields((relative_to(record, path.parent) for record in unless_all_failed(records, path)), fields)
    if kind == "xlsx":
        with replacing(path) as file:
            write_excel(records, file, every_field=bool(fields))
        return
    with open_output(path) as text:
        write_records(records, text, kind, is_file=path.is_file() or not path.exists())


@contextmanager
def open_output(path: Path) -> Iterator[TextIO]:
    """Open a text file that atomically replaces `path`, gzipped if its name ends in .gz."""
    with replacing(path) as file:
        # No name or time in the gzip header, so that equal records give equal files.
        packed = gzip.GzipFile("", "wb", 6, file, mtime=0) if path.suffix.lower() == ".gz" else None
        text = io.TextIOWrapper(packed or file, encoding="utf-8", errors="backslashreplace", newline="")
        try:
            yield text
        finally:
            text.detach()
            if packed:
                packed.close()


def write_records(
    records: Iterable[Record], file: TextIO, kind: str, fields: Sequence[str] = (), *, is_file: bool = False
) -> None:
    """Write records as `jsonl`, `json`, `csv` or `tsv`, keeping only `fields` if any are named."""
    records = _only_fields(records, fields)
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
        write_delimited(records, file, kind, is_file=is_file)


def _only_fields(records: Iterable[Record], fields: Sequence[str]) -> Iterable[Record]:
    """Keep the named fields, or all of them if none is named."""
    return _selected(records, fields) if fields else records


def _selected(records: Iterable[Record], fields: Sequence[str]) -> Iterator[Record]:
    names = {name.removeprefix(OUR_PREFIX).lower() for name in fields}
    for record in records:
        chosen = {name: lookup(record, name) for name in fields}
        if "in_training" in chosen and record.get("model_fingerprint"):
            chosen["in_training"] = is_flagged(record, "in_training")  # an empty cell would read as unknown
        yield chosen | {name: value for name, value in _qualifiers(record, names).items() if name not in chosen}


def _qualifiers(record: Record, names: set[str]) -> Record:
    """Return the fields that must go with the chosen ones, such as `in_training`, or a later command would misread them."""
    qualifiers: Record = {}
    if not names.isdisjoint(MODEL_OPINION_FIELDS):
        qualifiers["error"] = has_failed(record) and record["error"]
        qualifiers["in_training"] = is_flagged(record, "in_training")
        qualifiers["warnings"] = only_warnings(listed(record, "warnings"), WarningCode.DOUBT, WarningCode.LEAKING)
        qualifiers["model_fingerprint"] = "model" in names and record.get("model_fingerprint")
    if not names.isdisjoint(("log_odds", "p_accept")):
        qualifiers["training_rate"] = record.get("training_rate")
    if "decision" in names:
        qualifiers["implied_reject"] = is_flagged(record, "implied_reject")
    return {name: value for name, value in qualifiers.items() if value}
