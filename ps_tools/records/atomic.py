"""Atomic writes: files and folders that appear whole or not at all."""

import errno
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from ps_tools.errors import PsError
from ps_tools.records.locks import lock

_SCRATCH_NAMES = f".*.{'[0-9a-f]' * 8}.part"
_RENAME_EXCHANGE = 2


@contextmanager
def scratch_beside(path: Path, create: Callable[[Path], object] = Path.touch) -> Iterator[Path]:
    """Yield a file, or what `create` makes, that is deleted afterwards. If this run dies, the next one deletes it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _clear_abandoned_scratch(path.parent)
    # 50 characters of any script fit within the 255 bytes of a name.
    scratch = path.with_name(f".{path.name[:50]}.{os.urandom(4).hex()}.part")
    with ExitStack() as stack:
        stack.callback(scratch.with_suffix(".lock").unlink, missing_ok=True)
        # A file system without locks can still be written to.
        with suppress(OSError, NotImplementedError):
            stack.enter_context(lock(scratch.with_suffix(".lock"), str(scratch)))
        stack.callback(_remove, scratch)
        create(scratch)
        yield scratch


# Cached to run once for each folder, which may get thousands of files.
@lru_cache(maxsize=256)
def _clear_abandoned_scratch(folder: Path) -> None:
    """Delete the scratch files that no run has locked."""
    for scratch in folder.glob(_SCRATCH_NAMES):
        with suppress(OSError, NotImplementedError, PsError):
            with lock(scratch.with_suffix(".lock"), str(scratch)):
                _remove(scratch)
            scratch.with_suffix(".lock").unlink(missing_ok=True)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _copy_permissions(source: Path, scratch: Path) -> None:
    """Give the scratch the mode and group of what it will replace, before anything is written to it."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(scratch, -1, source.stat().st_gid)
    with suppress(OSError):
        shutil.copymode(source, scratch)


def replace_file(path: Path, made: Path) -> None:
    """Move the file `made` to `path`, with the permissions of the file that it replaces."""
    _copy_permissions(path, made)
    made.replace(path)


@contextmanager
def atomic_file(path: Path, before_replacing: Callable[[Path], None] | None = None) -> Iterator[BinaryIO]:
    """Yield a scratch file that becomes `path`. `before_replacing` is called with the finished scratch file."""
    if path.exists() and not path.is_file():
        # A device or a named pipe must be written to, not replaced.
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "the file is read-only", str(path))
    with scratch_beside(path) as scratch:
        with scratch.open("wb") as file:
            _copy_permissions(path, scratch)
            yield file
            file.flush()
            os.fsync(file.fileno())
        if before_replacing:
            before_replacing(scratch)
        scratch.replace(path)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch folder that becomes `path`, which must be absent or empty."""
    path = path.resolve()
    with scratch_beside(path, Path.mkdir) as scratch:
        _copy_permissions(path, scratch)
        yield scratch
        if path.is_dir():
            path.rmdir()
        scratch.rename(path)


def exchange_folders(one: Path, other: Path) -> None:
    """Swap two folders in one step. Raise `OSError` where the system or the file system cannot."""
    import ctypes

    if sys.platform not in ("linux", "darwin"):
        raise OSError(errno.ENOTSUP, "folders cannot be exchanged")
    system, first, second = ctypes.CDLL(None, use_errno=True), bytes(one.absolute()), bytes(other.absolute())
    if hasattr(system, "renamex_np"):
        failed = system.renamex_np(first, second, _RENAME_EXCHANGE)
    else:
        failed = not hasattr(system, "renameat2") or system.renameat2(0, first, 0, second, _RENAME_EXCHANGE)
    if failed:
        raise OSError(ctypes.get_errno(), "folders cannot be exchanged")


def require_disk(folder: Path, needed: float, purpose: str) -> None:
    """Raise `PsError` unless the folder's disk has `needed` bytes free."""
    if (free := shutil.disk_usage(folder).free) < needed:
        raise PsError(
            f"too little disk space in {folder}: {purpose} would take {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB "
            "is free. Make room, or write to another disk."
        )
