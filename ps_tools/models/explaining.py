"""What ps-explain does: add to each score what it is associated with."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import median

from ps_tools.errors import PaperError, arg
from ps_tools.models.calibration import Calibration, calibrate_records, percent
from ps_tools.models.parts import UNITS, parts_of, without_parts
from ps_tools.models.scorer import Paper, Part, Score, Scorer
from ps_tools.models.scoring import score_records
from ps_tools.papers.structure.sections import FAMILIES
from ps_tools.progress import counted
from ps_tools.records.fields import Record, fail, has_failed, lookup, parse_number, with_warnings

CAVEAT = (
    "These are associations that a model found in past papers. They are not advice, and not the reviewers' reasons."
)
MAX_PARTS = 60
_REMEMBERED = ("model", "model_fingerprint", "p_calibrated", "base_rate")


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
    own = [card.calibration for card in scorer.cards]
    # Scoring clears what an earlier ps-score calibrated, and the user still means its base rate.
    noted = (record | {"_earlier": {name: record.get(name) for name in _REMEMBERED}} for record in records)
    for record in score_records(noted, scorer, jobs=jobs, timeout=timeout):
        earlier = record.pop("_earlier")
        rate, chance = parse_number(earlier["base_rate"]), parse_number(earlier["p_calibrated"])
        (record,) = calibrate_records(
            [record], calibrations or own, base_rate or (rate if rate and 0 < rate < 1 else None)
        )
        is_same_question = not has_failed(record) and rate == record["base_rate"]
        is_same_question &= all(earlier[name] == record.get(name) for name in ("model", "model_fingerprint"))
        if (
            is_same_question
            and chance is not None
            and not calibrations
            and abs(chance - record["p_calibrated"]) > 0.005
        ):
            changed = f"its `p_calibrated` was {percent(chance)}; to keep a calibration of your own, give {arg('calibration')}"
            record = with_warnings(record, [changed])
        try:
            yield record if has_failed(record) else record | {"explanation": _explanation(record, scorer)}
        except PaperError as error:
            yield fail(record, "explain", error)


def _explanation(record: Record, scorer: Scorer) -> Record:
    paper = scorer.shown(record)
    scorer = scorer.chosen_for(paper)
    card = scorer.card
    parts = parts_of(paper, card.view)
    if len(parts) > MAX_PARTS:
        raise PaperError(
            "too_large",
            f"it has {len(parts):,} {UNITS[card.view]}s, and at most {MAX_PARTS} are explained",
            "give one paper",
        )
    families = {family: own for family in FAMILIES if (own := tuple(part for part in parts if part.family == family))}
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
        | {"families": [{"name": family} | figures(own) for family, own in families.items()]}
        | ({"attention_on_paper": sum(weights.values())} if weights else {})
        | scorer.explain(paper)
        | {"track_record": card.track_record(), "similar_scores": card.similar_scores(record["log_odds"])}
    )


def _change(scorer: Scorer, reduced: Paper, log_odds: float) -> float | None:
    """None if nothing is left to score."""
    try:
        score = scorer.score(reduced)
    except PaperError as error:
        if error.code in ("no_text", "no_abstract", "no_pdf"):
            return None
        raise
    return score.log_odds - log_odds if isinstance(score, Score) else None


def summary_of_explanations(records: Iterable[Record]) -> Iterator[Record]:
    """For each family of sections, medians over the papers that have it, as in the PaperScorer paper's Table L.1."""
    families = [family for record in records for family in lookup(record, "explanation.families") or ()]
    for name in FAMILIES:
        if own := [family for family in families if family["name"] == name]:
            values = {
                key: [each[key] for each in own if each.get(key) is not None] for key in ("attention", "contribution")
            }
            yield {"family": name, "n": len(own)} | {
                key: median(found) if found else None for key, found in values.items()
            }
