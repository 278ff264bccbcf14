"""What ps-explain does: add to each score what it is associated with."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ps_tools.errors import PaperError
from ps_tools.models.attention_map import attention_by_part
from ps_tools.models.calibration import calibrate_records
from ps_tools.models.contributions import contributions
from ps_tools.models.language import LanguageScorer
from ps_tools.models.linear import BuiltinScorer, LinearScorer
from ps_tools.models.parts import UNITS, Part, parts_of, without_parts
from ps_tools.models.scorer import Paper, Score, Scorer
from ps_tools.models.scoring import score_records
from ps_tools.papers.sections import FAMILIES
from ps_tools.records.fields import Record, fail, has_failed, parse_number

CAVEAT = (
    "These are associations that a model found in past papers. They are not advice, and not the reviewers' reasons."
)
MAX_PARTS = 60


def explain_records(
    records: Iterable[Record],
    scorer: Scorer,
    base_rate: float | None = None,
    *,
    jobs: int | None = None,
    timeout: float | None = None,
    step_done: Callable[[int, int], None] = lambda done, total: None,
) -> Iterator[Record]:
    """Score and calibrate each paper, and add its `explanation`. That takes one more pass of the model for each part."""
    calibrations = [card.calibration for card in scorer.cards]
    # Scoring clears the base rate that an earlier ps-score was given, and the user still means it.
    noted = (record | {"_rate": record["base_rate"]} if "base_rate" in record else record for record in records)
    for record in score_records(noted, scorer, jobs=jobs, timeout=timeout):
        earlier = parse_number(record.pop("_rate", None))
        (record,) = calibrate_records(
            [record], calibrations, base_rate or (earlier if earlier and 0 < earlier < 1 else None)
        )
        try:
            yield record if has_failed(record) else record | {"explanation": _explanation(record, scorer, step_done)}
        except PaperError as error:
            yield fail(record, "explain", error)


def _explanation(record: Record, scorer: Scorer, step_done: Callable[[int, int], None]) -> Record:
    paper = Paper.shown(record)
    scorer = scorer.chosen_for(paper) if isinstance(scorer, BuiltinScorer) else scorer
    card = scorer.cards[0]
    parts = parts_of(paper, card.view)
    if len(parts) > MAX_PARTS:
        raise PaperError(
            "too_large",
            f"it has {len(parts):,} {UNITS[card.view]}s, and at most {MAX_PARTS} are explained; give one paper",
        )
    families = {family: own for family in FAMILIES if (own := tuple(part for part in parts if part.family == family))}
    groups = list(dict.fromkeys([*((part,) for part in parts), *families.values()]))
    changes: dict[tuple[Part, ...], float | None] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for done, group in enumerate(groups):
            step_done(done, len(groups))
            changes[group] = _change(scorer, without_parts(paper, card.view, group, Path(scratch)), record["log_odds"])
    weights = _attention(scorer, paper, parts)

    def figures(group: tuple[Part, ...]) -> Record:
        share = {"attention": sum(weights[part] for part in group) / sum(weights.values())} if weights else {}
        return {"change": changes[group]} | share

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
        | (contributions(scorer, paper) if isinstance(scorer, LinearScorer) else {})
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


def _attention(scorer: Scorer, paper: Paper, parts: Sequence[Part]) -> dict[Part, float]:
    if not isinstance(scorer, LanguageScorer) or not parts:
        return {}
    prepared = scorer.prepare(paper)
    if (by_token := scorer.attention(prepared)) is None:
        return {}
    sums = attention_by_part(np.array(by_token), scorer.encoder, prepared.encoded, paper, parts)
    return dict(zip(parts, sums, strict=True)) if sums and any(sums) else {}
