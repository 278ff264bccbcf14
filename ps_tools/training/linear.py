"""What `ps-train --base linear` does: from labelled records to a measured, calibrated model folder."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from ps_tools.errors import PsError, arg
from ps_tools.models.calibration import MIN_PER_CLASS, logit, sigmoid
from ps_tools.models.card import Card
from ps_tools.models.fingerprints import pack_fingerprints, weights_fingerprint
from ps_tools.models.linear.model import LinearScorer
from ps_tools.models.linear.weights import Weights
from ps_tools.papers.same_paper import MOST_SHARERS, PaperIndex, fingerprints_of
from ps_tools.progress import log
from ps_tools.records.atomic import atomic_folder
from ps_tools.records.fields import Record, without
from ps_tools.records.labels import Skipped, require_both_classes
from ps_tools.stats import Bools, Ints
from ps_tools.stats.groups import linked_groups
from ps_tools.training.probe import feature_histograms, fit_probe
from ps_tools.training.ridge.drift import measure_drift
from ps_tools.training.ridge.fit import fit_linear
from ps_tools.training.ridge.results import calibrate, card_results, has_both_classes, held_out_predictions
from ps_tools.training.ridge.term_counts import Corpus, HoldOut, read_corpus
from ps_tools.training.screening import Screen
from ps_tools.training.truth import Trained, describe_papers

RANDOM_FOLDS = 5
_MAX_YEAR_FOLDS = 10


@dataclass(frozen=True)
class LinearTraining:
    """The settings for training a linear model."""

    view: str = "text"
    name: str | None = None
    folds: str = "auto"
    """`year` holds out one year at a time, `random` a fifth of the papers; `auto` is `year` where it can be."""
    hold_out: HoldOut | None = None
    base_rate: float | None = None
    seed: int = 42
    jobs: int | None = None
    allow: Sequence[str] = ()
    within_decision: bool = False
    natural: bool = False
    """Whether the log-odds hold the training papers' acceptance rate."""
    features_only: bool = False


def train_linear(
    records: Iterable[Record],
    out_dir: Path,
    training: LinearTraining = LinearTraining(),
    *,
    leaky: Iterable[Record] | None = None,
    abstracts: Iterable[Record] | None = None,
    newer: Iterable[Record] | None = None,
    skipped: Skipped | None = None,
) -> Trained:
    """Train a model into `out_dir`, which must be absent or empty.

    `leaky` are extra papers whose decisions leak, so only their ratings are used. `abstracts` train a second model,
    whose score is one more feature. `newer` papers set the offsets of later years.
    """
    if out_dir.exists() and any(out_dir.iterdir()):
        raise PsError(f"{out_dir} is not empty, and a model is never overwritten. Remove it or name another.")
    skipped = Skipped() if skipped is None else skipped
    with atomic_folder(out_dir) as folder:
        screen = Screen(training.allow)
        corpus, description = _checked_corpus(records, leaky, training, screen, skipped)
        trained_on = corpus.parts == "train"
        fingerprints = list(compress(corpus.fingerprints, trained_on))
        abstract_model = None
        if abstracts is not None:
            abstract_model, description["abstracts"], abstract_fingerprints = _abstract_model(
                abstracts, training, screen
            )
            fingerprints += abstract_fingerprints
        scheme, folds = _assign_folds(corpus, trained_on, training.folds)
        fit = (
            fit_probe(corpus, folds)
            if training.features_only
            else fit_linear(corpus, folds, abstract_model, training.seed)
        )
        rate = float(corpus.accepted[trained_on & ~corpus.leaky].mean()) if training.natural else 0.5
        weights = replace(fit.weights, bias=fit.weights.bias + logit(rate))
        kind = "probe" if training.features_only else f"linear-{training.view}"
        name = training.name or f"{kind}-{weights_fingerprint(weights.content())[1:9]}"
        calibration = calibrate(name, corpus, fit.log_odds, training.base_rate)
        card = Card(
            name,
            "linear",
            training.view,
            calibration,
            trained_on=description,
            settings=fit.settings | {"folds": scheme, "seed": training.seed, "terms": len(corpus.terms)},
            drift={"offsets": {str(year): offset for year, offset in fit.offsets.items()}} if fit.offsets else None,
            training_papers=pack_fingerprints(fingerprints),
        )
        if newer is not None:
            rejects = fit.log_odds[trained_on & ~corpus.accepted]
            card = replace(card, drift=measure_drift(LinearScorer(card, fit.weights), newer, rejects, training.jobs))
        fingerprint = weights_fingerprint(weights.content() + repr(card.drift and card.drift["offsets"]).encode())
        calibration = replace(calibration, model_fingerprint=fingerprint)
        predictions = held_out_predictions(corpus, fit.log_odds, folds, calibration)
        if training.natural:
            predictions = [_at_the_natural_rate(record, rate) for record in predictions]
            calibration = calibration.trained_at(rate)
            card = replace(card, settings=card.settings | {"natural_rate": rate})
        results = card_results(corpus, fit, folds, predictions, training.seed)
        results |= {"features": feature_histograms(corpus, weights)} if training.features_only else {}
        card = replace(card, calibration=calibration, results=results)
        weights.save(folder)
        card.save(folder)
    _log_weights(card)
    return Trained.of(card, predictions)


