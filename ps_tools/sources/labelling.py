"""Label arXiv papers with decisions from the lists of what venues accepted, as ps-label does."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ps_tools.errors import PsError
from ps_tools.papers.identity.venues import says_accepted
from ps_tools.papers.render import source_of
from ps_tools.papers.same_paper import title_key
from ps_tools.parallel.mapping import map_records
from ps_tools.progress import log
from ps_tools.records.fields import Record, describe, has_failed, lookup, parse_decision, parse_number, year_of
from ps_tools.records.labels import Skipped
from ps_tools.sources.paperlists import venue_name

YEARS_BEFORE, YEARS_AFTER = 5, 2
LEAST_PAGES, MOST_PAGES = 6, 30
FUNNEL = (
    "failed",
    "without a venue's template",
    "without a title or a year",
    "for a workshop or another track, or withdrawn",
    "short",
    "without references",
    f"not of {LEAST_PAGES} to {MOST_PAGES} pages",
    "whose venue and year have no list",
    "said to be accepted, but in no list",
)
_COMMENT = re.compile(r"(?:arxiv[ _:-]?)?comments?", re.IGNORECASE)
_JOURNAL = re.compile(r"(?:arxiv[ _:-]?)?journal[ _-]?ref(?:erence)?\.?", re.IGNORECASE)


class _Listed(NamedTuple):
    venue: str
    year: int
    accepted: bool | None
    is_short: bool


class Lists:
    """The venues' lists of papers, indexed by title."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._by_title: dict[str, list[_Listed]] = defaultdict(list)
        self._editions: set[tuple[str, int]] = set()
        for record in (record for record in records if not has_failed(record)):
            year, title = year_of(record), record.get("title")
            if not (year and title and record.get("venue")):
                raise PsError(
                    f"{describe(record)}: a listed paper needs a `title`, a `venue` and a `year`. ps-fetch paperlist gives them."
                )
            venue, accepted = venue_name(str(record["venue"])), parse_decision(record.get("decision"))
            self._by_title[title_key(str(title))].append(
                _Listed(venue, year, accepted, "short" in str(record.get("status")).lower())
            )
            if accepted:
                self._editions.add((venue, year))
        if not self._editions:
            raise PsError("the lists hold no paper whose `decision` is accept. Make them with ps-fetch paperlist.")

    def label(self, record: Record) -> Record | str:
        """Return the record with its decision, or else the step of `FUNNEL` that drops it."""
        if has_failed(record):
            return FUNNEL[0]
        venue, year = lookup(record, "latex.venue") or record.get("venue"), year_of(record)
        if not venue:
            return FUNNEL[1]
        title = str(record.get("title") or "")
        # One that starts with a colon has lost its method's name to a macro, and would match nothing.
        if not year or not (key := title_key(title)) or title.lstrip().startswith(":"):
            return FUNNEL[2]
        matches = [match for match in self._by_title.get(key, ()) if -YEARS_BEFORE <= match.year - year <= YEARS_AFTER]
        accepts = sorted(match for match in matches if match.accepted)
        comment = _field_text(_COMMENT, record)
        # The signs of a workshop count against accepts too: a filter that only rejects met would tell the two apart.
        if (
            lookup(record, "latex.workshop")
            or "workshop" in comment.lower()
            or (not accepts and any(match.accepted is None for match in matches))
        ):
            return FUNNEL[3]
        if any(match.is_short for match in accepts) or re.search(r"short paper|extended abstract", comment.lower()):
            return FUNNEL[4]
        if lookup(record, "latex.references") is False:
            return FUNNEL[5]
        if (pages := parse_number(lookup(record, "found.pages"))) and not LEAST_PAGES <= pages <= MOST_PAGES:
            return FUNNEL[6]
        if parse_decision(record.get("decision")) is not None:
            return record
        if accepts:
            return record | {"decision": "accept", "accepted_at": f"{accepts[0].venue} {accepts[0].year}"}
        # Even a paper that was once rejected may since have been accepted where its template points.
        if (venue_name(str(venue)), lookup(record, "latex.year") or year) not in self._editions:
            return FUNNEL[7]
        # It may have been retitled, or accepted where no list was given.
        if says_accepted(comment) or _field_text(_JOURNAL, record):
            return FUNNEL[8]
        return record | {"decision": "reject", "implied_reject": not matches}


def _field_text(name: re.Pattern[str], record: Record) -> str:
    """Join the fields whose names match. arXiv's pages, API and dumps each spell a field's name differently."""
    return "; ".join(str(value) for key, value in record.items() if value and name.fullmatch(key.strip())).strip()


def label_records(
    records: Iterable[Record], lists: Lists, skipped: Skipped, *, jobs: int | None = None, timeout: float | None = None
) -> Iterator[Record]:
    """Yield the papers that pass the filters, with their decisions, and the failed ones. Sources are not compiled."""
    kinds: Counter[str] = Counter()
    for record in map_records(
        _with_source_description, records, "label", jobs=jobs, timeout=timeout, isolate=_is_unread
    ):
        if isinstance(labelled := lists.label(record), str):
            skipped.add(labelled)
            if has_failed(record):
                yield record
        else:
            kinds[kind_of_label(labelled)] += 1
            yield labelled
    _log_funnel(kinds, skipped)


def kind_of_label(record: Record) -> str:
    if parse_decision(record["decision"]):
        return "accept"
    return "implied reject" if record.get("implied_reject") else "reject"


def _log_funnel(kinds: Counter[str], skipped: Skipped) -> None:
    left = kinds.total() + skipped.total
    lines = ["the funnel", f"{left:>9,}  papers"]
    for reason in FUNNEL:
        left -= skipped.reasons[reason]
        lines.append(f"{left:>9,}  less {skipped.reasons[reason]:,} {reason}")
    totals = ", ".join(f"{kinds[kind]:,} {kind}s" for kind in ("accept", "implied reject", "reject"))
    log.info("\n".join([*lines, f"{'':>9}  {totals}"]))


def _is_unread(record: Record) -> bool:
    return "latex" not in record and not (record.get("venue") and record.get("title")) and bool(source_of(record))


def _with_source_description(record: Record) -> Record:
    if not _is_unread(record):
        return record
    from ps_tools.papers.latex.document import open_document
    from ps_tools.papers.render import with_description

    return with_description(record, open_document(source_of(record)).description())
