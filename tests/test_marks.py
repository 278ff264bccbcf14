"""A field counts as anonymized only while its content, its authors and the rules are those that were cleaned."""

import json
import random
import shutil
from pathlib import Path

import latex_papers
import pytest
import simulated
from running import EXAMPLE, ROOT, run

from ps_tools.models.scorer import Paper
from ps_tools.papers.anonymize import anonymize_record
from ps_tools.papers.marks import is_clean
from ps_tools.papers.render import Rendering, render_record, with_view, with_view_and_score
from ps_tools.ranking.rubric import with_summary
from ps_tools.records.people import names_of
from ps_tools.records.reading import Reader

CASES, RELEASED = ROOT / "tests" / "cases", ROOT / "tests" / "released"
LEAK = "Quillon Placeholder keeps the code at https://example.org/qplaceholder/figs."


@pytest.mark.parametrize("name", ["edited-after-scoring.csv", "identities.jsonl"])
def test_no_identity_reaches_a_judge(server, name):
    run("ps-judge", CASES / name, "--judge", "j", "--base-url", server.url, "--rounds", 1)
    sent = json.dumps(server.requests)
    assert "We prune vines" in sent
    for secret in ("Quillon", "Placeholder", "Samplename", "Nowhere", "example.org", "ICLR", "NeurIPS", "Accepted"):
        assert secret not in sent


@pytest.mark.parametrize("field", ["title", "abstract", "tldr", "text"])
def test_an_edit_is_cleaned_again_and_clears_the_score(field):
    given = {"id": "a", "title": "Figs", "abstract": "We prune figs.", "tldr": "Less fig."}
    record = with_view(given | ({"text": simulated.markdown_paper(random.Random(0))} if field == "text" else {}))
    assert is_clean(record, field)
    edited = record | {field: f"{record[field]} {LEAK}", "log_odds": 1.0}
    assert not is_clean(edited, field) and "example.org" not in repr(Paper.shown(edited))
    cleaned = with_view(edited)
    assert is_clean(cleaned, field) and "example.org" not in cleaned[field] and "log_odds" not in cleaned
    assert field == "tldr" or "log_odds" not in with_view_and_score(edited, "text")


def test_a_new_author_is_looked_for_and_dropping_the_authors_changes_nothing():
    record = with_view({"abstract": "We prune figs. Ada Quillfeather did the digging.", "authors": ["Bo Birchwood"]})
    assert is_clean(record | {"authors": None}, "abstract")
    assert "Quillfeather" not in with_view(record | {"Author Names": "Ada Quillfeather"})["abstract"]


def test_authors_come_from_every_field_that_lists_them():
    record = {"author": "A One", "Primary Contact Author Name": "B Two", "authors": [{"first": "C", "last": "Three"}]}
    names = names_of(record | {"author_ids": ["~D_Four1"], "Author Feedback": "Yes"})
    assert sorted(names) == ["A One", "B Two", "C Three", "~D_Four1"]


def test_a_mark_of_other_rules_is_not_trusted():
    (old,) = Reader().read([CASES / "old-rules.jsonl"])
    text = anonymize_record(old)["text"]
    assert "We prune more figs." in text and not any(word in text for word in ("Quillon", "example.org", "Benefactor"))
    assert not is_clean(anonymize_record(old) | {"rules_version": 1}, "text")


@pytest.mark.parametrize(
    "step", [with_view, render_record, with_summary, lambda record: with_view(anonymize_record(record))]
)
def test_a_changed_pdf_never_keeps_the_old_title_text_or_score(tmp_path, step):
    path = shutil.copy(EXAMPLE, tmp_path / "a.pdf")
    record = render_record({"id": "a", "pdf": str(path)}) | {"log_odds": 1.0}
    simulated.write_paper(path)
    fresh, updated = render_record({"pdf": str(path)}), step(record)
    assert "log_odds" not in updated and "Patient Replay" not in json.dumps(updated)
    assert Paper.shown(updated).title == updated.get("title", simulated.TITLE) == simulated.TITLE
    assert updated["found"] == fresh["found"]
    assert step(record | {"title": "My own"})["title"] == "My own"


def test_a_text_outlives_the_loss_of_its_pdf(tmp_path):
    record = render_record({"pdf": str(shutil.copy(EXAMPLE, tmp_path / "a.pdf"))})
    (tmp_path / "a.pdf").unlink()
    assert with_view(record) == record


def test_a_replaced_page_image_is_drawn_again(tmp_path):
    simulated.write_paper(tmp_path / "a.pdf")
    record = render_record({"pdf": str(tmp_path / "a.pdf")}, Rendering(["pages"], preview=True, out_dir=tmp_path))
    clean = Path(record["pages"][0]).read_bytes()
    shutil.copy(record["preview"][0], record["pages"][0])
    assert not Paper.shown(record).pages
    assert Path(Paper.shown(with_view(record, "pages")).pages[0]).read_bytes() == clean


@latex_papers.needs_tex
def test_a_changed_source_is_compiled_again(tmp_path):
    record = render_record({"source": str(latex_papers.write(tmp_path, latex_papers.source("Pruning Old Figs")))})
    latex_papers.write(tmp_path, latex_papers.source("Pruning New Vines"))
    updated = with_view(record)
    assert Paper.shown(updated).title == updated["title"] == "Pruning New Vines"


def test_what_the_first_release_rendered_and_redacted_gives_the_same_text(tmp_path):
    (record,) = Reader().read([RELEASED / "rendered.jsonl"])
    cleaned = with_view(record)
    assert is_clean(cleaned, "text") and all(
        cleaned[name] == record[name] for name in record if name != "rules_version"
    )
    assert render_record(record)["text"].split() == record["text"].split()
    assert render_record(record | {"pdf": str(EXAMPLE)})["title"].startswith("Patient Replay")


def test_a_published_corpus_that_the_first_release_fetched_keeps_its_pages(rendered_example):
    record = {"abstract": "We prune.", "pages": rendered_example["pages"], "anonymized": ["pages"]}
    assert Paper.shown(with_view(record | {"subsets": []}, "pages")).pages
    assert not Paper.shown(record).pages
