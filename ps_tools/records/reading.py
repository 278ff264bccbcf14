"""Streams of records from files, folders and stdin."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from ps_tools.errors import PaperError, PsError, arg
from ps_tools.extras import require_extra
from ps_tools.progress import alert
from ps_tools.records.fields import (
    AS_READ,
    KNOWN_FIELDS,
    SHEET_ROW,
    Parsed,
    Record,
    fail,
    has_failed,
    listed,
    mistyped,
    rename_user_fields,
)
from ps_tools.records.identity import normal_id
from ps_tools.records.json_files import read_json, read_json_lines
from ps_tools.records.paper_files import is_paper, is_source, paper_id, papers_in
from ps_tools.records.paths import NamedPdfs, absolute, make_absolute
from ps_tools.records.plain import plain_record
from ps_tools.records.sheets import to_records as sheets
from ps_tools.records.sheets.cells import is_row
from ps_tools.records.sheets.header import KnownHeaders
from ps_tools.records.text import Decoder, composed

MAX_TEXT_BYTES = 5 * 2**20
_MAX_LEADING_BAD_LINES = 2
RECORD_SUFFIXES = (".jsonl", ".ndjson", ".json", ".parquet", *sheets.SUFFIXES, "")
_STRAYS_NAMED = 10


@dataclass(frozen=True)
class Reader:
    """Reads records. `Reader().read(["papers.csv", "draft.pdf"])` yields them in order."""

    papers: bool = True
    """Whether PDF, markdown, text and LaTeX files, and folders of them, are accepted."""
    strict: bool = False
    """Whether an unreadable line stops the reading. Otherwise it becomes a failed record."""
    root: Path | None = None
    """The folder that holds the files which records name. By default that of the input, or the working folder."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """Field names mapped to the names that the input uses for them."""
    lenient_columns: bool = False
    """Whether a spreadsheet may lack a mapped column, because the mapping is shared with other files."""
    expected: Sequence[str] = ()
    """Fields beyond the standard ones, which a spreadsheet may spell in another letter case."""
    retries: bool = False
    """Whether a sheet's papers will be read again, so that an earlier run's failures and titles do not count."""
    remembers: bool = False
    """Whether each record gets an `AS_READ` for messages, and the columns used of a sheet are logged."""

    def __post_init__(self) -> None:
        for name in self.columns.keys() - KNOWN_FIELDS:
            if meant := mistyped(name.lower(), KNOWN_FIELDS):
                raise PsError(f"{arg('map')} names the field {name!r}, which nothing reads. Did you mean {meant}?")

    def read(self, inputs: Iterable[str | Path]) -> Iterator[Record]:
        """Check every input's name at once, then read them lazily. `-` is stdin."""
        return self._read_all(self.expand(inputs))

    def _read_all(self, names: Sequence[str]) -> Iterator[Record]:
        for name in names:
            yield from self._read_one(name)
        if self.remembers and self.root and (strays := self._named_pdfs.strays()):
            alert(f"no row has {len(strays):,} of the PDFs in {self.root}: {', '.join(strays[:_STRAYS_NAMED])}")

    def take(self, numbered: Iterable[tuple[int, Record]]) -> Iterator[Record]:
        """Yield numbered records from memory, mapped and normalized like those of a file."""
        for parsed in self._from_json((Parsed(number, record) for number, record in numbered), "the input"):
            yield self._finish(parsed, f"record {parsed.place}", Path())

    def expand(self, inputs: Iterable[str | Path]) -> list[str]:
        """Return the files that the inputs stand for, with folders expanded.

        Raise `PsError` for a missing or unknown one.
        """
        names: list[str] = []
        for name in map(str, inputs):
            path = Path(name)
            if name == "-":
                names.append(name)
            elif path.is_dir() or is_paper(name):
                if not self.papers and path.exists():
                    raise PsError(f"{name}: this command reads records, not papers. Run ps-score on it first.")
                if not self.papers:
                    raise PsError(f"{name}: no such file or folder.")
                names.extend(papers_in(name) if path.is_dir() else [name])
            elif not path.exists():
                raise PsError(f"{name}: no such file or folder.")
            elif record_suffix(path) not in RECORD_SUFFIXES:
                kinds = ".jsonl, .jsonl.gz, .json, .csv, .tsv or .xlsx"
                if self.papers:
                    kinds += ", or as .pdf, .md, .txt or .tex"
                raise PsError(f"{name}: cannot read {path.suffix} files. Save it as {kinds}.")
            else:
                names.append(name)
        return names

    def read_file(self, path: Path, named_like: Path | None = None) -> Iterator[Record]:
        """Read a file of records, in the format that its name or that of `named_like` gives."""
        name = str(named_like or path)
        label, folder = "stdin" if name == "-" else name, Path(name).parent
        suffix = record_suffix(Path(name))
        with open_input(str(path), is_packed=name.lower().endswith(".gz")) as file:
            if suffix in sheets.SUFFIXES:
                found = self._sheet_reader(name).read(file, suffix)
            elif suffix == ".parquet":
                found = self._from_json(_read_parquet(file, label), label)
            else:
                read = read_json if suffix == ".json" else read_json_lines
                found = self._from_json(read(file, self._decoder(label), self.columns.get("id", "id")), label)
            for parsed in found:
                yield self._finish(parsed, f"{label}:{parsed.place}", folder)

    def unread_parts(self, path: Path) -> str:
        """Describe what a file may hold beside its records, or return "" if it holds nothing else."""
        if (suffix := record_suffix(path)) not in sheets.SUFFIXES:
            return ""
        with open_input(str(path)) as file:
            return self._sheet_reader(str(path)).unread_parts(file, suffix)

    def _decoder(self, name: str) -> Decoder:
        return Decoder(name, is_quiet=not self.remembers)

    def _sheet_reader(self, name: str) -> sheets.SheetReader:
        vocabulary = KnownHeaders(self.columns, self.expected)
        return sheets.SheetReader(
            name, self.root or Path(name).parent, vocabulary, self.lenient_columns, self.retries, self.remembers
        )

    def _read_one(self, name: str) -> Iterable[Record]:
        return [_paper_record(self._decoder(name))] if is_paper(name) else self.read_file(Path(name))

    def _from_json(self, values: Iterable[Parsed], label: str) -> Iterator[Parsed]:
        """Apply the column mapping to parsed JSON, and rename the user's fields that clash with ours."""
        unmapped = set(self.columns.values())
        good = bad = 0
        for place, record, problem in values:
            if problem:
                bad += 1
            else:
                good += 1
            if bad > _MAX_LEADING_BAD_LINES and not good:
                raise PsError(f"{label} is not JSONL. Give a paper or a spreadsheet as a file, with its own suffix.")
            unmapped -= record.keys()
            renamed = {name: record.pop(key) for name, key in self.columns.items() if key in record}
            # Our errors are objects. A number or a word under that name is the user's own measurement.
            clashing = ["error"] if record.get("error") and not isinstance(record["error"], dict) else []
            if SHEET_ROW in record and not is_row(record[SHEET_ROW]):
                clashing.append(SHEET_ROW)
            yield Parsed(place, (rename_user_fields(record, clashing) if clashing else record) | renamed, problem)
        if good and unmapped and not self.lenient_columns:
            raise PsError(f"{label}: {arg('map')} names {min(unmapped)!r}, which no record has.")

    def _finish(self, parsed: Parsed, origin: str, folder: Path) -> Record:
        """Return a line of an input in `folder` as a record with an id and absolute paths, or as a failed record."""
        if parsed.problem:
            if self.strict:
                raise PsError(f"{origin}: {parsed.problem}.")
            return fail({"id": origin} | parsed.record, "read", PaperError("unreadable_line", parsed.problem))
        record = parsed.record
        if self.remembers and not isinstance(record.get(AS_READ), dict):
            record[AS_READ] = {"place": origin, "failed": has_failed(record), "warnings": listed(record, "warnings")}
        if record.get("id") is None and record.get("corpusid") is not None:  # Semantic Scholar's, as in LitSearch
            record["id"] = record["corpusid"]
        if record.get("id") is None and isinstance(record.get("pdf"), str):
            record["id"] = record["pdf"].rpartition(".")[0] if is_paper(record["pdf"]) else record["pdf"]
        _normalize(record)
        make_absolute(record, [self.root, folder] if self.root else [folder])
        if self.root and self.papers:
            if pdf := self._named_pdfs.pdf_for(record):
                record["pdf"] = pdf
            self._named_pdfs.claim(record)
        return record

    @cached_property
    def _named_pdfs(self) -> NamedPdfs:
        return NamedPdfs(self.root or Path())


