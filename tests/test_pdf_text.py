import json
import re
import runpy

import pymupdf
import pytest
from running import EXAMPLE, ROOT, run
from simulated import ABSTRACT, AUTHORS, SECRETS, TITLE, write_paper

from ps_tools.papers.pdf import opening
from ps_tools.papers.pdf.opening import open_pdf
from ps_tools.papers.pdf.regions import remove_from_pdf
from ps_tools.papers.render import render_record


def text_of(path):
    return render_record({"pdf": str(path)})["text"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "paper.pdf"


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"line_numbers": True},
        {"abstract_heading": False},
        {"run_in_thanks": True},
        {"references": False},
        {"cover": True},
        {"header": lambda page: f"{page}    {AUTHORS[0]} et al." if page % 2 == 0 else TITLE},
    ],
    ids=lambda layout: next(iter(layout), "plain"),
)
def test_the_text_is_the_body_in_order_and_nothing_else(path, columns, layout):
    body = write_paper(path, columns=columns, **layout)
    blocks = text_of(path).strip().split("\n\n")
    headings = ["## Abstract", "## 1 Introduction", "## 2 Method", "## 3 Experiments", "## 4 Conclusion"]
    assert [block for block in blocks if block.startswith("#")] == [f"# {TITLE}", *headings]
    assert " ".join(block for block in blocks if not block.startswith("#")) == " ".join(body)


@pytest.mark.parametrize(
    "sentence",
    [
        "Our code is at https://example.org/secret/repo.",
        "Our code is at https:\n//example.org/secret.",
        "Our code is at https://example.\norg/secret for all to use.",
        "See github.com/secret for more.",
        "Write to secret@example.org with questions.",
        "This work was supported by a secret foundation.",
    ],
)
def test_only_the_offending_sentence_goes(path, sentence):
    before, after = "We follow the setup of Fig. 2 in all of the runs.", "Each run takes an hour on one machine."
    write_paper(path, extra=lambda setter: setter.paragraph(f"{before} {sentence} {after}"))
    assert f"\n\n{before} {after}\n\n" in text_of(path)


def test_a_table_with_a_references_column_is_kept(path):
    def table(setter):
        setter.paragraph("Table 1: Sizes of the models.")
        setter.row("Model", "Size", "References", font="tibo")
        setter.row("Oak", "7", "Doe 2020")
        setter.row("Elm", "13", "Roe 2021")
        setter.y += 20

    body = write_paper(path, extra=table)
    text = text_of(path)
    assert "| Model | Size | References |\n| --- | --- | --- |\n| Oak | 7 | Doe 2020 |" in text
    assert body[-1] in text


def test_a_header_cell_that_spans_two_rows_is_no_section(path):
    def table(setter):
        setter.paragraph("Table 1: Sizes of the models.")
        setter.put(setter.lefts[0], setter.y + setter.LEADING / 2, "Method", font="tibo")
        setter.row("", "Small", "Large", font="tibo")
        setter.row("", "Size", "Size", font="tibo")
        setter.row("Oak", "7", "70")
        setter.row("Elm", "13", "130")
        setter.y += 20

    write_paper(path, extra=table)
    assert "Method" in (text := text_of(path)) and "## Method\n" not in text


def test_hyphens_follow_the_papers_own_spelling(path):
    text = "We use a fine-grained view of the regu-\nlarizer, and then a second fine-\ngrained view of the ResNet-\n50."
    write_paper(path, extra=lambda setter: setter.paragraph(text))
    assert "the regularizer, and then a second fine-grained view of the ResNet-50." in text_of(path)


def test_stamps_and_watermarks_go(path):
    def marks(setter):
        setter.put(30, 500, "arXiv:2401.00001v2  [cs.LG]  1 Jan 2024", 20, rotate=90)
        pivot = pymupdf.Point(150, 500)
        setter.put(*pivot, "CONFIDENTIAL DRAFT", 40, morph=(pivot, pymupdf.Matrix(45)), color=(0.8, 0.8, 0.8))

    write_paper(path, extra=marks)
    record = render_record({"pdf": str(path)})
    assert not re.search("arXiv|DRAFT", record["text"])
    assert {"stamp", "watermark"} <= {region["kind"] for region in record["removed"]}


@pytest.mark.parametrize("turn", [90, 180, 270])
def test_turned_pages_read_the_same(path, turn):
    write_paper(path)
    with pymupdf.open(path) as document:
        for page in document:
            page.set_rotation(turn)
        document.save(path.with_name("turned.pdf"))
    assert text_of(path.with_name("turned.pdf")) == text_of(path)


