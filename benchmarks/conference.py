"""A conference's size: 20,000 real abstracts scored and made a site, and the chair's recipe on 2,000 PDFs.

The PDFs are the folder's real ones, each many times with a byte of its own, so that none is found in the cache.
A second argument sets their number.
"""

import json
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from harness import ENVIRONMENT, data_folder, median_seconds, peak_megabytes, read_jsonl, report
from sklearn.feature_extraction.text import TfidfVectorizer

ABSTRACTS, TERMS, REPEATS = 20_000, 60_000, 3
RECIPE = Path(__file__).parent.parent / "recipes" / "chair.mk"


def abstracts(scratch: Path) -> None:
    papers = list(islice(read_jsonl(data_folder() / "iclr-abstracts.jsonl.gz"), ABSTRACTS))
    rows = ({name: paper[name] for name in ("id", "title", "abstract", "year")} for paper in papers)
    (scratch / "papers.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    texts = [f"{paper['title']}\n\n{paper['abstract']}" for paper in papers]
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), max_features=TERMS).fit(texts)
    peer = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        vectorizer.transform(texts)
        peer.append(time.perf_counter() - start)
    commands = {
        "score": f"cd {scratch} && ps-score -q papers.jsonl --calibrate --max-errors 0.01 -o scored.jsonl",
        "site": f"cd {scratch} && ps-report -q scored.jsonl --papers papers.jsonl --out-dir site",
    }
    seconds = median_seconds(
        {"score": f"rm -f {scratch}/scored.jsonl; {commands['score']}", "site": commands["site"]}, REPEATS
    )
    seconds["peer"] = sorted(peer)[REPEATS // 2]
    for what, ours, theirs, most in (
        ("scoring / TF-IDF", "score", "peer", 2),
        ("site / scoring", "site", "score", 1.5),
    ):
        note = f"{seconds[ours]:.1f} s against {seconds[theirs]:.1f} s"
        report(f"{len(papers):,} abstracts, {what}", seconds[ours] / seconds[theirs], most=most, note=note)


def recipe(scratch: Path, count: int) -> tuple[float, list[float]]:
    """Return the peak megabytes of the recipe on so many PDFs, and the seconds of three runs: first, again, one changed."""
    (pdfs := scratch / f"pdfs-{count}").mkdir()
    originals = cycle(sorted((data_folder() / "iclr2025-pdfs").glob("*.pdf")))
    for number, original in enumerate(islice(originals, count)):
        (pdfs / f"{number}.pdf").write_bytes(original.read_bytes() + f"\n% {number}\n".encode())
    (export := scratch / f"{count}.csv").write_text("Paper ID,Track\n" + "".join(f"{n},Main\n" for n in range(count)))
    command = ["make", "-s", "-f", RECIPE, "BIN=", f"PAPERS={export}", f"PDFS={pdfs}", "VENUE=iclr2025"]
    command += [f"WORK={scratch}/work-{count}", "CHECK_FLAGS=-q", "SCORE_FLAGS=-q"]
    times = [time.perf_counter()]
    peak = peak_megabytes(command)
    for is_changed in (False, True):
        times.append(time.perf_counter())
        if is_changed:
            (pdfs / "0.pdf").write_bytes((pdfs / "0.pdf").read_bytes() + b"\n")
        subprocess.run(command, check=True, env=ENVIRONMENT)
    return peak, [end - start for start, end in zip(times, [*times[1:], time.perf_counter()], strict=True)]


def main() -> None:
    count = int(sys.argv[2]) if sys.argv[2:] else 2000
    with tempfile.TemporaryDirectory() as folder:
        abstracts(Path(folder))
        if not count:
            return
        few, _ = recipe(Path(folder), count // 10)
        many, (first, again, changed) = recipe(Path(folder), count)
    report(f"memory for {count:,} PDFs / for a tenth", many / few, most=1.2, note=f"{many:.0f} MB against {few:.0f} MB")
    report("a second run / the first", again / first, most=0.05, note=f"{again:.1f} s against {first:.0f} s")
    report("a run with one PDF changed / the first", changed / first, most=0.05, note=f"{changed:.1f} s")


if __name__ == "__main__":
    main()
