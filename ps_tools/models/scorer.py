"""The interface that every kind of model implements, with its input and its results."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ps_tools.errors import PaperError, PsError, arg
from ps_tools.models.calibration import Calibration, sigmoid
from ps_tools.models.card import Card
from ps_tools.models.fingerprints import TrainingPapers
from ps_tools.models.years import Year, years_of
from ps_tools.papers.marks import is_clean, is_from_corpus
from ps_tools.papers.structure.markdown_writing import title_and_abstract
from ps_tools.progress import alert
from ps_tools.records.fields import (
    EXPECTED_RATING_FIELDS,
    SCORED_FIELDS,
    Record,
    attempt,
    listed,
    rename_user_fields,
    text_field,
    with_warnings,
    without,
    without_score,
)
from ps_tools.records.labels import withhold_if_doubted
from ps_tools.records.warning_codes import NO_FIGURES, WarningCode, without_warnings

_REVIEW_FIELDS = ("summary", "strengths", "weaknesses", "questions", "rating", "decision")


@dataclass(frozen=True)
class Paper:
    """The parts of a record that a model may see."""

    title: str
    abstract: str
    text: str = ""
    year: int | None = None
    pages: Sequence[str] = ()
    panel: str = ""
    inferred_year: Year | None = None
    """The year according to the paper's header or citations, or to those of its newest draft."""
    is_from_corpus: bool = False
    """Whether the text is already in the format that the published checkpoints were trained on."""
    review: str = ""
    year_source: str = "record"
    """Where `year` was given: in the paper's `record`, or in that of its newest `draft`."""

    @classmethod
    def shown(cls, record: Record, *, corpus_as_it_is: bool = False, with_review: bool = False) -> "Paper":
        """Build a paper from a record's anonymized fields, and no others.

        If there is a text, the title and abstract come from it, since a venue lists the camera-ready ones for accepted
        papers. With `corpus_as_it_is`, a record from the published corpus counts as anonymized, except for its panel.
        """
        trusts_corpus = corpus_as_it_is and is_from_corpus(record)

        def clean(name: str) -> str:
            is_shown = is_clean(record, name) or (trusts_corpus and name != "panel")
            return text_field(record, name) if is_shown else ""

        text = clean("text")
        title, abstract = title_and_abstract(text) if text else (clean("title"), clean("abstract"))
        pages = tuple(map(str, listed(record, "pages"))) if is_clean(record, "pages") else ()
        review = _generated_review(record) if with_review else ""
        given, inferred = years_of(record)
        year, source = given or (None, "record")
        return cls(title, abstract, text, year, pages, clean("panel"), inferred, trusts_corpus, review, source)


def _generated_review(record: Record) -> str:
    """Return the record's review as text with names masked, or "" unless it is in ps-review's format.

    A human review would leak the decision, and a model's review may guess the authors.
    """
    from ps_tools.papers.identity.detector import masked
    from ps_tools.papers.people import people_of

    review = record.get("review")
    if not isinstance(review, dict) or not record.get("review_notes"):
        return ""
    lines = (
        f"{name}: {' '.join(map(str, listed(review, name)))}" for name in _REVIEW_FIELDS if review.get(name) is not None
    )
    return masked("\n".join(lines), people_of(record))


class ExpectedRating(NamedTuple):
    """The reviewers' likely mean rating of a paper, and a range that covers their mean for 80% of papers."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Score:
    """A model's log-odds of acceptance for one paper."""

    model: str
    log_odds: float
    """The log-odds under a 50/50 prior."""
    doubts: Sequence[str] = ()
    """Reasons to distrust the score, such as that the paper is unlike the training papers. With any, it gets no chance."""
    truncated: str = ""
    """A note on how much the model read, if the paper exceeds its context."""
    reasoning: str | None = None
    """The reply that a reasoning model wrote before its score was read."""
    year: Year | None = None
    """The year whose papers it was judged against."""
    spread: float | None = None
    """The standard deviation of `log_odds` over refits of the model to other samples of papers."""
    rating: ExpectedRating | None = None

    def __post_init__(self) -> None:
        if not math.isfinite(self.log_odds):
            raise PaperError("not_finite", "the model's output is not a number")


@dataclass(frozen=True)
class Verdict:
    """A prompted model's rating and decision. The rating ranks papers, and is not a probability."""

    model: str
    rating: float | None
    accepts: bool
    truncated: str = ""
    warnings: Sequence[str] = ()
    vote_share: float | None = None
    """The share of the samples that accept."""
    reasoning_tokens: int | None = None
    doubts: Sequence[str] = ()
    """Why the rating means little, as when the server cut the paper short."""


@dataclass(frozen=True)
class Part:
    """A part that an explanation leaves out of a paper: a section, a sentence of the abstract, or a page."""

    name: str
    start: int
    """The character offset in the text or the abstract. For a page, its index from 0."""
    end: int = 0
    family: str | None = None


