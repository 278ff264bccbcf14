"""How a scored paper looks in a terminal."""

from collections.abc import Iterator, Sequence

from ps_tools.cli.terminal import Table, paper_name
from ps_tools.models.calibration import is_doubt, logit
from ps_tools.models.card import Card
from ps_tools.records.fields import Record, listed, parse_number

# In log-odds. At a base rate of 31%, this is from 26% to 37%.
CANNOT_TELL = 0.25


def _standing(record: Record, p: float, rate: float, what: str) -> str:
    if any(map(is_doubt, listed(record, "warnings"))):
        return "cannot tell: see the warning"
    if 0 < p < 1 and abs(logit(p) - logit(rate)) < CANNOT_TELL:
        return f"cannot tell: near {what}"
    return f"{'above' if p > rate else 'below'} {what}"


def _percent(p: float) -> str:
    return "<1%" if p < 0.01 else ">99%" if p > 0.99 else f"{p:.0%}"


def probability_table(cards: Sequence[Card], calibrated: bool) -> Table:
    def rows(record: Record) -> list[list[str]]:
        p = parse_number(record["p_calibrated" if calibrated else "p_accept"]) or 0.0
        rate = record["base_rate"] if calibrated else 0.5
        what = f"the {rate:.0%} base rate" if calibrated else "even odds"
        return [[paper_name(record), _percent(p), _standing(record, p, rate, what)]]

    def footnotes(record: Record) -> Iterator[str]:
        yield from (card.track_record() for card in cards if card.name == record.get("model"))
        if not calibrated:
            yield "These assume that half of all papers are accepted. Add --calibrate for a venue's real rate."

    return Table(["Paper", "Chance" if calibrated else "Score", "Standing"], rows, footnotes)
