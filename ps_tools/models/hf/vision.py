"""Turn token ids and page images into the inputs of `Network`. The vision tower is frozen."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from ps_tools.errors import PsError
from ps_tools.models.hf import attention
from ps_tools.models.hf.attention import rotate

Inputs = tuple[Tensor, Tensor, tuple[Tensor, Tensor] | None]


def image_processor(model_type: str, settings: Mapping[str, Any]) -> Any:
    """Return transformers' image processor for a model type, or None for a model that reads text only."""
    if model_type == "qwen2_5_vl":
        from transformers import Qwen2VLImageProcessorPil

        return Qwen2VLImageProcessorPil(**settings)
    if model_type != "idefics3":
        return None
    from transformers import Idefics3ImageProcessorPil

    # In tiles, ten pages would be over SmolVLM's context.
    try:
        return Idefics3ImageProcessorPil(**{**settings, "do_image_splitting": False})
    except ImportError:
        raise PsError(
            "this version of transformers needs torchvision for SmolVLM. Install it, or upgrade transformers."
        ) from None


def freeze_towers(model: Any) -> list[Any]:
    """Freeze the model's vision towers, and return them.

    They also run under `no_grad`, since transformers' checkpointing asks for the gradient of a tower's input.
    """
    names = {"qwen2_5_vl": ["visual"], "idefics3": ["vision_model", "connector"]}.get(model.config.model_type, [])
    towers = [getattr(model.model, name).requires_grad_(False) for name in names]
    for tower in towers:
        tower.forward = torch.no_grad()(tower.forward)
    return towers


class Collator:
    """A builder of `Network`'s inputs for one paper: ids, positions and image embeddings."""

    def __init__(self, model: Any, image_settings: Mapping[str, Any], device: torch.device) -> None:
        self._inner, self._type, self._device = model.model, model.config.model_type, device
        self._processor = image_processor(self._type, image_settings)
        for tower in freeze_towers(model):
            tower.to(device)

    @torch.no_grad()
    def inputs(self, token_ids: Sequence[int], images: Sequence[Image.Image]) -> Inputs:
        ids, positions = (values.to(self._device) for values in self.placed(token_ids, images))
        if not images:
            return ids, positions, None
        places = (ids == self._inner.config.image_token_id).nonzero()[:, 0]
        return ids, positions, (places, torch.cat([self.embed(image) for image in images]))

    def placed(self, token_ids: Sequence[int], images: Sequence[Image.Image]) -> tuple[Tensor, Tensor]:
        """Return the ids as a tensor, and their rotary positions as (axes, length)."""
        ids = torch.tensor(token_ids, dtype=torch.long)
        if not images or self._type != "qwen2_5_vl":
            return ids, torch.arange(len(ids)).expand(3, -1)
        is_image, patch = ids == self._inner.config.image_token_id, self._inner.config.vision_config.patch_size
        grids = torch.tensor([[1, image.height // patch, image.width // patch] for image in images])
        placed = self._inner.get_rope_index(ids[None], mm_token_type_ids=is_image[None].int(), image_grid_thw=grids)
        return ids, placed[0][:, 0]

    def embed(self, image: Image.Image) -> Tensor:
        """Run the vision tower on an image, and return one embedding for each of its tokens."""
        if self._type == "idefics3":
            pixels = self._processor([[image]], return_tensors="pt")["pixel_values"][0]
            features = self._inner.vision_model(pixel_values=pixels.to(self._device, self._inner.vision_model.dtype))
            embedded: Tensor = self._inner.connector(features.last_hidden_state)[0]
            return embedded
        pixels = torch.from_numpy(np.array(image)).to(self._device) / 255
        mean, std = (pixels.new_tensor(values) for values in (self._processor.image_mean, self._processor.image_std))
        return qwen_tower(self._inner.visual, (pixels - mean) / std)


def qwen_tower(tower: Any, pixels: Tensor) -> Tensor:
    """Compute Qwen2.5-VL's embeddings of one (height, width, colour) image.

    All windows attend in one call a layer. Without the flash-attn package, transformers makes 80 calls for a page.
    """
    config = tower.config
    patch, merge, side = config.patch_size, config.spatial_merge_size, config.window_size // config.patch_size
    rows, columns = pixels.shape[0] // patch, pixels.shape[1] // patch
    weight = tower.patch_embed.proj.weight
    patches = pixels.view(rows, patch, columns, patch, 3).permute(0, 2, 4, 1, 3).reshape(rows * columns, -1)
    # A still image is the same in each of the frames that the patch embedding spans.
    hidden = (patches @ weight.float().sum(2).flatten(1).T).to(weight.dtype)

    quarter = config.hidden_size // config.num_heads // 4
    frequencies = 10_000.0 ** (-torch.arange(quarter, device=pixels.device) / quarter)
    places = torch.cartesian_prod(*(torch.arange(count, device=pixels.device) for count in (rows, columns)))
    angles = (places[:, :, None] * frequencies).flatten(1)[:, None]
    cos, sin = angles.cos(), angles.sin()

    grid = torch.arange(rows * columns).view(rows, columns)
    windows = _tiles(functional.pad(grid, (0, -columns % side, 0, -rows % side), value=-1), side)
    restore = windows.flatten().argsort()[-rows * columns :].to(pixels.device)
    windows = windows.to(pixels.device)
    inside = (windows >= 0)[:, None, None, :]

    for index, block in enumerate(tower.blocks):
        query, key, value = block.attn.qkv(block.norm1(hidden)).view(len(hidden), 3, config.num_heads, -1).unbind(1)
        is_whole = index in config.fullatt_block_indexes
        query, key, value = (
            (heads[None] if is_whole else heads[windows]).transpose(1, 2)
            for heads in (rotate(query, cos, sin), rotate(key, cos, sin), value)
        )
        pieces = torch.split(query, attention.PIECE, dim=2) if attention.holds_all_pairs(query) else [query]
        mask = None if is_whole else inside
        mixed = torch.cat(
            [functional.scaled_dot_product_attention(piece, key, value, attn_mask=mask) for piece in pieces], dim=2
        )
        mixed = mixed.transpose(1, 2).reshape(-1, config.hidden_size)
        hidden = hidden + block.attn.proj(mixed if is_whole else mixed[restore])
        hidden = hidden + block.mlp(block.norm2(hidden))
    merged: Tensor = tower.merger(hidden[_tiles(grid, merge).flatten().to(pixels.device)])
    return merged


def _tiles(grid: Tensor, side: int) -> Tensor:
    """Cut a grid into squares of this side, and return each as one row."""
    return grid.unfold(0, side, side).unfold(1, side, side).reshape(-1, side * side)
