"""Score with a model in transformers' format, on CUDA, Apple silicon or the CPU."""

from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image

from ps_tools.errors import PaperError, PsError, arg
from ps_tools.models.hf.compiling import should_compile
from ps_tools.models.hf.devices import choose_device, free_bytes, has_fast_bf16, is_out_of_memory, release_memory
from ps_tools.models.hf.generation import ReplyGenerator
from ps_tools.models.hf.network import Network, is_supported
from ps_tools.models.hf.prefill import Prefill, can_prefill
from ps_tools.models.hf.pretrained import Pretrained
from ps_tools.models.hf.vision import Collator
from ps_tools.models.language.base import LanguageScorer, Prepared
from ps_tools.models.language.outlook import cpu_seconds
from ps_tools.models.language.prompt import ICLR_PROMPT
from ps_tools.models.language.published import published_as
from ps_tools.models.language.variants import card_for_options
from ps_tools.models.scorer import DEFAULTS, Options, Score
from ps_tools.progress import alert, format_duration

# Tokens at a time, as memory runs out. The score is the same for each.
_PIECE_TOKENS = (None, 2048, 256)
_MEMORY_HEADROOM = 1.15


def transformer_scorer(name: str, options: Options = DEFAULTS, *, exact: bool = False) -> "TransformerScorer":
    """Load a model onto the device if it fits, or stream it from disk on the CPU. `exact` prefers fp32 to bf16."""
    source, device = Pretrained(name), choose_device(options.device)
    dtypes = [torch.bfloat16] if has_fast_bf16(device) and not exact else [torch.float32, torch.bfloat16]
    can_stream = can_prefill(source) and not source.card.reasons and not options.compiled
    if can_stream and device.type == "cpu":
        return StreamedScorer(source, options)
    free = free_bytes(device)
    for dtype in dtypes[:1] if exact and can_stream else dtypes:
        if (needed := source.parameters * dtype.itemsize * _MEMORY_HEADROOM) <= free:
            return LoadedScorer(source, options, device, dtype)
    shortage = f"{source.name} needs {needed / 2**30:.1f} GiB, and {free / 2**30:.1f} GiB is free on the {device.type}"
    if can_stream and options.device == "auto":
        alert(f"{shortage}, so it runs on the CPU")
        return StreamedScorer(source, options)
    remedy = arg("device", "cpu") if can_stream else "a smaller model, or one from ps-export"
    raise PsError(f"{shortage}. Use {remedy}.")


class TransformerScorer(LanguageScorer):
    """The card and the encoder of a model in transformers' format."""

    device = torch.device("cpu")
    dtype = torch.float32

    def __init__(self, source: Pretrained, options: Options) -> None:
        self.card = card_for_options(source.card, options)
        max_tokens = options.max_tokens or self.card.settings.get("max_tokens")
        self._reply_tokens = self.card.reasons and (options.max_reply_tokens or self.card.settings["max_reply_tokens"])
        self.encoder = source.encoder(self.card.prompt or ICLR_PROMPT, self.card.view, max_tokens, self._reply_tokens)


def _out_of_memory(ids: Sequence[int]) -> PaperError:
    return PaperError("out_of_memory", f"{len(ids):,} tokens do not fit in memory", f"lower {arg('max_tokens')}")


class StreamedScorer(TransformerScorer):
    """A scorer that runs on the CPU and reads one layer at a time from disk."""

    def __init__(self, source: Pretrained, options: Options) -> None:
        super().__init__(source, options)
        if (published := published_as(self.card.name)) and not options.max_tokens:
            alert(f"{published.alias} takes about {format_duration(cpu_seconds(published))} a paper on this CPU")
        self._prefill = Prefill(source, options.threads)

    def _run(self, ids: Sequence[int], images: Sequence[Image.Image]) -> tuple[torch.Tensor, torch.Tensor]:
        try:
            return self._prefill.run(ids, images, self.encoder.decision_ids)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
        raise _out_of_memory(ids)

    def decision_logits(self, ids: Sequence[int], images: Sequence[Image.Image]) -> Sequence[float]:
        return self._run(ids, images)[0].tolist()

    def token_attention(self, prepared: Prepared) -> Sequence[float] | None:
        return self._run(prepared.encoded.ids, prepared.images)[1].tolist()


class LoadedScorer(TransformerScorer):
    """A scorer with all its weights on the device."""

    def __init__(self, source: Pretrained, options: Options, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__(source, options)
        self.device, self.dtype = device, dtype
        self._model: Any = source.load(dtype).eval().to(device)
        self._generator = (
            ReplyGenerator(self._model, source, self.encoder, self._reply_tokens) if self.card.reasons else None
        )
        self._network = Network(self._model) if is_supported(source.config) else None
        self._collator = Collator(self._model, source.image_settings, device) if self._network else None
        if source.sees_images and not self._network:
            raise PsError(f"{source.name} has a decoder that cannot be run with images. Use Qwen2.5-VL or SmolVLM.")
        self._compiled, self._parameters, self._tokens = options.compiled, source.parameters, 0

    def finish(self, prepared: Prepared) -> Score:
        return self._generator.score(self.card.name, prepared) if self._generator else super().finish(prepared)

    def decision_logits(self, ids: Sequence[int], images: Sequence[Image.Image]) -> Sequence[float]:
        # How many papers will come is unknown. Those that have come are the best guess.
        self._tokens += len(ids)
        if self._network and should_compile(self.device, self._compiled, 2.0 * self._parameters * self._tokens):
            self._network.compile_layers()
            self._compiled = False  # not again
        for piece in _PIECE_TOKENS:
            try:
                return self._forward(ids, images, piece).tolist()
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
            release_memory(self.device)
        raise _out_of_memory(ids)

    def token_attention(self, prepared: Prepared) -> Sequence[float] | None:
        if not self._network or self._generator:
            return None
        weights: list[torch.Tensor] = []
        last: Any = self._network.blocks[-1]
        last.on_attention = weights.append
        try:
            self.finish(prepared)
        finally:
            last.on_attention = None
        return weights[-1].tolist()

    @torch.no_grad()
    def _forward(self, ids: Sequence[int], images: Sequence[Image.Image], piece: int | None) -> torch.Tensor:
        tokens = list(self.encoder.decision_ids)
        if self._network and self._collator:
            logits: torch.Tensor = self._network(*self._collator.inputs(ids, images), tokens=tokens, piece=piece)
        else:
            batch = torch.tensor([ids], device=self.device)
            logits = self._model(batch, logits_to_keep=1, use_cache=False).logits[0, -1, tokens].float()
        return logits
