"""Build a leaderboard for each tournament, with a row for each paper."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np

from ps_tools.errors import PsError
from ps_tools.llm.questions import fingerprint
from ps_tools.ranking.by_judge import UNNAMED, RatingTable, read_rating_table
from ps_tools.ranking.fuse import adjust_for_mass_submission, fuse_ratings, ranks_of, with_percentiles
from ps_tools.records.fields import Record, judge_percentile, listed, parse_number
from ps_tools.records.labels import Skipped, number_in
from ps_tools.report.boards import Tournament, tournaments_in
from ps_tools.report.costs import Spending, spending
from ps_tools.report.material import Material

_MAX_WARNINGS = 12
_FIGURES = ("theta", "sigma", "percentile", "percentile_delta", "adjusted_percentile")
# A whole field's percentiles have a mean of 50.
_MOST_POINTS_OFF_CENTRE = 5


@dataclass
class Leaderboard:
    """One tournament's ratings and costs, ready to show."""

    name: str
    """A name that is unique among the site's boards, such as the year."""
    stem: str
    """The name of its page, without the suffix."""
    year: int | None
    ratings: list[Record]
    """The ratings, best first, with `theta`, `sigma`, `percentile`, `percentile_ci`, `percentile_delta` and `is_new`."""
    judges: dict[str, dict[str, Record]]
    """Each judge's `theta` and `sigma` for a paper, with its `percentile` in the whole field, by judge and id."""
    spending: list[Spending]
    has_orderings: bool
    notes: list[str]
    warnings: list[str]

    @property
    def is_a_cut(self) -> bool:
        """Return whether the board holds only one end or a band of its field, as after --top."""
        places = [rating["percentile"] for rating in self.ratings if not rating["is_new"]]
        return bool(places) and abs(fmean(places) - 50) > _MOST_POINTS_OFF_CENTRE

    @cached_property
    def ranks(self) -> list[int]:
        """Return the rows' ranks: those of ps-fuse or, among newcomers or without them, the rows' places."""
        stored = [parse_number(rating.get("rank")) for rating in self.ratings]
        if None in stored or any(rating["is_new"] for rating in self.ratings):
            return ranks_of(np.array([rating["theta"] for rating in self.ratings]))
        return [int(rank or 0) for rank in stored]

    def rows(self, material: Material) -> list[Record]:
        """Return the board's rows for leaderboard.csv."""
        judges = self.judges if len(self.judges) > 1 else {}
        return [
            {"rank": rank, "id": material.shown_id(name := rating["id"]), "title": material.title_of(name)}
            | {"year": material.facts[name].get("year")}
            | {key: rating[key] for key in _FIGURES}
            | {f"percentile by {judge}": entries.get(name, {}).get("percentile") for judge, entries in judges.items()}
            | dict(zip(("percentile_low", "percentile_high"), rating["percentile_ci"], strict=True))
            | ({"newcomer": material.facts[name].get("date", "yes")} if rating["is_new"] else {})
            for rank, rating in zip(self.ranks, self.ratings, strict=True)
        ]


def build_leaderboards(material: Material, seed: int) -> list[Leaderboard]:
    """Build a board for each tournament, the newest first."""
    boards = [_board(tournament, material) for tournament in tournaments_in(material, seed)]
    boards.sort(key=lambda board: (-(board.year or 0), -len(board.ratings)))
    counts, seen = Counter(board.name for board in boards), Counter[str]()
    for board in boards:
        seen[name := board.name] += 1
        if counts[name] > 1:
            board.name += f" ({seen[name]})" if board.year else f" {seen[name]}"
    return boards


