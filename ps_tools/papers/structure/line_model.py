"""Label the lines of a paper's opening pages with a small neural network. `recipes/line_model` trains it.

Each line starts as its features and words. In each layer it then sees the lines before and after it, its own block and
the two around that, its passage, the lines in its own type, and the whole opening. The answers of a few such networks are averaged.
"""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ps_tools.papers.structure.line_features import Features

Floats = NDArray[np.float32]
WEIGHTS = Path(__file__).with_suffix(".npz")
FEATURE_LIMIT = 5
"""The most standard deviations by which a feature counts, so that an odd page cannot outweigh all else."""


@cache
def _load() -> tuple[dict[str, Floats], dict[str, int]]:
    """Return the weights, most with one entry for each network, and the row of each known word. Row 0 is any other."""
    with np.load(WEIGHTS) as stored:
        weights = {name: stored[name].astype(np.float32) for name in stored.files if name != "words"}
        return weights, {word: row for row, word in enumerate(stored["words"].tobytes().decode().split(), 1)}


def label_chances(features: Features) -> Floats:
    """Return a row for each line, with the probability of each `Label` in order."""
    weights, rows = _load()
    values = (np.array(features.values, np.float32) - weights["mean"]) / weights["scale"]
    words = [[rows.get(word, 0) for word in line] or [0] for line in features.words]
    word_lines = np.repeat(np.arange(len(words)), [len(line) for line in words])
    inputs = [
        np.broadcast_to(values.clip(-FEATURE_LIMIT, FEATURE_LIMIT), (len(weights["input"]), *values.shape)),
        _means(weights["any_word"][:, [row for line in words for row in line]], word_lines),
        weights["first_word"][:, [line[0] for line in words]],
    ]
    state = np.maximum(np.concatenate(inputs, axis=2) @ weights["input"] + weights["input_bias"], 0)
    lines, (blocks, *groups) = np.arange(len(words)), np.array([features.blocks, features.passages, features.styles])
    for layer, bias in zip(weights["layers"].swapaxes(0, 1), weights["layer_biases"].swapaxes(0, 1), strict=True):
        by_block = _means(state, blocks)
        seen = [state.take(lines + step, axis=1, mode="clip") for step in (-1, 0, 1)]
        seen += [by_block.take(blocks + step, axis=1, mode="clip") for step in (-1, 0, 1)]
        seen += [_means(state, group)[:, group] for group in groups]
        seen.append(np.broadcast_to(state.max(axis=1, keepdims=True), state.shape))
        state = state + np.maximum(np.concatenate(seen, axis=2) @ layer + bias, 0)
    scores = state @ weights["output"] + weights["output_bias"]
    odds = np.exp(scores - scores.max(axis=2, keepdims=True))
    chances: Floats = (odds / odds.sum(axis=2, keepdims=True)).mean(axis=0)
    return chances


def _means(values: Floats, groups: NDArray[np.int_]) -> Floats:
    """Average along the second axis within each group. The groups are numbered from 0, with no gaps."""
    counts = np.bincount(groups)
    sums: Floats = np.add.reduceat(values[:, np.argsort(groups, kind="stable")], counts.cumsum() - counts, axis=1)
    sums /= counts[:, None]
    return sums
