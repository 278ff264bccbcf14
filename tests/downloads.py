"""Three small public models, llama.cpp's converter and axe-core, which some tests use. `make test-all` downloads them."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from ps_tools.errors import PsError
from ps_tools.ggml.converter import cached_converter, find_converter
from ps_tools.models.language.hub import fetch

TEXT, VISION = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolVLM-256M-Instruct"
EMBEDDING = "sentence-transformers/all-MiniLM-L6-v2"
_HOME = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "huggingface")
CACHE = os.environ.get("HF_HUB_CACHE") or str(Path(_HOME, "hub"))
CONVERTER = cached_converter()
AXE = CONVERTER.parent / "axe-core"


def converter():
    return (
        CONVERTER
        if CONVERTER.is_dir()
        else pytest.skip("llama.cpp's converter is not cached; python tests/downloads.py gets it")
    )


def axe():
    script = AXE / "node_modules" / "axe-core" / "axe.min.js"
    return (
        script.read_text("utf-8")
        if script.is_file()
        else pytest.skip("needs axe-core; python tests/downloads.py gets it with npm")
    )


def cached(name):
    weights = Path(CACHE, f"models--{name.replace('/', '--')}").glob("snapshots/*/model.safetensors")
    return next((path.parent for path in weights), None)


def folder(name):
    return cached(name) or pytest.skip(f"{name} is not in the hub cache; python tests/downloads.py downloads it")


if __name__ == "__main__":
    from huggingface_hub import snapshot_download

    try:
        find_converter()
    except PsError as error:
        print(f"Tests of ps-export will be skipped: {error}")
    if shutil.which("npm") and not AXE.is_dir():
        subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--prefix", AXE, "axe-core@4"], check=False)
    for model in (TEXT, VISION):
        try:
            cached(model) or fetch(model, weights=True)
        except PsError as error:
            print(f"Tests that need this model will be skipped: {error}")
    try:
        # Unlike the others, it has settings in a subfolder.
        cached(EMBEDDING) or snapshot_download(EMBEDDING, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    except OSError as error:
        print(f"The test of embeddings will be skipped: {error}")
