"""Simulated papers and corpora, with known contents."""

import math
import random
import textwrap

import numpy as np
import pymupdf

TITLE = "Gentle Kernels for Sparse Orchard Models"
AUTHORS = ["Quillon Placeholder", "Marisol Samplename"]
ABSTRACT = (
    "We study gentle kernels and show that they recover the structure of sparse orchard models from few samples. "
    "The method is simple to state and it performs well in all of our experiments on simulated data."
)
SECRETS = [*AUTHORS, "Nowhere University", "quillon@example.org", "Benefactor Trust", "Forgotten Citation"]
_NOUNS = ["model", "method", "kernel", "sample", "bound", "network", "signal", "estimate", "problem", "algorithm"]
_VERBS = ["improves", "controls", "follows", "predicts", "matches", "reduces", "explains", "limits"]
_ADJECTIVES = ["sparse", "previous", "simple", "robust", "linear", "proposed", "noisy", "hidden"]
RESEARCH = "We propose a method for this problem, and our experiments on data show that the approach improves previous results."
"""With this sentence, a linear model takes a simulated text for a research paper, and gives it a chance."""


def sentence(rng):
    noun, adjective = (lambda: rng.choice(_NOUNS)), (lambda: rng.choice(_ADJECTIVES))
    return f"The {adjective()} {noun()} {rng.choice(_VERBS)} the {noun()} of each {adjective()} {noun()} in our study."


def paragraph(rng, sentences=6):
    return " ".join(sentence(rng) for _ in range(sentences))


class Typesetter:
    """Flows text down one or two columns of letter-sized pages, in 10-point Times."""

    TOP, BOTTOM, LEADING = 90, 680, 12

    def __init__(self, columns=1, header=None, line_numbers=False):
        self.document = pymupdf.open()
        self.lefts, self.characters = ([108], 88) if columns == 1 else ([60, 320], 52)
        self.header, self.line_numbers, self.count = header, line_numbers, 0
        self.new_page()

    def new_page(self):
        self.page = self.document.new_page(width=612, height=792)
        self.column, self.top, self.y = 0, self.TOP, self.TOP
        if self.header:
            self.put(self.lefts[0], 45, self.header(self.page.number + 1), size=9)
        self.put(303, 755, str(self.page.number + 1))

    def put(self, x, y, text, size=10, font="tiro", **options):
        self.page.insert_text((x, y), text, fontsize=size, fontname=font, **options)

    def centred(self, text, size=10, font="tiro"):
        self.put(306 - pymupdf.get_text_length(text, font, size) / 2, self.y, text, size, font)
        self.y = self.top = self.y + 1.5 * size

    def line(self, text, size=10, font="tiro", lead="", **options):
        if self.y > self.BOTTOM:
            if self.column + 1 < len(self.lefts):
                self.column, self.y = self.column + 1, self.top
            else:
                self.new_page()
        x = self.lefts[self.column]
        if self.line_numbers:
            self.count += 1
            self.put(570 if self.column else x - 32, self.y, f"{self.count:03}", 7, "helv")
        if lead:
            self.put(x, self.y, lead + " ", size, "tibo")
            x += pymupdf.get_text_length(lead + " ", "tibo", size)
        self.put(x, self.y, text, size, font, **options)
        self.y += self.LEADING

    def heading(self, text):
        self.y += 10
        self.line(text, 12, "tibo")
        self.y += 6

    def paragraph(self, text, lead="", **options):
        """A newline in the text forces a line break."""
        for part in text.split("\n"):
            indent = " " * (len(lead) + 4) if lead else ""
            for line in textwrap.wrap(part, self.characters, initial_indent=indent, break_on_hyphens=False):
                self.line(line.strip(), lead=lead, **options)
                lead = ""
        self.y += 7

    def row(self, *cells, font="tiro"):
        for index, cell in enumerate(cells):
            self.put(self.lefts[self.column] + 75 * index, self.y, cell, font=font)
        self.y += self.LEADING


def write_paper(
    path,
    *,
    columns=1,
    header=lambda page: "Published at the Imaginary Conference",
    line_numbers=False,
    authors=True,
    abstract_heading=True,
    run_in_thanks=False,
    references=True,
    cover=False,
    teaser=False,
    extra=lambda setter: None,
    seed=0,
):
    """Write a paper and return the paragraphs of its body. `extra` adds to its second section."""
    rng = random.Random(seed)
    setter = Typesetter(columns, header, line_numbers)
    if cover:
        setter.centred("Repository of Nowhere University", 20, "tibo")
        setter.centred(TITLE, 14)
        setter.centred(", ".join(AUTHORS))
        setter.new_page()
    setter.centred(TITLE, 17, "tibo")
    if authors:
        setter.centred("      ".join(AUTHORS), 11)
        setter.centred("Nowhere University")
        setter.centred("quillon@example.org")
        setter.put(setter.lefts[0], 715, "*Work done while at Nowhere University.", 8)
    if teaser:
        setter.page.draw_rect((150, setter.y + 5, 460, setter.y + 80), fill=(0.2, 0.4, 0.8))
        setter.y += 100
        setter.centred("Figure 1: An orchard, as the model sees it.")
    setter.y = setter.top = setter.y + 16
    if abstract_heading:
        setter.heading("Abstract")
    body = [ABSTRACT]
    setter.paragraph(ABSTRACT)
    for number, name in enumerate(["Introduction", "Method", "Experiments", "Conclusion"], 1):
        setter.heading(f"{number} {name}")
        if number == 2:
            extra(setter)
        for _ in range(6):
            body.append(paragraph(rng, rng.randint(4, 9)))
            setter.paragraph(body[-1])
    thanks = "Money came from the Benefactor Trust, and advice from many of our friends and colleagues."
    if run_in_thanks:
        setter.paragraph(thanks, lead="Acknowledgments.")
    else:
        setter.heading("Acknowledgments")
        setter.paragraph(thanks)
    if references:
        setter.heading("References")
        for number in range(1, 5):
            setter.paragraph(
                f"[{number}] A. ReplyGenerator. A Forgotten Citation. In Proc. Examples, pp. 1-9, 201{number}."
            )
        setter.new_page()
        setter.heading("A Proofs")
        setter.paragraph("This appendix repeats a Forgotten Citation. " + paragraph(rng))
    setter.document.save(path)
    return body


