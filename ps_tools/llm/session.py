"""Asking a model many questions: at once, within the rate limit and the cap, and never paying twice."""

import hashlib
import json
import os
import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

from ps_tools.errors import PaperError, PsError
from ps_tools.llm.budget import Budget
from ps_tools.llm.client import OPENROUTER_URL, ChatClient, Outcome, Price, Reply
from ps_tools.llm.journal import Journal, open_journal
from ps_tools.records.fields import Record

ATTEMPTS = 3
"""Paid replies that a question may get before it counts as failed."""
FAULT_RETRIES = 6
FIRST_WAIT, LONGEST_WAIT = 0.5, 900.0
# Used until the log holds this model's own replies.
_GUESSED_OUTPUT_TOKENS = {None: 40, "off": 40, "low": 500, "medium": 1500, "high": 3000}
_LEAST_OUTPUT_TOKENS = 64
_FAILURES_IN_A_ROW = 12


@dataclass(frozen=True)
class Settings:
    base_url: str = OPENROUTER_URL
    reasoning: str | None = None
    max_tokens: int = 8192
    price: Price | None = None
    max_cost: float | None = None
    concurrency: int = 8
    per_minute: float | None = None
    timeout: float = 600.0
    retry_failed: bool = False
    dry_run: bool = False


@dataclass(frozen=True)
class Question:
    account: str
    label: str
    """Tells apart questions with the same text that must each get an answer of their own."""
    messages: list[dict[str, str]]
    schema: dict[str, Any] | None
    parse: Callable[[str], Any]
    """Raises `ValueError` for a reply that is no answer."""

    @cached_property
    def tokens(self) -> int:
        """About how many the prompt has. The cap allows for twice as many."""
        return sum(len(message["content"].encode(errors="replace")) for message in self.messages) // 4 + 20


@dataclass(frozen=True)
class Answer:
    value: Any
    cost: float | None
    error: PaperError | None = None


