"""How an explanation looks in a terminal."""

from collections.abc import Iterator

from ps_tools.cli.tables.drawing import Table, id_and_title
from ps_tools.models.answers import chance_in_words, effect_in_words, meaning_of_figures, rating_in_words, year_in_words
from ps_tools.models.calibration import standing
from ps_tools.records.fields import Record, listed
from ps_tools.records.labels import is_doubted, is_flagged


def _signed(value: float | None) -> str:
    return "-" if value is None else f"{value:+.2f}"


def _rows(record: Record) -> Iterator[list[str]]:
    yield ["Paper", id_and_title(record)]
    warnings, in_training = listed(record, "warnings"), is_flagged(record, "in_training")
    where = standing(record["p_calibrated"] or 0.0, record["base_rate"], warnings, in_training)
    if is_doubted(record):
        yield ["Chance", where]
        return
    yield ["Chance", ", ".join(filter(None, [chance_in_words(record), year_in_words(record), where]))]
    if rating := rating_in_words(record):
        yield ["Expected rating", rating]
    explanation = record["explanation"]
    if reasons := explanation.get("reasons"):
        yield from (["", ""], ["Associations", "What sets it apart, and what that went with in past papers"])
        for reason in reasons:
            yield [f"  {reason['topic']}", reason["text"]]
            yield ["", f"  goes with {effect_in_words(reason['contribution'])}"]
    yield ["", ""]
    if not explanation["parts"]:
        yield ["Sections", "None were found"]
        return
    yield [
        f"{explanation['unit'].capitalize()}s",
        "What the paper gets with each, against the shorter paper without it",
    ]
    for family in explanation["families"]:
        yield [f"  {family['name']}", _effect_of(family, record)]
        parts = [part for part in explanation["parts"] if part["family"] == family["name"]]
        yield from (["", f"  {part['name']}: {_effect_of(part, record)}"] for part in parts if len(parts) > 1)
    yield from (
        [f"  {part['name']}", _effect_of(part, record)] for part in explanation["parts"] if "family" not in part
    )


def _effect_of(part: Record, record: Record) -> str:
    """Say what a part of a paper adds to the rest, and how much attention it gets."""
    if part["contribution"] is None:
        effect = "nothing is left without it"
    elif record.get("truncated") and part["change"] == 0:
        effect = "not read"
    else:
        effect = effect_in_words(part["contribution"])
    return f"{effect}; {part['attention']:.0%} of the attention" if "attention" in part else effect


def _notes(record: Record) -> list[str]:
    explanation = record["explanation"]
    if is_doubted(record):
        return []
    return [*meaning_of_figures(record, explanation["venue"]), explanation["caveat"], explanation["track_record"]]


EXPLANATIONS = Table((), _rows, _notes)
FAMILIES = Table(
    ["Family", "Papers", "Attention", "Log-odds"],
    lambda row: [
        [
            row["family"],
            str(row["n"]),
            "-" if row["attention"] is None else f"{row['attention']:.0%}",
            _signed(row["contribution"]),
        ]
    ],
    lambda _: [
        "Medians of each family's share of the attention, and of what it adds to the rest. Only a transformers model has attention."
    ],
)
