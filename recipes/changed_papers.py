"""Print FORCE if a paper that the records on stdin name has changed since a step's result, in their folder, was made.

gzip -dc WORK/local.fetched.jsonl.gz | python3 changed_papers.py WORK/local.anonymized.jsonl.gz
"""

import json
import re
import sys
from pathlib import Path

_NAMED_FILE = re.compile(r'"(?:pdf|source)": ("(?:[^"\\]|\\.)*")')


def has_changed(paper: Path, since: float) -> bool:
    """Compare the time of the last change of status, which a copy of an older file renews too."""
    return any(path.exists() and path.stat().st_ctime > since for path in [paper, *paper.rglob("*")])


if __name__ == "__main__":
    result = Path(sys.argv[1])
    papers = (result.parent / json.loads(name) for line in sys.stdin for name in _NAMED_FILE.findall(line))
    if any(has_changed(paper, result.stat().st_mtime) for paper in papers):
        print("FORCE")
