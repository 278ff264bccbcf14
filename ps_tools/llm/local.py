"""Answer questions with a local GGUF file, in the place of a chat server."""

import json
import re
from pathlib import Path

from ps_tools.errors import PaperError, PsError, arg
from ps_tools.ggml.engine import Engine
from ps_tools.ggml.file_format import check_gguf, sampled_hash
from ps_tools.llm.questions import Messages, Question, Schema
from ps_tools.llm.replies import Outcome, Price, Reply
from ps_tools.llm.servers import A_FILE

_SLOT = re.compile("\ue000(\\d+)\ue000")
# The context is sized for the reply too. An ordering ends long before the first, and a review before the second.
_MAX_ORDERING_TOKENS, _MAX_REPLY_TOKENS = 128, 2048
# Bounded, since a small model that decodes greedily may repeat itself for ever.
_STRING = r'string ::= "\"" ([^"\\\x00-\x1f] | "\\" ["\\n]){0,400} "\""'
_MOST_ITEMS = 4


class LocalClient:
    server = A_FILE
    key_name: str | None = None
    may_charge = False
    most_at_once = 1

    def __init__(self, path: Path, reasoning: str | None = None) -> None:
        if reasoning not in (None, "off"):
            raise PsError(
                f"a GGUF judge answers at once, under a grammar. Leave out {arg('reasoning')}, or serve it with llama-server."
            )
        if not path.is_file():
            raise PsError(f"{path}: no such file. Give the GGUF's path or, for a model on a server, {arg('base_url')}.")
        check_gguf(path)
        self.model, self.reasoning, self._path = path.name, reasoning, path
        self.identity = f"{path.name} {sampled_hash(path)}"
        self._engine: Engine | None = None

    def close(self) -> None:
        if self._engine:
            self._engine.close()

    def get_ready(self) -> None:
        """Load the model. That waits until now, since a run may find all of its answers in the log."""
        self._engine = self._engine or Engine(self._path)

    def is_listed(self) -> bool:
        return True

    def listed_price(self) -> Price | None:
        return Price(0, 0)

    def is_text_only(self) -> bool:
        return True

    def send(self, question: Question, max_tokens: int, seed: int = 0) -> Reply:
        self.get_ready()
        assert self._engine
        limit = min(max_tokens, _MAX_ORDERING_TOKENS if question.grammar and question.schema else _MAX_REPLY_TOKENS)
        grammar = question.grammar or _schema_grammar(question.schema)
        sampling = () if question.temperature is None else (question.temperature, seed)
        try:
            ids = self._ids(self._engine, question.messages)
            if len(ids) + limit > self._engine.context_limit:
                problem = f"the prompt has {len(ids):,} tokens, and {self.model} takes {self._engine.context_limit:,}"
                return Reply(Outcome.REFUSED, problem=problem, status=413)
            self._engine.call("begin", len(ids) + limit)
            self._engine.feed(ids)
            content, length = self._engine.call("generate", grammar, limit, *sampling)
        except PaperError as error:
            return Reply(Outcome.REFUSED, problem=error.message, status=500)
        finish = "length" if length == limit else "stop"
        return Reply(
            Outcome.ANSWERED, content, finish_reason=finish, input_tokens=len(ids), output_tokens=length, cost=0.0
        )

    @staticmethod
    def _ids(engine: Engine, messages: Messages) -> list[int]:
        """Tokenize a chat. Special tokens count in the template's text, and not in the messages."""
        slots = [message | {"content": f"\ue000{index}\ue000"} for index, message in enumerate(messages)]
        ids: list[int] = []
        for index, part in enumerate(_SLOT.split(engine.call("chat", slots, True))):
            is_template = index % 2 == 0
            ids += engine.call("tokenize", part if is_template else messages[int(part)]["content"], is_template)
        return ids


def _schema_grammar(schema: Schema | None) -> str:
    """Convert a JSON schema to a llama.cpp grammar. llama-cpp-python's converter ignores a number's range."""
    assert schema
    return f"root ::= {_rule(schema)}\n{_STRING}\n"


def _rule(schema: Schema) -> str:
    if schema["type"] == "object":
        fields = (json.dumps(f'"{name}": ') + " " + _rule(inner) for name, inner in schema["properties"].items())
        return '"{" ' + ' ", " '.join(fields) + ' "}"'
    if schema["type"] == "array":
        item = _rule(schema["items"])
        return f'"[" ({item} (", " {item}){{0,{_MOST_ITEMS - 1}}}){"" if schema.get("minItems") else "?"} "]"'
    values = range(schema["minimum"], schema["maximum"] + 1) if schema["type"] == "integer" else schema.get("enum")
    return f"({' | '.join(json.dumps(json.dumps(value)) for value in values)})" if values else "string"
