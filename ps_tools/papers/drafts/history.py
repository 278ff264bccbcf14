"""The drafts of a LaTeX project, read from its git history without changing the work tree."""

import hashlib
import io
import subprocess
import tarfile
from collections.abc import Iterator
from datetime import date
from pathlib import Path

from ps_tools.errors import PsError
from ps_tools.papers.latex.unpacking import MAX_BYTES
from ps_tools.records.atomic import atomic_file
from ps_tools.records.fields import Record
from ps_tools.records.paths import absolute
from ps_tools.records.private import cache_folder

_SOURCES = (".tex", ".bib", ".bbl", ".sty", ".cls")


def _git(folder: Path, *arguments: str) -> bytes:
    try:
        return subprocess.run(
            ["git", "--no-optional-locks", *arguments], cwd=folder, capture_output=True, check=True
        ).stdout
    except FileNotFoundError:
        raise PsError(
            "reading a project's history needs git. Install it, or give the drafts to ps-explain as files."
        ) from None
    except subprocess.CalledProcessError as error:
        cause = error.stderr.decode(errors="replace").strip().partition("\n")[0].removeprefix("fatal: ")
        raise PsError(
            f"cannot read the git history of {folder} ({cause}). Or give the drafts to ps-explain as files."
        ) from None


def _archive(folder: Path, commit: str, main: str | None) -> Path:
    """Return the path of a commit's tar archive.

    It is kept in the user's cache, since later commands of a pipe read it.
    """
    path = (
        cache_folder("drafts")
        / f"{hashlib.sha256(repr([absolute(folder), commit, main]).encode()).hexdigest()[:24]}.tar"
    )
    if not path.is_file():
        packed = io.BytesIO(_git(folder, "archive", "--format=tar", commit))
        if main and len(packed.getbuffer()) < MAX_BYTES:
            # arXiv's way to name the main file.
            with tarfile.open(fileobj=packed, mode="a") as archive:
                note, member = f"{main} toplevelfile".encode(), tarfile.TarInfo("00README")
                member.size = len(note)
                archive.addfile(member, io.BytesIO(note))
        with atomic_file(path) as file:
            file.write(packed.getvalue())
    return path


def drafts_of(project: Path, last: int) -> Iterator[Record]:
    """Yield a record for each of the `last` commits, oldest first, and then one for any uncommitted draft."""
    if not (project.is_dir() or (project.is_file() and project.suffix.lower() == ".tex")):
        raise PsError(f"{project} is not a folder or a .tex file. Give a LaTeX project in a git repository.")
    folder, main = (project, None) if project.is_dir() else (project.parent, project.name)
    changes = (
        _git(folder, "status", "--porcelain", "-z", "--untracked-files=all", "--", ".")
        .decode(errors="replace")
        .split("\0")
    )
    has_commits = _git(folder, "rev-list", "--all", "--max-count=1")
    log_arguments = ["log", "--first-parent", f"--max-count={last}", "--reverse", "--format=%h%x00%as%x00%s", "--", "."]
    commits = (
        [line.split("\0", 2) for line in _git(folder, *log_arguments).decode(errors="replace").split("\n") if line]
        if has_commits
        else []
    )
    drafts = [(commit, day, message, _archive(folder, commit, main)) for commit, day, message in commits]
    if any(change and (not change.startswith("??") or change.endswith(_SOURCES)) for change in changes) or not drafts:
        drafts.append(("uncommitted", date.today().isoformat(), "Not yet committed", project))
    for number, (commit, day, message, source) in enumerate(drafts, 1):
        yield {
            "id": commit,
            "source": absolute(source),
            "draft": f"{day} · {commit}",
            "draft_number": number,
            "draft_of": Path(absolute(folder)).name,
            "draft_message": message,
        }
