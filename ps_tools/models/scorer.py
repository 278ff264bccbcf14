"""The one interface that every kind of model has."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ps_tools.errors import PaperError, PsError, arg
from ps_tools.models.calibration import Calibration, sigmoid
from ps_tools.models.card import Card
from ps_tools.papers.marks import is_clean, is_from_corpus
from ps_tools.papers.structure.markdown_writing import title_and_abstract
from ps_tools.progress import alert
from ps_tools.records.fields import (
    SCORED_FIELDS,
    Record,
    attempt,
    listed,
    lookup,
    parse_number,
    set_aside,
    text_field,
    with_warnings,
    without,
    without_score,
    year_of,
)
from ps_tools.records.warning_codes import WarningCode, without_warnings

_OF_A_REVIEW = ("summary", "strengths", "weaknesses", "questions", "rating", "decision")


class Year(NamedTuple):
    year: int
    source: str
    """`record`, `header`, `citations` or `assumed`."""


def _own_year(record: Record) -> Year | None:
    if stated := parse_number(lookup(record, "found.header_year")):
        return Year(int(stated), "header")
    # A conference's papers are written in the year before it.
    cited = parse_number(lookup(record, "found.latest_cited_year"))
    return Year(int(cited) + 1, "citations") if cited else None


@dataclass(frozen=True)
class Paper:
    """All that a model is shown."""

    title: str
    abstract: str
    text: str = ""
    year: int | None = None
    pages: Sequence[str] = ()
    panel: str = ""
    own_year: Year | None = None
    """What the paper itself says of when it was written."""
    is_from_corpus: bool = False
    """Whether its words are already in the form of the published checkpoints."""
    review: str = ""

    @classmethod
    def shown(cls, record: Record, *, corpus_as_it_is: bool = False, with_review: bool = False) -> "Paper":
        """Take the anonymized fields, and no others.

        With a text, the title and abstract come from it: a venue's own are camera-ready for accepted papers.
        """
        as_it_is = corpus_as_it_is and is_from_corpus(record)

        def clean(name: str) -> str:
            is_shown = is_clean(record, name) or (as_it_is and name != "panel")
            return text_field(record, name) if is_shown else ""

        text = clean("text")
        title, abstract = title_and_abstract(text) if text else (clean("title"), clean("abstract"))
        pages = tuple(map(str, listed(record, "pages"))) if is_clean(record, "pages") else ()
        review = _generated_review(record) if with_review else ""
        return cls(title, abstract, text, year_of(record), pages, clean("panel"), _own_year(record), as_it_is, review)


def _generated_review(record: Record) -> str:
    """Only one in ps-review's form, and masked: people's reviews tell the decision, and a model may guess the authors."""
    from ps_tools.papers.people import people_of
    from ps_tools.papers.rules.masking import masked

    review = record.get("review")
    if not isinstance(review, dict) or not record.get("review_notes"):
        return ""
    lines = (
        f"{name}: {' '.join(map(str, listed(review, name)))}" for name in _OF_A_REVIEW if review.get(name) is not None
    )
    return masked("\n".join(lines), people_of(record))


@dataclass(frozen=True)
class Score:
    model: str
    log_odds: float
    """Under a 50/50 prior."""
    doubts: Sequence[str] = ()
    """How the paper is unlike those the model was trained on."""
    truncated: str = ""
    """What the model read of a paper that is over its context."""
    reasoning: str | None = None
    """What a model that reasons wrote first."""
    year: Year | None = None
    """The year whose papers it was judged against."""

    def __post_init__(self) -> None:
        if not math.isfinite(self.log_odds):
            raise PaperError("not_finite", "the model's output is not a number")


@dataclass(frozen=True)
class Verdict:
    """What a prompted model gives in the place of a score. Its rating ranks papers, and is no probability."""

    model: str
    rating: float | None
    accepts: bool
    truncated: str = ""
    warnings: Sequence[str] = ()
    vote_share: float | None = None
    """Of its samples, those that accept."""
    reasoning_tokens: int | None = None


@dataclass(frozen=True)
class Part:
    """What an explanation leaves out of a paper: a section, a sentence of the abstract, or a page."""

    name: str
    start: int
    """In characters of the text or the abstract; for a page, its place from 0."""
    end: int = 0
    family: str | None = None


@dataclass(frozen=True)
class Options:
    """What the user asked of a model that is being loaded. `ps_tools.load_model` says what each means."""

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
    """A model. A new kind sets `card` and writes `score`; the other members have defaults."""

    card: Card
    warnings: Sequence[str] = ()
    """About the model, for whoever loads it."""
    is_slow: bool = True
    """Whether it takes longer on a paper than rendering does."""
    takes_any_pages: bool = False
    """Whether it is also shown the pages of a paper that has a PDF, whatever its view."""

    @property
    def cards(self) -> Sequence[Card]:
        """The card of each model that may answer."""
        return [self.card]

    @property
    def view(self) -> str:
        """What it is shown: text, abstract, pages or panel."""
        return self.card.view

    def shown(self, record: Record) -> Paper:
        return Paper.shown(record, corpus_as_it_is=self.card.is_published_form)

    @abstractmethod
    def score(self, paper: Paper) -> Score | Verdict:
        """Raises `PaperError` for a paper that it cannot score."""

    def score_many(self, records: Iterable[Record]) -> Iterator[Record]:
        """Each record with its score, in order. A model that gains by working ahead overrides this."""
        return (attempt(self._scored, "score", record) for record in records)

    def _scored(self, record: Record) -> Record:
        return with_score(record, self.score(self.shown(record)))

    def calibrations(self) -> list[Calibration]:
        """Its own, for a user who gives none."""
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
        """Of a model that is several, the one that scores this paper."""
        return self

    def explain(self, paper: Paper) -> Record:
        """Fields to add to the paper's `explanation`, beyond what leaving out each part shows."""
        return {}

    def attention(self, paper: Paper, parts: Sequence[Part]) -> Sequence[float]:
        """How much of its attention falls on each part. Empty for a model that has none to show."""
        return ()


def with_score(record: Record, score: Score | Verdict) -> Record:
    scored = without(set_aside(without_score(record), SCORED_FIELDS), SCORED_FIELDS) | {"model": score.model}
    if "warnings" in scored:
        stale = (WarningCode.DOUBT, WarningCode.OVER_CONTEXT, WarningCode.ABOUT_RATING)
        scored["warnings"] = without_warnings(listed(record, "warnings"), *stale)
    if isinstance(score, Verdict):
        said = {"predicted_rating": score.rating, "vote_share": score.vote_share}
        said |= {"reasoning_tokens": score.reasoning_tokens}
        scored |= {name: value for name, value in said.items() if value is not None}
        accepts = score.accepts
        warnings = [WarningCode.ABOUT_RATING.sentence(warning) for warning in score.warnings]
    else:
        scored |= {"log_odds": score.log_odds, "p_accept": sigmoid(score.log_odds)}
        if score.reasoning is not None:
            scored["model_reasoning"] = score.reasoning
        accepts = score.log_odds >= 0
        warnings = [WarningCode.DOUBT.sentence(doubt) for doubt in score.doubts]
    scored["prediction"] = "accept" if accepts else "reject"
    if isinstance(score, Score) and score.year:
        scored |= {"year_used": score.year.year, "year_source": score.year.source}
    if score.truncated:
        scored = with_warnings(scored | {"truncated": True}, [WarningCode.OVER_CONTEXT.sentence(score.truncated)])
    return with_warnings(scored, warnings)
