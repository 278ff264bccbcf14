"""A cap on dollars that holds over all runs, with requests in flight counted at their worst."""

import threading
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain

from ps_tools.errors import PsError
from ps_tools.llm.costs import Costs
from ps_tools.llm.journal import Journal
from ps_tools.records.fields import Record

# A round starts only if this much more than its expected cost is left, since a part of one is worth little.
_MARGIN = 1.05


class OverBudgetError(PsError):
    """The cap does not allow what was asked for."""


class Budget:
    def __init__(self, journal: Journal, cap: float | None = None) -> None:
        self.cap = cap
        self.spent = 0.0
        self.costs: dict[str, Costs] = {}
        self._uncounted: dict[str, list[Record]] = defaultdict(list)
        for entry in chain(journal.unanswered.values(), *journal.replies.values()):
            self._uncounted[entry["account"]].append(entry)
        self._in_flight: list[float] = []
        self._changed = threading.Condition()

    def charge_to(self, accounts: Iterable[str]) -> None:
        """Count, once, what earlier runs spent on these accounts. A request that a kill cut off counts at its worst."""
        with self._changed:
            for entry in (entry for account in accounts for entry in self._uncounted.pop(account, ())):
                self.spent += self.costs[entry["model"]].charge(entry)

    def has_room(self, dollars: float) -> bool:
        return self.cap is None or self.spent + _MARGIN * dollars <= self.cap + 1e-12

    def refusal(self, needed: float) -> OverBudgetError:
        return OverBudgetError(f"${self.spent:.4g} of ${self.cap:g} is spent, and the next needs about ${needed:.4g}")

    def reserve(self, worst: float, least: float) -> float:
        """Set aside a request's worst cost, waiting for others to end if need be.

        When nothing else is in flight and only less is left, that is granted if it is at least `least`.
        """
        with self._changed:
            if self.cap is not None:
                cap = self.cap
                self._changed.wait_for(lambda: not self._in_flight or self.spent + sum(self._in_flight) + worst <= cap)
                worst = min(worst, cap - self.spent)
                if worst < least - 1e-12:
                    raise self.refusal(least)
            self._in_flight.append(worst)
            return worst

    def settle(self, reserved: float, charged: float) -> None:
        with self._changed:
            self._in_flight.remove(reserved)
            self.spent += charged
            self._changed.notify_all()
