"""Ranking papers: asking judges, fusing them, and rating newcomers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ps_tools.api.chatting import as_chats
from ps_tools.arguments import Range, refuse, require
from ps_tools.errors import ArgumentError
from ps_tools.llm.chat import Chat
from ps_tools.records.fields import Record
from ps_tools.records.inputs import Input, file_names, read_joined, read_labelled, read_papers, read_side
from ps_tools.records.labels import Skipped
from ps_tools.records.results import gives_records
from ps_tools.records.writing import format_of, save_records

_OF_AN_INCUMBENT = ("tldr", "text", "pdf", "source", "anonymized", "digests", "derived", "rules_version")


def several_judges(judge: str | Chat | Sequence[str | Chat]) -> list[str | Chat]:
    return list(judge) if isinstance(judge, list | tuple) else [judge]  # type: ignore[list-item]


@gives_records
def judge(
    papers: Input,
    judge: str | Chat | Sequence[str | Chat],
    *,
    rounds: int | None = None,
    schedule: str = "random",
    stop_at: float | None = None,
    band: Sequence[float] | None = None,
    ratings: Input | None = None,
    year: int | None = None,
    seed: int = 42,
) -> Iterator[Record]:
    """One ordering for each batch of six papers. Every reply is logged, so a later call pays only for new papers.

    Args:
        papers: Papers with ids. The judge is sent their anonymized titles, abstracts and TL;DRs.
        judge: The chat model that orders them, or several, which share one cap.
        rounds: A random round shows every paper once. By default 4, or 21 of a cut's small ones.
        schedule: random; swiss, where like meets like; or cut:30, for the papers nearest that percentile.
        stop_at: Stop once a round leaves the order's Spearman correlation at least this, such as 0.99.
        band: Judge only the papers between these two percentiles of `ratings`.
        ratings: The ratings that `band` refers to.
        year: Judge only the papers of this `year`.
        seed: Decides the batches.
    """
    from ps_tools.llm.session import open_sessions
    from ps_tools.ranking.core.schedules import Schedule
    from ps_tools.ranking.entrants import in_band, of_year, read_entrants
    from ps_tools.ranking.ledger import tournament_log
    from ps_tools.ranking.tournament import Rules, Tournament, play

    if (band is None) != (ratings is None):
        raise ArgumentError("`band=` and `ratings=` go together.")
    plan = Schedule.parse(schedule)
    chats = as_chats(*several_judges(judge))
    if not chats:
        raise ArgumentError("`judge=` names no model.")
    records = read_papers(papers) if year is None else of_year(read_papers(papers), year)
    if band is not None and ratings is not None:
        if not isinstance(band, list | tuple) or len(band) != 2 or not 0 <= band[0] < band[1] <= 100:
            raise ArgumentError(f"`band=` is {band!r}, and must be a lower and a higher percentile, such as (20, 60).")
        records = in_band(records, read_side(ratings), *band)
    entrants, failed = read_entrants(records, "judge")
    if len(entrants) < 2 and (failed or not entrants):
        yield from failed
        return
    rules = Rules(rounds or plan.default_rounds, plan, stop_at, seed)
    chats = [replace(chat, log=chat.log or tournament_log(chat.name, seed, entrants)) for chat in chats]
    with open_sessions(chats, "judge") as sessions:
        tournaments = [Tournament(entrants, session, rules) for session in sessions.values()]
        yield from failed
        yield from (each.estimate() for each in tournaments) if chats[0].dry_run else play(tournaments)


@gives_records
def fuse(
    ratings: Input,
    *,
    weight: Mapping[str, float] | None = None,
    by_precision: bool = False,
    mass_submission: Input | None = None,
    free_submissions: int = 5,
    strength: float = 10.0,
) -> Iterable[Record]:
    """One rating for each paper from several judges', best first, with an uncertainty that includes their disagreement.

    Args:
        ratings: Results of `fit_ratings`, of `score` as one more judge, or of `fuse` itself.
        weight: By judge. By default 1, or 0.1 for a linear model's score. A weak judge drags a strong one down, so give it less.
        by_precision: Also weigh each rating by 1/σ², as a cascade needs.
        mass_submission: Add a percentile penalty for authors with many submissions among these papers.
        free_submissions: Submissions that carry no penalty.
        strength: The largest penalty, in percentile points.
    """
    from ps_tools.ranking.fuse import adjust_for_mass_submission, fuse_ratings

    if weight is not None and not isinstance(weight, Mapping):
        raise ArgumentError(f"`weight=` is {weight!r}, and must be a dict from judges' names to numbers.")
    for value in (weight or {}).values():
        require("weight", value, Range(0))
    skipped = Skipped()
    fused = fuse_ratings(read_labelled(ratings, None, papers=False), weight, by_precision=by_precision, skipped=skipped)
    skipped.report()
    if mass_submission is None:
        return fused
    return adjust_for_mass_submission(fused, read_side(mass_submission), free_submissions, strength)


@gives_records
def rate_newcomers(
    newcomers: Input,
    ratings: Input,
    *,
    papers: Input | None = None,
    orderings: Input | None = None,
    judge: str | Chat | Sequence[str | Chat] = (),
    rounds: int = 6,
    target_sigma: float | None = None,
    stop_below: float = 50.0,
    method: str = "sample",
    save_orderings: str | Path | None = None,
    seed: int = 42,
) -> Iterator[Record]:
    """Each new paper with its rating against frozen ratings, which do not move.

    Args:
        newcomers: The new papers. With `orderings`, an empty list stands for every newcomer in them.
        ratings: The saved file of a result of `fit_ratings` or `fuse`. Its checksum names the scale.
        papers: The incumbents' titles and abstracts, to ask the judges with.
        orderings: Rate from these in the place of asking, offline.
        judge: By default, all the judges of `ratings`. A `Chat` with no model gives the terms for all of those.
        rounds: The most batches for a newcomer and judge.
        target_sigma: Stop once σ on a judge's own scale is this small.
        stop_below: Stop once the whole interval lies under this percentile. With 0, never.
        method: sample, for the whole posterior on a grid; or laplace, the protocol's own approximation.
        save_orderings: A file for the judges' orderings, which `orderings` reads back.
        seed: Decides the opponents.
    """
    from ps_tools.llm.session import open_sessions
    from ps_tools.ranking.frozen import Frozen
    from ps_tools.ranking.newcomers import Newcomers, Stopping, rate_from_orderings
    from ps_tools.ranking.ratings import METHODS

    require("method", method, METHODS)
    if (papers is None) == (orderings is None):
        raise ArgumentError("give `ratings=` with either `papers=` or `orderings=`.")
    if len(files := file_names(ratings)) != 1:
        raise ArgumentError(
            "`ratings=` must be one file, since frozen ratings are known by their checksum. Save them first."
        )
    frozen = Frozen.load(Path(files[0]), method)
    chats = as_chats(*several_judges(judge)) or [Chat()]
    named = {chat.name: chat for chat in chats if chat.model}
    if orderings is not None:
        refuse("`papers=`", save_orderings=save_orderings)
        skipped = Skipped()
        yield from rate_from_orderings(read_papers(newcomers), frozen, read_side(orderings), list(named), skipped)
        skipped.report()
    elif papers is not None:
        if save_orderings:
            format_of(Path(save_orderings))
        chats = [
            replace(chat, reasoning=chat.reasoning or own.setting.get("reasoning"))
            for own in frozen.chosen(named)
            for chat in [named.get(own.name) or replace(chats[0], model=own.name)]
        ]
        stopping = Stopping(rounds, target_sigma or 0, stop_below)
        with open_sessions(chats, f"newcomers-{frozen.sha256[:16]}") as sessions:
            incumbents = read_joined(papers, ("title", "abstract"), _OF_AN_INCUMBENT).by_id.values()
            trials = Newcomers(read_papers(newcomers), frozen, incumbents, sessions, stopping, seed)
            results = trials.estimate() if chats[0].dry_run else list(trials.run())
            if save_orderings and not chats[0].dry_run:
                save_records(trials.orderings, Path(save_orderings))
            yield from results
