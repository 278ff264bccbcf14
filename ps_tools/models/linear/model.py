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

_MIN_BODY_WORDS = 40
_LANGUAGE_SAMPLE_CHARACTERS = 6000
_MIN_ASCII_WORD_SHARE = 0.5
_SHORT_SAMPLE_WORDS = 15
_MIN_FUNCTION_WORD_SHARE = 0.1
_MIN_RESEARCH_WORDS = 9
_FAMILIAR_SHARE_MARGIN = 0.12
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
    """A scorer with one set of linear weights."""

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
        if paper.inferred_year and self.weights.reading > 1:
            return paper.inferred_year
        return Year(max(self._offsets), "assumed")

    def drift_offset(self, paper: Paper) -> float:
        """Return the log-odds added for the paper's year, interpolated between the card's years and flat beyond."""
        year = self._year_of(paper)
        return float(np.interp(year.year, list(self._offsets), list(self._offsets.values()))) if year else 0.0

    def _doubts(self, paper: Paper, prose: Prose) -> Iterator[str]:
        """Yield the first way, if any, in which the paper is unlike the training papers."""
        trained_on = self.card.trained_on
        is_text = self.card.view == "text"
        if _is_other_language(paper.text if is_text else paper.abstract):
            yield "it does not read as English"
        elif len(prose.words) < trained_on["fewest_words"] / 2:
            yield f"it is very short ({len(prose.words):,} words of prose; {trained_on['median_words']:,} is typical)"
        elif is_text and len(_RESEARCH_WORDS & prose.terms.keys()) < _MIN_RESEARCH_WORDS:
            yield "it does not read as a research paper"
        elif _familiar_share(prose, self.weights) < trained_on["least_familiar_share"] - _FAMILIAR_SHARE_MARGIN:
            yield "many of its words are new to the model, so it may be from another field"


def _is_other_language(text: str) -> bool:
    """Return whether the start of a text has too few ASCII words or function words to be English."""
    words = _ANY_WORD.findall(text[:_LANGUAGE_SAMPLE_CHARACTERS].lower())
    if words and sum(map(str.isascii, words)) <= _MIN_ASCII_WORD_SHARE * len(words):
        return True
    function_words = sum(map(FUNCTION_WORDS.__contains__, words))
    return len(words) > _SHORT_SAMPLE_WORDS and function_words < _MIN_FUNCTION_WORD_SHARE * len(words)


def _familiar_share(prose: Prose, weights: Weights) -> float:
    """Return the share of a paper's words that are in the model's vocabulary."""
    return sum(map(weights.column_of.__contains__, prose.words)) / max(len(prose.words), 1)


class BuiltinScorer(Scorer):
    """The full-text model, or the abstract model for a paper that has no body."""

    is_slow = False

    def __init__(self, folder: Path) -> None:
        self._text = LinearScorer.load(folder / "text")
        self._abstract_folder = folder / "abstract"
        self.card = self._text.card
        # Warm up now, while the command before this one in a pipe is still rendering.
        self._text.score(Paper("A title", "An abstract.", "# A title\n\n## Abstract\n\nAn abstract of it.\n"))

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
