"""Build a leaderboard for each tournament, with a row for each paper."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ps_tools.errors import PsError
from ps_tools.ranking.by_judge import UNNAMED, RatingTable, read_rating_table
from ps_tools.ranking.core.common_scale import NEARLY_ALL
from ps_tools.ranking.core.posterior import percentile_intervals, percentiles
from ps_tools.ranking.fuse import adjust_for_mass_submission, fuse_ratings
from ps_tools.records.fields import Record, listed, parse_number
from ps_tools.records.labels import Skipped, number_in
from ps_tools.report.boards import Tournament, tournaments_in
from ps_tools.report.costs import Spending, spending
from ps_tools.report.material import Material

_MAX_WARNINGS = 12


@dataclass
class Leaderboard:
    """One tournament's ratings and costs, ready to show."""

    name: str
    """A name that is unique among the site's boards, such as the year."""
    year: int | None
    ratings: list[Record]
    """The ratings, best first, with `theta`, `sigma`, `percentile`, `percentile_ci`, `percentile_delta` and `is_new`."""
    judges: dict[str, dict[str, Record]]
    """Each judge's `theta` and `sigma` for a paper, with its `percentile` in the whole field, by judge and id."""
    spending: list[Spending]
    has_orderings: bool
    notes: list[str]
    warnings: list[str]
    file: str = ""

    def rows(self, material: Material) -> list[Record]:
        """Return the board's rows for leaderboard.csv."""
        judges = self.judges if len(self.judges) > 1 else {}
        return [
            {"rank": rank, "id": material.shown_id(name := rating["id"]), "title": material.title_of(name)}
            | {"year": material.facts[name].get("year")}
            | {key: rating[key] for key in ("theta", "sigma", "percentile", "percentile_delta")}
            | {f"percentile by {judge}": entries.get(name, {}).get("percentile") for judge, entries in judges.items()}
            | dict(zip(("percentile_low", "percentile_high"), rating["percentile_ci"], strict=True))
            | ({"newcomer": material.facts[name].get("date", "yes")} if rating["is_new"] else {})
            for rank, rating in enumerate(self.ratings, 1)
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
    """Return one rating for each paper: the fused one if it covers every judge, or else a new fusion."""
    if len(table.entries) == 1:
        return list(
            {rating["id"]: rating for rating in sorted(ratings, key=lambda rating: "judges" in rating)}.values()
        )
    fused = [rating for rating in ratings if isinstance(rating.get("judges"), dict)]
    by_id = {rating["id"]: rating for rating in fused}
    is_one_fusion = all(rating["theta"] == by_id[rating["id"]]["theta"] for rating in fused)
    covered = (
        name in by_id and judge in by_id[name]["judges"] for judge, entries in table.entries.items() for name in entries
    )
    if is_one_fusion and all(covered):
        return list(by_id.values())
    notes.append(f"The {len(table.entries)} judges were fused here, with the defaults of ps-fuse.")
    return fuse_ratings(fused + [rating for rating in ratings if "judges" not in rating])


def _with_percentiles(ratings: list[Record], field: list[Record]) -> list[Record]:
    """Fill in each rating's missing percentile and interval from its place in `field`, and set `is_new`."""
    theta, scale = (np.array([number_in(rating, "theta") for rating in group], float) for group in (ratings, field))
    sigma = np.array([number_in(rating, "sigma") for rating in ratings], float)
    places, intervals = percentiles(theta, scale).tolist(), percentile_intervals(theta, sigma, scale).tolist()
    completed = []
    for rating, strength, place, interval in zip(ratings, theta.tolist(), places, intervals, strict=True):
        spread, stored = number_in(rating, "sigma"), number_in(rating, "percentile")
        ends = list(map(parse_number, listed(rating, "percentile_ci")))
        if len(ends) != 2 or None in ends:
            ends = [None, None] if spread is None else interval
        numbers = {
            "theta": strength,
            "sigma": spread,
            "percentile": place if stored is None else stored,
            "percentile_ci": ends,
        }
        completed.append(rating | numbers | {"is_new": "ratings_sha256" in rating})
    return completed


def _ratings_by_judge(table: RatingTable, incumbents: set[str]) -> dict[str, dict[str, Record]]:
    """Return each judge's ratings with their percentiles.

    A judge of one band is placed among the papers of the judge that saw most, so that all columns read alike.
    """
    broadest = max(table.entries.values(), key=len)
    judges = {}
    for judge, entries in table.entries.items():
        has_z = all("z" in entry for entry in (*entries.values(), *broadest.values()))
        is_partial = has_z and len(entries.keys() & incumbents) < NEARLY_ALL * len(incumbents)
        key, field = ("z", broadest) if is_partial else ("theta", entries)
        scale = np.array([entry[key] for name, entry in field.items() if name in incumbents])
        values = np.array([entry[key] for entry in entries.values()])
        places = (
            percentiles(values, scale).tolist()
            if len(scale)
            else [entry.get("percentile") for entry in entries.values()]
        )
        judges[judge] = {
            name: entry | {"percentile": place} for (name, entry), place in zip(entries.items(), places, strict=True)
        }
    return judges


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
    ratings = _with_deltas(_with_percentiles(field + newcomers, field or newcomers), material)
    ratings.sort(key=lambda rating: (-rating["theta"], rating["id"]))
    judges = _ratings_by_judge(read_rating_table(ratings, Skipped()), incumbents)
    years = {material.facts[rating["id"]].get("year") for rating in field or newcomers}
    year = years.pop() if len(years) == 1 else None
    spent = spending(tournament.orderings, newcomers, next(iter(judges)) if len(judges) == 1 else UNNAMED)
    return Leaderboard(
        str(year or "Tournament"), year, ratings, judges, spent, bool(tournament.orderings), notes, _warnings(stored)
    )


def _with_deltas(ratings: list[Record], material: Material) -> list[Record]:
    """Add `percentile_delta`, the mass-submission adjustment, which is None where the authors are unknown."""
    if not any("percentile_delta" in rating for rating in ratings):
        # Submissions count within a year, or a steady author would pass for one who floods.
        years = {material.facts[rating["id"]].get("year") for rating in ratings}
        papers = [
            paper for paper in material.authorships if None in years or material.facts[paper["id"]].get("year") in years
        ]
        with suppress(PsError):  # no authors are known, and the page says so
            ratings = list(adjust_for_mass_submission(ratings, papers))
    return [rating | {"percentile_delta": number_in(rating, "percentile_delta")} for rating in ratings]
