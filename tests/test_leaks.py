"""What is known to give a paper's authors or its fate away is cut, and what only looks like it stays."""

import random
import re

import pymupdf
import pytest
import simulated
from simulated import ABSTRACT, AUTHORS, TITLE, paragraph, write_paper

from ps_tools.papers.identity.author_fields import parse_author_names, read_authors
from ps_tools.papers.identity.detector import masked
from ps_tools.papers.pdf import regions
from ps_tools.papers.pdf.views import make_views
from ps_tools.papers.preflight.checking import check_record
from ps_tools.papers.rules.removal import clean_field, clean_title, remove_from_text
from ps_tools.sources.labelling import Lists

BODY = paragraph(random.Random(0), 12)
INITIALS = ["Q. Placeholder", "M. Samplename"]


def paper(title=TITLE, more="", byline="Quillon Placeholder\nNowhere University\n\n"):
    return f"# {title}\n\n{byline}## Abstract\n\n{ABSTRACT}\n\n## 1 Introduction\n\n{BODY}{more} {BODY}\n"


@pytest.mark.parametrize(
    ("typed", "names"),
    [
        ("Placeholder, Q., Samplename, M.", INITIALS),
        ("Placeholder, Q., & Samplename, M.", INITIALS),
        ("Q. Placeholder, M.Samplename", INITIALS),
        ("Placeholder Q, Samplename M", ["Q Placeholder", "M Samplename"]),
        ("Placeholder, Quillon and Samplename, Marisol", AUTHORS),
        ("Placeholder, Quillon, Samplename, Marisol", AUTHORS),
        ("Quillon Placeholder, Marisol Samplename and Ada Madeup", [*AUTHORS, "Ada Madeup"]),
        ("Quillon Placeholder (Nowhere University)*; Marisol Samplename (Orchard Works, Inc.)", AUTHORS),
        ("Quillon Placeholder (Nowhere (North))\nMarisol Samplename <m@example.org>", AUTHORS),
        ("Quillon Placeholder, Nowhere University; Dr. Marisol Samplename", AUTHORS),
        ("Quillon (Quill) Placeholder|Marisol Samplename", AUTHORS),
        ("['Quillon Placeholder', 'Marisol Samplename']", AUTHORS),
        ("~Quillon_Placeholder1", AUTHORS[:1]),
        ("quillon placeholder, marisol samplename", AUTHORS),
        ("PLACEHOLDER, QUILLON AND SAMPLENAME, MARISOL", [name.upper() for name in AUTHORS]),
        ("van der Madeup, A. B., de Sample, Ada", ["A. B. van der Madeup", "Ada de Sample"]),
        ("Anonymous authors", []),
    ],
)
def test_author_fields_are_read_as_typed(typed, names):
    assert parse_author_names([typed]) == names


def test_affiliations_in_brackets_are_known():
    authors = ["Quillon Placeholder (Orchard Works)*; Marisol Samplename (Stanford)"]
    assert read_authors(authors).places == ["Orchard Works", "Stanford"]
    assert clean_title("Pruning at Orchard Works", authors) == "Pruning"
    assert (
        clean_field("We train at Stanford on Stanford Cars.", authors) == "We train at [institution] on Stanford Cars."
    )


@pytest.mark.parametrize("authors", [AUTHORS, ["Placeholder, Q."], ["placeholder q"], ["PLACEHOLDER Quillon"]])
@pytest.mark.parametrize("written", ["Quillon Placeholder", "Q. Placeholder", "Placeholder, Q.", "QUILLON PLACEHOLDER"])
def test_a_name_is_found_in_any_form(authors, written):
    assert clean_field(f"We prune. Ask {written} for the data. It works.", authors) == "We prune. It works."
    assert clean_title(f"Pruning Groves by {written}", authors) == "Pruning Groves"


def test_a_review_loses_the_first_name_that_an_initial_stands_for():
    assert masked("As Quillon Placeholder showed", ["Placeholder, Q."]) == "As [name] showed"


