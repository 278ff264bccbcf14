"""Find the year that a paper is judged against, which is the same for all drafts of one project."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ps_tools.papers.same_paper import are_drafts, phrase_sketch
from ps_tools.records.fields import Record, has_failed, lookup, parse_number, year_of

PROJECT_YEARS = "ps:project_years"
"""A temporary field: the given and the inferred year that a draft shares with the other drafts of its project."""


class Year(NamedTuple):
    """A paper's year, and where it came from."""

    year: int
    source: str
    """`record`, `header`, `citations`, `draft` or `assumed`."""


def years_of(record: Record) -> tuple[Year | None, Year | None]:
    """Return the year that the user gave a paper, and the one that its text suggests."""
    given, inferred = Year(year, "record") if (year := year_of(record)) else None, _inferred_year(record)
    if PROJECT_YEARS not in record:
        return given, inferred
    newest_given, newest_inferred = record[PROJECT_YEARS]
    return _as_newest_draft(given, newest_given), _as_newest_draft(inferred, newest_inferred)


def _as_newest_draft(own: Year | None, newest: int | None) -> Year | None:
    """Return the newest draft's year, with this draft's own source if the two agree."""
    if newest is None:
        return None
    return own if own and own.year == newest else Year(newest, "draft")


def _inferred_year(record: Record) -> Year | None:
    """Return the year in the paper's header, or else the year after its latest citation."""
    if stated := parse_number(lookup(record, "found.header_year")):
        return Year(int(stated), "header")
    # A conference's papers are written in the year before it.
    cited = parse_number(lookup(record, "found.latest_cited_year"))
    return Year(int(cited) + 1, "citations") if cited else None


def with_project_years(rendered: Iterable[Record]) -> Iterator[Record]:
    """Give the drafts of each `draft_of` the years of the newest, in `PROJECT_YEARS`.

    Drafts that follow each other wait for the last of them. One that comes later in the input gets the same years.
    """
    years: dict[str, list[int | None]] = {}
    for project, pairs in groupby(_with_projects(rendered), lambda pair: pair[0]):
        records = (record for _, record in pairs)
        if not project:
            yield from records
            continue
        drafts = list(records)
        if len(drafts) == 1 and project.startswith("ps:"):
            yield from drafts
            continue
        if project not in years and (readable := [draft for draft in drafts if not has_failed(draft)]):
            years[project] = _years_of_newest(readable)
        yield from (draft if has_failed(draft) else draft | {PROJECT_YEARS: years[project]} for draft in drafts)


def _with_projects(rendered: Iterable[Record]) -> Iterator[tuple[str, Record]]:
    """Pair each record with its `draft_of`. Undated files that follow each other and share their text get one name too."""
    project, last = "", frozenset[int]()
    for number, record in enumerate(rendered):
        is_undated_file = lookup(record, "derived.text") is not None and not (year_of(record) or record.get("decision"))
        if record.get("draft_of") or not is_undated_file:
            project, last = str(record.get("draft_of") or ""), frozenset()
        else:
            sketch = phrase_sketch(str(record.get("text")))
            project, last = project if are_drafts(sketch, last) else f"ps:{number}", sketch
        yield project, record


def _years_of_newest(drafts: Sequence[Record]) -> list[int | None]:
    """Return the given and the inferred year of the draft with the highest `draft_number`, or else of the last."""
    newest = max(reversed(drafts), key=lambda draft: parse_number(draft.get("draft_number")) or 0)
    return [year.year if year else None for year in years_of(newest)]