@dataclass(frozen=True)
class Options:
    """The user's options for loading a model. `ps_tools.load_model` documents them."""

    view: str | None = None
    max_tokens: int | None = None
    max_reply_tokens: int | None = None
    device: str = "auto"
    threads: int | None = None
    compiled: bool | None = None
    prompt: str | None = None
    transform: Sequence[str] = ()


DEFAULTS = Options()


class Scorer(ABC):
    """A model that scores papers. A subclass sets `card` and implements `score`; the other members have defaults."""

    card: Card
    warnings: Sequence[str] = ()
    """Warnings about the model, which are logged when it is loaded."""
    is_slow: bool = True
    """Whether it takes longer on a paper than rendering does."""
    runs_in_workers: bool = False
    """Whether it is quick, and cheap to pickle, so that many papers are scored on all cores."""
    takes_any_pages: bool = False
    """Whether it is also shown the pages of a paper that has a PDF, whatever its view."""

    @property
    def cards(self) -> Sequence[Card]:
        """Return the card of every model that may give a score."""
        return [self.card]

    @cached_property
    def provenances(self) -> dict[str, tuple[Card, TrainingPapers]]:
        """Return each of the `cards` by its name, with the papers that its model was trained on."""
        return {card.name: (card, TrainingPapers(card.training_papers)) for card in self.cards}

    @property
    def view(self) -> str:
        """Return the view of a paper that the model reads: text, abstract, pages or panel."""
        return self.card.view

    def shown(self, record: Record) -> Paper:
        """Return the parts of a record that this model may see."""
        return Paper.shown(record, corpus_as_it_is=self.card.is_published_form)

    @abstractmethod
    def score(self, paper: Paper) -> Score | Verdict:
        """Score one paper. Raise `PaperError` if it cannot be scored."""

    def score_many(self, records: Iterable[Record]) -> Iterator[Record]:
        """Yield each record with its score, in order. A model that gains from prefetching overrides this."""
        return (attempt(self._scored, "score", record) for record in records)

    def _scored(self, record: Record) -> Record:
        return with_score(record, self.score(self.shown(record)))

    def calibrations(self) -> list[Calibration]:
        """Return the calibrations in the model's cards, for a user who gives none."""
        if self.card.kind == "prompted":
            raise PsError(
                f"{self.card.name} gives a rating, which is no probability. Score papers that have decisions, fit a "
                f"calibration to them with ps-calibrate --fit, and give it with {arg('calibration')}."
            )
        if not self.card.calibration.is_fitted:
            alert(
                f"{self.card.name} has no fitted or published temperature, so {arg('calibrate', True)} applies the base rate "
                "only. Fit one with ps-calibrate --fit."
            )
        return [card.calibration for card in self.cards]

    def chosen_for(self, paper: Paper) -> "Scorer":
        """Return the scorer that handles this paper. Only a model that combines several overrides this."""
        return self

    def explain(self, paper: Paper) -> Record:
        """Return model-specific fields to add to the paper's `explanation`."""
        return {}

    def attention(self, paper: Paper, parts: Sequence[Part]) -> Sequence[float]:
        """Return the share of the model's attention on each part, or nothing if the model cannot report it."""
        return ()


def with_score(record: Record, score: Score | Verdict) -> Record:
    """Return the record with the fields and warnings of a new score in place of any earlier score's."""
    scored = without(rename_user_fields(without_score(record), SCORED_FIELDS), SCORED_FIELDS) | {"model": score.model}
    if "warnings" in scored:
        stale = (*NO_FIGURES, WarningCode.OVER_CONTEXT, WarningCode.ABOUT_RATING)
        scored["warnings"] = without_warnings(listed(record, "warnings"), *stale)
    if isinstance(score, Verdict):
        verdict_fields = {"predicted_rating": score.rating, "vote_share": score.vote_share}
        verdict_fields |= {"reasoning_tokens": score.reasoning_tokens}
        scored |= {name: value for name, value in verdict_fields.items() if value is not None}
        accepts = score.accepts
        warnings = [WarningCode.ABOUT_RATING.sentence(warning) for warning in score.warnings]
    else:
        scored["log_odds"] = score.log_odds
        scored["p_accept"] = sigmoid(score.log_odds)
        if score.reasoning is not None:
            scored["model_reasoning"] = score.reasoning
        accepts = score.log_odds >= 0
        warnings = []
    warnings += [WarningCode.DOUBT.sentence(doubt) for doubt in score.doubts]
    scored["prediction"] = "accept" if accepts else "reject"
    if isinstance(score, Score):
        if score.year:
            scored |= {"year_used": score.year.year, "year_source": score.year.source}
        if score.spread is not None:
            scored["log_odds_sd"] = score.spread
        if score.rating:
            scored |= dict(zip(EXPECTED_RATING_FIELDS, score.rating, strict=True))
    if score.truncated:
        scored = with_warnings(scored | {"truncated": True}, [WarningCode.OVER_CONTEXT.sentence(score.truncated)])
    return withhold_if_doubted(with_warnings(scored, warnings))
