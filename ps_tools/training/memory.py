"""What a fine-tune needs in memory and on disk, and so how much must be recomputed for each paper."""

from dataclasses import dataclass
from typing import Any

from ps_tools.errors import PsError

GIB = 2**30
LORA_RANK = 16
# Bytes for each trained number: its weight and gradient, and then what the optimizer keeps.
_BYTES = {"fp32": (4, 8), "mixed": (2, 12), "bf16": (2, 4)}
# For the allocator's fragments, library workspaces, and one image in the vision tower.
_SLACK_SHARE, _SLACK = 0.02, 1.5 * GIB


@dataclass(frozen=True)
class Shape:
    parameters: int
    layers: int
    hidden: int
    inner: int
    keys: int
    """The width of one token's keys, over all heads."""
    vocabulary: int

    @classmethod
    def of(cls, config: Any, parameters: int) -> "Shape":
        text = config.get_text_config()
        head = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
        keys = head * text.num_key_value_heads
        return cls(parameters, text.num_hidden_layers, text.hidden_size, text.intermediate_size, keys, text.vocab_size)

    def training_flops(self, tokens: int, lora: bool = False) -> float:
        """Forward and backward through the decoder, with nothing recomputed."""
        weights = self.hidden * (2 * self.hidden + 2 * self.keys + 3 * self.inner)
        return self.layers * tokens * ((4 if lora else 6) * weights + 6.0 * self.hidden * tokens)


@dataclass(frozen=True)
class Plan:
    shape: Shape
    precision: str
    free: int
    """Bytes on each device, before anything is loaded."""
    lora: bool = False
    compiled: bool = False
    processes: int = 1

    @property
    def trained(self) -> int:
        shape = self.shape
        return (
            shape.layers * LORA_RANK * (9 * shape.hidden + 2 * shape.keys + 3 * shape.inner)
            if self.lora
            else shape.parameters
        )

    @property
    def model_bytes(self) -> int:
        return self.trained * _BYTES[self.precision][0]

    @property
    def checkpoint_bytes(self) -> int:
        return self.trained * sum(_BYTES[self.precision])

    def needed(self, tokens: int, recomputed: int) -> float:
        """The peak on one device."""
        shape, size = self.shape, _BYTES[self.precision][0]
        state = (shape.parameters * size * self.lora + self.checkpoint_bytes + self.model_bytes) / self.processes
        # The embedding and the head get a whole new gradient for each paper, and FSDP gathers and reduces them whole.
        tables = shape.vocabulary * shape.hidden * size * (2 * (not self.lora) + 8 * (self.processes > 1))
        widths = 3 * shape.inner + 6 * shape.hidden if self.compiled else 4 * shape.inner + 11 * shape.hidden
        layer = tokens * size * (widths + 2 * shape.keys)
        inputs = tokens * size * shape.hidden * shape.layers
        # One more layer is being recomputed, with its gradients; the last keeps almost nothing.
        activations = inputs + layer * (max(shape.layers - 1 - recomputed, 0) + 1.75)
        return state + tables + activations + _SLACK_SHARE * self.free + min(_SLACK, 0.05 * self.free)

    def fits(self, tokens: int) -> bool:
        return self.needed(tokens, self.shape.layers) <= self.free

    def recomputed(self, tokens: int) -> int:
        """The fewest layers that must give up their activations for a paper of this length."""
        layers = self.shape.layers
        return next((count for count in range(layers) if self.needed(tokens, count) <= self.free), layers)


def fitting_plan(plans: list[Plan], tokens: int, device: str) -> Plan:
    """The first that fits a paper of this length."""
    if plan := next((plan for plan in plans if plan.fits(tokens)), None):
        return plan
    plan = plans[-1]
    remedies = ["--lora"] * (not plan.lora) + ["--precision auto"] * (len(plans) == 1 and plan.precision != "bf16")
    remedies += ["a lower --max-tokens"] * plan.fits(1) + ["a smaller --base"]
    raise PsError(
        f"this fine-tune needs at least {plan.needed(tokens, plan.shape.layers) / GIB:.1f} GiB, and "
        f"{plan.free / GIB:.1f} GiB is free on the {device}. Use {', '.join(remedies)}, or more GPUs with torchrun."
    )
