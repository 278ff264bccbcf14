"""Answer questions from the log: with a value, a final failure, or nothing yet."""

import hashlib
import json
import math
from collections.abc import Callable
from typing import Any

from ps_tools.errors import PaperError, arg
from ps_tools.llm.client import Client
from ps_tools.llm.journal import Journal
from ps_tools.llm.questions import Answer, Question
from ps_tools.llm.replies import Outcome
from ps_tools.progress import log
from ps_tools.records.fields import Record

ATTEMPTS = 3
"""Paid replies that a question may get before it counts as failed."""
# No server's context is smaller, so a lower count is no sign of a cut.
_MIN_CONTEXT_TOKENS = 1024


class Replay:
    """One client's view of the logged replies."""

    def __init__(self, client: Client, journal: Journal, max_reply_tokens: int) -> None:
        self._client, self._journal, self._max_reply_tokens = client, journal, max_reply_tokens
        self._longest_prompt = max(
            (entry.get("input_tokens") or 0 for entry in journal.requests() if self.owns(entry)), default=0
        )

    def key(self, question: Question) -> str:
        asked: list[Any] = [self._client.identity, self._client.reasoning, question.label, question.messages]
        if question.temperature is not None:
            asked.append(float(question.temperature))
        return hashlib.sha256(json.dumps(asked).encode()).hexdigest()[:32]

    def owns(self, entry: Record) -> bool:
        """Return whether a log entry is of this client's model and server."""
        client = self._client
        return bool(entry["model"] == client.model and entry.get("server", client.server) == client.server)

    def observe(self, reply: Record) -> None:
        self._longest_prompt = max(self._longest_prompt, reply["input_tokens"] or 0)

    def _entries(self, key: str) -> list[Record]:
        entries = self._journal.replies.get(key, [])
        if any("server" not in entry for entry in entries):
            model, server = self._client.model, self._client.server
            self._journal.add({"type": "server", "model": model, "server": server})
            log.info(f"the log does not say where {model} ran, so its replies now count as those of {server}")
        return [entry for entry in entries if self.owns(entry)]

    def paid_replies(self, key: str) -> int:
        return sum(
            entry["outcome"] == Outcome.ANSWERED and not self._hit_lower_limit(entry) for entry in self._entries(key)
        )

    def answer(self, question: Question, attempts: float = ATTEMPTS) -> Answer | None:
        return self.answer_by_key(self.key(question), question.parse, attempts, question)

    def answer_by_key(
        self, key: str, parse: Callable[[str], Any], attempts: float = ATTEMPTS, question: Question | None = None
    ) -> Answer | None:
        """Return the first valid reply, the failure once `attempts` invalid ones are paid for, or else None."""
        entries = self._entries(key)
        costs = [entry["cost"] for entry in entries if entry["cost"] is not None]
        cost = sum(costs) if costs else None
        faults: list[str] = []
        final = None
        for entry in (entry for entry in entries if entry["outcome"] == Outcome.ANSWERED):
            cut = "" if question and question.images else self._cut_warning(entry)
            try:
                value = parse(entry["content"])
            except ValueError as error:
                if self._hit_lower_limit(entry):
                    continue
                value = None
                ran_out = f"it ran out of tokens; raise {arg('max_reply_tokens')} or lower {arg('reasoning')}"
                faults.append(ran_out if entry["finish_reason"] == "length" else str(error))
            else:
                if not cut:
                    return Answer(value, cost, reasoning_tokens=entry.get("reasoning_tokens"))
                faults.append(cut)
            # Asking again would only buy the same cut, or the same refusal.
            if len(faults) <= attempts - ATTEMPTS:
                continue
            if cut and value is not None and question and question.takes_a_cut:
                final = Answer(value, cost, cut=cut)
            elif cut:
                remedy = f"give the server a longer context, as by OLLAMA_CONTEXT_LENGTH, and use {arg('retry_failed', True)}"
                final = Answer(None, cost, PaperError("prompt_cut", cut, remedy))
            elif entry["problem"]:
                remedy = f"use another, or {arg('retry_failed', True)}"
                final = Answer(None, cost, PaperError("refused", f"the model declined ({entry['problem']})", remedy))
        if final or len(faults) < attempts:
            return final
        cause = f"{len(faults)} replies were invalid, the last because {faults[-1]}"
        return Answer(None, cost, PaperError("invalid_reply", cause, f"{arg('retry_failed', True)} asks again"))

    def _cut_warning(self, entry: Record) -> str:
        """Return a warning if the server counted far too few tokens, or exactly a context's, as when Ollama cuts a prompt."""
        counted, expected = entry["input_tokens"] or 0, entry["limits"][0]
        is_a_context = counted.bit_count() == 1 and counted >= self._longest_prompt and counted < expected
        if counted < _MIN_CONTEXT_TOKENS or not (counted < expected / 2 or is_a_context):
            return ""
        return f"the server counted {counted} of about {expected} tokens, so it may have cut the prompt"

    def _hit_lower_limit(self, entry: Record) -> bool:
        """Return whether a reply ran out of tokens under a lower limit than today's, and so is no failed attempt."""
        limit: float = entry.get("reply_limit", math.inf)
        return limit < self._max_reply_tokens and entry["finish_reason"] == "length"