@pytest.mark.parametrize("columns", [1, 2])
def test_regions_cover_the_secrets_and_not_the_body(path, columns):
    write_paper(path, columns=columns, line_numbers=True)
    record = render_record({"pdf": str(path)})
    assert all(region.keys() == {"kind", "page", "box"} for region in record["removed"])
    left = []
    for page in pymupdf.open(path):
        boxes = [pymupdf.Rect(region["box"]) for region in record["removed"] if region["page"] == page.number + 1]
        middles = [(((x0 + x1) / 2, (y0 + y1) / 2), word) for x0, y0, x1, y1, word, *_ in page.get_text("words")]
        left += [word for middle, word in middles if not any(box.contains(middle) for box in boxes)]
    assert left == [word for word in record["text"].split() if not word.startswith("#")]


def test_stopping_at_the_references_equals_reading_every_page(path):
    for columns in (1, 2):
        write_paper(path, columns=columns, extra=lambda setter: setter.row("Name", "References"))
        with pymupdf.open(path) as document:
            for _ in range(4):
                document.fullcopy_page(document.page_count - 1)
            document.saveIncr()
        with open_pdf(path) as document:
            fast, plain = remove_from_pdf(document), remove_from_pdf(document, whole=True)
        assert (fast.text, fast.found) == (plain.text, plain.found)
        assert fast.regions == plain.regions[: len(fast.regions)]


def test_the_example_paper():
    (record,) = run("ps-render", EXAMPLE).records
    assert record["title"] == "Patient Replay: Choosing What to Rehearse by How Fast It Is Forgotten"
    assert record["anonymized"] == ["text"]
    assert not re.search("Placeholder|placeholder|Lastname|example.org|Under review|internship", record["text"])
    assert "| Uniform replay | 46.1 | 58.3 | 66.0 | 1.0 |" in record["text"]
    assert record["text"].endswith("the question we would like to answer next.\n")


def test_bad_pdfs_fail_by_name_and_the_rest_come_through(tmp_path):
    good = tmp_path / "good.pdf"
    write_paper(good)
    (tmp_path / "empty.pdf").touch()
    (tmp_path / "not_pdf.pdf").write_text("<!DOCTYPE html><html>Log in</html>")
    (tmp_path / "truncated.pdf").write_bytes(good.read_bytes()[: good.stat().st_size * 3 // 4])
    (tmp_path / "damaged.pdf").write_bytes(b"%PDF-1.5\nrubbish\n%%EOF")
    with (tmp_path / "too_large.pdf").open("wb") as file:
        file.truncate(opening.MAX_BYTES + 1)
    with pymupdf.open(good) as document, pymupdf.open() as scan, pymupdf.open() as book:
        document.save(tmp_path / "encrypted.pdf", encryption=pymupdf.PDF_ENCRYPT_AES_256, user_pw="x")
        page = scan.new_page()
        page.insert_image(page.rect, pixmap=document[0].get_pixmap(clip=(0, 0, 60, 60)))
        scan.save(tmp_path / "no_text.pdf")
        for _ in range(opening.MAX_PAGES + 1):
            book.new_page()
        book.save(tmp_path / "too_many_pages.pdf")
    result = run("ps-render", ".", "missing_file.pdf", cwd=tmp_path, status=1)
    records = {record["id"].removeprefix(".").strip("/\\"): record for record in result.records}
    assert not any(secret in json.dumps(records["good"]) for secret in SECRETS)
    assert records.pop("good")["abstract"] == ABSTRACT
    assert len(records) == 9
    for code, record in records.items():
        assert (record["error"]["stage"], record["error"]["code"]) == ("render", code)
        assert "text" not in record
        assert result.stderr.count(record["error"]["message"]) == 1


@pytest.mark.heavy
@pytest.mark.parametrize("number", range(48))
def test_real_papers_lose_their_identity_and_keep_their_body(real_data, number):
    haystack = runpy.run_path(ROOT / "benchmarks" / "truth.py")["Haystack"]
    truth = json.loads((real_data / "papers" / "truth.jsonl").read_text("utf-8").splitlines()[number])
    if truth["template"] == "scan-image-only":
        pytest.skip("a scan of 28 pages takes minutes of OCR; test_reading.py has short ones")
    text = haystack(text_of(real_data / "papers" / truth["file"]))
    assert [string for string in truth["must_go"] if string in text] == []
    assert [string for string in truth["must_stay"] if string not in text] == []
