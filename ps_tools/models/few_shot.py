"""Few-shot examples: papers with decisions that a chat model sees before the paper that it scores."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice

from ps_tools.errors import PaperError, PsError, arg
from ps_tools.llm.questions import Messages, fingerprint
from ps_tools.models.chat_input import show
from ps_tools.models.scorer import Paper
from ps_tools.papers.render import with_view
from ps_tools.papers.same_paper import fingerprints_of
from ps_tools.parallel.mapping import map_records
from ps_tools.records.fields import Record, describe, failure_of, has_failed, parse_decision
from ps_tools.records.labels import named_split

MAX_EXAMPLES = 16


class FewShot:
    """The chat turns that show the examples and their decisions."""

    def __init__(self, records: Iterable[Record], view: str | None, max_tokens: int | None) -> None:
        """Render the examples. `max_tokens` is shared equally between them and the paper to score."""
        examples = list(islice(records, MAX_EXAMPLES + 1))
        if not 0 < len(examples) <= MAX_EXAMPLES:
            raise PsError(f"{arg('examples')} takes 1 to {MAX_EXAMPLES} papers, since every request holds them all.")
        self.tokens_per_paper = max_tokens and max_tokens // (len(examples) + 1)
        self.turns: Messages = []
        self._example_by_key: dict[str, str] = {}
        for record in map_records(partial(with_view, view=view or "text"), examples, "score"):
            self._add(record, view)
        self.name = f"{len(examples)}-shot-{fingerprint(self.turns)[:6]}"

    def _add(self, record: Record, view: str | None) -> None:
        name = describe(record)
        if (accepted := parse_decision(record.get("decision"))) is None and not has_failed(record):
            raise PsError(f"{arg('examples')}: {name} has no `decision`. Each example is an accept or a reject.")
        if named_split(record) == "test":
            raise PsError(f"{arg('examples')}: {name} is in the test split. Take the examples from the training split.")
        try:
            if has_failed(record):
                raise failure_of(record)
            shown = show(Paper.shown(record), view, self.tokens_per_paper, "")
        except PaperError as error:
            raise PsError(f"{arg('examples')}: {name}: {error}.") from None
        outcome = "accepted" if accepted else "rejected"
        _, turn = shown.messages("", f"This is an earlier submission, to set your scale by. It was {outcome}.")
        self.turns += [turn, {"role": "assistant", "content": f"Noted: that one was {outcome}."}]
        self._example_by_key |= dict.fromkeys(_identity_keys(record), name)

    def refuse_overlap(self, records: Iterable[Record]) -> Iterator[Record]:
        """Yield the records, and raise at one that is also an example, since the model would be told its decision."""
        for record in records:
            if example := next(
                (self._example_by_key[key] for key in _identity_keys(record) if key in self._example_by_key), None
            ):
                raise PsError(
                    f"{describe(record)} is also among {arg('examples')}, as {example}, so the model would be told its "
                    "decision. Choose examples that are not scored. Nothing was sent."
                )
            yield record


def _identity_keys(record: Record) -> list[str]:
    """Return the fingerprints and the id by which a paper is recognized.

    A numeric id is left out, since two sheets may both number their papers from 1.
    """
    name = str(record.get("id") or "")
    return [*fingerprints_of(record), *([f"id {name}"] if name and not name.isdecimal() else [])]
