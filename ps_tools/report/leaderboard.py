"""One tournament's board: a row for each paper, from its ratings or fused ratings."""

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

_MOST_WARNINGS = 12


@dataclass
class Leaderboard:
    name: str
    """What tells it from the site's other boards."""
    year: int | None
    ratings: list[Record]
    """Best first. Each has `theta`, `sigma`, `percentile`, `percentile_ci`, `percentile_delta` and `is_new`."""
    judges: dict[str, dict[str, Record]]
    """By judge and id: its own `theta` and `sigma`, and its `percentile` in the whole field."""
    spending: list[Spending]
    has_orderings: bool
    notes: list[str]
    warnings: list[str]
    file: str = ""

    def rows(self, material: Material) -> list[Record]:
        several = self.judges if len(self.judges) > 1 else {}
        return [
            {"rank": rank, "id": material.shown_id(name := rating["id"]), "title": material.title_of(name)}
            | {"year": material.known[name].get("year")}
            | {key: rating[key] for key in ("theta", "sigma", "percentile", "percentile_delta")}
            | {f"percentile by {judge}": own.get(name, {}).get("percentile") for judge, own in several.items()}
            | dict(zip(("percentile_low", "percentile_high"), rating["percentile_ci"], strict=True))
            | ({"newcomer": material.known[name].get("date", "yes")} if rating["is_new"] else {})
            for rank, rating in enumerate(self.ratings, 1)
        ]


def build_leaderboards(material: Material, seed: int) -> list[Leaderboard]:
    """The newest first."""
    boards = [_board(tournament, material) for tournament in tournaments_in(material, seed)]
    boards.sort(key=lambda board: (-(board.year or 0), -len(board.ratings)))
    counts, seen = Counter(board.name for board in boards), Counter[str]()
    for board in boards:
        seen[name := board.name] += 1
        board.name += (
            f" {seen[name]}" if counts[name] > 1 and not board.year else f" ({seen[name]})" * (counts[name] > 1)
        )
    return boards


def _overall(ratings: list[Record], table: RatingTable, notes: list[str]) -> list[Record]:
    """One rating for each paper: the fused one if it covers every judge given, or else a new fusion."""
    if len(table.entries) == 1:
        return list({rating["id"]: rating for rating in sorted(ratings, key=lambda each: "judges" in each)}.values())
    fused = [rating for rating in ratings if isinstance(rating.get("judges"), dict)]
    by_id = {rating["id"]: rating for rating in fused}
    is_one_fusion = all(rating["theta"] == by_id[rating["id"]]["theta"] for rating in fused)
    covered = (name in by_id and judge in by_id[name]["judges"] for judge, own in table.entries.items() for name in own)
    if is_one_fusion and all(covered):
        return list(by_id.values())
    notes.append(f"The {len(table.entries)} judges were fused here, with the defaults of ps-fuse.")
    return fuse_ratings(fused + [rating for rating in ratings if "judges" not in rating])


def _completed(ratings: list[Record], field: list[Record]) -> list[Record]:
    theta, scale = (np.array([number_in(rating, "theta") for rating in own], float) for own in (ratings, field))
    sigma = np.array([number_in(rating, "sigma") for rating in ratings], float)
    places, intervals = percentiles(theta, scale).tolist(), percentile_intervals(theta, sigma, scale).tolist()
    completed = []
    for rating, own, place, interval in zip(ratings, theta.tolist(), places, intervals, strict=True):
        spread, given = number_in(rating, "sigma"), number_in(rating, "percentile")
        ends = list(map(parse_number, listed(rating, "percentile_ci")))
        if len(ends) != 2 or None in ends:
            ends = [None, None] if spread is None else interval
        numbers = {
            "theta": own,
            "sigma": spread,
            "percentile": place if given is None else given,
            "percentile_ci": ends,
        }
        completed.append(rating | numbers | {"is_new": "ratings_sha256" in rating})
    return completed


def _judges(table: RatingTable, incumbents: set[str]) -> dict[str, dict[str, Record]]:
    """A judge of one band is placed among the papers of the judge that saw most, so that all columns read alike."""
    broadest = max(table.entries.values(), key=len)
    judges = {}
    for judge, own in table.entries.items():
        has_z = all("z" in entry for entry in (*own.values(), *broadest.values()))
        is_partial = has_z and len(own.keys() & incumbents) < NEARLY_ALL * len(incumbents)
        key, field = ("z", broadest) if is_partial else ("theta", own)
        scale = np.array([entry[key] for name, entry in field.items() if name in incumbents])
        values = np.array([entry[key] for entry in own.values()])
        places = (
            percentiles(values, scale).tolist() if len(scale) else [entry.get("percentile") for entry in own.values()]
        )
        judges[judge] = {
            name: entry | {"percentile": place} for (name, entry), place in zip(own.items(), places, strict=True)
        }
    return judges


def _warnings(ratings: list[Record]) -> list[str]:
    """Those of the fits. A newcomer's own are on its row."""
    found: dict[str, None] = {}
    for rating in ratings:
        judges = rating["judges"] if isinstance(rating.get("judges"), dict) else {rating.get("judge"): rating}
        for judge, entry in judges.items():
            found |= dict.fromkeys(
                f"{f'Judge {judge}' if judge else 'The fit'}: {each}" for each in listed(entry, "warnings")
            )
    return list(found)[:_MOST_WARNINGS]


def _board(tournament: Tournament, material: Material) -> Leaderboard:
    notes, given = tournament.notes, tournament.ratings
    field = _overall(given, read_rating_table(given, Skipped()), notes) if given else []
    newcomers = list({rating["id"]: rating for rating in tournament.newcomers}.values())
    if field and any(("judges" in rating) != ("judges" in field[0]) for rating in newcomers):
        raise PsError(
            "the newcomers were rated against other ratings than these. Give the frozen file that ps-newcomer had."
        )
    incumbents = {rating["id"] for rating in field}
    newcomers = [rating for rating in newcomers if rating["id"] not in incumbents]
    ratings = _with_deltas(_completed(field + newcomers, field or newcomers), material)
    ratings.sort(key=lambda rating: (-rating["theta"], rating["id"]))
    judges = _judges(read_rating_table(ratings, Skipped()), incumbents)
    years = {material.known[rating["id"]].get("year") for rating in field or newcomers}
    year = years.pop() if len(years) == 1 else None
    spent = spending(tournament.orderings, newcomers, next(iter(judges)) if len(judges) == 1 else UNNAMED)
    return Leaderboard(
        str(year or "Tournament"), year, ratings, judges, spent, bool(tournament.orderings), notes, _warnings(given)
    )


def _with_deltas(ratings: list[Record], material: Material) -> list[Record]:
    if not any("percentile_delta" in rating for rating in ratings):
        # Submissions count within a year, or a steady author would pass for one who floods.
        years = {material.known[rating["id"]].get("year") for rating in ratings}
        papers = [
            each for each in material.authorships if None in years or material.known[each["id"]].get("year") in years
        ]
        with suppress(PsError):  # no authors are known, and the page says so
            ratings = list(adjust_for_mass_submission(ratings, papers))
    return [rating | {"percentile_delta": number_in(rating, "percentile_delta")} for rating in ratings]
