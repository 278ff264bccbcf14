"""Rate new papers against frozen incumbents, from stored orderings or by asking the judges."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ps_tools.errors import PaperError, PsError, arg
from ps_tools.llm.budget import OverBudgetError
from ps_tools.llm.questions import Question, fingerprint
from ps_tools.llm.session import Session
from ps_tools.options.shared import OPENROUTER_URL
from ps_tools.papers.same_paper import PaperIndex, fingerprints_of
from ps_tools.parallel.mapping import map_records
from ps_tools.progress import alert, log
from ps_tools.ranking.batches import Batch, judge_batches, ordering_of
from ps_tools.ranking.core.newcomer import NEWCOMER, Encounter, Standing
from ps_tools.ranking.core.schedules import opponents
from ps_tools.ranking.entrants import read_entrants, unique_ids
from ps_tools.ranking.frozen import Encounters, Frozen, FrozenJudge
from ps_tools.ranking.orderings import positions_of, read_orderings, setting_of, titles_of
from ps_tools.ranking.rubric import PROMPT, Entrant, entrant, needs_reading, parse_ranking, with_summary
from ps_tools.records.fields import RATING_FIELDS, Record, describe, fail, failure_of, has_failed, with_warnings
from ps_tools.records.labels import Skipped

# One ordering may be a slip.
_MIN_ORDERINGS_TO_STOP = 2


class _CopyDetector:
    """A detector of incumbents that return under a new id, by their title or the opening of their abstract."""

    def __init__(self, frozen: Frozen, incumbents: Iterable[Record] = ()) -> None:
        papers = [*({"id": name, "title": title} for name, title in frozen.titles.items()), *incumbents]
        self._incumbents = PaperIndex((str(paper["id"]), fingerprints_of(paper)) for paper in papers)

    def warn_if_copy(self, paper: Record) -> Record:
        for key, kind in fingerprints_of(paper).items():
            if (owners := self._incumbents.papers_with(key)) and not has_failed(paper):
                return with_warnings(paper, [f"it has the {kind} of the incumbent {min(owners)}, and may be a copy"])
        return paper


def _rate(frozen: Frozen, paper: Record, encounters: Encounters) -> Record:
    if has_failed(paper):
        return paper
    try:
        return frozen.rate(paper, encounters)
    except PaperError as error:
        return fail(paper, "newcomer", error, stale=RATING_FIELDS)


def _refuse_incumbents(papers: Iterable[Record], frozen: Frozen) -> Iterator[Record]:
    """Yield the papers, and fail those whose id is in the frozen ratings."""
    for paper in unique_ids(papers):
        if not has_failed(paper) and any(str(paper.get("id")) in judge.number_of for judge in frozen.judges.values()):
            error = PaperError("incumbent", "this id is in the frozen ratings already", "give a new version a new id")
            paper = fail(paper, "newcomer", error, stale=RATING_FIELDS)
        yield paper


def rate_from_orderings(
    papers: Iterable[Record],
    frozen: Frozen,
    orderings: Iterable[Record],
    judges: Sequence[str] = (),
    skipped: Skipped | None = None,
) -> Iterator[Record]:
    """Rate `papers`, or if there are none, every newcomer in the orderings. Each ordering holds one newcomer."""
    chosen = {judge.name: judge for judge in frozen.chosen(judges)}
    skipped = Skipped() if skipped is None else skipped
    rankings: dict[str, dict[str, list[Encounter]]] = defaultdict(lambda: defaultdict(list))
    titles: dict[str, object] = {}
    first_seen: dict[str, str] = {}
    for ordering in read_orderings(orderings, skipped):
        where = describe(ordering.record)
        name = ordering.judge or (next(iter(chosen)) if len(chosen) == 1 else None)
        if name not in frozen.judges or frozen.judges[name].is_score:
            raise PsError(
                f"{where}: the frozen ratings were not made with the judge {name}. Theirs: {', '.join(chosen)}."
            )
        if name not in chosen:
            skipped.add("of other judges")
            continue
        judge = chosen[name]
        if ordering.prompt and judge.prompt and ordering.prompt != judge.prompt:
            raise PsError(f"{where}: the frozen ratings were made with another prompt ({judge.prompt}).")
        if judge.setting and setting_of(ordering.record) not in ({}, judge.setting):
            raise PsError(f"{where}: the frozen ratings of {name} were made with another server or reasoning.")
        unknown = [paper for paper in ordering.ranking if paper not in judge.number_of]
        if len(unknown) != 1:
            found = f"{', '.join(unknown[:4])} are all unknown incumbents or newcomers" if unknown else "this has none"
            raise PsError(f"{where}: an ordering must hold one newcomer among frozen incumbents, and {found}.")
        ranking = [judge.number_of.get(paper, NEWCOMER) for paper in ordering.ranking]
        rankings[unknown[0]][name].append(Encounter(ranking, positions_of(ordering)))
        first_seen.setdefault(unknown[0], where)
        titles.update((paper, title) for paper, title in titles_of(ordering) if paper == unknown[0])
    newcomers = list(papers) or [{"id": name, "title": titles.get(name)} for name in sorted(rankings)]
    for unlisted in sorted(rankings.keys() - {str(paper.get("id")) for paper in newcomers}):
        skipped.add(f"unknown id {unlisted!r}, which is no incumbent and not in the input ({first_seen[unlisted]})")
    copies = _CopyDetector(frozen)
    for paper in _refuse_incumbents(newcomers, frozen):
        yield copies.warn_if_copy(_rate(frozen, paper, rankings.get(str(paper.get("id")), {})))


@dataclass(frozen=True)
class Stopping:
    """The limits at which the judging of a newcomer stops."""

    rounds: int = 6
    target_sigma: float = 0.0
    """The σ that is small enough, on each judge's scale."""
    below: float = 50.0
    """A newcomer whose whole interval lies under this percentile is judged no further."""


