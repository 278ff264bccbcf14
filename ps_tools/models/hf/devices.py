"""Choose a torch device, and measure its memory."""

import os
from collections.abc import Callable

import psutil
import torch

from ps_tools.errors import PsError, arg


def choose_device(name: str = "auto") -> torch.device:
    """Return the named device or, for "auto", the fastest present. Under torchrun, take this process's GPU."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    kind = next(kind for kind in present if present[kind]) if name == "auto" else name
    if not present.get(kind):
        raise PsError(f"this build of torch finds no {name} device. Use {arg('device', 'auto')}.")
    if kind != "cuda":
        return torch.device(kind)
    index = int(os.environ.get("LOCAL_RANK", 0))
    if index >= torch.cuda.device_count():
        raise PsError(f"there are more processes than the {torch.cuda.device_count()} GPUs. Lower --nproc-per-node.")
    torch.cuda.set_device(index)
    return torch.device(kind, index)


def has_fast_bf16(device: torch.device) -> bool:
    return device.type == "mps" or (device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8)


def free_bytes(device: torch.device) -> int:
    """Return the memory that this process may use on a device. Local processes share the CPU's equally."""
    if device.type == "cuda":
        return int(torch.cuda.mem_get_info(device)[0])
    if device.type == "mps":
        return int(torch.mps.recommended_max_memory())
    return int(psutil.virtual_memory().available) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def reserved_bytes(device: torch.device) -> int:
    """Return the memory that torch has reserved on a CUDA device, or 0 on any other."""
    return int(torch.cuda.memory_reserved(device)) if device.type == "cuda" else 0


def least_free_during(device: torch.device, work: Callable[[], object]) -> int | None:
    """Run `work` and return the bytes that were free at its peak. Without CUDA, skip it and return None."""
    if device.type != "cuda":
        return None
    release_memory(device)
    torch.cuda.reset_peak_memory_stats(device)
    work()
    return free_bytes(device) + reserved_bytes(device) - int(torch.cuda.max_memory_reserved(device))


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether an error means that memory ran out. Only CUDA has an exception type for that."""
    phrases = ("out of memory", "can't allocate memory", "not enough memory", "invalid buffer size")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(p in str(error).lower() for p in phrases)


def release_memory(device: torch.device) -> None:
    if device.type != "cpu":
        getattr(torch, device.type).empty_cache()


def wait_for(device: torch.device) -> None:
    """Wait until the device has finished its queued work."""
    if device.type != "cpu":
        getattr(torch, device.type).synchronize()
