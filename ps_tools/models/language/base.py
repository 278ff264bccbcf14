"""The base class of language-model scorers, whichever runtime holds the weights."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ps_tools.errors import PaperError
from ps_tools.models.scorer import Paper, Part, Score, Scorer, with_score
from ps_tools.parallel.threads import prefetch
from ps_tools.records.fields import Record, fail, has_failed

if TYPE_CHECKING:
    from PIL import Image

    from ps_tools.models.language.prompt import Encoded, Encoder

_PREPARING_THREADS = 2


class Prepared(NamedTuple):
    """A paper's token ids and decoded images, ready for the model."""

    encoded: "Encoded"
    images: "Sequence[Image.Image]"


class LanguageScorer(Scorer):
    """A scorer that works in two steps, so that the next paper is prepared while the model runs on this one."""

    encoder: "Encoder"

    def shown(self, record: Record) -> Paper:
        return self.encoder.shown(record)

    def score_many(self, records: Iterable[Record]) -> Iterator[Record]:
        for record, prepared in prefetch(self._prepare_record, records, _PREPARING_THREADS):
            try:
                yield with_score(record, self.finish(prepared)) if prepared else record
            except PaperError as error:
                yield fail(record, "score", error)

    def _prepare_record(self, record: Record) -> tuple[Record, Prepared | None]:
        try:
            return record, None if has_failed(record) else self.prepare(self.shown(record))
        except PaperError as error:
            return fail(record, "score", error), None

    def score(self, paper: Paper) -> Score:
        return self.finish(self.prepare(paper))

    def prepare(self, paper: Paper) -> Prepared:
        """Tokenize a paper and load its images."""
        from ps_tools.models.language.images import load

        encoded = self.encoder.encode(paper)
        return Prepared(encoded, [load(picture) for picture in encoded.pictures])

    def finish(self, prepared: Prepared) -> Score:
        """Run the model on a prepared paper, and return its score."""
        accept, reject = self.decision_logits(prepared.encoded.ids, prepared.images)
        if not math.isfinite(accept - reject):
            raise PaperError("not_finite", "the model's output is not a number; its weights may be damaged")
        if accept == reject == 0:
            raise PaperError(
                "not_finite", "the model's output is all zeros, as from a half-copied file", "copy it again"
            )
        return Score(self.card.name, accept - reject, prepared.encoded.doubts, prepared.encoded.truncated)

    def attention(self, paper: Paper, parts: Sequence[Part]) -> Sequence[float]:
        from ps_tools.models.language.part_attention import attention_by_part

        if {"reversed", "text-before", "text-after"} & set(self.encoder.transforms):
            return ()
        prepared = self.prepare(paper)
        if (by_token := self.token_attention(prepared)) is None:
            return ()
        return attention_by_part(by_token, self.encoder, prepared.encoded, paper, parts) or ()

    def token_attention(self, prepared: Prepared) -> Sequence[float] | None:
        """Return the decision token's last-layer attention on each token, averaged over heads, if available."""
        return None

    @abstractmethod
    def decision_logits(self, ids: Sequence[int], images: "Sequence[Image.Image]") -> Sequence[float]:
        """Return the logits of Accept and of Reject as the next token after `ids`."""
