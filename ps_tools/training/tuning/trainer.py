"""A model under training: the loss of a batch, the update, and scores in between."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch.nn import functional

from ps_tools.errors import PsError, arg
from ps_tools.models.hf.devices import (
    free_bytes,
    is_out_of_memory,
    least_free_during,
    release_memory,
    reserved_bytes,
    wait_for,
)
from ps_tools.models.hf.network import Network
from ps_tools.models.hf.vision import Collator
from ps_tools.models.language.base import Prepared
from ps_tools.training.tuning.group import Group
from ps_tools.training.tuning.optimizer import AdamW
from ps_tools.training.tuning.plan import GIB, LORA_RANK, RECOMPUTE_ALL, VISION_TOWER, Measured, Plan

MAX_GRADIENT_NORM = 1.0
# The share of the device's memory that is left for the allocator's fragments and the optimizer's step.
_MARGIN_SHARE = 0.08
_PROBED_LAYERS = 2
_LORA_TARGETS = rf"(?!.*({VISION_TOWER})).*\.(q|k|v|o|gate|up|down)_proj"


class WeightedExample(NamedTuple):
    paper: Prepared
    accepted: bool
    weight: float
    """Its share of the batch's loss."""


def weight_dtype(precision: str) -> torch.dtype:
    return torch.float32 if precision == "fp32" else torch.bfloat16


class Trainer:
    """A model under supervised fine-tuning, with its optimizer and its memory plan."""

    def __init__(
        self, model: Any, image_settings: Mapping[str, Any], decision_ids: Sequence[int], plan: Plan, group: Group
    ) -> None:
        self.plan, self.group, self._decision_ids = plan, group, decision_ids
        # The bytes that the user's memory limit puts out of reach.
        self._set_aside = max(free_bytes(group.device) + reserved_bytes(group.device) - plan.free, 0)
        self.model = with_lora(model) if plan.lora else model.requires_grad_(True)
        self._collator = Collator(model, image_settings, group.device)
        self.network = Network(model)
        group.place(self.network)
        self.optimizer = AdamW(self.network.parameters(), plan.precision)
        if plan.compiled:
            self.network.compile_layers()
            self.optimizer.fuse()
        self._answers = torch.tensor(decision_ids, device=group.device)

    def measure_memory(self, longest: Prepared) -> None:
        """Run the longest paper with every layer recomputed, and update the plan from the memory that stays free.

        Only CUDA can measure this. On other devices the estimate stays.
        """
        tokens, layers, estimated = len(longest.encoded.ids), self.plan.shape.layers, self.plan

        def free_with(kept_layers: int) -> float | None:
            self.plan = replace(estimated, measured=Measured(kept_layers * tokens, 1))
            example = WeightedExample(longest, True, 0.0)
            # Twice, since all but a batch's first paper find gradients in memory.
            free = least_free_during(self.group.device, lambda: self.gradients([example, example]))
            self.optimizer.forget_gradients()
            return None if free is None else min(self.group.gather(free))

        free, measured = free_with(0), RECOMPUTE_ALL
        if free is not None:
            room = free - _MARGIN_SHARE * estimated.free - self._set_aside
            layer = (estimated.needed(tokens, 0) - estimated.needed(tokens, layers)) / max(layers - 1, 1)
            # The last layer keeps almost nothing, and comes first among those that keep theirs.
            if layers > _PROBED_LAYERS and room > 2 * _PROBED_LAYERS * layer:
                taken = (free - (free_with(_PROBED_LAYERS + 1) or 0)) / _PROBED_LAYERS
                # The peak may lie where a few layers' activations are already gone, and then they look free.
                measured = Measured(room, max(taken, layer) / tokens)
        self.plan = estimated if free is None else replace(estimated, measured=measured)

    def gradients(self, weighted: Sequence[WeightedExample]) -> tuple[float, float]:
        """Backpropagate this process's part of a batch, and return the whole batch's loss and gradient norm."""
        while True:
            try:
                loss = sum(map(self._backward, weighted), torch.zeros((), device=self.group.device))
                break
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
            self._recompute_more(weighted)
        parts = self.group.gather((loss.item(), self.optimizer.squared_gradient_norm().item()))
        return sum(loss for loss, _ in parts), sum(square for _, square in parts) ** 0.5

    def _backward(self, example: WeightedExample) -> torch.Tensor:
        ids, images = example.paper.encoded.ids, example.paper.images
        logits = self.network(*self._collator.inputs(ids, images), recomputed=self.plan.recomputed(len(ids)))
        loss = example.weight * functional.cross_entropy(logits, self._answers[0 if example.accepted else 1])
        # FSDP averages the processes' gradients, and the weights already sum to one.
        (loss * self.group.size).backward()  # type: ignore[no-untyped-call]
        return loss.detach()

    def _recompute_more(self, weighted: Sequence[WeightedExample]) -> None:
        """Plan for less memory after running out, or raise an error if that cannot help.

        The estimate was too low, or another program has taken memory. Recomputing more changes no gradient.
        """
        shortest = min(len(example.paper.encoded.ids) for example in weighted)
        if self.group.size > 1 or self.plan.recomputed(shortest) == self.plan.shape.layers:
            raise PsError(
                f"out of memory. Resume with {arg('max_memory', round(0.85 * self.plan.free / GIB, 2))} to recompute "
                f"more, or start again with {arg('lora', True)} or a lower {arg('max_tokens')}."
            )
        self.optimizer.forget_gradients()
        release_memory(self.group.device)
        measured = self.plan.measured and replace(self.plan.measured, room=self.plan.measured.room / 2)
        self.plan = replace(self.plan, free=int(0.9 * self.plan.free), measured=measured)

    def update(self, step: int, learning_rate: float, gradient_norm: float) -> None:
        self.optimizer.step(step, learning_rate, min(1.0, MAX_GRADIENT_NORM / (gradient_norm + 1e-6)))

    @torch.no_grad()
    def log_odds(self, papers: Iterable[Prepared]) -> list[float]:
        inputs = (self._collator.inputs(paper.encoded.ids, paper.images) for paper in papers)
        return [-self.network(*arguments, tokens=self._decision_ids).diff().item() for arguments in inputs]

    @cached_property
    def peak_flops(self) -> float:
        return matmul_peak(self.group.device, weight_dtype(self.plan.precision))


def matmul_peak(device: torch.device, dtype: torch.dtype) -> float:
    """Measure the device's peak FLOPs a second, as the best of a few large matrix products."""
    side = {"cuda": 8192, "mps": 2048}.get(device.type, 512)
    square = torch.linspace(-1, 1, side * side, device=device).mul_(side * 100).sin_().view(side, side).to(dtype)
    seconds = []
    for _ in range(8):
        wait_for(device)
        start = time.perf_counter()
        torch.mm(square, square.T)
        wait_for(device)
        seconds.append(time.perf_counter() - start)
    return 2 * side**3 / min(seconds)


def with_lora(model: Any) -> Any:
    from peft import LoraConfig, get_peft_model

    config = LoraConfig(r=LORA_RANK, lora_alpha=2 * LORA_RANK, target_modules=_LORA_TARGETS)
    # The adapters take the model's type: the optimizer sees to it that small updates count.
    return get_peft_model(model, config, autocast_adapter_dtype=False)
