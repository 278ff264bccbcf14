"""Convert a model in transformers' format to a GGUF file that holds its card."""

import json
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ps_tools.errors import PsError
from ps_tools.extras import require_extra
from ps_tools.ggml import VERSION
from ps_tools.ggml.converter import convert, find_converter
from ps_tools.ggml.engine import Engine, LoadError, quantize, require_runtime
from ps_tools.ggml.file_format import copy_with_json, is_gguf, projector_beside, rewrite_first_json, sampled_hash
from ps_tools.models.card import Card
from ps_tools.models.export_check import Check
from ps_tools.models.language.gguf import CARD_KEY, INPUT_KEY, TOKENIZER_KEY
from ps_tools.models.language.hub import hub_name
from ps_tools.models.language.prompt import ICLR_PROMPT
from ps_tools.models.scoring import kind_of
from ps_tools.progress import alert, log
from ps_tools.records.atomic import atomic_file, replace_file, require_disk, scratch_beside
from ps_tools.records.fields import Record
from ps_tools.records.paths import absolute
from ps_tools.records.private import private_folder

if TYPE_CHECKING:
    from ps_tools.models.hf.pretrained import Pretrained

_MEMORY_HEADROOM = 1.2
"""The memory that loading takes, as a multiple of the weights' size."""


def convert_model(
    model: str,
    target: Path,
    quant: str,
    view: str | None,
    llama_cpp: Path | None,
    check: Callable[[Card], Check] | None,
    tolerance: float,
    device: str,
) -> Record:
    """Write the GGUF file and any projector, and return the card. `check` reads the papers to compare the two models on."""
    _check_model_and_target(model, target)
    require_extra("gguf,models", "ps-export")
    require_runtime("ps-export")
    from ps_tools.models.hf.pretrained import Pretrained

    source = Pretrained(model)
    if source.sees_images and source.config.model_type != "qwen2_5_vl":
        raise PsError(
            f"llama.cpp cuts up images for {model} in another way than ps-score does. Export a Qwen2.5-VL model."
        )
    if source.card.reasons:
        raise PsError(f"{model} reasons before it decides, and a GGUF is scored in one pass. Export a model from SFT.")
    card = source.card.seeing(view)
    source.check_view(card.view)
    with scratch_beside(target, private_folder) as scratch:
        # Read the papers first, so that a fault in them is found before the slow conversion.
        papers = None if check is None else check(card)
        draft = scratch / "made" / target.name
        card = _write_gguf(source, card, draft, quant, find_converter(llama_cpp), scratch)
        _require_loadable(draft, model)
        if papers:
            log.info(f"scoring {papers.count} papers with the original and the export")
            card = papers.run(model, draft, card, tolerance, device)
            rewrite_first_json(draft, CARD_KEY, json.dumps(card.to_record()))
            if target.exists() and not card.results["export_check"]["passed"]:
                alert(f"{target} stays as it was, since the new export failed its check")
                target = target.with_suffix(".failed.gguf")
        if source.sees_images:
            replace_file(projector_beside(target), projector_beside(draft))
        replace_file(target, draft)
    projector = absolute(projector_beside(target)) if source.sees_images else None
    return card.summary() | {"file": absolute(target), "projector": projector, "bytes": target.stat().st_size}


def _check_model_and_target(model: str, target: Path) -> None:
    if kind_of(model) == "linear":
        raise PsError(f"{model} is a linear model, which is already portable: ps-score runs it offline, without torch.")
    if is_gguf(model):
        raise PsError(f"{model} is a GGUF already. Give the model that it came from first, and then the file to write.")
    if not is_gguf(target) or target.is_dir():
        raise PsError(f"{target} is no name for the file to write. Give one that ends in .gguf.")
    hub_name(model)


def _require_loadable(export: Path, model: str) -> None:
    """Raise if llama.cpp cannot load the export, since the converter does not notice a missing tensor.

    The check is skipped if the file is too large for this machine's memory.
    """
    import psutil

    if _MEMORY_HEADROOM * export.stat().st_size < psutil.virtual_memory().available:
        try:
            Engine(export, use_gpu=False).close()
        except LoadError as error:
            cause = f"llama.cpp cannot load the export ({error.cause})"
            raise PsError(f"{cause}. Check that the weights of {model} are whole.") from None


def _write_gguf(
    source: "Pretrained",
    card: Card,
    target: Path,
    quant: str,
    converter: Path,
    scratch: Path,
) -> Card:
    """Convert and quantize the model, write it with its card and tokenizer to `target`, and return the card."""
    encoder = source.encoder(card.prompt or ICLR_PROMPT, card.view, card.settings.get("max_tokens"))
    number_type, weight_bytes = ("f32", 4) if quant == "f32" else ("f16", 2)
    # Each step holds its input and its output, and a merged adapter is one more copy.
    copies = 3.05 if source.adapts else 2.05
    require_disk(scratch, source.parameters * weight_bytes * copies, "the export")
    folder = source.weights_folder()
    if source.adapts:
        log.info("merging the adapter into its base")
        folder = _merge_adapter(source, scratch / "merged", weight_bytes)
    name = card.name if card.results or card.trained_on else Path(absolute(card.name)).name
    name, weights, projector = f"{name}.{quant}", scratch / "weights.gguf", scratch / "projector.gguf"
    settings = card.settings | {"quant": quant, "llama_cpp_python": VERSION, "max_tokens": encoder.max_tokens}
    log.info(f"converting to {number_type}")
    convert(
        converter,
        folder,
        weights,
        number_type,
        name,
        splits_as_qwen=type(source.tokenizer).__name__ == "Qwen2Tokenizer",
    )
    if source.sees_images:
        convert(converter, folder, projector, number_type, name, projector=True)
        settings["projector"] = {"file": projector_beside(target).name, "hash": sampled_hash(projector)}
    if quant != number_type:
        log.info(f"quantizing to {quant}")
        quantize(weights, scratch / "quantized.gguf", quant)
        (scratch / "quantized.gguf").replace(weights)
    card = replace(card, name=name, kind="gguf", calibration=replace(card.calibration, model=name), settings=settings)
    input_format = {"frame": encoder.frame, "image_marks": encoder.image_tokens and asdict(encoder.image_tokens)}
    entries = {
        CARD_KEY: json.dumps(card.to_record()),
        INPUT_KEY: json.dumps(input_format),
        TOKENIZER_KEY: source.tokenizer_json,
    }
    with atomic_file(target) as file:
        copy_with_json(weights, file, entries)
        if source.sees_images:
            projector.replace(projector_beside(target))
    weights.unlink()
    return card


def _merge_adapter(source: "Pretrained", folder: Path, weight_bytes: int) -> Path:
    """Merge a LoRA adapter into its base model, save the result in `folder`, and return that folder."""
    import torch

    from ps_tools.models.hf.devices import free_bytes

    needed, free = _MEMORY_HEADROOM * weight_bytes * source.parameters, free_bytes(torch.device("cpu"))
    if needed > free:
        raise PsError(
            f"merging the adapter needs {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free. Use a larger machine."
        )
    # Not in bf16, which would round most of a small adapter away.
    source.load(torch.float32 if weight_bytes == 4 else torch.float16, merge=True).save_pretrained(folder)
    source.save_inputs(folder)
    return folder
