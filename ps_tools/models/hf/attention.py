"""Rotary positions and causal attention for one unpadded sequence. Tensors are (tokens, heads, width)."""

from contextlib import AbstractContextManager

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint

from ps_tools.models.hf.devices import has_fast_bf16

_FASTEST_FIRST = [
    SDPBackend.CUDNN_ATTENTION,
    SDPBackend.FLASH_ATTENTION,
    SDPBackend.EFFICIENT_ATTENTION,
    SDPBackend.MATH,
]
# cuDNN plans anew for each length, so lengths are padded to a multiple of this. No real token attends to the padding.
_CUDNN_LENGTH_STEP = 256
PIECE = 512
"""The number of queries to run at a time, where attention would otherwise take memory for every pair of tokens."""


def without_cudnn() -> AbstractContextManager[object]:
    """Turn off cuDNN attention, which in transformers' layers would plan anew for every paper and generated token."""
    return sdpa_kernel([kernel for kernel in _FASTEST_FIRST if kernel != SDPBackend.CUDNN_ATTENTION])


def holds_all_pairs(heads: Tensor) -> bool:
    """Return whether torch lacks a fused attention kernel for these heads, and so stores every pair of tokens.

    That is so on Apple silicon, and for bf16 on GPUs without native bf16.
    """
    return heads.is_mps or (heads.is_cuda and heads.dtype == torch.bfloat16 and not has_fast_bf16(heads.device))


def rotate(heads: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Apply rotary position embeddings. `cos` and `sin` are (tokens, 1, width / 2), in fp32."""
    first, second = heads.chunk(2, dim=-1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], dim=-1).to(heads.dtype)


def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Compute causal attention for the queries, which are those of the last tokens, as (queries, heads × width)."""
    count, total = len(query), len(key)
    if count > PIECE and holds_all_pairs(query):
        ends = [min(end, count) for end in range(PIECE, count + PIECE, PIECE)]
        pieces = (
            (query[(end - 1) // PIECE * PIECE : end], key[: total - count + end], value[: total - count + end])
            for end in ends
        )
        return torch.cat(
            [checkpoint(attend, *piece, use_reentrant=False, preserve_rng_state=False) for piece in pieces]
        )
    if count == total and query.is_cuda:
        with sdpa_kernel(_FASTEST_FIRST, set_priority=True):
            return attend_in_steps(query, key, value, _CUDNN_LENGTH_STEP)
    if count == total:
        return _attention(query, key, value, None)
    if count == 1:
        return (last_weights(query, key) @ value.transpose(0, 1).float()).view(1, -1).to(query.dtype)
    return _attention(query, key, value, query.new_ones(count, total, dtype=torch.bool).tril(total - count))


def attend_in_steps(query: Tensor, key: Tensor, value: Tensor, step: int) -> Tensor:
    """Compute causal attention with the length padded to a multiple of `step`."""
    padding = (0, 0, 0, 0, 0, -len(query) % step)
    query_in, key_in, value_in = (functional.pad(heads, padding) for heads in (query, key, value))
    return _attention(query_in, key_in, value_in, None)[: len(query)]


def last_weights(query: Tensor, key: Tensor) -> Tensor:
    """Return the last token's attention weights in fp32, as (key heads, query heads per key head, tokens)."""
    grouped = query[-1].view(key.shape[1], -1, key.shape[2]).float()
    return torch.softmax(grouped @ key.permute(1, 2, 0).float() / key.shape[2] ** 0.5, dim=-1)


def _attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
    # Elsewhere, shared key heads would send torch to the kernel that holds every pair of tokens.
    shares_heads = query.is_cpu or (
        query.is_cuda and mask is None and query.itemsize == 2 and has_fast_bf16(query.device)
    )
    if not shares_heads:
        key, value = (heads.repeat_interleave(query.shape[1] // heads.shape[1], dim=1) for heads in (key, value))
    query, key, value = (heads.transpose(0, 1)[None] for heads in (query, key, value))
    mixed = functional.scaled_dot_product_attention(
        query, key, value, attn_mask=mask, is_causal=mask is None, enable_gqa=shares_heads
    )
    return mixed[0].transpose(0, 1).flatten(1)
