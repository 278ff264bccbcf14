"""Score on a CPU: all of a paper goes through one layer at a time, in fp32, with the weights left on disk.

Reading a layer takes a hundredth of the time of using it. So a model of any size runs at the speed of the machine's
matrix multiplication, with nothing rounded, in the memory of one layer.
"""

import copy
import hashlib
import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from ps_tools.models.hf.attention import PIECE, attend, last_weights, rotate
from ps_tools.models.hf.devices import free_bytes
from ps_tools.models.hf.network import Rotation, decoder_of, is_supported
from ps_tools.models.hf.pretrained import Pretrained
from ps_tools.models.hf.stored import StoredWeights
from ps_tools.models.hf.vision import Collator, freeze_towers
from ps_tools.progress import step

_CPU = torch.device("cpu")
_TOKENS_PER_MULTIPLY = 1024
# Unrelated papers share only the prompt, which is shorter. Their scores must not differ even in the last digit.
_MIN_SHARED_TOKENS = 256
_MAX_CACHED_IMAGES = 20
_MIN_WIDTH_TO_TIME_BLAS = 1024

Multiply = Callable[[Tensor, Tensor, Tensor], object]


def can_prefill(source: Pretrained) -> bool:
    """Return whether `Prefill` can run a model: a supported decoder that is neither an adapter nor quantized."""
    is_plain = not source.adapts and not getattr(source.config, "quantization_config", None)
    return is_plain and is_supported(source.config) and source.config.get_text_config().hidden_act == "silu"


def _by_torch(rows: Tensor, weight: Tensor, out: Tensor) -> object:
    return torch.mm(rows, weight.T, out=out)


def _by_numpy(rows: Tensor, weight: Tensor, out: Tensor) -> object:
    return np.matmul(rows.numpy(), weight.numpy().T, out=out.numpy())


@cache
def _fastest_multiply() -> Multiply:
    """Time torch's and numpy's matrix multiplication, and return numpy's if it is clearly faster.

    torch's BLAS is Intel's, which runs slower on other makers' cores.
    """
    rows, weight, out = (
        torch.ones(_TOKENS_PER_MULTIPLY, 2048),
        torch.ones(2048, 2048),
        torch.empty(_TOKENS_PER_MULTIPLY, 2048),
    )

    def seconds(multiply: Multiply) -> float:
        start = time.perf_counter()
        multiply(rows, weight, out)
        return time.perf_counter() - start

    by_torch, by_numpy = (min(seconds(multiply) for _ in range(5)) for multiply in (_by_torch, _by_numpy))
    return _by_numpy if by_numpy < 0.8 * by_torch else _by_torch


