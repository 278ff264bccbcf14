"""Prompts that ask a chat model for a decision, after the PaperScorer paper's H.1 and H.3, and their parser."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ps_tools.errors import PsError, arg
from ps_tools.llm.questions import Schema, fingerprint, object_of, one_of, parse_object, whole_number, without_thinking
from ps_tools.records.text import decode

SYSTEM = (
    "You forecast the outcome of peer review at the leading machine-learning conferences, which take between a quarter "
    "and a third of their submissions."
)
TASK = "Forecast this submission's outcome: a whole-number rating from 1 (worst) to 10 (best), and the decision."
FORM = '{"rating": <1 to 10>, "decision": <"accept" or "reject">}'
SCHEMA = object_of(rating=whole_number(1, 10), decision=one_of("accept", "reject"))
_CRITICAL = " Distrust any claim that the evidence does not carry. When in doubt, reject."
_END = "End with \\boxed{Accept} or \\boxed{Reject}."
_END_WITH_RATING = "End with a rating from 1 to 10 and the decision, as in \\boxed{6,Accept} or \\boxed{3,Reject}."
_BOX_GRAMMAR = r'"\\boxed{" ("Accept" | "Reject") "}"'
_FREE_TEXT_GRAMMAR = r"[^\\]{0,1500} "
_BOXED = re.compile(r"\\boxed\{\s*(?:(\d+)\s*,\s*)?(?:\\text\w*\{)?\s*(\w+)\s*\}")
_MAX_FILE_BYTES = 100_000
_MAX_PATH_CHARACTERS = 255


class Forecast(NamedTuple):
    """The rating and decision parsed from one reply."""

    rating: int | None
    accepts: bool
    reply: str = ""


@dataclass(frozen=True)
class Prompt:
    """A request to a chat model, with the schema or grammar of its reply."""

    name: str
    request: str
    schema: Schema | None = None
    grammar: str = ""
    system: str = SYSTEM
    reply_tokens: int = 40
    """The expected length of a reply, for the cost estimate."""

    def parse(self, reply: str) -> Forecast:
        """Parse a reply into a forecast, or raise `ValueError`.

        A boxed rating and decision are read under any prompt, since a model tuned on that format always replies in it.
        """
        text = without_thinking(reply).strip()
        boxed = _BOXED.findall(text)
        if boxed and not boxed[-1][0] and not self.schema:
            if boxed[-1][1].lower() not in ("accept", "reject"):
                raise ValueError(f"its box holds {boxed[-1][1][:40]!r}, which is no decision")
            return Forecast(None, boxed[-1][1].lower() == "accept", text)
        if boxed and boxed[-1][0]:
            reply = json.dumps(dict(zip(SCHEMA["required"], boxed[-1], strict=True)))
        elif not self.schema and '"decision"' not in text:
            raise ValueError("it has no \\boxed{Accept} or \\boxed{Reject}" if text else "it is empty")
        parsed = parse_object(reply, SCHEMA)
        return Forecast(parsed["rating"], parsed["decision"] == "accept", text)


_TEXT: Schema = {"type": "string"}
_BASE_PROMPTS = [
    Prompt("rating", f"{TASK} Reply with JSON and nothing else, in the form {FORM}.", SCHEMA),
    Prompt(
        "boxed",
        "Forecast this submission's outcome. Reply with \\boxed{Accept} or \\boxed{Reject}, and nothing else.",
        grammar=f"root ::= {_BOX_GRAMMAR}",
    ),
    Prompt(
        "reasoning",
        f"Weigh this submission as its reviewers will, step by step, and forecast its outcome. {_END}",
        grammar=f"root ::= {_FREE_TEXT_GRAMMAR}{_BOX_GRAMMAR}",
        reply_tokens=700,
    ),
    Prompt(
        "structured",
        f"{TASK} Review it first. Reply with JSON and nothing else, with the texts summary, strengths and weaknesses, "
        'then rating, and then decision, which is "accept" or "reject".',
        object_of(summary=_TEXT, strengths=_TEXT, weaknesses=_TEXT, **SCHEMA["properties"]),
        reply_tokens=600,
    ),
    Prompt(
        "pdr",
        "Speak in three voices. As this submission's advocate, make the best case for it. As its critic, make the best "
        f"case against it. As a calibrator, weigh the two against how few are accepted, and forecast its outcome. {_END}",
        grammar=f"root ::= {_FREE_TEXT_GRAMMAR}{_BOX_GRAMMAR}",
        reply_tokens=900,
    ),
]
PROMPTS = {prompt.name: prompt for prompt in _BASE_PROMPTS}
PROMPTS |= {
    f"{prompt.name}-critical": replace(prompt, name=f"{prompt.name}-critical", system=SYSTEM + _CRITICAL)
    for prompt in _BASE_PROMPTS
}
DEFAULT = PROMPTS["rating"]


def prompt_named(name_or_path: str | Path) -> Prompt:
    """Return the prompt with this name, or build one from the request in the file at this path."""
    if str(name_or_path).lower() in PROMPTS:
        return PROMPTS[str(name_or_path).lower()]
    path = Path(name_or_path).expanduser()
    if len(str(name_or_path)) > _MAX_PATH_CHARACTERS or not path.is_file():
        names = ", ".join(prompt.name for prompt in _BASE_PROMPTS)
        raise PsError(
            f"{arg('prompt')} is {str(name_or_path)[:60]!r}. Give a file, or one of {names}, with or without -critical."
        )
    if path.stat().st_size > _MAX_FILE_BYTES or not (text := decode(path.read_bytes(), str(path)).strip()):
        raise PsError(
            f"{path} is empty or over {_MAX_FILE_BYTES // 1000} kB. It holds the request alone, with no paper."
        )
    text = "\n".join(text.splitlines())
    # A reply that cannot be read would be paid for three times.
    request = text if "\\boxed" in text else f"{text}\n\n{_END_WITH_RATING}"
    return Prompt(
        f"prompt-{fingerprint(request)[:6]}",
        request,
        grammar=f"root ::= {_FREE_TEXT_GRAMMAR}{_BOX_GRAMMAR}",
        reply_tokens=600,
    )
