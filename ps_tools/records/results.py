"""The results of the public functions: records to iterate, save, show, or turn into a DataFrame."""

from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Protocol, cast, overload

from ps_tools.errors import PsError
from ps_tools.extras import require_extra
from ps_tools.options.declaring import Arguments, as_names, checked, operand, options_of
from ps_tools.options.shared import Fields, Sort, Top
from ps_tools.records.fields import SHEET_ROW, Record, without
from ps_tools.records.preview import as_html, as_text
from ps_tools.records.reporting import log_new_problems
from ps_tools.records.sorting import sort_records
from ps_tools.records.spool import Spool
from ps_tools.records.writing import save_records

if TYPE_CHECKING:
    from pandas import DataFrame


class _Result:
    index: Any = None
    """The index of the input DataFrame, if these records are its rows."""

    def _records(self) -> Iterable[Record]:
        raise NotImplementedError

    @checked
    def save(
        self,
        path: Annotated[str | Path, operand("A .jsonl, .jsonl.gz, .json, .csv, .tsv or .xlsx file.")],
        *,
        fields: Fields = (),
        sort: Sort = (),
        top: Top = None,
    ) -> None:
        """Write a file, whole or not at all. An old file that holds more than the new one is kept as `NAME~`."""
        path = Path(path).expanduser()
        records = sort_records(self._records(), as_names(sort)) if sort else self._records()
        save_records(islice(records, top), path, fields=as_names(fields), single=isinstance(self, Summary))

    def to_pandas(self) -> "DataFrame":
        """A DataFrame with a row for each record and a column for each field.

        Where a function adds to each row of a DataFrame, as `score` does, the rows keep that frame's index.
        """
        require_extra("pandas", "to_pandas")
        from pandas import DataFrame

        rows = [without(record, [SHEET_ROW]) for record in self._records()]
        if self.index is None or len(self.index) != len(rows):
            return DataFrame(rows)
        return DataFrame(rows, self.index.set_names([None] * self.index.nlevels))

    def _repr_html_(self) -> str:
        return as_html(self._records())


class Summary(_Result, dict[str, Any]):
    """A result that is one record, such as a calibration or a model's card. It is a dict."""

    def _records(self) -> Iterable[Record]:
        return [dict(self)] if self else []


class Records(_Result):
    """A sequence of dicts. They wait in a temporary file, so each access gives a fresh copy."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._pending = iter(records)
        self._spool = Spool()
        self._fault: BaseException | None = None
        self._cursor = 0

    def _read_up_to(self, index: int) -> bool:
        """Spool records until there is one at `index`, and return whether there is."""
        while index >= len(self._spool):
            # A broken stream looks ended, and a part must not pass for the whole.
            if self._fault:
                raise PsError(f"these records were cut off ({self._fault!r}). Call the function again.")
            try:
                self._spool.append(next(self._pending))
            except StopIteration:
                return False
            except BaseException as error:
                self._fault = error
                raise
        return True

    def __iter__(self) -> Iterator[Record]:
        index = 0
        while self._read_up_to(index):
            yield self._spool[index]
            index += 1

    def __next__(self) -> Record:
        if not self._read_up_to(self._cursor):
            raise StopIteration
        self._cursor += 1
        return self._spool[self._cursor - 1]

    def __len__(self) -> int:
        self._read_up_to(2**62)
        return len(self._spool)

    @overload
    def __getitem__(self, index: int) -> Record: ...
    @overload
    def __getitem__(self, index: slice) -> list[Record]: ...
    def __getitem__(self, index: int | slice) -> Record | list[Record]:
        if isinstance(index, str):
            raise TypeError(f"records are indexed by position. For a column, use .to_pandas()[{index!r}].")
        places = range(len(self))[index]
        return self._spool[places] if isinstance(places, int) else [self._spool[place] for place in places]

    def __reduce__(self) -> tuple[Any, ...]:
        return Records, (list(self),), {"index": self.index}

    def __repr__(self) -> str:
        return as_text(self)

    def _records(self) -> Iterable[Record]:
        return self


class RecordFunction(Protocol[Arguments]):
    """A public function that returns `Records`, and has a `stream` variant."""

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Records: ...

    def stream(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Iterator[Record]:
        """Do the same work as a plain iterator, which yields each record when it is ready and keeps none."""


def fetches_records(function: Callable[Arguments, Iterable[Record]]) -> RecordFunction[Arguments]:
    """Decorate as `gives_records` does, but lazily: a download that may take days goes only as far as it is read."""
    return _record_function(function, eager=False)


def gives_records(function: Callable[Arguments, Iterable[Record]]) -> RecordFunction[Arguments]:
    """Decorate a public function to check its arguments, log new failures and warnings, and return `Records`."""
    return _record_function(function, eager=True)


def adds_to_records(function: Callable[Arguments, Iterable[Record]]) -> RecordFunction[Arguments]:
    """Decorate as `gives_records` does, for one result per input record, in order. A DataFrame's index is kept."""
    return _record_function(function, eager=True, keeps_rows=True)


def _record_function(
    function: Callable[Arguments, Iterable[Record]], eager: bool, keeps_rows: bool = False
) -> RecordFunction[Arguments]:
    function = checked(function)
    first_argument = next(iter(options_of(function)), "")

    def stream(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Iterator[Record]:
        return log_new_problems(function(*args, **kwargs))

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Records:
        records = Records(stream(*args, **kwargs))
        source: Any = args[0] if args else kwargs.get(first_argument)
        if keeps_rows and (isinstance(source, Records) or hasattr(source, "itertuples")):
            records.index = source.index
        if eager:
            len(records)
        return records

    vars(call)["stream"] = stream
    return cast(RecordFunction[Arguments], call)


def gives_summary(function: Callable[Arguments, Record]) -> Callable[Arguments, Summary]:
    """Decorate a public function to check its arguments, and return its one record as a `Summary`."""

    function = checked(function)

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Summary:
        return Summary(function(*args, **kwargs))

    return call
