"""Which fields of a record are anonymized. A mark holds for one content, one list of authors and one set of rules."""

import hashlib
import os
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from pathlib import Path

from ps_tools.papers import RULES_VERSION
from ps_tools.records.fields import REVIEWED_FIELDS, Record, listed, without, without_score
from ps_tools.records.people import names_of

_FILE_FIELDS = ("pdf", "pages", "panel")
_FROM_THE_PAPER = ("pages", "panel", "preview", "found", "removed", "warnings", "violations", "latex")
_MOST_FOLDERS = 200


def _stored(record: Record, field: str) -> Record:
    stored = record.get(field)
    return stored if isinstance(stored, dict) else {}


def _text_digest(text: object) -> str:
    # Stripped, as a sheet's cells are.
    return hashlib.sha256(str(text).strip().encode(errors="surrogatepass")).hexdigest()[:24]


def _files_digest(paths: Iterable[object]) -> str | None:
    """Return one digest of the files' contents, or None if one of them cannot be read."""
    try:
        states = [(str(path), Path(str(path)).stat()) for path in paths]
        return _text_digest([_file_digest(path, state.st_size, state.st_ctime_ns) for path, state in states])
    except (OSError, ValueError):
        return None


@lru_cache(maxsize=4096)
def _file_digest(path: str, _size: int, _changed: int) -> str:
    """Return a file's SHA-256. The unused arguments expire the cached value when the file changes."""
    if not Path(path).is_file():
        raise ValueError(path)
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _digest(record: Record, name: str) -> str | None:
    if name == "source":
        return _files_digest(_source_files(str(record.get(name))))
    return _files_digest(listed(record, name)) if name in _FILE_FIELDS else _text_digest(record.get(name))


def _source_files(source: str) -> list[Path]:
    path = Path(source)
    if not path.is_dir() and (path.suffix.lower() != ".tex" or not path.exists()):
        return [path]
    walked = islice(os.walk(path if path.is_dir() else path.parent), _MOST_FOLDERS)
    return sorted(Path(folder, name) for folder, _, names in walked for name in names if name.endswith(".tex"))


def is_clean(record: Record, name: str) -> bool:
    """Return whether the current rules anonymized this field, and it has not changed since."""
    if name not in listed(record, "anonymized") or not record.get(name):
        return False
    digests = _stored(record, "digests")
    if name == "pages" and "subsets" in record and not record.get("pdf"):
        # A published corpus has no PDF to draw them from again, so its publishers' whitening is trusted.
        return name not in digests or digests[name] == _digest(record, name)
    if record.get("rules_version") != RULES_VERSION or not digests.get(name):
        return False
    authors = names_of(record)
    return digests[name] == _digest(record, name) and (not authors or digests.get("authors") == _text_digest(authors))


def _corpus_digest(record: Record) -> str:
    return _text_digest(record.get("text") or [record.get("title"), record.get("abstract")])


def mark_from_corpus(record: Record) -> Record:
    """Return the record with a digest that shows its text to be a published corpus's."""
    return record | {"digests": _stored(record, "digests") | {"corpus": _corpus_digest(record)}}


def is_from_corpus(record: Record) -> bool:
    """Return whether the record's text is unchanged from a published corpus.

    Only that corpus's models get such text as it is.
    """
    digest = _stored(record, "digests").get("corpus")
    return bool(digest) and not record.get("pdf") and digest == _corpus_digest(record)


def mark_clean(record: Record, names: Iterable[str]) -> Record:
    """Return the record with the fields in `names` marked as anonymized. Drop the marks that no longer hold."""
    names = list(names)
    earlier = [name for name in listed(record, "anonymized") if name in names or is_clean(record, str(name))]
    clean = list(dict.fromkeys([*earlier, *names]))
    digests = {name: _digest(record, name) for name in clean}
    if authors := names_of(record):
        digests["authors"] = _text_digest(authors)
    return record | {"anonymized": clean, "digests": digests, "rules_version": RULES_VERSION}


def mark_derived(record: Record, names: Iterable[str], origin: str) -> Record:
    """Note that the fields in `names` were read from the field `origin`, so that they go when it changes."""
    made = {name: [_digest(record, name), origin, _digest(record, origin)] for name in names}
    return record | {"derived": _stored(record, "derived") | made} if made else record


def derivations(record: Record) -> dict[str, list[str]]:
    """Return, for each derived field, its digest, the field it was read from, and that field's digest."""
    return {
        name: entry for name, entry in _stored(record, "derived").items() if isinstance(entry, list) and len(entry) == 3
    }


def with_changes(record: Record, changes: Record) -> Record:
    """Apply `changes` and update the digests, so that derived fields do not look outdated or edited by the user."""
    changed = record | changes
    derived = derivations(record)
    for name, (digest, origin, origin_digest) in derived.items():
        if name in changes and digest == _digest(record, name):
            digest = str(_digest(changed, name))
        derived[name] = [digest, origin, str(_digest(changed, origin)) if origin in changes else origin_digest]
    return changed | {"derived": derived} if derived else changed


def without_outdated(record: Record) -> Record:
    """Return the record without the fields made from a file or text that has since changed. The user's edits stay."""
    digests = _stored(record, "digests")
    shown = ["text"] if record.get("text") else ["title", "abstract"]
    if any(name in digests and record.get(name) and digests[name] != _digest(record, name) for name in shown):
        record = without_score(record)
    derived = derivations(record)
    dropped: set[str] = set()
    for origin in ("source", "pdf", "text"):
        derived_digests = {name: digest for name, (digest, made_from, _) in derived.items() if made_from == origin}
        # A file that is not here today says nothing about its text.
        origin_digest = _digest(record, origin) if derived_digests and record.get(origin) else None
        outdated = [
            name for name in derived_digests if origin in dropped or origin_digest not in (None, derived[name][2])
        ]
        dropped |= {name for name in outdated if name in _FILE_FIELDS or derived_digests[name] == _digest(record, name)}
        derived = without(derived, outdated)
        if outdated and origin != "text":
            record = without_score(without(record, _FROM_THE_PAPER))
            if "review_notes" in record:
                record = without(record, REVIEWED_FIELDS)
    if derived.keys() == derivations(record).keys():
        return record
    marked = [name for name in listed(record, "anonymized") if name not in dropped]
    return without(record, dropped) | {"anonymized": marked, "derived": derived}
