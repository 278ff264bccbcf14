"""The two small public models that some tests use. `make test` runs this file to download them."""

import os
from pathlib import Path

import pytest

TEXT, VISION = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolVLM-256M-Instruct"
_HOME = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "huggingface")
CACHE = os.environ.get("HF_HUB_CACHE") or str(Path(_HOME, "hub"))


def cached(name):
    weights = Path(CACHE, f"models--{name.replace('/', '--')}").glob("snapshots/*/model.safetensors")
    return next((path.parent for path in weights), None)


def folder(name):
    return cached(name) or pytest.skip(f"{name} is not in the hub cache; python tests/hub_models.py downloads it")


if __name__ == "__main__":
    from ps_tools.errors import PsError
    from ps_tools.models.hub import fetch

    for model in (TEXT, VISION):
        try:
            cached(model) or fetch(model, weights=True)
        except PsError as error:
            print(f"Tests that need this model will be skipped: {error}")