def _at_the_natural_rate(scored: Record, rate: float) -> Record:
    """Shift a prediction from even prior odds to the acceptance rate `rate`, and make its call again."""
    log_odds, chance = scored["log_odds"] + logit(rate), scored["p_calibrated"]
    call = (
        {"prediction": "accept", "confidence": chance}
        if log_odds >= 0
        else {"prediction": "reject", "confidence": 1 - chance}
    )
    return scored | {"log_odds": log_odds, "p_accept": sigmoid(log_odds), "training_rate": rate} | call


def _checked_corpus(
    records: Iterable[Record],
    leaky: Iterable[Record] | None,
    training: LinearTraining,
    screen: Screen,
    skipped: Skipped,
) -> tuple[Corpus, dict[str, Any]]:
    """Read and screen the corpus, and return it with its description for the model's card."""
    sources = [(records, training.within_decision), (leaky or (), True)]
    corpus = read_corpus(
        sources, training.view, skipped, screen, hold_out=training.hold_out, seed=training.seed, jobs=training.jobs
    )
    trained_on = corpus.parts == "train"
    if (training.within_decision or leaky is not None) and not corpus.leaky.any():
        raise PsError(f"no paper whose decision leaks has a `rating` to learn from ({skipped}).")
    _require_classes(corpus, trained_on & (corpus.leaky == training.within_decision), "training", skipped)
    if training.hold_out:
        _require_classes(corpus, corpus.parts == "held_out", arg("hold_out"), Skipped())
    remedy = f", learn from the ratings alone with {arg('within_decision', True)}"
    audit = screen.check(remedy, within_decision=training.within_decision)
    if not corpus.terms:
        raise PsError("the papers have no English words in common, so there is nothing to learn from.")
    skipped.report()
    return corpus, _describe_corpus(corpus, trained_on) | {"audit": audit}


def _abstract_model(
    records: Iterable[Record], training: LinearTraining, screen: Screen
) -> tuple[Weights, dict[str, Any], list[list[str]]]:
    """Train a model on abstracts, and return its weights and its papers' description and fingerprints.

    It sees no paper of the main corpus, so that its score of each is a true prediction.
    """
    skipped = Skipped()
    corpus_fingerprints = screen.fingerprints

    def others() -> Iterator[Record]:
        for record in records:
            if str(record.get("id")) in screen.ids or not corpus_fingerprints.isdisjoint(fingerprints_of(record)):
                skipped.add("abstracts of the corpus's own papers")
            else:
                yield without(record, ["text", "pdf", "source"]) if record.get("abstract") else record

    settings = LinearTraining("abstract", seed=training.seed, jobs=training.jobs, allow=training.allow)
    corpus, description = _checked_corpus(others(), None, settings, Screen(training.allow), skipped)
    trained_on = corpus.parts == "train"
    weights = fit_linear(corpus, _assign_folds(corpus, trained_on, "random")[1]).weights
    return replace(weights, refits=None), description, list(compress(corpus.fingerprints, trained_on))


