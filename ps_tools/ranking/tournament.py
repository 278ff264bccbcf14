"""Run rounds of batches before a judge, as ps-judge does."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, zip_longest

import numpy as np

from ps_tools.errors import PaperError, PsError, arg
from ps_tools.llm.budget import OverBudgetError
from ps_tools.llm.session import Session
from ps_tools.progress import log
from ps_tools.ranking.batches import judge_batches
from ps_tools.ranking.core.plackett_luce import Orderings, find_mode
from ps_tools.ranking.core.posterior import percentiles
from ps_tools.ranking.core.prior import MEDIAN_SD
from ps_tools.ranking.core.sampling import rough_standing
from ps_tools.ranking.core.schedules import Batches, Schedule, joining_round, random_round
from ps_tools.ranking.ledger import Ledger, Round
from ps_tools.ranking.rubric import Entrant
from ps_tools.records.fields import Record, fail, without
from ps_tools.stats import Floats

_MIN_ROUNDS_TO_STOP = 3
_FULL_ROUND_SHARE = 0.9  # of the papers, which leaves room for failed batches


@dataclass(frozen=True)
class Rules:
    """A tournament's number of rounds, schedule and early stop."""

    rounds: int
    schedule: Schedule = Schedule()  # noqa: RUF009
    stop_at: float | None = None
    """Stop once the order's Spearman correlation with that of a round earlier reaches this."""
    seed: int = 42


def play(tournaments: Sequence["Tournament"]) -> Iterator[Record]:
    """Yield several judges' orderings, a round at a time, so that a cap leaves none of them far behind."""
    tournaments[0].session.budget.forecast = lambda: [tournament.estimate() for tournament in tournaments]
    for rounds in zip_longest(*(tournament.rounds() for tournament in tournaments), fillvalue=[]):
        yield from chain.from_iterable(rounds)


class Tournament:
    """One judge's rounds over a field of papers, resumed from the session's log."""

    def __init__(self, papers: Sequence[Entrant], session: Session, rules: Rules) -> None:
        if len(papers) < 2:
            raise PsError(f"a tournament needs at least two papers with an abstract, and has {len(papers)}.")
        self.session = session
        self._papers, self._rules = papers, rules
        self._ledger = Ledger(session, papers, rules.seed)
        self._is_over = False

    def _logged_round(self, number: int) -> Round:
        """Read a round from the log. A paid random round stands in for an adaptive one that is not planned yet."""
        kind = self._rules.schedule.in_round(number)
        if not self._ledger.has(number, kind) and self._ledger.has(number, "random"):
            paid = self._ledger.round(number, "random")
            if not self.session.unanswered([batch.question() for batch in paid.batches]):
                return paid
        return self._ledger.round(number, kind)

    def _new_groups(self, logged: Round, standing: Callable[[], tuple[Floats, Floats]]) -> Batches:
        """Deal the papers that the logged batches leave waiting into new batches."""
        size, number, seed = len(self._papers), logged.number, self._rules.seed
        late = logged.waiting if len(logged.waiting) < size else []
        if not logged.waiting:
            return []
        if logged.schedule.startswith("cut") or (logged.schedule == "swiss" and not late):
            return self._rules.schedule.adaptive_round(*standing(), number, seed, late)
        if late:
            return joining_round(late, sorted(set(range(size)) - set(late)), number, seed)
        return random_round(size, number, seed)

    def estimate(self) -> Record:
        """Estimate what a run would send and cost, without sending anything."""
        session, size = self.session, len(self._papers)
        shrunk, fitting, dollars = 0, 0, 0.0
        for number in range(0 if self._is_over else self._rules.rounds):
            logged = self._logged_round(number)
            # An adaptive round that is not planned yet costs what any other of its size does.
            groups = self._new_groups(logged, lambda: (np.zeros(size), np.ones(size)))
            questions = [batch.question() for batch in logged.batches + self._ledger.batches_of(logged, groups)]
            missing = [question for question in questions if not session.plan(question)]
            shrunk += len(logged.shrunk)
            if fitting == number and (not missing or session.budget.has_room(dollars + session.room_needed(missing))):
                fitting += 1
            dollars += session.expected_cost(missing)
        estimate = without(session.estimate(), ["model"])
        estimate["logged_calls"] += shrunk
        session.expected_calls = estimate["calls"] + estimate["logged_calls"]
        return {
            "judge": session.name,
            "papers": size,
            "rounds": self._rules.rounds,
            "rounds_within_cap": fitting,
        } | estimate

    def _standing(self, orderings: Sequence[Record]) -> tuple[Floats, Floats]:
        """Estimate each paper's strength and σ from the orderings so far, to plan an adaptive round."""
        if not orderings:
            raise PsError("every batch of the random rounds failed, so there is nothing to plan from.")
        places = [ordering.get("positions") or range(len(ordering["shown"])) for ordering in orderings]
        positions = [
            [seats[ordering["shown"].index(name)] for name in ordering["ranking"]]
            for ordering, seats in zip(orderings, places, strict=True)
        ]
        return rough_standing(Orderings(len(self._papers), self._rankings(orderings), positions), self._rules.seed)

    def _rankings(self, orderings: Sequence[Record]) -> Batches:
        number_of = {paper.id: index for index, paper in enumerate(self._papers)}
        return [[number_of[name] for name in ordering["ranking"]] for ordering in orderings]

    def rounds(self) -> Iterator[list[Record]]:
        """Yield the orderings, a whole round at a time. If the cap ends them early, the last is an error that says so."""
        rules, stability = self._rules, _Stability(len(self._papers))
        done: list[Record] = []
        for number in range(rules.rounds):
            logged = self._logged_round(number)
            if groups := self._new_groups(logged, partial(self._standing, done)):
                logged.batches += self._ledger.record(logged, groups)
            try:
                orderings = [*judge_batches(self.session, logged.batches, "judge"), *logged.shrunk]
            except OverBudgetError as error:
                flag = self.session.budget.flag
                cut = f"{flag} allows {number} of the {rules.rounds} rounds: {error}. Raise it to go on from there"
                if not number:
                    raise PsError(f"{cut}.") from None
                unfinished = {"judge": self.session.client.model, "round": number}
                yield [fail(unfinished, "judge", PaperError("over_budget", f"{cut}, or give {arg('rounds', number)}"))]
                break
            yield orderings
            done += [ordering for ordering in orderings if "ranking" in ordering]
            if rules.stop_at and done and number + 1 < rules.rounds:
                agreement = stability.update(self._rankings(done))
                if number + 1 >= _MIN_ROUNDS_TO_STOP and agreement >= rules.stop_at:
                    log.info(
                        f"stopped after {number + 1} rounds: the order now agrees with the last at {agreement:.3f}"
                    )
                    break
        self._is_over = True


class _Stability:
    """A measure of how much the overall order still changes.

    It compares orders a full round apart, since a small round hardly moves anything.
    """

    def __init__(self, size: int) -> None:
        self._size, self._appearances = size, 0
        self._ranks: Floats | None = None

    def update(self, rankings: Batches) -> float:
        """Return the Spearman correlation with the order a full round earlier, or -1 if there is none yet."""
        appearances = sum(map(len, rankings))
        if appearances - self._appearances < _FULL_ROUND_SHARE * self._size:
            return -1
        theta = find_mode(Orderings(self._size, rankings), MEDIAN_SD).parameters
        earlier, self._ranks, self._appearances = self._ranks, percentiles(theta, theta), appearances
        if earlier is None or not earlier.std() or not self._ranks.std():
            return -1
        return float(np.corrcoef(earlier, self._ranks)[0, 1])
