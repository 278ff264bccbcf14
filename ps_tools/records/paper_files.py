"""Which files and folders are papers."""

import os
import re
from itertools import islice
from pathlib import Path

PAPER_SUFFIXES = (".pdf", ".md", ".markdown", ".txt")
# arXiv's own archives are named for the paper alone, as in 2401.00001.gz.
_ARCHIVE = re.compile(
    r"(?:\.tar|\.tgz|\.t(?:ar|ex)\.gz|(?:(?<=\d{4}\.\d{4})|(?<=\d{4}\.\d{5})|(?<=\d{7})|(?<=\dv\d))\.gz)$",
    re.IGNORECASE,
)
_MAIN_TEX = re.compile(
    rb"^[^%\n]*\\documentclass(?!\s*(?:\[[^\]]*\])?\s*\{(?:standalone|subfiles|beamer|\.))", re.MULTILINE
)


def is_paper(name: str) -> bool:
    """Return whether a path names a paper: a PDF, markdown or text file, or a LaTeX source."""
    suffix = Path(name).suffix.lower()
    if suffix == ".txt":
        from ps_tools.records.sheets.delimited import holds_a_sheet

        return not holds_a_sheet(name)
    return suffix in PAPER_SUFFIXES or is_source(name)


def is_source(name: str) -> bool:
    """Return whether a path names a LaTeX source. Any folder counts, since `papers_in` has expanded the others."""
    # Not Path.is_dir, which raises for a spreadsheet's long cell.
    return os.path.isdir(name) or Path(name).suffix.lower() in (".tex", ".zip") or bool(_ARCHIVE.search(name))  # noqa: PTH112


def names_a_source(path: str) -> bool:
    """Return whether a record's `source` is LaTeX. It may instead be a word such as arXiv, which a folder may share."""
    if os.path.isdir(path):  # noqa: PTH112
        return any(name.lower().endswith(".tex") for _, _, names in islice(os.walk(path), 100) for name in names)
    return "://" not in path and is_source(path)


def _is_main_tex(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        # Without its zero bytes, UTF-16 spells a command as ASCII does.
        return bool(_MAIN_TEX.search(file.read(2**16).replace(b"\0", b"")))


def papers_in(folder: str) -> list[str]:
    """List the papers under a folder.

    A folder with a main .tex file is one paper, whose PDFs are its figures. Zip files are skipped, since they are as
    likely to be supplements.
    """
    found = []
    for parent, folders, files in os.walk(folder):
        if any(name.endswith(".tex") and _is_main_tex(Path(parent, name)) for name in files):
            found.append(parent)
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".")]
        names = (name for name in files if name[0] != "." and Path(name).suffix.lower() not in (".zip", ".tex"))
        # Joined as strings, so that ids keep the folder as it was typed.
        found += filter(is_paper, (os.path.join(parent, name) for name in names))  # noqa: PTH118
    # A project whose main file is in a subfolder may keep its other files above that.
    return [folder] if len(found) == 1 and Path(found[0]).is_dir() else sorted(found)


def paper_id(name: str) -> str:
    """Return a paper file's id: its path as typed, without the suffix."""
    if Path(name).is_dir():
        return name.rstrip("/\\") or name
    return _ARCHIVE.sub("", name) if _ARCHIVE.search(name) else name.removesuffix(Path(name).suffix)
