"""Whether the built-in full-text model depends on the extractor, and how far papers have drifted."""

import re
from statistics import fmean

from harness import data_folder, pipe, read_jsonl, report

FORMULA = re.compile(r"\$\$.*?\$\$|\$[^$\n]*\$", re.DOTALL)
TABLE = re.compile(r"<table>.*?</table>", re.DOTALL)
STRIPPINGS = {
    "formulas and tables deleted": lambda text: TABLE.sub("", FORMULA.sub("", text)),
    "markup deleted, contents left": lambda text: re.sub(r"\\[a-zA-Z]+|[${}^_]|</?\w+[^<>\n]*>", " ", text),
}


def main() -> None:
    data = data_folder()
    papers = read_jsonl(data / "iclr-2018-2023-texts.jsonl.gz")
    original = pipe(["ps-score"], papers)
    for name, strip in STRIPPINGS.items():
        stripped = pipe(["ps-score"], [paper | {"text": strip(paper["text"])} for paper in papers])
        moves = [abs(a["log_odds"] - b["log_odds"]) for a, b in zip(original, stripped, strict=True)]
        report(f"mean change in log_odds, {name}", fmean(moves), most=0.1, note=f"largest {max(moves):.2f}")
    newer = pipe(["ps-score", data / "iclr-2025-2026-leaky-texts.jsonl.gz"])
    for year in (2025, 2026):
        calls = [r["prediction"] == "accept" for r in newer if (r["year"], r["decision"]) == (year, "reject")]
        report(f"{year} rejects called accept", fmean(calls), note=f"{len(calls)} papers")
    doubted = [any("means little" in warning for warning in r.get("warnings", [])) for r in original + newer]
    report("real submissions warned of as unfamiliar", fmean(doubted), note=f"{len(doubted)} papers")


if __name__ == "__main__":
    main()
