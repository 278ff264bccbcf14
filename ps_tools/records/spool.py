"""A disk spool, so that a step which needs all the records does not hold them in memory."""

import os
import pickle
import tempfile
import weakref
from array import array
from collections.abc import Iterable, Iterator

from ps_tools.records.fields import Record

_BYTES_IN_MEMORY = 2**20


class Spool:
    """An append-only list of records in a temporary file, which is deleted with it."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._ends = array("q", [0])
        for record in records:
            self.append(record)

    def append(self, record: Record) -> None:
        self._ends.append(self._file.seek(0, os.SEEK_END) + self._file.write(pickle.dumps(record)))

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, index: int) -> Record:
        self._file.seek(self._ends[index])
        record: Record = pickle.loads(self._file.read(self._ends[index + 1] - self._ends[index]))
        return record

    def __iter__(self) -> Iterator[Record]:
        return (self[index] for index in range(len(self)))
