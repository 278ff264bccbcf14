"""Ranking papers: asking judges, fusing them, and rating newcomers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Annotated

from ps_tools.api.chats import as_chats
from ps_tools.errors import ArgumentError, arg
from ps_tools.llm.chat import Chat
from ps_tools.options.declaring import Option, as_list, operand, refuse
from ps_tools.options.shared import Input, RatingMethod, Seed
from ps_tools.options.values import NOT_NEGATIVE, SHARE, YEAR, Numbers, Pairs, Paths, Range, count
from ps_tools.records.fields import Record
from ps_tools.records.inputs import (
    as_inputs,
    file_names,
    read_input,
    read_joined,
    read_labelled,
    read_papers,
    read_secondary,
)
from ps_tools.records.labels import Skipped
from ps_tools.records.results import gives_records
from ps_tools.records.spool import Spool
from ps_tools.records.writing import format_of, save_records

_SAVING = "Paying for fewer batches"
_MASS_SUBMISSION = "Mass submission"
_INCUMBENT_FIELDS = ("tldr", "text", "pdf", "source", "anonymized", "digests", "derived", "rules_version")


@gives_records
def judge(
    papers: Annotated[
        Input, operand("Papers with ids. The judge is sent their anonymized titles, abstracts and TL;DRs.")
    ],
    judge: Annotated[
        str | Chat | Sequence[str | Chat],
        Option(
            "The chat model that orders the papers, or a .gguf file. Several judges share one cap.",
            metavar="NAME",
            repeatable=True,
        ),
    ],
    *,
    rounds: Annotated[
        int | None,
        Option(
            "How many rounds to play. A random round shows every paper once. By default 4, or 21 of a cut's small ones.",
            count(1, 1000),
        ),
    ] = None,
    schedule: Annotated[
        str,
        Option(
            "Who meets whom: random; swiss, where like meets like; or cut:30, for the papers nearest that percentile.",
            metavar="NAME",
            group=_SAVING,
        ),
    ] = "random",
    stop_at: Annotated[
        float | None,
        Option(
            "Stop once a round leaves the order's Spearman correlation at least this, such as 0.99.",
            SHARE,
            metavar="RHO",
            group=_SAVING,
        ),
    ] = None,
    band: Annotated[
        Sequence[float] | None,
        Option(
            "Judge only the papers between these two percentiles of the ratings.",
            Numbers((Range(0, 100),) * 2, "LOW:HIGH", "20:60"),
            group=_SAVING,
        ),
    ] = None,
    ratings: Annotated[
        Input | None, Option("The ratings that the band refers to.", Paths.RECORDS, group=_SAVING)
    ] = None,
    year: Annotated[int | None, Option("Judge only the papers of this `year`.", YEAR, metavar="Y")] = None,
    seed: Seed = 42,
) -> Iterator[Record]:
    """Give one ordering for each batch of six papers. Every reply is logged, so a later call pays only for new papers."""
    from ps_tools.llm.session import open_sessions
    from ps_tools.ranking.core.schedules import Schedule
    from ps_tools.ranking.entrants import in_band, of_year, read_entrants
    from ps_tools.ranking.ledger import tournament_log
    from ps_tools.ranking.tournament import Rules, Tournament, play

    if (band is None) != (ratings is None):
        raise ArgumentError(f"{arg('band')} and {arg('ratings')} go together.")
    plan = Schedule.parse(schedule)
    chats = as_chats(*as_list(judge))
    if not chats:
        raise ArgumentError(f"{arg('judge')} names no model.")
    records = read_papers(papers) if year is None else of_year(read_papers(papers), year)
    if band is not None and ratings is not None:
        if band[0] >= band[1]:
            raise ArgumentError(
                f"{arg('band')} is {band!r}, and must be a lower and a higher percentile, such as (20, 60)."
            )
        records = in_band(records, read_secondary(ratings), *band)
    entrants, failed = read_entrants(records, "judge")
    if len(entrants) < 2 and (failed or not entrants):
        yield from failed
        return
    rules = Rules(rounds or plan.default_rounds, plan, stop_at, seed)
    chats = [replace(chat, log=chat.log or tournament_log(chat.name, seed, entrants)) for chat in chats]
    with open_sessions(chats, "judge") as sessions:
        tournaments = [Tournament(entrants, session, rules) for session in sessions.values()]
        yield from failed
        yield from (tournament.estimate() for tournament in tournaments) if chats[0].dry_run else play(tournaments)


@gives_records
def fuse(
    ratings: Annotated[Input, operand("Results of `fit_ratings`, of `score` as one more judge, or of `fuse` itself.")],
    *,
    papers: Annotated[
        Input | None,
        Option("Give these rows back, all of them, each with its rank.", Paths.RECORDS, repeatable=True),
    ] = None,
    score: Annotated[
        str | Sequence[str],
        Option(
            "Take this column of the papers, such as the reviewers' mean, as one more judge. Higher is better.",
            metavar="COLUMN",
            repeatable=True,
        ),
    ] = (),
    weight: Annotated[
        Mapping[str, float] | None,
        Option(
            "A judge's weight. By default 1, or 0.1 for a linear model's score. Give a weak judge less.",
            Pairs("JUDGE=W", NOT_NEGATIVE),
            repeatable=True,
        ),
    ] = None,
    by_precision: Annotated[
        bool, Option("Also weigh each rating by 1/σ², as is needed when a judge saw only some of the papers.")
    ] = False,
    mass_submission: Annotated[
        Input | None,
        Option(
            "Add a percentile penalty for authors with many submissions among these papers.",
            Paths.RECORDS,
            repeatable=True,
            group=_MASS_SUBMISSION,
        ),
    ] = None,
    free_submissions: Annotated[
        int, Option("How many submissions carry no penalty.", count(), group=_MASS_SUBMISSION)
    ] = 5,
    strength: Annotated[
        float,
        Option("The largest penalty, in percentile points.", Range(0, 100), metavar="POINTS", group=_MASS_SUBMISSION),
    ] = 10.0,
) -> Iterable[Record]:
    """Give one rating for each paper from several judges', best first, with an uncertainty that includes their disagreement."""
    from ps_tools.ranking.fuse import adjust_for_mass_submission, fuse_ratings
    from ps_tools.ranking.ranked_papers import column_ratings, ranked_papers, with_papers_ids

    records = read_labelled(ratings, None, papers=False)
    if papers is None:
        refuse(arg("papers"), score=as_list(score) or None)
    else:
        inputs = (read_input(part, papers=False, lenient_columns=True) for part in as_inputs(papers))
        rows = Spool(chain.from_iterable(inputs))
        records = chain(with_papers_ids(records, rows), *(column_ratings(rows, name) for name in as_list(score)))
    skipped = Skipped()
    fused: Iterable[Record] = fuse_ratings(records, weight, by_precision=by_precision, skipped=skipped)
    skipped.report()
    if mass_submission is not None:
        fused = adjust_for_mass_submission(fused, read_secondary(mass_submission), free_submissions, strength)
    return fused if papers is None else ranked_papers(fused, rows)


