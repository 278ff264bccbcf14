"""A model that is a plain Python function from a paper to its log-odds."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from numbers import Real

from ps_tools.errors import PsError
from ps_tools.models.card import plain_card
from ps_tools.models.scorer import Paper, Score, Scorer


def _fingerprint(function: object) -> str | None:
    """Hash a function's code, so that one function's calibration is refused for another of the same name."""
    if (code := getattr(function, "__code__", None)) is None:
        return None
    constants = [value for value in code.co_consts if isinstance(value, str | Real)]
    return "f" + hashlib.sha256(repr((code.co_code, code.co_names, constants)).encode()).hexdigest()[:11]


class FunctionScorer(Scorer):
    """Gives each anonymized paper to a function, and takes its name for the model's."""

    def __init__(self, function: Callable[[Paper], float]) -> None:
        self._function = function
        name = getattr(function, "__name__", type(function).__name__).strip("<>")
        card = plain_card(name, kind="function", view="text", prompt=None)
        self.card = replace(card, calibration=replace(card.calibration, model_fingerprint=_fingerprint(function)))

    def score(self, paper: Paper) -> Score:
        result = self._function(paper)
        log_odds = result.item() if getattr(result, "size", None) == 1 and hasattr(result, "item") else result
        if isinstance(log_odds, bool) or not isinstance(log_odds, Real):
            raise PsError(
                f"{self.card.name} returned {result!r:.60}. It must return one number, the log-odds of acceptance."
            )
        return Score(self.card.name, float(log_odds))
