"""Fitting linear weights, with their settings chosen by nested cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np
from scipy.sparse import csr_array

from ps_tools.models.linear.probe import is_steady
from ps_tools.models.linear.prose import READING
from ps_tools.models.linear.weights import ABSTRACT_SCORE, Refits, Weights, standardized
from ps_tools.progress import counted
from ps_tools.stats import Bools, Floats, Ints
from ps_tools.stats.scaling import fit_platt
from ps_tools.training.ridge.cells import centred, level_of, slope, year_levels
from ps_tools.training.ridge.regression import solve_dual
from ps_tools.training.ridge.term_counts import MIN_PAPERS_PER_TERM, Corpus

PENALTIES = (0.5, 1.0, 1.8, 3.0, 10.0, 30.0)
PROBE_SHARES = (0.05, 0.3)
"""The probe's weight in the kernel, against 1 for all the n-grams together."""
ABSTRACT_WEIGHTS = (0.0, 0.04, 0.08, 0.16)
"""What one standard deviation of the abstract model's score adds, where the target's is about 1."""
RATING_SHARE = 0.75
"""The rating's share of the regression target. A rating says more about a paper than its decision does."""
REFITS = 16
_MIN_RATINGS_PER_EDITION = 5
_MIN_SLOPE = 1e-3


@dataclass(frozen=True)
class Fit:
    """A fitted linear model, with its chosen settings and its log-odds for every paper of the corpus."""

    weights: Weights
    offsets: dict[int, float]
    """By year, what is added to the log-odds of `weights`. Empty where years cannot be told apart."""
    settings: dict[str, float]
    log_odds: Floats
    """For a training paper, from a model and settings that never saw its fold. For the others, from `weights`."""
    term_spreads: Floats
    """How much each term's value varies between papers, which puts its weight on the probe's scale."""


class Design:
    """The design matrix: every paper's TF-IDF and probe features, scaled by statistics of the training rows."""

    def __init__(self, corpus: Corpus, training: Bools) -> None:
        counts = corpus.counts
        self.training = training
        papers_with = np.bincount(counts[np.flatnonzero(training)].indices, minlength=counts.shape[1])
        self.idf = (np.log((1 + training.sum()) / (1 + papers_with)) + 1) * (papers_with >= MIN_PAPERS_PER_TERM)
        values = (1 + np.log(counts.data, dtype=float)) * self.idf[counts.indices]
        squares = csr_array((values**2, counts.indices, counts.indptr), shape=counts.shape)
        lengths = np.sqrt(squares.sum(axis=1))
        values /= np.repeat(np.where(lengths > 0, lengths, 1), np.diff(counts.indptr))
        self.terms = csr_array((values, counts.indices, counts.indptr), shape=counts.shape)
        self.training_terms = self.terms[np.flatnonzero(training)]
        self.probe = standardized(corpus.probe, *moments(corpus.probe[training]))
        self.cells = corpus.cells[training]
        self.target = _target(corpus, training)

    def solve(
        self, probe_share: float, penalties: Sequence[float] = PENALTIES, among: Ints | None = None
    ) -> tuple[Floats, Floats]:
        """Fit the ridge regression, and return term weights and probe weights with one column for each penalty.

        `among` chooses some of the training papers, by their places among those.
        """
        terms, probe, cells, target = self.training_terms, self.probe[self.training], self.cells, self.target
        if among is not None:
            terms, probe, cells, target = terms[among], probe[among], cells[among], centred(target[among], cells[among])
        scale = probe_share / max(probe.shape[1], 1)

        def kernel_times(vector: Floats) -> Floats:
            # Centring both sides of the kernel centres every feature within its cell, and keeps the matrix sparse.
            within = centred(vector, cells)
            return centred(terms @ (terms.T @ within) + scale * (probe @ (probe.T @ within)), cells)

        dual = solve_dual(kernel_times, target, penalties)
        return terms.T @ dual, scale * (probe.T @ dual)

    def refits(self, probe_share: float, penalty: float, fitted: tuple[Floats, Floats], seed: int) -> Refits:
        """Fit to random halves of the training papers, and return how each fit differs from `fitted`."""
        # Half the penalty for half the papers, so that the weights shrink as much as the whole's.
        solved = [self.solve(probe_share, [penalty / 2], half) for half in _halves(len(self.target), seed)]
        terms, probe = (np.hstack([fit[part] for fit in solved]) - fitted[part][:, None] for part in (0, 1))
        return Refits(terms, probe, -self.predict(terms, probe)[self.training].mean(axis=0))

    def predict(self, term_weights: Floats, probe_weights: Floats) -> Floats:
        return np.asarray(self.terms @ term_weights + self.probe @ probe_weights)


