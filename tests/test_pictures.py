import importlib.util
import math
import random
import re
from pathlib import Path

import pymupdf
import pytest
from PIL import Image, ImageChops
from running import EXAMPLE, run
from simulated import SECRETS, write_paper

from ps_tools.errors import PaperError
from ps_tools.papers import store
from ps_tools.papers.anonymize import anonymize_record
from ps_tools.papers.pdf.pictures import image_size
from ps_tools.papers.render import Rendering, render_record
from ps_tools.papers.structure.layout import Box

needs_mineru = pytest.mark.skipif(not importlib.util.find_spec("mineru"), reason="needs the mineru extra")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "paper.pdf"


def draw(path, *views, **options):
    return render_record({"pdf": str(path)}, Rendering(views or ["pages"], out_dir=path.parent / "out", **options))


def has_ink(image, rect, page):
    scale = (image.width / page.rect.width, image.height / page.rect.height) * 2
    return (
        image.convert("L").crop([round(value * by) for value, by in zip(rect, scale, strict=True)]).getextrema()[0]
        < 250
    )


def differing_share(first, second):
    difference = ImageChops.difference(Image.open(first), Image.open(second)).convert("L")
    return sum(difference.histogram()[64:]) / (difference.width * difference.height)


def test_sizes_need_no_second_resize():
    rng = random.Random(0)
    for _ in range(500):
        width, height = rng.uniform(200, 3500), rng.uniform(200, 3500)
        across, down = image_size(Box(0, 0, width, height))
        assert across % 28 == down % 28 == 0 and 850_000 < across * down <= 1_003_520
        assert abs(math.log(across / down * height / width)) < 0.13
    with pytest.raises(PaperError, match="too narrow"):
        image_size(Box(0, 0, 100, 9000))


@pytest.mark.parametrize("columns", [1, 2])
def test_secrets_are_white_and_the_body_is_not(path, columns):
    write_paper(path, columns=columns, line_numbers=True)
    record = draw(path)
    assert record["anonymized"] == ["text", "pages"]
    with pymupdf.open(path) as document:
        assert len(record["pages"]) < document.page_count
        for page, image in zip(document, map(Image.open, record["pages"]), strict=False):
            secrets = [rect for secret in [*SECRETS, "Imaginary", "001"] for rect in page.search_for(secret)]
            assert secrets and not any(has_ink(image, rect, page) for rect in secrets)
            assert all(has_ink(image, rect, page) for rect in page.search_for("our study"))


def test_a_watermark_goes_without_the_text_under_it(path):
    def mark(setter):
        pivot = pymupdf.Point(150, 500)
        setter.put(*pivot, "CONFIDENTIAL DRAFT", 40, morph=(pivot, pymupdf.Matrix(45)), color=(0.5, 0.5, 0.5))

    write_paper(path)
    write_paper(path.with_name("marked.pdf"), extra=mark)
    pairs = zip(draw(path)["pages"], draw(path.with_name("marked.pdf"))["pages"], strict=True)
    assert max(differing_share(*pair) for pair in pairs) < 1e-4


def test_a_figure_between_the_authors_and_the_abstract_stays_whole(path):
    write_paper(path, teaser=True)
    page = pymupdf.open(path)[0]
    image = Image.open(draw(path)["pages"][0])
    (figure,) = (drawing["rect"] for drawing in page.get_drawings())
    assert has_ink(image, (figure.x0, figure.y0, figure.x1, figure.y0 + 2), page)
    assert not any(has_ink(image, rect, page) for secret in SECRETS for rect in page.search_for(secret))


@pytest.mark.parametrize("shape", ["turned", "cropped", "landscape", "poster"])
@pytest.mark.heavy
def test_odd_pages_give_the_same_paper_and_the_redacted_pdf_draws_the_same(path, shape):
    write_paper(path)
    odd = path.with_name("odd.pdf")
    with pymupdf.open(path) as document, pymupdf.open() as made:
        for page in document:
            width, height = {"landscape": (1100, 792), "poster": (2448, 3168)}.get(shape, (612, 792))
            target = made.new_page(width=width, height=height)
            target.show_pdf_page(target.rect, document, page.number)
            if shape in ("turned", "cropped"):
                target.set_cropbox((40, 20, 600, 780))
                target.set_rotation(90 * (shape == "turned"))
        made.save(odd)
    record = draw(odd)
    assert record["text"] == draw(path)["text"]
    redacted = Path(anonymize_record({"pdf": str(odd)}, path.parent)["pdf"])
    pairs = zip(record["pages"], draw(redacted)["pages"], strict=True)
    assert max(differing_share(*pair) for pair in pairs) < 1e-3


