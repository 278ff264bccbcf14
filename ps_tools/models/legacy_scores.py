"""Detect old scores of the first built-in weights, which do not record whether the paper was a training paper."""

from ps_tools.records.fields import Record, year_of

TRAINING_YEARS = {"builtin-text": range(2018, 2024), "builtin-abstract": [*range(2017, 2023), 2026]}
"""The years that the first built-in weights were trained on. All later weights write a fingerprint."""


def may_be_in_training(record: Record) -> bool:
    """Return whether a score with no fingerprint is of a venue and year that its model was trained on."""
    if record.get("model_fingerprint") or "part" in record or "in_training" in record:
        return False
    return (
        year_of(record) in TRAINING_YEARS.get(str(record.get("model")), ())
        and "iclr" in str(record.get("venue") or "iclr").lower()
    )


def training_overlap_note(seen: int, total: int, model: object) -> str:
    """Return the warning that `seen` of `total` papers may be among the model's training papers."""
    return (
        f"{seen:,} of the {total:,} papers are of ICLR years that {model} was trained on. Any that it has seen make "
        "these figures too good; score them again to leave those out"
    )
