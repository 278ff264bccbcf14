"""Locks that keep two runs from working on the same file or folder."""

from contextlib import AbstractContextManager
from pathlib import Path

from ps_tools.errors import PsError


def lock(lock_file: Path, subject: str) -> AbstractContextManager[object]:
    """Lock `subject` until the `with` block or the process ends, however it ends. Raise if another run holds it."""
    from filelock import FileLock, Timeout  # slow to import, and a pipe needs no lock

    try:
        return FileLock(lock_file).acquire(timeout=0)
    except Timeout:
        raise PsError(f"{subject} is locked by another run. Wait for it to end.") from None
