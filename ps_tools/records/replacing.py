"""Replacing a user's file. If the new file lacks anything that the old one holds, the old one is kept as a backup."""

import filecmp
import hashlib
import json
import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ps_tools.errors import PaperError, PsError, arg
from ps_tools.progress import alert
from ps_tools.records.atomic import atomic_file, scratch_beside
from ps_tools.records.fields import CHECKED_FIELDS, SCORED_FIELDS, SHEET_ROW, Record, describe, has_failed, lookup
from ps_tools.records.reading import Reader

LOG_START = b'{"log": "ps-tools", "format_version": '
_RUN_FIELDS = frozenset({"error", "anonymized", "rules_version", "digests", "derived"})
"""Fields that describe the run that wrote them, and may go."""
_RENDERED_FIELDS = frozenset({"found", "removed", "violations", "pages", "panel", "preview"})
# Records without an id are compared by each set of fields that they have. Beyond this many, the file is simply kept.
_MAX_FIELD_SETS = 50
_READER = Reader(papers=False, strict=True)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that atomically replaces `path`. The old file is kept as `NAME~` if the new one lacks any of it."""
    refuse_log(path)

    def back_up_if_lossy(new: Path) -> None:
        if (
            path.is_file()
            and path.stat().st_size
            and not _same_bytes(path, new)
            and (lost := _describe_loss(path, new))
        ):
            alert(f"the new {path} lacks {lost}, so the old one is kept as {_backup(path)}")

    with atomic_file(path, back_up_if_lossy) as file:
        yield file


def write_made_file(path: Path, content: bytes, origin: str) -> str:
    """Write a file that was made from `origin`, and return its path. A file of the user's there is kept as `NAME~`."""
    if path.exists() and path.samefile(origin):
        raise PaperError("own_input", f"{path} is the paper itself", f"name another folder with {arg('out_dir')}")
    # By the digest beside it, a later run knows that the file is ours and unchanged.
    digest = path.with_name(f".{path.name}.sha256")
    if path.is_file() and not (digest.is_file() and digest.read_bytes() == hashlib.sha256(path.read_bytes()).digest()):
        _backup(path)
    for target, written in ((path, content), (digest, hashlib.sha256(content).digest())):
        with atomic_file(target) as file:
            file.write(written)
    return str(path)


def refuse_log(path: Path) -> None:
    """Raise `PsError` for a log of paid replies, to which another run may be adding."""
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(LOG_START)) == LOG_START:
                raise PsError(f"{path} is a log of paid replies, and is never overwritten. Name another file.")


def unless_all_failed(records: Iterable[Record], path: Path) -> Iterator[Record]:
    """Yield the records. Raise `PsError` at the end if none was good and `path` has good ones, so that it is kept."""
    cause = ""
    has_good = False
    for record in records:
        if has_failed(record):
            cause = cause or f"{describe(record)}: {lookup(record, 'error.message') or record['error']}"
        else:
            has_good = True
        yield record
    if not has_good and _has_good_records(path):
        why = f"no record is good ({cause})" if cause else "there are no records to write"
        raise PsError(f"{why}, so {path} stays as it was.")


def _has_good_records(path: Path) -> bool:
    """Return whether a file has a record that has not failed. An unreadable file counts, since it may be anything."""
    if not path.is_file() or not path.stat().st_size:
        return False
    try:
        return not all(map(has_failed, _READER.read_file(path)))
    except PsError:
        return True


def _same_bytes(one: Path, other: Path) -> bool:
    filecmp.clear_cache()  # it goes by size and time, which two quick runs may share
    return filecmp.cmp(one, other, shallow=False)


def _backup(path: Path) -> Path:
    """Keep the file under the first free name of `NAME~`, `NAME.~2~` and so on. No backup is ever replaced."""
    for number in count(1):
        backup = path.with_name(f"{path.name}~" if number == 1 else f"{path.name}.~{number}~")
        if not os.path.lexists(backup):
            with scratch_beside(backup) as copy:
                shutil.copymode(path, copy)
                shutil.copy2(path, copy)
                copy.replace(backup)
        if backup.is_file() and _same_bytes(path, backup):
            break
    return backup


class _Fields(NamedTuple):
    """The fields that a new record needs to replace an old one: some with the `same` values, others merely `present`."""

    same: tuple[str, ...]
    present: tuple[str, ...]

    @classmethod
    def of(cls, record: Record, content: Record) -> "_Fields":
        """Divide an old record's fields. A rerun may change what is read from the paper, and one local model's scores."""
        renewable = {
            *(CHECKED_FIELDS if "verdict" in record and record.keys() & {"violations", "main_pages"} else ()),
            *(record["derived"] if isinstance(record.get("derived"), dict) else ()),
        }
        if record.get("anonymized"):
            renewable |= _RENDERED_FIELDS
        if "model" in content and "log_odds" in content:
            # No score has a space, so a value with one is somebody's note.
            renewable |= {name for name in SCORED_FIELDS if " " not in str(content.get(name)) or name == "explanation"}
            renewable.discard("model")
        renewable |= {name for name, value in content.items() if value in ("", [])}
        names = [name for name in content if name not in _RUN_FIELDS]
        return cls(
            tuple(name for name in names if name not in renewable), tuple(name for name in names if name in renewable)
        )

    def digest(self, content: Record) -> bytes:
        values = [content.get(name) for name in self.same], [name in content for name in self.present]
        return hashlib.sha256(json.dumps([self, values]).encode()).digest()[:12]


def _describe_loss(old: Path, new: Path) -> str:
    """Describe what the new file lacks of the old one. Return "" only if it is shown to hold everything."""
    unmatched: Counter[bytes] = Counter()
    needs: dict[str, dict[_Fields, None]] = defaultdict(dict)
    try:
        if unread := _READER.unread_parts(old):
            return unread
        for record in _READER.read_file(old):
            fields = _Fields.of(record, content := _content(record))
            needs[str(record.get("id"))][fields] = None
            unmatched[fields.digest(content)] += 1
        total = unmatched.total()
        for record in _READER.read_file(new, named_like=old):
            content = _content(record)
            digests = (fields.digest(content) for fields in islice(needs[str(record.get("id"))], _MAX_FIELD_SETS))
            if held := next((digest for digest in digests if unmatched[digest]), None):
                unmatched[held] -= 1
    except PsError:
        return "some of what was there"
    lost = "the record that was" if total == 1 else f"{unmatched.total():,} of the {total:,} records that were"
    return f"all or part of {lost} there" if unmatched.total() else ""


def _content(record: Record) -> Record:
    """Return a record's fields, and each of the user's cells with its header, link and number format."""
    content = {name: value for name, value in record.items() if value is not None and name != SHEET_ROW}
    row = record.get(SHEET_ROW, {})
    for index, (header, field, cell) in enumerate(row.get("columns", ())):
        if index not in row.get("results", ()):
            content[f"{SHEET_ROW}.{field}"] = "" if cell == "" else [header, cell, row.get("styles", {}).get(field)]
    return content