class Session:
    def __init__(self, client: ChatClient, journal: Journal, budget: Budget, settings: Settings) -> None:
        self.client, self.journal, self.budget, self._settings = client, journal, budget, settings
        self.sent = 0
        self.on_answer: Callable[[], None] = lambda: None
        wants_price = settings.max_cost is not None or settings.dry_run
        self._price = settings.price or (client.listed_price() if wants_price else None)
        if settings.max_cost is not None and self._price is None:
            raise PsError(f"--max-cost needs the price of {client.model}, which is not known. Give --price IN,OUT.")
        self._seen = [
            e
            for own in journal.replies.values()
            for e in own
            if e["model"] == client.model and e["outcome"] == Outcome.ANSWERED
        ]
        self._dearest = max((entry["cost"] or 0 for entry in self._seen), default=0.0)
        budget.knows_costs = self._price is not None or bool(self._dearest)
        self._stop = threading.Event()
        self._fatal: BaseException | None = None
        self._pace = threading.Lock()
        self._next_send = 0.0
        self._failures_in_a_row = 0

    def _key(self, question: Question) -> str:
        asked = [self.client.model, self.client.reasoning, question.label, question.messages]
        return hashlib.sha256(json.dumps(asked).encode()).hexdigest()[:32]

    def _logged(self, question: Question, attempts: float = ATTEMPTS) -> Answer | None:
        """The first valid logged reply, or the failure if `attempts` invalid ones have been paid for."""
        entries = self.journal.replies.get(self._key(question), [])
        costs = [entry["cost"] for entry in entries if entry["cost"] is not None]
        cost, faults = sum(costs) if costs else None, []
        for entry in entries:
            if entry["outcome"] == Outcome.ANSWERED:
                try:
                    return Answer(question.parse(entry["content"]), cost)
                except ValueError as error:
                    ran_out = entry["finish_reason"] == "length"
                    faults.append(
                        "it ran out of tokens; raise --max-tokens or lower --reasoning" if ran_out else str(error)
                    )
        if len(faults) < attempts:
            return None
        message = f"{len(faults)} replies were invalid, the last because {faults[-1]}; --retry-failed asks again"
        return Answer(None, cost, PaperError("invalid_reply", message))

    def unanswered(self, questions: Sequence[Question]) -> list[Question]:
        attempts = float("inf") if self._settings.retry_failed else ATTEMPTS
        return [question for question in questions if self._logged(question, attempts) is None]

    def _usual_output(self) -> float:
        counts = [entry["output_tokens"] for entry in self._seen[-200:] if entry["output_tokens"] is not None]
        return fmean(counts) if counts else _GUESSED_OUTPUT_TOKENS[self.client.reasoning]

    def expected_cost(self, questions: Sequence[Question]) -> float:
        """From what this model's replies have cost or, before there are any, from its price."""
        priced = [entry for entry in self._seen[-200:] if entry["cost"] is not None]
        if priced:
            return len(questions) * fmean(entry["cost"] for entry in priced)
        tokens = sum(question.tokens for question in questions)
        return self._price.of(tokens, len(questions) * self._usual_output()) if self._price else 0.0

    def ask_all(self, questions: Sequence[Question]) -> list[Answer]:
        """Answer every question, or raise `OverBudgetError` as soon as the cap cannot cover them all."""
        missing = {self._key(question): question for question in self.unanswered(questions)}
        fresh: dict[str, Answer] = {}
        if missing:
            self.client.require_key()
        # The first goes alone: it finds a bad key with one request, and shows what the rest will cost.
        for alone in (True, False):
            waiting = [key for key in missing if key not in fresh]
            needed = self.expected_cost([missing[key] for key in waiting])
            if waiting and not self.budget.has_room(needed):
                raise self.budget.refusal(needed)
            waiting = waiting[: not self.sent] if alone else waiting
            fresh.update(zip(waiting, self._ask_at_once([missing[key] for key in waiting]), strict=True))
        answers = [fresh.get(self._key(question)) or self._logged(question) for question in questions]
        return [answer for answer in answers if answer is not None]

    def _ask_at_once(self, questions: list[Question]) -> list[Answer]:
        with ThreadPoolExecutor(self._settings.concurrency) as threads:
            try:
                answers = list(threads.map(self._ask_or_stop, questions))
            except BaseException:
                # Send nothing more, but let the requests in flight reach the log: they are paid for.
                self._stop.set()
                raise
        if self._fatal:
            raise self._fatal
        return [answer for answer in answers if answer is not None]

    def _ask_or_stop(self, question: Question) -> Answer | None:
        try:
            answer = None if self._stop.is_set() else self._ask(question)
            if answer:
                self._failures_in_a_row = self._failures_in_a_row + 1 if answer.error else 0
                if answer.error and self._failures_in_a_row >= _FAILURES_IN_A_ROW:
                    raise PsError(f"stopped after {_FAILURES_IN_A_ROW} failures in a row. The last: {answer.error}.")
                self.on_answer()
            return answer
        except BaseException as error:
            self._fatal = self._fatal or error
            self._stop.set()
            return None

    def _ask(self, question: Question) -> Answer | None:
        earlier = sum(
            entry["outcome"] == Outcome.ANSWERED for entry in self.journal.replies.get(self._key(question), [])
        )
        attempts, faults = ATTEMPTS + earlier * self._settings.retry_failed, 0
        while (answer := self._logged(question, attempts)) is None:
            reply = self._send(question)
            if reply is None:
                return None
            if reply.outcome == Outcome.STOP:
                remedy = f"Check {self.client.key_name}" if reply.status == 401 else "Add credit"
                raise PsError(f"{reply.problem}. {remedy}, and run the same command again: nothing paid for is lost.")
            faults += reply.outcome == Outcome.RETRY
            if reply.outcome == Outcome.REFUSED or faults > FAULT_RETRIES:
                if not self._seen and (
                    reply.status in (None, 404) or "model" in reply.problem.lower().split(":", 1)[-1][:60]
                ):
                    raise PsError(f"{reply.problem}. Check --judge and --base-url.")
                code = "refused" if reply.outcome == Outcome.REFUSED else "unavailable"
                return Answer(None, None, PaperError(code, f"{reply.problem}; the same command will try it again"))
            if reply.outcome == Outcome.RETRY:
                self._back_off(reply, faults)
        return answer

    def _back_off(self, reply: Reply, faults: int) -> None:
        wait = (
            FIRST_WAIT * 2 ** (faults - 1) * random.uniform(1, 1.5) if reply.retry_after is None else reply.retry_after
        )
        if wait > LONGEST_WAIT:
            raise PsError(
                f"{reply.problem}. The server asks for a wait of {wait / 60:.0f} minutes: run this again then."
            )
        if reply.status == 429 or reply.retry_after is not None:
            with self._pace:  # the limit is on all of us
                self._next_send = max(self._next_send, time.monotonic() + wait)
        else:
            self._stop.wait(wait)

    def _wait_for_turn(self) -> None:
        while not self._stop.is_set():
            with self._pace:
                wait = self._next_send - time.monotonic()
                if wait <= 0:
                    self._next_send = time.monotonic() + (
                        60 / self._settings.per_minute if self._settings.per_minute else 0
                    )
                    return
            self._stop.wait(wait)

    def _send(self, question: Question) -> Reply | None:
        price, max_tokens = self._price or Price(0, 0), self._settings.max_tokens
        for_input = price.of(2 * question.tokens, 0)
        fewest = min(max_tokens, max(_LEAST_OUTPUT_TOKENS, 2 * self._usual_output()))
        least, worst = (max(self._dearest, for_input + price.of(0, tokens)) for tokens in (fewest, max_tokens))
        reserved, charged = self.budget.reserve(worst, least), 0.0
        try:
            if reserved < worst and price.output:
                max_tokens = min(max_tokens, int((reserved - for_input) / price.of(0, 1)))
            self._wait_for_turn()
            if self._stop.is_set():
                return None
            entry: Record = {"request": os.urandom(8).hex(), "key": self._key(question), "account": question.account}
            entry |= {"model": self.client.model, "batch": question.label}
            self.journal.add({"type": "sent", **entry, "charged": reserved})
            self.sent += 1
            reply = self.client.send(question.messages, question.schema, max_tokens)
            cost = reply.cost
            if cost is None and self._price and reply.input_tokens is not None:
                cost = self._price.of(reply.input_tokens, reply.output_tokens or 0)
            charged = reserved * reply.may_be_billed if cost is None else cost
            entry = {
                "type": "reply",
                **entry,
                **asdict(reply),
                "cost": cost,
                "charged": charged,
                "time": round(time.time()),
            }
            self.journal.add(entry)
            if reply.outcome == Outcome.ANSWERED:
                self._seen.append(entry)
                self._dearest = max(self._dearest, cost or 0)
            return reply
        finally:
            self.budget.settle(reserved, charged)


@contextmanager
def open_sessions(models: Sequence[str], log: Path, settings: Settings) -> Iterator[dict[str, Session]]:
    """A session for each model, sharing one log and one cap. A dry run reads the log and writes nothing."""
    with ExitStack() as stack:
        clients = [
            stack.enter_context(closing(ChatClient(m, settings.base_url, settings.reasoning, settings.timeout)))
            for m in models
        ]
        journal = Journal(log) if settings.dry_run else stack.enter_context(open_journal(log))
        budget = Budget(journal, settings.max_cost)
        yield {client.model: Session(client, journal, budget, settings) for client in clients}
