"""Changes to what a language model is shown, after the PaperScorer paper's F.2 and F.3. A card's `prompt` keeps them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ps_tools.errors import PaperError, PsError
from ps_tools.models.linear.prose import READING, read_prose
from ps_tools.models.scorer import Paper
from ps_tools.options.shared import TRANSFORMS
from ps_tools.papers.structure.sections import sections_of

THINKING = "<think>" + " ." * 1000 + "</think>\n"
_VIEWS = {
    "statistics": ("text", "pages", "panel"),
    "text-before": ("pages", "panel"),
    "text-after": ("pages", "panel"),
    "reversed": ("text", "pages"),
}
_COUNTED = {
    "Figures": re.compile(r"\bFig(?:ure|\.) ?(\d+)"),
    "Tables": re.compile(r"\bTable (\d+)"),
    "Numbered equations": re.compile(r"\bEq(?:uation|\.) ?\(?(\d+)"),
    "Theorems and lemmas": re.compile(r"\b((?:Theorem|Lemma|Proposition|Corollary) \d+(?:\.\d+)?)"),
    "Appendices referred to": re.compile(r"\bAppendix ([A-Z])\b"),
}
_CITATION = re.compile(r"\b(?:19|20)\d\d[a-z]?[);]|\[\d{1,3}(?:, ?\d{1,3}){0,20}\]")


def transforms_in(prompt: Mapping[str, str] | None) -> list[str]:
    """Return the names of the transforms in a card's prompt."""
    names = (prompt or {}).get("transforms", "").split()
    if unknown := set(names) - set(TRANSFORMS.names):
        raise PsError(f"the model's card asks for the transform {min(unknown)!r}, of a newer ps-tools. Upgrade.")
    return names


def with_transforms(prompt: Mapping[str, str], names: Sequence[str], view: str) -> dict[str, str]:
    """Return the prompt with more transforms. Raise for one that the view or the model cannot take."""
    wanted = {*transforms_in(prompt), *names}
    for name in sorted(wanted):
        if view not in _VIEWS.get(name, [view]):
            views = " or ".join(_VIEWS[name])
            raise PsError(f"the transform {name} needs the view {views}, and this model's is {view}.")
    if {"text-before", "text-after"} <= wanted:
        raise PsError("the text comes once. Give the transform text-before or text-after.")
    if "thinking" in wanted and "think" in prompt:
        raise PsError("a model from GRPO writes its own thinking. Leave out the transform thinking.")
    return dict(prompt) | ({"transforms": " ".join(sorted(wanted))} if wanted else {})


def reversed_paper(paper: Paper) -> Paper:
    """Reverse the order of a paper's sections and pages. The title stays first."""
    blocks = [paper.text[section.start : section.end].rstrip() + "\n\n" for section in sections_of(paper.text)]
    start = sections_of(paper.text)[0].start if blocks else len(paper.text)
    return replace(paper, text=paper.text[:start] + "".join(reversed(blocks)), pages=paper.pages[::-1])


def suffix_of(paper: Paper, names: Sequence[str]) -> str:
    """Return the text that the named transforms append to a paper: its statistics and its generated review."""
    suffix = ""
    if "statistics" in names:
        suffix += f"\n\n## Statistics of the paper\n\n{_statistics(paper)}"
    if "review" in names:
        if not paper.review:
            raise PaperError("no_review", "this model reads a generated review too", "run ps-review on the paper first")
        suffix += f"\n\n## A generated review\n\n{paper.review}"
    return suffix


def text_of(paper: Paper) -> str:
    """Return a paper's full text, or raise if it has none."""
    if not paper.text:
        raise PaperError("no_text", "this model reads the full text", "give a `pdf` or a `text`")
    return paper.text


def _statistics(paper: Paper) -> str:
    """List a paper's counts of words, figures and so on. They come from the text, so every view gets the same."""
    prose = read_prose(text_of(paper), READING)
    counts = {"Words": len(prose.words), "Sentences": len(prose.sentence_lengths)}
    counts |= {"Sections": len(sections_of(paper.text)), "Citations": len(_CITATION.findall(paper.text))}
    counts |= {name: len(set(pattern.findall(paper.text))) for name, pattern in _COUNTED.items()}
    return "\n".join(f"- {name}: {count}" for name, count in counts.items())
