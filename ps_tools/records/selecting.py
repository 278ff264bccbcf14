"""Records cut down to chosen fields, together with what qualifies those fields."""

from collections.abc import Iterable, Iterator, Sequence

from ps_tools.records.fields import FROM_THE_MODEL, OUR_PREFIX, Record, listed, lookup
from ps_tools.records.labels import is_flagged
from ps_tools.records.warning_codes import WarningCode, has_warning


def only_fields(records: Iterable[Record], fields: Sequence[str]) -> Iterable[Record]:
    """Keep the named fields, or all of them if none is named."""
    return _selected(records, fields) if fields else records


def _selected(records: Iterable[Record], fields: Sequence[str]) -> Iterator[Record]:
    names = {name.removeprefix(OUR_PREFIX).lower() for name in fields}
    for record in records:
        chosen = {name: lookup(record, name) for name in fields}
        if "in_training" in chosen and record.get("model_fingerprint"):
            chosen["in_training"] = is_flagged(record, "in_training")  # an empty cell would read as unknown
        yield chosen | {name: value for name, value in _qualifiers(record, names).items() if name not in chosen}


def _qualifiers(record: Record, names: set[str]) -> Record:
    """Return the fields without which a later command would take the chosen ones for more than they are."""
    qualifiers: Record = {}
    if not names.isdisjoint(FROM_THE_MODEL):
        qualifiers["in_training"] = is_flagged(record, "in_training")
        leaks = has_warning(listed(record, "warnings"), WarningCode.LEAKING)
        qualifiers["warnings"] = [WarningCode.LEAKING.sentence()] if leaks else None
        qualifiers["model_fingerprint"] = "model" in names and record.get("model_fingerprint")
    if not names.isdisjoint(("log_odds", "p_accept")):
        qualifiers["training_rate"] = record.get("training_rate")
    if "decision" in names:
        qualifiers["implied_reject"] = is_flagged(record, "implied_reject")
    return {name: value for name, value in qualifiers.items() if value}
