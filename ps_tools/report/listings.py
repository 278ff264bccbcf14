"""Build the data of the searchable tables, as a list for each column, which loads quickest."""

from collections.abc import Iterable, Sequence

from ps_tools.records.fields import EXPECTED_RATING_FIELDS, RANGE_FIELDS, Record, listed
from ps_tools.report.leaderboard import Leaderboard
from ps_tools.report.material import Material

DETAILS_PER_FILE = 200


def _rounded(values: Iterable[float | None], digits: int) -> list[float | None]:
    return [None if value is None else round(value, digits) for value in values]


def _papers(names: Sequence[str], material: Material) -> Record:
    papers = [material.facts[name] for name in names]
    return {
        "id": list(map(material.shown_id, names)),
        "title": list(map(material.title_of, names)),
        "typed": {row: paper["typed_title"] for row, paper in enumerate(papers) if "typed_title" in paper},
        "year": [paper.get("year") for paper in papers],
        "detailsAFile": DETAILS_PER_FILE,
        "leftOut": [[each["id"], each["title"] or "", each["cause"]] for each in material.left_out()],
    }


def _strengths(entries: Sequence[Record]) -> Record:
    """Return the columns of θ, σ and percentile. θ and σ get the digits that are shown, so that they are rounded once."""
    digits = {"theta": 2, "sigma": 2, "percentile": 5}
    return {name: _rounded((entry.get(name) for entry in entries), count) for name, count in digits.items()}


def board_data(board: Leaderboard, material: Material) -> Record:
    """Return the columns of a leaderboard's table."""
    ratings = board.ratings
    names = [rating["id"] for rating in ratings]
    low, high = (_rounded((rating["percentile_ci"][side] for rating in ratings), 0) for side in (0, 1))
    judges = board.judges if len(board.judges) > 1 else {}
    return _papers(names, material) | {
        "board": board.stem,
        "rank": board.ranks,
        "adjusted": _rounded((rating["adjusted_percentile"] for rating in ratings), 5) if has_deltas(board) else None,
        "overall": _strengths(ratings) | {"low": _whole(low), "high": _whole(high)},
        "judges": [
            {"name": judge} | _strengths([entries.get(name, {}) for name in names]) for judge, entries in judges.items()
        ],
        "delta": _rounded((rating["percentile_delta"] for rating in ratings), 5) if has_deltas(board) else None,
        "new": {
            row: material.facts[names[row]].get("date", "") for row, rating in enumerate(ratings) if rating["is_new"]
        },
        "warnings": {
            row: warnings
            for row, rating in enumerate(ratings)
            if rating["is_new"] and (warnings := listed(rating, "warnings"))
        },
    }


def _whole(values: Iterable[float | None]) -> list[int | None]:
    return [None if value is None else int(value) for value in values]


def has_deltas(board: Leaderboard) -> bool:
    """Return whether any paper on the board has a mass-submission adjustment."""
    return any(rating["percentile_delta"] is not None for rating in board.ratings)


def in_order_of_rank(scores: Sequence[Record]) -> list[Record]:
    """Return the scores with their `rank`, best first. The doubted ones come last, and have none."""
    ordered = sorted(scores, key=lambda score: (score["ranked_by"] is None, -(score["ranked_by"] or 0), score["id"]))
    return [score | {"rank": None if score["doubt"] else rank} for rank, score in enumerate(ordered, 1)]


def optional_figures(scores: Sequence[Record]) -> list[str]:
    """Name the fields of the chance's range and of the expected rating that any of the scores has."""
    names = (*RANGE_FIELDS, *EXPECTED_RATING_FIELDS)
    return [name for name in names if any(score[name] is not None for score in scores)]


def score_data(scores: Sequence[Record], material: Material) -> Record:
    """Return the columns of the table of scores."""
    data = _papers([score["id"] for score in scores], material)
    data |= {name: _rounded((score[name] for score in scores), 5) for name in ("chance", "rate")}
    data["figures"] = {name: _rounded((score[name] for score in scores), 5) for name in optional_figures(scores)}
    as_they_are = ("rank", "written", "written_range", "written_rating", "standing", "model", "page")
    return data | {name: [score.get(name) for score in scores] for name in as_they_are}
