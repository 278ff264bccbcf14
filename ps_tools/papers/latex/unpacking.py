"""A source's files in memory, from a folder, a .tex file or an archive. Nothing is ever extracted under an archive's own names."""

import gzip
import io
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from ps_tools.errors import PaperError, arg
from ps_tools.records.text import read_whole

MAX_BYTES = 300 * 10**6
MAX_FILES = 5000
# What an earlier compile left, or what could configure this one.
_LEFT_OUT = (".aux", ".fls", ".fdb_latexmk", ".fmt", ".log", ".out", ".synctex.gz", "latexmkrc", "texmf.cnf")

Files = dict[str, bytes]
_Member = tuple[str, int, Callable[[], bytes]]


def read_source(path: Path) -> tuple[Files, str | None]:
    """Return a source's files by their relative names, and the main file's name if `path` is a .tex file."""
    try:
        if path.is_dir():
            return _collect(_in_folder(path), path), None
        if path.suffix.lower() == ".tex":
            content = _read_within_limit(path.open("rb"), path)
            return _collect(_in_folder(path.parent), path.parent) | {path.name: content}, path.name
        return _from_archive(path), None
    except FileNotFoundError:
        raise PaperError(
            "missing_file", f"cannot read {path} (no such file)", f"check the path or {arg('root')}"
        ) from None
    except (OSError, EOFError, RuntimeError, zlib.error, tarfile.TarError, zipfile.BadZipFile) as error:
        raise PaperError("damaged", f"{path.name} cannot be unpacked ({error})", "download it again") from None


def _too_large(path: Path) -> PaperError:
    limit = f"{MAX_BYTES / 1e6:.0f} MB or {MAX_FILES:,} files"
    return PaperError("too_large", f"{path} holds over {limit}", "put the paper's own files in a folder by themselves")


def _read_within_limit(opened: io.BufferedIOBase, path: Path) -> bytes:
    with opened:
        if (content := read_whole(opened, MAX_BYTES)) is None:
            raise _too_large(path)
    return content


def _from_archive(path: Path) -> Files:
    """Unpack an archive by its leading bytes, since arXiv's file names do not tell the format."""
    content = _read_within_limit(path.open("rb"), path)
    if content.startswith(b"\x1f\x8b"):
        content = _read_within_limit(gzip.GzipFile(fileobj=io.BytesIO(content)), path)
    if content.startswith(b"%PDF"):
        raise PaperError("no_source", f"{path.name} holds a PDF and no LaTeX", "give the PDF")
    if content.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(content)) as zipped:
            listed = (member for member in zipped.infolist() if not member.is_dir())
            return _collect(((member.filename, member.file_size, zipped.open(member).read) for member in listed), path)
    if content[257:262] != b"ustar":
        return {"main.tex": content}
    with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as tar:
        opened = ((member, tar.extractfile(member)) for member in tar if member.isreg())
        return _collect(((member.name, member.size, file.read) for member, file in opened if file), path)


def _in_folder(folder: Path) -> Iterator[_Member]:
    root = folder.resolve()
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (Path(parent, name) for name in names):
            if path.is_file() and path.resolve().is_relative_to(root):
                yield path.relative_to(folder).as_posix(), path.stat().st_size, path.read_bytes


def _collect(members: Iterator[_Member], path: Path) -> Files:
    """Read the members that belong to the source. Raise `PaperError` for an unsafe path or too much data."""
    files: Files = {}
    total = 0
    for count, (typed, size, read) in enumerate(members, 1):
        name = PurePosixPath(typed.replace("\\", "/"))
        if not name.parts or name.is_absolute() or ".." in name.parts or ":" in name.parts[0][1:2]:
            raise PaperError(
                "unsafe_archive", f"{path.name} names a file outside itself ({typed[:80]!a})", "pack it again"
            )
        total += size
        if total > MAX_BYTES or count > MAX_FILES:
            raise _too_large(path)
        if not any(part.startswith((".", "__MACOSX")) for part in name.parts) and not name.name.endswith(_LEFT_OUT):
            files[str(name)] = read()
    return files
