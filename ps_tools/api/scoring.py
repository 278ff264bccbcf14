"""The functions of ps-score, ps-explain and ps-calibrate."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from ps_tools.api.chats import as_chats, log_name, results_or_estimate, worker_for
from ps_tools.errors import ArgumentError, arg
from ps_tools.llm.chat import Chat
from ps_tools.options.declaring import Call, Option, operand, refuse
from ps_tools.options.shared import (
    LANGUAGE_MODEL,
    LOCAL_MODEL,
    BaseRate,
    CalibrationFile,
    Compiled,
    Device,
    Input,
    Jobs,
    MaxReplyTokens,
    MaxTokens,
    Papers,
    Threads,
    Timeout,
    Transform,
    View,
)
from ps_tools.options.values import INNER_SHARE, Choice, Paths, Range, count
from ps_tools.progress import counted
from ps_tools.records.fields import AGENT, API, Record
from ps_tools.records.inputs import count_of, file_names, read_input, read_papers, read_secondary
from ps_tools.records.reporting import log_new_problems
from ps_tools.records.results import adds_to_records

if TYPE_CHECKING:
    from ps_tools.llm.agent import Agent
    from ps_tools.llm.session import Session
    from ps_tools.models.calibration import Calibration
    from ps_tools.models.scorer import Paper, Scorer

_CHAT_MODEL = "For a chat model, as api:NAME"


@adds_to_records
def score(
    papers: Papers,
    model: Annotated[
        "str | Path | Scorer | Chat | Callable[[Paper], float]",
        Option(
            "The model: a name from ps-score --list-models, a hub name, a folder, a .gguf file, api:NAME or agent:COMMAND.",
            metavar="NAME",
        ),
    ] = "builtin",
    *,
    calibrate: Annotated[
        bool,
        Option(
            "Add `p_calibrated`, the chance of acceptance, and its range. A calibration or a base rate implies this."
        ),
    ] = False,
    calibration: CalibrationFile = None,
    base_rate: BaseRate = None,
    view: View = None,
    max_tokens: MaxTokens = None,
    max_reply_tokens: MaxReplyTokens = None,
    device: Device = None,
    threads: Threads = None,
    compiled: Compiled = None,
    prompt: Annotated[
        str | Path | None,
        Option(
            "iclr or general. For a chat model: rating, boxed, reasoning, structured or pdr, each also with -critical, or a file.",
            metavar="NAME",
            group=LANGUAGE_MODEL,
        ),
    ] = None,
    transform: Transform = (),
    temperature: Annotated[
        float | None,
        Option(
            "The sampling temperature. By default the server's own, or 1 with several samples.",
            Range(0, 2),
            group=_CHAT_MODEL,
        ),
    ] = None,
    examples: Annotated[
        Input | None,
        Option(
            "Up to 16 other papers with decisions, which every request shows first.", Paths.RECORDS, group=_CHAT_MODEL
        ),
    ] = None,
    samples: Annotated[
        int | None, Option("How many replies to draw for each paper.", count(1, 25), group=_CHAT_MODEL)
    ] = None,
    combine: Annotated[
        str | None,
        Option(
            "How the samples become one call. By default, majority.",
            Choice("majority", "meta-review", "pdr"),
            group=_CHAT_MODEL,
        ),
    ] = None,
    jobs: Jobs = None,
    timeout: Timeout = None,
) -> Iterator[Record]:
    """Add `log_odds`, `p_accept` and `prediction` to each paper, from a model that sees only what is anonymized.

    `model` may also be a result of `load_model`, a `Chat`, or a function that takes a paper, with its anonymized `title`,
    `abstract` and `text` as attributes, and returns log-odds. A chat model or an agent gives a rating, and no probability.
    """
    call = Call(score, locals())
    from ps_tools.models.calibration import calibrate_records
    from ps_tools.models.scoring import score_records

    records = read_papers(papers)

    def scored_by(scorer: "Scorer") -> Iterator[Record]:
        scored = score_records(records, scorer, jobs=jobs, timeout=timeout)
        if calibration is not None:
            return calibrate_records(scored, _calibrations(calibration, scorer), base_rate)
        return calibrate_records(scored, scorer.calibrations(), base_rate) if calibrate or base_rate else scored

    if isinstance(model, Chat) or (isinstance(model, str) and model.startswith((API, AGENT))):
        call.refuse("a model on this machine", LOCAL_MODEL)
        (chat,) = as_chats(model)
        with _prompted_scorer(chat, **call.given(LANGUAGE_MODEL, _CHAT_MODEL)) as (scorer, worker):
            yield from results_or_estimate(scored_by(scorer), [worker], chat)
        return
    call.refuse("a chat model, such as api:NAME", _CHAT_MODEL)
    scorer = as_scorer(model, **call.given(LANGUAGE_MODEL, LOCAL_MODEL))
    # In a pipe, the command before a quick model is the slow one, and shows its own progress.
    if scorer.is_slow or "-" not in file_names(papers):
        yield from counted(scored_by(scorer), "Scoring", count_of(papers))
    else:
        yield from scored_by(scorer)


@contextmanager
def _prompted_scorer(
    chat: Chat,
    view: str | None = None,
    max_tokens: int | None = None,
    max_reply_tokens: int | None = None,
    prompt: str | Path | None = None,
    temperature: float | None = None,
    examples: Input | None = None,
    samples: int | None = None,
    combine: str | None = None,
) -> Iterator[tuple["Scorer", "Session | Agent"]]:
    """Open a chat model or an agent as a scorer. Its prompt and examples are checked before its log is opened."""
    from ps_tools.llm.agent import Agent
    from ps_tools.models.by_agent import AgentScorer
    from ps_tools.models.few_shot import FewShot
    from ps_tools.models.prompted import PromptedScorer, Prompting
    from ps_tools.models.prompts import prompt_named

    name = str(chat.model).removeprefix(API)
    chat = replace(chat, model=name, max_reply_tokens=max_reply_tokens or chat.max_reply_tokens)
    if chat.name.startswith(AGENT):
        owner = "a chat model, and not to an agent"
        refuse(owner, max_tokens=max_tokens, prompt=prompt, temperature=temperature, examples=examples, samples=samples)
    if (samples or 1) == 1:
        refuse(f"{arg('samples')} above 1", combine=combine)
    few_shot = None if examples is None else FewShot(read_secondary(examples), view, max_tokens)
    question = prompt_named(prompt or "rating")
    prompting = Prompting(question, temperature, few_shot, samples or 1, combine or "majority")
    with worker_for(chat, log_name("score", chat.model), question.reply_tokens) as worker:
        if isinstance(worker, Agent):
            yield AgentScorer(worker, view), worker
        else:
            yield PromptedScorer(worker, prompting, view=view, max_tokens=max_tokens), worker


def as_scorer(model: "str | Path | Scorer | Callable[[Paper], float]", **options: Any) -> "Scorer":
    """Load a model with these options of `load_model`, unless it is loaded."""
    from ps_tools.models.by_function import FunctionScorer
    from ps_tools.models.scorer import Scorer
    from ps_tools.models.scoring import load_scorer

    if isinstance(model, Scorer) or callable(model):
        refuse("load_model, and this model is loaded", **dict.fromkeys(options, True))
        return model if isinstance(model, Scorer) else FunctionScorer(model)
    if not isinstance(model, str | os.PathLike):
        raise ArgumentError(
            f"{arg('model')} must be a name, a path, a function or a result of load_model, not {type(model).__name__}."
        )
    return load_scorer(model, **options)


def _calibrations(source: Input, scorer: "Scorer | None" = None) -> list["Calibration"]:
    """Read calibrations, and check them against the model before any paper is scored or paid for."""
    from ps_tools.models.calibration import calibration_for, read_calibrations

    calibrations = read_calibrations(read_secondary(source), ", ".join(file_names(source)) or arg("calibration"))
    if scorer and not any(calibration.fits(card.identity) for card in scorer.cards for calibration in calibrations):
        named = (card for card in scorer.cards if any(card.name == calibration.model for calibration in calibrations))
        calibration_for(next(named, scorer.card).identity, calibrations)
    return calibrations


@adds_to_records
def explain(
    papers: Papers,
    model: Annotated[
        "str | Path | Scorer",
        Option(
            "The model: a name from ps-score --list-models, a hub name, a model's folder or a .gguf file.",
            metavar="NAME",
        ),
    ] = "builtin",
    *,
    calibration: CalibrationFile = None,
    base_rate: Annotated[
        float | None,
        Option(
            "The venue's acceptance rate. By default that of the paper's earlier score, or else the calibration's own.",
            INNER_SHARE,
        ),
    ] = None,
    summary: Annotated[
        bool, Option("Give the medians of each family of sections, in the place of the papers.")
    ] = False,
    view: View = None,
    max_tokens: MaxTokens = None,
    device: Device = None,
    jobs: Jobs = None,
    timeout: Timeout = None,
) -> Iterable[Record]:
    """Add to each paper its calibrated score and an `explanation`: what the score is associated with, which is no advice."""
    call = Call(explain, locals())
    from ps_tools.models.explaining import explain_records, summary_of_explanations

    records = read_papers(papers)
    scorer = as_scorer(model, **call.given(LANGUAGE_MODEL, LOCAL_MODEL))
    calibrations = [] if calibration is None else _calibrations(calibration, scorer)
    explained = explain_records(records, scorer, base_rate, calibrations=calibrations, jobs=jobs, timeout=timeout)
    explained = counted(explained, "Explaining", count_of(papers))
    return summary_of_explanations(log_new_problems(explained)) if summary else explained


@adds_to_records
def calibrate(
    scored: Annotated[Input, operand("Results of `score`.")],
    calibration: CalibrationFile = None,
    *,
    base_rate: BaseRate = None,
) -> Iterable[Record]:
    """Add `p_calibrated`, its range, `base_rate` and `confidence` to each scored paper. A doubted paper's chance is null."""
    from ps_tools.models.calibration import calibrate_records
    from ps_tools.models.card import all_builtin_cards

    built_in = [card.calibration for card in all_builtin_cards()]
    calibrations = built_in if calibration is None else _calibrations(calibration)
    records = read_input(scored, papers=False, expected=[fitted.score_field for fitted in calibrations])
    return calibrate_records(records, calibrations, base_rate)
