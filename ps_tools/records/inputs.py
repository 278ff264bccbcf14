"""The input of the public functions: a path, paths, dicts or a DataFrame, read as a stream of records."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import replace
from itertools import chain, groupby
from pathlib import Path
from typing import Annotated, Any

from ps_tools.errors import ArgumentError
from ps_tools.options.declaring import checked, operand
from ps_tools.options.shared import ROOT_HELP, Input
from ps_tools.records.fields import KNOWN_FIELDS, Record, with_warnings, year_of
from ps_tools.records.joining import TRUTH_FIELDS, JoinedPapers
from ps_tools.records.paper_files import is_paper
from ps_tools.records.people import CONTACTS, names_of, with_people
from ps_tools.records.plain import plain_record
from ps_tools.records.reading import Reader
from ps_tools.records.reporting import log_new_problems
from ps_tools.records.results import Records
from ps_tools.records.sheets.header import KnownHeaders

_HEADER_FIELDS = ("id", "title", "abstract", "tldr", "text", "pdf", "authors", "decision", "rating", "year", "venue")
_MAX_SPACES_IN_PATH = 25


class Files(Records):
    """Records in files, which each function reads anew with the columns that it needs."""

    def __init__(self, names: Sequence[str], reader: Reader) -> None:
        self.names = names
        self.reader = reader
        super().__init__(self._read())

    def _read(self) -> Iterator[Record]:
        yield from log_new_problems(read_input(self))


@checked
def read(
    source: Annotated[Input, operand("A path, paths, dicts or a DataFrame.")],
    *,
    map: Annotated[
        Mapping[str, str] | None, operand('The column to read each field from, as in `{"id": "Reference"}`.')
    ] = None,
    root: Annotated[str | Path | None, operand(ROOT_HELP)] = None,
) -> Records:
    """Read records from files or from memory. Other functions read their input alike, so this is needed only for its options."""
    reader = Reader(columns=map or {}, root=Path(root) if root else None, remembers=True)
    if names := file_names(source):
        reader.expand(names)
        return Files(names, reader)
    records = Records(list(log_new_problems(_read_in_memory(source, reader))))
    records.index = getattr(source, "index", None) if _is_frame(source) else None
    return records


def file_names(source: Input) -> Sequence[str]:
    """Return the input's file names, or an empty list unless it consists of files alone."""
    if isinstance(source, Files):
        return source.names
    items: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    return list(map(_file_name, items)) if all(map(_is_path, items)) else []


def reader_of(source: Input, **options: Any) -> Reader:
    """Return the input's `Reader`, or a default one, with these options changed."""
    return replace(source.reader if isinstance(source, Files) else Reader(), remembers=True, **options)


def read_input(source: Input, **options: Any) -> Iterator[Record]:
    """Read the input as copies of its records, without NaN. `options` are those of `Reader`."""
    reader = reader_of(source, **options)
    names = file_names(source)
    return reader.read(names) if names or isinstance(source, Files) else _read_in_memory(source, reader)


def read_papers(source: Input) -> Iterator[Record]:
    """Read records for work on the papers themselves. A sheet's rows that failed earlier are tried again."""
    records = read_input(source, retries=True)
    if not (people := _people_of_repeated_ids(source)):
        return _with_input_warnings(records)
    return _with_input_warnings(with_people(record, people.get(str(record.get("id")), ())) for record in records)


def _people_of_repeated_ids(source: Input) -> dict[str, list[str]]:
    """Gather the people of each paper that has several records. Skip an input that cannot be read twice."""
    reader = replace(reader_of(source), remembers=False)
    if names := file_names(source):
        records = reader.read(name for name in names if os.path.isfile(name) and not is_paper(name))  # noqa: PTH113
    else:
        records = _read_in_memory(source if _is_frame(source) or isinstance(source, list) else [], reader)
    seen = [{"id": str(record["id"]), CONTACTS: names_of(record)} for record in records if "id" in record]
    counts = Counter(record["id"] for record in seen)
    joined = JoinedPapers(record for record in seen if counts[record["id"]] > 1)
    return {name: names_of(paper) for name, paper in joined.by_id.items()}


def _with_input_warnings(records: Iterable[Record]) -> Iterator[Record]:
    """Yield the records, with a warning on each that has a repeated id or an unreadable year."""
    seen: set[str] = set()
    for record in records:
        if record.get("id") is not None and str(record["id"]) in seen:
            record = with_warnings(record, ["this id comes twice; give each paper an id of its own"])
        if str(record.get("year") or "").strip() and year_of(record) is None:
            record = with_warnings(record, [f"{str(record['year'])[:20]!r} is no `year`; write it as in 2024"])
        seen.add(str(record.get("id")))
        yield record


def read_secondary(source: Input, expected: Sequence[str] = ()) -> Iterator[Record]:
    """Read a second input, such as labels, which may lack the columns that are mapped for the first."""
    parts = [read_input(part, strict=True, expected=expected, lenient_columns=True) for part in as_inputs(source)]
    return chain.from_iterable(parts)