@pytest.mark.parametrize(
    "title",
    [
        "Pruning Groves, by Marisol Samplename",
        "Pruning Groves, by Ada Madeup and Bo Unlisted",
        "Pruning Groves by Marisol Samplename and Quillon Placeholder (Nowhere University)",
        "Pruning Groves (Marisol Samplename, Nowhere University)",
        "Pruning Groves (Samplename et al., 2024)",
        "Marisol Samplename: Pruning Groves",
        "Nowhere University's Pruning Groves",
        "Pruning Groves (Accepted at ICLR 2026)",
        "Pruning Groves (accepted)",
        "Pruning Groves [Camera Ready]",
        "Pruning Groves (Oral)",
        "Pruning Groves (ICML'25)",
        "Pruning Groves (to appear in the Journal of Orchards, 2026)",
        "Pruning Groves. Published as a conference paper at ICLR 2026",
        "Pruning Groves Accepted at ICLR 2026",
        "Pruning Groves - CVPR 2025 Highlight",
        "Pruning Groves, NeurIPS 2025",
        "[NeurIPS 2025 Oral] Pruning Groves",
        "Accepted at ICLR 2026: Pruning Groves",
        "ICLR 2026 | Pruning Groves",
        "Pruning Groves at Nowhere University",
        "PRUNING GROVES AT NOWHERE UNIVERSITY",
        "Pruning Groves at the University of Nowhere",
        "Pruning Groves — Nowhere Institute of Technology",
        "Pruning Groves (Nowhere College)",
        "Pruning Groves (work done at Orchard Works)",
        "Pruning Groves at Google Research",
        "Pruning Groves by Ada Madeup (Nowhere University)",
        "Pruning Groves @ ICLR 2026",
        "Pruning Groves https://example.org/groves",
        "Pruning Groves (code: github.com/madeup/groves)",
        "Pruning Groves <ada@example.org>",
    ],
)
def test_a_title_loses_only_its_leak(title):
    assert clean_title(title, AUTHORS).title() == "Pruning Groves"


def test_a_title_goes_on_after_a_leak():
    assert clean_title("Pruning at Nowhere University: A Study") == "Pruning: A Study"
    assert clean_title("Pruning (ICLR 2026 Oral) in Groves") == "Pruning in Groves"


@pytest.mark.parametrize(
    "title",
    [
        "Scaling Long Short-Term Memory",
        "Learning to Learn by Gradient Descent",
        "Lessons from the NeurIPS 2019 MineRL Competition",
        "Spotlight: Attention for Oral Histories",
        "Predicting University Dropout and College Admissions",
        "Tokens Accepted by the Target Model",
        "A Self-Driving Laboratory for Stanford Cars",
    ],
)
def test_an_innocent_title_stays(title):
    assert clean_title(title, ["Long, S."]) == title


@pytest.mark.parametrize(
    "sentence",
    [
        "Accepted at ICLR 2026 as an oral.",
        "Published at NeurIPS 2025.",
        "Published in Orchard Review.",
        "To appear in the Journal of Orchards.",
        "Under review at TMLR.",
        "Note: accepted to OrchardConf 2026.",
        "This paper has been accepted for publication.",
        "Our work was recently accepted by the IEEE Transactions on Orchards.",
        "We are happy to say that this manuscript will appear at ICML.",
        "A shorter version appeared at the Pruning Workshop.",
        "This is the extended version of a paper presented at AAAI-24.",
        "We presented this work at CVPR 2025.",
        "It received the best paper award at a workshop.",
        "NeurIPS 2025 spotlight.",
        "Camera-ready version.",
        "This work was done by Ada Madeup at Orchard Works.",
        "Work done during an internship at Orchard Works.",
        "Part of this research was carried out while the first author was visiting Orchard Works.",
        "The authors are affiliated with Orchard Works.",
    ],
)
def test_a_sentence_of_venue_or_origin_goes_from_abstracts_and_full_texts(sentence):
    assert clean_field(f"We prune. {sentence} It works.") == "We prune. It works."
    assert remove_from_text(paper(more=f" {sentence}")).text == paper(byline="")


