"""Small simulated papers, each with one fault that was met on a real paper. truth.jsonl gives the right results."""

import json
import shutil
from pathlib import Path

import pymupdf
import pytest
from running import ROOT

from ps_tools.errors import PaperError
from ps_tools.papers.anonymize import anonymize_record
from ps_tools.papers.preflight.checking import check_record
from ps_tools.papers.render import render_record
from ps_tools.papers.structure.phrases import ABSTRACT, fold

FOLDER = ROOT / "tests" / "cases" / "papers"
NEEDS_TEX = [pytest.mark.heavy, pytest.mark.skipif(not shutil.which("latexmk"), reason="needs latexmk")]
BY_OCR = ("partscan.pdf", "unreadable-font-encoding.pdf")


def marks_of(name):
    return NEEDS_TEX if name.endswith(".tex") else [pytest.mark.heavy] if name in BY_OCR else []


CASES = [
    pytest.param(case, id=case["file"], marks=marks_of(case["file"]))
    for case in map(json.loads, (FOLDER / "truth.jsonl").read_text("utf-8").splitlines())
]


def record_of(path):
    if path.suffix == ".md":
        return {"text": path.read_text("utf-8")}
    return {"pdf" if path.suffix == ".pdf" else "source": str(path)}


def everything_in(pdf):
    with pymupdf.open(pdf) as document:
        objects = [document.xref_object(xref) for xref in range(1, document.xref_length())]
        return "\n".join([*(page.get_text() for page in document), *objects])


def view_of(case):
    given = record_of(FOLDER / case["file"])
    if case.get("view") == "check":
        record = check_record(given)
        return record, json.dumps(record["violations"], ensure_ascii=False)
    if case.get("view") == "pdf":
        record = anonymize_record(given)
        return record, everything_in(record["pdf"])
    record = render_record(given)
    return record, record["text"]


@pytest.mark.parametrize("case", CASES)
def test_case(case):
    try:
        record, text = view_of(case)
    except PaperError as error:
        assert case.get("must_warn") and error.code == "unreadable_pages"
        return
    text = " ".join(text.split())
    assert [string for string in case.get("must_go", []) if string in text] == []
    assert [string for string in case.get("must_stay", []) if string not in text] == []
    places = [text.index(string) for string in case.get("order", [])]
    assert places == sorted(places)
    assert "title" not in case or record["title"] == case["title"]
    assert "abstract_ends" not in case or record["abstract"].endswith(case["abstract_ends"])
    assert not case.get("must_warn") or record.get("warnings")


READABLE = [path for path in sorted(FOLDER.glob("*.pdf")) if path.name not in BY_OCR]


@pytest.mark.parametrize(
    "path", [path for path in READABLE if not path.name.startswith("type3")], ids=lambda path: path.name
)
def test_every_word_is_in_the_text_or_in_a_listed_region(path):
    record = render_record({"pdf": str(path)})
    text = fold(record["text"])
    missing = []
    with pymupdf.open(path) as document:
        for page in document:
            boxes = [pymupdf.Rect(found["box"]) for found in record["removed"] if found["page"] == page.number + 1]
            for x0, y0, x1, y1, word, *_ in page.get_text("words"):
                label = ABSTRACT.match(word)  # in any language, it becomes the heading "Abstract"
                word = word[label.end() :] if label else word
                if fold(word) not in text and not any(box.contains(((x0 + x1) / 2, (y0 + y1) / 2)) for box in boxes):
                    missing.append(word)
    assert missing == []


@pytest.mark.parametrize(
    "name", ["type3-body-hidden", "type3-conflict", "drawn-twice", "drop-cap", "link-sentence-stub"]
)
def test_a_page_that_was_put_together_again_is_redacted_like_any_other(name):
    record = anonymize_record({"pdf": str(FOLDER / f"{name}.pdf")})
    letters = fold(everything_in(record["pdf"]))
    assert not any(secret in letters for secret in ("quennell", "marlow", "eastmere", "pondworks"))
    assert fold(record["title"] if "title" in record else record["text"].partition("\n")[0]) in letters
    assert render_record({"pdf": record["pdf"]})["text"] == record["text"]


def test_a_placed_figure_loses_its_path_and_author():
    with pymupdf.open(FOLDER / "figure-metadata.pdf") as document:
        (figure, *_), *_ = document[0].get_xobjects()
        document.xref_set_key(figure, "Title", "(Quennell's wall)")
        document.xref_set_key(figure, "Resources/Info", "<</Author(Orla Quennell)>>")
        document.save(Path.home() / "paper.pdf")
    left = everything_in(anonymize_record({"pdf": str(Path.home() / "paper.pdf")})["pdf"])
    assert "/Form" in left and "quennell" not in left.lower() and "PTEX" not in left
