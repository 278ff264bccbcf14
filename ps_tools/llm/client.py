"""Send single requests to OpenRouter or any OpenAI-compatible server."""

import json
import re
import time
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

import httpx

from ps_tools.errors import PsError, arg
from ps_tools.llm.questions import Messages, Question, Schema
from ps_tools.llm.replies import Outcome, Price, Reply, listed_price, read_reply
from ps_tools.llm.servers import Server
from ps_tools.options.shared import OPENROUTER_URL
from ps_tools.records.fields import lookup, parse_number
from ps_tools.retries import retry_after

MAX_REPLY_BYTES = 8 * 2**20
# These choose among a model's providers, so the list has no entry for them.
_ROUTING_SUFFIX = re.compile(r":(?:nitro|floor)$")
# Fields that some servers refuse, and the words by which they say so.
_DISPENSABLE = {
    "response_format": ("response_format", "schema", "structured output"),
    "chat_template_kwargs": ("chat_template_kwargs",),
}


class Client(Protocol):
    """What a session needs of a model, on a server or in a file."""

    model: str
    identity: str
    """A logged reply is reused only for a client with the same identity."""
    server: str
    reasoning: str | None
    key_name: str | None
    may_charge: bool
    most_at_once: int

    def get_ready(self) -> None: ...
    def is_listed(self) -> bool: ...
    def listed_price(self) -> Price | None: ...
    def is_text_only(self) -> bool: ...
    def send(self, question: Question, max_tokens: int, seed: int = 0) -> Reply: ...
    def close(self) -> None: ...


class ChatClient:
    """A client for one model on an OpenAI-compatible server."""

    most_at_once = 256

    def __init__(
        self,
        model: str,
        base_url: str = OPENROUTER_URL,
        reasoning: str | None = None,
        timeout: float = 600,
        key_env: str | None = None,
    ) -> None:
        server = Server.at(base_url)
        self.model = self.identity = model
        self.server = server.name
        self.reasoning = reasoning
        self.key_name = server.key_name(key_env)
        self.is_openrouter = server.url.host == "openrouter.ai"
        self._key = server.key(self.key_name)
        self.may_charge = bool(self._key) and not server.is_loopback
        self._is_named_key = bool(key_env)
        self._host = server.url.host
        self._timeout = timeout
        self._refused = {"max_tokens"} if self._host == "api.openai.com" else set()
        self._http = httpx.Client(
            base_url=server.url,
            timeout=httpx.Timeout(timeout, connect=20),
            limits=httpx.Limits(),
            # A proxy would carry a request for this machine, and its key, over the network.
            mounts={"http://": httpx.HTTPTransport(limits=httpx.Limits())} if server.is_loopback else None,
        )

    def close(self) -> None:
        self._http.close()

    def get_ready(self) -> None:
        if self._is_named_key and not self._key:
            raise PsError(
                f"the variable that {arg('key_env')} names is not set. Give its name, and not the key itself."
            )
        if self.is_openrouter and not self._key:
            raise PsError(f"set OPENROUTER_API_KEY, or name another server with {arg('base_url')}.")
        if self.reasoning == "off" and lookup(self._listing, "reasoning.mandatory") is True:
            raise PsError(
                f"{self.model} cannot have its reasoning switched off. Use {arg('reasoning', 'low')}, or another model."
            )

    @cached_property
    def _listing(self) -> dict[str, Any]:
        """Fetch the model's entry in the server's list of models, or return {}."""
        try:
            models = self._http.get("models", timeout=20).json()["data"]
            return next(dict(model) for model in models if model["id"] == _ROUTING_SUFFIX.sub("", self.model))
        except (httpx.HTTPError, ValueError, KeyError, TypeError, StopIteration):
            return {}

    def is_listed(self) -> bool:
        return bool(self._listing)

    def is_text_only(self) -> bool:
        """Return whether the server lists the model without image input. A router may drop images and still answer."""
        inputs = lookup(self._listing, "architecture.input_modalities")
        return isinstance(inputs, list) and "image" not in inputs

    def listed_price(self) -> Price | None:
        try:
            price = listed_price(self._listing["pricing"])
        except (ValueError, KeyError, TypeError, AttributeError):
            return None
        # A router that picks the model for each request lists -1.
        return price if min(price.input, price.output) >= 0 else None

    def request_body(self, messages: Messages, schema: Schema | None, max_tokens: int) -> dict[str, Any]:
        limit = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        body: dict[str, Any] = {"model": self.model, "messages": messages, limit: max_tokens}
        if schema:
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "reply", "strict": True, "schema": schema},
            }
        if self.reasoning and self.is_openrouter:
            body["reasoning"] = {"enabled": False} if self.reasoning == "off" else {"effort": self.reasoning}
        elif self.reasoning == "off":
            body |= {"reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": False}}
        elif self.reasoning:
            body["reasoning_effort"] = self.reasoning
        return {name: value for name, value in body.items() if name not in self._refused}

    def send(self, question: Question, max_tokens: int, seed: int = 0) -> Reply:
        """Send one request, and return any fault as a `Reply`. The `seed` is for a model in a file."""
        body = self.request_body(question.messages, question.schema, max_tokens)
        if question.temperature is not None:
            body["temperature"] = question.temperature
        reply = self._post(body)
        # vLLM counts the requested reply against the context. Without a limit it writes what fits, which is less.
        if reply.is_over_context and re.search(rf"(?<![\d,.])(?<!length is ){max_tokens}(?!\d)", reply.problem):
            reply = self._post({name: value for name, value in body.items() if not name.endswith("_tokens")})
        if reply.status in (400, 422) and not reply.is_over_context and (name := _refused_field(body, reply.problem)):
            self._refused.add(name)
            return replace(reply, outcome=Outcome.RETRY)
        return reply

    def _post(self, body: dict[str, Any]) -> Reply:
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {self._key}"} if self._key else {})
        deadline, received = time.monotonic() + self._timeout, bytearray()
        try:
            with self._http.stream("POST", "chat/completions", content=json.dumps(body), headers=headers) as response:
                for chunk in response.iter_bytes():
                    received += chunk
                    # OpenRouter sends blanks while it waits, which would keep a read timeout from ever firing.
                    if time.monotonic() > deadline or len(received) > MAX_REPLY_BYTES:
                        return Reply(Outcome.RETRY, problem="the reply did not end", may_be_billed=True)
        except httpx.HTTPError as error:
            was_sent = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError)
            problem = f"no reply from {self._host} ({type(error).__name__}: {error})"
            return Reply(Outcome.RETRY, problem=self._without_key(problem), may_be_billed=was_sent)
        reply = read_reply(response.status_code, self._without_key(received.decode(errors="replace")))
        pause = retry_after(response.headers)
        if pause is None and reply.status == 429 and (reset := parse_number(response.headers.get("X-RateLimit-Reset"))):
            pause = max(reset / 1000 - time.time(), 0)  # OpenRouter's, in milliseconds since 1970
        return replace(reply, retry_after=pause)

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) > 5 else text


def _refused_field(body: dict[str, Any], problem: str) -> str | None:
    """Return the optional field of the request that the server's error names, if any."""
    words = _DISPENSABLE | {"max_tokens": ("max_completion_tokens",)}
    return next((name for name in words if name in body and any(word in problem.lower() for word in words[name])), None)
