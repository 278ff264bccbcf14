"""What ps-eval does: measure scored records against their decisions, group by group."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ps_tools.errors import PsError, arg
from ps_tools.evaluation.ceiling import NEURIPS, ceiling
from ps_tools.evaluation.figures import (
    COMPARED,
    GRADES,
    Sample,
    citation_figures,
    compare,
    coverage_figures,
    evaluate,
    reviewer_figures,
)
from ps_tools.models.calibration import DEFAULT_BASE_RATE
from ps_tools.models.legacy_scores import may_be_in_training, training_overlap_note
from ps_tools.records.fields import (
    MODEL_OPINION_FIELDS,
    VERDICT_FIELDS,
    Record,
    describe,
    edition_of,
    has_thousands_separators,
    listed,
    lookup,
    parse_count,
    parse_decision,
    parse_number,
    with_warnings,
)
from ps_tools.records.identity import IdMatcher
from ps_tools.records.labels import (
    DOUBTED,
    IN_TRAINING,
    UNDECIDED,
    Skipped,
    group_of,
    how_to_map_decisions,
    implied_note,
    is_doubted,
    is_flagged,
    is_implied_reject,
    labelled,
    number_in,
    require_both_classes,
)
from ps_tools.records.warning_codes import WarningCode, has_warning
from ps_tools.stats.bootstrap import holm
from ps_tools.stats.metrics import percentiles_within

MODEL_SCORES = ("log_odds", *VERDICT_FIELDS, "p_calibrated", "p_accept")
"""The score fields that go with a record's `prediction`. Raw scores come first: a calibration may reverse the order."""
REVIEW_SCORE = "review.rating"
"""A review's rating. It is preferred to the model's score, which in a reviewed record is only the prior."""
DEFAULT_SCORES = (REVIEW_SCORE, *MODEL_SCORES, "theta", "score")
_RIVAL_FIELDS = (
    "id",
    "error",
    "warnings",
    "model",
    "prediction",
    "review.decision",
    "base_rate",
    "in_training",
    *DEFAULT_SCORES,
)
# An honest model of the abstracts has about 0.52, and a judge that remembers outcomes 0.83.
SUSPICIOUS_AUC, _SUSPICIOUS_LOWER_BOUND, _MIN_PAIRS = 0.65, 0.55, 30


@dataclass(frozen=True)
class Evaluation:
    """The settings of an evaluation."""

    score: str | None = None
    """The field to rank by. By default, the first of `DEFAULT_SCORES` that a group's records have."""
    probability: str | None = None
    threshold: float | None = None
    by: Sequence[str] = ()
    base_rate: float | None = None
    resamples: int = 2000
    seed: int = 42
    disagreement: float | None = None


class _Entry(NamedTuple):
    """What is measured of one scored record."""

    id: str | None
    group: tuple[object, ...]
    score: float
    accepted: bool
    rating: float | None
    edition: str
    called_accept: bool | None
    probability: float | None
    base_rate: float | None
    score_field: str
    model: object
    grades: tuple[float | None, ...]
    may_be_in_training: bool
    leaks: bool
    is_implied: bool
    citations: float | None
    reasoning_tokens: float | None
    ratings: tuple[float, ...] | None
    """Each reviewer's rating, or None if they are not numbers."""
    is_rating_covered: bool | None


