"""Convert ps-render's markdown to the format that the published checkpoints were trained on."""

import re
from itertools import count

from ps_tools.papers.structure.markdown_writing import RULE
from ps_tools.papers.structure.phrases import CAPTION, section_name

_GAPS = {"published-iclr": "\n\n\n", "published-arxiv": "\n\n"}
FORMS = tuple(_GAPS)
_UNDER_AN_ICLR_TITLE = ("Anonymous authors", "Paper under double-blind review")
_BLOCK = re.compile(r"^(```|~~~)[^\n]*\n(?:[^\n]*\n){0,150}?\1$|[^\n]+(?:\n[^\n]+)*", re.MULTILINE)
_HEADING = re.compile(r"#{1,6} +(.*)", re.DOTALL)
_FORMULA = re.compile(r"(?:\$\$\s*)++((?:[^$]|\$(?!\$))++)(?:\$\$\s*)++")


def in_form(markdown: str, form: str) -> str:
    """Rewrite a paper's headings, formulas, figure captions and spacing in one of the published `FORMS`."""
    blocks: list[str] = []
    figures = count(1)
    for block in (found[0] for found in _BLOCK.finditer(markdown)):
        if heading := _HEADING.match(block):
            is_title = not blocks and block.startswith("# ") and not section_name(heading[1])
            blocks += [f"# {heading[1]}", *(_UNDER_AN_ICLR_TITLE if is_title and form == "published-iclr" else ())]
        elif formula := _FORMULA.fullmatch(block):
            blocks.append(f"$$\n$$\n{formula[1].strip()}\n$$\n$$")
        elif (caption := CAPTION.match(block)) and caption[1].lower().startswith("fig"):
            blocks.append(f"![{block}](images/figure_{next(figures)}.jpg)")
        elif block != RULE:
            blocks.append(block)
    return _GAPS[form].join(blocks)


def summary_in_form(title: str, abstract: str) -> str:
    """Format the title and abstract that precede the pages, each on one line. Omit an empty one with its heading."""
    title, abstract = " ".join(title.split()), " ".join(abstract.split())
    title_block = f"# {title}\n\n" if title else ""
    abstract_block = f"## Abstract\n{abstract}\n\n" if abstract else ""
    return title_block + abstract_block
