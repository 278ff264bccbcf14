"""Scores of a built-in model that may be of its training papers, and cannot say so."""

from functools import cache

from ps_tools.models.card import all_builtin_cards
from ps_tools.records.fields import Record, year_of

# Where one of these was dropped, `in_training` may have gone with it.
_ALWAYS_WRITTEN = ("model_fingerprint", "log_odds", "p_accept", "prediction")


@cache
def _years() -> dict[tuple[str, str | None], list[int]]:
    """By name and weights. A score with no fingerprint is taken for one of the earlier weights, which had none."""
    return {(card.name, card.calibration.model_fingerprint): card.trained_on["years"] for card in all_builtin_cards()}


def may_be_seen(record: Record) -> bool:
    """Whether a score from earlier weights, or one that has lost fields, is of a venue and year that were trained on."""
    if "part" in record or "in_training" in record or all(record.get(name) is not None for name in _ALWAYS_WRITTEN):
        return False
    years = _years().get((str(record.get("model")), str(record.get("model_fingerprint") or "") or None), ())
    return year_of(record) in years and "iclr" in str(record.get("venue") or "iclr").lower()


def seen_note(seen: int, total: int, model: object) -> str:
    return (
        f"{seen:,} of the {total:,} papers are of ICLR years that {model} was trained on. Any that it has seen make "
        "these figures too good; score them again, and keep `in_training`, to leave those out"
    )
