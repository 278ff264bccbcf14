"""Fit a calibration to scored records, and apply one at a venue's base rate."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from ps_tools.errors import PaperError, PsError, arg
from ps_tools.models.legacy_scores import may_be_in_training, training_overlap_note
from ps_tools.options.declaring import Option, as_names, operand, require
from ps_tools.options.shared import Input, Labels
from ps_tools.options.values import INNER_SHARE, Choice
from ps_tools.records.fields import (
    AGENT,
    API,
    CALIBRATED_FIELDS,
    MODEL_OPINION_FIELDS,
    RANGE_FIELDS,
    SCORE_FIELDS,
    VERDICT_FIELDS,
    Record,
    describe,
    fail,
    has_failed,
    listed,
    lookup,
    parse_decision,
    parse_number,
    with_warnings,
    without,
)
from ps_tools.records.inputs import read_labelled
from ps_tools.records.labels import (
    DOUBTED,
    IN_TRAINING,
    Skipped,
    implied_note,
    is_doubted,
    is_flagged,
    is_implied_reject,
    labelled,
    number_in,
    require_both_classes,
    withhold_if_doubted,
)
from ps_tools.records.results import gives_summary
from ps_tools.records.warning_codes import NO_FIGURES, WarningCode, has_warning, without_warnings

DEFAULT_BASE_RATE = 0.31
"""ICLR's acceptance rate."""
MIN_PER_CLASS = 10
_RANGE_DEVIATIONS = 1.645
"""How many standard deviations of the log-odds a 90% range reaches to either side."""
_FITTING = "With --fit"
_FLAT_TEMPERATURE = 100
"""Above this temperature, no usual score moves a chance by a point."""
_NEAR_BASE_RATE = 0.25
"""How close to the base rate, in log-odds, is too close to call. At a base rate of 31%, from 26% to 37%."""


def sigmoid(x: float) -> float:
    return 1 / (1 + math.exp(-x)) if x >= 0 else math.exp(x) / (1 + math.exp(x))


def logit(p: float) -> float:
    return math.log(p / (1 - p))


def at_base_rate(p: float, old_rate: float, new_rate: float) -> float:
    """Convert a probability from one base rate to another. Probabilities of 0 and 1 stay as they are."""
    return sigmoid(logit(p) + logit(new_rate) - logit(old_rate)) if 1e-9 < p < 1 - 1e-9 else p


def percent(p: float) -> str:
    """Format a probability as a whole percentage, never as 0% or 100%."""
    return "<1%" if p < 0.01 else ">99%" if p > 0.99 else f"{p:.0%}"


def standing(
    p: float,
    base_rate: float | None,
    warnings: Iterable[object],
    in_training: bool = False,
    near: str = "cannot tell: near",
) -> str:
    """Say whether a probability is above, below or `near` the base rate, or even odds if there is none."""
    if in_training:
        return f"{standing(p, base_rate, warnings, near=near)}; but the model was trained on this paper"
    reference, rate = (f"the {base_rate:.0%} base rate", base_rate) if base_rate else ("even odds", 0.5)
    if has_warning(warnings, *NO_FIGURES):
        return "cannot tell: see the warning"
    if 0 < p < 1 and rate < 1 and abs(logit(p) - logit(rate)) < _NEAR_BASE_RATE:
        return f"{near} {reference}"
    return f"{'above' if p > rate else 'below'} {reference}"