@pytest.mark.parametrize(
    ("abstract", "cleaned"),
    [
        ("We prune (accepted at ICLR 2026).", "We prune."),
        ("We prune. accepted at iclr 2026.", "We prune."),
        ("We beat Madeup et al. Accepted at ICLR 2026.", "We beat Madeup et al."),
        ("We prune figs. See https://example.org/figs.", "We prune figs."),
        ("Trials were run by Ada Madeup at Nowhere University.", "Trials were run by [name] at [institution]."),
        ("We prune; to appear at ICLR 2026.", "We prune."),
        ("[ICLR 2026] We prune.", "We prune."),
        ("We prune. ICLR 2026.", "We prune."),
        ("Ada Madeup, Bo Unlisted (Nowhere University). We prune.", "We prune."),
        ("Ada Madeup, Bo Unlisted\nWe prune.", "We prune."),
        ("Authors: Ada Madeup. We prune.", "We prune."),
        ("We prune. By Ada Madeup and Bo Unlisted.", "We prune."),
        ("We extend ours (Samplename et al., 2024).", "We extend ours ([name] et al., 2024)."),
        ("We extend Marisol Samplename (2024).", "We extend [name] (2024)."),
        ("We follow Madeup & Placeholder, 2023.", "We follow Madeup & [name], 2023."),
        ("We prune at the University of Nowhere.", "We prune at the [institution]."),
    ],
)
def test_an_abstract_keeps_what_is_beside_a_leak(abstract, cleaned):
    assert clean_field(abstract, AUTHORS) == cleaned
    assert clean_field(cleaned, AUTHORS) == cleaned


@pytest.mark.parametrize(
    "sentence",
    [
        "We count the tokens accepted by the target model.",
        "Accepted tokens are kept.",
        "Our method won the NeurIPS 2019 MineRL competition.",
        "We study papers accepted at ICLR 2020 and their reviews.",
        "We use Long Short-Term Memory on Stanford Cars and Long Range Arena (2020).",
        "Such long proofs follow Madeup et al. (ICML 2020).",
        "Most of the work is done by Adam.",
        "This work is done by sampling.",
        "Presented in Table 2 are the results.",
    ],
)
def test_an_innocent_sentence_stays(sentence):
    assert clean_field(f"We prune. {sentence}", ["Long, S."]) == f"We prune. {sentence}"
    assert sentence in remove_from_text(paper(more=f" {sentence}"), ["Long, S."]).text


def test_a_name_that_is_the_subject_loses_only_its_span():
    text = paper(more=" The grove of Quillon Placeholder is pruned in the spring." * 8)
    assert remove_from_text(text).text == paper(more=" The grove of [name] is pruned in the spring." * 8, byline="")


@pytest.mark.parametrize(("leak", "kind"), [(" at Nowhere University", "name"), (" (Accepted at ICLR 2026)", "notice")])
def test_a_title_loses_its_leak_in_every_view_and_the_check_reports_it(tmp_path, monkeypatch, leak, kind):
    assert remove_from_text(paper("Gentle Kernels" + leak)).text == paper("Gentle Kernels", byline="")
    monkeypatch.setattr(simulated, "TITLE", "Gentle Kernels" + leak)
    write_paper(path := tmp_path / "paper.pdf")
    views = make_views(str(path), ["pdf"], [], tmp_path)
    assert views["text"].startswith("# Gentle Kernels\n") and leak.split()[-2] not in str(views["warnings"])
    with pymupdf.open(views["pdf"]) as document:
        assert document[0].get_text().split()[:3] == ["Gentle", "Kernels", "Abstract"]
    violations = check_record({"pdf": str(path)})["violations"]
    assert (kind, leak.strip()) in [(found["kind"], found["text"]) for found in violations]


