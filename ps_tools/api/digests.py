"""The function of ps-digest, which rates each day's new arXiv papers against a frozen field of incumbents."""

import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated

from ps_tools.api import ranking
from ps_tools.api.chats import as_chats
from ps_tools.errors import ArgumentError, PsError, arg
from ps_tools.llm.chat import Chat
from ps_tools.options.declaring import Option, as_list
from ps_tools.options.shared import MirrorUrl, Retriever, Seed
from ps_tools.options.values import Paths, count
from ps_tools.progress import alert, log
from ps_tools.records.fields import RANK_FIELDS, Record, has_failed, lookup, without
from ps_tools.records.inputs import read_input
from ps_tools.records.results import gives_records
from ps_tools.records.writing import save_records

if TYPE_CHECKING:
    from ps_tools.digests.folder import Folder, State
    from ps_tools.digests.interests import Interests

_DAYS_BACK = (7, 28, 112)
_MIN_INCUMBENTS = 12
_NEWCOMER_ROUNDS = 6
_MAX_TRIES = 3
_COST_SAFETY_FACTOR = 1.05


@gives_records
def digest(
    categories: Annotated[
        str | Iterable[str],
        Option("An arXiv category, such as cs.LG.", metavar="C", repeatable=True, flags=["--category"]),
    ],
    judge: Annotated[
        str | Chat | Sequence[str | Chat],
        Option("The chat model that orders the papers.", metavar="NAME", repeatable=True),
    ],
    out_dir: Annotated[str | Path, Option("The digest's folder. Its pages are in `site`.", Paths.NEW_FOLDER)],
    *,
    interests: Annotated[
        str | Path | Sequence[str | Path],
        Option(
            "What you want to read: a sentence, a text file with one on each line, or a file of example papers.",
            metavar="TEXT|FILE",
            repeatable=True,
        ),
    ] = (),
    retriever: Retriever = "bm25",
    per_day: Annotated[int, Option("With interests, how many of each day's papers are judged.", count())] = 40,
    incumbents: Annotated[int, Option("The size of the field that the first run freezes.", count(12, 100_000))] = 120,
    top: Annotated[int, Option("How many papers a digest shows.", count())] = 10,
    arxiv_url: MirrorUrl = None,
    seed: Seed = 42,
) -> Iterator[Record]:
    """Rate what arXiv has announced since the last call, write the digest, and give its papers, best first.

    The first call freezes a field of recent papers, and gives the best of those. A cap applies to each call.
    """
    from ps_tools.digests.folder import Folder
    from ps_tools.digests.interests import Interests, queries_of
    from ps_tools.digests.pages import write_digest
    from ps_tools.llm.budget import DEFAULT_CAP
    from ps_tools.sources.arxiv import category_names

    names = category_names(categories)
    chats = as_chats(*as_list(judge))
    if not chats or chats[0].log:
        raise ArgumentError(
            f"a digest keeps its own logs, so {arg('log')} is not for it."
            if chats
            else f"{arg('judge')} names no model."
        )
    caps = [cap for cap in (chats[0].max_cost, chats[0].max_run_cost) if cap is not None]
    chats = [replace(chat, max_cost=None, max_run_cost=min(caps, default=DEFAULT_CAP)) for chat in chats]
    queries = queries_of(as_list(interests))
    folder = Folder(Path(out_dir).expanduser())
    run = _Run(folder, chats, Interests(queries, retriever, per_day), arxiv_url, seed)
    with nullcontext() if chats[0].dry_run else folder.locked():
        state = folder.load(names) or run.first_state(names, incumbents)
        papers = run.next_issue(state) if folder.issues else run.first_issue(state)
        if chats[0].dry_run:
            yield from papers
            return
        status = f"Checked on {datetime.now(UTC):%Y-%m-%d}" + ("." if papers or state.waiting else ": no new papers.")
        if state.waiting:
            status += f" Papers that wait for the next run, for lack of money or of an answer: {len(state.waiting):,}."
        (alert if state.waiting else log.info)(
            f"{status} The digest is {write_digest(folder, names, top, status, seed)}"
        )
    yield from (paper for paper in papers[:top] if "rank" in paper)


def _is_left_out(paper: Record) -> bool:
    """Return whether no judge is to see an announced paper: it is outside the interests, or was withdrawn."""
    return bool(paper.get("passed_over")) or has_failed(paper)


