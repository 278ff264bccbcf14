"""Keep a cap on dollars over a log's runs, with requests in flight counted at their worst."""

import math
import threading
from collections.abc import Callable, Sequence
from typing import Protocol

from ps_tools.errors import PsError, arg
from ps_tools.llm.costs import Costs, Spent, dollars
from ps_tools.llm.journal import Journal
from ps_tools.llm.replay import Replay
from ps_tools.progress import alert
from ps_tools.records.fields import Record

DEFAULT_CAP = 5.0
# A round starts only if this much more than its expected cost is left, since a part of one is worth little.
_MARGIN = 1.05


class OverBudgetError(PsError):
    """Raised when the cap does not allow what was asked for."""

    code = "over_budget"


class Payer(Protocol):
    """What a budget needs of a model's session."""

    journal: Journal
    costs: Costs
    replay: Replay

    def learn_price(self) -> None: ...
    def estimate(self) -> Record: ...


class Budget:
    """A cap in dollars, shared by the sessions of one run."""

    def __init__(self, max_cost: float | None = None, max_run_cost: float | None = None) -> None:
        """Cap all that the payers' logs hold at `max_cost`, and what this run adds at `max_run_cost`."""
        self.is_default = max_cost is None and max_run_cost is None
        self._max_cost = DEFAULT_CAP if self.is_default else math.inf if max_cost is None else max_cost
        self._max_run_cost = math.inf if max_run_cost is None else max_run_cost
        self.payers: list[Payer] = []
        self.forecast: Callable[[], Sequence[Record]] = lambda: [payer.estimate() for payer in self.payers]
        """Gives the `calls` and `cost` that the run still has before it, for each model."""
        self.earlier = self.this_run = Spent()
        self._held_back = 0.0
        """The likely cost of the earlier runs' unconfirmed requests."""
        self._in_flight: list[float] = []
        self._changed = threading.Condition()
        self._is_approved = False

    @property
    def _allowance(self) -> float:
        return min(self._max_run_cost, self._max_cost - self.earlier.billed - self._held_back)

    @property
    def left(self) -> float:
        """Return the dollars still free. This run's unconfirmed requests stay at their worst: they may be running yet."""
        return self._allowance - self.this_run.billed - self.this_run.unconfirmed

    @property
    def flag(self) -> str:
        """Name the argument that sets the tighter cap."""
        return arg("max_run_cost") if self._allowance == self._max_run_cost else arg("max_cost")

    def read_logs(self, *, with_list_prices: bool) -> None:
        """Add up the earlier runs. List prices need the server, which a run from the log alone does not."""
        for payer in self.payers if with_list_prices else ():
            payer.learn_price()
        self.earlier, self._held_back = Spent(), 0.0
        for journal in dict.fromkeys(payer.journal for payer in self.payers):
            entries = list(journal.requests())
            models = {entry["model"] for entry in entries}
            by_model = {model: Costs(entry for entry in entries if entry["model"] == model) for model in models}
            for entry in entries:
                costs = next(
                    (payer.costs for payer in self.payers if payer.replay.owns(entry)), by_model[entry["model"]]
                )
                self.earlier += costs.spent_on(entry)
                self._held_back += costs.likely(entry)

    def approve(self) -> None:
        """Log the run's estimate before its first call, and stop the run if that is over the cap."""
        with self._changed:
            if self._is_approved:
                return
            self.read_logs(with_list_prices=True)
            estimates = [estimate for estimate in self.forecast() if estimate["calls"]]
            calls = sum(estimate["calls"] for estimate in estimates)
            cost = sum(estimate["cost"] or 0 for estimate in estimates)
            work = f"{calls:,} {'call' if calls == 1 else 'calls'}"
            if cost and cost > self.left + 1e-12:
                raise PsError(
                    f"{work} would cost about {dollars(cost)}, and {self._describe()}. Nothing was sent. "
                    f"Raise {self.flag} to go on."
                )
            is_known = all(estimate["cost"] is not None for estimate in estimates)
            price = f"about {dollars(cost)}" if is_known else "at a price that only the replies can tell"
            alert(f"estimate: {work}, {price}; {self._describe()}")
            self._is_approved = True

    def _describe(self) -> str:
        if self._allowance == self._max_run_cost:
            return f"the cap on this run is ${self._max_run_cost:g}, of which it has spent {self.this_run}"
        total = self.earlier + self.this_run
        spent = f", of which the log has spent {total}" if total != Spent() else ""
        held = self._held_back + self.this_run.unconfirmed
        return f"the cap is ${self._max_cost:g}{spent}" + (
            f", with {dollars(held)} held back for the unconfirmed part" if held else ""
        )

    def has_room(self, amount: float) -> bool:
        """Return whether this many dollars, with a margin, fit under the cap."""
        return not amount or _MARGIN * amount <= self.left + 1e-12

    def refusal(self, needed: float) -> OverBudgetError:
        return OverBudgetError(self._describe() + (f", and the next needs about {dollars(needed)}" if needed else ""))

    def reserve(self, worst: float, least: float) -> float:
        """Set aside a request's worst cost, waiting for others to end if need be.

        When nothing else is in flight and only less is left, that is granted if it is at least `least`.
        """
        with self._changed:
            if worst:
                self._changed.wait_for(lambda: not self._in_flight or sum(self._in_flight) + worst <= self.left)
                worst = min(worst, self.left)
                if worst < least - 1e-12:
                    raise self.refusal(least)
            self._in_flight.append(worst)
            return worst

    def settle(self, reserved: float, spent: Spent) -> None:
        """Release a request's reservation, and add what it cost."""
        with self._changed:
            self._in_flight.remove(reserved)
            self.this_run += spent
            self._changed.notify_all()