@gives_records
def rate_newcomers(
    newcomers: Annotated[
        Input, operand("The new papers. With `orderings`, an empty list stands for every newcomer in them.")
    ],
    ratings: Annotated[
        Input,
        Option("The saved file of the frozen ratings, fitted or fused. Its checksum names the scale.", Paths.RECORDS),
    ],
    *,
    papers: Annotated[
        Input | None,
        Option("The incumbents' titles and abstracts, to ask the judges with.", Paths.RECORDS, repeatable=True),
    ] = None,
    orderings: Annotated[
        Input | None,
        Option(
            "Rate from these orderings, offline. With no other input, every newcomer in them is rated.", Paths.RECORDS
        ),
    ] = None,
    judge: Annotated[
        str | Chat | Sequence[str | Chat],
        Option("Ask only this judge. By default, all the judges of the ratings.", metavar="NAME", repeatable=True),
    ] = (),
    rounds: Annotated[int, Option("The most batches for each newcomer and judge.", count(1, 1000), group=_SAVING)] = 6,
    target_sigma: Annotated[
        float | None, Option("Stop once σ on a judge's own scale is this small.", NOT_NEGATIVE, group=_SAVING)
    ] = None,
    stop_below: Annotated[
        float,
        Option(
            "Stop once the whole interval lies under this percentile. With 0, never.",
            Range(0, 100),
            metavar="P",
            group=_SAVING,
        ),
    ] = 50.0,
    method: RatingMethod = "sample",
    save_orderings: Annotated[
        str | Path | None,
        Option("Also write the judges' orderings here, to rate from them again later.", Paths.NEW_FILE),
    ] = None,
    seed: Seed = 42,
) -> Iterator[Record]:
    """Add to each new paper its rating against frozen ratings, which do not move.

    A `Chat` with no model, given as `judge`, sets the server, the log and the cap for all the judges.
    """
    from ps_tools.llm.session import open_sessions
    from ps_tools.ranking.frozen import Frozen
    from ps_tools.ranking.newcomers import Newcomers, Stopping, rate_from_orderings

    if (papers is None) == (orderings is None):
        raise ArgumentError(f"give {arg('ratings')} with either {arg('papers')} or {arg('orderings')}.")
    if len(files := file_names(ratings)) != 1:
        raise ArgumentError(
            f"{arg('ratings')} must be one file, since frozen ratings are known by their checksum. Save them first."
        )
    frozen = Frozen.load(Path(files[0]), method)
    chats = as_chats(*as_list(judge)) or [Chat()]
    named = {chat.name: chat for chat in chats if chat.model}
    if orderings is not None:
        refuse(arg("papers"), save_orderings=save_orderings)
        skipped = Skipped()
        yield from rate_from_orderings(read_papers(newcomers), frozen, read_secondary(orderings), list(named), skipped)
        skipped.report()
    elif papers is not None:
        if save_orderings:
            format_of(Path(save_orderings))
        chats = [
            replace(chat, reasoning=chat.reasoning or frozen_judge.setting.get("reasoning"))
            for frozen_judge in frozen.chosen(named)
            for chat in [named.get(frozen_judge.name) or replace(chats[0], model=frozen_judge.name)]
        ]
        stopping = Stopping(rounds, target_sigma or 0, stop_below)
        with open_sessions(chats, f"newcomers-{frozen.sha256[:16]}") as sessions:
            incumbents = read_joined(papers, ("title", "abstract"), _INCUMBENT_FIELDS).by_id.values()
            trials = Newcomers(read_papers(newcomers), frozen, incumbents, sessions, stopping, seed)
            results = trials.estimate() if chats[0].dry_run else list(trials.run())
            if save_orderings and not chats[0].dry_run:
                save_records(trials.orderings, Path(save_orderings))
            yield from results
