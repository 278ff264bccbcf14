"""The functions of ps-review and ps-revise."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from ps_tools.api.chats import as_chats, log_name, results_or_estimate, worker_for
from ps_tools.api.scoring import as_scorer
from ps_tools.errors import ArgumentError, PsError, arg
from ps_tools.llm.chat import Chat
from ps_tools.options.declaring import Call, Option, as_list, as_names, operand, refuse
from ps_tools.options.shared import LOCAL_MODEL, BaseRate, Device, Input, Jobs, MaxTokens, Papers, Timeout, View
from ps_tools.options.values import INNER_SHARE, Choice, Paths, count
from ps_tools.progress import log
from ps_tools.records.fields import Record, lookup
from ps_tools.records.inputs import file_names, read_papers, read_secondary
from ps_tools.records.reporting import log_new_problems
from ps_tools.records.results import adds_to_records, gives_records

if TYPE_CHECKING:
    from ps_tools.models.scorer import Scorer

_PRIOR = "The chance that the reviewer is told"
_GRADING = "Measuring reviews"


@adds_to_records
def review(
    papers: Papers,
    reviewer: Annotated[
        str | Chat | Sequence[str | Chat] | None,
        Option(
            "The chat model that reviews, or a .gguf file. The points of several are compared.",
            metavar="NAME",
            repeatable=True,
        ),
    ] = None,
    *,
    venue: Annotated[
        str | Path | None,
        Option("The venue that the paper is for: any name, or a .toml file of its rules.", metavar="NAME"),
    ] = None,
    ask: Annotated[
        str | Sequence[str], Option("A question of your own for the reviewer.", metavar="QUESTION", repeatable=True)
    ] = (),
    previous: Annotated[
        Input | None,
        Option(
            "An earlier review, as a .md file or records. Each of its points is marked resolved or still open.",
            Paths.FILE,
        ),
    ] = None,
    protocol: Annotated[
        str,
        Option(
            "paper is the PaperScorer paper's form, for comparing arms: the main text alone, and always a prior.",
            Choice("author", "paper"),
            group=_GRADING,
        ),
    ] = "author",
    model: Annotated[
        "str | Path | Scorer | None",
        Option(
            "A local model whose chance of acceptance the reviewer is told. By default, any score that the record has.",
            metavar="NAME",
            group=_PRIOR,
        ),
    ] = None,
    base_rate: Annotated[
        float | None,
        Option(
            "The venue's acceptance rate, for that chance. With no other score, the built-in model gives one.",
            INNER_SHARE,
            group=_PRIOR,
        ),
    ] = None,
    no_prior: Annotated[bool, Option("Tell the reviewer no chance, whatever the record has.", group=_PRIOR)] = False,
    grade: Annotated[bool, Option("Grade each review against the record's `human_reviews`.", group=_GRADING)] = False,
    grader: Annotated[
        str | Chat | None,
        Option(
            "Grade with this chat model, and not with the reviewer. With no reviewer, it grades existing reviews.",
            metavar="NAME",
            group=_GRADING,
        ),
    ] = None,
    view: View = None,
    max_tokens: MaxTokens = None,
    jobs: Jobs = None,
    timeout: Timeout = None,
) -> Iterator[Record]:
    """Add to each paper a `review` by a chat model, and in `review_notes` its points, each with a place and a fix."""
    from ps_tools.llm.session import open_sessions
    from ps_tools.models.calibration import calibrate_records
    from ps_tools.models.scoring import score_records
    from ps_tools.reviews.reviewing import USUAL_REPLY_TOKENS, Reviewing, review_records

    if not reviewer and not grader:
        raise ArgumentError(f"give {arg('reviewer')}, or {arg('grader')} for reviews that are written.")
    if not reviewer or no_prior:
        refuse("a review that is written with a prior", model=model, base_rate=base_rate)
    reviewers = as_list(reviewer or ())
    if protocol == "paper" or not reviewer:
        refuse(
            f"a review with {arg('protocol', 'author')}",
            venue=venue,
            ask=ask or None,
            previous=previous,
            reviewer=reviewers[1:] or None,
        )
    grader = grader or (reviewers[0] if grade else None)
    chats = as_chats(*reviewers, *filter(None, [grader]))
    if len({chat.name for chat in chats[: len(reviewers)]}) < len(reviewers):
        raise ArgumentError(f"{arg('reviewer')} names a model twice, and it would write the same review. Name others.")
    if reviewer and grader and chats[0].name == chats[-1].name:
        log.warning(f"the reviewer grades itself, and may be kind. Name another model with {arg('grader')}.")
    records, earlier = read_papers(papers), _earlier_reviews(previous)
    if str(venue).lower().endswith(".toml"):
        from ps_tools.papers.preflight.venues import load_venue

        venue = load_venue(str(venue)).title
    if model:
        scorer = as_scorer(model)
        if not scorer.card.calibration.is_fitted:
            log.warning(f"{scorer.card.name} has no calibration, so the prior applies the base rate only.")
        scored = score_records(records, scorer, jobs=jobs, timeout=timeout)
        records = calibrate_records(scored, [card.calibration for card in scorer.cards], base_rate)
        base_rate = None
    # Adding a grader must find the reviews that are already paid for, so it is no part of the log's name.
    writer = chats[0].name
    if not reviewer:
        # And grading alone must find the grades that were bought together with those reviews.
        records = chain(first := list(islice(records, 1)), records)
        if first and lookup(first[0], "review_notes.reviewer"):
            writer = lookup(first[0], "review_notes.reviewer")
            no_prior = not any(
                lookup(first[0], f"review_notes.{name}") for name in ("prior", "prior_withheld", "reviews")
            )
    with open_sessions(chats, log_name("review", writer, no_prior), USUAL_REPLY_TOKENS) as sessions:
        writing = sessions[chats[0].name] if reviewer else None
        grading = sessions[chats[-1].name] if grader else None
        more = [sessions[chat.name] for chat in chats[1 : len(reviewers)]]
        questions = [question for question in as_list(ask) if question.strip()]
        named = str(venue) if venue else None
        reviewing = Reviewing(
            writing, grading, not no_prior, base_rate, view, max_tokens, protocol, more, named, questions, earlier
        )
        reviewed = review_records(records, reviewing, jobs=jobs, timeout=timeout)
        yield from results_or_estimate(reviewed, sessions.values(), chats[0])


def _earlier_reviews(previous: Input | None) -> list[Record]:
    from ps_tools.reviews.todo import read_todo_list

    if previous is None:
        return []
    if len(names := file_names(previous)) == 1 and names[0].lower().endswith((".md", ".markdown", ".txt")):
        if not Path(names[0]).is_file():
            raise PsError(f"no such file: {names[0]}. Leave {arg('previous')} out of a first review.")
        return read_todo_list(Path(names[0]))
    if reviews := [record for record in read_secondary(previous) if isinstance(record.get("review"), dict)]:
        return reviews
    raise PsError(f"{arg('previous')} holds no review. Give it what ps-review wrote.")


@gives_records
def revise(
    papers: Annotated[
        Input, operand("LaTeX sources or markdown files, which are never changed. A PDF gets a patch against its text.")
    ],
    editor: Annotated[
        str | Chat,
        Option(
            "A chat model, a .gguf file, or agent:COMMAND for your coding agent. It sees one anonymized section at a time.",
            metavar="NAME",
        ),
    ],
    *,
    model: Annotated[
        "str | Path | Scorer",
        Option(
            "The model that scores each edit: a name from ps-score --list-models, a hub name, a model's folder or a .gguf file.",
            metavar="NAME",
        ),
    ] = "builtin",
    rounds: Annotated[int, Option("How many rounds of edits each section gets, at most 4.", count(1, 4))] = 4,
    section: Annotated[
        str | Sequence[str],
        Option(
            "Edit only the sections with this word in their heading, or of this family, such as Experiments.",
            metavar="WORD",
            repeatable=True,
        ),
    ] = (),
    base_rate: BaseRate = None,
    summary: Annotated[
        bool, Option("Give the mean changes by family, round and class, in the place of the papers.")
    ] = False,
    device: Device = None,
    timeout: Timeout = None,
) -> Iterator[Record]:
    """Add to each paper a `revision`: scored edits to its presentation, and a `patch`. A higher score is not a better paper."""
    call = Call(revise, locals())
    from ps_tools.revisions.revising import USUAL_REPLY_TOKENS, Revising, revise_records
    from ps_tools.revisions.wording import summary_of_revisions

    (chat,), records, scorer = as_chats(editor), read_papers(papers), as_scorer(model, **call.given(LOCAL_MODEL))
    with worker_for(chat, log_name("revise", chat.name), USUAL_REPLY_TOKENS) as worker:
        revised = revise_records(records, Revising(worker, scorer, rounds, as_names(section), base_rate, timeout))
        if summary and not chat.dry_run:
            yield from summary_of_revisions(log_new_problems(revised))
        else:
            yield from results_or_estimate(revised, [worker], chat)
