"""Group ratings into tournaments. Each gets a separate board, since θ cannot be compared between tournaments."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ps_tools.ranking.core.posterior import percentiles
from ps_tools.ranking.fuse import fuse_ratings
from ps_tools.ranking.ratings import fit_ratings
from ps_tools.records.fields import Record, file_of, listed, parse_number
from ps_tools.records.identity import id_text
from ps_tools.report.material import Material
from ps_tools.stats.groups import linked_groups

# More groups than this are one thin tournament, which its fit warns of.
_MAX_GROUPS = 8
_PERCENTILE_ROUNDING = 0.051  # percentiles may have been rounded to one decimal


@dataclass
class Tournament:
    """The ratings that share one scale, with their newcomers and orderings."""

    ratings: list[Record]
    newcomers: list[Record]
    orderings: list[Record]
    notes: list[str]


def _components(sets: Sequence[Iterable[Hashable]]) -> list[int]:
    """Number the sets, so that those joined by a chain of shared members have the same number."""
    first: dict[Hashable, int] = {}
    links = [(at, first.setdefault(member, at)) for at, members in enumerate(sets) for member in members]
    return list(linked_groups(len(sets), links).tolist()) if sets else []


def _grouped(records: Sequence[Record], keys: Iterable[Hashable]) -> list[list[Record]]:
    groups = defaultdict(list)
    for record, key in zip(records, keys, strict=True):
        groups[key].append(record)
    return list(groups.values())


def _entries(rating: Record) -> dict[str, Record]:
    """Return a rating's parts by judge. An unfused rating is its only part."""
    judges = rating.get("judges")
    entries = judges if isinstance(judges, dict) else {str(rating.get("judge")): rating}
    return {name: entry for name, entry in entries.items() if isinstance(entry, dict)}


def _fit_keys(rating: Record) -> list[tuple[str, float | None]]:
    """Identify the fits behind a rating by judge and spread. Skip a model's scores, which belong to no tournament."""
    entries = _entries(rating).items()
    return [(name, parse_number(entry.get("prior_sd"))) for name, entry in entries if "score_field" not in entry]


def _papers_in(ordering: Record) -> list[str]:
    return [
        name if isinstance(name, str) else id_text(name)
        for name in listed(ordering, "ranking") or listed(ordering, "shown")
    ]


def _has_local_percentiles(ratings: list[Record], if_unknown: bool) -> bool:
    """Return whether the ratings' percentiles were computed among just these papers."""
    first = _fit_keys(ratings[0])
    same_fit = list({rating["id"]: rating for rating in ratings if _fit_keys(rating) == first}.values())
    theta, stored = (
        np.array([parse_number(rating.get(name)) for rating in same_fit], float) for name in ("theta", "percentile")
    )
    if np.isnan(stored).any():
        return if_unknown and len(same_fit) > 1
    return len(same_fit) > 1 and bool(np.allclose(percentiles(theta, theta), stored, atol=_PERCENTILE_ROUNDING))


def _split_by(ratings: list[Record], key: Callable[[Record], Hashable]) -> list[list[Record]]:
    """Group ratings by key, and merge groups that share a paper."""
    return _grouped(ratings, _components([[rating["id"], (key(rating),)] for rating in ratings]))


def _split_into_scales(ratings: list[Record], material: Material, linked: dict[str, int]) -> list[list[Record]]:
    """Split ratings that seem to be of one fit into separate scales: by connected group, year or file."""

    def group(rating: Record) -> Hashable:
        return linked.get(rating["id"], str(next(iter(_entries(rating).values()), {}).get("group")))

    all_linked = all(rating["id"] in linked for rating in ratings)
    if all_linked or not any(rating["id"] in linked for rating in ratings):
        parts = _split_by(ratings, group)
        if 1 < len(parts) <= _MAX_GROUPS:
            return parts
        if all_linked and len(parts) == 1:
            return parts
    for key, if_unknown in ((lambda rating: material.facts[rating["id"]].get("year"), True), (file_of, True)):
        parts = _split_by(ratings, key)
        if len(parts) > 1 and all(_has_local_percentiles(part, if_unknown) for part in parts):
            return parts
    return [ratings]


def _tournament_of(newcomer: Record, tournaments: Sequence[Tournament], material: Material) -> Tournament | None:
    """Find the tournament whose frozen file rated a newcomer or, failing that, the only one that shares a fit."""
    file, fits = material.checksums.get(newcomer["ratings_sha256"]), set(_fit_keys(newcomer))
    named = [tournament for tournament in tournaments if tournament.ratings and file_of(tournament.ratings[0]) == file]
    alike = [
        tournament for tournament in tournaments if tournament.ratings and fits & set(_fit_keys(tournament.ratings[0]))
    ]
    if len(named) == 1:
        return named[0]
    return alike[0] if len(alike) == 1 else None


def tournaments_in(material: Material, seed: int) -> list[Tournament]:
    """Sort the material's ratings, newcomers and orderings into tournaments. Fit ratings if there are none."""
    ratings = [rating for rating in material.ratings if "ratings_sha256" not in rating]
    newcomers = [rating for rating in material.ratings if "ratings_sha256" in rating]
    played = [
        ordering for ordering in material.orderings if "ranking" in ordering and ordering.get("schedule") != "newcomer"
    ]
    members = list(map(_papers_in, played))
    groups = _components(members)
    notes = []
    if played and not ratings:
        for orderings in _grouped(played, groups) if len(set(groups)) <= _MAX_GROUPS else [played]:
            ratings += fuse_ratings(fit_ratings.stream(orderings, seed=seed))
        notes.append("The ratings are those of ps-pl-fit and ps-fuse on the orderings, with their defaults.")
    linked = {name: group for names, group in zip(members, groups, strict=True) for name in names}
    tournaments = [
        Tournament(part, [], [], list(notes))
        for alike in _grouped(ratings, _components([[rating["id"], *_fit_keys(rating)] for rating in ratings]))
        for part in _split_into_scales(alike, material, linked)
    ]
    strays: dict[str, Tournament] = {}
    for newcomer in newcomers:
        note = "The ratings that these newcomers were placed among are not in this site."
        home = _tournament_of(newcomer, tournaments, material) or strays.setdefault(
            newcomer["ratings_sha256"], Tournament([], [], [], [note])
        )
        home.newcomers.append(newcomer)
    tournaments += strays.values()
    homes = {
        rating["id"]: tournament
        for tournament in tournaments
        for rating in (*tournament.ratings, *tournament.newcomers)
    }
    unrated = 0
    for ordering in material.orderings:
        if found := next((homes[name] for name in _papers_in(ordering) if name in homes), None):
            found.orderings.append(ordering)
        else:
            unrated += 1
    if unrated:
        material.skipped.reasons["orderings of papers that have no rating"] += unrated
    return tournaments
