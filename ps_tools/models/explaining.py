"""The work of ps-explain: leave out each part of a paper in turn, and report how the score changes."""

import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path
from statistics import median

from ps_tools.errors import PaperError, arg
from ps_tools.models.calibration import Calibration, calibrate_records, percent
from ps_tools.models.language.images import load, measure
from ps_tools.models.scorer import Paper, Part, Score, Scorer
from ps_tools.models.scoring import score_records
from ps_tools.papers.image_sizes import PANEL_COLUMNS, PANEL_ROWS
from ps_tools.papers.structure.markdown_writing import title_and_abstract
from ps_tools.papers.structure.sections import FAMILIES, sections_of
from ps_tools.papers.structure.sentences import split_sentences
from ps_tools.progress import counted
from ps_tools.records.fields import Record, fail, has_failed, lookup, parse_number, with_warnings
from ps_tools.records.labels import DOUBTED, Skipped, is_doubted

CAVEAT = (
    "These are associations that a model found in past papers. They are not advice, and not the reviewers' reasons."
)
MAX_PARTS = 60
UNITS = {"text": "section", "abstract": "sentence", "pages": "page", "panel": "page"}
"""What a part is in each view."""
_BLANK_GRAY_LEVEL = 240
"""A cell of a panel holds no page if none of its pixels is darker than this, out of 255."""
_VISIBLE_PROBABILITY_CHANGE = 0.005
_EARLIER_SCORE_FIELDS = ("model", "model_fingerprint", "p_calibrated", "base_rate")


def explain_records(
    records: Iterable[Record],
    scorer: Scorer,
    base_rate: float | None = None,
    *,
    calibrations: Sequence[Calibration] = (),
    jobs: int | None = None,
    timeout: float | None = None,
) -> Iterator[Record]:
    """Score and calibrate each paper, and add its `explanation`. That takes one more pass of the model for each part."""
    card_calibrations = [card.calibration for card in scorer.cards]
    # Scoring clears the calibrated fields of an earlier ps-score. Keep a copy, since its base rate still applies.
    with_earlier = (
        record | {"_earlier": {name: record.get(name) for name in _EARLIER_SCORE_FIELDS}} for record in records
    )
    for record in score_records(with_earlier, scorer, jobs=jobs, timeout=timeout):
        earlier = record.pop("_earlier")
        rate, chance = parse_number(earlier["base_rate"]), parse_number(earlier["p_calibrated"])
        (record,) = calibrate_records(
            [record], calibrations or card_calibrations, base_rate or (rate if rate and 0 < rate < 1 else None)
        )
        is_comparable = not has_failed(record) and rate == record["base_rate"]
        is_comparable &= all(earlier[name] == record.get(name) for name in ("model", "model_fingerprint"))
        if (
            is_comparable
            and chance is not None
            and not is_doubted(record)
            and not calibrations
            and abs(chance - record["p_calibrated"]) > _VISIBLE_PROBABILITY_CHANGE
        ):
            changed = f"its `p_calibrated` was {percent(chance)}; to keep a calibration of your own, give {arg('calibration')}"
            record = with_warnings(record, [changed])
        try:
            yield record if has_failed(record) else record | {"explanation": _explanation(record, scorer)}
        except PaperError as error:
            yield fail(record, "explain", error)


def _explanation(record: Record, scorer: Scorer) -> Record:
    paper = scorer.shown(record)
    # A draft may have been scored for the year of another.
    paper = replace(paper, year=record.get("year_used", paper.year))
    scorer = scorer.chosen_for(paper)
    card = scorer.card
    # A doubted paper has no chance for its parts to explain.
    parts = [] if is_doubted(record) else parts_of(paper, card.view)
    if len(parts) > MAX_PARTS:
        raise PaperError(
            "too_large",
            f"it has {len(parts):,} {UNITS[card.view]}s, and at most {MAX_PARTS} are explained",
            "give one paper",
        )
    families = {
        family: members for family in FAMILIES if (members := tuple(part for part in parts if part.family == family))
    }
    groups = list(dict.fromkeys([*((part,) for part in parts), *families.values()]))
    changes: dict[tuple[Part, ...], float | None] = {}
    attention = scorer.attention(paper, parts) if parts else ()
    # From the end backwards, so that each pass shares all that it can with the one before.
    groups.sort(key=lambda group: -group[0].start)
    with tempfile.TemporaryDirectory() as scratch:
        for group in counted(groups, "Parts of this paper", len(groups)):
            changes[group] = _change(scorer, without_parts(paper, card.view, group, Path(scratch)), record["log_odds"])
    weights = dict(zip(parts, attention, strict=True)) if any(attention) else {}

    def figures(group: tuple[Part, ...]) -> Record:
        share = {"attention": sum(weights[part] for part in group) / sum(weights.values())} if weights else {}
        change = changes[group]
        return {"contribution": None if change is None else 0 - change, "change": change} | share

    return (
        {"caveat": CAVEAT, "view": card.view, "unit": UNITS[card.view]}
        | {
            "parts": [
                {"name": part.name} | ({"family": part.family} if part.family else {}) | figures((part,))
                for part in parts
            ]
        }
        | {"families": [{"name": family} | figures(members) for family, members in families.items()]}
        | ({"attention_on_paper": sum(weights.values())} if weights else {})
        | scorer.explain(paper)
        | {"track_record": card.track_record(), "venue": card.venue}
    )


