"""Scoring papers, and measuring the scores."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ps_tools.api.chatting import as_chats, log_name, results_or_estimate, worker_for
from ps_tools.arguments import as_names, refuse
from ps_tools.errors import ArgumentError
from ps_tools.llm.chat import Chat
from ps_tools.progress import counted
from ps_tools.records.fields import AGENT, API, Record
from ps_tools.records.inputs import (
    Input,
    count_of,
    file_names,
    read_input,
    read_labelled,
    read_papers,
    read_side,
    several,
)
from ps_tools.records.labels import Skipped
from ps_tools.records.reporting import reported
from ps_tools.records.results import adds_to_records, gives_records

if TYPE_CHECKING:
    from ps_tools.llm.agent import Agent
    from ps_tools.llm.session import Session
    from ps_tools.models.calibration import Calibration
    from ps_tools.models.scorer import Scorer


def loaded(model: "str | Path | Scorer", **options: Any) -> "Scorer":
    """`options` are those of `load_model`, and None where they are not given."""
    from ps_tools.models.scorer import Scorer
    from ps_tools.models.scoring import load_scorer

    if isinstance(model, Scorer):
        refuse("load_model, and this model is loaded", **options)
        return model
    if not isinstance(model, str | os.PathLike):
        raise ArgumentError(f"`model=` must be a name, a path or a result of load_model, not {type(model).__name__}.")
    return load_scorer(model, **{name: value for name, value in options.items() if value is not None})


def _calibrations(given: Input, scorer: "Scorer | None" = None) -> list["Calibration"]:
    """Checked against the model before any paper is scored or paid for."""
    from ps_tools.models.calibration import calibration_for, read_calibrations

    calibrations = read_calibrations(read_side(given), ", ".join(file_names(given)) or "`calibration=`")
    if scorer and not any(each.fits(card.identity) for card in scorer.cards for each in calibrations):
        named = (card for card in scorer.cards if any(card.name == each.model for each in calibrations))
        calibration_for(next(named, scorer.card).identity, calibrations)
    return calibrations


@adds_to_records
def score(
    papers: Input,
    model: "str | Path | Scorer | Chat" = "builtin",
    *,
    calibrate: bool = False,
    calibration: Input | None = None,
    base_rate: float | None = None,
    view: str | None = None,
    max_tokens: int | None = None,
    max_reply_tokens: int | None = None,
    device: str | None = None,
    threads: int | None = None,
    compiled: bool | None = None,
    prompt: str | Path | None = None,
    transform: str | Sequence[str] = (),
    temperature: float | None = None,
    examples: Input | None = None,
    samples: int | None = None,
    combine: str | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
) -> Iterator[Record]:
    """Each paper with `log_odds`, `p_accept` and `prediction`, from a model that sees only what is anonymized.

    Args:
        papers: Papers, or records with a `pdf`, `text` or `abstract`.
        model: As for `load_model`, or its result. A `Chat`, "api:NAME" or "agent:COMMAND" gives no probability.
        calibrate: Add `p_calibrated`, by the model's own calibration. The next two imply this.
        calibration: A result of `fit_calibration`, or its file.
        base_rate: The venue's acceptance rate. By default the calibration's own, which is 0.31 when built in.
        view: As for `load_model`.
        max_tokens: As for `load_model`.
        max_reply_tokens: As for `load_model`.
        device: As for `load_model`.
        threads: As for `load_model`.
        compiled: As for `load_model`.
        prompt: As for `load_model`. For a chat model, a file or rating, boxed, reasoning, structured or pdr[-critical].
        transform: As for `load_model`.
        temperature: For a chat model, as are the next three. By default the server's own, or 1 with several samples.
        examples: Up to 16 papers with decisions, which every request shows first. None may be among `papers`.
        samples: How many replies to draw for each paper.
        combine: How the samples become one call: majority, which is the default, meta-review or pdr.
        jobs: Papers rendered at a time. By default, one a core.
        timeout: Seconds after which a paper's rendering fails. By default 120.
    """
    from ps_tools.models.calibration import calibrate_records
    from ps_tools.models.scoring import score_records

    records = read_papers(papers)

    def scored_by(scorer: "Scorer") -> Iterator[Record]:
        scored = score_records(records, scorer, jobs=jobs, timeout=timeout)
        if calibration is not None:
            return calibrate_records(scored, _calibrations(calibration, scorer), base_rate)
        return calibrate_records(scored, scorer.calibrations(), base_rate) if calibrate or base_rate else scored

    local: dict[str, Any] = {
        "device": device,
        "threads": threads,
        "compiled": compiled,
        "transform": tuple(as_names(transform)),
    }
    asking: dict[str, Any] = {"temperature": temperature, "examples": examples, "samples": samples, "combine": combine}
    if isinstance(model, Chat) or (isinstance(model, str) and model.startswith((API, AGENT))):
        refuse("a model on this machine", **local)
        (chat,) = as_chats(model)
        name = str(chat.model).removeprefix(API)
        chat = replace(chat, model=name, max_reply_tokens=max_reply_tokens or chat.max_reply_tokens)
        with _asked(chat, view, max_tokens, prompt=prompt, **asking) as (asked, worker):
            yield from results_or_estimate(scored_by(asked), [worker], chat)
        return
    refuse("a chat model, such as api:NAME", **asking)
    scorer = loaded(model, view=view, max_tokens=max_tokens, max_reply_tokens=max_reply_tokens, prompt=prompt, **local)
    # In a pipe, the command before a quick model is the slow one, and shows its own progress.
    if scorer.is_slow or "-" not in file_names(papers):
        yield from counted(scored_by(scorer), "Scoring", count_of(papers))
    else:
        yield from scored_by(scorer)


@contextmanager
def _asked(
    chat: Chat, view: str | None, max_tokens: int | None, **asking: Any
) -> Iterator[tuple["Scorer", "Session | Agent"]]:
    """A chat model or an agent as a scorer. Its prompt and examples are checked before its log is opened."""
    from ps_tools.llm.agent import Agent
    from ps_tools.models.by_agent import AgentScorer
    from ps_tools.models.few_shot import FewShot
    from ps_tools.models.prompted import PromptedScorer, Prompting
    from ps_tools.models.prompts import prompt_named

    if chat.name.startswith(AGENT):
        refuse("a chat model, and not to an agent", max_tokens=max_tokens, **asking)
    if (samples := asking["samples"] or 1) == 1:
        refuse("`samples=` above 1", combine=asking["combine"])
    few_shot = None if asking["examples"] is None else FewShot(read_side(asking["examples"]), view, max_tokens)
    prompt = prompt_named(asking["prompt"] or "rating")
    prompting = Prompting(prompt, asking["temperature"], few_shot, samples, asking["combine"] or "majority")
    with worker_for(chat, log_name("score", chat.model), prompt.reply_tokens) as worker:
        if isinstance(worker, Agent):
            yield AgentScorer(worker, view), worker
        else:
            yield PromptedScorer(worker, prompting, view=view, max_tokens=max_tokens), worker


@adds_to_records
def explain(
    papers: Input,
    model: "str | Path | Scorer" = "builtin",
    *,
    calibration: Input | None = None,
    base_rate: float | None = None,
    summary: bool = False,
    view: str | None = None,
    max_tokens: int | None = None,
    device: str | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
) -> Iterable[Record]:
    """Each paper with its calibrated score and an `explanation`: what the score is associated with, which is no advice.

    Args:
        papers: As for `score`.
        model: As for `load_model`, or its result.
        calibration: As for `score`.
        base_rate: As for `score`. By default, that of the record's earlier score.
        summary: Give the median attention and contribution of each family of sections, in the place of the papers.
        view: As for `load_model`.
        max_tokens: As for `load_model`.
        device: As for `load_model`.
        jobs: As for `score`.
        timeout: As for `score`.
    """
    from ps_tools.models.explaining import explain_records, summary_of_explanations

    records = read_papers(papers)
    scorer = loaded(model, view=view, max_tokens=max_tokens, device=device)
    calibrations = [] if calibration is None else _calibrations(calibration, scorer)
    explained = explain_records(records, scorer, base_rate, calibrations=calibrations, jobs=jobs, timeout=timeout)
    explained = counted(explained, "Explaining", count_of(papers))
    return summary_of_explanations(reported(explained)) if summary else explained


@adds_to_records
def calibrate(scored: Input, calibration: Input | None = None, *, base_rate: float | None = None) -> Iterable[Record]:
    """Each scored paper with `p_calibrated`, `base_rate` and `confidence`.

    Args:
        scored: Results of `score`.
        calibration: A result of `fit_calibration`, or its file. By default, the built-in models' own.
        base_rate: The venue's acceptance rate. By default, the calibration's own.
    """
    from ps_tools.models.calibration import calibrate_records
    from ps_tools.models.card import all_builtin_cards

    built_in = [card.calibration for card in all_builtin_cards()]
    calibrations = built_in if calibration is None else _calibrations(calibration)
    records = read_input(scored, papers=False, expected=[each.score_field for each in calibrations])
    return calibrate_records(records, calibrations, base_rate)


@gives_records
def evaluate(
    scored: Input,
    *,
    score: str | None = None,
    probability: str | None = None,
    threshold: float | None = None,
    labels: Input | None = None,
    by: str | Sequence[str] = (),
    against: Input | Mapping[str, Input] | None = None,
    against_map: Mapping[str, str] | None = None,
    base_rate: float | None = None,
    disagreement: float | None = None,
    resamples: int | None = None,
    seed: int = 42,
) -> Iterable[Record]:
    """One record of figures with 95% intervals for each group: accuracy, AUC, calibration, and agreement with ratings.

    Args:
        scored: Scored papers with decisions.
        score: The field to rank by, higher meaning accept. By default a review's rating, or else the model's score.
        probability: The field for ECE and Brier. By default `p_calibrated` or `p_accept`.
        threshold: Call a score accept from this value up, for accuracy.
        labels: Records that give the decision, rating, year and venue, by id.
        by: Fields that part the papers into groups.
        against: Other systems' scores of the same papers, to test against: one, a list, or a dict by name.
        against_map: The columns of those files, as in {"predicted_rating": "Rating", "prediction": "Decision"}.
        base_rate: The acceptance rate for `natural_accuracy`. By default the records' own, or 0.31.
        disagreement: How often two committees disagree, for the `ceiling`: at `base_rate`, or else 0.26. By default 0.23.
        resamples: For the bootstrap. By default 2,000, or 10,000 with `against`.
        seed: Decides all randomness.
    """
    from ps_tools.evaluation import DEFAULT_SCORES, Evaluation, evaluate_records

    if not isinstance(against, Mapping):
        systems = [] if against is None else several(against)
        against = {", ".join(file_names(own)) or f"system {number}": own for number, own in enumerate(systems, 1)}
    if resamples is None:
        resamples = 10_000 if against else 2000
    elif against and not resamples:
        raise ArgumentError("`against=` needs `resamples=` above 0.")
    groups = as_names(by)
    expected = [name for name in (score, probability, *groups, *DEFAULT_SCORES, "citations") if name]
    if not against:
        refuse("`against=`", against_map=against_map or None)
    columns = (
        {"columns": against_map, "lenient_columns": len(against) > 1} if against_map else {"lenient_columns": True}
    )
    rivals = {name: read_input(own, strict=True, expected=expected, **columns) for name, own in against.items()}
    records = read_labelled(scored, labels, expected, groups, papers=False)
    skipped = Skipped()
    evaluation = Evaluation(score, probability, threshold, groups, base_rate, resamples, seed, disagreement)
    results = evaluate_records(records, evaluation, rivals, skipped)
    skipped.report()
    return results
