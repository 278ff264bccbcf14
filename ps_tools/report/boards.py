"""Which ratings are on one scale. Each tournament has a board of its own, since θ means nothing between two."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ps_tools.ranking.core.posterior import percentiles
from ps_tools.ranking.ratings import fit_ratings
from ps_tools.records.fields import Record, file_of, listed, parse_number, without
from ps_tools.records.identity import id_text
from ps_tools.report.material import Material
from ps_tools.stats.groups import linked_groups

# More groups than this are one thin tournament, which its fit warns of.
_MOST_GROUPS = 8


@dataclass
class Tournament:
    ratings: list[Record]
    newcomers: list[Record]
    orderings: list[Record]
    notes: list[str]


def _connected(sets: Sequence[Iterable[Hashable]]) -> list[int]:
    """A number for each set, the same for those that a chain of shared members joins."""
    first: dict[Hashable, int] = {}
    links = [(at, first.setdefault(member, at)) for at, members in enumerate(sets) for member in members]
    return list(linked_groups(len(sets), links).tolist()) if sets else []


def _grouped(records: Sequence[Record], keys: Iterable[Hashable]) -> list[list[Record]]:
    groups = defaultdict(list)
    for record, key in zip(records, keys, strict=True):
        groups[key].append(record)
    return list(groups.values())


def _entries(rating: Record) -> dict[str, Record]:
    judges = rating.get("judges")
    entries = judges if isinstance(judges, dict) else {str(rating.get("judge")): rating}
    return {name: entry for name, entry in entries.items() if isinstance(entry, dict)}


def _fits(rating: Record) -> list[tuple[str, float | None]]:
    """A fit is known by its judge and its spread. A model's scores belong to no one tournament."""
    entries = _entries(rating).items()
    return [(name, parse_number(entry.get("prior_sd"))) for name, entry in entries if "score_field" not in entry]


def _papers_in(ordering: Record) -> list[str]:
    return [
        name if isinstance(name, str) else id_text(name)
        for name in listed(ordering, "ranking") or listed(ordering, "shown")
    ]


def _stands_alone(ratings: list[Record], if_unknown: bool) -> bool:
    """Whether the percentiles were counted among just these papers."""
    first = _fits(ratings[0])
    own = list({rating["id"]: rating for rating in ratings if _fits(rating) == first}.values())
    theta, given = (
        np.array([parse_number(rating.get(name)) for rating in own], float) for name in ("theta", "percentile")
    )
    if np.isnan(given).any():
        return if_unknown and len(own) > 1
    return len(own) > 1 and bool(np.allclose(percentiles(theta, theta), given, atol=0.051))


def _split(ratings: list[Record], key: Callable[[Record], Hashable]) -> list[list[Record]]:
    """By the key, but for the parts that share a paper."""
    return _grouped(ratings, _connected([[rating["id"], (key(rating),)] for rating in ratings]))


def _scales(ratings: list[Record], material: Material, linked: dict[str, int]) -> list[list[Record]]:
    """Of ratings that seem to be of one fit."""

    def group(rating: Record) -> Hashable:
        return linked.get(rating["id"], str(next(iter(_entries(rating).values()), {}).get("group")))

    is_known = all(rating["id"] in linked for rating in ratings)
    if is_known or not any(rating["id"] in linked for rating in ratings):
        parts = _split(ratings, group)
        if 1 < len(parts) <= _MOST_GROUPS:
            return [
                [without(rating, ["percentile", "percentile_ci"]) for rating in part]
                if not _stands_alone(part, False)
                else part
                for part in parts
            ]
        if is_known and len(parts) == 1:
            return parts
    for key, if_unknown in ((lambda rating: material.known[rating["id"]].get("year"), True), (file_of, True)):
        parts = _split(ratings, key)
        if len(parts) > 1 and all(_stands_alone(part, if_unknown) for part in parts):
            return parts
    return [ratings]


def _home(newcomer: Record, tournaments: Sequence[Tournament], material: Material) -> Tournament | None:
    """The tournament whose frozen file rated it or, failing that, the only one with the same fits."""
    file, fits = material.checksums.get(newcomer["ratings_sha256"]), set(_fits(newcomer))
    named = [own for own in tournaments if own.ratings and file_of(own.ratings[0]) == file]
    alike = [own for own in tournaments if own.ratings and fits & set(_fits(own.ratings[0]))]
    return named[0] if len(named) == 1 else alike[0] if len(alike) == 1 else None


def tournaments_in(material: Material, seed: int) -> list[Tournament]:
    ratings = [rating for rating in material.ratings if "ratings_sha256" not in rating]
    newcomers = [rating for rating in material.ratings if "ratings_sha256" in rating]
    played = [each for each in material.orderings if "ranking" in each and each.get("schedule") != "newcomer"]
    members = list(map(_papers_in, played))
    groups = _connected(members)
    notes = []
    if played and not ratings:
        for own in _grouped(played, groups) if len(set(groups)) <= _MOST_GROUPS else [played]:
            ratings += fit_ratings.stream(own, seed=seed)
        notes.append("The ratings were fitted here from the orderings, with the defaults of ps-pl-fit.")
    linked = {name: group for names, group in zip(members, groups, strict=True) for name in names}
    tournaments = [
        Tournament(part, [], [], list(notes))
        for alike in _grouped(ratings, _connected([[rating["id"], *_fits(rating)] for rating in ratings]))
        for part in _scales(alike, material, linked)
    ]
    strays: dict[str, Tournament] = {}
    for newcomer in newcomers:
        note = "The ratings that these newcomers were placed among are not in this site."
        home = _home(newcomer, tournaments, material) or strays.setdefault(
            newcomer["ratings_sha256"], Tournament([], [], [], [note])
        )
        home.newcomers.append(newcomer)
    tournaments += strays.values()
    homes = {rating["id"]: own for own in tournaments for rating in (*own.ratings, *own.newcomers)}
    strangers = 0
    for ordering in material.orderings:
        if found := next((homes[name] for name in _papers_in(ordering) if name in homes), None):
            found.orderings.append(ordering)
        else:
            strangers += 1
    if strangers:
        material.skipped.reasons["orderings of papers that have no rating"] += strangers
    return tournaments
