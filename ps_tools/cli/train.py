"""The command ps-train."""

from typing import Any

import ps_tools as ps
from ps_tools.cli.contract import Run, command
from ps_tools.cli.tables.artifacts import TRAINED
from ps_tools.parallel.processes import is_first_process


@command(
    "ps-train",
    ps.train,
    examples=[
        "ps-train corpus.jsonl.gz --base linear --out-dir model",
        "ps-train published.jsonl --within-decision --out-dir model",
        "ps-train abstracts.csv --base linear --view abstract --out-dir abstract-model",
        "ps-train corpus.jsonl.gz --base Qwen/Qwen2.5-VL-7B-Instruct --view pages --out-dir vision-model",
    ],
    papers=True,
)
def main(run: Run, **options: Any) -> None:
    """Train a model on papers with decisions, and write its card as one record.

    The linear model is ridge regression on word n-grams and counts of style and structure, tuned and measured by
    cross-validation. The probe is logistic regression on the counts alone.
    Any other --base is fine-tuned by the PaperScorer recipe, and the same command resumes it.
    Papers are anonymized first, and those whose `split` is `test` are never learned from. A corpus that leaks its
    decisions, or has a paper in two splits, is refused.
    """
    card = ps.train(run.input, seed=run.seed, **options)
    # Under torchrun, the first process writes for all.
    if card["kind"] == "linear" or is_first_process():
        run.write([card], TRAINED, single=True)