def evaluate_records(
    records: Iterable[Record],
    settings: Evaluation = Evaluation(),
    against: Mapping[str, Iterable[Record]] | None = None,
    skipped: Skipped | None = None,
) -> list[Record]:
    """Measure scored records against their decisions. `against` holds other systems' records, by name."""
    skipped = Skipped() if skipped is None else skipped
    entries = _entries(records, settings, skipped)
    if not entries and not skipped.total:
        return []
    accepts = sum(entry.accepted for entry in entries)
    if not entries and skipped.reasons[IN_TRAINING]:
        raise PsError(f"nothing to measure ({skipped}). Test on papers that are new to the model.")
    if not entries and skipped.reasons[DOUBTED]:
        raise PsError(f"nothing to measure ({skipped}). Their `warnings` say why.")
    if not entries and skipped.reasons[UNDECIDED]:
        raise PsError(
            f"nothing to measure ({skipped}). Give the decisions with {arg('labels')}. "
            f"{how_to_map_decisions(skipped.decision_column)}."
        )
    if not entries and skipped.reasons["without a score"]:
        raise PsError(
            f"no record has the score `{settings.score or 'log_odds'}`. Run ps-score first, or name the field with {arg('score')}."
        )
    require_both_classes(accepts, len(entries) - accepts, 1, "measuring", skipped)
    groups: dict[tuple[object, ...], list[int]] = defaultdict(list)
    for index, entry in enumerate(entries):
        groups[entry.group].append(index)
    percentiles = _sample(entries).rating_percentiles
    rivals = {name: _rival_entries(name, theirs, entries, settings) for name, theirs in (against or {}).items()}
    stated_rates = {entry.base_rate for entry in entries}
    base_rate = settings.base_rate or (stated_rates.pop() if len(stated_rates) == 1 else None) or DEFAULT_BASE_RATE
    # A share of disagreements holds only at the rate that it was measured at.
    committees = (settings.base_rate or NEURIPS[0], settings.disagreement) if settings.disagreement else NEURIPS
    results = []
    for group in sorted(groups, key=lambda group: [_sort_key(value) for value in group]):
        ours = [entries[index] for index in groups[group]]
        result = dict(zip(settings.by, group, strict=True)) | {"score_field": ours[0].score_field}
        chosen = replace(_sample(ours), rating_percentiles=percentiles[groups[group]])
        result |= evaluate(chosen, base_rate=base_rate, resamples=settings.resamples, seed=settings.seed)
        ratings = [entry.ratings or () for entry in ours]
        result |= reviewer_figures(chosen, ratings, resamples=settings.resamples, seed=settings.seed)
        result |= coverage_figures([entry.is_rating_covered for entry in ours if entry.is_rating_covered is not None])
        result |= {"skipped": skipped.total, "skipped_in_training": skipped.reasons[IN_TRAINING]}
        result["skipped_doubted"] = skipped.reasons[DOUBTED]
        result["implied_rejects"] = sum(entry.is_implied for entry in ours)
        result["ceiling"] = ceiling(*committees)
        result |= citation_figures(chosen, np.array([entry.citations for entry in ours], float))
        if counts := [entry.reasoning_tokens for entry in ours if entry.reasoning_tokens is not None]:
            median, high = np.quantile(counts, [0.5, 0.95]).tolist()
            result["reasoning_tokens"] = {
                "n": len(counts),
                "median": median,
                "mean": float(np.mean(counts)),
                "p95": high,
            }
        if rivals:
            result["against"] = [
                {"file": name} | _compare_with_rival(ours, theirs, settings)
                for name, theirs in rivals.items()
                # The baseline's own row is no test, and must not dilute Holm's correction.
                if "model" not in settings.by or not _are_the_same(ours, theirs)
            ]
        results.append(with_warnings(result, _warnings(result, ours)))
    _correct_p_values([comparison for result in results for comparison in result.get("against", ())])
    return results


def _sort_key(value: object) -> tuple[int, float, str]:
    return (0, value, "") if isinstance(value, int | float) else (1, 0, str(value))


def _entries(records: Iterable[Record], settings: Evaluation, skipped: Skipped, is_rival: bool = False) -> list[_Entry]:
    """Read an entry from each record that has a decision and a score, and count the others in `skipped`."""
    score_of: dict[tuple[object, ...], str | None] = {}
    entries = []
    seen: set[tuple[object, ...]] = set()
    spellings: dict[str, str] = {}
    for record, accepted in labelled(records, skipped):
        group = tuple(group_of(record, name) for name in settings.by)
        present = (name for name in DEFAULT_SCORES if lookup(record, name) is not None)
        score = score_of[group] = settings.score or score_of.get(group) or next(present, None)
        measures_model = score is None or score in MODEL_OPINION_FIELDS or settings.probability == "p_calibrated"
        if measures_model and _is_denied_a_chance(record):
            skipped.add(DOUBTED)
            continue
        value = _score(record, score) if score else None
        if score is None or value is None:
            skipped.add("without a score")
            continue
        if score in MODEL_OPINION_FIELDS and is_flagged(record, "in_training"):
            skipped.add(IN_TRAINING)
            continue
        if isinstance(typed := lookup(record, score), str) and score != "citations":
            spellings.setdefault(_number_style(typed), typed)
        entry = _Entry(
            None if record.get("id") is None else str(record["id"]),
            group,
            value,
            accepted,
            number_in(record, "rating"),
            edition_of(record),
            _called_accept(record, score, value, settings.threshold),
            _probability(record, score, settings),
            number_in(record, "base_rate"),
            score,
            record.get("model"),
            tuple(number_in(record, f"review_grade.{name}") if score == REVIEW_SCORE else None for name in GRADES),
            score in MODEL_SCORES and may_be_in_training(record),
            score in MODEL_SCORES and has_warning(listed(record, "warnings"), WarningCode.LEAKING),
            is_implied_reject(record),
            parse_count(record.get("citations")),
            parse_count(record.get("reasoning_tokens")),
            _reviewers_ratings(record),
            _is_rating_covered(record),
        )
        if entry.id is not None and (entry.id, entry.group) in seen:
            remedy = "Keep one" if is_rival else f"Keep one, or separate them with {arg('by')}"
            raise PsError(f"{describe(record)}: this id comes twice. {remedy}.")
        seen.add((entry.id, entry.group))
        entries.append(entry)
    if spellings.keys() == {"whole", "grouped"}:
        raise PsError(
            f"the comma in the score {spellings['grouped']!r} may separate thousands or decimals. Save it without commas."
        )
    if entries and settings.probability and all(entry.probability is None for entry in entries):
        raise PsError(f"{arg('probability')}: no record has the field `{settings.probability}`.")
    for position, name in enumerate(settings.by):
        if entries and all(entry.group[position] is None for entry in entries):
            raise PsError(f"{arg('by')}: no record has the field `{name}`.")
    # Sorted, so that the intervals do not depend on the order of the input.
    return sorted(entries, key=lambda entry: (entry.id or "", entry.score, entry.accepted))


