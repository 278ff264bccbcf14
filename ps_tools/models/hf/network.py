"""A decoder run for its last position alone, on the weights of a transformers model.

A paper is always one unpadded sequence: thousands of tokens fill a GPU, and no score can depend on another paper.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ps_tools.models.hf.attention import attend, last_weights, rotate
from ps_tools.models.hf.compiling import compile_for_all_lengths

DECODER_TYPES = ("qwen2", "qwen2_5_vl_text", "qwen3", "llama")


def is_supported(config: Any) -> bool:
    """Return whether `Network` can run the decoder of a model with this config."""
    text = config.get_text_config()
    return (
        text.model_type in DECODER_TYPES
        and "sliding_attention" not in (getattr(text, "layer_types", None) or ())
        and text.rope_parameters["rope_type"] not in ("dynamic", "longrope")
    )


def _before_attention(layer: Any, hidden: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    attention, normed = layer.self_attn, layer.input_layernorm(hidden)
    query, key, value = (
        project(normed).unflatten(1, (-1, attention.head_dim))
        for project in (attention.q_proj, attention.k_proj, attention.v_proj)
    )
    if hasattr(attention, "q_norm"):
        query, key = attention.q_norm(query), attention.k_norm(key)
    return rotate(query, cos, sin), rotate(key, cos, sin), value


def _after_attention(layer: Any, hidden: Tensor, mixed: Tensor) -> Tensor:
    hidden = hidden + layer.self_attn.o_proj(mixed)
    out: Tensor = hidden + layer.mlp(layer.post_attention_layernorm(hidden))
    return out


class DecoderLayer(nn.Module):
    """One layer. Attention stays outside the compiled halves, so that its kernel is chosen as it runs."""

    def __init__(self, layer: nn.Module, is_last: bool) -> None:
        super().__init__()
        self.layer, self.is_last = layer, is_last
        self.before: Callable[..., tuple[Tensor, Tensor, Tensor]] = _before_attention
        self.after: Callable[..., Tensor] = _after_attention
        self.on_attention: Callable[[Tensor], None] | None = None

    def forward(self, hidden: Tensor, cos: Tensor, sin: Tensor, recompute: bool, piece: int | None) -> Tensor:
        if recompute:
            out: Tensor = checkpoint(self._run, hidden, cos, sin, piece, use_reentrant=False, preserve_rng_state=False)
            return out
        return self._run(hidden, cos, sin, piece)

    def _run(self, hidden: Tensor, cos: Tensor, sin: Tensor, piece: int | None) -> Tensor:
        query, key, value = self.before(self.layer, hidden, cos, sin)
        if self.is_last:
            if self.on_attention:
                self.on_attention(last_weights(query, key).mean((0, 1)))
            return _after_attention(self.layer, hidden[-1:], attend(query[-1:], key, value))
        if piece is None:
            return self.after(self.layer, hidden, attend(query, key, value))
        out = torch.empty_like(hidden)
        for start in range(0, len(hidden), piece):
            end = start + piece
            mixed = attend(query[start:end], key[:end], value[:end])
            out[start:end] = _after_attention(self.layer, hidden[start:end], mixed)
        return out


def decoder_of(model: Any) -> Any:
    """Return a model's text decoder, wherever its architecture nests it."""
    inner = model.model
    return getattr(inner, "language_model", None) or getattr(inner, "text_model", inner)


class Rotation:
    """A map from positions, as (axes, length), to the cosines and sines that `rotate` takes."""

    def __init__(self, rotary: Any) -> None:
        self._frequencies, self._scale = rotary.inv_freq.float(), rotary.attention_scaling
        # Qwen2.5-VL turns some of each head by time, some by row and some by column.
        sections = rotary.config.rope_parameters.get("mrope_section") or [len(self._frequencies)]
        self._axis_of_frequency = torch.arange(len(sections)).repeat_interleave(torch.tensor(sections))

    def __call__(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        self._frequencies = self._frequencies.to(positions.device)
        self._axis_of_frequency = self._axis_of_frequency.to(positions.device)
        angles = (positions[self._axis_of_frequency].T.contiguous() * self._frequencies)[:, None]
        return angles.cos() * self._scale, angles.sin() * self._scale


class Network(nn.Module):
    """A language model's decoder and head. The frozen vision tower is not part of it."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        decoder = decoder_of(model)
        self.embed, self.norm, self.head = decoder.embed_tokens, decoder.norm, model.lm_head
        layers = list(decoder.layers)
        self.blocks = nn.ModuleList(DecoderLayer(layer, layer is layers[-1]) for layer in layers)
        self._rotation = Rotation(decoder.rotary_emb)

    def compile_layers(self, backend: Any = None) -> None:
        """Compile the layers' two halves, as two graphs that serve every layer and every length."""
        before, after = (compile_for_all_lengths(half, backend) for half in (_before_attention, _after_attention))
        for block in self.blocks:
            block.before, block.after = before, after  # type: ignore[assignment]

    def forward(
        self,
        ids: Tensor,
        positions: Tensor,
        images: tuple[Tensor, Tensor] | None = None,
        *,
        tokens: Sequence[int] | None = None,
        recomputed: int = 0,
        piece: int | None = None,
    ) -> Tensor:
        """Return the logits of the next token: all of them or, computed in fp32, those of `tokens`.

        `positions` is (axes, length), and `images` is which tokens stand for images, and their embeddings. The first
        `recomputed` layers keep no activations. `piece` saves memory by running that many tokens at a time.
        """
        hidden = self.embed(ids)
        if images:
            hidden = hidden.index_copy(0, images[0], images[1].to(hidden.dtype))
        cos, sin = self._rotation(positions)
        if torch.is_grad_enabled() and not hidden.requires_grad:
            # Under LoRA too, the first layer must fit the same compiled graph as the others.
            hidden.requires_grad_()
        for index, block in enumerate(self.blocks):
            hidden = block(hidden, cos, sin, index < recomputed, piece)
        last = self.norm(hidden[-1].float())
        if tokens is None or not isinstance(self.head, nn.Linear):
            logits: Tensor = self.head(last.to(hidden.dtype)).float()
            return logits if tokens is None else logits[list(tokens)]
        return torch.sum(self.head.weight[list(tokens)].float() * last, dim=-1)
