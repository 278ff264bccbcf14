"""The calibration that a command applies, and how a scored paper looks in a terminal."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ps_tools.cli.contract import Run
from ps_tools.cli.terminal import Table, paper_name
from ps_tools.errors import PsError
from ps_tools.models.calibration import Calibration, calibration_for, percent, read_calibrations, standing
from ps_tools.models.card import Card
from ps_tools.records.fields import Record, listed, parse_number

if TYPE_CHECKING:
    from ps_tools.models.scorer import Scorer


def calibrations_for(run: Run, scorer: "Scorer", file: Path | None) -> list[Calibration]:
    """Checked before any paper is scored or paid for."""
    card = scorer.cards[0]
    if file:
        calibrations = read_calibrations(run.side_records(file), str(file))
        if not {each.name for each in scorer.cards} & {calibration.model for calibration in calibrations}:
            calibration_for(card.name, calibrations)
        return calibrations
    if card.kind == "prompted":
        raise PsError(
            f"{card.name} gives a rating, which is no probability. Score papers that have decisions, fit a calibration "
            "to them with ps-calibrate --fit, and give it with --calibration."
        )
    if not card.calibration.is_fitted:
        run.note(
            f"{card.name} has no fitted or published temperature, so --calibrate applies the base rate only. "
            "Fit one with ps-calibrate --fit."
        )
    return [each.calibration for each in scorer.cards]


def probability_table(cards: Sequence[Card], calibrated: bool) -> Table:
    def rows(record: Record) -> list[list[str]]:
        p = parse_number(record["p_calibrated" if calibrated else "p_accept"]) or 0.0
        where = standing(p, record["base_rate"] if calibrated else None, listed(record, "warnings"))
        return [[paper_name(record), percent(p), where]]

    def footnotes(record: Record) -> Iterator[str]:
        yield from (card.track_record() for card in cards if card.name == record.get("model"))
        if not calibrated:
            yield "These assume that half of all papers are accepted. Add --calibrate for a venue's real rate."

    return Table(["Paper", "Chance" if calibrated else "Score", "Standing"], rows, footnotes)


RATING_TABLE = Table(
    ["Paper", "Rating", "Decision"],
    lambda record: [[paper_name(record), f"{record['predicted_rating']} of 10", record["prediction"]]],
    lambda _: ["A rating ranks papers and is no probability. ps-calibrate --fit can fit one to papers with decisions."],
)