@dataclass(frozen=True)
class Calibration:
    """p = σ(slope·score + intercept + logit(base rate)). A temperature is a slope of 1/τ with no intercept."""

    model: str | None
    base_rate: float
    n: int
    method: str = "temperature"
    score_field: str = "log_odds"
    temperature: float = 1.0
    slope: float = 1.0
    intercept: float = 0.0
    threshold: float | None = None
    """The lowest score that predicts accept, if a threshold was tuned."""
    model_fingerprint: str | None = None
    """The fingerprint of the weights that it was fitted for. Models of card format 1 have none."""

    def fits(self, scored: Record) -> bool:
        """Return whether this calibration is for the model and the weights that scored a record."""
        return (self.model, self.model_fingerprint) == (scored.get("model"), scored.get("model_fingerprint") or None)

    @property
    def is_fitted(self) -> bool:
        """Return whether this is a fitted calibration, and not the default that only applies the base rate."""
        return self.n > 0 or self.temperature != 1 or (self.method != "temperature" and self.slope != 1)

    @property
    def is_uninformative(self) -> bool:
        """Return whether the fit found that a higher score does not mean a likelier accept."""
        return self.temperature > _FLAT_TEMPERATURE if self.method == "temperature" else self.slope <= 0

    def evidence(self, score: float) -> float:
        """Return how far a score moves the log-odds away from the base rate."""
        return score / self.temperature if self.method == "temperature" else self.slope * score + self.intercept

    def trained_at(self, rate: float) -> "Calibration":
        """Return this temperature as a Platt scaling that removes the training accept `rate` from the log-odds."""
        slope = 1 / self.temperature
        return replace(self, method="platt", temperature=1.0, slope=slope, intercept=-slope * logit(rate))

    def apply(self, record: Record, base_rate: float | None = None) -> Record:
        """Add `p_calibrated`, its range if the score has a spread, `base_rate` and `confidence` to a scored record.

        All but the base rate are null for a doubted paper.
        """
        score = _score_of(record, self.score_field)
        if score is None and _verdict_field(record):
            raise PaperError(
                "no_score", "a rating is no probability", "fit a calibration for it with ps-calibrate --fit"
            )
        if score is None:
            raise PaperError("no_score", f"the record has no number in `{self.score_field}`", "run ps-score first")
        rate = self.base_rate if base_rate is None else base_rate
        p = sigmoid(self.evidence(score) + logit(rate))
        accepts = _untuned_prediction(record)
        if accepts is None:
            accepts = (score if self.score_field == "log_odds" else self.evidence(score)) >= 0
        record = without(record, ["untuned_prediction", *RANGE_FIELDS])
        if self.is_fitted and has_warning(listed(record, "warnings"), WarningCode.UNCALIBRATED):
            other_warnings = without_warnings(listed(record, "warnings"), WarningCode.UNCALIBRATED)
            record = with_warnings(without(record, ["warnings"]), other_warnings)
        if self.threshold is not None:
            record["untuned_prediction"], accepts = ("accept" if accepts else "reject"), score >= self.threshold
        record["prediction"] = "accept" if accepts else "reject"
        chances = {"p_calibrated": p}
        # A calibration that ignores the score would shrink its range to a point, which would look like certainty.
        has_range = self.score_field == "log_odds" and not self.is_uninformative
        if has_range and (spread := parse_number(record.get("log_odds_sd"))) is not None:
            ends = (score + side * _RANGE_DEVIATIONS * spread for side in (-1, 1))
            chances |= zip(RANGE_FIELDS, sorted(sigmoid(self.evidence(end) + logit(rate)) for end in ends), strict=True)
        return withhold_if_doubted(record | chances | {"base_rate": rate, "confidence": p if accepts else 1 - p})

    def to_record(self) -> Record:
        fitted = ["temperature"] if self.method == "temperature" else ["slope", "intercept"]
        if self.threshold is not None:
            fitted.append("threshold")
        model = ["model", "model_fingerprint"] if self.model_fingerprint else ["model"]
        return {name: getattr(self, name) for name in (*model, "score_field", "method", *fitted, "base_rate", "n")}

    @classmethod
    def from_record(cls, record: Record) -> "Calibration":
        method = record.get("method") or ("temperature" if "temperature" in record else None)
        if method not in ("temperature", "platt"):
            raise PsError(f"{describe(record)} is not a calibration. Make one with ps-calibrate --fit.")
        names = ("temperature",) if method == "temperature" else ("slope", "intercept")
        fitted = {}
        for name in names:
            value = number_in(record, name)
            if value is None or (name == "temperature" and value <= 0):
                raise PsError(f"{describe(record)}: the calibration has no usable `{name}`. Fit it again.")
            fitted[name] = value
        rate = number_in(record, "base_rate")
        if rate is not None and not 0 < rate < 1:
            raise PsError(f"{describe(record)}: `base_rate` must lie between 0 and 1.")
        model = None if record.get("model") is None else str(record["model"])
        field = str(record.get("score_field") or "log_odds")
        count, threshold = int(number_in(record, "n") or 0), number_in(record, "threshold")
        fingerprint = str(record.get("model_fingerprint") or "") or None
        rate = rate or DEFAULT_BASE_RATE
        return cls(model, rate, count, method, field, **fitted, threshold=threshold, model_fingerprint=fingerprint)


