"""Estimate, without torch, the time and memory that each published checkpoint needs here, and recommend one."""

import os
import shutil
import subprocess
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ps_tools.models.language.published import Published
from ps_tools.records.fields import Record

# A typical paper: the median text, or ten pages.
_TEXT_TOKENS, _PAGES, _PAGE_TOKENS, _PAGE_OPERATIONS = 10_000, 10, 1271, 7e12
# Layers, and the widths of a token, of the feed-forward layer and of the keys.
_SHAPES = {"3b": (36, 2048, 11008, 256), "7b": (28, 3584, 18944, 512)}
_SHARE_OF_PEAK = 0.8
_TOWER_BYTES, _PROGRAM_BYTES = 2.7e9, 1e9
_MAX_SECONDS_PER_PAPER = 15 * 60


@cache
def matmul_speed() -> float:
    """Measure the operations a second of fp32 matrix multiplication, on all cores."""
    import numpy as np

    square, seconds = np.ones((1536, 1536), np.float32), []
    other = square.copy()
    for _ in range(4):
        start = time.perf_counter()
        square @ other
        seconds.append(time.perf_counter() - start)
    return 2 * len(square) ** 3 / min(seconds)


def prefill_operations(layers: int, hidden: int, inner: int, keys: int, tokens: int) -> float:
    """Count the operations of one forward pass. The last layer runs for one token, and so is left out."""
    return (layers - 1) * tokens * 2.0 * hidden * (2 * hidden + 2 * keys + 3 * inner + tokens)


def _tokens(model: Published) -> int:
    return _TEXT_TOKENS if model.input == "text" else _PAGES * _PAGE_TOKENS + 400


def cpu_seconds(model: Published) -> float:
    """Estimate the seconds that a typical paper takes on this CPU."""
    operations = prefill_operations(*_SHAPES[model.size], _tokens(model))
    if model.input == "vision":
        operations += _PAGES * _PAGE_OPERATIONS
    return operations / (_SHARE_OF_PEAK * matmul_speed())


def cpu_bytes(model: Published) -> float:
    """Estimate the memory that a typical paper takes on a CPU.

    That is one layer as stored and in fp32, the paper's keys, values and activations, and any vision tower.
    """
    layers, hidden, inner, keys = _SHAPES[model.size]
    numbers = 2 * hidden * (2 * hidden + 2 * keys + 3 * inner) + _tokens(model) * (2 * layers * keys + 6 * hidden)
    tower_bytes = _TOWER_BYTES * 1.3 if model.input == "vision" else 0
    return _PROGRAM_BYTES + 4 * numbers + tower_bytes


def _gpu_bytes() -> float:
    """Return the memory of the first NVIDIA GPU, or 0 if there is none."""
    try:
        command = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
        return float(subprocess.run(command, capture_output=True, text=True, timeout=10).stdout.split()[0]) * 2**20
    except (OSError, IndexError, ValueError, subprocess.TimeoutExpired):
        return 0


def _hub_cache() -> Path:
    home = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "huggingface")
    return Path(os.environ.get("HF_HUB_CACHE") or Path(home, "hub")).expanduser().absolute()


def with_outlook(models: Sequence[Published]) -> list[Record]:
    """List the models with their needs here. Recommend the most accurate ICLR model that fits and is fast enough."""
    import psutil

    cache_folder, gpu = _hub_cache(), _gpu_bytes()
    disk = shutil.disk_usage(next(folder for folder in (cache_folder, *cache_folder.parents) if folder.exists())).free
    listings, suitable = [], []
    for model in models:
        listing = model.listing() | {
            "memory_gb": round(cpu_bytes(model) / 1e9, 1),
            "cpu_seconds": round(cpu_seconds(model)),
        }
        size = listing["download_gb"] * 1e9
        # On a GPU, the weights take half as much as they do on disk.
        listing["fits_gpu"] = 0.6 * size < gpu
        listings.append(listing)
        downloaded = (cache_folder / f"models--{model.hub_name.replace('/', '--')}").glob("snapshots/*/*.safetensors")
        fits_cpu = (
            cpu_bytes(model) < 0.75 * psutil.virtual_memory().total and listing["cpu_seconds"] <= _MAX_SECONDS_PER_PAPER
        )
        has_room = size < disk + sum(path.stat().st_size for path in downloaded if path.exists())
        if model.corpus == "ICLR" and has_room and (listing["fits_gpu"] or fits_cpu):
            suitable.append(listing)
    best = max(suitable, key=lambda listing: (listing["balanced_accuracy"], -listing["cpu_seconds"]), default=None)
    return [listing | {"recommended": listing is best} for listing in listings]
