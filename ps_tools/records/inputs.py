"""The one way in for the front door's functions: a path, paths, dicts or a DataFrame, as a stream of records."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import replace
from itertools import chain, groupby
from pathlib import Path
from typing import Annotated, Any

from ps_tools.errors import ArgumentError
from ps_tools.options.declaring import checked, operand
from ps_tools.options.shared import Input
from ps_tools.records.fields import KNOWN_FIELDS, Record, with_warnings, year_of
from ps_tools.records.joining import TRUTH_FIELDS, JoinedPapers
from ps_tools.records.paper_files import is_paper
from ps_tools.records.people import CONTACTS, names_of, with_people
from ps_tools.records.plain import plain_record
from ps_tools.records.reading import Reader
from ps_tools.records.reporting import reported
from ps_tools.records.results import Records
from ps_tools.records.sheets.header import KnownHeaders

_FROM_HEADERS = ("id", "title", "abstract", "tldr", "text", "pdf", "authors", "decision", "rating", "year", "venue")
_MOST_SPACES = 25


class Files(Records):
    """Records in files, which each function reads anew with the columns that it needs."""

    def __init__(self, names: Sequence[str], reader: Reader) -> None:
        self.names = names
        self.reader = reader
        super().__init__(self._read())

    def _read(self) -> Iterator[Record]:
        yield from reported(read_input(self))


@checked
def read(
    source: Annotated[Input, operand("A path, paths, dicts or a DataFrame.")],
    *,
    map: Annotated[
        Mapping[str, str] | None, operand('The column to read each field from, as in `{"id": "Reference"}`.')
    ] = None,
    root: Annotated[str | Path, operand("The folder that paths in dicts or in a DataFrame are relative to.")] = ".",
) -> Records:
    """Read records from files or from memory. Other functions read their input alike, so this is needed only for its options."""
    reader = Reader(columns=map or {}, root=Path(root), remembers=True)
    if names := file_names(source):
        reader.expand(names)
        return Files(names, reader)
    records = Records(list(reported(_in_memory(source, reader))))
    records.index = getattr(source, "index", None) if _is_frame(source) else None
    return records


def file_names(given: Input) -> Sequence[str]:
    """Empty unless the input is files and nothing else."""
    if isinstance(given, Files):
        return given.names
    items: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
    return list(map(_file_name, items)) if all(map(_is_path, items)) else []


def reader_of(given: Input, **options: Any) -> Reader:
    return replace(given.reader if isinstance(given, Files) else Reader(), remembers=True, **options)


def read_input(given: Input, **options: Any) -> Iterator[Record]:
    """Copies of the records, without NaN. `options` are those of `Reader`."""
    reader = reader_of(given, **options)
    names = file_names(given)
    return reader.read(names) if names or isinstance(given, Files) else _in_memory(given, reader)


def read_papers(given: Input) -> Iterator[Record]:
    """Read records for work on the papers themselves, which tries a sheet's failed rows again."""
    records = read_input(given, retries=True)
    if not (people := _people_of_repeated_ids(given)):
        return _with_doubts(records)
    return _with_doubts(with_people(record, people.get(str(record.get("id")), ())) for record in records)


def _people_of_repeated_ids(given: Input) -> dict[str, list[str]]:
    """Gather the people of each paper that has several records, from an input that can be read twice."""
    reader = replace(reader_of(given), remembers=False)
    if names := file_names(given):
        records = reader.read(name for name in names if os.path.isfile(name) and not is_paper(name))  # noqa: PTH113
    else:
        records = _in_memory(given if _is_frame(given) or isinstance(given, list) else [], reader)
    seen = [{"id": str(record["id"]), CONTACTS: names_of(record)} for record in records if "id" in record]
    counts = Counter(record["id"] for record in seen)
    joined = JoinedPapers(record for record in seen if counts[record["id"]] > 1)
    return {name: names_of(paper) for name, paper in joined.by_id.items()}


def _with_doubts(records: Iterable[Record]) -> Iterator[Record]:
    seen: set[str] = set()
    for record in records:
        if record.get("id") is not None and str(record["id"]) in seen:
            record = with_warnings(record, ["this id comes twice; give each paper an id of its own"])
        if str(record.get("year") or "").strip() and year_of(record) is None:
            record = with_warnings(record, [f"{str(record['year'])[:20]!r} is no `year`; write it as in 2024"])
        seen.add(str(record.get("id")))
        yield record


def read_side(given: Input, expected: Sequence[str] = ()) -> Iterator[Record]:
    """Read a second input, such as labels, which may lack the columns that are mapped for the first."""
    parts = [read_input(each, strict=True, expected=expected, lenient_columns=True) for each in several(given)]
    return chain.from_iterable(parts)


