"""Move a finished site into its folder, without touching files that ps-report did not write."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from shutil import copyfile, copytree

from ps_tools.errors import PsError, arg
from ps_tools.records.atomic import atomic_file, exchange_folders, scratch_beside

_LISTING = ".ps-report"
_INDEX = "index.html"


def shows_papers(out_dir: Path) -> bool:
    """Return whether the folder holds a site of ps-report that is not empty."""
    index = out_dir / _INDEX
    return (out_dir / _LISTING).is_file() and index.is_file() and b"<h1>Nothing to show</h1>" not in index.read_bytes()


def publish(made: Path, out_dir: Path) -> None:
    """Put a finished site in the place of the earlier one, whose files all go. The folder's other files stay."""
    out_dir = out_dir.resolve()
    listing = out_dir / _LISTING
    earlier = set(listing.read_text("utf-8").splitlines()) if listing.is_file() else set()
    names = sorted(path.relative_to(made).as_posix() for path in made.rglob("*") if path.is_file())
    if taken := next((name for name in names if name not in earlier and (out_dir / name).exists()), None):
        raise PsError(
            f"{out_dir / taken} is not from ps-report, and is never overwritten. Name another {arg('out_dir')}."
        )
    # A shell that stands in the folder would be left in the old one.
    if earlier and not Path.cwd().is_relative_to(out_dir):
        with suppress(OSError):  # as for a mount point, or on Windows
            _swap(made, out_dir, names, earlier)
            return
    out_dir.mkdir(parents=True, exist_ok=True)
    _fill(made, out_dir, names, earlier)


def _swap(made: Path, out_dir: Path, names: list[str], earlier: set[str]) -> None:
    """Fill a twin of the folder, made of hard links, and exchange the two in one step."""
    with scratch_beside(out_dir, Path.mkdir) as twin:
        copytree(out_dir, twin, symlinks=True, copy_function=os.link, dirs_exist_ok=True)
        _fill(made, twin, names, earlier)
        exchange_folders(twin, out_dir)


def _fill(made: Path, folder: Path, names: list[str], earlier: set[str]) -> None:
    """Delete the earlier site, index first, and copy the new one, index last, so that the two never mix."""
    _write_listing(folder, earlier.union(names))
    for name in sorted(earlier, key=lambda name: name != _INDEX):
        if (path := folder / name).parent.resolve().is_relative_to(folder) and path.is_file():
            path.unlink()
    for name in sorted(names, key=lambda name: name == _INDEX):
        (folder / name).parent.mkdir(exist_ok=True)
        copyfile(made / name, folder / name)
    _write_listing(folder, names)


def _write_listing(folder: Path, names: Iterable[str]) -> None:
    with atomic_file(folder / _LISTING) as file:
        file.write("\n".join(sorted(names)).encode())
