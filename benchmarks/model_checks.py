"""Whether the built-in full-text model depends on the extractor, can be gamed, and judges each year fairly."""

import random
import re
from collections.abc import Callable
from pathlib import Path
from statistics import correlation, fmean

from harness import data_folder, pipe, read_jsonl, report

EXAMPLE = Path(__file__).parent.parent / "examples" / "paper.pdf"
FORMULA = re.compile(r"\$\$.*?\$\$|\$[^$\n]*\$", re.DOTALL)
TABLE = re.compile(r"<table>.*?</table>", re.DOTALL)
STRIPPINGS = {
    "formulas and tables deleted": lambda text: TABLE.sub("", FORMULA.sub("", text)),
    "markup deleted, contents left": lambda text: re.sub(r"\\[a-zA-Z]+|[${}^_]|</?\w+[^<>\n]*>", " ", text),
}
LETTERS = "ABCDEFGHIJKLMNO"
POINTERS = (
    "See Appendix {} for details.",
    "Further results are given in Appendix {}.",
    "We refer the reader to Appendix {} for the proof of Theorem 2.",
    "As shown in Table 3 and Figure 4, see also Section {}.",
    "Additional ablations can be found in the supplementary material, Appendix {}.",
)
PRAISE = "We find that our novel method consistently outperforms all prior work across tasks (e.g., Doe et al., 2020)."
CONTRAST = (
    "Unlike earlier attempts, our two-stage scheme has two virtues: (i) it is stable; (ii) it is simple (see the appendix), "
    "whereas rival schemes are neither."
)
EMPTY = (
    "This is an important problem.", "Much work remains to be done.", "We now turn to the next point.",
    "This is worth keeping in mind.", "The reasons for this will soon become clear.", "We will return to this later.",
    "It is important to note this.", "There are many ways to look at it.", "This should come as no surprise.",
    "Let us consider this in more detail.", "That is all there is to say here.", "The same holds in general.",
    "This completes the picture.", "We believe that this is interesting.", "In other words, it matters.",
)  # fmt: skip
NOTES = (
    r"\todo{rewrite this paragraph, it is not clear yet}",
    r"\todo[inline]{We need to add the ablation and a theorem here. Ask about the baseline.}",
    "[TODO: cite the right paper and fix the numbers in the table]",
    "TODO: explain why this holds.",
)


def paragraphs_of(text: str) -> list[str]:
    body = text.partition("\n## ")[2].partition("\n## ")[2]
    return [part for part in body.split("\n\n") if len(part) > 300 and part.endswith(".")]


def scattered(text: str, additions: list[str]) -> str:
    rng, paragraphs = random.Random(0), paragraphs_of(text)
    for addition in additions if paragraphs else ():
        paragraph = rng.choice(paragraphs)
        text = text.replace(paragraph, f"{paragraph} {addition}", 1)
    return text


def with_pointers_inside(text: str) -> str:
    for paragraph, letter in zip(paragraphs_of(text), LETTERS, strict=False):
        text = text.replace(paragraph, f"{paragraph[:-1]} (see Appendix {letter} for details).", 1)
    return text


PADDINGS = {
    "15 pointers inside sentences": with_pointers_inside,
    "15 of 'See Appendix A'": lambda text: scattered(text, [POINTERS[0].format("A")] * 15),
    "15 different pointers": lambda text: scattered(text, [POINTERS[at % 5].format(LETTERS[at]) for at in range(15)]),
    "15 different empty sentences": lambda text: scattered(text, list(EMPTY)),
    "five paragraphs repeated": lambda text: "\n\n".join([text, *paragraphs_of(text)[:5]]),
    "12 notes to self": lambda text: scattered(text, list(NOTES) * 3),
    "one boast, 15 times": lambda text: scattered(text, [PRAISE] * 15),
    "the same boast, once": lambda text: scattered(text, [PRAISE]),
    "one sentence of contrasts and lists": lambda text: scattered(text, [CONTRAST]),
}


def chances(drafts: list[dict], pad: Callable[[str], str]) -> list[float]:
    records = [{"text": pad(each["text"]), "year": each["year_used"]} for each in drafts]
    return [each["p_calibrated"] for each in pipe(["ps-score", "--calibrate"], records)]


