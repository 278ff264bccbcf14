"""One checkpoint on disk, in torch.distributed.checkpoint's format, which any number of processes can read."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torch.distributed.checkpoint.api import CheckpointException
from torch.distributed.checkpoint.state_dict_loader import load
from torch.distributed.checkpoint.state_dict_saver import save
from torch.distributed.tensor import DTensor

from ps_tools.errors import PsError, first_line
from ps_tools.training.tuning.group import Group
from ps_tools.training.tuning.optimizer import AdamW


def _tensors(optimizer: AdamW) -> dict[str, Tensor]:
    """Return the tensors to save or load: views of the optimizer's state, shaped and sharded as their parameters."""
    tensors: dict[str, Tensor] = {}
    for index, (parameter, state) in enumerate(zip(optimizer.parameters, optimizer.state(), strict=True)):
        for name, flat in state.items():
            if name == "weight" and "master" in state:
                continue
            if isinstance(parameter, DTensor):
                shard, mesh = flat.view(parameter.to_local().shape), parameter.device_mesh
                tensors[f"{index}.{name}"] = DTensor.from_local(
                    shard, mesh, parameter.placements, shape=parameter.shape, stride=parameter.stride()
                )
            else:
                tensors[f"{index}.{name}"] = flat.view(parameter.shape)
    return tensors


@contextmanager
def _explain_checkpoint_errors(message: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "torch.distributed is disabled")
            yield
    except CheckpointException as error:
        cause = next(iter(error.failures.values()))[0]
        if not isinstance(cause, Exception):
            raise cause from None  # Ctrl-C, which torch wraps too
        raise PsError(message.format(first_line(cause))) from None


def write_checkpoint(folder: Path, optimizer: AdamW, group: Group) -> None:
    with _explain_checkpoint_errors("cannot write a checkpoint ({}). Make room, and run the same command again."):
        save(_tensors(optimizer), checkpoint_id=folder, process_group=group.control, no_dist=group.size == 1)


@torch.no_grad()
def read_checkpoint(folder: Path, optimizer: AdamW, group: Group) -> None:
    name = str(folder).replace("{", "{{").replace("}", "}}")
    damaged = f"the checkpoint {name} is damaged ({{}}). Remove it to go on from an earlier one, or from the start."
    if any(folder.glob("process-*")):
        group.run_on_all(lambda: _read_first_format(folder, optimizer, group, damaged))
        return
    with _explain_checkpoint_errors(damaged):
        load(_tensors(optimizer), checkpoint_id=folder, process_group=group.control, no_dist=group.size == 1)
    for state in optimizer.state():
        state["weight"].copy_(state.get("master", state["weight"]))


def _read_first_format(folder: Path, optimizer: AdamW, group: Group, damaged: str) -> None:
    """Read a checkpoint of format 1, which has a file for each parameter and each process that holds a shard."""
    process = group.rank if isinstance(optimizer.parameters[0], DTensor) else 0
    try:
        for index, state in enumerate(optimizer.state()):
            stored = load_file(folder / f"process-{process}-{index:04}.safetensors")
            for name, tensor in state.items():
                tensor.copy_(stored[name])
    except (SafetensorError, OSError, KeyError, RuntimeError) as error:
        raise PsError(damaged.format(first_line(error))) from None
