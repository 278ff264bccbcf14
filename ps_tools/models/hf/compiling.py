"""Decide when torch.compile is worth its minute of start-up, and fall back when it fails."""

from collections.abc import Callable
from typing import Any

import torch
from torch._dynamo.exc import TorchDynamoException
from torch._functorch import config as autograd_config

from ps_tools.errors import first_line
from ps_tools.models.hf.devices import is_out_of_memory
from ps_tools.progress import log

MIN_OPERATIONS_TO_COMPILE = 1e17
"""The operations from which compiling pays. A large GPU takes about five minutes for them, and compiling saves a fifth."""
BACKEND: Any = "inductor"


def should_compile(device: torch.device, asked: bool | None, operations: float) -> bool:
    """Return the user's choice or, with none, whether there is enough work on a CUDA device to repay compiling."""
    if asked is not None:
        return asked
    return device.type == "cuda" and operations >= MIN_OPERATIONS_TO_COMPILE


def compile_for_all_lengths(function: Callable[..., Any], backend: Any = None) -> Callable[..., Any]:
    """Compile a function once for all sequence lengths. If that fails, warn and run it uncompiled."""
    # As tensors, floats would need a C++ compiler even on a GPU.
    constant_floats = torch._dynamo.config.patch(specialize_float=True)
    # A lazily compiled backward pass would fail where the error cannot be caught.
    backward_too = autograd_config.patch(force_non_lazy_backward_lowering=True)
    chosen = function

    def give_up(error: Exception) -> None:
        nonlocal chosen
        chosen = function
        log.warning(f"torch cannot compile here, so this runs a little slower ({first_line(error)})")

    try:
        chosen = constant_floats(backward_too(torch.compile(function, dynamic=True, backend=backend or BACKEND)))
    except RuntimeError as error:  # on a Python or a system that it does not support
        give_up(error)

    def run(*arguments: Any) -> Any:
        try:
            return chosen(*arguments)
        except TorchDynamoException as error:
            if is_out_of_memory(error):
                raise
            give_up(error)
        return function(*arguments)

    return run
