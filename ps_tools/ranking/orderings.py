"""Read and check ordering records, and count each batch once."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ps_tools.errors import PsError
from ps_tools.records.fields import Record, describe, has_failed, listed, parse_number
from ps_tools.records.identity import id_text
from ps_tools.records.labels import Skipped

MAX_LENGTH = 1000


class Ordering(NamedTuple):
    """A checked ordering record. Its `ranking` holds ids, best first."""

    ranking: list[str]
    judge: str | None
    prompt: str | None
    is_random: bool
    record: Record


def _checked_ids(record: Record, name: str) -> list[str]:
    value = record.get(name)
    if not isinstance(value, list):
        order = ", best first" if name == "ranking" else ""
        raise PsError(f"{describe(record)}: `{name}` must be a list of ids{order}.")
    if set(map(type, value)) - {str}:
        if any(isinstance(item, list) for item in value):
            raise PsError(f"{describe(record)}: `{name}` holds a tie, and an ordering must be strict.")
        if any(isinstance(item, bool) or not isinstance(item, str | int | float) for item in value):
            raise PsError(f"{describe(record)}: `{name}` holds something that is not an id.")
        value = [item if isinstance(item, str) else id_text(item) for item in value]
    if "" in value:
        raise PsError(f"{describe(record)}: `{name}` holds an empty id.")
    if len(set(value)) < len(value):
        repeated = next(item for item in value if value.count(item) > 1)
        raise PsError(f"{describe(record)}: `{name}` has the duplicate id {repeated!r}.")
    return value


def _text_of(record: Record, field: str) -> str | None:
    value = record.get(field)
    if isinstance(value, float):
        return id_text(value)
    return None if value is None else str(value)


def read_orderings(records: Iterable[Record], skipped: Skipped) -> Iterator[Ordering]:
    """Yield checked orderings, and skip repeats of a tournament, judge and batch. Those without a `batch` all count."""
    seen: dict[tuple[str | None, ...], tuple[int, str]] = {}
    for record in records:
        if has_failed(record):
            skipped.add("failed")
            continue
        if isinstance(record.get("ranking"), list) and len(record["ranking"]) > MAX_LENGTH:
            raise PsError(f"{describe(record)}: an ordering may hold {MAX_LENGTH:,} papers at most.")
        ranking, judge = _checked_ids(record, "ranking"), _text_of(record, "judge")
        if len(ranking) < 2:
            raise PsError(
                f"{describe(record)}: an ordering needs at least two papers, and this has {len(ranking)}. "
                "In a sheet, put `;` between the ids, best first: a; b; c."
            )
        if (batch := _text_of(record, "batch")) is not None:
            key, content = (_text_of(record, "tournament"), judge, batch), hash(tuple(ranking))
            if key in seen:
                if seen[key][0] != content:
                    raise PsError(
                        f"{describe(record)}: batch {batch} differs from the one at {seen[key][1]}. "
                        "If these are separate tournaments, give each its own `tournament`."
                    )
                skipped.add("repeated")
                continue
            seen[key] = (content, describe(record))
        yield Ordering(ranking, judge, _text_of(record, "prompt"), record.get("schedule") in (None, "random"), record)


def positions_of(ordering: Ordering) -> list[int] | None:
    """Return the position at which each ranked paper was shown, or None if that is unknown."""
    record = ordering.record
    if record.get("shown") in (None, []):
        return None
    shown = _checked_ids(record, "shown")
    places = list(map(parse_number, listed(record, "positions"))) or range(len(shown))
    if len(places) != len(shown) or not all(place in range(MAX_LENGTH) for place in places):
        raise PsError(f"{describe(record)}: `positions` must hold a place, counted from 0, for each of `shown`.")
    place_of = dict(zip(shown, places, strict=True))
    if len(shown) != len(ordering.ranking) or not all(map(place_of.__contains__, ordering.ranking)):
        raise PsError(
            f"{describe(record)}: `shown` and `ranking` hold different papers. Mend it, or leave `shown` out."
        )
    return [int(place_of[name] or 0) for name in ordering.ranking]


def setting_of(record: Record) -> Record:
    """Return a judge's server and reasoning effort, or {} if the record has neither."""
    setting = record.get("judge_setting")
    return {name: setting.get(name) for name in ("server", "reasoning")} if isinstance(setting, dict) else {}


def titles_of(ordering: Ordering) -> Iterable[tuple[str, object]]:
    """Return an ordering's (id, title) pairs. Its `titles` may be a mapping, or a list in ranked order."""
    titles = ordering.record.get("titles")
    if isinstance(titles, list) and len(titles) == len(ordering.ranking):
        return zip(ordering.ranking, titles, strict=True)
    return titles.items() if isinstance(titles, dict) else ()
