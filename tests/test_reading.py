"""Each kind of fault in reading a paper, in other forms than tests/cases/papers has."""

import random
import shutil
import subprocess
import sys
from pathlib import Path

import pymupdf
import pytest
from running import ROOT
from simulated import ABSTRACT, SECRETS, TITLE, markdown_paper, paragraph, write_paper

from ps_tools.errors import PaperError
from ps_tools.papers.anonymize import anonymize_record
from ps_tools.papers.identity import funding
from ps_tools.papers.pdf import ocr, visibility
from ps_tools.papers.pdf.fonts import Fonts
from ps_tools.papers.render import render_record
from ps_tools.papers.rules import removal
from ps_tools.papers.rules.removal import ANOTHER_PAPER, remove_from_text
from ps_tools.papers.structure import words
from ps_tools.papers.structure.mending import Dehyphenator
from ps_tools.papers.structure.phrases import fold
from ps_tools.records.warning_codes import WarningCode

PAPER = markdown_paper(random.Random(0))
needs_tesseract = pytest.mark.skipif(not ocr.tessdata(), reason="needs Tesseract's English data")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "paper.pdf"


def scanned(path, numbers):
    with pymupdf.open(path) as document, pymupdf.open() as scan:
        for page in document:
            if page.number + 1 in numbers:
                scan.new_page(width=612, height=792).insert_image(page.rect, pixmap=page.get_pixmap(dpi=150))
            else:
                scan.insert_pdf(document, from_page=page.number, to_page=page.number)
        scan.save(path.with_name("scan.pdf"), deflate=True)
    return {"pdf": str(path.with_name("scan.pdf"))}


@pytest.mark.heavy
@needs_tesseract
def test_a_scanned_title_page_is_read_and_redacted(path):
    body = write_paper(path)
    record = anonymize_record(scanned(path, [1]))
    assert record["text"].startswith(f"# {TITLE}\n\n## Abstract\n\n{ABSTRACT}\n")
    assert sum(text in record["text"] for text in body) > 0.8 * len(body)
    assert not any(secret in record["text"] for secret in SECRETS)
    assert ["on page 1 was read by OCR" in warning for warning in record["warnings"]] == [True]
    with pymupdf.open(record["pdf"]) as document:
        assert document[0].get_pixmap(clip=(0, 103, 612, 155)).is_unicolor


@pytest.mark.parametrize(("numbers", "code"), [([2], "unreadable_pages"), (range(9), "no_text")])
def test_without_tesseract_unread_pages_are_named_with_the_remedy(path, monkeypatch, numbers, code):
    monkeypatch.setattr(ocr, "tessdata", lambda: None)
    write_paper(path)
    with pytest.raises(PaperError, match="tesseract-ocr-eng") as caught:
        render_record(scanned(path, numbers))
    assert caught.value.code == code and (code == "no_text" or "on page 2," in str(caught.value))


def test_a_paper_whose_body_is_hidden_gets_no_text(path):
    write_paper(path, extra=lambda setter: setter.paragraph(paragraph(random.Random(1), 400), color=(1, 1, 1)))
    with pytest.raises(PaperError, match="most as `hidden`") as caught:
        render_record({"pdf": str(path)})
    assert caught.value.code == "body_removed"


def test_text_that_is_dropped_without_a_region_is_an_error(path, monkeypatch):
    write_paper(path)
    write = removal.write_markdown
    monkeypatch.setattr(removal, "write_markdown", lambda blocks, *rest: write(blocks[:-12], *rest))
    with pytest.raises(PaperError, match="neither kept nor listed") as caught:
        render_record({"pdf": str(path)})
    assert caught.value.code == "text_lost"


def test_a_figures_labels_are_listed_and_stay_on_the_page(path):
    def figure(setter):
        setter.put(200, setter.y + 20, "orchard yield", 6, "helv")
        setter.y += 60
        setter.paragraph("Figure 1: The yield of the orchard.")

    write_paper(path, extra=figure)
    record = anonymize_record({"pdf": str(path)})
    assert "orchard yield" not in record["text"] and [found["kind"] for found in record["removed"]].count("figure") == 1
    assert "orchard yield" in "".join(page.get_text() for page in pymupdf.open(record["pdf"]))


def test_an_overfull_line_stays_in_its_column(path):
    def overfull(setter):
        setter.new_page()
        setter.paragraph("We measure every tree of the orchard in each of the seasons that we have.")
        setter.line("Then we count the pears on the oldest branches, as do all of the growers nearby.")

    body = write_paper(path, columns=2, extra=overfull)
    text = render_record({"pdf": str(path)})["text"]
    places = [text.index(paragraph[:120]) for paragraph in body]
    assert places == sorted(places) and "growers nearby" in text


