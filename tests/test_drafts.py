"""Drafts are compared by what their author changed, and by nothing that typesetting did."""

import random
import re
import subprocess
import sys

import pytest
import simulated
from latex_papers import needs_tex
from running import ROOT
from simulated import write_paper

import ps_tools as ps
from ps_tools.papers.drafts.comparing import FLOATS, changes_between
from ps_tools.papers.drafts.outline import text_outline, with_outline
from ps_tools.papers.render import render_record

sys.path.append(str(ROOT / "benchmarks"))
import styled_papers

TEXT = "# Kernels\n\n## 1 Method\n\nThe gain is -0.4 in Table 2 [3]. We fit it twice a day.\n\n## 2 Results\n\nIt holds for all of the trees.\n"


def edits(changes):
    return [
        (
            change["name"],
            change["state"],
            [run for passage in change["passages"] for run in passage if run[0] != "same"],
        )
        for change in changes
    ]


@pytest.mark.parametrize(
    ("old", "new", "wanted"),
    [
        ("-0.4", "0.4", [("1 Method", "", [("removed", "-0.4"), ("added", "0.4")])]),
        ("Table 2", "Table 3", []),
        ("twice", "twi- ce", []),
        ("[3]", "[4]", [("1 Method", "", [("removed", "[3]."), ("added", "[4].")])]),
        ("2 Results", "2 Findings", [("2 Findings", "renamed from “2 Results”", [])]),
        ("## 2 Results", "## 2 Setup\n\nIt is new.\n\n## 3 Results", [("2 Setup", "new", [("added", "It is new.")])]),
        (
            "## 2 Results\n\nIt holds for all of the trees.",
            "",
            [("2 Results", "removed", [("removed", "It holds for all of the trees.")])],
        ),
    ],
)
def test_an_edit_shows_as_itself(old, new, wanted):
    assert edits(changes_between(text_outline(TEXT), text_outline(TEXT.replace(old, new)))) == wanted


def test_any_one_changed_word_is_shown_alone():
    rng = random.Random(0)
    text = simulated.markdown_paper(rng)
    for found in rng.sample(list(re.finditer(r"(?<= )[a-z]{4,}(?= )", text)), 40):
        changed = text[: found.start()] + "novel" + text[found.end() :]
        ((_, _, runs),) = edits(changes_between(text_outline(text), text_outline(changed)))
        assert runs == [("removed", found[0]), ("added", "novel")]


def test_pdfs_are_paired_by_their_text_and_not_by_their_names(tmp_path, monkeypatch):
    def page_of(*runs):
        ps.write_report([record for paths in runs for record in ps.score(paths, calibrate=True)], tmp_path / "site")
        return (tmp_path / "site" / "index.html").read_text("utf-8")

    paths = [tmp_path / name / "main.pdf" for name in ("v1", "v2")]
    for path in paths:
        path.parent.mkdir()
    write_paper(paths[0])
    monkeypatch.setattr(simulated, "TITLE", "Quite Another Name for the Same Work")
    write_paper(
        paths[1], extra=lambda setter: setter.paragraph("The trees are listed at https://example.org/trees today.")
    )
    page = page_of(paths)
    assert (
        "Draft 2: main" in page and "<ins>The trees are listed at [link] today.</ins>" in page and "is private" in page
    )
    first = ps.score(paths[0], calibrate=True)
    monkeypatch.setattr(
        simulated,
        "ABSTRACT",
        "We count the figs of each tree in a grove, and find that the old ones bear most of them in a dry year.",
    )
    monkeypatch.setattr(simulated, "_NOUNS", ["fig", "tree", "grove", "crop", "branch"])
    write_paper(paths[0], seed=1)
    ps.write_report([*first, *ps.score(paths[0], calibrate=True)], tmp_path / "site")
    assert {"paper-1.html", "paper-2.html"} <= {path.name for path in (tmp_path / "site").iterdir()}
    assert "Gentle Kernels" in (tmp_path / "site" / "paper-1.html").read_text("utf-8")


@needs_tex
def test_floats_that_move_in_a_real_two_column_style_are_no_edit(tmp_path, real_data):
    def outline(text):
        folder = styled_papers.write_project(tmp_path, real_data / "styles", "icml2026", text)
        subprocess.run(["latexmk", "-pdf", "-silent", "main"], cwd=folder, capture_output=True, check=True)
        return with_outline(render_record({"pdf": str(folder / "main.pdf")}))["outline"]

    text, added = styled_papers.source("icml2026"), styled_papers.paragraph(random.Random(9))
    edited = text.replace(r"\section{Introduction}", rf"\section{{Introduction}}{added}\par {added[::-1].title()}\par ")
    edited = edited.replace("&$-", "&$", 1).replace("{Related Work}", "{Prior Art}")
    changes = edits(changes_between(outline(text), outline(edited.replace("{Proofs}", "{Proofs}It is tight. "))))
    assert [(name, state) for name, state, _ in changes] == [
        ("1. Introduction", ""),
        ("2. Prior Art", "renamed from “2. Related Work”"),
        ("A. Proofs", ""),
        (FLOATS, ""),
    ]
    assert changes[2][2] == [("added", "It is tight.")] and changes[3][2] == [("removed", "−1.7"), ("added", "1.7")]