def _halves(size: int, seed: int) -> list[Ints]:
    """Return the places of one random half for each refit. Fits to halves vary about the whole's as new samples' would."""
    rng = np.random.default_rng(seed)
    return [half for _ in range(REFITS // 2) for half in np.array_split(rng.permutation(size), 2)]


def moments(probe: Floats) -> tuple[Floats, Floats]:
    """Return each feature's mean and scale, over the papers that have it."""
    present = np.ma.masked_invalid(probe)
    spread = np.ma.filled(present.std(axis=0), 0)
    return np.ma.filled(present.mean(axis=0), 0), np.where(spread > 1e-9, spread, 1.0)


def quantiles(probe: Floats) -> Floats:
    """Return 100 evenly spaced quantiles of each feature, with the mean in place of missing values."""
    filled = np.where(np.isnan(probe), moments(probe)[0], probe)
    return np.asarray(np.quantile(filled, np.linspace(0.005, 0.995, 100), axis=0, method="nearest"))


def _standard_ratings(corpus: Corpus, rows: Bools) -> Floats:
    """Standardize the ratings within each venue and year, whose scales differ. Too few ratings give nan."""
    ratings, editions = corpus.ratings[rows], corpus.editions[rows]
    standard = np.full(len(ratings), np.nan)
    for edition in np.unique(editions):
        rated = (editions == edition) & ~np.isnan(ratings)
        if rated.sum() >= _MIN_RATINGS_PER_EDITION and ratings[rated].std() > 0:
            standard[rated] = (ratings[rated] - ratings[rated].mean()) / ratings[rated].std()
    return standard


def _target(corpus: Corpus, rows: Bools) -> Floats:
    """Return the regression target: a blend of decision and rating, centred within each cell.

    Where the decision leaks, only the rating is used.
    """
    cells, rating = corpus.cells[rows], _standard_ratings(corpus, rows)
    decision = 2 * centred(corpus.accepted[rows].astype(float), cells)
    blend = np.where(corpus.leaky[rows], rating, (1 - RATING_SHARE) * decision + RATING_SHARE * rating)
    return centred(np.where(np.isnan(blend), decision, blend), cells)


@dataclass(frozen=True)
class _Choice:
    """A setting, and how its output becomes log-odds."""

    column: int
    gap: float
    """How much more an accept scores than a reject of the same year."""
    slope: float = 1.0
    intercept: float = 0.0
    scaled_on: tuple[Floats, Bools] | None = None
    """The inner folds' outputs and the decisions that gave `slope` and `intercept`."""

    def rescales(self, seed: int) -> Floats:
        """Return how the slope and the intercept differ when fitted to random halves, as two rows."""
        assert self.scaled_on
        scores, accepted = self.scaled_on
        scales = [_scale(scores[half], accepted[half]) for half in _halves(len(scores), seed)]
        return np.asarray(np.subtract(scales, (self.slope, self.intercept)).T)

    def levels(self, corpus: Corpus, output: Floats, training: Bools) -> dict[int, float]:
        """Return each year's level of `output`, from the training papers.

        Levels are hardly overfitted, since the weights come only from differences within cells.
        """
        rows = training & ~(corpus.leaky & corpus.accepted)
        return year_levels(output[rows] - self.gap * corpus.accepted[rows], corpus.years[rows])

    def log_odds(self, corpus: Corpus, output: Floats, training: Bools) -> Floats:
        return self.slope * (output - level_of(corpus.years, self.levels(corpus, output, training))) + self.intercept


def _choose_setting(
    corpus: Corpus, folds: Ints, outputs: dict[frozenset[int], Floats], outer: frozenset[int]
) -> _Choice:
    """Choose the setting whose inner-fold predictions best follow the target, leaving out the `outer` folds.

    They are compared within cells, where no leak can help.
    """
    rows = (folds >= 0) & ~np.isin(folds, list(outer))
    inner = sorted(set(folds[rows].tolist()))
    pooled = np.zeros_like(outputs[outer | {inner[0]}])
    for number in inner:
        pooled[folds == number] = outputs[outer | {number}][folds == number]
    # Each fold's model has a level of its own.
    groups = corpus.cells[rows] * (folds.max() + 1) + folds[rows]
    within = centred(pooled[rows], groups)
    fits = _target(corpus, rows) @ within / np.maximum(np.linalg.norm(within, axis=0), 1e-9)
    column = int(np.argmax(fits.round(9)))
    accepted, clean = corpus.accepted[rows], ~corpus.leaky[rows]
    if clean.any():
        choice = _Choice(column, slope(within[:, column], centred(accepted.astype(float), groups)))
        scores = np.zeros(len(folds))
        for number in inner:
            log_odds = choice.log_odds(corpus, outputs[outer | {number}][:, column], rows & (folds != number))
            scores[folds == number] = log_odds[folds == number]
        scores, accepted = scores[rows][clean], accepted[clean]
    else:
        # With no honest decision, accepts are credited with what their higher ratings foretell, and no more.
        rating = np.nan_to_num(_standard_ratings(corpus, rows))
        ratings_gap = slope(rating, centred(accepted.astype(float), corpus.editions[rows]))
        choice = _Choice(column, slope(within[:, column], centred(rating, groups)) * ratings_gap)
        scores = within[:, column] + choice.gap * accepted
    return _Choice(column, choice.gap, *_scale(scores, accepted), (scores, accepted))


def _scale(scores: Floats, accepted: Bools) -> tuple[float, float]:
    """Return the slope and the intercept that turn scores into log-odds."""
    sharpness, intercept = fit_platt(scores, accepted) if 0 < accepted.sum() < len(accepted) else (0.0, 0.0)
    # With no signal the slope is noise. Keep the order of the scores, with log-odds near zero.
    return (sharpness, intercept) if sharpness > _MIN_SLOPE else (_MIN_SLOPE, 0.0)


def fit_linear(corpus: Corpus, folds: Ints, abstract_model: Weights | None = None, seed: int = 42) -> Fit:
    """Fit a linear model, choosing its settings by nested cross-validation.

    `folds` numbers each training paper's fold from 0, and is -1 for papers that are not trained on.
    """
    training = folds >= 0
    steady = [index for index, name in enumerate(corpus.probe_names) if is_steady(name)]
    corpus = replace(corpus, probe_names=[corpus.probe_names[index] for index in steady], probe=corpus.probe[:, steady])
    shares = PROBE_SHARES if corpus.probe_names else (0.0,)
    abstract_weights = ABSTRACT_WEIGHTS if abstract_model else (0.0,)
    abstract = np.array([[abstract_model.abstract_score(paper) if abstract_model else 0] for paper in corpus.summaries])
    abstract_z = standardized(abstract, *moments(abstract[training]))
    # A model without folds i and j is an inner fit for both of them.
    left_out = [frozenset(chosen) for size in (2, 1) for chosen in combinations(range(folds.max() + 1), size)]
    outputs: dict[frozenset[int], Floats] = {}
    for chosen in counted(left_out, "Fitting", len(left_out)):
        design = Design(corpus, training & ~np.isin(folds, list(chosen)))
        predicted = np.hstack([design.predict(*design.solve(share)) for share in shares])
        outputs[chosen] = np.hstack([predicted + weight * abstract_z for weight in abstract_weights])

    choice = _choose_setting(corpus, folds, outputs, frozenset())
    abstract_weight, share, penalty = list(product(abstract_weights, shares, PENALTIES))[choice.column]
    design = Design(corpus, training)
    term_weights, probe_weights = (values[:, PENALTIES.index(penalty)] for values in design.solve(share))
    output = design.predict(term_weights, probe_weights) + abstract_weight * abstract_z[:, 0]
    log_odds = choice.log_odds(corpus, output, training)
    for number in range(folds.max() + 1):
        outer, rows = frozenset({number}), folds == number
        nested = _choose_setting(corpus, folds, outputs, outer)
        log_odds[rows] = nested.log_odds(corpus, outputs[outer][:, nested.column], training & ~rows)[rows]

    refits = design.refits(share, penalty, (term_weights, probe_weights), seed)
    names, probe = corpus.probe_names, corpus.probe[training]
    if abstract_model:
        names, probe = [*names, ABSTRACT_SCORE], np.hstack([probe, abstract[training]])
        probe_weights = np.append(probe_weights, abstract_weight)
        refits = refits._replace(probe_weights=np.vstack([refits.probe_weights, np.zeros(REFITS)]))
    means, scales = moments(probe)
    levels = choice.levels(corpus, output, training)
    middle = float(np.mean(list(levels.values())))
    # With few papers, the scale is less settled than the weights.
    slopes, intercepts = choice.rescales(seed)
    refits = Refits(
        choice.slope * refits.term_weights + np.outer(term_weights, slopes),
        choice.slope * refits.probe_weights + np.outer(probe_weights, slopes),
        choice.slope * refits.bias + intercepts - slopes * middle,
    )
    weights = Weights(
        corpus.terms,
        design.idf,
        choice.slope * term_weights,
        names,
        means,
        scales,
        choice.slope * probe_weights,
        choice.intercept - choice.slope * middle,
        quantiles(probe),
        READING,
        abstract_model,
        refits,
        np.median(np.where(np.isnan(probe), means, probe)[corpus.accepted[training]], axis=0),
        choice.slope * float((design.training_terms @ term_weights).mean()),
    )
    offsets = {year: round(choice.slope * (middle - level), 6) for year, level in levels.items() if year}
    spreads = np.sqrt(
        np.maximum(0, design.training_terms.power(2).mean(axis=0) - design.training_terms.mean(axis=0) ** 2)
    )
    settings = {"penalty": penalty, "probe_share": share, "rating_share": RATING_SHARE}
    settings |= {"abstract_weight": abstract_weight} if abstract_model else {}
    return Fit(weights, offsets, settings, log_odds, spreads)
