"""Labels and splits as every trainer reads them, and the descriptions and figures that go on a model's card."""

import hashlib
from dataclasses import dataclass
from typing import Any

from ps_tools.errors import PsError
from ps_tools.evaluation import Evaluation, evaluate_records
from ps_tools.models.card import Card
from ps_tools.records.fields import Record, describe, parse_decision, with_warnings, year_of
from ps_tools.records.labels import is_implied_reject, named_split, number_in
from ps_tools.records.warning_codes import WarningCode

_REPORTED = (
    *("n", "accepts", "auc", "auc_ci", "accuracy", "balanced_accuracy", "balanced_accuracy_ci"),
    *("ece", "brier", "auc_given_rating", "implied_rejects"),
    *("others_rho", "others_rho_ci", "reviewer_rho", "others_rho_papers"),
)


@dataclass(frozen=True)
class Trained:
    """The result of training: the model's card and its held-out predictions."""

    card: Card
    predictions: list[Record]
    """Each paper's score from a model that did not see it."""

    @classmethod
    def of(cls, card: Card, predictions: list[Record]) -> "Trained":
        """Build the result. If the corpus leaks, each prediction gets a warning, which an evaluation repeats."""
        warnings = [WarningCode.LEAKING.sentence()] if card.trained_on.get("audit", {}).get("leaks_allowed") else []
        return cls(card, [with_warnings(prediction, warnings) for prediction in predictions])


def split_of(record: Record) -> str:
    """Return the record's split, which is `train` if it names none."""
    if (split := named_split(record)) is None:
        return "train"
    if split not in ("train", "validation", "test"):
        raise PsError(f"{describe(record)}: `split` is {split!r}, not train, validation or test.")
    return split


def label_of(record: Record) -> Record:
    """Return the fields that training keeps of a record besides the paper, such as its decision and rating."""
    label = {
        "id": record.get("id"),
        "venue": record.get("venue"),
        "year": year_of(record),
        "decision": "accept" if parse_decision(record["decision"]) else "reject",
        "rating": number_in(record, "rating"),
        "ratings": record.get("ratings"),
        "implied_reject": is_implied_reject(record) or None,
    }
    return {name: value for name, value in label.items() if value is not None}


def seeded_draw(seed: int, name: object) -> float:
    """Return a paper's seeded random number in [0, 1), which does not depend on the other papers or their order."""
    return int(hashlib.sha256(f"{seed} {name}".encode(errors="replace")).hexdigest()[:13], 16) / 16**13


def venues_and_years(labels: list[Record]) -> str:
    """Name the papers' venues and years, as in "ICLR 2018-2023"."""
    venues = sorted({str(label["venue"]).upper() for label in labels if "venue" in label})
    years = sorted({label["year"] for label in labels if "year" in label})
    between = "-".join(map(str, dict.fromkeys(years[:1] + years[-1:])))
    return " ".join(filter(None, ["/".join(venues) if len(venues) <= 3 else "", between])) or "labelled"


def describe_papers(labels: list[Record]) -> dict[str, Any]:
    """Summarize the training papers for a model's card."""
    return {
        "papers": venues_and_years(labels),
        "n": len(labels),
        "accepts": sum(label["decision"] == "accept" for label in labels),
        "implied_rejects": sum("implied_reject" in label for label in labels),
        "years": sorted({label["year"] for label in labels if "year" in label}),
    }


def card_figures(predictions: list[Record], seed: int) -> dict[str, Any] | None:
    """Measure predictions for a model's card. Return None unless there are both accepts and rejects."""
    if len({record["decision"] for record in predictions}) < 2:
        return None
    # Without ids, since a corpus may use one id in several years.
    (figures,) = evaluate_records(
        (record | {"id": None} for record in predictions), Evaluation(resamples=1000, seed=seed)
    )
    return {"papers": venues_and_years(predictions)} | {name: figures.get(name) for name in _REPORTED}
