"""What scoring with a language model is, whichever runtime holds the weights."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ps_tools.errors import PaperError
from ps_tools.models.card import Card
from ps_tools.models.scorer import Paper, Score

if TYPE_CHECKING:
    from PIL import Image

    from ps_tools.models.prompt import Encoded, Encoder


class Prepared(NamedTuple):
    encoded: "Encoded"
    images: "Sequence[Image.Image]"


class LanguageScorer(ABC):
    """Scoring is in two steps, so that the next paper can be tokenized and decoded while this one runs."""

    card: Card
    encoder: "Encoder"
    warnings: Sequence[str] = ()
    """About the model, for whoever loads it."""
    on_tokens: Callable[[int, int], None] | None = None
    """Told how many of a paper's tokens are read, by a runtime that reads them in steps."""

    @property
    def cards(self) -> Sequence[Card]:
        return [self.card]

    def score(self, paper: Paper) -> Score:
        return self.finish(self.prepare(paper))

    def prepare(self, paper: Paper) -> Prepared:
        from ps_tools.models.images import load

        encoded = self.encoder.encode(paper)
        return Prepared(encoded, [load(picture) for picture in encoded.pictures])

    def finish(self, prepared: Prepared) -> Score:
        accept, reject = self.decision_logits(prepared.encoded.ids, prepared.images)
        if not math.isfinite(accept - reject):
            raise PaperError("not_finite", "the model's output is not a number; its weights may be damaged")
        if accept == reject == 0:
            raise PaperError("not_finite", "the model's output is all zeros, as from a half-copied file; copy it again")
        return Score(self.card.name, accept - reject, truncated=prepared.encoded.truncated)

    def attention(self, prepared: Prepared) -> Sequence[float] | None:
        """The decision token's last-layer attention on each token, averaged over heads, if the runtime shows it."""
        return None

    @abstractmethod
    def decision_logits(self, ids: Sequence[int], images: "Sequence[Image.Image]") -> Sequence[float]:
        """Those of Accept and of Reject, after `ids`."""
