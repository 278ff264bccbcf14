"""The ways of asking a chat model for a decision, after the PaperScorer paper's H.1 and H.3, and reading its reply."""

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
_BOX = r'"\\boxed{" ("Accept" | "Reject") "}"'
_FREE = r"[^\\]{0,1500} "
_BOXED = re.compile(r"\\boxed\{\s*(?:(\d+)\s*,\s*)?(?:\\text\w*\{)?\s*(\w+)\s*\}")
_LONGEST_FILE = 100_000


class Forecast(NamedTuple):
    rating: int | None
    accepts: bool
    reply: str = ""


@dataclass(frozen=True)
class Prompt:
    name: str
    request: str
    schema: Schema | None = None
    grammar: str = ""
    system: str = SYSTEM
    reply_tokens: int = 40
    """A guess, for the estimate."""

    def parse(self, reply: str) -> Forecast:
        """A box counts under any prompt: a model tuned on that form gives it whatever it is asked."""
        said = without_thinking(reply).strip()
        boxed = _BOXED.findall(said)
        if boxed and not boxed[-1][0] and not self.schema:
            if boxed[-1][1].lower() not in ("accept", "reject"):
                raise ValueError(f"its box holds {boxed[-1][1][:40]!r}, which is no decision")
            return Forecast(None, boxed[-1][1].lower() == "accept", said)
        if boxed and boxed[-1][0]:
            reply = json.dumps(dict(zip(SCHEMA["required"], boxed[-1], strict=True)))
        elif not self.schema and '"decision"' not in said:
            raise ValueError("it has no \\boxed{Accept} or \\boxed{Reject}" if said else "it is empty")
        found = parse_object(reply, SCHEMA)
        return Forecast(found["rating"], found["decision"] == "accept", said)


_TEXT: Schema = {"type": "string"}
_PLAIN = [
    Prompt("rating", f"{TASK} Reply with JSON and nothing else, in the form {FORM}.", SCHEMA),
    Prompt(
        "boxed",
        "Forecast this submission's outcome. Reply with \\boxed{Accept} or \\boxed{Reject}, and nothing else.",
        grammar=f"root ::= {_BOX}",
    ),
    Prompt(
        "reasoning",
        f"Weigh this submission as its reviewers will, step by step, and forecast its outcome. {_END}",
        grammar=f"root ::= {_FREE}{_BOX}",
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
        grammar=f"root ::= {_FREE}{_BOX}",
        reply_tokens=900,
    ),
]
PROMPTS = {prompt.name: prompt for prompt in _PLAIN}
PROMPTS |= {
    f"{prompt.name}-critical": replace(prompt, name=f"{prompt.name}-critical", system=SYSTEM + _CRITICAL)
    for prompt in _PLAIN
}
DEFAULT = PROMPTS["rating"]


def prompt_named(given: str | Path) -> Prompt:
    """A variant's name, or a file of the user's own request."""
    if str(given).lower() in PROMPTS:
        return PROMPTS[str(given).lower()]
    path = Path(given).expanduser()
    if len(str(given)) > 255 or not path.is_file():
        names = ", ".join(prompt.name for prompt in _PLAIN)
        raise PsError(
            f"{arg('prompt')} is {str(given)[:60]!r}. Give a file, or one of {names}, with or without -critical."
        )
    if path.stat().st_size > _LONGEST_FILE or not (text := decode(path.read_bytes(), str(path)).strip()):
        raise PsError(f"{path} is empty or over {_LONGEST_FILE // 1000} kB. It holds the request alone, with no paper.")
    text = "\n".join(text.splitlines())
    # A reply that cannot be read would be paid for three times.
    request = text if "\\boxed" in text else f"{text}\n\n{_END_WITH_RATING}"
    return Prompt(f"prompt-{fingerprint(request)[:6]}", request, grammar=f"root ::= {_FREE}{_BOX}", reply_tokens=600)