def _overall_ratings(ratings: list[Record], table: RatingTable, notes: list[str]) -> list[Record]:
    """Return one rating for each paper: a lone judge's, the fused one if it covers every judge, or else ps-fuse's."""
    if len(table.entries) == 1:
        by_id = {rating["id"]: rating for rating in sorted(ratings, key=lambda rating: "judges" in rating)}
        return with_percentiles(list(by_id.values()))
    fused = [rating for rating in ratings if isinstance(rating.get("judges"), dict)]
    by_id = {rating["id"]: rating for rating in fused}
    is_one_fusion = all(rating["theta"] == by_id[rating["id"]]["theta"] for rating in fused)
    covered = (
        name in by_id and judge in by_id[name]["judges"] for judge, entries in table.entries.items() for name in entries
    )
    if is_one_fusion and all(covered):
        return with_percentiles(list(by_id.values()))
    notes.append(f"The {len(table.entries)} judges were fused here, with the defaults of ps-fuse.")
    return fuse_ratings(fused + [rating for rating in ratings if "judges" not in rating])


def _as_shown(rating: Record) -> Record:
    """Return a rating with its figures as numbers, or None where it has none, and with `is_new`."""
    ends = list(map(parse_number, listed(rating, "percentile_ci")))
    figures = {name: number_in(rating, name) for name in _FIGURES}
    return (
        rating
        | figures
        | {"percentile_ci": ends if len(ends) == 2 else [None, None], "is_new": "ratings_sha256" in rating}
    )


def _ratings_by_judge(ratings: list[Record]) -> dict[str, dict[str, Record]]:
    """Return each judge's ratings by id, with the percentile that its column shows."""
    return {
        judge: {name: entry | {"percentile": judge_percentile(entry)} for name, entry in entries.items()}
        for judge, entries in read_rating_table(ratings, Skipped()).entries.items()
    }


def _warnings(ratings: list[Record]) -> list[str]:
    """Collect the fits' distinct warnings. A newcomer's warnings are shown on its row instead."""
    found: dict[str, None] = {}
    for rating in ratings:
        judges = rating["judges"] if isinstance(rating.get("judges"), dict) else {rating.get("judge"): rating}
        for judge, entry in judges.items():
            found |= dict.fromkeys(
                f"{f'Judge {judge}' if judge else 'The fit'}: {warning}" for warning in listed(entry, "warnings")
            )
    return list(found)[:_MAX_WARNINGS]


def _board(tournament: Tournament, material: Material) -> Leaderboard:
    notes, stored = tournament.notes, tournament.ratings
    field = _overall_ratings(stored, read_rating_table(stored, Skipped()), notes) if stored else []
    newcomers = list({rating["id"]: rating for rating in tournament.newcomers}.values())
    if field and any(("judges" in rating) != ("judges" in field[0]) for rating in newcomers):
        raise PsError(
            "the newcomers were rated against other ratings than these. Give the frozen file that ps-newcomer had."
        )
    incumbents = {rating["id"] for rating in field}
    newcomers = [rating for rating in newcomers if rating["id"] not in incumbents]
    ratings = list(map(_as_shown, _with_deltas(field + with_percentiles(newcomers, field), material)))
    ratings.sort(key=lambda rating: -round(rating["theta"], 9))
    judges = _ratings_by_judge(ratings)
    years = {material.facts[rating["id"]].get("year") for rating in field or newcomers}
    year = years.pop() if len(years) == 1 else None
    spent = spending(tournament.orderings, newcomers, next(iter(judges)) if len(judges) == 1 else UNNAMED)
    # Other boards come and go, so the address rests on nothing but this board's own year, judges and first id.
    key = fingerprint(min(incumbents or (rating["id"] for rating in newcomers)), sorted(judges))[:6]
    return Leaderboard(
        str(year or "Tournament"),
        f"leaderboard-{year}-{key}" if year else f"leaderboard-{key}",
        year,
        ratings,
        judges,
        spent,
        bool(tournament.orderings),
        notes,
        _warnings(stored),
    )


def _with_deltas(ratings: list[Record], material: Material) -> list[Record]:
    """Adjust for mass submission as ps-fuse does with the files that list these papers, unless it has done so."""
    if material.is_public or any("percentile_delta" in rating for rating in ratings):
        return ratings
    ids = {rating["id"] for rating in ratings}
    files = {file for paper in material.authorships if paper["id"] in ids for file in paper["files"]}
    papers = [paper for paper in material.authorships if paper["files"] & files]
    with suppress(PsError):  # no authors are known, and the page says so
        return list(adjust_for_mass_submission(ratings, papers, argument="papers"))
    return ratings
