"""Simulated papers in real layouts. Their authors, institutions, funders and prose are invented, so the truth is known."""

import re
import shutil
import tempfile
from pathlib import Path
from random import Random

import pymupdf

from . import classes, typesetting, word
from .content import Paper, invent, unaccented
from .grammar import LANGUAGES

LATEX = classes.DEVELOPMENT | classes.ASIDE
WORD = word.DEVELOPMENT | word.ASIDE
DEVELOPMENT = (*classes.DEVELOPMENT, *word.DEVELOPMENT)
ASIDE = (*classes.ASIDE, *word.ASIDE)


def engines(style: str) -> tuple[str, ...]:
    return ("writer",) if style in WORD else LATEX[style].engines


def skeleton(text: str) -> str:
    """What any font lets through: bitmap fonts have no codes for ligatures or accented letters."""
    return re.sub("[^a-z0-9]|[fil]", "", unaccented(text).lower())


def must_go(paper: Paper, pdf: Path) -> list[str]:
    """The identifying strings that this layout prints, and that the paper's argument does not hold."""
    with pymupdf.open(pdf) as document:
        text = "".join(page.get_text() for page in document)
    # Line numbers may fall inside a string.
    printed = skeleton(text) + " " + skeleton(re.sub(r"(?m)^\d+$", "", text))
    argument = skeleton(" ".join([paper.fields["title"], paper.abstract, *paper.body]))
    return [string for string in paper.identity if skeleton(string) in printed and skeleton(string) not in argument]


def paper_for(style: str, seed: int) -> tuple[Random, Paper]:
    """Invent a paper's content, and return it with the generator that goes on to choose its layout."""
    random = Random(f"{style} {seed}")
    translated = style in WORD or LATEX[style].translated
    language = random.choice(list(LANGUAGES)) if translated and random.random() < 0.5 else "english"
    return random, invent(random, language)


def write_paper(folder: Path, style: str, seed: int, engine: str | None = None) -> dict:
    """Write STYLE-SEED.pdf, and return its truth. A failed compile raises RuntimeError.

    Args:
        folder: Where the PDF goes.
        style: One of DEVELOPMENT or ASIDE.
        seed: Decides the content and the class options.
        engine: One of `engines(style)`, which then ends the file's name. By default, consecutive seeds take turns.
    """
    name = f"{style}-{seed}-{engine}.pdf" if engine else f"{style}-{seed}.pdf"
    possible = engines(style)
    engine = engine or possible[seed % len(possible)]
    if engine not in possible:
        raise ValueError(f"engine must be one of {', '.join(possible)} for {style}")
    random, paper = paper_for(style, seed)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        if style in WORD:
            typesetting.set_word(Path(scratch), word.document(random, paper, WORD[style]))
        else:
            typesetting.set_latex(Path(scratch), random, paper, LATEX[style], engine)
        shutil.copyfile(Path(scratch) / "paper.pdf", folder / name)
    return {
        "file": name,
        "style": style,
        "engine": engine,
        "language": paper.language,
        "thanks_as": paper.thanks_as,
        "title": paper.fields["title"],
        "abstract": paper.abstract,
        "must_go": must_go(paper, folder / name),
        "body": paper.body,
    }
