"""Logging each failure and warning once: by the step that added it, and not by those that it passes through."""

from collections.abc import Iterable, Iterator

from ps_tools.progress import log
from ps_tools.records.fields import AS_READ, Record, has_failed, listed, lookup, place_of, without

_WARNINGS_SHOWN = 10
_IN_A_RECORD = {"is_in_a_record": True}


def log_new_problems(records: Iterable[Record]) -> Iterator[Record]:
    """Log the failures and warnings that records have gained since they were read, and yield them without `AS_READ`."""
    warned = 0
    for record in records:
        read = record.get(AS_READ, {})
        name = f"{record['id']}: " if record.get("id") is not None else ""
        if has_failed(record) and not read.get("failed"):
            place = f"{place_of(record)}: " if place_of(record) else ""
            log.error("%s%s%s", place, name, lookup(record, "error.message"))
        for warning in listed(record, "warnings"):
            if warning not in read.get("warnings", ()):
                warned += 1
                if warned <= _WARNINGS_SHOWN:
                    log.warning("%s%s", name, warning, extra=_IN_A_RECORD)
        yield without(record, [AS_READ]) if AS_READ in record else record
    if warned > _WARNINGS_SHOWN:
        more = warned - _WARNINGS_SHOWN
        log.warning("%d more warnings are in the records' `warnings`", more, extra=_IN_A_RECORD | {"prefix": ""})
