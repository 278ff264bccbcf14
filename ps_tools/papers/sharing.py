"""The fields of a record that ps-anonymize outputs: the anonymized content, and a fixed list of facts."""

from collections.abc import Callable
from typing import Any

from ps_tools.papers.aliases import alias, is_file_name, may_identify
from ps_tools.papers.identity.detector import masked
from ps_tools.papers.marks import derivations, is_clean
from ps_tools.papers.people import anonymous_message
from ps_tools.records.fields import (
    AS_READ,
    SCORED_FIELDS,
    Record,
    has_failed,
    listed,
    parse_count,
    parse_decision,
    without,
)
from ps_tools.records.people import names_of

IS_FILE = "ps:is_file"
"""A temporary field that says whether the record's id came from a file name."""
_CONTENT = ("title", "abstract", "tldr", "text", "pdf", "pages", "panel")
_NUMBERS = ("rating", "ratings", "soundness", "presentation", "contribution", "citations")
_FACTS = (
    *("decision", "year", "venue"),
    *("implied_reject", "accepted_at", "origin", "split", "surplus", "subsets", "draft_number"),
    *("found", "removed", "latex"),
    *(name for name in SCORED_FIELDS if name not in ("explanation", "model_reasoning")),
)


def shareable(record: Record) -> Record:
    """Return the part of an anonymized record that holds no identity. A failed record keeps none of its content."""
    people = names_of(record)
    clean = [name for name in listed(record, "anonymized") if name in _CONTENT and is_clean(record, name)]
    clean = [] if has_failed(record) else clean
    shared: Record = {}
    for name, value in record.items():
        if name in clean or name == AS_READ:
            shared[name] = value
        elif name == "id":
            is_file = record.get(IS_FILE) or is_file_name(str(value), record)
            shared[name] = alias(str(value)) if may_identify(str(value), people, is_file=is_file) else value
        elif name in ("warnings", "error"):
            shared[name] = _map_strings(value, lambda text: anonymous_message(text, record, people))
        elif name in _NUMBERS and all(
            parse_count(number) is not None for number in listed(record, name) if number is not None
        ):
            shared[name] = value
        elif name in _FACTS:
            shared[name] = _map_strings(value, lambda text: masked(text, people))
    # An author called Long must not turn "Accept (Long)" into no decision.
    if parse_decision(record.get("decision")) and not parse_decision(shared["decision"]):
        shared["decision"] = "accept"
    if isinstance(shared.get("latex"), dict):
        shared["latex"] = without(shared["latex"], ["main"])
    return shared | _marks(record, clean) if clean else shared


def _marks(record: Record, clean: list[str]) -> Record:
    """Return the marks of the clean fields alone. The hash of the authors' names would confirm a guess."""
    digests = {name: digest for name, digest in record.get("digests", {}).items() if name in clean}
    marks = {"anonymized": clean, "digests": digests, "rules_version": record.get("rules_version")}
    derived = {
        name: derivation for name, derivation in derivations(record).items() if name in clean and derivation[1] in clean
    }
    return marks | ({"derived": derived} if derived else {})


def _map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """Change every text within a value, except the lower-case words that are our own codes."""
    if isinstance(value, dict):
        return {_map_strings(key, change): _map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) and not (value.islower() and value.isidentifier()) else value
