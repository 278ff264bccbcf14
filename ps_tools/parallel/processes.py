"""Process groups, which let a program be killed with its children, and a process's rank under torchrun."""

import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from typing import Any


def start_group(command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    """Start a program in a process group of its own, which Ctrl-C does not reach. `options` go to `Popen`."""
    return subprocess.Popen(command, start_new_session=True, **options)


def kill_group(process: subprocess.Popen[bytes]) -> None:
    """Kill a program from `start_group` and whatever it has started. On Windows, kill only the program."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()


def finish_group(process: subprocess.Popen[bytes], seconds: float | None) -> int | None:
    """Wait for a program, then kill what is left of its group. Return its exit status, or None if time ran out."""
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None
    finally:
        kill_group(process)
        process.wait()


def is_first_process() -> bool:
    """Return whether this process writes the run's output: it runs alone, or has rank 0 under torchrun."""
    return os.environ.get("RANK", "0") == "0"