def read_joined(given: Input, facts: Sequence[str] = (), extras: Sequence[str] = ()) -> JoinedPapers:
    """Read second inputs that say more of the papers, as one record for each id."""
    expected = [name for name in (*facts, *extras) if name not in KNOWN_FIELDS]
    return JoinedPapers(read_side(given, expected), facts, extras)


def with_labels(
    records: Iterable[Record], labels: Input | None, carried: Sequence[str] = (), *, people: bool = False
) -> Iterator[Record]:
    """Give records the truth and the `carried` fields that `labels` holds for their ids, and if asked the people."""
    if labels is not None:
        records = read_joined(labels, (*TRUTH_FIELDS, *carried), ["citations"]).add_to(records, "labels", people=people)
    yield from records


def read_labelled(
    given: Input, labels: Input | None, expected: Sequence[str] = (), carried: Sequence[str] = (), papers: bool = True
) -> Iterator[Record]:
    """Read records for work that fits or measures, with their `labels`. A bad line stops it."""
    records = read_input(given, papers=papers, strict=True, expected=expected, lenient_columns=labels is not None)
    return with_labels(records, labels, carried, people=papers)


def several(given: Input) -> list[Input]:
    """The inputs of an argument that takes one or a list of them."""
    is_list = isinstance(given, list | tuple) and not any(isinstance(item, Mapping) for item in given)
    return list(given) if is_list else [given]  # type: ignore[arg-type]


def count_of(given: Input) -> int | None:
    """How many papers there are, if that is known without reading them."""
    if names := file_names(given):
        files = Reader().expand(names)
        return len(files) if all(map(is_paper, files)) else None
    is_rows = _is_frame(given) or (isinstance(given, list) and all(isinstance(item, Mapping) for item in given))
    return len(given) if is_rows and isinstance(given, Sized) else None


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _file_name(path: str | os.PathLike[str]) -> str:
    name = os.fspath(path)
    if ("\n" in name or name.count(" ") > _MOST_SPACES) and not os.path.lexists(name):
        raise ArgumentError(
            f'a string is read as a path, and {name[:40]!r}… is none. Give a text as {{"abstract": text}}.'
        )
    return os.path.expanduser(name)  # noqa: PTH111


def _is_frame(value: object) -> bool:
    return hasattr(value, "columns") and hasattr(value, "itertuples")


def _is_an_input(value: object) -> bool:
    """A list may join several results, files and frames."""
    return _is_path(value) or _is_frame(value) or isinstance(value, Records)


def _in_memory(given: Any, reader: Reader) -> Iterator[Record]:
    if _is_frame(given):
        given = _rows(given, reader)
    elif hasattr(given, "to_frame"):
        raise ArgumentError("a Series may be a row or a column. Give a DataFrame, or row.to_dict().")
    elif isinstance(given, Mapping):
        given = [given]
    elif not isinstance(given, Iterable) or isinstance(given, bytes):
        raise ArgumentError(f"give a path, paths, dicts or a DataFrame, and not {type(given).__name__}.")
    for are_inputs, items in groupby(enumerate(given, 1), lambda item: _is_an_input(item[1])):
        if are_inputs:
            for _, own in items:
                yield from reader.read([_file_name(own)]) if _is_path(own) else _in_memory(own, reader)
        else:
            yield from reader.take((number, _record(number, item)) for number, item in items)


def _rows(frame: Any, reader: Reader) -> Iterator[Record]:
    """A frame from a conference's export has that export's headers, which stay beside the fields that they give."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    headers = list(map(str, frame.columns))
    if len(set(headers)) < len(headers):
        raise ArgumentError(f"two columns are named {max(headers, key=headers.count)!r}. Rename one.")
    known = KnownHeaders()
    columns: dict[str, str] = {}
    for name, header in sorted((name, header) for header in headers if (name := known.name_of(header))):
        if name.field in _FROM_HEADERS and name.field not in (*headers, *reader.columns):
            columns.setdefault(name.field, header)
    for cells, absent in zip(frame.itertuples(index=False, name=None), frame.isna().to_numpy(), strict=True):
        row = {header: cell for header, cell, is_absent in zip(headers, cells, absent, strict=True) if not is_absent}
        yield row | {field: row[header] for field, header in columns.items() if header in row}


def _record(number: int, item: Any) -> Record:
    if not hasattr(item, "keys"):
        raise ArgumentError(f"item {number} of the input is of the type {type(item).__name__}. Give dicts or paths.")
    return plain_record(dict(item))
