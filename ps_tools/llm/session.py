"""Ask a model many questions at once, within the rate limit and the cap, and never pay twice."""

import math
import os
import re
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict
from functools import partial
from itertools import count
from pathlib import Path
from weakref import WeakValueDictionary

from ps_tools import retries
from ps_tools.errors import ArgumentError, PaperError, PsError, arg
from ps_tools.llm.budget import Budget, OverBudgetError
from ps_tools.llm.chat import Chat
from ps_tools.llm.client import ChatClient, Client
from ps_tools.llm.costs import Costs, Spent
from ps_tools.llm.journal import Journal, default_log, open_journal
from ps_tools.llm.local import LocalClient
from ps_tools.llm.questions import Answer, Question
from ps_tools.llm.replay import ATTEMPTS, Replay
from ps_tools.llm.replies import Outcome, Price, Reply
from ps_tools.llm.servers import is_model_file
from ps_tools.parallel.threads import prefetch
from ps_tools.progress import log, step
from ps_tools.records.fields import AGENT, Record

FAULT_RETRIES = 6
LONGEST_WAIT = 900.0
_LONGEST_LOADING_WAIT = 15.0
_FAILURES_IN_A_ROW = 12
_UNKNOWN_MODEL = re.compile(
    r"(?:no such|unknown|invalid|not a valid) model|model.{0,80}(?:not found|does not exist)", re.I
)