@dataclass(eq=False)
class _Trial:
    """One newcomer before one judge. Its batches depend on its text and answers, and on no other newcomer."""

    paper: Entrant
    judge: FrozenJudge
    session: Session
    incumbents: Mapping[int, Entrant]
    """The incumbents that have an abstract, by their number in the judge's ratings."""
    tournament: str
    orderings: list[Record] = field(default_factory=list)
    encounters: list[Encounter] = field(default_factory=list)
    standing: Standing | None = None
    is_cut_short: bool = False

    def _batch(self, number: int, items: list[int]) -> Batch:
        shown = [
            self.paper if item == NEWCOMER else self.incumbents.get(item) or Entrant(self.judge.ids[item], "", "")
            for item in items
        ]
        # Two newcomers with one text share their questions, but each has orderings of its own.
        return Batch(fingerprint(self.tournament, self.paper.id), number, f"newcomer-{number}", "newcomer", shown)

    def logged(self, number: int) -> Record | None:
        """Return the logged ordering of a round, even if one of its incumbents has been withdrawn or corrected since."""
        if not (plan := self.session.journal.plan(f"{self.tournament} {number}")):
            return None
        batch, replay = self._batch(number, plan["batches"][0]), self.session.replay
        key = plan.get("question") or replay.key(batch.question())
        answer = replay.answer_by_key(key, partial(parse_ranking, count=len(batch.shown)))
        return ordering_of(self.session, batch, answer) if answer and not answer.error else None

    def _opponents(self, number: int) -> list[int]:
        """Return a round's papers in the order shown: as logged if all are still there, or else newly drawn."""
        plan = self.session.journal.plan(f"{self.tournament} {number}")
        if plan and all(item == NEWCOMER or item in self.incumbents for item in plan["batches"][0]):
            return list(plan["batches"][0])
        random = np.random.default_rng([int(self.tournament, 16), number])
        met = {item for encounter in self.encounters for item in encounter.ranking if item != NEWCOMER}
        absent = [] if len(self.incumbents) == len(self.judge.ids) else self._absent()
        chosen = opponents(self.judge.theta, self.standing and self.standing[:2], met, random, absent)
        return random.permutation([NEWCOMER, *chosen]).tolist()  # type: ignore[no-any-return]

    def _absent(self) -> list[int]:
        return [item for item in range(len(self.judge.ids)) if item not in self.incumbents]

    def question(self, number: int) -> Question:
        """Build a round's question for an estimate. The real question depends on the answers before it."""
        return self._batch(number, self._opponents(number)).question()

    def plan(self, number: int) -> Batch:
        """Choose a round's batch, and log it before it is sent."""
        items = self._opponents(number)
        batch, journal = self._batch(number, items), self.session.journal
        entry = {"type": "plan", "key": f"{self.tournament} {number}", "batches": [items]}
        entry["question"] = self.session.replay.key(batch.question())
        if journal.plan(f"{self.tournament} {number}") != entry:
            journal.add(entry)
        return batch

    def add(self, ordering: Record) -> None:
        self.orderings.append(ordering)
        if not has_failed(ordering):
            ranking = [self.judge.number_of.get(name, NEWCOMER) for name in ordering["ranking"]]
            self.encounters.append(Encounter(ranking, list(map(ordering["shown"].index, ordering["ranking"]))))
            self.standing = self.judge.estimate(self.encounters)

    def catch_up(self, stopping: Stopping, *, is_banded: bool) -> bool:
        """Take the next batches from the log for as long as it has them. Return whether another must be bought."""
        while len(self.orderings) < stopping.rounds:
            if self.standing and self.standing.sigma <= stopping.target_sigma:
                return False
            if not (ordering := self.logged(len(self.orderings))):
                # The percentiles of a band are not the field's.
                may_stop = self.standing and len(self.encounters) >= _MIN_ORDERINGS_TO_STOP and not is_banded
                is_weak = may_stop and self.standing and self.standing.percentile_ci[1] < stopping.below
                return not is_weak and not self.is_cut_short
            self.add(ordering)
        return False


