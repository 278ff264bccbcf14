"""A linear fit's calibration, its held-out predictions, and the figures on its card."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ps_tools.models.calibration import MIN_PER_CLASS, Calibration, sigmoid
from ps_tools.records.fields import Record, without
from ps_tools.stats import Bools, Floats, Ints
from ps_tools.stats.exact import spearman_interval
from ps_tools.stats.metrics import plain_auc
from ps_tools.stats.scaling import fit_temperature
from ps_tools.training.ridge.cells import cells_of, rank_correlation
from ps_tools.training.ridge.fit import Fit
from ps_tools.training.ridge.term_counts import Corpus
from ps_tools.training.truth import card_figures, venues_and_years

_WEIGHTS_SHOWN = 12
_MIN_PAPERS_FOR_A_LINE = 100


def has_both_classes(accepted: Bools) -> bool:
    """Return whether there are at least `MIN_PER_CLASS` accepts and as many rejects."""
    return bool(min(accepted.sum(), (~accepted).sum()) >= MIN_PER_CLASS)


def calibrate(name: str, corpus: Corpus, log_odds: Floats, base_rate: float | None) -> Calibration:
    """Fit a temperature on the validation split or, if that is too small, on the out-of-fold predictions.

    The base rate defaults to those papers' acceptance rate.
    """
    rows = corpus.parts == "validation"
    if not has_both_classes(corpus.accepted[rows]):
        rows = (corpus.parts == "train") & (~corpus.leaky | corpus.leaky.all())
    # Leaking decisions would make any score look sharp. The fit has then scaled it by the ratings.
    temperature = 1.0 if corpus.leaky.all() else fit_temperature(log_odds[rows], corpus.accepted[rows])
    return Calibration(name, base_rate or float(corpus.accepted[rows].mean()), int(rows.sum()), temperature=temperature)


def held_out_predictions(corpus: Corpus, log_odds: Floats, folds: Ints, calibration: Calibration) -> list[Record]:
    """Return each paper's prediction, calibrated at the acceptance rate of its part of the corpus.

    Each fold uses a temperature that was fitted on the other folds.
    """
    temperatures = {-1: calibration.temperature}
    for fold in range(folds.max() + 1):
        others = (folds >= 0) & (folds != fold) & ~corpus.leaky
        has_both = 0 < corpus.accepted[others].sum() < others.sum()
        temperatures[fold] = fit_temperature(log_odds[others], corpus.accepted[others]) if has_both else 1.0
    parts = np.where(corpus.leaky, "within_decision", np.where(corpus.parts == "train", "out_of_fold", corpus.parts))
    rates = {part: float(np.clip(corpus.accepted[parts == part].mean(), 0.01, 0.99)) for part in set(parts)}
    predictions = []
    for label, part, fold, score in zip(corpus.labels, parts.tolist(), folds.tolist(), log_odds.tolist(), strict=True):
        if part == "within_decision":
            # Under another name, so that nothing is measured against it by accident.
            label = without(label, ["decision"]) | {"leaking_decision": label["decision"]}
        scored = label | {"part": part, "model": calibration.model, "model_fingerprint": calibration.model_fingerprint}
        scored |= {"fold": fold + 1} if fold >= 0 else {}
        scored |= {"log_odds": score, "p_accept": sigmoid(score)}
        predictions.append(replace(calibration, temperature=temperatures[fold]).apply(scored, rates[part]))
    return predictions


def card_results(corpus: Corpus, fit: Fit, folds: Ints, predictions: list[Record], seed: int) -> dict[str, Any]:
    """Return the `results` of the model's card: the figures for each held-out part, and the strongest weights."""
    results: dict[str, Any] = {}
    for part in ("out_of_fold", "validation", "held_out"):
        if figures := card_figures([record for record in predictions if record["part"] == part], seed):
            results[part] = figures
    if "out_of_fold" in results:
        fold_rows = ((folds == fold) & ~corpus.leaky for fold in range(folds.max() + 1))
        aucs = [plain_auc(fit.log_odds[rows], corpus.accepted[rows]) for rows in fold_rows if rows.any()]
        aucs = [auc for auc in aucs if not np.isnan(auc)]
        results["out_of_fold"] |= {"mean_fold_auc": float(np.mean(aucs)), "fold_aucs": aucs}
    rows = corpus.leaky if corpus.leaky.any() else np.ones(len(folds), bool)
    if figures := _within_decision(corpus, fit.log_odds, rows):
        results["within_decision"] = figures
    if lines := list(_rating_lines(predictions)):
        results["rating_lines"] = lines
    results["strongest_weights"] = {
        "probe": _strongest(fit.weights.probe_names, fit.weights.probe_weights),
        "words": _strongest(corpus.terms, fit.weights.term_weights * fit.term_spreads),
    }
    return results


def _rating_lines(predictions: list[Record]) -> Iterator[Record]:
    """Fit, for each year, a line from out-of-fold log-odds to the mean rating, with the range that holds 80% of them."""
    rated = [record for record in predictions if record["part"] == "out_of_fold" and "rating" in record]
    for year in sorted({record.get("year", 0) for record in rated}):
        scores, ratings = np.array(
            [(record["log_odds"], record["rating"]) for record in rated if record.get("year", 0) == year]
        ).T
        if len(scores) >= _MIN_PAPERS_FOR_A_LINE and scores.std() > 0:
            slope, intercept = np.polyfit(scores, ratings, 1).tolist()
            low, high = np.quantile(ratings - (intercept + slope * scores), [0.1, 0.9]).tolist()
            line = {"intercept": intercept, "slope": slope, "low": low, "high": high}
            yield {"year": year, **line, "lowest": float(ratings.min()), "highest": float(ratings.max())}


def _within_decision(corpus: Corpus, log_odds: Floats, rows: Bools) -> dict[str, Any] | None:
    """Measure agreement with the ratings among papers of one decision, which no leak of the decision can raise."""
    rows = rows & ~np.isnan(corpus.ratings)
    cells = cells_of(corpus.editions, corpus.accepted, np.ones(len(rows), bool), corpus.origins)
    if (rho := rank_correlation(log_odds[rows], corpus.ratings[rows], cells[rows])) is None:
        return None
    papers = venues_and_years([label for label, used in zip(corpus.labels, rows, strict=True) if used])
    ends = spearman_interval(rho, int(rows.sum()) - len(set(cells[rows])) + 1)
    return {"papers": papers, "n": int(rows.sum()), "rating_rho": rho, "rating_rho_ci": ends}


def _strongest(names: list[str], weights: Floats) -> dict[str, float]:
    """Return the weights that are largest in size, by name, from most positive to most negative."""
    chosen = np.argsort(-np.abs(weights), kind="stable")[:_WEIGHTS_SHOWN]
    chosen = chosen[weights[chosen] != 0]
    return {names[index]: round(float(weights[index]), 4) for index in sorted(chosen, key=lambda i: -weights[i])}