def _log_weights(card: Card) -> None:
    groups = (
        "\n".join(f"  {weight:+.4f}  {name}" for name, weight in weights.items())
        for weights in card.results["strongest_weights"].values()
    )
    log.info("strongest weights, in log-odds for one standard deviation:\n" + "\n\n".join(filter(None, groups)))


def _require_classes(corpus: Corpus, rows: Bools, purpose: str, skipped: Skipped) -> None:
    accepts = int(corpus.accepted[rows].sum())
    require_both_classes(accepts, int(rows.sum()) - accepts, MIN_PER_CLASS, purpose, skipped)


def _assign_folds(corpus: Corpus, trained_on: Bools, scheme: str) -> tuple[str, Ints]:
    """Return the scheme that was used, `year` or `random`, and each paper's fold, which is -1 outside training."""
    folds = np.full(len(trained_on), -1)
    judged = trained_on & (~corpus.leaky | corpus.leaky.all())
    by_year = len(set(corpus.years[judged])) >= 3 and all(
        has_both_classes(corpus.accepted[judged & (corpus.years == year)]) for year in set(corpus.years[judged])
    )
    if scheme == "year" and not by_year:
        raise PsError(
            f"{arg('folds', 'year')} needs three years or more, each with {MIN_PER_CLASS} accepts and rejects."
        )
    rows = np.flatnonzero(trained_on)
    if by_year and scheme != "random":
        folds[rows] = np.unique(corpus.years[rows], return_inverse=True)[1] % _MAX_YEAR_FOLDS
    else:
        dealt = rows[np.lexsort((corpus.editions[rows], corpus.accepted[rows], corpus.leaky[rows]))]
        folds[dealt] = np.arange(len(dealt)) % RANDOM_FOLDS
    folds[rows] = folds[_first_versions(corpus, rows)]
    folds[rows] = np.unique(folds[rows], return_inverse=True)[1]
    if folds.max() < 2:
        raise PsError("the papers are versions of one another, so none can be held out. Keep one of each.")
    return "year" if by_year and scheme != "random" else "random", folds


def _first_versions(corpus: Corpus, rows: Ints) -> Ints:
    """Return the row of each paper's first version. Versions share a fold, or each would be predicted from the other."""
    # Keeping a template's papers together does no harm, until they would fill a fold.
    index = PaperIndex[object, int](most_sharers=max(MOST_SHARERS, len(rows) // 20))
    for place, row in enumerate(rows.tolist()):
        label = corpus.labels[row]
        ids = [] if label.get("id") is None else [(str(label["id"]), corpus.editions[row])]
        index.add(place, [*ids, *corpus.fingerprints[row]])
    links = index.groups().values()
    _, first, group = np.unique(linked_groups(len(rows), links), return_index=True, return_inverse=True)
    return rows[first[group]]


def _describe_corpus(corpus: Corpus, trained_on: Bools) -> dict[str, Any]:
    labels = list(compress(corpus.labels, trained_on))
    words = corpus.word_counts[trained_on]
    is_word = np.array([" " not in term for term in corpus.terms], dtype=float)
    familiar = (corpus.counts @ is_word)[trained_on] / np.maximum(words, 1)
    return describe_papers(labels) | {
        "within_decision": int(corpus.leaky[trained_on].sum()),
        "median_words": int(np.median(words)),
        "fewest_words": int(np.quantile(words, 0.01)),
        "least_familiar_share": round(float(np.quantile(familiar, 0.01)), 3),
    }
