"""RULES_VERSION is raised whenever the rules' outputs change. Run this file with Python to store the outputs anew."""

import json
import math
import sys
import tempfile
from pathlib import Path

import pytest
import simulated
from running import ROOT

from ps_tools.errors import PaperError
from ps_tools.papers import RULES_VERSION
from ps_tools.papers.render import Rendering, render_record
from ps_tools.papers.rules.removal import clean_field, clean_title

PAPERS = ROOT / "tests" / "cases" / "papers"
STORED = ROOT / "tests" / "cases" / "rules-outputs.json"
BY_OCR = ("partscan.pdf", "unreadable-font-encoding.pdf")
LAYOUTS = {
    "plain": {},
    "two columns": {"columns": 2, "line_numbers": True, "run_in_thanks": True},
    "cover": {"cover": True, "teaser": True, "abstract_heading": False},
}
STORE = "run `python tests/test_rules_version.py`"
RAISE = (
    "The rules' outputs changed for: {}. If that is meant, raise RULES_VERSION in ps_tools/papers/__init__.py, so that "
    f"users' caches and marks expire, and {STORE}."
)


def rendered(path, out_dir):
    """Return what the rules make of a file, without the warnings, whose wording is free to change."""
    given = {"text": path.read_text("utf-8")} if path.suffix == ".md" else {"pdf": str(path)}
    try:
        record = render_record(given, Rendering(out_dir=out_dir))
    except PaperError as error:
        return {"error": error.code}
    return {name: record.get(name) for name in ("title", "abstract", "text", "found", "removed")}


def outputs(stored, folder):
    """Return today's output for each case. The stored cases "title: ..." and "abstract: ..." hold their own input."""
    papers = [path for path in sorted(PAPERS.iterdir()) if path.suffix in (".pdf", ".md") and path.name not in BY_OCR]
    for name, layout in LAYOUTS.items():
        papers.append(folder / f"simulated {name}.pdf")
        simulated.write_paper(papers[-1], **layout)
    found = {path.name: rendered(path, folder) for path in papers}
    for case in stored:
        kind, _, typed = case.partition(": ")
        if clean := {"title": clean_title, "abstract": clean_field}.get(kind):
            found[case] = clean(typed, simulated.AUTHORS)
    return json.loads(json.dumps(found))


def is_same(old, new):
    """Compare two outputs. A coordinate may be off by half a point, since systems round differently."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(is_same(old[name], new[name]) for name in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(is_same, old, new))
    return math.isclose(old, new, abs_tol=0.5) if isinstance(old, float) and isinstance(new, float) else old == new


def compared(folder):
    """Return the stored file, today's outputs, and the failure if they differ under the same version."""
    stored = json.loads(STORED.read_bytes())
    old, new = stored["outputs"], outputs(stored["outputs"], folder)
    changed = [case for case in new if old.get(case) is not None and not is_same(old[case], new[case])]
    if stored["rules_version"] > RULES_VERSION:
        return stored, new, "RULES_VERSION went down. Records may hold any earlier number, so it can only be raised."
    return (
        stored,
        new,
        RAISE.format(", ".join(changed)) if changed and stored["rules_version"] == RULES_VERSION else None,
    )


def test_the_version_is_raised_when_the_outputs_change(tmp_path):
    stored, new, failure = compared(tmp_path)
    if not failure and not (stored["rules_version"] == RULES_VERSION and is_same(stored["outputs"], new)):
        failure = f"The stored outputs are of another version or of other cases: {STORE}."
    if failure:
        pytest.fail(failure, pytrace=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        _, new, failure = compared(Path(scratch))
    if failure:
        sys.exit(failure)
    # One line for each case, so that a diff names the cases, and `git diff --word-diff` the words.
    lines = ",\n".join(f"{json.dumps(case)}: {json.dumps(output)}" for case, output in new.items())
    STORED.write_bytes(f'{{"rules_version": {RULES_VERSION}, "outputs": {{\n{lines}\n}}}}\n'.encode())
