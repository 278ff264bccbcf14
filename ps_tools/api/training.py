"""Training a model."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from ps_tools.errors import ArgumentError, arg
from ps_tools.extras import require_extra
from ps_tools.options.declaring import Call, Option, as_names, operand, refuse
from ps_tools.options.shared import LOCAL_MODEL, TOKENS, VIEWS, Compiled, Device, Input, Jobs, Labels, Seed, Transform
from ps_tools.options.values import INNER_SHARE, POSITIVE, SHARE, YEAR, Choice, Numbers, Paths, count
from ps_tools.parallel.processes import is_first_process
from ps_tools.progress import counted, log
from ps_tools.records.fields import Record
from ps_tools.records.inputs import count_of, read_labelled, read_secondary
from ps_tools.records.labels import Skipped
from ps_tools.records.paths import absolute
from ps_tools.records.results import gives_summary
from ps_tools.records.writing import format_of, save_records

if TYPE_CHECKING:
    from ps_tools.training.linear import LinearTraining

_LINEAR = "For a linear model"
_FINE_TUNE = "For a fine-tune"
_GRPO = "For GRPO"
_FIELDS_FROM_LABELS = ("split", "surplus", "origin")


@gives_summary
def train(
    papers: Annotated[Input, operand("Papers with decisions.")],
    out_dir: Annotated[
        str | Path, Option("The model's folder: new or empty, or that of a fine-tune to resume.", Paths.NEW_FOLDER)
    ],
    *,
    base: Annotated[
        str,
        Option(
            "What to train: linear, probe for counts of style alone, or the hub name or folder of a model to fine-tune.",
            metavar="NAME",
        ),
    ] = "linear",
    view: Annotated[
        str,
        Option(
            "What the model reads: the full text, the title and abstract, or those with page images or the panel.",
            VIEWS,
        ),
    ] = "text",
    name: Annotated[
        str | None,
        Option("What scored records call the model. By default, its kind and a fingerprint.", metavar="NAME"),
    ] = None,
    labels: Labels = None,
    base_rate: Annotated[
        float | None,
        Option(
            "The model's default acceptance rate. By default the validation split's, or else the papers' own.",
            INNER_SHARE,
        ),
    ] = None,
    predictions: Annotated[
        str | Path | None, Option("Also write each paper's held-out score to this file.", Paths.NEW_FILE)
    ] = None,
    allow: Annotated[
        str | Sequence[str], Option("Train although this signal of the audit leaks.", metavar="SIGNAL", repeatable=True)
    ] = (),
    natural: Annotated[
        bool, Option("Learn the papers' own acceptance rate, and not 50/50. The model then calls few papers accept.")
    ] = False,
    within_decision: Annotated[
        bool,
        Option(
            "The decisions leak, so learn only from the ratings within each year, decision and `origin`.", group=_LINEAR
        ),
    ] = False,
    leaky: Annotated[
        Input | None,
        Option(
            "Extra papers whose decisions leak. Only their reviewers' ratings are used.",
            Paths.RECORDS,
            repeatable=True,
            group=_LINEAR,
        ),
    ] = None,
    abstracts: Annotated[
        Input | None,
        Option(
            "Other papers' abstracts. A model of them adds to the score of a full text.", Paths.RECORDS, group=_LINEAR
        ),
    ] = None,
    folds: Annotated[
        str | None,
        Option(
            "Cross-validate by year, or by five random folds. By default auto, which is by year when there are three or more.",
            Choice("auto", "year", "random"),
            group=_LINEAR,
        ),
    ] = None,
    hold_out: Annotated[
        tuple[int, float] | None,
        Option(
            "Measure on this share of this year, and never train on it.",
            Numbers((YEAR, SHARE), "YEAR:SHARE", "2026:0.2", last=1),
            group=_LINEAR,
        ),
    ] = None,
    drift: Annotated[
        Input | None,
        Option(
            "Newer papers, whose rejects set an offset for each year after the training years.",
            Paths.RECORDS,
            group=_LINEAR,
        ),
    ] = None,
    method: Annotated[
        str | None,
        Option(
            "sft, the default, learns the decision. grpo learns to reason first, and is slower and weaker.",
            Choice("sft", "grpo"),
            group=_FINE_TUNE,
        ),
    ] = None,
    epochs: Annotated[
        int | None,
        Option(
            "Passes over the papers. By default 2, or 4 for a 3B model; 1 in GRPO.", count(1, 1000), group=_FINE_TUNE
        ),
    ] = None,
    lr: Annotated[
        float | None,
        Option(
            "The peak learning rate. By default about 1e-6; with LoRA 1e-4, or 1e-5 in GRPO.",
            POSITIVE,
            group=_FINE_TUNE,
        ),
    ] = None,
    batch_size: Annotated[
        int | None,
        Option(
            "Papers in a step, over all GPUs. By default 32, or 16 with images; in GRPO 256, or 64.",
            count(1, 4096),
            group=_FINE_TUNE,
        ),
    ] = None,
    max_tokens: Annotated[
        int | None,
        Option("The most tokens that the model reads; a longer paper loses its end.", TOKENS, group=_FINE_TUNE),
    ] = None,
    lora: Annotated[
        bool, Option("Train a small adapter and not the weights, for a small GPU.", group=_FINE_TUNE)
    ] = False,
    prompt: Annotated[
        str | None,
        Option(
            "The prompt that names ICLR, which is the default, or the one for any venue.",
            Choice("iclr", "general"),
            group=_FINE_TUNE,
        ),
    ] = None,
    transform: Transform = (),
    precision: Annotated[
        str | None,
        Option(
            "mixed keeps fp32 master weights, and bf16 rounds stochastically. By default auto, the most exact that fits.",
            Choice("auto", "fp32", "mixed", "bf16"),
            group=_FINE_TUNE,
        ),
    ] = None,
    device: Device = None,
    compiled: Compiled = None,
    max_memory: Annotated[
        float | None,
        Option(
            "Plan for this many GiB on each device, and so recompute more. By default, all that is free.",
            POSITIVE,
            metavar="GIB",
            group=_FINE_TUNE,
        ),
    ] = None,
    checkpoint_every: Annotated[
        int | None,
        Option(
            "Save after this many steps, 50 by default, or after 30 minutes if that is sooner.",
            count(),
            metavar="STEPS",
            group=_FINE_TUNE,
        ),
    ] = None,
    keep_checkpoints: Annotated[
        int | None,
        Option(
            "How many checkpoints stay on disk during the run. By default 1; with 0, a run cannot resume.",
            count(0, 1000),
            group=_FINE_TUNE,
        ),
    ] = None,
    rollouts: Annotated[
        int | None, Option("How many replies to draw for each paper. By default, 8.", count(2, 256), group=_GRPO)
    ] = None,
    max_reply_tokens: Annotated[
        int | None, Option("The longest reply. By default 4,096, or 2,046 with images.", TOKENS, group=_GRPO)
    ] = None,
    seed: Seed = 42,
    jobs: Jobs = None,
) -> Record:
    """Train a model into a folder, and return its card. Papers are anonymized first, and the test split is never read."""
    call = Call(train, locals())
    if predictions:
        format_of(Path(predictions))
    skipped = Skipped()
    records = _read(papers, labels)
    if str(base).lower() in ("linear", "probe"):
        from ps_tools.training.linear import train_linear

        call.refuse(f"a fine-tune, and {arg('base')} is {base}", _FINE_TUNE, LOCAL_MODEL, _GRPO)
        training = _linear_training(call, is_probe=str(base).lower() == "probe")
        extra = {name: _read(more) for name, more in (("leaky", leaky), ("abstracts", abstracts)) if more is not None}
        newer = None if drift is None else read_secondary(drift)
        trained = train_linear(records, Path(out_dir), training, newer=newer, skipped=skipped, **extra)
    else:
        call.refuse(arg("base", "linear"), _LINEAR)
        if method == "grpo":
            refuse(arg("method", "sft"), compiled=compiled is not None)
            require_extra("train", "fine-tuning", "trl")
        else:
            call.refuse(arg("method", "grpo"), _GRPO)
            require_extra("train", "fine-tuning")
        from ps_tools.training.fine_tuning import FineTuning, fine_tune

        lists = {"allow": as_names(allow), "transform": tuple(as_names(transform))}
        tuning = call.settings(FineTuning, base=str(base), memory=max_memory, **lists)
        trained = fine_tune(records, Path(out_dir), tuning, skipped=skipped)
    for name in ("out_of_fold", "validation"):
        if (ends := (trained.card.results.get(name) or {}).get("auc_ci")) and ends[0] <= 0.5:
            log.warning("on held-out papers the model is not clearly better than a coin. Give it more papers")
            break
    # Under torchrun, the first process writes for all.
    if predictions and (trained.card.kind == "linear" or is_first_process()):
        save_records(trained.predictions, Path(predictions))
    return trained.card.summary() | {"out_dir": absolute(out_dir), "skipped": skipped.total}


def _read(papers: Input, labels: Input | None = None) -> Iterator[Record]:
    return counted(read_labelled(papers, labels, carried=_FIELDS_FROM_LABELS), "Reading", count_of(papers))


def _linear_training(call: Call, is_probe: bool) -> "LinearTraining":
    """Return the settings of a linear model or of the probe, and refuse those that do not go together."""
    from ps_tools.training.linear import LinearTraining
    from ps_tools.training.ridge.term_counts import HoldOut

    arguments = call.given("", _LINEAR)
    hold_out = HoldOut(*arguments["hold_out"]) if "hold_out" in arguments else None
    training = call.settings(
        LinearTraining, hold_out=hold_out, allow=as_names(arguments.get("allow")), features_only=is_probe
    )
    if is_probe:
        refuse(
            arg("base", "linear"), **{name: arguments.get(name) for name in ("within_decision", "leaky", "abstracts")}
        )
        if training.view != "text":
            raise ArgumentError(
                f"the probe counts features of the full text, and cannot take {arg('view', training.view)}."
            )
    if training.within_decision:
        refuse("papers whose decisions can be learned from", natural=training.natural)
    if training.view not in ("text", "abstract"):
        raise ArgumentError(
            f"a linear model reads no {training.view}. Give {arg('base')} a vision model such as Qwen2.5-VL."
        )
    if training.view == "abstract":
        refuse(arg("view", "text"), abstracts=arguments.get("abstracts"))
    return training
