"""An embedding model's query side in ONNX, which loads in less time than torch takes to import."""

import json
import logging
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ps_tools.errors import PsError, first_line

Vector = NDArray[np.float32]

PROBE = "A sentence whose vector shows whether the model is still the same."
MAX_PARAMETERS = 500_000_000
"""The copy takes four bytes for each, and runs on the CPU."""
_TRIALS = ("x", PROBE, "  Schrödinger’s BRIDGE,\n$x^2$ 学习 [SEP] </s> ", "many words " * 600)


def are_alike(one: Vector, other: Vector) -> bool:
    """Both are of length 1."""
    return one.shape == other.shape and bool(one @ other > 0.9999)


def embed_query(model: Any, query: str) -> Vector:
    """The plain way, which a `QueryModel` must equal."""
    return np.asarray(model.encode_query(query, normalize_embeddings=True, show_progress_bar=False), np.float32)


class QueryModel:
    def __init__(self, folder: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        from tokenizers import Tokenizer

        settings = onnxruntime.SessionOptions()
        settings.log_severity_level = 4
        # Both would read every weight, which takes longer than they save on a query.
        settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        settings.add_session_config_entry("session.disable_prepacking", "1")
        try:
            self._session = onnxruntime.InferenceSession(folder / "model.onnx", settings, ["CPUExecutionProvider"])
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
            self._prompt: str = json.loads((folder / "prompt.json").read_bytes())
        except Exception as error:  # neither library's errors have a narrower class in common
            raise PsError(first_line(error)) from None

    def embed(self, query: str) -> Vector:
        ids = self._tokenizer.encode(self._prompt + query).ids
        vector: Vector = self._session.run(None, {"ids": np.array([ids], np.int64)})[0]
        return vector


def export_query_model(model: Any, folder: Path) -> None:
    """Moves `model` to the CPU. Raises a PsError that says why, unless the copy gives the model's own vectors."""
    if sum(weights.numel() for weights in model.parameters()) > MAX_PARAMETERS:
        raise PsError(f"it has over {MAX_PARAMETERS:,} parameters")
    try:
        _write(model.cpu().float(), folder)
        copy = QueryModel(folder)
        is_faithful = all(are_alike(copy.embed(text), embed_query(model, text)) for text in _TRIALS)
    except OSError:
        raise
    except Exception as error:  # the exporter passes on those of any model's code
        raise PsError(f"it does not export to ONNX: {first_line(error)}") from None
    if not is_faithful:
        raise PsError("its copy in ONNX gives other vectors")


def _write(model: Any, folder: Path) -> None:
    import torch
    from tokenizers import Tokenizer

    class Encoder(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, ids: torch.Tensor) -> torch.Tensor:
            features = self.model({"input_ids": ids, "attention_mask": torch.ones_like(ids)}, task="query")
            return torch.nn.functional.normalize(features["sentence_embedding"])[0]

    tokenizer = Tokenizer.from_str(model.tokenizer.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.enable_truncation(model.max_seq_length)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    (folder / "prompt.json").write_text(json.dumps(model.prompts.get("query") or ""))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            Encoder().eval(),
            (torch.tensor([tokenizer.encode(PROBE).ids]),),
            folder / "model.onnx",
            input_names=["ids"],
            dynamic_shapes=({1: torch.export.Dim.DYNAMIC},),
            verbose=False,
        )
