"""Connect a chair's own rows with a ranking: a column as one more judge, and the rows back with their ranks."""

import re
from collections.abc import Iterable, Iterator

from ps_tools.errors import PsError, arg
from ps_tools.progress import alert, log
from ps_tools.records.fields import (
    AS_READ,
    RANK_FIELDS,
    RATING_FIELDS,
    Record,
    listed,
    lookup,
    parse_number,
    rename_user_fields,
    with_warnings,
    without,
)
from ps_tools.records.identity import IdMatcher
from ps_tools.records.joining import JoinedPapers
from ps_tools.records.sheets.cells import read_cell
from ps_tools.records.spool import Spool
from ps_tools.records.warning_codes import WarningCode, has_warning, without_warnings

_SUMMARY_ROW = re.compile(r"(?i)(?:grand |sub)?(?:totals?|sum|mean|average|median):?")


def _is_a_paper(row: Record) -> bool:
    """Return whether a row has an id, and is not a sheet's total or mean."""
    return row.get("id") is not None and bool(row.get("title") or not _SUMMARY_ROW.fullmatch(str(row["id"])))


def column_ratings(papers: Spool, column: str) -> Iterator[Record]:
    """Yield a column's numbers as the ratings of a judge of that name. A paper with an empty cell gets none."""
    cells = (
        {"id": paper["id"], column: read_cell("rating", str(value)), AS_READ: paper.get(AS_READ, {})}
        for paper in papers
        if _is_a_paper(paper) and (value := lookup(paper, column)) is not None
    )
    filled = [paper for paper in JoinedPapers(cells, [column]).by_id.values() if column in paper]
    if not filled:
        raise PsError(f"{arg('score')}: no row of {arg('papers')} has an id and a value for {column!r}.")
    for paper in filled:
        if (number := parse_number(paper[column])) is None:
            raise PsError(
                f"{arg('score')}: {column!r} is {str(paper[column])[:40]!r} for {paper['id']}, and no number."
            )
        yield {"id": paper["id"], "judge": column, "theta": number, "score_field": column}


def with_papers_ids(ratings: Iterable[Record], papers: Spool) -> Iterator[Record]:
    """Spell the ratings' ids as the papers do, since a spreadsheet may have turned 007 into 7."""
    ids = IdMatcher(str(paper["id"]) for paper in papers if paper.get("id") is not None)
    for rating in ratings:
        yield rating | {"id": found} if (found := ids.find(rating.get("id"))) else rating


def ranked_papers(fused: Iterable[Record], papers: Spool) -> Iterator[Record]:
    """Yield every one of the papers with its fused rating, best first. Those without a rating come last."""
    ratings = {rating["id"]: rating for rating in fused}
    if not ratings:
        raise PsError(f"there are no ratings to rank by. Give those of ps-pl-fit, or a column with {arg('score')}.")
    rows: dict[str | None, list[int]] = {name: [] for name in (*ratings, None)}
    for row, paper in enumerate(papers):
        rows[name if (name := str(paper.get("id"))) in ratings else None].append(row)
    strays = [name for name in ratings if not rows[name]]
    if len(strays) == len(ratings):
        raise PsError(f"{arg('papers')} has none of the ratings' ids, such as {strays[0]!r}.")
    if strays:
        alert(f"{len(strays):,} rated papers are not in {arg('papers')}, such as {strays[0]}; they keep their ranks")
    if unrated := rows[None]:
        log.info(f"{len(unrated):,} rows have no rating and come last, such as {papers[unrated[0]].get('id')}")
    for name, rating in ratings.items():
        yield from [_with_rating(papers[row], rating) for row in rows[name]] or [rating]
    yield from (_without_rating(papers[row]) for row in rows[None])


def _without_rating(paper: Record) -> Record:
    """Return a paper without an earlier rating. In an unrated one, a `rank` or `judges` is the user's, and is renamed."""
    if "warnings" in paper:
        paper = paper | {"warnings": without_warnings(listed(paper, "warnings"), WarningCode.ABOUT_RANK)}
    if "theta" in paper:
        return without(paper, [*RATING_FIELDS, "by_precision"])
    return rename_user_fields(paper, [*RANK_FIELDS, "sigma", "percentile", "judges"])


def _with_rating(paper: Record, rating: Record) -> Record:
    warnings = [
        WarningCode.ABOUT_RANK.sentence(f"it counts the judge {name}, who did no better than chance")
        for name, entry in rating["judges"].items()
        if entry["weight"] and has_warning(listed(entry, "warnings"), WarningCode.LIKE_CHANCE)
    ]
    # The fusion has logged these once for all papers.
    as_read = paper.get(AS_READ, {}) | {"warnings": [*listed(paper, "warnings"), *warnings]}
    return with_warnings(_without_rating(paper) | without(rating, ["title"]), warnings) | {AS_READ: as_read}
