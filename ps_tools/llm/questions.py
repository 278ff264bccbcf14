"""Define the questions that are put to a chat model, and parse its replies."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ps_tools.errors import PaperError

Messages = list[dict[str, Any]]
"""A message's `content` is a string, or a list of text and image parts."""
Schema = dict[str, Any]

BYTES_A_TOKEN = 4
# A page in Qwen's patches. Other models count more or fewer, which the first reply's cost then shows.
IMAGE_TOKENS = 1300
_MOST_OPENINGS = 50


def fingerprint(*parts: object) -> str:
    """Return a short, stable hash of values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Question:
    label: str
    """Tells apart questions with the same text that must each get an answer of their own."""
    messages: Messages
    schema: Schema | None
    parse: Callable[[str], Any]
    """Raises `ValueError` for a reply that is no answer."""
    grammar: str = ""
    """In llama.cpp's GBNF, which can say more than a schema."""
    takes_a_cut: bool = False
    """Whether an answer to a part of the prompt is still worth having."""
    temperature: float | None = None

    def _parts(self) -> Iterator[dict[str, Any]]:
        for message in self.messages:
            yield from [{"text": message["content"]}] if isinstance(message["content"], str) else message["content"]

    @cached_property
    def images(self) -> int:
        return sum("image_url" in part for part in self._parts())

    @cached_property
    def tokens(self) -> int:
        """Estimate the prompt's length in tokens."""
        size = sum(len(part.get("text", "").encode(errors="replace")) for part in self._parts())
        return size // BYTES_A_TOKEN + IMAGE_TOKENS * self.images + 20


@dataclass(frozen=True)
class Answer:
    value: Any
    cost: float | None
    error: PaperError | None = None
    cut: str = ""
    """A warning, if the server seems to have cut the prompt short."""
    reasoning_tokens: int | None = None

    def result(self) -> Any:
        if self.error:
            raise self.error
        return self.value


def object_of(**properties: Schema) -> Schema:
    """Build an object's schema in the strict form that servers ask for."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def whole_number(least: int, most: int) -> Schema:
    return {"type": "integer", "minimum": least, "maximum": most}


def one_of(*words: str) -> Schema:
    return {"type": "string", "enum": list(words)}


def without_thinking(reply: str) -> str:
    return reply.rpartition("</think>")[2].partition("<think>")[0]


def parse_object(reply: str, schema: Schema) -> dict[str, Any]:
    """Return the reply's last JSON object, also from prose or a code fence. Raise `ValueError` if it breaks the schema."""
    text, found, end = without_thinking(reply), None, 0
    for _, opening in zip(range(_MOST_OPENINGS), re.finditer(r'\{\s*"', text), strict=False):
        if opening.start() >= end:
            try:
                found, end = json.JSONDecoder(strict=False).raw_decode(text, opening.start())
            except (ValueError, RecursionError):
                continue
    if found is None:
        raise ValueError(
            f"it holds no JSON object ({' '.join(text.split())[:80]!r})" if text.strip() else "it is empty"
        )
    return conforming(found, schema)


def conforming(found: object, schema: Schema) -> dict[str, Any]:
    """Return `found` coerced to the schema. Raise `ValueError` if it still breaks the schema."""
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    value: dict[str, Any] = _coerce(found, schema)
    if fault := best_match(Draft202012Validator(schema).iter_errors(value)):
        raise ValueError(
            f"it breaks the schema ({'.'.join(map(str, fault.path)) or 'its fields'}: {fault.message[:120]})"
        )
    return value


def _coerce(value: Any, schema: Schema) -> Any:
    """Coerce harmless slips, such as "7" for 7, to the schema, since asking again would cost money."""
    if schema["type"] == "object" and isinstance(value, dict):
        return {name: _coerce(value[name], inner) for name, inner in schema["properties"].items() if name in value}
    if schema["type"] == "array" and isinstance(value, str):
        return [item for item in map(str.strip, re.split(r"(?m)^\s*\d+[.)]\s", value)) if item]
    if schema["type"] == "integer" and isinstance(value, str | float) and re.fullmatch(r"\d{1,4}(\.0)?", str(value)):
        return int(float(value))
    return value.strip().lower() if "enum" in schema and isinstance(value, str) else value
