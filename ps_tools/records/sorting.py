"""Records in the order of their fields."""

from collections.abc import Iterable, Iterator, Sequence

from ps_tools.errors import PsError
from ps_tools.records.fields import MODEL_OPINION_FIELDS, OUR_PREFIX, Record, has_failed, lookup, parse_number
from ps_tools.records.labels import is_doubted
from ps_tools.records.spool import Spool


def sort_records(records: Iterable[Record], keys: Sequence[str]) -> Iterator[Record]:
    """Sort records by each of `keys` in turn. A key that starts with `-` descends, and ties keep their order.

    In either direction numbers come first, then text, then records without the field, and last the failed ones.
    A doubted paper counts as one without the model's fields.
    """
    names = [key.removeprefix("-") for key in keys]
    values: list[list[float | str | None]] = []
    failed: list[bool] = []
    withheld: set[str] = set()
    opinions = {name for name in names if name.removeprefix(OUR_PREFIX) in MODEL_OPINION_FIELDS}
    spool = Spool()
    for record in records:
        spool.append(record)
        hidden = opinions if is_doubted(record) else set()
        withheld |= hidden
        values.append([None if name in hidden else _sort_value(lookup(record, name)) for name in names])
        failed.append(has_failed(record))
    order = list(range(len(spool)))
    for column in reversed(range(len(keys))):
        column_values = [row[column] for row in values]
        if not all(failed) and names[column] not in withheld and all(value is None for value in column_values):
            good = spool[failed.index(False)]
            raise PsError(f"cannot sort by `{names[column]}`, which no record has. They have: {', '.join(good)}.")
        order = _sorted(order, column_values, descending=keys[column].startswith("-"))
    for index in sorted(order, key=failed.__getitem__):
        yield spool[index]


def _sort_value(value: object) -> float | str | None:
    if (number := parse_number(value)) is not None:
        return number
    return None if value is None else str(value).strip().casefold()[:200] or None


def _sorted(order: list[int], values: list[float | str | None], descending: bool) -> list[int]:
    """Sort the indices in `order` by their values: numbers, then text, then None."""
    result: list[int] = []
    for kind in (float, str):
        of_kind = {index: value for index in order if (value := values[index]) is not None and isinstance(value, kind)}
        result += sorted(of_kind, key=of_kind.__getitem__, reverse=descending)
    return result + [index for index in order if values[index] is None]
