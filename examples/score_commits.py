"""Score and explain each git commit of a LaTeX folder, oldest first:

python examples/score_commits.py path/to/paper | ps-report --out-dir site

The work tree is not touched. A commit that does not compile becomes a failed record.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ps_tools.models.explaining import explain_records
from ps_tools.models.scoring import load_scorer
from ps_tools.records.writing import write_records


def drafts(folder: Path, last: int, scratch: Path) -> Iterator[dict]:
    log = ["git", "log", f"--max-count={last}", "--reverse", "--format=%h %as", "--", "."]
    for line in subprocess.run(log, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines():
        commit, date = line.split()
        archive = scratch / f"{commit}.tar"
        subprocess.run(["git", "archive", "--output", archive, commit], cwd=folder, check=True)
        yield {"id": commit, "source": str(archive), "draft": f"{date} · {commit}", "draft_of": folder.resolve().name}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--last", type=int, default=12, help="how many commits")
    parser.add_argument("--model", default="builtin")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        explained = explain_records(list(drafts(given.folder, given.last, Path(scratch))), load_scorer(given.model))
        write_records(
            ({name: value for name, value in record.items() if name != "source"} for record in explained),
            sys.stdout,
            "jsonl",
        )


if __name__ == "__main__":
    try:
        main()
    except (subprocess.CalledProcessError, OSError) as error:
        sys.exit(f"cannot read the folder's git history: {error}")