def _normalize(record: Record) -> None:
    """Normalize a record's ids and text in place. Fields that are marked as anonymized stay as they are."""
    if isinstance(record.get("id"), str | int | float):
        record["id"] = normal_id(record["id"])
    for name in ("ranking", "shown"):
        if isinstance(ids := record.get(name), list):
            record[name] = [normal_id(item) if isinstance(item, str) else item for item in ids]
    if isinstance(titles := record.get("titles"), dict):
        record["titles"] = {normal_id(name): title for name, title in titles.items()}
    for name in ("title", "abstract", "tldr", "text"):
        if isinstance(text := record.get(name), str) and name not in listed(record, "anonymized"):
            record[name] = composed(text)


def record_suffix(path: Path) -> str:
    """Return the suffix that tells a file's format, ignoring `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _paper_record(decode: Decoder) -> Record:
    """Return the record of the paper file that the decoder is named for."""
    name = decode.name
    record: Record = {"id": normal_id(paper_id(name))}
    if is_source(name):
        return record | {"source": absolute(name)}
    if name.lower().endswith(".pdf"):
        return record | {"pdf": absolute(name)}
    try:
        if Path(name).stat().st_size > MAX_TEXT_BYTES:
            raise PaperError("too_large", f"{name} is over {MAX_TEXT_BYTES >> 20} MB", "give the paper alone")
        text = composed(decode(Path(name).read_bytes())).replace("\r\n", "\n").replace("\r", "\n")
        if not text.strip():
            raise PaperError("empty", f"{name} is empty", "save or download it again")
        if text.count("\0") > len(text) / 100:
            raise PaperError("not_utf8", f"{name} is not text", "save it as UTF-8")
    except PaperError as error:
        return fail(record, "read", error)
    except OSError as cause:
        return fail(
            record, "read", PaperError("missing_file", f"cannot read {name} ({cause.strerror})", "check the path")
        )
    return record | {"text": text}


@contextmanager
def open_input(name: str, is_packed: bool = False) -> Iterator[io.BufferedReader]:
    """Open a file for reading bytes, and unzip it if `is_packed` or its name ends in .gz. `-` is stdin."""
    if name == "-":
        # A reader of our own: Python aborts at exit if a thread is still waiting on sys.stdin's.
        file = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
    elif is_packed or name.lower().endswith(".gz"):
        file = io.BufferedReader(gzip.GzipFile(name))
    else:
        file = Path(name).open("rb")  # noqa: SIM115
    try:
        with file:
            yield file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise PsError(f"{name} is not a whole gzip file ({error}). Copy it again.") from None


def _read_parquet(file: BinaryIO, label: str) -> Iterator[Parsed]:
    """Parse the rows of a Parquet file, in which the hub keeps datasets such as LitSearch."""
    require_extra("parquet", f"reading {label}")
    import pyarrow
    from pyarrow import parquet

    try:
        batches = parquet.ParquetFile(file).iter_batches(batch_size=64)
        for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
            yield Parsed(number, plain_record(row))
    except (pyarrow.ArrowException, OSError) as error:
        raise PsError(f"{label} is not a whole Parquet file ({str(error)[:120]}). Download it again.") from None
