"""A corpus in SQLite, whose full-text search is the BM25 retriever. A query does not load the corpus."""

import hashlib
import json
import re
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ps_tools.errors import PsError
from ps_tools.progress import log
from ps_tools.records.atomic import scratch_beside
from ps_tools.records.fields import Record, describe, has_failed
from ps_tools.records.labels import Skipped
from ps_tools.records.paths import absolute
from ps_tools.records.private import cache_folder, private_file
from ps_tools.records.reading import Reader

INDEX_VERSION = 3
DEFAULT_TOP = 200
MAX_QUERY_WORDS = 1000
_TABLES = """
CREATE TABLE papers (record TEXT);
CREATE TABLE skipped (reason TEXT, count INTEGER);
CREATE VIRTUAL TABLE words USING fts5(text, content='', tokenize='porter unicode61 remove_diacritics 2');
"""
# These words are in most abstracts, so BM25 would give them no weight and still visit every paper that has them.
_STOP_WORDS = re.compile("a|an|and|are|as|at|be|by|can|for|from|in|is|it|of|on|or|our|that|the|this|to|we|which|with")

Hits = Sequence[tuple[int, float]]
"""Row numbers and scores, best first."""


def searched_text(record: Record) -> str:
    return "\n".join(str(record[name]) for name in ("title", "tldr", "abstract") if record.get(name))


class Index:
    def __init__(self, database: sqlite3.Connection, path: Path | None = None) -> None:
        """Wrap an index's database, which is stored at `path` unless it is temporary.

        Files that start with the name of `path`, up to its suffix, are deleted when the corpus changes.
        """
        self._database, self.path = database, path
        self.skipped = Skipped()
        self.skipped.reasons.update(dict(database.execute("SELECT reason, count FROM skipped")))

    def bm25(self, query: str, top: int) -> Hits:
        """Return the `top` papers by BM25, among those that have any of the query's words."""
        words = list(dict.fromkeys(re.findall(r"[^\W_]+", query.lower())))
        if len(words) > MAX_QUERY_WORDS:
            raise PsError(f"a query has {len(words):,} different words, and may have {MAX_QUERY_WORDS:,}. Shorten it.")
        content_words = [word for word in words if not _STOP_WORDS.fullmatch(word)]
        # Each word is quoted, so that none is taken for an operator.
        any_word = " OR ".join(f'"{word}"' for word in content_words or words)
        best = "SELECT rowid, -bm25(words) AS score FROM words WHERE words MATCH ? ORDER BY score DESC, rowid LIMIT ?"
        return self._database.execute(best, (any_word, top)).fetchall() if words else []

    def papers(self) -> Iterator[Record]:
        """Yield the records in the order of their rows, which count from 1."""
        return (json.loads(record) for (record,) in self._database.execute("SELECT record FROM papers ORDER BY rowid"))

    def candidates(
        self, queries: Mapping[str, str], search: Callable[[str, int], Hits], top: int = DEFAULT_TOP
    ) -> Iterator[Record]:
        """Yield the records that `search` finds, with `query` and `score`. `queries` maps names to texts."""
        for name, text in queries.items():
            for row, score in search(text, top):
                (record,) = self._database.execute("SELECT record FROM papers WHERE rowid = ?", (row,)).fetchone()
                yield json.loads(record) | {"query": name, "score": score}


def default_folder() -> Path:
    return cache_folder("search")


@contextmanager
def open_index(
    reader: Reader, inputs: Sequence[str], folder: Path, records: Iterable[Record] | None = None
) -> Iterator[Index]:
    """Open the index of these files, and build it first if their content is new.

    A pipe, or `records` given in place of files, gets a temporary index.
    """
    names, path = reader.expand(inputs), None
    try:
        if records is None and all(Path(name).is_file() and name != "-" for name in names):
            path = _index_file(reader, names, folder)
            if not path.is_file():
                log.info("indexing the corpus, which later queries will reuse")
                _store(reader.read(names), path)
        # An empty name is a temporary database.
        with closing(sqlite3.connect(path or "")) as database:
            if not path:
                _fill(database, reader.read(names) if records is None else records)
            yield Index(database, path)
    except sqlite3.Error as error:
        if path:
            path.unlink(missing_ok=True)
        raise PsError(f"the index in {folder} failed ({error}). Make room there, and run this again.") from None


def _index_file(reader: Reader, names: Sequence[str], folder: Path) -> Path:
    """Return the index's path, which depends on the files' names and content.

    The content is checked by a CRC, since a cryptographic hash would take longer than the query.
    """
    size = checksum = 0
    for name in names:
        with Path(name).open("rb") as file:
            while chunk := file.read(2**20):
                size, checksum = size + len(chunk), zlib.crc32(chunk, checksum)
    identity = ascii([list(map(absolute, names)), sorted(reader.columns.items())])
    corpus = hashlib.sha256(identity.encode()).hexdigest()[:16]
    return folder / f"{corpus}-{INDEX_VERSION}-{size:x}-{checksum:08x}.sqlite"


def _store(records: Iterable[Record], path: Path) -> None:
    """Write a new index to `path` atomically, and delete the older indexes of the same corpus."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with scratch_beside(path, private_file) as scratch:
        # With no locks or journal of SQLite's own, since the scratch is locked already and is lost in any crash.
        with closing(sqlite3.connect(f"{scratch.absolute().as_uri()}?nolock=1", uri=True)) as database:
            database.execute("PRAGMA journal_mode = OFF")
            _fill(database, records)
        scratch.replace(path)
    for older in set(path.parent.glob(f"{path.name.partition('-')[0]}-*")) - {path}:
        with suppress(OSError):
            older.unlink()


def _fill(database: sqlite3.Connection, records: Iterable[Record]) -> None:
    database.executescript(_TABLES)
    skipped = Skipped()
    seen: set[str] = set()
    for record in records:
        text = searched_text(record)
        if has_failed(record) or not text:
            skipped.add("failed" if has_failed(record) else "without a title or abstract")
            continue
        if record.get("id") is not None and str(record["id"]) in seen:
            raise PsError(f"{describe(record)}: this id comes twice. Keep one.")
        seen.add(str(record.get("id")))
        row = database.execute("INSERT INTO papers VALUES (?)", (json.dumps(record),)).lastrowid
        database.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", (row, text.encode(errors="replace").decode()))
    if skipped.total and not seen:
        raise PsError(f"there is nothing to search: {skipped}.")
    database.executemany("INSERT INTO skipped VALUES (?, ?)", skipped.reasons.items())
    database.execute("INSERT INTO words (words) VALUES ('optimize')")
    database.commit()
