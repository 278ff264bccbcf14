"""Asking a model many questions: at once, within the rate limit and the cap, and never paying twice."""

import hashlib
import json
import os
import random
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ps_tools.errors import PaperError, PsError
from ps_tools.llama.files import is_gguf
from ps_tools.llm.budget import Budget
from ps_tools.llm.client import OPENROUTER_URL, ChatClient, Client, Outcome, Price, Reply
from ps_tools.llm.costs import Costs
from ps_tools.llm.journal import Journal, open_journal
from ps_tools.llm.local import LocalClient
from ps_tools.records.fields import Record

ATTEMPTS = 3
"""Paid replies that a question may get before it counts as failed."""
FAULT_RETRIES = 6
FIRST_WAIT, LONGEST_WAIT = 0.5, 900.0
_LONGEST_LOADING_WAIT = 15.0
_FAILURES_IN_A_ROW = 12
_UNKNOWN_MODEL = re.compile(
    r"(?:no such|unknown|invalid|not a valid) model|model.{0,80}(?:not found|does not exist)", re.I
)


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
    grammar: str = ""
    """In llama.cpp's GBNF, which can say more than a schema."""

    @cached_property
    def tokens(self) -> int:
        """About how many the prompt has."""
        return sum(len(message["content"].encode(errors="replace")) for message in self.messages) // 4 + 20


@dataclass(frozen=True)
class Answer:
    value: Any
    cost: float | None
    error: PaperError | None = None


class Session:
    def __init__(self, client: Client, journal: Journal, budget: Budget, settings: Settings) -> None:
        self.client, self.journal, self.budget, self._settings = client, journal, budget, settings
        self.sent = 0
        self.on_answer: Callable[[], None] = lambda: None
        wants_price = settings.max_cost is not None or settings.dry_run
        self.costs = Costs(settings.price or (client.listed_price() if wants_price else None), client.reasoning)
        if settings.max_cost is not None and self.costs.price is None:
            raise PsError(f"--max-cost needs the price of {client.model}, which is not known. Give --price IN,OUT.")
        for entry in (entry for own in journal.replies.values() for entry in own if entry["model"] == client.model):
            self.costs.observe(entry)
        budget.costs[client.model] = self.costs
        self._stop = threading.Event()
        self._fatal: BaseException | None = None
        self._pace = threading.Lock()
        self._next_send = 0.0
        self._failures_in_a_row = 0

    def _key(self, question: Question) -> str:
        asked = [self.client.identity, self.client.reasoning, question.label, question.messages]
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

    def expected_cost(self, questions: Sequence[Question]) -> float:
        return self.costs.expected([question.tokens for question in questions])

    def room_needed(self, questions: Sequence[Question]) -> float:
        """What must be left under the cap to start on these: the last of them counts at its worst."""
        if not questions:
            return 0.0
        longest = max(question.tokens for question in questions)
        return self.expected_cost(questions[1:]) + self.costs.least_useful(longest, self._settings.max_tokens)

    def ask_all(self, questions: Sequence[Question]) -> list[Answer]:
        """Answer every question, or raise `OverBudgetError` as soon as the cap cannot cover them all."""
        missing = {self._key(question): question for question in self.unanswered(questions)}
        fresh: dict[str, Answer] = {}
        if missing:
            self.client.get_ready()
        # The first goes alone: it finds a bad key with one request, and shows what the rest will cost.
        for alone in (True, False):
            waiting = [key for key in missing if key not in fresh]
            needed = self.room_needed([missing[key] for key in waiting])
            if waiting and not self.budget.has_room(needed):
                raise self.budget.refusal(needed)
            waiting = waiting[: not self.sent] if alone else waiting
            fresh.update(zip(waiting, self._ask_at_once([missing[key] for key in waiting]), strict=True))
        answers = [fresh.get(self._key(question)) or self._logged(question) for question in questions]
        return [answer for answer in answers if answer is not None]

    def _ask_at_once(self, questions: list[Question]) -> list[Answer]:
        if not questions:
            return []
        with ThreadPoolExecutor(min(self._settings.concurrency, self.client.most_at_once)) as threads:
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
        started = time.monotonic()
        while (answer := self._logged(question, attempts)) is None:
            reply = self._send(question)
            if reply is None:
                return None
            if reply.outcome == Outcome.STOP:
                remedy = f"Check {self.client.key_name}" if reply.status == 401 else "Add credit"
                raise PsError(f"{reply.problem}. {remedy}, and run the same command again: nothing paid for is lost.")
            if reply.is_loading and time.monotonic() - started < LONGEST_WAIT:
                self._stop.wait(min(FIRST_WAIT + (time.monotonic() - started) / 4, _LONGEST_LOADING_WAIT))
                continue
            faults += reply.outcome == Outcome.RETRY
            if reply.outcome == Outcome.REFUSED or faults > FAULT_RETRIES:
                if not self.costs.has_replies and (reply.status in (None, 404) or _UNKNOWN_MODEL.search(reply.problem)):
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
        limits = (question.tokens, self._settings.max_tokens)
        reserved, charged = self.budget.reserve(self.costs.worst(*limits), self.costs.least_useful(*limits)), 0.0
        try:
            max_tokens = self.costs.affordable_tokens(question.tokens, reserved, self._settings.max_tokens)
            self._wait_for_turn()
            if self._stop.is_set():
                return None
            request: Record = {"request": os.urandom(8).hex(), "key": self._key(question), "account": question.account}
            request |= {"model": self.client.model, "batch": question.label, "limits": [question.tokens, max_tokens]}
            self.journal.add({"type": "sent", **request, "charged": reserved})
            self.sent += 1
            reply = self.client.send(question.messages, question.schema, max_tokens, question.grammar)
            entry = {"type": "reply", **request, **asdict(reply), "time": round(time.time())}
            entry["cost"] = self.costs.of_tokens(entry) if reply.cost is None else reply.cost
            entry["charged"] = charged = reserved * reply.may_be_billed if entry["cost"] is None else entry["cost"]
            self.journal.add(entry)
            self.costs.observe(entry)
            return reply
        finally:
            self.budget.settle(reserved, charged)


def _is_file(model: str, base_url: str) -> bool:
    """llama.cpp's server names its models after their files, so with --base-url a .gguf is only a name."""
    return is_gguf(model) and base_url == OPENROUTER_URL


def judge_name(model: str, base_url: str = OPENROUTER_URL) -> str:
    """What records call a model. A file's folder is no part of that."""
    return Path(model).name if _is_file(model, base_url) else model


def _client(model: str, settings: Settings) -> Client:
    if _is_file(model, settings.base_url):
        return LocalClient(Path(model), settings.reasoning)
    return ChatClient(model, settings.base_url, settings.reasoning, settings.timeout)


@contextmanager
def open_sessions(models: Sequence[str], log: Path, settings: Settings) -> Iterator[dict[str, Session]]:
    """A session for each model, sharing one log and one cap. A dry run reads the log and writes nothing."""
    with ExitStack() as stack:
        clients = [stack.enter_context(closing(_client(model, settings))) for model in models]
        journal = Journal(log) if settings.dry_run else stack.enter_context(open_journal(log))
        budget = Budget(journal, settings.max_cost)
        yield {client.model: Session(client, journal, budget, settings) for client in clients}
