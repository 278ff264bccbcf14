"""The processes of one run: just this one, or all that torchrun started, which share the weights by FSDP2."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor

from ps_tools.errors import PsError
from ps_tools.models.hf.network import Network

Result = TypeVar("Result")


@dataclass(frozen=True)
class Group:
    """This process's place among the processes of a run, and the ways in which they communicate."""

    device: torch.device
    rank: int = 0
    size: int = 1
    control: Any = None
    """A gloo group of the same processes, for small messages and long waits."""

    def gather(self, value: Result) -> list[Result]:
        """Return every process's `value`, in the order of their ranks."""
        if self.size == 1:
            return [value]
        values: list[Any] = [None] * self.size
        distributed.all_gather_object(values, value, group=self.control)
        return values

    def run_on_all(self, work: Callable[[], Result]) -> list[Result]:
        """Run `work` in every process, and return all the results. If one fails, all raise, so that none hangs."""
        outcome: Result | PsError | OSError
        try:
            outcome = work()
        except (PsError, OSError) as error:
            outcome = error
        results = []
        for result in self.gather(outcome):
            if isinstance(result, PsError | OSError):
                raise result
            results.append(result)
        return results

    def once(self, work: Callable[[], Result]) -> Result:
        """Run `work` in the first process only, and return its result in all of them."""
        return self.run_on_all(lambda: [work()] if self.rank == 0 else [])[0][0]

    def average(self, tensors: Iterable[Tensor]) -> None:
        """Average each tensor over the processes, in place."""
        for tensor in tensors if self.size > 1 else ():
            distributed.all_reduce(tensor)
            tensor.div_(self.size)

    def place(self, network: Network) -> None:
        """Move the network to the device, or shard it if there are several processes."""
        if self.size == 1:
            network.to(self.device)
            return
        from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

        mesh = init_device_mesh(self.device.type, (self.size,))
        policy = MixedPrecisionPolicy(reduce_dtype=torch.float32, cast_forward_inputs=False)
        for module in (*network.blocks, network):
            fully_shard(module, mesh=mesh, mp_policy=policy, reshard_after_forward=True)

    def full_weights(self, model: torch.nn.Module, *, trained_only: bool) -> dict[str, Tensor] | None:
        """Gather the sharded weights into the first process's main memory. Return None if nothing is sharded."""
        if self.size == 1:
            return None
        joined: dict[int, Tensor] = {}
        weights = {}
        for name, parameter in model.named_parameters(remove_duplicate=False):
            if trained_only and not parameter.requires_grad:
                continue
            whole = parameter.full_tensor() if isinstance(parameter, DTensor) else parameter
            if self.rank == 0:
                weights[name] = joined.setdefault(id(parameter), whole.detach().cpu())
        return weights


@contextmanager
def join_group(device: torch.device) -> Iterator[Group]:
    """Join the processes that torchrun started, or yield a group of one."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "RANK" not in os.environ:
        yield Group(device)
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    # NCCL takes its memory at its first use, which must come before a plan reads what is free.
    distributed.all_reduce(torch.zeros(1, device=device))
    # The others wait here while the first process renders a corpus.
    control = distributed.new_group(backend="gloo", timeout=timedelta(days=2))
    yield Group(device, distributed.get_rank(), distributed.get_world_size(), control)
    # Not after a failure: that would wait for the others, which torchrun stops only once this process has ended.
    distributed.destroy_process_group()