def _is_denied_a_chance(record: Record) -> bool:
    """Return whether a record was calibrated, and got no chance because of a doubt about its paper."""
    # A sheet's empty cell gives no field, so there the base rate shows that the record was calibrated.
    was_calibrated = "p_calibrated" in record or record.get("base_rate") is not None
    return was_calibrated and record.get("p_calibrated") is None and is_doubted(record)


def _reviewers_ratings(record: Record) -> tuple[float, ...] | None:
    """Return the record's `ratings` without its gaps, or None if any is not a number."""
    typed = [rating for rating in listed(record, "ratings") if rating is not None]
    numbers = tuple(number for number in map(parse_number, typed) if number is not None)
    return numbers if len(numbers) == len(typed) else None


def _is_rating_covered(record: Record) -> bool | None:
    """Return whether `rating` lies in the range of the expected rating, or None if either is absent."""
    low, rating, high = (number_in(record, name) for name in ("rating_low", "rating", "rating_high"))
    return None if low is None or rating is None or high is None else low <= rating <= high


def _number_style(typed: str) -> str:
    if typed.isdecimal():
        return "whole"
    return "grouped" if "," in typed and has_thousands_separators(typed) else "decimal"


def _score(record: Record, name: str) -> float | None:
    return parse_count(record.get(name)) if name == "citations" else number_in(record, name)


def _called_accept(record: Record, score: str, value: float, threshold: float | None) -> bool | None:
    """Return whether the system calls the paper an accept, or None if this score implies no call."""
    if threshold is not None:
        return value >= threshold
    if score == REVIEW_SCORE:
        return parse_decision(lookup(record, "review.decision"))
    if score not in MODEL_SCORES:
        return None
    if (stated := parse_decision(record.get("prediction"))) is not None:
        return stated
    cut = {"log_odds": 0.0, "p_accept": 0.5, "p_calibrated": number_in(record, "base_rate") or 0.5}.get(score)
    return None if cut is None else value >= cut


def _probability(record: Record, score: str, settings: Evaluation) -> float | None:
    name = settings.probability or (settings.score if settings.score in ("p_calibrated", "p_accept") else None)
    if name is None and score in MODEL_SCORES:
        name = "p_calibrated" if record.get("p_calibrated") is not None else "p_accept"
    value = number_in(record, name) if name else None
    if value is not None and not 0 <= value <= 1:
        raise PsError(f"{describe(record)}: `{name}` is {value:g}, but a probability lies between 0 and 1.")
    return value


def _sample(entries: Sequence[_Entry]) -> Sample:
    ratings = np.array([np.nan if entry.rating is None else entry.rating for entry in entries])
    editions = np.unique([entry.edition for entry in entries], return_inverse=True)[1]
    calls, probabilities = ([entry.called_accept for entry in entries], [entry.probability for entry in entries])
    return Sample(
        np.array([entry.score for entry in entries]),
        np.array([entry.accepted for entry in entries]),
        ratings,
        percentiles_within(ratings, editions),
        editions,
        None if None in calls else np.array(calls),
        None if None in probabilities else np.array(probabilities),
        np.array([entry.grades for entry in entries], dtype=float),
    )


