"""How an explanation looks in a terminal."""

from collections.abc import Iterator

from ps_tools.cli.tables.drawing import Table, id_and_title
from ps_tools.models.calibration import YEAR_SOURCES, percent
from ps_tools.records.fields import Record, listed
from ps_tools.records.warning_codes import WarningCode, has_warning

_FEATURES_SHOWN, _WORDS_SHOWN = 8, 5


def _signed(value: float | None) -> str:
    return "-" if value is None else f"{value:+.2f}"


def _rows(record: Record) -> Iterator[list[str]]:
    explanation = record["explanation"]

    def part_row(part: Record, indent: str) -> list[str]:
        is_unread = record.get("truncated") and part["change"] == 0
        return [
            indent + part["name"],
            "not read" if is_unread else _signed(part["contribution"]),
            f"{part['attention']:.0%} of the attention" if "attention" in part else "",
        ]

    chance = f"{percent(record['p_calibrated'])} chance, at a base rate of {record['base_rate']:.0%}"
    if has_warning(listed(record, "warnings"), WarningCode.DOUBT):
        chance = "cannot tell: see the warning"
    elif record.get("in_training"):
        chance += "; but the model was trained on this paper"
    yield [id_and_title(record), _signed(record["log_odds"]), chance]
    yield ["", "", ""]
    yield [
        f"What each {explanation['unit']} adds to the rest" if explanation["parts"] else "No sections were found",
        "",
        "",
    ]
    for family in explanation["families"]:
        yield part_row(family, "  ")
        parts = [part for part in explanation["parts"] if part["family"] == family["name"]]
        yield from (part_row(part, "    ") for part in parts if len(parts) > 1)
    yield from (part_row(part, "  ") for part in explanation["parts"] if "family" not in part)
    if "words" in explanation:
        features, words = explanation["features"], explanation["words"]
        yield from (["", "", ""], ["What the score is the sum of", "", ""])
        yield from (
            [f"  {term['name']}", _signed(term["contribution"]), term["standing"]]
            for term in features[:_FEATURES_SHOWN]
        )
        if rest := features[_FEATURES_SHOWN:]:
            yield [f"  {len(rest)} other counts", _signed(sum(term["contribution"] for term in rest)), ""]
        sides = {
            "for": [term for term in words if term["contribution"] > 0],
            "against": [term for term in words[::-1] if term["contribution"] < 0],
        }
        strongest = "; ".join(
            f"most {side}: {', '.join(term['name'] for term in side_words[:_WORDS_SHOWN])}"
            for side, side_words in sides.items()
            if side_words
        )
        yield [
            "  its words",
            _signed(explanation["other_words"] + sum(term["contribution"] for term in words)),
            strongest,
        ]
        if explanation["drift"]:
            yield [
                "  its year",
                _signed(explanation["drift"]),
                f"judged against the papers of {record['year_used']} ({YEAR_SOURCES[record['year_source']]})",
            ]
        yield ["  the baseline", _signed(explanation["baseline"]), "the same for every paper"]
    yield ["", "", ""]


EXPLANATIONS = Table(
    ["Paper", "Log-odds", ""],
    _rows,
    lambda record: [
        "Plus raises the score, and minus lowers it.",
        record["explanation"]["caveat"],
        record["explanation"]["track_record"],
    ],
)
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
