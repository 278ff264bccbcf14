"""What a fine-tune needs in memory and on disk, and so how much must be recomputed for each paper."""

import re
from dataclasses import dataclass
from typing import Any

from ps_tools.errors import PsError, arg

GIB = 2**30
LORA_RANK = 16
VISION_TOWER = "visual|vision_model|connector"
# Bytes for each trained number: its weight and gradient, and then what the optimizer keeps.
_BYTES = {"fp32": (4, 8), "mixed": (2, 12), "bf16": (2, 4)}
# For the allocator's fragments, library workspaces, and one image in the vision tower.
_SLACK_SHARE, _SLACK = 0.02, 1.5 * GIB


@dataclass(frozen=True)
class Shape:
    """The dimensions of a model that decide its memory and compute."""

    parameters: int
    layers: int
    hidden: int
    inner: int
    keys: int
    """The width of one token's keys, over all heads."""
    vocabulary: int
    frozen: int = 0
    """The number of parameters in the vision tower, which is not trained."""

    @classmethod
    def of(cls, model: Any) -> "Shape":
        text = model.config.get_text_config()
        head = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
        keys = head * text.num_key_value_heads
        frozen = sum(weights.numel() for name, weights in model.named_parameters() if re.search(VISION_TOWER, name))
        sizes = (text.num_hidden_layers, text.hidden_size, text.intermediate_size, keys, text.vocab_size)
        return cls(model.num_parameters(), *sizes, frozen)

    def training_flops(self, tokens: int, lora: bool = False) -> float:
        """Return the FLOPs of a forward and backward pass through the decoder, with nothing recomputed."""
        weights = self.hidden * (2 * self.hidden + 2 * self.keys + 3 * self.inner)
        return self.layers * tokens * ((4 if lora else 6) * weights + 6.0 * self.hidden * tokens)


@dataclass(frozen=True)
class Measured:
    """The device memory that was measured in a pass over the longest paper."""

    room: float
    """Bytes that stayed free with every layer recomputed."""
    bytes_per_token: float
    """The extra bytes for each token in each layer that keeps its activations."""


RECOMPUTE_ALL = Measured(0, 1)


@dataclass(frozen=True)
class Plan:
    """A way to run a fine-tune, with estimates of the memory and disk that it needs."""

    shape: Shape
    precision: str
    free: int
    """The free bytes on each device, before anything is loaded."""
    lora: bool = False
    compiled: bool = False
    processes: int = 1
    reply_tokens: int = 0
    """The longest reply under GRPO, else 0. Under GRPO each process holds the whole model, with fp32 gradients."""
    measured: Measured | None = None
    """A measurement on the device, which replaces the estimate in choosing what to recompute."""

    @property
    def is_sharded(self) -> bool:
        return not self.reply_tokens

    @property
    def trained_parameters(self) -> int:
        shape = self.shape
        return (
            shape.layers * LORA_RANK * (9 * shape.hidden + 2 * shape.keys + 3 * shape.inner)
            if self.lora
            else shape.parameters - shape.frozen
        )

    @property
    def model_bytes(self) -> int:
        return (self.trained_parameters if self.lora else self.shape.parameters) * _BYTES[self.precision][0]

    @property
    def checkpoint_bytes(self) -> int:
        weight_bytes, optimizer_bytes = _BYTES[self.precision]
        if self.precision == "mixed":
            weight_bytes = 0  # the optimizer's master copy is saved in the weights' place
        return self.trained_parameters * (optimizer_bytes + weight_bytes)

    def needed(self, tokens: int, recomputed: int) -> float:
        """Estimate the peak bytes on one device, for a paper of `tokens` tokens with `recomputed` layers recomputed."""
        shape, size = self.shape, _BYTES[self.precision][0]
        shards = self.processes if self.is_sharded else 1
        gradient = 4 if self.reply_tokens else size
        bytes_per_trained = gradient + sum(_BYTES[self.precision])
        sharded = self.trained_parameters * bytes_per_trained
        if self.lora:
            sharded += (shape.parameters - shape.frozen) * size
        # For whole models, the library that starts the processes sets aside a second copy.
        second_copy = self.trained_parameters if self.processes > shards else 0
        state = sharded / shards + (shape.frozen + second_copy) * size
        # The embedding and the head get a whole new gradient for each paper, and FSDP gathers and reduces them whole.
        table_copies = (0 if self.lora else 2) + (8 if shards > 1 else 0)
        tables = shape.vocabulary * shape.hidden * size * table_copies
        widths = 3 * shape.inner + 6 * shape.hidden if self.compiled else 4 * shape.inner + 11 * shape.hidden
        layer = tokens * size * (widths + 2 * shape.keys)
        inputs = tokens * size * shape.hidden * shape.layers
        # One more layer is being recomputed, with its gradients; the last keeps almost nothing.
        activations = inputs + layer * (max(shape.layers - 1 - recomputed, 0) + 1.75)
        if self.reply_tokens:
            # The reply's logits: as they come, and in fp32 as chances, for the entropy, and with their gradient.
            activations += self.reply_tokens * shape.vocabulary * (size + 12)
            # Writing one rollout at a time, which is the least: its cache, and the prompt's pass through a layer.
            activations = max(activations, tokens * size * 2 * shape.keys * shape.layers + layer)
        return state + tables + activations + _SLACK_SHARE * self.free + min(_SLACK, 0.05 * self.free)

    def fits(self, tokens: int) -> bool:
        return self.needed(tokens, self.shape.layers) <= self.free

    def recomputed(self, tokens: int) -> int:
        """Return the fewest layers whose activations must be recomputed for a paper of this length to fit."""
        layers = self.shape.layers
        if self.measured:
            return layers - min(int(max(self.measured.room, 0) / (self.measured.bytes_per_token * tokens)), layers)
        return next((count for count in range(layers) if self.needed(tokens, count) <= self.free), layers)


def fitting_plan(plans: list[Plan], tokens: int, device: str) -> Plan:
    """Return the first plan that fits a paper of this length, or raise an error that lists the remedies."""
    if plan := next((plan for plan in plans if plan.fits(tokens)), None):
        return plan
    plan = plans[-1]
    remedies = [] if plan.lora else [arg("lora", True)]
    if len(plans) == 1 and plan.precision != "bf16":
        remedies.append(arg("precision", "auto"))
    if plan.fits(1):
        remedies.append(f"a lower {arg('max_tokens')}")
    remedies += [f"a smaller {arg('base')}"]
    remedies.append("more GPUs with torchrun" if plan.is_sharded else "a larger card")
    raise PsError(
        f"this fine-tune needs at least {plan.needed(tokens, plan.shape.layers) / GIB:.1f} GiB, and "
        f"{plan.free / GIB:.1f} GiB is free on the {device}. Use {', '.join(remedies[:-1])}, or {remedies[-1]}."
    )
