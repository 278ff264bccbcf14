"""The note inside a redacted PDF that carries its own text and the version of the rules, and nothing of the original."""

import hashlib
import json
from collections import Counter, defaultdict
from typing import Any

import pymupdf

from ps_tools.papers import RULES_VERSION
from ps_tools.papers.structure.phrases import fold

_KEY = "PsTools"
_KEY_LETTERS = 4
_TYPES = {"rules_version": int, "found": dict, "warnings": list, "removed": list, "text": str, "digest": str}
# Only earlier releases wrote these.
_OF_THE_ORIGINAL: dict[str, Any] = {"found": {}, "warnings": [], "removed": []}


def _digest(document: pymupdf.Document) -> str:
    """Changes when a page, an annotation, metadata or an attachment is added or edited."""
    digest = hashlib.sha256()
    extras = [(document.metadata or {}).get(key) or "" for key in ("author", "title", "subject", "keywords")]
    digest.update(repr([extras, document.xref_xml_metadata(), document.embfile_count(), document.get_toc()]).encode())
    for page in document.pages():
        digest.update(page.read_contents() + repr(len(page.annot_xrefs())).encode())
    return digest.hexdigest()


def write_marker(document: pymupdf.Document, text: str) -> None:
    content = {"text": text, "rules_version": RULES_VERSION, "digest": _digest(document)}
    xref = document.get_new_xref()
    document.update_object(xref, "<<>>")
    document.update_stream(xref, json.dumps(content).encode())
    document.xref_set_key(document.pdf_catalog(), _KEY, f"{xref} 0 R")


def read_marker(document: pymupdf.Document) -> dict[str, Any] | None:
    """The marker of a PDF that ps-anonymize wrote and nothing has changed since."""
    kind, value = document.xref_get_key(document.pdf_catalog(), _KEY)
    if kind != "xref":
        return None
    try:
        marker: dict[str, Any] = _OF_THE_ORIGINAL | json.loads(document.xref_stream(int(value.split()[0])) or "")
        is_whole = all(isinstance(marker[name], kind) for name, kind in _TYPES.items())
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    return marker if is_whole and marker["digest"] == _digest(document) else None


def is_made_of(text: str, lines: list[str]) -> bool:
    """Whether a text only strings the visible lines together, so that a forged marker cannot slip in words."""
    remaining = fold(text.replace("## Abstract\n", "", 1))
    starting: dict[str, set[str]] = defaultdict(set)
    for line in filter(None, map(fold, lines)):
        starting[line[:_KEY_LETTERS]].add(line)
    if Counter(remaining) - Counter(fold("".join(lines))):
        return False
    # A line may have lost its "Abstract" to the heading.
    for line in [line for found in starting.values() for line in found if line.startswith("abstract")]:
        starting[line[8 : 8 + _KEY_LETTERS]].add(line[8:])
    reached = {0}
    for place in range(len(remaining)):
        if place in reached:
            for length in range(1, _KEY_LETTERS + 1):
                fitting = starting.get(remaining[place : place + length], ())
                reached.update(place + len(line) for line in fitting if remaining.startswith(line, place))
    return len(remaining) in reached