class Session:
    """One model with its log and its budget. It answers questions from the log, or else by paying."""

    def __init__(self, client: Client, journal: Journal, budget: Budget, chat: Chat, usual_reply: int) -> None:
        self.client, self.journal, self.budget, self._chat = client, journal, budget, chat
        self._usual_reply = usual_reply
        self.sent = 0
        self.expected_calls: int | None = None
        """The total that the progress bar shows."""
        self._answered = count(1)
        self.replay = Replay(client, journal, chat.max_reply_tokens)
        self.costs = self._costs_at(Price(chat.price[0], chat.price[1]) if chat.price else None)
        budget.payers.append(self)
        self.name, self.dry_run = client.model, chat.dry_run
        self._stop = threading.Event()
        self._fatal: BaseException | None = None
        self._pace = threading.Lock()
        self._next_send = 0.0
        self._failures_in_a_row = 0
        self.at_once = min(chat.concurrency, client.most_at_once)
        self._slots, self._first = threading.Semaphore(self.at_once), threading.Lock()
        self._asking: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._unsent: dict[str, int] = {}
        self._reused: set[str] = set()

    def close(self) -> None:
        """Send nothing more, but let the requests in flight reach the log: they are paid for."""
        self._stop.set()
        for _ in range(self.at_once):
            self._slots.acquire()
        self._slots.release(self.at_once)

    def _costs_at(self, price: Price | None) -> Costs:
        entries = filter(self.replay.owns, self.journal.requests())
        return Costs(entries, price, self.client.reasoning, self._usual_reply)

    def learn_price(self) -> None:
        """Fetch the list price, unless the user gave one."""
        if self.costs.price is None:
            self.costs = self._costs_at(self.client.listed_price())

    @property
    def setting(self) -> Record:
        """Return what identifies a judge besides its model's name."""
        return {"server": self.client.server, "reasoning": self.client.reasoning}

    def _logged(self, question: Question) -> Answer | None:
        return self.replay.answer(question, math.inf if self._chat.retry_failed else ATTEMPTS)

    def unanswered(self, questions: Sequence[Question]) -> list[Question]:
        return [question for question in questions if self._logged(question) is None]

    def expected_cost(self, questions: Sequence[Question]) -> float:
        return self.costs.expected([question.tokens for question in questions])

    def room_needed(self, questions: Sequence[Question]) -> float:
        """Return the dollars needed to start on these questions, with the last one counted at its worst."""
        if not questions:
            return 0.0
        longest = max(question.tokens for question in questions)
        return self.expected_cost(questions[1:]) + self.costs.least_useful(longest, self._chat.max_reply_tokens)

    def ask_all(self, questions: Sequence[Question]) -> list[Answer]:
        """Answer every question, or raise `OverBudgetError` as soon as the cap cannot cover them all."""
        missing = {self.replay.key(question): question for question in self.unanswered(questions)}
        waiting = list(missing.values())
        answers = []
        if waiting:
            self._get_ready()
            self._require_room(waiting)
            if not self.sent:
                # The first reply shows what the rest will cost.
                answers.append(self._answer(waiting.pop(0)))
                self._require_room(waiting)
        try:
            answers += prefetch(self._answer, waiting, self.at_once, len(waiting))
        except BaseException:
            self.close()
            raise
        fresh = dict(zip(missing, answers, strict=True))
        return [fresh.get(self.replay.key(question)) or self._answer(question) for question in questions]

    def _get_ready(self) -> None:
        assert not self.dry_run, "a dry run only plans"
        self.client.get_ready()
        self.budget.approve()

    def _require_room(self, questions: Sequence[Question]) -> None:
        if not self.budget.has_room(needed := self.room_needed(questions)):
            raise self.budget.refusal(needed)

    def plan(self, question: Question) -> Answer | None:
        """Return the logged answer, or count the question for `estimate`. Nothing is sent."""
        if answer := self._logged(question):
            self._reused.add(self.replay.key(question))
        else:
            self._unsent[self.replay.key(question)] = question.tokens
        return answer

    def ask(self, question: Question) -> Answer:
        """Answer one question, from any thread. If the cap cannot cover it, it fails alone."""
        try:
            return self._answer(question)
        except OverBudgetError as error:
            remedy = f"raise {self.budget.flag} to go on from here"
            return Answer(None, None, PaperError("over_budget", str(error), remedy))

    def _answer(self, question: Question) -> Answer:
        """Answer from the log, or else from the model. Threads with the same question wait for one reply."""
        with self._pace:
            same_question = self._asking.setdefault(self.replay.key(question), threading.Lock())
        with same_question, self._slots:
            if answer := self._logged(question):
                return answer
            with self._first:
                # The first goes alone, and so finds a bad key, or an unlisted price, with one request.
                if not self.sent or not self.costs.has_replies:
                    self._get_ready()
                    return self._ask_or_stop(question)
            return self._ask_or_stop(question)

    def estimate(self) -> Record:
        """Estimate the calls and dollars of the planned questions."""
        prompts, earlier = list(self._unsent.values()), self.budget.earlier
        estimate: Record = {"model": self.name, "calls": len(prompts), "logged_calls": len(self._reused)}
        estimate |= {
            "input_tokens": sum(prompts),
            "cost": self.costs.expected(prompts) if self.costs.are_known else None,
        }
        unconfirmed = {"unconfirmed": earlier.unconfirmed} if earlier.unconfirmed else {}
        return estimate | {"spent": earlier.billed, **unconfirmed, "log": str(self.journal.path)}

    def _ask_or_stop(self, question: Question) -> Answer:
        """Ask the model. A fault that would fail every question stops all threads, with the first such error."""
        try:
            answer = self._ask(question)
            if not answer.error:
                self._failures_in_a_row = 0
            elif answer.error.code != "over_context":
                self._failures_in_a_row += 1
                if self._failures_in_a_row >= _FAILURES_IN_A_ROW:
                    raise PsError(
                        f"stopped after {_FAILURES_IN_A_ROW} failures in a row of {self.name}. The last: {answer.error}."
                    )
        except OverBudgetError:
            raise
        except BaseException as error:
            self._fatal = self._fatal or error
            self._stop.set()
            raise self._fatal from None
        step(f"Asking {self.name}", next(self._answered), self.expected_calls)
        return answer

    def _ask(self, question: Question) -> Answer:
        attempts = ATTEMPTS + (self.replay.paid_replies(self.replay.key(question)) if self._chat.retry_failed else 0)
        attempt = partial(self._attempt, question, time.monotonic())
        while (answer := self.replay.answer(question, attempts)) is None:
            try:
                reply = retries.retry(attempt, FAULT_RETRIES, self._back_off)
            except retries.GaveUpError as error:
                return self._failure("unavailable", str(error.fault), error.fault.status)
            if reply.is_over_context:
                message = f"the prompt, of about {question.tokens:,} tokens, is over the context ({reply.problem})"
                return Answer(None, None, PaperError("over_context", message, "use a model with a longer one"))
            if reply.outcome == Outcome.REFUSED:
                return self._failure("refused", reply.problem, reply.status)
        return answer

    def _attempt(self, question: Question, started: float) -> Reply:
        """Send a question, once the server has loaded its model. Raise for a passing fault, or one that ends the run."""
        while (reply := self._send(question)).is_loading and (waited := time.monotonic() - started) < LONGEST_WAIT:
            self._stop.wait(min(retries.FIRST_WAIT + waited / 4, _LONGEST_LOADING_WAIT))
        if reply.outcome == Outcome.STOP:
            remedy = self._remedy(reply)
            raise PsError(f"{reply.problem}. {remedy}, and run the same command again: nothing paid for is lost.")
        if question.images and reply.rejects_images:
            raise PsError(
                f"{self.name} takes no images ({reply.problem}). Use {arg('view', 'text')}, or a vision model."
            )
        if reply.outcome == Outcome.RETRY:
            raise retries.TransientError(reply.problem, reply.retry_after or 0, reply.status)
        return reply

    def _failure(self, code: str, problem: str, status: int | None) -> Answer:
        """Fail one question, or stop the run if the model or its server seems not to exist."""
        if not self.costs.has_replies and (status in (None, 404) or _UNKNOWN_MODEL.search(problem)):
            raise PsError(f"{problem.rstrip('.')}. Check the model's name and {arg('base_url')}.")
        return Answer(None, None, PaperError(code, problem, "the same command will try it again"))

    def _remedy(self, reply: Reply) -> str:
        if (tokens := reply.affordable_tokens) and tokens > self._usual_reply:
            return f"Add credit, or allow shorter replies with {arg('max_reply_tokens', min(tokens // 2, 1024))}"
        if reply.status != 401:
            return "Raise the key's limit" if reply.status == 403 else "Add credit"
        if self.client.key_name:
            return f"Check {self.client.key_name}"
        return f"No key was sent: name the variable that holds this server's key with {arg('key_env')}"

    def _back_off(self, seconds: float, fault: retries.TransientError) -> None:
        if fault.pause > LONGEST_WAIT:
            raise PsError(
                f"{fault}. The server asks for a wait of {fault.pause / 60:.0f} minutes: run this again then."
            )
        if fault.status == 429 or fault.pause:
            with self._pace:  # a rate limit holds for every thread
                if seconds > retries.ANNOUNCED_SECONDS and self._next_send <= time.monotonic():
                    log.info(f"{fault}: going on in {seconds:.0f} seconds")
                self._next_send = max(self._next_send, time.monotonic() + seconds)
        else:
            self._stop.wait(seconds)

    def _wait_for_turn(self) -> None:
        while not self._stop.is_set():
            with self._pace:
                wait = self._next_send - time.monotonic()
                if wait <= 0:
                    self._next_send = time.monotonic() + (60 / self._chat.rate if self._chat.rate else 0)
                    return
            self._stop.wait(wait)

    def _send(self, question: Question) -> Reply:
        needs_costs = self.client.may_charge or not self.budget.is_default
        if needs_costs and self.costs.has_replies and not self.costs.are_known:
            raise PsError(
                f"the server gives neither a price nor a cost for {self.name}, so the cap cannot be kept. "
                f"Give the dollars a million tokens in and out, as in {arg('price', (0.435, 0.87))}, "
                "with zeros if it is free. Nothing paid for is lost."
            )
        limits = (question.tokens, self._chat.max_reply_tokens)
        if needs_costs and not self.costs.are_known and self.budget.left <= 0:
            raise self.budget.refusal(0)
        reserved, spent = self.budget.reserve(self.costs.worst(*limits), self.costs.least_useful(*limits)), Spent()
        try:
            max_tokens = self.costs.affordable_tokens(question.tokens, reserved, self._chat.max_reply_tokens)
            self._wait_for_turn()
            if self._stop.is_set():
                raise PsError("stopped.")
            key = self.replay.key(question)
            request: Record = {"request": os.urandom(8).hex(), "key": key, "server": self.client.server}
            request |= {"model": self.name, "batch": question.label, "limits": [question.tokens, max_tokens]}
            self.journal.add({"type": "sent", **request, "charged": reserved})
            self.sent += 1
            spent = Spent(unconfirmed=reserved)
            reply = self.client.send(question, max_tokens, int(key[:7], 16) + self.replay.paid_replies(key))
            entry = {"type": "reply", **request, **asdict(reply), "time": round(time.time())}
            entry["reply_limit"] = self._chat.max_reply_tokens
            entry["cost"] = self.costs.of_tokens(entry) if reply.cost is None else reply.cost
            entry["charged"] = reserved * reply.may_be_billed if entry["cost"] is None else entry["cost"]
            spent = self.costs.spent_on(entry)
            self.replay.observe(entry)
            self.journal.add(entry)
            self.costs.observe(entry)
            return reply
        finally:
            self.budget.settle(reserved, spent)


