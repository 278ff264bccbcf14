"""Train the line model, and write its weights into the package. Needs torch, and TeX and LibreOffice for simulated papers.

The papers that are marked `aside` are never used. benchmarks/first_pages.py measures on them.
"""

import argparse
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from random import Random

import numpy as np
import torch
from labelled import SIMULATED, Labelled, listed, simulated
from torch import nn
from variants import Variant

from ps_tools.papers.rules.furniture import take_furniture
from ps_tools.papers.structure.layout import Label
from ps_tools.papers.structure.line_features import line_features
from ps_tools.papers.structure.line_model import FEATURE_LIMIT, WEIGHTS
from ps_tools.papers.structure.measures import measure_body

NETWORKS, LAYERS, WIDTH, WORD_WIDTH, VIEWS = 4, 3, 48, 16, 9
EPOCHS, BATCH_PAPERS, RATE, DECAY, DROPOUT = 8, 8, 4e-3, 0.05, 0.1
VARIANTS = {"ml": 6, "other": 14, SIMULATED: 5}
# A word is known if this many real papers have it, so that the list holds no paper's own words.
LEAST_PAPERS = 8
GROUPS = ("blocks", "passages", "styles")
CLASSES = {label.value: index for index, label in enumerate(Label)}
# Most lines are plain text, and a wrong title or byline costs more.
CLASS_WEIGHTS = torch.tensor([{"T": 3, "B": 3, "X": 0.7}.get(label, 1.5) for label in CLASSES])


def examples_of(papers: list[Labelled], share: slice) -> list[dict]:
    """Return the features and targets of a share of the papers, each as it is and in its variants."""
    donors, examples = [paper for paper in papers if paper.kind != SIMULATED], []
    for paper in papers[share]:
        random = Random(paper.path.name)
        for number in range(VARIANTS[paper.kind]):
            variant = Variant(paper, donors, random)
            if number:
                variant.vary()
            pages = variant.pages()
            body = measure_body(pages)
            take_furniture(pages, body)
            features = line_features(pages, body)
            targets = [CLASSES.get(variant.labels[line], -1) for line in features.lines]
            # A figure's many short labels must not outweigh the sentences.
            weights = [min(1, 0.1 + len(line.text) / 20) for line in features.lines]
            example = features._asdict() | {"values": np.array(features.values, np.float32), "lines": None}
            examples.append(example | {"targets": targets, "weights": weights})
    return examples


def as_tensors(example: dict, rows: dict[str, int], mean: np.ndarray, scale: np.ndarray) -> dict:
    words = [[rows.get(word, 0) for word in line] or [0] for line in example["words"]]
    found = {name: torch.tensor(example[name]) for name in (*GROUPS, "targets", "weights")}
    return found | {
        "values": torch.tensor(((example["values"] - mean) / scale).clip(-FEATURE_LIMIT, FEATURE_LIMIT)),
        "words": torch.tensor([row for line in words for row in line]),
        "lengths": torch.tensor([len(line) for line in words]),
    }


def as_batch(papers: list[dict]) -> dict:
    """Join papers into one long list of lines, with the indexes by which a line sees others of its own paper."""
    batch = {name: torch.cat([paper[name] for paper in papers]) for name in papers[0]}
    parts: dict[str, list] = {"near_lines": [], "near_blocks": [], "passages": [], "styles": [], "papers": []}
    offsets, steps = Counter(), torch.tensor([-1, 0, 1])
    for number, paper in enumerate(papers):
        groups = {"lines": torch.arange(len(paper["blocks"]))} | {name: paper[name] for name in GROUPS}
        for name, group in groups.items():
            last = int(group.max())
            if name in parts:
                parts[name].append(offsets[name] + group)
            else:
                parts[f"near_{name}"].append(offsets[name] + (group[:, None] + steps).clamp(0, last))
            offsets[name] += last + 1
        parts["papers"].append(torch.full_like(paper["blocks"], number))
    return batch | {name: torch.cat(part) for name, part in parts.items()}


def means(state: torch.Tensor, groups: torch.Tensor) -> torch.Tensor:
    counts = torch.bincount(groups)
    return state.new_zeros(len(counts), state.shape[1]).index_add(0, groups, state) / counts[:, None]


