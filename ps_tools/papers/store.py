"""The store of files made from a paper, in a folder named by a hash of its content, the settings and the rules."""

import hashlib
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ps_tools.papers import RULES_VERSION
from ps_tools.records.atomic import atomic_file
from ps_tools.records.paths import absolute
from ps_tools.records.private import cache_folder


def default_folder() -> Path:
    return cache_folder("papers")


class Entry:
    """One paper's folder in the store. Files are written atomically, and their index is written last."""

    def __init__(self, out_dir: Path | None, content: str | bytes, settings: Sequence[object]) -> None:
        """Choose the folder for `content`, which is a file's path or the bytes themselves."""
        with io.BytesIO(content) if isinstance(content, bytes) else Path(content).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        digest.update(json.dumps([RULES_VERSION, *settings]).encode())
        key = digest.hexdigest()[:24]
        self.folder = Path(absolute(out_dir or default_folder()), key[:2], key)

    def path(self, name: str) -> str:
        return str(self.folder / name)

    def write(self, name: str, content: bytes) -> str:
        with atomic_file(self.folder / name) as file:
            file.write(content)
        return name

    def write_index(self, result: dict[str, Any], files: dict[str, list[str]]) -> None:
        """Write the index: the result, and for each view the `files` that were written."""
        sizes = {view: {name: (self.folder / name).stat().st_size for name in names} for view, names in files.items()}
        self.write("entry.json", json.dumps({"result": result, "files": sizes}).encode())

    def read_index(self) -> tuple[dict[str, Any] | None, dict[str, list[str]]]:
        """Return an earlier run's result, or None, and the files of each view that is still complete."""
        try:
            stored = json.loads((self.folder / "entry.json").read_bytes())
            complete = {view: list(sizes) for view, sizes in stored["files"].items() if self._has_files(sizes)}
            return stored["result"], complete
        except (OSError, ValueError, KeyError, TypeError):
            return None, {}

    def _has_files(self, sizes: dict[str, int]) -> bool:
        paths = {self.folder / name: size for name, size in sizes.items()}
        return all(path.is_file() and path.stat().st_size == size for path, size in paths.items())
