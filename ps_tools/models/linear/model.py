"""Linear models over word n-grams and the feature probe."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ps_tools.errors import PsError, arg
from ps_tools.models.card import BUILTIN_MODELS, Card
from ps_tools.models.linear.contributions import contributions
from ps_tools.models.linear.prose import FUNCTION_WORDS, Prose
from ps_tools.models.linear.weights import Features, Weights
from ps_tools.models.scorer import Options, Paper, Score, Scorer, Year
from ps_tools.options.declaring import refuse
from ps_tools.records.fields import Record

_LEAST_BODY_WORDS = 40
_ANY_WORD = re.compile(r"[^\W\d_]{2,}")
_RESEARCH_WORDS = frozenset(
    """we paper propose proposed results experiments method methods approach model models data analysis figure
    table theorem proof evaluate show performance previous study algorithm problem""".split()  # noqa: SIM905
)


def load(model: str, options: Options) -> Scorer:
    folder = BUILTIN_MODELS.get(model, Path(model))
    scorer = BuiltinScorer(folder) if model == "builtin" else LinearScorer.load(folder)
    if options.view not in (None, scorer.view) or options.max_tokens:
        raise PsError(
            f"{model} is a linear model, with one view and no context. Leave out {arg('view')} and {arg('max_tokens')}."
        )
    refuse("a language model", prompt=options.prompt, transform=tuple(options.transform))
    return scorer


@dataclass
class LinearScorer(Scorer):
    card: Card
    weights: Weights
    is_slow = False

    @classmethod
    def load(cls, folder: Path) -> "LinearScorer":
        return cls(Card.load(folder), Weights.load(folder))

    def explain(self, paper: Paper) -> Record:
        features = self.weights.features_of(paper, self.card.view)
        return contributions(self.weights, features, self.drift_offset(paper), self.card.trained_on["n"])

    def score(self, paper: Paper) -> Score:
        return self.score_features(paper, self.weights.features_of(paper, self.card.view))

    def score_features(self, paper: Paper, features: Features) -> Score:
        log_odds = self.weights.log_odds(features) + self.drift_offset(paper)
        return Score(self.card.name, log_odds, list(self._doubts(paper, features.prose)), year=self._year_of(paper))

    @cached_property
    def _offsets(self) -> dict[int, float]:
        return dict(sorted((int(year), offset) for year, offset in (self.card.drift or {}).get("offsets", {}).items()))

    def _year_of(self, paper: Paper) -> Year | None:
        if not self._offsets:
            return None
        if paper.year:
            return Year(paper.year, "record")
        # A model of reading 1 must score as it always has.
        return paper.own_year if paper.own_year and self.weights.reading > 1 else Year(max(self._offsets), "assumed")

    def drift_offset(self, paper: Paper) -> float:
        """Between two years of the card a line, and beyond them the nearest year's."""
        year = self._year_of(paper)
        return float(np.interp(year.year, list(self._offsets), list(self._offsets.values()))) if year else 0.0

    def _doubts(self, paper: Paper, prose: Prose) -> Iterator[str]:
        known = self.card.trained_on
        is_text = self.card.view == "text"
        sample = (paper.text if is_text else paper.abstract)[:6000].lower()
        words = _ANY_WORD.findall(sample)
        is_latin = sum(map(str.isascii, words)) > 0.5 * len(words)
        if words and (
            not is_latin or (len(words) > 15 and sum(map(FUNCTION_WORDS.__contains__, words)) < 0.1 * len(words))
        ):
            yield "it does not read as English"
        elif len(prose.words) < known["fewest_words"] / 2:
            yield f"it is very short ({len(prose.words):,} words of prose; {known['median_words']:,} is typical)"
        elif is_text and len(_RESEARCH_WORDS & prose.terms.keys()) < 9:
            yield "it does not read as a research paper"
        elif _familiar_share(prose, self.weights) < known["least_familiar_share"] - 0.12:
            yield "many of its words are new to the model, so it may be from another field"


def _familiar_share(prose: Prose, weights: Weights) -> float:
    return sum(map(weights.column_of.__contains__, prose.words)) / max(len(prose.words), 1)


class BuiltinScorer(Scorer):
    """The full-text model, or the abstract model for a paper that has no body."""

    is_slow = False

    def __init__(self, folder: Path) -> None:
        self._text = LinearScorer.load(folder / "text")
        self._abstract_folder = folder / "abstract"
        self.card = self._text.card
        # Now, while the command before this one in a pipe is still rendering.
        self._text.score(Paper("A title", "An abstract.", "# A title\n\n## Abstract\n\nAn abstract of it.\n"))

    @cached_property
    def cards(self) -> Sequence[Card]:
        return [self.card, Card.load(self._abstract_folder)]

    @cached_property
    def _abstract(self) -> LinearScorer:
        return LinearScorer.load(self._abstract_folder)

    def score(self, paper: Paper) -> Score:
        features = self._body(paper)
        return self._text.score_features(paper, features) if features else self._abstract.score(paper)

    def chosen_for(self, paper: Paper) -> LinearScorer:
        return self._text if self._body(paper) else self._abstract

    def _body(self, paper: Paper) -> Features | None:
        if not paper.text:
            return None
        features = self._text.weights.features_of(paper, "text")
        summary_words = len(paper.abstract.split()) + len(paper.title.split())
        return (
            features if not paper.abstract or len(features.prose.words) >= summary_words + _LEAST_BODY_WORDS else None
        )
