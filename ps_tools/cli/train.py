"""ps-train."""

import os
from pathlib import Path
from typing import Any

import click

import ps_tools as ps
from ps_tools.cli import options
from ps_tools.cli.contract import Run, command
from ps_tools.cli.tables.made import TRAINED


def _hold_out(context: click.Context, option: click.Parameter, typed: str | None) -> tuple[int, float] | None:
    if typed is None:
        return None
    year, _, share = typed.partition(":")
    if not year.isdecimal():
        raise click.BadParameter(f"{typed!r} is not YEAR:SHARE, as in 2026:0.2.")
    return int(year), options.Share().convert(share or 1, option, context)


@command(
    "ps-train",
    examples=[
        "ps-train corpus.jsonl.gz --base linear --out-dir model",
        "ps-train published.jsonl --within-decision --out-dir model",
        "ps-train abstracts.csv --base linear --view abstract --out-dir abstract-model",
        "ps-train corpus.jsonl.gz --base Qwen/Qwen2.5-VL-7B-Instruct --view pages --out-dir vision-model",
    ],
    papers=True,
)
@click.option(
    "--base", default="linear", metavar="NAME", help="linear, probe, or the hub name or folder of a model to fine-tune."
)
@options.option(
    "--view",
    default="text",
    help="What the model reads: the full text, the title and abstract, or those with page images or the panel.",
)
@click.option(
    "--out-dir", type=options.FOLDER, help="The model's folder, new or empty, or that of a run to resume. Required."
)
@click.option("--name", help="What scored records call the model. By default, its kind and a fingerprint.")
@options.labels
@click.option(
    "--allow", multiple=True, metavar="SIGNAL", help="Train although this signal of ps-audit leaks. Repeatable."
)
@click.option("--natural", is_flag=True, help="Learn the papers' own acceptance rate, and not 50/50.")
@click.option(
    "--within-decision",
    is_flag=True,
    help="The decisions leak, so learn only from the ratings within each year, decision and `origin`.",
)
@click.option(
    "--leaky",
    type=options.RECORDS,
    multiple=True,
    help="More papers, which alone are learned from in that way. Repeatable.",
)
@click.option("--abstracts", type=options.RECORDS, help="Other papers' abstracts. A model of them adds to the score.")
@options.option(
    "--folds",
    default="auto",
    help="Cross-validate by year, or by five random folds. auto is by year when there are three or more.",
)
@click.option("--hold-out", callback=_hold_out, metavar="YEAR:SHARE", help="Measure on these, and never train on them.")
@click.option(
    "--drift",
    type=options.RECORDS,
    help="Newer papers. Their rejects set an offset for each year after the training years.",
)
@options.option(
    "--base-rate",
    help="The model's default acceptance rate. By default the validation split's, or else the papers' own.",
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
@options.option("--rollouts", default=8, metavar="N", help="For GRPO: replies drawn for each paper.")
@options.max_reply_tokens
@options.option("--epochs", metavar="N", help="By default 2, or 4 for a 3B model; 1 in GRPO.")
@options.option(
    "--lr",
    help="The peak learning rate. By default about 1e-6; with --lora 1e-4, or 1e-5 in GRPO.",
)
@options.option(
    "--batch-size",
    metavar="N",
    help="Papers a step, over all GPUs. By default 32, or 16 with images; in GRPO 256, or 64.",
)
@options.max_tokens
@click.option("--lora", is_flag=True, help="Train a small adapter and not the weights, for a small GPU.")
@options.transform
@click.option(
    "--prompt",
    type=click.Choice(["iclr", "general"], case_sensitive=False),
    default="iclr",
    help="The prompt that names ICLR, or the one for any venue.",
)
@options.option(
    "--precision",
    default="auto",
    help="mixed keeps fp32 master weights; bf16 rounds stochastically. auto is the most exact that fits.",
)
@options.device
@options.compiled
@options.option(
    "--max-memory",
    metavar="GIB",
    help="Plan for this much on each device, and so recompute more. By default, all that is free.",
)
@options.option(
    "--checkpoint-every",
    default=50,
    metavar="STEPS",
    help="Save after this many steps, or after 30 minutes if that is sooner.",
)
@options.option(
    "--keep-checkpoints", default=1, metavar="N", help="How many stay on disk during the run. With 0, it cannot resume."
)
@options.jobs
def main(run: Run, **given: Any) -> None:
    """Train a model on papers with decisions, and write its card as one record.

    The linear model is ridge regression on word n-grams and counts of style and structure, tuned and measured by
    cross-validation. The probe is logistic regression on the counts alone.
    Any other --base is fine-tuned by the PaperScorer recipe, and the same command resumes it.
    Papers are anonymized first, and those whose `split` is `test` are never learned from. A corpus that leaks its
    decisions, or has a paper in two splits, is refused.
    """
    options.require(given, "out_dir")
    card = ps.train(run.input, seed=run.seed, **given)
    # Under torchrun, the first process writes for all.
    if card["kind"] == "linear" or os.environ.get("RANK", "0") == "0":
        run.write([card], TRAINED, single=True)


if __name__ == "__main__":
    main(prog_name=main.name)
