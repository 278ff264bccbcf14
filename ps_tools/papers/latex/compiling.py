"""Run latexmk safely, on a scratch copy of an untrusted source."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from ps_tools.errors import PaperError, PsError, arg
from ps_tools.papers.latex.unpacking import Files
from ps_tools.parallel.processes import finish_group, start_group

# latexmk runs its helpers through a shell, so no name that the source chooses may reach their command lines.
_JOB = "ps-main"
_SETTINGS = (
    f"$pdflatex = 'pdflatex %O {_JOB}.tex'; $bibtex = 'bibtex %O {_JOB}'; $makeindex = 'makeindex %O {_JOB}.idx';"
    "$biber = $kpsewhich = 'NONE';"
)
_OPTIONS = [
    "-norc",
    "-e",
    _SETTINGS,
    "-pdf",
    "-no-shell-escape",
    "-recorder",
    "-interaction=batchmode",
    "-file-line-error",
]
_TEX_ENVIRONMENT = {
    "openin_any": "p",
    "openout_any": "p",
    "shell_escape": "f",
    "max_print_line": "100000",
    "MKTEXTEX": "0",
    "SOURCE_DATE_EPOCH": "0",
    "FORCE_SOURCE_DATE": "1",
}
_AUXILIARY = (".aux", ".out", ".toc", ".lof", ".lot", ".brf")
_MAX_OUTPUT_BYTES = 500 * 10**6
_FIRST_ERROR = re.compile(
    r"^(?:! ?|(?P<file>[^\s:][^:\n]*):(?P<line>\d+): )(?P<error>.+)(?:(?:\n.*){0,12}?\nl\.\d+ (?P<near>.*))?",
    re.MULTILINE,
)
_BIBTEX_ERROR = re.compile(r"^(?P<error>I couldn't.*|I found no.*|.*---line \d+ of file.*)", re.MULTILINE)
_MISSING_PACKAGE = re.compile(r"File `([\w.-]+\.sty)' not found")
EMPTY_BIBLIOGRAPHY = rb"\section*{References}"


class CompileError(PaperError):
    """TeX made no PDF."""

    missing_package: str | None = None


class Build(NamedTuple):
    """The result of one compile: the PDF, and what TeX read and wrote."""

    pdf: bytes
    bibtex_error: str | None
    """BibTeX's first error. It does not fail the paper, whose references are cut anyway."""
    bibliography: bytes
    files: Files
    read: set[str]
    """The names of the source's files that TeX used."""
    installed: set[Path]
    """The files of TeX's installation that it used."""
    auxiliary: Files
    """What one pass of TeX leaves for the next. A compile that is given these needs a single pass."""
    log: str
    error: str | None = None
    """TeX's first error, if it was told to keep going."""

    def packages(self) -> list[str]:
        """Return the code of LaTeX and of the installed packages that were read."""
        paths = [*self.installed, *(tree / "tex/latex/base/latex.ltx" for tree in _tex_trees())]
        return [path.read_text("latin-1") for path in paths if "tex" in path.parts and path.is_file()]


def compile_pdf(files: Files, main: str, seconds: float, *, keeps_going: bool = False) -> Build:
    """Compile `main` within `seconds`. Raise `PaperError` if it fails or reads a file outside the source.

    With `keeps_going`, an error fails it only if no PDF comes out.
    """
    on_error = "-f" if keeps_going else "-halt-on-error"
    deadline, bibtex_error = time.monotonic() + seconds, None
    if not shutil.which("latexmk") or not shutil.which("pdflatex"):
        raise PsError(
            "a LaTeX source needs latexmk and TeX Live (on Debian: apt install latexmk texlive-latex-extra). Or give the PDF."
        )
    with tempfile.TemporaryDirectory(prefix="ps-latex-") as scratch:
        root = Path(scratch).resolve()
        folder = (root / "source" / main).parent
        try:
            for name, content in files.items():
                (path := root / "source" / name).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
        except (FileExistsError, IsADirectoryError, NotADirectoryError, ValueError):
            raise PaperError("damaged", "two of the source's files have clashing names", "pack it again") from None
        (folder / f"{_JOB}.tex").write_bytes(files[main])
        # arXiv's sources come with their bibliography made, and often without what it was made from.
        bbl = (root / "source" / main).with_suffix(".bbl")
        if has_bbl := bbl.is_file():
            (folder / f"{_JOB}.bbl").write_bytes(bbl.read_bytes())
        status = _latexmk(folder, root, [on_error, "-bibtex-" if has_bbl else "-bibtex"], seconds)
        _check_reads(folder, root)
        if status and (bibtex_error := _first_error(folder / f"{_JOB}.blg", _BIBTEX_ERROR, main)):
            if not (job_bbl := folder / f"{_JOB}.bbl").is_file() or b"\\bibitem" not in job_bbl.read_bytes():
                job_bbl.write_bytes(EMPTY_BIBLIOGRAPHY)
            status = _latexmk(folder, root, [on_error, "-bibtex-", "-g"], max(deadline - time.monotonic(), 1))
            _check_reads(folder, root)
        error = _first_error(log := folder / f"{_JOB}.log", _FIRST_ERROR, main) if status else None
        if (status and not keeps_going) or not (folder / f"{_JOB}.pdf").is_file():
            problem = error or bibtex_error or "latexmk made no PDF, and TeX names no error"
            failure = CompileError(
                "does_not_compile", f"{main} does not compile: {problem}", "fix that, or give the PDF"
            )
            missing = _MISSING_PACKAGE.search(log.read_text(errors="replace")) if error else None
            failure.missing_package = missing[1] if missing else None
            raise failure
        read, job_bbl = _files_read(folder), folder / f"{_JOB}.bbl"
        used = {name for name in files if root / "source" / name in read} | {main}
        if has_bbl and job_bbl in read:
            used.add(bbl.relative_to(root / "source").as_posix())
        auxiliary = (
            path for path in read if path.suffix in _AUXILIARY and path.is_relative_to(folder) and path.is_file()
        )
        return Build(
            (folder / f"{_JOB}.pdf").read_bytes(),
            bibtex_error,
            job_bbl.read_bytes() if job_bbl in read else b"",
            files,
            used,
            {path for path in read if not path.is_relative_to(root)},
            {path.relative_to(root / "source").as_posix(): path.read_bytes() for path in auxiliary},
            (folder / f"{_JOB}.log").read_text(errors="replace"),
            error,
        )


