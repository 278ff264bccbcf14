"""Add up what a tournament's judges were paid."""

from collections.abc import Sequence
from dataclasses import dataclass

from ps_tools.records.fields import Record, listed, parse_number


@dataclass
class Spending:
    """One judge's batches and their cost."""

    judge: str
    batches: int = 0
    unpriced: int = 0
    """How many of the batches have no known cost."""
    dollars: float = 0.0

    def add(self, batches: int, cost: object) -> None:
        amount = parse_number(cost)
        self.batches += batches
        self.unpriced += batches if amount is None else 0
        self.dollars += amount or 0

    @property
    def cost(self) -> float | None:
        return None if self.unpriced == self.batches and not self.dollars else round(self.dollars, 6)


def spending(orderings: Sequence[Record], newcomers: Sequence[Record], default_judge: str) -> list[Spending]:
    """Add up each judge's batches and dollars.

    A failed batch adds only its cost. A newcomer's recorded totals count unless its orderings are given.
    """
    by_judge: dict[str, Spending] = {}
    counted = set()
    ordered: set[object] = set()
    for number, ordering in enumerate(orderings):
        judge = str(ordering.get("judge") or default_judge)
        key = (judge, str(ordering.get("tournament")), str(ordering.get("batch", f"#{number}")), "ranking" in ordering)
        if key not in counted:
            counted.add(key)
            by_judge.setdefault(judge, Spending(judge)).add("ranking" in ordering, ordering.get("cost"))
            ordered.update((judge, str(name)) for name in listed(ordering, "ranking"))
    for newcomer in newcomers:
        costs = newcomer["judging_cost"] if isinstance(newcomer.get("judging_cost"), dict) else {}
        for judge, entry in (newcomer.get("judges") or {newcomer.get("judge") or default_judge: newcomer}).items():
            if (judge, newcomer["id"]) not in ordered and (batches := parse_number(entry.get("batches"))):
                by_judge.setdefault(judge, Spending(judge)).add(int(batches), costs.get(judge))
    return sorted(by_judge.values(), key=lambda total: total.judge)