class Prefill:
    """A forward pass that reads one layer at a time from disk.

    It caches the last paper's keys and values, and runs the next paper from the first token in which the two differ.
    """

    def __init__(self, source: Pretrained, threads: int | None = None) -> None:
        model = copy.deepcopy(source.skeleton).float().requires_grad_(False).eval()
        self._weights = StoredWeights(source.name, source.weights_folder(), model)
        decoder = decoder_of(model)
        self._layers, self._config = len(decoder.layers), decoder.config
        self._layer, self._norm = decoder.layers[0].to_empty(device=_CPU), decoder.norm.to_empty(device=_CPU)
        self._weights.copy_into(self._norm.state_dict(), "norm.")
        self._rotation = Rotation(type(decoder.rotary_emb)(decoder.config))
        towers = [tower.to_empty(device=_CPU) for tower in freeze_towers(model)]
        for name, module in model.model.named_children():
            if module in towers:
                self._weights.copy_into(module.state_dict(), f"{name}.")
        self._collator = Collator(model, source.image_settings, _CPU)
        self._image_token: int = getattr(model.config, "image_token_id", -1)
        if threads:
            torch.set_num_threads(threads)
        is_narrow = self._config.hidden_size < _MIN_WIDTH_TO_TIME_BLAS
        self._multiply = _by_torch if threads or is_narrow else _fastest_multiply()
        self._images: dict[bytes, Tensor] = {}
        self._token_keys = torch.empty(0, dtype=torch.long)
        self._past: list[tuple[Tensor, Tensor] | None] = []
        self._result: tuple[Tensor, Tensor] | None = None

    @torch.no_grad()
    def run(self, ids: Sequence[int], images: Sequence[Image.Image], tokens: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Return the logits of `tokens` after `ids`, and the last token's last-layer attention on each of `ids`."""
        id_tensor, positions = self._collator.placed(ids, images)
        hidden, token_keys = self._embed(id_tensor, images)
        if not (self._result and torch.equal(token_keys, self._token_keys)):
            start, past = self._shared_prefix_length(token_keys), self._past
            # Clear the cache first, since an interrupted run would leave it half updated.
            self._token_keys, self._past, self._result = token_keys[:0], [], None
            self._result = self._through_layers(hidden[start:], self._rotation(positions[:, start:]), start, past)
            self._token_keys = token_keys
        last, attention = self._result
        return self._weights.rows("lm_head.weight", torch.tensor(tokens)) @ last, attention

    def _embed(self, ids: Tensor, images: Sequence[Image.Image]) -> tuple[Tensor, Tensor]:
        """Return the first layer's input, and a key for each token: its id, or its image's negated hash."""
        hidden, token_keys = self._weights.rows("embed_tokens.weight", ids), ids.clone()
        places = (ids == self._image_token).nonzero()[:, 0]
        for done, image in enumerate(images, 1):
            digest = hashlib.sha256(repr(image.size).encode() + image.tobytes()).digest()
            embedded = self._images.pop(digest, None)
            self._images[digest] = embedded = self._collator.embed(image) if embedded is None else embedded
            if len(self._images) > _MAX_CACHED_IMAGES:
                del self._images[next(iter(self._images))]
            image_places, places = places[: len(embedded)], places[len(embedded) :]
            hidden[image_places], token_keys[image_places] = embedded, -1 - int.from_bytes(digest[:7])
            step("Pages of this paper", done, len(images))
        return hidden, token_keys

    def _shared_prefix_length(self, token_keys: Tensor) -> int:
        """Return how many leading tokens can be reused from the last paper's keys and values."""
        length = min(len(token_keys) - 1, len(self._token_keys)) if self._past else 0
        count = int((token_keys[:length] == self._token_keys[:length]).cumprod(0).sum())
        return count if count >= _MIN_SHARED_TOKENS else 0

    def _through_layers(
        self, hidden: Tensor, rotation: tuple[Tensor, Tensor], start: int, past: list[tuple[Tensor, Tensor] | None]
    ) -> tuple[Tensor, Tensor]:
        """Run the tokens from `start` on through all layers. Return the last token's hidden state and attention."""
        config, layer = self._config, self._layer
        shape = (start + len(hidden), config.num_key_value_heads, layer.self_attn.head_dim)
        if not start:
            past.clear()
        cache_fits = 8 * self._layers * int(np.prod(shape)) < free_bytes(_CPU) / 3
        # Made once: the system would clear new memory of this size at every use.
        inner = torch.empty(2, min(_TOKENS_PER_MULTIPLY, len(hidden)), config.intermediate_size)
        query = torch.empty(len(hidden), config.num_attention_heads, shape[2])
        kept = []
        for index in range(self._layers):
            step("Layers of this paper", index, self._layers)
            self._weights.copy_into(layer.state_dict(), f"layers.{index}.")
            key, value, is_last = torch.empty(shape), torch.empty(shape), index == self._layers - 1
            if start and (earlier := past[index]):
                key[:start], value[:start], past[index] = earlier[0][:start], earlier[1][:start], None
            for rows in _pieces(len(hidden), _TOKENS_PER_MULTIPLY):
                normed, cos_sin = layer.input_layernorm(hidden[rows]), (rotation[0][rows], rotation[1][rows])
                key[start:][rows] = rotate(self._heads("k", normed), *cos_sin)
                value[start:][rows] = self._heads("v", normed)
                if not is_last or rows.stop == len(hidden):
                    query[rows] = rotate(self._heads("q", normed), *cos_sin)
            if is_last:
                hidden, query = hidden[-1:], query[-1:]
            mixed = _attend(query, key, value)
            for rows in _pieces(len(hidden), _TOKENS_PER_MULTIPLY):
                self._after_attention(hidden[rows], mixed[rows], inner)
            if cache_fits:
                kept.append((key, value))
        step("Layers of this paper", self._layers, self._layers)
        self._past = list(kept)
        return self._norm(hidden[-1]), last_weights(query, key).mean((0, 1))

    def _linear(self, linear: nn.Linear, rows: Tensor, out: Tensor | None = None) -> Tensor:
        out = torch.empty(len(rows), linear.out_features) if out is None else out
        self._multiply(rows, linear.weight, out)
        return out if linear.bias is None else out.add_(linear.bias)

    def _heads(self, kind: str, normed: Tensor) -> Tensor:
        attention = self._layer.self_attn
        heads = self._linear(getattr(attention, f"{kind}_proj"), normed).view(len(normed), -1, attention.head_dim)
        norm: Any = getattr(attention, f"{kind}_norm", None)
        return norm(heads) if norm else heads

    def _after_attention(self, hidden: Tensor, mixed: Tensor, inner: Tensor) -> None:
        """Add the attention output and the feed-forward layer's output to `hidden`, in place."""
        layer = self._layer
        hidden += self._linear(layer.self_attn.o_proj, mixed)
        normed = layer.post_attention_layernorm(hidden)
        gate = functional.silu(self._linear(layer.mlp.gate_proj, normed, inner[0, : len(hidden)]), inplace=True)
        gate *= self._linear(layer.mlp.up_proj, normed, inner[1, : len(hidden)])
        hidden += self._linear(layer.mlp.down_proj, gate)


def _pieces(count: int, max_size: int) -> list[slice]:
    """Split `count` rows into slices of similar size, since a short last slice would multiply slowly."""
    ends = np.linspace(0, count, -(-count // max_size) + 1).round().astype(int).tolist()
    return list(map(slice, ends, ends[1:]))


def _attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Compute causal attention, in pieces if the queries follow a cached prefix.

    After a prefix the kernel needs a mask, under which it skips no pair of tokens. Pieces keep that waste small.
    """
    if not (start := len(key) - len(query)):
        return attend(query, key, value)
    pieces = _pieces(len(query), PIECE)
    return torch.cat([attend(query[rows], key[: start + rows.stop], value[: start + rows.stop]) for rows in pieces])
