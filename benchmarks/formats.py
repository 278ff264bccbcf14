"""ps-anonymize --check on simulated submissions in the venues' real styles: squeezed and untouched, and its time."""

import shutil
import tempfile
from pathlib import Path
from shlex import quote

from harness import data_folder, median_seconds, pipe, report
from styled_papers import STYLES, source, write_project

# Each goes where the introduction starts, and comes with the words that its finding must have.
SQUEEZES = {
    r"\small": "type",
    r"\linespread{0.93}\selectfont": "line spacing",
    r"\clearpage\addtolength\textwidth{1.2in}\addtolength\oddsidemargin{-.6in}\addtolength\evensidemargin{-.6in}"
    r"\makeatletter\if@twocolumn\twocolumn\else\onecolumn\fi\makeatother": "wider",
    r"\global\advance\textheight by 0.7in": "taller",
}
INTRODUCTION = r"\section{Introduction}"


def format_errors(record: dict) -> str:
    errors = (found for found in record["violations"] if (found["kind"], found["severity"]) == ("format", "error"))
    return "; ".join(found["message"] for found in errors)


def main() -> None:
    styles = data_folder() / "styles"
    with tempfile.TemporaryDirectory() as scratch:
        cases = [(venue, squeeze) for venue in STYLES for squeeze in ("", *SQUEEZES)]
        texts = [source(venue, 6, seed=1).replace(INTRODUCTION, squeeze + INTRODUCTION) for venue, squeeze in cases]
        folders = [
            write_project(Path(scratch, str(number)), styles, venue, text)
            for number, ((venue, _), text) in enumerate(zip(cases, texts, strict=True))
        ]
        checked = list(zip(cases, pipe(["ps-anonymize", "--check", *folders]), strict=True))
        for (venue, squeeze), record in checked:
            print(f"  {venue}, {SQUEEZES.get(squeeze, 'untouched')}: {format_errors(record) or record['verdict']}")
        found = [SQUEEZES[squeeze] in format_errors(record) for (_, squeeze), record in checked if squeeze]
        report("squeezes named", sum(found) / len(found), note=f"of {len(found)}")
        passed = [record["verdict"] == "pass" for (_, squeeze), record in checked if not squeeze]
        report("untouched papers that pass", sum(passed) / len(passed), note=f"of {len(passed)}")
        # With the packages that a real submission loads, which take most of a pass of TeX.
        packages = r"\usepackage{amsmath,amssymb,booktabs,microtype,tikz,hyperref,cleveref}"
        folder = write_project(Path(scratch, "timed"), styles, "iclr2026", source("iclr2026", 8, packages))
        shutil.copytree(folder, own := Path(scratch, "own"))
        commands = {
            "check": f"ps-anonymize -q --check {quote(str(folder))} || true",
            "compile": f"cd {quote(str(own))} && latexmk -gg -pdf -silent main 2>&1",
        }
        seconds = median_seconds(commands, 5)
    note = f"{seconds['check']:.1f} s against {seconds['compile']:.1f} s"
    report("check of a project / its compile", seconds["check"] / seconds["compile"], most=1.3, note=note)


if __name__ == "__main__":
    main()
