"""How a scored paper looks in a terminal."""

from collections.abc import Iterator, Sequence

from ps_tools.cli.terminal import Table, paper_name
from ps_tools.models.calibration import percent, standing
from ps_tools.models.card import Card
from ps_tools.records.fields import Record, listed, parse_number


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
