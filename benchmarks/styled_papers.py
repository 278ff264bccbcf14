"""Simulated submissions in the venues' real styles, which DATA_FOLDER/styles holds. They have floats, notes and an appendix."""

from pathlib import Path
from random import Random

from simulated_papers.content import phrase, sentences

AUTHORS = r"\author{Quillon Placeholder\\Nowhere University}"
TITLED = r"\title{<title>}" + AUTHORS + r"\begin{document}\maketitle"
# For each venue: the folder of its style, and the source up to the abstract.
STYLES = {
    "iclr2026": ("iclr2026", r"\documentclass{article}\usepackage{iclr2026_conference,times}<preamble>" + TITLED),
    "neurips2026": ("neurips2026", r"\documentclass{article}\usepackage{neurips_2026}<preamble>" + TITLED),
    "acl2026": ("acl", r"\documentclass[11pt]{article}\usepackage[review]{acl}\usepackage{times}<preamble>" + TITLED),
    "cvpr2026": (
        "cvpr2026",
        r"\documentclass[10pt,twocolumn,letterpaper]{article}\usepackage[review]{cvpr}\usepackage{hyperref}"
        r"\def\paperID{1}\def\confName{CVPR}\def\confYear{2026}<preamble>" + TITLED,
    ),
    "icml2026": (
        "icml2026",
        r"\documentclass{article}\usepackage{hyperref}\usepackage{icml2026}<preamble>\begin{document}"
        r"\twocolumn[\icmltitle{<title>}\begin{icmlauthorlist}\icmlauthor{Quillon Placeholder}{n}\end{icmlauthorlist}"
        r"\icmlaffiliation{n}{Nowhere University}\icmlcorrespondingauthor{Q. P.}{q@example.org}\vskip 0.3in]"
        r"\printAffiliationsAndNotice{}",
    ),
}
CLOSINGS = {"acl2026": "Limitations", "icml2026": "Impact Statement"}
SECTIONS = ("Introduction", "Related Work", "Method", "Experiments", "Conclusion")
FIGURE = (
    r"\begin{figure<star>}[t]\centering\setlength\unitlength{1pt}\begin{picture}(180,90)\put(10,10){\vector(1,0){160}}"
    r"\put(10,10){\vector(0,1){70}}\put(70,0){\scriptsize\sffamily Steps taken}\put(40,50){\scriptsize\sffamily Ours}"
    r"\end{picture}\caption{<caption>}\label{float<number>}\end{figure<star>}"
)
TABLE = (
    r"\begin{table<star>}[t]\centering\caption{<caption>}\label{float<number>}\begin{tabular}{lrr}\hline"
    r"\textbf{Method}&\textbf{Gain}&\textbf{Loss}\\\hline <rows>\hline\end{tabular}\end{table<star>}"
)


def paragraph(random: Random) -> str:
    return " ".join(sentences(random, 5, 8)).replace("%", r"\%")


def section(random: Random, name: str, paragraphs: int, number: int) -> str:
    rows = "".join(
        rf"{phrase(random, '<noun>')}&${random.uniform(-9, 9):.1f}$&{random.random():.2f}\\" for _ in range(5)
    )
    parts = {
        "<star>": "*" * (number == 3),
        "<caption>": phrase(random, "<clause>."),
        "<number>": str(number),
        "<rows>": rows,
    }
    floating = TABLE if number % 2 else FIGURE
    for name_in_source, value in parts.items():
        floating = floating.replace(name_in_source, value)
    text = [paragraph(random) for _ in range(paragraphs)]
    text[0] += (
        rf" See {'Table' if number % 2 else 'Figure'}~\ref{{float{number}}}.\footnote{{{phrase(random, '<sentence>')}}}"
    )
    text[1] += rf"\begin{{equation}}y_{number}=\sum_i \alpha_i x_i^2\end{{equation}} {phrase(random, '<sentence>')}"
    return "\n\n".join([rf"\section{{{name}}}", text[0], floating, *text[1:]])


def source(venue: str, paragraphs: int = 5, preamble: str = "", seed: int = 0) -> str:
    """Return the main file of an anonymous submission, with `paragraphs` in each of its five sections."""
    random = Random(seed)
    opening = STYLES[venue][1].replace("<preamble>", rf"\usepackage{{graphicx,url,xcolor}}{preamble}")
    parts = [
        opening.replace("<title>", phrase(random, "<title>")),
        rf"\begin{{abstract}}{paragraph(random)}\end{{abstract}}",
    ]
    parts += [section(random, name, paragraphs, number) for number, name in enumerate(SECTIONS)]
    if venue in CLOSINGS:
        parts += [rf"\section*{{{CLOSINGS[venue]}}}", paragraph(random)]
    entries = (
        rf"\bibitem[Other({year})]{{w{year}}} B. Other. {phrase(random, '<title>')}. In Proceedings, pages 1--9, {year}."
        for year in range(2018, 2025)
    )
    parts += [
        r"\begin{thebibliography}{9}",
        *entries,
        r"\end{thebibliography}\appendix",
        section(random, "Proofs", 2, 6),
    ]
    if venue == "neurips2026":
        parts += [r"\section*{NeurIPS Paper Checklist}", paragraph(random)]
    return "\n\n".join([*parts, r"\end{document}"]) + "\n"


def write_project(folder: Path, styles: Path, venue: str, text: str) -> Path:
    """Write `text` as main.tex in a folder, beside the venue's style files."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in (styles / STYLES[venue][0]).iterdir():
        (folder / path.name).write_bytes(path.read_bytes())
    (folder / "main.tex").write_text(text, "utf-8")
    return folder