def test_a_numbered_address_after_the_abstract_is_no_heading():
    address = "## 1 Department of Pomology, Nowhere University, Nowhere\n\n"
    text = markdown_paper(random.Random(0)).replace("## 1 Introduction", address + "## 1 Introduction")
    assert "Nowhere" not in render_record({"text": text})["text"]


def test_an_empty_cell_keeps_its_place(path):
    def table(setter):
        setter.row("Model", "Size", "Depth", "Error", font="tibo")
        setter.row("Oak", "7", "", "0.5")
        setter.row("", "13", "4", "0.2")
        setter.y += 20

    write_paper(path, extra=table)
    assert "| Oak | 7 |  | 0.5 |\n|  | 13 | 4 | 0.2 |" in render_record({"pdf": str(path)})["text"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [("e\ufffdcient", "efficient"), ("in\x03uence", "influence"), ("\ue001rst", "first"), ("x\x00y", None)],
)
def test_an_unknown_glyph_is_the_ligature_that_makes_a_word(text, expected):
    letters = Fonts().spelled(text, "Any")
    assert (letters and "".join(letters)) == expected


@pytest.mark.parametrize(
    ("broken", "expected"),
    [
        ("the x-\nray", "the x-ray"),
        ("is error-\nfree", "is error-free"),
        ("mean-\nwhile", "meanwhile"),
        ("photo-\nlithography", "photolithography"),
        ("pre-\nand post-training", "pre- and post-training"),
        ("Garch-\ning", "Garching"),
    ],
)
def test_hyphens(broken, expected):
    assert Dehyphenator(broken).join(broken) == expected


def test_a_paper_that_breaks_no_word_keeps_every_hyphen():
    text = "a salt-\nmarsh, an ox-\nbow, a mill-\nleat and a sluice-\nway"
    assert Dehyphenator(text).join(text) == text.replace("\n", "")


ENTRIES = {
    "numbered": "[{n}] Q. Nobody, R. Noone, Tides of the {n}th kind, J. Tides 1{n}, 20{n} (201{n}).",
    "vancouver": "{n}. Nobody Q, Noone R. Tides of many kinds. J Tides. 201{n};1{n}:20-29.",
    "author-year": "Nobody, Q., & Noone, R. (201{n}). Tides of many kinds. Journal of Tides, 1{n}, 20-29.",
    "whole names": "Quilla Nobody and Rane Noone. 201{n}. Tides of many kinds. In Proceedings of Tides, pages 20-29.",
}


@pytest.mark.parametrize("heading", ["", "## Kirjallisuus\n\n", "## Sources and Further Reading\n\n"])
@pytest.mark.parametrize("style", ENTRIES)
def test_a_run_of_entries_ends_the_paper_whatever_its_heading(style, heading):
    entries = "\n\n".join(ENTRIES[style].format(n=number) for number in range(1, 6))
    result = remove_from_text(f"{PAPER}\n{heading}{entries}\n\n## Methods\n\n{paragraph(random.Random(1), 200)}")
    assert result.text == remove_from_text(PAPER).text and WarningCode.NO_END.value not in result.warnings


@pytest.mark.parametrize(
    "text",
    [
        "\n\n".join(f"{n}. Nobody et al. (201{n}) showed that this is what we can use, pp. 1-2." for n in range(1, 6)),
        "\n\n".join(ENTRIES["numbered"].format(n=n) for n in range(1, 6)) + "\n\n## 2 Method\n\nIt goes on.",
        "## Funding\n\n" + "Public funding of schools rose in the decade that we study, and so did the results. " * 4,
        "Funding Rate is the share of proposals that succeed.",
        "We acknowledge that the ICLR data are small. This grants the Gaussian bound of Theorem 2.",
        "The claim is supported by Table 3, and holds thanks to Adam.",
        "Definition: a set is small if it is finite. [Note: see below] It holds.",
    ],
)
def test_lookalikes_at_the_end_stay(text):
    assert remove_from_text(f"{PAPER}\n{text}").text.split()[-8:] == text.split()[-8:]


@pytest.mark.parametrize(
    "text",
    [
        "Q.P. acknowledges a fellowship of the Benefactor Trust.",
        "M. S. is funded by the OWRB.",
        "Diese Arbeit wurde durch die Benefactor-Stiftung gefördert.",
        "Nous remercions Zéphyr Benefactor pour son aide.",
        "Este trabajo ha sido financiado por la Fundación Benefactor.",
        "Dr. Benefactor lent us the gauge. Support came from the Weir Foundation (WF-20417).",
        "We are indebted to the keepers. The Benefactor cluster ran the models.",
        "[Marisol: is this Benefactor bit right?]",
        "Quillon: cut the Benefactor bit.",
    ],
)
def test_closing_thanks_and_notes_go_without_a_heading(text):
    assert remove_from_text(f"{PAPER}\n{text}").text == remove_from_text(PAPER).text