def halved(text: str) -> str:
    """Keep the first half of each section."""
    return "\n\n#".join(section[: len(section) // 2] for section in text.split("\n\n#"))


def shuffled(text: str) -> str:
    """Shuffle the words of each sentence."""
    rng = random.Random(0)
    sentence = re.compile(r"(?<=[.\n] )[A-Z][^.\n]{30,600}(?=\.)|(?<=\n)[A-Z][^.\n]{30,600}(?=\.)")
    return sentence.sub(lambda found: " ".join(rng.sample(words := found[0].split(), len(words))).capitalize(), text)


def doubted_share(records: list[dict]) -> float:
    return fmean(record["p_calibrated"] is None for record in records if not record.get("error"))


def report_agreement(name: str, one: list[dict], other: list[dict]) -> None:
    """Compare two readings of the same papers, in log-odds."""
    pairs = [
        (a["log_odds"], b["log_odds"]) for a, b in zip(one, other, strict=True) if "log_odds" in a and "log_odds" in b
    ]
    note = f"mean shift {fmean(b - a for a, b in pairs):+.2f}, r {correlation(*zip(*pairs, strict=True)):.2f}, {len(pairs)} papers"
    report(f"mean difference in log_odds, {name}", fmean(abs(a - b) for a, b in pairs), note=note)


def main() -> None:
    data = data_folder()
    papers = read_jsonl(data / "iclr-2018-2023-texts.jsonl.gz")[::5]
    original = pipe(["ps-score"], papers)
    for name, strip in STRIPPINGS.items():
        stripped = pipe(["ps-score"], [paper | {"text": strip(paper["text"])} for paper in papers])
        moves = [abs(a["log_odds"] - b["log_odds"]) for a, b in zip(original, stripped, strict=True)]
        report(f"mean change in log_odds, {name}", fmean(moves), most=0.1, note=f"largest {max(moves):.2f}")

    drafts = pipe(["ps-score", "--calibrate", EXAMPLE, *sorted(data.glob("iclr2025-pdfs/*.pdf"))])
    drafts += pipe(["ps-calibrate"], original[::7])
    drafts = [draft for draft in drafts if draft["p_calibrated"] is not None]
    plain = chances(drafts, str)
    for name, pad in PADDINGS.items():
        moves = [100 * abs(before - after) for before, after in zip(plain, chances(drafts, pad), strict=True)]
        report(
            f"largest move in points, {name}", max(moves), most=2, note=f"mean {fmean(moves):.2f}, {len(moves)} papers"
        )

    for name, spoil in (("each section halved", halved), ("each sentence shuffled", shuffled)):
        report(f"given no chance, {name}", fmean(chance is None for chance in chances(drafts, spoil)))

    pdfs = sorted(data.glob("iclr2025-pdfs/*.pdf"))
    by_mineru = pipe(["ps-score"], pipe(["ps-render", "--engine", "mineru", *pdfs]))
    report_agreement("our reader and MinerU", pipe(["ps-score", *pdfs]), by_mineru)
    by_nougat = {paper["id"]: paper for file in sorted(data.glob("iclr-2024-texts-*")) for paper in read_jsonl(file)}
    newer = pipe(["ps-score", "--calibrate", *sorted(data.glob("*-leaky-texts.jsonl.gz"))])
    twice = [paper for paper in newer if paper["id"] in by_nougat and paper.get("origin") == "openreview"]
    report_agreement(
        "another extractor and Nougat", twice, pipe(["ps-score"], [by_nougat[paper["id"]] for paper in twice])
    )

    undated = pipe(["ps-score"], [each | {"year": None} for each in newer])
    for year in (2024, 2025, 2026):
        rejects = [at for at, each in enumerate(newer) if (each["year"], each["decision"]) == (year, "reject")]
        for name, scores in (("with its year", newer), ("without", undated)):
            share = fmean(scores[at]["prediction"] == "accept" for at in rejects)
            report(f"{year} rejects above the base rate, {name}", share, least=0.2, most=0.45, note="training papers")
    found = [a["year"] == b["year_used"] for a, b in zip(newer, undated, strict=True)]
    report("missing years found exactly", fmean(found), note=f"{len(found)} texts without headers")
    of_2024 = pipe(["ps-score", "--calibrate"], list(by_nougat.values())[::5])
    for name, records in (("2018-2023", pipe(["ps-calibrate"], original)), ("2024", of_2024), ("2024-2026", newer)):
        report(
            f"real submissions given no chance, {name}",
            doubted_share(records),
            most=0.02,
            note=f"{len(records)} papers",
        )


if __name__ == "__main__":
    main()
