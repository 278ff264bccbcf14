"""A model that reasons before it decides: its prompt, its reward, and how its decision is read."""

import re
from collections.abc import Sequence

DECISION_REWARD, FORMAT_REWARD = 0.8, 0.2

_INSTRUCTIONS = (
    " Think it through first, between <think> and </think>: weigh the paper as its reviewers will, try other readings of "
    "it, and change your mind if you must. Then end with <answer>\\boxed{Accept}</answer> or "
    "<answer>\\boxed{Reject}</answer>, and nothing after that."
)
# A prompt with `think` leaves the whole reply to the model. `accept` and `reject` are what may follow its thinking.
_SHARED = {
    "user": "Here is the submission.",
    "think": "</think>\n",
    "accept": "<answer>\\boxed{Accept}",
    "reject": "<answer>\\boxed{Reject}",
}
_VENUES = {
    "iclr": "ICLR will accept a submission. It takes about three in ten.",
    "general": "a leading machine-learning venue will accept a submission. Such venues take a quarter to a third.",
}
PROMPTS = {
    name: _SHARED | {"system": f"You forecast whether {venue}{_INSTRUCTIONS}"} for name, venue in _VENUES.items()
}

_FORMAT = re.compile(
    r"\s*<think>(?:(?!</?think>).)+</think>\s*<answer>\s*\\boxed\{(?:Accept|Reject)\}\s*</answer>\s*", re.DOTALL
)
_BOXED = re.compile(r"\\boxed\{\s*(?:\\text\w*\{)?(accept|reject)", re.IGNORECASE)
_KEYWORD = re.compile(r"\b(accept|reject)(?:ed)?\b", re.IGNORECASE)


def decision_in(completion: str) -> bool | None:
    """Return whether a reply accepts, by its last box or else its last decision word. None if it has neither."""
    decisions: Sequence[str] = _BOXED.findall(completion) or _KEYWORD.findall(completion)
    return decisions[-1].lower() == "accept" if decisions else None


def is_well_formed(completion: str) -> bool:
    """Return whether a completion is exactly a <think> element and a boxed <answer>, which earns the format reward."""
    return bool(_FORMAT.fullmatch(completion))