def _change(scorer: Scorer, reduced: Paper, log_odds: float) -> float | None:
    """Return how the log-odds change when only `reduced` is scored, or None if nothing is left to score."""
    try:
        score = scorer.score(reduced)
    except PaperError as error:
        if error.code in ("no_text", "no_abstract", "no_pdf"):
            return None
        raise
    return score.log_odds - log_odds if isinstance(score, Score) else None


def summary_of_explanations(records: Iterable[Record]) -> Iterator[Record]:
    """Yield each section family's median attention and contribution, as in the PaperScorer paper's Table L.1."""
    families: list[Record] = []
    skipped = Skipped()
    for record in records:
        if is_doubted(record):
            skipped.add(DOUBTED)
        else:
            families += lookup(record, "explanation.families") or ()
    skipped.report()
    for name in FAMILIES:
        if matching := [family for family in families if family["name"] == name]:
            values = {
                key: [entry[key] for entry in matching if entry.get(key) is not None]
                for key in ("attention", "contribution")
            }
            yield {"family": name, "n": len(matching)} | {
                key: median(numbers) if numbers else None for key, numbers in values.items()
            }


def parts_of(paper: Paper, view: str) -> list[Part]:
    """Split a paper's view into the parts to leave out: sections, sentences of the abstract, or pages."""
    if view == "text":
        return [Part(section.name, section.start, section.end, section.family) for section in sections_of(paper.text)]
    if view == "abstract":
        ends = accumulate(map(len, split_sentences(paper.abstract)), initial=0)
        return [Part(f"Sentence {number}", *span) for number, span in enumerate(pairwise(ends), 1)]
    places: Sequence[int] = range(len(paper.pages))
    if view == "panel":
        panel = load(measure(paper.panel, view)).convert("L")
        cells = range(PANEL_COLUMNS * PANEL_ROWS)
        places = [
            place for place in cells if any(panel.crop(_panel_cell(panel.size, place)).histogram()[:_BLANK_GRAY_LEVEL])
        ]
    return [Part(f"Page {place + 1}", place) for place in places]


def _panel_cell(size: tuple[int, int], place: int) -> tuple[int, int, int, int]:
    """Return the box, in pixels, of the page at `place` in a panel of this size."""
    (row, column), width, height = divmod(place, PANEL_COLUMNS), size[0] // PANEL_COLUMNS, size[1] // PANEL_ROWS
    return column * width, row * height, (column + 1) * width, (row + 1) * height


def _cut_out(text: str, parts: Collection[Part]) -> str:
    for part in sorted(parts, key=lambda part: -part.start):
        text = text[: part.start] + text[part.end :]
    return text


def without_parts(paper: Paper, view: str, parts: Collection[Part], scratch: Path) -> Paper:
    """Return the paper with some parts left out. A panel with blanked pages is written to `scratch`."""
    if view == "text":
        text = _cut_out(paper.text, parts)
        return replace(paper, text=text, abstract=title_and_abstract(text)[1])
    if view == "abstract":
        return replace(paper, abstract=_cut_out(paper.abstract, parts).strip())
    places = {part.start for part in parts}
    if view == "pages":
        return replace(paper, pages=[page for place, page in enumerate(paper.pages) if place not in places])
    panel = load(measure(paper.panel, view))
    for place in places:
        panel.paste("white", _panel_cell(panel.size, place))
    panel.save(scratch / "panel.png", compress_level=1)
    return replace(paper, panel=str(scratch / "panel.png"))
