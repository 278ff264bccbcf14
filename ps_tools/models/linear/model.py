"""Linear models over word n-grams and the feature probe."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ps_tools.errors import PsError, arg
from ps_tools.models.card import BUILTIN_MODELS, Card
from ps_tools.models.linear.contributions import contributions
from ps_tools.models.linear.doubts import doubt_about
from ps_tools.models.linear.reasons import reasons
from ps_tools.models.linear.weights import Features, Weights
from ps_tools.models.scorer import ExpectedRating, Options, Paper, Score, Scorer
from ps_tools.models.years import Year
from ps_tools.options.declaring import refuse
from ps_tools.records.fields import Record

_MIN_BODY_WORDS = 40


def load(model: str, options: Options) -> Scorer:
    folder = BUILTIN_MODELS.get(model, Path(model))
    scorer = BuiltinScorer(folder) if model == "builtin" else LinearScorer.load(folder)
    if options.view not in (None, scorer.view) or options.max_tokens:
        raise PsError(
            f"{model} is a linear model, with one view and no context. Leave out {arg('view')} and {arg('max_tokens')}."
        )
    refuse("a language model", prompt=options.prompt, transform=tuple(options.transform))
    return scorer


@cache
def _in_worker(open_folder: Callable[[Path], Scorer], folder: Path, identity: str) -> Scorer:
    """Load a model once in a worker, to which its weights are too large to send with each batch."""
    scorer = open_folder(folder)
    if str(scorer.card.identity) != identity:
        raise PsError(f"{folder} has changed since it was loaded.")
    return scorer


@dataclass
class LinearScorer(Scorer):
    """A scorer with one set of linear weights."""

    card: Card
    weights: Weights
    folder: Path | None = None
    is_slow = False
    runs_in_workers = True

    @classmethod
    def load(cls, folder: Path) -> "LinearScorer":
        return cls(Card.load(folder), Weights.load(folder), folder.absolute())

    def __reduce__(self) -> tuple[Any, ...]:
        if self.folder is None:
            return LinearScorer, (self.card, self.weights)
        return _in_worker, (LinearScorer.load, self.folder, str(self.card.identity))

    def explain(self, paper: Paper) -> Record:
        features = self.weights.features_of(paper, self.card.view)
        exact = contributions(self.weights, features, self.drift_offset(paper), self.card.trained_on["n"])
        return exact if self.weights.accept_medians is None else exact | {"reasons": reasons(self.weights, features)}

    def score(self, paper: Paper) -> Score:
        return self.score_features(paper, self.weights.features_of(paper, self.card.view))

    def score_features(self, paper: Paper, features: Features) -> Score:
        log_odds, spread = self.weights.log_odds_and_spread(features)
        log_odds += self.drift_offset(paper)
        doubt = doubt_about(paper, features.prose, self.card, self.weights)
        return Score(
            self.card.name,
            log_odds,
            [doubt] if doubt else [],
            year=self._year_of(paper),
            spread=spread,
            rating=self._expected_rating(paper, log_odds),
        )

    @cached_property
    def _offsets(self) -> dict[int, float]:
        return dict(sorted((int(year), offset) for year, offset in (self.card.drift or {}).get("offsets", {}).items()))

    def _year_of(self, paper: Paper) -> Year | None:
        if not self._offsets:
            return None
        if paper.year:
            return Year(paper.year, paper.year_source)
        # A model of reading 1 must score as it always has.
        if paper.inferred_year and self.weights.reading > 1:
            return paper.inferred_year
        return Year(max(self._offsets), "assumed")

    def drift_offset(self, paper: Paper) -> float:
        """Return the log-odds added for the paper's year, interpolated between the card's years and flat beyond."""
        year = self._year_of(paper)
        return float(np.interp(year.year, list(self._offsets), list(self._offsets.values()))) if year else 0.0

    def _expected_rating(self, paper: Paper, log_odds: float) -> ExpectedRating | None:
        """Return the reviewers' likely mean, on the scale of the nearest year that the model has ratings of."""
        if not (lines := self.card.results.get("rating_lines")):
            return None
        year = self._year_of(paper)
        line = min(lines, key=lambda line: abs(line["year"] - year.year) if year else -line["year"])
        mean = line["intercept"] + line["slope"] * log_odds
        ends = (mean, mean + line["low"], mean + line["high"])
        return ExpectedRating(*(min(max(rating, line["lowest"]), line["highest"]) for rating in ends))


class BuiltinScorer(Scorer):
    """The full-text model, or the abstract model for a paper that has no body."""

    is_slow = False
    runs_in_workers = True

    def __init__(self, folder: Path) -> None:
        self._text = LinearScorer.load(folder / "text")
        self._abstract_folder = folder / "abstract"
        self.card = self._text.card
        # Warm up now, while the command before this one in a pipe is still rendering.
        self._text.score(Paper("A title", "An abstract.", "# A title\n\n## Abstract\n\nAn abstract of it.\n"))

    def __reduce__(self) -> tuple[Any, ...]:
        return _in_worker, (BuiltinScorer, self._abstract_folder.parent, str(self.card.identity))

    @cached_property
    def cards(self) -> Sequence[Card]:
        return [self.card, Card.load(self._abstract_folder)]

    @cached_property
    def _abstract(self) -> LinearScorer:
        return LinearScorer.load(self._abstract_folder)

    def score(self, paper: Paper) -> Score:
        features = self._full_text_features(paper)
        return self._text.score_features(paper, features) if features else self._abstract.score(paper)

    def chosen_for(self, paper: Paper) -> LinearScorer:
        return self._text if self._full_text_features(paper) else self._abstract

    def _full_text_features(self, paper: Paper) -> Features | None:
        """Return the full-text model's features, or None if the paper is little more than its title and abstract."""
        if not paper.text:
            return None
        features = self._text.weights.features_of(paper, "text")
        summary_words = len(paper.abstract.split()) + len(paper.title.split())
        if paper.abstract and len(features.prose.words) < summary_words + _MIN_BODY_WORDS:
            return None
        return features
