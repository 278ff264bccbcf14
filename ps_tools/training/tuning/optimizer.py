"""AdamW for bf16 weights, to which an update of 1e-6 would otherwise add nothing."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor

from ps_tools.models.hf.compiling import compile_for_all_lengths

BETAS, EPSILON = (0.9, 0.999), 1e-8


def local(tensor: Tensor) -> Tensor:
    """Return a flat view of this process's shard of a tensor."""
    return (tensor.to_local() if isinstance(tensor, DTensor) else tensor).data.view(-1)


def round_stochastically(values: Tensor) -> Tensor:
    """Round fp32 to bf16, up or down at random, so that the result is right on average."""
    bits = values.view(torch.int32)
    return ((bits + torch.randint_like(bits, 2**16)) & -(2**16)).view(torch.float32).to(torch.bfloat16)


def _store(target: Tensor, values: Tensor) -> None:
    target.copy_(round_stochastically(values) if target.dtype == torch.bfloat16 else values)


def _update(
    scalars: Tensor, gradient: Tensor, weight: Tensor, mean: Tensor, square: Tensor, master: Tensor | None = None
) -> None:
    step_size, square_correction, gradient_scale = scalars[0], scalars[1], scalars[2]
    scaled = gradient.float() * gradient_scale
    new_mean = torch.lerp(mean.float(), scaled, 1 - BETAS[0])
    new_square = torch.lerp(square.float(), scaled * scaled, 1 - BETAS[1])
    exact = weight if master is None else master
    new_weight = exact.float() - step_size * new_mean / ((new_square / square_correction).sqrt() + EPSILON)
    _store(mean, new_mean)
    _store(square, new_square)
    _store(exact, new_weight)
    if master is not None:
        weight.copy_(new_weight)


class AdamW:
    """AdamW without weight decay, as in the PaperScorer paper's framework.

    With the precision `mixed`, an fp32 master copy takes the updates. With `bf16` there is none, and the weights and
    both moments are rounded stochastically.
    """

    def __init__(self, parameters: Iterable[Tensor], precision: str) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self._update: Callable[..., None] = _update
        moments = torch.bfloat16 if precision == "bf16" else torch.float32
        self._state: list[dict[str, Tensor]] = []
        for weight in map(local, self.parameters):
            state = {name: torch.zeros_like(weight, dtype=moments) for name in ("mean", "square")}
            self._state.append(state | ({"master": weight.float()} if precision == "mixed" else {}))

    def fuse(self, backend: Any = None) -> None:
        """Compile the update, so that its operations are fused."""
        self._update = compile_for_all_lengths(_update, backend)

    def state(self) -> list[dict[str, Tensor]]:
        """Return, for each parameter, the tensors that a checkpoint saves and restores."""
        return [{"weight": local(p)} | state for p, state in zip(self.parameters, self._state, strict=True)]

    def squared_gradient_norm(self) -> Tensor:
        norms = [
            torch.linalg.vector_norm(local(p.grad), dtype=torch.float32) for p in self.parameters if p.grad is not None
        ]
        return torch.stack(norms).square().sum()

    def forget_gradients(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    @torch.no_grad()
    def step(self, number: int, learning_rate: float, gradient_scale: float = 1.0) -> None:
        """Apply update `number`, counted from 1, and clear the gradients."""
        device = local(self.parameters[0]).device
        # In a tensor, since a compiled function would be compiled again for each new number.
        scalars = torch.tensor(
            [learning_rate / (1 - BETAS[0] ** number), 1 - BETAS[1] ** number, gradient_scale], device=device
        )
        # Pieces bound the fp32 temporaries, and on a CPU keep them in its cache.
        piece = 2**17 if device.type == "cpu" else 2**25
        for parameter, state in zip(self.parameters, self.state(), strict=True):
            if parameter.grad is None:
                continue
            for pieces in zip(
                *(torch.split(whole, piece) for whole in (local(parameter.grad), *state.values())), strict=True
            ):
                self._update(scalars, *(part.data for part in pieces))
        self.forget_gradients()
