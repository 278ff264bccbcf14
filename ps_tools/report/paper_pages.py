"""Prepare a scored paper's page: its chance, how far that can be trusted, why, and what the model saw."""

import tempfile
from collections import defaultdict
from collections.abc import Container, Sequence
from functools import partial
from pathlib import Path

from ps_tools.errors import PaperError
from ps_tools.models.answers import meaning_of_figures, range_in_words, rating_in_words, shows_figures, year_in_words
from ps_tools.models.calibration import percent, sigmoid, standing
from ps_tools.models.card import Card, card_for
from ps_tools.models.language.images import opened
from ps_tools.papers.render import Rendering, render_record
from ps_tools.papers.same_paper import are_drafts, phrase_sketch, title_key
from ps_tools.parallel.mapping import map_records
from ps_tools.records.fields import RANGE_FIELDS, Record, has_failed
from ps_tools.records.labels import is_flagged
from ps_tools.records.warning_codes import WarningCode, reason_for_doubt, without_warnings
from ps_tools.report.material import MAX_UNEXPLAINED, Material

# Too small to read, so the site holds no paper's text.
_THUMBNAIL_WIDTHS = {"pages": 150, "panel": 600}
_MAX_THUMBNAILS = 40


def with_page_fields(score: Record, material: Material, cards: Sequence[Card]) -> Record:
    """Return a score with the fields that the pages show, such as its chance, standing and track record."""
    explanation = score["explanation"] if isinstance(score.get("explanation"), dict) else {}
    card, doubt = card_for(score, cards), reason_for_doubt(score["warnings"])
    is_calibrated = bool(score["base_rate"]) and (score["p_calibrated"] is not None or bool(doubt))
    rate = score["base_rate"] if is_calibrated else 0.5
    probability = None if doubt else _probability(score)
    # An uncalibrated model's probability ranks papers, but is not shown.
    chance = probability if shows_figures(score) else None
    if probability is None:
        where = f"cannot tell: {doubt}"
    else:
        where = standing(
            probability, rate if is_calibrated else None, score["warnings"], is_flagged(score, "in_training")
        )
    return (
        score
        | ({} if range_in_words(score) else dict.fromkeys(RANGE_FIELDS))
        | {
            "title": material.title_of(score["id"]),
            "label": str(score.get("draft") or material.shown_id(score["id"]))[:80],
            "year": material.facts[score["id"]].get("year"),
            "explanation": explanation,
            "doubt": doubt,
            "notices": without_warnings(score["warnings"], WarningCode.DOUBT),
            "ranked_by": probability,
            "chance": chance,
            "written": "?" if chance is None else percent(chance),
            "written_range": range_in_words(score),
            "written_rating": rating_in_words(score),
            "written_year": year_in_words(score),
            "meaning": meaning_of_figures(score, explanation.get("venue") or (card.venue if card else None)),
            "rate": rate,
            "is_calibrated": is_calibrated,
            "standing": where,
            "track_record": explanation.get("track_record") or (card and card.track_record()),
            "view": explanation.get("view") or (card and card.view),
        }
    )


def _probability(score: Record) -> float:
    """Return a score's calibrated chance, or else its probability under even prior odds."""
    stored = (score[key] for key in ("p_calibrated", "p_accept") if score[key] is not None)
    return sigmoid(score["log_odds"]) if (probability := next(stored, None)) is None else float(probability)


def papers_with_pages(scores: Sequence[Record], reviewed: Container[str]) -> list[list[Record]]:
    """Group the scores that get a page into each paper's drafts: by `draft_of`, by title, or by the text that they share."""
    groups: dict[str, list[Record]] = defaultdict(list)
    sketches: dict[str, frozenset[int]] = {}
    for score in scores:
        if score["explanation"] or score["id"] in reviewed or len(scores) <= MAX_UNEXPLAINED:
            name = str(score.get("draft_of") or title_key(score["title"]) or score["id"])
            sketch = phrase_sketch(score.get("paper", {}).get("text", ""))
            if name not in groups and not score.get("draft_of"):
                name = next((other for other, last in sketches.items() if are_drafts(sketch, last)), name)
            groups[name].append(score)
            sketches[name] = sketch
    return list(groups.values())


def as_drafts(scores: Sequence[Record]) -> list[Record]:
    """List the scores of one paper as drafts in the order given, if each is of another text. Name them so too."""
    texts = [score.get("paper", {}).get("text") for score in scores]
    if len(scores) < 2 or not all(texts) or len({score["id"] for score in scores}) < len(scores):
        return []
    if len(set(texts)) == 1 and len({score["paper"].get("pdf") for score in scores} - {None}) < 2:
        return []
    for number, score in enumerate(scores, 1):
        score["label"] = f"Draft {number}: {score['label']}"
    return [
        {
            "id": score["id"],
            "number": number,
            "label": score["label"],
            "message": "",
            "error": "",
            "paper": score["paper"],
        }
        for number, score in enumerate(scores, 1)
    ]


def add_thumbnails(scores: Sequence[Record], folder: Path, jobs: int | None) -> None:
    """Set each score's `thumbnails`. They come only from anonymized images, drawn from the PDF if there are none."""
    with tempfile.TemporaryDirectory() as scratch:
        tasks = (
            {"number": number, "images": score["images"], "view": score["view"], **score["original"]}
            for number, score in enumerate(scores, 1)
        )
        work = partial(_thumbnails, folder=folder, scratch=Path(scratch))
        made = map_records(work, tasks, "report", jobs=jobs, isolate=lambda task: bool(task["pdf"] or task["images"]))
        for score, result in zip(scores, made, strict=True):
            score["thumbnails"] = [] if has_failed(result) else result["thumbnails"]


def _thumbnails(task: Record, folder: Path, scratch: Path) -> Record:
    view = "panel" if task["view"] == "panel" or list(task["images"]) == ["panel"] else "pages"
    paths = task["images"].get(view)
    if not paths and not task["pdf"]:
        raise PaperError("no_pdf", "there is nothing to draw")
    if not paths:
        drawn = render_record({"pdf": task["pdf"], "authors": task["authors"]}, Rendering([view], out_dir=scratch))[
            view
        ]
        paths = drawn if view == "pages" else [drawn]
    (folder / "thumbnails").mkdir(exist_ok=True)
    thumbnails = []
    for number, path in enumerate(paths[:_MAX_THUMBNAILS], 1):
        with opened(path) as image:
            small = image.convert("RGB")
        small.thumbnail((_THUMBNAIL_WIDTHS[view], 600))
        small.save(folder / (name := f"thumbnails/{task['number']}-{number}.jpg"), quality=88)
        thumbnails.append({"file": name, "width": small.width, "height": small.height})
    return {"thumbnails": thumbnails}
