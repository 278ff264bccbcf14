"""Fine-tune SmolLM2-135M on real ICLR 2026 abstracts, beside the linear model on the same papers.

It takes about half an hour on one core, and resumes if it is stopped.
"""

import random
from pathlib import Path

from harness import data_folder, pipe, read_jsonl, report

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
TRAIN_PER_CLASS, VALIDATION = 200, 400


def main() -> None:
    papers = [paper for paper in read_jsonl(data_folder() / "iclr-abstracts.jsonl.gz") if paper["year"] == 2026]
    random.Random(42).shuffle(papers)
    corpus = [paper | {"split": "validation"} for paper in papers[:VALIDATION]]
    for decision in ("accept", "reject"):
        own = [paper for paper in papers[VALIDATION:] if paper["decision"] == decision]
        corpus += [paper | {"split": "train"} for paper in own[:TRAIN_PER_CLASS]]
    recipes = {BASE: ["--epochs", 1, "--lr", 2e-5, "--batch-size", 16, "--checkpoint-every", 5], "linear": []}
    for base, flags in recipes.items():
        out_dir = Path("work", "small-fine-tune", Path(base).name)
        (card,) = pipe(["ps-train", "--base", base, "--view", "abstract", "--out-dir", out_dir, *flags], corpus)
        figures = card["results"]["validation"]
        report(f"{base}, validation AUC", figures["auc"], note="95%: {:.3f} to {:.3f}".format(*figures["auc_ci"]))


if __name__ == "__main__":
    main()
