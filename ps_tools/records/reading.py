"""Streams of records from files, folders and stdin."""

import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from ps_tools.errors import PaperError, PsError
from ps_tools.records import spreadsheet
from ps_tools.records.fields import ReadRecord, Record, fail
from ps_tools.records.paper_files import is_paper, is_source, paper_id, papers_in
from ps_tools.records.paths import absolute, make_absolute

MAX_LINE_BYTES = 64 * 2**20
MAX_TEXT_BYTES = 5 * 2**20
MAX_NESTING = 100

RECORD_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", "")
_SAVE_AS_UTF8 = "is not UTF-8 text; save it as UTF-8 (in a spreadsheet, 'CSV UTF-8')"


@dataclass(frozen=True)
class Reader:
    """Reads records. `Reader().read(["papers.csv", "draft.pdf"])` yields them in order."""

    papers: bool = True
    """Whether PDF, markdown, text and LaTeX files, and folders of them, are accepted."""
    strict: bool = False
    """Whether an unreadable line stops the reading. Otherwise it becomes a failed record."""
    root: Path = Path()
    """What paths on stdin are relative to."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """Field names mapped to the names that the input uses for them."""
    lenient_columns: bool = False
    """Whether a spreadsheet may lack a mapped column, because the mapping is shared with other files."""
    expected: Sequence[str] = ()
    """Fields beyond the standard ones, which a spreadsheet may spell in another letter case."""

    def read(self, inputs: Iterable[str | Path]) -> Iterator[Record]:
        """Check every input's name at once, then read them lazily. `-` is stdin."""
        names = self.expand(inputs)
        return (record for name in names for record in self._read_one(name))

    def expand(self, inputs: Iterable[str | Path]) -> list[str]:
        """The files that the inputs stand for."""
        names: list[str] = []
        for name in map(str, inputs):
            path = Path(name)
            if name == "-":
                names.append(name)
            elif path.is_dir() or is_paper(name):
                if not self.papers:
                    raise PsError(f"{name}: this command reads records, not papers. Run ps-score on it first.")
                names.extend(papers_in(name) if path.is_dir() else [name])
            elif not path.exists():
                raise PsError(f"{name}: no such file or folder.")
            elif record_suffix(path) not in RECORD_SUFFIXES:
                kinds = ".jsonl, .jsonl.gz, .json, .csv or .tsv" + self.papers * ", or as .pdf, .md, .txt or .tex"
                raise PsError(f"{name}: cannot read {path.suffix} files. Save it as {kinds}.")
            else:
                names.append(name)
        return names

    def _read_one(self, name: str) -> Iterator[Record]:
        if is_paper(name):
            yield _paper_record(name)
            return
        label = "stdin" if name == "-" else name
        root = self.root if name == "-" else Path(name).parent
        try:
            with _open(name) as file:
                for number, parsed in self._parse(file, label, record_suffix(Path(name))):
                    yield self._finish(parsed, f"{label}:{number}", root)
        except UnicodeDecodeError:
            raise PsError(f"{label} {_SAVE_AS_UTF8}.") from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise PsError(f"{label} is not a whole gzip file ({error}). Copy it again.") from None

    def _parse(self, file: IO[bytes], label: str, suffix: str) -> Iterator[tuple[int, Record | str]]:
        if suffix in (".csv", ".tsv"):
            lines = io.TextIOWrapper(file, encoding="utf-8-sig", newline="")
            return spreadsheet.read_rows(lines, label, self.columns, self.expected, self.lenient_columns)
        parsed = _json_document(file, label) if suffix == ".json" else _json_lines(file, label)
        return self._from_json(parsed, label)

    def _from_json(self, values: Iterable[tuple[int, object]], label: str) -> Iterator[tuple[int, Record | str]]:
        unmapped = set(self.columns.values())
        good = bad = 0
        for number, value in values:
            if isinstance(value, dict):
                unmapped -= value.keys()
            good, bad = good + isinstance(value, dict), bad + (not isinstance(value, dict))
            if bad > 2 and not good:
                raise PsError(f"{label} is not JSONL. Give a paper or a spreadsheet as a file, with its own suffix.")
            yield number, self._as_record(value)
        if good and unmapped and not self.lenient_columns:
            raise PsError(f"{label}: --map names {min(unmapped)!r}, which no record has.")

    def _as_record(self, value: object) -> Record | str:
        if isinstance(value, PsError):
            return str(value)
        if not isinstance(value, dict):
            return "a record must be a JSON object, one a line; an array of them belongs in a .json file"
        if _too_deep(value):
            return f"nested more than {MAX_NESTING} levels deep"
        renamed = {name: value.pop(key) for name, key in self.columns.items() if key in value}
        return value | renamed

    def _finish(self, parsed: Record | str, origin: str, root: Path) -> Record:
        if isinstance(parsed, str):
            if self.strict:
                raise PsError(f"{origin}: {parsed}.")
            return fail({"id": origin}, "read", PaperError("unreadable_line", parsed))
        record = ReadRecord(parsed)
        record.origin = origin
        if isinstance(record.get("id"), int | float):
            record["id"] = str(record["id"]).removesuffix(".0")
        elif record.get("id") is None and isinstance(record.get("pdf"), str):
            record["id"] = record["pdf"].rpartition(".")[0] if is_paper(record["pdf"]) else record["pdf"]
        make_absolute(record, root)
        return record


