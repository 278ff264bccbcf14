import random
import re
import textwrap

import pytest
from simulated import ABSTRACT, TITLE, paragraph

from ps_tools.errors import PaperError
from ps_tools.papers.render import render_record
from ps_tools.papers.rules.removal import clean_field, remove_from_text
from ps_tools.papers.structure.markdown_writing import title_and_abstract

BODY = paragraph(random.Random(0), 12)
CLEAN = f"# {TITLE}\n\n## Abstract\n\n{ABSTRACT}\n\n## 1 Introduction\n\n{BODY}\n"
PEOPLE = "Quillon Placeholder and Marisol Samplename\nNowhere University\nquillon@example.org"
CITED = "[1] A. ReplyGenerator. A title. In Proc. Examples, 2019.\n[2] B. ReplyGenerator. Another. Journal of Examples, 2020."
CUT = BODY.index(" of each", 300)
THANKS = "Money came from the Benefactor Trust."


def wrapped(text):
    return textwrap.fill(text, 72)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        f"# {TITLE}\n\n{PEOPLE}\n\n# Abstract\n\n{ABSTRACT}\n\n# 1 Introduction\n\n{BODY}\n\n# ACKNOWLEDGEMENTS\n\n"
        f"{THANKS}\n\n# REFERENCES\n\n{CITED}\n\n# A Proofs\n\n{BODY}",
        f"{TITLE}\n{PEOPLE}\nAbstract\n{wrapped(ABSTRACT)}\n1 Introduction\n{wrapped(BODY)}\nAcknowledgments\n{THANKS}\n"
        f"References\n{CITED}".replace("\n", "\r\n"),
        f"{TITLE}\n=====\n\n{PEOPLE}\n\n**Abstract.** {ABSTRACT}\n\n1 Introduction\n-----\n\n{BODY}\n\n"
        f"**Funding.** {THANKS}\n\n**References**\n\n{CITED}",
        f"---\ntitle: {TITLE}\nauthor:\n  - Quillon Placeholder\nabstract: |\n  {ABSTRACT}\n---\n\n# 1 Introduction\n\n{BODY}",
        f"Under review as a conference paper at ICLR 2025\n\n# {TITLE}\n\n{PEOPLE}\n\n{ABSTRACT}\n\n## 1 Introduction\n\n"
        f"{BODY[:CUT]}\n\n* Equal contribution.\n\n1\n\nUnder review as a conference paper at ICLR 2025\n\n{BODY[CUT:]}",
        f"# {TITLE}\n\n## Abstract\n\n{ABSTRACT}\n\n## 1 Introduction\n\n{BODY}\n\n## Appendix\n\n{THANKS}",
    ],
    ids=["clean", "extracted", "plain", "run-in", "metadata", "page break", "appendix"],
)
def test_every_style_comes_out_the_same(text):
    assert remove_from_text(text).text.replace(" ", "") == CLEAN.replace(" ", "")


def test_line_numbers_go_and_other_numbers_stay():
    lines = textwrap.wrap(BODY + " We ran 100 trials.", 40)
    numbered = "\n".join(f"{number:03} {line}" for number, line in enumerate(lines, 1))
    assert remove_from_text(CLEAN.replace(BODY, numbered)).text == CLEAN.replace(BODY, BODY + " We ran 100 trials.")


@pytest.mark.parametrize(
    "kept",
    [
        "$$\nx = y\n+ 2\n$$",
        "| Model | References |\n|---|---|\n| Oak | Doe 2020 |",
        "We report Recall@20. The pass@k score and mAP@0.5 are in Table 2.",
        "Thanks to the bound, the estimate converges. We acknowledge that this is slow.",
        "**Contributions.** We propose a kernel and we prove a bound for it.",
        "This study is supported by three experiments. All layers make an equal contribution to the loss.",
        "- Research Question 1",
        "## 2 Literature\n\nDoe et al. (2019), Roe et al. (2020) and Poe et al. (2021) all study kernels.",
        "Reference\n\nThe reference model is frozen during all of the training runs.",
    ],
)
def test_lookalikes_stay(kept):
    text = remove_from_text(f"{CLEAN}\n{kept}\n\n## 2 Method\n\n{BODY}\n").text
    assert text.replace("## Reference", "Reference") == f"{CLEAN}\n{kept}\n\n## 2 Method\n\n{BODY}\n"


