"""Scores of a built-in model that may be of its training papers, and cannot say so."""

from functools import cache

from ps_tools.models.card import all_builtin_cards
from ps_tools.records.fields import Record, year_of


@cache
def _years() -> dict[str, list[int]]:
    """Return the training years of the built-in weights that wrote no fingerprint, by the model's name."""
    return {
        card.name: card.trained_on["years"] for card in all_builtin_cards() if not card.calibration.model_fingerprint
    }


def may_be_seen(record: Record) -> bool:
    """Return whether a score with no fingerprint is of a venue and year that its model was trained on."""
    if record.get("model_fingerprint") or "part" in record or "in_training" in record:
        return False
    return (
        year_of(record) in _years().get(str(record.get("model")), ())
        and "iclr" in str(record.get("venue") or "iclr").lower()
    )


def seen_note(seen: int, total: int, model: object) -> str:
    return (
        f"{seen:,} of the {total:,} papers are of ICLR years that {model} was trained on. Any that it has seen make "
        "these figures too good; score them again to leave those out"
    )
