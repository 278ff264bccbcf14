"""ps-anonymize --check against a venue's style and rules, and when the compile fails."""

import sys

import pymupdf
import pytest
import simulated
from latex_papers import needs_tex, source, write
from running import EXAMPLE, ROOT, run
from test_preflight import HEAD, pdf_of

import ps_tools as ps
from ps_tools.papers.preflight.checking import check_record
from ps_tools.papers.preflight.venues import load_venue

sys.path.append(str(ROOT / "benchmarks"))
import styled_papers

WORDS = "the model fits each of the trees and we count how often that is so in a grove of some size here"


def typeset(path, size=9.96, spacing=10.96, left=108, right=504, bottom=729, paper=(612, 792), header="ICLR 2026"):
    """Write three justified pages with the measures of ICLR's style, or others."""
    with pymupdf.open() as document:
        for number in range(3):
            page, y = document.new_page(width=paper[0], height=paper[1]), 92
            page.insert_text((108, 36), f"Under review as a conference paper at {header}", fontname="tiro", fontsize=10)
            if number == 0:
                for text, points in (
                    (simulated.TITLE, 17),
                    ("Anonymous authors", 10),
                    ("Abstract", 12),
                    (simulated.ABSTRACT[:80] + ".", 10),
                    ("1 Introduction", 12),
                ):
                    page.insert_text((108, y), text, fontname="tibo" if points > 10 else "tiro", fontsize=points)
                    y += 30
            width = pymupdf.get_text_length(WORDS, "tiro", size)
            for row in range(int((bottom - y) / spacing) + 1):
                point = pymupdf.Point(left, y + row * spacing)
                words = WORDS.split()
                gap = (right - left - width) / (len(words) - 1) + pymupdf.get_text_length(" ", "tiro", size)
                for word in words[row % 7 + number :] + words[: row % 7 + number]:
                    page.insert_text(point, word, fontname="tiro", fontsize=size)
                    point.x += pymupdf.get_text_length(word, "tiro", size) + gap
        document.save(path)
    return path


def errors(record, kind="format"):
    return [each["message"] for each in record["violations"] if (each["kind"], each["severity"]) == (kind, "error")]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({}, None),
        ({"size": 8.97}, "type is 9 pt, 10% less than the style's 10 pt"),
        ({"spacing": 10.19}, "line spacing is 10.2 pt, 7% less"),
        ({"left": 90, "right": 522}, "0.50 in wider"),
        ({"bottom": 770}, "taller"),
        ({"paper": (595, 842)}, "the paper is 8.26 in by 11.69 in"),
    ],
)
def test_a_squeeze_is_named_with_its_size(tmp_path, change, message):
    record = check_record({"pdf": str(typeset(tmp_path / "a.pdf", **change))})
    assert record["checked_against"] == "ICLR 2026, by its first page"
    assert [message in found for found in errors(record)] == [True] * bool(message)


def test_findings_are_boxed_and_numbered_in_a_copy(tmp_path):
    with pymupdf.open(typeset(tmp_path / "a.pdf")) as document:
        document[1].draw_rect((480, 300, 560, 340), fill=(0, 0, 1))
        document[2].insert_text((520, 400), "R2 - W3\nanswered", fontsize=8)
        document.save(tmp_path / "b.pdf")
    (record,) = ps.anonymize(tmp_path / "b.pdf", check=True, waive="review_mode", out_dir=tmp_path / "out")
    messages = [each["message"] for each in record["violations"]]
    assert (
        record["verdict"] == "look" and "text or a figure reaches 0.79 in into the right margin on page 2" in messages
    )
    with pymupdf.open(record["marked_pdf"]) as marked:
        assert [note.info["content"] for note in marked[2].annots()] == [
            str(messages.index("a note printed in the margin") + 1)
        ]
        assert any(drawing["rect"].contains((535, 400)) for drawing in marked[2].get_drawings())


def test_a_venue_is_known_by_any_of_its_names_and_years(tmp_path):
    named = {typed: load_venue(typed) for typed in ("EMNLP", "naacl2026-short", "iclr2031", "ICLR '27", "neurips")}
    assert [venue.name for venue in named.values()] == [
        "acl2026",
        "acl2026-short",
        "iclr2027",
        "iclr2027",
        "neurips2026",
    ]
    assert "2031 are not known" in named["iclr2031"].announcement() and named["naacl2026-short"].pages == 4
    path = typeset(tmp_path / "a.pdf", header="ICLR 2025")
    assert "names 2025" in errors(ps.anonymize(path, check=True, venue="iclr2026")[0], "review_mode")[0]
    assert "checked against ICLR 2025, by its first page" in run("ps-anonymize", "--check", path, status=3).stderr


@pytest.mark.parametrize(
    ("venue", "ending", "wanted"),
    [
        ("acl", ["Limitations", "Broader Impact", "Ethics Discussion", "References"], []),
        ("acl", ["References", "Limitations"], ["section"]),
        ("acl", ["Limitations of Existing Benchmarks", "References"], ["section"]),
        ("acl", ["Limitations", "Appendix", "References"], ["section"]),
        ("iclr2026", ["Ethical Statement", "The Use of Large Language Models", "References"], []),
        ("iclr2027", ["AI Use Statement", "References"], []),
        ("iclr2027", ["References"], ["section"]),
    ],
)
def test_closing_sections_follow_the_venues_rules(tmp_path, venue, ending, wanted):
    path = pdf_of(tmp_path / "a.pdf", ["Abstract", "1 Introduction"], ["2 Method"], ending)
    (record,) = ps.anonymize(path, check=True, venue=venue, max_pages=2, waive=["format", "review_mode"])
    assert [each["kind"] for each in record["violations"]] == wanted