@pytest.mark.parametrize("columns", [1, 2])
def test_cleaning_again_under_other_rules_keeps_the_body(tmp_path, monkeypatch, columns):
    write_paper(path := tmp_path / "paper.pdf", columns=columns, teaser=True)
    views = make_views(str(path), ["pdf"], [], tmp_path)
    assert remove_from_text(views["text"]).text == views["text"]
    monkeypatch.setattr(regions, "RULES_VERSION", -1)
    with pymupdf.open(views["pdf"]) as document:
        assert regions.remove_from_pdf(document).text == views["text"]


@pytest.mark.parametrize(
    ("said", "is_reject"),
    [
        ({"comment": "Accepted at NeurIPS 2024 (spotlight)"}, False),
        ({"comment": "9 pages. To appear in EMNLP"}, False),
        ({"comment": "ICML 2025"}, False),
        ({"comment": "camera-ready"}, False),
        ({"journal_ref": "Orchards 12 (2025)"}, False),
        ({"Journal reference": "Orchards 12 (2025)"}, False),
        ({"Comments": "Accepted at NeurIPS 2025"}, False),
        ({"arxiv_comment": "Accepted at NeurIPS 2025"}, False),
        ({"comment": "Submitted to NeurIPS 2024"}, True),
        ({"comment": "Not accepted at NeurIPS 2024"}, True),
        ({"comment": "9 pages, 3 figures"}, True),
    ],
)
def test_a_paper_said_to_be_accepted_is_never_a_reject(said, is_reject):
    edition = {"venue": "neurips", "year": 2024}
    lists = Lists([edition | {"title": "Pruning Figs", "decision": "accept"}])
    record = edition | {"title": "Pruning Vines"} | said
    reject = record | {"decision": "reject", "implied_reject": True}
    assert lists.label(record) == (reject if is_reject else "said to be accepted, but in no list")
    assert lists.label(record | {"title": "Pruning Figs"})["decision"] == "accept"


def test_numbered_steps_are_not_taken_for_references():
    steps = (
        "1. Prune the grove.\n\n2. Wait.\n\nDoe et al. (2019), Roe et al. (2020) and Poe et al. (2021) do the same.\n"
    )
    text = f"{paper(byline='')}\n{steps}"
    assert remove_from_text(text).text == text


def test_a_text_that_is_cleaned_again_loses_only_leaks():
    text = f"{paper(byline='')}\n12\n\n## Appendix C gives the proof\n\nIt is short.\n"
    assert (remove_from_text(text, again=True).text, remove_from_text(text, again=True).warnings) == (text, [])
    assert remove_from_text(paper(more=" Accepted at ICLR 2026."), again=True).text == paper(byline="")


@pytest.mark.parametrize(
    ("title", "clean"),
    [
        *((title, "Fast Nets") for title in ("Fast Nets - ACCEPTED", "Fast Nets (Accept)", "[Rejected] Fast Nets")),
        *((title, "Fast Nets") for title in ("Fast Nets ACCEPTED", "Fast Nets (Decision: reject)", "Fast Nets 王小明")),
        *((title, title) for title in ("Learning to Reject", "Predict, Defer, Reject", "Accept or Reject: A Study")),
    ],
)
def test_a_decision_or_an_unspaced_name_goes_from_a_title(title, clean):
    assert clean_title(title, ["王小明"]) == clean


@pytest.mark.parametrize(
    "leak", ["Decision: Reject.", "Decision: Accept (Oral).", "By 王 小明.", "Garcia-Lopez did it."]
)
def test_a_decision_or_a_name_that_is_no_word_goes_from_an_abstract(leak):
    clean = clean_field(f"We accept or reject each sample. {leak}", ["王小明; José García-López"])
    assert clean.startswith("We accept or reject each sample.") and not re.search(
        "Decision|Reject|Accept|王|Garcia", clean
    )
