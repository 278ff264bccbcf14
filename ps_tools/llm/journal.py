"""Keep the log of paid work. It is appended to and synced before anything is sent or used, and never rewritten."""

import json
import os
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from ps_tools.errors import PsError, arg
from ps_tools.records.fields import Record
from ps_tools.records.json_files import refuse_newer_format
from ps_tools.records.locks import lock
from ps_tools.records.private import private_file, state_folder
from ps_tools.records.replacing import LOG_START

FORMAT_VERSION = 1


def default_log(name: str) -> Path:
    return state_folder("logs") / f"{name}.jsonl"


def logged_rounds(path: Path) -> Iterator[Record]:
    """Yield a log's `round` entries, without parsing its replies."""
    with path.open("rb") as file:
        for line in file:
            if line.startswith(b'{"type": "round"'):
                with suppress(ValueError):
                    yield json.loads(line)


class Journal:
    """A log's entries: a request about to be `sent`, its `reply`, a `round`, a `plan`, a `server`, an `agent`'s run."""

    def __init__(self, path: Path, file: BinaryIO | None = None) -> None:
        """Load the log. Without a `file` to append to, new entries are kept in memory only, as a dry run needs."""
        self.path, self._file = path, file
        self.replies: dict[str, list[Record]] = defaultdict(list)
        self.unanswered: dict[str, Record] = {}
        """Requests that were sent and got no logged reply, by request id."""
        self.rounds: list[Record] = []
        self._plans: dict[str, Record] = {}
        self._lock = threading.Lock()
        self._broken: PsError | None = None
        self._load()

    def _load(self) -> None:
        last = b"\n"
        has_header = False
        with self.path.open("rb") if self.path.is_file() else open(os.devnull, "rb") as file:  # noqa: PTH123
            for last in file:
                if not has_header and not last.startswith(LOG_START) and not LOG_START.startswith(last.strip()):
                    raise PsError(f"{self.path} is not a ps-tools log. Give {arg('log')} a new file.")
                try:
                    entry = json.loads(last)
                    refuse_newer_format(entry.get("format_version", 0), FORMAT_VERSION, self.path)
                    has_header |= "log" in entry
                    self._remember(entry)
                except (ValueError, KeyError, TypeError, AttributeError):
                    continue  # a line torn by a kill or a full disk
        if not last.endswith(b"\n"):
            self._append(b"\n")
        if not has_header:
            self._append(LOG_START + b"%d}\n" % FORMAT_VERSION)

    def _remember(self, entry: Record) -> None:
        if entry.get("type") in ("plan", "agent"):
            self._plans[entry["key"]] = entry
        elif entry.get("type") == "round":
            self.rounds.append(entry)
        elif entry.get("type") == "server":
            for earlier in self.requests():
                if earlier["model"] == entry["model"]:
                    earlier.setdefault("server", entry["server"])
        elif entry.get("type") == "sent":
            self.unanswered[entry["request"]] = entry
        elif entry.get("type") == "reply":
            self.unanswered.pop(entry["request"], None)
            self.replies[entry["key"]].append(entry)

    def _append(self, line: bytes) -> None:
        if self._broken:
            raise self._broken
        if self._file is None:
            return
        try:
            while line:
                line = line[self._file.write(line) :]
            os.fsync(self._file.fileno())
        except OSError as error:
            self._broken = PsError(f"cannot write the log {self.path} ({error.strerror}), so nothing more is sent.")
            raise self._broken from None

    def add(self, entry: Record) -> None:
        with self._lock:
            self._append(json.dumps(entry).encode() + b"\n")
            self._remember(entry)

    def requests(self) -> Iterator[Record]:
        """Yield each request's reply or, if none was logged, the request itself."""
        return chain(self.unanswered.values(), *self.replies.values())

    def plan(self, key: str) -> Record | None:
        return self._plans.get(key)


@contextmanager
def open_journal(path: Path, *, dry_run: bool = False) -> Iterator[Journal]:
    """Lock a log and open it for appending. For a dry run, only read it."""
    if dry_run:
        yield Journal(path)
        return
    if path.exists() and not path.is_file():
        raise PsError(f"cannot keep a log in {path}, which is not a regular file.")
    private_file(path)
    with lock(Path(f"{path.resolve()}.lock"), f"the log {path}"), path.open("ab", buffering=0) as file:
        yield Journal(path, file)