def test_a_length_error_gives_the_last_line_that_counts_and_the_lines_to_cut(tmp_path):
    (record,) = ps.anonymize(typeset(tmp_path / "a.pdf"), check=True, max_pages=2)
    assert "cut about 59 lines" in errors(record, "length")[0] and (record["verdict"], record["main_pages"]) == (
        "fail",
        3,
    )


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (" ".join(f"TODO beats baseline {number} by far." for number in range(6)), []),
        ("We previously explored robustness, while recent work (Roe, 2024) has moved on.", []),
        ("They consider another space from us (Roe, 2024).", []),
        ("Agreement (98.5%) with the ground truth is high.", []),
        ("Tom: Can you check the numbers?\n\nRia: Which table?\n\nTom: The first.\n\nRia: Yes.", []),
        ("It calls get(char.lower (), 0) once. Give the choice you use by [].", []),
        ("^4 https://huggingface.co/other-group/alpaca-7b-reproduced", []),
        ("Undergraduates at VarnU rated them.", [("institution", "warning")]),
        ("We use our own PondLens toolkit.", [("self_citation", "warning")]),
        (
            "It ran on the Thunderpot cluster. Again it ran on the Thunderpot cluster for hours.",
            [("cluster", "warning")],
        ),
        ("In our earlier paper [12] we showed this.", [("self_citation", "error")]),
    ],
)
def test_only_a_reason_for_a_desk_rejection_is_an_error(text, wanted):
    record = check_record({"text": HEAD + text, "verdict": "mine"})
    assert [(each["kind"], each["severity"]) for each in record["violations"]] == wanted
    assert record["verdict"] == ({"error": "fail", "warning": "look"}[wanted[0][1]] if wanted else "pass")
    assert record["verdict_original"] == "mine"


@needs_tex
@pytest.mark.parametrize(
    ("preamble", "has_pdf", "done"),
    [
        (r"\usepackage{color}\usepackage[dvipsnames]{color}", False, "compiled through"),
        (r"\usepackage{not-installed}", False, "compiled without not-installed.sty"),
        (r"\usepackage{not-installed}", True, "The PDF beside it"),
        (r"\input{not-there}", False, "Only its source"),
    ],
)
def test_a_source_that_does_not_compile_is_still_checked(tmp_path, preamble, has_pdf, done):
    files = source(body="\nThe logs are in /home/aquill/runs today.", preamble=preamble)
    files |= {"paper.pdf": EXAMPLE.read_bytes()} if has_pdf else {}
    record = check_record({"source": str(write(tmp_path, files))})
    found = {each["kind"]: each for each in record["violations"]}
    assert (
        done in found["compile"]["message"]
        and found["path"]["place"] == "sections.tex:3"
        and record["verdict"] == "fail"
    )


@needs_tex
@pytest.mark.parametrize(("definition", "places"), [(r"{\itshape #1}", ["sections.tex:3"]), ("{}", [])])
def test_a_todo_is_found_if_it_prints_however_it_is_defined(tmp_path, definition, places):
    files = source(body="\nWe use more seeds. \\todo{more seeds}", preamble=rf"\newcommand{{\todo}}[1]{{{definition}}}")
    record = check_record({"source": str(write(tmp_path, files))})
    assert [each["place"] for each in record["violations"] if each["kind"] == "todo"] == places


@needs_tex
def test_a_paper_that_lacks_a_package_is_still_told_that_it_seems_too_long(tmp_path):
    files = source(body=r"One.\newpage Two.\newpage Three pages of text.", preamble=r"\usepackage{not-installed}")
    (record,) = ps.anonymize(write(tmp_path, files), check=True, max_pages=1)
    assert [each["severity"] for each in record["violations"] if each["kind"] == "length"] == ["warning"]


@needs_tex
def test_one_submission_is_written_plainly_with_the_authors_link_and_replaces_nothing_of_theirs(tmp_path):
    folder = write(tmp_path / "paper", source(body=r"Our code is at \url{https://github.com/qp/x}."))
    write(out := tmp_path / "out", {"paper.pdf": "mine"})
    for _ in range(2):
        (record,) = ps.anonymize(folder, submission=True, out_dir=out, link="https://files.example.org/r/7F3A")
    assert sorted(path.name for path in out.glob("[!.]*")) == ["paper.pdf", "paper.pdf~", "source.zip"]
    assert "files.example.org/r/7F3A" in "".join(page.get_text() for page in pymupdf.open(out / "paper.pdf"))
    assert "link" not in [each["kind"] for each in record["violations"]]
    assert ps.anonymize(out / "paper.pdf", submission=True, out_dir=out)[0]["error"]["code"] == "own_input"


@needs_tex
def test_a_real_style_passes_until_it_is_marked_up(tmp_path, real_data):
    text = styled_papers.source("acl2026", 3)
    marked = text.replace(
        r"\section{Method}", rf"\section{{Method}}\textcolor{{blue}}{{{simulated.ABSTRACT}}}\marginpar{{say why}}"
    )
    folders = [
        styled_papers.write_project(tmp_path / str(len(each)), real_data / "styles", "acl2026", each)
        for each in (text, marked)
    ]
    plain, other = (ps.anonymize(folder, check=True)[0] for folder in folders)
    assert plain["verdict"] == "pass" and {each["kind"] for each in other["violations"]} == {"coloured", "todo"}
