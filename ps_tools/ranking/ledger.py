"""Read and record a judge's rounds in the log, so that a field can grow and shrink and keep its paid batches."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ps_tools.llm.journal import default_log, logged_rounds
from ps_tools.llm.questions import fingerprint
from ps_tools.llm.session import Session
from ps_tools.ranking import rubric
from ps_tools.ranking.batches import Batch, ordering_of
from ps_tools.ranking.core.schedules import Batches, random_round
from ps_tools.ranking.rubric import Entrant
from ps_tools.records.fields import Record

# An ordering that withdrawals leave shorter is kept, but its papers are judged again.
_MIN_PAPERS_LEFT = 3


def _field_name(judge: str, seed: int, papers: Sequence[Entrant]) -> str:
    """Return the fingerprint of a judge, a seed and a field of papers."""
    return fingerprint(judge, seed, [paper.id for paper in papers])


def _log_keys_in(entry: Record) -> set[str]:
    """Return the log keys of the papers that a logged round shows."""
    return {log_key for batch in entry["batches"] for log_key in batch["shown"]}


def tournament_log(judge: str, seed: int, papers: Sequence[Entrant]) -> Path:
    """Choose the default log: that of just these papers, or else the one in which this judge has seen most of them."""
    exact = default_log(f"judge-{_field_name(judge, seed, papers)}")
    if exact.exists():
        return exact
    log_keys = {paper.log_key for paper in papers}
    shared = {exact: 1}
    for path in sorted(exact.parent.glob("judge-*.jsonl")):
        first_rounds = (entry for entry in logged_rounds(path) if entry["model"] == judge and not entry["round"])
        shared[path] = len(log_keys & set().union(*map(_log_keys_in, first_rounds)))
    return max(shared, key=shared.__getitem__)


@dataclass
class Round:
    """One round of a tournament, as far as the log holds it."""

    number: int
    schedule: str
    batches: list[Batch] = field(default_factory=list)
    """The batches whose papers are all in the field, paid for or not."""
    shrunk: list[Record] = field(default_factory=list)
    """Paid orderings, less the papers that have left."""
    waiting: list[int] = field(default_factory=list)
    """The papers that the round has yet to make room for."""


class Ledger:
    """One judge's rounds in the log, matched to the papers that are in the field now."""

    def __init__(self, session: Session, papers: Sequence[Entrant], seed: int) -> None:
        self._session, self._papers, self._seed = session, papers, seed
        client = session.client
        self._number_of = {paper.log_key: index for index, paper in enumerate(papers)}
        self._judge = fingerprint(client.identity, session.setting, rubric.PROMPT, seed)
        self._entries = [entry for entry in session.journal.rounds if entry["judge"] == self._judge]
        field_name = _field_name(client.model, seed, papers)
        self.tournament = fingerprint(field_name, rubric.PROMPT, client.reasoning, [paper.text for paper in papers])
        self._adopt_unlisted_rounds(field_name)
        seen: dict[str, set[str]] = defaultdict(set, {self.tournament: set()})
        for entry in self._entries:
            seen[entry["tournament"]] |= _log_keys_in(entry) & self._number_of.keys()
        if len(seen[nearest := max(seen, key=lambda name: len(seen[name]))]) > 1:
            self.tournament = nearest

    def _adopt_unlisted_rounds(self, field_name: str) -> None:
        """Rebuild the rounds of an older log, which names only each request's field and batch."""
        labels = {
            request["batch"] for request in self._session.journal.requests() if request.get("account") == field_name
        }
        if self._entries or not labels:
            return
        prefixes = {label.rpartition("-")[0].partition("-") for label in labels}
        for number, kind in sorted((int(number), kind or "random") for number, _, kind in prefixes):
            if kind == "random":
                self.record(Round(number, kind), random_round(len(self._papers), number, self._seed))
            elif plan := self._session.journal.plan(f"{self.tournament} {kind} {number}"):
                self.record(Round(number, kind), plan["batches"])

    def _plans(self, number: int, schedule: str) -> list[Record]:
        return [entry for entry in self._entries if (entry["round"], entry["schedule"]) == (number, schedule)]

    def has(self, number: int, schedule: str) -> bool:
        """Return whether the log holds this round of this tournament."""
        return any(entry["tournament"] == self.tournament for entry in self._plans(number, schedule))

    def round(self, number: int, schedule: str) -> Round:
        """Return what the log holds of a round, for today's field."""
        found = Round(number, schedule)
        covered: set[int] = set()
        unpaid = []
        for entry in self._plans(number, schedule):
            is_this_tournament = entry["tournament"] == self.tournament
            for logged in entry["batches"]:
                seats = {
                    at: self._number_of[log_key]
                    for at, log_key in enumerate(logged["shown"])
                    if log_key in self._number_of
                }
                if len(seats) < 2:
                    continue
                shown = [self._papers[item] for item in seats.values()]
                batch = Batch(entry["tournament"], number, logged["label"], schedule, shown)
                parse = partial(rubric.parse_ranking, count=len(logged["shown"]))
                answer = self._session.replay.answer_by_key(logged["key"], parse)
                is_whole, is_paid = len(seats) == len(logged["shown"]), bool(answer and not answer.error)
                if is_whole and (is_paid or is_this_tournament):
                    found.batches.append(batch)
                    if not is_paid:
                        unpaid.append((batch, set(seats.values())))
                elif answer and is_paid:
                    found.shrunk.append(ordering_of(self._session, batch, answer, list(seats)))
                if is_paid and is_this_tournament and (is_whole or len(seats) >= _MIN_PAPERS_LEFT):
                    covered.update(seats.values())
        for batch, items in unpaid:
            if items <= covered:
                found.batches.remove(batch)
            covered |= items
        if schedule.startswith("cut"):
            covered = self._present_at(number, schedule)
        found.waiting = [item for item in range(len(self._papers)) if item not in covered]
        return found

    def _present_at(self, number: int, schedule: str) -> set[int]:
        """Return the papers that had joined when a round of a cut was planned, though it shows only a few of them."""
        entries = [entry for entry in self._entries if entry["tournament"] == self.tournament]
        planned = (
            at for at, entry in enumerate(entries, 1) if (entry["round"], entry["schedule"]) == (number, schedule)
        )
        log_keys = set().union(
            *(_log_keys_in(entry) for entry in entries[: max(planned, default=0)] if not entry["round"])
        )
        return {self._number_of[log_key] for log_key in log_keys & self._number_of.keys()}

    def batches_of(self, planned: Round, groups: Collection[Sequence[int]]) -> list[Batch]:
        """Label groups of papers as new batches of a round, without logging them."""
        number, kind = planned.number, planned.schedule
        additions = sum(entry["tournament"] == self.tournament for entry in self._plans(number, kind))
        prefix = f"{number}+{additions}" if additions else str(number)
        if kind != "random":
            prefix += f"-{kind}"
        return [
            Batch(self.tournament, number, f"{prefix}-{index:02}", kind, [self._papers[item] for item in group])
            for index, group in enumerate(groups)
        ]

    def record(self, planned: Round, groups: Batches) -> list[Batch]:
        """Log new batches of a round, before any of them is sent."""
        batches = self.batches_of(planned, groups)
        key_of = self._session.replay.key
        entry = {"type": "round", "model": self._session.client.model, "judge": self._judge}
        listed = [
            {"label": batch.label, "key": key_of(batch.question()), "shown": [paper.log_key for paper in batch.shown]}
            for batch in batches
        ]
        place = {"tournament": self.tournament, "round": planned.number, "schedule": planned.schedule}
        self._entries.append(entry | place | {"batches": listed})
        self._session.journal.add(self._entries[-1])
        return batches