def _verdict_field(record: Record) -> str | None:
    """Return the name of the field that holds a prompted model's rating or vote share, if there is one."""
    return next((name for name in VERDICT_FIELDS if record.get(name) is not None), None)


def _untuned_prediction(record: Record) -> bool | None:
    """Return whether the model itself predicted accept, before any tuned threshold."""
    return parse_decision(record.get("untuned_prediction") or record.get("prediction"))


def _score_of(record: Record, field: str) -> float | None:
    """Return the number in `field`. Missing log-odds are computed from `p_accept`."""
    value = parse_number(lookup(record, field))
    if value is None and field == "log_odds" and (p := parse_number(record.get("p_accept"))) and 0 < p < 1:
        return logit(p)
    return value


def read_calibrations(records: Iterable[Record], name: str) -> list[Calibration]:
    """Parse the calibrations of the file `name`, which must hold exactly one for each of its models."""
    calibrations = [Calibration.from_record(record) for record in records]
    models = [(calibration.model, calibration.model_fingerprint) for calibration in calibrations]
    if not models or len(set(models)) < len(models):
        raise PsError(f"{name} must hold one calibration a model, and holds {len(models)}.")
    return calibrations


def calibration_for(scored: Record, calibrations: Sequence[Calibration]) -> Calibration:
    """Return the calibration for the model and the weights that scored a record. Raise if there is none."""
    for calibration in calibrations:
        if calibration.fits(scored):
            return calibration
    model = scored.get("model")
    if same_name := next((other for other in calibrations if other.model == model), None):
        fitted_for, scored_by = same_name.model_fingerprint, scored.get("model_fingerprint")
        raise PsError(
            f"the calibration was fitted for other weights of {model}: its `model_fingerprint` is {fitted_for or 'absent'}, "
            f"and the scores' is {scored_by or 'absent'}. Score the papers with decisions and the new ones with the same "
            "version, keep that field, and fit again with ps-calibrate --fit."
        )
    fitted = " and ".join(dict.fromkeys(calibration.model or "an unnamed model" for calibration in calibrations))
    alternative = "" if str(model).startswith((API, AGENT)) else ", or use the model's own with ps-score --calibrate"
    raise PsError(
        f"the calibration was fitted for {fitted}, but the scores are from {model or 'an unnamed model'}. "
        f"Fit one for it with ps-calibrate --fit{alternative}."
    )


def calibrate_records(
    records: Iterable[Record], calibrations: Sequence[Calibration], base_rate: float | None = None
) -> Iterator[Record]:
    """Apply to each record the calibration of the model that scored it."""
    if base_rate is not None:
        require("base_rate", base_rate, INNER_SHARE)
    for record in records:
        if has_failed(record):
            yield record
            continue
        is_scored = any(_score_of(record, calibration.score_field) is not None for calibration in calibrations)
        calibration = calibration_for(record, calibrations) if is_scored else calibrations[0]
        try:
            yield calibration.apply(record, base_rate)
        except PaperError as error:
            yield fail(record, "calibrate", error, stale=CALIBRATED_FIELDS)