def markdown_paper(rng, planted="", paragraphs=8):
    body = "\n\n".join(paragraph(rng) + planted for _ in range(paragraphs))
    return f"# {TITLE}\n\n{', '.join(AUTHORS)}\n\n## Abstract\n\n{paragraph(rng, 3)}\n\n## 1 Introduction\n\n{body}\n"


def corpus(size=120, seed=0, signal=True, years=(2020, 2021, 2022), ending=""):
    """Papers whose accepts tend to speak of ablations, and whose rejects of heuristics. Each text ends with `ending`."""
    rng = random.Random(seed)
    records = []
    for index in range(size):
        accepted = index // len(years) % 2 == 0
        telling = accepted if signal and rng.random() < 0.85 else rng.random() < 0.5
        planted = f" We add one more careful {'ablation' if telling else 'heuristic'} to the study."
        records.append(
            {
                "id": f"{seed}-{index}",
                "year": years[index % len(years)],
                "title": TITLE,
                "abstract": paragraph(rng, 3) + planted,
                "text": markdown_paper(rng, planted, 3) + ending,
                "decision": "accept" if accepted else "reject",
            }
        )
    return records


def scored(size=400, seed=0, temperature=1.0, rate=0.3, model="m"):
    """Scores that are calibrated once divided by `temperature`."""
    rng = random.Random(seed)
    records = []
    for index in range(size):
        accepted = rng.random() < rate
        # With unit variance and means of plus and minus a half, the value is its own log-likelihood ratio.
        log_odds = temperature * rng.gauss(0.5 if accepted else -0.5, 1)
        records.append(
            {
                "id": f"p{index}",
                "year": 2020 + index % 2,
                "model": model,
                "log_odds": log_odds,
                "p_accept": 1 / (1 + math.exp(-log_odds)),
                "prediction": "accept" if log_odds >= 0 else "reject",
                "decision": "accept" if accepted else "reject",
                "rating": round(rng.gauss(6 if accepted else 4.5, 1) * 3) / 3,
            }
        )
    return records


def entrants(size, prefix="p"):
    """Papers whose titles tell the loopback judge their quality, which rises with their number."""
    return [
        {"id": f"{prefix}{index}", "title": f"Study {prefix} of quality {index}", "abstract": "We study kernels."}
        for index in range(size)
    ]


def sample_ranking(strengths, shown, rng):
    """A Plackett-Luce draw: sort by strength plus Gumbel noise."""
    return [shown[place] for place in np.argsort(-(np.asarray(strengths) + rng.gumbel(size=len(shown))))]


def orderings(size, rounds, sd=1.0, seed=0, judge="j", truth=None, first_place_bias=0.0):
    """True strengths by id, and a random tournament among them. `size` is a multiple of six."""
    rng = np.random.default_rng(seed)
    truth = truth or {f"p{index}": value for index, value in enumerate(rng.normal(0, sd, size))}
    records = []
    for _ in range(rounds):
        for shown in rng.permutation(list(truth)).reshape(-1, 6).tolist():
            strengths = [truth[name] + first_place_bias * (name == shown[0]) for name in shown]
            records.append({"ranking": sample_ranking(strengths, shown, rng), "shown": shown, "judge": judge})
    return truth, records


def ratings(size, judge="j"):
    return [
        {"id": f"p{index}", "judge": judge, "theta": index - (size - 1) / 2, "sigma": 0.5, "prior_sd": 3.0}
        for index in range(size)
    ]


GRADES = ("contribution_identification", "top_weakness_identification", "novel_concerns", "overall_review_quality")


def review():
    words = {"summary": "It replays examples.", "strengths": ["It is clear."], "weaknesses": ["One seed."]}
    marks = {"contribution": 2, "presentation": 3, "soundness": 2, "confidence": 4, "rating": 4}
    return words | {"questions": ["Why?"], "missing_references": []} | marks | {"decision": "reject"}


def review_for_authors(*quotations, **changes):
    points = [
        {"point": f"Doubt about {text[:20]}.", "quotation": text, "weight": "major", "fix": "Add seeds."}
        for text in quotations
    ]
    return review() | {"weaknesses": points} | changes