def read_joined(source: Input, facts: Sequence[str] = (), extras: Sequence[str] = ()) -> JoinedPapers:
    """Read secondary inputs, and merge them into one record for each id. See `JoinedPapers` for the arguments."""
    expected = [name for name in (*facts, *extras) if name not in KNOWN_FIELDS]
    return JoinedPapers(read_secondary(source, expected), facts, extras)


def with_labels(
    records: Iterable[Record], labels: Input | None, carried: Sequence[str] = (), *, people: bool = False
) -> Iterator[Record]:
    """Add to each record the decision, rating, year, venue and `carried` fields that `labels` has for its id.

    With `people`, add the paper's authors and contacts too.
    """
    if labels is not None:
        joined = read_joined(labels, (*TRUTH_FIELDS, *carried), ["citations", "ratings"])
        records = joined.add_to(records, "labels", people=people)
    yield from records


def read_labelled(
    source: Input, labels: Input | None, expected: Sequence[str] = (), carried: Sequence[str] = (), papers: bool = True
) -> Iterator[Record]:
    """Read records for fitting or measuring, joined with their `labels`. An unreadable line raises `PsError`."""
    records = read_input(source, papers=papers, strict=True, expected=expected, lenient_columns=labels is not None)
    return with_labels(records, labels, carried, people=papers)


def as_inputs(source: Input) -> list[Input]:
    """Return a list of the inputs in an argument that takes one or several. A list of dicts is one input."""
    is_list = isinstance(source, list | tuple) and not any(isinstance(item, Mapping) for item in source)
    return list(source) if is_list else [source]  # type: ignore[arg-type]


def count_of(source: Input) -> int | None:
    """Return the number of papers in the input, or None if it would have to be read to tell."""
    if names := file_names(source):
        files = Reader().expand(names)
        return len(files) if all(map(is_paper, files)) else None
    is_rows = _is_frame(source) or (isinstance(source, list) and all(isinstance(item, Mapping) for item in source))
    return len(source) if is_rows and isinstance(source, Sized) else None


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _file_name(path: str | os.PathLike[str]) -> str:
    name = os.fspath(path)
    if ("\n" in name or name.count(" ") > _MAX_SPACES_IN_PATH) and not os.path.lexists(name):
        raise ArgumentError(
            f'a string is read as a path, and {name[:40]!r}… is none. Give a text as {{"abstract": text}}.'
        )
    return os.path.expanduser(name)  # noqa: PTH111


def _is_frame(value: object) -> bool:
    return hasattr(value, "columns") and hasattr(value, "itertuples")


def _is_an_input(value: object) -> bool:
    """Return whether an item of a list is a whole input (a path, a DataFrame or a result), and not one record."""
    return _is_path(value) or _is_frame(value) or isinstance(value, Records)


def _read_in_memory(source: Any, reader: Reader) -> Iterator[Record]:
    if _is_frame(source):
        source = _frame_rows(source, reader)
    elif hasattr(source, "to_frame"):
        raise ArgumentError("a Series may be a row or a column. Give a DataFrame, or row.to_dict().")
    elif isinstance(source, Mapping):
        source = [source]
    elif not isinstance(source, Iterable) or isinstance(source, bytes):
        raise ArgumentError(f"give a path, paths, dicts or a DataFrame, and not {type(source).__name__}.")
    for are_inputs, items in groupby(enumerate(source, 1), lambda item: _is_an_input(item[1])):
        if are_inputs:
            for _, nested in items:
                yield from reader.read([_file_name(nested)]) if _is_path(nested) else _read_in_memory(nested, reader)
        else:
            yield from reader.take((number, _as_record(number, item)) for number, item in items)


def _frame_rows(frame: Any, reader: Reader) -> Iterator[Record]:
    """Yield a DataFrame's rows as dicts. A column with a known alias, such as Paper ID, also gives that field."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    headers = list(map(str, frame.columns))
    if len(set(headers)) < len(headers):
        raise ArgumentError(f"two columns are named {max(headers, key=headers.count)!r}. Rename one.")
    known_headers = KnownHeaders()
    columns: dict[str, str] = {}
    for name, header in sorted((name, header) for header in headers if (name := known_headers.name_of(header))):
        if name.field in _HEADER_FIELDS and name.field not in (*headers, *reader.columns):
            columns.setdefault(name.field, header)
    for cells, absent in zip(frame.itertuples(index=False, name=None), frame.isna().to_numpy(), strict=True):
        row = {header: cell for header, cell, is_absent in zip(headers, cells, absent, strict=True) if not is_absent}
        yield row | {field: row[header] for field, header in columns.items() if header in row}


def _as_record(number: int, item: Any) -> Record:
    if not hasattr(item, "keys"):
        raise ArgumentError(f"item {number} of the input is of the type {type(item).__name__}. Give dicts or paths.")
    return plain_record(dict(item))
