"""Select and read the papers that take part in a tournament."""

from collections.abc import Iterable, Iterator

import numpy as np

from ps_tools.errors import PsError, arg
from ps_tools.parallel.mapping import map_records
from ps_tools.ranking.by_judge import read_rating_table
from ps_tools.ranking.core.posterior import percentiles
from ps_tools.ranking.rubric import Entrant, entrant, needs_reading, with_summary
from ps_tools.records.fields import Record, describe, has_failed, year_of
from ps_tools.records.labels import Skipped


def read_entrants(records: Iterable[Record], stage: str) -> tuple[list[Entrant], list[Record]]:
    """Return the papers as a judge will see them, sorted by id, and the records that failed."""
    entrants, failed = [], []
    for record in map_records(with_summary, unique_ids(records), stage, isolate=needs_reading):
        if has_failed(record):
            failed.append(record)
        else:
            entrants.append(entrant(record))
    return sorted(entrants, key=lambda paper: paper.id), failed


def unique_ids(records: Iterable[Record]) -> Iterator[Record]:
    """Yield the records, and raise `PsError` at a repeated id."""
    seen: set[str] = set()
    for record in records:
        if record.get("id") is not None and not has_failed(record):
            if str(record["id"]) in seen:
                raise PsError(f"{describe(record)}: this id comes twice. Keep one.")
            seen.add(str(record["id"]))
        yield record


def in_band(records: Iterable[Record], ratings: Iterable[Record], low: float, high: float) -> Iterator[Record]:
    """Yield the papers whose percentile in `ratings` lies from `low` to `high`."""
    table = read_rating_table(ratings, Skipped())
    if len(table.entries) != 1 and not table.fused:
        raise PsError(
            f"{arg('ratings')} must hold one judge's ratings or fused ones, and holds {len(table.entries)} judges'."
        )
    theta = np.array([table.fused[name] for name in table.ids]) if table.fused else table.matrix("theta")[:, 0]
    chosen = {
        name for name, percentile in zip(table.ids, percentiles(theta, theta), strict=True) if low <= percentile <= high
    }
    for record in records:
        if str(record.get("id")) in chosen:
            chosen.remove(str(record["id"]))
            yield record
    if chosen:
        raise PsError(f"{len(chosen)} papers of the band, such as {min(chosen)}, are not in the input. Add them.")


def of_year(records: Iterable[Record], year: int) -> Iterator[Record]:
    """Yield the papers of one year. Raise `PsError` if there are papers, but none of that year."""
    years = set()
    for record in records:
        years.add(year_of(record))
        if year_of(record) == year:
            yield record
    if years and year not in years:
        found = ", ".join(map(str, sorted(filter(None, years)))) or "none"
        raise PsError(f"no paper has the `year` {year}. The papers' years: {found}.")
