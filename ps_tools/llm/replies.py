"""Classify a chat server's responses, and read their token counts and costs."""

import json
import re
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, NamedTuple

from ps_tools.records.fields import lookup, parse_number

# No status tells these two from other bad requests, and each server has its own words for them.
_OVER_CONTEXT = re.compile(
    r"context[ _](?:length|size|window)|maximum context|(?:prompt|input) is too long|maximum (?:model length|number of tokens)",
    re.IGNORECASE,
)
_NO_IMAGES = re.compile(
    r"(?:\bno|not|n't|unsupported|unknown variant)\b.{0,60}(?:image|multi-?modal|vision\b)"
    r"|(?:image|multi-?modal|vision\b).{0,60}(?:not|n't|only|un) ?(?:supported|allowed)|at most 0 image|text[- ]only",
    re.IGNORECASE,
)
_IN_FLIGHT = re.compile(r"in[_ -]flight[_ ]budget_exhausted|openrouter_in_flight_budget")
_CAN_AFFORD = re.compile(r"can only afford (\d{1,9})")
_LIMIT_SPENT = re.compile(r"(?:key|budget) limit exceeded", re.IGNORECASE)


class Price(NamedTuple):
    """A price in dollars for a million tokens."""

    input: float
    output: float
    long_prompts: tuple[tuple[int, "Price"], ...] = ()
    """Other prices, each with the number of prompt tokens from which it holds, the lowest number first."""

    def for_prompt(self, tokens: float) -> "Price":
        return next((price for least, price in reversed(self.long_prompts) if tokens >= least), self)

    def of(self, input_tokens: float, output_tokens: float) -> float:
        """Return the dollars for one request."""
        price = self.for_prompt(input_tokens)
        return (input_tokens * price.input + output_tokens * price.output) / 1e6


def listed_price(pricing: dict[str, Any]) -> Price:
    """Read a model's `pricing` in OpenRouter's list. A run may reach any hour, so it counts at the dearest."""
    overrides = sorted(pricing.get("overrides") or (), key=lambda entry: entry.get("min_prompt_tokens") or 0)

    def dearest(tokens: int) -> Price:
        entries = [pricing, *(entry for entry in overrides if (entry.get("min_prompt_tokens") or 0) <= tokens)]
        dollars = [
            1e6 * max(float(entry.get(side, pricing[side])) for entry in entries) for side in ("prompt", "completion")
        ]
        return Price(dollars[0], dollars[1])

    starts = dict.fromkeys(filter(None, (entry.get("min_prompt_tokens") for entry in overrides)))
    return dearest(0)._replace(long_prompts=tuple((start, dearest(start)) for start in starts))


class Outcome(StrEnum):
    ANSWERED = "answered"
    RETRY = "retry"
    REFUSED = "refused"
    """This request will never work."""
    STOP = "stop"
    """No request will work."""


@dataclass(frozen=True)
class Reply:
    outcome: Outcome
    content: str = ""
    problem: str = ""
    """What went wrong or, in a reply that was answered, why the model declined."""
    status: int | None = None
    finish_reason: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    retry_after: float | None = None
    may_be_billed: bool = False
    """Whether the server may have charged for it without saying how much."""
    reasoning_tokens: int | None = None

    @property
    def is_loading(self) -> bool:
        """Return whether llama.cpp's server is still loading its model, which may take minutes."""
        return self.status == 503 and "loading model" in self.problem.lower()

    @property
    def is_over_context(self) -> bool:
        return self.outcome == Outcome.REFUSED and (self.status == 413 or bool(_OVER_CONTEXT.search(self.problem)))

    @property
    def affordable_tokens(self) -> int | None:
        """Return the longest reply that the credit left would cover, if a 402 says so."""
        found = _CAN_AFFORD.search(self.problem) if self.status == 402 else None
        return int(found[1]) if found else None

    @property
    def rejects_images(self) -> bool:
        is_rejection = self.status in (400, 404, 415, 422, 500) and not self.is_over_context
        return is_rejection and bool(_NO_IMAGES.search(self.problem))


def _usage(body: dict[str, Any]) -> dict[str, Any]:
    """Read a response's token counts and dollars, as fields of a `Reply`."""

    def amount(name: str) -> float | None:
        value = parse_number(lookup(body, f"usage.{name}"))
        return value if value is not None and value >= 0 else None

    read, written, total, cost = map(amount, ("prompt_tokens", "completion_tokens", "total_tokens", "cost"))
    reasoning = amount("completion_tokens_details.reasoning_tokens")
    # Gemini counts its thinking in the total alone.
    if read is not None and total is not None:
        if reasoning is None and read and written is not None and total > read + written:
            reasoning = total - read - written
        written = max(written or 0, total - read)
    # With the user's own provider key, OpenRouter's `cost` is only its fee.
    if lookup(body, "usage.is_byok") is True:
        upstream = amount("cost_details.upstream_inference_cost")
        cost = None if upstream is None else upstream + (cost or 0)
    counts = {"input_tokens": read, "output_tokens": written, "reasoning_tokens": reasoning}
    return {name: int(count) for name, count in counts.items() if count is not None} | {"cost": cost}


def _outcome(status: int, error: dict[str, Any]) -> Outcome:
    if status == 402 and _IN_FLIGHT.search(str(error)):
        return Outcome.RETRY
    if status in (401, 402) or error.get("code") == "insufficient_quota":
        return Outcome.STOP
    if status == 403 and (lookup(error, "metadata.limit_source") or _LIMIT_SPENT.search(str(error.get("message")))):
        return Outcome.STOP
    return Outcome.RETRY if status in (200, 408, 409, 429) or status >= 500 else Outcome.REFUSED


def read_reply(status: int, text: str) -> Reply:
    """Classify a response. Failures also come with status 200: at the top, in a choice, or as an event of a stream."""
    events = [line[5:] for line in text.splitlines() if line.startswith("data:") and '"error"' in line]
    try:
        body = json.loads(events[0] if events else text)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        body = {"error": {"message": text.strip() or "an empty body"}}
    choices = body.get("choices")
    choice = choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], dict) else {}
    finish = choice.get("finish_reason")
    reply = Reply(Outcome.ANSWERED, "", "", status, finish and str(finish), **_usage(body))
    error = body.get("error") or choice.get("error") or (finish == "error" and "the provider failed midway")
    if error or status != 200:
        error = error if isinstance(error, dict) else {"message": error or text}
        code = parse_number(error.get("code"))
        status = int(code) if status == 200 and code and 400 <= code < 600 else status
        detail = " ".join(f"{error.get('message') or ''} {lookup(error, 'metadata.raw') or ''}".split())[:300]
        outcome = _outcome(status, error)
        return replace(
            reply, outcome=outcome, status=status, problem=f"status {status}: {detail}", may_be_billed=bool(choice)
        )
    if not choice:
        return replace(reply, outcome=Outcome.RETRY, problem="the reply has no choices")
    content = lookup(choice, "message.content")
    if isinstance(content, list):
        content = "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    declined = str(lookup(choice, "message.refusal") or (finish == "content_filter" and "a content filter") or "")
    return replace(
        reply, content=content if isinstance(content, str) else "", problem=declined[:300], may_be_billed=True
    )
