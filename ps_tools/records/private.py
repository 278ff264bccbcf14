"""Files and folders that only their owner may read, since caches, logs and indexes hold unpublished papers."""

import os
from contextlib import suppress
from pathlib import Path


def private_folder(path: Path) -> Path:
    """Create a folder that only its owner may read, or restrict an existing one."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Another user's folder, or a file system without modes, stays as it is.
    with suppress(OSError):
        if path.stat().st_mode & 0o077:
            path.chmod(0o700)
    return path


def private_file(path: Path) -> Path:
    """Create an empty file and its folder, for their owner alone. Those that exist keep their modes."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    return path


def cache_folder(name: str = "") -> Path:
    from platformdirs import user_cache_path

    return private_folder(private_folder(user_cache_path("ps-tools", appauthor=False)) / name)


def state_folder(name: str) -> Path:
    from platformdirs import user_state_path

    return private_folder(private_folder(user_state_path("ps-tools", appauthor=False)) / name)
