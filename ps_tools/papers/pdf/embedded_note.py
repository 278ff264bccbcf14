"""The note embedded in a redacted PDF.

It holds the anonymized text and the rules version, and nothing of the original.
"""

import hashlib
import json
from collections import Counter, defaultdict
from typing import Any

import pymupdf

from ps_tools.papers import RULES_VERSION
from ps_tools.papers.identity.detector import MASKS
from ps_tools.papers.structure.phrases import fold

_KEY = "PsTools"
_PREFIX_LETTERS = 4
_TYPES = {"rules_version": int, "found": dict, "warnings": list, "removed": list, "text": str, "digest": str}
# Only earlier releases wrote these.
_LEGACY_DEFAULTS: dict[str, Any] = {"found": {}, "warnings": [], "removed": []}


def _digest(document: pymupdf.Document) -> str:
    """Return a digest that changes when a page, an annotation, metadata or an attachment is added or edited."""
    digest = hashlib.sha256()
    extras = [(document.metadata or {}).get(key) or "" for key in ("author", "title", "subject", "keywords")]
    digest.update(repr([extras, document.xref_xml_metadata(), document.embfile_count(), document.get_toc()]).encode())
    for page in document.pages():
        digest.update(page.read_contents() + repr(len(page.annot_xrefs())).encode())
    return digest.hexdigest()


def write_note(document: pymupdf.Document, text: str) -> None:
    """Embed a note with the anonymized text, the rules version and the PDF's digest."""
    content = {"text": text, "rules_version": RULES_VERSION, "digest": _digest(document)}
    xref = document.get_new_xref()
    document.update_object(xref, "<<>>")
    document.update_stream(xref, json.dumps(content).encode())
    document.xref_set_key(document.pdf_catalog(), _KEY, f"{xref} 0 R")


def read_note(document: pymupdf.Document) -> dict[str, Any] | None:
    """Return the embedded note, or None unless ps-anonymize wrote this PDF and it has not changed since."""
    kind, value = document.xref_get_key(document.pdf_catalog(), _KEY)
    if kind != "xref":
        return None
    try:
        note: dict[str, Any] = _LEGACY_DEFAULTS | json.loads(document.xref_stream(int(value.split()[0])) or "")
        is_valid = all(isinstance(note[name], kind) for name, kind in _TYPES.items())
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    return note if is_valid and note["digest"] == _digest(document) else None


def is_made_of(text: str, lines: list[str]) -> bool:
    """Return whether a text only joins the visible lines, so that a forged note cannot add words."""
    for mask in set(MASKS.values()):
        text, lines = text.replace(mask, ""), [line.replace(mask, "") for line in lines]
    remaining = fold(text.replace("## Abstract\n", "", 1))
    starting: dict[str, set[str]] = defaultdict(set)
    for line in filter(None, map(fold, lines)):
        starting[line[:_PREFIX_LETTERS]].add(line)
    if Counter(remaining) - Counter(fold("".join(lines))):
        return False
    # A line may have lost its "Abstract" to the heading.
    for line in [line for found in starting.values() for line in found if line.startswith("abstract")]:
        starting[line[8 : 8 + _PREFIX_LETTERS]].add(line[8:])
    reached = {0}
    for place in range(len(remaining)):
        if place in reached:
            for length in range(1, _PREFIX_LETTERS + 1):
                fitting = starting.get(remaining[place : place + length], ())
                reached.update(place + len(line) for line in fitting if remaining.startswith(line, place))
    return len(remaining) in reached
