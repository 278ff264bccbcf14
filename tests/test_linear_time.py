"""Inputs so long that a pattern which is quadratic in them would take many minutes, where a linear one takes a second."""

import re
import signal

import pytest
from simulated import ABSTRACT, AUTHORS, TITLE

from ps_tools.papers.latex.document import open_document
from ps_tools.papers.latex.scrubbing import scrubbed
from ps_tools.papers.preflight.checking import check_record
from ps_tools.papers.rules.removal import clean_field, clean_title, remove_from_text
from ps_tools.papers.structure.sections import sections_of

HEAD = f"# {TITLE}\n\n## Abstract\n\n{ABSTRACT}\n\n## 1 Introduction\n\n"
GENEROUS_CPU_SECONDS = 30


@pytest.fixture(autouse=True)
def limited_work():
    """Fail a test that uses far more processor time than linear work can. A busy machine does not use it up."""
    if not hasattr(signal, "SIGVTALRM"):
        pytest.skip("needs a timer of processor time")
    before = signal.signal(signal.SIGVTALRM, lambda *_: pytest.fail("the work grows faster than the input"))
    signal.setitimer(signal.ITIMER_VIRTUAL, GENEROUS_CPU_SECONDS)
    yield
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, before)


def test_a_quadratic_pattern_is_stopped():
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
    with pytest.raises(pytest.fail.Exception, match="grows faster"):
        re.search(r"(?:A-)+B", "A-" * 100_000)


@pytest.mark.parametrize(
    "line",
    ["![a](" * 100_000, "A-" * 100_000, "References" + "*" * 200_000, "Acknowledgments and" + " " * 200_000 + "="],
    ids=["images", "capitals", "emphasis", "spaces"],
)
def test_a_long_line_in_a_text(line):
    assert remove_from_text(HEAD + line, AUTHORS).text.split() == (HEAD + line).split()


def test_a_long_word_in_the_author_block():
    assert (
        remove_from_text(HEAD.replace("\n\n", "\n\nNowhere University, " + "x" * 200_000 + "\n\n", 1)).text == HEAD[:-1]
    )


def test_what_follows_a_name_is_not_tried_in_every_way():
    assert clean_field(f"We prune. {AUTHORS[0]} {'A-' * 60}.", AUTHORS) == "We prune."


@pytest.mark.parametrize("fragment", ["A-", "(", "1"])
def test_a_long_summary(fragment):
    text = f"An oral placeholder {fragment * 100_000}"
    assert clean_field(text, AUTHORS) == clean_title(text, AUTHORS) == text


def test_a_long_sentence_with_a_link_is_checked():
    assert check_record({"text": HEAD + "." * 200_000 + "x at https://example.org/a"})["violations"] == []


def test_long_and_many_headings():
    assert [section.family for section in sections_of("## " + "." * 100_000)] == ["Methodology"]
    assert sections_of("## Results\n" * 60_000 + "## Orchards")[-1].family == "Experiments"


def test_blank_lines_in_a_source(tmp_path):
    body = "\\section*{Acknowledgments}Benefactor" + "\n" * 100_000 + "Trust"
    (source := tmp_path / "main.tex").write_text(
        f"\\documentclass{{article}}\\begin{{document}}{body}\\end{{document}}"
    )
    assert "Benefactor" not in scrubbed(open_document(str(source)))[0]["main.tex"]