def test_a_section_after_the_acknowledgments_stays():
    text = remove_from_text(f"{CLEAN}\n## Acknowledgments\n\n{THANKS}\n\n## Limitations\n\nIt is slow.\n").text
    assert text == f"{CLEAN}\n## Limitations\n\nIt is slow.\n"


def test_ligatures_and_accents_are_mended():
    assert remove_from_text("The eﬃcient Fr´echet distance is ﬁne.").text == "The efficient Fréchet distance is fine.\n"


def test_title_and_abstract_are_read_back():
    assert title_and_abstract(CLEAN) == (TITLE, ABSTRACT)
    assert title_and_abstract("Just some words.") == ("", "")


def test_a_link_anywhere_takes_its_own_sentence_only():
    rng = random.Random(1)
    links = ["https://a.org/b.c", "[here](http://a.io)", "www.a.org", "me.github.io", "{a,b}@cs.a.edu", "a.ai/b"]
    for _ in range(200):
        sentences = [re.sub("improves|reduces", "fits", paragraph(rng, 1)) for _ in range(4)]
        words = sentences.pop(index := rng.randrange(4)).split()
        words.insert(rng.randrange(1, len(words)), rng.choice(links))
        assert clean_field(" ".join([*sentences[:index], *words, *sentences[index:]])) == " ".join(sentences)


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("The error falls by 12% on the data at https://a.org/b.", "The error falls by 12% on the data at [link]."),
        ("With the cuts of Ada Madeup we outperform all others.", "With the cuts of [name] we outperform all others."),
        ("We read the files in /home/amadeup/runs each day.", "We read the files in /home/[name]/runs each day."),
        ("The code of version 2 is at https://a.org/v1.2 for all to use.", ""),
        ("We thank Ada Madeup for the idea that gave us a gain of 12%.", ""),
    ],
)
def test_a_sentence_with_a_result_keeps_all_but_its_link_or_name(written, kept):
    assert clean_field(f"We prune. {written}", ["Ada Madeup"]) == f"We prune. {kept}".strip()
    body = paragraph(random.Random(0))
    text = remove_from_text(f"# Pruning\n\n## Abstract\n\n{body} {written}\n", ["Ada Madeup"]).text
    assert text.split(body)[1].strip() == kept


def test_any_text_gives_a_result_or_a_named_error():
    rng = random.Random(2)
    pieces = [
        "# ",
        "\n",
        "\n\n",
        "Abstract",
        "References",
        "$$",
        "---",
        "|",
        "1 ",
        "**",
        "Funding.",
        "@",
        "-",
        "a b ",
        "\t",
    ]
    for _ in range(500):
        try:
            assert render_record({"text": "".join(rng.choices(pieces, k=rng.randint(1, 25)))})["text"].strip()
        except PaperError as error:
            assert error.code == "no_content"


def test_rendering_clears_old_scores_and_trusts_clean_text():
    rendered = render_record({"text": CLEAN, "title": "Mine", "log_odds": 1, "p_calibrated": 0.5})
    assert rendered.keys() == {
        "text",
        "title",
        "abstract",
        "anonymized",
        "removed",
        "found",
        "warnings",
        "rules_version",
        "digests",
        "derived",
    }
    assert rendered["title"] == "Mine"
    assert render_record(rendered) == rendered


@pytest.mark.parametrize(
    "text",
    [
        "# What Kernels Are Good For\n\nQuillon Placeholder\n\n" + CLEAN.partition("\n\n")[2],
        f"Quillon Placeholder\nNowhere University\n{TITLE}\n" + CLEAN.partition("\n\n")[2],
        f"{CLEAN}\n[^1]: Quillon is with Nowhere University.",
        f"{CLEAN}\n**Authors:** Quillon Placeholder",
        f"{CLEAN}\n## Thanks\n\nQuillon helped.",
        f"{CLEAN}\n## Acknowledgments {{-}}\n\nQuillon helped.",
        f"{CLEAN}\n<h2>References</h2>\nQuillon, 2020.",
        f"{CLEAN}\n<!-- ask\nQuillon -->",
        f"{CLEAN}\nMany thanks to Quillon. QP is supported by the Quillon Council. Mail quillon at example dot org.",
    ],
    ids=range(9),
)
def test_other_places_where_a_name_hides(text):
    cleaned = remove_from_text(text).text
    assert "quillon" not in cleaned.lower() and BODY in cleaned


def test_a_contents_list_does_not_end_the_paper():
    contents = "## Contents\n\nMotivation\n\nReferences\n\n## 1 Motivation"
    assert BODY in remove_from_text(CLEAN.replace("## 1 Introduction", contents)).text