def _limit_resources(seconds: float) -> None:
    """Limit CPU time and file size, so that TeX stops even if this process is killed."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CPU, (int(seconds) + 2,) * 2)
        resource.setrlimit(resource.RLIMIT_FSIZE, (_MAX_OUTPUT_BYTES,) * 2)


def _latexmk(folder: Path, home: Path, options: list[str], seconds: float) -> int:
    environment = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    above = [str(parent) for parent in folder.parents if parent.is_relative_to(home / "source")]
    environment |= dict.fromkeys(("TEXINPUTS", "BIBINPUTS", "BSTINPUTS"), os.pathsep.join([".", *above, ""]))
    process = start_group(
        [str(shutil.which("latexmk")), *_OPTIONS, *options, f"{_JOB}.tex"],
        cwd=folder,
        env=environment | _TEX_ENVIRONMENT | {"HOME": str(home), "USERPROFILE": str(home)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=partial(_limit_resources, seconds) if os.name == "posix" else None,
    )
    if (status := finish_group(process, seconds)) is None:
        raise PaperError("timeout", f"not compiled after {seconds:.0f} s", f"raise {arg('timeout')}, or give the PDF")
    return status


@cache
def _tex_trees() -> list[Path]:
    """Return the folders of TeX's installed packages, fonts and settings."""
    listed = subprocess.run(
        ["kpsewhich", "-expand-path", "$TEXMF:$TEXMFCNF".replace(":", os.pathsep)],
        capture_output=True,
        text=True,
        env={"PATH": os.environ["PATH"], "HOME": os.devnull},
    )
    return [
        Path(os.path.normpath(tree)) for tree in listed.stdout.strip().split(os.pathsep) if len(Path(tree).parts) > 2
    ]


def is_installed(package: str) -> bool:
    """Return whether TeX's installation has a file of this name."""
    listings = (tree / "ls-R" for tree in _tex_trees())
    return any(f"\n{package}\n" in path.read_text("latin-1") for path in listings if path.is_file())


def _files_read(folder: Path) -> set[Path]:
    record = folder / f"{_JOB}.fls"
    lines = record.read_text(errors="surrogateescape").splitlines() if record.is_file() else []
    return {Path(os.path.normpath(folder / line[6:])) for line in lines if line.startswith("INPUT ")}


def _check_reads(folder: Path, root: Path) -> None:
    """Raise `PaperError` if TeX read a file outside the source. TeX's guard misses images and paths made of variables."""
    for path in _files_read(folder):
        if not any(path.is_relative_to(allowed) for allowed in (root, *_tex_trees())):
            raise PaperError(
                "reads_outside",
                f"the source reads {str(path)[:120]}, outside its folder",
                "copy that file into the folder",
            )


def _first_error(path: Path, pattern: re.Pattern[str], main: str) -> str | None:
    if not path.is_file():
        return None
    with path.open(errors="replace") as log:
        if not (found := pattern.search(log.read(2**23))):
            return None
    parts = found.groupdict()
    where = f" at {parts['file'].removeprefix('./')}:{parts['line']}" if parts.get("file") else ""
    near = f", near “{parts['near'].strip()[-60:]}”" if (parts.get("near") or "").strip(" ^M") else ""
    return f'"{parts["error"].strip()[:200].rstrip(".")}"{where}{near}'.replace(f"{_JOB}.tex", main)
