"""How much identity is gone from real papers, and how much of their body is left. Prints each miss."""

import re
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import pymupdf
from harness import data_folder, pipe, read_jsonl, report
from truth import Haystack, words


def check(view: str, texts: dict[str, str], truth: list[dict]) -> None:
    counts: Counter[str] = Counter()
    for paper in truth:
        haystack = Haystack(texts[paper["file"]])
        leaks = [string for string in paper["must_go"] if string in haystack]
        lost = [string for string in paper["must_stay"] if string not in haystack]
        for kind, strings in (("leaked", leaks), ("lost", lost)):
            for string in strings:
                print(f"  {view}, {paper['file']}: {kind} {string!r}")
        counts.update(go=len(paper["must_go"]), stay=len(paper["must_stay"]), leaks=len(leaks), lost=len(lost))
        counts["clean"] += not leaks
    report(f"{view}: must_go gone", 1 - counts["leaks"] / counts["go"], least=0.99, note=f"{counts['go']} strings")
    report(f"{view}: must_stay kept", 1 - counts["lost"] / counts["stay"], least=0.99, note=f"{counts['stay']} strings")
    report(f"{view}: papers with no leak", counts["clean"] / len(truth), least=0.95, note=f"{len(truth)} papers")


def body_words_kept(path: Path, paper: dict, text: str) -> float:
    """Of the words in long lines from page 2 to the page before the references, the share in the text view."""
    with pymupdf.open(path) as document:
        first = 3 if "cover pages" in paper.get("notes", "") else 1
        pages = [page.get_text() for page in document.pages(first, paper["references_page"] - 1)]
    repeats = Counter(line for page in pages for line in page.splitlines())
    lines = [line for page in pages for line in page.splitlines() if len(line.split()) >= 6 and repeats[line] < 3]
    # The first and last word of a line may be halves of one.
    wanted = Counter(word for line in lines for word in words(line)[1:-1] if re.fullmatch("[a-z]{3,}", word))
    return (wanted & Counter(words(text))).total() / wanted.total()


def check_redacted(anonymized: list[dict], rendered: list[dict], truth: list[dict]) -> None:
    done = [record for record in anonymized if "error" not in record]
    print(f"redacted {len(done)} of {len(anonymized)} PDFs")
    everything = {"flags": 0, "clip": pymupdf.INFINITE_RECT()}
    texts = {
        Path(record["id"]).name + ".pdf": "".join(page.get_text(**everything) for page in pymupdf.open(record["pdf"]))
        for record in done
    }
    check("redacted PDF", defaultdict(str, texts), truth)
    direct = {record["id"]: record.get("text") for record in rendered}
    for how, given in (("piped", done), ("the file alone", [{"id": r["id"], "pdf": r["pdf"]} for r in done])):
        differing = [r["id"] for r in pipe(["ps-render"], given) if r.get("text") != direct[r["id"]]]
        report(
            f"redacted PDF, {how}: same text as the original", 1 - len(differing) / len(done), note=" ".join(differing)
        )


def check_audit(data: Path) -> None:
    for name in ("iclr-2025-2026-leaky-texts", "iclr-2018-2023-texts"):
        raw = pipe(["ps-audit", data / f"{name}.jsonl.gz"])
        after = pipe(["ps-audit"], pipe(["ps-anonymize", data / f"{name}.jsonl.gz"]))
        leaks = ", ".join(signal["signal"] for signal in raw if signal["leak"]) or "none"
        print(f"audit of {name}: leaks: {leaks}; {'the same' if raw == after else 'DIFFERENT'} after ps-anonymize")


def main() -> None:
    data = data_folder()
    truth = [paper for paper in read_jsonl(data / "papers/truth.jsonl") if paper["must_stay"]]
    rendered = pipe(["ps-render", data / "papers", data / "iclr2025-pdfs"])
    scored = pipe(["ps-score", "--calibrate"], rendered)
    print(f"scored {sum('p_calibrated' in record for record in scored)} of {len(scored)} PDFs")
    for record in scored:
        for problem in [record["error"]["message"]] if "error" in record else record.get("warnings", []):
            print(f"  {Path(record['id']).name}: {problem}")
    texts = {Path(record["pdf"]).name: record.get("text", "") for record in rendered}
    check("text view", texts, truth)
    with tempfile.TemporaryDirectory() as folder:
        check_redacted(
            pipe(["ps-anonymize", data / "papers", data / "iclr2025-pdfs", "--out-dir", folder]), rendered, truth
        )
    check_audit(data)
    kept = {
        paper["file"]: body_words_kept(data / "papers" / paper["file"], paper, texts[paper["file"]])
        for paper in truth
        if "references_page" in paper
    }
    lowest = ", ".join(f"{name} {kept[name]:.3f}" for name in sorted(kept, key=kept.get)[:4])
    report("text view: body words kept, mean", sum(kept.values()) / len(kept), note=f"lowest: {lowest}")


if __name__ == "__main__":
    main()
