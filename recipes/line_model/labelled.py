"""Read labelled openings: the real ones in labels.jsonl, and simulated ones whose labels follow from their known words."""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pymupdf

from ps_tools.papers.pdf.lines import PdfLines
from ps_tools.papers.structure.layout import Line, Page
from ps_tools.papers.structure.opening import OPENING_PAGES
from ps_tools.papers.structure.phrases import fold

ROOT = Path(__file__).resolve().parents[2]
UNKNOWN = "?"
SIMULATED = "simulated"


@dataclass
class Labelled:
    """The opening pages of one paper, and a letter of `Label` for each line."""

    path: Path
    kind: str
    """`ml`, `other` or `simulated`."""
    is_aside: bool
    pages: list[Page]
    labels: dict[Line, str]


def opening_pages(path: Path) -> list[Page]:
    with pymupdf.open(path) as document:
        source = PdfLines(document)
        return [source.page(number + 1) for number in range(min(OPENING_PAGES, document.page_count))]


def listed(data: Path) -> Iterator[Labelled]:
    """Yield the papers of labels.jsonl. A page's labels are runs such as `T2B1`, in the order of its extracted lines."""
    for entry in map(json.loads, Path(__file__).with_name("labels.jsonl").read_text().splitlines()):
        path = (ROOT if entry["kind"] == SIMULATED else data) / entry["file"]
        pages, labels = opening_pages(path), {}
        for page, runs in zip(pages, entry["pages"], strict=True):
            letters = "".join(letter * int(count) for letter, count in re.findall(r"(\D)(\d+)", runs))
            if len(letters) != len(page.lines):
                sys.exit(f"{path} has other lines on page {page.number} than when it was labelled.")
            labels |= zip(page.lines, letters, strict=True)
        yield Labelled(path, entry["kind"], entry["aside"], pages, labels)


def simulated(folder: Path, seeds: int) -> Iterator[Labelled]:
    """Yield simulated papers in the development styles, and write those that `folder` lacks."""
    sys.path.append(str(ROOT / "benchmarks"))
    import simulated_papers

    for style in simulated_papers.DEVELOPMENT:
        for seed in range(100, 100 + seeds):
            engine = simulated_papers.engines(style)[0]
            path = folder / f"{style}-{seed}-{engine}.pdf"
            if not path.exists():
                simulated_papers.write_paper(folder, style, seed, engine)
            pages, (_, paper) = opening_pages(path), simulated_papers.paper_for(style, seed)
            yield Labelled(path, SIMULATED, False, pages, dict(_by_wording(pages, paper)))


def _by_wording(pages: list[Page], paper) -> Iterator[tuple[Line, str]]:
    """Yield each line with the label of the one part of the paper that holds its words, or `UNKNOWN`."""
    fields = paper.fields
    parts = {
        "T": [fields["title"]],
        "S": [fields["abstract_name"], fields["abstract"]],
        "K": [fields["keywords_name"], fields["keywords"]],
        "B": [author["name"] for author in paper.authors],
        "A": [place["address"] for place in paper.places] + [author["email"] for author in paper.authors],
        "N": [fields["lead"], fields["thanks"]],
        "F": [fields["venue"], fields["meeting"], fields["doi"]],
        "X": [*(text for _, text in paper.blocks), fields["footnote"]],
    }
    wordings = {label: re.sub(r"\d|and", "", fold(" ".join(texts))) for label, texts in parts.items()}
    for page in pages:
        for line in page.lines:
            letters = re.sub(r"\d|and", "", fold(line.text))
            found = [label for label, wording in wordings.items() if len(letters) > 6 and letters in wording]
            # A running head repeats the title or the names.
            is_repeated = found in (["T"], ["B"]) and (page.number > 1 or line.size < 10)
            yield line, found[0] if len(found) == 1 and not is_repeated else UNKNOWN
