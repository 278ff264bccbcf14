"""Decided papers that a chat model is shown before the one that it is asked about."""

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

MOST_EXAMPLES = 16


class FewShot:
    def __init__(self, records: Iterable[Record], view: str | None, max_tokens: int | None) -> None:
        """`max_tokens` is shared equally between the examples and the paper."""
        given = list(islice(records, MOST_EXAMPLES + 1))
        if not 0 < len(given) <= MOST_EXAMPLES:
            raise PsError(f"{arg('examples')} takes 1 to {MOST_EXAMPLES} papers, since every request holds them all.")
        self.tokens_each = max_tokens and max_tokens // (len(given) + 1)
        self.turns: Messages = []
        self._known: dict[str, str] = {}
        for record in map_records(partial(with_view, view=view or "text"), given, "score"):
            self._add(record, view)
        self.name = f"{len(given)}-shot-{fingerprint(self.turns)[:6]}"

    def _add(self, record: Record, view: str | None) -> None:
        name = describe(record)
        if (accepted := parse_decision(record.get("decision"))) is None and not has_failed(record):
            raise PsError(f"{arg('examples')}: {name} has no `decision`. Each example is an accept or a reject.")
        if named_split(record) == "test":
            raise PsError(f"{arg('examples')}: {name} is in the test split. Take the examples from the training split.")
        try:
            if has_failed(record):
                raise failure_of(record)
            shown = show(Paper.shown(record), view, self.tokens_each, "")
        except PaperError as error:
            raise PsError(f"{arg('examples')}: {name}: {error}.") from None
        outcome = "accepted" if accepted else "rejected"
        _, turn = shown.messages("", f"This is an earlier submission, to set your scale by. It was {outcome}.")
        self.turns += [turn, {"role": "assistant", "content": f"Noted: that one was {outcome}."}]
        self._known |= dict.fromkeys(_signs(record), name)

    def apart_from(self, records: Iterable[Record]) -> Iterator[Record]:
        """Stops at a paper that is also an example, whose decision the model would be told."""
        for record in records:
            if twin := next((self._known[sign] for sign in _signs(record) if sign in self._known), None):
                raise PsError(
                    f"{describe(record)} is also among {arg('examples')}, as {twin}, so the model would be told its "
                    "decision. Choose examples that are not scored. Nothing was sent."
                )
            yield record


def _signs(record: Record) -> list[str]:
    """Two sheets may each number their papers from 1, so such an id is no sign."""
    name = str(record.get("id") or "")
    return [*fingerprints_of(record), *([f"id {name}"] if name and not name.isdecimal() else [])]
