"""The model that labels a PDF's opening lines, what is done with its doubt, and the detector's quick tests."""

import json
import random
import sys

import numpy as np
import pymupdf
import pytest
import simulated
from running import ROOT
from simulated import TITLE, write_paper

from ps_tools.papers.identity import detector
from ps_tools.papers.identity.author_fields import Authors
from ps_tools.papers.pdf.lines import PdfLines
from ps_tools.papers.render import render_record
from ps_tools.papers.structure import line_model
from ps_tools.papers.structure.layout import Label
from ps_tools.papers.structure.line_features import line_features
from ps_tools.papers.structure.measures import measure_body


def with_chances(monkeypatch, words, chances):
    """Make the model give these chances to the line that starts with `words`."""
    real = line_model.label_chances

    def changed(features):
        rows = real(features)
        for row, line in zip(rows, features.lines, strict=True):
            if line.text.startswith(words):
                row[:] = [chances.get(label, 0) for label in Label]
        return rows

    monkeypatch.setattr(line_model, "label_chances", changed)


@pytest.mark.parametrize(("chance", "stays"), [(0.35, False), (0.1, True)])
def test_a_line_that_may_name_the_authors_goes_or_gets_a_warning(tmp_path, monkeypatch, chance, stays):
    write_paper(path := tmp_path / "paper.pdf")
    with pymupdf.open(path) as document:
        document[0].insert_text((330, 730), "Ada Madeup, Bo Unlisted, Cy Nobody", fontname="tiro", fontsize=10)
        document.saveIncr()
    with_chances(monkeypatch, "Ada Madeup", {Label.BYLINE: chance, Label.BODY: 1 - chance})
    record = render_record({"pdf": str(path)})
    assert ("Madeup" in record["text"]) == stays == ("may name people" in str(record.get("warnings")))


def test_metadata_that_the_page_bears_out_questions_the_title(tmp_path, monkeypatch):
    monkeypatch.setattr(simulated, "AUTHORS", ["Notes on the Pruning of Old Trees"])
    write_paper(path := tmp_path / "paper.pdf")
    with_chances(monkeypatch, "Notes on", {Label.TITLE: 0.1, Label.FURNITURE: 0.9})
    for metadata, is_warned in [(TITLE, False), ("Microsoft Word - draft3.docx", False), (simulated.AUTHORS[0], True)]:
        with pymupdf.open(path) as document:
            document.set_metadata({"title": metadata})
            document.saveIncr()
        record = render_record({"pdf": str(path)})
        assert (record["title"], "metadata" in str(record.get("warnings"))) == (TITLE, is_warned)


@pytest.mark.parametrize(("columns", "x"), [(1, 520), (1, 15), (2, 560)])
@pytest.mark.parametrize("number", [0, 2])
def test_a_note_in_the_margin_reaches_no_view(tmp_path, columns, x, number):
    write_paper(path := tmp_path / "paper.pdf", columns=columns)
    plain = render_record({"pdf": str(path)})["text"]
    with pymupdf.open(path) as document:
        document[min(number, len(document) - 2)].insert_text((x, 204), "R2 - W3:\nsay why", fontname="tiro", fontsize=8)
        document.saveIncr()
    record = render_record({"pdf": str(path)})
    assert record["text"] == plain and "margin_note" in [region["kind"] for region in record["removed"]]


def test_the_detectors_quick_tests_miss_no_planted_fault(monkeypatch):
    texts = [
        json.loads(line)["text"] for line in (ROOT / "benchmarks/planted/tuning.jsonl").read_text("utf-8").splitlines()
    ]

    def clues():
        return [{span.clue for span in detector.identity_spans(text, list(detector.Clue))} for text in texts]

    quick = clues()
    monkeypatch.setattr(detector, "_passed", lambda _, tests: tests)
    assert [text for text, some, every in zip(texts, quick, clues(), strict=True) if every and not some] == []


def test_a_span_is_placed_rightly_however_the_lines_break():
    rng = random.Random(0)
    sentence = "Our long experiments ran on the Zorvath cluster for Ada Madeup, in /home/amadeup/runs as before."
    for _ in range(50):
        text = "".join(rng.choice([" ", "\n", "  "]) if char == " " else char for char in sentence)
        text = text.replace("experi", "experi-\n")
        spans = detector.identity_spans(text, ["cluster", "path", "name"], Authors(["Ada Madeup"], []))
        assert {" ".join(text[start:end].split()) for start, end, _ in spans} == {"Zorvath", "amadeup", "Ada Madeup"}


@pytest.mark.heavy
def test_numpy_gives_what_the_trained_network_gives(tmp_path, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(sys, "path", [str(ROOT / "recipes" / "line_model"), *sys.path])
    import train

    with pymupdf.open(ROOT / "examples" / "paper.pdf") as document:
        pages = [PdfLines(document).page(number) for number in (1, 2)]
    features = line_features(pages, measure_body(pages))
    values = np.array(features.values, np.float32)
    mean, scale, rows = values.mean(0), values.std(0).clip(0.25), {"the": 1, "abstract": 2}
    torch.manual_seed(0)
    network = train.Network(len(mean), len(rows) + 1).eval()
    example = features._asdict() | {"values": values, "targets": [0] * len(values), "weights": [1] * len(values)}
    paper = train.as_tensors(example, rows, mean, scale)
    wanted = network(train.as_batch([paper, paper])).softmax(1)[len(values) :].detach().numpy()
    weights = {name: array[None] for name, array in network.arrays().items()} | {"mean": mean, "scale": scale}
    monkeypatch.setattr(line_model, "_load", lambda: (weights, rows))
    np.testing.assert_allclose(line_model.label_chances(features), wanted, atol=1e-5)
