"""Putting scores to use: in a written review, and in a search."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from ps_tools.api.chatting import as_chats, log_name, results_or_estimate
from ps_tools.api.predicting import as_scorer
from ps_tools.errors import ArgumentError, PsError, arg
from ps_tools.llm.chat import Chat
from ps_tools.options.declaring import Option, as_list, operand, refuse
from ps_tools.options.shared import Input, Jobs, MaxTokens, Papers, Seed, Timeout, View
from ps_tools.options.values import INNER_SHARE, SHARE, Choice, Numbers, OrAuto, Paths, count
from ps_tools.progress import log
from ps_tools.records.fields import Record, lookup
from ps_tools.records.inputs import file_names, read_papers, read_side
from ps_tools.records.reading import record_suffix
from ps_tools.records.results import adds_to_records, gives_records

if TYPE_CHECKING:
    from ps_tools.models.scorer import Scorer

_PRIOR = "The chance that the reviewer is told"
_GRADING = "Measuring reviews"
_SEARCH = "Searching a corpus"
_RECALL = "Measuring recall"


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
            no_prior = not lookup(first[0], "review_notes.prior") and not lookup(first[0], "review_notes.reviews")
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
    if reviews := [record for record in read_side(previous) if isinstance(record.get("review"), dict)]:
        return reviews
    raise PsError(f"{arg('previous')} holds no review. Give it what ps-review wrote.")


@gives_records
def rerank(
    candidates: Annotated[
        Input,
        operand("Records with `query`, `id`, `score` and `p_accept`, a TREC run, or with `query` a scored corpus."),
    ],
    *,
    weight: Annotated[
        float | str,
        Option(
            "The share of `p_accept` in the blend. auto chooses it on half of the relevance judgements, and measures on the rest.",
            OrAuto(SHARE),
        ),
    ] = 0.7,
    papers: Annotated[
        Input | None,
        Option(
            "Take `p_accept`, or a rating's percentile divided by 100, from these records, by id.",
            Paths.RECORDS,
            repeatable=True,
        ),
    ] = None,
    query: Annotated[
        str | Sequence[str], Option("Search the input, a scored corpus, for this.", metavar="TEXT", repeatable=True)
    ] = (),
    queries: Annotated[
        Input | None,
        Option("Search for the `text` of each of these records, named by its `id`.", Paths.RECORDS, group=_SEARCH),
    ] = None,
    retriever: Annotated[
        str | None,
        Option(
            "How to search: bm25, which is the default, or the hub name or folder of a sentence-embedding model.",
            metavar="NAME",
            group=_SEARCH,
        ),
    ] = None,
    top: Annotated[
        int | None, Option("How many papers each query of a search retrieves. By default, 200.", count(), group=_SEARCH)
    ] = None,
    out_dir: Annotated[
        str | Path | None,
        Option("The folder for the search's index. By default, the user's cache.", Paths.NEW_FOLDER, group=_SEARCH),
    ] = None,
    qrels: Annotated[
        Input | None,
        Option(
            "Give Recall@K, before and after, by these relevance judgements, in the place of the papers.",
            Paths.RECORDS,
            group=_RECALL,
        ),
    ] = None,
    k: Annotated[
        Sequence[int] | None,
        Option(
            "The depths to measure at. By default, 5,10,20,50,100.",
            Numbers((count(),), "K,K", "5,20,100", any_length=True),
            group=_RECALL,
        ),
    ] = None,
    hard: Annotated[
        bool,
        Option(
            "Measure only the queries for which BM25, or else the given run, has no relevant paper in its first 5.",
            group=_RECALL,
        ),
    ] = False,
    write_run: Annotated[
        str | Path | None,
        Option("Also write the new order to this file, as a TREC run.", Paths.NEW_FILE, group=_RECALL),
    ] = None,
    seed: Seed = 42,
) -> Iterator[Record]:
    """Put search results in a new order, by `blend` = (1 - weight) · z(score) + weight · p_accept within each query."""
    from ps_tools.search import gathering, trec

    if qrels is None:
        refuse(arg("qrels"), k=k, hard=hard)
        if weight == "auto":
            raise ArgumentError(f"{arg('weight', 'auto')} needs {arg('qrels')}.")
    depths = as_list(k or ())
    if top and max(depths, default=0) > top:
        raise ArgumentError(f"{arg('top', top)} retrieves too few papers for {arg('k', max(depths))}. Raise it.")
    if write_run and record_suffix(Path(write_run)) in (".pdf", ".tex", ".md"):
        raise PsError(f"{arg('write_run')} would overwrite {write_run}. Name a file such as reranked.run.")
    relevant = None if qrels is None else gathering.relevant_papers(qrels)
    first_stage: dict[str, list[Record]] = {}
    if query or queries is not None:
        texts = gathering.query_texts(as_list(query), queries)
        hits = gathering.hits(
            candidates, texts, retriever or "bm25", top, out_dir, first_stage if hard else None, brief=bool(relevant)
        )
        found = gathering.retrieved(hits, texts, papers)
    else:
        refuse(arg("query"), retriever=retriever, out_dir=out_dir, top=top)
        found = gathering.given_candidates(candidates, papers)
    share = None if isinstance(weight, str) else weight
    results = None
    if relevant and (found.by_query or found.failed):
        from ps_tools.search.recall import DEFAULT_KS, hard_queries, measure_recall

        relevant = {trec.name_among(name, found.by_query): own for name, own in relevant.items()}
        depths = depths or [min(depth, top or depth) for depth in DEFAULT_KS]
        if hard:
            relevant = hard_queries(first_stage or found.by_query, relevant)
            found = replace(
                found,
                by_query={name: own for name, own in found.by_query.items() if name in relevant} or found.by_query,
            )
        results = measure_recall(found, relevant, share, sorted(set(depths)), seed)
        share = results[0]["weight"]
    if share is not None:
        if write_run:
            trec.write_run(found.reranked(share), Path(write_run))
        yield from results or found.reranked(share)
