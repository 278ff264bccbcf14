"""Put batches of papers to one judge, and turn its answers into orderings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from ps_tools.errors import PaperError
from ps_tools.llm.questions import Answer, Question
from ps_tools.llm.session import Session
from ps_tools.ranking import rubric
from ps_tools.ranking.rubric import Entrant
from ps_tools.records.fields import Record, fail


@dataclass(frozen=True)
class Batch:
    """A few papers that a judge orders in one request, in the order shown."""

    tournament: str
    round: int
    label: str
    schedule: str
    shown: Sequence[Entrant]

    def question(self) -> Question:
        count = len(self.shown)
        parse = partial(rubric.parse_ranking, count=count)
        return Question(self.label, rubric.messages(self.shown), rubric.schema(count), parse, rubric.grammar(count))


def ordering_of(session: Session, batch: Batch, answer: Answer, positions: Sequence[int] | None = None) -> Record:
    """Build a batch's ordering record. If papers have left the batch, `positions` says where the rest were shown."""
    ordering: Record = {
        "judge": session.client.model,
        "tournament": batch.tournament,
        "prompt": rubric.PROMPT,
        "round": batch.round,
        "batch": batch.label,
        "shown": [paper.id for paper in batch.shown],
        "titles": {paper.id: paper.title for paper in batch.shown},
        "schedule": batch.schedule,
        "cost": answer.cost,
        "judge_setting": session.setting,
    } | ({"positions": list(positions)} if positions else {})
    if answer.error:
        return ordering
    id_at = dict(zip(positions or range(len(batch.shown)), ordering["shown"], strict=True))
    return {"ranking": [id_at[position] for position in answer.value if position in id_at]} | ordering


def judge_batches(session: Session, batches: Sequence[Batch], stage: str) -> Iterator[Record]:
    """Yield each batch's ordering, in order. One that the judge could not order has an `error` and no `ranking`."""
    for batch, answer in zip(batches, session.ask_all([batch.question() for batch in batches]), strict=True):
        ordering = ordering_of(session, batch, answer)
        if answer.error:
            cause = f"batch {batch.label}: {answer.error.cause}"
            yield fail(ordering, stage, PaperError(answer.error.code, cause, answer.error.remedy))
        else:
            yield ordering