@dataclass(frozen=True)
class _Run:
    folder: "Folder"
    chats: list[Chat]
    interests: "Interests"
    arxiv_url: str | None
    seed: int

    def _judges(self, dry_run: bool = False) -> list[Chat]:
        return [replace(chat, log=self.folder.log, dry_run=dry_run or chat.dry_run) for chat in self.chats]

    def first_state(self, categories: list[str], size: int) -> "State":
        """Choose the field of incumbents from recent papers.

        It is a random sample, whatever the interests, so that a percentile is one within the category.
        """
        from ps_tools.digests.folder import State
        from ps_tools.sources.arxiv import Bookmark, announced

        for days in _DAYS_BACK:
            since = datetime.now(UTC).date() - timedelta(days)
            papers, bookmark = announced(Bookmark(categories, since.isoformat()), self.arxiv_url)
            papers = [paper for paper in papers if not has_failed(paper)]
            if 2 * len(papers) >= size:
                break
        if len(papers) < _MIN_INCUMBENTS:
            raise PsError(
                f"arXiv announced {len(papers)} papers in {days} days, too few for a field. Check the category."
            )
        state = State(bookmark, random.Random(self.seed).sample(papers, min(size, len(papers))), [])
        if not self.chats[0].dry_run:
            self.folder.save(state)
        return state

    def first_issue(self, state: "State") -> list[Record]:
        """Judge the incumbents, freeze their ratings, and publish them as the first issue."""
        from ps_tools.ranking.ratings import fit_ratings

        orderings = list(ranking.judge(state.incumbents, self._judges(), seed=self.seed))
        if self.chats[0].dry_run:
            return orderings
        failures = [ordering["error"] for ordering in orderings if has_failed(ordering) and "round" in ordering]
        # A field is frozen for good, so it waits for what another run can mend.
        if stop := next((error for error in failures if error["code"] in ("over_budget", "unavailable")), None):
            raise PsError(f"the field is not frozen yet: {stop['message']}.")
        ratings = list(ranking.fuse(fit_ratings(orderings, seed=self.seed)))
        save_records(state.incumbents, self.folder.incumbents)
        save_records([ordering for ordering in orderings if "shown" in ordering], self.folder.orderings)
        save_records(ratings, self.folder.ratings)
        by_id = {paper["id"]: paper for paper in self.interests.with_relevance(state.incumbents)}
        state.incumbents = []
        return self._publish(
            state, [without(rating, RANK_FIELDS) | by_id[rating["id"]] for rating in ratings], is_field=True
        )

    def next_issue(self, state: "State") -> list[Record]:
        """Rate the waiting and newly announced papers that the cap covers, and publish them as an issue."""
        from ps_tools.sources.arxiv import announced

        new, state.bookmark = announced(state.bookmark, self.arxiv_url)
        state.waiting += self.interests.marked(new, list(read_input(self.folder.incumbents)))
        wanted = [paper for paper in state.waiting if not _is_left_out(paper)]
        if self.chats[0].dry_run:
            return self._rate(wanted)
        self.folder.save(state)
        done = [paper for paper in state.waiting if _is_left_out(paper)]
        chosen = wanted[: self._affordable_count(wanted)]
        for paper, result in zip(chosen, self._rate(chosen), strict=True):
            code = lookup(result, "error.code")
            paper["tries"] = paper.get("tries", 0) + (code == "judge_failed")
            if code != "over_budget" and (code != "judge_failed" or paper["tries"] >= _MAX_TRIES):
                # The judges saw it anonymized, and the reader gets it as it was published.
                done.append(without(result, ["tries"]) | {name: paper[name] for name in ("title", "abstract")})
        if wanted and len(done) + len(wanted) == len(state.waiting):
            self.folder.save(state)
            raise PsError(
                f"none of {len(wanted):,} new papers was rated. Check the judges, or raise {arg('max_run_cost')}."
            )
        return self._publish(state, done, is_field=False) if done else []

    def _rate(self, papers: list[Record], dry_run: bool = False) -> list[Record]:
        folder, judges = self.folder, self._judges(dry_run)
        if not papers:
            return []
        return list(
            ranking.rate_newcomers(
                papers, folder.ratings, papers=folder.incumbents, judge=judges, rounds=_NEWCOMER_ROUNDS, seed=self.seed
            )
        )

    def _affordable_count(self, papers: list[Record]) -> int:
        """Return how many of the papers the cap covers in full.

        The rest wait, so a backlog cannot stop a digest for good.
        """
        costs = [record["cost"] for record in read_input(self.folder.orderings) if record.get("cost") is not None]
        # The field's replies show what reasoning costs, which a price list cannot.
        by_field = fmean(costs) * _NEWCOMER_ROUNDS * len(self.chats) * len(papers) if costs else 0
        by_price = sum(record.get("cost") or 0 for record in self._rate(papers, dry_run=True))
        cap, cost = self.chats[0].max_run_cost or 0, _COST_SAFETY_FACTOR * max(by_field, by_price)
        return len(papers) if cost <= cap else int(len(papers) * cap / cost)

    def _publish(self, state: "State", papers: list[Record], is_field: bool) -> list[Record]:
        from ps_tools.digests.interests import in_reading_order

        rated = in_reading_order([paper for paper in papers if "theta" in paper])
        summary = {
            "time": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
            "is_field": is_field,
            "announced": len(papers),
            "rated": len(rated),
            "failed": sum(map(has_failed, papers)),
        }
        papers = rated + [paper for paper in papers if "theta" not in paper]
        self.folder.add_issue(papers, summary)
        done = {paper["id"] for paper in papers}
        state.waiting = [paper for paper in state.waiting if paper["id"] not in done]
        self.folder.save(state)
        return papers
