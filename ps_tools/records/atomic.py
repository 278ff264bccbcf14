"""Files and folders that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ps_tools.errors import PsError


def scratch_beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name[:100]}.{os.urandom(4).hex()}.part")


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    if path.exists() and not path.is_file():
        # A device or a named pipe must be written to, not replaced.
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    scratch = scratch_beside(path)
    try:
        with scratch.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch folder that becomes `path`, which must be absent or empty."""
    path = path.resolve()
    scratch = scratch_beside(path)
    scratch.mkdir()
    try:
        yield scratch
        if path.is_dir():
            path.rmdir()
        scratch.rename(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def require_disk(folder: Path, needed: float, purpose: str) -> None:
    if (free := shutil.disk_usage(folder).free) < needed:
        raise PsError(
            f"too little disk space in {folder}: {purpose} would take {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB "
            "is free. Make room, or write to another disk."
        )
