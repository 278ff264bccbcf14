"""The README's pipe in this checkout, against the last release on the same paper, interpreter and libraries."""

import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from shlex import join, quote

from harness import median_seconds, report

RELEASE = "a3d50df"
CHECKOUT = Path(__file__).resolve().parent.parent


def unpack_release(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    archive = subprocess.check_output(
        ["git", "archive", RELEASE, "ps_tools", "examples", "pyproject.toml"], cwd=CHECKOUT
    )
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)


def installed(tree: Path | str, name: str) -> list[str]:
    """Return what the tree's installed command would run. With -c, Python imports from the working folder first."""
    scripts = tomllib.loads(Path(tree, "pyproject.toml").read_text())["project"]["scripts"]
    module, function = scripts[name].split(":")
    return [sys.executable, "-c", f"import sys; sys.argv[0] = {name!r}; from {module} import {function}; {function}()"]


def pipe_in(tree: str) -> str:
    render, score = (join(installed(tree, name)) for name in ("ps-render", "ps-score"))
    paper = str(CHECKOUT / "examples" / "paper.pdf")
    return f"cd {quote(tree)} && {render} {quote(paper)} | {score} --calibrate -q"


def main() -> None:
    with tempfile.TemporaryDirectory() as release:
        unpack_release(Path(release))
        trees = {"now": str(CHECKOUT), "release": release}
        for tree in trees.values():
            subprocess.run([sys.executable, "-m", "compileall", "-q", "ps_tools"], cwd=tree, check=True)
        seconds = median_seconds({name: pipe_in(tree) for name, tree in trees.items()}, 31)
    note = f"{seconds['now']:.3f} s against {seconds['release']:.3f} s"
    report(f"the README's pipe / release {RELEASE}", seconds["now"] / seconds["release"], most=1, note=note)


if __name__ == "__main__":
    main()