@pytest.mark.parametrize(
    "block",
    [
        "author: [Quillon Placeholder, Jörg Weißhaupt]",
        "authors:\n  - name: Quillon Placeholder\n    affiliation: Nowhere University\n  - name: Jörg Weißhaupt\n"
        "    affiliation: Elsewhere College",
    ],
)
@pytest.mark.parametrize("spelling", ["Jörg Weißhaupt", "Jorg Weisshaupt", "JÖRG WEISSHAUPT", "Jo\u0308rg Weißhaupt"])
def test_names_are_collected_from_any_layout_and_found_in_any_spelling(block, spelling):
    text = f"---\ntitle: {TITLE}\n{block}\n---\n\n## Abstract\n\n{ABSTRACT} {spelling} pruned them. It grew."
    assert remove_from_text(text).text.endswith(f"{ABSTRACT} It grew.\n")


def test_a_second_paper_is_left_out_with_a_warning():
    entry = ENTRIES["numbered"].format(n=1)
    result = remove_from_text(f"{PAPER}\n## References\n\n{entry}\n\n{markdown_paper(random.Random(1), '', 40)}")
    assert result.text == remove_from_text(PAPER).text and ANOTHER_PAPER in result.warnings


def test_the_end_of_an_abstract_survives_another_pass():
    text = (
        f"# {TITLE}\n\n## Abstract\n\n{ABSTRACT}\n\n* * *\n\n{paragraph(random.Random(0))} See https://example.org/a."
    )
    assert render_record({"text": text})["abstract"] == ABSTRACT


def test_bisecting_the_word_list_equals_a_set():
    listed = Path(words.__file__).with_suffix(".txt").read_text().split()
    known, rng = set(listed), random.Random(0)
    probes = [listed[0], listed[-1], "", "a", "zzzz", *rng.sample(listed, 300)]
    for word in probes + [word[:-1] for word in probes] + [word + "é" for word in probes]:
        assert words.is_common(word.upper()) == (word in known)


def test_the_quick_tests_for_thanks_miss_nothing():
    rng = random.Random(0)
    inserts = [
        "We also thank Li Wu.",
        "This work was funded by X.",
        "Wir danken WU, Li.",
        "L. Wu2 ran it.",
        "Wuhan is far.",
    ]
    texts = [" ".join(rng.choice([*inserts, paragraph(rng, 3)]) for _ in range(6)) for _ in range(60)]
    for text in texts:
        assert {found.start() for found in funding.THANKS.finditer(text)} <= set(funding.thanks_in(text))
    assert all(fold(text) == fold(text + "é")[:-1] for text in texts)


def test_looking_only_at_suspect_lines_equals_looking_at_all(path, monkeypatch):
    def mixed(setter):
        setter.line("This line is white on white paper.", color=(1, 1, 1))
        setter.line("This line is covered by a box of paint.")
        setter.page.draw_rect((100, setter.y - 22, 500, setter.y - 8), color=None, fill=(1, 1, 1))
        setter.line("This line is far too small to be read.", size=1)
        setter.line("This line is red and stays.", color=(1, 0, 0))

    write_paper(path, extra=mixed)
    fast = render_record({"pdf": str(path)})
    monkeypatch.setattr(visibility, "_is_suspect", lambda *_: True)
    assert fast == render_record({"pdf": str(path)}) and fast["text"].count("This line") == 1


def has_classes():
    files = ["revtex4-2.cls", "ptmr7t.tfm"]
    return (
        all(map(shutil.which, ["kpsewhich", "ps2pdf"]))
        and not subprocess.run(["kpsewhich", *files], capture_output=True).returncode
    )


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("style", "engine"), [("revtex4-2", "dvips"), ("elsarticle", "pdftex"), ("llncs", "dvips"), ("IEEEtran", "pdftex")]
)
def test_simulated_papers_in_real_classes(tmp_path, monkeypatch, style, engine):
    if not has_classes():
        pytest.skip("needs Ghostscript, texlive-publishers and texlive-fonts-recommended")
    monkeypatch.setattr(sys, "path", [str(ROOT / "benchmarks"), *sys.path])
    import simulated_papers
    from truth import Haystack

    truth = simulated_papers.write_paper(tmp_path, style, 100, engine)
    record = render_record({"pdf": str(tmp_path / truth["file"])})
    text = Haystack(record["text"])
    assert [string for string in truth["must_go"] if string in text] == []
    assert (fold(record["title"]), fold(record["abstract"])) == (fold(truth["title"]), fold(truth["abstract"]))
    assert [body for body in truth["body"] if " ".join(body.split()[:4]) not in text] == []
