"""Account for what requests cost: billed, unconfirmed, expected and at worst."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from ps_tools.llm.replies import Outcome, Price
from ps_tools.records.fields import Record

# Used until the log holds this model's own replies.
_GUESSED_REASONING_TOKENS = {None: 0, "off": 0, "low": 500, "medium": 1500, "high": 3000}
_LEAST_OUTPUT_TOKENS = 64
INPUT_ALLOWANCE = 2
"""A prompt's tokens are only estimated, so the worst case has this many times as many."""


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.095 or not amount else f"${amount:.2g}"


@dataclass(frozen=True)
class Spent:
    """Dollars spent, as two amounts that are never shown as one."""

    billed: float = 0.0
    """What replies have confirmed, by a cost or by their tokens."""
    unconfirmed: float = 0.0
    """The most that the other requests can have cost, such as those cut off by a kill or a timeout."""

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(self.billed + other.billed, self.unconfirmed + other.unconfirmed)

    def __str__(self) -> str:
        return dollars(self.billed) + (
            f" (and up to {dollars(self.unconfirmed)} unconfirmed)" if self.unconfirmed else ""
        )


class Costs:
    """The costs of one model's requests, from its list price and its logged replies."""

    def __init__(
        self,
        entries: Iterable[Record] = (),
        price: Price | None = None,
        reasoning: str | None = None,
        usual_reply: int = 40,
    ) -> None:
        self.price = price
        self._guessed_output = usual_reply + _GUESSED_REASONING_TOKENS[reasoning]
        self._recent: deque[tuple[float | None, int | None]] = deque(maxlen=200)
        self._highest_cost = 0.0
        # A router may pick a provider that charges more than the listed price.
        self._markup = 1.0
        for entry in entries:
            self.observe(entry)

    @property
    def has_replies(self) -> bool:
        return bool(self._recent)

    @property
    def are_known(self) -> bool:
        return self.price is not None or any(cost is not None for cost, _ in list(self._recent))

    def of_tokens(self, entry: Record) -> float | None:
        """Return a logged reply's cost at the list price, or None if the price or its tokens are unknown."""
        if self.price is None or entry.get("input_tokens") is None:
            return None
        return self.price.of(entry["input_tokens"], entry.get("output_tokens") or 0)

    def spent_on(self, entry: Record) -> Spent:
        """Return what a logged request cost, also if it was sent before any price was known."""
        billed = self.of_tokens(entry) if entry.get("cost") is None else entry["cost"]
        if billed is not None:
            return Spent(billed)
        if entry["type"] == "sent" or entry["may_be_billed"]:
            return Spent(unconfirmed=entry["charged"] or self.worst(*entry["limits"]))
        return Spent()

    def likely(self, entry: Record) -> float:
        """Estimate the unconfirmed cost of a logged request as that of a usual reply."""
        worst = self.spent_on(entry).unconfirmed
        return min(worst, self.expected(entry["limits"][:1])) if worst and self.are_known else worst

    def observe(self, reply: Record) -> None:
        """Update the usual and the highest cost from a reply."""
        if reply.get("outcome") == Outcome.ANSWERED:
            listed = self.of_tokens(reply)
            cost = listed if reply["cost"] is None else reply["cost"]
            self._recent.append((cost, reply["output_tokens"]))
            self._highest_cost = max(self._highest_cost, cost or 0)
            self._markup = max(self._markup, cost / listed if cost and listed else 1)

    def _usual_output(self) -> float:
        counts = [tokens for _, tokens in list(self._recent) if tokens is not None]
        return fmean(counts) if counts else self._guessed_output

    def worst(self, prompt_tokens: int, max_tokens: float) -> float:
        """Return the most that a request with these token limits can cost."""
        listed = self.price.of(INPUT_ALLOWANCE * prompt_tokens, max_tokens) if self.price else 0.0
        return max(self._highest_cost, self._markup * listed)

    def least_useful(self, prompt_tokens: int, max_tokens: int) -> float:
        """Return the worst cost of a request whose token limit still leaves room for a usual reply."""
        return self.worst(prompt_tokens, min(max_tokens, max(_LEAST_OUTPUT_TOKENS, 2 * self._usual_output())))

    def affordable_tokens(self, prompt_tokens: int, dollars: float, max_tokens: int) -> int:
        """Return the longest reply, up to `max_tokens`, that `dollars` can pay for at worst."""
        if self.price is None or not self.price.output:
            return max_tokens
        left = dollars / self._markup - self.price.of(INPUT_ALLOWANCE * prompt_tokens, 0)
        return min(max_tokens, int(left * 1e6 / self.price.for_prompt(INPUT_ALLOWANCE * prompt_tokens).output + 1e-6))

    def expected(self, prompts: Sequence[int]) -> float:
        """Estimate the cost of prompts of these lengths from earlier replies or, with none, from the price."""
        if recent_costs := [cost for cost, _ in list(self._recent) if cost is not None]:
            return len(prompts) * fmean(recent_costs)
        output = self._usual_output()
        return sum(self.price.of(prompt, output) for prompt in prompts) if self.price else 0.0
