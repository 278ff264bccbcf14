"""The work of ps-score: load a model, show it only anonymized fields, and add its score to each record."""

from collections.abc import Iterable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from ps_tools.errors import PsError, arg
from ps_tools.ggml.file_format import is_gguf
from ps_tools.models.card import BUILTIN_MODELS, CARD_FILE, Card, builtin_cards
from ps_tools.models.fingerprints import TrainingPapers
from ps_tools.models.scorer import Options, Scorer
from ps_tools.models.years import PROJECT_YEARS, with_project_years
from ps_tools.options.declaring import Option, as_names, checked, operand
from ps_tools.options.shared import Compiled, Device, MaxReplyTokens, MaxTokens, Threads, Transform, View
from ps_tools.papers.render import has_body, needs_rendering, with_pages_if_possible, with_view
from ps_tools.papers.same_paper import fingerprints_of
from ps_tools.parallel.mapping import map_batches, map_records
from ps_tools.parallel.workers import Work
from ps_tools.progress import log
from ps_tools.records.fields import AGENT, API, Record, attempt, has_failed, with_warnings, without
from ps_tools.records.results import gives_records
from ps_tools.records.warning_codes import WarningCode

_MODULES = {"linear": "linear.model", "transformers": "hf", "gguf": "language.gguf"}
"""Under `ps_tools.models`, the module whose `load` opens a kind of model. Any other kind's module has the kind's name."""


def kind_of(model: str | Path) -> str:
    """Return a model's kind, such as linear, gguf or transformers, without loading it."""
    if str(model) in BUILTIN_MODELS:
        return "linear"
    if Path(model, CARD_FILE).is_file():
        return Card.load(Path(model)).kind
    return "gguf" if is_gguf(model) and not Path(model).is_dir() else "transformers"


@checked
def load_scorer(
    model: Annotated[
        str | Path, operand("A name from `list_models`, a hub name, a model's folder or a .gguf file.")
    ] = "builtin",
    *,
    view: View = None,
    max_tokens: MaxTokens = None,
    max_reply_tokens: MaxReplyTokens = None,
    device: Device = "auto",
    threads: Threads = None,
    compiled: Compiled = None,
    prompt: Annotated[
        str | None, Option("Ask with iclr or general, in the place of a language model's own prompt.")
    ] = None,
    transform: Transform = (),
) -> Scorer:
    """Load a model once, to give to `score`, `explain` or `review` many times."""
    if str(model).startswith((API, AGENT)):
        raise PsError(f"{model} gives a rating, and this needs log-odds. Only ps-score --model takes a prompted model.")
    if max_reply_tokens and not (Path(model, CARD_FILE).is_file() and Card.load(Path(model)).reasons):
        raise PsError(f"{model} writes no reply. {arg('max_reply_tokens')} is for a folder from GRPO, or for api:NAME.")
    kind = kind_of(model)
    module = f"ps_tools.models.{_MODULES.get(kind, kind)}"
    if not (str(kind).isidentifier() and find_spec(module) and hasattr(import_module(module), "load")):
        raise PsError(f"{model} holds a model of the kind {kind!r}, which this version cannot run.")
    options = Options(
        view, max_tokens, max_reply_tokens, device or "auto", threads, compiled, prompt, as_names(transform)
    )
    scorer: Scorer = import_module(module).load(str(model), options)
    for warning in scorer.warnings:
        log.warning(warning)
    return scorer


@gives_records
def list_models() -> Iterator[Record]:
    """List the named models, with their accuracy and their needs on this machine. One is `recommended`."""
    from ps_tools.models.language.outlook import with_outlook
    from ps_tools.models.language.published import PUBLISHED

    published = with_outlook(PUBLISHED)
    for card in builtin_cards():
        measured = card.measured or {}
        yield (
            {"model": card.name, "view": card.view, "hub_name": None, "download_gb": 0}
            | {"temperature": card.calibration.temperature}
            | {name: measured[name] for name in ("papers", "balanced_accuracy", "auc")}
            | {"figures": "measured", "memory_gb": 0.2, "cpu_seconds": 1, "fits_gpu": False}
            | {"recommended": card.view == "text" and not any(model["recommended"] for model in published)}
        )
    yield from published


def score_records(
    records: Iterable[Record], scorer: Scorer, *, jobs: int | None = None, timeout: float | None = None
) -> Iterator[Record]:
    """Add `model`, `log_odds`, `p_accept` and `prediction` to each record, in order.

    A prompted model gives `predicted_rating` in the place of `log_odds` and `p_accept`. The drafts of one `draft_of` are
    scored for one year.
    """
    work = partial(with_view, view=scorer.view, keeps_corpus=any(card.is_published_form for card in scorer.cards))
    is_slow = partial(needs_rendering, view=scorer.view)
    if scorer.takes_any_pages:
        work, is_slow = partial(with_pages_if_possible), partial(needs_rendering, view="pages")
    if not scorer.runs_in_workers:
        rendered = map_records(work, records, "score", jobs=jobs, timeout=timeout, isolate=is_slow)
        return _scored(scorer, with_project_years(rendered))
    # Anonymizing an abstract takes as long as scoring it, so the two go to the workers together.
    rendered = map_records(partial(_if_whole, work), records, "score", jobs=jobs, timeout=timeout, isolate=is_slow)
    return map_batches(partial(_shown_and_scored, work, scorer), with_project_years(rendered), "score", jobs=jobs)


def _if_whole(work: Work, record: Record) -> Record:
    return work(record) if has_body(record) else record


def _shown_and_scored(work: Work, scorer: Scorer, records: Iterable[Record]) -> Iterator[Record]:
    return _scored(scorer, (record if has_body(record) else attempt(work, "score", record) for record in records))


def _scored(scorer: Scorer, rendered: Iterable[Record]) -> Iterator[Record]:
    for record in scorer.score_many(rendered):
        record = without(record, [PROJECT_YEARS])
        provenance = None if has_failed(record) else scorer.provenances.get(record["model"])
        yield _with_provenance(record, *provenance) if provenance else record


def _with_provenance(record: Record, card: Card, training_papers: TrainingPapers) -> Record:
    """Add what the card says about a score: which weights gave it, and whether they were trained on the paper."""
    record = record | card.identity
    if rate := card.settings.get("natural_rate"):
        record["training_rate"] = rate
    if card.training_papers and training_papers.has_any(fingerprints_of(record)):
        record["in_training"] = True
    is_uncalibrated = "log_odds" in record and card.kind in ("transformers", "gguf") and not card.calibration.is_fitted
    return with_warnings(record, [WarningCode.UNCALIBRATED.sentence()]) if is_uncalibrated else record