def _require_same_judge(judge: FrozenJudge, session: Session) -> None:
    if judge.prompt != PROMPT:
        raise PsError(
            f"the frozen ratings of {judge.name} were made with another prompt ({judge.prompt or 'unrecorded'}, "
            f"not {PROMPT}). Rate the incumbents again with ps-judge, or give {arg('orderings')}."
        )
    for name, argument in (("server", "base_url"), ("reasoning", "reasoning")):
        theirs, ours = judge.setting.get(name), session.setting[name]
        if judge.setting and theirs != ours:
            raise PsError(
                f"the frozen ratings of {judge.name} were made with the {name} {theirs or 'left to the model'}, and not "
                f"{ours}, so nothing was sent. Give the same {arg(argument)}, or rate the incumbents again."
            )


class Newcomers:
    """A run that rates new papers by asking the frozen ratings' judges. `sessions` holds their sessions, by name."""

    def __init__(
        self,
        papers: Iterable[Record],
        frozen: Frozen,
        incumbents: Iterable[Record],
        sessions: Mapping[str, Session],
        stopping: Stopping = Stopping(),
        seed: int = 42,
    ) -> None:
        self._frozen, self._sessions, self._stopping = frozen, sessions, stopping
        judges = frozen.chosen(sessions)
        for judge in judges:
            _require_same_judge(judge, sessions[judge.name])
        wanted = {paper for judge in judges for paper in judge.ids}
        rated = [paper for paper in incumbents if str(paper.get("id")) in wanted]
        present = {paper.id: paper for paper in read_entrants(rated, "newcomer")[0]}
        shown = {
            judge.name: {at: present[name] for at, name in enumerate(judge.ids) if name in present} for judge in judges
        }
        if missing := wanted - present.keys():
            lack = f"{arg('papers')} has no abstract for {len(missing):,} of the incumbents, such as {min(missing)}"
            if any(2 * len(shown[judge.name]) < len(judge.ids) for judge in judges):
                raise PsError(f"{lack}. Give the papers that the ratings were made from.")
            log.warning(f"{lack}. They keep their ratings, and meet no newcomer")
        self._copies = _CopyDetector(frozen, rated)
        self._papers = list(
            map_records(with_summary, _refuse_incumbents(papers, frozen), "newcomer", isolate=needs_reading)
        )
        self._trials: dict[str, list[_Trial]] = defaultdict(list)
        for paper in (entrant(paper) for paper in self._papers if not has_failed(paper)):
            for judge in judges:
                name = fingerprint(frozen.sha256, judge.name, seed, paper.text)
                self._trials[paper.id].append(_Trial(paper, judge, sessions[judge.name], shown[judge.name], name))
        self._over_budget: OverBudgetError | None = None

    @property
    def orderings(self) -> list[Record]:
        return [ordering for trials in self._trials.values() for trial in trials for ordering in trial.orderings]

    def _encounters(self, paper: str) -> dict[str, list[Encounter]]:
        return {trial.judge.name: trial.encounters for trial in self._trials[paper]}

    def _unfinished(self, *, is_banded: bool) -> list[_Trial]:
        """List the trials that need another batch. A band's judge sees only the newcomers that the others put there."""
        return [
            trial
            for paper, trials in self._trials.items()
            for trial in trials
            if (trial.judge.name in self._frozen.bands) == is_banded
            and self._frozen.applies(trial.judge.name, self._encounters(paper))
            and trial.catch_up(self._stopping, is_banded=is_banded)
        ]

    def estimate(self) -> list[Record]:
        """Estimate, for each judge, the most that a run would send and cost."""
        trials = self._unfinished(is_banded=False) + self._unfinished(is_banded=True)
        estimates = []
        for name, session in self._sessions.items():
            missing = []
            for trial in (trial for trial in trials if trial.judge.name == name):
                if session.unanswered([question := trial.question(len(trial.orderings))]):
                    missing += [question] * (self._stopping.rounds - len(trial.orderings))
            cost = session.expected_cost(missing) if session.costs.are_known else None
            estimates.append(
                {"judge": name, "rounds": self._stopping.rounds, "calls": len(missing), "cost": cost}
                | {"log": str(session.journal.path)}
            )
        return estimates

    def _require_known_server(self) -> list[Record]:
        """Keep drafts from OpenRouter when the ratings name no server and may be a local model's. Return the estimate."""
        for name, session in self._sessions.items():
            if not self._frozen.judges[name].setting:
                if session.client.server == OPENROUTER_URL and not session.client.is_listed():
                    raise PsError(
                        f"OpenRouter does not list {name}, so nothing was sent. Give the ratings' {arg('base_url')}."
                    )
                log.warning(
                    f"the ratings do not say where {name} ran or how long it reasoned. Use the same as for them"
                )
        return self.estimate()

    def run(self) -> Iterator[Record]:
        """Ask the judges, and yield each newcomer with its rating, in the order given."""
        budget = next(iter(self._sessions.values())).budget
        budget.forecast = self._require_known_server
        for is_banded in (False, True):
            while active := self._unfinished(is_banded=is_banded):
                for name, session in self._sessions.items():
                    self._ask(session, [trial for trial in active if trial.judge.name == name])
        if self._over_budget:
            alert(f"{budget.flag} stopped the judging: {self._over_budget}. Raise it to go on from there.")
        for paper in self._papers:
            yield paper if has_failed(paper) else self._copies.warn_if_copy(self._result(paper, budget.flag))

    def _ask(self, session: Session, trials: list[_Trial]) -> None:
        if not self._over_budget:
            try:
                batches = [trial.plan(len(trial.orderings)) for trial in trials]
                for trial, ordering in zip(trials, judge_batches(session, batches, "newcomer"), strict=True):
                    trial.add(ordering)
                return
            except OverBudgetError as error:
                self._over_budget = error
        for trial in trials:
            trial.is_cut_short = True

    def _result(self, paper: Record, flag: str) -> Record:
        trials = self._trials[str(paper["id"])]
        failures = [failure_of(ordering) for trial in trials for ordering in trial.orderings if has_failed(ordering)]
        if not any(trial.encounters for trial in trials):
            unpaid = PaperError("over_budget", f"{flag} leaves nothing for this paper", "raise it")
            error = PaperError("judge_failed", failures[-1].cause, failures[-1].remedy) if failures else unpaid
            return fail(paper, "newcomer", error, stale=RATING_FIELDS)
        warnings = []
        if any(trial.is_cut_short and len(trial.orderings) < self._stopping.rounds for trial in trials):
            warnings.append(f"{flag} cut its judging short")
        if failures:
            warnings.append(f"{len(failures)} of its batches failed")
        result = _rate(self._frozen, paper, self._encounters(str(paper["id"])))
        costs = {
            trial.judge.name: [ordering["cost"] for ordering in trial.orderings if ordering["cost"] is not None]
            for trial in trials
        }
        if any(costs.values()):
            result["judging_cost"] = {judge: sum(paid) for judge, paid in costs.items() if paid}
        return with_warnings(result, warnings)
