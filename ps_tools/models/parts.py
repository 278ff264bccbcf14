"""The parts of a paper that an explanation leaves out: its sections, its abstract's sentences, or its pages."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path

from ps_tools.models.language.images import load, measure
from ps_tools.models.scorer import Paper, Part
from ps_tools.papers.image_sizes import PANEL_COLUMNS, PANEL_ROWS
from ps_tools.papers.rules.sentences import split_sentences
from ps_tools.papers.structure.markdown_writing import title_and_abstract
from ps_tools.papers.structure.sections import sections_of

UNITS = {"text": "section", "abstract": "sentence", "pages": "page", "panel": "page"}


def parts_of(paper: Paper, view: str) -> list[Part]:
    if view == "text":
        return [Part(each.name, each.start, each.end, each.family) for each in sections_of(paper.text)]
    if view == "abstract":
        ends = accumulate(map(len, split_sentences(paper.abstract)), initial=0)
        return [Part(f"Sentence {number}", *span) for number, span in enumerate(pairwise(ends), 1)]
    places: Sequence[int] = range(len(paper.pages))
    if view == "panel":
        panel = load(measure(paper.panel, view)).convert("L")
        cells = range(PANEL_COLUMNS * PANEL_ROWS)
        places = [place for place in cells if any(panel.crop(_cell(panel.size, place)).histogram()[:240])]
    return [Part(f"Page {place + 1}", place) for place in places]


def _cell(size: tuple[int, int], place: int) -> tuple[int, int, int, int]:
    (row, column), width, height = divmod(place, PANEL_COLUMNS), size[0] // PANEL_COLUMNS, size[1] // PANEL_ROWS
    return column * width, row * height, (column + 1) * width, (row + 1) * height


def _cut(text: str, parts: Collection[Part]) -> str:
    for part in sorted(parts, key=lambda part: -part.start):
        text = text[: part.start] + text[part.end :]
    return text


def without_parts(paper: Paper, view: str, parts: Collection[Part], scratch: Path) -> Paper:
    if view == "text":
        text = _cut(paper.text, parts)
        return replace(paper, text=text, abstract=title_and_abstract(text)[1])
    if view == "abstract":
        return replace(paper, abstract=_cut(paper.abstract, parts).strip())
    places = {part.start for part in parts}
    if view == "pages":
        return replace(paper, pages=[page for place, page in enumerate(paper.pages) if place not in places])
    panel = load(measure(paper.panel, view))
    for place in places:
        panel.paste("white", _cell(panel.size, place))
    panel.save(scratch / "panel.png", compress_level=1)
    return replace(paper, panel=str(scratch / "panel.png"))