class Network(nn.Module):
    """One network of the line model, as `ps_tools.papers.structure.line_model` runs it."""

    def __init__(self, features: int, words: int) -> None:
        super().__init__()
        self.any_word, self.first_word = nn.EmbeddingBag(words, WORD_WIDTH), nn.Embedding(words, WORD_WIDTH)
        for embedding in (self.any_word, self.first_word):
            nn.init.normal_(embedding.weight, std=0.1)
        self.input = nn.Linear(features + 2 * WORD_WIDTH, WIDTH)
        self.layers = nn.ModuleList(nn.Linear(VIEWS * WIDTH, WIDTH) for _ in range(LAYERS))
        self.output = nn.Linear(WIDTH, len(Label))

    def dropped(self, values: torch.Tensor) -> torch.Tensor:
        """Drop whole features of a batch's lines in bands, which is far quicker than dropout of each value."""
        if not self.training:
            return values
        keeps = (torch.rand(len(values) // 16 + 1, values.shape[1]) > DROPOUT) / (1 - DROPOUT)
        return values * keeps.repeat_interleave(16, 0)[: len(values)]

    def forward(self, batch: dict) -> torch.Tensor:
        words, starts = batch["words"], batch["lengths"].cumsum(0) - batch["lengths"]
        if self.training:
            words = words * (torch.rand(len(words)) > 2 * DROPOUT)
        inputs = [self.dropped(batch["values"]), self.any_word(words, starts), self.first_word(words[starts])]
        state = self.input(torch.cat(inputs, 1)).relu()
        sizes = torch.bincount(batch["papers"]).tolist()
        for layer in self.layers:
            shown = self.dropped(state)
            seen = [
                shown.index_select(0, batch["near_lines"].flatten()).view(len(state), -1),
                means(shown, batch["near_blocks"][:, 1])
                .index_select(0, batch["near_blocks"].flatten())
                .view(len(state), -1),
                *(means(shown, batch[name]).index_select(0, batch[name]) for name in GROUPS[1:]),
                torch.stack([paper.max(0).values for paper in state.split(sizes)]).index_select(0, batch["papers"]),
            ]
            state = state + layer(torch.cat(seen, 1)).relu()
        return self.output(state)

    def arrays(self) -> dict[str, np.ndarray]:
        found = {
            "any_word": self.any_word.weight,
            "first_word": self.first_word.weight,
            "input": self.input.weight.T,
            "input_bias": self.input.bias[None],
            "layers": torch.stack([layer.weight.T for layer in self.layers]),
            "layer_biases": torch.stack([layer.bias[None] for layer in self.layers]),
            "output": self.output.weight.T,
            "output_bias": self.output.bias[None],
        }
        return {name: values.detach().numpy() for name, values in found.items()}


def fit(examples: list[dict], rows: dict[str, int], mean: np.ndarray, scale: np.ndarray, seed: int) -> dict:
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    papers, random = [as_tensors(example, rows, mean, scale) for example in examples], Random(seed)
    network = Network(len(mean), len(rows) + 1)
    optimizer = torch.optim.AdamW(network.parameters(), RATE, weight_decay=DECAY, fused=True)
    starts = range(0, len(papers), BATCH_PAPERS)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, total_steps=EPOCHS * len(starts), pct_start=0.15)
    for _ in range(EPOCHS):
        random.shuffle(papers)
        for start in starts:
            batch = as_batch(papers[start : start + BATCH_PAPERS])
            losses = nn.functional.cross_entropy(
                network(batch), batch["targets"], CLASS_WEIGHTS, ignore_index=-1, reduction="none"
            )
            optimizer.zero_grad()
            ((losses * batch["weights"]).sum() / (100 * BATCH_PAPERS)).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimizer.step()
            schedule.step()
    return network.arrays()


def train(papers: list[Labelled], out: Path, networks: int = NETWORKS) -> None:
    """Fit the networks to the papers, and write their weights to `out`."""
    real = (paper for paper in papers if paper.kind != SIMULATED)
    counts = Counter(
        word
        for paper in real
        for word in {word for line in line_features(paper.pages, measure_body(paper.pages)).words for word in line}
    )
    words = sorted(word for word, count in counts.items() if count >= LEAST_PAPERS)
    with ProcessPoolExecutor(2) as pool:
        halves = pool.map(partial(examples_of, papers), [slice(0, None, 2), slice(1, None, 2)])
        examples = [example for half in halves for example in half if example["targets"]]
        values = np.concatenate([example["values"] for example in examples[::5]])
        mean, scale = values.mean(0), values.std(0).clip(0.25)
        rows = {word: row for row, word in enumerate(words, 1)}
        fitted = list(pool.map(partial(fit, examples, rows, mean, scale), range(networks)))
    weights = {name: np.stack([each[name] for each in fitted]).astype(np.float16) for name in fitted[0]}
    np.savez(out, **weights, mean=mean, scale=scale, words=np.frombuffer(" ".join(words).encode(), np.uint8))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with first-pages/ and papers/")
    parser.add_argument("--simulated", type=Path, default=Path("work/simulated"), help="where simulated papers go")
    options = parser.parse_args()
    train([*(paper for paper in listed(options.data) if not paper.is_aside), *simulated(options.simulated, 3)], WEIGHTS)


if __name__ == "__main__":
    main()