def _rival_entries(
    name: str, records: Iterable[Record], ours: Sequence[_Entry], settings: Evaluation
) -> dict[str | None, _Entry]:
    """Return another system's entries by id. The decisions come from `ours`, so its file needs none."""
    truth = {entry.id: entry.accepted for entry in ours if entry.id is not None}
    ids = IdMatcher(truth)
    shared = []
    remedy = f"Name a system's own rating and call with {arg('against_map')}, as predicted_rating and prediction."
    for record in records:
        if (paper := ids.find(record.get("id"))) is not None:
            accepted = truth[paper]
            if parse_decision(record.get("decision")) == (not accepted):
                raise PsError(f"{describe(record)}: its decision differs from the one in the input. {remedy}")
            names = (*_RIVAL_FIELDS, *(f"review_grade.{name}" for name in GRADES), settings.score or "id")
            filled = {field: value for field in names if (value := lookup(record, field)) is not None}
            shared.append(filled | {"id": paper, "decision": accepted})
    has_our_score = settings.score and any(settings.score in record for record in shared)
    theirs = Evaluation(settings.score, threshold=settings.threshold) if has_our_score else Evaluation()
    try:
        entries = _entries(shared, theirs, Skipped(), is_rival=True)
    except PsError as error:
        raise PsError(f"{arg('against')} {name}: {error}") from None
    called = [entry for entry in entries if entry.called_accept is not None]
    if typed := next(
        (call for row in shared if (call := row.get("prediction")) and parse_decision(call) is None), None
    ):
        raise PsError(f"{arg('against')} {name}: the call {typed!r} is neither accept nor reject. Mend that column.")
    # One paper with no call would otherwise cost the whole comparison of accuracy.
    entries = called or entries
    if not entries:
        raise PsError(
            f"{arg('against')} {name}: it has no scored paper that is also in the input and new to its model. {remedy}"
        )
    return {entry.id: entry for entry in entries}


def _are_the_same(ours: Sequence[_Entry], theirs: Mapping[str | None, _Entry]) -> bool:
    return all(
        (other := theirs.get(entry.id)) and (other.model, other.score) == (entry.model, entry.score) for entry in ours
    )


def _compare_with_rival(ours: Sequence[_Entry], theirs: Mapping[str | None, _Entry], settings: Evaluation) -> Record:
    paired = [entry for entry in ours if entry.id in theirs]
    if not paired:
        return {"n": 0}
    others = [theirs[entry.id] for entry in paired]
    named = {
        "model": None if others[0].score_field == REVIEW_SCORE else others[0].model,
        "score_field": others[0].score_field,
    }
    return named | compare(_sample(paired), _sample(others), resamples=settings.resamples, seed=settings.seed)


def _correct_p_values(comparisons: list[Record]) -> None:
    """Add Holm-corrected p-values in place, correcting over every group, rival and metric of the run."""
    tests = [(comparison, f"{name}_p") for comparison in comparisons for name in COMPARED if f"{name}_p" in comparison]
    adjusted = holm(np.array([comparison[name] for comparison, name in tests]))
    for (comparison, name), p in zip(tests, adjusted.tolist(), strict=True):
        comparison[f"{name}_holm"] = p


def _warnings(result: Record, entries: Sequence[_Entry]) -> Iterable[str]:
    value = result["auc_given_rating"]
    if result["auc"] is None:
        yield "this group has one class only, so it has no AUC"
    elif (
        result["auc_given_rating_pairs"] >= _MIN_PAIRS
        and value >= SUSPICIOUS_AUC
        and result["auc_given_rating_ci"][0] > _SUSPICIOUS_LOWER_BOUND
    ):
        yield (
            f"auc_given_rating is {value:.2f}: the score tells accepts from rejects even where reviewers rated "
            "them alike. That points to a leak, or to a judge that remembers the outcomes, and not to skill"
        )
    if 0 < (uncalled := sum(entry.called_accept is None for entry in entries)) < len(entries):
        yield f"{uncalled:,} papers have no `prediction` of accept or reject, so there is no accuracy"
    if unread := sum(entry.ratings is None for entry in entries):
        yield f"`others_rho` leaves out {unread:,} papers whose `ratings` are not a list of numbers, such as [3, 6, 8]"
    if seen := [entry for entry in entries if entry.may_be_in_training]:
        yield training_overlap_note(len(seen), len(entries), seen[0].model)
    if any(entry.leaks for entry in entries):
        yield WarningCode.LEAKING.sentence()
    if result["implied_rejects"]:
        yield implied_note(result["implied_rejects"], result["n"] - result["accepts"])
    for comparison in result.get("against", ()):
        if comparison["n"] < result["n"]:
            yield f"{comparison['file']} has {comparison['n']} of the {result['n']} papers in full; only those are compared"