def record_suffix(path: Path) -> str:
    """The suffix that tells a file's format, looking past `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _paper_record(name: str) -> Record:
    record: Record = {"id": paper_id(name)}
    if is_source(name):
        return record | {"source": absolute(name)}
    if name.lower().endswith(".pdf"):
        return record | {"pdf": absolute(name)}
    try:
        if Path(name).stat().st_size > MAX_TEXT_BYTES:
            error = PaperError("too_large", f"{name} is over {MAX_TEXT_BYTES >> 20} MB; give the paper alone")
        elif (text := Path(name).read_text(encoding="utf-8-sig")).strip():
            return record | {"text": text}
        else:
            error = PaperError("empty", f"{name} is empty; save or download it again")
    except UnicodeDecodeError:
        error = PaperError("not_utf8", f"{name} is not UTF-8 text; save it as UTF-8")
    except OSError as cause:
        error = PaperError("missing_file", f"cannot read {name} ({cause.strerror}); check the path")
    return fail(record, "read", error)


def _open(name: str) -> IO[bytes]:
    if name == "-":
        # A reader of our own: Python aborts at exit if a thread is still waiting on sys.stdin's.
        return open(sys.stdin.fileno(), "rb", closefd=False)
    if name.lower().endswith(".gz"):
        return io.BufferedReader(gzip.GzipFile(name))
    return Path(name).open("rb")


def _finite_or_none(number: str) -> float | None:
    value = float(number)
    return value if abs(value) < float("inf") else None


# Python and pandas write NaN for a missing number. It is not JSON, so it is read as null.
_DECODER = json.JSONDecoder(parse_constant=lambda _: None, parse_float=_finite_or_none)
_BETWEEN_VALUES = re.compile(r"[\s,]*")


def _json_lines(file: IO[bytes], label: str) -> Iterator[tuple[int, object]]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
        if len(line) > MAX_LINE_BYTES:
            raise PsError(f"{label}:{number}: a line is over {MAX_LINE_BYTES >> 20} MB. Is this JSONL?")
        if number == 1 and line.startswith(b"%PDF"):
            raise PsError(f"{label} holds a PDF. Give it as an argument, with a name that ends in .pdf.")
        try:
            if text := line.decode("utf-8-sig").strip():
                yield number, _DECODER.decode(text)
        except UnicodeDecodeError:
            if number == 1:
                raise
            yield number, PsError(f"this line {_SAVE_AS_UTF8}")
        except (ValueError, RecursionError) as error:
            yield number, PsError(f"not valid JSON ({_why(error)}); JSONL holds one whole object a line")


def _json_document(file: IO[bytes], label: str) -> Iterator[tuple[int, object]]:
    """The values of an array, or values that follow one another, each with the line where it starts."""
    text = file.read().decode("utf-8-sig").rstrip()
    position, end = 0, len(text)
    if text.lstrip().startswith("["):
        if not text.endswith("]"):
            raise PsError(f"{label}: the array has no closing bracket. The file may be cut short.")
        position, end = text.index("[") + 1, end - 1
    number, counted = 1, 0
    while (gap := _BETWEEN_VALUES.match(text, position)) and (start := gap.end()) < end:
        number += text.count("\n", counted, start)
        counted = start
        try:
            value, position = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            line = getattr(error, "lineno", number)
            raise PsError(f"{label}:{line}: not valid JSON ({_why(error)}).") from None
        yield number, value


def _why(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg.removesuffix(' at')} at column {error.colno}"
    return "nested too deeply" if isinstance(error, RecursionError) else "a number is too long"


def _too_deep(record: Record) -> bool:
    level: list[object] = [record]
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
