"""Recognize GGUF files, and add text to their metadata."""

import hashlib
import os
import shutil
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

from ps_tools.errors import PsError

# The magic, the version, the number of tensors and the number of metadata entries.
_HEADER = struct.Struct("<4sIQQ")
_STRING_TYPE = 8
# A multiple of any alignment in use, so that no tensor's offset changes.
_BLOCK_BYTES = 2**16


def is_gguf(name: str | Path) -> bool:
    return Path(name).suffix.lower() == ".gguf"


def check_gguf(path: Path) -> None:
    if not path.is_file():
        raise PsError(f"{path}: no such file. Make one with ps-export.")
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise PsError(f"{path} is not a GGUF file. Copy or download it again, or make one with ps-export.")


def projector_beside(path: Path) -> Path:
    """Return the path of the vision projector that goes with a model's file."""
    return path.with_name(f"mmproj-{path.name}")


def sampled_hash(path: Path) -> str:
    """Hash a file's size and 64 evenly spaced blocks, which tells models apart without reading gigabytes."""
    size = path.stat().st_size
    digest = hashlib.sha256(b"%d" % size)
    with path.open("rb") as file:
        for part in range(64):
            file.seek(max(size - _BLOCK_BYTES, 0) * part // 63)
            digest.update(file.read(_BLOCK_BYTES))
    return digest.hexdigest()[:16]


def _entry(key: str, value: bytes) -> bytes:
    return struct.pack("<Q", len(key)) + key.encode() + struct.pack("<IQ", _STRING_TYPE, len(value)) + value


def copy_with_json(source: Path, target: BinaryIO, entries: Mapping[str, str]) -> None:
    """Copy a GGUF file with JSON entries ahead of its metadata. The first is padded, so that it can be rewritten."""
    (first_key, first), *others = ((key, text.encode()) for key, text in entries.items())
    rest = b"".join(_entry(key, value) for key, value in others)
    blanks = _BLOCK_BYTES + -(len(_entry(first_key, first)) + len(rest)) % _BLOCK_BYTES
    with source.open("rb") as file:
        magic, version, tensors, count = _HEADER.unpack(file.read(_HEADER.size))
        target.write(_HEADER.pack(magic, version, tensors, count + len(entries)))
        target.write(_entry(first_key, first + b" " * blanks) + rest)
        shutil.copyfileobj(file, target, 2**24)


def rewrite_first_json(path: Path, key: str, text: str) -> None:
    """Replace the first metadata entry's text in place, since the file may be too large to copy."""
    with path.open("rb+") as file:
        file.seek(_HEADER.size + len(_entry(key, b"")) - 8)
        (room,) = struct.unpack("<Q", file.read(8))
        assert len(text.encode()) <= room
        file.write(text.encode().ljust(room))
        file.flush()
        os.fsync(file.fileno())
