"""ps-train."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from ps_tools.cli import options
from ps_tools.cli.contract import Run, command
from ps_tools.cli.terminal import Table
from ps_tools.cli.training_log import log_printer
from ps_tools.extras import require_extra
from ps_tools.papers.render import IMAGE_VIEWS
from ps_tools.records.fields import Record
from ps_tools.records.labels import Skipped
from ps_tools.records.paths import absolute
from ps_tools.records.writing import format_of, save_records


def _hold_out(context: click.Context, option: click.Parameter, typed: str | None) -> tuple[int, float] | None:
    if typed is None:
        return None
    year, _, share = typed.partition(":")
    if not year.isdecimal():
        raise click.BadParameter(f"{typed!r} is not YEAR:SHARE, as in 2026:0.2.")
    return int(year), options.Share(ends=True).convert(share or 1, option, context)


def _rows(card: Record) -> Iterator[list[str]]:
    known = card["trained_on"]
    yield ["model", f"{card['name']} in {card['out_dir']}"]
    yield ["trained on", f"{known['n']:,} {known['papers']} papers, {known['accepts']:,} accepted"]
    for part in ("out_of_fold", "validation", "held_out"):
        if measured := card["results"].get(part):
            low, high = measured["auc_ci"]
            figures = f"balanced accuracy {measured['balanced_accuracy']:.3f}, ECE {measured['ece']:.3f}"
            yield [part.replace("_", " "), f"AUC {measured['auc']:.3f} ({low:.3f} to {high:.3f}), {figures}"]
    if folds := card["results"].get("out_of_fold"):
        yield [f"mean over {card['settings']['folds']} folds", f"AUC {folds['mean_fold_auc']:.3f}"]
    fitted = card["calibration"]
    yield [
        "calibration",
        f"τ {fitted['temperature']:.3g} at a base rate of {fitted['base_rate']:.0%}" if fitted["n"] else "none",
    ]
    if drift := card["drift"]:
        yield ["drift offset", f"{drift['offset']:+.3f} for papers after {drift['applies_after']}"]


def _weights(card: Record) -> str:
    lines = ["strongest weights, in log-odds for one standard deviation:"]
    for weights in card["results"]["strongest_weights"].values():
        lines += [f"  {weight:+.4f}  {name}" for name, weight in weights.items()] + [""] * bool(weights)
    return "\n".join(lines).rstrip()


@command(
    "ps-train",
    examples=[
        "ps-train corpus.jsonl.gz --base linear --out-dir model",
        "ps-train abstracts.csv --base linear --view abstract --out-dir abstract-model",
        "ps-train corpus.jsonl.gz --base Qwen/Qwen2.5-VL-7B-Instruct --view pages --out-dir vision-model",
    ],
    papers=True,
)
@click.option(
    "--base", default="linear", metavar="NAME", help="linear, or the hub name or folder of a model to fine-tune."
)
@click.option(
    "--view",
    type=options.VIEW,
    default="text",
    help="What the model reads: the full text, the title and abstract, or those with page images or the panel.",
)
@click.option(
    "--out-dir", type=options.FOLDER, help="The model's folder, new or empty, or that of a run to resume. Required."
)
@click.option("--name", help="What scored records call the model. By default, its kind and a fingerprint.")
@options.labels
@click.option(
    "--folds",
    type=click.Choice(["auto", "year", "random"]),
    default="auto",
    help="Cross-validate by year, or by five random folds. auto is by year when there are three or more.",
)
@click.option("--hold-out", callback=_hold_out, metavar="YEAR:SHARE", help="Measure on these, and never train on them.")
@click.option(
    "--drift",
    type=options.EXISTING_FILE,
    help="Newer papers. Their first year's rejects set one offset for papers after the training years.",
)
@click.option(
    "--base-rate",
    type=options.Share(),
    help="The model's default acceptance rate. By default the validation split's, or 0.31.",
)
@click.option(
    "--predictions",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write each paper's held-out score here, for ps-eval.",
)
@click.option(
    "--method",
    type=click.Choice(["sft", "grpo"], case_sensitive=False),
    default="sft",
    help="sft learns the decision. grpo learns to reason first, and is slower and weaker.",
)
@click.option(
    "--rollouts", type=click.IntRange(2, 256), default=8, metavar="N", help="For GRPO: replies drawn for each paper."
)
@options.max_reply_tokens
@click.option(
    "--epochs", type=click.IntRange(1, 1000), metavar="N", help="By default 2, or 4 for a 3B model; 1 in GRPO."
)
@click.option(
    "--lr",
    type=options.Number(0, min_open=True),
    help="The peak learning rate. By default about 1e-6; with --lora 1e-4, or 1e-5 in GRPO.",
)
@click.option(
    "--batch-size",
    type=click.IntRange(1, 4096),
    metavar="N",
    help="Papers a step, over all GPUs. By default 32, or 16 with images; in GRPO 256, or 64.",
)
@options.max_tokens
@click.option("--lora", is_flag=True, help="Train a small adapter and not the weights, for a small GPU.")
@click.option(
    "--prompt",
    type=click.Choice(["iclr", "general"], case_sensitive=False),
    default="iclr",
    help="The prompt that names ICLR, or the one for any venue.",
)
@click.option(
    "--precision",
    type=click.Choice(["auto", "fp32", "mixed", "bf16"], case_sensitive=False),
    default="auto",
    help="mixed keeps fp32 master weights; bf16 rounds stochastically. auto is the most exact that fits.",
)
@options.device
@options.compiled
@click.option(
    "--max-memory",
    "memory",
    type=options.Number(0, min_open=True),
    metavar="GIB",
    help="Plan for this much on each device, and so recompute more. By default, all that is free.",
)
@click.option(
    "--checkpoint-every",
    type=click.IntRange(1),
    default=50,
    metavar="STEPS",
    help="Save after this many steps, or after 30 minutes if that is sooner.",
)
@options.jobs
def main(
    run: Run,
    base: str,
    view: str,
    out_dir: Path | None,
    name: str | None,
    labels: Path | None,
    folds: str,
    hold_out: tuple[int, float] | None,
    drift: Path | None,
    base_rate: float | None,
    predictions: Path | None,
    jobs: int | None,
    **tuning: Any,
) -> None:
    """Train a model on papers with decisions, and write its card as one record.

    The linear model is ridge regression on word n-grams and counts of style and structure, tuned and measured by
    cross-validation. Any other --base is fine-tuned by the PaperScorer recipe, and the same command resumes it.
    Papers are anonymized first, and those whose `split` is `test` are never read.
    """
    if out_dir is None:
        raise click.UsageError("Missing option '--out-dir'.")
    if predictions:
        format_of(predictions)
    # Under torchrun, the first process speaks for all.
    is_first = os.environ.get("RANK", "0") == "0" or base == "linear"
    run.quiet |= not is_first
    skipped = Skipped()
    records = run.progress(run.labelled_records(labels, carried=["split", "surplus"]), "Reading")
    if base.lower() == "linear":
        options.refuse(tuning, "a fine-tune, and --base is linear")
        if view in IMAGE_VIEWS:
            raise click.UsageError(f"a linear model reads no {view}. Give --base a vision model such as Qwen2.5-VL.")
        from ps_tools.training.corpus import HoldOut
        from ps_tools.training.linear import LinearTraining, train_linear

        training = LinearTraining(
            view, name, folds, HoldOut(*hold_out) if hold_out else None, base_rate, run.seed, jobs
        )
        newer = run.side_records(drift) if drift else None
        with run.steps("Fitting") as step_done:
            trained = train_linear(records, out_dir, training, newer=newer, skipped=skipped, step_done=step_done)
        run.note_skipped(skipped)
        run.note(_weights(trained.card.to_record()))
    else:
        options.refuse(["folds", "hold_out", "drift"], "--base linear")
        is_grpo = tuning["method"] == "grpo"
        options.refuse(
            *((["compiled"], "--method sft") if is_grpo else (["rollouts", "max_reply_tokens"], "--method grpo"))
        )
        require_extra("train", "fine-tuning", *["trl"] * is_grpo)
        from ps_tools.training.fine_tuning import FineTuning, fine_tune

        settings = FineTuning(base, view, name, base_rate=base_rate, seed=run.seed, jobs=jobs, **tuning)
        trained = fine_tune(records, out_dir, settings, skipped=skipped, note=run.note, report=log_printer(run.note))
    if not is_first:
        return
    if predictions:
        save_records(trained.predictions, predictions)
    card = trained.card.to_record() | {"out_dir": absolute(out_dir), "skipped": skipped.total}
    run.write([card], Table(["Trained", ""], lambda card: list(_rows(card))), single=True)


if __name__ == "__main__":
    main(prog_name=main.name)