@gives_summary
def fit_calibration(
    records: Annotated[
        Input, operand("Scored papers with decisions. Those that the model was trained on, or doubts, are left out.")
    ],
    method: Annotated[
        str | None,
        Option(
            "What to fit. By default a temperature for `log_odds`, and Platt scaling, with an intercept, for any other score.",
            Choice("temperature", "platt"),
            group=_FITTING,
        ),
    ] = None,
    score: Annotated[
        str | None,
        Option("The field to fit. By default `log_odds`, or else `predicted_rating`.", metavar="FIELD", group=_FITTING),
    ] = None,
    *,
    tune_threshold: Annotated[
        bool, Option("Also fit the score from which `prediction` is accept, for balanced accuracy.", group=_FITTING)
    ] = False,
    labels: Labels = None,
) -> Record:
    """Fit a calibration at the records' own accept rate, to save or to give to `calibrate`."""
    import numpy as np

    from ps_tools.stats.scaling import balanced_accuracy, best_threshold, fit_platt, fit_temperature

    skipped = Skipped()
    score_field = score
    values, outcomes, predictions, models = [], [], [], set()
    implied = seen = 0
    for record, outcome in labelled(read_labelled(records, labels, as_names(score), papers=False), skipped):
        verdict_field = _verdict_field(record) if _score_of(record, "log_odds") is None else None
        score_field = score_field or verdict_field or "log_odds"
        # A temperature has no intercept to take the training papers' rate out again.
        method = method or ("platt" if record.get("training_rate") else None)
        if method == "temperature" and score_field != "log_odds":
            raise PsError(
                f"a temperature scales log-odds, and `{score_field}` may be on any scale. Use {arg('method', 'platt')}."
            )
        number_in(record, score_field)
        if (value := _score_of(record, score_field)) is None:
            skipped.add(f"without `{score_field}`")
            continue
        if is_flagged(record, "in_training") and score_field in MODEL_OPINION_FIELDS:
            skipped.add(IN_TRAINING)
            continue
        if is_doubted(record):
            skipped.add(DOUBTED)
            continue
        implied += is_implied_reject(record)
        seen += score_field in SCORE_FIELDS and may_be_in_training(record)
        values.append(value)
        outcomes.append(outcome)
        predictions.append(_untuned_prediction(record) if score_field in VERDICT_FIELDS else None)
        model = None if record.get("model") is None else str(record["model"])
        models.add((model, str(record.get("model_fingerprint") or "") or None))
    require_both_classes(sum(outcomes), len(outcomes) - sum(outcomes), MIN_PER_CLASS, "a calibration", skipped)
    skipped.report()
    if len(models) > 1:
        names = sorted(f"{model} {fingerprint or ''}".strip() for model, fingerprint in models)
        raise PsError(f"the scores come from several models ({', '.join(names)}). Fit each apart.")
    model, fingerprint = models.pop()
    scores, accepted = np.array(values), np.array(outcomes)
    method = method or ("temperature" if score_field == "log_odds" else "platt")
    common = (model, float(accepted.mean()), len(scores), method, str(score_field))
    if method == "platt":
        slope, intercept = fit_platt(scores, accepted)
        calibration = Calibration(*common, slope=slope, intercept=intercept)
    else:
        calibration = Calibration(*common, temperature=fit_temperature(scores, accepted))
    warnings = [implied_note(implied, len(outcomes) - sum(outcomes))] if implied else []
    if seen:
        warnings.append(training_overlap_note(seen, len(outcomes), model))
    if calibration.is_uninformative:
        warnings.append("on these papers a higher score does not mean a likelier accept")
    if scores[accepted].min() > scores[~accepted].max():
        warnings.append("the scores separate these papers perfectly; was the model trained on them?")
    if tune_threshold and calibration.is_uninformative:
        warnings.append("so no threshold is set")
    elif tune_threshold:
        threshold = best_threshold(scores, accepted)
        tuned = balanced_accuracy(scores >= threshold, accepted)
        if None not in predictions and (untuned := balanced_accuracy(np.array(predictions), accepted)) > tuned:
            warnings.append(
                f"no threshold is set: the model's own calls are better ({untuned:.1%} against {tuned:.1%})"
            )
        else:
            calibration = replace(calibration, threshold=threshold)
    return with_warnings(replace(calibration, model_fingerprint=fingerprint).to_record(), warnings)