def _open_client(chat: Chat) -> Client:
    if chat.name.startswith(AGENT):
        raise ArgumentError("an agent can score or revise a paper. This needs a chat model.")
    if not chat.name.strip():
        raise PsError("the model has no name. Give one such as deepseek/deepseek-v4-pro.")
    reasoning = "off" if chat.reasoning == "none" else chat.reasoning
    if is_model_file(str(chat.model), chat.base_url):
        return LocalClient(Path(chat.model), reasoning)
    return ChatClient(chat.name, chat.base_url, reasoning, chat.reply_timeout, chat.key_env)


@contextmanager
def open_sessions(chats: Sequence[Chat], log_name: str = "chat", usual_reply: int = 40) -> Iterator[dict[str, Session]]:
    """Open the models by their names, under the first one's cap. End by logging what was spent.

    `log_name` names the default log. `usual_reply` guesses a reply's tokens without reasoning, until there are replies.
    """
    budget, dry_run = Budget(chats[0].max_cost, chats[0].max_run_cost), chats[0].dry_run
    journals: dict[Path, Journal] = {}
    sessions = {}
    # A caller who stops reading early is told the cost too.
    with ExitStack() as stack, suppress(GeneratorExit):
        distinct = {chat.name: chat for chat in chats}.values()
        for chat, client in [(chat, stack.enter_context(closing(_open_client(chat)))) for chat in distinct]:
            if (path := Path(chat.log or default_log(log_name))) not in journals:
                journals[path] = stack.enter_context(open_journal(path, dry_run=dry_run))
            sessions[chat.name] = stack.enter_context(
                closing(Session(client, journals[path], budget, chat, usual_reply))
            )
        budget.read_logs(with_list_prices=dry_run)
        yield sessions
    if not dry_run:
        sent = sum(session.sent for session in sessions.values())
        now = f" for {budget.this_run}" if budget.this_run != Spent() else ""
        total = f"; {budget.earlier + budget.this_run} spent over all runs" if budget.earlier != Spent() else ""
        logs = " and ".join(map(str, journals))
        log.info(f"{sent:,} {'request' if sent == 1 else 'requests'} sent{now}{total}. The log is {logs}")
