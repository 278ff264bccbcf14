"""A model that is a plain Python function from a paper to its log-odds."""

from collections.abc import Callable
from numbers import Real

from ps_tools.errors import PsError
from ps_tools.models.card import plain_card
from ps_tools.models.scorer import Paper, Score, Scorer


class FunctionScorer(Scorer):
    """Gives each anonymized paper to a function, and takes its name for the model's."""

    def __init__(self, function: Callable[[Paper], float]) -> None:
        self._function = function
        name = getattr(function, "__name__", type(function).__name__).strip("<>")
        self.card = plain_card(name, kind="function", view="text", prompt=None)

    def score(self, paper: Paper) -> Score:
        result = self._function(paper)
        log_odds = result.item() if getattr(result, "size", None) == 1 and hasattr(result, "item") else result
        if isinstance(log_odds, bool) or not isinstance(log_odds, Real):
            raise PsError(
                f"{self.card.name} returned {result!r:.60}. It must return one number, the log-odds of acceptance."
            )
        return Score(self.card.name, float(log_odds))