def test_the_panel_is_two_rows_of_five(tmp_path):
    (record,) = run("ps-render", EXAMPLE, "--view", "panel", "--preview", "--out-dir", tmp_path).records
    panel = Image.open(record["panel"]).convert("L")
    cells = [panel.crop((476 * x, 756 * y, 476 * x + 476, 756 * y + 756)) for y in range(2) for x in range(5)]
    assert panel.size == (2380, 1512) and "pages" not in record
    assert [cell.getextrema()[0] < 128 for cell in cells] == [True] * 4 + [False] * 6
    assert ImageChops.invert(cells[1]).getbbox()[0] < 10
    red, _, blue = Image.open(record["preview"][0]).getpixel((20, 270))
    assert red > blue + 20 and "preview" not in record["anonymized"]


def test_files_are_keyed_by_content_reused_and_mended(path, tmp_path):
    write_paper(path)
    given = [{"id": "../../escape", "pdf": str(path)}]
    (first,) = run("ps-render", "--view", "pages", "--out-dir", tmp_path / "out", given=given).records
    pages = [Path(page) for page in first["pages"]]
    assert all(page.is_relative_to(tmp_path / "out") and "escape" not in str(page) for page in pages)
    stamp, whole = pages[0].stat().st_mtime_ns, pages[1].read_bytes()
    assert draw(path)["pages"] == first["pages"] and pages[0].stat().st_mtime_ns == stamp
    pages[1].write_bytes(whole[:100])
    assert draw(path)["pages"] == first["pages"] and pages[1].read_bytes() == whole
    write_paper(path, seed=1)
    assert draw(path)["pages"] != first["pages"]


def test_a_full_disk_leaves_nothing_that_a_later_run_trusts(path, monkeypatch):
    write_paper(path)
    real_write = store.Entry.write

    def fill_up(entry, name, content):
        if name == "page-002.png":
            raise OSError(28, "No space left on device")
        return real_write(entry, name, content)

    with monkeypatch.context() as patched, pytest.raises(OSError, match="No space"):
        patched.setattr(store.Entry, "write", fill_up)
        draw(path)
    assert [Image.open(page).size for page in draw(path)["pages"]] == [(868, 1120)] * 4


def test_the_cache_is_the_default_and_images_need_a_pdf(private_home):
    drawn, refused = run(
        "ps-render", "--view", "pages", given=[{"pdf": str(EXAMPLE)}, {"text": "Words."}], status=1
    ).records
    assert Path(drawn["pages"][0]).is_relative_to(private_home)
    assert refused["error"]["code"] == "no_pdf"


@needs_mineru
@pytest.mark.heavy
@pytest.mark.real_workers
def test_mineru_gives_the_same_paper():
    (record,) = run("ps-render", EXAMPLE, "--engine", "mineru", "--view", "pages").records
    plain = render_record({"pdf": str(EXAMPLE)})
    ours, theirs = (set(re.findall("[a-z]{4,}", each["text"])) for each in (plain, record))
    assert len(ours & theirs) > 0.98 * len(ours | theirs)
    assert (record["title"], record["found"], len(record["pages"])) == (plain["title"], plain["found"], 4)
    assert "<table>" in record["text"] and not re.search("(?i)placeholder|lastname|example.org", record["text"])


@needs_mineru
@pytest.mark.heavy
def test_the_rules_work_on_minerus_boxes_alone_as_they_must_for_a_scan(path):
    from ps_tools.papers.pdf.mineru_engine import remove_from_scan

    body = write_paper(path)
    with pymupdf.open(path) as document:
        removal = remove_from_scan(document, "flash", [], mode="txt")
        assert not any(secret in removal.text for secret in SECRETS) and body[-1][:60] in removal.text
        for page in document:
            boxes = [pymupdf.Rect(region.box) for region in removal.regions if region.page == page.number + 1]
            for rect in (rect for secret in SECRETS for rect in page.search_for(secret)):
                assert any(box.contains((rect.tl + rect.br) / 2) for box in boxes)
