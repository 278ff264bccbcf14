"""Where papers come from: OpenReview, arXiv, lists of accepted papers, and published corpora."""

from pathlib import Path

from ps_tools.records.private import cache_folder, private_folder


def folder_for(out_dir: str | Path | None, source: str, *, make: bool = True) -> Path:
    """Return a source's download folder, under `out_dir` or else in the cache."""
    folder = Path(out_dir or cache_folder("sources"), source).absolute()
    return folder if folder.is_dir() or not make else private_folder(folder)
